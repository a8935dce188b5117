//! The lengths of a text column's values, in both units at once.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::value::Value;
use crate::model::lengths::{Lengths, Unit};
use crate::model::object::Place;
use crate::model::source_type::SourceType;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TextLengths {
    bytes: Lengths,
    chars: Lengths,
    /// Values that are not UTF-8, whose length in characters means little.
    pub not_utf8: u64,
    /// Values with a NUL, which no warehouse's text can hold.
    pub with_nul: u64,
}

impl TextLengths {
    pub fn by(&self, unit: Unit) -> &Lengths {
        match unit {
            Unit::Bytes => &self.bytes,
            Unit::Chars => &self.chars,
        }
    }

    pub fn merge(&mut self, later: Self) {
        self.bytes.merge(later.bytes);
        self.chars.merge(later.chars);
        self.not_utf8 += later.not_utf8;
        self.with_nul += later.with_nul;
    }

    /// Values of other types are measured as the text that a text column would be given.
    pub fn measure(&mut self, column: &dyn Array, ty: &SourceType, first: Place) {
        if column.data_type() == &DataType::BinaryView && !matches!(ty, SourceType::Member(_)) {
            // The iterator respects validity; a view under a NULL can have any length.
            for (row, value) in column.as_binary_view().iter().enumerate() {
                value.into_iter().for_each(|value| self.record(value, first.plus(row)));
            }
        } else {
            for row in 0..column.len() {
                match Value::read(column, ty, row) {
                    Value::Integer(_) | Value::Decimal(_) if column.data_type() == &DataType::BinaryView => {
                        self.record(column.as_binary_view().value(row), first.plus(row))
                    }
                    Value::Bytes(bytes) => self.record(&bytes, first.plus(row)),
                    value => value.to_text().into_iter().for_each(|text| self.record(text.as_bytes(), first.plus(row))),
                }
            }
        }
    }

    fn record(&mut self, value: &[u8], place: Place) {
        let chars = if value.is_ascii() {
            value.len()
        } else if let Ok(text) = str::from_utf8(value) {
            text.chars().count()
        } else {
            self.not_utf8 += 1;
            String::from_utf8_lossy(value).chars().count()
        };
        self.with_nul += u64::from(value.contains(&0));
        self.bytes.record(value.len() as u64, place, value);
        self.chars.record(chars as u64, place, value);
    }
}
