//! One cell of a batch, whatever its Arrow type, without loss.

pub mod calendar;
pub mod decimal;
pub mod json;
pub mod literals;
pub mod members;
pub mod quick;
pub mod spellings;
pub mod time;

use std::borrow::Cow;
use std::fmt::{Display, LowerExp, Write};

use arrow_array::cast::AsArray;
use arrow_array::{Array, types as arrow};
use arrow_schema::{DataType, TimeUnit};
use uuid::Uuid;

use self::decimal::Decimal;
use crate::model::schema::engine::Engine;
use crate::model::schema::source_type::{Coding, SourceType};

/// Times are in nanoseconds, in a type wide enough that no unit overflows on the way.
#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Real(f32),
    Double(f64),
    Decimal(Decimal),
    Text(Cow<'a, str>),
    /// Binary data, or text that is not UTF-8.
    Bytes(Cow<'a, [u8]>),
    Uuid(Uuid),
    /// Days since 1970.
    Date(i128),
    Time(i128),
    Timestamp {
        nanos: i128,
        utc: bool,
    },
    Interval {
        months: i64,
        days: i64,
        nanos: i128,
    },
    /// Later, or earlier, than every date and time.
    Infinity {
        negative: bool,
    },
    /// What is stored does not say which value is meant. The reason completes a sentence that
    /// begins with it.
    Unclear {
        shown: String,
        reason: &'static str,
    },
    List(Vec<Value<'a>>),
    /// An object or an array, as JSON text.
    Document(&'a str),
    /// A struct or a map.
    Members(Vec<(Value<'a>, Value<'a>)>),
}

pub fn nanos(count: impl Into<i128>, unit: &TimeUnit) -> i128 {
    count.into()
        * match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }
}

impl<'a> Value<'a> {
    /// `array` and `ty` must be a column and its type as one of this module's readers gave them.
    pub fn read(array: &'a dyn Array, ty: &'a SourceType, row: usize) -> Self {
        macro_rules! at {
            ($arrow:ident) => {
                array.as_primitive::<arrow::$arrow>().value(row)
            };
        }
        if array.is_null(row) {
            return Self::Null;
        }
        match (array.data_type(), ty) {
            (DataType::Null, _) => Self::Null,
            (_, SourceType::Unknown(name)) => {
                Self::unclear(format!("({name})"), "cannot be decoded")
            }
            (_, SourceType::Coded(Coding::HybridCalendar { in_utc }, stored)) => {
                calendar::from_hybrid(Self::read(array, stored, row), *in_utc)
            }
            (
                _,
                SourceType::Coded(Coding::RangeIndex | Coding::RowNumber | Coding::Index, stored),
            ) => Self::read(array, stored, row),
            (_, SourceType::Coded(Coding::Spelled, stored)) => {
                let text = Self::read(array, &SourceType::Text, row);
                // What is no such value stays text, and the column that gets it says why.
                super::conform::spelled(&text, &stored.holding(Engine::Postgres)).unwrap_or(text)
            }
            (DataType::BinaryView, _) => Self::from_bytes(array.as_binary_view().value(row), ty),
            (DataType::FixedSizeBinary(_), _) => {
                Self::from_bytes(array.as_fixed_size_binary().value(row), ty)
            }
            (DataType::Boolean, _) => Self::Boolean(array.as_boolean().value(row)),
            (DataType::Int8, _) => Self::Integer(at!(Int8Type).into()),
            (DataType::Int16, _) => Self::Integer(at!(Int16Type).into()),
            (DataType::Int32, _) => Self::Integer(at!(Int32Type).into()),
            (DataType::Int64, _) => Self::Integer(at!(Int64Type).into()),
            (DataType::UInt8, _) => Self::Integer(at!(UInt8Type).into()),
            (DataType::UInt16, _) => Self::Integer(at!(UInt16Type).into()),
            (DataType::UInt32, _) => Self::Integer(at!(UInt32Type).into()),
            (DataType::UInt64, _) => Self::Integer(at!(UInt64Type).into()),
            (DataType::Float16, _) => Self::Real(at!(Float16Type).to_f32()),
            (DataType::Float32, _) => Self::Real(at!(Float32Type)),
            (DataType::Float64, _) => Self::Double(at!(Float64Type)),
            (DataType::Decimal128(_, scale), _) => {
                Self::Decimal(Decimal::scaled(at!(Decimal128Type), (*scale).into()))
            }
            (DataType::Decimal256(_, scale), _) => {
                Self::Decimal(Decimal::scaled(at!(Decimal256Type), (*scale).into()))
            }
            (DataType::Date32, _) => match at!(Date32Type) {
                extreme if extreme.unsigned_abs() >= i32::MAX as u32 => Self::Infinity {
                    negative: extreme < 0,
                },
                days => Self::Date(days.into()),
            },
            (DataType::Date64, _) => Self::Timestamp {
                nanos: nanos(at!(Date64Type), &TimeUnit::Millisecond),
                utc: false,
            },
            (DataType::Time32(unit @ TimeUnit::Second), _) => {
                Self::Time(nanos(at!(Time32SecondType), unit))
            }
            (DataType::Time32(unit), _) => Self::Time(nanos(at!(Time32MillisecondType), unit)),
            (DataType::Time64(unit @ TimeUnit::Microsecond), _) => {
                Self::Time(nanos(at!(Time64MicrosecondType), unit))
            }
            (DataType::Time64(unit), _) => Self::Time(nanos(at!(Time64NanosecondType), unit)),
            (DataType::Timestamp(unit, zone), _) => {
                let count = match unit {
                    TimeUnit::Second => at!(TimestampSecondType),
                    TimeUnit::Millisecond => at!(TimestampMillisecondType),
                    TimeUnit::Microsecond => at!(TimestampMicrosecondType),
                    TimeUnit::Nanosecond => at!(TimestampNanosecondType),
                };
                let is_finite = *unit == TimeUnit::Nanosecond
                    && matches!(ty, SourceType::Coded(Coding::Finite, _));
                match count {
                    i64::MIN => Self::unclear(
                        count.to_string(),
                        "is NaT to pandas and -infinity to other writers",
                    ),
                    _ if count.abs() == i64::MAX && !is_finite => Self::Infinity {
                        negative: count < 0,
                    },
                    _ => Self::Timestamp {
                        nanos: nanos(count, unit),
                        utc: zone.is_some(),
                    },
                }
            }
            (DataType::Duration(unit), _) => {
                let count = match unit {
                    TimeUnit::Second => at!(DurationSecondType),
                    TimeUnit::Millisecond => at!(DurationMillisecondType),
                    TimeUnit::Microsecond => at!(DurationMicrosecondType),
                    TimeUnit::Nanosecond => at!(DurationNanosecondType),
                };
                match count {
                    i64::MIN => {
                        Self::unclear(count.to_string(), "is pandas' NaT, and no length of time")
                    }
                    _ => Self::Interval {
                        months: 0,
                        days: 0,
                        nanos: nanos(count, unit),
                    },
                }
            }
            (DataType::Interval(_), _) => {
                let interval = at!(IntervalMonthDayNanoType);
                Self::Interval {
                    months: interval.months.into(),
                    days: interval.days.into(),
                    nanos: interval.nanoseconds.into(),
                }
            }
            (DataType::List(_), SourceType::List(element)) => {
                let list = array.as_list::<i32>();
                Self::List(
                    span(list.value_offsets(), row)
                        .map(|at| Self::read(list.values(), element, at))
                        .collect(),
                )
            }
            (DataType::Map(..), SourceType::Map(key, value)) => {
                let map = array.as_map();
                let entry = |at: usize| {
                    (
                        Self::read(map.keys(), key, at),
                        Self::read(map.values(), value, at),
                    )
                };
                Self::Members(span(map.value_offsets(), row).map(entry).collect())
            }
            (DataType::Struct(_), SourceType::Struct(members)) => {
                let columns = members.iter().zip(array.as_struct().columns());
                Self::Members(
                    columns
                        .map(|(member, column)| {
                            (
                                Self::text(&member.name),
                                Self::read(column, &member.ty, row),
                            )
                        })
                        .collect(),
                )
            }
            (other, _) => unreachable!("no reader gives {other} for {ty}"),
        }
    }

    pub fn text(text: &'a str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }

    pub fn unclear(shown: String, reason: &'static str) -> Self {
        Self::Unclear { shown, reason }
    }

    /// `json` has to be valid. Numbers never pass through a float.
    pub fn of_json(json: &'a str) -> Self {
        match json.as_bytes().first() {
            Some(b'"') if !json.contains('\\') => Self::text(&json[1..json.len() - 1]),
            Some(b'"') => serde_json::from_str::<String>(json)
                .map_or(Self::Document(json), |text| Self::Text(text.into())),
            Some(b'n') => Self::Null,
            _ if members::NON_FINITE.contains(&json) => {
                json.parse().map_or(Self::Null, Self::Double)
            }
            Some(first @ (b't' | b'f')) => Self::Boolean(*first == b't'),
            _ => json
                .parse()
                .map(Self::Integer)
                .ok()
                .or_else(|| Decimal::parse(json).map(Self::Decimal))
                .unwrap_or(Self::Document(json)),
        }
    }

    fn from_bytes(bytes: &'a [u8], ty: &SourceType) -> Self {
        match (ty, bytes.as_chunks::<4>()) {
            (SourceType::Member(_), _) => {
                str::from_utf8(bytes).map_or(Self::Bytes(bytes.into()), Self::of_json)
            }
            (SourceType::Text | SourceType::Json | SourceType::Field(_), _) => {
                str::from_utf8(bytes).map_or(Self::Bytes(bytes.into()), Self::text)
            }
            (SourceType::Uuid, _) => {
                Uuid::from_slice(bytes).map_or(Self::Bytes(bytes.into()), Self::Uuid)
            }
            (SourceType::Interval, (&[months, days, millis], [])) => Self::Interval {
                months: u32::from_le_bytes(months).into(),
                days: u32::from_le_bytes(days).into(),
                nanos: nanos(u32::from_le_bytes(millis), &TimeUnit::Millisecond),
            },
            _ => Self::Bytes(bytes.into()),
        }
    }

    /// The value as PostgreSQL would read it back, or `None` for NULL.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        Some(Cow::Owned(match self {
            Self::Null => return None,
            Self::Text(text) => return Some(Cow::Borrowed(text)),
            Self::Document(text) => return Some(Cow::Borrowed(text)),
            Self::Bytes(bytes) => str::from_utf8(bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
                .map_or_else(|| hex(bytes), str::to_owned),
            Self::Boolean(value) => value.to_string(),
            Self::Infinity { negative } => if *negative { "-infinity" } else { "infinity" }.into(),
            Self::Unclear { shown, .. } => shown.clone(),
            Self::Integer(value) => value.to_string(),
            Self::Real(value) => float_text(*value),
            Self::Double(value) => float_text(*value),
            Self::Decimal(value) => value.to_string(),
            Self::Uuid(value) => value.to_string(),
            Self::Date(days) => time::date_text(*days),
            Self::Time(nanos) => time::clock_text(*nanos),
            Self::Timestamp { nanos, utc } => time::timestamp_text(*nanos, *utc),
            Self::Interval {
                months: 0,
                days: 0,
                nanos,
            } => time::clock_text(*nanos),
            Self::Interval {
                months,
                days,
                nanos,
            } => format!("{months} mons {days} days {}", time::clock_text(*nanos)),
            Self::List(_) | Self::Members(_) => json::write(self).0,
        }))
    }
}

fn span(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold("\\x".to_owned(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

/// The shortest digits that read back as the same float.
fn float_text<F: Copy + Into<f64> + Display + LowerExp>(value: F) -> String {
    match value.into() {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        wide if wide == 0.0 || (1e-5..1e16).contains(&wide.abs()) => value.to_string(),
        _ => format!("{value:e}"),
    }
}
