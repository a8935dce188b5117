//! An object's text from its start, with the line that it has reached.

use std::io::{self, Read};

use bytes::Bytes;

use super::archive::{Archive, ZIP};
use super::containers::{Stream, Unwrapper, ZIP_SIGNATURE, damaged};
use super::workbook::{self, Sheet};
use super::xml;
use crate::formats::detect;
use crate::formats::ranges::Ranges;
use crate::formats::reader::{Fetch, MAX_ROW_BYTES, unreadable};
use crate::model::error::Result;
use crate::model::schema::format::Mark;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;

const BUFFER: usize = 128 << 10;
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What the text has been made from, where the file does not hold it as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The text is JSON.
    Xml,
    /// The text is CSV.
    Workbook,
}

/// A buffered reader of one object's text.
pub struct Input<'a> {
    pub object: &'a Object,
    /// Its compressions, from the outside in.
    pub layers: Vec<&'static str>,
    /// For an archive, the name of the first file in it.
    pub member: Option<String>,
    pub origin: Option<Origin>,
    /// From 1.
    pub line: u64,
    /// How many lines have been passed over as comments.
    pub comments: u64,
    /// Whether its bytes are the object's own, so that a part of it can be fetched.
    pub is_as_stored: bool,
    comment: Mark,
    source: Stream,
    buffer: Vec<u8>,
    at: usize,
    after_return: bool,
}

impl<'a> Input<'a> {
    /// It begins below the lines that `settings` say to skip. `whole` is the object's bytes, if
    /// they are at hand.
    pub fn open(
        object: &'a Object,
        fetch: Fetch,
        whole: Option<Bytes>,
        settings: &FormatSettings,
    ) -> Result<Self> {
        let unwrapper = Unwrapper::new(object, settings.encoding.map(|encoding| encoding.0));
        let mut ranges = Ranges::new(fetch.clone(), object, whole, unwrapper.stored_bytes.clone());
        let mut input = Self {
            comment: settings.comment.unwrap_or_default(),
            ..Self::over(object, &[])
        };
        let is_archive = ranges.ahead()?.starts_with(ZIP_SIGNATURE);
        if is_archive && workbook::is_one(object, ranges.clone())? {
            input.origin = Some(Origin::Workbook);
            input.source = Box::new(Sheet::open(object, fetch, settings.clone())?);
        } else if is_archive {
            let archive = Archive::open(ranges, unwrapper, settings)?;
            input.layers.push(ZIP);
            input.member = Some(archive.name.clone());
            input.source = Box::new(archive);
        } else {
            let is_marked = encoding_rs::Encoding::for_bom(ranges.ahead()?)
                .is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8);
            input.source = unwrapper.text(Box::new(ranges), &mut input.layers)?;
            input.is_as_stored =
                input.layers.is_empty() && !is_marked && settings.encoding.is_none();
        }
        input.refill()?;
        if input.is_xml(settings) {
            return input.into_records(settings);
        }
        for _ in 0..settings.skip_rows.unwrap_or(0) {
            if input.peek()?.is_none() {
                break;
            }
            input.skip_line()?;
        }
        input.skip_comments()?;
        input.refill()?;
        Ok(input)
    }

    fn is_xml(&self, settings: &FormatSettings) -> bool {
        let named = self.member.as_deref().and_then(detect::by_name);
        let expected = detect::expected(self.object, settings).or(named);
        let start = self.ahead().trim_ascii_start();
        match expected {
            Some(format) if format.word == super::XML.word => !start.is_empty(),
            _ => {
                settings.format.is_none()
                    && (start.starts_with(xml::SIGNATURE)
                        || (settings.records.is_some() && start.starts_with(b"<")))
            }
        }
    }

    fn into_records(mut self, settings: &FormatSettings) -> Result<Self> {
        let Some(row_name) = &settings.records else {
            let likely = xml::likely_rows(self.ahead());
            let example = likely
                .first()
                .map(|name| format!(", such as `records: {name}`"))
                .unwrap_or_default();
            let advice = format!("State the element of a row in the schema file{example}");
            return Err(unreadable(
                self.object,
                "it is XML, and nothing says which element is a row",
                &advice,
            ));
        };
        let start = io::Cursor::new(std::mem::take(&mut self.buffer));
        self.source = Box::new(xml::Records::new(
            self.object,
            Box::new(start.chain(self.source)),
            row_name,
            settings,
        ));
        self.origin = Some(Origin::Xml);
        self.is_as_stored = false;
        self.comment = Mark::default();
        self.refill().map(|()| self)
    }

    fn over(object: &'a Object, text: &[u8]) -> Self {
        Self {
            object,
            layers: Vec::new(),
            member: None,
            origin: None,
            line: 1,
            comments: 0,
            is_as_stored: false,
            comment: Mark::default(),
            source: Box::new(io::empty()),
            buffer: text.to_vec(),
            at: 0,
            after_return: false,
        }
    }

    /// A part of a text that has been cut between two records, and begins on `line`.
    pub fn of_part(object: &'a Object, part: Bytes, line: u64) -> Self {
        Self {
            line,
            source: Box::new(io::Cursor::new(part)),
            ..Self::over(object, &[])
        }
    }

    /// Appends the rest of the text to `block`, until that has about `bytes` or the text ends.
    pub fn fill(&mut self, block: &mut Vec<u8>, bytes: usize) -> Result<()> {
        block.extend_from_slice(self.ahead());
        self.at = self.buffer.len();
        let room = bytes.saturating_sub(block.len());
        block.reserve(room);
        let read = (&mut self.source).take(room as u64).read_to_end(block);
        read.map(drop)
            .map_err(|cause| damaged(self.object, &self.layers, cause))
    }

    /// What is at hand, for a reader that counts lines itself. It is empty inside a line's end.
    pub fn ahead_of_record(&self) -> &[u8] {
        if self.after_return { &[] } else { self.ahead() }
    }

    /// Takes so much of [`Self::ahead_of_record`], up to the end of a record.
    pub fn pass(&mut self, bytes: usize, lines: u64) {
        self.at += bytes;
        self.line += lines;
    }

    /// A copy of what is at hand, for trying a way of reading on the start of a file.
    pub fn head(&self) -> Self {
        Self {
            line: self.line,
            comment: self.comment,
            origin: self.origin,
            ..Self::over(self.object, self.ahead())
        }
    }

    /// What is at hand. Just after opening, that is the start of the file.
    pub fn ahead(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    /// Keeps what is still to be taken.
    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..self.at);
        self.at = 0;
        let room = BUFFER.saturating_sub(self.buffer.len()) as u64;
        let read = (&mut self.source).take(room).read_to_end(&mut self.buffer);
        read.map(drop)
            .map_err(|cause| damaged(self.object, &self.layers, cause))
    }

    /// Whether `mark` comes next. An empty one never does.
    #[inline]
    pub fn is_at(&mut self, mark: &Mark) -> Result<bool> {
        let mark = mark.as_bytes();
        if self.ahead().len() < mark.len() {
            self.refill()?;
        }
        Ok(match mark {
            [] => false,
            [only] => self.ahead().first() == Some(only),
            _ => self.ahead().starts_with(mark),
        })
    }

    /// Takes the line and its end.
    pub fn skip_line(&mut self) -> Result<()> {
        while self.peek()?.is_some_and(|byte| !b"\r\n".contains(&byte)) {
            self.plain_run(|_| false);
        }
        self.end_line()
    }

    /// Takes a line's end, if one comes next. Python on Windows writes two returns and a line feed.
    pub fn end_line(&mut self) -> Result<()> {
        if self.peek()? == Some(b'\r') {
            self.advance();
            if self.peek()? == Some(b'\r') && self.ahead().get(1) == Some(&b'\n') {
                self.advance();
            }
        }
        if self.peek()? == Some(b'\n') {
            self.advance();
        }
        Ok(())
    }

    /// For use at the start of a line. Returns whether there were any.
    #[inline]
    pub fn skip_comments(&mut self) -> Result<bool> {
        let before = self.comments;
        let comment = self.comment;
        while self.is_at(&comment)? {
            self.skip_line()?;
            self.comments += 1;
        }
        Ok(self.comments > before)
    }

    /// Takes any of these bytes, and peeks at the next.
    pub fn peek_past(&mut self, passed: &[u8]) -> Result<Option<u8>> {
        while self.peek()?.is_some_and(|byte| passed.contains(&byte)) {
            self.advance();
        }
        self.peek()
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        if self.at == self.buffer.len() {
            self.refill()?;
        }
        Ok(self.buffer.get(self.at).copied())
    }

    /// Takes the byte that was peeked at.
    #[inline]
    pub fn advance(&mut self) {
        let byte = self.buffer[self.at];
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
        self.after_return = byte == b'\r';
        self.at += 1;
    }

    /// Takes what is at hand, up to a line's end or a byte that is `special`.
    #[inline]
    pub fn plain_run(&mut self, special: impl Fn(u8) -> bool) -> &[u8] {
        let start = self.at;
        let ahead = self.ahead();
        let length = ahead
            .iter()
            .position(|&byte| byte == b'\n' || byte == b'\r' || special(byte))
            .unwrap_or(ahead.len());
        self.after_return &= length == 0;
        self.at += length;
        &self.buffer[start..self.at]
    }

    /// Appends up to the line break, which is left unread. `began` is the line of the record.
    pub fn rest_of_line(&mut self, into: &mut Vec<u8>, began: u64) -> Result<()> {
        while self.peek()?.is_some_and(|byte| !b"\r\n".contains(&byte)) {
            into.extend(self.plain_run(|_| false));
            self.check_length(into, began)?;
        }
        Ok(())
    }

    #[inline]
    pub fn check_length(&self, record: &[u8], began: u64) -> Result<()> {
        if record.len() <= MAX_ROW_BYTES {
            return Ok(());
        }
        let cause = format!("the record that begins on line {began} is over the limit of 64 MB");
        Err(unreadable(
            self.object,
            cause,
            "Check it for a quote or a bracket that is never closed",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bomb_is_given_up_on_early() {
        let bomb = zstd::encode_all(&[b'\n'; 1 << 20][..], 1)
            .unwrap()
            .repeat(100_000);
        let object = Object {
            size: bomb.len() as u64,
            ..Object::example("bomb.csv.zst", "1")
        };
        let mut input = Input::open(
            &object,
            std::sync::Arc::new(|_| unreachable!()),
            Some(bomb.into()),
            &FormatSettings::default(),
        )
        .unwrap();
        let mut plain_bytes = 0;
        let failure = loop {
            plain_bytes += input.ahead().len();
            input.at = input.buffer.len();
            if let Err(failure) = input.refill() {
                break failure;
            }
        };
        assert!(
            failure.message.contains("500 times") && plain_bytes < 512 << 20,
            "{failure}"
        );
    }
}
