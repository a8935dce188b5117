//! A whole shift as Markdown: what failed and why, what was done, and what remains.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{block, causes, code, open_issues, section};
use crate::context::{Context, Job};
use crate::model::checks::window::minute;
use crate::model::error::{Result, Severity};
use crate::model::load::night::{self, LastRun};
use crate::model::load::run::Run;
use crate::model::text::plural;
use crate::ops::alter_script::{self, Alterations};
use crate::ops::overview::{self, OverviewRequest, TableStatus};
use crate::ops::runs::{self, MAX_RUNS};

pub async fn shift(context: &Context, since: Timestamp, job: &Job) -> Result<String> {
    let runs = runs::list(context, None, Some(since), MAX_RUNS, job).await?;
    let night = overview::read_whole(context, &OverviewRequest::default(), job).await?;
    let mut counts = LastRun::default();
    let mut by_table: BTreeMap<&str, Vec<Run>> = BTreeMap::new();
    for run in &runs {
        counts.add(run.outcome);
        by_table.entry(&run.table).or_default().push(run.clone());
    }
    let cut = if runs.len() == MAX_RUNS {
        " Earlier runs are left out."
    } else {
        ""
    };
    let place = context
        .settings
        .env
        .clone()
        .or(context.warehouse_name())
        .unwrap_or_default();
    let mut text = format!(
        "# Handover: {}\n\nFrom {} to {} UTC: {}.{cut}\n",
        code(&place),
        minute(since),
        minute(night.read_at),
        counts.sentence().unwrap_or("nothing ran".into())
    );
    let failures = by_table
        .values()
        .filter_map(|runs| what_failed(runs, &night));
    text += &section("What failed, and why", failures.collect(), "Nothing.");
    text += &section(
        "What was done",
        what_was_done(&by_table),
        "Nothing was loaded.",
    );
    text += &section(
        "What remains",
        night.tables.iter().flat_map(what_remains).collect(),
        "Nothing that dunnage can see.",
    );

    let alterations: Vec<Alterations> = night
        .tables
        .iter()
        .filter_map(TableStatus::alterations)
        .collect();
    if !alterations.is_empty() {
        let script = alter_script::write(context, &alterations, job).await?;
        let lines: Vec<String> = script.lines().map(String::from).collect();
        text += &format!("\n## The lasting fix\n\n{}", block("sql", &lines));
    }
    Ok(text)
}

/// A job that retries fails many times alike, so each cause is told once.
fn what_failed(runs: &[Run], night: &overview::Night) -> Option<String> {
    let failures: Vec<&Run> = runs.iter().filter(|run| run.outcome.is_failure()).collect();
    let open = night::open_failure(runs);
    let last = open.or(failures.first().copied())?;
    let times = if failures.len() > 1 {
        format!(" {}, last", plural(failures.len(), "time"))
    } else {
        String::new()
    };
    // A schema file that gave no load has no later run of its own, and is mended once it can be
    // read.
    let is_broken = || {
        night
            .tables
            .iter()
            .flat_map(|status| &status.runs)
            .any(|run| run.table == last.table)
    };
    let state = match (&last.command, open) {
        (None, _) if !is_broken() => "It has been mended since.",
        (_, Some(_)) => "**Still failing.**",
        (_, None) => "A later run went through.",
    };
    let mut text = format!(
        "{}: {} {}{times} at {}. {}",
        code(&last.table),
        last.operation,
        last.outcome.label(),
        minute(last.started_at),
        state
    );
    let mut told = Vec::new();
    for cause in failures.iter().flat_map(|run| run.causes()) {
        if !told.contains(&cause) {
            text += &format!("\n  - {} ({})", code(&cause.message), code(&cause.code));
            told.push(cause);
        }
    }
    text.extend(
        last.command
            .iter()
            .filter(|_| open.is_some())
            .map(|it| format!("\n  - Its command: {}", code(it))),
    );
    Some(text)
}

/// Each load that needed a person or changed its rows, and then the others together.
fn what_was_done(by_table: &BTreeMap<&str, Vec<Run>>) -> Vec<String> {
    let mut points = Vec::new();
    let mut plain: BTreeMap<&str, u64> = BTreeMap::new();
    for runs in by_table.values() {
        let mut follows_failure = false;
        for run in runs.iter().rev() {
            if let Some(load) = &run.commit {
                let causes = causes(load);
                if causes.is_empty() && !follows_failure {
                    *plain.entry(&load.table).or_default() += load.rows.loaded;
                } else {
                    let causes: String = causes.iter().map(|it| format!("\n  - {it}")).collect();
                    points.push(format!(
                        "{}: {} by {} at {}, load {}: {}.{causes}",
                        code(&load.table),
                        load.mode,
                        code(&load.operator),
                        minute(run.ended_at),
                        code(&load.load_id),
                        load.rows.equation(&load.mode)
                    ));
                }
            }
            follows_failure = run.outcome.is_failure();
        }
    }
    if !plain.is_empty() {
        let tables: Vec<String> = plain.keys().map(|table| code(table)).collect();
        let rows: u64 = plain.values().sum();
        points.push(format!(
            "{} went in as they came: {}.",
            plural(rows, "row"),
            tables.join(", ")
        ));
    }
    points
}

fn what_remains(status: &TableStatus) -> impl Iterator<Item = String> {
    let notes = status
        .issues
        .iter()
        .filter(|issue| issue.severity == Severity::Note);
    open_issues(status).chain(notes.map(|issue| code(&issue.sentence)))
}
