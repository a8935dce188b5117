//! The lengths of a text column's values, in both units at once.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::value::Value;
use crate::model::lengths::{Lengths, Longest, Unit};
use crate::model::schema::source_type::SourceType;
use crate::model::source::object::RowPosition;

/// What there is to say of one value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measured {
    pub bytes: u64,
    pub chars: u64,
    not_utf8: bool,
    has_nul: bool,
}

impl Measured {
    pub fn of(value: &[u8]) -> Self {
        let measured = if value.is_ascii() {
            Self::ascii(value.len())
        } else {
            Self::without_nul(value)
        };
        Self {
            has_nul: memchr::memchr(0, value).is_some(),
            ..measured
        }
    }

    pub fn ascii(length: usize) -> Self {
        Self {
            bytes: length as u64,
            chars: length as u64,
            ..Self::default()
        }
    }

    /// The value that has this many bytes of ASCII besides.
    pub fn amid_ascii(self, length: usize) -> Self {
        Self {
            bytes: self.bytes + length as u64,
            chars: self.chars + length as u64,
            ..self
        }
    }

    /// For a caller that looks for NULs in many values at once.
    pub fn without_nul(value: &[u8]) -> Self {
        let (chars, not_utf8) = match simdutf8::basic::from_utf8(value) {
            Ok(text) => (text.chars().count(), false),
            Err(_) => (String::from_utf8_lossy(value).chars().count(), true),
        };
        Self {
            chars: chars as u64,
            not_utf8,
            ..Self::ascii(value.len())
        }
    }
}

/// One column's lengths, and how many of its values no warehouse would take.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextLengths {
    bytes: Lengths,
    chars: Lengths,
    /// Values that are not UTF-8, whose length in characters means little.
    pub not_utf8: u64,
    /// Values with a NUL, which no warehouse's text can hold.
    pub with_nul: u64,
}

impl TextLengths {
    /// Counts values of ASCII, of which `times` says how many have each length.
    pub fn count_ascii(&mut self, times: &[u64]) {
        for (length, &times) in times.iter().enumerate().filter(|(_, times)| **times > 0) {
            self.count(Measured::ascii(length), times);
        }
    }

    pub fn by(&self, unit: Unit) -> &Lengths {
        match unit {
            Unit::Bytes => &self.bytes,
            Unit::Chars => &self.chars,
        }
    }

    pub fn values(&self) -> u64 {
        self.bytes.values()
    }

    /// Only the counts.
    pub fn without_values(&self) -> Self {
        let mut counts = self.clone();
        counts.bytes.longest = Longest::default();
        counts.chars.longest = Longest::default();
        counts
    }

    pub fn merge(&mut self, later: Self) {
        self.bytes.merge(later.bytes);
        self.chars.merge(later.chars);
        self.not_utf8 += later.not_utf8;
        self.with_nul += later.with_nul;
    }

    pub fn measure(&mut self, column: &dyn Array, ty: &SourceType, first: RowPosition) {
        each_text(column, ty, |row, value| self.record(value, first.plus(row)));
    }

    /// For lengths whose rows were counted from 0, and begin at `first`.
    pub fn counted_from(mut self, first: RowPosition) -> Self {
        self.bytes.longest.count_from(first);
        self.chars.longest.count_from(first);
        self
    }

    pub fn record(&mut self, value: &[u8], position: RowPosition) {
        let measured = Measured::of(value);
        self.count(measured, 1);
        self.offer(measured, || position, value);
    }

    #[inline]
    pub fn count(&mut self, value: Measured, times: u64) {
        self.bytes.add(value.bytes, times);
        self.chars.add(value.chars, times);
        self.not_utf8 += times * u64::from(value.not_utf8);
        self.with_nul += times * u64::from(value.has_nul);
    }

    /// A value of fewer bytes is among the longest in neither unit.
    pub fn bar(&self) -> u64 {
        self.bytes.longest.bar().min(self.chars.longest.bar())
    }

    pub fn admits(&self, value: Measured) -> bool {
        value.bytes >= self.bytes.longest.bar() || value.chars >= self.chars.longest.bar()
    }

    /// Returns whether the value is among the longest so far.
    #[inline]
    pub fn offer(
        &mut self,
        measured: Measured,
        position: impl FnOnce() -> RowPosition,
        value: &[u8],
    ) -> bool {
        let admitted = self.admits(measured);
        if admitted {
            let position = position();
            self.bytes.longest.offer(measured.bytes, position, value);
            self.chars.longest.offer(measured.chars, position, value);
        }
        admitted
    }
}

/// Gives `each` the row and the text of every value that is not NULL. Values of other types are
/// given as the text that a text column would get.
pub fn each_text(column: &dyn Array, ty: &SourceType, mut each: impl FnMut(usize, &[u8])) {
    let is_written = column.data_type() == &DataType::BinaryView;
    if is_written && !matches!(ty, SourceType::Member(_)) {
        // The iterator respects validity; a view under a NULL can have any length.
        for (row, value) in column.as_binary_view().iter().enumerate() {
            value.into_iter().for_each(|value| each(row, value));
        }
        return;
    }
    for row in 0..column.len() {
        match Value::read(column, ty, row) {
            Value::Integer(_) | Value::Decimal(_) if is_written => {
                each(row, column.as_binary_view().value(row))
            }
            Value::Bytes(bytes) => each(row, &bytes),
            value => value
                .to_text()
                .into_iter()
                .for_each(|text| each(row, text.as_bytes())),
        }
    }
}
