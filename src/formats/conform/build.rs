//! The one Arrow type that stands for each column type, and arrays of it from converted values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNano, TimestampMicrosecondType};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array,
    Int16Array, Int32Array, Int64Array, IntervalMonthDayNanoArray, StringArray,
    Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, TimeUnit};

use crate::formats::value::Value;
use crate::model::schema::types::{ColumnType, Digits};

const MAX_DECIMAL_DIGITS: u16 = 38;

/// Whether the array can be loaded as it is, with no value looked at singly.
pub fn is_already(array: &ArrayRef, ty: &ColumnType) -> bool {
    match (array.data_type(), ty) {
        (DataType::Boolean, ColumnType::Boolean)
        | (DataType::Int16, ColumnType::SmallInt)
        | (DataType::Int32, ColumnType::Integer)
        | (DataType::Int64, ColumnType::BigInt)
        | (DataType::Float32, ColumnType::Real)
        | (DataType::Float64, ColumnType::Double) => true,
        (
            DataType::Timestamp(TimeUnit::Microsecond, _),
            ColumnType::Timestamp(6) | ColumnType::TimestampTz(6),
        ) => {
            // From about the year 385 on; anything earlier takes the careful way.
            array
                .as_primitive::<TimestampMicrosecondType>()
                .values()
                .iter()
                .all(|&micros| micros > -50_000_000_000_000_000 && micros < i64::MAX)
        }
        (&DataType::Decimal128(stated, scale), ColumnType::Numeric(Some(digits))) => {
            i32::from(scale) == i32::from(digits.scale)
                && u16::from(stated) <= digits.precision
                && array
                    .as_primitive::<Decimal128Type>()
                    .validate_decimal_precision(stated)
                    .is_ok()
        }
        _ => false,
    }
}

/// `values` must have come from `convert` for this type, which is what makes the narrowing casts
/// safe.
pub fn array<'a>(ty: &ColumnType, values: impl Iterator<Item = Value<'a>>) -> ArrayRef {
    macro_rules! collect {
        ($array:ty, $($pattern:pat => $native:expr),+) => {
            values
                .map(|value| match value {
                    Value::Null => None,
                    $($pattern => Some($native),)+
                    other => unreachable!("convert gave {other:?} for {ty}"),
                })
                .collect::<$array>()
        };
    }
    let micros = |nanos: i128| (nanos / 1_000) as i64;
    match ty {
        ColumnType::Boolean => Arc::new(collect!(BooleanArray, Value::Boolean(truth) => truth)),
        ColumnType::SmallInt => {
            Arc::new(collect!(Int16Array, Value::Integer(number) => number as i16))
        }
        ColumnType::Integer => {
            Arc::new(collect!(Int32Array, Value::Integer(number) => number as i32))
        }
        ColumnType::BigInt => {
            Arc::new(collect!(Int64Array, Value::Integer(number) => number as i64))
        }
        ColumnType::Real => Arc::new(collect!(Float32Array, Value::Real(number) => number)),
        ColumnType::Double => Arc::new(collect!(Float64Array, Value::Double(number) => number)),
        &ColumnType::Numeric(Some(Digits { precision, scale }))
            if precision <= MAX_DECIMAL_DIGITS =>
        {
            Arc::new(
                collect!(
                    Decimal128Array,
                    Value::Decimal(number) => number.unscaled().expect("38 digits fit an i128")
                )
                .with_data_type(DataType::Decimal128(precision as u8, scale as i8)),
            )
        }
        ColumnType::Numeric(_) => {
            Arc::new(collect!(StringArray, Value::Decimal(number) => number.to_string()))
        }
        ColumnType::Bytea | ColumnType::Varbyte(_) => {
            Arc::new(collect!(BinaryArray, Value::Bytes(bytes) => bytes))
        }
        ColumnType::Uuid => Arc::new(collect!(BinaryArray, Value::Uuid(uuid) => uuid.into_bytes())),
        ColumnType::Date => Arc::new(collect!(
            Date32Array,
            Value::Date(days) => days as i32,
            Value::Infinity { negative } => if negative { -i32::MAX } else { i32::MAX }
        )),
        ColumnType::Time(_) => {
            Arc::new(collect!(Time64MicrosecondArray, Value::Time(nanos) => micros(nanos)))
        }
        ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => Arc::new(collect!(
            TimestampMicrosecondArray,
            Value::Timestamp { nanos, .. } => micros(nanos),
            Value::Infinity { negative } => if negative { -i64::MAX } else { i64::MAX }
        )),
        ColumnType::Interval => Arc::new(collect!(
            IntervalMonthDayNanoArray,
            Value::Interval { months, days, nanos } => IntervalMonthDayNano::new(
                months as i32, days as i32, nanos as i64
            )
        )),
        ColumnType::Varchar(_)
        | ColumnType::Char(_)
        | ColumnType::Json
        | ColumnType::Jsonb
        | ColumnType::Super
        | ColumnType::Array(_)
        | ColumnType::Parsed(_)
        | ColumnType::Unsupported(_) => Arc::new(collect!(StringArray, Value::Text(text) => text)),
    }
}
