//! `check`: every question that can be asked of a table from its schema file. It only reads.

pub mod calendar;
mod changes;
mod counting;
mod digest;
pub(super) mod freshness;
pub mod holidays;
pub mod metrics;
mod partitions;
pub mod period_files;
mod rows;

use std::collections::BTreeSet;

use serde::Serialize;

use super::runs;
use super::tables::{Description, describe_to_judge};
use crate::context::{Context, Job};
use crate::model::checks::window::Window;
use crate::model::checks::window::minute;
use crate::model::error::{Code, Error, ErrorKind, Remedy, Result};
use crate::model::load::night;
use crate::model::load::run::Outcome;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;
use crate::model::source::location::Location;
use crate::model::source::selection::Days;
use crate::model::source::selection::Exclusion;
use crate::model::text::{flag_with, plural, shell_word};
use crate::warehouse::Purpose;

pub use self::digest::{Occasion, announce, webhook};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The check itself could not be made.
    Error,
    Failed,
    Warning,
    Ok,
    /// There was nothing to hold the table to, or not everything could be looked at.
    Skipped,
}

impl Status {
    pub fn mark(self) -> &'static str {
        ["?", "✗", "!", "✓", "·"][self as usize]
    }
}

/// One question about one table, with its answer.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub table: String,
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    /// Commands that would put it right, or SQL that shows the rows.
    pub fix: Vec<String>,
    #[serde(skip)]
    pub failure: Option<Error>,
    /// It is skipped although there is something to hold the table to.
    #[serde(skip)]
    pub is_unproved: bool,
    /// All that is wrong is that rows are lacking, which a failed load or a gap would explain.
    #[serde(skip)]
    pub only_lacks_rows: bool,
    /// The days whose folders differ from the table, if all that differ are dated.
    #[serde(skip)]
    pub days: Option<Days>,
    /// The files that it could not read.
    #[serde(skip)]
    pub unreadable: Vec<Location>,
}

impl Check {
    /// Whether it would wake somebody.
    pub fn is_broken(&self) -> bool {
        self.status <= Status::Failed
    }

    /// Whether there is anything to tell of it.
    pub fn is_finding(&self) -> bool {
        self.status < Status::Ok || self.is_unproved
    }
}

/// The result of `check`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Checks {
    pub checks: Vec<Check>,
    #[serde(flatten)]
    pub window: Window,
}

impl Checks {
    pub fn count(&self, status: Status) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == status)
            .count()
    }

    pub fn summary(&self) -> String {
        let counts = [
            (Status::Failed, "failed"),
            (Status::Error, "could not be made"),
            (Status::Warning, "warned"),
        ];
        let counts = counts
            .into_iter()
            .filter(|(status, _)| self.count(*status) > 0);
        let bad: Vec<String> = counts
            .map(|(status, word)| format!("{} {word}", self.count(status)))
            .collect();
        let made = plural(self.checks.len() - self.count(Status::Skipped), "check");
        let unproved = self.checks.iter().filter(|check| check.is_unproved).count();
        let summary = match bad.is_empty() {
            true if self.count(Status::Ok) + unproved == 0 => {
                "nothing was checked, since no schema file says what to expect".into()
            }
            true => format!("{made} passed"),
            false => format!("of {made}, {}", bad.join(", ")),
        };
        if unproved == 0 {
            summary
        } else {
            format!("{summary}; {unproved} could not look at everything")
        }
    }

    /// Only being interrupted stops the other checks.
    fn note(&mut self, table: String, name: &'static str, outcome: Result<Answer>) -> Result<()> {
        let result = outcome
            .as_ref()
            .map(|answer| answer.status)
            .map_err(|error| error.code.word());
        tracing::debug!(table, check = name, ?result, "made a check");
        self.checks.push(match outcome {
            Ok(Answer {
                status,
                message,
                fix,
                is_unproved,
                only_lacks_rows,
                days,
                unreadable,
                awaits_files: _,
            }) => Check {
                table,
                name,
                status,
                message,
                fix,
                failure: None,
                is_unproved,
                only_lacks_rows,
                days,
                unreadable,
            },
            Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
            Err(mut failure) => {
                failure.hint.restrict(Remedy::suits_any_command);
                let message = failure.to_string();
                let fix = vec![failure.way_forward()];
                Check {
                    table,
                    name,
                    status: Status::Error,
                    message,
                    fix,
                    failure: Some(failure),
                    is_unproved: false,
                    only_lacks_rows: false,
                    days: None,
                    unreadable: Vec::new(),
                }
            }
        });
        Ok(())
    }
}

struct Answer {
    status: Status,
    message: String,
    fix: Vec<String>,
    is_unproved: bool,
    only_lacks_rows: bool,
    days: Option<Days>,
    unreadable: Vec<Location>,
    /// Rows are lacking, and are excused because their files may be in flight.
    awaits_files: bool,
}

impl Answer {
    /// Nothing is known to be wrong, and `message` says what was not looked at.
    fn unproved(message: impl Into<String>) -> Self {
        Self {
            is_unproved: true,
            ..Self::new(Status::Skipped, message)
        }
    }

    fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            fix: Vec::new(),
            is_unproved: false,
            only_lacks_rows: false,
            days: None,
            unreadable: Vec::new(),
            awaits_files: false,
        }
    }

    fn fixed_by(self, fix: impl IntoIterator<Item = String>) -> Self {
        Self {
            fix: fix.into_iter().collect(),
            ..self
        }
    }
}

/// One table being checked. Each question opens a session of its own, since some read files for
/// long.
struct Subject<'a> {
    context: &'a Context,
    described: &'a Description,
    table: &'a Table,
    spec: Option<&'a TableSpec>,
    window: Window,
    job: &'a Job,
}

impl Subject<'_> {
    fn command<const N: usize>(&self, verb: &str, flags: [&str; N]) -> String {
        self.context
            .command(verb, self.table.name(), flags.map(String::from))
    }

    /// Nothing is in flight to a table whose load has failed.
    async fn unless_load_failed(&self, answer: Result<Answer>) -> Result<Answer> {
        let answer = answer?;
        if !answer.awaits_files || answer.status == Status::Failed {
            return Ok(answer);
        }
        let table = self.table.name().into();
        let session = self.session().await?;
        // Whoever may not read the ledger is still told that the rows are lacking.
        let runs = runs::latest(
            self.context,
            &session,
            Some(&table),
            None,
            runs::RECENT_RUNS,
        )
        .await
        .unwrap_or_default();
        let failed = night::failed_load(&runs).filter(|run| run.outcome != Outcome::Unknown);
        let Some(run) = failed else {
            return Ok(answer);
        };
        let message = format!(
            "{}; but nothing is on its way (load {} at {}: {})",
            answer.message,
            run.outcome.label(),
            minute(run.started_at),
            run.cause()
        );
        Ok(Answer {
            unreadable: answer.unreadable,
            ..Answer::new(Status::Failed, message).fixed_by(run.command.clone())
        })
    }
}

/// Without `tables`, all that have a schema file.
pub async fn check(
    context: &Context,
    tables: &[TableRef],
    window: Window,
    job: &Job,
) -> Result<Checks> {
    let mut checks = Checks {
        window,
        ..Checks::default()
    };
    let mut tables = tables.to_vec();
    if tables.is_empty() {
        for (file, spec) in context.settings.schemas.each()? {
            match spec {
                Ok(spec) => tables.push(spec.table),
                Err(failure) => checks.note(file, "schema-file", Err(failure))?,
            }
        }
        if tables.is_empty() && checks.checks.is_empty() {
            return Err(Error::new(
                Code::Usage,
                "there are no schema files, so there is nothing to check",
            )
            .hint("Name a table, or run this where dunnage.yaml and its schemas folder are."));
        }
    }
    for named in &tables {
        job.doing(format!("Checking {named}"));
        let described =
            match describe_to_judge(context, &context.connect(Purpose::Read, job).await?, named)
                .await
            {
                Ok(described) => described,
                Err(failure) => {
                    checks.note(named.to_string(), "table", Err(failure))?;
                    continue;
                }
            };
        let table = &described.table;
        let spec = described.spec.as_ref();
        let subject = Subject {
            context,
            described: &described,
            table,
            spec,
            window,
            job,
        };
        let first = checks.checks.len();
        let mut note = |name: &'static str, outcome: Result<Answer>| {
            checks.note(table.name().to_string(), name, outcome)
        };
        note("schema-drift", Ok(subject.drift()))?;
        note("freshness", subject.freshness().await)?;
        let mut excused = false;
        let gaps = subject.gaps(&mut excused).await;
        note("completeness", subject.completeness(excused).await)?;
        let partitions = subject.partitions(excused).await;
        note("partitions", subject.unless_load_failed(partitions).await)?;
        note("gaps", subject.unless_load_failed(gaps).await)?;
        note("duplicate-keys", subject.duplicate_keys().await)?;
        note("accepted-values", subject.accepted_values().await)?;
        leave_out_unreadable(&mut checks.checks[first..]);
    }
    Ok(checks)
}

/// A load or a replay that is proposed must not stop at a file that the check could not read.
fn leave_out_unreadable(checks: &mut [Check]) {
    let files: BTreeSet<Location> = checks
        .iter()
        .flat_map(|check| check.unreadable.clone())
        .collect();
    let exclusions = files.iter().filter_map(Exclusion::of);
    let words = exclusions.flat_map(|exclusion| flag_with("--exclude", exclusion.to_string()));
    let flags: String = words
        .map(|word| format!(" {}", shell_word(&word)))
        .collect();
    let writes =
        |fix: &&mut String| fix.starts_with("dunnage load ") || fix.starts_with("dunnage replay ");
    checks
        .iter_mut()
        .flat_map(|check| &mut check.fix)
        .filter(writes)
        .for_each(|fix| *fix += &flags);
}

/// The checks that the Overview does not make in its own way, for all time. `is_excused` says that
/// the only IDs missing are accepted ones.
pub(super) async fn of_rows(
    context: &Context,
    described: &Description,
    is_excused: bool,
    job: &Job,
) -> Result<Vec<Check>> {
    let table = &described.table;
    let subject = Subject {
        context,
        described,
        table,
        spec: described.spec.as_ref(),
        window: Window::default(),
        job,
    };
    let mut checks = Checks::default();
    let mut note = |name: &'static str, outcome: Result<Answer>| {
        checks.note(table.name().to_string(), name, outcome)
    };
    note("partitions", subject.partitions(is_excused).await)?;
    note("completeness", subject.completeness(is_excused).await)?;
    note("duplicate-keys", subject.duplicate_keys().await)?;
    note("accepted-values", subject.accepted_values().await)?;
    Ok(checks.checks)
}
