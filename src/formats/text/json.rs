//! Records of JSON: one a line, in an array, or joined without separators. This finds where each
//! ends, so that a broken one costs only itself; the library parses it.

use super::input::Input;
use crate::formats::reader::unreadable;
use crate::formats::value::json;
use crate::formats::value::members;
use crate::model::error::Result;

pub const MAX_DEPTH: usize = 100;

/// Cuts a stream of JSON into records.
#[derive(Default)]
pub struct Splitter {
    pub line: u64,
    pub original: Vec<u8>,
    /// The line on which the array around the records opened.
    array: Option<u64>,
    /// Whether the last record had a line to itself, so that the next line begins another.
    by_lines: bool,
    /// The same, for the first record of a part of a file.
    pub follows_a_line: bool,
    is_too_deep: bool,
}

impl Splitter {
    /// Becomes the next record, whole or not. Returns false at the end.
    pub fn read(&mut self, input: &mut Input) -> Result<bool> {
        let previous = self.line;
        self.by_lines = previous > 0 && previous == input.line;
        self.original.clear();
        self.is_too_deep = false;
        let first = loop {
            match (input.peek()?, self.array) {
                (None, None) => return Ok(false),
                (None, Some(line)) => {
                    let cause = format!(
                        "the array that opens on line {line} is never closed, so it is cut short"
                    );
                    return Err(unreadable(input.object, cause, "Have it written again"));
                }
                (Some(b'['), None) => self.array = Some(input.line),
                (Some(b']'), Some(_)) => self.array = None,
                (Some(b' ' | b'\t' | b'\r' | b'\n' | b','), _) => {}
                _ if input.skip_comments()? => continue,
                (Some(first), _) => break first,
            }
            input.advance();
        };
        self.by_lines =
            std::mem::take(&mut self.follows_a_line) || (self.by_lines && input.line > previous);
        self.line = input.line;
        if first == b'{' || self.array.is_some() {
            self.value(input, b",]")?
        } else {
            input.rest_of_line(&mut self.original, self.line)?
        }
        Ok(true)
    }

    pub fn is_in_array(&self) -> bool {
        self.array.is_some()
    }

    /// Becomes the value, or the name, that begins here inside another value.
    pub fn read_value(&mut self, input: &mut Input) -> Result<()> {
        self.original.clear();
        self.is_too_deep = false;
        self.line = input.line;
        self.value(input, b",]}:")
    }

    /// Stops early where the value cannot go on, which is where the next record most likely begins.
    /// `ends` are what may follow a value that has no brackets.
    fn value(&mut self, input: &mut Input, ends: &[u8]) -> Result<()> {
        let mut open = Vec::new();
        let mut last = b':';
        let mut in_string = false;
        let mut escaped = false;
        loop {
            if in_string && !escaped {
                self.original
                    .extend(input.plain_run(|byte| byte == b'"' || byte == b'\\'));
            }
            input.check_length(&self.original, self.line)?;
            let Some(byte) = input.peek()? else {
                return Ok(());
            };
            let starts_line = self
                .original
                .last()
                .is_some_and(|last| b"\r\n".contains(last));
            let value_may_follow =
                last == b':' || (open.last() == Some(&b'[') && b"[,".contains(&last));
            match byte {
                b'\r' | b'\n' if in_string => return Ok(()),
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'{' if !value_may_follow || (self.by_lines && starts_line) => return Ok(()),
                _ if open.is_empty() && ends.contains(&byte) => return Ok(()),
                b'{' | b'[' if open.len() == MAX_DEPTH => {
                    self.is_too_deep = true;
                    return input.rest_of_line(&mut self.original, self.line);
                }
                b'{' | b'[' => open.push(byte),
                b'}' | b']' => _ = open.pop(),
                _ => {}
            }
            input.advance();
            self.original.push(byte);
            last = if byte.is_ascii_whitespace() {
                last
            } else {
                byte
            };
            if open.is_empty() && !in_string && b"}]".contains(&byte) {
                return Ok(());
            }
        }
    }

    /// A cut inside a string turns what follows inside out, and with no line's end to stop at,
    /// whole records would be set aside as one.
    pub fn hides_records(&self) -> bool {
        self.original.windows(3).any(|bytes| bytes == b"}{\"")
    }

    /// The record's names and the JSON text of their values, or what is wrong with it.
    pub fn members(&self) -> std::result::Result<Vec<members::Member<'_>>, String> {
        if self.is_too_deep {
            return Err(format!(
                "it is nested deeper than the limit of {MAX_DEPTH} levels"
            ));
        }
        let text = str::from_utf8(&self.original).map_err(|_| "it is not valid UTF-8")?;
        let explain = |cause: serde_json::Error| {
            let said = cause.to_string();
            match cause.classify() {
                _ if !text.starts_with('{') => "it is not a JSON object".to_owned(),
                serde_json::error::Category::Eof => "it is cut short".into(),
                _ => format!(
                    "it is not JSON: {} at character {}",
                    said.split(" at line ").next().unwrap_or_default(),
                    cause.column()
                ),
            }
        };
        let members = members::of_object(text).map_err(explain)?;
        if json::has_lone_surrogate(text) {
            return Err(format!("it {}", json::LONE_SURROGATE));
        }
        Ok(members)
    }
}
