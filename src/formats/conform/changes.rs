//! Reading what each record of a feed of changes does, and where it stands in the order.

use arrow_array::ArrayRef;

use super::cells::Cells;
use super::column::{Converted, Target, ValueNote};
use super::stated;
use crate::formats::reader::Batch;
use crate::formats::value::Value;
use crate::formats::value::decimal::Decimal;
use crate::formats::value::time::{self, NANOS_PER_DAY};
use crate::model::error::{Error, Result};
use crate::model::load::changes::{Change, ChangeKind, Changes, MAX_ORDER_CHARS};
use crate::model::load::mapping::Mapping;
use crate::model::load::rules::Rules;
use crate::model::schema::reading::Parse;
use crate::model::schema::source_type::SourceType;
use crate::model::schema::types::ColumnType;
use crate::model::text::fit;

/// Taken for an update, a record with one of these would keep a deleted row alive.
const DELETE_WORDS: [&str; 6] = ["d", "del", "delete", "deleted", "remove", "truncate"];

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Its numbers sort as numbers, so that `bin.9:999` comes before `bin.9:1000`.
fn sortable_text(text: &str) -> String {
    let word = |word: &str| match is_hex(word) {
        true => format!("1{}", sortable_digits(word)),
        false => format!(
            "2{}000",
            word.bytes()
                .map(|byte| format!("{:03}", u16::from(byte) + 1))
                .collect::<String>()
        ),
    };
    format!(
        "5{}0",
        text.split(|c: char| !c.is_alphanumeric())
            .map(word)
            .collect::<String>()
    )
}

/// Digits, decimal or hex, that sort as the number that they spell.
fn sortable_digits(digits: &str) -> String {
    let digits = digits.trim_start_matches('0');
    let values = digits
        .chars()
        .map(|digit| format!("{:02}", digit.to_digit(16).unwrap_or(0)));
    format!("{:03}{}", digits.len(), values.collect::<String>())
}

fn sortable_number(number: &str) -> String {
    let unsigned = number.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{}{fraction:0<9.9}", sortable_digits(whole));
    if unsigned == number {
        return format!("3{digits}");
    }
    let complement = digits.bytes().map(|digit| char::from(b'9' - digit + b'0'));
    format!("2{}", complement.collect::<String>())
}

/// Digits that sort as the value does, none of which begins another's. The error completes a
/// sentence that begins with the value.
fn sortable(value: &Value) -> std::result::Result<String, &'static str> {
    let text = match value {
        Value::Null => return Ok("0".into()),
        Value::Infinity { negative } => return Ok(if *negative { "1" } else { "4" }.into()),
        Value::Timestamp { nanos, .. } | Value::Time(nanos) => {
            return Ok(sortable_number(&nanos.to_string()));
        }
        Value::Date(days) => return Ok(sortable_number(&(days * NANOS_PER_DAY).to_string())),
        other => other.to_text().unwrap_or_default(),
    };
    match text.trim() {
        "" => sortable(&Value::Null),
        digits if is_hex(digits) => Ok(sortable_number(digits)),
        text if let Some(number) = Decimal::parse(text) => Ok(sortable_number(&number.to_string())),
        text if let Some(nanos) = time::parse_timestamp(text) => sortable(&Value::Time(nanos)),
        // A position in PostgreSQL's log.
        text if let Some((high, low)) = text
            .split_once('/')
            .filter(|(high, low)| is_hex(high) && is_hex(low)) =>
        {
            Ok(sortable_number(&format!("{high}{low:0>8}")))
        }
        text if text.starts_with(|c: char| c.is_ascii_digit())
            && text.contains(['/', '.', '-', ' ']) =>
        {
            Err(
                "is no number or time to put changes in order by; state its `parse` under \
                 `columns`",
            )
        }
        text => Ok(sortable_text(text)),
    }
}

/// The columns of one batch that say what its records do.
struct Fields<'a> {
    changes: &'a Changes,
    op: Option<(&'a ArrayRef, &'a SourceType)>,
    order: Vec<OrderField<'a>>,
}

enum OrderField<'a> {
    Absent,
    /// As the table's column of that name holds it.
    Converted(Cells<'a>),
    AsWritten(&'a ArrayRef, &'a SourceType, Option<&'a Parse>),
}

impl Fields<'_> {
    fn change(&self, row: usize) -> std::result::Result<Change, String> {
        let op = self
            .op
            .map_or(Value::Null, |(array, ty)| Value::read(array, ty, row));
        let kind = match op.to_text().as_deref().map(str::trim) {
            None | Some("") => ChangeKind::FullLoad,
            Some(op)
                if self
                    .changes
                    .delete
                    .iter()
                    .any(|delete| delete.eq_ignore_ascii_case(op)) =>
            {
                ChangeKind::Delete
            }
            Some(op) if DELETE_WORDS.contains(&op.to_lowercase().as_str()) => {
                return Err(format!(
                    "its {} is `{op}`, which `delete` does not list",
                    self.changes.op
                ));
            }
            Some(_) => ChangeKind::Upsert,
        };
        let mut order = String::new();
        for (field, (name, _)) in self.order.iter().zip(&self.changes.order) {
            let value = match *field {
                OrderField::Absent if kind == ChangeKind::Upsert => {
                    return Err(format!("it has no `{name}` to be put in order by"));
                }
                OrderField::Absent => Value::Null,
                OrderField::Converted(cells) => cells.value(row),
                OrderField::AsWritten(array, ty, parse) => {
                    let value = Value::read(array, ty, row);
                    let parse = parse.filter(|_| !matches!(value, Value::Null));
                    let parsed =
                        parse.map(|parse| stated::parsed(&value, &ColumnType::Timestamp(6), parse));
                    parsed
                        .transpose()
                        .map_err(|reason| format!("its {name} {reason}"))?
                        .flatten()
                        .unwrap_or(value)
                }
            };
            let about = |reason| {
                format!(
                    "its {name}, `{}`, {reason}",
                    fit(&value.to_text().unwrap_or_default(), 40)
                )
            };
            order += &sortable(&value).map_err(about)?;
        }
        if order.len() > MAX_ORDER_CHARS {
            return Err("what puts it in order is too long".into());
        }
        if order.bytes().all(|digit| digit == b'0') {
            order.clear();
        }
        Ok(Change { kind, order })
    }
}

/// Each row's change, or why it has none. Empty unless the feed is one of changes.
pub fn read(
    batch: &Batch,
    mapping: &Mapping,
    rules: &Rules,
    converted: &[(Target, Converted)],
) -> Vec<std::result::Result<Change, String>> {
    let Some((changes, (op, order))) = rules
        .changes
        .as_ref()
        .zip(mapping.change_fields.split_first())
    else {
        return Vec::new();
    };
    let file_columns = mapping.file_columns();
    let array = |source: &usize| {
        batch
            .values
            .column(file_columns.partition_point(|other| other < source))
    };
    let order = order
        .iter()
        .zip(&changes.order)
        .map(|(field, (name, column))| {
            match (
                converted
                    .iter()
                    .find(|(target, _)| Some(target.index) == *column),
                field,
            ) {
                (Some((target, converted)), _) => OrderField::Converted(Cells {
                    array: &converted.array,
                    ty: target.ty,
                }),
                (None, Some((source, ty))) => {
                    let parse = rules
                        .text
                        .reading(name)
                        .and_then(|reading| reading.parse.as_ref());
                    OrderField::AsWritten(array(source), ty, parse)
                }
                (None, None) => OrderField::Absent,
            }
        });
    let fields = Fields {
        changes,
        op: op.as_ref().map(|(source, ty)| (array(source), ty)),
        order: order.collect(),
    };
    (0..batch.values.num_rows())
        .map(|row| fields.change(row))
        .collect()
}

/// A delete needs only its key, so whatever else it holds is neither judged nor staged. Its order
/// may be NULL, but not wrong.
pub fn blank_deletes(
    converted: &mut [(Target, Converted)],
    is_delete: &[bool],
    rules: &Rules,
) -> Result<()> {
    let order = rules.changes.iter().flat_map(|changes| &changes.order);
    let order: Vec<usize> = order.filter_map(|(_, column)| *column).collect();
    let blanked = is_delete.to_vec().into();
    for (target, column) in converted
        .iter_mut()
        .filter(|(target, _)| !rules.key.contains(&target.index))
    {
        let orders = order.contains(&target.index);
        let is_wrong = |note: &ValueNote| match note {
            ValueNote::Bad(reason) => reason != ValueNote::NO_NULL,
            _ => false,
        };
        column
            .notes
            .retain(|(row, note)| !is_delete[*row] || (orders && is_wrong(note)));
        if !orders {
            column.array =
                arrow_select::nullif::nullif(&column.array, &blanked).map_err(Error::internal)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_sort_as_their_values_do() {
        let series: [&[&str]; 5] = [
            &[
                "",
                "-10",
                "-9.5",
                "-9",
                "0",
                "0.25",
                "9",
                "010",
                "11",
                "100000000000000000000000000000000001",
            ],
            &[
                "1969-12-31",
                "2024-01-01 10:00:00+02",
                "2024-01-01 09:00:00",
                "2024-01-01T09:00:00.000001Z",
            ],
            &["0/FFFFFFFF", "1/9", "1/A", "1/10", "16/B374D848"],
            &["0009", "000A", "0010", "1e10", "F000"],
            &[
                "bin.9",
                "bin.9:79",
                "bin.9:7a",
                "bin.9:999",
                "bin.9:1000",
                "bin.10:4",
            ],
        ];
        for values in series {
            let orders: Vec<String> = values
                .iter()
                .map(|text| sortable(&Value::text(text)).unwrap() + "9")
                .collect();
            assert!(orders.is_sorted_by(|a, b| a < b), "{values:?}");
        }
        assert!(sortable(&Value::text("03/05/2024")).is_err());
    }
}
