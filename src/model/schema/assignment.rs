//! One key of a schema file with its value: given on the command line, or suggested by dunnage.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::error::{Code, Error, Result};

/// It reads `KEY=VALUE`, or `columns.NAME.KEY=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub column: Option<String>,
    pub key: String,
    pub value: Value,
}

impl Assignment {
    pub fn of_feed(key: &str, value: impl Into<Value>) -> Self {
        Self {
            column: None,
            key: key.into(),
            value: value.into(),
        }
    }

    pub fn of_column(column: &str, key: &str, value: impl Into<Value>) -> Self {
        Self {
            column: Some(column.into()),
            ..Self::of_feed(key, value)
        }
    }
}

/// Only a list, a map and text in quotes are read as YAML, in which `#`, `%`, `-` and `|` would
/// each mean something else.
fn value_of(text: &str) -> Value {
    let of_yaml = match text.as_bytes().first() {
        Some(b'[') => serde_yaml::from_str::<Vec<String>>(text)
            .map(Value::from)
            .ok(),
        Some(b'{' | b'"' | b'\'') => serde_yaml::from_str(text).ok(),
        _ => serde_json::from_str(text)
            .ok()
            .filter(|value: &Value| value.is_boolean() || value.is_u64()),
    };
    of_yaml.unwrap_or_else(|| text.into())
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            Error::new(
                Code::Usage,
                format!("`{text}` is not KEY=VALUE or columns.NAME.KEY=VALUE"),
            )
        };
        let (name, value) = text.split_once('=').ok_or_else(wrong)?;
        match name
            .strip_prefix("columns.")
            .map(|rest| rest.rsplit_once('.'))
        {
            Some(Some((column, key))) => Ok(Self::of_column(column, key, value_of(value))),
            None if !["", "table", "columns"].contains(&name) => {
                Ok(Self::of_feed(name, value_of(value)))
            }
            _ => Err(wrong()),
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(column) = &self.column {
            write!(f, "columns.{column}.")?;
        }
        match &self.value {
            Value::String(text)
                if value_of(text) == self.value && !text.contains(char::is_control) =>
            {
                write!(f, "{}={text}", self.key)
            }
            value => write!(f, "{}={value}", self.key),
        }
    }
}

/// Settings that have been tried, and under which more of a feed loads. It may quote the data, and
/// so is never recorded or sent.
#[derive(Debug, Clone, Serialize)]
pub struct Suggestion {
    /// What it achieves, as a sentence that begins with the settings.
    pub message: String,
    /// For the schema file.
    pub yaml: String,
    /// The same for one run, as a command's arguments.
    pub arguments: Vec<String>,
    pub examples: Vec<Example>,
    /// Suggestions with the same number here fit equally well and disagree, so at most one is
    /// right.
    pub one_of: Option<usize>,
    #[serde(skip)]
    pub assignments: Vec<Assignment>,
}

/// Something in a file, and what a suggestion makes of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Example {
    pub before: String,
    pub after: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_text_unless_it_is_plainly_more() {
        for (text, value) in [
            ("comment=#", json!("#")),
            ("quote=\"", json!("\"")),
            ("quote=", json!("")),
            ("null_as=[NULL, -999.0]", json!(["NULL", "-999.0"])),
            ("pattern=[a-z]+ (?<a>=)", json!("[a-z]+ (?<a>=)")),
            ("header=false", json!(false)),
            ("skip_rows=2", json!(2)),
            ("delimiter=\"\\u0001\"", json!("\u{1}")),
            ("columns.a.b.parse=%d.%m.%Y", json!("%d.%m.%Y")),
        ] {
            let assignment: Assignment = text.parse().unwrap();
            assert_eq!(assignment.value, value);
            assert_eq!(
                assignment.to_string().parse::<Assignment>().unwrap(),
                assignment
            );
        }
        assert!(
            ["x", "=1", "table=t", "columns.a=1"]
                .iter()
                .all(|text| text.parse::<Assignment>().is_err())
        );
    }
}
