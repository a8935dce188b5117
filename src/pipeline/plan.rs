//! What Inspect decided, and how that is put to the operator.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::path::PathBuf;

use super::report::{Cut, LoadReport, StepReport};
use super::request::LoadRequest;
use super::rows::FileStats;
use crate::context::{Context, Job};
use crate::formats::conform::partition_of;
use crate::model::error::Error;
use crate::model::error::{Finding, Result};
use crate::model::load::copy_plan::CopyBatch;
use crate::model::load::ledger::LoadRecord;
use crate::model::load::ledger::RowCounts;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Partition;
use crate::model::load::mode::Write;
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
    pub follows: Option<Following>,
}

/// The earlier load that an undo or a retry is of.
pub struct Following {
    pub load: LoadRecord,
    /// How many loads the table has had since. One more would leave the plan in doubt.
    pub later_loads: usize,
    /// The columns in which a person has corrected a value.
    pub corrected: Vec<String>,
    /// What to do instead, where a stored row may have come later with nothing to show it newer.
    pub may_overwrite: Option<String>,
}

impl Plan {
    /// The trims that are known to have values to shorten.
    pub fn known_trims(&self) -> impl Iterator<Item = &Trim> {
        self.logical
            .trims
            .iter()
            .filter(|trim| trim.summary.rows > 0 && self.stores_what_it_reads())
    }

    /// A restore passes over only what its load has accounted for, and a diff stores nothing.
    fn stores_what_it_reads(&self) -> bool {
        !matches!(self.logical.rules.kind, LoadKind::Restore | LoadKind::Diff)
    }

    /// What it has to account for, and how much of that it passes over before the stage. A retry
    /// answers only for the rejected rows.
    pub fn accountable(&self) -> RowCounts {
        let RowStats {
            read,
            rejected,
            unwanted,
            ..
        } = self.row_stats;
        let (read, rejected, skipped) = match &self.logical.write {
            Write::Restore(restoring) => (restoring.values, 0, 0),
            Write::Undo(undoing) => (undoing.counts.updated + undoing.counts.inserted, 0, 0),
            _ if self.logical.rules.kind == LoadKind::Retry => (read - unwanted, rejected, 0),
            _ => (read, rejected, unwanted),
        };
        RowCounts {
            read,
            rejected,
            skipped,
            ..RowCounts::default()
        }
    }

    pub fn rejects_path(&self, context: &Context) -> Option<PathBuf> {
        self.stores_what_it_reads().then(|| {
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

    pub fn batch(&self, index: usize) -> Result<&CopyBatch> {
        let batch = self
            .logical
            .copy_plan
            .as_ref()
            .and_then(|plan| plan.batches.get(index));
        batch.ok_or_else(|| Error::internal("a task for a batch that was not planned"))
    }

    fn has_text_copies(&self) -> bool {
        self.logical
            .copy_plan
            .iter()
            .flat_map(|plan| &plan.batches)
            .any(|batch| batch.text.is_some())
    }

    /// Learns from Stage how many rows each batch has, and writes Verify anew for that.
    pub fn take_counts(
        &mut self,
        copied: &HashMap<usize, u64>,
        dialect: &dyn Dialect,
        report: &mut LoadReport,
    ) {
        let batches = self
            .logical
            .copy_plan
            .iter_mut()
            .flat_map(|plan| &mut plan.batches);
        for (index, batch) in batches.enumerate() {
            let uncounted: Vec<usize> = batch
                .objects
                .iter()
                .copied()
                .filter(|&file| !self.file_stats[file].is_counted)
                .collect();
            let (Some(&first), Some(&rows)) = (uncounted.first(), copied.get(&index)) else {
                continue;
            };
            let more = rows - std::mem::replace(&mut batch.rows, rows);
            let file_stats = &mut self.file_stats[first];
            file_stats.read += more;
            file_stats.surviving += more;
            file_stats.is_counted = uncounted.len() == 1;
            self.row_stats.read += more;
            self.logical.rows += more;
        }
        self.logical.is_counted = true;
        report.rows = self.accountable();
        let verify = dialect
            .steps(&self.logical)
            .into_iter()
            .find(|step| step.name == StepName::Verify);
        let pending = report
            .steps
            .iter_mut()
            .find(|step| step.name == StepName::Verify);
        if let Some((pending, verify)) = pending.zip(verify) {
            *pending = StepReport::pending(verify);
        }
    }

    pub fn has_work(&self) -> bool {
        !self.files.is_empty()
            || self.logical.delete != Delete::Nothing
            || self.logical.creates
            || self.logical.rules.kind == LoadKind::Undo
    }

    /// Surviving rows for each scope that is deleted.
    pub fn incoming(&self) -> Vec<u64> {
        match &self.logical.delete {
            Delete::Partitions(partitions) => self.incoming_of(partitions),
            _ => vec![self.logical.rows],
        }
    }

    /// Surviving rows for each of these partitions, which are in order.
    pub fn incoming_of(&self, partitions: &[Partition]) -> Vec<u64> {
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
            .filter(|_| self.logical.rules.kind != LoadKind::Diff)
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
        report.rows = self.accountable();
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
                .chain(self.logical.rules.kind.has(notify.name).then_some(notify))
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
        if self.logical.rules.kind == LoadKind::Undo {
            return Vec::new();
        }
        let files = plural(self.files.len(), "file");
        let rows = plural(self.row_stats.read, "row");
        let bytes = Totals::of(self.files.iter().map(|file| &file.object)).bytes;
        let mut results = vec![match self.files.len() {
            _ if self.logical.write == Write::NoRows => format!("The ledger has not seen {files}"),
            0 => "There are no files to load".into(),
            _ if !self.logical.is_counted => format!(
                "Read only the start of {files} ({}); Stage counts their rows",
                size(bytes)
            ),
            _ if !self.logical.measured && self.has_text_copies() => {
                format!("Found {rows} in {files}, whose values Stage tests")
            }
            _ if !self.logical.measured => {
                format!("Read only the footers of {files}, which hold {rows}")
            }
            _ => format!("Read {rows} in {files} ({})", size(bytes)),
        }];
        if self.logical.rules.kind == LoadKind::Replay && !self.files.is_empty() {
            let names = (0..self.files.len()).map(|index| self.names.object(index));
            results.push(format!("The missing rows are in {}", some_of(names)));
        }
        if self.logical.rules.kind == LoadKind::Retry {
            let retried = plural(self.accountable().read, "rejected row");
            results.push(format!("Took {retried} from among them"));
        } else if self.row_stats.unwanted > 0 {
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
