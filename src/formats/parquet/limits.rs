//! What a file may ask of memory and of the stack.
//!
//! The decoder believes the sizes in a page's header, and follows a schema as deep as it goes.
//! Running out of either cannot be caught afterwards, so this reads just enough Thrift to look
//! first.

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::runs::varint;
use crate::formats::reader::MAX_COLUMNS;

const MAX_DEPTH: usize = 64;
/// Columns, and the members of those that are nested.
const MAX_FIELDS: usize = 16 * MAX_COLUMNS;
const MAX_PAGE_BYTES: usize = 512 << 20;
const MAX_PAGE_VALUES: usize = 100_000_000;

/// Thrift's compact protocol. `None` always means bytes that are not that.
struct Thrift<'a>(&'a [u8]);

const STRUCT: u8 = 12;

impl Thrift<'_> {
    /// A negative number reads as the positive one that it is stored beside.
    fn size(&mut self) -> Option<usize> {
        Some(varint(&mut self.0)? >> 1)
    }

    /// Its length, and its items' type.
    fn list(&mut self) -> Option<(usize, u8)> {
        let head = *self.0.split_off_first()?;
        Some((
            if head >> 4 == 15 {
                varint(&mut self.0)?
            } else {
                usize::from(head >> 4)
            },
            head & 15,
        ))
    }

    /// Goes through a struct up to the start of the field `wanted`, and says whether it has one.
    fn seek(&mut self, mut field: usize, wanted: &[usize], depth: usize) -> Option<Option<usize>> {
        loop {
            let head = *self.0.split_off_first()?;
            field = match (head & 15, head >> 4) {
                (0, _) => return Some(None),
                (_, 0) => self.size()?,
                (_, step) => field + usize::from(step),
            };
            if wanted.contains(&field) {
                return Some(Some(field));
            }
            self.skip(head & 15, depth)?;
        }
    }

    fn skip(&mut self, ty: u8, depth: usize) -> Option<()> {
        let length = match ty {
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.0.iter().position(|byte| byte & 0x80 == 0)? + 1,
            7 => 8,
            8 => varint(&mut self.0)?,
            9 | 10 => {
                let (items, ty) = self.list()?;
                // In a list, unlike in a struct, a boolean has a byte of its own.
                return (0..items).try_for_each(|_| self.skip(ty.max(3), depth.checked_sub(1)?));
            }
            STRUCT => return self.seek(0, &[], depth.checked_sub(1)?).map(drop),
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }

    /// How many children the next element of a schema has.
    fn children(&mut self) -> Option<usize> {
        let Some(field) = self.seek(0, &[5], MAX_DEPTH)? else {
            return Some(0);
        };
        let children = self.size()?;
        self.seek(field, &[], MAX_DEPTH).map(|_| children)
    }
}

/// Why a footer must not be decoded.
pub fn of_footer(footer: &[u8]) -> Option<&'static str> {
    let mut thrift = Thrift(footer);
    let mut look = || {
        thrift.seek(0, &[2], MAX_DEPTH)??;
        // For each group that has begun, the children still to come.
        let elements: usize = thrift.list()?.0;
        let mut open: Vec<usize> = Vec::new();
        for nth in 0..elements {
            let children = thrift.children()?;
            if nth > MAX_FIELDS || children > MAX_COLUMNS {
                return Some(Some(
                    "it is over the limit of 4,096 columns or members of a struct, or of \
                     65,536 in all",
                ));
            }
            if open.len() > MAX_DEPTH {
                return Some(Some(
                    "a column is nested deeper than the limit of 64 levels",
                ));
            }
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(children);
            while open.pop_if(|left| *left == 0).is_some() {}
        }
        Some(None)
    };
    look().unwrap_or(Some("its footer is damaged (its schema cannot be read)"))
}

/// Why the page that begins so must not be decoded. Any other fault is left to the decoder.
pub fn of_page(header: &[u8]) -> Option<&'static str> {
    const DICTIONARY: usize = 7;
    let mut thrift = Thrift(header);
    let field = thrift.seek(0, &[2], MAX_DEPTH)??;
    let bytes = thrift.size()?;
    let field = thrift.seek(field, &[3], MAX_DEPTH)??;
    if bytes.max(thrift.size()?) > MAX_PAGE_BYTES {
        return Some("a page is over the limit of 512 MB");
    }
    let kind = thrift.seek(field, &[5, DICTIONARY, 8], MAX_DEPTH)??;
    thrift.seek(0, &[1], MAX_DEPTH)??;
    match thrift.size()? {
        values if values > MAX_PAGE_VALUES => {
            Some("a page is over the limit of 100,000,000 values")
        }
        entries if kind == DICTIONARY && entries > bytes => {
            Some("a dictionary claims more entries than it has bytes")
        }
        _ => None,
    }
}

/// About how many bytes the values take once copied. A dictionary hides that from the footer's
/// sizes.
pub fn weight(array: &dyn Array) -> usize {
    let members = |values: &dyn Array, offsets: &[i32]| {
        let first = offsets[0] as usize;
        let last = offsets[offsets.len() - 1] as usize;
        weight(&values.slice(first, last - first)) + 8 * (last - first)
    };
    if let Some(text) = array.as_binary_view_opt() {
        text.lengths()
            .enumerate()
            .filter(|(row, _)| text.is_valid(*row))
            .map(|(_, length)| length as usize)
            .sum()
    } else if let Some(list) = array.as_list_opt::<i32>() {
        members(list.values(), list.value_offsets())
    } else if let Some(map) = array.as_map_opt() {
        members(map.entries(), map.value_offsets())
    } else {
        array.as_struct_opt().map_or(0, |group| {
            group.columns().iter().map(|member| weight(member)).sum()
        })
    }
}
