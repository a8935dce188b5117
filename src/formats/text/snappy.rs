//! The two framings of Snappy that its library does not read: Hadoop's and snappy-java's. Firehose
//! writes either.

use std::io::{self, BufRead, Cursor, Read};

use super::containers::Stream;

pub const FRAMED_SIGNATURE: &[u8] = b"\xff\x06\x00\x00sNaPpY";
pub const JAVA_SIGNATURE: &[u8] = b"\x82SNAPPY\x00";
/// The signature and two version numbers.
const JAVA_HEADER_BYTES: usize = 16;
/// Writers make blocks of 256 kB or less. Memory is taken on a block's own word.
const MAX_BLOCK_BYTES: usize = 64 << 20;

/// Hadoop's framing has no signature, but its first three lengths have to agree.
pub fn is_hadoop(head: &[u8]) -> bool {
    let ([block, chunk, ..], _) = head.as_chunks::<4>() else {
        return false;
    };
    let [block, chunk] = [block, chunk].map(|length| u32::from_be_bytes(*length) as usize);
    snap::raw::decompress_len(&head[8..]).is_ok_and(|plain| {
        (1..=block).contains(&plain)
            && block <= MAX_BLOCK_BYTES
            && (2..=snap::raw::max_compress_len(plain)).contains(&chunk)
    })
}

/// Chunks of raw Snappy, each behind its length.
pub struct Blocks {
    source: Stream,
    /// In Hadoop's framing, the plain bytes that the current block has yet to give.
    owed: Option<usize>,
    ahead: Cursor<Vec<u8>>,
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

impl Blocks {
    pub fn of_hadoop(source: Stream) -> Self {
        Self {
            owed: Some(0),
            ..Self::of_java(source)
        }
    }

    pub fn of_java(source: Stream) -> Self {
        Self {
            source,
            owed: None,
            ahead: Cursor::default(),
        }
    }

    /// `None` at the very end.
    fn length(&mut self) -> io::Result<Option<usize>> {
        loop {
            let mut bytes = [0; 4];
            if self.source.read(&mut bytes[..1])? == 0 {
                return Ok(None);
            }
            self.source.read_exact(&mut bytes[1..])?;
            match u32::from_be_bytes(bytes) as usize {
                _ if JAVA_SIGNATURE.starts_with(&bytes) => {
                    self.source.read_exact(&mut [0; JAVA_HEADER_BYTES - 4])?
                }
                length @ ..=MAX_BLOCK_BYTES => return Ok(Some(length)),
                _ => return Err(invalid("a block is over 64 MB")),
            }
        }
    }

    /// Returns false at the end.
    fn next_chunk(&mut self) -> io::Result<bool> {
        while self.owed == Some(0) {
            let Some(block) = self.length()? else {
                return Ok(false);
            };
            self.owed = Some(block);
        }
        let Some(length) = self.length()? else {
            return self
                .owed
                .map_or(Ok(false), |_| Err(io::ErrorKind::UnexpectedEof.into()));
        };
        let mut chunk = vec![0; length];
        self.source.read_exact(&mut chunk)?;
        let plain = snap::raw::decompress_len(&chunk)?;
        if plain > self.owed.unwrap_or(MAX_BLOCK_BYTES) {
            return Err(invalid("a chunk is longer than its block"));
        }
        self.owed = self.owed.map(|owed| owed - plain);
        self.ahead = Cursor::new(snap::raw::Decoder::new().decompress_vec(&chunk)?);
        Ok(true)
    }
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ahead.fill_buf()?.is_empty() && self.next_chunk()? {}
        self.ahead.read(buffer)
    }
}
