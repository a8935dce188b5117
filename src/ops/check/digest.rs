//! The one message that `check --notify` sends.

use super::{Check, Checks, Status};
use crate::context::{Context, Job};
use crate::model::error::privacy::Shareable;
use crate::model::error::{Error, Result};
use crate::slack::Webhook;

/// Asked for by `--notify` alone, so that it works even where the configuration is what is broken.
const USUAL_VARIABLE: &str = "SLACK_WEBHOOK_URL";

pub fn webhook(variable: Option<&str>) -> Result<Webhook> {
    Webhook::from_variable(variable.unwrap_or(USUAL_VARIABLE))
}

/// Returns whether there was anything to say. Warnings alone wake nobody.
pub async fn announce(
    webhook: &Webhook,
    context: Option<&Context>,
    outcome: std::result::Result<&Checks, &Error>,
    job: &Job,
) -> Result<bool> {
    let lines = match outcome {
        Ok(checks) if checks.count(Status::Failed) + checks.count(Status::Error) == 0 => {
            return Ok(false);
        }
        Ok(checks) => digest(checks),
        Err(failure) => {
            let Shareable { summary, hint } = Shareable::of(failure);
            let cause = [format!("✗ {summary} [{}]", failure.code)]
                .into_iter()
                .chain(hint.for_any_command());
            ["the check itself failed, so nothing is known about the tables.".into()]
                .into_iter()
                .chain(cause)
                .collect()
        }
    };
    job.doing("Telling Slack");
    let lines = match context {
        Some(context) => context.signed(lines),
        None => [vec![format!("dunnage: {}", lines[0])], lines[1..].to_vec()].concat(),
    };
    webhook.post(&lines).await.map(|()| true)
}

fn digest(checks: &Checks) -> Vec<String> {
    let mut lines = vec![
        format!("{} {}", checks.summary(), checks.window.describe())
            .trim_end()
            .to_owned(),
    ];
    let mut findings: Vec<&Check> = checks
        .checks
        .iter()
        .filter(|check| check.status < Status::Ok || check.is_unproved)
        .collect();
    findings.sort_by_key(|check| check.status);
    for check in findings {
        let (message, fixes) = match check.failure.as_ref().map(Shareable::of) {
            Some(Shareable { summary, hint }) => (summary, Vec::from_iter(hint.for_any_command())),
            None => (
                check.message.lines().next().unwrap_or_default().to_owned(),
                check.fix.clone(),
            ),
        };
        lines.push(format!(
            "{} {} {}: {message}",
            check.status.mark(),
            check.table,
            check.name
        ));
        lines.extend(
            fixes
                .iter()
                .flat_map(|fix| fix.lines())
                .map(|fix| format!("    {fix}")),
        );
    }
    lines
}
