//! The operator's choices for a load. A mode is only a name for two answers: what to delete, and
//! what to write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::plan::StepName;
use super::restore::Restoring;
use super::undo::Undoing;
use crate::model::choice::Choice;

/// How a load treats the rows that the table has already.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    #[default]
    Append,
    Merge,
    Replace,
    ReplacePartition,
}

impl Choice for Mode {
    fn meaning(self) -> &'static str {
        match self {
            Self::Append => "add files not loaded before; delete nothing",
            Self::Merge => "update rows with the same key; insert the rest",
            Self::Replace => "delete every row, then insert",
            Self::ReplacePartition => "delete the incoming partitions, then insert",
        }
    }
}

/// What a write is called in reports and in the ledger's `mode` column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadKind {
    Load(Mode),
    Replay,
    Restore,
    Diff,
    Repair,
    Undo,
    Retry,
    Baseline,
}

impl LoadKind {
    /// `None` for `load`, which has several.
    pub fn of_verb(verb: &str) -> Option<Self> {
        let kinds = [
            Self::Replay,
            Self::Restore,
            Self::Diff,
            Self::Repair,
            Self::Undo,
            Self::Retry,
            Self::Baseline,
        ];
        kinds.into_iter().find(|kind| kind.word() == verb)
    }

    /// Whether a staged write of this kind has that step.
    pub fn has(self, step: StepName) -> bool {
        use StepName::{Notify, Publish, Stage, Trim, Verify};
        !matches!(
            (self, step),
            (Self::Restore, Trim)
                | (Self::Diff, Publish | Notify)
                | (Self::Undo | Self::Baseline, Stage | Trim | Verify)
        )
    }
    pub fn word(self) -> &'static str {
        match self {
            Self::Load(mode) => mode.word(),
            Self::Replay => "replay",
            Self::Restore => "restore",
            Self::Diff => "diff",
            Self::Repair => "repair",
            Self::Undo => "undo",
            Self::Retry => "retry",
            Self::Baseline => "baseline",
        }
    }
}

impl Serialize for LoadKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

/// Column names with the values of one partition, in canonical text. `None` is NULL.
pub type Partition = Vec<(String, Option<String>)>;

pub fn describe_partition(partition: &Partition) -> String {
    let pairs = partition
        .iter()
        .map(|(column, value)| format!("{column}={}", value.as_deref().unwrap_or("NULL")));
    pairs.collect::<Vec<String>>().join("/")
}

/// Which of the table's rows a write deletes first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delete {
    Nothing,
    All,
    Partitions(Vec<Partition>),
}

/// What a write does with the incoming rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Write {
    AllRows,
    AbsentKeys,
    UpdateAndInsert,
    /// Whole values, only over their own trimmed starts.
    Restore(Box<Restoring>),
    /// The rows that a load kept, in place of those that it wrote.
    Undo(Box<Undoing>),
    /// Nothing but the ledger is written, and no file is read.
    NoRows,
}

impl Mode {
    pub fn replaces(self) -> bool {
        matches!(self, Self::Replace | Self::ReplacePartition)
    }

    pub fn delete(self, incoming: Vec<Partition>) -> Delete {
        match self {
            Self::Replace => Delete::All,
            Self::ReplacePartition if !incoming.is_empty() => Delete::Partitions(incoming),
            _ => Delete::Nothing,
        }
    }

    pub fn write(self, has_key: bool) -> Write {
        match self {
            Self::Merge => Write::UpdateAndInsert,

            Self::Append if has_key => Write::AbsentKeys,
            _ => Write::AllRows,
        }
    }
}

/// What becomes of text that is longer than its column.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Overflow {
    #[default]
    Trim,
    Reject,
    Fail,
}

impl Choice for Overflow {
    fn meaning(self) -> &'static str {
        match self {
            Self::Trim => "keep the start that fits, and count it",
            Self::Reject => "set the row aside in a rejects file",
            Self::Fail => "refuse the load",
        }
    }
}

/// What becomes of a value that cannot be converted exactly.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BadRecords {
    #[default]
    Fail,
    Reject,
    Null,
}

impl Choice for BadRecords {
    fn meaning(self) -> &'static str {
        match self {
            Self::Fail => "refuse the load",
            Self::Reject => "set the row aside in a rejects file",
            Self::Null => "load NULL; keep the original in a rejects file",
        }
    }
}

/// Who reads the rows to measure them.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Measure {
    #[default]
    Local,
    Warehouse,
}

impl Choice for Measure {
    fn meaning(self) -> &'static str {
        match self {
            Self::Local => "read every row here first",
            Self::Warehouse => "read only footers here; Redshift measures",
        }
    }
}
