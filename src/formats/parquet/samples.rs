//! Parquet files of one value, for asking a warehouse what it makes of a type.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, Int32Array, ListArray, RecordBatch, StringArray, StructArray, Time64MicrosecondArray,
    TimestampMillisecondArray, TimestampNanosecondArray, UInt32Array,
};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;

use crate::model::error::{Error, Result};
use crate::model::load::copy_plan::SampleValue;

pub fn file_of(value: SampleValue) -> Result<Bytes> {
    let seven = || Arc::new(Int32Array::from(vec![7])) as ArrayRef;
    let array: ArrayRef = match value {
        SampleValue::String(text) => Arc::new(StringArray::from(vec![text])),
        SampleValue::Int32 => seven(),
        SampleValue::LargestUint32 => Arc::new(UInt32Array::from(vec![u32::MAX])),
        SampleValue::TimestampMillis => Arc::new(TimestampMillisecondArray::from(vec![86_400_000])),
        SampleValue::TimestampNanos => {
            Arc::new(TimestampNanosecondArray::from(vec![86_400_000_000_000]))
        }
        SampleValue::Time => Arc::new(Time64MicrosecondArray::from(vec![43_200_000_000])),
        SampleValue::List => Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([
            Some(7),
        ])])),
        SampleValue::StructWithCapital => {
            Arc::new(StructArray::try_from(vec![("Ab", seven())]).map_err(Error::internal)?)
        }
    };
    let batch = RecordBatch::try_from_iter([("v", array)]).map_err(Error::internal)?;
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), None).map_err(Error::internal)?;
    writer.write(&batch).map_err(Error::internal)?;
    writer
        .into_inner()
        .map(Bytes::from)
        .map_err(Error::internal)
}
