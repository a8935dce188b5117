//! What Slack is told about a load. It names tables, columns, files and counts, and never a value.

use super::{LoadReport, Outcome};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, ErrorKind, Finding, Severity};
use crate::model::text::{count, plural};
use crate::pipeline::report::Notification;

/// A message, and why it did not go out if it did not.
pub struct Delivery {
    text: String,
    failure: Option<Error>,
}

/// `None` if there is no Slack to say it to.
pub async fn send(context: &Context, lines: Vec<String>, job: &Job) -> Option<Delivery> {
    let webhook = context.webhook()?;
    let lines = context.signed(lines);
    job.doing("Telling Slack");
    let outcome = async { job.unless_cancelled(webhook?.post(&lines)).await }.await;
    Some(Delivery {
        text: lines.join("\n"),
        failure: outcome.err(),
    })
}

impl Delivery {
    /// The load's outcome stands whatever Slack does, so a failure is only a warning.
    pub fn enter_in(&self, report: &mut LoadReport, step: usize) {
        report.notification = Some(Notification {
            text: self.text.clone(),
            sent: self.failure.is_none(),
        });
        let step = &mut report.steps[step];
        let Some(mut failure) = self.failure.clone() else {
            return step.results.push("Told Slack".into());
        };
        if failure.kind() == ErrorKind::Interrupted {
            failure.message = "Slack may not have been told".into();
        }
        failure.code = Code::NotifyFailed;
        let warning = Finding::from_error(Severity::Warning, failure);
        step.findings.push(warning.clone());
        report.findings.push(warning);
    }
}

/// `None` for a load that went in just as it came, which is no news.
pub fn lines(report: &LoadReport) -> Option<Vec<String>> {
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
    // A refusal is among the findings already.
    let error = report
        .shared_error()
        .filter(|_| report.outcome != Outcome::Refused);
    for finding in report.shared_findings().into_iter().chain(error) {
        lines.push(finding.line());
        lines.extend(
            finding
                .hint
                .iter()
                .flat_map(|hint| hint.lines())
                .map(String::from),
        );
    }
    if lines.len() == 1 {
        return None;
    }
    lines.extend(
        report
            .rejects_file
            .iter()
            .map(|path| format!("Rejects: {}", path.display())),
    );
    let advice = report
        .advice
        .iter()
        .filter(|statement| !report.private_advice.contains(statement));
    let advice: Vec<String> = advice.cloned().collect();
    if !advice.is_empty() && !report.has_no_names() {
        lines.push("The lasting fix, for a person to run:".into());
        lines.extend(advice.into_iter().chain(report.how_to_restore()));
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
