//! What a text file may be wrapped in: layers of compression, and an encoding other than UTF-8.
//! Each layer is known by its first bytes, whatever the file is called.

use std::cell::Cell;
use std::io::{self, BufReader, Cursor, Read};
use std::rc::Rc;

use bzip2::read::MultiBzDecoder;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use super::snappy::{self, Blocks};
use crate::formats::reader::unreadable;
use crate::model::error::{Error, Result};
use crate::model::source::object::Object;

/// Real data shrinks some ten times. Past its first bytes, what has shrunk this much is taken for a
/// bomb.
const MAX_EXPANSION: u64 = 500;
const FREE_EXPANSION: u64 = 256 << 20;
const MAX_LAYERS: usize = 4;
/// Enough for any signature.
const HEAD_BYTES: u64 = 512;
pub const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

/// How other formats begin.
const OTHER_SIGNATURES: [(&[u8], &str); 13] = [
    (
        b"PAR1",
        "Parquet that is cut short, compressed as a whole, or not the stated `format`",
    ),
    (
        b"Obj\x01",
        "Avro, which needs `format: avro` or the ending .avro, and no compression around it",
    ),
    (ZIP_SIGNATURE, "a ZIP archive inside another container"),
    (
        b"\xd0\xcf\x11\xe0",
        "an Excel workbook that is encrypted, or older than .xlsx",
    ),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (b"\x89LZO", "compressed with LZO"),
    (b"ARROW1", "Arrow IPC (Feather)"),
    (b"SQLite format", "an SQLite database"),
    (b"%PDF-", "a PDF"),
    (b"\xff\xfe\x00\x00", "UTF-32"),
    (b"\x00\x00\xfe\xff", "UTF-32"),
    (b"SEQ\x06", "a Hadoop sequence file"),
];

pub type Stream = Box<dyn Read>;

/// Unwraps one object, or each member of an archive.
#[derive(Clone)]
pub struct Unwrapper {
    pub object: Object,
    /// How many of the object's own bytes have been read.
    pub stored_bytes: Rc<Cell<u64>>,
    /// What each depth of layer has put out. The members of an archive share one allowance.
    plain_bytes: Rc<[Cell<u64>; MAX_LAYERS + 1]>,
    encoding: Option<&'static Encoding>,
}

pub fn not_text(object: &Object, what: &str) -> Error {
    unreadable(
        object,
        format!("it is {what}"),
        "Have it written as Parquet, JSON or CSV",
    )
}

/// The error of a read. One of dunnage's own passes through the decoders unchanged.
pub fn damaged(object: &Object, layers: &[&str], cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        let layer = layers.last().unwrap_or(&"data");
        let cause = format!("its {layer} is damaged or cut short ({cause})");
        unreadable(object, cause, "Have it written again")
    })
}

type Decompress = fn(Stream) -> io::Result<Stream>;

/// Firehose and parallel compressors join streams end to end, so every decoder reads on.
fn compression(head: &[u8]) -> Option<(&'static str, Decompress)> {
    Some(match head {
        [0x1f, 0x8b, ..] => ("gzip", |inner| Ok(Box::new(MultiGzDecoder::new(inner)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            ("zstd", |inner| Ok(Box::new(zstd::Decoder::new(inner)?)))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', block @ ..]
            if block.starts_with(b"1AY&SY") || block.starts_with(b"\x17rE8P\x90") =>
        {
            ("bzip2", |inner| Ok(Box::new(MultiBzDecoder::new(inner))))
        }
        _ if head.starts_with(snappy::FRAMED_SIGNATURE) => ("Snappy", |inner| {
            Ok(Box::new(snap::read::FrameDecoder::new(inner)))
        }),
        _ if head.starts_with(snappy::JAVA_SIGNATURE) => {
            ("Snappy", |inner| Ok(Box::new(Blocks::of_java(inner))))
        }
        _ if snappy::is_hadoop(head) => ("Snappy", |inner| Ok(Box::new(Blocks::of_hadoop(inner)))),
        _ => return None,
    })
}

impl Unwrapper {
    pub fn new(object: &Object, encoding: Option<&'static Encoding>) -> Self {
        Self {
            object: object.clone(),
            stored_bytes: Rc::default(),
            plain_bytes: Rc::default(),
            encoding,
        }
    }

    /// The text in UTF-8, without a byte-order mark. `layers` gains the name of each compression,
    /// from the outside in.
    pub fn text(&self, mut stream: Stream, layers: &mut Vec<&'static str>) -> Result<Stream> {
        let object = &self.object;
        loop {
            stream = Box::new(Metered {
                stream,
                depth: layers.len(),
                unwrapper: self.clone(),
            });
            let mut head = Vec::new();
            (&mut stream)
                .take(HEAD_BYTES)
                .read_to_end(&mut head)
                .map_err(|cause| damaged(object, layers, cause))?;
            let Some((name, decompress)) = compression(&head) else {
                return self.decoded(head, stream);
            };
            if layers.len() == MAX_LAYERS {
                return Err(not_text(object, "compressed over the limit of four times"));
            }
            layers.push(name);
            stream = decompress(Box::new(Cursor::new(head).chain(stream)))
                .map_err(|cause| damaged(object, layers, cause))?;
        }
    }

    /// A byte-order mark outranks the stated encoding.
    fn decoded(&self, mut head: Vec<u8>, rest: Stream) -> Result<Stream> {
        if let Some(other) = self.other_format(&head) {
            return Err(not_text(&self.object, other));
        }
        let stated = self
            .encoding
            .or_else(|| super::xml::declared_encoding(&head));
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((stated.unwrap_or(UTF_8), 0));
        let bytes = Cursor::new(head.split_off(mark)).chain(rest);
        if encoding == UTF_8 {
            return Ok(Box::new(bytes));
        }
        Ok(Box::new(Transcoder {
            source: BufReader::new(Box::new(bytes)),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            ahead: Cursor::default(),
        }))
    }

    fn other_format(&self, head: &[u8]) -> Option<&'static str> {
        let name = self.object.location.name().to_lowercase();
        // A header may begin with ORC's three letters, but has no such bytes.
        let is_binary = head.iter().any(|byte| *byte < 9 && *byte != 1);
        match OTHER_SIGNATURES
            .iter()
            .find(|(magic, _)| head.starts_with(magic))
        {
            Some((_, other)) => Some(*other),
            None if head.starts_with(b"ORC") && (is_binary || name.ends_with(".orc")) => {
                Some("ORC that is cut short, or compressed as a whole")
            }
            None if head.get(257..262) == Some(b"ustar") && is_binary => Some("a tar archive"),
            None if name.ends_with(".snappy") && is_binary && Encoding::for_bom(head).is_none() => {
                Some("compressed with Snappy, in no framing that dunnage knows")
            }
            None => None,
        }
    }
}

/// Holds one layer to the limit on expansion. An inner layer can be a bomb and put out nothing.
struct Metered {
    stream: Stream,
    depth: usize,
    unwrapper: Unwrapper,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Unwrapper {
            object,
            stored_bytes,
            plain_bytes,
            ..
        } = &self.unwrapper;
        let plain_bytes = &plain_bytes[self.depth];
        if plain_bytes.get() > FREE_EXPANSION.max(stored_bytes.get() * MAX_EXPANSION) {
            let cause = "past 256 MB, it decompresses to over the limit of 500 times its size";
            let advice = "If it really is data, have it written uncompressed";
            return Err(io::Error::other(unreadable(object, cause, advice)));
        }
        let length = self.stream.read(buffer)?;
        plain_bytes.update(|bytes| bytes + length as u64);
        Ok(length)
    }
}

/// Bytes that are no character become one that is not UTF-8, and so a bad record. The usual
/// replacement character would be loaded without a word.
struct Transcoder {
    source: BufReader<Stream>,
    /// `None` after the end.
    decoder: Option<Decoder>,
    ahead: Cursor<Vec<u8>>,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::BufRead;
        while let Some(decoder) = &mut self.decoder
            && self.ahead.fill_buf()?.is_empty()
        {
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let mut text = vec![0; bytes.len() * 3 + 16];
            let (result, taken, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
            self.source.consume(taken);
            text.truncate(written);
            match result {
                DecoderResult::Malformed(..) => text.push(0xff),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            self.ahead = Cursor::new(text);
        }
        self.ahead.read(buffer)
    }
}
