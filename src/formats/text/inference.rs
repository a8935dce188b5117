//! Reading a text file through once, to learn its format, its columns and its number of rows.

use super::blocks::{self, BLOCK_BYTES, Part, Survey};
use super::input::Input;
use super::input::Origin;
use super::rows::{Reader, RowsPassedOver, Syntax};
use super::tally::Tally;
use super::{TextFormat, layout};
use crate::formats::detect;
use crate::formats::measure::TextLengths;
use crate::formats::reader::{ReadLimit, too_large_to_share, unreadable};

use crate::model::error::{Code, Finding, Result};
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{Coding, SourceColumn, SourceType};
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;
use crate::model::text::plural;

/// What reading a file through has shown.
#[derive(Debug)]
pub(super) struct InferredSchema {
    pub format: TextFormat,
    pub layers: Vec<&'static str>,
    /// Why COPY would misread it, as far as its first bytes show.
    pub oddity: Option<&'static str>,
    pub columns: Vec<SourceColumn>,

    /// False after a sample that stopped before the end.
    pub complete: bool,
    pub notes: Vec<Finding>,
    /// For each column, its place among the fields or the names.
    pub places: Vec<usize>,
    pub syntax: Syntax,
    /// By their places.
    pub names: Vec<String>,
    /// At least one.
    pub parts: Vec<Part>,
}

impl InferredSchema {
    /// How it was taken to be written, for a person to check.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let of_csv = self
            .syntax
            .layout()
            .filter(|_| self.format != TextFormat::Excel)
            .into_iter()
            .flat_map(|layout| {
                let delimiter = match String::from(layout.dialect.delimiter).as_str() {
                    "" => "none".into(),
                    delimiter => format!("'{}'", delimiter.escape_debug()),
                };
                [
                    ("delimiter", delimiter),
                    ("first row", format!("line {}", layout.first_line)),
                ]
            });
        let layers: Vec<&str> = self.layers.iter().rev().copied().collect();
        let compression = if layers.is_empty() {
            "none".into()
        } else {
            layers.join(" in ")
        };
        [
            ("format", self.format.title().into()),
            ("compression", compression),
        ]
        .into_iter()
        .chain(of_csv)
        .collect()
    }
}

/// What the name of the file in an archive says.
fn format_of_member(input: &Input) -> Option<TextFormat> {
    let word = detect::by_name(input.member.as_ref()?)?.word;
    let formats = [TextFormat::Json, TextFormat::Csv, TextFormat::Tsv];
    formats
        .into_iter()
        .find(|format| format.title().eq_ignore_ascii_case(word))
}

fn recognise(
    input: &Input,
    format: Option<TextFormat>,
    settings: &FormatSettings,
) -> Result<(TextFormat, Syntax)> {
    let format = match input.origin {
        Some(Origin::Xml) => return Ok((TextFormat::Xml, Syntax::Json)),
        Some(Origin::Workbook) => Some(TextFormat::Excel),
        None if format == Some(TextFormat::Excel) => {
            return Err(unreadable(
                input.object,
                "it is not an Excel workbook",
                "State its real `format` in the schema file",
            ));
        }
        None => format.or_else(|| format_of_member(input)),
    };
    let first = input.ahead().trim_ascii_start().first();
    let is_json = format.map_or(matches!(first, Some(b'{' | b'[')), |format| {
        format == TextFormat::Json
    });
    // Nothing at all is no rows, whatever it is called.
    if is_json || first.is_none() {
        return Ok((TextFormat::Json, Syntax::Json));
    }
    if let Some(pattern) = &settings.pattern {
        return Ok((TextFormat::Lines, Syntax::Lines(pattern.0.clone())));
    }
    let layout = layout::find(input, format, settings)?.ok_or_else(|| {
        unreadable(
            input.object,
            "it is not Parquet or JSON, and has no delimiter as CSV would",
            "State its `format` in the schema file",
        )
    })?;
    let format = match layout.dialect {
        _ if format == Some(TextFormat::Excel) => TextFormat::Excel,
        dialect if dialect.is_copy_text => TextFormat::CopyText,
        dialect if dialect.is_tabbed() => TextFormat::Tsv,
        _ => TextFormat::Csv,
    };
    Ok((format, Syntax::Delimited(layout)))
}

/// In one piece, which always works.
fn survey_whole(
    input: Input,
    syntax: &Syntax,
    settings: &FormatSettings,
    limit: ReadLimit,
) -> Result<Survey> {
    let mut reader = Reader::new(input, syntax, settings);
    let mut tally = Tally::of(&mut reader, matches!(syntax, Syntax::Json), settings, limit)?;
    tally.passed = reader.finish();
    Ok(Survey {
        parts: vec![Part {
            rows: tally.rows,
            ..Part::default()
        }],
        lengths: vec![std::mem::take(&mut tally.lengths)],
        tally,
    })
}

/// Reads the file through, or as far as `limit` allows. With what it shows come the lengths in each
/// part, where those say all that there is to say of the rows.
pub(super) fn infer_schema<'a>(
    open: impl Fn() -> Result<Input<'a>>,
    format: Option<TextFormat>,
    settings: &FormatSettings,
    limit: ReadLimit,
) -> Result<(InferredSchema, Vec<Vec<TextLengths>>)> {
    let input = open()?;
    let (format, mut syntax) = recognise(&input, format, settings)?;
    let is_json = matches!(syntax, Syntax::Json);
    let object = input.object;
    let layers = input.layers.clone();
    let oddity = super::direct::oddity(input.ahead(), is_json);
    let is_array = is_json && input.ahead().trim_ascii_start().starts_with(b"[");
    let has_lines = input.ahead().contains(&b'\n') && input.origin.is_none();
    let survey = if limit == ReadLimit::Whole
        && has_lines
        && !is_array
        && syntax.has_separate_records(settings)
    {
        match blocks::survey(input, &syntax, settings, BLOCK_BYTES)? {
            Some(survey) => survey,
            None => survey_whole(open()?, &syntax, settings, limit)?,
        }
    } else {
        survey_whole(input, &syntax, settings, limit)?
    };
    let Survey {
        tally,
        mut parts,
        mut lengths,
    } = survey;
    let Tally {
        guesses,
        mut rows,
        mut malformed,
        complete,
        mut passed,
        ..
    } = tally;
    if complete && let Some(last) = parts.last_mut() {
        last.rows -= passed.blank_lines.padding();
        rows -= passed.blank_lines.padding();
        passed.blank_rows += passed.blank_lines.padding();
    }
    let mut titles = 0;
    if let Syntax::Delimited(layout) = &mut syntax {
        if let Some((cause, advice)) = passed
            .backslashes
            .doubt(layout.dialect, settings)
            .filter(|_| format != TextFormat::Excel)
        {
            return Err(unreadable(object, cause, advice));
        }
        if layout.drops_padding && passed.padding.is_in_doubt(rows) {
            layout.drops_padding = false;
            malformed += passed.padding.padded;
        }
        titles = layout.titles;
    }
    let mut notes = notes(object, &passed, titles, malformed);
    let is_shared = parts.len() > 1;
    notes.extend(
        too_large_to_share(object)
            .filter(|_| !is_shared)
            .map(|message| Finding::note(Code::OneLargeObject, message)),
    );
    lengths.retain(|_| complete && malformed == 0 && passed.blank_lines.padding() == 0);
    let is_numbered =
        matches!(&syntax, Syntax::Delimited(layout) if layout.begins_with_row_numbers);
    let (places, columns) = columns(passed.names.clone(), &guesses, is_json, is_numbered).unzip();
    let inferred = InferredSchema {
        format,
        layers,
        oddity,
        columns,
        complete,
        notes,
        places,
        syntax,
        names: passed.names,
        parts,
    };
    Ok((inferred, lengths))
}

/// Each column with its place among the fields or the names.
fn columns(
    names: Vec<String>,
    guesses: &[Guess],
    is_json: bool,
    is_numbered: bool,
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
            // pandas gives its index this name when it reads back a file of its own.
            let is_index = (name.is_empty() && place == 0) || name.starts_with("Unnamed: 0");
            let coding = if is_numbered || place > 0 {
                Coding::RowNumber
            } else {
                Coding::Index
            };
            let ty = match guess {
                _ if is_json => SourceType::Member(guess),
                Guess::Number(fits) if is_index && fits.bigint => {
                    SourceType::Coded(coding, Box::new(SourceType::Field(guess)))
                }
                _ => SourceType::Field(guess),
            };
            let name = if name.is_empty() {
                format!("column_{}", place + 1)
            } else {
                name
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
    if passed.comments > 0 {
        let comments = plural(passed.comments, "comment line");
        notes.push(Finding::note(
            Code::CommentLines,
            format!("{name}: passed over {comments}"),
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
    notes
}
