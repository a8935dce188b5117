//! Recognising Parquet by its last bytes, whatever the object is called, and reading its footer.

use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};

use super::contain::contain;
use super::{ParquetFile, RowGroup, damaged, limits, schema};
use crate::model::error::Result;
use crate::model::schema::format::Format;
use crate::model::source::object::Object;

/// Holds most footers, so that one request is enough.
const TAIL_BYTES: u64 = 64 << 10;
const LARGEST_FOOTER: u64 = 256 << 20;
/// The footer's length, and the magic.
const TRAILER: u64 = 8;

const PLAIN: [u8; 4] = *b"PAR1";
const ENCRYPTED: [u8; 4] = *b"PARE";

/// The first bytes to fetch.
pub fn tail_range(object: &Object) -> Range<u64> {
    object.size.saturating_sub(TAIL_BYTES)..object.size
}

/// Whether the object is Parquet, or is meant to be.
pub fn is_parquet(object: &Object, tail: &[u8], stated: Option<Format>) -> bool {
    let by_content = || match Format::of_name(object.location.name()) {
        None => tail.ends_with(&PLAIN) || tail.ends_with(&ENCRYPTED),
        Some(named) => named == Format::Parquet || footer_range(object, tail).is_ok(),
    };
    stated.map_or_else(by_content, |stated| stated == Format::Parquet)
}

/// The bytes that [`ParquetFile::open`] needs, given the tail.
pub fn footer_range(object: &Object, tail: &[u8]) -> Result<Range<u64>> {
    match tail
        .last_chunk::<8>()
        .map(|trailer| trailer.as_chunks::<4>().0)
    {
        Some([length, PLAIN]) => match u64::from(u32::from_le_bytes(*length)) + TRAILER {
            length if length > object.size => Err(damaged(
                object,
                "its footer claims to be longer than the file",
            )),
            length if length > LARGEST_FOOTER => {
                Err(damaged(object, "its footer is over the limit of 256 MB"))
            }
            length => Ok(object.size - length..object.size),
        },
        Some([_, ENCRYPTED]) => Err(damaged(object, "it is encrypted")),
        _ => Err(damaged(
            object,
            "it does not end in a Parquet footer, so it is cut short or in another format",
        )),
    }
}

impl ParquetFile {
    /// `tail` is the end of the object, and covers at least [`footer_range`].
    pub fn open(object: Object, tail: Bytes) -> Result<Self> {
        let length = footer_range(&object, &tail)?.count();
        let footer = &tail[tail.len() - length..tail.len() - TRAILER as usize];
        limits::of_footer(footer).map_or(Ok(()), |excess| Err(damaged(&object, excess)))?;
        let stored = contain(|| ParquetMetaDataReader::decode_metadata(footer))
            .map_err(|cause| damaged(&object, format!("its footer is damaged ({cause})")))?;
        let writer = stored.file_metadata().created_by().map(str::to_owned);
        let row_groups = contain(|| {
            stored
                .row_groups()
                .iter()
                .map(describe)
                .collect::<std::result::Result<Vec<RowGroup>, _>>()
        })
        .map_err(|_| damaged(&object, "its footer holds impossible sizes"))?;
        let (metadata, columns, range_index) =
            contain(|| schema::prepare(stored)).map_err(|cause| damaged(&object, cause))?;
        Ok(Self {
            object,
            columns,
            row_groups,
            writer,
            metadata,
            range_index,
            tail,
        })
    }
}

fn describe(group: &RowGroupMetaData) -> std::result::Result<RowGroup, std::num::TryFromIntError> {
    let codec = group
        .columns()
        .first()
        .map(|chunk| format!("{:?}", chunk.compression()))
        .unwrap_or_default();
    Ok(RowGroup {
        rows: u32::try_from(group.num_rows())?.into(),
        stored_bytes: group.compressed_size().try_into()?,
        plain_bytes: group.total_byte_size().try_into()?,
        codec: codec.split('(').next().unwrap_or_default().to_lowercase(),
    })
}
