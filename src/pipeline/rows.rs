//! The two passes over a load's rows: Inspect's scan, and the one that sends them. Both go
//! through `conform`, so what was inspected is what is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use serde_json::json;

use super::plan::Plan;
use crate::context::{Event, Job, Progress};
use crate::formats::conform::{
    Conformed, Cut, RejectedValue, conform, conform_folders, stats_by_lengths,
};
use crate::formats::reader::Batch;
use crate::formats::value::Value;
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::copy_plan::TextCopy;
use crate::model::load::copy_plan::TextSyntax;
use crate::model::load::copy_plan::{self, CopyColumn};
use crate::model::load::mapping::{Mapping, Mismatch, Origin};
use crate::model::load::mode::Measure;
use crate::model::load::plan::LogicalPlan;
use crate::model::load::row_stats::RowStats;
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;
use crate::model::source::snapshot::RowFilter;
use crate::model::source::snapshot::SourceFile;
use crate::source::open::Opener;
use crate::source::scan::{Emit, ROWS_PER_REPORT, Split, scan, scan_each};
use crate::warehouse::copy;

/// What reading the objects found.
#[derive(Default)]
pub struct ScanSummary {
    pub row_stats: RowStats,
    /// The distinct sets of columns that the objects supply.
    pub groups: Vec<Vec<usize>>,
    group_numbers: BTreeMap<Vec<usize>, usize>,
    /// For each object, in order.
    pub file_stats: Vec<FileStats>,
    /// With the objects that show each.
    pub mismatches: BTreeMap<Mismatch, Vec<usize>>,
    /// Columns that some object fills from its folder, or with something other than free text.
    pub untrimmable: BTreeSet<usize>,
    /// What the files' readers had to say.
    pub notes: BTreeMap<Code, Vec<Finding>>,
    /// If there are any, the rest of this means nothing.
    pub unreadable: BTreeMap<usize, Error>,
}

/// What reading one file found.
#[derive(Debug, Clone)]
pub struct FileStats {
    pub group: usize,
    pub read: u64,
    pub surviving: u64,
    /// Values that are too long, and may be trimmed.
    pub trimmed: u64,
    /// The layout in which a warehouse could read it from S3 as it is, or why it could not.
    pub original: Original,
    /// False where only the start of its text was read. Its counts are then those of that start,
    /// and after Stage only their sum over the batch is right.
    pub is_counted: bool,
    /// Columns with a document too large for any text column.
    pub too_big_for_text: BTreeSet<usize>,
}

/// A file's columns, and how it is written if it is text.
type Original = std::result::Result<(Vec<CopyColumn>, Option<TextCopy>), String>;

enum ScanEvent {
    Opened {
        mapping: Mapping,
        original: Original,
        is_counted: bool,
    },
    Note(Finding),
    Rows {
        row_stats: RowStats,
        bytes: u64,
    },
}

fn mapping_of(split: &Split, rules: &Rules) -> Mapping {
    let mut mapping = Mapping::new(rules, split.file.columns(), &split.source.partition);
    if split.file.columns().is_empty() {
        // None of its rows survives, but its statements still have to name a column.
        let any = rules
            .table
            .columns
            .iter()
            .position(|column| !column.generated && !column.refuses_values);
        mapping.inputs.extend(
            rules
                .key
                .iter()
                .copied()
                .chain(any)
                .map(|column| (column, Origin::Folder(None))),
        );
    }
    mapping
}

impl ScanSummary {
    /// For files that are only recorded.
    pub fn unread(files: usize) -> Self {
        let stats = FileStats {
            group: 0,
            read: 0,
            surviving: 0,
            trimmed: 0,
            original: Ok(Default::default()),
            is_counted: true,
            too_big_for_text: BTreeSet::new(),
        };
        Self {
            file_stats: vec![stats; files],
            ..Self::default()
        }
    }

    /// The columns that any file supplies.
    pub fn supplied(&self) -> BTreeSet<usize> {
        self.groups.iter().flatten().copied().collect()
    }

    pub fn is_in_every_file(&self, column: usize) -> bool {
        self.groups.iter().all(|group| group.contains(&column))
    }
    fn open(&mut self, mapping: Mapping, original: Original, is_counted: bool) {
        let targets = mapping.targets();
        self.untrimmable.extend(
            targets
                .iter()
                .filter(|&&target| !mapping.is_free_text(target)),
        );
        let group = *self
            .group_numbers
            .entry(targets)
            .or_insert_with_key(|targets| {
                self.groups.push(targets.clone());
                self.groups.len() - 1
            });
        for mismatch in mapping.mismatches {
            self.mismatches
                .entry(mismatch)
                .or_default()
                .push(self.file_stats.len());
        }
        self.file_stats.push(FileStats {
            group,
            read: 0,
            surviving: 0,
            trimmed: 0,
            original,
            is_counted,
            too_big_for_text: BTreeSet::new(),
        });
    }

    fn count(&mut self, row_stats: RowStats) {
        if let Some(file_stats) = self.file_stats.last_mut() {
            file_stats.read += row_stats.read;
            file_stats.surviving += row_stats.surviving();
            file_stats.trimmed += row_stats.trimmed();
            file_stats.too_big_for_text.extend(
                row_stats
                    .columns
                    .iter()
                    .filter(|(_, column)| column.too_big_for_text > 0)
                    .map(|(&index, _)| index),
            );
            if let Some(reason) =
                copy_plan::altered_values(&row_stats).filter(|_| file_stats.original.is_ok())
            {
                file_stats.original = Err(reason.into());
            }
        }
        self.row_stats.merge(row_stats);
    }
}

pub async fn scan_rows(
    opener: &Opener,
    rules: &Rules,
    files: &[SourceFile],
    measure: Measure,
    job: &Job,
) -> Result<ScanSummary> {
    let mut summary = ScanSummary::default();
    let mut progress = Progress {
        activity: "Inspecting",
        done: 0,
        total: files.iter().map(|file| file.object.size).sum(),
        rows: 0,
    };
    let rules = Arc::new(rules.clone());
    let mut pieces = scan_each(
        opener,
        files.iter().cloned().enumerate().collect(),
        job,
        move |split, emit| scan_split(split, &rules, measure, emit),
    );
    while let Some((object, piece)) = pieces.try_next().await? {
        match piece {
            Err(failure) if [Code::UnreadableFile, Code::Archived].contains(&failure.code) => {
                _ = summary.unreadable.entry(object).or_insert(failure)
            }
            Err(failure) => return Err(failure),
            Ok(ScanEvent::Opened {
                mapping,
                original,
                is_counted,
            }) => summary.open(mapping, original, is_counted),
            Ok(ScanEvent::Note(note)) => summary.notes.entry(note.code).or_default().push(note),
            Ok(ScanEvent::Rows { row_stats, bytes }) => {
                job.tell(Event::Progress(progress.after(bytes, row_stats.read)));
                summary.count(row_stats);
            }
        }
    }
    Ok(summary)
}

/// How a warehouse could read the file as it is. For JSON, `mapping` may gain columns.
fn original(split: &Split, rules: &Rules, measure: Measure, mapping: &mut Mapping) -> Original {
    let file = &split.file;
    let mut stored = file.direct_copy(measure)?;
    let mut text = file.text_copy();
    if let Some(TextCopy {
        syntax: TextSyntax::Json,
        names,
        ..
    }) = &mut text
    {
        let columns = copy_plan::with_likely_fields(rules, file.columns(), mapping);
        let added = columns.iter().enumerate().skip(file.columns().len());
        stored.extend(added.map(|(at, column)| StoredColumn {
            column: column.clone(),
            read_as: Some(at),
        }));
        // Files whose records differ only in order then share a COPY.
        stored.sort_by(|a, b| a.column.name.cmp(&b.column.name));
        *names = stored
            .iter()
            .map(|stored| stored.column.name.clone())
            .collect();
        mapping.inputs = Mapping::new(rules, &columns, &split.source.partition).inputs;
    }
    Ok((copy_plan::original_layout(rules, &stored, mapping)?, text))
}

/// Whether a split is known to hold none of the IDs that a replay is after. A cluster that reads
/// the file itself takes all its rows, so there they are all looked at.
fn is_ruled_out(split: &Split, rules: &Rules, mapping: &Mapping) -> bool {
    let RowFilter::Ids(missing) = &split.source.rows else {
        return false;
    };
    let Some(Origin::File(column, ty)) = mapping.inputs.get(&missing.sequence.id) else {
        return false;
    };
    let is_read_here = !rules.table.engine.reads_s3() || split.object().location.is_local();
    let span = split
        .statistics(*column)
        .span
        .filter(|_| is_read_here && ty.holding(rules.table.engine).is_whole_number());
    span.is_some_and(|span| !missing.ids.values().any(|ids| ids.touches(span)))
}

fn scan_split(split: &Split, rules: &Rules, measure: Measure, emit: Emit<ScanEvent>) -> Result<()> {
    let file = &split.file;
    let mut mapping = mapping_of(split, rules);
    if split.group == 0 {
        let original = match rules.table.engine.reads_s3() {
            false => Ok(Default::default()),
            true if matches!(split.source.rows, RowFilter::Retried(_)) => {
                Err("only some of its rows are wanted".into())
            }
            true if split.source.object.location.is_local() => Err("it is a local file".into()),
            true if file.columns().is_empty() => Err("it has no whole record".into()),
            true => original(split, rules, measure, &mut mapping),
        };
        // Text without a single whole record has no columns to hold against the table.
        let mismatches = if file.columns().is_empty() {
            Vec::new()
        } else {
            mapping.mismatches.clone()
        };
        emit(ScanEvent::Opened {
            mapping: Mapping {
                mismatches,
                ..mapping.clone()
            },
            original,
            is_counted: file.is_counted(),
        })?;
        file.notes()
            .iter()
            .try_for_each(|note| emit(ScanEvent::Note(note.clone())))?;
    }
    if !mapping.reads_file() && !file.columns().is_empty() {
        return Ok(());
    }
    let policy = split.policy(rules, Cut::Nothing);
    let report = |row_stats: RowStats| {
        emit(ScanEvent::Rows {
            bytes: split.bytes_of(row_stats.read),
            row_stats,
        })
    };
    if measure == Measure::Warehouse {
        return report(RowStats {
            read: split.rows(),
            ..conform_folders(split.first, &mapping, policy)?
        });
    }
    if is_ruled_out(split, rules, &mapping) {
        return report(RowStats {
            read: split.rows(),
            unwanted: split.rows(),
            ..RowStats::default()
        });
    }
    let walk = |columns: &[usize]| {
        if split.is_mostly_waiting() {
            Ok(Vec::new())
        } else {
            split.walk(columns)
        }
    };
    let mut row_stats = stats_by_lengths(&mut mapping, policy, split.rows(), walk)?;
    split.read(&mapping.file_columns(), |batch, first| {
        row_stats.merge(conform(batch, first, &mapping, policy)?.row_stats);
        if row_stats.read >= ROWS_PER_REPORT {
            report(std::mem::take(&mut row_stats))
        } else {
            Ok(())
        }
    })?;
    report(row_stats)
}

/// The counts of some rows on their way to the server.
pub struct StreamedRows {
    pub rows: u64,
    pub rejected: u64,
    pub trimmed: u64,
    /// Lines for the rejects file.
    pub rejects: String,
    pub rejected_rows: Vec<RowPosition>,
}

/// Hands `each` a part's rows as they are to be sent.
pub fn conformed(
    split: &Split,
    rules: &Rules,
    cut: Cut,
    mut each: impl FnMut(&Mapping, &Conformed, StreamedRows) -> Result<()>,
) -> Result<()> {
    let mapping = mapping_of(split, rules);
    if is_ruled_out(split, rules, &mapping) {
        return Ok(());
    }
    split.read(&mapping.file_columns(), |batch, first| {
        let conformed = conform(batch, first, &mapping, split.policy(rules, cut))?;
        // Such a value is NULL by now. Inspect saw none, so this cannot happen, and must not pass.
        if conformed
            .row_stats
            .columns
            .values()
            .any(|column| column.bad.count + column.untrimmable.count > 0)
        {
            return Err(Error::internal(format!(
                "{} reads differently than it did in Inspect",
                split.object().location
            )));
        }
        let rejects = conformed
            .set_aside
            .iter()
            .map(|aside| reject_line(aside, split, &mapping, rules, batch, first))
            .collect();
        let row_stats = &conformed.row_stats;
        each(
            &mapping,
            &conformed,
            StreamedRows {
                rows: row_stats.surviving(),
                rejected: row_stats.rejected,
                trimmed: row_stats.trimmed(),
                rejects,
                rejected_rows: conformed
                    .set_aside
                    .iter()
                    .filter(|aside| aside.row_rejected)
                    .map(|aside| aside.position)
                    .collect(),
            },
        )
    })
}

/// For each row of a group, which of a merge's partial columns it gives, and what change it is.
/// `None` if there is nothing of either to say.
pub fn marks(logical: &LogicalPlan, group: usize, conformed: &Conformed) -> Option<ArrayRef> {
    (logical.marks_width() > 0).then_some(())?;
    let mut marks = vec![logical.marks(group).into_bytes(); conformed.positions.len()];
    for (position, column, why) in &conformed.kept {
        if let (Ok(row), Ok(nth)) = (
            conformed.positions.binary_search(position),
            logical.partial.binary_search(column),
        ) {
            marks[row][nth] = why.mark() as u8;
        }
    }
    for ((marks, change), position) in marks
        .iter_mut()
        .zip(&conformed.changes)
        .zip(&conformed.positions)
    {
        marks.extend(change.marks(*position).bytes());
    }
    Some(Arc::new(StringArray::from_iter_values(
        marks.iter().map(|marks| String::from_utf8_lossy(marks)),
    )))
}

pub const MARKS: ColumnType = ColumnType::Varchar(None);

/// One group's rows for the table, or every row for the stage, ready for a COPY FROM STDIN.
pub fn stream(
    plan: &Plan,
    only: Option<usize>,
    job: &Job,
) -> BoxStream<'static, Result<(Bytes, StreamedRows)>> {
    let objects = plan
        .files
        .iter()
        .cloned()
        .enumerate()
        .filter(|(index, _)| only.is_none_or(|group| plan.file_stats[*index].group == group))
        .collect();
    let logical = plan.logical.clone();
    let cut = if logical.trims_on_the_way() {
        Cut::All
    } else {
        Cut::Nothing
    };
    let groups: Vec<usize> = plan.file_stats.iter().map(|file| file.group).collect();
    let sent = only.map_or_else(|| logical.columns(), |group| logical.groups[group].clone());
    scan(&plan.opener, objects, job, move |split, emit| {
        let rules = &logical.rules;
        conformed(split, rules, cut, |mapping, conformed, passed| {
            let group = groups[split.first.object];
            let stage_group = only.is_none().then_some(group);
            let own = mapping.targets();
            let column = |index: &usize| match own.binary_search(index) {
                Ok(at) => conformed.columns[at].clone(),
                Err(_) => crate::formats::conform::nulls(
                    &rules.column(*index).ty,
                    conformed.positions.len(),
                ),
            };
            let types = sent.iter().map(|&index| &rules.column(index).ty);
            let types: Vec<&ColumnType> = types.chain([&MARKS]).collect();
            let columns: Vec<ArrayRef> = sent
                .iter()
                .map(column)
                .chain(marks(&logical, group, conformed))
                .collect();
            emit((
                copy::encode(&columns, &types, &conformed.positions, stage_group),
                passed,
            ))
        })
    })
}

fn reject_line(
    aside: &RejectedValue,
    split: &Split,
    mapping: &Mapping,
    rules: &Rules,
    batch: &Batch,
    first: RowPosition,
) -> String {
    let row = (aside.position.row - first.row) as usize;
    let original = mapping
        .file_columns()
        .into_iter()
        .zip(batch.values.columns())
        .map(|(index, array)| {
            let column = &split.file.columns()[index];
            (
                column.name.clone(),
                json!(Value::read(array, &column.ty, row).to_text()),
            )
        });
    let original: serde_json::Value = match batch
        .malformed
        .binary_search_by_key(&row, |malformed| malformed.row)
    {
        Ok(at) => batch.malformed[at].original.clone().into(),
        Err(_) => original.collect(),
    };
    let mut line = json!({
        "object": split.object().location,
        "row": aside.position.row,
        "action": if aside.row_rejected { "rejected" } else { "nulled" },
        "column": aside.column.map(|column| &rules.column(column).name),
        "reason": aside.reason,
        "original": original,
    });
    batch
        .lines
        .get(row)
        .into_iter()
        .for_each(|number| line["line"] = json!(number));
    format!("{line}\n")
}
