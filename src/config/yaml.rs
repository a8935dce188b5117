//! Reading a YAML file so that every failure names the file, the line and the cause.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::error::{Code, Error, Result};
use crate::model::schema::spec::FormatVersion;
use crate::model::text::visible;

const MAX_FILE_BYTES: usize = 1 << 20;
/// The parser's time grows with the square of the brackets that are open.
const MAX_OPEN_BRACKETS: usize = 500;

/// As much of any file as says which dunnage can read it.
#[derive(Deserialize)]
struct Versioned {
    #[serde(default, rename = "version")]
    _version: FormatVersion,
}

pub fn text_of(path: &Path) -> Result<String> {
    File::open(path)
        .and_then(|file| std::io::read_to_string(file.take(MAX_FILE_BYTES as u64 + 1)))
        .map_err(|cause| {
            Error::new(
                Code::Config,
                format!("cannot read {}: {cause}", path.display()),
            )
            .hint("Check the path, and that the file is saved as UTF-8.")
        })
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&text_of(path)?, &path.display().to_string())
}

pub fn parse<T: DeserializeOwned>(text: &str, file: &str) -> Result<T> {
    if let Some(excess) = excess(text) {
        return Err(Error::new(Code::Config, format!("{file}: {excess}"))
            .hint("Check that this is the file that was meant."));
    }
    let text = text.trim_start_matches('\u{feff}');
    serde_yaml::from_str(text).map_err(|cause| {
        // A newer file's keys may come before its version, and are not what is wrong with it.
        let newer = serde_yaml::from_str::<Versioned>(text)
            .err()
            .filter(|cause| cause.to_string().contains("version "));
        let cause = newer.unwrap_or(cause).to_string();
        // Inside braces, YAML ends a value at the comma of numeric(10,2).
        let hint = if cause.contains(")`, expected") {
            "Inside { }, put quotes around a type with a comma: type: \"numeric(10,2)\"."
        } else {
            "Correct that line. docs/configuration.md lists every key."
        };
        Error::new(Code::Config, format!("{file}: {cause}")).hint(hint)
    })
}

fn excess(text: &str) -> Option<String> {
    if text.len() > MAX_FILE_BYTES {
        return Some("it is over the limit of 1 MB".into());
    }
    let mut open: usize = 0;
    let at = text.bytes().position(|byte| {
        open = match byte {
            b'[' | b'{' => open + 1,
            b']' | b'}' => open.saturating_sub(1),
            _ => open,
        };
        open > MAX_OPEN_BRACKETS
    })?;
    Some(format!(
        "line {} is nested deeper than the limit of {MAX_OPEN_BRACKETS} brackets",
        text[..=at].lines().count()
    ))
}

/// Text as YAML that reads back as the same text, in a list or a map too, and cannot act on a
/// terminal.
pub fn scalar(text: &str) -> String {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-./=%():".contains(c))
        && !text.ends_with(':');
    if is_plain && serde_yaml::from_str::<serde_yaml::Value>(text).is_ok_and(|read| read == text) {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if visible(&c.to_string()) != c.to_string()
            || ['\u{feff}', '\u{fffe}', '\u{ffff}'].contains(&c) =>
        {
            format!("\\u{:04x}", u32::from(c))
        }
        c => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
