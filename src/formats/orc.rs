//! ORC, a stripe at a time. Its library is built on the Arrow before ours, so schemas and batches
//! cross over in Arrow's IPC format, here and nowhere else.

use std::io::{self, Cursor, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use bytes::Bytes;
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;

use super::contain::contain;
use super::ranges::{FailedFetch, Ranges};
use super::reader::{
    BATCH_ROWS, BatchSink, Fetch, FileReader, Format, Opening, ReadLimit, ReadRequest, RowGroup,
    SplitInfo, Storage,
};
use super::typed;
use crate::model::error::Result;
use crate::model::schema::source_type::{Coding, SourceColumn};
use crate::model::source::object::Object;

pub const ORC: Format = Format {
    word: "orc",
    endings: &["orc"],
    has_footer: true,
    // The name is the last field of the postscript, whose length is the file's last byte.
    recognises: |_, tail| {
        tail.split_last()
            .is_some_and(|(_, rest)| rest.ends_with(b"\x03ORC"))
    },
    open: OrcFile::open,
};

type Failure = Box<dyn std::error::Error>;

struct OrcFile {
    object: Object,
    tail: Bytes,
    fields: Fields,
    columns: Vec<SourceColumn>,
    /// Each with where it begins.
    stripes: Vec<(u64, RowGroup)>,
}

/// The object's bytes, as the library asks for them.
struct Chunks {
    fetch: Fetch,
    object: Object,
    tail: Bytes,
}

impl ChunkReader for Chunks {
    type T = Ranges;

    fn len(&self) -> u64 {
        self.object.size
    }

    fn get_read(&self, start: u64) -> io::Result<Ranges> {
        let mut ranges = Ranges::new(self.fetch.clone(), &self.object, None, Default::default());
        ranges.seek(SeekFrom::Start(start)).map(|_| ranges)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let end = start
            .checked_add(length)
            .filter(|end| *end <= self.object.size)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        match start.checked_sub(self.object.size - self.tail.len() as u64) {
            _ if length == 0 => Ok(Bytes::new()),
            Some(at) => Ok(self.tail.slice(at as usize..(at + length) as usize)),
            None => Ok((self.fetch)(std::slice::from_ref(&(start..end)))
                .map_err(io::Error::other)?
                .pop()
                .unwrap_or_default()),
        }
    }
}

/// With times as decimal seconds, in which the library neither overflows nor loses digits.
fn with_exact_times(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Timestamp(..) => DataType::Decimal128(38, 9),
        DataType::List(element) => DataType::List(with_exact_times(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(with_exact_times(entries), *is_sorted),
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(with_exact_times).collect())
        }
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(ty))
}

impl OrcFile {
    fn open(
        Opening {
            object,
            fetch,
            tail,
            ..
        }: Opening,
    ) -> Result<Box<dyn FileReader>> {
        let failed = FailedFetch::default();
        let chunks = Chunks {
            fetch: failed.watch(fetch),
            object: object.clone(),
            tail: tail.clone(),
        };
        let footer = contain(|| {
            let builder = ArrowReaderBuilder::try_new(chunks)?;
            let schema =
                arrow_ipc_of_orc::writer::StreamWriter::try_new(Vec::new(), &builder.schema())?
                    .into_inner()?;
            let fields = arrow_ipc::reader::StreamReader::try_new(Cursor::new(schema), None)?
                .schema()
                .fields()
                .clone();
            let metadata = builder.file_metadata();
            let codec = metadata.compression().map_or("none".into(), |codec| {
                codec.compression_type().to_string().to_lowercase()
            });
            let stripes = metadata.stripe_metadatas().iter().map(|stripe| {
                let bytes = stripe.data_length();
                (
                    stripe.offset(),
                    RowGroup {
                        rows: stripe.number_of_rows(),
                        stored_bytes: bytes,
                        plain_bytes: bytes,
                        codec: codec.clone(),
                    },
                )
            });
            let stripes: Vec<(u64, RowGroup)> = stripes.collect();
            if stripes.iter().map(|(_, stripe)| stripe.rows).sum::<u64>()
                != metadata.number_of_rows()
            {
                return Err(Failure::from("its stripes do not add up to its rows"));
            }
            // Spark counts ORC's early days by the Julian calendar.
            let is_hybrid = metadata
                .user_custom_metadata()
                .contains_key("org.apache.spark.version");
            Ok((fields, stripes, is_hybrid))
        });
        let (fields, stripes, is_hybrid) =
            footer.map_err(|cause| failed.or_damaged(&object, "ORC", cause))?;
        typed::check_width(&object, &fields)?;
        Ok(Box::new(Self {
            columns: typed::columns(
                &fields,
                is_hybrid.then_some(Coding::HybridCalendar { in_utc: false }),
            ),
            object,
            tail,
            fields,
            stripes,
        }))
    }
}

impl FileReader for OrcFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        self.stripes
            .iter()
            .map(|(_, stripe)| SplitInfo { rows: stripe.rows })
            .collect()
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        let Some((start, stripe)) = self.stripes.get(request.split) else {
            return Ok(());
        };
        // Rows can be counted only in some column.
        let decoded = if request.columns.is_empty() {
            &[0]
        } else {
            request.columns
        };
        let declared: Fields = decoded
            .iter()
            .map(|&column| self.fields[column].clone())
            .collect();
        let failed = FailedFetch::default();
        let damaged = |cause: String| {
            failed.or_damaged(
                &self.object,
                "ORC",
                format!("stripe {}: {cause}", request.split + 1),
            )
        };
        let chunks = Chunks {
            fetch: failed.watch(request.fetch.clone()),
            object: self.object.clone(),
            tail: self.tail.clone(),
        };
        let reader = contain(|| {
            let wanted = Schema::new(declared.iter().map(with_exact_times).collect::<Fields>());
            let wanted =
                arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &wanted)?.into_inner()?;
            let wanted =
                arrow_ipc_of_orc::reader::StreamReader::try_new(Cursor::new(wanted), None)?
                    .schema();
            let builder = ArrowReaderBuilder::try_new(chunks)?;
            let root = builder.file_metadata().root_data_type();
            let mask = ProjectionMask::roots(
                root,
                decoded
                    .iter()
                    .map(|&column| root.children()[column].data_type().column_index()),
            );
            let rows = if let ReadLimit::Sample(rows) = request.limit {
                rows
            } else {
                BATCH_ROWS
            };
            let start = *start as usize;
            let builder = builder
                .with_projection(mask)
                .with_schema(wanted)
                .with_batch_size(rows);
            Ok::<_, Failure>(builder.with_file_byte_range(start..start + 1).build())
        });
        let mut reader = reader.map_err(damaged)?;
        let mut next = || -> std::result::Result<Option<RecordBatch>, Failure> {
            let Some(batch) = reader.next().transpose()? else {
                return Ok(None);
            };
            let mut writer =
                arrow_ipc_of_orc::writer::StreamWriter::try_new(Vec::new(), &batch.schema())?;
            writer.write(&batch)?;
            Ok(
                arrow_ipc::reader::StreamReader::try_new(Cursor::new(writer.into_inner()?), None)?
                    .next()
                    .transpose()?,
            )
        };
        let mut rows = 0;
        while let Some(batch) = contain(&mut next).map_err(damaged)? {
            rows += batch.num_rows() as u64;
            if !typed::deliver(&self.object, &batch, &declared, request.columns.len(), each)? {
                return Ok(());
            }
        }
        if rows == stripe.rows {
            Ok(())
        } else {
            Err(damaged(format!(
                "it holds {rows} rows where the footer says {}",
                stripe.rows
            )))
        }
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn storage(&self) -> Storage {
        Storage::RowGroups {
            writer: None,
            row_groups: self
                .stripes
                .iter()
                .map(|(_, stripe)| stripe.clone())
                .collect(),
        }
    }
}
