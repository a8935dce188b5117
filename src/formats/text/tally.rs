//! What the rows of a text file, or of a part of one, have shown.

use std::collections::HashMap;

use super::JSON_NULL;
use super::guess;
use super::rows::{Reader, Row, RowsPassedOver};
use crate::formats::measure::{Measured, TextLengths};
use crate::formats::reader::ReadLimit;
use crate::formats::value::Value;
use crate::formats::value::spellings::Separators;
use crate::model::error::Result;
use crate::model::schema::guess::Guess;
use crate::model::source::object::RowPosition;

/// Its lists are by the places of the names.
#[derive(Default)]
pub struct Tally {
    pub guesses: Vec<Guess>,
    pub rows: u64,
    pub malformed: u64,
    pub complete: bool,
    /// Their rows are counted from 0.
    pub lengths: Vec<TextLengths>,
    pub passed: RowsPassedOver,
}

impl Tally {
    /// Reads on to the end, or as far as `limit` allows. The caller adds what was passed over.
    pub fn of(
        reader: &mut Reader,
        is_json: bool,
        separators: Separators,
        limit: ReadLimit,
    ) -> Result<Self> {
        let most_rows = if let ReadLimit::Sample(rows) = limit {
            rows as u64
        } else {
            u64::MAX
        };
        let mut tally = Self::default();
        let has_more = reader.read(|row| {
            tally.count(&row, is_json, separators);
            tally.rows < most_rows
        })?;
        Ok(Self {
            complete: !has_more,
            ..tally
        })
    }

    #[inline]
    fn count(&mut self, row: &Row, is_json: bool, separators: Separators) {
        if self.guesses.len() < row.cells.len() {
            self.guesses.resize(row.cells.len(), Guess::Nothing);
            self.lengths
                .resize_with(row.cells.len(), TextLengths::default);
        }
        // Most rows have only bytes that are a character each, and stand for themselves.
        let is_plain = row.original.iter().fold(true, |is_plain, &byte| {
            is_plain & (byte as i8 > 0) & (byte != b'\\')
        });
        let position = RowPosition {
            object: 0,
            row: self.rows,
        };
        for ((so_far, lengths), cell) in self
            .guesses
            .iter_mut()
            .zip(&mut self.lengths)
            .zip(row.cells)
        {
            let Some(mut text) = *cell else { continue };
            if !is_json {
                *so_far = guess::with_field(*so_far, text, separators);
            } else if text == JSON_NULL {
                continue;
            } else {
                *so_far = guess::with_member(*so_far, text);
                if let [b'"', inner @ .., b'"'] = text {
                    if !is_plain && inner.contains(&b'\\') {
                        let json = String::from_utf8_lossy(text);
                        lengths.record(
                            Value::of_json(&json)
                                .to_text()
                                .unwrap_or_default()
                                .as_bytes(),
                            position,
                        );
                        continue;
                    }
                    text = inner;
                }
            }
            let measured = if is_plain {
                Measured::ascii(text.len())
            } else {
                Measured::of(text)
            };
            lengths.count(measured, 1);
            lengths.offer(measured, || position, text);
        }
        self.rows += 1;
        self.malformed += u64::from(row.flaw.is_some());
    }

    /// Adds the part that follows, but for its lengths, which it returns in this one's places. That
    /// part has counted its lines short by `lines`.
    pub fn merge(&mut self, mut later: Self, lines: u64) -> Vec<TextLengths> {
        let names = &mut self.passed.names;
        let own = std::mem::take(&mut later.passed.names);
        // The names of CSV may repeat, and are the same in every part.
        let places: Vec<usize> = if names.starts_with(&own) || names.is_empty() {
            let places = Vec::from_iter(0..own.len());
            names.extend(own.into_iter().skip(names.len()));
            places
        } else {
            let known: HashMap<String, usize> = names.iter().cloned().zip(0..).collect();
            let place = |name: String| {
                known.get(&name).copied().unwrap_or_else(|| {
                    names.push(name);
                    names.len() - 1
                })
            };
            own.into_iter().map(place).collect()
        };
        self.guesses.resize(names.len(), Guess::Nothing);
        let mut lengths = vec![TextLengths::default(); names.len()];
        for ((place, guess), measured) in places.into_iter().zip(later.guesses).zip(later.lengths) {
            self.guesses[place] = self.guesses[place].with(guess);
            lengths[place] = measured;
        }
        self.rows += later.rows;
        self.malformed += later.malformed;
        self.passed.merge(later.passed, lines);
        lengths
    }
}
