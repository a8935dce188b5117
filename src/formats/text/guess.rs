//! What one value of CSV or JSON looks like.

use crate::formats::value::decimal::Decimal;
use crate::formats::value::members::NON_FINITE;
use crate::formats::value::quick::{self, SAFE_DIGITS};
use crate::formats::value::spellings::{Separators, iso_moment};
use crate::formats::value::time;
use crate::model::schema::guess::{Fits, Guess};

const FLOAT: Guess = Guess::Number(Fits {
    bigint: false,
    whole: false,
    fixed: false,
    double: true,
    finite: false,
});

/// The guess for a column that has one more field.
#[inline]
pub fn with_field(so_far: Guess, field: &[u8], separators: Separators) -> Guess {
    if so_far == Guess::Text {
        return so_far;
    }
    let usual = (separators == Separators::default())
        .then(|| usual_number(field, so_far).or_else(|| usual_moment(field)));
    so_far.with(
        usual
            .flatten()
            .unwrap_or_else(|| of_field(field, separators)),
    )
}

/// Likewise for JSON.
#[inline]
pub fn with_member(so_far: Guess, json: &[u8]) -> Guess {
    let usual = match json {
        [b'"', ..] if matches!(so_far, Guess::Text | Guess::Document) => return so_far,
        [b'"', text @ .., b'"'] => usual_moment(text),
        _ => usual_number(json, so_far),
    };
    so_far.with(usual.unwrap_or_else(|| of_member(json)))
}

#[inline]
fn usual_number(text: &[u8], so_far: Guess) -> Option<Guess> {
    let (_, fraction) = quick::plain_number(text).filter(|(whole, _)| whole.len() <= 18)?;
    let is_short = text.len() <= SAFE_DIGITS;
    // The slowest question need not be asked once another value has answered it.
    let double = !matches!(so_far, Guess::Number(Fits { double: false, .. }))
        && (is_short || quick::double(text).map(|_| true)?);
    let places = fraction
        .iter()
        .rposition(|digit| *digit != b'0')
        .map_or(0, |last| last + 1);
    Some(Guess::Number(Fits {
        bigint: fraction.is_empty(),
        whole: fraction.is_empty(),
        fixed: places <= Fits::FIXED.scale.into(),
        double,
        finite: true,
    }))
}

#[inline]
fn usual_moment(text: &[u8]) -> Option<Guess> {
    let (_, has_offset) = quick::timestamp(text)?;
    Some(if has_offset {
        Guess::TimestampTz
    } else {
        Guess::Timestamp
    })
}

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
fn of_member(json: &[u8]) -> Guess {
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
    use proptest::prelude::*;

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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_usual_spellings_are_guessed_as_any_other(
            texts in prop::collection::vec(
                r"-?[0-9]{1,20}(\.[0-9]{0,17})?|2024-0[12]-[23][09] 10:00:[56]0(\.5)?(Z|\+01)?",
                1..4,
            ),
        ) {
            let mut so_far = Guess::Nothing;
            for text in texts {
                let none = Separators::default();
                let quoted = format!("\"{text}\"");
                for json in [text.as_bytes(), quoted.as_bytes()] {
                    prop_assert_eq!(with_member(so_far, json), so_far.with(of_member(json)));
                }
                let careful = so_far.with(of_field(text.as_bytes(), none));
                so_far = with_field(so_far, text.as_bytes(), none);
                prop_assert_eq!(so_far, careful);
            }
        }
    }
}
