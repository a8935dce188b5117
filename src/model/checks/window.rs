//! `--since` and `--until`, and the lengths of time that people write.

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::error::{Code, Error, Result};

/// `since` is included and `until` is not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Window {
    pub fn new(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Self> {
        match since.zip(until) {
            Some((since, until)) if since >= until => Err(Error::new(
                Code::Usage,
                format!("the window begins at {since}, and ends before that, at {until}"),
            )
            .hint("The earlier time comes first, as in since 3h until 1h.")),
            _ => Ok(Self { since, until }),
        }
    }

    /// `SINCE` or `SINCE..UNTIL`, either of which may be left out.
    pub fn parse(text: &str, now: Timestamp) -> Result<Self> {
        let (since, until) = text.split_once("..").unwrap_or((text, ""));
        let end = |text: &str| {
            (!text.trim().is_empty())
                .then(|| moment(text, now))
                .transpose()
        };
        Self::new(end(since)?, end(until)?)
    }

    pub fn is_open(self) -> bool {
        self == Self::default()
    }

    pub fn holds(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let before = |a: Self, b: Self| {
            a.until
                .zip(b.since)
                .is_some_and(|(end, start)| end <= start)
        };
        !before(self, other) && !before(other, self)
    }

    /// The time from its end to the start of `later`, which is zero if they meet or `later` is not
    /// later.
    pub fn lead_over(self, later: Self) -> SignedDuration {
        let lead = self
            .until
            .zip(later.since)
            .map(|(end, start)| start.duration_since(end));
        lead.unwrap_or_default().max(SignedDuration::ZERO)
    }

    /// An object written after the window may be on its way into the table right now. One that has
    /// lain there for a day is not.
    pub fn is_in_flight(self, written: Option<Timestamp>, now: Timestamp) -> bool {
        let is_recent =
            |written: Timestamp| now.duration_since(written) < SignedDuration::from_hours(24);
        self.until
            .zip(written)
            .is_some_and(|(until, written)| written > until && is_recent(written))
    }

    /// In absolute times, so that they mean the same when they are run later.
    pub fn flags(self) -> Vec<String> {
        let ends = [("--since", self.since), ("--until", self.until)].into_iter();
        ends.filter_map(|(flag, time)| Some([flag.to_owned(), time?.to_string()]))
            .flatten()
            .collect()
    }

    pub fn describe(self) -> String {
        let ends = [("from", self.since), ("until", self.until)].into_iter();
        ends.filter_map(|(word, time)| Some(format!("{word} {}", minute(time?))))
            .collect::<Vec<String>>()
            .join(" ")
    }
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

/// `90m`, `26h`, `2d` or `1w`.
pub fn length_of_time(text: &str) -> Option<SignedDuration> {
    let length = text
        .trim()
        .parse::<Span>()
        .ok()?
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()?;
    Some(length.abs())
}

/// A time of the calendar, in UTC unless it has an offset, or a length of time ago.
pub fn moment(text: &str, now: Timestamp) -> Result<Timestamp> {
    let midnight = |days_ago: i64| {
        Timestamp::from_second((now.as_second().div_euclid(86_400) - days_ago) * 86_400).ok()
    };
    let absolute = || {
        let pieces = Pieces::parse(text.trim())
            .ok()
            .filter(|pieces| pieces.time_zone_annotation().is_none())?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        pieces
            .to_numeric_offset()
            .unwrap_or(Offset::UTC)
            .to_timestamp(local)
            .ok()
    };
    let ago = |length: SignedDuration| {
        Timestamp::from_second(now.as_second().checked_sub(length.as_secs())?).ok()
    };
    let found = match text.trim() {
        "now" => ago(SignedDuration::ZERO),
        "today" => midnight(0),
        "yesterday" => midnight(1),
        _ => absolute().or_else(|| ago(length_of_time(text)?)),
    };
    found
        .filter(|time| Offset::UTC.to_datetime(*time).year() > 0)
        .ok_or_else(|| {
            Error::new(Code::Usage, format!("`{text}` is not a time")).hint(
                "Write how long ago, such as 90m, 3h or 2d, or a time in UTC, such as \
                 2024-02-29T06:00.",
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let now: Timestamp = "2024-03-01T06:30:00Z".parse().unwrap();
        for (text, expected) in [
            ("3h", "2024-03-01T03:30:00Z"),
            ("90m", "2024-03-01T05:00:00Z"),
            ("2d ago", "2024-02-28T06:30:00Z"),
            ("yesterday", "2024-02-29T00:00:00Z"),
            ("2024-02-01", "2024-02-01T00:00:00Z"),
            ("2024-02-01 10:00", "2024-02-01T10:00:00Z"),
            ("2024-02-01T10:00+02:00", "2024-02-01T08:00:00Z"),
        ] {
            assert_eq!(moment(text, now).unwrap().to_string(), expected, "{text}");
        }
        for text in ["3", "01/02/2024", "1mo", "999999w"] {
            assert!(moment(text, now).is_err(), "{text}");
        }
        assert!(Window::parse("1h..3h", now).is_err());
    }
}
