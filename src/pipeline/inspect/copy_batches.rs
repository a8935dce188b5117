//! Planning how files get to a warehouse that reads S3 itself: as they are where that is exact, and
//! otherwise conformed and written anew through the scratch area.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{FilesToRead, Inspection, Prepared};
use crate::context::{Context, Event, Job};
use crate::formats::conform::partition_of;
use crate::model::error::{Code, Error, Finding, Remedy, Result, Setting, Waivable};
use crate::model::load::copy_plan::{self, CopyBatch, CopyPlan, CopySource};
use crate::model::load::mode::{BadRecords, Measure, Overflow};
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, Totals};
use crate::model::source::snapshot::SourceFile;
use crate::model::text::{plural, size, some_of};
use crate::pipeline::rows::{FileStats, ScanSummary};

/// Without a manifest each object takes a COPY of its own, and they run one after another.
const MAX_COPIES: usize = 100;
/// How many files are named that cannot be copied as they are.
const EXAMPLES: usize = 3;

fn needs_scratch(message: String) -> Finding {
    let hint =
        "Scratch is a place in the cluster's region that you can write and its role can read.";
    Finding::refusal(Code::NeedsScratch, message, hint).remedy(Setting::Scratch)
}

fn needs_client(message: String) -> Finding {
    Finding::refusal(
        Code::NeedsClient,
        message,
        "Only dunnage can convert such a file.",
    )
    .remedy(Setting::Measure(Measure::Local))
}

/// What cannot be left to the warehouse to measure.
fn check_warehouse_can_measure(rules: &Rules) -> Result<()> {
    let unable = |message: &str| {
        Err(Error::new(Code::Usage, message).remedy(Setting::Measure(Measure::Local)))
    };
    if !rules.table.engine.reads_s3() {
        return unable("only a warehouse that reads S3 itself can measure the rows");
    }

    let sets_values_aside = rules.bad_records != BadRecords::Fail
        || rules
            .columns
            .iter()
            .any(|rule| rule.overflow == Overflow::Reject || rule.strip_nul);
    if rules.changes.is_some() {
        return unable("putting changes in order needs dunnage to read the rows");
    }
    if sets_values_aside {
        return unable("rejecting, nulling and stripping need dunnage to read the rows");
    }
    Ok(())
}

impl Inspection<'_> {
    /// Settles what has to be before any row is read. A large read is announced, or returned as a
    /// question for the operator.
    pub(super) fn before_reading(
        &self,
        prepared: &Prepared,
        files: &[SourceFile],
    ) -> Result<Option<Finding>> {
        let settings = &self.context.settings;
        let reads_s3 = prepared.rules.table.engine.reads_s3();
        let is_in_source = |scratch: &&Location| {
            prepared
                .snapshot
                .coverage
                .roots
                .iter()
                .any(|root| scratch.below(root.location()).is_some())
        };
        if let Some(scratch) = settings
            .scratch
            .as_ref()
            .filter(is_in_source)
            .filter(|_| reads_s3)
        {
            let message =
                format!("scratch {scratch} lies inside the source, so its files would be loaded");
            return Err(Error::new(Code::Config, message).hint("Put it beside the source."));
        }
        if prepared.measure == Measure::Warehouse {
            return check_warehouse_can_measure(&prepared.rules).map(|()| None);
        }

        let by_warehouse = Remedy::Set(Setting::Measure(Measure::Warehouse));
        let bytes = Totals::of(files.iter().map(|file| &file.object)).bytes;
        let has_choice = reads_s3 && self.request.with(&by_warehouse).is_some();
        if !has_choice
            || bytes <= settings.large_scan_bytes
            || self.request.allow.contains(&Waivable::LargeScan)
        {
            return Ok(None);
        }
        let amount = format!(
            "{} in {} on this machine",
            size(bytes),
            plural(files.len(), "file")
        );
        if self.request.is_stepwise() {
            return Ok(Some(
                Finding::refusal(
                    Waivable::LargeScan,
                    format!("Inspect would read {amount}"),
                    "",
                )
                .remedy(by_warehouse),
            ));
        }
        self.job.tell(Event::Notice(format!(
            "Inspect will read {amount}. {by_warehouse}"
        )));
        Ok(None)
    }

    /// Groups the files into batches that can each share a COPY, and notes what stands in their
    /// way.
    pub(super) async fn plan_copies(
        &mut self,
        prepared: &Prepared,
        chosen: &FilesToRead,
        scan: &ScanSummary,
    ) -> Result<CopyPlan> {
        let rules = &prepared.rules;
        let mut batches = Vec::new();
        let mut reasons = Vec::new();
        let mut too_big_for_text = Vec::new();
        for (index, file_stats) in scan
            .file_stats
            .iter()
            .enumerate()
            .filter(|(_, file_stats)| file_stats.read > 0)
        {
            let name = chosen.names.object(index);
            let batch = batch_of(
                rules,
                index,
                &chosen.files[index],
                file_stats,
                &scan.groups[file_stats.group],
            );
            reasons.extend(
                file_stats
                    .original
                    .as_ref()
                    .err()
                    .map(|reason| format!("{name}: {reason}")),
            );
            let travels_as_text = |column: &&usize| {
                batch
                    .layout
                    .iter()
                    .any(|copied| copied.target == Some(**column) && copied.ty.is_text())
            };
            too_big_for_text.extend(
                file_stats
                    .too_big_for_text
                    .iter()
                    .filter(travels_as_text)
                    .map(|&column| format!("{} in {name}", rules.column(column).name)),
            );
            // A comparison counts by batch, so it keeps files apart while they are few, and
            // partitions always.
            let follows_alike =
                index > 0 && chosen.files[index - 1].partition == chosen.files[index].partition;
            match batches.len().checked_sub(1) {
                _ if !rules.compares() => copy_plan::combine(&mut batches, 0, batch),
                Some(last) if follows_alike && chosen.files.len() > MAX_COPIES => {
                    copy_plan::combine(&mut batches, last, batch)
                }
                _ => batches.push(batch),
            }
        }

        if !too_big_for_text.is_empty() {
            let message = format!(
                "a document over 65,535 bytes cannot travel as text: {}",
                some_of(too_big_for_text)
            );
            let hint = "Only lists and structs in a file that is copied as it is can be larger. \
                        Have the files written that way.";
            self.findings
                .push(Finding::refusal(Code::Overflow, message, hint));
        }
        let settings = &self.context.settings;
        // A read-only dunnage still compares, and writes nothing to S3 for it.
        let scratch = settings
            .scratch
            .as_ref()
            .filter(|_| !(settings.read_only && rules.compares()));
        if !reasons.is_empty() {
            let message = format!(
                "{} cannot be copied as written",
                plural(reasons.len(), "file")
            );
            let finding = match scratch {
                _ if prepared.measure == Measure::Warehouse => needs_client(message),
                None => needs_scratch(message),
                Some(_) => Finding::note(
                    Code::Rewritten,
                    format!("{message}, and will be conformed through scratch"),
                ),
            };
            self.findings
                .push(finding.examples(reasons.into_iter().take(EXAMPLES)));
        } else if scratch.is_none() {
            self.findings.extend(
                unnameable(self.context, &chosen.files, self.job)
                    .await?
                    .map(needs_scratch),
            );
        }

        let id = &prepared.id;
        let naming = match scratch {
            Some(scratch) => CopySource::Manifests(scratch.join(&format!("{id}/")).to_string()),
            None => CopySource::OneByOne(
                chosen
                    .files
                    .iter()
                    .map(|file| file.object.location.to_string())
                    .collect(),
            ),
        };
        Ok(CopyPlan {
            batches,
            naming,
            iam_role: self.context.settings.iam_role.clone(),
            tag: id.tag(),
        })
    }
}

/// A batch of the one file at `index`, which supplies the table's columns `supplied`.
fn batch_of(
    rules: &Rules,
    index: usize,
    file: &SourceFile,
    file_stats: &FileStats,
    supplied: &[usize],
) -> CopyBatch {
    let mut batch = CopyBatch {
        group: file_stats.group,
        layout: copy_plan::rewritten_layout(rules, supplied),
        constants: Vec::new(),
        rewritten: true,
        text: None,
        objects: vec![index],
        rows: file_stats.surviving,
    };
    if let Ok((layout, text)) = &file_stats.original {
        batch.text = text.clone();
        let values = partition_of(rules, &file.partition)
            .into_iter()
            .filter_map(|(name, value)| Some((rules.table.position(&name)?, value)));
        let is_in_file = |target: usize| layout.iter().any(|copied| copied.target == Some(target));
        batch.constants = values
            .filter(|(target, _)| supplied.contains(target) && !is_in_file(*target))
            .collect();
        batch.layout = layout.clone();
        batch.rewritten = false;
    }
    batch
}

/// COPY takes its path for a prefix, so `part-1` would bring `part-10` and `part-1.bak` with it.
async fn unnameable(context: &Context, files: &[SourceFile], job: &Job) -> Result<Option<String>> {
    let objects: Vec<Object> = files.iter().map(|file| file.object.clone()).collect();
    if objects.len() > MAX_COPIES {
        return Ok(Some(format!(
            "{} need a manifest; without one the limit is {MAX_COPIES}",
            plural(objects.len(), "file")
        )));
    }
    let lookups = stream::iter(objects).map(|object| async move {
        Ok(context
            .lake
            .longer_key(&object.location)
            .await?
            .map(|other| (object.location, other)))
    });
    let clashes: Vec<Option<(Location, Location)>> = job
        .unless_cancelled(lookups.buffered(8).try_collect())
        .await?;
    Ok(clashes.into_iter().flatten().next().map(|(object, other)| {
        format!(
            "without a manifest, a COPY of {object} would also read {}",
            other.name()
        )
    }))
}
