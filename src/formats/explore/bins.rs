//! An exact histogram of numbers or times whose range is not known beforehand.

use std::collections::BTreeMap;

/// When the values span more bins than these, the bins widen.
const MAX_BINS: f64 = 2_000.0;
/// A float's digits cannot tell narrower bins apart, as a share of the largest value.
const FINEST: f64 = 1e-14;
const DAY: f64 = 86_400_000.0;
/// In milliseconds, up to a day. Each is a multiple of the one before.
const TIME_WIDTHS: [f64; 9] = [1.0, 10.0, 100.0, 1e3, 1e4, 6e4, 6e5, 3.6e6, DAY];
const FINEST_POWER: i32 = -12;

/// The values from `from` up to, but not including, `to`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bar {
    pub from: f64,
    pub to: f64,
    pub count: u64,
}

/// Counts of values in bins of one round width.
#[derive(Debug, Clone, Default)]
pub struct Bins {
    is_time: bool,
    /// Chooses the width.
    level: i32,
    /// The number of the first bin. Bin 0 begins at zero.
    first: i64,
    counts: Vec<u64>,
}

/// A width as a fraction, since 3 / 10 is the float that `0.3` reads as, and 3 × 0.1 is not.
#[derive(Clone, Copy)]
struct Width {
    times: f64,
    divided_by: f64,
}

impl Width {
    fn edge(self, bin: i64) -> f64 {
        bin as f64 * self.times / self.divided_by
    }

    #[inline]
    fn bin_of(self, value: f64) -> i64 {
        let near = (value * self.divided_by / self.times) as i64;
        near + i64::from(value >= self.edge(near + 1))
            - i64::from(value < self.edge(near))
            - i64::from(value < self.edge(near - 1))
    }
}

impl Bins {
    pub fn of_times() -> Self {
        Self {
            is_time: true,
            ..Self::default()
        }
    }

    fn width(&self, level: i32) -> Width {
        let power = level + FINEST_POWER;
        let times = match TIME_WIDTHS.get(level as usize) {
            Some(width) if self.is_time => *width,
            None if self.is_time => DAY * 10f64.powi(level + 1 - TIME_WIDTHS.len() as i32),
            _ if power < 0 => {
                return Width {
                    times: 1.0,
                    divided_by: 10f64.powi(-power),
                };
            }
            _ => 10f64.powi(power),
        };
        Width {
            times,
            divided_by: 1.0,
        }
    }

    /// Each bin that holds a value, by its middle.
    fn filled(&self) -> Vec<(f64, u64)> {
        let width = self.width(self.level);
        let bins = (self.first..)
            .zip(&self.counts)
            .filter(|(_, count)| **count > 0);
        bins.map(|(bin, count)| (width.edge(bin).midpoint(width.edge(bin + 1)), *count))
            .collect()
    }

    /// Makes room for the values from `low` to `high`, in bins no narrower than at `level`.
    fn cover(&mut self, low: f64, high: f64, level: i32) {
        let width = self.width(self.level);
        if level <= self.level
            && width.edge(self.first) <= low
            && high < width.edge(self.first + self.counts.len() as i64)
        {
            return;
        }
        let filled = self.filled();
        let low = filled.first().map_or(low, |(middle, _)| low.min(*middle));
        let high = filled.last().map_or(high, |(middle, _)| high.max(*middle));
        let narrowest = (high / MAX_BINS - low / MAX_BINS).max(high.abs().max(low.abs()) * FINEST);
        self.level = self.level.max(level);
        while self.width(self.level).edge(1) < narrowest {
            self.level += 1;
        }
        let width = self.width(self.level);
        self.first = width.bin_of(low);
        self.counts = vec![0; (width.bin_of(high) - self.first) as usize + 1];
        self.count(filled);
    }

    fn count(&mut self, values: impl IntoIterator<Item = (f64, u64)>) {
        let width = self.width(self.level);
        let last = self.counts.len().saturating_sub(1);
        for (value, times) in values {
            self.counts[((width.bin_of(value) - self.first) as usize).min(last)] += times;
        }
    }

    /// The values have to be finite.
    pub fn add(&mut self, values: &[f64], times: u64) {
        let Some(&any) = values.first() else { return };
        let (low, high) = values.iter().fold((any, any), |(low, high), &value| {
            (
                if value < low { value } else { low },
                if value > high { value } else { high },
            )
        });
        self.cover(low, high, 0);
        self.count(values.iter().map(|&value| (value, times)));
    }

    pub fn merge(&mut self, later: &Self) {
        let filled = later.filled();
        if let (Some(&(low, _)), Some(&(high, _))) = (filled.first(), filled.last()) {
            self.cover(low, high, later.level);
            self.count(filled);
        }
    }

    /// At most `most` bars of one round width, which is no less than `narrowest`.
    pub fn bars(&self, most: usize, narrowest: f64) -> Vec<Bar> {
        let filled = self.filled();
        let (Some(&(low, _)), Some(&(high, _))) = (filled.first(), filled.last()) else {
            return Vec::new();
        };
        let factors: &[f64] = if self.is_time {
            &[1.0, 2.0, 3.0]
        } else {
            &[1.0, 2.0, 5.0]
        };
        let mut widths = (self.level..).flat_map(|level| {
            let width = self.width(level);
            factors.iter().map(move |factor| Width {
                times: width.times * factor,
                ..width
            })
        });
        let fits = |width: &Width| {
            width.edge(1) >= narrowest
                && width.bin_of(high) - width.bin_of(low) < most.max(2) as i64
        };
        let width = widths.find(fits).expect("the widths grow without end");
        let mut counts: BTreeMap<i64, u64> = (width.bin_of(low)..=width.bin_of(high))
            .map(|bin| (bin, 0))
            .collect();
        for (middle, count) in filled {
            *counts.entry(width.bin_of(middle)).or_default() += count;
        }
        counts
            .into_iter()
            .map(|(bin, count)| Bar {
                from: width.edge(bin),
                to: width.edge(bin + 1),
                count,
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn parts() -> impl Strategy<Value = Vec<(Vec<i32>, i32)>> {
        vec((vec(-9_999..9_999, 1..40), -6..17), 1..4)
    }

    fn check_bars(parts: Vec<(Vec<i32>, i32)>, is_time: bool) {
        let mut all = Bins {
            is_time,
            ..Bins::default()
        };
        let mut values: Vec<f64> = Vec::new();
        for (digits, power) in parts {
            let power = if is_time { power.max(0) } else { power };
            let part: Vec<f64> = digits
                .iter()
                .map(|digits| format!("{digits}e{power}").parse().unwrap())
                .collect();
            let mut bins = Bins {
                is_time,
                ..Bins::default()
            };
            part.chunks(7).for_each(|some| bins.add(some, 1));
            all.merge(&bins);
            values.extend(part);
        }
        let bars = all.bars(12, 0.0);
        assert!(bars.len() <= 12);
        assert_eq!(
            bars.iter().map(|bar| bar.count).sum::<u64>(),
            values.len() as u64
        );
        for Bar { from, to, count } in bars {
            assert_eq!(
                values
                    .iter()
                    .filter(|value| (from..to).contains(*value))
                    .count() as u64,
                count
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_bar_counts_exactly_the_values_between_its_edges(parts in parts(), is_time: bool) {
            check_bars(parts, is_time);
        }
    }
}
