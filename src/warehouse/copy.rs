//! Conformed columns in the binary format of PostgreSQL's COPY.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, types as arrow};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use bytes::{BufMut, Bytes};

use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;

/// The signature, no flags and no extension.
pub const HEADER: Bytes = Bytes::from_static(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
pub const TRAILER: Bytes = Bytes::from_static(b"\xff\xff");

/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
const JSONB_VERSION: u8 = 1;

/// Writes one row's value of a column, with its length.
type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// One row for each of `positions`. With a `stage_group`, rows begin with the stage's own two
/// columns.
pub fn encode(
    columns: &[ArrayRef],
    types: &[&ColumnType],
    positions: &[RowPosition],
    stage_group: Option<usize>,
) -> Bytes {
    let encoders: Vec<(Option<&NullBuffer>, Encoder)> = columns
        .iter()
        .zip(types)
        .map(|(column, ty)| (column.nulls(), encoder(column, ty)))
        .collect();
    let fields = (columns.len() + if stage_group.is_some() { 2 } else { 0 }) as i16;
    let mut out = Vec::with_capacity(positions.len() * (columns.len() + 2) * 16);
    for (row, place) in positions.iter().enumerate() {
        out.put_i16(fields);
        if let Some(group) = stage_group {
            field(&mut out, &place.packed().to_be_bytes());
            field(&mut out, &(group as i32).to_be_bytes());
        }
        for (nulls, encode) in &encoders {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                out.put_i32(-1)
            } else {
                encode(row, &mut out)
            }
        }
    }
    out.into()
}

#[inline]
fn field(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// The extremes are the infinities, here as on the server, and are not shifted.
fn server_days(days: i32) -> i32 {
    if days == i32::MAX {
        days
    } else {
        days.saturating_sub(EPOCH_DAYS)
    }
}

fn server_micros(micros: i64) -> i64 {
    if micros == i64::MAX {
        micros
    } else {
        micros.saturating_sub(EPOCH_MICROS)
    }
}

fn encoder<'a>(column: &'a ArrayRef, ty: &ColumnType) -> Encoder<'a> {
    macro_rules! each {
        ($array:expr, |$value:ident, $out:ident| $write:expr) => {{
            let array = $array;
            Box::new(move |row, $out| {
                let $value = array.value(row);
                $write
            })
        }};
    }
    macro_rules! number {
        ($arrow:ident, |$value:ident| $shifted:expr) => {
            each!(column.as_primitive::<arrow::$arrow>(), |$value, out| field(
                out,
                &$shifted.to_be_bytes()
            ))
        };
    }
    match ty {
        ColumnType::Boolean => each!(column.as_boolean(), |truth, out| field(
            out,
            &[u8::from(truth)]
        )),
        ColumnType::SmallInt => number!(Int16Type, |value| value),
        ColumnType::Integer => number!(Int32Type, |value| value),
        ColumnType::BigInt => number!(Int64Type, |value| value),
        ColumnType::Real => number!(Float32Type, |value| value),
        ColumnType::Double => number!(Float64Type, |value| value),
        ColumnType::Date => number!(Date32Type, |days| server_days(days)),
        ColumnType::Time(_) => number!(Time64MicrosecondType, |micros| micros),
        ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => {
            number!(TimestampMicrosecondType, |micros| server_micros(micros))
        }
        ColumnType::Interval => each!(
            column.as_primitive::<arrow::IntervalMonthDayNanoType>(),
            |interval, out| {
                out.put_i32(16);
                out.put_i64(interval.nanoseconds / 1_000);
                out.put_i32(interval.days);
                out.put_i32(interval.months);
            }
        ),
        ColumnType::Numeric(_) if column.data_type() == &DataType::Utf8 => {
            each!(column.as_string::<i32>(), |digits, out| numeric(
                out, digits
            ))
        }
        ColumnType::Numeric(_) => {
            let array = column.as_primitive::<arrow::Decimal128Type>();
            Box::new(move |row, out| numeric(out, &array.value_as_string(row)))
        }
        ColumnType::Bytea | ColumnType::Varbyte(_) | ColumnType::Uuid => {
            each!(column.as_binary::<i32>(), |bytes, out| field(out, bytes))
        }
        ColumnType::Jsonb => each!(column.as_string::<i32>(), |json, out| {
            out.put_i32(json.len() as i32 + 1);
            out.put_u8(JSONB_VERSION);
            out.put_slice(json.as_bytes());
        }),
        ColumnType::Varchar(_)
        | ColumnType::Char(_)
        | ColumnType::Json
        | ColumnType::Super
        | ColumnType::Array(_)
        | ColumnType::Parsed(_)
        | ColumnType::Unsupported(_) => {
            each!(column.as_string::<i32>(), |text, out| field(
                out,
                text.as_bytes()
            ))
        }
    }
}

/// A plain decimal as base-10,000 digits, grouped outwards from the point. The server strips zeros.
fn numeric(out: &mut Vec<u8>, text: &str) {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let value = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0'))
    };
    let before = whole.len().div_ceil(4);
    let after = fraction.len().div_ceil(4);
    out.put_i32(8 + 2 * (before + after) as i32);
    out.put_i16((before + after) as i16);
    out.put_i16(before as i16 - 1);
    out.put_u16(if text.starts_with('-') { 0x4000 } else { 0 });
    out.put_i16(fraction.len() as i16);
    whole
        .as_bytes()
        .rchunks(4)
        .rev()
        .for_each(|digits| out.put_i16(value(digits)));
    fraction
        .as_bytes()
        .chunks(4)
        .for_each(|digits| out.put_i16(value(digits) * 10i16.pow(4 - digits.len() as u32)));
}
