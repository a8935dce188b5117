//! Records of either format as rows of cells, each in the place of its name.

use std::collections::{HashMap, HashSet};

use super::copy_text::{self, Backslashes};
use super::csv::Record;
use super::input::{BYTE_ORDER_MARK, Input};
use super::json::Splitter;
use super::layout::Layout;
use crate::formats::reader::{MAX_COLUMNS, unreadable};
use crate::model::error::Result;
use crate::model::text::{fit, plural};

/// One record of CSV or JSON, with its cells by column.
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
    /// `None` for JSON.
    layout: Option<&'a Layout>,
    null_as: Option<&'a str>,
    /// Whether a record without any value is a row of NULLs, and not a spreadsheet's padding.
    blank_is_row: bool,
    record: Record,
    splitter: Splitter,
    /// The places of JSON's names, which are given out as they first appear.
    places: HashMap<String, usize>,
    passed: RowsPassedOver,
}

/// What the reading so far has come across.
#[derive(Default)]
pub struct RowsPassedOver {
    pub names: Vec<String>,
    pub blank_rows: u64,
    /// Rows of TSV that look like several, joined by two stray quotes.
    pub joined_rows: u64,
    /// Where files have been joined end to end.
    pub repeated_headers: u64,
    pub blank_lines: BlankLines,
    pub backslashes: Backslashes,
}

/// The blank lines of a file with one column, in which that is how NULL is written.
#[derive(Default)]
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
    pub fn new(input: Input<'a>, layout: Option<&'a Layout>, null_as: Option<&'a str>) -> Self {
        let blank_is_row =
            null_as == Some("") || layout.is_some_and(|layout| layout.dialect.is_copy_text);
        let passed = RowsPassedOver {
            names: layout
                .map(|layout| layout.names.clone())
                .unwrap_or_default(),
            blank_lines: BlankLines {
                trailing: 0,
                are_rows: blank_is_row,
            },
            ..RowsPassedOver::default()
        };
        Self {
            input,
            layout,
            blank_is_row,
            null_as,
            record: Record::default(),
            splitter: Splitter::default(),
            places: HashMap::new(),
            passed,
        }
    }

    /// Returns false, without calling `take`, at the end.
    pub fn next(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        match self.layout {
            Some(layout) => self.next_of_csv(layout, take),
            None => self.next_of_json(take),
        }
    }

    pub fn finish(self) -> RowsPassedOver {
        self.passed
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
        let fits = (named..=layout.names.len()).contains(&record.width());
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
            u64::from(layout.dialect.delimiter == Some(b'\t') && record.fields().any(is_joined));
        let is_null = |field: &[u8]| {
            field.is_empty() || self.null_as.is_some_and(|null| null.as_bytes() == field)
        };
        let fields = || record.fields().filter(|_| flaw.is_none());
        let unescaped: Vec<Option<Vec<u8>>>;
        let cells: Vec<Option<&[u8]>> = if layout.dialect.is_copy_text {
            let null = self.null_as.map_or(copy_text::NULL, str::as_bytes);
            unescaped = fields()
                .map(|(field, _)| (field != null).then(|| copy_text::unescape(field)))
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

    fn next_of_json(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        if !self.splitter.read(&mut self.input)? {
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
        let flaw = members.and_then(|members| {
            for (nth, (name, value)) in members.0.into_iter().enumerate() {
                let name = name.0;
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
                if cells[place].replace(value.get().as_bytes()).is_some() {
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
