//! What to do about an error or a finding. Remedies are data, so that a command can print them as
//! flags that it takes and the console can offer them as keys.

use std::fmt;

use serde::{Serialize, Serializer};

use super::setting::{FileKey, Setting};
use super::waivable::Waivable;
use crate::model::choice::Choice;
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::source::selection::Days;

/// Advice in words, and the changes that dunnage itself can make. It displays as a command prints
/// it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hint {
    /// Never names a flag, since the console shows it too.
    pub text: String,
    pub remedies: Vec<Remedy>,
}

/// One way past an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    Set(Setting),
    Allow(Waivable),
    /// A setting that cannot be given where the error came up, but that a YAML file can hold.
    EditFile(Setting),
    /// Somewhere else to look: a screen of the console, or the command that shows the same.
    Open {
        fix: Fix,
        command: String,
    },
}

/// Where to go about a problem.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fix {
    Load {
        table: TableRef,

        /// What to load in place of the schema file's whole source.
        source: Option<Location>,
    },
    /// A source's lengths against a table.
    Lengths {
        source: Location,
        table: TableRef,
    },
    Gaps(TableRef),
    Drift(TableRef),
    Calendar(TableRef),
    /// A load that creates the table of a schema file.
    Create(TableRef),
    /// What became of a load.
    Outcome(LoadId),
    /// Putting back what this load trimmed.
    Restore(TableRef, LoadId),
    /// A run that failed, to be taken up again with its own settings.
    Reopen(LoadId),
    /// Comparing the table with its files, from which it can be repaired.
    Diff {
        table: TableRef,
        /// Without any, the whole source.
        days: Option<Days>,
    },
    /// The rows that this load set aside.
    Rejects(LoadId),
    /// A schema file to edit.
    SchemaFile(SchemaFileOf),
    /// A query that shows the rows at fault.
    Query(String),
    /// Scanning a table that is too large to scan unasked.
    Scan(TableRef),
}

/// Which schema file is meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SchemaFileOf {
    Table(TableRef),
    /// As messages name it. A broken file may not say whose it is.
    Path(String),
}

impl Fix {
    /// Completes "To …".
    pub fn purpose(&self) -> &'static str {
        match self {
            Self::Load { .. } => "load the waiting files",
            Self::Lengths { .. } => "see the lengths",
            Self::Gaps(_) => "list the missing ranges",
            Self::Drift(_) => "see the table's columns",
            Self::Calendar(_) => "see the rows by day",
            Self::Create(_) => "create the table",
            Self::Outcome(_) => "see what became of the load",
            Self::Restore(..) => "put the whole values back",
            Self::Reopen(_) => "take up the load that failed",
            Self::SchemaFile(_) => "edit the schema file",
            Self::Query(_) => "see the rows",
            Self::Diff { .. } => "compare the table with its files",
            Self::Rejects(_) => "see the rejected rows",
            Self::Scan(_) => "scan the table all the same",
        }
    }
}

impl Remedy {
    /// Completes "To …".
    pub fn purpose(&self) -> &'static str {
        match self {
            Self::Set(setting) | Self::EditFile(setting) => setting.info().purpose,
            Self::Allow(guard) => guard.meaning(),
            Self::Open { fix, .. } => fix.purpose(),
        }
    }

    /// The flag that a command has to take for this remedy to be of use.
    pub fn flag(&self) -> Option<&'static str> {
        match self {
            Self::Set(setting) => Some(setting.info().flag),
            Self::Allow(_) => Some("--allow"),
            Self::EditFile(_) | Self::Open { .. } => None,
        }
    }

    /// Whether it needs no flag but those that every command takes.
    pub fn suits_any_command(&self) -> bool {
        self.flag().is_none() || matches!(self, Self::Set(setting) if setting.is_global())
    }

    /// What is left of it where it cannot be applied directly.
    pub fn as_file_edit(&self) -> Option<Self> {
        match self {
            Self::Set(setting) | Self::EditFile(setting) => setting
                .info()
                .file_key
                .map(|_| Self::EditFile(setting.clone())),
            Self::Allow(_) | Self::Open { .. } => None,
        }
    }
}

impl From<Setting> for Remedy {
    fn from(setting: Setting) -> Self {
        Self::Set(setting)
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_file = |setting: &Setting| {
            setting.info().file_key.map(|key| match key {
                FileKey::Schema(key) => format!("state `{key}` in the schema file"),
                FileKey::Config(key) => format!("state `{key}` in dunnage.yaml"),
            })
        };
        let ways = match self {
            Self::Set(setting) => [
                Some(format!("add {}", setting.info().arguments())),
                in_file(setting),
            ],
            Self::Allow(guard) => [Some(format!("add --allow {}", guard.word())), None],
            Self::EditFile(setting) => [in_file(setting), None],
            Self::Open { command, .. } => [Some(format!("run `{command}`")), None],
        };
        let ways: Vec<String> = ways.into_iter().flatten().collect();
        write!(f, "To {}, {}.", self.purpose(), ways.join(" or "))
    }
}

impl Hint {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.remedies.is_empty()
    }

    /// Keeps the remedies that can be applied. Any other is left to a YAML file, or dropped.
    pub fn restrict(&mut self, can_apply: impl Fn(&Remedy) -> bool) {
        let restricted = |remedy: Remedy| {
            if can_apply(&remedy) {
                Some(remedy)
            } else {
                remedy.as_file_edit()
            }
        };
        self.remedies = self.remedies.drain(..).filter_map(restricted).collect();
    }

    /// As a command prints it that takes only the global flags. `None` if nothing is left to say.
    pub fn for_any_command(&self) -> Option<String> {
        let mut hint = self.clone();
        hint.restrict(Remedy::suits_any_command);
        (!hint.is_empty()).then(|| hint.to_string())
    }
}

impl fmt::Display for Hint {
    /// The text, and then a line for each remedy.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = (!self.text.is_empty()).then(|| self.text.clone());
        let lines: Vec<String> = text
            .into_iter()
            .chain(self.remedies.iter().map(Remedy::to_string))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

impl Serialize for Hint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.is_empty())
            .then(|| self.to_string())
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_that_cannot_be_applied_is_left_to_a_file_or_dropped() {
        let file = Location::s3("b", "a b.csv");
        let mut hint = Hint {
            text: "Have it written again.".into(),
            remedies: vec![Setting::exclude(&file).into(), Setting::Create.into()],
        };
        assert_eq!(
            hint.to_string(),
            "Have it written again.\n\
             To leave the file out, add --exclude 's3://b/a b.csv' or state `exclude` in the \
             schema file.\n\
             To have the table created, add --create."
        );
        hint.restrict(|_| false);
        assert_eq!(
            hint.to_string(),
            "Have it written again.\nTo leave the file out, state `exclude` in the schema file."
        );
    }
}
