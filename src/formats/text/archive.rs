//! The files in a ZIP archive, as one text. They have to be parts of one table.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::containers::{Stream, Unwrapper, damaged, not_text};
use crate::formats::ranges::Ranges;
use crate::formats::reader::unreadable;
use crate::model::error::{Error, Result};
use crate::model::schema::format::Header;
use crate::model::schema::spec::FormatSettings;
use crate::model::text::some_of;

const MAX_MEMBERS: usize = 10_000;
/// As much of each member's first line is compared.
const MAX_HEADER_BYTES: u64 = 1 << 20;
pub const ZIP: &str = "ZIP";

struct Member {
    name: String,
    start: u64,
    stored_bytes: u64,
    is_deflated: bool,
    checksum: u32,
}

/// Reads the members in turn, with a line break between them.
pub struct Archive {
    ranges: Ranges,
    unwrapper: Unwrapper,
    /// The last is the next.
    waiting: Vec<Member>,
    current: Stream,
    /// That of the first member, once it has been opened.
    header: Option<Vec<u8>>,
    has_headers: bool,
    ends_line: bool,
    /// The first member's, which says its format where the archive's does not.
    pub name: String,
}

fn members(ranges: Ranges, unwrapper: &Unwrapper) -> Result<Vec<Member>> {
    let object = &unwrapper.object;
    let damaged = |cause| match cause {
        zip::result::ZipError::Io(cause) => damaged(object, &[ZIP], cause),
        other => damaged(object, &[ZIP], other.into()),
    };
    let mut archive = ZipArchive::new(ranges).map_err(damaged)?;
    if archive.len() > MAX_MEMBERS {
        return Err(not_text(
            object,
            "a ZIP archive of over the limit of 10,000 files",
        ));
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        if ["[Content_Types].xml", "mimetype"].contains(&name.as_str()) {
            return Err(not_text(
                object,
                "a document or a spreadsheet, but not Excel's .xlsx",
            ));
        }
        let is_litter = name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
        if file.is_dir() || file.size() == 0 || is_litter {
            continue;
        }
        let is_deflated = file.compression() == CompressionMethod::DEFLATE;
        if file.encrypted() || !(is_deflated || file.compression() == CompressionMethod::STORE) {
            let cause = format!("{name} in it is encrypted, or not compressed with Deflate");
            return Err(unreadable(
                object,
                cause,
                "Unpack it, and load what it holds",
            ));
        }
        members.push(Member {
            name,
            start: file
                .data_start()
                .ok_or_else(|| Error::internal("a member has no start"))?,
            stored_bytes: file.compressed_size(),
            is_deflated,
            checksum: file.crc32(),
        });
    }
    Ok(members)
}

fn unlike(unwrapper: &Unwrapper, cause: String) -> Error {
    unreadable(
        &unwrapper.object,
        cause,
        "Unpack it, and load the files that are this table's",
    )
}

impl Archive {
    pub fn open(ranges: Ranges, unwrapper: Unwrapper, settings: &FormatSettings) -> Result<Self> {
        let mut waiting = members(ranges.clone(), &unwrapper)?;
        let ending = |member: &Member| {
            member
                .name
                .rsplit_once('.')
                .map(|(_, end)| end.to_lowercase())
        };
        let are_alike = waiting
            .iter()
            .all(|member| ending(member) == ending(&waiting[0]));
        if !are_alike || (waiting.len() > 1 && settings.skip_rows.is_some()) {
            let names = some_of(waiting.iter().map(|member| &member.name));
            return Err(unlike(
                &unwrapper,
                format!("it holds {names}, which cannot be read as one"),
            ));
        }
        waiting.reverse();
        Ok(Self {
            ranges,
            unwrapper,
            name: waiting
                .last()
                .map(|first| first.name.clone())
                .unwrap_or_default(),
            waiting,
            current: Box::new(io::empty()),
            header: None,
            has_headers: settings.pattern.is_none()
                && !settings.header.as_ref().is_some_and(Header::is_absent),
            ends_line: true,
        })
    }

    fn text_of(&mut self, member: Member) -> io::Result<Stream> {
        self.ranges.seek(SeekFrom::Start(member.start))?;
        // Small members then share one request.
        self.ranges.ahead().map_err(io::Error::other)?;
        let stored = self.ranges.clone().take(member.stored_bytes);
        let plain: Stream = match member.is_deflated {
            true => Box::new(DeflateDecoder::new(stored)),
            false => Box::new(stored),
        };
        let checked = Checked {
            plain: CrcReader::new(plain),
            expected: member.checksum,
        };
        let text = self.unwrapper.text(Box::new(checked), &mut vec![ZIP]);
        let mut text = BufReader::new(text.map_err(io::Error::other)?);
        let mut line = Vec::new();
        (&mut text)
            .take(MAX_HEADER_BYTES)
            .read_until(b'\n', &mut line)?;
        let is_json = matches!(line.trim_ascii_start().first(), Some(b'{' | b'['));
        let header = self.header.get_or_insert_with(|| line.clone());
        if self.has_headers && !is_json && header.trim_ascii() != line.trim_ascii() {
            let cause = format!(
                "{} and {} in it have different headers",
                self.name, member.name
            );
            return Err(io::Error::other(unlike(&self.unwrapper, cause)));
        }
        line.splice(..0, (!self.ends_line).then_some(b'\n'));
        Ok(Box::new(Cursor::new(line).chain(text)))
    }
}

impl Read for Archive {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 {
                self.ends_line = buffer[length - 1] == b'\n';
                return Ok(length);
            }
            let Some(member) = self.waiting.pop() else {
                return Ok(0);
            };
            self.current = self.text_of(member)?;
        }
    }
}

struct Checked {
    plain: CrcReader<Stream>,
    expected: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.plain.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.plain.crc().sum() != self.expected {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "its checksum is wrong",
            ));
        }
        Ok(length)
    }
}
