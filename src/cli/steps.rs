//! Taking a write through its steps: unattended, as a dry run, or asking before each.

use std::io::{IsTerminal, Write};

use super::output::suggestions;
use super::output::{finding, indented};
use super::{Exit, Invocation, diff};
use crate::model::error::{Code, Error, Result, Retry, Setting, Waivable};
use crate::model::load::mode::Measure;
use crate::model::load::plan::StepName;
use crate::model::schema::names::TableRef;
use crate::model::text::{around_cut, visible};
use crate::ops::load::{
    Cut, Load, LoadReport, LoadRequest, Outcome, RunMode, StepReport, StepStatus,
};

pub async fn write(invocation: &Invocation, request: LoadRequest) -> Result<Exit> {
    let run = request.run;
    if run == RunMode::Stepwise && !has_terminal() {
        return Err(Error::new(
            Code::NoTerminal,
            "there is no terminal to ask before each step",
        )
        .hint("Add --yes to load unattended, or --dry-run to see the plan."));
    }
    let report = drive(
        invocation,
        Load::new(invocation.context.clone(), request),
        run,
    )
    .await;
    let output = &invocation.output;
    // A refusal has been said already, as a finding.
    if let Some(error) = report
        .error
        .as_ref()
        .filter(|_| output.json || report.outcome != Outcome::Refused)
    {
        output.explain(error);
    }
    output.report(&report, || conclusion(&report, run));
    Ok(report.error.as_ref().map_or(Exit::Done, Exit::from))
}

pub async fn drive(invocation: &Invocation, mut load: Load, run: RunMode) -> LoadReport {
    let stepwise = run == RunMode::Stepwise;
    while let Some(next) = load.report().next() {
        if load.is_previewed() {
            break;
        }
        let step = &load.report().steps[next];
        if stepwise && !step.tasks.is_empty() {
            invocation.output.aside(&format!(
                "\nNext: {}\n{}{}",
                step.name.title(),
                statements(step),
                cuts(step)
            ));
            if !confirmed(invocation, load.report(), step).await {
                return load.back_out();
            }
        }
        let Some(step) = load.advance(&invocation.job).await else {
            break;
        };
        if stepwise {
            invocation.output.aside(&(results(step) + &cuts(step)));
            if step.name == StepName::Verify
                && let Some(comparison) = &load.report().comparison
            {
                invocation.output.aside(&diff::details(comparison));
            }
        }
        if load.report().waits_on(Waivable::LargeScan) {
            match ask(
                invocation,
                "Measure in the [w]arehouse, read them [h]ere, or stop? [w/h/N] ",
            )
            .await
            .as_deref()
            .map(str::trim)
            {
                Some("w") => load.restart_with(&Setting::Measure(Measure::Warehouse).into()),
                Some("h") => load.allow(&[Waivable::LargeScan]),
                _ => return load.back_out(),
            }
            continue;
        }
        // Someone who is watching may try again for the lock without losing the stage.
        if let Some(error) = &load.report().error {
            if !(stepwise && error.code.info().retry == Retry::AskOperator && next > 0) {
                break;
            }
            invocation.output.explain(error);
        }
    }
    load.record_run(&invocation.job).await;
    load.report().clone()
}

async fn confirmed(invocation: &Invocation, report: &LoadReport, step: &StepReport) -> bool {
    let settings = &invocation.context.settings;
    if step.name != StepName::Publish {
        return is_yes(
            ask(
                invocation,
                &format!(
                    "Run {}? The table is not touched. [y/N] ",
                    step.name.title()
                ),
            )
            .await,
        );
    }
    invocation.output.aside(&report.consequences().join("\n"));
    if settings.protected {
        let question = format!(
            "{} is protected. Type {} to publish: ",
            settings.env.as_deref().unwrap_or_default(),
            report.table
        );
        return ask(invocation, &question).await.is_some_and(|typed| {
            report
                .table
                .parse()
                .is_ok_and(|table: TableRef| table.is_named_by(&typed))
        });
    }
    is_yes(ask(invocation, &format!("Publish to {}? [y/N] ", report.table)).await)
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn is_yes(answer: Option<String>) -> bool {
    answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

pub async fn ask(invocation: &Invocation, question: &str) -> Option<String> {
    // Whatever was typed ahead during the last step was not an answer to this question.
    _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    _ = write!(std::io::stderr(), "{}", visible(question));
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
    invocation.cancel.run_until_cancelled(line).await?.ok()?
}

fn statements(step: &StepReport) -> String {
    let task = |task: &crate::model::load::plan::Task| {
        let end = if task.sql.is_empty() { "" } else { ";" };
        indented(
            &format!("-- {}\n{}{end}", visible(&task.purpose), task.sql),
            "  ",
        )
    };
    step.tasks.iter().map(task).collect()
}

fn results(step: &StepReport) -> String {
    let mut text: String = step
        .results
        .iter()
        .map(|result| format!("  ✓ {}\n", visible(result)))
        .collect();
    text.extend(
        step.findings
            .iter()
            .map(|found| indented(&finding(found), "  ")),
    );
    if text.is_empty() {
        text
    } else {
        format!("{}\n{text}", step.name.title())
    }
}

/// These are customers' values, so they are shown only to a person who is watching, never to a log.
fn cuts(step: &StepReport) -> String {
    const CELLS: usize = 66;
    let cut = |cut: &Cut| {
        let (kept, lost) = around_cut(&cut.kept, &cut.lost, CELLS);
        let after = cut.after.as_ref().map(|(length, after)| {
            format!(
                "    → {length:>5} {}\n",
                around_cut(after, &cut.lost, CELLS).0
            )
        });
        format!(
            "    {} at {}\n      {:>5} {kept}┃{lost}\n{}",
            visible(&cut.column),
            visible(&cut.position),
            cut.length,
            after.unwrap_or_default()
        )
    };
    step.cuts.iter().map(cut).collect()
}

fn conclusion(report: &LoadReport, run: RunMode) -> String {
    let stepwise = run == RunMode::Stepwise;
    let mut text = String::new();
    for step in report.steps.iter().filter(|_| !stepwise) {
        if step.status != StepStatus::Pending {
            text += &results(step);
        } else if run == RunMode::DryRun && !step.tasks.is_empty() {
            text += &format!("{}\n{}", step.name.title(), statements(step));
        }
    }
    text.extend(
        report
            .comparison
            .iter()
            .filter(|_| !stepwise)
            .map(diff::details),
    );
    text += &suggestions(&report.suggestions);
    if report.error.is_some()
        && text.is_empty()
        && report.findings.is_empty()
        && report.route.is_none()
    {
        // It never got going, and the error has said all that there is to say.
        return text;
    }
    text += &format!("\n{}\n", report.conclusion());
    if let (Outcome::Committed, Some(id), Some(mode)) =
        (report.outcome, &report.load_id, report.mode)
    {
        text += &format!("Load {id} ({})\n", mode.word());
    }
    if let Some(path) = &report.rejects_file {
        text += &format!("Rejects: {}\n", path.display());
    }
    text.extend(report.ways_on().into_iter().map(|line| line + "\n"));
    if !report.advice.is_empty() {
        text += &format!(
            "The lasting fix, for a person to run:\n{}",
            indented(&report.advice.join("\n"), "  ")
        );
        text.extend(report.how_to_restore().map(|line| line + "\n"));
    }
    if let Some(command) = report
        .command
        .as_ref()
        .filter(|_| stepwise && report.outcome == Outcome::Committed)
    {
        text += &format!("The same load, unattended:\n  {command}\n");
    }
    text
}
