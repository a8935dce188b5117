//! The narrowest type that holds every value of a column of CSV or JSON. It is only for a new
//! table: a load converts each value to the column that the table has.

use std::fmt;

use super::engine::Engine;
use super::types::{ColumnType, Digits};

/// The type that holds every value seen so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Guess {
    /// Only NULL so far.
    #[default]
    Nothing,
    Boolean,
    Number(Fits),
    Date,
    Timestamp,
    TimestampTz,
    Text,
    Document,
}

/// The types that hold every number exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fits {
    pub bigint: bool,
    pub whole: bool,
    pub fixed: bool,
    pub double: bool,
    /// None is NaN or an infinity.
    pub finite: bool,
}

impl Fits {
    pub const BIGINT: Self = Self {
        bigint: true,
        whole: true,
        fixed: true,
        double: false,
        finite: true,
    };
    pub const WHOLE: Digits = Digits {
        precision: 38,
        scale: 0,
    };
    pub const FIXED: Digits = Digits {
        precision: 38,
        scale: 9,
    };
}

impl Guess {
    #[inline]
    pub fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (Self::Number(a), Self::Number(b)) => Self::Number(Fits {
                bigint: a.bigint && b.bigint,
                whole: a.whole && b.whole,
                fixed: a.fixed && b.fixed,
                double: a.double && b.double,
                finite: a.finite && b.finite,
            }),
            (a, b) if a == b => a,
            (Self::Document, _) | (_, Self::Document) => Self::Document,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            (
                Self::Date | Self::Timestamp | Self::TimestampTz,
                Self::Date | Self::Timestamp | Self::TimestampTz,
            ) => Self::TimestampTz,
            _ => Self::Text,
        }
    }

    pub fn holding(self, engine: Engine) -> ColumnType {
        match self {
            Self::Boolean => ColumnType::Boolean,
            Self::Number(fits) if fits.bigint => ColumnType::BigInt,
            Self::Number(fits) if fits.whole => ColumnType::Numeric(Some(Fits::WHOLE)),
            // Tomorrow's file may have more decimal places than today's.
            Self::Number(fits) if fits.finite && engine.has_unlimited_numbers() => {
                ColumnType::Numeric(None)
            }
            Self::Number(fits) if fits.fixed => ColumnType::Numeric(Some(Fits::FIXED)),
            Self::Number(fits) if fits.double => ColumnType::Double,
            Self::Date => ColumnType::Date,
            Self::Timestamp => ColumnType::Timestamp(6),
            Self::TimestampTz => ColumnType::TimestampTz(6),
            Self::Document => ColumnType::Jsonb,
            Self::Nothing | Self::Number(_) | Self::Text => ColumnType::Varchar(None),
        }
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "null",
            Self::Boolean => "boolean",
            Self::Number(fits) if fits.whole => "integer",
            Self::Number(_) => "number",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
            Self::Text => "string",
            Self::Document => "json",
        })
    }
}
