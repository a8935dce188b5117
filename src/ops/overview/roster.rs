//! The Overview's rows as the schema files and the ledger give them, before any table is checked.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::{Issue, Night, TableStatus, trims};
use crate::context::{Context, Job};
use crate::model::checks::window::minute;
use crate::model::error::{Code, Fix, Result, SchemaFileOf, Severity};
use crate::model::load::night::{self, LastRun};
use crate::model::load::run::{Outcome, Run, RunFilter};
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::text::{age, span};
use crate::ops::{failed_copies, runs};
use crate::pipeline::local_runs;
use crate::warehouse::runs::MAX_RUN_AGE;
use crate::warehouse::{Session, catalog};

/// A table without a schema file has a row for this long after its last run.
const MAX_AD_HOC_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The row for what concerns no one table.
const WAREHOUSE: &str = "(warehouse)";

/// The rows so far, by name.
struct Roster<'a> {
    session: &'a Session,
    /// The tables that exist, by their names without a schema.
    existing: HashMap<String, Vec<TableRef>>,
    rows: BTreeMap<String, TableStatus>,
}

impl Roster<'_> {
    /// The table that the server would take this name for, if it exists.
    async fn resolve(&self, named: &TableRef) -> Result<Option<TableRef>> {
        let candidates = self.existing.get(&named.name).into_iter().flatten();
        let mut candidates = candidates.filter(|table| table.could_be(named));
        Ok(match (candidates.next(), candidates.next()) {
            (Some(_), Some(_)) => catalog::find(self.session, named)
                .await?
                .map(|table| table.name().into()),
            (only, _) => only.cloned(),
        })
    }

    fn row(&mut self, name: &str) -> &mut TableStatus {
        self.rows
            .entry(name.to_owned())
            .or_insert_with(|| TableStatus {
                name: name.to_owned(),
                is_checked: true,
                ..TableStatus::default()
            })
    }

    async fn table_row(&mut self, named: &TableRef) -> Result<&mut TableStatus> {
        let table = self.resolve(named).await?.unwrap_or(named.clone());
        let row = self.row(&table.to_string());
        row.table = Some(table);
        Ok(row)
    }

    /// `runs` are newest first.
    async fn add_runs(&mut self, runs: Vec<Run>) -> Result<()> {
        let mut names: HashMap<String, Option<String>> = HashMap::new();
        for run in runs {
            if !names.contains_key(&run.table) {
                names.insert(run.table.clone(), self.row_of(&run).await?);
            }
            if let Some(name) = &names[&run.table] {
                self.row(name).runs.push(run);
            }
        }
        self.rows
            .values_mut()
            .for_each(|row| row.runs.truncate(runs::RECENT_RUNS));
        Ok(())
    }

    /// The name of the row for a table whose newest run this is. A mistyped name gets none, and
    /// nor does a schema file that has been mended since.
    async fn row_of(&mut self, run: &Run) -> Result<Option<String>> {
        let (Ok(named), Some(_)) = (run.table.parse::<TableRef>(), &run.command) else {
            let is_its = |row: &&TableStatus| row.broken_file.as_ref() == Some(&run.table);
            return Ok(self.rows.values().find(is_its).map(|row| row.name.clone()));
        };
        let found = self.resolve(&named).await?;
        let name = found.as_ref().unwrap_or(&named).to_string();
        let is_recent = run.ended_at > Timestamp::now() - MAX_AD_HOC_AGE;
        let is_wanted = self.rows.contains_key(&name)
            || run.outcome == Outcome::Unknown
            || (found.is_some() && is_recent);
        if is_wanted {
            self.table_row(&named).await?;
        }
        Ok(is_wanted.then_some(name))
    }

    /// The latest failure for each table, since a job that retries fails many times alike.
    async fn add_failed_copies(&mut self) -> Result<()> {
        let Some(mut failures) = failed_copies::recent(self.session).await? else {
            return Ok(());
        };
        let mut tables = std::collections::HashSet::new();
        failures
            .list
            .retain(|copy| tables.insert(copy.table.clone()));
        for copy in failures.list {
            let table: Option<TableRef> = copy.table.parse().ok();
            let fix = copy
                .data()
                .zip(table.clone())
                .map(|(source, table)| Fix::Lengths { source, table });
            let sentence = format!("A COPY into {} failed at {}", copy.table, copy.started_at);
            let row = match &table {
                Some(table) => self.table_row(table).await?,
                None => self.row(WAREHOUSE),
            };
            row.issues.push(Issue::new(
                Severity::Refusal,
                sentence,
                copy.error.sentence(),
                fix,
            ));
        }
        if let Some(caveat) = failures.caveat {
            let sentence = "There may be failed COPYs that are not shown".into();
            self.row(WAREHOUSE)
                .issues
                .push(Issue::new(Severity::Note, sentence, caveat, None));
        }
        Ok(())
    }
}

pub async fn read(
    context: &Context,
    specs: Vec<(String, Result<TableSpec>)>,
    job: &Job,
) -> Result<Night> {
    let read_at = Timestamp::now();
    let session = &runs::connect(context, job).await?;
    let mut roster = Roster {
        session,
        existing: HashMap::new(),
        rows: BTreeMap::new(),
    };
    for table in catalog::tables(session).await? {
        roster
            .existing
            .entry(table.name.name.clone())
            .or_default()
            .push((&table.name).into());
    }

    let mut loaded_by_us = HashMap::new();
    for (file, spec) in specs {
        match spec {
            Ok(spec) => {
                let row = roster.table_row(&spec.table).await?;
                row.has_schema_file = true;
                row.is_checked = false;
                if spec.source.is_some() && spec.loaded_by.is_none() {
                    loaded_by_us.insert(
                        row.name.clone(),
                        spec.dated.is_some() || spec.complete.is_some(),
                    );
                }
            }
            Err(failure) => {
                let fix = Fix::SchemaFile(SchemaFileOf::Path(file.clone()));
                let row = match context.settings.schemas.table_of(&file) {
                    Some(table) => roster.table_row(&table).await?,
                    None => roster.row(&file),
                };
                row.has_schema_file = true;
                row.issues
                    .push(Issue::unchecked(&file, &failure, Some(fix)));
                row.broken_file = Some(file);
            }
        }
    }

    let filter = RunFilter {
        since: Some(read_at - MAX_RUN_AGE),
        per_table: runs::RECENT_RUNS,
        ..RunFilter::default()
    };
    match runs::read(context, session, &filter).await {
        Err(failure)
            if [Code::LedgerPermission, Code::PermissionDenied].contains(&failure.code) =>
        {
            let sentence = "The runs are not shown, since the ledger cannot be read".into();
            roster.row(WAREHOUSE).issues.push(Issue::new(
                Severity::Warning,
                sentence,
                failure.code.way_forward(),
                None,
            ));
        }
        runs => roster.add_runs(runs?).await?,
    }
    for (table, loads) in trims::lossy_loads(context, session).await? {
        if let Some(table) = roster.resolve(&table.parse()?).await? {
            let row = roster.table_row(&table).await?;
            row.lossy_loads = loads;
            row.is_checked = row.broken_file.is_some();
        }
    }

    let last_run = LastRun::of(roster.rows.values().map(|row| &row.runs[..]));
    let newest = roster
        .rows
        .values()
        .filter_map(|row| Some(row.runs.first()?.ended_at))
        .max();
    let cut_off = local_runs::list(context);
    for row in roster.rows.values_mut().filter(|row| row.table.is_some()) {
        // While the schema file is broken, mending it is the only fix.
        row.issues
            .extend(failure(row).filter(|_| row.broken_file.is_none()));
        if let Some(run) = night::open_failure(&row.runs) {
            row.new_columns.clone_from(&run.new_columns);
        }
        row.issues.extend(unheard_commit(row, &cut_off));
        if let Some((&is_dated, newest)) = loaded_by_us.get(&row.name).zip(newest) {
            row.issues.extend(overdue(row, is_dated, newest));
        }
    }
    roster.add_failed_copies().await?;
    let mut tables: Vec<TableStatus> = roster.rows.into_values().collect();
    tables
        .iter_mut()
        .for_each(|row| row.issues.sort_by_key(|issue| issue.severity));
    Ok(Night {
        tables,
        last_run,
        read_at,
    })
}

fn failure(row: &TableStatus) -> Option<Issue> {
    let run = night::open_failure(&row.runs)?;
    let name = &row.name;
    let id = run.load_id.clone();
    // To be sure of a rollback can take the table's lock, which waits for a key press.
    if run.outcome == Outcome::Unknown {
        let sentence = format!("The outcome of a load into {name} is not known");
        let detail = format!("Load {id} began to publish, and has not said how it went.");
        return Some(Issue::new(
            Severity::Refusal,
            sentence,
            detail,
            Some(Fix::Outcome(id)),
        ));
    }
    let sentence = format!(
        "{name}: {} {}: {}",
        run.operation,
        run.outcome.label(),
        run.cause()
    );
    let detail = format!("Run by {} at {} UTC.", run.operator, minute(run.started_at));
    Some(Issue::new(
        Severity::Refusal,
        sentence,
        detail,
        Some(Fix::Reopen(id)),
    ))
}

fn unheard_commit(row: &TableStatus, cut_off: &[Run]) -> Option<Issue> {
    let was_cut_off = |run: &&Run| {
        cut_off
            .iter()
            .any(|own| own.load_id == run.load_id && own.outcome == Outcome::Unknown)
    };
    let id = &row
        .runs
        .iter()
        .filter(|run| run.commit.is_some())
        .find(was_cut_off)?
        .load_id;
    let sentence = format!("A load into {} was cut off, and did commit", row.name);
    Some(Issue::new(
        Severity::Note,
        sentence,
        format!("Load {id} is in the ledger."),
        Some(Fix::Outcome(id.clone())),
    ))
}

fn overdue(row: &TableStatus, is_dated: bool, newest: Timestamp) -> Option<Issue> {
    let now = Timestamp::now();
    let (last, interval) = night::overdue(&row.runs, is_dated, newest, now)?;
    let sentence = format!("{} was due, and did not run", row.name);
    let detail = format!(
        "Its last run was {} ago, and it usually runs within {}. Check the scheduler.",
        age(Some(last), now),
        span(interval.as_secs().unsigned_abs())
    );
    let fix = row.table.clone().map(|table| Fix::Load {
        table,
        source: None,
    });
    Some(Issue::new(Severity::Warning, sentence, detail, fix))
}
