//! What the rest of dunnage asks of a file, whatever its format. This file imports no format.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::measure::TextLengths;
use crate::model::checks::ids::IdRange;
use crate::model::error::{Code, Error, Finding, Result, Setting};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::copy_plan::TextCopy;
use crate::model::load::mode::Measure;
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::{Object, RowPosition};
use crate::model::text::size;

/// Fetches byte ranges of one object, blocking until it has them all.
pub type Fetch = Arc<dyn Fn(&[Range<u64>]) -> Result<Vec<Bytes>> + Send + Sync>;

/// Holds most footers, so that one request is enough to open a file.
pub const TAIL_BYTES: u64 = 64 << 10;
/// Each reader enforces this limit and the next itself. Both warehouses stop at 1,600 columns.
pub const MAX_COLUMNS: usize = 4_096;
pub const MAX_ROW_BYTES: usize = 64 << 20;
pub const BATCH_ROWS: usize = 8_192;
pub const BATCH_BYTES: usize = 4 << 20;

/// How much to read at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadLimit {
    /// This many rows at a time, and as few bytes as will give them. To ignore it is only slower.
    Sample(usize),
    Whole,
}

/// Some rows of a file.
pub struct Batch {
    /// One array for each column that was asked for. Text, `Field` and `Member` are a
    /// `BinaryViewArray`, which need not be UTF-8; [`Value::read`](super::value::Value::read) has
    /// the other types.
    pub values: RecordBatch,
    /// For text, the line on which each row begins, counted from 1. It may be empty.
    pub lines: Vec<u64>,
    /// In order. Their rows are all NULL.
    pub malformed: Vec<Malformed>,
    /// For each `Member` column, the rows in order that say `null`. Its other NULLs are names that
    /// a record omits. It is empty for a format without such columns.
    pub explicit_nulls: Vec<Vec<usize>>,
}

/// A record that could not be taken apart, in a file that can be read on. Where the whole file is
/// damaged, [`unreadable`] is the error.
pub struct Malformed {
    /// Its index in the batch.
    pub row: usize,
    pub reason: String,
    pub original: String,
}

impl From<RecordBatch> for Batch {
    fn from(values: RecordBatch) -> Self {
        Self {
            values,
            lines: Vec::new(),
            malformed: Vec::new(),
            explicit_nulls: Vec::new(),
        }
    }
}

impl Batch {
    /// A person opens a text file at a line, which titles and line breaks keep from being the row.
    pub fn with_line(&self, row: usize, reason: &str) -> String {
        self.lines
            .get(row)
            .map_or(reason.into(), |line| format!("{reason} (line {line})"))
    }
}

/// A kind of file that dunnage reads. Each is a constant in its own module, and is listed in
/// `detect.rs`.
pub struct Format {
    /// What `format:` calls it in a schema file.
    pub word: &'static str,
    /// Of the files' names, in lower case and without the dot. `NAME.gz` and `NAME.zst` come to the
    /// same format still compressed, which [`Input`](super::text::input::Input) undoes.
    pub endings: &'static [&'static str],
    /// Whether its columns and its row count can be had without reading it all. If not, a search
    /// for missing rows counts the file against its budget.
    pub has_footer: bool,
    /// Whether a file's last bytes show it to be of this format, whatever its name. A format
    /// without a signature says false.
    pub recognises: fn(&Object, &[u8]) -> bool,
    /// Learns the file's columns and rows. It runs on a thread that may block. A file of no bytes
    /// never gets here, and one without records may have no columns.
    pub open: fn(Opening) -> Result<Box<dyn FileReader>>,
}

/// What a reader has learned of a file, and would like back when the same version is opened again.
pub type Learned = Arc<dyn Any + Send + Sync>;

/// What a format is given to open one file with.
pub struct Opening {
    pub object: Object,
    pub fetch: Fetch,
    /// The last [`TAIL_BYTES`] of the file, which for a small one is all of it.
    pub tail: Bytes,
    pub settings: Arc<FormatSettings>,
    pub limit: ReadLimit,
    /// From [`FileReader::learned`].
    pub learned: Option<Learned>,
}

/// A part of a file that can be read on its own, such as a row group.
#[derive(Debug, Clone, Copy)]
pub struct SplitInfo {
    /// Malformed ones too.
    pub rows: u64,
}

/// Some columns of one split.
#[derive(Clone)]
pub struct ReadRequest<'a> {
    pub fetch: Fetch,
    pub split: usize,
    /// Positions among [`FileReader::columns`], in ascending order. There may be none, and the
    /// batches then still have to say how many rows they stand for, by
    /// `RecordBatchOptions::with_row_count`.
    pub columns: &'a [usize],
    pub limit: ReadLimit,
}

/// Takes one batch, and returns whether more are wanted.
pub type BatchSink<'a> = dyn FnMut(Batch) -> Result<bool> + 'a;

/// What a file says of one column of one split, without being read.
#[derive(Debug, Clone, Copy, Default)]
pub struct ColumnStats {
    /// The lowest and highest value: a whole number, or a time in nanoseconds.
    pub span: Option<IdRange>,
    pub nulls: Option<u64>,
}

/// How a file is stored, for a person to look at.
#[derive(Debug, Clone)]
pub enum Storage {
    RowGroups {
        writer: Option<String>,
        row_groups: Vec<RowGroup>,
    },
    /// A file that is read from its start, with how it was taken to be written.
    Stream(Vec<(&'static str, String)>),
}

/// One split of a file that has several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowGroup {
    pub rows: u64,
    pub stored_bytes: u64,
    pub plain_bytes: u64,
    pub codec: String,
}

/// An open file. A format needs only the first three methods; the others make it faster or say
/// more. Readers give columns as the file has them, and never map or convert them.
pub trait FileReader: Send + Sync {
    fn columns(&self) -> &[SourceColumn];

    fn splits(&self) -> Vec<SplitInfo>;

    /// Hands `each` the split's rows in order, in batches of about [`BATCH_ROWS`].
    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()>;

    /// As `read`, but it may leave out rows before the split's `row`th, counted from 0. `each` is
    /// told
    /// how many it has left out.
    fn read_near(
        &self,
        request: ReadRequest,
        _row: u64,
        each: &mut dyn FnMut(Batch, u64) -> Result<bool>,
    ) -> Result<()> {
        self.read(request, &mut |batch| each(batch, 0))
    }

    /// Whether reading a few columns is much cheaper than reading all.
    fn is_columnar(&self) -> bool {
        false
    }

    fn statistics(&self, _split: usize, _column: usize) -> ColumnStats {
        ColumnStats::default()
    }

    /// Measures those of the columns that can be measured without being decoded. `first` is the
    /// split's first row.
    fn text_lengths(
        &self,
        _request: ReadRequest,
        _first: RowPosition,
    ) -> Result<Vec<(usize, TextLengths)>> {
        Ok(Vec::new())
    }

    /// Its columns as a warehouse that reads files itself would find them, or why that cannot be
    /// trusted with this one.
    fn direct_copy(&self, _measure: Measure) -> std::result::Result<Vec<StoredColumn>, String> {
        Err("COPY is not given this format".into())
    }

    /// For a file of text that [`Self::direct_copy`] allows, how it is written.
    fn text_copy(&self) -> Option<TextCopy> {
        None
    }

    /// What was passed over in the file, or makes it slow.
    fn notes(&self) -> &[Finding] {
        &[]
    }

    fn storage(&self) -> Storage {
        Storage::Stream(Vec::new())
    }

    /// False after a [`ReadLimit::Sample`] that stopped before the rows were all counted.
    fn is_counted(&self) -> bool {
        true
    }

    /// What would spare the next opening from reading the file through again.
    fn learned(&self) -> Option<Learned> {
        None
    }
}

/// The error for a file that is not as its format requires. `advice` has no full stop.
pub fn unreadable(object: &Object, cause: impl std::fmt::Display, advice: &str) -> Error {
    Error::new(
        Code::UnreadableFile,
        format!("{} cannot be read: {cause}", object.location),
    )
    .hint(format!("{advice}."))
    .remedy(Setting::exclude(&object.location))
}

/// Nothing can split a compressed stream, or a document, without reading up to the cut.
pub fn too_large_to_share(object: &Object) -> Option<String> {
    const LARGE_OBJECT: u64 = 32 << 20;
    (object.size >= LARGE_OBJECT).then(|| {
        format!(
            "{} is one object of {} that has to be read \
        from its start, so only one core can work on it; several smaller objects would be read in \
        parallel",
            object.location.name(),
            size(object.size)
        )
    })
}
