//! What a guard has to say, under a code that programs may rely on.

use serde::{Serialize, Serializer};

use super::{Error, ErrorKind};
use crate::model::load::mode::Choice;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Refusal,
    Warning,
    Note,
}

impl Severity {
    /// Carries the severity where there is no colour.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Refusal => "✗",
            Self::Warning => "!",
            Self::Note => "·",
        }
    }
}

/// The guards that a person can know better than.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waivable {
    SchemaDrift,
    ExtraColumn,
    DuplicateKeys,
    EmptySource,
    Shrink,
    PartialReplace,
    LedgerStale,
    ForeignRows,
    SideEffects,
    LargeScan,
    LostFiles,
    RewrittenFiles,
    IncompleteSource,
}

impl Choice for Waivable {
    const ALL: &'static [Self] = &[
        Self::SchemaDrift,
        Self::ExtraColumn,
        Self::DuplicateKeys,
        Self::EmptySource,
        Self::Shrink,
        Self::PartialReplace,
        Self::LedgerStale,
        Self::ForeignRows,
        Self::SideEffects,
        Self::LargeScan,
        Self::LostFiles,
        Self::RewrittenFiles,
        Self::IncompleteSource,
    ];

    fn word(self) -> &'static str {
        match self {
            Self::SchemaDrift => "schema-drift",
            Self::ExtraColumn => "extra-column",
            Self::DuplicateKeys => "duplicate-keys",
            Self::EmptySource => "empty-source",
            Self::Shrink => "shrink",
            Self::PartialReplace => "partial-replace",
            Self::LedgerStale => "ledger-stale",
            Self::ForeignRows => "foreign-rows",
            Self::SideEffects => "side-effects",
            Self::LargeScan => "large-scan",
            Self::LostFiles => "lost-files",
            Self::RewrittenFiles => "rewritten-files",
            Self::IncompleteSource => "incomplete-source",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::SchemaDrift => "load into the table as it is",
            Self::ExtraColumn => "load without the columns that the table lacks",
            Self::DuplicateKeys => "keep one row for each key",
            Self::EmptySource => "go on without those rows",
            Self::Shrink => "replace the rows with far fewer",
            Self::PartialReplace => "delete rows that this load does not put back",
            Self::LedgerStale => "load those files again",
            Self::ForeignRows => "append beside rows of unknown origin",
            Self::SideEffects => "let triggers, rules and cascades act",
            Self::LargeScan => "read them here all the same",
            Self::LostFiles => "restore without knowing what those files held",
            Self::RewrittenFiles => "append the rows all the same",
            Self::IncompleteSource => "load the parts that are there",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Waivable(Waivable),
    /// A refusal that stands whatever is allowed, or a remark that refuses nothing.
    Fixed(&'static str),
}

impl Code {
    pub fn word(self) -> &'static str {
        match self {
            Self::Waivable(guard) => guard.word(),
            Self::Fixed(word) => word,
        }
    }
}

impl From<Waivable> for Code {
    fn from(guard: Waivable) -> Self {
        Self::Waivable(guard)
    }
}

impl From<&'static str> for Code {
    fn from(word: &'static str) -> Self {
        Self::Fixed(word)
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    /// It would have refused the load, had the operator not allowed it.
    pub allowed: bool,
}

impl Finding {
    pub fn new(severity: Severity, code: impl Into<Code>, message: String) -> Self {
        Self {
            code: code.into(),
            severity,
            message,
            hint: None,
            allowed: false,
        }
    }

    pub fn refusal(code: impl Into<Code>, message: String, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..Self::new(Severity::Refusal, code, message)
        }
    }

    pub fn warning(code: &'static str, message: String) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn note(code: &'static str, message: String) -> Self {
        Self::new(Severity::Note, code, message)
    }

    pub fn refuses(&self) -> bool {
        self.severity == Severity::Refusal
    }

    /// The guard to allow in order to get past this finding, if that is possible.
    pub fn waiver(&self) -> Option<Waivable> {
        match self.code {
            Code::Waivable(guard) if self.refuses() => Some(guard),
            _ => None,
        }
    }

    pub fn waived_by(self, allowed: &[Waivable]) -> Self {
        match self.waiver() {
            Some(guard) if allowed.contains(&guard) => Self {
                severity: Severity::Warning,
                allowed: true,
                ..self
            },
            _ => self,
        }
    }

    pub fn to_error(&self) -> Error {
        let waiver = self
            .waiver()
            .map(|guard| format!("To {}, add --allow {}.", guard.meaning(), guard.word()));
        let hints: Vec<String> = self.hint.iter().cloned().chain(waiver).collect();
        Error::new(ErrorKind::Refused, self.code.word(), &self.message).hint(hints.join(" "))
    }
}
