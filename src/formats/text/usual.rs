//! Cutting the usual records out of text that is at hand, without copying: those on one line, with
//! nothing to undo in them and nothing to say of them. It stops before any other, which the careful
//! reader then takes.

use std::collections::HashMap;
use std::fmt;

use serde::Deserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json::MAX_DEPTH;
use super::layout::Layout;
use super::marks::Marks;
use super::rows::{Row, is_spelled};
use crate::formats::value::json;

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
    let mut marks = Marks::new(text, delimiter, quote.unwrap_or(delimiter));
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

/// Puts an object's members in the places of their names, which have to be known. It gives the last
/// value, and whether any is nested.
struct Placer<'a, 'b> {
    names: &'b [String],
    places: &'b HashMap<String, usize>,
    cells: &'b mut Cells<'a>,
}

impl<'a> Visitor<'a> for Placer<'a, '_> {
    type Value = (&'a str, bool);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let unusual = || A::Error::custom("");
        let mut last = None;
        let mut is_nested = false;
        let mut place = 0;
        while let Some(name) = members.next_key::<&str>()? {
            if self.names.get(place).is_none_or(|usual| usual != name) {
                place = *self.places.get(name).ok_or_else(unusual)?;
            }
            let value = members.next_value::<&RawValue>()?.get();
            if self.cells[place].replace(value.as_bytes()).is_some() {
                return Err(unusual());
            }
            is_nested |= matches!(value.as_bytes(), [b'{' | b'[', ..]);
            last = Some(value);
            place += 1;
        }
        Ok((last.ok_or_else(unusual)?, is_nested))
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
    while !taken.is_enough {
        let (between, lines) = match text.as_bytes()[taken.bytes..] {
            [b'\n', b'{', ..] => (1, 1),
            [b'\r' | b',', b'\n', b'{', ..] => (2, 1),
            [b'{', ..] => (0, 0),
            [b',', b'{', ..] => (1, 0),
            _ => break,
        };
        let rest = &text[taken.bytes + between..];
        cells.fill(None);
        let placer = Placer {
            names,
            places,
            cells: &mut cells,
        };
        let Ok((last, is_nested)) =
            serde_json::Deserializer::from_str(rest).deserialize_map(placer)
        else {
            break;
        };
        let after = last.as_ptr().addr() + last.len() - rest.as_ptr().addr();
        let length = rest.len() - rest[after..].trim_ascii_start().len() + 1;
        let original = &rest.as_bytes()[..length];
        let is_odd = memchr::memchr3(b'\n', b'\r', b'\\', original).is_some()
            && (memchr::memchr2(b'\n', b'\r', original).is_some()
                || json::has_lone_surrogate(&rest[..length]));
        if is_odd || (is_nested && memchr::memchr2_iter(b'{', b'[', original).count() > MAX_DEPTH) {
            break;
        }
        taken.bytes += between + length;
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
