//! One value to one column type: exactly, or not at all. The server would round without a word.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::bytes;
use super::stated;
use crate::formats::value::decimal::Decimal;
use crate::formats::value::spellings::Separators;
use crate::formats::value::time::{self, NANOS_PER_DAY};
use crate::formats::value::{Value, hex, json, literals};
use crate::model::lengths::Unit;
use crate::model::load::rules::Rules;
use crate::model::schema::engine::Engine;
use crate::model::schema::reading::Parse;
use crate::model::schema::types::{ColumnType, Digits, Precision};

/// The imperfections that are reported rather than refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    SubMicrosecond,
    Imprecise,
    Rounded,
}

/// What a conversion depends on, beside the value and the type.
#[derive(Clone, Copy)]
pub struct Conventions<'a> {
    pub unit: Unit,
    pub engine: Engine,
    /// Of text without an offset.
    pub zone: Option<&'a TimeZone>,
    pub parse: Option<&'a Parse>,
    pub separators: Separators,
    pub may_round: bool,
}

impl<'a> Conventions<'a> {
    pub fn of(rules: &'a Rules, column: usize) -> Self {
        let reading = rules.reading(column);
        Self {
            unit: rules.unit(),
            engine: rules.table.engine,
            zone: rules.text.timezone.as_ref(),
            parse: reading.and_then(|reading| reading.parse.as_ref()),
            separators: Separators::of(&rules.text),
            may_round: reading.is_some_and(|reading| reading.round)
                && !rules.columns[column].identifies,
        }
    }

    /// For a value that is not written inside a file, such as a folder's.
    pub fn outside_files(self) -> Self {
        Self {
            separators: Separators::default(),
            may_round: false,
            ..self
        }
    }
}

/// The error completes a sentence that begins with the value.
pub type Exact<T> = Result<T, String>;

/// PostgreSQL's dates, in days since 1970.
const DAYS: RangeInclusive<i128> = -2_440_588..=2_145_042_905;

fn out_of_range() -> String {
    "is out of range".into()
}

fn within(number: i128, range: RangeInclusive<i128>) -> Exact<i128> {
    if range.contains(&number) {
        Ok(number)
    } else {
        Err(out_of_range())
    }
}

/// Widths and NUL characters of a text column are left to the caller, which has policies for them.
pub fn convert<'a>(
    value: &Value<'a>,
    ty: &ColumnType,
    conventions: Conventions,
    loss: &mut Option<Loss>,
) -> Exact<Value<'a>> {
    let respelled = stated::respelled(value, ty, conventions)?;
    let value = respelled.as_ref().unwrap_or(value);
    exactly(value, ty, conventions, loss).or_else(|reason| {
        let nearest = conventions
            .may_round
            .then(|| stated::nearest(value, ty, conventions));
        let rounded = exactly(&nearest.flatten().ok_or(reason)?, ty, conventions, loss)?;
        *loss = Some(Loss::Rounded);
        Ok(rounded)
    })
}

/// The value that `text` spells, in the notation of no particular feed.
pub fn spelled<'a>(text: &Value<'a>, ty: &ColumnType) -> Option<Value<'a>> {
    let conventions = Conventions {
        unit: Unit::Chars,
        engine: Engine::Postgres,
        zone: None,
        parse: None,
        separators: Separators::default(),
        may_round: false,
    };
    exactly(text, ty, conventions, &mut None).ok()
}

fn exactly<'a>(
    value: &Value<'a>,
    ty: &ColumnType,
    conventions: Conventions,
    loss: &mut Option<Loss>,
) -> Exact<Value<'a>> {
    use ColumnType as T;
    Ok(match (value, ty) {
        (Value::Null, _) => Value::Null,
        (Value::Unclear { reason, .. }, _) => return Err((*reason).into()),
        (Value::Text(text), _) if let Some(bound) = ty.bound_type() => {
            let respell = |text: &str| {
                let converted = convert(
                    &Value::text(text),
                    &bound,
                    conventions.outside_files(),
                    loss,
                );
                let converted = converted.map_err(|reason| format!("has a bound that {reason}"))?;
                Ok(converted.to_text().unwrap_or_default().into_owned())
            };
            Value::Text(literals::with_bounds(text, respell)?.into())
        }
        (Value::Text(text), T::Varchar(_) | T::Char(_) | T::Parsed(_)) => Value::Text(text.clone()),
        (Value::Bytes(_), T::Bytea | T::Varbyte(_))
        | (Value::Boolean(_), T::Boolean)
        | (Value::Uuid(_), T::Uuid) => value.clone(),
        (Value::Bytes(bytes), T::Uuid) if bytes.len() == 16 => {
            Value::Uuid(Uuid::from_slice(bytes).map_err(|_| out_of_range())?)
        }
        (Value::Bytes(bytes), _) => {
            let text = match bytes {
                Cow::Borrowed(bytes) => str::from_utf8(bytes).map(Cow::Borrowed),
                Cow::Owned(bytes) => str::from_utf8(bytes).map(|text| Cow::Owned(text.to_owned())),
            };
            return convert(
                &Value::Text(text.map_err(|_| "is not valid UTF-8")?),
                ty,
                conventions,
                loss,
            );
        }
        (Value::Text(text), T::Bytea | T::Varbyte(_)) => {
            Value::Bytes(bytes::decode(text, conventions.parse)?.into())
        }
        (Value::Uuid(uuid), T::Bytea | T::Varbyte(_)) => {
            Value::Bytes(uuid.as_bytes().to_vec().into())
        }
        (Value::Text(text), T::Uuid) => {
            Value::Uuid(Uuid::try_parse(text).map_err(|_| "is not a UUID")?)
        }
        (Value::Text(text), T::Json | T::Jsonb | T::Super) => {
            json::check(text).map(|()| value.clone())?
        }
        (&Value::Document(text), T::Json | T::Jsonb | T::Super) => {
            json::check(text).map(|()| Value::text(text))?
        }
        (Value::Document(text), T::Array(element)) => {
            let items: Vec<&RawValue> =
                serde_json::from_str(text).map_err(|_| "is not an array")?;
            let holds_documents = matches!(**element, T::Json | T::Jsonb);
            let items = items.iter().map(|item| match Value::of_json(item.get()) {
                Value::Null => Value::Null,
                // A string stays a string there, and a number keeps its spelling in text.
                _ if holds_documents => Value::Document(item.get()),
                Value::Integer(_) | Value::Decimal(_)
                    if element.is_text() || element.is_float() =>
                {
                    Value::Document(item.get())
                }
                value => value,
            });
            Value::Text(
                array_literal(&items.collect::<Vec<Value>>(), element, conventions, loss)?.into(),
            )
        }
        (Value::Text(text), T::Array(_)) if text.starts_with('[') => {
            json::check(text)?;
            let literal = convert(&Value::Document(text), ty, conventions, loss)?;
            Value::Text(literal.to_text().unwrap_or_default().into_owned().into())
        }
        (Value::Text(text), T::Array(element)) => {
            let items =
                literals::array(text).ok_or("is not an array of one dimension, such as {1,2}")?;
            Value::Text(array_literal(&items, element, conventions, loss)?.into())
        }
        (Value::List(_) | Value::Members(_), T::Varchar(_) | T::Char(_))
        | (_, T::Json | T::Jsonb | T::Super) => match json::write(value) {
            (text, None) => Value::Text(text.into()),
            (_, Some(flaw)) => return Err(flaw),
        },
        (_, T::Varchar(_) | T::Char(_)) => {
            Value::Text(value.to_text().unwrap_or_default().into_owned().into())
        }
        (Value::List(items), T::Array(element)) => {
            Value::Text(array_literal(items, element, conventions, loss)?.into())
        }
        (Value::Integer(number @ (0 | 1)), T::Boolean) => Value::Boolean(*number == 1),
        (Value::Text(text), T::Boolean) => match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" | "y" | "yes" => Value::Boolean(true),
            "false" | "f" | "0" | "n" | "no" => Value::Boolean(false),
            _ => return Err("is not true or false".into()),
        },
        (_, T::SmallInt) => Value::Integer(within(
            integer(value, loss)?,
            i16::MIN.into()..=i16::MAX.into(),
        )?),
        (_, T::Integer) => Value::Integer(within(
            integer(value, loss)?,
            i32::MIN.into()..=i32::MAX.into(),
        )?),
        (_, T::BigInt) => Value::Integer(within(
            integer(value, loss)?,
            i64::MIN.into()..=i64::MAX.into(),
        )?),
        (_, T::Numeric(None)) => Value::Decimal(decimal(value, loss)?),
        (_, T::Numeric(Some(digits))) => Value::Decimal(decimal(value, loss)?.fit(*digits)?),
        (Value::Real(_), T::Real) | (Value::Double(_), T::Double) => value.clone(),
        (Value::Real(number), T::Double) => Value::Double((*number).into()),
        (Value::Double(number), T::Real)
            if !number.is_finite() || f64::from(*number as f32) == *number =>
        {
            Value::Real(*number as f32)
        }
        (_, T::Real) => Value::Real(float(value)?),
        (_, T::Double) => Value::Double(float(value)?),
        (Value::Text(text), T::Date | T::Timestamp(_) | T::TimestampTz(_))
            if text
                .trim_start_matches(['-', '+'])
                .eq_ignore_ascii_case("infinity") =>
        {
            return convert(
                &Value::Infinity {
                    negative: text.starts_with('-'),
                },
                ty,
                conventions,
                loss,
            );
        }
        (Value::Infinity { .. }, T::Date | T::Timestamp(_) | T::TimestampTz(_)) => {
            if !conventions.engine.has_infinite_times() {
                return Err("is no time that this warehouse holds".into());
            }
            value.clone()
        }
        (Value::Text(text), T::TimestampTz(_))
            if let Some(local) = conventions.zone.and_then(|zone| time::in_zone(text, zone)) =>
        {
            return convert(
                &Value::Timestamp {
                    nanos: local?,
                    utc: true,
                },
                ty,
                conventions,
                loss,
            );
        }
        (_, T::Date) => match instant(value)? {
            nanos if nanos % NANOS_PER_DAY == 0 => {
                Value::Date(within(nanos / NANOS_PER_DAY, DAYS)?)
            }
            _ => return Err("has a time of day, which a date would lose".into()),
        },
        (_, T::Timestamp(precision) | T::TimestampTz(precision)) => {
            let nanos = to_precision(instant(value)?, *precision, loss)?;
            let nanos = within(
                nanos,
                DAYS.start() * NANOS_PER_DAY..=i128::from(i64::MAX - 1) * 1_000,
            )?;
            Value::Timestamp {
                nanos,
                utc: matches!(ty, T::TimestampTz(_)),
            }
        }
        (Value::Time(nanos), T::Time(precision)) => Value::Time(within(
            to_precision(*nanos, *precision, loss)?,
            0..=NANOS_PER_DAY,
        )?),
        (Value::Text(text), T::Time(_)) => {
            return convert(
                &Value::Time(time::parse_time(text).ok_or("is not a time such as 13:45:00")?),
                ty,
                conventions,
                loss,
            );
        }
        // fastparquet stores a length of time as a time of day.
        (&Value::Time(nanos), T::Interval) => {
            return exactly(
                &Value::Interval {
                    months: 0,
                    days: 0,
                    nanos,
                },
                ty,
                conventions,
                loss,
            );
        }
        (Value::Text(text), T::Interval) => {
            let interval = literals::interval(text)
                .ok_or("is not an interval such as 1 day 02:00:00 or P1DT2H")?;
            return convert(&interval, ty, conventions, loss);
        }
        (
            &Value::Interval {
                months,
                days,
                nanos,
            },
            T::Interval,
        ) => {
            for part in [months, days] {
                within(part.into(), i32::MIN.into()..=i32::MAX.into())?;
            }
            Value::Interval {
                months,
                days,
                nanos: within(
                    to_precision(nanos, 6, loss)?,
                    i64::MIN.into()..=i64::MAX.into(),
                )?,
            }
        }
        _ => return Err(format!("cannot become {ty}")),
    })
}

fn integer(value: &Value, loss: &mut Option<Loss>) -> Exact<i128> {
    let not_whole = || "is not a whole number".to_owned();
    let from_float = |number: f64, loss: &mut Option<Loss>| {
        note_imprecision(value, loss);
        // The cast saturates, far beyond any column's range.
        if number.fract() == 0.0 {
            Ok(number as i128)
        } else {
            Err(not_whole())
        }
    };
    match value {
        Value::Integer(number) => Ok(*number),
        Value::Boolean(truth) => Ok((*truth).into()),
        Value::Text(text) if let Ok(number) = text.parse() => Ok(number),
        Value::Real(number) => from_float((*number).into(), loss),
        Value::Double(number) => from_float(*number, loss),
        _ => match decimal(value, loss)? {
            number if number.is_whole() => number
                .fit(Digits {
                    precision: 38,
                    scale: 0,
                })?
                .unscaled()
                .ok_or_else(out_of_range),
            _ => Err(not_whole()),
        },
    }
}

/// Past these sizes a float skips whole numbers, so the writer may already have lost digits.
fn note_imprecision(value: &Value, loss: &mut Option<Loss>) {
    if matches!(value, Value::Double(number) if number.abs() > 2f64.powi(53))
        || matches!(value, Value::Real(number) if number.abs() > 2f32.powi(24))
    {
        *loss = Some(Loss::Imprecise);
    }
}

/// A float stands for its shortest spelling: 0.1, and not 0.1000000000000000055.
pub fn decimal(value: &Value, loss: &mut Option<Loss>) -> Exact<Decimal> {
    note_imprecision(value, loss);
    let parsed = match value {
        Value::Decimal(number) => Some(number.clone()),
        Value::Integer(number) => Some(Decimal::scaled(number, 0)),
        Value::Real(_) | Value::Double(_) | Value::Text(_) | Value::Document(_) => {
            value.to_text().and_then(|text| Decimal::parse(&text))
        }
        _ => None,
    };
    parsed.ok_or_else(|| "is not a number".into())
}

/// Exact if the float holds the very number, or reads back as the same digits.
fn float<F: Copy + Into<f64> + std::str::FromStr + std::fmt::Display>(value: &Value) -> Exact<F> {
    if let Value::Text(text) = value
        && text.ends_with(char::is_alphabetic)
    {
        return text.parse().map_err(|_| "is not a number".into());
    }
    let number: F = decimal(value, &mut None)?
        .as_float()
        .ok_or("has more digits than the column's float can hold")?;
    match value {
        // A decimal has no negative zero.
        Value::Text(_) | Value::Document(_) if number.into() == 0.0 => value
            .to_text()
            .unwrap_or_default()
            .parse()
            .map_err(|_| out_of_range()),
        _ => Ok(number),
    }
}

pub fn instant(value: &Value) -> Exact<i128> {
    match value {
        Value::Timestamp { nanos, .. } => Ok(*nanos),
        Value::Date(days) => Ok(days * NANOS_PER_DAY),
        Value::Text(text) => time::parse_timestamp(text)
            .ok_or_else(|| "is not an ISO 8601 date or time, such as 2024-02-29 13:45:00".into()),
        _ => Err("is not a date or a time".into()),
    }
}

fn to_precision(nanos: i128, precision: Precision, loss: &mut Option<Loss>) -> Exact<i128> {
    let whole_micros = nanos - nanos.rem_euclid(1_000);
    if whole_micros % 10i128.pow(9 - u32::from(precision)) != 0 {
        return Err(format!("has more than {precision} digits after the second"));
    }
    if whole_micros != nanos {
        *loss = Some(Loss::SubMicrosecond);
    }
    Ok(whole_micros)
}

/// The server parses the literal, and would cut or round its elements; so each is converted here
/// first.
fn array_literal(
    items: &[Value],
    element: &ColumnType,
    conventions: Conventions,
    loss: &mut Option<Loss>,
) -> Exact<String> {
    let mut literals: Vec<String> = Vec::with_capacity(items.len());
    for item in items {
        let converted = convert(item, element, conventions, loss)
            .map_err(|reason| format!("has an element that {reason}"))?;
        let text = if let Value::Bytes(bytes) = &converted {
            Some(hex(bytes).into())
        } else {
            converted.to_text()
        };
        literals.push(match text {
            None => "NULL".into(),
            Some(text)
                if element
                    .limit()
                    .is_some_and(|limit| conventions.unit.length(&text) > limit.into()) =>
            {
                return Err(format!("has an element too long for {element}"));
            }
            Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        });
    }
    Ok(format!("{{{}}}", literals.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to(value: Value, ty: &str) -> Exact<String> {
        let conventions = Conventions {
            unit: Unit::Chars,
            engine: Engine::Postgres,
            zone: None,
            parse: None,
            separators: Separators::default(),
            may_round: false,
        };
        convert(&value, &ColumnType::parse(ty), conventions, &mut None)
            .map(|value| value.to_text().unwrap().into_owned())
    }

    #[test]
    fn exact_conversions_are_made() {
        for (value, ty, expected) in [
            (Value::text("02"), "smallint", "2"),
            (Value::Double(0.1), "numeric(3,2)", "0.10"),
            (Value::Double(0.1), "real", "0.1"),
            (
                Value::Integer(1 << 60),
                "double precision",
                "1.152921504606847e18",
            ),
            (
                Value::Decimal(Decimal::scaled(1_500, 3)),
                "double precision",
                "1.5",
            ),
            (
                Value::Double(-(2f64.powi(63))),
                "bigint",
                "-9223372036854775808",
            ),
            (
                Value::text("2024-02-29"),
                "timestamptz",
                "2024-02-29T00:00:00Z",
            ),
            (Value::Bytes(b"hey".into()), "text", "hey"),
            (
                Value::List(vec![Value::text("a\"b"), Value::Null]),
                "text[]",
                r#"{"a\"b",NULL}"#,
            ),
        ] {
            assert_eq!(to(value, ty).as_deref(), Ok(expected), "{ty}");
        }
    }

    #[test]
    fn whatever_the_server_would_round_or_guess_is_refused() {
        for (value, ty) in [
            (Value::Double(1.005), "numeric(5,2)"),
            (Value::text("1.9"), "integer"),
            (Value::text(""), "integer"),
            (Value::Integer((1 << 53) + 1), "double precision"),
            (Value::Double(0.123_456_789_012), "real"),
            (Value::Double(1e300), "real"),
            (Value::Double(f64::INFINITY), "bigint"),
            (Value::Double(f64::NAN), "numeric"),
            (Value::Integer(40_000), "smallint"),
            (Value::Integer(2), "boolean"),
            (Value::Integer(1_700_000_000), "timestamp"),
            (
                Value::Timestamp {
                    nanos: 1_000_000,
                    utc: true,
                },
                "timestamptz(0)",
            ),
            (
                Value::Timestamp {
                    nanos: 1_000,
                    utc: true,
                },
                "date",
            ),
            (Value::List(vec![Value::text("abc")]), "varchar(2)[]"),
            (Value::Bytes(b"\xff".into()), "text"),
        ] {
            assert!(to(value.clone(), ty).is_err(), "{value:?} as {ty}");
        }
    }
}
