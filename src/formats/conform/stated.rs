//! A value read as the schema file states, with `parse`, `decimal` and `thousands`, and changed as
//! it allows, with `round`.

use super::convert::{Conventions, Exact, decimal, instant};
use crate::formats::value::Value;
use crate::formats::value::spellings::{self, Separators};
use crate::formats::value::time::{self, NANOS_PER_SECOND};
use crate::model::schema::reading::Parse;
use crate::model::schema::types::{ColumnType, Digits};

const SERIAL_OF_1970: i128 = 25_569;

/// `value` in the spelling that needs no setting. `None` if it has that already.
pub fn respelled(
    value: &Value,
    ty: &ColumnType,
    conventions: Conventions,
) -> Exact<Option<Value<'static>>> {
    let is_written = matches!(
        value,
        Value::Text(_) | Value::Integer(_) | Value::Decimal(_) | Value::Double(_) | Value::Real(_)
    );
    match (conventions.parse, value) {
        (Some(parse), _) if is_written && !matches!(ty, ColumnType::Array(_)) => {
            parsed(value, ty, parse)
        }
        (_, Value::Text(text))
            if ty.is_number() && conventions.separators != Separators::default() =>
        {
            let plain = conventions
                .separators
                .plain(text)
                .ok_or("is not a number with the stated `decimal` and `thousands`")?;
            Ok(Some(Value::Text(plain.into_owned().into())))
        }
        _ => Ok(None),
    }
}

pub fn parsed(value: &Value, ty: &ColumnType, parse: &Parse) -> Exact<Option<Value<'static>>> {
    let text = value.to_text().unwrap_or_default();
    match parse {
        Parse::Epoch(unit) => {
            let Ok(count) = decimal(value, &mut None) else {
                return Ok(None);
            };
            let billionths = count
                .fit(Digits {
                    precision: 29,
                    scale: 9,
                })?
                .unscaled();
            let scaled = billionths
                .and_then(|count| count.checked_mul((*unit).into()))
                .ok_or("is out of range")?;
            let nanos = scaled.div_euclid(NANOS_PER_SECOND);
            if matches!(ty, ColumnType::Time(_)) {
                return Ok(Some(Value::Time(nanos)));
            }
            // A count in a finer unit than the stated one would pass for a far future.
            if !(-62_135_596_800..253_402_300_800).contains(&(nanos / NANOS_PER_SECOND)) {
                return Err(format!(
                    "is no year from 1 to 9999 as {}",
                    String::from(parse.clone())
                ));
            }
            Ok(Some(Value::Timestamp { nanos, utc: true }))
        }
        Parse::Serial => match text.parse::<i32>() {
            // Below that, a spreadsheet counts a 29 February 1900.
            Ok(serial @ 61..) => Ok(Some(Value::Date(i128::from(serial) - SERIAL_OF_1970))),
            _ if decimal(value, &mut None).is_ok() => {
                Err("is no whole day after February 1900".into())
            }
            _ => Ok(None),
        },
        Parse::Pattern(pattern) => match spellings::by_pattern(&text, pattern) {
            Some(iso) => Ok(Some(Value::Text(iso.into()))),
            // A feed's newer files, and its folders, may have ISO 8601. A pattern that begins with
            // the year could be mistaken for it.
            None if !pattern.starts_with("%Y")
                && text.contains('-')
                && time::parse_timestamp(&text).is_some() =>
            {
                Ok(None)
            }
            None if text.trim_start_matches('-') == "infinity" => Ok(None),
            None => Err(format!("does not fit `parse: {pattern}`")),
        },
        Parse::Hex | Parse::Base64 | Parse::Text => Ok(None),
    }
}

/// The nearest value that has no more digits than the column holds.
pub fn nearest(value: &Value, ty: &ColumnType, conventions: Conventions) -> Option<Value<'static>> {
    let number = || decimal(value, &mut None).ok();
    let to_digits = |nanos: i128, precision: u8| {
        let step = 10i128.pow(9 - u32::from(precision));
        (nanos + step / 2).div_euclid(step) * step
    };
    Some(match ty {
        ColumnType::Numeric(Some(digits)) => Value::Decimal(number()?.rounded(digits.scale.into())),
        _ if ty.is_whole_number() => Value::Decimal(number()?.rounded(0)),
        ColumnType::Real => Value::Real(
            number()?
                .to_string()
                .parse()
                .ok()
                .filter(|it: &f32| it.is_finite())?,
        ),
        ColumnType::Double => Value::Double(
            number()?
                .to_string()
                .parse()
                .ok()
                .filter(|it: &f64| it.is_finite())?,
        ),
        ColumnType::Timestamp(precision) | ColumnType::TimestampTz(precision) => {
            let local = match (value, conventions.zone, ty) {
                (Value::Text(text), Some(zone), ColumnType::TimestampTz(_)) => {
                    time::in_zone(text, zone)
                }
                _ => None,
            };
            Value::Timestamp {
                nanos: to_digits(local.unwrap_or_else(|| instant(value)).ok()?, *precision),
                utc: true,
            }
        }
        ColumnType::Time(precision) => {
            Value::Time(to_digits(time::parse_time(&value.to_text()?)?, *precision))
        }
        _ => return None,
    })
}
