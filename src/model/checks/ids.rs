//! Runs of IDs, held as intervals and never enumerated.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;

use rangemap::RangeInclusiveSet;
use serde::{Deserialize, Serialize};

use crate::model::error::{Code, Error, Result};
use crate::model::text;

/// The largest whole number that a warehouse holds: 38 nines.
const MAX_ID: i128 = 10i128.pow(38) - 1;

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

    pub const ALL: Self = Self {
        first: -MAX_ID,
        last: MAX_ID,
    };

    pub fn one(id: i128) -> Self {
        Self {
            first: id,
            last: id,
        }
    }

    /// `None` if it would be empty.
    pub fn between(first: i128, last: i128) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub fn shared_with(self, other: Self) -> Option<Self> {
        Self::between(self.first.max(other.first), self.last.min(other.last))
    }

    /// Everything below it, and everything above it.
    pub fn outside(self) -> impl Iterator<Item = Self> {
        [
            Self::between(-MAX_ID, self.first - 1),
            Self::between(self.last + 1, MAX_ID),
        ]
        .into_iter()
        .flatten()
    }

    /// The smallest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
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
            _ if self.first < 0 => {
                format!("{} to {}", text::count(self.first), text::count(self.last))
            }
            _ => format!("{}–{}", text::count(self.first), text::count(self.last)),
        }
    }
}

impl FromStr for IdRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if -MAX_ID <= first && first <= last && last <= MAX_ID => {
                Ok(Self { first, last })
            }
            _ => Err(Error::new(
                Code::Usage,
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

/// The distance from one ID of a sequence to the next.
///
/// In an [`IdSet`] each ID *covers* the numbers up to the next one, so that with a step of 10 the
/// IDs 20 and 30 are the one run 20..39, and sets are joined and split as they are without a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(description = "The distance from one ID of a sequence to the next.")]
pub struct Step(pub NonZero<u32>);

impl Step {
    pub const ONE: Self = Self(NonZero::<u32>::MIN);

    pub fn size(self) -> i128 {
        self.0.get().into()
    }

    pub fn cover(self, ids: IdRange) -> IdRange {
        IdRange {
            first: ids.first,
            last: (ids.last + self.size() - 1).min(MAX_ID),
        }
    }

    /// The first and the last ID that are wholly covered, if any is.
    pub fn ids_in(self, covered: IdRange) -> Option<IdRange> {
        let spare = (covered.size() % u128::from(self.0.get())) as i128;
        IdRange::between(covered.first, covered.last - spare - (self.size() - 1))
    }

    pub fn count(self, ids: IdRange) -> u128 {
        ids.size().div_ceil(self.0.get().into())
    }

    /// Those of `ids` that are whole steps away from `known`, which is one of the sequence.
    pub fn aligned(self, ids: IdRange, known: i128) -> Option<IdRange> {
        let past = |id: i128| (id % self.size() - known % self.size()).rem_euclid(self.size());
        IdRange::between(
            ids.first + (self.size() - past(ids.first)) % self.size(),
            ids.last - past(ids.last),
        )
    }
}

/// IDs as runs, in order.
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
        overlapping.filter_map(move |run| {
            bounds.shared_with(IdRange {
                first: *run.start(),
                last: *run.end(),
            })
        })
    }

    pub fn ranges(&self) -> impl Iterator<Item = IdRange> {
        self.within(IdRange::ALL)
    }

    pub fn hull(&self) -> Option<IdRange> {
        Some(IdRange {
            first: *self.0.first()?.start(),
            last: *self.0.last()?.end(),
        })
    }

    /// Removes the IDs that are in `other` too, and returns them. It takes as long as the smaller
    /// set is.
    pub fn take(&mut self, other: &Self) -> Self {
        let (smaller, larger) = if self.0.len() < other.0.len() {
            (&*self, other)
        } else {
            (other, &*self)
        };
        let shared: Self = smaller
            .ranges()
            .flat_map(|ids| larger.within(ids))
            .collect();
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
    fn a_step_covers_the_numbers_up_to_the_next_id() {
        let step = Step(NonZero::new(10).unwrap());
        assert_eq!(step.cover(range("-5..15")), range("-5..24"));
        assert_eq!(
            [step.ids_in(range("20..47")), step.ids_in(range("20..28"))],
            [Some(range("20..30")), None]
        );
        assert_eq!(step.aligned(range("-8..44"), 15), Some(range("-5..35")));
        assert_eq!(step.count(range("20..40")), 3);
    }

    #[test]
    fn sets_split_and_join_without_overflow() {
        let mut set: IdSet = [IdRange::ALL].into_iter().collect();
        set.remove(range("0..9"));
        assert_eq!(
            set.within(range("-5..10")).collect::<Vec<IdRange>>(),
            ["-5..-1", "10"].map(range)
        );
        assert!(format!("0..{}", i128::MAX).parse::<IdRange>().is_err());
        assert_eq!(
            IdRange {
                first: i64::MIN.into(),
                last: i64::MAX.into()
            }
            .size(),
            1 << 64
        );
    }
}
