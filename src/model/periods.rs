//! Whether each hour or day has about as many rows as its like.

use schemars::JsonSchema;
use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sequence::Stream;
use super::window::Window;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Every {
    Hour,
    Day,
}

/// Periods are counted from 1970, in UTC.
pub type PeriodNumber = i64;

impl Every {
    pub fn word(self) -> &'static str {
        if self == Self::Hour { "hour" } else { "day" }
    }

    fn seconds(self) -> i64 {
        if self == Self::Hour { 3_600 } else { 86_400 }
    }

    /// The periods after which traffic repeats itself: a day of hours, or a week of days.
    pub fn cycle(self) -> i64 {
        if self == Self::Hour { 24 } else { 7 }
    }

    pub fn number(self, time: Timestamp) -> PeriodNumber {
        time.as_second().div_euclid(self.seconds())
    }

    pub fn start(self, period: PeriodNumber) -> Timestamp {
        Timestamp::from_second(period.saturating_mul(self.seconds())).unwrap_or(Timestamp::MAX)
    }

    pub fn window(self, periods: Range<PeriodNumber>) -> Window {
        Window { since: Some(self.start(periods.start)), until: Some(self.start(periods.end)) }
    }

    pub fn label(self, period: PeriodNumber) -> String {
        self.start(period).strftime(if self == Self::Hour { "%Y-%m-%d %H:00" } else { "%Y-%m-%d" }).to_string()
    }
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fullness {
    Missing,
    Doubled,
    Short,
    Usual,
}

impl Fullness {
    pub fn word(self) -> &'static str {
        ["missing", "doubled", "short", "usual"][self as usize]
    }

    /// A difference within two standard deviations of a count is chance, however large a share it is.
    fn of(rows: u64, usual: Option<u64>) -> Self {
        let stands_out = |usual: u64| u128::from(rows.abs_diff(usual)).pow(2) >= 4 * u128::from(usual);
        match usual {
            _ if rows == 0 => Self::Missing,
            Some(usual) if rows * 2 <= usual && stands_out(usual) => Self::Short,
            Some(usual) if rows * 5 >= usual * 9 && stands_out(usual) => Self::Doubled,
            _ => Self::Usual,
        }
    }
}

/// One group's rows in a period in which they stand out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Oddity {
    pub group: Stream,
    pub fullness: Fullness,
    pub rows: u64,
    pub usual: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Period {
    pub number: PeriodNumber,
    pub rows: u64,
    pub oddities: Vec<Oddity>,
}

impl Period {
    pub fn fullness(&self) -> Fullness {
        self.oddities.first().map_or(Fullness::Usual, |oddity| oddity.fullness)
    }
}

/// For each group, its rows in each period that has any.
pub type Counts = BTreeMap<Stream, BTreeMap<PeriodNumber, u64>>;

fn median(mut counts: Vec<u64>, at_least: usize) -> Option<u64> {
    counts.sort_unstable();
    counts.get(counts.len() / 2).copied().filter(|_| counts.len() >= at_least)
}

/// `counts` may reach further back than `judged`, to show what is usual. The table's `first` period
/// began when it began, so is never short.
pub fn judge(counts: &Counts, every: Every, judged: Range<PeriodNumber>, first: Option<PeriodNumber>) -> Vec<Period> {
    let mut periods: Vec<Period> = judged.map(|number| Period { number, rows: 0, oddities: Vec::new() }).collect();
    let nothing = Counts::from([(Stream::default(), BTreeMap::new())]);
    for (group, counts) in if counts.is_empty() { &nothing } else { counts } {
        let overall = median(counts.values().copied().collect(), 3);
        let in_phase = |phase: i64| {
            let alike = counts.iter().filter(|(number, _)| number.rem_euclid(every.cycle()) == phase);
            median(alike.map(|(_, &rows)| rows).collect(), 4).or(overall)
        };
        let usual: Vec<Option<u64>> = (0..every.cycle()).map(in_phase).collect();
        // An hour or a weekday that has passed four times among the group's rows without any is closed.
        let lived = counts.keys().next().zip(counts.keys().next_back()).map_or(0, |(first, last)| last - first);
        let is_closed = |phase: i64| {
            lived >= 4 * every.cycle() && !counts.keys().any(|number| number.rem_euclid(every.cycle()) == phase)
        };
        let closed: Vec<bool> = (0..every.cycle()).map(is_closed).collect();
        for period in periods.iter_mut().filter(|period| !closed[period.number.rem_euclid(every.cycle()) as usize]) {
            let rows = counts.get(&period.number).copied().unwrap_or(0);
            let usual = usual[period.number.rem_euclid(every.cycle()) as usize];
            period.rows += rows;
            match Fullness::of(rows, usual) {
                Fullness::Usual => {}
                Fullness::Short if first == Some(period.number) => {}
                fullness => period.oddities.push(Oddity { group: group.clone(), fullness, rows, usual }),
            }
        }
    }
    periods.iter_mut().for_each(|period| period.oddities.sort_by_key(|oddity| oddity.fullness));
    periods
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(rows: &[u64]) -> String {
        let counts = [(Stream::default(), (0..).zip(rows.iter().copied()).filter(|(_, rows)| *rows > 0).collect())];
        let periods = judge(&counts.into(), Every::Day, 0..rows.len() as i64, Some(0));
        periods.iter().map(|period| &period.fullness().word()[..1]).collect()
    }

    #[test]
    fn missing_short_and_doubled_periods_stand_out() {
        assert_eq!(marks(&[10, 100, 0, 110, 40, 95, 200, 100]), "uumusudu");
    }

    #[test]
    fn quiet_weekends_and_small_numbers_do_not() {
        assert_eq!(marks(&[100, 100, 100, 100, 100, 20, 20].repeat(4)), "u".repeat(28));
        assert_eq!(marks(&[9, 9, 9, 9, 9, 0, 0].repeat(5)), "u".repeat(35));
        assert_eq!(marks(&[2, 1, 2, 4, 2]), "uuuuu");
    }
}
