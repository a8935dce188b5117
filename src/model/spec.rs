//! A table's schema file: what the team says about the table and its feed.

use serde::{Deserialize, Deserializer};

use super::mode::{Mode, Overflow};
use super::names::{self, TableRef};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSpec {
    /// Where it was read from, for messages.
    #[serde(skip)]
    pub file: String,
    #[serde(default, rename = "version")]
    _version: FormatVersion,
    #[serde(deserialize_with = "table_ref")]
    pub table: TableRef,
    pub source: Option<String>,
    pub dated: Option<String>,
    pub mode: Option<Mode>,
    #[serde(default)]
    pub key: Vec<String>,
    /// Of rows with one key, the one with the highest value in this column wins.
    pub latest_by: Option<String>,
    pub sequence: Option<Sequence>,
    /// When empty, the file makes no claim about the table's columns.
    #[serde(default)]
    pub columns: Vec<ColumnSpec>,
    /// Accepted so that a team's whole file opens; nothing reads it.
    #[serde(default, rename = "complete")]
    _complete: Option<serde::de::IgnoredAny>,
}

impl TableSpec {
    pub fn column(&self, name: &str) -> Option<&ColumnSpec> {
        names::position(self.columns.iter().map(|column| column.name.as_str()), name).map(|at| &self.columns[at])
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    pub id: String,
    pub time: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnSpec {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub nullable: Option<bool>,
    pub overflow: Option<Overflow>,
    #[serde(default)]
    pub accepted: Vec<String>,
    #[serde(default)]
    pub nul: Nul,
}

/// What becomes of a NUL character, which no warehouse's text can hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Nul {
    #[default]
    Fail,
    Strip,
}

/// The `version` key of either YAML file. Only 1 exists, and a missing key means 1.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "u32")]
pub struct FormatVersion;

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!("this dunnage reads version 1, not version {version}; upgrade dunnage")),
        }
    }
}

fn table_ref<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TableRef, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
