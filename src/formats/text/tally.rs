//! What the rows of a text file, or of a part of one, have shown.

use std::collections::HashMap;

use super::JSON_NULL;
use super::guess;
use super::marks::is_plain;
use super::rows::{Reader, RowsPassedOver};
use crate::formats::measure::TextLengths;
use crate::formats::reader::ReadLimit;
use crate::formats::value::Value;
use crate::formats::value::spellings::Separators;
use crate::model::error::Result;
use crate::model::schema::guess::Guess;
use crate::model::schema::spec::FormatSettings;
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

/// Values of ASCII that are shorter than this are only counted, until the end.
const SHORT: usize = 256;

/// One column while its rows are read.
struct Column {
    guess: Guess,
    lengths: TextLengths,
    ascii: [u64; SHORT],
    /// No value below this length is among the longest.
    only_counted_below: usize,
}

/// How a feed writes its values.
#[derive(Clone, Copy)]
struct Notation {
    is_json: bool,
    separators: Separators,
    asks_for_floats: bool,
}

impl Column {
    fn new() -> Self {
        Self {
            guess: Guess::Nothing,
            lengths: TextLengths::default(),
            ascii: [0; SHORT],
            only_counted_below: 0,
        }
    }

    /// `is_plain` says that each byte is a character, and stands for itself.
    #[inline]
    fn count(&mut self, mut text: &[u8], row: u64, is_plain: bool, notation: Notation) {
        let so_far = self.guess;
        self.guess = match text {
            _ if !notation.is_json => guess::with_field(so_far, text, notation.separators),
            JSON_NULL => return,
            _ => guess::with_member(so_far, text),
        };
        if let (Guess::Number(fits), false) = (&mut self.guess, notation.asks_for_floats) {
            fits.double = false;
        }
        if let (true, [b'"', inner @ .., b'"']) = (notation.is_json, text) {
            if !is_plain && inner.contains(&b'\\') {
                return self.record_escaped(text, row);
            }
            text = inner;
        }
        if is_plain && text.len() < self.only_counted_below {
            self.ascii[text.len() % SHORT] += 1;
        } else {
            self.record(text, row);
        }
    }

    #[cold]
    fn record_escaped(&mut self, json: &[u8], row: u64) {
        let json = String::from_utf8_lossy(json);
        self.record(
            Value::of_json(&json)
                .to_text()
                .unwrap_or_default()
                .as_bytes(),
            row,
        );
    }

    fn record(&mut self, text: &[u8], row: u64) {
        self.lengths.record(text, RowPosition { object: 0, row });
        self.only_counted_below = self.lengths.bar().min(SHORT as u64) as usize;
    }

    fn finish(mut self) -> (Guess, TextLengths) {
        self.lengths.count_ascii(&self.ascii);
        (self.guess, self.lengths)
    }
}

impl Tally {
    /// Reads on to the end, or as far as `limit` allows. The caller adds what was passed over.
    pub fn of(
        reader: &mut Reader,
        is_json: bool,
        settings: &FormatSettings,
        limit: ReadLimit,
    ) -> Result<Self> {
        let most_rows = if let ReadLimit::Sample(rows) = limit {
            rows as u64
        } else {
            u64::MAX
        };
        let notation = Notation {
            is_json,
            separators: Separators::of(settings),
            asks_for_floats: !settings.only_lengths,
        };
        let mut tally = Self::default();
        let mut columns: Vec<Column> = Vec::new();
        let has_more = reader.read(|row| {
            if columns.len() < row.cells.len() {
                columns.resize_with(row.cells.len(), Column::new);
            }
            let is_plain = is_plain(row.original);
            for (column, cell) in columns.iter_mut().zip(row.cells) {
                if let Some(text) = cell {
                    column.count(text, tally.rows, is_plain, notation);
                }
            }
            tally.rows += 1;
            tally.malformed += u64::from(row.flaw.is_some());
            tally.rows < most_rows
        })?;
        let (guesses, lengths) = columns.into_iter().map(Column::finish).unzip();
        Ok(Self {
            complete: !has_more,
            guesses,
            lengths,
            ..tally
        })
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
