//! `conform`: the only place that converts values, fills partition columns and applies the policies
//! for over-long and bad values. It is pure, so Inspect's scan and the real load cannot
//! differ.

mod breaches;
mod build;
mod bytes;
mod cells;
mod changes;
mod column;
mod convert;
mod corrections;
mod placeholder;
pub mod proposals;
mod stated;
mod usual;
mod walked;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;
use arrow_select::filter::filter;
use std::collections::BTreeMap;

use self::column::{Converted, Target, ValueNote};
use self::convert::Conventions;
pub use self::convert::spelled;
use super::reader::Batch;
use super::value::Value;
use crate::model::checks::sequence::MissingIds;
use crate::model::error::{Error, Result};
use crate::model::load::breach::Breach;
use crate::model::load::changes::{Change, ChangeKind};
use crate::model::load::mapping::{self, Mapping, Origin};
use crate::model::load::mode::{BadRecords, Overflow, Partition};
use crate::model::load::plan::Kept;
use crate::model::load::row_stats::{ColumnRowStats, RowStats};
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;
use crate::model::source::snapshot::RowFilter;

pub use self::cells::Cells;
pub use self::walked::stats_by_lengths;

/// A conformed column without any value.
pub fn nulls(ty: &ColumnType, rows: usize) -> ArrayRef {
    build::array(ty, std::iter::repeat_n(Value::Null, rows))
}

/// What to do with one file's rows.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub rules: &'a Rules,
    pub cut: Cut,
    pub rows: &'a RowFilter,
    pub breaches: &'a [Breach],
}

/// Which over-long text is shortened here. The rest is only counted, for a stage to shorten.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Nothing,
    /// What no stage could hold.
    Oversize,
    All,
}

/// The surviving rows of a batch.
#[derive(Default)]
pub struct Conformed {
    /// One for each of the mapping's targets, in the Arrow type that stands for the column's type.
    pub columns: Vec<ArrayRef>,
    pub positions: Vec<RowPosition>,
    pub row_stats: RowStats,
    pub set_aside: Vec<RejectedValue>,
    /// For a merge, the values that rows do not give: each row's place, and the table's column.
    pub kept: Vec<(RowPosition, usize, Kept)>,
    /// For a feed of changes, one for each row.
    pub changes: Vec<Change>,
}

/// A value that was not loaded as it came.
pub struct RejectedValue {
    pub position: RowPosition,
    pub row_rejected: bool,
    /// `None` for a record that could not be taken apart.
    pub column: Option<usize>,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Refuse,
    Reject,
    Null,
    Keep,
}

/// Converts each of the mapping's columns, and notes the values that the policies have to judge.
fn convert_columns<'a>(
    batch: &'a Batch,
    first: RowPosition,
    mapping: &'a Mapping,
    policy: Policy<'a>,
) -> Result<Vec<(Target<'a>, Converted<'a>)>> {
    let rows = batch.values.num_rows();
    let file_columns = mapping.file_columns();
    (mapping.inputs.iter())
        .map(|(&index, origin)| {
            let target = Target::new(policy, index, mapping)?;
            let converted = match origin {
                Origin::File(source, ty) => {
                    let nth = file_columns.partition_point(|other| other < source);
                    let explicit_nulls =
                        batch.explicit_nulls.get(nth).map_or(&[][..], Vec::as_slice);
                    target.convert_array(batch.values.column(nth), ty, explicit_nulls)
                }
                Origin::Folder(value) => target.convert_constant(value.as_deref(), rows)?,
            };
            let mut converted = corrections::apply(converted, &target, first, policy)?;
            breaches::apply(&mut converted, &target, first, policy.breaches)?;
            Ok((target, converted))
        })
        .collect()
}

/// The rows that belong to the source.
fn wanted_rows(
    converted: &[(Target, Converted)],
    first: RowPosition,
    rows: usize,
    filter: &RowFilter,
) -> Vec<bool> {
    match filter {
        RowFilter::All => vec![true; rows],
        RowFilter::Ids(missing) => wanted(missing, converted, rows),
        RowFilter::Retried(retried) => (0..rows)
            .map(|row| retried.rejected.rows.contains(first.plus(row).row))
            .collect(),
    }
}

/// The records that cannot be taken apart or put in order, with the reasons.
fn flawed_records<'a>(
    batch: &'a Batch,
    changes: &'a [std::result::Result<Change, String>],
) -> BTreeMap<usize, &'a str> {
    let unordered = changes
        .iter()
        .enumerate()
        .filter_map(|(row, change)| Some((row, change.as_ref().err()?.as_str())));
    unordered
        .chain(
            batch
                .malformed
                .iter()
                .map(|flaw| (flaw.row, flaw.reason.as_str())),
        )
        .collect()
}

/// What becomes of each row of one batch.
struct Fates<'a> {
    batch: &'a Batch,
    first: RowPosition,
    mapping: &'a Mapping,
    policy: Policy<'a>,
    /// It belongs to the source, and can be taken apart.
    wanted: Vec<bool>,
    /// And none of its values costs it its place.
    kept: Vec<bool>,
}

impl Fates<'_> {
    /// Counts one column's notes, and adds what is set aside or left alone to `conformed`.
    fn count(
        &self,
        target: &Target,
        notes: Vec<(usize, ValueNote)>,
        conformed: &mut Conformed,
    ) -> ColumnRowStats {
        let mut column = ColumnRowStats::default();
        for (row, mut note) in notes {
            let treatment = treatment(target, &note, self.policy);
            let row_rejected = treatment == Treatment::Reject;
            // What would have happened to the rest of a rejected row does not happen, so is not
            // counted.
            if !(self.kept[row] || (self.wanted[row] && row_rejected)) {
                continue;
            }
            let position = self.first.plus(row);
            if matches!(note, ValueNote::Bad(_)) && treatment == Treatment::Refuse {
                column.keep_bad_value(|| self.as_written(target.index, row));
            }
            if treatment == Treatment::Refuse {
                let own = |breach: &&Breach| {
                    breach.column == target.index && breach.rows.contains(position.row)
                };
                column.breaches.extend(
                    self.policy
                        .breaches
                        .iter()
                        .find(own)
                        .map(|breach| breach.reason.clone()),
                );
            }
            match &mut note {
                ValueNote::Bad(reason)
                | ValueNote::BadRow(reason)
                | ValueNote::TooLong(reason, _) => *reason = self.batch.with_line(row, reason),
                ValueNote::Kept(why) => conformed.kept.push((position, target.index, *why)),
                _ => {}
            }
            let aside = |reason| RejectedValue {
                position,
                row_rejected,
                column: Some(target.index),
                reason,
            };
            conformed
                .set_aside
                .extend(count(&mut column, note, treatment, position).map(aside));
        }
        column
    }

    fn as_written(&self, column: usize, row: usize) -> Option<String> {
        let Origin::File(source, ty) = self.mapping.inputs.get(&column)? else {
            return None;
        };
        let nth = self.mapping.file_columns().binary_search(source).ok()?;
        Some(
            Value::read(self.batch.values.column(nth), ty, row)
                .to_text()?
                .trim()
                .to_owned(),
        )
    }
}

/// `batch` holds the mapping's file columns, and begins at the row `first`.
pub fn conform(
    batch: &Batch,
    first: RowPosition,
    mapping: &Mapping,
    policy: Policy,
) -> Result<Conformed> {
    let rows = batch.values.num_rows();
    let mut converted = convert_columns(batch, first, mapping, policy)?;
    let changes = changes::read(batch, mapping, policy.rules, &converted);
    let is_delete = |change: &Change| change.kind == ChangeKind::Delete;
    let deletes: Vec<bool> = changes
        .iter()
        .map(|change| change.as_ref().is_ok_and(is_delete))
        .collect();
    if deletes.contains(&true) {
        changes::blank_deletes(&mut converted, &deletes, policy.rules)?;
    }
    let mut wanted = wanted_rows(&converted, first, rows, policy.rows);
    let mut conformed = Conformed::default();
    for (row, reason) in flawed_records(batch, &changes) {
        // Such a row has no values to judge, and no ID by which a replay could want it.
        if std::mem::take(&mut wanted[row]) && !matches!(policy.rows, RowFilter::Ids(_)) {
            let position = first.plus(row);
            let reason = batch.with_line(row, reason);
            conformed.row_stats.malformed.record(position, &reason);
            conformed.set_aside.push(RejectedValue {
                position,
                row_rejected: true,
                column: None,
                reason,
            });
        }
    }
    let mut kept = wanted.clone();
    for (target, converted) in &converted {
        let rejections = converted
            .notes
            .iter()
            .filter(|(_, note)| treatment(target, note, policy) == Treatment::Reject);
        rejections.for_each(|&(row, _)| kept[row] = false);
    }
    conformed.positions = (0..rows)
        .filter(|&row| kept[row])
        .map(|row| first.plus(row))
        .collect();
    conformed.changes = changes
        .into_iter()
        .zip(&kept)
        .filter(|(_, kept)| **kept)
        .flat_map(|(change, _)| change)
        .collect();
    let unwanted = wanted.iter().filter(|wanted| !**wanted).count() - conformed.set_aside.len();
    conformed.row_stats.read = rows as u64;
    conformed.row_stats.rejected = (rows - unwanted - conformed.positions.len()) as u64;
    conformed.row_stats.unwanted = unwanted as u64;
    conformed.row_stats.deletes = conformed
        .changes
        .iter()
        .filter(|change| is_delete(change))
        .count() as u64;

    let survivors = (conformed.positions.len() < rows).then(|| BooleanArray::from(kept.clone()));
    let fates = Fates {
        batch,
        first,
        mapping,
        policy,
        wanted,
        kept,
    };
    for (target, Converted { mut array, notes }) in converted {
        if let Some(survivors) = &survivors {
            array = filter(&array, survivors).map_err(Error::internal)?;
        }
        let column = ColumnRowStats {
            nulls: array.null_count() as u64,
            ..fates.count(&target, notes, &mut conformed)
        };
        conformed.row_stats.columns.insert(target.index, column);
        conformed.columns.push(array);
    }
    conformed.set_aside.sort_by_key(|aside| aside.position);
    Ok(conformed)
}

/// Whether each row's ID is missing from its stream. A row without an ID fills no gap.
fn wanted(only: &MissingIds, converted: &[(Target, Converted)], rows: usize) -> Vec<bool> {
    let cells = |column: &usize| {
        let (target, converted) = converted
            .iter()
            .find(|(target, _)| target.index == *column)?;
        Some(Cells {
            array: &converted.array,
            ty: target.ty,
        })
    };
    let by: Option<Vec<Cells>> = only.sequence.by.iter().map(cells).collect();
    let Some((ids, by)) = cells(&only.sequence.id).zip(by) else {
        return vec![false; rows];
    };
    let is_missing = |row: usize| {
        Some(
            only.ids
                .get(&Cells::stream(&by, row))?
                .contains(ids.whole_number(row)?),
        )
    };
    (0..rows).map(|row| is_missing(row) == Some(true)).collect()
}

/// What conforming would make of one row's partition values, for an object whose rows are not read.
pub fn conform_folders(first: RowPosition, mapping: &Mapping, policy: Policy) -> Result<RowStats> {
    let mut folders = mapping.clone();
    folders.change_fields.clear();
    folders
        .inputs
        .retain(|_, origin| matches!(origin, Origin::Folder(_)));
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)
        .map_err(Error::internal)?;
    Ok(conform(&batch.into(), first, &folders, policy)?.row_stats)
}

fn treatment(target: &Target, note: &ValueNote, policy: Policy) -> Treatment {
    match (note, policy.rules.bad_records) {
        (ValueNote::TooLong(..), _) if target.rule.overflow == Overflow::Reject => {
            Treatment::Reject
        }
        (ValueNote::Bad(_) | ValueNote::BadRow(_), BadRecords::Reject) => Treatment::Reject,
        (ValueNote::Bad(_), BadRecords::Null) if !target.identifies && !target.rule.required => {
            Treatment::Null
        }
        (ValueNote::Bad(_) | ValueNote::BadRow(_) | ValueNote::TooLong(..), _) => Treatment::Refuse,
        _ => Treatment::Keep,
    }
}

/// Returns the reason, if the value belongs in the rejects file.
fn count(
    column: &mut ColumnRowStats,
    note: ValueNote,
    treatment: Treatment,
    position: RowPosition,
) -> Option<String> {
    match (note, treatment) {
        (ValueNote::Bad(reason) | ValueNote::BadRow(reason), Treatment::Refuse) => {
            column.bad.record(position, &reason)
        }
        (ValueNote::TooLong(reason, width), Treatment::Refuse) => {
            column.needed_width = column.needed_width.max(width);
            column.untrimmable.record(position, &reason)
        }
        (ValueNote::Rounded(change), _) => column.rounded.record(position, &change),
        (ValueNote::Bad(reason) | ValueNote::BadRow(reason) | ValueNote::TooLong(reason, _), _) => {
            if treatment == Treatment::Null {
                &mut column.nulled
            } else {
                &mut column.rejected
            }
            .record(position, &reason);
            return Some(reason);
        }
        (
            ValueNote::Trimmed {
                length,
                text,
                oversize,
            },
            _,
        ) => {
            column.oversize += u64::from(oversize);
            column.trimmed += 1;
            column.longest.offer(length, position, text.as_bytes());
        }
        (ValueNote::OffFolder, _) => column
            .off_folder
            .record(position, "belongs to another partition"),
        (ValueNote::TooBigForText, _) => column.too_big_for_text += 1,
        (ValueNote::NulStripped, _) => column.nul_stripped += 1,
        (ValueNote::SubMicrosecond, _) => column.sub_microsecond += 1,
        (ValueNote::Imprecise, _) => column.imprecise += 1,
        (ValueNote::Recoded, _) => column.recoded += 1,
        (ValueNote::Kept(Kept::Omitted), _) => column.omitted += 1,
        (ValueNote::Kept(Kept::Unavailable), _) => column.unavailable += 1,
    }
    None
}

/// A folder's value for a column, spelled so that `02` and `2` are the same integer, and a local
/// time its instant. A value that the column cannot hold stays as it is; conforming its rows is
/// what reports it.
pub fn canonical(rules: &Rules, column: usize, text: &str) -> String {
    let ty = &rules.column(column).ty;
    let converted = convert::convert(
        &Value::text(text),
        ty,
        Conventions::of(rules, column).outside_files(),
        &mut None,
    );
    converted.map_or_else(|_| text.to_owned(), |value| column::comparable(&value, ty))
}

/// The partition of the table that a file's partition stands for, with each value in its
/// [`canonical`] spelling.
pub fn partition_of(rules: &Rules, of_file: &Partition) -> Partition {
    let values = mapping::folder_values(&rules.table, of_file).into_iter();
    let spelled = |(column, value): (usize, Option<String>)| {
        (
            rules.column(column).name.clone(),
            value.map(|text| canonical(rules, column, &text)),
        )
    };
    values.map(spelled).collect()
}
