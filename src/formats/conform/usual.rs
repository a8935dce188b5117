//! Converting a whole column of CSV or JSON, where every value is a number or a time in its
//! commonest spelling. One that is not sends the column the careful way.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, PrimitiveArray};

use crate::formats::value::quick;
use crate::model::schema::types::ColumnType;

fn all<T: ArrowPrimitiveType>(
    texts: &BinaryViewArray,
    read: impl Fn(&[u8]) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let mut values = Vec::with_capacity(texts.len());
    for text in texts {
        values.push(text.map_or(Some(T::Native::default()), &read)?);
    }
    Some(Arc::new(PrimitiveArray::<T>::new(
        values.into(),
        texts.nulls().cloned(),
    )))
}

/// Times without an offset have to be in UTC.
pub fn convert(texts: &BinaryViewArray, is_json: bool, ty: &ColumnType) -> Option<ArrayRef> {
    let micros = |text: &[u8]| {
        let text = if is_json {
            text.strip_prefix(b"\"")?.strip_suffix(b"\"")?
        } else {
            text
        };
        let (nanos, _) = quick::timestamp(text)?;
        let nanos = i64::try_from(nanos).ok()?;
        (nanos % 1_000 == 0).then_some(nanos / 1_000)
    };
    match ty {
        ColumnType::SmallInt => {
            all::<Int16Type>(texts, |text| quick::integer(text)?.try_into().ok())
        }
        ColumnType::Integer => {
            all::<Int32Type>(texts, |text| quick::integer(text)?.try_into().ok())
        }
        ColumnType::BigInt => all::<Int64Type>(texts, quick::integer),
        ColumnType::Double => all::<Float64Type>(texts, quick::double),
        ColumnType::Timestamp(6) | ColumnType::TimestampTz(6) => {
            all::<TimestampMicrosecondType>(texts, micros)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{build, spelled};
    use super::*;
    use crate::formats::value::Value;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_column_is_converted_as_its_values_would_be(
            text in r"-?[0-9]{1,19}(\.[0-9]{1,5})?|-0|[12]024-02-29 23:59:59(\.[0-9]{1,7})?Z?",
        ) {
            let texts = BinaryViewArray::from_iter([Some(&text), None]);
            for ty in ["smallint", "integer", "bigint", "float8", "timestamp", "timestamptz"] {
                let ty = ColumnType::parse(ty);
                if let Some(array) = convert(&texts, false, &ty) {
                    let careful = spelled(&Value::text(&text), &ty).unwrap();
                    prop_assert_eq!(&array, &build::array(&ty, [careful, Value::Null].into_iter()));
                }
            }
        }
    }
}
