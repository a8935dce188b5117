//! Everything that is known about a load so far. Both faces render this, and `--json` prints it.

use std::path::PathBuf;

use serde::Serialize;

use crate::model::error::Error;
use crate::model::error::finding::{Finding, Waivable};
use crate::model::load::ledger::{RowCounts, Trimmed};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{Choice, Mode};
use crate::model::load::plan::{Route, Step, StepName, Task};
use crate::model::schema::table::Sample;
use crate::model::source::location::Location;
use crate::model::source::object::Skipped;
use crate::model::text::plural;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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

#[derive(Debug, Clone, Serialize)]
pub struct LoadReport {
    /// `None` until the table has been found.
    pub load_id: Option<LoadId>,
    pub table: String,
    pub env: Option<String>,
    pub outcome: Outcome,
    pub mode: Option<Mode>,
    pub key: Vec<String>,
    pub route: Option<Route>,
    pub sources: Vec<String>,
    /// The objects that the load reads.
    pub files: usize,
    /// Those that it leaves, because the ledger has seen them.
    pub files_seen: usize,
    pub skipped: Vec<Skipped>,
    /// The objects that stopped Inspect.
    pub unreadable: Vec<Location>,
    pub steps: Vec<StepReport>,
    /// Until the commit, `loaded` is zero, and `skipped` only what a replay passes over.
    #[serde(flatten)]
    pub rows: RowCounts,
    /// The skipped rows whose values differ from those of the table's row with the same key.
    pub rows_differing: u64,
    pub trimmed: Vec<Trimmed>,
    /// Those of all steps.
    pub findings: Vec<Finding>,
    pub rejects_file: Option<PathBuf>,
    /// Statements for a person to run, which would make the trouble stop.
    pub advice: Vec<String>,
    /// The same load, unattended.
    pub command: Option<String>,
    /// The command that would put back what this load trims.
    #[serde(skip)]
    pub restore_command: Option<String>,
    /// What there was to tell Slack, where it is set up.
    pub notification: Option<Notification>,
    /// What Publish would do to the table, in a sentence.
    #[serde(skip)]
    pub forecast: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Notification {
    pub text: String,
    pub sent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Done,
    /// Refused, failed or cancelled. It can be tried again.
    Stopped,
}

#[derive(Debug, Clone, Serialize)]
pub struct StepReport {
    pub name: StepName,
    pub status: StepStatus,
    pub sql: Vec<String>,
    /// What was done or found true, a sentence each.
    pub results: Vec<String>,
    pub seconds: f64,
    #[serde(skip)]
    pub tasks: Vec<Task>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// The next two hold customers' values, and so are for the screen only.
    #[serde(skip)]
    pub cuts: Vec<Cut>,
    #[serde(skip)]
    pub sample: Option<Sample>,
}

/// One of the longest values that a trim shortens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cut {
    pub column: String,
    pub place: String,
    pub length: u64,
    pub kept: String,
    pub lost: String,
    /// The value as the stage holds it afterwards, with its length.
    pub after: Option<(u64, String)>,
}

impl Cut {
    pub fn of(trim: &Trimmed, place: String, text: &str) -> Self {
        let (kept, lost) = trim.unit.split(text, trim.limit);
        Self {
            column: trim.column.clone(),
            place,
            length: trim.unit.length(text),
            kept: kept.into(),
            lost: lost.into(),
            after: None,
        }
    }
}

impl StepReport {
    pub fn pending(step: Step) -> Self {
        Self {
            name: step.name,
            status: StepStatus::Pending,
            sql: step
                .tasks
                .iter()
                .map(|task| task.sql.clone())
                .filter(|sql| !sql.is_empty())
                .collect(),
            results: Vec::new(),
            seconds: 0.0,
            tasks: step.tasks,
            findings: Vec::new(),
            cuts: Vec::new(),
            sample: None,
        }
    }
}

impl LoadReport {
    pub fn new(table: String, env: Option<String>) -> Self {
        Self {
            load_id: None,
            table,
            env,
            outcome: Outcome::Planned,
            mode: None,
            key: Vec::new(),
            route: None,
            sources: Vec::new(),
            files: 0,
            files_seen: 0,
            skipped: Vec::new(),
            unreadable: Vec::new(),
            steps: vec![StepReport::pending(Step {
                name: StepName::Inspect,
                tasks: Vec::new(),
            })],
            rows: RowCounts::default(),
            rows_differing: 0,
            trimmed: Vec::new(),
            findings: Vec::new(),
            rejects_file: None,
            advice: Vec::new(),
            command: None,
            restore_command: None,
            notification: None,
            forecast: None,
            error: None,
        }
    }

    /// The index of the step that would run next, unless the load is over.
    pub fn next(&self) -> Option<usize> {
        let over = matches!(self.outcome, Outcome::NothingToDo | Outcome::Unknown);
        self.steps
            .iter()
            .position(|step| step.status != StepStatus::Done)
            .filter(|_| !over)
    }

    pub fn waits_on(&self, guard: Waivable) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.waiver() == Some(guard))
    }

    pub fn has_tried(&self, name: StepName) -> bool {
        self.steps
            .iter()
            .any(|step| step.name == name && step.status != StepStatus::Pending)
    }

    /// What `rows` counts.
    pub fn counted(&self) -> &'static str {
        if self.mode == Some(Mode::Restore) {
            "trimmed value"
        } else {
            "row"
        }
    }

    /// How to get back what a committed load has trimmed.
    pub fn undoing(&self) -> Option<String> {
        let has_trimmed = self.outcome == Outcome::Committed && !self.trimmed.is_empty();
        let command = self.restore_command.as_ref().filter(|_| has_trimmed)?;
        Some(format!("Then, to put the whole values back: {command}"))
    }

    /// The outcome in a sentence, which always says whether the table changed.
    pub fn verdict(&self) -> String {
        let table = &self.table;
        let rows = self.rows;
        match self.outcome {
            Outcome::Planned => {
                format!(
                    "Planned: {} for {table}. Nothing has been changed.",
                    plural(rows.read - rows.rejected - rows.skipped, self.counted())
                )
            }
            Outcome::Committed => {
                format!(
                    "Committed to {table}: {}.",
                    rows.equation(self.mode.unwrap_or_default().word())
                )
            }
            Outcome::NothingToDo => format!("Nothing to do; {table} is unchanged."),
            Outcome::Refused => format!("Refused; {table} is unchanged."),
            Outcome::RolledBack => format!("Not loaded; {table} is unchanged."),
            Outcome::Unknown => format!("It is not known whether the load into {table} committed."),
        }
    }
}
