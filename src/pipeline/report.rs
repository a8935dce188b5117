//! Everything that is known about a load so far. Both faces render this, and `--json` prints it.

use std::path::PathBuf;

use serde::Serialize;

use super::request::LoadRequest;
use crate::context::Context;
use crate::model::checks::window::minute;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, ErrorKind, Finding, Remedy, Severity, Waivable};
use crate::model::load::compare::Comparison;
use crate::model::load::ledger::{RowCounts, Trimmed};
use crate::model::load::load_id::{LoadId, NameTag};
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::{Route, Step, StepName, Task};
use crate::model::load::rules::Rules;
use crate::model::load::run::SharedFinding;
use crate::model::load::undo::UndoCounts;
use crate::model::load::undo::WayBack;
use crate::model::schema::assignment::Suggestion;
use crate::model::schema::names;
use crate::model::schema::table::NewColumn;
use crate::model::schema::table::{Column, Sample, Table, Widening};
use crate::model::source::location::{Location, some_files};
use crate::model::source::object::Skipped;
use crate::model::source::tables::LakeTable;
use crate::model::text::plural;
use crate::sql;

pub use crate::model::load::run::Outcome;

/// The report of one load, or of another operation that takes a load's steps.
#[derive(Debug, Clone, Serialize)]
pub struct LoadReport {
    /// `None` until the table has been found.
    pub load_id: Option<LoadId>,
    pub table: String,
    pub env: Option<String>,
    /// Where each day is a load of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<jiff::civil::Date>,
    pub outcome: Outcome,
    pub mode: Option<LoadKind>,
    pub key: Vec<String>,
    pub route: Option<Route>,
    pub sources: Vec<String>,
    /// The Delta, Iceberg and Glue tables among them, each at the version that is read.
    #[serde(rename = "source_tables", skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<LakeTable>,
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
    /// For a diff or a repair, once Verify has run.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
    /// For an undo, what it would do.
    #[serde(rename = "undoes", skip_serializing_if = "Option::is_none")]
    pub rows_to_undo: Option<UndoCounts>,
    /// Whether it can be undone, once it is planned.
    #[serde(rename = "undo")]
    pub way_back: Option<WayBack>,
    pub trimmed: Vec<Trimmed>,
    /// Those of all steps.
    pub findings: Vec<Finding>,
    /// Settings under which the files that were refused would load.
    pub suggestions: Vec<Suggestion>,
    pub rejects_file: Option<PathBuf>,
    /// Statements for a person to run, which would make the trimming stop.
    pub advice: Vec<String>,
    /// Those of the statements that widen a column, as data.
    #[serde(skip)]
    pub widenings: Vec<Widening>,
    /// Those of the statements that add a column, as data.
    #[serde(skip)]
    pub new_columns: Vec<NewColumn>,
    /// Those of the statements that may quote the data, and so stay on this machine.
    #[serde(skip)]
    pub private_advice: Vec<String>,
    /// The table's schema file, as messages name it.
    #[serde(skip)]
    pub schema_file: Option<String>,
    /// The same load, unattended.
    pub command: Option<String>,
    /// The command that would put back what this load trims.
    #[serde(skip)]
    pub restore_command: Option<String>,
    /// The commands that would undo it, and retry its rejects.
    #[serde(skip)]
    pub undo_command: Option<String>,
    #[serde(skip)]
    pub retry_command: Option<String>,
    /// The command that would check a baseline.
    #[serde(skip)]
    pub diff_command: Option<String>,
    /// What there was to tell Slack, where it is set up.
    pub notification: Option<Notification>,
    /// What Publish would do to the table, in a sentence.
    #[serde(skip)]
    pub forecast: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// The Slack message about a load, and whether it went out.
#[derive(Debug, Clone, Serialize)]
pub struct Notification {
    pub text: String,
    pub sent: bool,
}

/// How far one step has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Done,
    /// Refused, failed or cancelled. It can be tried again.
    Stopped,
}

/// One step's statements and results.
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
    pub position: String,
    pub length: u64,
    pub kept: String,
    pub lost: String,
    /// The value as the stage holds it afterwards, with its length.
    pub after: Option<(u64, String)>,
}

impl Cut {
    pub fn of(trim: &Trimmed, position: String, text: &str) -> Self {
        let (kept, lost) = trim.unit.split(text, trim.limit);
        Self {
            column: trim.column.clone(),
            position,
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
            day: None,
            mode: None,
            key: Vec::new(),
            route: None,
            sources: Vec::new(),
            tables: Vec::new(),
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
            comparison: None,
            rows_to_undo: None,
            way_back: None,
            undo_command: None,
            retry_command: None,
            diff_command: None,
            trimmed: Vec::new(),
            findings: Vec::new(),
            suggestions: Vec::new(),
            rejects_file: None,
            advice: Vec::new(),
            widenings: Vec::new(),
            new_columns: Vec::new(),
            private_advice: Vec::new(),
            schema_file: None,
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

    /// The first thing that an operation's `prepare` can say: what is being written, and where.
    pub fn begin(&mut self, context: &Context, request: &LoadRequest, rules: &Rules) -> LoadId {
        let id = LoadId::new(
            jiff::Timestamp::now(),
            rules.table.summary.id,
            NameTag::random(),
        );
        self.load_id = Some(id.clone());
        self.table = rules.table.name().to_string();
        self.mode = Some(rules.kind);
        self.key = rules.key_names();
        self.command = Some(request.command(context, Some(rules)));
        self.restore_command = Some(context.command("restore", &id, []));
        self.undo_command = Some(context.command("undo", &id, []));
        self.retry_command = Some(context.command("retry", &id, []));
        id
    }

    /// Advises widening `column` so that it holds values of length `longest`.
    pub fn advise_widening(&mut self, table: &Table, column: &Column, longest: u64) {
        let statement = sql::dialect(table.engine).widen(table.name(), column, longest);
        self.advice.push(statement.into());
        self.widenings.push(Widening {
            column: column.name.clone(),
            longest,
        });
    }

    pub fn advise_adding(
        &mut self,
        table: &Table,
        name: &str,
        ty: &crate::model::schema::types::ColumnType,
    ) {
        let ty = table.engine.own_type(ty);
        let statement =
            String::from(sql::dialect(table.engine).add_column(table.name(), name, &ty));
        self.private_advice
            .extend(names::may_be_data(name).then(|| statement.clone()));
        self.advice.push(statement);
        self.new_columns.push(NewColumn {
            name: name.into(),
            ty: ty.to_string(),
        });
    }

    /// The columns that the table lacks, as far as their names may be passed on.
    pub fn shared_new_columns(&self) -> impl Iterator<Item = &NewColumn> {
        self.new_columns
            .iter()
            .filter(|column| !names::may_be_data(&column.name))
    }

    /// Where no column matches, the file may have no header, and its "names" be a row of values.
    pub fn has_no_names(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.code == Code::NoColumns)
    }

    /// The findings that stopped the load, were overruled or changed its rows, without any value.
    pub fn shared_findings(&self) -> Vec<SharedFinding> {
        let matters = |finding: &&Finding| match finding.code {
            code if self.has_no_names() => code == Code::NoColumns,
            Code::Collisions
            | Code::Rejected
            | Code::Nulled
            | Code::NulStripped
            | Code::Rounded
            | Code::SkippedDifferent
            | Code::SkippedOlder => true,
            _ => finding.refuses() || finding.allowed,
        };
        self.findings
            .iter()
            .filter(matters)
            .map(SharedFinding::of)
            .collect()
    }

    /// The error, without any value.
    pub fn shared_error(&self) -> Option<SharedFinding> {
        let error = self.error.as_ref()?;
        let mut shared = SharedFinding::of(&Finding::from_error(Severity::Refusal, error.clone()));
        if !self.unreadable.is_empty() {
            shared.message = format!("Cannot be read: {}", some_files(&self.unreadable));
        } else if error.kind() == ErrorKind::Refused && self.has_no_names() {
            return self.shared_findings().into_iter().next();
        }
        Some(shared)
    }

    /// What Publish is about to do, a sentence each, for the final confirmation of either face.
    pub fn consequences(&self) -> Vec<String> {
        let intent = match self.mode {
            Some(LoadKind::Load(mode)) => mode.meaning(),
            _ => "write to the table",
        };
        let forecast = self
            .forecast
            .clone()
            .unwrap_or_else(|| format!("Publish will {intent}"));
        let mut lines = vec![format!("{forecast}.")];
        for trim in &self.trimmed {
            let values = plural(trim.rows, "value");
            let limit = plural(trim.limit, trim.unit.noun());
            lines.push(format!(
                "{values} of {} will be stored shortened to {limit}.",
                trim.column
            ));
        }
        lines.extend(
            (self.rows.rejected > 0)
                .then(|| format!("{} will be set aside.", plural(self.rows.rejected, "row"))),
        );
        let overruled = self.findings.iter().filter(|finding| finding.allowed);
        lines.extend(overruled.map(|finding| format!("You have overruled {}.", finding.code)));
        lines.extend(self.way_back.iter().map(WayBack::sentence));
        lines
    }

    /// Every remedy of the error and of the findings, each once.
    pub fn remedies(&self) -> Vec<Remedy> {
        let hints = self
            .error
            .iter()
            .map(|error| &error.hint)
            .chain(self.findings.iter().map(|finding| &finding.hint));
        let mut remedies = Vec::new();
        for remedy in hints.flat_map(|hint| &hint.remedies) {
            if !remedies.contains(remedy) {
                remedies.push(remedy.clone());
            }
        }
        remedies
    }

    /// Whether there is nothing to ask about the next step: it has no statement, or is a diff's.
    pub fn next_needs_no_answer(&self) -> bool {
        let is_diff = self.mode == Some(LoadKind::Diff);
        let needs_none = |next: usize| next > 0 && (is_diff || self.steps[next].tasks.is_empty());
        self.error.is_none() && self.next().is_some_and(needs_none)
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
        if self.mode == Some(LoadKind::Restore) {
            "trimmed value"
        } else {
            "row"
        }
    }

    /// How to get back what a committed load has trimmed.
    pub fn how_to_restore(&self) -> Option<String> {
        let has_trimmed = self.outcome == Outcome::Committed && !self.trimmed.is_empty();
        let command = self.restore_command.as_ref().filter(|_| has_trimmed)?;
        Some(format!("Then, to put the whole values back: {command}"))
    }

    /// The commands that could follow a commit, a line each.
    pub fn ways_on(&self) -> Vec<String> {
        let retry = self
            .retry_command
            .as_ref()
            .filter(|_| self.rows.rejected > 0);
        let until = self.way_back.as_ref().and_then(|way_back| way_back.until);
        let undo = until.zip(self.undo_command.as_ref());
        let is_baseline = self.mode == Some(LoadKind::Baseline);
        let lines = [
            self.diff_command
                .as_ref()
                .filter(|_| is_baseline)
                .map(|command| format!("To check that the table has those rows: {command}")),
            self.undo_command
                .as_ref()
                .filter(|_| is_baseline)
                .map(|command| format!("To take it back: {command}")),
            retry.map(|command| format!("To load the rejected rows once they fit: {command}")),
            undo.map(|(until, command)| {
                format!("To undo it, until {} UTC: {command}", minute(until))
            }),
        ];
        lines
            .into_iter()
            .flatten()
            .filter(|_| self.outcome == Outcome::Committed)
            .collect()
    }

    /// The outcome in a sentence, which always says whether the table changed.
    pub fn conclusion(&self) -> String {
        let table = &self.table;
        let rows = self.rows;
        let is_foreseen = matches!(
            self.mode,
            Some(LoadKind::Repair | LoadKind::Undo | LoadKind::Baseline)
        );
        match self.outcome {
            Outcome::Planned
                if let Some(comparison) = self
                    .comparison
                    .as_ref()
                    .filter(|_| self.mode == Some(LoadKind::Diff)) =>
            {
                let verdict = if comparison.differs() {
                    "differs from"
                } else if rows.are_all_rejected() {
                    "could not be held against"
                } else {
                    "agrees with"
                };
                let unread = (rows.rejected > 0)
                    .then(|| format!(" {} could not be compared.", plural(rows.rejected, "row")));
                format!(
                    "{table} {verdict} the files: {}.{}",
                    comparison.sentence(),
                    unread.unwrap_or_default()
                )
            }
            Outcome::Planned
                if let Some(forecast) = self.forecast.as_ref().filter(|_| is_foreseen) =>
            {
                format!("{forecast}. Nothing has been changed.")
            }
            Outcome::RolledBack if self.mode == Some(LoadKind::Diff) => {
                format!("{table} was not compared.")
            }
            Outcome::Planned => {
                format!(
                    "Planned: {} for {table}. Nothing has been changed.",
                    plural(rows.read - rows.rejected - rows.skipped, self.counted())
                )
            }
            Outcome::Committed if self.mode == Some(LoadKind::Baseline) => format!(
                "Recorded {} as loaded into {table}, whose rows are unchanged.",
                plural(self.files, "file")
            ),
            Outcome::Committed => {
                format!(
                    "Committed to {table}: {}.",
                    rows.equation(self.mode.map_or("", LoadKind::word))
                )
            }
            Outcome::NothingToDo => format!("Nothing to do; {table} is unchanged."),
            Outcome::Refused => format!("Refused; {table} is unchanged."),
            Outcome::RolledBack => format!("Not loaded; {table} is unchanged."),
            Outcome::Unknown => format!("It is not known whether the load into {table} committed."),
        }
    }
}
