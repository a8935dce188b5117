//! The operator's choices for a load. A mode is only a name for two answers: what to delete, and
//! what to write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A closed set of words that flags, YAML, the console and the ledger all spell alike.
pub trait Choice: Copy + PartialEq + Send + Sync + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;

    fn meaning(self) -> &'static str;

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|choice| choice.word() == word)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Append,
    Merge,
    Replace,
    ReplacePartition,
    /// What `replay` does, whatever the table's own mode. It cannot be chosen for a load.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Replay,
    /// What `restore` does. It cannot be chosen either.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Restore,
}

impl Choice for Mode {
    const ALL: &'static [Self] = &[
        Self::Append,
        Self::Merge,
        Self::Replace,
        Self::ReplacePartition,
    ];

    fn word(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Merge => "merge",
            Self::Replace => "replace",
            Self::ReplacePartition => "replace-partition",
            Self::Replay => "replay",
            Self::Restore => "restore",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Append => "add files not loaded before; delete nothing",
            Self::Merge => "update rows with the same key; insert the rest",
            Self::Replace => "delete every row, then insert",
            Self::ReplacePartition => "delete the incoming partitions, then insert",
            Self::Replay => "insert only rows whose IDs are missing",
            Self::Restore => "put back the values that a load trimmed",
        }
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delete {
    Nothing,
    All,
    Partitions(Vec<Partition>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Write {
    AllRows,
    AbsentKeys,
    UpdateAndInsert,
    /// Only over their own trimmed starts.
    WholeValues,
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
            Self::Replay => Write::AbsentKeys,
            Self::Restore => Write::WholeValues,
            Self::Append if has_key => Write::AbsentKeys,
            _ => Write::AllRows,
        }
    }
}

/// What becomes of text that is longer than its column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    #[default]
    Trim,
    Reject,
    Fail,
}

impl Choice for Overflow {
    const ALL: &'static [Self] = &[Self::Trim, Self::Reject, Self::Fail];

    fn word(self) -> &'static str {
        match self {
            Self::Trim => "trim",
            Self::Reject => "reject",
            Self::Fail => "fail",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Trim => "keep the start that fits, and count it",
            Self::Reject => "set the row aside in a rejects file",
            Self::Fail => "refuse the load",
        }
    }
}

/// What becomes of a value that cannot be converted exactly.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BadRecords {
    #[default]
    Fail,
    Reject,
    Null,
}

impl Choice for BadRecords {
    const ALL: &'static [Self] = &[Self::Fail, Self::Reject, Self::Null];

    fn word(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Reject => "reject",
            Self::Null => "null",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Fail => "refuse the load",
            Self::Reject => "set the row aside in a rejects file",
            Self::Null => "load NULL; keep the original in a rejects file",
        }
    }
}
