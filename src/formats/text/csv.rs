//! Records of CSV, read strictly. The usual libraries take a stray quote for data, which shifts
//! values without a word, and cannot tell an empty field from `""`.

use std::ops::Range;

use super::input::Input;
use super::input::Origin;
use crate::formats::reader::unreadable;
use crate::model::error::Result;
use crate::model::schema::format::Mark;

/// How a CSV file separates, quotes and escapes its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: Mark,
    pub quote: Option<u8>,
    /// Without one, a quote is doubled.
    pub escape: Option<u8>,
    /// A blank follows each delimiter, and is no part of the field.
    pub spaced: bool,
    /// Fields are left with their escapes, for the reader of rows to decode.
    pub is_copy_text: bool,
    /// An empty line is a record of one empty field, as it is in a file of one column.
    pub reads_empty_lines: bool,
}

impl Dialect {
    pub fn is_tabbed(&self) -> bool {
        self.delimiter.as_bytes() == b"\t"
    }
}

/// The fields of one CSV record. It is reused from record to record.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub line: u64,
    /// As it was written.
    pub original: Vec<u8>,
    pub flaw: Option<String>,
    values: Vec<u8>,
    /// Into `values`, and whether each was marked as text, by quotes or by a doubled escape.
    fields: Vec<(Range<usize>, bool)>,
}

impl Record {
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&[u8], bool)> {
        self.fields
            .iter()
            .map(|(range, quoted)| (&self.values[range.clone()], *quoted))
    }

    /// Spreadsheets write an empty row as delimiters alone.
    pub fn is_blank(&self) -> bool {
        self.flaw.is_none()
            && self
                .fields()
                .all(|(field, quoted)| !quoted && field.trim_ascii().is_empty())
    }

    fn take(&mut self, input: &mut Input, byte: u8) {
        input.advance();
        self.original.push(byte);
    }

    fn take_run(&mut self, input: &mut Input, special: [Option<u8>; 2]) -> Result<()> {
        let run = input.plain_run(|byte| special.contains(&Some(byte)));
        self.original.extend(run);
        self.values.extend(run);
        input.check_length(&self.original, self.line)
    }

    /// An escape before an ordinary character is itself ordinary, as in a Windows path.
    fn take_escaped(&mut self, input: &mut Input, escape: u8, dialect: Dialect) -> Result<()> {
        self.take(input, escape);
        let special = [
            dialect.quote,
            dialect.escape,
            dialect.delimiter.first(),
            Some(b'\n'),
            Some(b'\r'),
        ];
        let escaped = input.peek()?.filter(|byte| special.contains(&Some(*byte)));
        escaped.into_iter().for_each(|byte| self.take(input, byte));
        self.values.push(escaped.unwrap_or(escape));
        Ok(())
    }

    fn read_quoted(&mut self, input: &mut Input, quote: u8, dialect: Dialect) -> Result<()> {
        let opened = input.line;
        self.take(input, quote);
        loop {
            self.take_run(input, [dialect.quote, dialect.escape])?;
            match input.peek()? {
                None => {
                    let cause = format!("the quote that opens on line {opened} is never closed");
                    return Err(unreadable(
                        input.object,
                        cause,
                        "State its `escape` or `quote` in the schema file",
                    ));
                }
                Some(byte) if Some(byte) == dialect.escape => {
                    self.take_escaped(input, byte, dialect)?
                }
                Some(byte) => {
                    self.take(input, byte);
                    if byte == quote {
                        if dialect.escape.is_some() || input.peek()? != Some(quote) {
                            return Ok(());
                        }
                        self.take(input, quote);
                    }
                    self.values.push(byte);
                }
            }
        }
    }

    fn read_plain(&mut self, input: &mut Input, dialect: Dialect) -> Result<()> {
        loop {
            self.take_run(input, [dialect.delimiter.first(), dialect.escape])?;
            match input.peek()? {
                None | Some(b'\r' | b'\n') => return Ok(()),
                _ if input.is_at(&dialect.delimiter)? => return Ok(()),
                Some(byte) if Some(byte) == dialect.escape => {
                    self.take_escaped(input, byte, dialect)?
                }
                Some(byte) => {
                    self.take(input, byte);
                    self.values.push(byte);
                }
            }
        }
    }

    /// Becomes the next record. Returns false at the end.
    pub fn read(&mut self, input: &mut Input, dialect: Dialect) -> Result<bool> {
        if self.line > 0 {
            input.end_line()?;
        }
        let blank: &[u8] = if dialect.reads_empty_lines {
            b""
        } else {
            b"\r\n"
        };
        while input.peek_past(blank)?.is_some() && input.skip_comments()? {}
        self.line = input.line;
        self.flaw = None;
        self.original.clear();
        self.values.clear();
        self.fields.clear();
        if input.peek()?.is_none() {
            return Ok(false);
        }
        loop {
            let start = self.values.len();
            let written_start = self.original.len();
            let quote = input.peek()?.filter(|byte| Some(*byte) == dialect.quote);
            match quote {
                Some(quote) => self.read_quoted(input, quote, dialect)?,
                None => self.read_plain(input, dialect)?,
            }
            // Where `\N` means NULL, `\\N` is how those two characters are written.
            let is_escaped = dialect
                .escape
                .is_some_and(|escape| self.original[written_start..].starts_with(&[escape; 2]));
            self.fields
                .push((start..self.values.len(), quote.is_some() || is_escaped));
            let is_delimited = input.is_at(&dialect.delimiter)?;
            match input.peek()? {
                None | Some(b'\r' | b'\n') => return Ok(true),
                _ if is_delimited && self.width() < crate::formats::reader::MAX_COLUMNS => {
                    for &byte in dialect.delimiter.as_bytes() {
                        self.take(input, byte);
                    }
                    if dialect.spaced && input.peek()? == Some(b' ') {
                        self.take(input, b' ');
                    }
                }
                Some(_) => {
                    if input.origin == Some(Origin::Workbook) {
                        // The rest of the row is sound, and may span lines.
                        self.flaw = Some(format!(
                            "cell {} holds an error, such as #N/A, or a formula without a result",
                            self.width()
                        ));
                        self.read_plain(input, dialect)?;
                        if !input.is_at(&dialect.delimiter)? {
                            return Ok(true);
                        }
                        self.take(input, b',');
                        continue;
                    }
                    if input.line > self.line {
                        let cause = format!(
                            "the record that begins on line {} runs on to a stray quote on line \
                             {}, so the rows between cannot be told apart",
                            self.line, input.line
                        );
                        return Err(unreadable(
                            input.object,
                            cause,
                            "Close the quote or state `escape` or `quote` in the schema file",
                        ));
                    }
                    let setting = match dialect.escape {
                        _ if is_delimited => None,
                        None if self.values.ends_with(b"\\") => {
                            Some("a backslash escapes quotes, state `escape: '\\'`")
                        }
                        None => Some("quotes are only text here, state `quote: ''`"),
                        Some(_) => Some("quotes are doubled, state `escape: ''`"),
                    };
                    self.flaw = Some(match setting {
                        Some(setting) => {
                            format!(
                                "field {} goes on after its closing quote; if {setting}",
                                self.width()
                            )
                        }
                        None => "it has over 4,096 fields".into(),
                    });
                    return input
                        .rest_of_line(&mut self.original, self.line)
                        .map(|()| true);
                }
            }
        }
    }
}
