//! Reading a YAML file so that every failure names the file, the line and the cause.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::model::error::{Error, Result};
use crate::model::text::visible;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| {
        Error::usage("config", format!("cannot read {}: {cause}", path.display()))
            .hint("Check the path, and that the file is saved as UTF-8.")
    })?;
    parse(&text, &path.display().to_string())
}

pub fn parse<T: DeserializeOwned>(text: &str, file: &str) -> Result<T> {
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        let cause = cause.to_string();
        // Inside braces, YAML ends a value at the comma of numeric(10,2).
        let hint = if cause.contains(")`, expected") {
            "Inside { }, put quotes around a type with a comma: type: \"numeric(10,2)\"."
        } else {
            "Correct that line. docs/configuration.md lists every key."
        };
        Error::usage("config", format!("{file}: {cause}")).hint(hint)
    })
}

/// Text as YAML that reads back as the same text, in a list or a map too, and cannot act on a terminal.
pub fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./=%():".contains(c)) && !text.ends_with(':');
    if is_plain && serde_yaml::from_str::<serde_yaml::Value>(text).is_ok_and(|read| read == text) {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if visible(&c.to_string()) != c.to_string() || ['\u{feff}', '\u{fffe}', '\u{ffff}'].contains(&c) => {
            format!("\\u{:04x}", u32::from(c))
        }
        c => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
