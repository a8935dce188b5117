//! What Inspect decided, and how that is put to the operator.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::report::{Cut, LoadReport, StepReport};
use super::request::LoadRequest;
use super::rows::FileStats;
use crate::context::{Context, Job};
use crate::formats::conform::partition_of;
use crate::model::error::{Finding, Result};
use crate::model::load::ledger::RowCounts;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{Delete, LoadKind};
use crate::model::load::plan::{LogicalPlan, Step, StepName, Trim};
use crate::model::load::rewrites::FileRows;
use crate::model::load::row_stats::RowStats;
use crate::model::source::location::some_files;
use crate::model::source::object::{ShortNames, Totals};
use crate::model::source::snapshot::{Source, SourceFile};
use crate::model::text::{plural, size, some_of};
use crate::source::open::Opener;
use crate::source::snapshot::Snapshot;
use crate::sql::Dialect;

/// What was confirmed, and so what runs.
pub struct Plan {
    pub id: LoadId,
    pub logical: LogicalPlan,
    pub source: Source,
    /// The source as it was listed, with the files that the ledger has seen.
    pub snapshot: Snapshot,
    /// Whether the ledger's record of those files is ignored.
    pub reload: bool,
    /// The loaded files that the listing lacks, if that matters to this load.
    pub gone: Vec<FileRows>,
    pub opener: Opener,
    /// The files to load.
    pub files: Vec<SourceFile>,
    /// For each of `files`.
    pub file_stats: Vec<FileStats>,
    pub names: ShortNames,
    pub row_stats: RowStats,
}

impl Plan {
    /// The trims that are known to have values to shorten.
    pub fn known_trims(&self) -> impl Iterator<Item = &Trim> {
        self.logical
            .trims
            .iter()
            .filter(|trim| trim.summary.rows > 0 && self.logical.restoring().is_none())
    }

    /// `None` for a restore, which passes over only what its load has accounted for.
    pub fn rejects_path(&self, context: &Context) -> Option<PathBuf> {
        self.logical.restoring().is_none().then(|| {
            context
                .settings
                .rejects_dir
                .join(format!("{}.jsonl", self.id))
        })
    }

    /// Refuses if a file has changed since Inspect.
    pub async fn verify_source(&self, context: &Context, job: &Job) -> Result<()> {
        self.source
            .verify(context, &self.snapshot, &self.files, job)
            .await
    }

    pub fn has_work(&self) -> bool {
        !self.files.is_empty() || self.logical.delete != Delete::Nothing || self.logical.creates
    }

    /// Surviving rows for each scope that is deleted.
    pub fn incoming(&self) -> Vec<u64> {
        let Delete::Partitions(partitions) = &self.logical.delete else {
            return vec![self.logical.rows];
        };
        let mut rows = vec![0; partitions.len()];
        for (file, file_stats) in self.files.iter().zip(&self.file_stats) {
            if let Ok(scope) =
                partitions.binary_search(&partition_of(&self.logical.rules, &file.partition))
            {
                rows[scope] += file_stats.surviving;
            }
        }
        rows
    }

    fn cuts(&self) -> Vec<Cut> {
        let examples = self
            .logical
            .trims
            .iter()
            .flat_map(|trim| trim.examples.iter().map(|example| (&trim.summary, example)));
        examples
            .map(|(trim, example)| Cut {
                length: example.length,
                ..Cut::of(trim, self.names.position(example.position), &example.text)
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
        let table = &self.logical.rules.table;
        report.rows = match self.logical.restoring() {
            Some(restoring) => RowCounts {
                read: restoring.values,
                ..RowCounts::default()
            },
            None => RowCounts {
                read: self.row_stats.read,
                rejected: self.row_stats.rejected,
                skipped: self.row_stats.unwanted,
                ..RowCounts::default()
            },
        };
        for (&index, stats) in self
            .row_stats
            .columns
            .iter()
            .filter(|(_, stats)| stats.needed_width > 0)
        {
            report.advise_widening(table, &table.columns[index], stats.needed_width);
        }
        for trim in self.known_trims() {
            report.trimmed.push(trim.summary.clone());
            report.advise_widening(table, &table.columns[trim.column], trim.summary.longest);
        }

        let results = self.results(report);
        let is_refused = findings
            .iter()
            .any(|finding| finding.refuses() && finding.waiver().is_none());
        report.steps[0].results.extend(results);
        report.steps[0].findings = findings;
        if self.has_work() && !is_refused {
            report.route = Some(self.logical.route());
            let notify = Step {
                name: StepName::Notify,
                tasks: Vec::new(),
            };
            for mut step in dialect
                .steps(&self.logical)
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

    /// What Inspect did, a sentence each.
    fn results(&self, report: &LoadReport) -> Vec<String> {
        let files = plural(self.files.len(), "file");
        let rows = plural(self.row_stats.read, "row");
        let bytes = Totals::of(self.files.iter().map(|file| &file.object)).bytes;
        let mut results = vec![match self.files.len() {
            0 => "There are no files to load".into(),
            _ if !self.logical.measured => {
                format!("Read only the footers of {files}, which hold {rows}")
            }
            _ => format!("Read {rows} in {files} ({})", size(bytes)),
        }];
        if self.logical.rules.kind == LoadKind::Replay && !self.files.is_empty() {
            let names = (0..self.files.len()).map(|index| self.names.object(index));
            results.push(format!("The missing rows are in {}", some_of(names)));
        }
        if self.row_stats.unwanted > 0 {
            let unwanted = plural(self.row_stats.unwanted, "row");
            results.push(format!(
                "Passed over {unwanted} that are not being replayed"
            ));
        }
        if let Some(check) = &self.logical.repeat_check {
            let reason = &check.suspicion.reason;
            results.push(format!(
                "Verify will look for rows that the table has, since {reason}"
            ));
        }
        if report.files_seen > 0 {
            results.push(format!(
                "Left out {} that the ledger has seen",
                plural(report.files_seen, "file")
            ));
        }
        // Markers come with every night's files, and nobody takes them for data.
        let is_marker = |name: &str| {
            name == "_SUCCESS"
                || [".crc", "/", "_$folder$"]
                    .iter()
                    .any(|end| name.ends_with(end))
        };
        let skipped = report
            .skipped
            .iter()
            .filter(|skipped| !is_marker(skipped.location.name()));
        let skipped = skipped
            .map(|skipped| format!("{} ({})", some_files([&skipped.location]), skipped.reason));
        let skipped: BTreeSet<String> = skipped.collect();
        if !skipped.is_empty() {
            results.push(format!("Skipped {}", some_of(skipped)));
        }
        results
    }
}
