//! Every attempt to write: the ledger's commits, its other runs, and those still kept on this
//! machine.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::context::{Context, Job};
use crate::model::checks::window::minute;
use crate::model::error::Error;
use crate::model::error::{Code, Result};
use crate::model::load::ledger::LoadFilter;
use crate::model::load::load_id::LoadId;
use crate::model::load::run::{Run, RunFilter};
use crate::model::schema::names::TableRef;
use crate::pipeline::commit_status::{self, CommitStatus};
use crate::pipeline::{local_runs, recording};
use crate::warehouse::{Purpose, Session, catalog};

/// The most that is read of one table.
pub const MAX_RUNS: usize = 5_000;
/// Those that say how a table stands: two weeks of nights.
pub const RECENT_RUNS: usize = 14;

/// Newest first. A load that stopped and was tried again is listed once, as it last stood.
pub async fn read(context: &Context, session: &Session, filter: &RunFilter) -> Result<Vec<Run>> {
    let ledger = context.ledger(session);
    let commits = ledger
        .loads(LoadFilter::Runs(filter), i32::MAX as usize)
        .await?;
    let mut runs: Vec<Run> = commits.into_iter().filter_map(Run::of_commit).collect();
    let mut others = ledger.runs(filter).await?;
    others.extend(
        local_runs::list(context)
            .into_iter()
            .filter(|run| filter.admits(run)),
    );
    others.sort_by_key(|run| std::cmp::Reverse(run.ended_at));
    for whole in others.iter().filter(|run| !run.new_columns.is_empty()) {
        if let Some(commit) = runs
            .iter_mut()
            .find(|commit| commit.load_id == whole.load_id)
        {
            commit.new_columns.clone_from(&whole.new_columns);
        }
    }
    runs.extend(others);

    let mut seen = HashSet::new();
    runs.retain(|run| seen.insert(run.load_id.to_string()));
    runs.sort_by_key(|run| std::cmp::Reverse(run.ended_at));
    let mut counts: HashMap<String, usize> = HashMap::new();
    runs.retain(|run| {
        let count = counts.entry(run.table.clone()).or_default();
        *count += 1;
        *count <= filter.per_table
    });
    Ok(runs)
}

/// Where the ledger is out of reach, the error tells of the runs that this machine has kept.
pub async fn connect(context: &Context, job: &Job) -> Result<Session> {
    const MAX_SHOWN: usize = 20;
    let with_kept_runs = |failure: Error| {
        let kept = local_runs::list(context);
        let heading = format!(
            "On record only on this machine: {}",
            crate::model::text::plural(kept.len(), "run")
        );
        let line = |run: &Run| {
            format!(
                "  {}  {}  {}: {}",
                minute(run.started_at),
                run.table,
                run.outcome.label(),
                run.cause()
            )
        };
        let lines = kept.iter().rev().take(MAX_SHOWN).map(line);
        failure.examples(
            (!kept.is_empty())
                .then_some(heading)
                .into_iter()
                .chain(lines),
        )
    };
    context
        .connect(Purpose::Read, job)
        .await
        .map_err(with_kept_runs)
}

/// The latest `most` runs, after sending the ledger those that it lacks.
pub async fn list(
    context: &Context,
    table: Option<&TableRef>,
    since: Option<Timestamp>,
    most: usize,
    job: &Job,
) -> Result<Vec<Run>> {
    job.doing("Reading the ledger");
    let session = connect(context, job).await?;
    // Whoever may only read still sees this machine's runs.
    _ = recording::send(context, None, job).await;
    latest(context, &session, table, since, most).await
}

/// The latest `most` runs, of one table or of all.
pub async fn latest(
    context: &Context,
    session: &Session,
    table: Option<&TableRef>,
    since: Option<Timestamp>,
    most: usize,
) -> Result<Vec<Run>> {
    let mut tables = Vec::new();
    if let Some(table) = table {
        // A run that never found its table knows it only as it was named.
        let found = catalog::find(session, table).await?;
        tables.extend(found.map(|found| found.name().to_string()));
        let bare = TableRef {
            schema: None,
            ..table.clone()
        };
        tables.extend([table.to_string(), bare.to_string()]);
    }
    let filter = RunFilter {
        tables,
        since,
        load_id: None,
        per_table: most,
    };
    let mut runs = read(context, session, &filter).await?;
    runs.truncate(most);
    Ok(runs)
}

/// What became of a load and, if it did not commit, its record.
pub async fn outcome(
    context: &Context,
    id: &LoadId,
    job: &Job,
) -> Result<(CommitStatus, Option<Run>)> {
    let status = commit_status::find(context, id, job).await;
    if !matches!(&status, Ok(CommitStatus::RolledBack))
        && status
            .as_ref()
            .err()
            .is_none_or(|failure| failure.code != Code::LoadId)
    {
        return Ok((status?, None));
    }
    let session = context.connect(Purpose::Read, job).await?;
    let filter = RunFilter {
        load_id: Some(id.clone()),
        per_table: 1,
        ..RunFilter::default()
    };
    // The answer to "did it commit?" stands without the record.
    let run = read(context, &session, &filter)
        .await
        .unwrap_or_default()
        .pop();
    match (status, run) {
        // Its table has been dropped since, but the run said itself how it ended.
        (Err(_), Some(run)) if run.outcome != crate::model::load::run::Outcome::Unknown => {
            Ok((CommitStatus::RolledBack, Some(run)))
        }
        (status, run) => Ok((status?, run.map(commit_status::rolled_back))),
    }
}
