//! `dunnage load`, `replay` and `restore`: unattended, as a dry run, or asking before each step.

use std::io::{IsTerminal, Write};

use super::args::{GuardingArgs, LoadArgs, ReplayArgs, RestoreArgs, WritingArgs};
use super::output::indented;
use super::{Exit, Invocation};
use crate::context::Context;
use crate::model::error::finding::{Finding, Waivable};
use crate::model::error::{Error, Result};
use crate::model::load::mode::Choice;
use crate::model::load::plan::StepName;
use crate::model::load::rules::LoadOptions;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Selection;
use crate::model::text::{around_cut, visible};
use crate::ops::load::{
    Cut, Load, LoadReport, LoadRequest, Measure, Outcome, StepReport, StepStatus, batch, restore,
};

/// `others` are the environments after the first.
pub async fn run(
    invocation: &Invocation,
    others: Vec<Context>,
    arguments: LoadArgs,
) -> Result<Exit> {
    let LoadArgs {
        table,
        all: _,
        jobs,
        create,
        from,
        partition,
        date,
        mode,
        key,
        exclude,
        measure,
        reload,
        writing,
    } = arguments;
    let selection = Selection {
        partitions: partition,
        days: date,
        exclusions: exclude,
        ..Selection::default()
    };
    let request_for = |table: TableRef| {
        let choices = LoadOptions {
            mode,
            key: key.clone(),
            ..LoadOptions::default()
        };
        let sources = from.clone();
        let selection = selection.clone();
        writing.applied_to(LoadRequest {
            sources,
            selection,
            choices,
            measure,
            reload,
            create,
            ..LoadRequest::new(table)
        })
    };
    let orders = match table {
        Some(table) if others.is_empty() => return write(invocation, request_for(table)).await,
        _ if !writing.guarding.yes && !writing.guarding.dry_run => {
            return Err(
                Error::usage("usage", "several loads at once cannot ask before each step")
                    .hint("Add --yes to load unattended, or --dry-run to see the plans."),
            );
        }
        Some(table) => vec![Ok(request_for(table))],
        None => batch::every_table(&invocation.context, request_for)?,
    };
    let contexts: Vec<Context> = [invocation.context.clone()]
        .into_iter()
        .chain(others)
        .collect();
    let reports = batch::run(&contexts, orders, jobs, &invocation.job).await?;
    Ok(super::nightly::conclude(&invocation.output, &reports))
}

impl WritingArgs {
    fn applied_to(&self, request: LoadRequest) -> LoadRequest {
        let choices = LoadOptions {
            overflow: self.overflow,
            bad_records: self.bad_records,
            ..request.choices
        };
        self.guarding.applied_to(LoadRequest { choices, ..request })
    }
}

impl GuardingArgs {
    fn applied_to(&self, request: LoadRequest) -> LoadRequest {
        let Self {
            allow,
            lock_timeout,
            dry_run,
            yes,
        } = self.clone();
        LoadRequest {
            allow,
            lock_timeout,
            stepwise: !yes && !dry_run,
            dry_run,
            ..request
        }
    }
}

pub async fn restore(invocation: &Invocation, arguments: RestoreArgs) -> Result<Exit> {
    let RestoreArgs {
        load_id,
        key,
        reload,
        guarding,
    } = arguments;
    let request = restore::request(
        &invocation.context,
        load_id.trim().parse()?,
        &invocation.job,
    )
    .await?;
    let choices = LoadOptions {
        key,
        ..LoadOptions::default()
    };
    write(
        invocation,
        guarding.applied_to(LoadRequest {
            choices,
            reload,
            ..request
        }),
    )
    .await
}

pub async fn replay(
    invocation: &Invocation,
    ReplayArgs {
        table,
        search,
        writing,
    }: ReplayArgs,
) -> Result<Exit> {
    write(
        invocation,
        writing.applied_to(LoadRequest {
            replay: Some(search.search()?),
            ..LoadRequest::new(table)
        }),
    )
    .await
}

async fn write(invocation: &Invocation, request: LoadRequest) -> Result<Exit> {
    let LoadRequest {
        stepwise, dry_run, ..
    } = request;
    if stepwise && !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return Err(Error::usage(
            "no-terminal",
            "there is no terminal to ask before each step",
        )
        .hint("Add --yes to load unattended, or --dry-run to see the plan."));
    }

    let report = drive(
        invocation,
        Load::new(invocation.context.clone(), request),
        stepwise,
        dry_run,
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
    output.report(&report, || conclusion(&report, stepwise, dry_run));
    Ok(report.error.as_ref().map_or(Exit::Done, Exit::from))
}

async fn drive(
    invocation: &Invocation,
    mut load: Load,
    stepwise: bool,
    dry_run: bool,
) -> LoadReport {
    while let Some(next) = load.report().next() {
        let step = &load.report().steps[next];
        if dry_run && step.name != StepName::Inspect {
            break;
        }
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
                Some("w") => load.measure_by(Measure::Warehouse),
                Some("h") => load.allow(&[Waivable::LargeScan]),
                _ => return load.back_out(),
            }
            continue;
        }
        // Someone who is watching may try again for the lock without losing the stage.
        if let Some(error) = &load.report().error {
            if !(stepwise && error.code == "lock-timeout" && next > 0) {
                break;
            }
            invocation.output.explain(error);
        }
    }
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
    invocation
        .output
        .aside(&report.forecast.clone().unwrap_or_default());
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

fn is_yes(answer: Option<String>) -> bool {
    answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

async fn ask(invocation: &Invocation, question: &str) -> Option<String> {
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

pub fn finding(finding: &Finding) -> String {
    let allowed = if finding.allowed { ", allowed" } else { "" };
    let (first, rest) = finding
        .message
        .split_once('\n')
        .unwrap_or((&finding.message, ""));
    let hint = if finding.refuses() {
        finding.to_error().hint.unwrap_or_default()
    } else {
        String::new()
    };
    format!(
        "  {} {first} [{}{allowed}]\n{}{}",
        finding.severity.mark(),
        finding.code.word(),
        indented(rest, "      "),
        indented(&hint, "    ")
    )
}

fn results(step: &StepReport) -> String {
    let mut text: String = step
        .results
        .iter()
        .map(|result| format!("  ✓ {}\n", visible(result)))
        .collect();
    text.extend(step.findings.iter().map(finding));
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
            visible(&cut.place),
            cut.length,
            after.unwrap_or_default()
        )
    };
    step.cuts.iter().map(cut).collect()
}

fn conclusion(report: &LoadReport, stepwise: bool, dry_run: bool) -> String {
    let mut text = String::new();
    for step in report.steps.iter().filter(|_| !stepwise) {
        if step.status != StepStatus::Pending {
            text += &results(step);
        } else if dry_run && !step.tasks.is_empty() {
            text += &format!("{}\n{}", step.name.title(), statements(step));
        }
    }
    if report.error.is_some()
        && text.is_empty()
        && report.findings.is_empty()
        && report.route.is_none()
    {
        // It never got going, and the error has said all that there is to say.
        return text;
    }
    text += &format!("\n{}\n", report.verdict());
    if let (Outcome::Committed, Some(id), Some(mode)) =
        (report.outcome, &report.load_id, report.mode)
    {
        text += &format!("Load {id} ({})\n", mode.word());
    }
    if let Some(path) = &report.rejects_file {
        text += &format!("Rejects: {}\n", path.display());
    }
    if !report.advice.is_empty() {
        text += &format!(
            "The lasting fix, for a person to run:\n{}",
            indented(&report.advice.join("\n"), "  ")
        );
        text.extend(report.undoing().map(|line| line + "\n"));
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
