//! Avro's container files. They have no total of rows, so opening one reads it through.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::reader::{Reader, ReaderBuilder};
use arrow_schema::Fields;
use bytes::Bytes;

use super::contain::contain;
use super::ranges::{FailedFetch, Ranges};
use super::reader::{
    BatchSink, Fetch, FileReader, Format, Learned, Opening, ReadLimit, ReadRequest, SplitInfo,
    Storage, unreadable,
};
use super::typed;
use crate::model::error::Result;
use crate::model::schema::source_type::{Coding, SourceColumn};
use crate::model::source::object::Object;

/// Nothing says how large a row is before it is decoded, so batches are small.
const BATCH_ROWS: usize = 1_024;

pub const AVRO: Format = Format {
    word: "avro",
    endings: &["avro"],
    has_footer: false,
    // Only of a small file is the start at hand.
    recognises: |object, tail| object.size == tail.len() as u64 && tail.starts_with(b"Obj\x01"),
    open: AvroFile::open,
};

struct AvroFile {
    object: Object,
    whole: Option<Bytes>,
    fields: Fields,
    columns: Vec<SourceColumn>,
    codec: String,
    rows: u64,
    is_counted: bool,
}

/// One pass over a file.
struct Pass<'a> {
    object: &'a Object,
    reader: Reader<BufReader<Ranges>>,
    failed: FailedFetch,
}

impl<'a> Pass<'a> {
    /// Without `columns`, it decodes them all.
    fn begin(
        object: &'a Object,
        fetch: Fetch,
        whole: Option<Bytes>,
        columns: Option<&[usize]>,
    ) -> Result<Self> {
        let failed = FailedFetch::default();
        let bytes = BufReader::new(Ranges::new(
            failed.watch(fetch),
            object,
            whole,
            Default::default(),
        ));
        let builder = ReaderBuilder::new().with_batch_size(BATCH_ROWS);
        let builder = match columns {
            Some(columns) => builder.with_projection(columns.to_vec()),
            None => builder,
        };
        let reader = contain(|| builder.build(bytes))
            .map_err(|cause| failed.or_damaged(object, "Avro of records", cause))?;
        Ok(Self {
            object,
            reader,
            failed,
        })
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        contain(|| self.reader.next().transpose())
            .map_err(|cause| self.failed.or_damaged(self.object, "Avro", cause))
    }
}

impl AvroFile {
    fn open(
        Opening {
            object,
            fetch,
            tail,
            limit,
            learned,
            ..
        }: Opening,
    ) -> Result<Box<dyn FileReader>> {
        let whole = (object.size == tail.len() as u64).then(|| tail.clone());
        let mut pass = Pass::begin(&object, fetch, whole.clone(), None)?;
        let header = pass.reader.avro_header();
        // The library takes a block that breaks off for the end of the file.
        if !tail.ends_with(&header.sync()) {
            return Err(unreadable(
                &object,
                "it is Avro that is cut short",
                "Have it written again",
            ));
        }
        let is_hybrid = header.get("org.apache.spark.legacyDateTime").is_some()
            || header
                .get("org.apache.spark.version")
                .is_some_and(|version| version.starts_with(b"2."));
        let codec =
            String::from_utf8_lossy(header.get("avro.codec").unwrap_or(b"none")).into_owned();
        let fields = pass.reader.schema().fields().clone();
        typed::check_width(&object, &fields)?;
        let known = learned.and_then(|learned| learned.downcast_ref::<u64>().copied());
        let mut rows = known.unwrap_or(0);
        let mut is_counted = known.is_some();
        while !is_counted && !matches!(limit, ReadLimit::Sample(most) if rows >= most as u64) {
            match pass.next()? {
                Some(batch) => rows += batch.num_rows() as u64,
                None => is_counted = true,
            }
        }
        let columns = typed::columns(
            &fields,
            is_hybrid.then_some(Coding::HybridCalendar { in_utc: false }),
        );
        Ok(Box::new(Self {
            object,
            whole,
            fields,
            columns,
            codec,
            rows,
            is_counted,
        }))
    }
}

impl FileReader for AvroFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        vec![SplitInfo { rows: self.rows }]
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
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
        let mut pass = Pass::begin(
            &self.object,
            request.fetch,
            self.whole.clone(),
            Some(decoded),
        )?;
        while let Some(batch) = pass.next()?
            && typed::deliver(&self.object, &batch, &declared, request.columns.len(), each)?
        {
        }
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::Stream(vec![
            ("format", "Avro".into()),
            ("compression", self.codec.clone()),
        ])
    }

    fn is_counted(&self) -> bool {
        self.is_counted
    }

    fn learned(&self) -> Option<Learned> {
        self.is_counted.then(|| Arc::new(self.rows) as Learned)
    }
}
