//! `dunnage history`

use serde::Serialize;
use serde_json::json;

use super::args::HistoryArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::versions_read;
use crate::model::load::ledger::{LoadRecord, LoadedObject};
use crate::ops::load::earlier;

use crate::model::load::run::Run;
use crate::model::text::{count, size};
use crate::ops::failed_copies::FailedCopies;
use crate::ops::handover;
use crate::ops::load::Outcome;
use crate::pipeline::commit_status::CommitStatus;

#[derive(Serialize)]
struct Committed<'a> {
    outcome: Outcome,
    #[serde(flatten)]
    record: &'a LoadRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    objects: Option<&'a [LoadedObject]>,
}

#[derive(Serialize)]
struct Loads<'a> {
    loads: Vec<Committed<'a>>,
    #[serde(flatten)]
    failures: Option<&'a FailedCopies>,
}

pub async fn run(invocation: &Invocation, arguments: HistoryArgs) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let Some(id) = arguments.load_id else {
        let (records, failures) =
            crate::ops::history::recent(context, arguments.limit as usize, job).await?;
        let loads = records
            .iter()
            .map(|record| Committed {
                outcome: Outcome::Committed,
                record,
                objects: None,
            })
            .collect();
        output.report(
            &Loads {
                loads,
                failures: failures.as_ref(),
            },
            || list(&records) + &failures.as_ref().map(failed).unwrap_or_default(),
        );
        return Ok(Exit::Done);
    };
    let id = earlier::id_of(context, &id, job).await?;
    if arguments.handover {
        let markdown = handover::write(context, &id, job).await?;
        output.report(&json!({ "load_id": id, "handover": markdown }), || {
            markdown.clone()
        });
        return Ok(Exit::Done);
    }
    let (status, run) = crate::ops::runs::outcome(context, &id, job).await?;
    match status {
        CommitStatus::Committed(record, objects) => {
            output.report(
                &Committed {
                    outcome: Outcome::Committed,
                    record: &record,
                    objects: Some(&objects),
                },
                || detail(&record, &objects),
            );
        }
        CommitStatus::RolledBack => {
            let mut object = run.as_ref().map_or(json!({}), |run| {
                json!(Run {
                    request: None,
                    ..run.clone()
                })
            });
            // This answers "did it commit?", which a refusal did not either.
            object["outcome"] = json!(Outcome::RolledBack);
            object["load_id"] = json!(id);
            let why = run
                .as_ref()
                .map(super::runs::explanation)
                .unwrap_or_default();
            output.report(&object, || {
                format!("Load {id} did not commit. Its table has none of it.\n{why}")
            });
        }
        CommitStatus::Unknown => {
            let error = Error::new(
                Code::OutcomeUnknown,
                format!("load {id} has not committed, but still could"),
            )
            .hint(
                "Its session is still connected, its table is locked, or this is a standby. \
                     Ask the primary again shortly.",
            );
            output.explain(&error);
            output.report(
                &json!({ "outcome": Outcome::Unknown, "load_id": id, "error": error }),
                String::new,
            );
            return Ok(Exit::Unknown);
        }
    }
    Ok(Exit::Done)
}

fn list(records: &[LoadRecord]) -> String {
    if records.is_empty() {
        return "No load has been committed here.\n".into();
    }
    let rows = records.iter().map(|load| {
        let trimmed: u64 = load.trimmed.iter().map(|trim| trim.rows).sum();
        [
            load.load_id.clone(),
            load.table.clone(),
            load.label(),
            count(load.rows.loaded),
            count(trimmed),
            count(load.rows.rejected),
            load.operator.clone(),
        ]
    });
    columns(
        [
            "load",
            "table",
            "mode",
            ">loaded",
            ">trimmed",
            ">rejected",
            "by",
        ],
        rows,
    )
}

fn failed(failures: &FailedCopies) -> String {
    let rows = failures.list.iter().map(|copy| {
        [
            copy.started_at.clone(),
            copy.table.clone(),
            copy.error.sentence(),
        ]
    });
    let list = if failures.list.is_empty() {
        "None that this user can see.\n".into()
    } else {
        columns(["time", "table", "cause"], rows)
    };
    format!(
        "\nFailed COPYs of the last seven days\n{list}{}",
        failures.caveat.as_deref().unwrap_or_default()
    )
}

fn detail(load: &LoadRecord, objects: &[LoadedObject]) -> String {
    let mut text = format!("Load {} committed at {}\n", load.load_id, load.committed_at);
    text += &format!(
        "{} into {}, by {} as {}\n",
        load.mode, load.table, load.operator, load.database_user
    );
    text += &format!(
        "{}; {} updated, {} deleted\n",
        load.rows.equation(&load.mode),
        count(load.rows.updated),
        count(load.rows.deleted)
    );
    text.extend(load.trimmed.iter().map(|trim| trim.sentence() + "\n"));
    text.extend(load.restores.iter().map(|done| done.sentence() + "\n"));
    text.extend(load.sequels().into_iter().map(|sentence| sentence + "\n"));
    text.extend(
        versions_read(objects)
            .into_iter()
            .map(|sentence| sentence + "\n"),
    );
    if let Some(path) = &load.rejects_file {
        text += &format!("Rejects: {path}\n");
    }
    let rows = objects
        .iter()
        .map(|object| [object.uri.clone(), count(object.rows), size(object.size)]);
    format!(
        "{text}Command: {}\n\n{}",
        load.command,
        columns(["object", ">rows", ">size"], rows)
    )
}
