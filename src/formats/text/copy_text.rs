//! The text format of PostgreSQL's COPY, which MySQL and Hive share in part. It looks like TSV, but
//! a backslash in it begins an escape.

use super::csv::{Dialect, Record};
use crate::model::schema::spec::FormatSettings;

pub const NULL: &[u8] = br"\N";
pub const END_OF_DATA: &[u8] = br"\.";

/// The byte that an escape stands for, and how many bytes after the backslash it takes.
fn escaped(after: &[u8]) -> (u8, usize) {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let values = digits
            .iter()
            .take(most)
            .map_while(|byte| char::from(*byte).to_digit(radix));
        values.fold((0, 0), |(sum, length), digit| {
            ((u32::from(sum) * radix + digit) as u8, length + 1)
        })
    };
    match after {
        [] => (b'\\', 0),
        [b'0'..=b'7', ..] => number(after, 8, 3),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            let (byte, length) = number(&after[1..], 16, 2);
            (byte, length + 1)
        }
        [letter, ..] => (
            b"btnvfr"
                .iter()
                .position(|known| known == letter)
                .map_or(*letter, |nth| 8 + nth as u8),
            1,
        ),
    }
}

pub fn unescape(field: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(field.len());
    let mut rest = field;
    while let Some(at) = memchr::memchr(b'\\', rest) {
        let (byte, length) = escaped(&rest[at + 1..]);
        plain.extend(&rest[..at]);
        plain.push(byte);
        rest = &rest[at + 1 + length..];
    }
    plain.extend(rest);
    plain
}

/// What the backslashes of a file that is read as CSV or TSV say about whether it is one.
#[derive(Debug, Default)]
pub struct Backslashes {
    /// The first line with a field that is `\N`.
    null_line: Option<u64>,
    /// The first line with a backslash that COPY could have written.
    escape_line: Option<u64>,
    /// Whether there is one that it could not have.
    has_plain: bool,
}

impl Backslashes {
    /// `later` has counted its lines short by `lines`.
    pub fn merge(&mut self, later: Self, lines: u64) {
        self.null_line = self.null_line.or(later.null_line.map(|line| line + lines));
        self.escape_line = self
            .escape_line
            .or(later.escape_line.map(|line| line + lines));
        self.has_plain |= later.has_plain;
    }

    pub fn note(&mut self, record: &Record) {
        if memchr::memchr(b'\\', &record.original).is_none() {
            return;
        }
        for (field, _) in record.fields().filter(|(_, quoted)| !quoted) {
            if field == NULL {
                self.null_line.get_or_insert(record.line);
                continue;
            }
            let mut rest = field;
            while let Some(at) = memchr::memchr(b'\\', rest) {
                let next = rest.get(at + 1).copied().unwrap_or_default();
                let follows_drive = matches!(
                    &rest[..at],
                    [b'A'..=b'Z', b':'] | [.., b' ', b'A'..=b'Z', b':']
                );
                if next == b'\\' || (b"btnvfr".contains(&next) && !follows_drive) {
                    self.escape_line.get_or_insert(record.line);
                } else {
                    self.has_plain = true;
                }
                rest = rest.get(at + 2..).unwrap_or_default();
            }
        }
    }

    /// Why the file cannot be taken as it stands, and what to state about it.
    pub fn doubt(
        &self,
        dialect: Dialect,
        settings: &FormatSettings,
    ) -> Option<(String, &'static str)> {
        if dialect.is_copy_text || settings.escape.is_some_and(|escape| escape.0.is_none()) {
            return None;
        }
        let is_tabbed = dialect.is_tabbed();
        let null_line = self
            .null_line
            .filter(|_| settings.null_spellings().is_empty());
        let may_be_copy_text = is_tabbed && !self.has_plain && dialect.escape.is_none();
        let cause = match (null_line, self.escape_line.filter(|_| may_be_copy_text)) {
            (Some(line), _) => format!("line {line} has the field `\\N`, which may mean NULL"),
            (None, Some(line)) => {
                format!("line {line} has a backslash that may be an escape of PostgreSQL's COPY")
            }
            (None, None) => return None,
        };
        let remedy = if is_tabbed {
            "In the schema file, state `format: pg-text` if COPY wrote it, or `escape: ''` if \
             backslashes are only text"
        } else {
            "In the schema file, state `null_as: '\\N'`, or `escape: ''` if backslashes are only \
             text"
        };
        Some((cause, remedy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_escape_of_copy_is_decoded() {
        assert_eq!(
            unescape(br"a\\N\b\t\n\v\f\r\101\x41\xg\q\"),
            b"a\\N\x08\t\n\x0b\x0c\rAAxgq\\"
        );
    }
}
