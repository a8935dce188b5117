//! How long text is, where to cut it, and the histogram of many lengths.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::choice::Choice;
use super::source::object::RowPosition;

/// What the length of text is counted in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Unit {
    Bytes,
    Chars,
}

impl Choice for Unit {
    fn meaning(self) -> &'static str {
        match self {
            Self::Bytes => "bytes of UTF-8",
            Self::Chars => "characters, as PostgreSQL counts them",
        }
    }
}

impl Unit {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Bytes => "byte",
            Self::Chars => "character",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Bytes => Self::Chars,
            Self::Chars => Self::Bytes,
        }
    }

    pub fn length(self, text: &str) -> u64 {
        match self {
            Self::Bytes => text.len() as u64,
            Self::Chars => text.chars().count() as u64,
        }
    }

    /// The longest prefix of whole characters within `limit`, and the rest.
    pub fn split(self, text: &str, limit: u32) -> (&str, &str) {
        let limit = limit as usize;
        text.split_at(match self {
            _ if text.len() <= limit => text.len(),
            Self::Bytes => text.floor_char_boundary(limit),
            Self::Chars => text
                .char_indices()
                .nth(limit)
                .map_or(text.len(), |(at, _)| at),
        })
    }
}

/// One of the longest values of a column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LongValue {
    pub length: u64,
    pub position: RowPosition,
    /// Only the start, if the value is huge.
    pub text: Arc<str>,
}

/// The few longest values seen, longest first. Of equals the earliest is kept.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Longest(Vec<LongValue>);

impl Longest {
    pub const VALUES: usize = 10;
    /// Enough to show the cut at the widest limit that a warehouse commonly has.
    const BYTES: usize = 66_000;

    /// The least length that would be kept.
    #[inline]
    pub fn bar(&self) -> u64 {
        self.0
            .get(Self::VALUES - 1)
            .map_or(0, |shortest| shortest.length + 1)
    }

    fn insert(&mut self, value: LongValue) {
        let at = self.0.partition_point(|held| held.length >= value.length);
        self.0.insert(at, value);
        self.0.truncate(Self::VALUES);
    }

    pub fn offer(&mut self, length: u64, position: RowPosition, value: &[u8]) {
        if length >= self.bar() {
            let text = String::from_utf8_lossy(&value[..value.len().min(Self::BYTES)]).into();
            self.insert(LongValue {
                length,
                position,
                text,
            });
        }
    }

    pub fn merge(&mut self, later: Self) {
        later.0.into_iter().for_each(|value| self.insert(value));
    }

    pub fn count_from(&mut self, first: RowPosition) {
        self.0
            .iter_mut()
            .for_each(|value| value.position = first.plus(value.position.row as usize));
    }

    pub fn over(&self, limit: u32) -> Self {
        Self(
            self.0
                .iter()
                .filter(|value| value.length > limit.into())
                .cloned()
                .collect(),
        )
    }

    pub fn values(&self) -> &[LongValue] {
        &self.0
    }

    pub fn length(&self) -> u64 {
        self.0.first().map_or(0, |value| value.length)
    }
}

/// One bar of a histogram of lengths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Bucket {
    pub from: u64,
    pub to: u64,
    pub count: u64,
}

impl Bucket {
    pub fn label(&self) -> String {
        if self.from == self.to {
            self.from.to_string()
        } else {
            format!("{}–{}", self.from, self.to)
        }
    }
}

/// An exact count of each length, so that any limit can be applied after the data has been read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lengths {
    short: Vec<u64>,
    long: BTreeMap<u64, u64>,
    /// Values are never stored.
    #[serde(skip)]
    pub longest: Longest,
}

impl Lengths {
    /// Lengths below this are counted by index, which is the hot path.
    const SHORT: u64 = 2_048;

    #[inline]
    pub fn add(&mut self, length: u64, count: u64) {
        if length >= Self::SHORT {
            *self.long.entry(length).or_default() += count;
            return;
        }
        let index = length as usize;
        if index >= self.short.len() {
            self.short.resize(index + 1, 0);
        }
        self.short[index] += count;
    }

    fn counts(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        let short = self
            .short
            .iter()
            .enumerate()
            .map(|(length, &count)| (length as u64, count))
            .filter(|&(_, count)| count > 0);
        short.chain(self.long.iter().map(|(&length, &count)| (length, count)))
    }

    pub fn merge(&mut self, later: Self) {
        later
            .counts()
            .for_each(|(length, count)| self.add(length, count));
        self.longest.merge(later.longest);
    }

    /// Each value's length, from the longest down.
    pub fn descending(&self) -> impl Iterator<Item = u64> {
        self.counts()
            .rev()
            .flat_map(|(length, count)| std::iter::repeat_n(length, count as usize))
    }

    pub fn max(&self) -> u64 {
        self.descending().next().unwrap_or(0)
    }

    pub fn values(&self) -> u64 {
        self.counts().map(|(_, count)| count).sum()
    }

    pub fn total(&self) -> u64 {
        self.counts().map(|(length, count)| length * count).sum()
    }

    pub fn over(&self, limit: u32) -> u64 {
        self.counts()
            .filter(|&(length, _)| length > u64::from(limit))
            .map(|(_, count)| count)
            .sum()
    }

    /// How much text lies beyond `limit`, in all values together.
    pub fn beyond(&self, limit: u32) -> u64 {
        self.counts()
            .map(|(length, count)| length.saturating_sub(limit.into()) * count)
            .sum()
    }

    /// The least width that holds this many of every thousand values.
    pub fn width_for(&self, per_thousand: u64) -> u64 {
        let mut wanted = (self.values() * per_thousand).div_ceil(1_000);
        let enough = self.counts().find(|&(_, count)| {
            wanted = wanted.saturating_sub(count);
            wanted == 0
        });
        enough.map_or(0, |(length, _)| length)
    }

    /// At most `most` buckets (two at the least) covering every length. None straddles `limit`.
    pub fn histogram(&self, limit: Option<u32>, most: usize) -> Vec<Bucket> {
        if self.values() == 0 {
            return Vec::new();
        }
        let max = self.max();
        let most = most.max(2) as u64;
        let mut buckets: Vec<Bucket> = match limit.map(u64::from) {
            None => spans(0, max, most).collect(),
            Some(limit) if max > limit => {
                let above = (most * 2 / 5).max(1);
                spans(0, limit, most - above)
                    .chain(spans(limit + 1, max, above))
                    .collect()
            }
            // Far below the limit, even buckets would put every value into the first.
            Some(limit) if max < limit / 2 => spans(0, max, most - 1)
                .chain(spans(max + 1, limit, 1))
                .collect(),
            Some(limit) => spans(0, limit, most).collect(),
        };
        for (length, count) in self.counts() {
            let at = buckets.partition_point(|bucket| bucket.to < length);
            buckets[at].count += count;
        }
        buckets
    }
}

fn spans(first: u64, last: u64, most: u64) -> impl Iterator<Item = Bucket> {
    let lengths = last - first + 1;
    let parts = most.min(lengths);
    let edge = move |part: u64| first + part * lengths / parts;
    (0..parts).map(move |part| Bucket {
        from: edge(part),
        to: edge(part + 1) - 1,
        count: 0,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn a_cut_by_bytes_keeps_whole_characters() {
        let value = format!("中{}", "0".repeat(30));
        assert_eq!(Unit::Bytes.split(&value, 32).1, "0");
        assert_eq!(Unit::Chars.split(&value, 32).1, "");
        assert_eq!(Unit::Bytes.split("a中", 3), ("a", "中"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cut_is_the_longest_prefix_that_fits(
            text in "\\PC{0,20}", limit in 0u32..40, bytes: bool
        ) {
            let unit = if bytes { Unit::Bytes } else { Unit::Chars };
            let (kept, lost) = unit.split(&text, limit);
            prop_assert!(unit.length(kept) <= u64::from(limit));
            if let Some(next) = lost.chars().next() {
                let longer = format!("{kept}{next}");
                prop_assert!(unit.length(&longer) > u64::from(limit));
            }
        }

        #[test]
        fn buckets_count_everything_and_break_at_the_limit(
            values in prop::collection::vec(0u64..5_000, 1..60),
            limit in 1u32..6_000,
            most in 0usize..30,
        ) {
            let mut lengths = Lengths::default();
            values.iter().for_each(|&length| lengths.add(length, 1));
            let buckets = lengths.histogram(Some(limit), most);
            prop_assert!(buckets.len() <= most.max(2));
            prop_assert!(buckets.iter().any(|bucket| bucket.to == u64::from(limit)));
            prop_assert_eq!(
                buckets.iter().map(|bucket| bucket.count).sum::<u64>(), values.len() as u64
            );
            for bucket in buckets {
                let inside =
                    values.iter().filter(|length| (bucket.from..=bucket.to).contains(length));
                prop_assert_eq!(bucket.count, inside.count() as u64);
            }
        }
    }
}
