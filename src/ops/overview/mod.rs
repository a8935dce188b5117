//! The night at a glance: for each table its recent runs, and what is wrong with it. It only reads,
//! and not much.

mod roster;
mod table;
mod trims;
mod waiting;

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use futures_util::future::join_all;
use jiff::Timestamp;

use super::alter_script::Alterations;
use crate::context::{Context, Job};
use crate::model::error::SchemaFileOf;
use crate::model::error::{Code, Error, Fix, Result, Severity};
use crate::model::load::ledger::LoadRecord;
use crate::model::load::night::LastRun;
use crate::model::load::run::Run;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::NewColumn;
use crate::model::schema::table::Widening;
use crate::model::source::location::Location;
use crate::warehouse::Purpose;

/// Tables checked at once. Each holds one connection, and a second for a moment.
const WORKERS: usize = 4;

/// One thing that is wrong with a table, and where to go about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub severity: Severity,
    /// It holds no value from the data.
    pub sentence: String,
    /// It may quote a server or a parser.
    pub detail: String,
    pub fix: Option<Fix>,
    /// What else follows from the same cause, and would go with it.
    pub symptoms: Vec<String>,
}

impl Issue {
    fn new(
        severity: Severity,
        sentence: String,
        detail: impl Into<String>,
        fix: Option<Fix>,
    ) -> Self {
        Self {
            severity,
            sentence,
            detail: detail.into(),
            fix,
            symptoms: Vec::new(),
        }
    }

    /// Something could not be looked at. Where the schema file is at fault, `schema_file` is the
    /// fix.
    fn unchecked(subject: &str, failure: &Error, schema_file: Option<Fix>) -> Self {
        let is_stated_wrongly = matches!(
            failure.code,
            Code::Config
                | Code::NotFound
                | Code::NoSuchBucket
                | Code::Source
                | Code::NoSuchTable
                | Code::NoSuchColumn
                | Code::NoId
                | Code::NoTime
                | Code::ManyRanges
                | Code::TableFormat
                | Code::UnclearFiles
        );
        let is_a_file = matches!(
            failure.code,
            Code::UnreadableFile | Code::Archived | Code::FileLacksColumn
        );
        let fix = match schema_file {
            // The load names every such file, and offers to leave them out.
            Some(Fix::SchemaFile(SchemaFileOf::Table(table))) if is_a_file => Some(Fix::Load {
                table,
                source: None,
            }),
            fix => fix.filter(|_| is_stated_wrongly),
        };
        let advice = match failure.hint.text.as_str() {
            "" => failure.code.way_forward(),
            text => text,
        };
        Self::new(
            Severity::Refusal,
            format!("{subject} could not be checked"),
            format!("{}. {advice}", failure.message),
            fix,
        )
    }

    fn explains(&mut self, symptom: Self) {
        self.severity = self.severity.min(symptom.severity);
        self.symptoms.push(symptom.sentence);
        self.symptoms.extend(symptom.symptoms);
    }
}

/// One row of the Overview.
#[derive(Debug, Clone, Default)]
pub struct TableStatus {
    /// The table's, or else that of a broken schema file or of the warehouse's own part.
    pub name: String,
    pub table: Option<TableRef>,
    pub has_schema_file: bool,
    /// Newest first.
    pub runs: Vec<Run>,
    /// Worst first. Until `is_checked`, only what the runs say.
    pub issues: Vec<Issue>,
    pub is_checked: bool,
    pub newest_row: Option<Timestamp>,
    /// The recent loads whose trims or rejects no replace has done away with, newest first.
    pub lossy_loads: Vec<LoadRecord>,
    pub widenings: Vec<Widening>,
    pub new_columns: Vec<NewColumn>,
    /// Its schema file as messages name it, if that cannot be read.
    pub broken_file: Option<String>,
    /// The folder that holds the files that have not been loaded.
    pub waiting: Option<Location>,
}

impl TableStatus {
    pub fn worst(&self) -> Option<Severity> {
        self.issues.iter().map(|issue| issue.severity).min()
    }

    pub fn open_rejects(&self) -> u64 {
        self.lossy_loads.iter().map(LoadRecord::open_rejects).sum()
    }

    pub fn open_trims(&self) -> u64 {
        self.lossy_loads
            .iter()
            .flat_map(LoadRecord::unrestored)
            .map(|trim| trim.rows)
            .sum()
    }

    pub fn alterations(&self) -> Option<Alterations> {
        let table = self
            .table
            .clone()
            .filter(|_| !(self.widenings.is_empty() && self.new_columns.is_empty()))?;
        Some(Alterations {
            table,
            widenings: self.widenings.clone(),
            new_columns: self.new_columns.clone(),
        })
    }
}

/// Every row as the ledger alone gives it.
#[derive(Debug, Clone, Default)]
pub struct Night {
    pub tables: Vec<TableStatus>,
    pub last_run: LastRun,
    pub read_at: Timestamp,
}

/// What the Overview has learned. The night comes first, and then each table as it is checked.
#[derive(Debug, Clone)]
pub enum Update {
    Night(Night),
    Table(Box<TableStatus>),
}

/// Which tables to look at, and how hard.
#[derive(Debug, Clone, Default)]
pub struct OverviewRequest {
    /// Without one, all.
    pub only: Option<TableRef>,
    /// Those to scan however large they are.
    pub scanned: Vec<TableRef>,
}

pub async fn read(
    context: &Context,
    request: &OverviewRequest,
    job: &Job,
    tell: impl Fn(Update) + Sync,
) -> Result<()> {
    let specs = context.settings.schemas.each()?;
    if specs.is_empty() && context.endpoint().is_err() {
        tell(Update::Night(Night {
            read_at: Timestamp::now(),
            ..Night::default()
        }));
        return Ok(());
    }
    job.doing("Reading the ledger");
    let mut night = roster::read(context, specs, job).await?;
    if let Some(only) = &request.only {
        night.tables.retain(|status| {
            status
                .table
                .as_ref()
                .is_some_and(|table| table.could_be(only))
        });
    }
    tell(Update::Night(night.clone()));

    let mut unchecked = night.tables;
    unchecked.retain(|status| !status.is_checked);
    // Whoever is looking wants to hear of the failing tables first.
    unchecked.sort_by_key(|status| status.issues.is_empty());
    let next = AtomicUsize::new(0);
    let mut workers = Vec::new();
    for _ in 0..WORKERS.min(unchecked.len()) {
        workers.push(check_each(context, &unchecked, &next, request, job, &tell).boxed());
    }
    // Every worker is heard out, so that each cancels its own statement.
    join_all(workers).await.into_iter().collect()
}

/// Takes table after table from the queue, whose head is at `next`.
async fn check_each(
    context: &Context,
    queue: &[TableStatus],
    next: &AtomicUsize,
    request: &OverviewRequest,
    job: &Job,
    tell: &(dyn Fn(Update) + Sync),
) -> Result<()> {
    let session = context.connect(Purpose::Read, job).await?;
    while let Some(status) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
        job.doing(format!("Checking {}", status.name));
        let checked = table::check(context, &session, status.clone(), request, job).await?;
        tell(Update::Table(Box::new(checked)));
    }
    Ok(())
}

/// The same, for those who want it all at once.
pub async fn read_whole(context: &Context, request: &OverviewRequest, job: &Job) -> Result<Night> {
    let whole = std::sync::Mutex::new(Night::default());
    read(context, request, job, |update| {
        let mut night = whole
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        night.take_in(update);
    })
    .await?;
    Ok(whole
        .into_inner()
        .unwrap_or_else(std::sync::PoisonError::into_inner))
}

impl Night {
    /// Keeps the rows worst first. While a table is checked again, its last result stays, unless it
    /// has run since.
    pub fn take_in(&mut self, update: Update) {
        match update {
            Update::Night(mut night) => {
                let last_run = |status: &TableStatus| status.runs.first().map(|run| run.ended_at);
                for status in night.tables.iter_mut().filter(|status| !status.is_checked) {
                    let earlier = self
                        .tables
                        .iter_mut()
                        .find(|earlier| earlier.name == status.name);
                    if let Some(earlier) =
                        earlier.filter(|earlier| last_run(earlier) == last_run(status))
                    {
                        std::mem::swap(status, earlier);
                    }
                }
                *self = night;
            }
            Update::Table(checked) => {
                if let Some(status) = self
                    .tables
                    .iter_mut()
                    .find(|status| status.name == checked.name)
                {
                    *status = *checked;
                }
            }
        }
        let rank = |status: &TableStatus| {
            let is_failing = crate::model::load::night::open_failure(&status.runs).is_some();
            (status.worst().is_none(), status.worst(), !is_failing)
        };
        self.tables
            .sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name)));
    }
}
