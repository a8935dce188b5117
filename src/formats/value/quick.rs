//! Reading the commonest spellings of numbers and times without building anything. Each function
//! gives `None` for whatever it is not sure of, and the careful reading then decides.

use super::time::NANOS_PER_SECOND;

/// A float holds any number of this many digits.
pub const SAFE_DIGITS: usize = 15;

/// Of at most 18 digits, which cannot overflow.
#[inline]
fn digits(text: &[u8]) -> Option<i64> {
    let add = |sum: i64, byte: &u8| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + i64::from(byte - b'0'))
    };
    (1..=18)
        .contains(&text.len())
        .then(|| text.iter().try_fold(0, add))?
}

#[inline]
pub fn integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'-', unsigned @ ..] => digits(unsigned).map(|number| -number),
        _ => digits(text),
    }
}

/// How many digits `text` begins with. Eight are looked at in one step.
#[inline]
fn leading_digits(text: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (nth, word) in words.iter().enumerate() {
        // A digit becomes 0 to 9, and only those stay below 128 when 118 is added.
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        let others = (values | ((values & (ONES * 0x7f)) + ONES * 118)) & (ONES * 0x80);
        if others != 0 {
            return 8 * nth + others.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// For text that begins with a number such as `-12.50`: the digits before and after any point, and
/// the number's length.
#[inline]
pub fn number_at(text: &[u8]) -> Option<(&[u8], &[u8], usize)> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, fraction, rest) = match unsigned.split_at(leading_digits(unsigned)) {
        ([] | [b'0', _, ..], _) => return None,
        (whole, [b'.', after @ ..]) if let places @ 1.. = leading_digits(after) => {
            (whole, &after[..places], &after[places..])
        }
        (whole, rest) => (whole, &[][..], rest),
    };
    Some((whole, fraction, text.len() - rest.len()))
}

/// The digits of text that is only such a number.
#[inline]
pub fn plain_number(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (whole, fraction, length) = number_at(text)?;
    (length == text.len()).then_some((whole, fraction))
}

/// The float that reads back as the same digits.
#[inline]
pub fn double(text: &[u8]) -> Option<f64> {
    let (whole, fraction) = plain_number(text)?;
    let number: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    let is_safe = whole.len() + fraction.len() <= SAFE_DIGITS;
    (is_safe || (number.is_finite() && ryu::Buffer::new().format_finite(number).as_bytes() == text))
        .then_some(number)
}

/// Such as `2024-02-29 13:45:00.5+01:00`: nanoseconds since 1970, and whether it has an offset.
#[inline]
pub fn timestamp(text: &[u8]) -> Option<(i128, bool)> {
    let (
        start @ [
            _,
            _,
            _,
            _,
            b'-',
            _,
            _,
            b'-',
            _,
            _,
            b' ' | b'T',
            _,
            _,
            b':',
            _,
            _,
            b':',
            _,
            _,
        ],
        mut rest,
    ) = text.split_first_chunk::<19>()?
    else {
        return None;
    };
    let part = |at: usize, below: i64| digits(&start[at..at + 2]).filter(|number| *number < below);
    let date = jiff::civil::Date::new(
        digits(&start[..4])? as i16,
        part(5, 13)? as i8,
        part(8, 32)? as i8,
    )
    .ok()?;
    let mut seconds = date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()
        + part(11, 24)? * 3_600
        + part(14, 60)? * 60
        + part(17, 60)?;
    let mut nanos = 0;
    if let [b'.', after @ ..] = rest {
        let places = after
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        nanos = digits(&after[..places])? * 10i64.pow(9u32.checked_sub(places as u32)?);
        rest = &after[places..];
    }
    let (sign, hours, minutes) = match rest {
        [] | [b'Z'] => (b'+', *b"00", *b"00"),
        &[sign @ (b'+' | b'-'), a, b] => (sign, [a, b], *b"00"),
        &[sign @ (b'+' | b'-'), a, b, b':', c, d] | &[sign @ (b'+' | b'-'), a, b, c, d] => {
            (sign, [a, b], [c, d])
        }
        _ => return None,
    };
    let offset = digits(&hours).filter(|hours| *hours < 24)? * 3_600
        + digits(&minutes).filter(|minutes| *minutes < 60)? * 60;
    seconds += if sign == b'-' { offset } else { -offset };
    Some((
        i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos),
        !rest.is_empty(),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::decimal::Decimal;
    use super::super::time::parse_timestamp;
    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_are_read_as_the_careful_way_reads_them(
            written in "-?[0-9]{0,20}(\\.[0-9]{0,18})?",
            float in -1e6f64..1e6,
        ) {
            for text in [written, float.to_string()] {
                if let Some(number) = integer(text.as_bytes()) {
                    prop_assert_eq!(text.parse(), Ok(number));
                }
                if let Some(number) = double(text.as_bytes()) {
                    prop_assert_eq!(Decimal::parse(&text).unwrap().as_float(), Some(number));
                }
            }
            prop_assert_eq!(double(b"0.30000000000000004"), Some(0.1 + 0.2));
        }

        #[test]
        fn times_are_read_as_the_careful_way_reads_them(
            day in "[0-2][0-9]{3}-(0[0-9]|1[0-3])-[0-3][0-9][ T]",
            clock in "[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\\.[0-9]{0,10})?",
            offset in "|Z|[+-][0-2][0-9](:?[0-6][0-9])?",
        ) {
            let text = format!("{day}{clock}{offset}");
            if let Some((nanos, has_offset)) = timestamp(text.as_bytes()) {
                prop_assert_eq!(parse_timestamp(&text), Some(nanos));
                prop_assert_eq!(has_offset, !offset.is_empty());
            }
            prop_assert_eq!(timestamp(b"1970-01-01 01:00:01+01"), Some((NANOS_PER_SECOND, true)));
        }
    }
}
