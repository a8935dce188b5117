//! Decimal numbers as digits, so that "does it fit exactly?" involves no arithmetic that could
//! round.

use std::fmt;
use std::str::FromStr;

use crate::model::schema::types::Digits;

/// A decimal number as its sign and its digits on either side of the point.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    /// Without leading zeros, so empty below one.
    whole: String,
    /// As written: trailing zeros are kept.
    fraction: String,
}

/// Beyond any float or warehouse column, and small enough that `1e999999999` costs nothing.
const MAX_EXPONENT: i32 = 2_000;

impl Decimal {
    /// Reads `-12.50` or `1.25e-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent): (&str, i32) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, exponent.parse().ok()?),
            None => (text, 0),
        };
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = format!("{whole}{fraction}");
        let plain = (1..=MAX_EXPONENT as usize).contains(&digits.len())
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        (plain && (-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent)).then(|| {
            Self::from_digits(
                number.starts_with('-'),
                &digits,
                fraction.len() as i32 - exponent,
            )
        })
    }

    /// `unscaled` divided by ten to the power of `scale`.
    pub fn scaled(unscaled: impl fmt::Display, scale: i32) -> Self {
        let text = unscaled.to_string();
        Self::from_digits(text.starts_with('-'), text.trim_start_matches('-'), scale)
    }

    fn from_digits(negative: bool, digits: &str, scale: i32) -> Self {
        let places = scale.max(0) as usize;
        let padded = format!("{digits:0>places$}{}", "0".repeat((-scale).max(0) as usize));
        let (whole, fraction) = padded.split_at(padded.len() - places);
        Self {
            negative: negative && digits.bytes().any(|digit| digit != b'0'),
            whole: whole.trim_start_matches('0').to_owned(),
            fraction: fraction.to_owned(),
        }
    }

    fn significant_fraction(&self) -> &str {
        self.fraction.trim_end_matches('0')
    }

    /// As it is written, but for leading zeros before the point.
    pub fn digits(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    pub fn is_whole(&self) -> bool {
        self.significant_fraction().is_empty()
    }

    pub fn same_number(&self, other: &Self) -> bool {
        (self.negative, &self.whole, self.significant_fraction())
            == (other.negative, &other.whole, other.significant_fraction())
    }

    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let size = (self.whole.len(), &self.whole, self.significant_fraction()).cmp(&(
            other.whole.len(),
            &other.whole,
            other.significant_fraction(),
        ));
        other
            .negative
            .cmp(&self.negative)
            .then(if self.negative { size.reverse() } else { size })
    }

    /// The same number with exactly the column's scale, or why there is none.
    pub fn fit(&self, digits: Digits) -> Result<Self, String> {
        let scale = usize::from(digits.scale);
        let fraction = self.significant_fraction();
        if fraction.len() > scale {
            Err(format!("has more than {scale} decimal places"))
        } else if self.whole.len() > usize::from(digits.precision - digits.scale) {
            Err("is out of range".into())
        } else {
            Ok(Self {
                negative: self.negative,
                whole: self.whole.clone(),
                fraction: format!("{fraction:0<scale$}"),
            })
        }
    }

    /// The nearest number with no more than `scale` decimal places. A half goes away from zero.
    pub fn rounded(&self, scale: usize) -> Self {
        let Some((kept, dropped)) = self.fraction.split_at_checked(scale) else {
            return self.clone();
        };
        let mut digits = format!("0{}{kept}", self.whole).into_bytes();
        if dropped >= "5" {
            let last_below_nine = digits.iter().rposition(|digit| *digit < b'9').unwrap_or(0);
            digits[last_below_nine] += 1;
            digits[last_below_nine + 1..].fill(b'0');
        }
        Self::from_digits(
            self.negative,
            &String::from_utf8_lossy(&digits),
            scale as i32,
        )
    }

    /// The float that holds this very number, or that reads back as the same digits.
    pub fn as_float<F: Copy + Into<f64> + FromStr + fmt::Display>(&self) -> Option<F> {
        let nearest: F = self.to_string().parse().ok()?;
        let same = |text: String| Self::parse(&text).is_some_and(|back| back.same_number(self));
        // Writers differ in the digits that they give, so it is also spelled with as many as this
        // number has.
        let digits = format!("{}{}", self.whole, self.fraction)
            .trim_matches('0')
            .len();
        let exact: f64 = nearest.into();
        let reads_back =
            same(nearest.to_string()) || same(format!("{exact:.*e}", digits.saturating_sub(1)));
        reads_back.then_some(nearest)
    }

    /// All the digits as one integer, if it has room for them.
    pub fn unscaled(&self) -> Option<i128> {
        let mut digits = self.whole.bytes().chain(self.fraction.bytes());
        let size = digits.try_fold(0i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add(i128::from(digit - b'0'))
        })?;
        Some(if self.negative { -size } else { size })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(f, "{sign}{:0>1}{point}{}", self.whole, self.fraction)
    }
}

#[test]
fn a_half_is_rounded_away_from_zero() {
    for (number, nearest) in [
        ("2.675", "2.68"),
        ("-9.995", "-10.00"),
        ("0.0049", "0.00"),
        ("-0.001", "0.00"),
        ("7.1", "7.1"),
    ] {
        assert_eq!(
            Decimal::parse(number).unwrap().rounded(2).to_string(),
            nearest
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_come_to_plain_digits() {
        for (text, plain) in [
            ("-012.50", "-12.50"),
            ("1.25e-3", "0.00125"),
            ("+1E3", "1000"),
            (".5", "0.5"),
            ("-0.0", "0.0"),
        ] {
            assert_eq!(Decimal::parse(text).unwrap().to_string(), plain);
        }
        for text in [
            "",
            ".",
            "1,5",
            "1.2.3",
            "--1",
            "1e",
            "1e99999",
            "1e-2147483648",
            "٣",
        ] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn fitting_never_rounds() {
        let fit = |text: &str| {
            Decimal::parse(text)
                .unwrap()
                .fit(Digits {
                    precision: 4,
                    scale: 2,
                })
                .map(|fitted| fitted.unscaled())
        };
        assert_eq!(fit("-99.5000"), Ok(Some(-9_950)));
        assert!(fit("1.005").is_err() && fit("100").is_err());
    }
}
