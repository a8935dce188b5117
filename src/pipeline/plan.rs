//! What Inspect decided, and how that is put to the operator.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::inspect::pin::Pinned;
use super::rows::FileStats;
use crate::context::Context;
use crate::formats::conform::partition_of;
use crate::model::error::Result;
use crate::model::error::finding::Finding;
use crate::model::guards::{replacing, state, values};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Delete;
use crate::model::load::plan::{LogicalPlan, Step, StepName, Trim};
use crate::model::load::rewrites::FileRows;
use crate::model::load::row_stats::RowStats;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames, Totals};
use crate::model::source::selection::DayStart;
use crate::model::text::{plural, size, some_of};
use crate::ops::load::{Cut, LoadReport, LoadRequest, StepReport};
use crate::source::open::Opener;
use crate::sql::Dialect;

/// What was confirmed, and so what runs.
pub struct Plan {
    pub id: LoadId,
    pub blueprint: LogicalPlan,
    /// The source as it was listed, with the objects that the ledger has seen.
    pub pinned: Pinned,
    /// The loaded files that the listing lacks, if that matters to this load.
    pub gone: Vec<FileRows>,
    pub opener: Opener,
    /// The objects to load.
    pub objects: Vec<Object>,
    pub facts: Vec<FileStats>,
    pub names: ShortNames,
    pub tally: RowStats,
}

impl Plan {
    /// The trims that are known to have values to shorten.
    fn known_trims(&self) -> impl Iterator<Item = &Trim> {
        self.blueprint
            .trims
            .iter()
            .filter(|trim| trim.summary.rows > 0 && self.blueprint.restoring.is_none())
    }

    /// `None` for a restore, which passes over only what its load has accounted for.
    pub fn rejects_path(&self, context: &Context) -> Option<PathBuf> {
        self.blueprint.restoring.is_none().then(|| {
            context
                .settings
                .rejects_dir
                .join(format!("{}.jsonl", self.id))
        })
    }

    pub fn has_work(&self) -> bool {
        !self.objects.is_empty()
            || self.blueprint.delete != Delete::Nothing
            || self.blueprint.creates
    }

    /// Surviving rows for each scope that is deleted.
    pub fn incoming(&self) -> Vec<u64> {
        let Delete::Partitions(partitions) = &self.blueprint.delete else {
            return vec![self.blueprint.rows];
        };
        let mut rows = vec![0; partitions.len()];
        for (object, facts) in self.objects.iter().zip(&self.facts) {
            if let Ok(scope) =
                partitions.binary_search(&partition_of(&self.blueprint.rules, &object.location))
            {
                rows[scope] += facts.surviving;
            }
        }
        rows
    }

    /// The guards that need nothing but the plan.
    pub fn objections(&self) -> Vec<Finding> {
        let rules = &self.blueprint.rules;
        let mut findings = values::conformed(&self.tally, rules, &self.names);
        findings.extend(
            self.known_trims()
                .map(|trim| values::trimming(&trim.summary, &rules.column(trim.column).ty)),
        );
        // An object that the ledger has seen was not read, and is taken to have rows.
        let has_rows = |object: &Object| {
            self.objects
                .binary_search_by(|read| read.location.cmp(&object.location))
                .ok()
                .is_none_or(|at| self.facts[at].surviving > 0)
        };
        let is_empty = |start: &&DayStart| {
            !self
                .pinned
                .listing
                .objects
                .iter()
                .any(|object| start.begins(&object.location) && has_rows(object))
        };
        let empty: Vec<Location> = self
            .pinned
            .expected
            .iter()
            .filter(is_empty)
            .map(|start| start.path.clone())
            .collect();
        findings.extend(replacing::empty_folders(&empty).or_else(|| {
            (rules.mode.replaces() && self.blueprint.rows == 0)
                .then(|| replacing::no_rows(rules.table.name()))
        }));
        if rules.mode.replaces() && self.tally.rejected > 0 {
            findings.push(replacing::partial_replace(format!(
                "{} would be rejected",
                plural(self.tally.rejected, "row")
            )));
        }
        findings.extend(state::side_effects(&self.blueprint).filter(|_| self.has_work()));
        findings
    }

    fn cuts(&self) -> Vec<Cut> {
        let examples = self
            .blueprint
            .trims
            .iter()
            .flat_map(|trim| trim.examples.iter().map(|example| (&trim.summary, example)));
        examples
            .map(|(trim, example)| Cut {
                length: example.length,
                ..Cut::of(trim, self.names.place(example.place), &example.text)
            })
            .collect()
    }

    /// The end of Inspect: the plan, unless a guard refuses it or it has nothing to do.
    pub fn conclude(
        self,
        dialect: &dyn Dialect,
        findings: Vec<Finding>,
        request: &LoadRequest,
        report: &mut LoadReport,
    ) -> Result<Option<Self>> {
        let findings: Vec<Finding> = findings
            .into_iter()
            .map(|finding| finding.waived_by(&request.allow))
            .collect();
        let refusal = findings
            .iter()
            .find(|finding| finding.refuses())
            .map(Finding::to_error);
        self.describe(dialect, findings, report);
        refusal.map_or(Ok(Some(self).filter(Self::has_work)), Err)
    }

    fn describe(&self, dialect: &dyn Dialect, findings: Vec<Finding>, report: &mut LoadReport) {
        let blueprint = &self.blueprint;
        let table = &self.blueprint.rules.table;
        (report.rows.read, report.rows.rejected, report.rows.skipped) = match &blueprint.restoring {
            Some(restoring) => (restoring.values, 0, 0),
            None => (self.tally.read, self.tally.rejected, self.tally.unwanted),
        };
        report.trimmed = self
            .known_trims()
            .map(|trim| trim.summary.clone())
            .collect();
        report.advice.extend(self.known_trims().map(|trim| {
            dialect.widen(
                table.name(),
                &table.columns[trim.column],
                trim.summary.longest,
            )
        }));

        let inspect = &mut report.steps[0];
        inspect.findings = findings;
        inspect.results.push(match self.objects.len() {
            0 => "There are no files to load".into(),
            files if !blueprint.measured => format!(
                "Read only the footers of {}, which hold {}",
                plural(files, "file"),
                plural(self.tally.read, "row")
            ),
            files => format!(
                "Read {} in {} ({})",
                plural(self.tally.read, "row"),
                plural(files, "file"),
                size(Totals::of(&self.objects).bytes)
            ),
        });
        if blueprint.rules.only.is_some() && !self.objects.is_empty() {
            inspect.results.push(format!(
                "The missing rows are in {}",
                some_of((0..self.objects.len()).map(|index| self.names.object(index)))
            ));
        }
        if self.tally.unwanted > 0 {
            inspect.results.push(format!(
                "Passed over {} that are not being replayed",
                plural(self.tally.unwanted, "row")
            ));
        }
        if let Some(check) = &blueprint.repeat_check {
            inspect.results.push(format!(
                "Verify will look for rows that the table has, since {}",
                check.suspicion.reason
            ));
        }
        if report.files_seen > 0 {
            inspect.results.push(format!(
                "Left out {} that the ledger has seen",
                plural(report.files_seen, "file")
            ));
        }
        if !report.skipped.is_empty() {
            let skipped = report
                .skipped
                .iter()
                .map(|skipped| format!("{} ({})", skipped.location.name(), skipped.reason));
            // Each partition has its own _SUCCESS, and one mention will do.
            inspect.results.push(format!(
                "Skipped {}",
                some_of(skipped.collect::<BTreeSet<String>>())
            ));
        }
        if self.has_work()
            && !inspect
                .findings
                .iter()
                .any(|finding| finding.refuses() && finding.waiver().is_none())
        {
            report.route = Some(blueprint.route());
            let notify = Step {
                name: StepName::Notify,
                tasks: Vec::new(),
            };
            for mut step in dialect
                .steps(blueprint)
                .into_iter()
                .chain([notify])
                .map(StepReport::pending)
            {
                if step.name == StepName::Trim {
                    step.cuts = self.cuts();
                }
                report.steps.push(step);
            }
        }
    }
}
