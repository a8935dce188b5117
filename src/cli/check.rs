//! `dunnage check`

use serde::Serialize;

use super::Exit;
use super::args::CheckArgs;
use super::output::{Output, indented};
use crate::config::{Overrides, Settings};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::text::{fit, visible};
use crate::ops::check::{self, Check, Checks, Occasion, Status};

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    checks: &'a Checks,
    notified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
}

/// It resolves the settings itself, since a broken configuration is something that Slack has to
/// hear of.
pub async fn run(
    arguments: CheckArgs,
    overrides: Overrides,
    job: &Job,
    output: &Output,
) -> Result<Exit> {
    let named = overrides.slack_webhook_env.clone();
    let context = Settings::resolve(overrides).map(|settings| Context::new(settings).telling(job));
    let variable = context
        .as_ref()
        .map_or(named, |context| context.settings.slack_webhook_env.clone());
    let webhook = arguments
        .notify
        .then(|| check::webhook(variable.as_deref()));
    let outcome = async {
        let context = context.as_ref().map_err(Error::clone)?;
        // A monitor that cannot alert has to say so now, and not on the night that it is needed.
        webhook
            .iter()
            .try_for_each(|webhook| webhook.as_ref().map(drop).map_err(Error::clone))?;
        let periods = [&arguments.accept[..], &arguments.reopen].concat();
        if !periods.is_empty() {
            let [table] = &arguments.tables[..] else {
                return Err(
                    Error::new(Code::Usage, "--accept and --reopen are for one table")
                        .hint("Name that table."),
                );
            };
            check::holidays::rule(context, table, &periods, arguments.reason.as_deref(), job)
                .await?;
            let verb = if arguments.reason.is_some() {
                "Accepted"
            } else {
                "Reopened"
            };
            output.aside(&format!("{verb} {}", crate::model::text::some_of(periods)));
        }
        check::check(context, &arguments.tables, arguments.window.window()?, job).await
    };
    let outcome = outcome.await;
    let occasion = if arguments.only_changes {
        Occasion::Change {
            is_every_table: arguments.tables.is_empty(),
        }
    } else {
        Occasion::AnyFailure
    };
    let notified = match webhook {
        Some(Ok(webhook)) => {
            check::announce(
                webhook,
                context.as_ref().ok(),
                outcome.as_ref(),
                occasion,
                job,
            )
            .await
        }
        _ => Ok(false),
    };
    if let Err(failure) = &notified {
        output.aside(&format!("warning: {failure}"));
    }
    let mut measured = Ok(());
    if let Some(path) = &arguments.metrics {
        let env = context
            .as_ref()
            .ok()
            .and_then(|context| context.settings.env.as_deref());
        measured = check::metrics::write(path, env, outcome.as_ref().ok()).await;
    }
    if let Err(failure) = &measured {
        output.explain(failure);
    }
    let checks = outcome?;
    let error = checks
        .checks
        .iter()
        .find_map(|check| check.failure.as_ref())
        .or(measured.as_ref().err());
    output.report(
        &Report {
            checks: &checks,
            notified: notified == Ok(true),
            error,
        },
        || text(&checks, arguments.details),
    );
    Ok(error.map_or(Exit::found_if(checks.count(Status::Failed) > 0), Exit::from))
}

/// One line for each finding, worst first.
fn findings(checks: &Checks) -> String {
    const MAX_MESSAGE_WIDTH: usize = 160;
    let mut findings: Vec<&Check> = checks
        .checks
        .iter()
        .filter(|check| check.is_finding())
        .collect();
    findings.sort_by_key(|check| check.status);
    let line = |check: &&Check| {
        // An error ends with its place, which must not be cut off.
        let width = if check.failure.is_some() {
            usize::MAX
        } else {
            MAX_MESSAGE_WIDTH
        };
        let message = fit(check.message.lines().next().unwrap_or_default(), width);
        let subject = format!("{} {}", visible(&check.table), check.name);
        format!("{} {}: {message}\n", check.status.mark(), subject.trim())
    };
    findings.iter().map(line).collect()
}

fn details(checks: &Checks) -> String {
    let mut text = String::new();
    for table in checks.checks.chunk_by(|a, b| a.table == b.table) {
        text += &indented(&visible(&table[0].table), "");
        for check in table {
            text += &format!(
                "  {} {:<15}  {}\n",
                check.status.mark(),
                check.name,
                visible(&check.message)
            );
            text += &indented(&check.fix.join("\n"), "      → ");
        }
    }

    text + "\n"
}

fn text(checks: &Checks, in_detail: bool) -> String {
    let text = if in_detail {
        details(checks)
    } else {
        findings(checks)
    };
    let mut summary = format!("{} {}", checks.summary(), checks.window.describe());
    summary[..1].make_ascii_uppercase();
    let more = if in_detail || text.is_empty() {
        ""
    } else {
        ". --details shows the fixes."
    };
    format!("{text}{}{more}", summary.trim_end())
}
