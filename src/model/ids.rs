//! Runs of IDs, held as intervals and never enumerated.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::error::{Error, Result};
use super::text;

/// Both ends are included. The ends are wider than bigint, so that no arithmetic on them overflows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct IdRange {
    pub first: i128,
    pub last: i128,
}

impl IdRange {
    pub fn size(self) -> u128 {
        self.last.abs_diff(self.first).saturating_add(1)
    }

    /// The part of the range below `id`, which lies in it.
    pub fn before(self, id: i128) -> Option<Self> {
        (self.first < id).then(|| Self { last: id - 1, ..self })
    }

    /// The part of the range above `id`, which lies in it.
    pub fn after(self, id: i128) -> Option<Self> {
        (id < self.last).then(|| Self { first: id + 1, ..self })
    }

    /// The same IDs in order, with ranges that touch or overlap joined.
    pub fn joined(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.first <= kept.last.saturating_add(1);
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        ranges
    }

    /// For reading rather than typing.
    pub fn describe(self) -> String {
        match self.size() {
            1 => text::count(self.first),
            _ => format!("{}–{}", text::count(self.first), text::count(self.last)),
        }
    }
}

impl FromStr for IdRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(Error::usage(
                "usage",
                format!("`{text}` is not a range of IDs from low to high, such as 1000..1999"),
            )),
        }
    }
}

impl fmt::Display for IdRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.first, self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> IdRange {
        text.parse().unwrap()
    }

    #[test]
    fn overlapping_and_touching_ranges_join() {
        let joined = IdRange::joined(["9..12", "1..3", "4..5", "10"].map(range).into());
        assert_eq!(joined, ["1..5", "9..12"].map(range));
    }

    #[test]
    fn the_ends_of_a_range_can_be_missing() {
        assert_eq!([range("-5..9").before(0), range("-5..9").after(9)], [Some(range("-5..-1")), None]);
        assert_eq!(IdRange { first: i64::MIN.into(), last: i64::MAX.into() }.size(), 1 << 64);
    }
}
