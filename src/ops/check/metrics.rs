//! A check's result in Prometheus' text format.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use super::{Checks, Status};
use crate::model::error::Result;
use crate::ops::new_file::replace;

fn label(value: &str) -> String {
    value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, i64)>) -> String {
    let samples = samples
        .into_iter()
        .map(|(labels, value)| format!("{name}{labels} {value}\n"));
    format!(
        "# HELP {name} {help}\n# TYPE {name} gauge\n{}",
        samples.collect::<String>()
    )
}

/// Without `checks` the run has failed. That is written too, so that an old result cannot pass
/// for a new one.
pub async fn write(path: &Path, env: Option<&str>, checks: Option<&Checks>) -> Result<()> {
    // A series may occur only once, and several schema files can be broken.
    let mut worst: BTreeMap<(&str, &str), Status> = BTreeMap::new();
    for check in checks.iter().flat_map(|checks| &checks.checks) {
        let status = worst
            .entry((&check.table, check.name))
            .or_insert(check.status);
        *status = check.status.min(*status);
    }
    let env = format!("env=\"{}\"", label(env.unwrap_or_default()));
    let series =
        |(table, name): &(&str, &str)| format!("{env},table=\"{}\",check=\"{name}\"", label(table));
    let failed = worst.iter().map(|(key, status)| {
        (
            format!("{{{}}}", series(key)),
            i64::from(*status <= Status::Failed),
        )
    });
    let statuses = worst.iter().map(|(key, status)| {
        (
            format!("{{{},status={}}}", series(key), serde_json::json!(status)),
            1,
        )
    });
    let text = [
        gauge(
            "dunnage_check_failed",
            "1 if the check failed or could not be made.",
            failed,
        ),
        gauge(
            "dunnage_check_status",
            "1 for the status that the check has.",
            statuses,
        ),
        gauge(
            "dunnage_check_completed",
            "0 if the run stopped before it had a result.",
            [(format!("{{{env}}}"), i64::from(checks.is_some()))],
        ),
        gauge(
            "dunnage_check_last_run_timestamp_seconds",
            "When the run ended.",
            [(format!("{{{env}}}"), Timestamp::now().as_second())],
        ),
    ];
    replace(path, text.concat().as_bytes()).await
}
