//! Parquet, read in ranges. This module names the bytes that it needs; its caller fetches them.

mod footer;
mod limits;
mod notes;
mod runs;
pub mod samples;
mod schema;
mod walk;
mod windows;
mod write;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;

use self::notes::RangeIndex;
use self::walk::Walk;
use self::windows::Windows;
use super::measure::TextLengths;
use super::reader::{BATCH_BYTES, BATCH_ROWS, Fetch, MAX_ROW_BYTES, ReadLimit};
use super::value::time::NANOS_PER_DAY;
use super::value::{calendar, nanos};
use crate::formats::contain::contain;
use crate::formats::reader::Batch;
use crate::formats::reader::{
    BatchSink, ColumnStats, FileReader, Format, ReadRequest, RowGroup, SplitInfo, Storage,
};
use crate::model::checks::ids::IdRange;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::mode::Measure;
use crate::model::schema::source_type::{Coding, SourceColumn, SourceType};
use crate::model::source::object::{Object, RowPosition};
use crate::model::text::count;

pub use self::write::Rewriter;

pub const PARQUET: Format = Format {
    word: "parquet",
    endings: &["parquet", "parq", "pq"],
    has_footer: true,
    recognises: footer::has_trailer,
    open: |opening| Ok(Box::new(ParquetFile::open(opening)?)),
};

/// A Parquet file whose footer has been read.
pub struct ParquetFile {
    pub object: Object,
    pub columns: Vec<SourceColumn>,
    pub row_groups: Vec<RowGroup>,
    pub writer: Option<String>,
    metadata: ArrowReaderMetadata,
    /// The last of `columns`, if that is not stored.
    range_index: Option<RangeIndex>,
    /// The end of the file, which for a small file is all of it.
    tail: Bytes,
}

fn damaged(object: &Object, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::UnreadableFile,
        format!("{} cannot be read as Parquet: {cause}", object.location),
    )
    .hint("Have the file written again.")
    .remedy(Setting::exclude(&object.location))
}

impl FileReader for ParquetFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        self.row_groups
            .iter()
            .map(|group| SplitInfo { rows: group.rows })
            .collect()
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        self.decode(request, 0, |values| each(values.into()))
    }

    fn read_near(
        &self,
        request: ReadRequest,
        row: u64,
        each: &mut dyn FnMut(Batch, u64) -> Result<bool>,
    ) -> Result<()> {
        self.decode(request, row, |values| each(values.into(), row))
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn statistics(&self, split: usize, column: usize) -> ColumnStats {
        ColumnStats {
            span: self.stated_span(split, column),
            nulls: self.stated_nulls(split, column),
        }
    }

    fn text_lengths(
        &self,
        request: ReadRequest,
        first: RowPosition,
    ) -> Result<Vec<(usize, TextLengths)>> {
        self.walk(request.fetch, request.split, request.columns, first)
    }

    fn direct_copy(&self, measure: Measure) -> std::result::Result<Vec<StoredColumn>, String> {
        // Where dunnage reads the rows, the times themselves show whether COPY would misread them.
        let doubt = || {
            self.doubtful_times()
                .filter(|_| measure == Measure::Warehouse)
        };
        self.unusual_storage()
            .or_else(doubt)
            .map_or_else(|| Ok(StoredColumn::all(self.columns())), Err)
    }

    fn storage(&self) -> Storage {
        Storage::RowGroups {
            writer: self.writer.clone(),
            row_groups: self.row_groups.clone(),
        }
    }
}

impl ParquetFile {
    /// Its stored columns as they are decoded, with any field IDs.
    pub fn fields(&self) -> &arrow_schema::Fields {
        self.metadata.schema().fields()
    }

    /// A way in which the file is stored that other engines are not known to read.
    fn unusual_storage(&self) -> Option<String> {
        let mut chunks = self
            .metadata
            .metadata()
            .row_groups()
            .iter()
            .flat_map(|group| group.columns());
        chunks.find_map(|chunk| {
            let newer = |encoding: &Encoding| {
                matches!(
                    encoding,
                    Encoding::DELTA_BINARY_PACKED
                        | Encoding::DELTA_LENGTH_BYTE_ARRAY
                        | Encoding::DELTA_BYTE_ARRAY
                        | Encoding::BYTE_STREAM_SPLIT
                )
            };
            let column = chunk.column_descr();
            let name = chunk.column_path().string();
            // The fewest bytes that hold this many digits and a sign.
            let needed = (f64::from(column.type_precision()) * 10f64.log2() / 8.0 + 0.125).ceil();
            match chunk.compression() {
                _ if chunk.encodings().any(|encoding| newer(&encoding)) => Some(format!(
                    "column {name} has an encoding that COPY may not read"
                )),
                _ if column.type_precision() > 0 && f64::from(column.type_length()) > needed => {
                    Some(format!("decimal {name} is stored wider than COPY expects"))
                }
                Compression::UNCOMPRESSED
                | Compression::SNAPPY
                | Compression::GZIP(_)
                | Compression::ZSTD(_) => None,
                _ => Some("its compression is not Snappy, gzip or zstd".into()),
            }
        })
    }

    /// A column with infinities, or in the hybrid calendar and not shown by its statistics to be
    /// recent.
    pub fn doubtful_times(&self) -> Option<String> {
        let is_doubtful = |column: usize, group: usize| {
            let is_hybrid = matches!(
                self.columns[column].ty,
                SourceType::Coded(Coding::HybridCalendar { .. }, _)
            );
            let infinity = match self
                .metadata
                .schema()
                .fields()
                .get(column)
                .map(|field| field.data_type())
            {
                Some(DataType::Date32) => i128::from(i32::MAX) * NANOS_PER_DAY,
                Some(DataType::Timestamp(unit, _)) => nanos(i64::MAX, unit),
                _ => return false,
            };
            match self.stated_span(group, column) {
                Some(span) => {
                    span.last.max(-span.first) >= infinity
                        || (is_hybrid && calendar::is_early(span.first))
                }
                None => {
                    is_hybrid
                        && self.stated_nulls(group, column) != Some(self.row_groups[group].rows)
                }
            }
        };
        let column = (0..self.columns.len())
            .find(|&column| (0..self.row_groups.len()).any(|group| is_doubtful(column, group)))?;
        Some(format!(
            "column {} may hold infinity, or early times in Spark's old calendar",
            self.columns[column].name
        ))
    }

    /// `batch` with the values that the index has from `row` of the file on.
    fn with_index(batch: &RecordBatch, index: &RangeIndex, row: u64) -> Result<RecordBatch> {
        let rows = (row as i64..).take(batch.num_rows());
        let values = rows.map(|row| index.start.wrapping_add(row.wrapping_mul(index.step)));
        let values: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
        let columns = batch.columns().iter().cloned().chain([values]);
        RecordBatch::try_from_iter(columns.map(|column| ("", column))).map_err(Error::internal)
    }

    /// A column's first leaf, and whether that is all there is to it.
    fn leaf(&self, column: usize) -> Option<(usize, bool)> {
        let schema = self.metadata.parquet_schema();
        let leaf =
            (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == column)?;
        Some((
            leaf,
            schema.column(leaf).path().parts().len() == 1
                && schema.column(leaf).max_rep_level() == 0,
        ))
    }

    /// The lowest and highest value in one row group, if the footer knows them: a whole number, or
    /// a time in nanoseconds. Writers have disagreed on how to order other types.
    pub fn stated_span(&self, group: usize, column: usize) -> Option<IdRange> {
        let (leaf, _) = self.leaf(column).filter(|(_, flat)| *flat)?;
        let scale = match self.metadata.schema().field(column).data_type() {
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => 1,
            DataType::Date32 => NANOS_PER_DAY,
            DataType::Timestamp(unit, _) => nanos(1, unit),
            _ => return None,
        };
        let (low, high): (i128, i128) = match self
            .metadata
            .metadata()
            .row_groups()
            .get(group)?
            .column(leaf)
            .statistics()?
        {
            Statistics::Int32(values) => ((*values.min_opt()?).into(), (*values.max_opt()?).into()),
            Statistics::Int64(values) => ((*values.min_opt()?).into(), (*values.max_opt()?).into()),
            _ => return None,
        };
        IdRange::between(low * scale, high * scale)
    }

    /// A column's NULLs in one row group, if the footer knows them.
    pub fn stated_nulls(&self, group: usize, column: usize) -> Option<u64> {
        // Of a nested column, the statistics count missing members, not missing values.
        let schema = self.metadata.parquet_schema();
        let (leaf, flat) = self.leaf(column)?;
        match schema.column(leaf).max_def_level() {
            0 => Some(0),
            _ if flat => self
                .metadata
                .metadata()
                .row_groups()
                .get(group)?
                .column(leaf)
                .statistics()?
                .null_count_opt(),
            _ => None,
        }
    }

    fn windows(
        &self,
        fetch: Fetch,
        group: usize,
        wanted: impl Fn(usize) -> bool,
        limit: ReadLimit,
    ) -> Result<Windows> {
        let chunks = self
            .metadata
            .metadata()
            .row_group(group)
            .columns()
            .iter()
            .enumerate();
        let chunks = contain(|| {
            let wanted = chunks
                .filter(|(leaf, _)| wanted(*leaf))
                .map(|(_, chunk)| chunk.byte_range());
            Ok::<Vec<Range<u64>>, Error>(
                wanted
                    .map(|(start, length)| start..start.saturating_add(length))
                    .collect(),
            )
        });
        Windows::open(
            self,
            fetch,
            chunks.map_err(|cause| damaged(&self.object, cause))?,
            limit,
        )
    }

    /// Measures those of `columns` whose pages can be walked, in a row group that begins at
    /// `first`.
    pub fn walk(
        &self,
        fetch: Fetch,
        group: usize,
        columns: &[usize],
        first: RowPosition,
    ) -> Result<Vec<(usize, TextLengths)>> {
        let rows = self.row_groups[group].rows;
        let chunks = self.metadata.metadata().row_group(group).columns();
        let walkable = |&column: &usize| {
            let (leaf, _) = self.leaf(column).filter(|(_, flat)| *flat)?;
            let is_delta = |encoding| {
                matches!(
                    encoding,
                    Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY
                )
            };
            let is_text = self.metadata.schema().field(column).data_type() == &DataType::BinaryView
                && chunks.get(leaf)?.column_type() == Type::BYTE_ARRAY;
            (rows > 0 && is_text && !chunks[leaf].encodings().any(is_delta))
                .then_some((column, leaf))
        };
        let leaves: Vec<(usize, usize)> = columns.iter().filter_map(walkable).collect();
        let is_wanted = |leaf: usize| leaves.iter().any(|(_, wanted)| *wanted == leaf);
        let windows = Arc::new(self.windows(fetch, group, is_wanted, ReadLimit::Whole)?);
        let mut walked = Vec::new();
        for (column, leaf) in leaves {
            let mut walk = Walk::new(first, rows, chunks[leaf].column_descr().max_def_level() > 0);
            let lengths = contain(|| {
                let pages =
                    SerializedPageReader::new(windows.clone(), &chunks[leaf], rows as usize, None)
                        .ok();
                let outcome =
                    pages.and_then(|mut pages| pages.try_for_each(|page| walk.page(&page.ok()?)));
                Ok::<Option<TextLengths>, Error>(outcome.and_then(|()| walk.finish()))
            });
            windows.failure().map_or(Ok(()), Err)?;
            walked.extend(lengths.ok().flatten().map(|lengths| (column, lengths)));
        }
        Ok(walked)
    }

    /// Decodes some `columns` (in ascending order) of one row group, until `each` returns false.
    /// Memory is bounded by the size of a page, however large the row group is.
    fn decode(
        &self,
        request: ReadRequest,
        skipped: u64,
        mut each: impl FnMut(RecordBatch) -> Result<bool>,
    ) -> Result<()> {
        let ReadRequest {
            fetch,
            split: group,
            columns,
            limit,
        } = request;
        let expected = &self.row_groups[group];
        if expected.rows == 0 {
            return Ok(());
        }
        let is_stored = |column: &usize| *column < self.metadata.schema().fields().len();
        let index = self
            .range_index
            .as_ref()
            .filter(|_| !columns.iter().all(is_stored));
        let earlier_rows: u64 = self.row_groups[..group]
            .iter()
            .map(|earlier| earlier.rows)
            .sum();
        let mask = ProjectionMask::roots(
            self.metadata.parquet_schema(),
            columns.iter().copied().filter(is_stored),
        );
        let windows = self.windows(fetch, group, |leaf| mask.leaf_included(leaf), limit)?;
        // A failed fetch comes back through the decoder, which knows nothing of its kind.
        let failure = |cause: String| {
            windows.failure().unwrap_or_else(|| {
                damaged(
                    &self.object,
                    format!("row group {} is damaged ({cause})", group + 1),
                )
            })
        };
        let batch_rows = match limit {
            ReadLimit::Sample(rows) => rows,
            ReadLimit::Whole => {
                (BATCH_BYTES as u64 / (expected.plain_bytes / expected.rows).max(1))
                    .clamp(1, BATCH_ROWS as u64) as usize
            }
        };
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            windows.clone(),
            self.metadata.clone(),
        );
        let builder = builder
            .with_row_groups(vec![group])
            .with_projection(mask)
            .with_batch_size(batch_rows);
        let builder = if skipped > 0 {
            builder.with_offset(skipped as usize)
        } else {
            builder
        };
        let mut reader = contain(|| builder.build()).map_err(failure)?;
        let mut rows = skipped;
        while let Some(batch) = contain(|| reader.next().transpose()).map_err(failure)? {
            let batch = match index {
                Some(index) => Self::with_index(&batch, index, earlier_rows + rows)?,
                None => batch,
            };
            for (piece, bytes) in pieces(batch) {
                rows += piece.num_rows() as u64;
                if bytes > MAX_ROW_BYTES {
                    let cause = format!(
                        "row {} of row group {} is over the limit of 64 MB",
                        count(rows),
                        group + 1
                    );
                    return Err(damaged(&self.object, cause));
                }
                if !each(piece)? {
                    return Ok(());
                }
            }
        }
        if rows == expected.rows {
            Ok(())
        } else {
            Err(failure(format!(
                "it holds {rows} rows where the footer says {}",
                expected.rows
            )))
        }
    }
}

/// Cuts a batch that would be huge once copied. Each piece comes with its weight.
pub(super) fn pieces(batch: RecordBatch) -> Vec<(RecordBatch, usize)> {
    let bytes: usize = batch
        .columns()
        .iter()
        .map(|column| limits::weight(column))
        .sum();
    let half = batch.num_rows() / 2;
    if bytes <= 2 * BATCH_BYTES || half == 0 {
        return vec![(batch, bytes)];
    }
    [
        batch.slice(0, half),
        batch.slice(half, batch.num_rows() - half),
    ]
    .into_iter()
    .flat_map(pieces)
    .collect()
}
