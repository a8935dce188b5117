//! Asking the guards, each as soon as Inspect knows enough for it.

use super::omissions::Replace;
use super::{Inspection, Prepared};
use crate::model::error::{Code, Finding, Result};
use crate::model::error::{Setting, Waivable};
use crate::model::guards::{columns, replacing, state, values};
use crate::model::load::mapping::Mismatch;
use crate::model::load::mode::Delete;
use crate::model::load::mode::{BadRecords, LoadKind, Overflow};
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames};
use crate::model::source::selection::DayStart;
use crate::model::source::snapshot::RowFilter;
use crate::model::text::{plural, some_of};
use crate::pipeline::plan::Plan;
use crate::pipeline::rows::ScanSummary;
use crate::pipeline::waiting::naming_blockers;
use crate::warehouse::catalog;

impl Inspection<'_> {
    /// A replace must not delete more than its files stand for.
    pub(super) async fn guard_coverage(&mut self, prepared: &Prepared) -> Result<()> {
        let Prepared {
            rules,
            spec,
            snapshot,
            ..
        } = prepared;
        if rules.replaces() {
            let replace = Replace {
                context: self.context,
                spec: spec.as_ref(),
                rules,
                snapshot,
                job: self.job,
            };
            self.findings.extend(Box::pin(replace.omissions()).await?);
        }
        Ok(())
    }

    /// What the readers had to say, and how the files' columns differ from the table's.
    pub(super) fn guard_files(&mut self, scan: &ScanSummary, rules: &Rules, names: &ShortNames) {
        for same_code in scan.notes.values() {
            let message = some_of(same_code.iter().map(|note| &note.message));
            // Malformed records are reported with their places, among the values.
            let first = same_code
                .first()
                .filter(|note| note.code != Code::MalformedRecords);
            self.findings.extend(first.map(|first| Finding {
                message,
                ..first.clone()
            }));
        }

        // Where nothing matches, the file's "names" may be a row of values.
        let has_names = !scan.mismatches.contains_key(&Mismatch::NothingMatches);
        for (mismatch, files) in &scan.mismatches {
            if matches!(mismatch, Mismatch::Extra(..)) && !has_names {
                continue;
            }
            let files: Vec<&str> = files.iter().map(|&index| names.object(index)).collect();
            self.findings
                .push(columns::mismatch(mismatch, &files, rules));
            if let Mismatch::Extra(column, ty) = mismatch
                && !matches!(ty, ColumnType::Unsupported(_))
            {
                self.report.advise_adding(&rules.table, column, ty);
            }
        }
    }

    /// A diff writes nothing, so what would only keep it from writing is a remark.
    fn soften_for_comparing(&mut self, plan: &Plan) {
        let logical = &plan.logical;
        let rules = &logical.rules;
        let identity = logical.identity();
        if identity.is_empty() {
            let message =
                "the files have no column in common, so their rows cannot be compared".into();
            self.findings.push(
                Finding::refusal(Code::NoColumns, message, "").remedy(Setting::Exclude(Vec::new())),
            );
        }
        let mut partly = logical.columns();
        partly.retain(|index| rules.key.is_empty() && !identity.contains(index));
        if !partly.is_empty() {
            let message = format!(
                "without a key, what only some files have is not compared: {}",
                some_of(rules.table.names(&partly))
            );
            self.findings.push(
                Finding::warning(Code::NotCompared, message).remedy(Setting::Key(Vec::new())),
            );
        }
        if rules.kind != LoadKind::Diff {
            return;
        }
        if rules.table.has_row_security() {
            let message =
                "row security hides some rows from this user; they would seem missing".into();
            self.findings
                .push(Finding::warning(Code::RowSecurity, message));
        }
        let harmless = [Waivable::ExtraColumn, Waivable::SchemaDrift];
        for finding in &mut self.findings {
            *finding = Finding {
                allowed: false,
                ..finding.clone().waived_by(&harmless)
            };
        }
    }

    /// The guards that need the whole plan.
    pub(super) async fn run_guards(&mut self, plan: &Plan) -> Result<()> {
        let logical = &plan.logical;
        if logical.restoring().is_none() {
            self.findings.extend(guard_rows(plan));
        }
        if logical.rules.kind == LoadKind::Retry {
            self.findings.extend(guard_retry(plan));
        }
        if logical.comparing.is_some() {
            self.soften_for_comparing(plan);
        } else if plan.has_work() {
            self.findings
                .extend(state::side_effects(logical, logical.touches()));
        }

        // Rows that only Stage can count are judged by Verify or Publish.
        if logical.delete != Delete::Nothing && logical.is_counted {
            self.job.doing("Counting the rows to be replaced");
            let session = self.connect().await?;
            let query = self.dialect.count_in_scope(logical);
            let counting = catalog::rows_in_scopes(&session, &query, &logical.delete);
            let existing = naming_blockers(self.context, &session, self.job, counting).await?;
            let table = logical.rules.table.name();
            self.findings.extend(replacing::shrink(
                &logical.delete,
                table,
                &existing,
                &plan.incoming(),
            ));
        }
        Ok(())
    }
}

/// The guards on the incoming rows: their values, and whether there are enough of them.
fn guard_rows(plan: &Plan) -> Vec<Finding> {
    let rules = &plan.logical.rules;
    let mut findings = values::conformed(&plan.row_stats, rules, &plan.names);
    findings.extend(
        plan.known_trims()
            .map(|trim| values::trimming(&trim.summary, &rules.column(trim.column).ty)),
    );

    findings.extend(
        rules
            .max_rejects
            .and_then(|most| values::too_many_rejects(&plan.row_stats, most)),
    );
    let replaces_with_nothing = rules.replaces() && plan.logical.rows == 0;
    let no_rows = || replaces_with_nothing.then(|| replacing::no_rows(rules.table.name()));
    findings.extend(replacing::empty_folders(&empty_folders(plan)).or_else(no_rows));
    if rules.replaces() && plan.row_stats.rejected > 0 {
        findings.push(replacing::partial_replace(format!(
            "{} would be rejected",
            plural(plan.row_stats.rejected, "row")
        )));
    }
    findings
}

/// A retry goes by the numbers of rows, so its files have to read as they did.
fn guard_retry(plan: &Plan) -> Option<Finding> {
    let is_renumbered = |&index: &usize| match &plan.files[index].rows {
        RowFilter::Retried(retried) => retried
            .rejected
            .file_rows
            .is_some_and(|rows| rows != plan.file_stats[index].read),
        _ => false,
    };
    if let Some(file) = (0..plan.files.len()).find(is_renumbered) {
        let message = format!(
            "{} now reads as another number of rows, so the rejected ones cannot be found",
            plan.names.object(file)
        );
        return Some(Finding::refusal(
            Code::StalePlan,
            message,
            "Repair the table from that file instead.",
        ));
    }
    (plan.logical.rows == 0).then(|| {
        let message = format!(
            "the table would still take none of the {}",
            plural(plan.row_stats.rejected, "rejected row")
        );
        Finding::refusal(
            Code::BadRecord,
            message,
            "Change the table or its schema file first.",
        )
        .remedy(Setting::Overflow(Overflow::Trim))
        .remedy(Setting::BadRecords(BadRecords::Null))
    })
}

/// Where the operator expects data, and there is no row.
fn empty_folders(plan: &Plan) -> Vec<Location> {
    // A file that the ledger has seen was not read, and is taken to have rows.
    let has_rows = |object: &Object| {
        let read = plan
            .files
            .binary_search_by(|read| read.object.location.cmp(&object.location));
        read.ok().is_none_or(|at| plan.file_stats[at].surviving > 0)
    };
    let is_empty = |start: &&DayStart| {
        !plan.snapshot.objects().any(|object| {
            (start.begins(&object.location) || start.begins(object.place())) && has_rows(object)
        })
    };
    plan.snapshot
        .coverage
        .expected
        .iter()
        .filter(is_empty)
        .map(|start| start.path.clone())
        .collect()
}
