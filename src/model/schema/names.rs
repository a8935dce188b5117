//! Table names as people type them and as the catalog spells them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::model::error::{Code, Error};

/// A table exactly as the catalog spells it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl fmt::Display for TableName {
    /// Writes a form that [`TableRef`] reads back as this table and no other.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", spelled(&self.schema), spelled(&self.name))
    }
}

impl Serialize for TableName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn spelled(part: &str) -> String {
    if part
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
    {
        part.to_owned()
    } else {
        format!("\"{}\"", part.replace('"', "\"\""))
    }
}

/// A table as a person named it. As in SQL, unquoted parts are folded to lower case.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct TableRef {
    pub schema: Option<String>,
    pub name: String,
}

impl TableRef {
    /// Whether a person has typed this table's name, with or without its schema.
    pub fn is_named_by(&self, typed: &str) -> bool {
        typed.parse().is_ok_and(|typed: Self| typed.could_be(self))
    }

    pub fn could_be(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.schema.is_none() || other.schema.is_none() || self.schema == other.schema)
    }
}

impl From<&TableName> for TableRef {
    fn from(table: &TableName) -> Self {
        Self {
            schema: Some(table.schema.clone()),
            name: table.name.clone(),
        }
    }
}

impl fmt::Display for TableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", spelled(schema))?;
        }
        f.write_str(&spelled(&self.name))
    }
}

impl Serialize for TableRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl TryFrom<String> for TableRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl FromStr for TableRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts: Vec<String> = Vec::new();
        let mut part = String::new();
        let mut quoted = false;
        let mut chars = text.trim().chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' if quoted && chars.next_if_eq(&'"').is_some() => part.push('"'),
                '"' => quoted = !quoted,
                '.' if !quoted => parts.push(std::mem::take(&mut part)),
                c if quoted => part.push(c),
                c => part.push(c.to_ascii_lowercase()),
            }
        }
        if quoted || part.is_empty() || parts.len() > 1 || parts.iter().any(String::is_empty) {
            return Err(
                Error::new(Code::TableName, format!("`{text}` is not a table name")).hint(
                    "Write TABLE or SCHEMA.TABLE, with double quotes around a part that has \
                     capitals or dots.",
                ),
            );
        }
        Ok(Self {
            schema: parts.pop(),
            name: part,
        })
    }
}

/// Where `wanted` stands among `names`: spelled exactly, or else the only one that differs in case.
pub fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.to_lowercase();
        let mut alike = names
            .enumerate()
            .filter(|(_, name)| name.to_lowercase() == wanted);
        alike
            .next()
            .filter(|_| alike.next().is_none())
            .map(|(index, _)| index)
    })
}

/// A name's letters and digits in lower case, so that `Order ID` is like `order_id`.
pub fn loosely(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// What is left of the dotted `path` below the member `name`, in whatever case that is spelled.
pub fn below<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(name.len())?;
    rest.strip_prefix('.')
        .filter(|_| start.eq_ignore_ascii_case(name))
}

/// Whether a name from a file looks like a value, as the keys of a JSON object keyed by address,
/// number or UUID do. Such a name is shown on the screen, and is not passed on.
pub fn may_be_data(name: &str) -> bool {
    const MAX_DIGITS: usize = 4;
    name.starts_with(|c: char| c.is_ascii_digit())
        || name.chars().filter(char::is_ascii_digit).count() > MAX_DIGITS
        || name
            .split_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_read_back_as_themselves() {
        let table = TableName {
            schema: "My.Schema".into(),
            name: "a\"b; drop".into(),
        };
        assert_eq!(
            table.to_string().parse::<TableRef>().unwrap(),
            TableRef::from(&table)
        );
    }

    #[test]
    fn unquoted_names_fold_and_malformed_ones_are_refused() {
        assert_eq!(
            "Public.Events".parse::<TableRef>().unwrap().to_string(),
            "public.events"
        );
        for text in ["", "a.", ".a", "a.b.c", "\"a"] {
            assert!(text.parse::<TableRef>().is_err(), "{text}");
        }
    }

    #[test]
    fn case_is_ignored_only_when_that_is_unambiguous() {
        let names = ["id", "Name", "NAME"];
        let find = |wanted: &str| position(names.iter().copied(), wanted);
        assert_eq!(
            [find("ID"), find("NAME"), find("name")],
            [Some(0), Some(2), None]
        );
    }
}
