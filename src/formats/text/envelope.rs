//! Records that lie in an array inside an object, as CloudTrail and most APIs write them. The
//! object is never held whole.

use serde::de::IgnoredAny;

use super::input::Input;
use super::json::Splitter;
use crate::formats::reader::unreadable;
use crate::model::error::{Error, Result};

/// Where the reading is, among the objects on the path to the records.
pub struct Envelope<'a> {
    /// As it is stated, with its dots.
    path: &'a str,
    /// For each open object or array, the rest of the path. An array has `[` as its bracket.
    open: Vec<(u8, &'a str)>,
    has_records: bool,
    began: u64,
}

/// What is left of `path` below the member `name`, which may have dots of its own.
fn below<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    match path.strip_prefix(name)? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    }
}

impl<'a> Envelope<'a> {
    pub fn new(path: &'a str) -> Self {
        Self {
            path,
            open: Vec::new(),
            has_records: false,
            began: 0,
        }
    }

    /// Nothing says how many records a broken envelope held, so it cannot be set aside as one.
    fn broken(&self, input: &Input) -> Error {
        let cause = format!(
            "the JSON that begins on line {} is broken or cut short",
            self.began
        );
        unreadable(input.object, cause, "Have it written again")
    }

    /// Has `splitter` become the next record. Returns false at the end.
    pub fn read(&mut self, splitter: &mut Splitter, input: &mut Input) -> Result<bool> {
        loop {
            let next = input.peek_past(b" \t\r\n,")?;
            let path = match (next, self.open.last().copied()) {
                (None, None) => return Ok(false),
                (None, Some(_)) => return Err(self.broken(input)),
                (Some(b']'), Some((b'[', _))) | (Some(b'}'), Some((b'{', _))) => {
                    input.advance();
                    self.close(input)?;
                    continue;
                }
                (_, None) => {
                    self.began = input.line;
                    self.has_records = false;
                    self.path
                }
                (_, Some((b'[', path))) => path,
                (_, Some((_, path))) => match below(path, &self.name(splitter, input)?) {
                    Some(rest) => rest,
                    None => {
                        self.pass_over(splitter, input)?;
                        continue;
                    }
                },
            };
            if self.enter(path, splitter, input)? {
                return Ok(true);
            }
        }
    }

    /// Begins the value at which `path` is left to follow. Returns whether it was a record.
    fn enter(&mut self, path: &'a str, splitter: &mut Splitter, input: &mut Input) -> Result<bool> {
        const MAX_DEPTH: usize = 100;
        let in_array = self
            .open
            .last()
            .is_some_and(|(bracket, _)| *bracket == b'[');
        self.has_records |= path.is_empty();
        match input.peek_past(b" \t\r\n")? {
            Some(b'n') if !in_array && !self.open.is_empty() => {
                self.has_records = true;
                self.pass_over(splitter, input)?;
            }
            Some(first) if path.is_empty() && (in_array || first != b'[') => {
                splitter.read_value(input)?;
                return if splitter.original.is_empty() {
                    Err(self.broken(input))
                } else {
                    Ok(true)
                };
            }
            Some(bracket @ (b'{' | b'[')) if self.open.len() < MAX_DEPTH => {
                input.advance();
                self.has_records |= bracket == b'[' && input.peek_past(b" \t\r\n")? == Some(b']');
                self.open.push((bracket, path));
            }
            _ if self.open.is_empty() => return Err(self.broken(input)),
            _ => return Err(self.lacking(input)),
        }
        Ok(false)
    }

    fn lacking(&self, input: &Input) -> Error {
        let cause = format!(
            "the JSON that begins on line {} has no `{}`",
            self.began, self.path
        );
        unreadable(input.object, cause, "Check `records` in the schema file")
    }

    fn close(&mut self, input: &Input) -> Result<()> {
        self.open.pop();
        if self.open.is_empty() && !self.has_records {
            Err(self.lacking(input))
        } else {
            Ok(())
        }
    }

    /// A member's name, and the colon after it.
    fn name(&self, splitter: &mut Splitter, input: &mut Input) -> Result<String> {
        splitter.read_value(input)?;
        let name = serde_json::from_slice(&splitter.original).map_err(|_| self.broken(input))?;
        if input.peek_past(b" \t\r\n")? != Some(b':') {
            return Err(self.broken(input));
        }
        input.advance();
        Ok(name)
    }

    fn pass_over(&self, splitter: &mut Splitter, input: &mut Input) -> Result<()> {
        input.peek_past(b" \t\r\n")?;
        splitter.read_value(input)?;
        serde_json::from_slice::<IgnoredAny>(&splitter.original).map_err(|_| self.broken(input))?;
        Ok(())
    }
}
