//! Whether an append's files may be loaded ones under new names, and how Verify is to find out.

use super::planning::may_be_null;
use super::{Inspection, Prepared};
use crate::formats::conform::partition_of;
use crate::model::checks::sequence::{Sequence, SequenceNames};
use crate::model::error::Result;
use crate::model::load::plan::RepeatCheck;
use crate::model::load::rewrites::{FileRows, Incoming, Suspicion};
use crate::model::source::snapshot::SourceFile;
use crate::pipeline::loaded_files::LoadedFiles;
use crate::pipeline::rows::{FileStats, ScanSummary};
use std::collections::HashSet;

impl Inspection<'_> {
    /// `None` if the listing raises no suspicion, or settles the matter by itself.
    pub(super) async fn plan_repeat_check(
        &mut self,
        prepared: &Prepared,
        files: &[SourceFile],
        loaded: Option<LoadedFiles>,
        scan: &ScanSummary,
    ) -> Result<Option<RepeatCheck>> {
        let Some(loaded) = loaded.filter(|_| scan.row_stats.surviving() > 0) else {
            return Ok(None);
        };
        let file_rows = |(file, file_stats): (&SourceFile, &FileStats)| FileRows {
            location: file.object.location.clone(),
            partition: partition_of(&prepared.rules, &file.partition),
            size: file.object.size,
            rows: file_stats.surviving,
            load: 0,
        };
        let files: Vec<FileRows> = files.iter().zip(&scan.file_stats).map(file_rows).collect();
        let incoming = Incoming::new(&files);
        let after_baseline = incoming
            .after_baseline()
            .filter(|_| loaded.rests_on_baseline);
        let mut earlier = loaded
            .look_elsewhere(self.context, &incoming, self.job)
            .await?;
        // A file that was not counted can be held against another only by its size.
        let uncounted = files
            .iter()
            .zip(&scan.file_stats)
            .filter(|(_, stats)| !stats.is_counted);
        let sizes: HashSet<u64> = uncounted.map(|(file, _)| file.size).collect();
        earlier
            .remaining
            .iter_mut()
            .filter(|file| sizes.contains(&file.size))
            .for_each(|file| file.rows = 0);
        incoming.estimate_rows(&mut earlier);
        if let Some(refusal) = incoming.rewritten_folder(&earlier) {
            self.findings.push(refusal);
            return Ok(None);
        }
        Ok(incoming
            .suspicion(&earlier)
            .or(after_baseline)
            .map(|suspicion| compared_columns(suspicion, prepared, scan)))
    }
}

/// What makes an incoming row the same as a stored one. That is all its values, unless it has an
/// ID: a rerun may have corrected the rest. Times are compared beside a mere `id`, since readings
/// and snapshots repeat theirs.
fn compared_columns(suspicion: Suspicion, prepared: &Prepared, scan: &ScanSummary) -> RepeatCheck {
    let rules = &prepared.rules;
    let may_be_null = |index: &usize| may_be_null(prepared, scan, *index);
    // Where an earlier file lacked a column, the table has its default for what is NULL here.
    let is_stored_as_given =
        |index: &usize| rules.column(*index).default.is_none() || !may_be_null(index);
    let mut columns: Vec<usize> = scan
        .supplied()
        .into_iter()
        .filter(|index| scan.is_in_every_file(*index) && is_stored_as_given(index))
        .collect();

    let stated = prepared
        .spec
        .as_ref()
        .filter(|spec| spec.sequence.is_some());
    let sequence = stated.and_then(|spec| {
        Sequence::resolve(&rules.table, Some(spec), &SequenceNames::default()).ok()
    });
    let id = rules
        .table
        .position("id")
        .filter(|id| suspicion.may_be_rerun && !may_be_null(id));
    match (sequence.map(|sequence| sequence.key()), id) {
        (Some(key), _)
            if key
                .iter()
                .all(|index| columns.contains(index) && !may_be_null(index)) =>
        {
            columns = key
        }
        (_, Some(id)) if columns.contains(&id) => columns.retain(|&index| {
            index == id
                || rules.column(index).ty.is_moment()
                || suspicion
                    .partition_columns
                    .contains(&rules.column(index).name)
        }),
        _ if columns.is_empty() => columns.extend(scan.supplied()),
        _ => {}
    }
    RepeatCheck { suspicion, columns }
}
