//! Asking the guards, each as soon as Inspect knows enough for it.

use super::omissions::Replace;
use super::{Inspection, Prepared};
use crate::model::error::{Code, Finding, Result};
use crate::model::guards::{columns, replacing, state, values};
use crate::model::load::mapping::Mismatch;
use crate::model::load::mode::Delete;
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames};
use crate::model::source::selection::DayStart;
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

    /// The guards that need the whole plan.
    pub(super) async fn run_guards(&mut self, plan: &Plan) -> Result<()> {
        let logical = &plan.logical;
        if logical.restoring().is_none() {
            self.findings.extend(guard_rows(plan));
        }
        self.findings
            .extend(state::side_effects(logical).filter(|_| plan.has_work()));

        if logical.delete != Delete::Nothing {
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
        !plan
            .snapshot
            .objects()
            .any(|object| start.begins(&object.location) && has_rows(object))
    };
    plan.snapshot
        .coverage
        .expected
        .iter()
        .filter(is_empty)
        .map(|start| start.path.clone())
        .collect()
}
