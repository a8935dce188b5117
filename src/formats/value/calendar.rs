//! Spark's hybrid calendar. Before version 3, and since then on request, it counts days before 15
//! October 1582 by the Julian calendar, so that the number that it stores for 0001-01-01 is another
//! day's in everyone else's.

use super::Value;
use super::time::{self, NANOS_PER_DAY};

/// 1582-10-15, in days since 1970.
const FIRST_GREGORIAN_DAY: i128 = -141_427;
/// 1900-01-01. Before it, Java's old and new libraries disagree about every time zone but UTC.
const FIRST_AGREED_DAY: i128 = -25_567;
/// 0000-03-01 of the Julian calendar. From there on, a leap day is the last of its year.
const JULIAN_ORIGIN: i128 = -719_470;
const GREGORIAN_ORIGIN: i128 = -719_468;

/// The day with the same year, month and day. `None` for a 29 February that only the Julian
/// calendar has.
fn rebased(day: i128) -> Option<i128> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    let year = (4 * (day - JULIAN_ORIGIN) + 3).div_euclid(1_461);
    let day_of_year = day - JULIAN_ORIGIN - (1_461 * year).div_euclid(4);
    let start =
        |year: i128| 365 * year + year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (start(year) + day_of_year < start(year + 1))
        .then(|| GREGORIAN_ORIGIN + start(year) + day_of_year)
}

/// Whether a reader that knows nothing of the hybrid calendar could get this time wrong.
pub fn is_early(nanos: i128) -> bool {
    nanos < FIRST_AGREED_DAY * NANOS_PER_DAY
}

/// What Spark meant by a value. `in_utc` says that the writer's time zone is known to be UTC.
pub fn from_hybrid(value: Value<'_>, in_utc: bool) -> Value<'_> {
    let no_such_day = "is a 29 February that only the Julian calendar has";
    match value {
        Value::Date(day) => rebased(day).map_or_else(
            || Value::unclear(time::date_text(day), no_such_day),
            Value::Date,
        ),
        Value::Timestamp { nanos, utc } if is_early(nanos) && !in_utc => Value::unclear(
            time::timestamp_text(nanos, utc),
            "is before 1900 in Spark's old calendar, where it depends on the writer's time zone \
             (have it written with the rebase modes set to CORRECTED)",
        ),
        Value::Timestamp { nanos, utc } => match rebased(nanos.div_euclid(NANOS_PER_DAY)) {
            Some(day) => Value::Timestamp {
                nanos: day * NANOS_PER_DAY + nanos.rem_euclid(NANOS_PER_DAY),
                utc,
            },
            None => Value::unclear(time::timestamp_text(nanos, utc), no_such_day),
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_julian_day_keeps_its_name() {
        let named = |day: i128| rebased(day).map(time::date_text);
        assert_eq!(named(-719_164).as_deref(), Some("0001-01-01"));
        assert_eq!(named(-354_280).as_deref(), Some("1000-01-01"));
        assert_eq!(named(-354_280 + 59), None);
        assert_eq!(named(-354_280 + 60).as_deref(), Some("1000-03-01"));
        assert_eq!(named(-141_428).as_deref(), Some("1582-10-04"));
        assert_eq!(named(-141_427).as_deref(), Some("1582-10-15"));
    }
}
