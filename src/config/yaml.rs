//! Reading a YAML file so that every failure names the file, the line and the cause.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::model::error::{Error, Result};

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| {
        Error::usage("config", format!("cannot read {}: {cause}", path.display()))
            .hint("Check the path, and that the file is saved as UTF-8.")
    })?;
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        let cause = cause.to_string();
        // Inside braces, YAML ends a value at the comma of numeric(10,2).
        let hint = if cause.contains(")`, expected") {
            "Inside { }, put quotes around a type with a comma: type: \"numeric(10,2)\"."
        } else {
            "Correct that line. docs/configuration.md lists every key."
        };
        Error::usage("config", format!("{}: {cause}", path.display())).hint(hint)
    })
}
