//! A file of any format, as far as its readers need to know.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::parquet::ParquetFile;
use super::text::TextFile;
use crate::model::checks::ids::IdRange;
use crate::model::error::Result;
use crate::model::schema::source_type::SourceColumn;
use crate::model::source::object::Object;

/// Fetches byte ranges of one object, blocking until it has them all.
pub type Fetch = Arc<dyn Fn(&[Range<u64>]) -> Result<Vec<Bytes>> + Send + Sync>;

/// Both warehouses stop at 1,600.
pub const MOST_COLUMNS: usize = 4_096;
pub const LARGEST_ROW: usize = 64 << 20;
pub const BATCH_ROWS: usize = 8_192;
pub const BATCH_BYTES: usize = 4 << 20;

/// How much to read at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadLimit {
    /// This many rows at a time, and as few bytes as will give them.
    Glance(usize),
    Whole,
}

pub struct Batch {
    pub values: RecordBatch,
    /// For text, the line on which each row begins.
    pub lines: Vec<u64>,
    /// In order. Their rows are all NULL.
    pub malformed: Vec<Malformed>,
    /// For each column of JSON, the rows in order that say `null`. Its other NULLs are names that a
    /// record omits.
    pub explicit_nulls: Vec<Vec<usize>>,
}

/// A record of CSV or JSON that could not be taken apart.
pub struct Malformed {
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

pub enum DataFile {
    Parquet(ParquetFile),
    Text(TextFile),
}

impl DataFile {
    pub fn object(&self) -> &Object {
        match self {
            Self::Parquet(file) => &file.object,
            Self::Text(file) => &file.object,
        }
    }

    pub fn columns(&self) -> &[SourceColumn] {
        match self {
            Self::Parquet(file) => &file.columns,
            Self::Text(file) => &file.survey.columns,
        }
    }

    /// The rows of each part that can be read on its own. Text has to be read from its start.
    pub fn parts(&self) -> Vec<u64> {
        match self {
            Self::Parquet(file) => file.row_groups.iter().map(|group| group.rows).collect(),
            Self::Text(file) => vec![file.survey.rows],
        }
    }

    pub fn parquet(&self) -> Option<&ParquetFile> {
        if let Self::Parquet(file) = self {
            Some(file)
        } else {
            None
        }
    }

    /// Why a warehouse that reads files itself cannot be trusted with this one.
    pub fn rarity(&self) -> Option<String> {
        match self {
            Self::Parquet(file) => file.rarity(),
            Self::Text(file) => Some(format!("it is {}", file.survey.format.title())),
        }
    }

    /// Why its footer alone cannot show that a warehouse would read its times rightly.
    pub fn doubtful_times(&self) -> Option<String> {
        self.parquet()?.doubtful_times()
    }

    /// What was passed over in it, or makes it slow: a code and a sentence.
    pub fn remarks(&self) -> &[(&'static str, String)] {
        if let Self::Text(file) = self {
            &file.survey.remarks
        } else {
            &[]
        }
    }

    pub fn stated_span(&self, part: usize, column: usize) -> Option<IdRange> {
        self.parquet()?.stated_span(part, column)
    }

    pub fn stated_nulls(&self, part: usize, column: usize) -> Option<u64> {
        self.parquet()?.stated_nulls(part, column)
    }

    /// Decodes some `columns` (in ascending order) of one part, until `each` returns false.
    pub fn read(
        &self,
        fetch: Fetch,
        part: usize,
        columns: &[usize],
        appetite: ReadLimit,
        mut each: impl FnMut(Batch) -> Result<bool>,
    ) -> Result<()> {
        match self {
            Self::Parquet(file) => {
                file.read(fetch, part, columns, appetite, |values| each(values.into()))
            }
            Self::Text(file) => file.read(fetch, columns, appetite, each),
        }
    }
}
