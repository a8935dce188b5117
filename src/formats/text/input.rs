//! An object's bytes from its start, decompressed, with the line that they have reached.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;

use crate::formats::reader::{Fetch, MAX_ROW_BYTES, unreadable};
use crate::model::error::{Error, Result};
use crate::model::source::object::Object;

/// Requests start small, for a sample, and grow.
const FIRST_RANGE: u64 = 128 << 10;
const MAX_RANGE_BYTES: u64 = 8 << 20;
const BUFFER: usize = 128 << 10;
/// Real data shrinks some ten times. Past its first bytes, what has shrunk this much is taken for a
/// bomb.
const MAX_EXPANSION: u64 = 500;
const FREE_EXPANSION: u64 = 256 << 20;
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How other formats begin.
const OTHER_SIGNATURES: [(&[u8], &str); 17] = [
    (
        b"PAR1",
        "Parquet that is cut short, compressed as a whole, or not the stated `format`",
    ),
    (b"Obj\x01", "Avro"),
    (b"PK\x03\x04", "a ZIP archive or an Excel workbook"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"BZh9", "compressed with bzip2"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (b"\xff\x06\x00\x00sNaPpY", "compressed with Snappy"),
    (b"\x89LZO", "compressed with LZO"),
    (b"\x1f\x8b", "compressed twice"),
    (b"ARROW1", "Arrow IPC (Feather)"),
    (b"SQLite format", "an SQLite database"),
    (b"%PDF-", "a PDF"),
    (b"<?xml", "XML"),
    (b"\xff\xfe", "UTF-16"),
    (b"\xfe\xff", "UTF-16"),
    (b"SEQ\x06", "a Hadoop sequence file"),
];

struct Ranges {
    fetch: Fetch,
    size: u64,
    fetched: u64,
    ahead: Bytes,
    /// Shared with the input, from which a decoder hides it.
    taken: Rc<Cell<u64>>,
}

impl Ranges {
    fn fill(&mut self) -> Result<()> {
        if self.ahead.is_empty() && self.fetched < self.size {
            let range = self.fetched
                ..self
                    .size
                    .min(self.fetched + (self.fetched * 8).clamp(FIRST_RANGE, MAX_RANGE_BYTES));
            self.fetched = range.end;
            self.ahead = (self.fetch)(&[range])?.pop().unwrap_or_default();
        }
        Ok(())
    }
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill().map_err(io::Error::other)?;
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.taken.update(|taken| taken + length as u64);
        Ok(length)
    }
}

/// A buffered reader of one object's decompressed bytes.
pub struct Input<'a> {
    pub object: &'a Object,
    pub compression: Option<&'static str>,
    /// From 1.
    pub line: u64,
    source: Box<dyn Read>,
    stored_bytes: Rc<Cell<u64>>,
    plain_bytes: u64,
    buffer: Vec<u8>,
    at: usize,
    after_return: bool,
}

impl<'a> Input<'a> {
    /// `whole` is the object's bytes, if they are at hand.
    pub fn open(object: &'a Object, fetch: Fetch, whole: Option<Bytes>) -> Result<Self> {
        let ahead = whole.unwrap_or_default();
        let stored_bytes: Rc<Cell<u64>> = Rc::default();
        let mut ranges = Ranges {
            fetch,
            size: object.size,
            fetched: ahead.len() as u64,
            ahead,
            taken: stored_bytes.clone(),
        };
        ranges.fill()?;
        // Firehose joins records that were compressed one by one, so there can be many members or
        // frames.
        let (compression, source): (_, Box<dyn Read>) = match ranges.ahead.as_ref() {
            [0x1f, 0x8b, ..] => (Some("gzip"), Box::new(MultiGzDecoder::new(ranges))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => (
                Some("zstd"),
                Box::new(zstd::Decoder::new(ranges).map_err(Error::internal)?),
            ),
            _ => (None, Box::new(ranges)),
        };
        let mut input = Self {
            compression,
            source,
            stored_bytes,
            ..Self::over(object, &[])
        };
        input.refill()?;
        let head = &input.buffer;
        let name = object.location.name().to_lowercase();
        // A header may begin with ORC's three letters, but has no such bytes.
        let is_binary = head.iter().take(512).any(|byte| *byte < 9 && *byte != 1);
        let other = match OTHER_SIGNATURES
            .iter()
            .find(|(magic, _)| head.starts_with(magic))
        {
            Some((_, other)) => Some(*other),
            None if head.starts_with(b"ORC") && (is_binary || name.ends_with(".orc")) => {
                Some("ORC")
            }
            None if head.get(257..262) == Some(b"ustar") && is_binary => Some("a tar archive"),
            None if name.ends_with(".snappy") && is_binary => Some("compressed with Snappy"),
            None => None,
        };
        if let Some(other) = other {
            let remedy =
                "Have it written as Parquet, or as JSON or CSV in UTF-8 (plain, gzip or zstd)";
            return Err(unreadable(object, format!("it is {other}"), remedy));
        }
        input.at = if head.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        };
        Ok(input)
    }

    /// For trying a way of reading on the start of a file.
    pub fn over(object: &'a Object, head: &[u8]) -> Self {
        let source = Box::new(io::empty());
        Self {
            object,
            compression: None,
            line: 1,
            source,
            stored_bytes: Rc::default(),
            plain_bytes: 0,
            buffer: head.to_vec(),
            at: 0,
            after_return: false,
        }
    }

    /// What is at hand. Just after opening, that is the start of the file.
    pub fn ahead(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.plain_bytes += self.buffer.len() as u64;
        if self.plain_bytes > FREE_EXPANSION.max(self.stored_bytes.get() * MAX_EXPANSION) {
            let cause = "past 256 MB, it decompresses to over the limit of 500 times its size";
            return Err(unreadable(
                self.object,
                cause,
                "If it really is data, have it written uncompressed",
            ));
        }
        self.buffer.clear();
        self.at = 0;
        let Err(cause) = (&mut self.source)
            .take(BUFFER as u64)
            .read_to_end(&mut self.buffer)
        else {
            return Ok(());
        };
        Err(cause.downcast::<Error>().unwrap_or_else(|cause| {
            let cause = format!(
                "its {} is damaged or cut short ({cause})",
                self.compression.unwrap_or("data")
            );
            unreadable(self.object, cause, "Have it written again")
        }))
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
        )
        .unwrap();
        let failure = std::iter::repeat_with(|| input.refill())
            .find_map(Result::err)
            .unwrap();
        assert!(
            failure.message.contains("500 times") && input.plain_bytes < 2 * FREE_EXPANSION,
            "{failure}"
        );
    }
}
