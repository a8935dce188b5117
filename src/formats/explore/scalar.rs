//! A value as it is compared with others: a number, a time or text, however its file spells it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::formats::value::decimal::Decimal;
use crate::formats::value::spellings::Separators;
use crate::formats::value::{Value, json, time};
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::SourceType;

const NANOS_PER_MILLI: f64 = 1e6;

/// Values that can be put in one order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Number,
    Time,
    Boolean,
    Text,
}

/// One value that is not NULL.
#[derive(Debug, Clone)]
pub enum Scalar<'a> {
    Boolean(bool),
    Whole(i128),
    Decimal(Decimal),
    Real(f32),
    Double(f64),
    /// Nanoseconds since 1970, and how they are shown.
    Time(i128, TimeKind),
    Text(Cow<'a, [u8]>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeKind {
    Date,
    Local,
    Utc,
}

/// How to read the values of one column. In CSV, only the whole column shows that `007` is a code.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spelling {
    guess: Guess,
    separators: Separators,
}

impl Spelling {
    pub fn of(ty: &SourceType, separators: Separators) -> Self {
        Self {
            guess: ty.guess().unwrap_or(Guess::Text),
            separators,
        }
    }

    /// Of the value of a `KEY=VALUE` folder, where `02` is a month.
    pub fn of_folder(value: &str) -> Self {
        let guess = match value.parse::<u16>() {
            Ok(_) if value.len() == 2 => Guess::Number(crate::model::schema::guess::Fits::BIGINT),
            _ => crate::formats::text::guess::of_field(value.as_bytes(), Separators::default()),
        };
        Self {
            guess,
            ..Self::default()
        }
    }

    pub fn guess(self) -> Guess {
        self.guess
    }

    /// `None` for NULL.
    #[inline]
    pub fn read<'a>(self, value: &'a Value) -> Option<Scalar<'a>> {
        Some(match value {
            Value::Null => return None,
            Value::Boolean(value) => Scalar::Boolean(*value),
            Value::Integer(value) => Scalar::Whole(*value),
            Value::Real(value) => Scalar::Real(*value),
            Value::Double(value) => Scalar::Double(*value),
            Value::Decimal(value) => Scalar::Decimal(value.clone()),
            Value::Date(days) => Scalar::Time(days * time::NANOS_PER_DAY, TimeKind::Date),
            Value::Timestamp { nanos, utc: true } => Scalar::Time(*nanos, TimeKind::Utc),
            Value::Timestamp { nanos, .. } => Scalar::Time(*nanos, TimeKind::Local),
            Value::Text(text) => self
                .parse(text)
                .unwrap_or(Scalar::Text(text.as_bytes().into())),
            other => Scalar::Text(other.to_text()?.into_owned().into_bytes().into()),
        })
    }

    fn parse(self, text: &str) -> Option<Scalar<'static>> {
        let as_time = |kind| Some(Scalar::Time(time::parse_timestamp(text.trim())?, kind));
        match self.guess {
            Guess::Number(_) => Scalar::number(&self.separators.plain(text.trim())?),
            Guess::Boolean => text
                .trim()
                .to_ascii_lowercase()
                .parse()
                .ok()
                .map(Scalar::Boolean),
            Guess::Date => as_time(TimeKind::Date),
            Guess::Timestamp => as_time(TimeKind::Local),
            Guess::TimestampTz => as_time(TimeKind::Utc),
            Guess::Nothing | Guess::Text | Guess::Document => None,
        }
    }
}

/// As PostgreSQL has it, NaN equals itself and is above every number.
fn order_of_floats(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right)
        .unwrap_or(left.is_nan().cmp(&right.is_nan()))
}

impl Scalar<'_> {
    pub fn number(text: &str) -> Option<Scalar<'static>> {
        let whole = text.parse().ok().map(Scalar::Whole);
        let exact = whole.or_else(|| Decimal::parse(text).map(Scalar::Decimal));
        exact.or_else(|| text.parse().ok().map(Scalar::Double))
    }

    #[inline]
    pub fn family(&self) -> Family {
        match self {
            Self::Boolean(_) => Family::Boolean,
            Self::Time(..) => Family::Time,
            Self::Text(_) => Family::Text,
            _ => Family::Number,
        }
    }

    /// Where it lies on a line: a number itself, a time in milliseconds, text by its bytes.
    #[inline]
    pub fn measure(&self) -> f64 {
        // Wide integers are slow to convert.
        let float =
            |whole: i128| i64::try_from(whole).map_or_else(|_| whole as f64, |it| it as f64);
        match self {
            Self::Boolean(value) => f64::from(u8::from(*value)),
            Self::Whole(value) => float(*value),
            Self::Decimal(value) => value.to_string().parse().unwrap_or(f64::NAN),
            Self::Real(value) => value.to_string().parse().unwrap_or(f64::NAN),
            Self::Double(value) => *value,
            Self::Time(nanos, _) => match i64::try_from(*nanos) {
                Ok(nanos) => nanos.div_euclid(NANOS_PER_MILLI as i64) as f64,
                Err(_) => nanos.div_euclid(NANOS_PER_MILLI as i128) as f64,
            },
            Self::Text(text) => text.len() as f64,
        }
    }

    pub fn of_millis(millis: f64, kind: TimeKind) -> Scalar<'static> {
        Scalar::Time(millis as i128 * NANOS_PER_MILLI as i128, kind)
    }

    /// `None` for values of different families. Only floats are compared as floats.
    #[inline]
    pub fn order(&self, other: &Scalar) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Text(left), Scalar::Text(right)) => left.cmp(right),
            (Self::Whole(left), Scalar::Whole(right))
            | (Self::Time(left, _), Scalar::Time(right, _)) => left.cmp(right),
            (Self::Decimal(left), Scalar::Decimal(right)) => left.order(right),
            (Self::Decimal(left), Scalar::Whole(right)) => left.order(&Decimal::scaled(right, 0)),
            (Self::Whole(left), Scalar::Decimal(right)) => Decimal::scaled(left, 0).order(right),
            _ if self.family() == other.family() => {
                order_of_floats(self.measure(), other.measure())
            }
            _ => return None,
        })
    }

    /// The same for equal values, however they are typed and spelled.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let hasher = FixedState::default();
        match self {
            Self::Text(text) => hasher.hash_one(&**text),
            Self::Whole(value) => hasher.hash_one(value),
            // Neither is the number that measures it.
            Self::Time(nanos, _) => !hasher.hash_one(nanos),
            Self::Boolean(truth) => hasher.hash_one(truth),
            Self::Decimal(value)
                if value.is_whole()
                    && let Some(whole) = value.rounded(0).unscaled() =>
            {
                hasher.hash_one(whole)
            }
            // A float would take its neighbours for it.
            Self::Decimal(value) if value.digits() > 15 && value.as_float::<f64>().is_none() => {
                hasher.hash_one(value.to_string().trim_end_matches('0'))
            }
            _ => match self.measure() {
                whole if whole == (whole as i64) as f64 => {
                    hasher.hash_one(i128::from(whole as i64))
                }
                other => hasher.hash_one(other.to_bits()),
            },
        }
    }

    pub fn owned(&self) -> Scalar<'static> {
        match *self {
            Self::Boolean(value) => Scalar::Boolean(value),
            Self::Whole(value) => Scalar::Whole(value),
            Self::Decimal(ref value) => Scalar::Decimal(value.clone()),
            Self::Real(value) => Scalar::Real(value),
            Self::Double(value) => Scalar::Double(value),
            Self::Time(nanos, kind) => Scalar::Time(nanos, kind),
            Self::Text(ref text) => Scalar::Text(text.to_vec().into()),
        }
    }

    fn value(&self) -> Value<'_> {
        match *self {
            Self::Boolean(value) => Value::Boolean(value),
            Self::Whole(value) => Value::Integer(value),
            Self::Decimal(ref value) => Value::Decimal(value.clone()),
            Self::Real(value) => Value::Real(value),
            Self::Double(value) => Value::Double(value),
            Self::Time(nanos, TimeKind::Date) => Value::Date(nanos.div_euclid(time::NANOS_PER_DAY)),
            Self::Time(nanos, kind) => Value::Timestamp {
                nanos,
                utc: kind == TimeKind::Utc,
            },
            Self::Text(ref text) => Value::Text(String::from_utf8_lossy(text)),
        }
    }

    pub fn text(&self) -> String {
        self.value().to_text().unwrap_or_default().into_owned()
    }

    /// With every digit of a number.
    pub fn json(&self) -> String {
        json::write(&self.value()).0
    }
}
