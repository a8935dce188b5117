//! Whether each hour or day has about as many rows as its like.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sequence::Stream;
use super::window::Window;
use crate::model::error::Code;

/// Whether rows are counted by the hour or by the day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Interval {
    Hour,
    Day,
}

/// Periods are counted from 1970.
pub type PeriodNumber = i64;

impl Interval {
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
}

/// Time divided into hours or days, as the clocks of one zone show them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Granularity {
    pub every: Interval,
    pub zone: TimeZone,
}

impl Granularity {
    pub fn utc(every: Interval) -> Self {
        Self {
            every,
            zone: TimeZone::UTC,
        }
    }

    pub fn number(&self, time: Timestamp) -> PeriodNumber {
        (time.as_second() + i64::from(self.zone.to_offset(time).seconds()))
            .div_euclid(self.every.seconds())
    }

    /// What the clocks show when the period begins.
    pub fn local_start(&self, period: PeriodNumber) -> jiff::civil::DateTime {
        let as_if_utc = Timestamp::from_second(period.saturating_mul(self.every.seconds()));
        Offset::UTC.to_datetime(as_if_utc.unwrap_or(Timestamp::MAX))
    }

    pub fn start(&self, period: PeriodNumber) -> Timestamp {
        self.zone
            .to_timestamp(self.local_start(period))
            .unwrap_or(Timestamp::MAX)
    }

    pub fn window(&self, period: PeriodNumber) -> Window {
        Window {
            since: Some(self.start(period)),
            until: Some(self.start(period + 1)),
        }
    }

    pub fn label(&self, period: PeriodNumber) -> String {
        let format = if self.every == Interval::Hour {
            "%Y-%m-%d %H:00"
        } else {
            "%Y-%m-%d"
        };
        self.local_start(period).strftime(format).to_string()
    }
}

/// The days or hours that a person names: `2024-12-25`, `2024-12-25T03`, or two of those with `..`
/// between them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedPeriods {
    ends: [(Interval, PeriodNumber); 2],
}

impl NamedPeriods {
    pub fn one(every: Interval, period: PeriodNumber) -> Self {
        Self {
            ends: [(every, period); 2],
        }
    }

    /// The seconds since 1970 that they last, in a table whose periods `granularity` gives.
    pub fn seconds(
        &self,
        granularity: impl Fn(Interval) -> Granularity,
    ) -> Option<super::ids::IdRange> {
        let [(first_every, first), (last_every, last)] = self.ends;
        let end = granularity(last_every).start(last + 1).as_second();
        super::ids::IdRange::between(
            granularity(first_every).start(first).as_second().into(),
            i128::from(end) - 1,
        )
    }
}

impl std::str::FromStr for NamedPeriods {
    type Err = crate::model::error::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let period = |text: &str| {
            let every = if text.trim().len() > "2024-12-25".len() {
                Interval::Hour
            } else {
                Interval::Day
            };
            let start = Offset::UTC.to_timestamp(text.trim().parse().ok()?).ok()?;
            (start.as_second() % every.seconds() == 0)
                .then(|| (every, Granularity::utc(every).number(start)))
        };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let named = period(first)
            .zip(period(last))
            .map(|ends| Self { ends: ends.into() });
        named
            .filter(|named| named.seconds(Granularity::utc).is_some())
            .ok_or_else(|| {
                let message = format!(
                    "`{text}` is not a day or an hour, such as 2024-12-25, 2024-12-25T03 or \
                 2024-12-24..2024-12-26"
                );
                Self::Err::new(Code::Usage, message)
            })
    }
}

impl std::fmt::Display for NamedPeriods {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [first, last] = self
            .ends
            .map(|(every, period)| Granularity::utc(every).label(period).replace(' ', "T"));
        if first == last {
            f.write_str(&first)
        } else {
            write!(f, "{first}..{last}")
        }
    }
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Volume {
    Missing,
    Doubled,
    Short,
    /// A person has said why it may be empty.
    Accepted,
    Usual,
}

impl Volume {
    pub fn word(self) -> &'static str {
        ["missing", "doubled", "short", "accepted", "usual"][self as usize]
    }

    /// A difference within three standard deviations of a count is chance, however large a share it
    /// is. Where rows come as regularly as `is_steady` says, any such difference is real.
    fn of(rows: u64, usual: Option<u64>, is_steady: bool) -> Self {
        let stands_out = |usual: u64| {
            is_steady || u128::from(rows.abs_diff(usual)).pow(2) > 9 * u128::from(usual)
        };
        match usual {
            Some(0) => Self::Usual,
            _ if rows == 0 => Self::Missing,
            Some(usual) if rows * 2 <= usual && stands_out(usual) => Self::Short,
            Some(usual) if rows * 5 >= usual * 9 && stands_out(usual) => Self::Doubled,
            _ => Self::Usual,
        }
    }
}

/// One group's rows in a period in which they stand out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Anomaly {
    pub group: Stream,
    pub fullness: Volume,
    pub rows: u64,
    pub usual: Option<u64>,
}

/// One hour or day, with its rows and what is odd about their number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Period {
    pub number: PeriodNumber,
    pub rows: u64,
    pub anomalies: Vec<Anomaly>,
    /// Why it may have few rows or none, if a person has said.
    pub accepted: Option<String>,
}

impl Period {
    pub fn fullness(&self) -> Volume {
        let otherwise = if self.accepted.is_some() {
            Volume::Accepted
        } else {
            Volume::Usual
        };
        self.anomalies
            .first()
            .map_or(otherwise, |anomaly| anomaly.fullness)
    }

    /// Whether it has too few rows for some group.
    pub fn lacks_rows(&self) -> bool {
        self.anomalies
            .iter()
            .any(|anomaly| anomaly.fullness != Volume::Doubled)
    }

    /// No reason excuses rows that are doubled.
    pub fn accept(&mut self, reason: String) {
        self.anomalies
            .retain(|anomaly| anomaly.fullness == Volume::Doubled);
        self.accepted = Some(reason);
    }
}

/// For each group, its rows in each period that has any.
pub type Counts = BTreeMap<Stream, BTreeMap<PeriodNumber, u64>>;

/// How many of its like a period is compared with, on either side, at the most and at the least.
const MAX_PEERS: i64 = 4;
const MIN_PEERS: usize = 2;

/// What a group's period usually holds: by the same time in other weeks, or else on other days, or
/// else by all periods. Only the stretch in which the group had rows says anything, so a group that
/// has fallen silent stays missing. Also whether those counts are all much the same.
fn usual(
    counts: &BTreeMap<PeriodNumber, u64>,
    every: Interval,
    period: PeriodNumber,
) -> (Option<u64>, bool) {
    let Some(lived) = counts
        .keys()
        .next()
        .zip(counts.keys().next_back())
        .map(|(first, last)| *first..=*last)
    else {
        return (None, false);
    };
    let at_steps = |step: i64, reach: i64| -> Vec<u64> {
        // After the group's last row, the comparison starts from there.
        let from = period - (period - lived.end()).max(0) / step * step;
        let others = (-reach..=reach)
            .map(|nth| from + nth * step)
            .filter(|other| *other != period && lived.contains(other));
        others
            .map(|other| counts.get(&other).copied().unwrap_or(0))
            .collect()
    };
    let week = 7 * 86_400 / every.seconds();
    let day = 86_400 / every.seconds();
    let mut like = [at_steps(week, MAX_PEERS), at_steps(day, MAX_PEERS)]
        .into_iter()
        .find(|like| like.len() >= MIN_PEERS)
        .unwrap_or_else(|| at_steps(1, 6 * MAX_PEERS));
    // A time that has had no rows twice is closed; among times that have, an outage is not what is
    // usual.
    if like.len() >= MIN_PEERS && like.iter().all(|rows| *rows == 0) {
        return (Some(0), false);
    }
    like.retain(|rows| *rows > 0);
    like.sort_unstable();
    let median = like
        .get(like.len() / 2)
        .copied()
        .filter(|_| like.len() >= MIN_PEERS);
    let near = median.map_or(0, |median| {
        like.iter()
            .filter(|rows| rows.abs_diff(median) * 20 <= median)
            .count()
    });
    (
        median,
        near >= MIN_PEERS && near * 2 > like.len() && median >= Some(4),
    )
}

/// `counts` may reach further back than `judged`, to show what is usual. The table's `first` period
/// began when it began, so is never short; and a group is not missed before its own first row.
pub fn judge(
    counts: &Counts,
    every: Interval,
    judged: Range<PeriodNumber>,
    first: Option<PeriodNumber>,
) -> Vec<Period> {
    let mut periods: Vec<Period> = judged
        .map(|number| Period {
            number,
            rows: 0,
            anomalies: Vec::new(),
            accepted: None,
        })
        .collect();
    let nothing = Counts::from([(Stream::default(), BTreeMap::new())]);
    let earliest = counts
        .values()
        .filter_map(|counts| counts.keys().next())
        .min()
        .copied();
    for (group, counts) in if counts.is_empty() { &nothing } else { counts } {
        let first_period = counts
            .keys()
            .next()
            .copied()
            .filter(|first_period| Some(*first_period) > earliest.map(|earliest| earliest + 1));
        for period in periods
            .iter_mut()
            .filter(|period| Some(period.number) >= first_period)
        {
            let rows = counts.get(&period.number).copied().unwrap_or(0);
            let (usual, is_steady) = usual(counts, every, period.number);
            period.rows += rows;
            match Volume::of(rows, usual, is_steady) {
                Volume::Usual => {}
                Volume::Short if [first, first_period].contains(&Some(period.number)) => {}
                fullness => period.anomalies.push(Anomaly {
                    group: group.clone(),
                    fullness,
                    rows,
                    usual,
                }),
            }
        }
    }
    periods
        .iter_mut()
        .for_each(|period| period.anomalies.sort_by_key(|anomaly| anomaly.fullness));
    periods
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(rows: &[u64]) -> String {
        let counts = [(
            Stream::default(),
            (0..)
                .zip(rows.iter().copied())
                .filter(|(_, rows)| *rows > 0)
                .collect(),
        )];
        let periods = judge(&counts.into(), Interval::Day, 0..rows.len() as i64, Some(0));
        periods
            .iter()
            .map(|period| &period.fullness().word()[..1])
            .collect()
    }

    #[test]
    fn missing_short_and_doubled_periods_stand_out() {
        assert_eq!(marks(&[10, 100, 0, 110, 40, 95, 200, 100]), "uumusudu");
    }

    #[test]
    fn quiet_weekends_and_small_numbers_do_not() {
        assert_eq!(
            marks(&[100, 100, 100, 100, 100, 20, 20].repeat(4)),
            "u".repeat(28)
        );
        assert_eq!(marks(&[9, 9, 9, 9, 9, 0, 0].repeat(5)), "u".repeat(35));
        assert_eq!(marks(&[2, 1, 2, 4, 2]), "uuuuu");
    }

    #[test]
    fn office_hours_are_usual_and_a_group_is_missed_from_its_first_row_on_for_good() {
        let is_open = |hour: &i64| (9..17).contains(&(hour % 24)) && hour / 24 % 7 < 5;
        let group = |name: &str, hours: Range<i64>| {
            (
                Stream::from_label(name, 1),
                hours.filter(is_open).map(|hour| (hour, 50)).collect(),
            )
        };
        let counts = [
            group("all", 0..840),
            group("new", 170..840),
            group("dead", 0..672),
        ]
        .into();
        let periods = judge(&counts, Interval::Hour, 0..840, Some(9));
        let odd: Vec<String> = periods
            .iter()
            .flat_map(|period| {
                period
                    .anomalies
                    .iter()
                    .map(|odd| format!("{} {}", period.number, odd.group))
            })
            .collect();
        assert_eq!(
            odd,
            (672..840)
                .filter(is_open)
                .map(|hour| format!("{hour} dead"))
                .collect::<Vec<String>>()
        );
    }
}
