//! Runs of IDs, held as intervals and never enumerated.

use std::fmt;
use std::str::FromStr;

use rangemap::RangeInclusiveSet;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::text;

/// The largest whole number that a warehouse holds: 38 nines.
const LARGEST: i128 = 10i128.pow(38) - 1;

/// Both ends are included. The ends are wider than bigint, so that no arithmetic on them overflows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IdRange {
    pub first: i128,
    pub last: i128,
}

impl IdRange {
    pub fn size(self) -> u128 {
        self.last.abs_diff(self.first).saturating_add(1)
    }

    pub const ALL: Self = Self { first: -LARGEST, last: LARGEST };

    pub fn one(id: i128) -> Self {
        Self { first: id, last: id }
    }

    /// `None` if it would be empty.
    pub fn between(first: i128, last: i128) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub fn shared_with(self, other: Self) -> Option<Self> {
        Self::between(self.first.max(other.first), self.last.min(other.last))
    }

    /// The smallest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// The same IDs in order, with ranges that touch or overlap joined.
    pub fn joined(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.first <= kept.last + 1;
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
            // A dash before a minus cannot be read.
            _ if self.first < 0 => format!("{} to {}", text::count(self.first), text::count(self.last)),
            _ => format!("{}–{}", text::count(self.first), text::count(self.last)),
        }
    }
}

impl FromStr for IdRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if -LARGEST <= first && first <= last && last <= LARGEST => Ok(Self { first, last }),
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

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IdSet(RangeInclusiveSet<i128>);

impl IdSet {
    pub fn insert(&mut self, ids: IdRange) {
        self.0.insert(ids.first..=ids.last);
    }

    pub fn remove(&mut self, ids: IdRange) {
        self.0.remove(ids.first..=ids.last);
    }

    pub fn contains(&self, id: i128) -> bool {
        self.0.contains(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn touches(&self, ids: IdRange) -> bool {
        self.0.overlaps(&(ids.first..=ids.last))
    }

    /// In order, and cut to `bounds`.
    pub fn within(&self, bounds: IdRange) -> impl Iterator<Item = IdRange> {
        let overlapping = self.0.overlapping(bounds.first..=bounds.last);
        overlapping.filter_map(move |run| bounds.shared_with(IdRange { first: *run.start(), last: *run.end() }))
    }

    pub fn ranges(&self) -> impl Iterator<Item = IdRange> {
        self.within(IdRange::ALL)
    }

    pub fn hull(&self) -> Option<IdRange> {
        Some(IdRange { first: *self.0.first()?.start(), last: *self.0.last()?.end() })
    }

    /// Removes the IDs that are in `other` too, and returns them.
    pub fn take(&mut self, other: &Self) -> Self {
        let shared: Self = other.ranges().flat_map(|ids| self.within(ids)).collect();
        shared.ranges().for_each(|ids| self.remove(ids));
        shared
    }
}

impl Extend<IdRange> for IdSet {
    fn extend<I: IntoIterator<Item = IdRange>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|ids| self.insert(ids));
    }
}

impl FromIterator<IdRange> for IdSet {
    fn from_iter<I: IntoIterator<Item = IdRange>>(ranges: I) -> Self {
        let mut set = Self::default();
        set.extend(ranges);
        set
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
    fn sets_split_and_join_without_overflow() {
        let mut set: IdSet = [IdRange::ALL].into_iter().collect();
        set.remove(range("0..9"));
        assert_eq!(set.within(range("-5..10")).collect::<Vec<IdRange>>(), ["-5..-1", "10"].map(range));
        assert!(format!("0..{}", i128::MAX).parse::<IdRange>().is_err());
        assert_eq!(IdRange { first: i64::MIN.into(), last: i64::MAX.into() }.size(), 1 << 64);
    }
}
