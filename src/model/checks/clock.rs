//! What the values of a table's time column mean.
//!
//! A *stored* time is a value as the column shows it, held as if that were UTC. For `timestamptz`
//! it is the instant itself. For `timestamp` and `date` it is a reading of the clocks in the feed's
//! `timezone`.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::periods::{Granularity, Interval};
use super::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;

/// The column that windows, periods and freshness go by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TimeColumn {
    /// Its position in the table.
    pub index: usize,
    is_date: bool,
    zone: TimeZone,
}

impl TimeColumn {
    pub fn named(table: &Table, spec: Option<&TableSpec>, name: &str) -> Result<Self> {
        let index = table.require(name, "the time column")?;
        let ty = &table.columns[index].ty;
        if !ty.is_moment() {
            return Err(
                Error::new(Code::NoTime, format!("{name} is {ty}, which is not a time"))
                    .hint("Name a date or timestamp column."),
            );
        }
        let stated = TableSpec::format_settings(spec)
            .timezone
            .filter(|_| !matches!(ty, ColumnType::TimestampTz(_)));
        Ok(Self {
            index,
            is_date: *ty == ColumnType::Date,
            zone: stated.unwrap_or(TimeZone::UTC),
        })
    }

    pub fn stored(&self, instant: Timestamp) -> Timestamp {
        Offset::UTC
            .to_timestamp(self.zone.to_datetime(instant))
            .unwrap_or(instant)
    }

    /// For a date, the start of its day. Of an hour that the clocks repeat, the first.
    pub fn instant(&self, stored: Timestamp) -> Timestamp {
        self.zone
            .to_timestamp(Offset::UTC.to_datetime(stored))
            .unwrap_or(stored)
    }

    /// The last instant that a value can stand for, since a date lasts until its day ends.
    pub fn end(&self, stored: Timestamp) -> Timestamp {
        let length = SignedDuration::from_hours(if self.is_date { 24 } else { 0 });
        self.instant(stored.checked_add(length).unwrap_or(stored))
    }

    /// The start of the first value that lies wholly after `instant`.
    pub fn first_after(&self, instant: Timestamp) -> Timestamp {
        let days = self.granularity(Interval::Day);
        if self.is_date {
            days.start(days.number(instant) + 1)
        } else {
            instant
        }
    }

    /// Whether the clocks show the hour that begins at `start` a second time, so that both hours'
    /// rows look alike.
    pub fn repeats_hour(&self, start: Timestamp) -> bool {
        start
            .checked_add(SignedDuration::from_hours(1))
            .is_ok_and(|next| self.stored(next) == self.stored(start))
    }

    /// The stored times of the rows in `window`. A date is in it if any part of its day is.
    pub fn stored_window(&self, window: Window) -> Window {
        let days = Granularity::utc(Interval::Day);
        let since = window.since.map(|since| self.stored(since));
        Window {
            since: since.map(|since| {
                if self.is_date {
                    days.start(days.number(since))
                } else {
                    since
                }
            }),
            until: window.until.map(|until| self.stored(until)),
        }
    }

    /// Days are those of the column's own calendar. Hours are always those of UTC, which never
    /// repeat.
    pub fn granularity(&self, every: Interval) -> Granularity {
        Granularity {
            every,
            zone: if every == Interval::Day {
                self.zone.clone()
            } else {
                TimeZone::UTC
            },
        }
    }

    /// How far the column's hours begin after those of UTC.
    pub fn minutes_past_the_hour(&self) -> i32 {
        (self.zone.to_offset(Timestamp::now()).seconds() / 60).rem_euclid(60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(ty: &str) -> TimeColumn {
        let spec = serde_yaml::from_str("table: t\ntimezone: Asia/Tokyo").unwrap();
        TimeColumn::named(&Table::example(&[&format!("at {ty}")]), Some(&spec), "at").unwrap()
    }

    #[test]
    fn only_columns_without_a_zone_take_the_feeds() {
        let time = |text: &str| text.parse::<Timestamp>().unwrap();
        let window = Window {
            since: Some(time("2024-01-01T20:00Z")),
            until: None,
        };
        let since = |ty: &str| column(ty).stored_window(window).since.unwrap();
        assert_eq!(since("timestamptz"), time("2024-01-01T20:00Z"));
        assert_eq!(since("timestamp"), time("2024-01-02T05:00Z"));
        assert_eq!(since("date"), time("2024-01-02T00:00Z"));
        assert_eq!(
            column("date").end(time("2024-01-02T00:00Z")),
            time("2024-01-02T15:00Z")
        );
    }
}
