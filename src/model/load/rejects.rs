//! Rows that a load sets aside: how many it may, which they were, and a retry's choice of them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Code, Error, Result};

/// Under this subject, the ledger's decisions name the loads whose rejects have been dismissed.
pub const DISMISSED: &str = "rejected rows";

/// The most rows that a load may set aside: a number, or a share such as 0.5%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "serde_json::Value")]
pub enum MaxRejects {
    Rows(u64),
    Percent(f64),
}

impl MaxRejects {
    pub fn admits(self, rejected: u64, read: u64) -> bool {
        // In millionths of a percent, so that 7 of 100 are exactly 7%.
        const SCALE: u128 = 1_000_000;
        match self {
            Self::Rows(most) => rejected <= most,
            Self::Percent(most) => {
                u128::from(rejected) * 100 * SCALE
                    <= (most * SCALE as f64).round() as u128 * u128::from(read)
            }
        }
    }
}

impl FromStr for MaxRejects {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = match text.strip_suffix('%') {
            Some(share) => {
                let share = share.trim().parse().ok();
                share
                    .filter(|share| (0.0..=100.0).contains(share))
                    .map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Rows),
        };
        parsed.ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("`{text}` is not a number of rows, or a share such as 0.5%"),
            )
        })
    }
}

impl TryFrom<String> for MaxRejects {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<MaxRejects> for String {
    fn from(most: MaxRejects) -> Self {
        most.to_string()
    }
}

impl fmt::Display for MaxRejects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

/// Some rows of one file, counted from 1. The ledger spells them `1-3,7`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RowNumbers(rangemap::RangeInclusiveSet<u64>);

impl RowNumbers {
    pub fn insert(&mut self, row: u64) {
        self.0.insert(row..=row);
    }

    pub fn contains(&self, row: u64) -> bool {
        self.0.contains(&row)
    }

    pub fn count(&self) -> u64 {
        self.0
            .iter()
            .map(|rows| rows.end() - rows.start() + 1)
            .sum()
    }

    /// In pieces that any warehouse's text can hold.
    pub fn spelled(&self) -> Vec<String> {
        const RANGES_PER_PIECE: usize = 2_000;
        let spell = |rows: &RangeInclusive<u64>| match (rows.start(), rows.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let ranges: Vec<String> = self.0.iter().map(spell).collect();
        ranges
            .chunks(RANGES_PER_PIECE)
            .map(|piece| piece.join(","))
            .collect()
    }

    /// Takes in one piece. `None` if it is not such a text.
    pub fn read(&mut self, piece: &str) -> Option<()> {
        for range in piece.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let rows = first.parse().ok()?..=last.parse().ok()?;
            self.0.insert(Some(rows).filter(|rows| !rows.is_empty())?);
        }
        Some(())
    }
}

/// The rows that a load set aside from one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RejectedRows {
    pub uri: String,
    /// All that the file had. If it now reads as another number, the rows have other numbers too.
    pub file_rows: Option<u64>,
    pub rows: RowNumbers,
}

/// A value that a person has typed in place of a rejected one. It is never stored or logged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Correction {
    pub uri: String,
    pub row: u64,
    pub column: String,
    /// `None` is NULL.
    pub value: Option<String>,
}

/// What a retry takes from one file.
#[derive(Debug, Clone, Default)]
pub struct RetriedRows {
    pub rejected: RejectedRows,
    pub corrections: Vec<Correction>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_admits_exactly_what_it_says() {
        let admits =
            |limit: &str, rejected| limit.parse::<MaxRejects>().unwrap().admits(rejected, 1_000);
        assert!(admits("3", 3) && !admits("3", 4) && admits("0", 0));
        assert!(admits("0.7%", 7) && !admits("0.7%", 8) && admits("100%", 1_000));
        for wrong in ["", "-1", "1.5", "101%", "NaN%", "%"] {
            assert!(wrong.parse::<MaxRejects>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn row_numbers_read_back_from_their_pieces() {
        let mut rows = RowNumbers::default();
        (1..=3)
            .chain((7..10_000).step_by(2))
            .for_each(|row| rows.insert(row));
        let pieces = rows.spelled();
        assert!(pieces.len() == 3 && pieces[0].starts_with("1-3,7,9,"));
        let mut read = RowNumbers::default();
        pieces.iter().for_each(|piece| read.read(piece).unwrap());
        assert_eq!((read.count(), read), (5_000, rows));
        assert_eq!(RowNumbers::default().read("5-3"), None);
    }
}
