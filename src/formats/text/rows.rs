//! Records of any text format as rows of cells, each in the place of its name.

use regex::Regex;
use std::collections::{HashMap, HashSet};

use super::JSON_NULL;
use super::copy_text::{self, Backslashes};
use super::csv::Record;
use super::envelope::Envelope;
use super::input::{BYTE_ORDER_MARK, Input};
use super::json::Splitter;
use super::layout::Layout;
use super::usual;
use crate::formats::reader::{MAX_COLUMNS, unreadable};
use crate::formats::value::Value;
use crate::formats::value::members;
use crate::model::error::Result;
use crate::model::schema::spec::FormatSettings;
use crate::model::text::{fit, plural};

/// How a file's text is cut into records and cells.
#[derive(Debug)]
pub enum Syntax {
    Delimited(Layout),
    Json,
    Lines(Regex),
}

impl Syntax {
    /// Whether a record on a line of its own means the same wherever it stands in the file.
    pub fn has_separate_records(&self, settings: &FormatSettings) -> bool {
        settings.comment.is_none()
            && match self {
                Self::Delimited(Layout { dialect, .. }) => {
                    dialect.escape.is_none() && !dialect.is_copy_text && !dialect.reads_empty_lines
                }
                Self::Json => settings.records.is_none(),
                Self::Lines(_) => false,
            }
    }

    pub fn layout(&self) -> Option<&Layout> {
        if let Self::Delimited(layout) = self {
            Some(layout)
        } else {
            None
        }
    }
}

/// One record, with its cells by column.
pub struct Row<'a> {
    pub line: u64,
    pub original: &'a [u8],
    /// Cells beyond the end are NULL, as are all of a row with a flaw. JSON's own `null` is a cell
    /// like any other.
    pub cells: &'a [Option<&'a [u8]>],
    pub flaw: Option<String>,
}

/// Reads the rows of one text file in order.
pub struct Reader<'a> {
    input: Input<'a>,
    syntax: &'a Syntax,
    null_as: &'a [String],
    /// Each is a column of its own, beside the members that a record has.
    paths: Vec<&'a str>,
    envelope: Option<Envelope<'a>>,
    /// Kafka's tombstones follow a delete, and say nothing more.
    skips_null_records: bool,
    /// Whether a record without any value is a row of NULLs, and not a spreadsheet's padding.
    blank_is_row: bool,
    record: Record,
    splitter: Splitter,
    /// The places of JSON's names, which are given out as they first appear.
    places: HashMap<String, usize>,
    passed: RowsPassedOver,
    /// Whether the settings leave any record usual.
    has_usual: bool,
    /// Whether the last record was read without fault, and begins on the line that it ends on.
    ended_cleanly: bool,
}

/// What the reading so far has come across.
#[derive(Debug, Default)]
pub struct RowsPassedOver {
    pub names: Vec<String>,
    pub blank_rows: u64,
    /// Rows of TSV that look like several, joined by two stray quotes.
    pub joined_rows: u64,
    /// Where files have been joined end to end.
    pub repeated_headers: u64,
    pub comments: u64,
    pub padding: Padding,
    pub blank_lines: BlankLines,
    pub backslashes: Backslashes,
}

impl RowsPassedOver {
    /// Adds all but the names of a later part of the file, which has counted its lines short by
    /// `lines`.
    pub fn merge(&mut self, later: Self, lines: u64) {
        self.blank_rows += later.blank_rows;
        self.joined_rows += later.joined_rows;
        self.repeated_headers += later.repeated_headers;
        self.comments += later.comments;
        self.padding.padded += later.padding.padded;
        self.padding.ending_empty += later.padding.ending_empty;
        self.blank_lines = later.blank_lines;
        self.backslashes.merge(later.backslashes, lines);
    }
}

/// How the rows of CSV end.
#[derive(Debug, Default)]
pub struct Padding {
    /// Rows with empty fields beyond the header's last, and a value in that.
    pub padded: u64,
    /// Rows with the header's number of fields, of which the last is empty.
    ending_empty: u64,
}

impl Padding {
    /// A few such rows, where the last column is often empty, may as well have been shifted by a
    /// delimiter in a value.
    pub fn is_in_doubt(&self, rows: u64) -> bool {
        (1..=self.ending_empty).contains(&self.padded) && self.padded * 2 < rows
    }
}

#[inline]
pub fn is_spelled(null_as: &[String], field: &[u8]) -> bool {
    null_as.iter().any(|null| null.as_bytes() == field)
}

/// The blank lines of a file with one column, in which that is how NULL is written.
#[derive(Debug, Default)]
pub struct BlankLines {
    /// Since the last line that was not blank.
    trailing: u64,
    /// Whether one has stood between two rows.
    are_rows: bool,
}

impl BlankLines {
    fn note(&mut self, is_blank: bool) {
        self.are_rows |= !is_blank && self.trailing > 0;
        self.trailing = if is_blank { self.trailing + 1 } else { 0 };
    }

    /// How many of the last rows were only what an editor leaves at the end of a file.
    pub fn padding(&self) -> u64 {
        if self.are_rows { 0 } else { self.trailing }
    }
}

/// How a record relates to the file's header.
enum HeaderMatch {
    Row,
    SameHeader,
    OtherHeader,
}

fn header_match(record: &Record, layout: &Layout) -> HeaderMatch {
    fn name(field: &[u8]) -> &[u8] {
        let unmarked = field.strip_prefix(BYTE_ORDER_MARK).map(|rest| {
            rest.strip_prefix(b"\"")
                .and_then(|name| name.strip_suffix(b"\""))
                .unwrap_or(rest)
        });
        unmarked.unwrap_or(field).trim_ascii()
    }
    let is_same = |field: &[u8], known: &String| name(field).eq_ignore_ascii_case(known.as_bytes());
    let is_name = |field: &[u8]| {
        layout
            .names
            .iter()
            .any(|known| !known.is_empty() && is_same(field, known))
    };
    // Nearly every row is told by its first fields. A value in quotes is no repeat of a name
    // without them.
    if !record.fields().take(2).any(|(field, quoted)| {
        is_name(field) && (record.width() > 1 || quoted == layout.has_quoted_names)
    }) {
        return HeaderMatch::Row;
    }
    let in_place = record
        .fields()
        .zip(&layout.names)
        .filter(|((field, _), known)| is_same(field, known))
        .count();
    let names: HashSet<&[u8]> = record
        .fields()
        .map(|(field, _)| name(field))
        .filter(|field| is_name(field))
        .collect();
    if in_place == layout.names.len() && in_place == record.width() {
        HeaderMatch::SameHeader
    } else if names.len() > 1 && names.len() * 4 >= layout.names.len() * 3 {
        HeaderMatch::OtherHeader
    } else {
        HeaderMatch::Row
    }
}

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>, syntax: &'a Syntax, settings: &'a FormatSettings) -> Self {
        let layout = syntax.layout();
        let null_as = settings.null_spellings();
        let blank_is_row =
            is_spelled(null_as, b"") || layout.is_some_and(|layout| layout.dialect.is_copy_text);
        let passed = RowsPassedOver {
            names: match syntax {
                Syntax::Delimited(layout) => layout.names.clone(),
                Syntax::Json => Vec::new(),
                Syntax::Lines(pattern) => pattern
                    .capture_names()
                    .flatten()
                    .map(String::from)
                    .collect(),
            },
            blank_lines: BlankLines {
                trailing: 0,
                are_rows: blank_is_row,
            },
            ..RowsPassedOver::default()
        };
        let is_plain = match layout {
            Some(layout) => !layout.dialect.spaced,
            None => settings.paths().is_empty() && null_as.is_empty(),
        };
        Self {
            has_usual: is_plain && syntax.has_separate_records(settings),
            ended_cleanly: false,
            envelope: settings
                .records
                .as_deref()
                .filter(|_| input.origin.is_none())
                .map(Envelope::new),
            input,
            syntax,
            paths: settings.paths().into_iter().collect(),
            skips_null_records: settings.changes.is_some(),
            blank_is_row,
            null_as,
            record: Record::default(),
            splitter: Splitter::default(),
            places: HashMap::new(),
            passed,
        }
    }

    /// For a later reading of JSON, whose names keep the places that the first gave them.
    pub fn knowing(mut self, names: &[String]) -> Self {
        if matches!(self.syntax, Syntax::Json) {
            self.places = names.iter().cloned().zip(0..).collect();
            self.passed.names = names.to_vec();
        }
        self
    }

    /// For a part of a file, which follows a record that had a line to itself.
    pub fn after_a_line(mut self) -> Self {
        self.splitter.follows_a_line = true;
        self
    }

    /// Takes no shortcut, for the tests that hold the shortcuts to this.
    #[cfg(test)]
    pub fn carefully(self) -> Self {
        Self {
            has_usual: false,
            ..self
        }
    }

    pub fn line(&self) -> u64 {
        self.input.line
    }

    /// At the end of a part of a file, whether the next part can be read without this one.
    pub fn leaves_nothing_open(&self) -> bool {
        !matches!(self.syntax, Syntax::Json) || (self.ended_cleanly && !self.splitter.is_in_array())
    }

    /// Hands `take` each row, for as long as it wants more. Returns false at the end.
    pub fn read(&mut self, mut take: impl FnMut(Row) -> bool) -> Result<bool> {
        // Where few records are usual, looking for them would cost more than it saves.
        let mut careful_rows = 1;
        loop {
            for _ in 0..careful_rows {
                let mut wants_more = true;
                let mut is_sound = self.ended_cleanly;
                let found = self.next(|row| {
                    is_sound =
                        row.flaw.is_none() && memchr::memchr2(b'\n', b'\r', row.original).is_none();
                    wants_more = take(row);
                })?;
                self.ended_cleanly = is_sound;
                if !found || !wants_more {
                    return Ok(found);
                }
            }
            let taken = self.take_usual(&mut take);
            if taken.is_enough {
                return Ok(true);
            }
            careful_rows = if taken.rows < 2 {
                (careful_rows * 2).min(128)
            } else {
                1
            };
        }
    }

    fn take_usual(&mut self, take: &mut impl FnMut(Row) -> bool) -> usual::Taken {
        let text = if self.has_usual {
            self.input.ahead_of_record()
        } else {
            &[]
        };
        let line = self.input.line;
        let taken = match self.syntax {
            Syntax::Delimited(layout) => usual::of_csv(text, line, layout, self.null_as, take),
            _ => usual::of_json(text, line, &self.passed.names, &self.places, take),
        };
        if taken.rows > 0 {
            self.input.pass(taken.bytes, taken.lines);
            self.splitter.line = self.input.line;
            self.ended_cleanly = true;
            self.passed.padding.ending_empty += taken.ending_empty;
            self.passed.blank_lines.note(false);
        }
        taken
    }

    /// Returns false, without calling `take`, at the end.
    fn next(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        match self.syntax {
            Syntax::Delimited(layout) => self.next_of_csv(layout, take),
            Syntax::Json => self.next_of_json(take),
            Syntax::Lines(pattern) => self.next_line(pattern, take),
        }
    }

    pub fn finish(self) -> RowsPassedOver {
        RowsPassedOver {
            comments: self.input.comments,
            ..self.passed
        }
    }

    fn next_line(&mut self, pattern: &Regex, take: impl FnOnce(Row)) -> Result<bool> {
        let input = &mut self.input;
        while input.peek_past(b"\r\n")?.is_some() && input.skip_comments()? {}
        if input.peek()?.is_none() {
            return Ok(false);
        }
        let line = input.line;
        let original = &mut self.record.original;
        original.clear();
        input.rest_of_line(original, line)?;
        let found = str::from_utf8(original)
            .map_err(|_| "it is not valid UTF-8")
            .and_then(|text| {
                pattern
                    .captures(text)
                    .ok_or("it does not match the pattern")
            });
        let groups = found
            .iter()
            .flat_map(|found| found.iter().zip(pattern.capture_names()));
        let cells: Vec<Option<&[u8]>> = groups
            .filter(|(_, name)| name.is_some())
            .map(|(group, _)| group.map(|group| group.as_str().as_bytes()))
            .map(|cell| cell.filter(|cell| !cell.is_empty() && !is_spelled(self.null_as, cell)))
            .collect();
        take(Row {
            line,
            original,
            cells: &cells,
            flaw: found.err().map(String::from),
        });
        Ok(true)
    }

    fn next_of_csv(&mut self, layout: &Layout, take: impl FnOnce(Row)) -> Result<bool> {
        let record = &mut self.record;
        loop {
            if !record.read(&mut self.input, layout.dialect)? {
                return Ok(false);
            }
            if record.line < layout.first_line
                || (layout.dialect.is_copy_text && record.original == copy_text::END_OF_DATA)
            {
                continue;
            }
            match header_match(record, layout) {
                HeaderMatch::SameHeader if record.width() > 1 => self.passed.repeated_headers += 1,
                HeaderMatch::SameHeader => {
                    record.flaw = Some(
                        "it is either the header again or a value; remove it, or quote it \
                         otherwise than the header"
                            .into(),
                    );
                    break;
                }
                HeaderMatch::OtherHeader => {
                    let cause = format!(
                        "line {} is a header with other columns than the first, so files were \
                         joined",
                        record.line
                    );
                    return Err(unreadable(self.input.object, cause, "Split it there"));
                }
                HeaderMatch::Row
                    if record.is_blank()
                        && !layout.dialect.reads_empty_lines
                        && !self.blank_is_row =>
                {
                    self.passed.blank_rows += 1
                }
                HeaderMatch::Row => break,
            }
        }
        self.passed.blank_lines.note(record.is_blank());
        self.passed.backslashes.note(record);
        // Fields that have no name and no value may come and go.
        let named = layout
            .names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        let is_empty = |(field, _): (&[u8], bool)| field.is_empty();
        let columns = layout.names.len();
        let ends_empty = || {
            record
                .fields()
                .nth(columns.saturating_sub(1))
                .is_none_or(is_empty)
        };
        let has_extra = record.width() > columns && record.fields().skip(columns).all(is_empty);
        let is_padded = has_extra && !ends_empty();
        self.passed.padding.padded += u64::from(is_padded);
        self.passed.padding.ending_empty += u64::from(record.width() == columns && ends_empty());
        let fits = (named..=columns).contains(&record.width())
            || (has_extra && (layout.drops_padding || !is_padded));
        let flaw = record.flaw.take().or_else(|| {
            (!fits).then(|| {
                format!(
                    "it has {} where there should be {}",
                    plural(record.width(), "field"),
                    layout.names.len()
                )
            })
        });
        let is_joined = |(field, quoted): (&[u8], bool)| {
            quoted && field.contains(&b'\t') && field.contains(&b'\n')
        };
        self.passed.joined_rows +=
            u64::from(layout.dialect.is_tabbed() && record.fields().any(is_joined));
        let null_as = self.null_as;
        let is_null = |field: &[u8]| field.is_empty() || is_spelled(null_as, field);
        let fields = || record.fields().take(columns).filter(|_| flaw.is_none());
        let unescaped: Vec<Option<Vec<u8>>>;
        let cells: Vec<Option<&[u8]>> = if layout.dialect.is_copy_text {
            let is_null = |field: &[u8]| field == copy_text::NULL || is_spelled(null_as, field);
            unescaped = fields()
                .map(|(field, _)| (!is_null(field)).then(|| copy_text::unescape(field)))
                .collect();
            unescaped.iter().map(Option::as_deref).collect()
        } else {
            fields()
                .map(|(field, quoted)| (quoted || !is_null(field)).then_some(field))
                .collect()
        };
        take(Row {
            line: record.line,
            original: &record.original,
            cells: &cells,
            flaw,
        });
        Ok(true)
    }

    /// Has the splitter become the next record. Returns false at the end.
    fn split_json(&mut self) -> Result<bool> {
        loop {
            let found = match &mut self.envelope {
                Some(envelope) => envelope.read(&mut self.splitter, &mut self.input)?,
                None => self.splitter.read(&mut self.input)?,
            };
            if !(found
                && self.skips_null_records
                && self.splitter.original.trim_ascii() == JSON_NULL)
            {
                return Ok(found);
            }
            self.passed.blank_rows += 1;
        }
    }

    fn next_of_json(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        if !self.split_json()? {
            return Ok(false);
        }
        let names = &mut self.passed.names;
        let line = self.splitter.line;
        let mut cells: Vec<Option<&[u8]>> = vec![None; names.len()];
        let members = self.splitter.members();
        if members.is_err() && self.splitter.hides_records() {
            let cause = format!(
                "a record on line {line} breaks off inside a string, so the records joined to it \
                 cannot be told apart"
            );
            return Err(unreadable(
                self.input.object,
                cause,
                "Have it written again",
            ));
        }
        let flaw = members.and_then(|mut members| {
            for &path in &self.paths {
                if !members.iter().any(|(name, _)| name == path) {
                    let nested = members::below(&members, path)?;
                    members.extend(nested.map(|value| (path.into(), value)));
                }
            }
            for (nth, (name, value)) in members.into_iter().enumerate() {
                let is_null = !self.null_as.is_empty()
                    && Value::of_json(value)
                        .to_text()
                        .is_some_and(|text| is_spelled(self.null_as, text.as_bytes()));
                let value = if is_null { JSON_NULL } else { value.as_bytes() };
                let place = match names
                    .get(nth)
                    .filter(|usual| **usual == name)
                    .map(|_| &nth)
                    .or_else(|| self.places.get(&*name))
                {
                    Some(&place) => place,
                    None => {
                        self.places.insert(name.to_string(), names.len());
                        names.push(name.to_string());
                        cells.push(None);
                        names.len() - 1
                    }
                };
                if cells[place].replace(value).is_some() {
                    return Err(format!("it has the name `{}` twice", fit(&name, 40)));
                }
            }
            Ok(())
        });
        if names.len() > MAX_COLUMNS {
            let cause = format!("by line {line} its records have over 4,096 different names");
            return Err(unreadable(
                self.input.object,
                cause,
                "Have names that vary written inside one member",
            ));
        }
        if flaw.is_err() {
            cells.clear();
        }
        take(Row {
            line,
            original: &self.splitter.original,
            cells: &cells,
            flaw: flaw.err(),
        });
        Ok(true)
    }
}
