//! Recognising Parquet by its last bytes, whatever the object is called, and reading its footer.

use std::ops::Range;

use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};

use super::{ParquetFile, damaged, limits, schema};
use crate::formats::contain::contain;
use crate::formats::reader::{Opening, RowGroup};
use crate::model::error::Result;
use crate::model::source::object::Object;

const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// The footer's length, and the magic.
const TRAILER: u64 = 8;

const PLAIN: [u8; 4] = *b"PAR1";
const ENCRYPTED: [u8; 4] = *b"PARE";

/// Whether the object ends as Parquet does: in the length of a footer that it has room for, and
/// the magic.
pub fn has_trailer(object: &Object, tail: &[u8]) -> bool {
    match tail
        .last_chunk::<8>()
        .map(|trailer| trailer.as_chunks::<4>().0)
    {
        Some([length, PLAIN | ENCRYPTED]) => {
            u64::from(u32::from_le_bytes(*length)) + TRAILER <= object.size.min(MAX_FOOTER_BYTES)
        }
        _ => false,
    }
}

/// Where the footer lies, by the tail.
fn footer_range(object: &Object, tail: &[u8]) -> Result<Range<u64>> {
    match tail
        .last_chunk::<8>()
        .map(|trailer| trailer.as_chunks::<4>().0)
    {
        Some([length, PLAIN]) => match u64::from(u32::from_le_bytes(*length)) + TRAILER {
            length if length > object.size => Err(damaged(
                object,
                "its footer claims to be longer than the file",
            )),
            length if length > MAX_FOOTER_BYTES => {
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
    pub fn open(
        Opening {
            object,
            fetch,
            mut tail,
            ..
        }: Opening,
    ) -> Result<Self> {
        let range = footer_range(&object, &tail)?;
        let length = range.clone().count();
        if length > tail.len() {
            tail = fetch(&[range])?.pop().unwrap_or_default();
        }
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
