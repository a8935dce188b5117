//! Values as PostgreSQL writes them in text: bytes, arrays, ranges and intervals.

use super::Value;
use super::time::{self, NANOS_PER_SECOND};

/// Pairs of hex digits, without a prefix.
pub fn hex_bytes(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else {
        return None;
    };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs
        .iter()
        .map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8))
        .collect()
}

/// The elements of `{a,"b c",NULL}`. `None` for anything else, arrays of arrays included.
pub fn array(text: &str) -> Option<Vec<Value<'static>>> {
    let mut rest = text.strip_prefix('{')?.strip_suffix('}')?.trim_ascii();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        let (element, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted_element(quoted)?,
            None => plain_element(rest)?,
        };
        elements.push(element);
        rest = match after.trim_ascii_start() {
            "" => "",
            more => {
                Some(more.strip_prefix(',')?.trim_ascii_start()).filter(|next| !next.is_empty())?
            }
        };
    }
    Some(elements)
}

fn quoted_element(text: &str) -> Option<(Value<'static>, &str)> {
    let mut element = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((Value::Text(element.into()), chars.as_str())),
            '\\' => element.push(chars.next()?),
            other => element.push(other),
        }
    }
}

fn plain_element(text: &str) -> Option<(Value<'static>, &str)> {
    let (element, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
    match element.trim_ascii() {
        null if null.eq_ignore_ascii_case("null") => Some((Value::Null, rest)),
        odd if odd.is_empty() || odd.contains(['{', '}', '"', '\\']) => None,
        element => Some((Value::Text(element.to_owned().into()), rest)),
    }
}

/// A range such as `[1,5)`, or several in braces, with each bound respelled. The server judges the
/// rest, but would guess at a bound's date and round its time.
pub fn with_bounds(
    text: &str,
    mut respell: impl FnMut(&str) -> Result<String, String>,
) -> Result<String, String> {
    let mut literal = String::new();
    for piece in text.split_inclusive(['[', '(', ',', ')', ']']) {
        let (bound, end) = piece.split_at(piece.trim_end_matches([',', ')', ']']).len());
        match bound.trim().trim_matches('"') {
            bound if bound.is_empty() || end.is_empty() => literal += piece.trim(),
            bound => literal += &format!("\"{}\"{end}", respell(bound)?),
        }
    }
    Ok(literal)
}

/// `1 year 2 mons -3 days +04:05:06.5`, or ISO 8601's `P1DT2H`.
pub fn interval(text: &str) -> Option<Value<'static>> {
    if text.trim_start_matches(['-', '+']).starts_with('P') {
        let span = jiff::fmt::temporal::SpanParser::new()
            .parse_span(text)
            .ok()?;
        let clock = span.years(0).months(0).weeks(0).days(0);
        return Some(Value::Interval {
            months: i64::from(span.get_years()) * 12 + i64::from(span.get_months()),
            days: i64::from(span.get_weeks()) * 7 + i64::from(span.get_days()),
            nanos: jiff::SignedDuration::try_from(clock).ok()?.as_nanos(),
        });
    }
    let mut months: i64 = 0;
    let mut days: i64 = 0;
    let mut words = text.split(' ');
    while let Some(word) = words.next() {
        if word.contains(':') {
            let nanos = clock(word).filter(|_| words.next().is_none())?;
            return Some(Value::Interval {
                months,
                days,
                nanos,
            });
        }
        let amount = i64::from(word.parse::<i32>().ok()?);
        match words.next()?.trim_end_matches('s') {
            "year" => months += amount * 12,
            "mon" | "month" => months += amount,
            "day" => days += amount,
            _ => return None,
        }
    }
    Some(Value::Interval {
        months,
        days,
        nanos: 0,
    })
}

/// Hours without limit, minutes and seconds. Two fields alone could be either pair.
fn clock(text: &str) -> Option<i128> {
    let (hours, rest) = text
        .strip_prefix(['-', '+'])
        .unwrap_or(text)
        .split_once(':')?;
    let hours = hours.parse::<u64>().ok().filter(|_| rest.contains(':'))?;
    let length =
        i128::from(hours) * 3_600 * NANOS_PER_SECOND + time::parse_time(&format!("00:{rest}"))?;
    Some(if text.starts_with('-') {
        -length
    } else {
        length
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_flat_arrays_are_read() {
        let read = |text: &str| {
            array(text).map(|items| Value::List(items).to_text().unwrap().into_owned())
        };
        assert_eq!(
            read(r#"{a b, "c,\"" ,NULL,"NULL"}"#).as_deref(),
            Some(r#"["a b","c,\"",null,"NULL"]"#)
        );
        for text in [
            "{a,}",
            "{,a}",
            "{{1},{2}}",
            "[0:1]={1,2}",
            r#"{"a"b}"#,
            r#"{"a}"#,
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn intervals_keep_the_sign_of_each_part() {
        let read = |text: &str| interval(text).map(|value| value.to_text().unwrap().into_owned());
        assert_eq!(
            read("-1 years +2 mons -3 days +100:05:06.5").as_deref(),
            Some("-10 mons -3 days 100:05:06.5")
        );
        assert_eq!(read("P1W1DT2H").as_deref(), Some("0 mons 8 days 02:00:00"));
        for text in ["", "3", "1:30", "1.5 days", "1 fortnight"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
