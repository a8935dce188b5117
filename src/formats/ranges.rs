//! An object's stored bytes as a stream, fetched range by range.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::formats::reader::Fetch;
use crate::formats::reader::unreadable;
use crate::model::error::Error;
use crate::model::error::Result;
use crate::model::source::object::Object;

/// Requests start small, for a sample, and grow.
const FIRST_RANGE: u64 = 128 << 10;
const MAX_RANGE_BYTES: u64 = 8 << 20;
/// A local read costs no wait, and one of this size stays in the processor's cache.
const MAX_LOCAL_RANGE_BYTES: u64 = 256 << 10;

/// A library turns a failed fetch into an error of its own. This keeps the real one.
#[derive(Clone, Default)]
pub struct FailedFetch(Arc<OnceLock<Error>>);

impl FailedFetch {
    pub fn watch(&self, fetch: Fetch) -> Fetch {
        let failed = self.0.clone();
        Arc::new(move |ranges| fetch(ranges).inspect_err(|failure| _ = failed.set(failure.clone())))
    }

    /// What really went wrong, when a library has failed to read `object` as `format`.
    pub fn or_damaged(
        &self,
        object: &Object,
        format: &str,
        cause: impl std::fmt::Display,
    ) -> Error {
        let damaged = || {
            unreadable(
                object,
                format!("it is damaged, or not {format} ({cause})"),
                "Have it written again or, if other programs read it, as Parquet",
            )
        };
        self.0.get().cloned().unwrap_or_else(damaged)
    }
}

#[derive(Clone)]
pub struct Ranges {
    fetch: Fetch,
    size: u64,
    max_range: u64,
    position: u64,
    /// The range that was fetched last, and where it begins.
    window: Bytes,
    window_start: u64,
    /// Shared with whoever reads through a decoder, which hides it.
    taken: Rc<Cell<u64>>,
}

impl Ranges {
    /// `whole` is the object's bytes, if they are at hand.
    pub fn new(fetch: Fetch, object: &Object, whole: Option<Bytes>, taken: Rc<Cell<u64>>) -> Self {
        Self {
            fetch,
            size: object.size,
            max_range: if object.location.is_local() {
                MAX_LOCAL_RANGE_BYTES
            } else {
                MAX_RANGE_BYTES
            },
            position: 0,
            window: whole.unwrap_or_default(),
            window_start: 0,
            taken,
        }
    }

    /// Empty only at the end.
    pub fn ahead(&mut self) -> Result<&[u8]> {
        if self.position >= self.size {
            return Ok(&[]);
        }
        let window = self.window_start..self.window_start + self.window.len() as u64;
        if !window.contains(&self.position) {
            let length = (self.window.len() as u64 * 8).clamp(FIRST_RANGE, self.max_range);
            let range = self.position..self.size.min(self.position + length);
            self.window_start = self.position;
            self.window = (self.fetch)(&[range])?.pop().unwrap_or_default();
        }
        Ok(&self.window[(self.position - self.window_start) as usize..])
    }
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.ahead().map_err(io::Error::other)?.read(buffer)?;
        self.position += length as u64;
        // The members of an archive can overlap, and a bomb would so earn a larger allowance.
        self.taken
            .update(|taken| self.size.min(taken + length as u64));
        Ok(length)
    }
}

impl Seek for Ranges {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
