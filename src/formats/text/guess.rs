//! What one value of CSV or JSON looks like.

use crate::formats::value::decimal::Decimal;
use crate::formats::value::members::NON_FINITE;
use crate::formats::value::spellings::{Separators, iso_moment};
use crate::formats::value::time;
use crate::model::schema::guess::{Fits, Guess};

/// A float holds any number of this many digits.
const SAFE_DIGITS: usize = 15;

const FLOAT: Guess = Guess::Number(Fits {
    bigint: false,
    whole: false,
    fixed: false,
    double: true,
    finite: false,
});

pub fn of_field(field: &[u8], separators: Separators) -> Guess {
    match str::from_utf8(field).map(str::trim) {
        Ok("") if field.is_empty() => Guess::Nothing,
        Ok(text) if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
            Guess::Boolean
        }
        Ok(text) if NON_FINITE.contains(&text) || ["nan", "inf", "-inf"].contains(&text) => FLOAT,
        Ok(text) => separators
            .plain(text)
            .and_then(|plain| number(&plain))
            .unwrap_or_else(|| moment(text)),
        Err(_) => Guess::Text,
    }
}

/// What JSON writes as a string stays text, however like a number it looks.
pub fn of_member(json: &[u8]) -> Guess {
    match (json.first(), str::from_utf8(json)) {
        (Some(b'{' | b'['), _) => Guess::Document,
        (Some(b't' | b'f'), _) => Guess::Boolean,
        (Some(b'"'), Ok(text)) => moment(&text[1..text.len() - 1]),
        (_, Ok(text)) if NON_FINITE.contains(&text) => FLOAT,
        (_, text) => text.ok().and_then(number).unwrap_or(Guess::Text),
    }
}

/// `0870` and `+4930` are codes, which a number would not give back.
fn number(text: &str) -> Option<Guess> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !matches!(
        unsigned.as_bytes(),
        [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]
    ) {
        return None;
    }
    let is_short = unsigned.len() <= SAFE_DIGITS && !unsigned.contains(['e', 'E']);
    if is_short && text.parse::<i64>().is_ok() {
        return Some(Guess::Number(Fits {
            double: true,
            ..Fits::BIGINT
        }));
    }
    // `12e34` is far more often a piece of a hash than a number; writers put a point or a sign in
    // theirs.
    let number = Decimal::parse(text)
        .filter(|_| !unsigned.contains(['e', 'E']) || unsigned.contains(['.', '+', '-']))?;
    Some(Guess::Number(Fits {
        bigint: text.parse::<i64>().is_ok(),
        whole: unsigned.bytes().all(|byte| byte.is_ascii_digit())
            && number.fit(Fits::WHOLE).is_ok(),
        fixed: number.fit(Fits::FIXED).is_ok(),
        double: is_short || number.as_float::<f64>().is_some(),
        finite: true,
    }))
}

fn moment(text: &str) -> Guess {
    let text = &*iso_moment(text);
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..]
            if time::parse_timestamp(text).is_some() =>
        {
            match clock {
                [] => Guess::Date,
                _ if clock.iter().any(|byte| b"Zz+-".contains(byte)) => Guess::TimestampTz,
                _ => Guess::Timestamp,
            }
        }
        _ => Guess::Text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_of_a_type_only_if_every_value_reads_back() {
        for (values, expected) in [
            (&["1360", "0870"][..], "string"),
            (&["1", "", "-2"], "integer"),
            (&["1", "1.50", "1e-3"], "number"),
            (&["12e34"], "string"),
            (&["TRUE", "false"], "boolean"),
            (&["2024-02-29", "2024-02-29 10:00:00"], "timestamp"),
            (&["2024-02-29T10:00:00+01:00"], "timestamptz"),
            (&["2024-02-30"], "string"),
            (&["01/02/2024"], "string"),
        ] {
            let guess = values
                .iter()
                .map(|value| of_field(value.as_bytes(), Separators::default()))
                .fold(Guess::Nothing, Guess::with);
            assert_eq!(guess.to_string(), expected, "{values:?}");
        }
    }
}
