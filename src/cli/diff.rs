//! `dunnage diff`

use serde::Serialize;

use super::args::DiffArgs;
use super::output::{aligned, finding, indented};
use super::{Exit, Invocation, steps};
use crate::model::error::{Error, Finding, Result, Severity};
use crate::model::load::compare::{Breakdown, Comparison, Example};
use crate::model::schema::assignment::Suggestion;
use crate::model::text::{plural, visible};
use crate::ops::load::{Load, LoadReport, LoadRequest, Operation, Outcome, RunMode};

/// Lines for each way of counting. JSON has them all.
const LINES: usize = 12;
/// Cells for each value of an example.
const VALUE_WIDTH: usize = 40;

#[derive(Serialize)]
struct Diff<'a> {
    table: &'a str,
    /// `None` if the comparison was not made.
    differs: Option<bool>,
    key: &'a [String],
    sources: &'a [String],
    files: usize,
    rows_read: u64,
    rows_rejected: u64,
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
    findings: &'a [Finding],
    suggestions: &'a [Suggestion],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
}

pub async fn run(invocation: &Invocation, arguments: DiffArgs) -> Result<Exit> {
    let DiffArgs {
        table,
        selecting,
        policies,
        allow,
        lock_timeout,
    } = arguments;
    let operation = Operation::Diff(selecting.load(policies.policies()));
    let request = LoadRequest {
        run: RunMode::DryRun,
        allow,
        lock_timeout,
        ..LoadRequest::new(table, operation)
    };
    let repair = request
        .putting_right(&invocation.context)
        .map(|repair| repair.command(&invocation.context, None));
    let report = steps::drive(
        invocation,
        Load::new(invocation.context.clone(), request),
        RunMode::DryRun,
    )
    .await;
    let comparison = report
        .comparison
        .as_ref()
        .filter(|_| report.error.is_none());
    let diff = Diff {
        table: &report.table,
        differs: comparison.map(Comparison::differs),
        key: &report.key,
        sources: &report.sources,
        files: report.files,
        rows_read: report.rows.read,
        rows_rejected: report.rows.rejected,
        comparison,
        findings: &report.findings,
        suggestions: &report.suggestions,
        error: report.error.as_ref(),
    };
    let output = &invocation.output;
    // A refusal is said as a finding.
    if let Some(error) = diff
        .error
        .filter(|_| output.json || report.outcome != Outcome::Refused)
    {
        output.explain(error);
    }
    output.report(&diff, || text(&report, comparison, repair));
    Ok(diff.error.map_or(
        Exit::found_if(diff.differs != Some(false) || report.rows.are_all_rejected()),
        Exit::from,
    ))
}

fn text(report: &LoadReport, comparison: Option<&Comparison>, repair: Option<String>) -> String {
    let findings = report
        .findings
        .iter()
        .filter(|found| comparison.is_some() || found.severity < Severity::Note);
    let findings: String = findings.map(finding).collect();
    let Some(comparison) = comparison else {
        return findings + &super::output::suggestions(&report.suggestions);
    };
    let by = if report.key.is_empty() {
        "all their values".into()
    } else {
        report.key.join(", ")
    };
    let repair = repair
        .filter(|_| comparison.differs())
        .map(|command| format!("To put it right: {}\n", command.replace(" --yes", "")));
    format!(
        "Compared {} in {} with {}, by {by}\n{findings}{}\n{}\n{}",
        plural(report.rows.read - report.rows.rejected, "row"),
        plural(report.files, "file"),
        comparison.scope,
        details(comparison),
        report.conclusion(),
        repair.unwrap_or_default()
    )
}

/// Where the differences are, and the examples.
pub fn details(comparison: &Comparison) -> String {
    let breakdown = |Breakdown { headings, rows }: Breakdown| {
        let is_number: Vec<bool> = (0..headings.len()).map(|nth| nth > 0).collect();
        let headings = headings.into_iter().map(String::from).collect();
        format!(
            "\n{}",
            aligned(&is_number, [headings].into_iter().chain(rows).collect())
        )
    };
    let example = |example: &Example| {
        let heading = ["", "in the file", "in the table"].map(String::from);
        let lines = [heading]
            .into_iter()
            .chain(example.lines(VALUE_WIDTH))
            .map(Vec::from);
        format!(
            "\n{}\n{}",
            visible(&example.title()),
            indented(&aligned(&[false; 3], lines.collect()), "  ")
        )
    };
    let breakdowns = comparison.breakdowns(LINES).into_iter().map(breakdown);
    breakdowns
        .chain(comparison.examples.iter().map(example))
        .collect()
}
