//! JSON, CSV and logs, and XML and Excel, which are turned into the first two. Values are kept as
//! they were written, for `conform` to parse.
//!
//! Text has no footer, so opening a file reads it through once to learn its columns, its rows and
//! their lengths.

mod archive;
mod blocks;
mod containers;
mod copy_text;
mod csv;
mod direct;
mod envelope;
pub mod guess;
mod inference;
pub mod input;
mod json;
mod layout;
mod marks;
pub mod proposals;
mod rows;
mod snappy;
mod tally;
mod usual;
mod workbook;
mod xml;

use self::inference::{InferredSchema, infer_schema};
use self::rows::Syntax;
use super::measure::TextLengths;
use crate::model::source::object::RowPosition;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::BinaryViewBuilder;
use bytes::Bytes;

use self::input::Input;
use self::rows::Reader;
use super::reader::{BATCH_BYTES, BATCH_ROWS, Batch, Malformed, ReadLimit};
use crate::formats::reader::{
    BatchSink, FileReader, Format, Learned, Opening, ReadRequest, SplitInfo, Storage,
};
use crate::model::error::{Error, Finding, Result};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::copy_plan::TextCopy;
use crate::model::load::mode::Measure;
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;

/// An object up to this size is fetched once, and kept while it is open.
const KEPT_WHOLE: u64 = 4 << 20;

const JSON_NULL: &[u8] = b"null";

/// One object a line, an array of objects, or objects joined without separators.
pub const JSON: Format = Format {
    word: "json",
    endings: &["json", "jsonl", "ndjson"],
    open: |opening| TextFile::open(opening, Some(TextFormat::Json)),
    ..UNNAMED
};
pub const CSV: Format = Format {
    word: "csv",
    endings: &["csv"],
    open: |opening| TextFile::open(opening, Some(TextFormat::Csv)),
    ..UNNAMED
};
pub const TSV: Format = Format {
    word: "tsv",
    endings: &["tsv", "tab"],
    open: |opening| TextFile::open(opening, Some(TextFormat::Tsv)),
    ..UNNAMED
};
/// The text format of PostgreSQL's COPY: tabs, backslash escapes and \N.
pub const COPY_TEXT: Format = Format {
    word: "pg-text",
    open: |opening| TextFile::open(opening, Some(TextFormat::CopyText)),
    ..UNNAMED
};
/// A log, each of whose lines is matched with a pattern.
pub const LINES: Format = Format {
    word: "lines",
    open: |opening| TextFile::open(opening, Some(TextFormat::Lines)),
    ..UNNAMED
};

pub const XML: Format = Format {
    word: "xml",
    endings: &["xml"],
    open: |opening| TextFile::open(opening, Some(TextFormat::Xml)),
    ..UNNAMED
};

pub const EXCEL: Format = Format {
    word: "xlsx",
    endings: &["xlsx", "xlsm"],
    open: |opening| TextFile::open(opening, Some(TextFormat::Excel)),
    ..UNNAMED
};

/// Whichever of the others a file's first bytes suggest.
pub const UNNAMED: Format = Format {
    word: "text",
    endings: &[],
    has_footer: false,
    recognises: |_, _| false,
    open: |opening| TextFile::open(opening, None),
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TextFormat {
    Json,
    Csv,
    Tsv,
    CopyText,
    Lines,
    Xml,
    Excel,
}

impl TextFormat {
    fn title(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::CopyText => "COPY text",
            Self::Lines => "a log",
            Self::Xml => "XML",
            Self::Excel => "Excel",
        }
    }
}

struct TextFile {
    object: Object,
    inferred: Arc<InferredSchema>,
    settings: Arc<FormatSettings>,
    whole: Option<Bytes>,
    /// For each part, if opening has measured them. They are too large to keep for every file.
    lengths: Vec<Vec<TextLengths>>,
}
impl TextFile {
    fn open(opening: Opening, format: Option<TextFormat>) -> Result<Box<dyn FileReader>> {
        let Opening {
            object,
            fetch,
            tail,
            settings,
            limit,
            learned,
        } = opening;
        let before_tail = 0..object.size - tail.len() as u64;
        let whole = match limit {
            _ if before_tail.is_empty() => Some(tail),
            ReadLimit::Whole if object.size <= KEPT_WHOLE => Some(
                [fetch(&[before_tail])?.concat(), tail.into()]
                    .concat()
                    .into(),
            ),
            _ => None,
        };
        let (inferred, lengths) = match learned.and_then(|learned| learned.downcast().ok()) {
            Some(known) => (known, Vec::new()),
            None => {
                let open = || Input::open(&object, fetch.clone(), whole.clone(), &settings);
                let (inferred, lengths) = infer_schema(open, format, &settings, limit)?;
                (Arc::new(inferred), lengths)
            }
        };
        Ok(Box::new(Self {
            object,
            inferred,
            settings,
            whole,
            lengths,
        }))
    }
}

impl FileReader for TextFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.inferred.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        self.inferred
            .parts
            .iter()
            .map(|part| SplitInfo { rows: part.rows })
            .collect()
    }

    fn text_lengths(
        &self,
        request: ReadRequest,
        first: RowPosition,
    ) -> Result<Vec<(usize, TextLengths)>> {
        let of_part = self.lengths.get(request.split).into_iter();
        let measured = of_part.flat_map(|lengths| {
            request.columns.iter().map(|&column| {
                let own = lengths.get(self.inferred.places[column]).cloned();
                (column, own.unwrap_or_default().counted_from(first))
            })
        });
        Ok(measured.collect())
    }

    fn direct_copy(&self, measure: Measure) -> std::result::Result<Vec<StoredColumn>, String> {
        match measure {
            Measure::Local => Err(format!("it is {}", self.inferred.format.title())),
            Measure::Warehouse => direct::text_copy(&self.inferred, &self.settings)
                .map(|_| StoredColumn::all(self.columns())),
        }
    }

    fn text_copy(&self) -> Option<TextCopy> {
        direct::text_copy(&self.inferred, &self.settings).ok()
    }

    fn notes(&self) -> &[Finding] {
        &self.inferred.notes
    }

    fn storage(&self) -> Storage {
        Storage::Stream(self.inferred.describe())
    }

    fn is_counted(&self) -> bool {
        self.inferred.complete
    }

    fn learned(&self) -> Option<Learned> {
        self.inferred
            .complete
            .then(|| self.inferred.clone() as Learned)
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        let ReadRequest {
            fetch,
            columns,
            limit,
            split,
        } = request;
        let inferred = &self.inferred;
        let part = &inferred.parts[split];
        let input = match part.bytes.clone() {
            Some(bytes) => Input::of_part(
                &self.object,
                fetch(&[bytes])?.pop().unwrap_or_default(),
                part.line,
            ),
            None => Input::open(&self.object, fetch, self.whole.clone(), &self.settings)?,
        };
        let mut reader =
            Reader::new(input, &inferred.syntax, &self.settings).knowing(&inferred.names);
        if split > 0 {
            reader = reader.after_a_line();
        }
        let most_rows = if let ReadLimit::Sample(rows) = limit {
            rows
        } else {
            BATCH_ROWS
        };
        // Only schema inference, which has seen the end, knows which blank lines come after the
        // last row.
        let mut rows_left = if inferred.complete {
            part.rows
        } else {
            u64::MAX
        };

        loop {
            let mut builders: Vec<BinaryViewBuilder> = columns
                .iter()
                .map(|_| {
                    BinaryViewBuilder::with_capacity(
                        rows_left
                            .min(most_rows as u64)
                            .min((BATCH_BYTES / 16 / columns.len()) as u64)
                            as usize,
                    )
                })
                .collect();
            let mut lines = Vec::new();
            let mut malformed = Vec::new();
            let mut bytes = 0;
            let mut explicit_nulls = vec![Vec::new(); columns.len()];
            let more = rows_left > 0
                && reader.read(|row| {
                    rows_left -= 1;
                    for (nth, &column) in columns.iter().enumerate() {
                        match row.cells.get(inferred.places[column]).copied().flatten() {
                            Some(JSON_NULL) if matches!(inferred.syntax, Syntax::Json) => {
                                explicit_nulls[nth].push(lines.len());
                                builders[nth].append_null();
                            }
                            cell => builders[nth].append_option(cell),
                        }
                    }
                    let original = || String::from_utf8_lossy(row.original).trim_end().into();
                    malformed.extend(row.flaw.map(|reason| Malformed {
                        row: lines.len(),
                        reason,
                        original: original(),
                    }));
                    lines.push(row.line);
                    bytes += row.original.len() + 16 * columns.len();
                    rows_left > 0 && lines.len() < most_rows && bytes < BATCH_BYTES
                })?;
            let arrays = builders
                .iter_mut()
                .map(|builder| Arc::new(builder.finish()) as ArrayRef)
                .collect();
            let values = super::typed::batch_of(arrays, lines.len()).map_err(Error::internal)?;
            if lines.is_empty()
                || !each(Batch {
                    values,
                    lines,
                    malformed,
                    explicit_nulls,
                })?
                || !more
            {
                return Ok(());
            }
        }
    }
}
