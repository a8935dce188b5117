//! How many distinct values a trim would lose, because it makes them equal to others.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::lengths::Unit;
use super::text::{count, plural};

/// Up to this many distinct values at or near the limit, the count is exact.
pub const MAX_EXACT: usize = 500_000;

/// A number of lost values, and how far it can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collisions {
    Exactly(u64),
    About(u64),
    AtLeast(u64),
}

impl Collisions {
    pub fn count(self) -> u64 {
        let (Self::Exactly(count) | Self::About(count) | Self::AtLeast(count)) = self;
        count
    }

    pub fn is_exact(self) -> bool {
        matches!(self, Self::Exactly(_))
    }

    /// Such as `about 1,200 distinct values`.
    pub fn describe(self) -> String {
        match self {
            Self::Exactly(lost) => plural(lost, "distinct value"),
            Self::About(lost) => format!("about {} distinct values", count(lost)),
            Self::AtLeast(lost) => format!("at least {}", plural(lost, "distinct value")),
        }
    }
}

fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}

/// Counts the collisions at one limit, in bounded memory. Past the bound, each set keeps only the
/// hashes that begin with enough zeros, which is an even sample.
pub struct CollisionCounter {
    limit: u32,
    unit: Unit,
    values: HashSet<u64>,
    value_zeros: u32,
    /// For each trimmed value, the first whole one, and whether another has come since.
    trimmed: HashMap<u64, (u64, bool)>,
    trimmed_zeros: u32,
}

impl CollisionCounter {
    pub fn new(limit: u32, unit: Unit) -> Self {
        Self {
            limit,
            unit,
            values: HashSet::new(),
            value_zeros: 0,
            trimmed: HashMap::new(),
            trimmed_zeros: 0,
        }
    }

    pub fn add(&mut self, text: &str, length: u64) {
        // A cut gives up at most three bytes for the sake of a whole character.
        let slack = if self.unit == Unit::Bytes { 3 } else { 0 };
        if length + slack < self.limit.into() {
            return;
        }
        let value = hash(text);
        let trimmed = hash(self.unit.split(text, self.limit).0);
        if value.leading_zeros() >= self.value_zeros {
            self.values.insert(value);
        }
        if trimmed.leading_zeros() >= self.trimmed_zeros {
            let (first, has_others) = self.trimmed.entry(trimmed).or_insert((value, false));
            *has_others |= *first != value;
        }
        if self.values.len() > MAX_EXACT {
            self.value_zeros += 1;
            self.values
                .retain(|value| value.leading_zeros() >= self.value_zeros);
        }
        if self.trimmed.len() > MAX_EXACT {
            self.trimmed_zeros += 1;
            self.trimmed
                .retain(|value, _| value.leading_zeros() >= self.trimmed_zeros);
        }
    }

    pub fn collisions(&self) -> Collisions {
        let before = (self.values.len() as u64) << self.value_zeros;
        let after = (self.trimmed.len() as u64) << self.trimmed_zeros;
        let difference = before.saturating_sub(after);
        if self.value_zeros == 0 {
            return Collisions::Exactly(difference);
        }
        // A small difference of two estimates is mostly their error. The trimmed values that are
        // known to be shared then say more, and say none where there are none.
        let shared = self
            .trimmed
            .values()
            .filter(|(_, has_others)| *has_others)
            .count() as u64;
        Collisions::About(if difference > before / 50 {
            difference
        } else {
            shared << self.trimmed_zeros
        })
    }
}

/// The collisions at every limit, among the distinct values that there was room for.
#[derive(Debug, Clone, Default)]
pub struct CollisionCurve {
    /// By limit. Beyond its end there are none.
    lost: Vec<u32>,
    is_complete: bool,
}

impl CollisionCurve {
    /// A prefix is what is left of some value for each limit from its own length up to just below
    /// its longest continuation by one character. In sorted values, each prefix is met in one run.
    pub fn of(mut values: Vec<Box<str>>, unit: Unit, is_complete: bool) -> Self {
        values.sort_unstable();
        let end = values
            .iter()
            .map(|value| unit.length(value) as usize)
            .max()
            .unwrap_or(0)
            + 1;
        let mut changes = vec![0i64; end + 1];
        let mut close = |(from, until): (usize, usize)| {
            changes[from] += 1;
            changes[until] -= 1;
        };
        let mut open = vec![(0, 0)];
        let mut previous = "";
        for value in &values {
            let shared = previous
                .chars()
                .zip(value.chars())
                .take_while(|(a, b)| a == b)
                .count();
            open.drain(shared + 1..).for_each(&mut close);
            for c in value.chars().skip(shared) {
                let last = open.len() - 1;
                let length = open[last].0 + if unit == Unit::Bytes { c.len_utf8() } else { 1 };
                open[last].1 = open[last].1.max(length);
                open.push((length, length));
            }
            let last = open.len() - 1;
            open[last].1 = end;
            previous = value;
        }
        open.into_iter().for_each(close);
        let left = changes[..end].iter().scan(0, |left, change| {
            *left += change;
            Some(*left)
        });
        Self {
            lost: left
                .map(|left| (values.len() as i64 - left) as u32)
                .collect(),
            is_complete,
        }
    }

    pub fn at(&self, limit: u32) -> Collisions {
        let lost = self.lost.get(limit as usize).copied().unwrap_or(0).into();
        if self.is_complete {
            Collisions::Exactly(lost)
        } else {
            Collisions::AtLeast(lost)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn both_counts_equal_trimming_every_value(
            values in prop::collection::hash_set("[abé😀]{0,4}", 0..40),
            limit in 0u32..14,
            in_bytes: bool,
        ) {
            let unit = if in_bytes { Unit::Bytes } else { Unit::Chars };
            let left: HashSet<&str> = values.iter().map(|it| unit.split(it, limit).0).collect();
            let expected = Collisions::Exactly((values.len() - left.len()) as u64);
            let mut counter = CollisionCounter::new(limit, unit);
            values.iter().chain(&values).for_each(|it| counter.add(it, unit.length(it)));
            prop_assert_eq!(counter.collisions(), expected);
            let boxed = values.iter().map(|value| value.as_str().into()).collect();
            prop_assert_eq!(CollisionCurve::of(boxed, unit, true).at(limit), expected);
        }
    }

    #[test]
    fn past_the_bound_it_estimates_and_invents_nothing() {
        let estimate = |limit: u32| {
            let mut counter = CollisionCounter::new(limit, Unit::Chars);
            (0..600_000).for_each(|nth| counter.add(&format!("{nth:06}x"), 7));
            counter.collisions()
        };
        assert_eq!(estimate(6), Collisions::About(0));
        let Collisions::About(lost) = estimate(3) else {
            panic!()
        };
        assert!(lost.abs_diff(599_400) < 6_000, "{lost}");
    }
}
