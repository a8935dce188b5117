//! `conform`: the only place that converts values, fills partition columns and applies the policies
//! for over-long and bad values. It is pure, so Inspect's scan and the real load cannot
//! differ.

mod build;
mod bytes;
mod cells;
mod column;
mod convert;
mod corrections;
mod placeholder;
mod walked;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;
use arrow_select::filter::filter;

use self::column::{Converted, Target, ValueNote};
use self::convert::Conventions;
use super::reader::{Batch, Malformed};
use super::value::Value;
use crate::model::checks::sequence::MissingIds;
use crate::model::error::{Error, Result};
use crate::model::load::mapping::{self, Mapping, Origin};
use crate::model::load::mode::{BadRecords, Overflow, Partition};
use crate::model::load::plan::Kept;
use crate::model::load::row_stats::{Cases, ColumnRowStats, RowStats};
use crate::model::load::rules::Rules;
use crate::model::source::object::RowPosition;
use crate::model::source::snapshot::RowFilter;

pub use self::cells::Cells;
pub use self::walked::stats_by_lengths;

/// What to do with one file's rows.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub rules: &'a Rules,
    pub cut: Cut,
    pub rows: &'a RowFilter,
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
pub struct Conformed {
    /// One for each of the mapping's targets, in the Arrow type that stands for the column's type.
    pub columns: Vec<ArrayRef>,
    pub positions: Vec<RowPosition>,
    pub row_stats: RowStats,
    pub set_aside: Vec<RejectedValue>,
    /// For a merge, the values that rows do not give: each row's place, and the table's column.
    pub kept: Vec<(RowPosition, usize, Kept)>,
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
            let converted = corrections::apply(converted, &target, first, policy)?;
            Ok((target, converted))
        })
        .collect()
}

/// `batch` holds the mapping's file columns, and begins at the row `first`.
pub fn conform(
    batch: &Batch,
    first: RowPosition,
    mapping: &Mapping,
    policy: Policy,
) -> Result<Conformed> {
    let rows = batch.values.num_rows();
    let converted = convert_columns(batch, first, mapping, policy)?;

    let mut wanted = match policy.rows {
        RowFilter::All => vec![true; rows],
        RowFilter::Ids(missing) => wanted(missing, &converted, rows),
        RowFilter::Retried(retried) => {
            let numbers = (0..rows).map(|row| first.plus(row).row);
            numbers
                .map(|row| retried.rejected.rows.contains(row))
                .collect()
        }
    };
    // Such a row has no values to judge, and no ID by which a replay could want it.
    let malformed = batch
        .malformed
        .iter()
        .filter(|malformed| wanted[malformed.row] && !matches!(policy.rows, RowFilter::Ids(_)));
    let malformed: Vec<&Malformed> = malformed.collect();
    let mut cases = Cases::default();
    let mut set_aside = Vec::new();
    for Malformed { row, reason, .. } in malformed {
        let position = first.plus(*row);
        let reason = batch.with_line(*row, reason);
        wanted[*row] = false;
        cases.record(position, &reason);
        set_aside.push(RejectedValue {
            position,
            row_rejected: true,
            column: None,
            reason,
        });
    }
    let mut kept = wanted.clone();
    for (target, converted) in &converted {
        let rejections = converted
            .notes
            .iter()
            .filter(|(_, note)| treatment(target, note, policy) == Treatment::Reject);
        rejections.for_each(|&(row, _)| kept[row] = false);
    }
    let positions: Vec<RowPosition> = (0..rows)
        .filter(|&row| kept[row])
        .map(|row| first.plus(row))
        .collect();
    let unwanted = wanted.iter().filter(|wanted| !**wanted).count() - set_aside.len();
    let row_stats = RowStats {
        read: rows as u64,
        rejected: (rows - unwanted - positions.len()) as u64,
        unwanted: unwanted as u64,
        malformed: cases,
        ..RowStats::default()
    };
    let survivors = (positions.len() < rows).then(|| BooleanArray::from(kept.clone()));
    let mut conformed = Conformed {
        columns: Vec::new(),
        positions,
        row_stats,
        set_aside,
        kept: Vec::new(),
    };

    for (target, Converted { mut array, notes }) in converted {
        if let Some(survivors) = &survivors {
            array = filter(&array, survivors).map_err(Error::internal)?;
        }
        let mut column = ColumnRowStats {
            nulls: array.null_count() as u64,
            ..ColumnRowStats::default()
        };
        for (row, note) in notes {
            // What would have happened to the rest of a rejected row does not happen, so is not
            // counted.
            let treatment = treatment(&target, &note, policy);
            let position = first.plus(row);
            if kept[row] || (wanted[row] && treatment == Treatment::Reject) {
                let note = match note {
                    ValueNote::Bad(reason) => ValueNote::Bad(batch.with_line(row, &reason)),
                    ValueNote::TooLong(reason, width) => {
                        ValueNote::TooLong(batch.with_line(row, &reason), width)
                    }
                    other => other,
                };
                if let ValueNote::Kept(why) = note {
                    conformed.kept.push((position, target.index, why));
                }
                let reason = count(&mut column, note, treatment, position);
                let row_rejected = treatment == Treatment::Reject;
                conformed
                    .set_aside
                    .extend(reason.map(|reason| RejectedValue {
                        position,
                        row_rejected,
                        column: Some(target.index),
                        reason,
                    }));
            }
        }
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
        (ValueNote::Bad(_), BadRecords::Reject) => Treatment::Reject,
        (ValueNote::Bad(_), BadRecords::Null) if !target.identifies && !target.rule.required => {
            Treatment::Null
        }
        (ValueNote::Bad(_) | ValueNote::TooLong(..), _) => Treatment::Refuse,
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
        (ValueNote::Bad(reason), Treatment::Refuse) => column.bad.record(position, &reason),
        (ValueNote::TooLong(reason, width), Treatment::Refuse) => {
            column.needed_width = column.needed_width.max(width);
            column.untrimmable.record(position, &reason)
        }
        (ValueNote::Bad(reason) | ValueNote::TooLong(reason, _), _) => {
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
        Conventions::of(rules, column),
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
