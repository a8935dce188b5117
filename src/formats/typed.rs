//! Arrow's types in dunnage's terms, for the formats whose libraries give typed columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, UnionArray,
};
use arrow_schema::{
    ArrowError, DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit, UnionFields,
};
use arrow_select::take::take;

use super::contain::contain;
use super::reader::{BatchSink, MAX_COLUMNS, MAX_ROW_BYTES, unreadable};
use super::value::Value;
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{Coding, SourceColumn, SourceType};
use crate::model::schema::types::{ColumnType, Digits};
use crate::model::source::object::Object;

pub fn scalar(arrow: &DataType) -> Option<SourceType> {
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    };
    let simple = |fits: ColumnType| (arrow.to_string().to_lowercase(), fits);
    let numeric = |precision: u8, scale: u8| {
        ColumnType::Numeric(Some(Digits {
            precision: precision.into(),
            scale: scale.into(),
        }))
    };
    let (name, fits) = match arrow {
        DataType::Null => simple(ColumnType::Varchar(None)),
        DataType::Boolean => simple(ColumnType::Boolean),
        DataType::Int8 | DataType::Int16 | DataType::UInt8 => simple(ColumnType::SmallInt),
        DataType::Int32 | DataType::UInt16 => simple(ColumnType::Integer),
        DataType::Int64 | DataType::UInt32 => simple(ColumnType::BigInt),
        DataType::UInt64 => simple(numeric(20, 0)),
        DataType::Float16 | DataType::Float32 => simple(ColumnType::Real),
        DataType::Float64 => simple(ColumnType::Double),
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => (
            format!("decimal({precision},{scale})"),
            numeric(*precision, u8::try_from(*scale).ok()?),
        ),
        DataType::Date32 | DataType::Date64 => ("date".into(), ColumnType::Date),
        DataType::Time32(per) | DataType::Time64(per) => {
            (format!("time({})", unit(per)), ColumnType::Time(6))
        }
        DataType::Timestamp(per, None) => (
            format!("timestamp({})", unit(per)),
            ColumnType::Timestamp(6),
        ),
        DataType::Timestamp(per, Some(_)) => (
            format!("timestamp({}, UTC)", unit(per)),
            ColumnType::TimestampTz(6),
        ),
        DataType::Duration(per) => (format!("duration({})", unit(per)), ColumnType::Interval),
        _ => return None,
    };
    let common = matches!(
        arrow,
        DataType::Boolean
            | DataType::Int8
            | DataType::Int16
            | DataType::Int32
            | DataType::Int64
            | DataType::Float32
            | DataType::Float64
            | DataType::Decimal128(..)
            | DataType::Date32
            | DataType::Timestamp(TimeUnit::Microsecond, _)
    );
    Some(SourceType::Scalar { name, fits, common })
}

/// The type of text that spells values of `ty`.
pub fn spelled(ty: &ColumnType) -> SourceType {
    let moment =
        |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Arc::from));
    // Files that store the column have to agree with those that only name its value.
    let arrow = match ty {
        ColumnType::Varchar(_)
        | ColumnType::Char(_)
        | ColumnType::Parsed(_)
        | ColumnType::Unsupported(_) => return SourceType::Text,
        ColumnType::Json | ColumnType::Jsonb | ColumnType::Super => return SourceType::Json,
        ColumnType::Boolean => Some(DataType::Boolean),
        ColumnType::SmallInt => Some(DataType::Int16),
        ColumnType::Integer => Some(DataType::Int32),
        ColumnType::BigInt => Some(DataType::Int64),
        ColumnType::Real => Some(DataType::Float32),
        ColumnType::Double => Some(DataType::Float64),
        ColumnType::Date => Some(DataType::Date32),
        ColumnType::Timestamp(6) => Some(moment(None)),
        ColumnType::TimestampTz(6) => Some(moment(Some("UTC"))),
        &ColumnType::Numeric(Some(Digits {
            precision: precision @ ..=38,
            scale,
        })) => Some(DataType::Decimal128(precision as u8, scale as i8)),
        _ => None,
    };
    let stored = match ty {
        ColumnType::Uuid => SourceType::Uuid,
        ColumnType::Bytea => SourceType::Binary,
        _ => arrow
            .as_ref()
            .and_then(scalar)
            .unwrap_or(SourceType::Scalar {
                name: ty.to_string(),
                fits: ty.clone(),
                common: false,
            }),
    };
    SourceType::Coded(Coding::Spelled, Box::new(stored))
}

/// These arrays of so many rows, of which there may be none.
pub fn batch_of(arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, ArrowError> {
    let fields: Fields = arrays
        .iter()
        .map(|array| Field::new("", array.data_type().clone(), true))
        .collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
}

/// How a file's dates and times are counted, if not as usual.
pub type Calendar = Option<Coding>;

/// The columns that [`plain`] makes of a library's fields.
pub fn columns(fields: &Fields, calendar: Calendar) -> Vec<SourceColumn> {
    let column = |field: &FieldRef| SourceColumn {
        name: field.name().clone(),
        ty: source_type(field, calendar),
    };
    fields.iter().map(column).collect()
}

/// The one type that holds every value of a union, if that is a number.
fn common_number(variants: &UnionFields) -> Option<DataType> {
    let all = |is: fn(&DataType) -> bool| {
        variants
            .iter()
            .all(|(_, field)| field.data_type().is_null() || is(field.data_type()))
    };
    all(DataType::is_signed_integer)
        .then_some(DataType::Int64)
        .or(all(DataType::is_floating).then_some(DataType::Float64))
}

fn source_type(field: &Field, calendar: Calendar) -> SourceType {
    let inner = |field: &Field| Box::new(source_type(field, calendar));
    let like = |ty: DataType| source_type(&Field::new("", ty, true), calendar);
    let is_uuid = field
        .metadata()
        .iter()
        .any(|(_, meaning)| meaning == "uuid" || meaning == "arrow.uuid");
    match field.data_type() {
        DataType::Utf8 => SourceType::Text,
        DataType::FixedSizeBinary(16) if is_uuid => SourceType::Uuid,
        DataType::Binary | DataType::FixedSizeBinary(_) => SourceType::Binary,
        DataType::Interval(IntervalUnit::MonthDayNano) => SourceType::Interval,
        DataType::Dictionary(_, values) => like((**values).clone()),
        DataType::List(element) => SourceType::List(inner(element)),
        DataType::Struct(members) => SourceType::Struct(columns(members, calendar)),
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                SourceType::Map(inner(&pair[0]), inner(&pair[1]))
            }
            other => SourceType::Unknown(other.to_string()),
        },
        DataType::Union(variants, _) => {
            common_number(variants).map_or(SourceType::Field(Guess::Text), like)
        }
        other => match (scalar(other), calendar) {
            (Some(ty), Some(coding))
                if matches!(other, DataType::Date32 | DataType::Timestamp(..)) =>
            {
                SourceType::Coded(coding, Box::new(ty))
            }
            (ty, _) => ty.unwrap_or_else(|| SourceType::Unknown(other.to_string())),
        },
    }
}

/// `array` in the forms that [`Value::read`] knows. It was declared as `declared`, from which it
/// differs only where a time was asked for as a decimal count of seconds.
pub fn plain(array: &ArrayRef, declared: &DataType) -> Result<ArrayRef, ArrowError> {
    let holding = |field: &FieldRef, values: &ArrayRef| {
        Arc::new(Field::new(field.name(), values.data_type().clone(), true))
    };
    Ok(match declared {
        DataType::Utf8 => Arc::new(BinaryViewArray::from(&BinaryArray::from(
            array.as_string::<i32>().clone(),
        ))),
        DataType::Binary => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        DataType::Dictionary(_, values) => {
            let dictionary = array.as_any_dictionary();
            take(
                &plain(dictionary.values(), values)?,
                dictionary.keys(),
                None,
            )?
        }
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            let values = plain(list.values(), element.data_type())?;
            Arc::new(ListArray::try_new(
                holding(element, &values),
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        DataType::Struct(members) => {
            let stored = array.as_struct().columns().iter().zip(members);
            let values: Vec<ArrayRef> = stored
                .map(|(values, member)| plain(values, member.data_type()))
                .collect::<Result<_, _>>()?;
            let fields = members
                .iter()
                .zip(&values)
                .map(|(member, values)| holding(member, values))
                .collect();
            Arc::new(StructArray::try_new_with_length(
                fields,
                values,
                array.nulls().cloned(),
                array.len(),
            )?)
        }
        DataType::Map(entries, _) => {
            let map = array.as_map();
            let pairs = plain(
                &(Arc::new(map.entries().clone()) as ArrayRef),
                entries.data_type(),
            )?;
            let (fields, values, _) = pairs.as_struct().clone().into_parts();
            let is_optional =
                |(nth, field): (usize, &FieldRef)| Field::clone(field).with_nullable(nth > 0);
            let pairs = StructArray::try_new(
                fields.iter().enumerate().map(is_optional).collect(),
                values,
                None,
            )?;
            let field = Arc::new(Field::new(entries.name(), pairs.data_type().clone(), false));
            Arc::new(MapArray::try_new(
                field,
                map.offsets().clone(),
                pairs,
                map.nulls().cloned(),
                false,
            )?)
        }
        DataType::Union(variants, _) => merged(array.as_union(), variants)?,
        DataType::Timestamp(_, zone) if array.data_type().is_numeric() => {
            moments(array.as_primitive(), zone.clone())?
        }
        _ => array.clone(),
    })
}

/// A union's values as numbers of one type, or else as text.
fn merged(union: &UnionArray, variants: &UnionFields) -> Result<ArrayRef, ArrowError> {
    let mut children = HashMap::new();
    for (id, field) in variants.iter() {
        children.insert(
            id,
            (
                plain(union.child(id), field.data_type())?,
                source_type(field, None),
            ),
        );
    }
    let values = (0..union.len()).map(|row| {
        let (child, ty) = &children[&union.type_id(row)];
        Value::read(child, ty, union.value_offset(row))
    });
    let whole = |value: Value| {
        if let Value::Integer(number) = value {
            Some(number as i64)
        } else {
            None
        }
    };
    let float = |value: Value| match value {
        Value::Real(number) => Some(f64::from(number)),
        Value::Double(number) => Some(number),
        _ => None,
    };
    Ok(match common_number(variants) {
        Some(DataType::Int64) => Arc::new(values.map(whole).collect::<Int64Array>()),
        Some(_) => Arc::new(values.map(float).collect::<Float64Array>()),
        None => Arc::new(
            values
                .map(|value| Some(value.to_text()?.as_bytes().to_vec()))
                .collect::<BinaryViewArray>(),
        ),
    })
}

/// Nanoseconds end in the year 2262. A batch that goes further is kept in microseconds, which is
/// all
/// that a warehouse holds.
fn moments(nanos: &Decimal128Array, zone: Option<Arc<str>>) -> Result<ArrayRef, ArrowError> {
    let in_units = |unit: i128| {
        move |nanos: i128| {
            i64::try_from(nanos.div_euclid(unit))
                .map_err(|_| ArrowError::CastError("a time is out of range".into()))
        }
    };
    Ok(
        match nanos.try_unary::<_, TimestampNanosecondType, _>(in_units(1)) {
            Ok(moments) => Arc::new(moments.with_timezone_opt(zone)),
            Err(_) => Arc::new(
                nanos
                    .try_unary::<_, TimestampMicrosecondType, _>(in_units(1_000))?
                    .with_timezone_opt(zone),
            ),
        },
    )
}

/// Hands `each` the `wanted` columns of a library's batch, within the limits on a batch and a row.
/// Returns whether more are wanted. `declared` has a field for each of the batch's columns.
pub fn deliver(
    object: &Object,
    batch: &RecordBatch,
    declared: &Fields,
    wanted: usize,
    each: &mut BatchSink,
) -> crate::model::error::Result<bool> {
    let converted = contain(|| {
        let stored = batch.columns().iter().zip(declared).take(wanted);
        let arrays: Vec<ArrayRef> = stored
            .map(|(array, field)| plain(array, field.data_type()))
            .collect::<Result<_, _>>()?;
        batch_of(arrays, batch.num_rows())
    });
    for (piece, bytes) in super::parquet::pieces(
        converted.map_err(|cause| unreadable(object, cause, "Have it written again"))?,
    ) {
        if bytes > MAX_ROW_BYTES {
            return Err(unreadable(
                object,
                "a row is over the limit of 64 MB",
                "Have it written with smaller values",
            ));
        }
        if !each(piece.into())? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn check_width(object: &Object, fields: &Fields) -> crate::model::error::Result<()> {
    match fields.len() {
        0 => Err(unreadable(
            object,
            "it has no columns",
            "Have it written again",
        )),
        1..=MAX_COLUMNS => Ok(()),
        _ => Err(unreadable(
            object,
            "it has over the limit of 4,096 columns",
            "Have it written with fewer",
        )),
    }
}
