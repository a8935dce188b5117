//! Conformed columns as the plainest Parquet, for a warehouse that reads files itself.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Time64MicrosecondType, TimestampMicrosecondType};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::formats::value::time;
use crate::model::error::{Error, Result};
use crate::model::schema::types::ColumnType;

/// Bounds a worker's memory, and gives the cluster several files to read at once.
const FILE_BYTES: usize = 16 << 20;

/// Writes conformed batches into Parquet files in memory.
#[derive(Default)]
pub struct Rewriter(Option<ArrowWriter<Vec<u8>>>);

fn portable(array: &ArrayRef, ty: &ColumnType) -> ArrayRef {
    match array.data_type() {
        DataType::Timestamp(..) => {
            let zone = matches!(ty, ColumnType::TimestampTz(_)).then_some("UTC");
            Arc::new(
                array
                    .as_primitive::<TimestampMicrosecondType>()
                    .clone()
                    .with_timezone_opt(zone),
            )
        }
        // A narrower decimal is loaded unconverted elsewhere, but that COPY widens one is not
        // documented.
        &DataType::Decimal128(stated, scale) => {
            let precision = if let ColumnType::Numeric(Some(digits)) = ty {
                digits.precision as u8
            } else {
                stated
            };
            Arc::new(
                array
                    .as_primitive::<Decimal128Type>()
                    .clone()
                    .with_data_type(DataType::Decimal128(precision, scale)),
            )
        }
        DataType::Time64(_) => {
            let times = array.as_primitive::<Time64MicrosecondType>().iter();
            Arc::new(
                times
                    .map(|micros| Some(time::clock_text(i128::from(micros?) * 1_000)))
                    .collect::<StringArray>(),
            )
        }
        _ => array.clone(),
    }
}

impl Rewriter {
    /// Returns a file each time that there is enough for one.
    pub fn push<'a>(
        &mut self,
        columns: impl Iterator<Item = (&'a str, &'a ColumnType, &'a ArrayRef)>,
    ) -> Result<Option<Bytes>> {
        let columns = columns.map(|(name, ty, array)| (name, portable(array, ty), true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal)?;
        if batch.num_rows() == 0 {
            return Ok(None);
        }
        let writer = match &mut self.0 {
            Some(writer) => writer,
            empty => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .build();
                empty.insert(
                    ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))
                        .map_err(Error::internal)?,
                )
            }
        };
        writer.write(&batch).map_err(Error::internal)?;
        if writer.bytes_written() + writer.in_progress_size() >= FILE_BYTES {
            self.finish()
        } else {
            Ok(None)
        }
    }

    pub fn finish(&mut self) -> Result<Option<Bytes>> {
        self.0
            .take()
            .map(|writer| {
                writer
                    .into_inner()
                    .map(Bytes::from)
                    .map_err(Error::internal)
            })
            .transpose()
    }
}
