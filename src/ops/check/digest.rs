//! The one message that `check --notify` sends.

use super::changes::{CheckName, KnownBroken};
use super::{Check, Checks};
use crate::context::{Context, Job};
use crate::model::error::privacy::Shareable;
use crate::model::error::{Error, Result};
use crate::slack::Webhook;

/// Asked for by `--notify` alone, so that it works even where the configuration is what is broken.
const USUAL_VARIABLE: &str = "SLACK_WEBHOOK_URL";

pub fn webhook(variable: Option<&str>) -> Result<Webhook> {
    Webhook::from_variable(variable.unwrap_or(USUAL_VARIABLE))
}

/// When Slack is told.
#[derive(Debug, Clone, Copy)]
pub enum Occasion {
    AnyFailure,
    /// Only when a check breaks or recovers.
    Change {
        is_every_table: bool,
    },
}

fn failure_lines(failure: &Error) -> Vec<String> {
    let Shareable { summary, hint } = Shareable::of(failure);
    let mut lines = vec![
        "the check itself failed, so nothing is known about the tables.".into(),
        format!("✗ {summary} [{}]", failure.code),
    ];
    lines.extend(hint.for_any_command());
    lines
}

fn change_lines(
    checks: &Checks,
    broken: Vec<&Check>,
    recovered: Vec<CheckName>,
) -> Option<Vec<String>> {
    if broken.is_empty() && recovered.is_empty() {
        return None;
    }
    let counts = format!("{} broke and {} recovered; ", broken.len(), recovered.len());
    let mut lines = digest(checks, broken);
    lines[0].insert_str(0, &counts);
    let recovered = recovered
        .iter()
        .map(|(table, name)| format!("{table} {name}"));
    lines.extend(recovered.map(|name| format!("✓ {} has recovered", name.trim())));
    Some(lines)
}

/// Returns whether there was anything to say. Warnings alone wake nobody.
pub async fn announce(
    webhook: Webhook,
    context: Option<&Context>,
    outcome: std::result::Result<&Checks, &Error>,
    occasion: Occasion,
    job: &Job,
) -> Result<bool> {
    let mut known = context
        .filter(|_| !matches!(occasion, Occasion::AnyFailure))
        .map(KnownBroken::read);
    let lines = match (outcome, &mut known, occasion) {
        (Err(failure), known, _) => known
            .as_mut()
            .is_none_or(KnownBroken::note_failure)
            .then(|| failure_lines(failure)),
        (Ok(checks), Some(known), Occasion::Change { is_every_table }) => {
            let (broken, recovered) = known.note(checks, is_every_table);
            change_lines(checks, broken, recovered)
        }
        (Ok(checks), ..) => {
            let findings = checks.checks.iter().filter(|check| check.is_finding());
            checks
                .checks
                .iter()
                .any(Check::is_broken)
                .then(|| digest(checks, findings.collect()))
        }
    };
    let Some(mut lines) = lines else {
        return Ok(false);
    };
    job.doing("Telling Slack");
    match context {
        Some(context) => {
            webhook
                .paced_in(&context.settings.data_dir)
                .post(&context.signed(lines))
                .await?
        }
        None => {
            lines[0].insert_str(0, "dunnage: ");
            webhook.post(&lines).await?;
        }
    }
    // Only what Slack has heard is no longer news.
    known.iter().for_each(KnownBroken::save);
    Ok(true)
}

fn digest(checks: &Checks, mut findings: Vec<&Check>) -> Vec<String> {
    let heading = format!("{} {}", checks.summary(), checks.window.describe());
    let mut lines = vec![heading.trim_end().to_owned()];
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
