//! Cutting the usual records out of text that is at hand, without copying: those on one line, with
//! nothing to undo in them and nothing to say of them. It stops before any other, which the careful
//! reader then takes.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::json::MAX_DEPTH;
use super::layout::Layout;
use super::marks;
use super::rows::{Row, is_spelled};
use crate::formats::value::{json, quick};

type Cells<'a> = Vec<Option<&'a [u8]>>;

/// How far the usual records went.
#[derive(Default)]
pub struct Taken {
    /// Up to the end of the last, before the end of its line.
    pub bytes: usize,
    pub lines: u64,
    pub rows: u64,
    /// Rows of CSV whose last field is empty.
    pub ending_empty: u64,
    /// No more were wanted.
    pub is_enough: bool,
}

/// `text` begins at the end of a record on `line`. `take` returns whether it wants more.
pub fn of_csv(
    text: &[u8],
    line: u64,
    layout: &Layout,
    null_as: &[String],
    take: &mut impl FnMut(Row) -> bool,
) -> Taken {
    let mut taken = Taken::default();
    let &[delimiter] = layout.dialect.delimiter.as_bytes() else {
        return taken;
    };
    let quote = layout.dialect.quote;
    let mut marks = marks::of_csv(text, delimiter, quote.unwrap_or(delimiter));
    let mut cells: Cells = Vec::with_capacity(layout.names.len());
    // A bit for each length that a name has, since few fields are as long as one.
    let name_lengths = layout
        .names
        .iter()
        .fold(0u64, |lengths, name| lengths | 1 << name.len().min(63));
    let may_be_name = |field: &[u8]| {
        let name = field.trim_ascii();
        field.first() == Some(&0xef)
            || (name_lengths >> name.len().min(63) & 1 == 1
                && layout
                    .names
                    .iter()
                    .any(|known| name.eq_ignore_ascii_case(known.as_bytes())))
    };
    let mut end = marks.next().filter(|at| *at == 0);
    while let Some(previous) = end.filter(|_| !taken.is_enough) {
        let start = match text[previous..] {
            [b'\n', ..] => previous + 1,
            [b'\r', b'\n', ..] if marks.next().is_some() => previous + 2,
            _ => break,
        };
        cells.clear();
        let mut field = start;
        let mut has_value = false;
        let mut is_name = false;
        let mut ends_empty;
        let last = loop {
            let Some(mut mark) = marks.next() else {
                return taken;
            };
            let is_quoted = mark == field && Some(text[mark]) == quote;
            let value;
            if is_quoted {
                let closing = marks
                    .find(|&at| text[at] != delimiter)
                    .filter(|&at| Some(text[at]) == quote);
                let Some((closing, next)) = closing
                    .zip(marks.next())
                    .filter(|(closing, next)| closing + 1 == *next)
                else {
                    return taken;
                };
                value = &text[field + 1..closing];
                mark = next;
            } else {
                value = &text[field..mark];
            }
            is_name = is_name || (cells.len() < 2 && may_be_name(value));
            has_value = has_value || is_quoted || !value.trim_ascii().is_empty();
            ends_empty = value.is_empty();
            cells.push(
                (is_quoted || !(value.is_empty() || is_spelled(null_as, value))).then_some(value),
            );
            match text[mark] {
                b'\r' | b'\n' => break mark,
                byte if byte == delimiter && cells.len() < layout.names.len() => field = mark + 1,
                _ => return taken,
            }
        };
        if cells.len() < layout.names.len() || is_name || !has_value {
            break;
        }
        taken.bytes = last;
        taken.lines += 1;
        taken.rows += 1;
        taken.ending_empty += u64::from(ends_empty);
        taken.is_enough = !take(Row {
            line: line + taken.lines,
            original: &text[start..last],
            cells: &cells,
            flaw: None,
        });
        end = Some(last);
    }
    taken
}

/// The end of any value that begins at `start`, by the library's reading.
#[cold]
fn end_of_value(text: &str, start: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>();
    let value = values.next()?.ok()?.get();
    let bytes = value.as_bytes();
    let is_usual = values.byte_offset() == value.len()
        && memchr::memchr2(b'\n', b'\r', bytes).is_none()
        && memchr::memchr2_iter(b'{', b'[', bytes).count() < MAX_DEPTH
        && !json::has_lone_surrogate(value);
    is_usual.then_some(start + value.len())
}

/// Puts the members of the object at `start` in the places of their names, which have to be known.
/// Returns its end. `string_end` is given where a string's text begins.
#[inline]
fn place_members<'a>(
    text: &'a str,
    start: usize,
    (names, places): (&[String], &HashMap<String, usize>),
    string_end: &mut impl FnMut(usize) -> Option<usize>,
    cells: &mut Cells<'a>,
) -> Option<usize> {
    let bytes = text.as_bytes();
    // Python puts a blank after each colon and comma.
    let after = |at: usize| Some(at + 1 + usize::from(*bytes.get(at + 1)? == b' '));
    let is = |at: usize, byte: u8| (bytes.get(at) == Some(&byte)).then_some(at);
    let mut at = start;
    let mut place = 0;
    loop {
        let opening = is(after(at)?, b'"')?;
        let closing = is(string_end(opening + 1)?, b'"')?;
        if names
            .get(place)
            .is_none_or(|usual| *usual.as_bytes() != bytes[opening + 1..closing])
        {
            place = *places.get(&text[opening + 1..closing])?;
        }
        let value = after(is(closing + 1, b':')?)?;
        let rest = &bytes[value..];
        let plain_end = match rest {
            [b'"', ..] => is(string_end(value + 1)?, b'"').map(|closing| closing + 1),
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(value + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => Some(value + 5),
            _ => quick::number_at(rest)
                .map(|(.., length)| value + length)
                .filter(|&end| matches!(bytes.get(end), Some(b',' | b'}'))),
        };
        at = plain_end.or_else(|| end_of_value(text, value))?;
        if cells[place].replace(&bytes[value..at]).is_some() {
            return None;
        }
        place += 1;
        match bytes.get(at)? {
            b',' => {}
            b'}' => return Some(at + 1),
            _ => return None,
        }
    }
}

/// As [`of_csv`]. Records may share a line.
pub fn of_json(
    text: &[u8],
    line: u64,
    names: &[String],
    places: &HashMap<String, usize>,
    take: &mut impl FnMut(Row) -> bool,
) -> Taken {
    let mut taken = Taken::default();
    // The end of what is at hand may be inside a character.
    let whole = text
        .iter()
        .rposition(|byte| *byte == b'}')
        .map_or(0, |last| last + 1);
    let Ok(text) = simdutf8::basic::from_utf8(&text[..whole]) else {
        return taken;
    };
    let mut cells: Cells = vec![None; names.len()];
    let mut marks = marks::of_json(text.as_bytes());
    let mut string_end = |from: usize| marks.first_from(from);
    while !taken.is_enough {
        let (between, lines) = match text.as_bytes()[taken.bytes..] {
            [b'\n', b'{', ..] => (1, 1),
            [b'\r' | b',', b'\n', b'{', ..] => (2, 1),
            [b'{', ..] => (0, 0),
            [b',', b'{', ..] => (1, 0),
            _ => break,
        };
        let start = taken.bytes + between;
        cells.fill(None);
        let Some(end) = place_members(text, start, (names, places), &mut string_end, &mut cells)
        else {
            break;
        };
        let original = &text.as_bytes()[start..end];
        taken.bytes = end;
        taken.lines += lines;
        taken.rows += 1;
        taken.is_enough = !take(Row {
            line: line + taken.lines,
            original,
            cells: &cells,
            flaw: None,
        });
    }
    taken
}
