//! Dates and times as counts since 1970, to and from text. No time zone of any machine is
//! consulted.

use super::spellings::iso_moment;
use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::{self, Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

const EPOCH: Date = civil::date(1970, 1, 1);
/// The calendar repeats every 400 years, which reaches dates beyond the library's year 9999.
const DAYS_PER_CYCLE: i128 = 146_097;

/// The date, and the ` BC` that follows it or its time of day.
fn date_and_era(days: i128) -> (String, &'static str) {
    let date = EPOCH.saturating_add(SignedDuration::from_hours(
        days.rem_euclid(DAYS_PER_CYCLE) as i64 * 24,
    ));
    let year = i128::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400;
    let (year, era) = if year > 0 {
        (year, "")
    } else {
        (1 - year, " BC")
    };
    (
        format!("{year:04}-{:02}-{:02}", date.month(), date.day()),
        era,
    )
}

pub fn date_text(days: i128) -> String {
    let (date, era) = date_and_era(days);
    date + era
}

/// A time of day, or any length of time.
pub fn clock_text(nanos: i128) -> String {
    let seconds = nanos.abs() / NANOS_PER_SECOND;
    let fraction = nanos.abs() % NANOS_PER_SECOND;
    let fraction = format!(".{fraction:09}");
    let sign = if nanos < 0 { "-" } else { "" };
    format!(
        "{sign}{:02}:{:02}:{:02}{}",
        seconds / 3_600,
        seconds / 60 % 60,
        seconds % 60,
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}

pub fn timestamp_text(nanos: i128, utc: bool) -> String {
    let (date, era) = date_and_era(nanos.div_euclid(NANOS_PER_DAY));
    format!(
        "{date}T{}{}{era}",
        clock_text(nanos.rem_euclid(NANOS_PER_DAY)),
        if utc { "Z" } else { "" }
    )
}

/// The library would quietly make a leap second into the second before it.
fn is_leap_second(text: &str, time: Time) -> bool {
    time.second() == 59 && text.contains(":60")
}

pub fn parse_time(text: &str) -> Option<i128> {
    if text == "24:00:00" {
        return Some(NANOS_PER_DAY);
    }
    let time: Time = text.parse().ok()?;
    let plain = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    (plain && !is_leap_second(text, time)).then(|| time.duration_since(Time::midnight()).as_nanos())
}

/// Text with a year that PostgreSQL writes and ISO 8601 does not, such as 0044 BC or 12000, moved
/// by whole cycles to one that the library reads. With it, the cycles to move it back by.
fn in_ordinary_year(text: &str) -> (Cow<'_, str>, i128) {
    let moved = || {
        let before_christ = text.strip_suffix(" BC");
        let (digits, rest) = before_christ.unwrap_or(text).split_once('-')?;
        let is_far =
            (5..=7).contains(&digits.len()) || (before_christ.is_some() && digits.len() == 4);
        let year = i128::from(
            digits
                .parse::<u32>()
                .ok()
                .filter(|year| is_far && *year > 0 && !digits.starts_with('+'))?,
        );
        let year = if before_christ.is_some() {
            1 - year
        } else {
            year
        };
        Some((
            format!("{}-{rest}", 2_000 + year.rem_euclid(400)).into(),
            year.div_euclid(400) - 5,
        ))
    };
    moved().unwrap_or_else(|| (iso_moment(text), 0))
}

/// Reads no spelling in which day and month could be mistaken. No offset means UTC.
pub fn parse_timestamp(text: &str) -> Option<i128> {
    let (text, cycles) = in_ordinary_year(text);
    let pieces = Pieces::parse(text.as_ref()).ok()?;
    let time = pieces.time().unwrap_or(Time::midnight());
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => i128::from(offset.seconds()),
        None if pieces.time_zone_annotation().is_some() => return None,
        None => 0,
    };
    let local = pieces.date().duration_since(EPOCH).as_nanos()
        + time.duration_since(Time::midnight()).as_nanos();
    (!is_leap_second(&text, time))
        .then_some(local - offset * NANOS_PER_SECOND + cycles * DAYS_PER_CYCLE * NANOS_PER_DAY)
}

/// `None` unless `text` is a time without an offset. An hour that the clocks skip or repeat is an
/// error.
pub fn in_zone(text: &str, zone: &TimeZone) -> Option<Result<i128, String>> {
    parse_timestamp(text)?;
    let (text, cycles) = in_ordinary_year(text);
    let pieces = Pieces::parse(text.as_ref())
        .ok()
        .filter(|pieces| pieces.offset().is_none())?;
    if cycles != 0 {
        return Some(Err(
            "is in a year for which the time zone has no rules".into()
        ));
    }
    let instant = zone
        .to_ambiguous_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default()))
        .unambiguous();
    let unclear = |_| {
        format!(
            "happens twice, or never, in {}",
            zone.iana_name().unwrap_or("that time zone")
        )
    };
    Some(
        instant
            .map(|instant| instant.as_nanosecond())
            .map_err(unclear),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_dates_are_written_truly() {
        assert_eq!(
            timestamp_text(9_089_380_393_200_000_000 * 1_000, false),
            "290000-12-30T23:00:00"
        );
        assert_eq!(timestamp_text(-1, true), "1969-12-31T23:59:59.999999999Z");
        assert_eq!(date_text(-719_163), "0001-12-31 BC");
    }

    #[test]
    fn only_unambiguous_text_is_read() {
        assert_eq!(
            parse_timestamp("1970-01-01 02:00:01+02"),
            Some(NANOS_PER_SECOND)
        );
        assert_eq!(parse_timestamp("19700102"), Some(NANOS_PER_DAY));
        for text in [
            "01/02/2024",
            "2023-02-29",
            "2016-12-31T23:59:60Z",
            "2024-01-01T00:00[Europe/Paris]",
        ] {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
        assert_eq!(parse_time("10:00:00+02"), None);
    }
}
