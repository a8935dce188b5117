//! The one summary of `load --all`, or of a load into several environments.

use serde_json::json;

use super::Exit;
use super::output::{Output, columns, finding, indented};
use crate::model::error::{Finding, Severity};
use crate::model::load::mode::LoadKind;
use crate::model::text::{count, plural, visible};
use crate::ops::load::batch;
use crate::ops::load::{LoadReport, Outcome};

pub fn conclude(output: &Output, reports: &[LoadReport]) -> Exit {
    output.report(&json!({ "tables": reports }), || text(reports));
    // An unknown outcome outranks all, since it is the only one that may have changed a table
    // unseen.
    let exits = reports
        .iter()
        .filter_map(|report| report.error.as_ref().map(Exit::from));
    exits
        .max_by_key(|exit| (*exit == Exit::Unknown, *exit as u8))
        .unwrap_or(Exit::Done)
}

pub fn text(reports: &[LoadReport]) -> String {
    let several_envs = reports.iter().any(|report| report.env != reports[0].env);
    let label = |report: &LoadReport| {
        let env = report
            .env
            .as_ref()
            .filter(|_| several_envs)
            .map(|env| format!(" ({env})"));
        let day = report.day.map(|day| format!(" {day}"));
        format!(
            "{}{}{}",
            report.table,
            env.unwrap_or_default(),
            day.unwrap_or_default()
        )
    };
    let mut text = String::new();
    for report in reports {
        let mut lines: String = report
            .findings
            .iter()
            .filter(|found| found.severity < Severity::Note)
            .map(|found| indented(&finding(found), "  "))
            .collect();
        if let Some(error) = report
            .error
            .as_ref()
            .filter(|_| report.outcome != Outcome::Refused)
        {
            lines += &indented(
                &finding(&Finding::from_error(Severity::Refusal, error.clone())),
                "  ",
            );
        }
        lines += &indented(&report.advice.join("\n"), "  → ");
        lines.extend(
            report
                .rejects_file
                .iter()
                .map(|path| format!("  Rejects: {}\n", path.display())),
        );
        text.extend((!lines.is_empty()).then(|| format!("{}\n{lines}\n", visible(&label(report)))));
    }
    let rows = reports.iter().map(|report| {
        let rows = report.rows;
        let trimmed: u64 = report.trimmed.iter().map(|trim| trim.rows).sum();
        [
            label(report),
            report.outcome.label().into(),
            count(rows.read),
            count(rows.loaded),
            count(rows.rejected),
            count(rows.skipped),
            count(trimmed),
        ]
    });
    text += &match reports
        .iter()
        .any(|report| report.mode == Some(LoadKind::Baseline))
    {
        true => columns(
            ["table", "outcome", ">files", "id"],
            reports.iter().map(|report| {
                let id = report
                    .load_id
                    .as_ref()
                    .filter(|_| report.outcome == Outcome::Committed);
                [
                    label(report),
                    report.outcome.label().into(),
                    count(report.files),
                    id.map(ToString::to_string).unwrap_or_default(),
                ]
            }),
        ),
        false => columns(
            [
                "table",
                "outcome",
                ">read",
                ">loaded",
                ">rejected",
                ">skipped",
                ">trimmed",
            ],
            rows,
        ),
    };
    let with = |outcome: Outcome| {
        reports
            .iter()
            .filter(|report| report.outcome == outcome)
            .count()
    };
    let stopped = reports
        .iter()
        .filter(|report| report.error.is_some())
        .count();
    let shares = [
        (with(Outcome::Committed), "committed"),
        (with(Outcome::Planned), "planned"),
        (with(Outcome::NothingToDo), "had nothing to do"),
        (stopped, "did not go through"),
    ];
    let shares: Vec<String> = shares
        .into_iter()
        .filter(|(loads, _)| *loads > 0)
        .map(|(loads, word)| format!("{loads} {word}"))
        .collect();
    text += &format!(
        "\nOf {}, {}.\n",
        plural(reports.len(), "load"),
        shares.join(", ")
    );
    text.extend(
        batch::out_of_order(reports)
            .into_iter()
            .map(|warning| format!("! {warning}\n")),
    );
    text
}
