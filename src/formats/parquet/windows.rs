//! A sliding window over each column chunk of a row group.
//!
//! The library's own readers for remote files fetch a whole row group first, and a row group can be
//! gigabytes. The decoder reads each chunk front to back, so a window for each is all that it
//! needs.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{ParquetFile, damaged, limits};
use crate::formats::reader::{Fetch, ReadLimit};
use crate::model::error::{Error, Result};
use crate::model::source::object::Object;

/// Shared among the columns being read.
const ALL_WINDOWS: u64 = 8 << 20;
const MIN_WINDOW_BYTES: u64 = 64 << 10;
const MAX_WINDOW_BYTES: u64 = 4 << 20;
const HEADER_ROOM: u64 = 4 << 10;

/// The parts of a row group's column chunks that are in memory.
#[derive(Clone)]
pub struct Windows(Arc<Shared>);

struct Shared {
    fetch: Fetch,
    object: Object,
    window_size: u64,
    /// In the order of the file.
    windows: Mutex<Vec<Window>>,
    failure: OnceLock<Error>,
}

struct Window {
    chunk: Range<u64>,
    start: u64,
    bytes: Bytes,
}

impl Windows {
    /// Fetches the start of every chunk at once, joining neighbours into one request.
    pub fn open(
        file: &ParquetFile,
        fetch: Fetch,
        mut chunks: Vec<Range<u64>>,
        limit: ReadLimit,
    ) -> Result<Self> {
        let file_size = file.object.size;
        chunks.retain(|chunk| !chunk.is_empty());
        chunks.sort_by_key(|chunk| chunk.start);
        if chunks.iter().any(|chunk| chunk.end > file_size) {
            return Err(damaged(
                &file.object,
                "its footer points past the end of the file",
            ));
        }
        let window_size = match limit {
            ReadLimit::Sample(_) => MIN_WINDOW_BYTES,
            // A local read costs no wait, so it is of one page, which then stays in the processor's
            // cache.
            ReadLimit::Whole if file.object.location.is_local() => MIN_WINDOW_BYTES,
            ReadLimit::Whole => {
                (ALL_WINDOWS / chunks.len().max(1) as u64).clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES)
            }
        };
        let first = |chunk: &Range<u64>| chunk.start..chunk.end.min(chunk.start + window_size);
        let tail_start = file_size - file.tail.len() as u64;
        let mut requests: Vec<Range<u64>> = chunks
            .iter()
            .filter(|chunk| chunk.start < tail_start)
            .map(first)
            .collect();
        requests.dedup_by(|next, joined| {
            let adjoins = next.start <= joined.end;
            if adjoins {
                joined.end = joined.end.max(next.end);
            }
            adjoins
        });
        let mut held: Vec<(u64, Bytes)> = requests
            .iter()
            .map(|request| request.start)
            .zip(fetch(&requests)?)
            .collect();
        held.push((tail_start, file.tail.clone()));
        let windows = chunks.into_iter().map(|chunk| {
            let (start, bytes) =
                &held[held.partition_point(|(start, _)| *start <= chunk.start) - 1];
            let bytes =
                bytes.slice((chunk.start - start) as usize..(first(&chunk).end - start) as usize);
            Window {
                start: chunk.start,
                chunk,
                bytes,
            }
        });
        let windows = Mutex::new(windows.collect());
        Ok(Self(Arc::new(Shared {
            fetch,
            object: file.object.clone(),
            window_size,
            windows,
            failure: OnceLock::new(),
        })))
    }

    /// The fetch that failed or the limit that was passed, if that is why decoding did.
    pub fn failure(&self) -> Option<Error> {
        self.0.failure.get().cloned()
    }

    /// The bytes from `start`: at least `length` of them, and as many more as are at hand.
    fn from(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let mut windows = self
            .0
            .windows
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let end = start.saturating_add(length);
        let before = windows.partition_point(|window| window.chunk.start <= start);
        let window = (windows[..before]
            .last_mut()
            .filter(|window| end <= window.chunk.end))
        .ok_or_else(|| io::Error::other("a page runs past the end of its column"))?;
        let held = window.start..window.start + window.bytes.len() as u64;
        let mut bytes = if held.contains(&start) {
            window.bytes.slice((start - held.start) as usize..)
        } else {
            Bytes::new()
        };
        if (bytes.len() as u64) < length {
            let mut ahead = 0;
            if self.0.object.location.is_local() {
                // Reading the page's start again is cheaper than joining its halves. The next
                // header comes along.
                bytes = Bytes::new();
                ahead = HEADER_ROOM;
            }
            let from = start + bytes.len() as u64;
            let missing = from..(end + ahead)
                .max(from + self.0.window_size)
                .min(window.chunk.end);
            let fetched = (self.0.fetch)(&[missing]).map_err(|failure| {
                io::Error::other(self.0.failure.get_or_init(|| failure).clone())
            })?;
            window.start = from;
            window.bytes = fetched.into_iter().next().unwrap_or_default();
            // Only a page that lies across two windows is copied.
            let lacking = (length as usize - bytes.len()).min(window.bytes.len());
            bytes = if bytes.is_empty() {
                window.bytes.clone()
            } else {
                [&bytes[..], &window.bytes[..lacking]].concat().into()
            };
        }
        Ok(bytes)
    }
}

impl Length for Windows {
    fn len(&self) -> u64 {
        self.0.object.size
    }
}

impl ChunkReader for Windows {
    type T = Cursor;

    fn get_read(&self, start: u64) -> std::result::Result<Cursor, ParquetError> {
        Ok(Cursor {
            windows: self.clone(),
            position: start,
            ahead: Bytes::new(),
            has_begun: false,
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> std::result::Result<Bytes, ParquetError> {
        Ok(if length == 0 {
            Bytes::new()
        } else {
            self.from(start, length as u64)?.slice(..length)
        })
    }
}

/// Reads a page header, whose length is not known beforehand.
pub struct Cursor {
    windows: Windows,
    position: u64,
    ahead: Bytes,
    has_begun: bool,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && !buffer.is_empty() {
            self.ahead = self.windows.from(self.position, 1)?;
        }
        // Not before the first read, since the decoder also asks for cursors that it never uses.
        if !std::mem::replace(&mut self.has_begun, true)
            && let Some(excess) = limits::of_page(&self.ahead)
        {
            let shared = &self.windows.0;
            return Err(io::Error::other(
                shared
                    .failure
                    .get_or_init(|| damaged(&shared.object, excess))
                    .clone(),
            ));
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}
