//! Deletion vectors, which Delta and Iceberg store alike: the numbers of a file's deleted rows.

use roaring::RoaringTreemap;

use super::damaged;
use crate::lake::Lake;
use crate::model::error::Result;
use crate::model::source::location::Location;

const MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];
/// The length before a stored vector, and the checksum after it.
pub const FRAME_BYTES: u64 = 8;

pub fn decode(vector: &[u8]) -> Option<RoaringTreemap> {
    RoaringTreemap::deserialize_from(vector.strip_prefix(&MAGIC)?).ok()
}

fn unframe(framed: &[u8]) -> Option<&[u8]> {
    let (length, rest) = framed.split_first_chunk::<4>()?;
    let (vector, checksum) = rest.split_last_chunk::<4>()?;
    let mut found = flate2::Crc::new();
    found.update(vector);
    let is_intact = u32::from_be_bytes(*length) as usize == vector.len()
        && u32::from_be_bytes(*checksum) == found.sum();
    is_intact.then_some(vector)
}

/// `bytes` includes the frame.
pub async fn read(lake: &Lake, file: &Location, offset: u64, bytes: u64) -> Result<RoaringTreemap> {
    let object = lake.named_file(file).await?;
    let end = offset
        .checked_add(bytes)
        .filter(|end| *end <= object.size && bytes > 0);
    let end = end.ok_or_else(|| damaged(file, "it is cut short"))?;
    let framed = lake.read(&object, offset..end).await?;
    unframe(&framed)
        .and_then(decode)
        .ok_or_else(|| damaged(file, "a deletion vector in it fails its check"))
}

/// Z85, in which Delta writes a small vector, or the UUID of a stored one's file.
pub fn from_z85(text: &str) -> Option<Vec<u8>> {
    const DIGITS: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ\
                          .-:+=^!/*?&<>()[]{}@%$#";
    let (groups, []) = text.as_bytes().as_chunks::<5>() else {
        return None;
    };
    let word = |group: &[u8; 5]| {
        let add = |word: u32, digit: &u8| {
            word.checked_mul(85)?
                .checked_add(DIGITS.find(char::from(*digit))? as u32)
        };
        group.iter().try_fold(0, add).map(u32::to_be_bytes)
    };
    Some(
        groups
            .iter()
            .map(word)
            .collect::<Option<Vec<[u8; 4]>>>()?
            .concat(),
    )
}
