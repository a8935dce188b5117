//! What Slack is told about a load. It names tables, columns, files and counts, and never a value.

use crate::context::{Context, Job};
use crate::model::error::privacy::Shareable;
use crate::model::error::{Code, ErrorKind, Result};
use crate::model::text::{count, plural, some_of};
use crate::pipeline::report::{LoadReport, Notification, Outcome};

/// The findings that say what became of rows which did not go in as they came.
const ROW_FINDINGS: [Code; 5] = [
    Code::Rejected,
    Code::Nulled,
    Code::NulStripped,
    Code::SkippedDifferent,
    Code::SkippedOlder,
];

/// `None` if there is nothing to say, or no Slack to say it to.
pub async fn send(
    context: &Context,
    report: &LoadReport,
    job: &Job,
) -> Option<(Notification, Result<()>)> {
    let webhook = context.webhook()?;
    let lines = context.signed(lines(report)?);
    job.doing("Telling Slack");
    let outcome = async { job.unless_cancelled(webhook?.post(&lines)).await }.await;
    Some((
        Notification {
            sent: outcome.is_ok(),
            text: lines.join("\n"),
        },
        outcome,
    ))
}

/// `None` for a load that went in just as it came, which is no news.
fn lines(report: &LoadReport) -> Option<Vec<String>> {
    let mut lines = vec![report.conclusion()];
    for trim in report
        .trimmed
        .iter()
        .filter(|_| report.outcome == Outcome::Committed)
    {
        lines.push(format!(
            "Column {}: {} trimmed to the limit of {}; the longest value had {}.",
            trim.column,
            plural(trim.rows, "row"),
            plural(trim.limit, trim.unit.noun()),
            count(trim.longest)
        ));
    }
    // Where no column matches, the file may have no header, and its "names" be a row of values.
    let has_no_names = report
        .findings
        .iter()
        .any(|finding| finding.code == Code::NoColumns);
    for finding in report
        .findings
        .iter()
        .filter(|finding| !has_no_names || finding.code == Code::NoColumns)
    {
        let code = finding.code;
        if finding.refuses() || finding.allowed || ROW_FINDINGS.contains(&code) {
            let Shareable { summary, hint } = Shareable::of(&finding.to_error());
            let allowed = if finding.allowed { ", allowed" } else { "" };
            lines.push(format!(
                "{} {summary} [{code}{allowed}]",
                finding.severity.mark()
            ));
            lines.extend(hint.to_string().lines().map(String::from));
        }
    }
    match report
        .error
        .as_ref()
        .filter(|error| error.kind() != ErrorKind::Refused)
    {
        Some(_) if !report.unreadable.is_empty() => lines.push(format!(
            "✗ Cannot be read: {} [unreadable-file]",
            some_of(&report.unreadable)
        )),
        Some(error) => {
            let Shareable { summary, hint } = Shareable::of(error);
            lines.push(format!("✗ {summary} [{}]", error.code));
            lines.extend(hint.to_string().lines().map(String::from));
        }
        None if lines.len() == 1 => return None,
        None => {}
    }
    lines.extend(
        report
            .rejects_file
            .iter()
            .map(|path| format!("Rejects: {}", path.display())),
    );
    if !report.advice.is_empty() && !has_no_names {
        lines.push("The lasting fix, for a person to run:".into());
        lines.extend(report.advice.iter().cloned().chain(report.undoing()));
    }
    lines.extend(
        report
            .load_id
            .iter()
            .zip(&report.command)
            .map(|(id, command)| format!("Load {id}: {command}")),
    );
    Some(lines)
}
