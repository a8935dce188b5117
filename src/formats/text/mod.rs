//! JSON and CSV, plain, gzip or zstd. Values are kept as they were written, for `conform` to parse.
//!
//! Text has no footer, so opening a file reads it through once to learn its columns and rows.

mod copy_text;
mod csv;
mod guess;
mod input;
mod json;
mod layout;
mod rows;

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;

use self::input::{Input, unreadable};
use self::layout::Layout;
use self::rows::{Passed, Reader};
use super::reader::{BATCH_BYTES, BATCH_ROWS, Batch, Fetch, Malformed, ReadLimit};
use crate::model::error::{Error, Result};
use crate::model::schema::format::{Format, TextSettings};
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::source::object::Object;
use crate::model::text::{plural, size};

/// An object up to this size is fetched once, and kept while it is open.
const KEPT_WHOLE: u64 = 4 << 20;
const LARGE_OBJECT: u64 = 32 << 20;
const JSON_NULL: &[u8] = b"null";

/// The code of a remark that whoever reads the rows can put better.
pub const MALFORMED: &str = "malformed-records";

pub struct TextFile {
    pub object: Object,
    pub survey: Arc<InferredSchema>,
    whole: Option<Bytes>,
}

/// What reading a file through has shown.
#[derive(Debug)]
pub struct InferredSchema {
    pub format: Format,
    pub compression: Option<&'static str>,
    pub columns: Vec<SourceColumn>,
    /// Malformed ones too.
    pub rows: u64,
    /// False after a glance that stopped before the end.
    pub complete: bool,
    pub remarks: Vec<(&'static str, String)>,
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

/// Nothing can split a compressed stream, or find where a quoted line break ends, without reading
/// up to it.
pub fn too_large_to_share(object: &Object) -> Option<String> {
    (object.size >= LARGE_OBJECT).then(|| {
        format!(
            "{} is one object of {} that has to be read from its start, so only one core can \
             work on it; several smaller objects would be read in parallel",
            object.location.name(),
            size(object.size)
        )
    })
}

impl TextFile {
    /// Blocks. `tail` is the end of the object, and `known` its survey from an earlier opening.
    pub fn open(
        object: Object,
        fetch: Fetch,
        tail: Bytes,
        known: Option<Arc<InferredSchema>>,
        (settings, appetite): (&TextSettings, ReadLimit),
    ) -> Result<Self> {
        let before_tail = 0..object.size - tail.len() as u64;
        let whole = match appetite {
            _ if before_tail.is_empty() => Some(tail),
            ReadLimit::Whole if object.size <= KEPT_WHOLE => Some(
                [fetch(&[before_tail])?.concat(), tail.into()]
                    .concat()
                    .into(),
            ),
            _ => None,
        };
        let survey = match known {
            Some(known) => known,
            None => Arc::new(survey(
                Input::open(&object, fetch, whole.clone())?,
                settings,
                appetite,
            )?),
        };
        Ok(Self {
            object,
            survey,
            whole,
        })
    }

    pub fn read(
        &self,
        fetch: Fetch,
        columns: &[usize],
        appetite: ReadLimit,
        mut each: impl FnMut(Batch) -> Result<bool>,
    ) -> Result<()> {
        let survey = &self.survey;
        let input = Input::open(&self.object, fetch, self.whole.clone())?;
        let mut reader = Reader::new(input, survey.layout.as_ref(), survey.null_as.as_deref());
        let most_rows = if let ReadLimit::Glance(rows) = appetite {
            rows
        } else {
            BATCH_ROWS
        };
        // Only the survey, which has seen the end, knows which blank lines come after the last row.
        let mut rows_left = if survey.complete {
            survey.rows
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
                            match row.cells.get(survey.places[column]).copied().flatten() {
                                Some(JSON_NULL) if survey.layout.is_none() => {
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

fn recognise(input: &Input, settings: &TextSettings) -> Result<(Format, Option<Layout>)> {
    let first = input.ahead().trim_ascii_start().first();
    let format = settings
        .format
        .or(Format::of_name(input.object.location.name()));
    // Nothing at all is no rows, whatever it is called.
    if format.map_or(matches!(first, Some(b'{' | b'[')), |format| {
        format == Format::Json
    }) || first.is_none()
    {
        return Ok((Format::Json, None));
    }
    match layout::find(input, format, settings)? {
        Some(layout) if layout.dialect.is_copy_text => Ok((Format::PgText, Some(layout))),
        Some(layout) if layout.dialect.delimiter == Some(b'\t') => Ok((Format::Tsv, Some(layout))),
        Some(layout) => Ok((Format::Csv, Some(layout))),
        None => Err(unreadable(
            input.object,
            "it is not Parquet or JSON, and has no delimiter as CSV would",
            "State its `format` in the schema file",
        )),
    }
}

fn survey(input: Input, settings: &TextSettings, appetite: ReadLimit) -> Result<InferredSchema> {
    let (format, layout) = recognise(&input, settings)?;
    let object = input.object;
    let compression = input.compression;
    let mut reader = Reader::new(input, layout.as_ref(), settings.null_as.as_deref());
    let guess: fn(&[u8]) -> Guess = if layout.is_some() {
        guess::of_field
    } else {
        guess::of_member
    };
    let most_rows = if let ReadLimit::Glance(rows) = appetite {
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
    let Passed {
        names,
        mut blank_rows,
        joined_rows,
        repeated_headers,
        blank_lines,
        backslashes,
    } = reader.finish();
    if let Some((cause, remedy)) = layout
        .as_ref()
        .and_then(|layout| backslashes.doubt(layout.dialect, settings))
    {
        return Err(unreadable(object, cause, remedy));
    }
    if !more {
        rows -= blank_lines.padding();
        blank_rows += blank_lines.padding();
    }
    let mut columns = Vec::new();
    let mut places = Vec::new();
    for (place, name) in names.into_iter().enumerate() {
        let guess = guesses.get(place).copied().unwrap_or_default();
        // A spreadsheet pads its rows to the widest one that was ever touched.
        if !name.is_empty() || guess != Guess::Nothing {
            let name = if name.is_empty() {
                format!("column_{}", place + 1)
            } else {
                name
            };
            columns.push(SourceColumn {
                name,
                ty: if layout.is_some() {
                    SourceType::Field(guess)
                } else {
                    SourceType::Member(guess)
                },
            });
            places.push(place);
        }
    }
    let name = object.location.name();
    let titles = layout.as_ref().map_or(0, |layout| layout.titles);
    let joined = || {
        let rows = plural(joined_rows, "row") + if joined_rows == 1 { " has" } else { " have" };
        format!(
            "{name}: {rows} a quoted field that holds both tabs and line breaks; if quotes are \
             only text here, state `quote: ''`"
        )
    };
    let remarks = [
        (
            "title-lines",
            (titles > 0).then(|| {
                format!(
                    "{name}: passed over {} above the header",
                    plural(titles, "line")
                )
            }),
        ),
        (
            "blank-rows",
            (blank_rows > 0)
                .then(|| format!("{name}: passed over {}", plural(blank_rows, "blank row"))),
        ),
        ("joined-lines", (joined_rows > 0).then(joined)),
        (
            "repeated-header",
            (repeated_headers > 0).then(|| {
                format!(
                    "{name}: passed over {}",
                    plural(repeated_headers, "repeated header")
                )
            }),
        ),
        (
            MALFORMED,
            (malformed > 0).then(|| {
                format!(
                    "{name}: {} cannot be taken apart",
                    plural(malformed, "record")
                )
            }),
        ),
        ("one-large-object", too_large_to_share(object)),
    ];
    let remarks = remarks
        .into_iter()
        .filter_map(|(code, remark)| Some((code, remark?)))
        .collect();
    let null_as = settings.null_as.clone();
    Ok(InferredSchema {
        format,
        compression,
        columns,
        rows,
        complete: !more,
        remarks,
        places,
        layout,
        null_as,
    })
}
