//! Reading conformed columns back, to tell which row is which.

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use jiff::Timestamp;
use uuid::Uuid;

use super::column::comparable;
use crate::formats::value::Value;
use crate::formats::value::time::NANOS_PER_DAY;
use crate::model::checks::sequence::Stream;
use crate::model::schema::source_type::SourceType;
use crate::model::schema::types::ColumnType;

/// One conformed column, read value by value.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub array: &'a ArrayRef,
    pub ty: &'a ColumnType,
}

impl<'a> Cells<'a> {
    pub fn value(self, row: usize) -> Value<'a> {
        match self.array.data_type() {
            _ if self.array.is_null(row) => Value::Null,
            DataType::Utf8 => Value::text(self.array.as_string::<i32>().value(row)),
            DataType::Binary => match self.array.as_binary::<i32>().value(row) {
                bytes if *self.ty == ColumnType::Uuid => {
                    Uuid::from_slice(bytes).map_or(Value::Null, Value::Uuid)
                }
                bytes => Value::Bytes(bytes.into()),
            },
            DataType::Interval(_) => {
                let span = self
                    .array
                    .as_primitive::<IntervalMonthDayNanoType>()
                    .value(row);
                Value::Interval {
                    months: span.months.into(),
                    days: span.days.into(),
                    nanos: span.nanoseconds.into(),
                }
            }
            _ => Value::read(self.array.as_ref(), &SourceType::Binary, row),
        }
    }

    pub fn whole_number(self, row: usize) -> Option<i128> {
        match self.value(row) {
            Value::Integer(number) => Some(number),
            other => other.to_text()?.parse().ok(),
        }
    }

    pub fn moment(self, row: usize) -> Option<Timestamp> {
        match self.value(row) {
            Value::Timestamp { nanos, .. } => Timestamp::from_nanosecond(nanos).ok(),
            Value::Date(days) => Timestamp::from_nanosecond(days * NANOS_PER_DAY).ok(),
            _ => None,
        }
    }

    pub fn stream(columns: &[Self], row: usize) -> Stream {
        let spelled = |cells: &Self| {
            (!cells.array.is_null(row)).then(|| comparable(&cells.value(row), cells.ty))
        };
        Stream(columns.iter().map(spelled).collect())
    }
}
