//! The record of one attempt to write, however it ended. It holds no value from the data.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::LoadRecord;
use super::load_id::LoadId;
use super::mode::Mode;
use crate::model::choice::Choice;
use crate::model::error::privacy::Shareable;
use crate::model::error::{Code, Finding, Severity};
use crate::model::schema::table::NewColumn;
use crate::model::text::flag_values;

/// How a load has ended, or that it has not yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Nothing has been written yet, and nothing has gone wrong.
    Planned,
    Committed,
    NothingToDo,
    Refused,
    RolledBack,
    Unknown,
}

impl Outcome {
    /// As JSON and the ledger spell it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Committed => "committed",
            Self::NothingToDo => "nothing_to_do",
            Self::Refused => "refused",
            Self::RolledBack => "rolled_back",
            Self::Unknown => "unknown",
        }
    }

    /// As a person would say it.
    pub fn label(self) -> &'static str {
        match self {
            Self::NothingToDo => "nothing to do",
            Self::RolledBack => "failed",
            other => other.word(),
        }
    }

    pub fn mark(self) -> &'static str {
        match self {
            Self::Committed => "✓",
            Self::Planned | Self::NothingToDo => "·",
            Self::Refused | Self::RolledBack => "✗",
            Self::Unknown => "?",
        }
    }

    /// Whether somebody has to look at it. A refusal counts.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Refused | Self::RolledBack | Self::Unknown)
    }
}

/// A finding or an error as it may be kept and passed on. Its code is only a word, since a later
/// release may have written it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedFinding {
    pub code: String,
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub allowed: bool,
}

impl SharedFinding {
    pub fn of(finding: &Finding) -> Self {
        let Shareable { summary, hint } = Shareable::of(&finding.to_error());
        Self {
            code: finding.code.word().into(),
            severity: finding.severity,
            message: summary,
            hint: (!hint.is_empty()).then(|| hint.to_string()),
            allowed: finding.allowed,
        }
    }

    /// Its mark, message and code.
    pub fn line(&self) -> String {
        let allowed = if self.allowed { ", allowed" } else { "" };
        format!(
            "{} {} [{}{allowed}]",
            self.severity.mark(),
            self.message,
            self.code
        )
    }
}

/// One attempt at a write of any kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub load_id: LoadId,
    /// As the catalog spells it or, if it was never found, as it was named.
    pub table: String,
    pub outcome: Outcome,
    /// The command that does it, such as `load` or `replay`.
    pub operation: String,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub operator: String,
    pub findings: Vec<SharedFinding>,
    pub error: Option<SharedFinding>,
    /// `None` where a broken schema file gave no load at all.
    pub command: Option<String>,
    /// The `LoadRequest`, from which the console reopens a failure. One that cannot be read any
    /// more leaves the rest of the record good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<serde_json::Value>,
    /// The columns of its files that the table lacked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new_columns: Vec<NewColumn>,
    /// What the ledger has of it, if it committed.
    #[serde(skip)]
    pub commit: Option<LoadRecord>,
}

impl Run {
    /// A commit needs no record beside the one that its own transaction wrote.
    pub fn of_commit(commit: LoadRecord) -> Option<Self> {
        let load_id: LoadId = commit.load_id.parse().ok()?;
        let trims = commit.trimmed.iter().map(|trim| SharedFinding {
            code: Code::Trimmed.word().into(),
            severity: Severity::Warning,
            message: trim.sentence(),
            hint: None,
            allowed: false,
        });
        let operation = match commit.mode.as_str() {
            mode if Mode::from_word(mode).is_some() => "load",
            own => own,
        };
        Some(Self {
            table: commit.table.clone(),
            outcome: Outcome::Committed,
            operation: operation.into(),
            started_at: load_id.time()?.min(commit.ended_at),
            ended_at: commit.ended_at,
            operator: commit.operator.clone(),
            findings: trims.collect(),
            error: None,
            command: Some(commit.command.clone()),
            request: None,
            commit: Some(commit),
            new_columns: Vec::new(),
            load_id,
        })
    }

    /// What its command gave for a flag.
    pub fn flag_values(&self, flag: &str) -> Vec<String> {
        flag_values(self.command.as_deref().unwrap_or_default(), flag)
    }

    pub fn is_plain_load(&self) -> bool {
        self.operation == "load"
    }

    /// What stopped it: its refusals, or else its error.
    pub fn causes(&self) -> Vec<&SharedFinding> {
        let refusals = self
            .findings
            .iter()
            .filter(|found| found.severity == Severity::Refusal);
        let refusals: Vec<&SharedFinding> = refusals.collect();
        if refusals.is_empty() {
            self.error.iter().collect()
        } else {
            refusals
        }
    }

    /// Why it stopped, on one line.
    pub fn cause(&self) -> String {
        let causes = self.causes().into_iter();
        let messages: Vec<&str> = causes
            .filter_map(|cause| cause.message.lines().next())
            .collect();
        messages.join("; ")
    }
}

/// Which runs to read.
#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    /// The spellings of one table, or none for every table.
    pub tables: Vec<String>,
    pub since: Option<Timestamp>,
    pub load_id: Option<LoadId>,
    /// How many of each table's latest are wanted.
    pub per_table: usize,
}

impl RunFilter {
    /// Whether it takes `run`, apart from how many.
    pub fn admits(&self, run: &Run) -> bool {
        (self.tables.is_empty() || self.tables.contains(&run.table))
            && self.since.is_none_or(|since| run.ended_at >= since)
            && self.load_id.as_ref().is_none_or(|id| *id == run.load_id)
    }
}
