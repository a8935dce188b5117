//! A table's schema file: what the team says about the table and its feed.

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};

use super::mode::{Mode, Overflow};
use super::names::{self, TableRef};
use super::periods::Every;
use super::window;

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
    pub sequence: Option<SequenceSpec>,
    /// When empty, the file makes no claim about the table's columns.
    #[serde(default)]
    pub columns: Vec<ColumnSpec>,
    pub complete: Option<CompleteSpec>,
}

impl TableSpec {
    /// The column that a time window applies to.
    pub fn time_column(&self) -> Option<&String> {
        let of_sequence = self.sequence.as_ref().and_then(|sequence| sequence.time.as_ref());
        of_sequence.or(self.complete.as_ref().and_then(|complete| complete.time.as_ref()))
    }

    pub fn column(&self, name: &str) -> Option<&ColumnSpec> {
        names::position(self.columns.iter().map(|column| column.name.as_str()), name).map(|at| &self.columns[at])
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SequenceSpec {
    pub id: String,
    pub time: Option<String>,
    /// The columns within whose values `id` counts up.
    #[serde(default)]
    pub by: Vec<String>,
}

/// What `check` holds the table to.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompleteSpec {
    pub time: Option<String>,
    pub every: Option<Every>,
    #[serde(default)]
    pub by: Vec<String>,
    #[serde(default, deserialize_with = "length_of_time")]
    pub fresh_within: Option<SignedDuration>,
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

fn length_of_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SignedDuration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let wrong = || serde::de::Error::custom(format!("`{text}` is not a length of time, such as 90m, 26h or 2d"));
    window::length_of_time(&text).map(Some).ok_or_else(wrong)
}
