//! Times and numbers as other programs spell them, respelled in the one way that is parsed.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::fmt::strtime::BrokenDownTime;
use regex::Regex;

use crate::model::schema::spec::FormatSettings;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The spellings that have one meaning: the year comes first, or the month has a name.
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix-u)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (?: (\d{4})[-/.](\d\d?)[-/.](\d\d?)
          | (\d\d?)[-/\ ]([a-z]{3,9})[-/\ ](\d{4})
          | ([a-z]{3,9})\ (\d\d?),?\ (\d{4}) )
        (?: (?:T|:|,?\ ) (\d\d?) (:\d\d(?::\d\d(?:\.\d+)?)?) \ ?([ap]m)?
            \ ?(?:(z|utc|gmt)|([-+]\d\d(?::?\d\d)?))? )?$",
    )
    .expect("the pattern is valid")
});

fn month_number(name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    Some(MONTHS.iter().position(|month| month.starts_with(&name))? + 1)
}

/// `text` in ISO 8601, if it is in another spelling that leaves no doubt. Otherwise as it is.
pub fn iso_moment(text: &str) -> Cow<'_, str> {
    if let [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', clock @ ..] = text.as_bytes()
        && clock.get(3).is_none_or(|byte| *byte == b':')
        && clock.iter().skip(1).all(|byte| !b" MmCc".contains(byte))
    {
        return text.into();
    }
    respelled(text).map_or(text.into(), Cow::Owned)
}

fn respelled(text: &str) -> Option<String> {
    let found = MOMENT.captures(text)?;
    let part = |nth: usize| found.get(nth).map(|part| part.as_str());
    let (year, month, day) = match (part(1), part(4)) {
        (Some(year), _) => (year, part(2)?.parse().ok()?, part(3)?),
        (_, Some(day)) => (part(6)?, month_number(part(5)?)?, day),
        _ => (part(9)?, month_number(part(7)?)?, part(8)?),
    };
    let date = format!("{year}-{month:02}-{day:0>2}");
    let Some(hour) = part(10) else {
        return Some(date);
    };
    let hour = match (hour.parse::<u8>().ok()?, part(12)) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => hour % 12 + 12 * u8::from(half.eq_ignore_ascii_case("pm")),
        _ => return None,
    };
    let offset = part(13).map(|_| "Z").or(part(14)).unwrap_or_default();
    Some(format!("{date}T{hour:02}{}{offset}", part(11)?))
}

/// `text` in ISO 8601, if it fits the pattern: a date with its time, or else a time of day.
pub fn by_pattern(text: &str, pattern: &str) -> Option<String> {
    let parts = BrokenDownTime::parse(pattern, text).ok()?;
    if let Some(instant) = parts.timestamp() {
        return Some(instant.to_string());
    }
    let clock = parts.to_time().ok()?;
    // The library takes a leap second for the one before it, and `24` for the year 0024.
    let is_leap_second = clock.second() == 59 && text.contains(":60");
    let is_short = |year: i16| year < 1_000 && !text.contains(&format!("{year:04}"));
    if is_leap_second || parts.year().is_some_and(is_short) {
        return None;
    }
    if parts.year().is_none() && parts.month().is_none() && parts.day().is_none() {
        return Some(clock.to_string());
    }
    let moment = parts.to_date().ok()?.to_datetime(clock);
    match (parts.offset(), parts.iana_time_zone()) {
        (None, None) => Some(moment.to_string()),
        _ => Some(parts.to_zoned_datetime().ok()?.timestamp().to_string()),
    }
}

/// How a feed writes the numbers that are text in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Separators {
    pub decimal: Option<char>,
    pub thousands: Option<char>,
}

impl Separators {
    pub fn of(settings: &FormatSettings) -> Self {
        Self {
            decimal: settings.decimal,
            thousands: settings.thousands,
        }
    }

    /// With a full stop and no groups. `None` if a separator stands where none belongs, as it does
    /// when the two are mistaken for each other.
    pub fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        if self == Self::default() {
            return Some(text.into());
        }
        let (whole, fraction) = match text.split_once(self.decimal.unwrap_or('.')) {
            Some((whole, fraction)) => (whole, format!(".{fraction}")),
            None => (text, String::new()),
        };
        // Spreadsheets write a blank between groups as one that does not break.
        let separates = |c: char| {
            self.thousands
                .is_some_and(|it| it == c || (it.is_whitespace() && c.is_whitespace()))
        };
        let groups: Vec<&str> = whole.split(separates).collect();
        if let [first, middle @ .., last] = groups.as_slice() {
            let first = first.trim_start_matches(['-', '+']);
            // India groups by two, above the first thousand.
            let is_even =
                |size: usize| first.len() <= size && middle.iter().all(|group| group.len() == size);
            let is_grouped = first.starts_with(|c| ('1'..='9').contains(&c))
                && last.len() == 3
                && (is_even(3) || is_even(2));
            is_grouped.then_some(())?;
        }
        let whole = groups.concat();
        (!whole.contains('.')).then(|| (whole + &fraction).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_with_one_meaning_are_respelled() {
        for (text, iso) in [
            ("2024-01-01 10:00:00.25 UTC", "2024-01-01T10:00:00.25Z"),
            (
                "2024-01-01 10:00:00.000 -0800",
                "2024-01-01T10:00:00.000-0800",
            ),
            ("2024/3/05", "2024-03-05"),
            ("2024-3-5 9:05", "2024-03-05T09:05"),
            ("5 Mar 2024", "2024-03-05"),
            ("05-MAR-2024 12:30 am", "2024-03-05T00:30"),
            ("March 5, 2024 1:00:00 PM", "2024-03-05T13:00:00"),
            ("Tue, 05 Mar 2024 10:00:00 GMT", "2024-03-05T10:00:00Z"),
            ("10/Oct/2000:13:55:36 -0700", "2000-10-10T13:55:36-0700"),
        ] {
            assert_eq!(iso_moment(text), iso);
        }
        for text in [
            "03/05/2024",
            "5 Mar 24",
            "5 Mai 2024",
            "2024-01-01 10:00 CST",
            "2024/03/05 13:00 PM",
        ] {
            assert_eq!(iso_moment(text), text);
        }
    }

    #[test]
    fn a_pattern_takes_nothing_that_it_would_have_to_bend() {
        let read = by_pattern;
        assert_eq!(read("6/2/2024", "%m/%d/%Y").unwrap(), "2024-06-02T00:00:00");
        assert_eq!(
            read("1.2.2024 10:00 +0100", "%d.%m.%Y %H:%M %z").unwrap(),
            "2024-02-01T09:00:00Z"
        );
        assert_eq!(read("1:05 PM", "%I:%M %p").unwrap(), "13:05:00");
        for text in ["6/2/24", "2/30/2024", "6/2/2024 x", "20/06/2024"] {
            assert_eq!(read(text, "%m/%d/%Y"), None, "{text}");
        }
    }

    #[test]
    fn separators_stand_only_where_they_belong() {
        let german = Separators {
            decimal: Some(','),
            thousands: Some('.'),
        };
        let read = |separators: Separators, text| separators.plain(text).map(Cow::into_owned);
        assert_eq!(read(german, "-1.234.567,50").unwrap(), "-1234567.50");
        assert_eq!(read(german, "12.34.567").unwrap(), "1234567");
        for text in ["1.5", "0.123", "1234.567", ".123", "1.23,4"] {
            assert_eq!(read(german, text), None, "{text}");
        }
        assert_eq!(
            read(
                Separators {
                    thousands: None,
                    ..german
                },
                "1.234"
            ),
            None
        );
    }
}
