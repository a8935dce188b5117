//! The end of the publishing transaction, and finding out what became of it.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Executor;
use crate::context::{Context, Event, Job, operator};
use crate::formats::conform::partition_of;
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::{LoadRecord, LoadedObject, Restoration};
use crate::model::load::load_id::LoadId;
use crate::model::load::rejects::RejectedRows;
use crate::model::source::snapshot::SourceFile;
use crate::pipeline::commit_status::{CommitStatus, settle};
use crate::pipeline::plan::Plan;
use crate::sql;
use crate::warehouse::{Purpose, Session};

/// How long to wait for a server that may be gone before giving the question to `history`.
const TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Balances the row counts, secures the rejects file and writes the ledger, in that order.
pub async fn record(run: &mut Executor<'_>) -> Result<()> {
    let plan = run.plan;
    let table = &run.plan.logical.rules.table;
    let restores = plan.logical.restoring().into_iter().flat_map(|restoring| {
        restoring.columns.iter().map(|widened| Restoration {
            restore_id: plan.id.to_string(),
            load_id: restoring.load.to_string(),
            column: table.columns[widened.column].name.clone(),
        })
    });
    let rejected_rows = run
        .counters
        .rejected_rows
        .iter()
        .map(|(&file, rows)| RejectedRows {
            uri: plan.files[file].object.location.to_string(),
            file_rows: Some(plan.file_stats[file].read),
            rows: rows.clone(),
        });
    let follows = plan.follows.as_ref();
    let record = LoadRecord {
        follows: follows.map(|follows| follows.load.load_id.clone()),
        corrected: follows
            .map(|follows| follows.corrected.clone())
            .unwrap_or_default(),
        rejected_rows: rejected_rows
            .filter(|_| run.counters.records_rejects && plan.logical.restoring().is_none())
            .collect(),
        key: plan.logical.rules.key_names(),
        restores: restores.collect(),
        load_id: plan.id.to_string(),
        table: table.name().to_string(),
        table_id: run.counters.table.created.unwrap_or(table.summary.id),
        mode: plan.logical.rules.kind.word().into(),
        database_user: run.session.user.clone(),
        operator: operator(),
        found_empty: run.counters.table.found_empty,
        rows: run.counters.balance(plan)?,
        files: plan.files.len() as u64,
        trimmed: run.report.trimmed.clone(),
        rejects_file: run
            .counters
            .rejects
            .secure()
            .await?
            .map(|path| path.display().to_string()),
        command: run.report.command.clone().unwrap_or_default(),
        ..LoadRecord::default()
    };
    let objects = plan.files.iter().zip(&plan.file_stats).map(
        |(
            SourceFile {
                object,
                partition,
                reach,
                ..
            },
            file_stats,
        )| LoadedObject {
            uri: object.location.to_string(),
            size: object.size,
            etag: object.etag.clone(),
            table: object.part().map(|part| part.mark(*reach)),
            rows: if file_stats.is_counted {
                file_stats.surviving
            } else {
                0
            },
            partition: serde_json::json!(partition_of(&plan.logical.rules, partition)).to_string(),
        },
    );
    let statements: Vec<&str> = run
        .report
        .steps
        .iter()
        .flat_map(|step| &step.sql)
        .map(String::as_str)
        .collect();
    run.context
        .ledger(run.session)
        .record(
            &record,
            &statements.join(";\n"),
            &objects.collect::<Vec<LoadedObject>>(),
        )
        .await
}

/// Once COMMIT is sent it is never cancelled: the operator gets the truth, even after asking to
/// stop.
pub async fn commit(run: &Executor<'_>, statement: &str) -> Result<()> {
    let job = run.job;
    if job.cancel.is_cancelled() {
        return Err(Error::interrupted());
    }
    let given_up = async {
        job.cancel.cancelled().await;
        sleep(TIMEOUT).await;
    };
    let cause = tokio::select! {
        answer = run.session.execute_regardless(statement) => match answer {
            // Only a conflict is certain to mean that nothing was committed.
            Err(failure) if failure.code != Code::Deadlock => failure,
            answered => return answered.map(drop),
        },
        () = given_up => Error::new(Code::ConnectionLost, "the server did not answer COMMIT"),
    };
    job.tell(Event::Notice(
        "COMMIT was sent but not confirmed; asking the ledger".into(),
    ));
    let id = &run.plan.id;
    match ask_ledger(run.context, id).await {
        CommitStatus::Committed(..) => Ok(()),
        CommitStatus::RolledBack => Err(Error {
            message: format!("{cause}, and the load was rolled back"),
            ..cause
        }),
        CommitStatus::Unknown => Err(Error::new(
            Code::OutcomeUnknown,
            "COMMIT was sent but not confirmed, and the ledger could not settle it",
        )
        .examples([cause.to_string()])
        .hint("Ask when the warehouse answers again.")
        .remedy(run.context.ask_history(id))),
    }
}

async fn ask_ledger(context: &Context, id: &LoadId) -> CommitStatus {
    let job = Job::new(CancellationToken::new(), |_| {});
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        let asking = async {
            let session = context.connect(Purpose::Read, &job).await?;
            // The server may not know that its client is gone. Ending the session decides the
            // matter.
            if let Some(statement) = session.sql().end_sessions(id) {
                session.execute(&statement).await?;
            }
            settle(context, &session, id, TIMEOUT).await
        };
        if let Ok(Ok(status)) = timeout(TIMEOUT * 2, asking).await {
            return status;
        }
        sleep(RECONNECT_PAUSE).await;
    }
    CommitStatus::Unknown
}

/// Returns whether the session is still fit for use. If not, closing it rolls back just as well.
pub async fn roll_back(session: &Session) -> bool {
    timeout(TIMEOUT / 2, session.execute_regardless(sql::ROLLBACK))
        .await
        .is_ok_and(|answer| answer.is_ok())
}

/// The load has committed, and must say so whatever happens here.
pub async fn drop_expired(context: &Context, session: &Session) {
    _ = timeout(TIMEOUT, context.ledger(session).drop_expired()).await;
}

/// Advice only, so a failure to look is passed over: the load has committed, and must say so.
pub async fn lagging_sequences(session: &Session, plan: &Plan) -> Vec<String> {
    let rules = &plan.logical.rules;
    let dialect = session.sql();
    let mut advice = Vec::new();
    for column in plan
        .logical
        .columns()
        .into_iter()
        .map(|index| rules.column(index))
    {
        if let Some(sequence) = &column.sequence
            && let Ok(Ok(true)) = timeout(
                TIMEOUT,
                session.fetch_one(&dialect.sequence_lags(rules.table.name(), column, sequence)),
            )
            .await
        {
            advice.push(
                dialect
                    .advance_sequence(rules.table.name(), column, sequence)
                    .into(),
            );
        }
    }
    advice
}
