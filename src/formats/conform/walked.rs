//! What conforming would count in a column of text, told from its lengths alone. Inspect then need
//! not decode it.

use super::Policy;
use super::column::Target;
use crate::formats::measure::TextLengths;
use crate::model::error::Result;
use crate::model::lengths::Unit;
use crate::model::load::mapping::{Mapping, Origin};
use crate::model::load::mode::{BadRecords, Overflow};
use crate::model::load::row_stats::{ColumnRowStats, RowStats};

/// Longer values are left to the reader, which holds a whole row to its limit.
const MAX_VALUE_BYTES: u64 = 1 << 20;

/// Tallies the columns whose lengths leave no doubt, and takes them out of `mapping`. `measure` is
/// asked for some of the file's columns, over `rows` rows, and may pass over any.
pub fn stats_by_lengths(
    mapping: &mut Mapping,
    policy: Policy,
    rows: u64,
    measure: impl FnOnce(&[usize]) -> Result<Vec<(usize, TextLengths)>>,
) -> Result<RowStats> {
    let rules = policy.rules;
    let mut row_stats = RowStats::default();
    // The values of a row that is left out are not counted, and lengths do not say which row has
    // which.
    if !policy.rows.is_all()
        || rules.changes.is_some()
        || !policy.breaches.is_empty()
        || rules.bad_records == BadRecords::Reject
        || mapping
            .inputs
            .keys()
            .any(|&index| rules.columns[index].overflow == Overflow::Reject)
    {
        return Ok(row_stats);
    }
    let mut prose: Vec<(usize, Target)> = Vec::new();
    for (&index, origin) in &mapping.inputs {
        let target = Target::new(policy, index, mapping)?;
        if let Origin::File(source, ty) = origin
            && target.takes_free_text(ty)
        {
            prose.push((*source, target));
        }
    }
    for (source, lengths) in measure(
        &prose
            .iter()
            .map(|(source, _)| *source)
            .collect::<Vec<usize>>(),
    )? {
        let Some((_, target)) = prose.iter().find(|(wanted, _)| *wanted == source) else {
            continue;
        };
        let counted = lengths.by(rules.unit());
        let limit = target.ty.limit().unwrap_or(u32::MAX);
        let nulls = rows - lengths.values();
        let trimmed = counted.over(limit);
        let bytes = lengths.by(Unit::Bytes);
        let has_fault = lengths.not_utf8 + lengths.with_nul > 0
            || (nulls > 0 && target.rule.required)
            || (trimmed > 0 && !target.trimmable)
            || target.may_be_placeholder(|length| {
                bytes.over(length as u32 - 1) > bytes.over(length as u32)
            });
        if !has_fault && bytes.max() <= MAX_VALUE_BYTES {
            let oversize = rules
                .table
                .engine
                .widest_text()
                .map_or(0, |widest| counted.over(widest.max(limit)));
            let longest = counted.longest.over(limit);
            row_stats.columns.insert(
                target.index,
                ColumnRowStats {
                    nulls,
                    trimmed,
                    oversize,
                    longest,
                    ..Default::default()
                },
            );
            mapping.inputs.remove(&target.index);
        }
    }
    Ok(row_stats)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, BinaryViewArray, RecordBatch};
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;
    use crate::formats::conform::{Cut, conform};
    use crate::model::load::rules::{LoadOptions, Policies, Rules};
    use crate::model::schema::source_type::{SourceColumn, SourceType};
    use crate::model::schema::table::Table;
    use crate::model::source::object::RowPosition;
    use crate::model::source::snapshot::RowFilter;
    use crate::seeded;

    fn value() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            60 => "[a é中😀]{0,9}".prop_map(String::into_bytes),
            1 => prop::sample::select(&[b"a\0", b"\xffa"]).prop_map(|bytes| bytes.to_vec()),
        ]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn lengths_tell_what_conforming_counts_or_leave_it_to_conforming(
            values in prop::collection::vec(prop::option::weighted(0.95, value()), 1..30),
            column in prop::sample::select(&[
                "a varchar(4)", "a varchar(4)!", "a text", "a varchar(20)", "a char(4)",
            ]),
            unit in prop::sample::select(Unit::VARIANTS),
            overflow in prop::sample::select(Overflow::VARIANTS),
            bad_records in prop::sample::select(BadRecords::VARIANTS),
        ) {
            let bad_records = Some(bad_records);
            let policies = Policies { overflow: Some(overflow), bad_records, max_rejects: None };
            let options = LoadOptions { policies, ..LoadOptions::default() };
            let table = Table { unit, ..Table::example(&[column]) };
            let rules = Rules::resolve(table, None, &options).unwrap();
            let source = [SourceColumn { name: "a".into(), ty: SourceType::Text }];
            let mut mapping = Mapping::new(&rules, &source, &Vec::new());
            let array: BinaryViewArray = values.iter().map(Option::as_deref).collect();
            let array: ArrayRef = Arc::new(array);
            let rows = &RowFilter::All;
            let policy = Policy { rules: &rules, cut: Cut::Nothing, rows, breaches: &[] };
            let first = RowPosition { object: 0, row: 1 };
            let batch = RecordBatch::try_from_iter([("a", array.clone())]).unwrap().into();
            let conformed = conform(&batch, first, &mapping, policy).unwrap().row_stats;

            let mut lengths = TextLengths::default();
            lengths.measure(&array, &SourceType::Text, first);
            let told = stats_by_lengths(
                &mut mapping, policy, conformed.read, |_| Ok(vec![(0, lengths)])
            ).unwrap();
            if mapping.inputs.is_empty() {
                prop_assert_eq!(RowStats { read: conformed.read, ..told }, conformed);
            } else {
                prop_assert_eq!(told, RowStats::default());
                let has_fault =
                    conformed.columns[&0].bad.count + conformed.columns[&0].nulled.count > 0;
                let is_plain = !column.contains(" char")
                    && overflow == Overflow::Trim
                    && bad_records != Some(BadRecords::Reject);
                prop_assert!(has_fault || !is_plain);
            }
        }
    }
}
