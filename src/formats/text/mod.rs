//! JSON and CSV, plain, gzip or zstd. Values are kept as they were written, for `conform` to parse.
//!
//! Text has no footer, so opening a file reads it through once to learn its columns and rows.

mod copy_text;
mod csv;
mod guess;
pub mod input;
mod json;
mod layout;
mod rows;

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;

use self::input::Input;
use self::layout::Layout;
use self::rows::{Reader, RowsPassedOver};
use super::reader::{BATCH_BYTES, BATCH_ROWS, Batch, Malformed, ReadLimit};
use crate::formats::reader::{
    BatchSink, FileReader, Format, Learned, Opening, ReadRequest, SplitInfo, Storage,
    too_large_to_share, unreadable,
};
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::load::mode::Measure;
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;
use crate::model::text::plural;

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
}

impl TextFormat {
    fn title(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::CopyText => "COPY text",
        }
    }
}

struct TextFile {
    object: Object,
    inferred: Arc<InferredSchema>,
    whole: Option<Bytes>,
}

/// What reading a file through has shown.
#[derive(Debug)]
struct InferredSchema {
    format: TextFormat,
    pub compression: Option<&'static str>,
    pub columns: Vec<SourceColumn>,
    /// Malformed ones too.
    pub rows: u64,
    /// False after a sample that stopped before the end.
    pub complete: bool,
    notes: Vec<Finding>,
    /// For each column, its place among the fields or the names.
    places: Vec<usize>,
    layout: Option<Layout>,
    null_as: Option<String>,
}

impl InferredSchema {
    /// How it was taken to be written, for a person to check.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let shown =
            |byte: Option<u8>| byte.map_or("none".into(), |byte| format!("{:?}", char::from(byte)));
        let of_csv = self.layout.iter().flat_map(|layout| {
            [
                ("delimiter", shown(layout.dialect.delimiter)),
                ("first row", format!("line {}", layout.first_line)),
            ]
        });
        let compression = self.compression.unwrap_or("none").into();
        [
            ("format", self.format.title().into()),
            ("compression", compression),
        ]
        .into_iter()
        .chain(of_csv)
        .collect()
    }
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
        let inferred = match learned.and_then(|learned| learned.downcast().ok()) {
            Some(known) => known,
            None => Arc::new(infer_schema(
                Input::open(&object, fetch, whole.clone())?,
                format,
                &settings,
                limit,
            )?),
        };
        Ok(Box::new(Self {
            object,
            inferred,
            whole,
        }))
    }
}

impl FileReader for TextFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.inferred.columns
    }

    /// Text has to be read from its start, so it is all one split.
    fn splits(&self) -> Vec<SplitInfo> {
        vec![SplitInfo {
            rows: self.inferred.rows,
        }]
    }

    fn direct_copy(&self, _: Measure) -> std::result::Result<(), String> {
        Err(format!("it is {}", self.inferred.format.title()))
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
            ..
        } = request;
        let inferred = &self.inferred;
        let input = Input::open(&self.object, fetch, self.whole.clone())?;
        let mut reader = Reader::new(input, inferred.layout.as_ref(), inferred.null_as.as_deref());
        let most_rows = if let ReadLimit::Sample(rows) = limit {
            rows
        } else {
            BATCH_ROWS
        };
        // Only schema inference, which has seen the end, knows which blank lines come after the
        // last row.
        let mut rows_left = if inferred.complete {
            inferred.rows
        } else {
            u64::MAX
        };
        let schema = Arc::new(Schema::new(vec![
            Field::new("", DataType::BinaryView, true);
            columns.len()
        ]));
        loop {
            let mut builders: Vec<BinaryViewBuilder> =
                columns.iter().map(|_| BinaryViewBuilder::new()).collect();
            let mut lines = Vec::new();
            let mut malformed = Vec::new();
            let mut bytes = 0;
            let mut explicit_nulls = vec![Vec::new(); columns.len()];
            let mut more = true;
            while more && lines.len() < most_rows && bytes < BATCH_BYTES {
                more = rows_left > 0
                    && reader.next(|row| {
                        rows_left -= 1;
                        for (nth, &column) in columns.iter().enumerate() {
                            match row.cells.get(inferred.places[column]).copied().flatten() {
                                Some(JSON_NULL) if inferred.layout.is_none() => {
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
                    })?;
            }
            let arrays = builders
                .iter_mut()
                .map(|builder| Arc::new(builder.finish()) as ArrayRef)
                .collect();
            let options = RecordBatchOptions::new().with_row_count(Some(lines.len()));
            let values = RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
                .map_err(Error::internal)?;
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

fn recognise(
    input: &Input,
    format: Option<TextFormat>,
    settings: &FormatSettings,
) -> Result<(TextFormat, Option<Layout>)> {
    let first = input.ahead().trim_ascii_start().first();

    // Nothing at all is no rows, whatever it is called.
    if format.map_or(matches!(first, Some(b'{' | b'[')), |format| {
        format == TextFormat::Json
    }) || first.is_none()
    {
        return Ok((TextFormat::Json, None));
    }
    match layout::find(input, format, settings)? {
        Some(layout) if layout.dialect.is_copy_text => Ok((TextFormat::CopyText, Some(layout))),
        Some(layout) if layout.dialect.delimiter == Some(b'\t') => {
            Ok((TextFormat::Tsv, Some(layout)))
        }
        Some(layout) => Ok((TextFormat::Csv, Some(layout))),
        None => Err(unreadable(
            input.object,
            "it is not Parquet or JSON, and has no delimiter as CSV would",
            "State its `format` in the schema file",
        )),
    }
}

/// Reads the file through, or as far as `limit` allows.
fn infer_schema(
    input: Input,
    format: Option<TextFormat>,
    settings: &FormatSettings,
    limit: ReadLimit,
) -> Result<InferredSchema> {
    let (format, layout) = recognise(&input, format, settings)?;
    let object = input.object;
    let compression = input.compression;
    let mut reader = Reader::new(input, layout.as_ref(), settings.null_as.as_deref());
    let guess: fn(&[u8]) -> Guess = if layout.is_some() {
        guess::of_field
    } else {
        guess::of_member
    };
    let most_rows = if let ReadLimit::Sample(rows) = limit {
        rows as u64
    } else {
        u64::MAX
    };
    let mut malformed = 0;
    let mut guesses: Vec<Guess> = Vec::new();
    let mut rows: u64 = 0;
    let mut more: bool = true;
    while more && rows < most_rows {
        more = reader.next(|row| {
            guesses.resize(guesses.len().max(row.cells.len()), Guess::Nothing);
            for (so_far, cell) in guesses.iter_mut().zip(row.cells) {
                if let Some(cell) = cell.filter(|cell| {
                    if layout.is_some() {
                        *so_far != Guess::Text
                    } else {
                        *cell != JSON_NULL
                    }
                }) {
                    *so_far = so_far.with(guess(cell));
                }
            }
            rows += 1;
            malformed += u64::from(row.flaw.is_some());
        })?;
    }
    let mut passed = reader.finish();
    if let Some((cause, advice)) = layout
        .as_ref()
        .and_then(|layout| passed.backslashes.doubt(layout.dialect, settings))
    {
        return Err(unreadable(object, cause, advice));
    }
    if !more {
        rows -= passed.blank_lines.padding();
        passed.blank_rows += passed.blank_lines.padding();
    }

    let titles = layout.as_ref().map_or(0, |layout| layout.titles);
    let notes = notes(object, &passed, titles, malformed);
    let (places, columns) = columns(passed.names, &guesses, layout.is_some()).unzip();
    let null_as = settings.null_as.clone();
    Ok(InferredSchema {
        format,
        compression,
        columns,
        rows,
        complete: !more,
        notes,
        places,
        layout,
        null_as,
    })
}

/// Each column with its place among the fields or the names.
fn columns(
    names: Vec<String>,
    guesses: &[Guess],
    is_delimited: bool,
) -> impl Iterator<Item = (usize, SourceColumn)> {
    names
        .into_iter()
        .enumerate()
        .filter_map(move |(place, name)| {
            let guess = guesses.get(place).copied().unwrap_or_default();
            // A spreadsheet pads its rows to the widest one that was ever touched.
            if name.is_empty() && guess == Guess::Nothing {
                return None;
            }
            let name = if name.is_empty() {
                format!("column_{}", place + 1)
            } else {
                name
            };
            let ty = if is_delimited {
                SourceType::Field(guess)
            } else {
                SourceType::Member(guess)
            };
            Some((place, SourceColumn { name, ty }))
        })
}

fn notes(object: &Object, passed: &RowsPassedOver, titles: usize, malformed: u64) -> Vec<Finding> {
    let name = object.location.name();
    let mut notes = Vec::new();
    if titles > 0 {
        notes.push(Finding::warning(
            Code::TitleLines,
            format!(
                "{name}: passed over {} above the header",
                plural(titles, "line")
            ),
        ));
    }
    if passed.blank_rows > 0 {
        notes.push(Finding::note(
            Code::BlankRows,
            format!(
                "{name}: passed over {}",
                plural(passed.blank_rows, "blank row")
            ),
        ));
    }
    if passed.joined_rows > 0 {
        let rows = plural(passed.joined_rows, "row")
            + if passed.joined_rows == 1 {
                " has"
            } else {
                " have"
            };
        let message = format!(
            "{name}: {rows} a quoted field that holds both tabs and line breaks; \
             if quotes are only text here, state `quote: ''`"
        );
        notes.push(Finding::warning(Code::JoinedLines, message));
    }
    if passed.repeated_headers > 0 {
        let headers = plural(passed.repeated_headers, "repeated header");
        notes.push(Finding::note(
            Code::RepeatedHeader,
            format!("{name}: passed over {headers}"),
        ));
    }
    if malformed > 0 {
        notes.push(Finding::note(
            Code::MalformedRecords,
            format!(
                "{name}: {} cannot be taken apart",
                plural(malformed, "record")
            ),
        ));
    }
    notes.extend(
        too_large_to_share(object).map(|message| Finding::note(Code::OneLargeObject, message)),
    );
    notes
}
