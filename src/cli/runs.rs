//! `dunnage runs` and `dunnage handover`

use serde_json::json;

use super::args::{HandoverArgs, RunsArgs};
use super::output::{columns, indented};
use super::{Exit, Invocation};
use crate::model::checks::window::minute;
use crate::model::error::Result;
use crate::model::load::run::Run;
use crate::model::text::{plural, visible};
use crate::ops::{handover, runs};

pub async fn list(invocation: &Invocation, arguments: RunsArgs) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    // A time says by itself how far back to go.
    let usual = if arguments.since.is_some() {
        runs::MAX_RUNS
    } else {
        100
    };
    let most = arguments.limit.map_or(usual, |limit| limit as usize);
    let mut runs = runs::list(
        context,
        arguments.table.as_ref(),
        arguments.since,
        most,
        job,
    )
    .await?;
    // The command says the same, in a form that will not change.
    runs.iter_mut().for_each(|run| run.request = None);
    let is_cut = runs.len() == most;
    output.report(&json!({ "runs": runs, "more": is_cut }), || {
        text(&runs, is_cut)
    });
    Ok(Exit::Done)
}

pub async fn handover(invocation: &Invocation, arguments: HandoverArgs) -> Result<Exit> {
    let markdown = handover::shift(&invocation.context, arguments.since, &invocation.job).await?;
    invocation.output.report(
        &json!({ "since": arguments.since, "handover": markdown }),
        || markdown.clone(),
    );
    Ok(Exit::Done)
}

/// Why a run stopped, what to do, and its command.
pub fn explanation(run: &Run) -> String {
    let mut text = String::new();
    for cause in run.causes() {
        text += &format!("{}\n", cause.line());
        text += &indented(cause.hint.as_deref().unwrap_or_default(), "  ");
    }
    text.extend(
        run.command
            .iter()
            .map(|command| format!("Command: {command}\n")),
    );
    text
}

fn text(runs: &[Run], is_cut: bool) -> String {
    if runs.is_empty() {
        return "No run is on record.\n".into();
    }
    let rows = runs.iter().map(|run| {
        let outcome = format!("{} {}", run.outcome.mark(), run.outcome.label());
        [
            minute(run.started_at),
            run.table.clone(),
            outcome,
            run.load_id.to_string(),
        ]
    });
    let table = columns(["started (UTC)", "table", "outcome", "load"], rows);
    let mut lines = table.lines();
    let mut text = format!("{}\n", lines.next().unwrap_or_default());
    for (line, run) in lines.zip(runs) {
        text += &format!("{line}\n");
        for cause in run.causes() {
            text += &format!("    {} [{}]\n", visible(&cause.message), cause.code);
        }
    }
    if is_cut {
        text += &format!(
            "These are the latest {}; --limit shows more.\n",
            plural(runs.len(), "run")
        );
    }
    text
}
