//! The one message that Slack gets about several loads.

use std::collections::BTreeMap;

use super::{LoadReport, Outcome, notice};
use crate::context::{Context, Job};
use crate::model::load::night::LastRun;
use crate::model::text::{fit, plural};

/// Up to this many loads are told in full. Of more, those with one cause share a line.
const MAX_TOLD_IN_FULL: usize = 3;
const TABLES_PER_LINE: usize = 10;

/// The least comes first, since a long message is cut.
fn urgency(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Unknown => 0,
        Outcome::Refused | Outcome::RolledBack => 1,
        Outcome::Planned | Outcome::Committed | Outcome::NothingToDo => 2,
    }
}

/// `reports` are one environment's.
pub async fn send(context: &Context, reports: Vec<&mut LoadReport>, job: &Job) {
    let mut counts = LastRun::default();
    reports.iter().for_each(|report| counts.add(report.outcome));
    let mut news: Vec<(&mut LoadReport, Vec<String>)> = reports
        .into_iter()
        .filter(|report| report.outcome != Outcome::Planned)
        .filter_map(|report| notice::lines(report).map(|lines| (report, lines)))
        .collect();
    if news.is_empty() {
        return;
    }
    news.sort_by_key(|(report, _)| urgency(report.outcome));
    let mut lines = Vec::from_iter(counts.sentence());
    if news.len() <= MAX_TOLD_IN_FULL {
        lines.extend(news.iter().flat_map(|(_, lines)| lines.clone()));
    } else {
        let command = context.command_of(["runs", "--since", "12h"].map(String::from));
        lines.push(format!("Each with its cause and command: {command}"));
        lines.extend(by_cause(&news));
    }
    if let Some(delivery) = notice::send(context, lines, job).await {
        for (report, _) in news {
            let last = report.steps.len() - 1;
            delivery.enter_in(report, last);
        }
    }
}

/// For each cause its tables, and one of them as an example.
fn by_cause(news: &[(&mut LoadReport, Vec<String>)]) -> Vec<String> {
    let mut groups: BTreeMap<(u8, String), Vec<(&str, &str)>> = BTreeMap::new();
    for (report, lines) in news {
        let cause = match &report.error {
            Some(error) => format!("{} [{}]", report.outcome.label(), error.code),
            None => "committed with changes".into(),
        };
        groups
            .entry((urgency(report.outcome), cause))
            .or_default()
            .push((&report.table, &lines[1]));
    }
    let mut lines = Vec::new();
    for ((rank, cause), loads) in groups {
        let mark = if rank == urgency(Outcome::Committed) {
            "!"
        } else {
            "✗"
        };
        lines.push(format!("{mark} {} {cause}:", plural(loads.len(), "table")));
        let tables: Vec<&str> = loads.iter().map(|(table, _)| *table).collect();
        lines.extend(
            tables
                .chunks(TABLES_PER_LINE)
                .map(|tables| format!("    {}", tables.join(", "))),
        );
        let (table, detail) = loads[0];
        lines.push(format!(
            "    {table}: {}",
            fit(detail.trim_start_matches(['✗', '!', ' ']), 250)
        ));
    }
    lines
}
