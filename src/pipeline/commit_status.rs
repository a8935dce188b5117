//! The answer to "did it commit?".

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::local_runs::LocalRun;
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Finding, Result, Setting, Severity};
use crate::model::load::ledger::{LoadFilter, LoadRecord, LoadedObject};
use crate::model::load::load_id::LoadId;
use crate::model::load::run::{Outcome, Run, SharedFinding};
use crate::warehouse::{Purpose, Session, outcome};

/// A killed load's session takes a moment to notice.
const TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What became of a load, as the warehouse tells it.
#[derive(Debug, Clone)]
pub enum CommitStatus {
    Committed(Box<LoadRecord>, Vec<LoadedObject>),
    RolledBack,
    /// The load's session, or a lock on its table, is still there.
    Unknown,
}

/// Asks the ledger, and waits a moment for a load that may be about to commit.
pub async fn find(context: &Context, id: &LoadId, job: &Job) -> Result<CommitStatus> {
    job.doing("Reading the ledger");
    let status = settle(
        context,
        &context.connect(Purpose::Read, job).await?,
        id,
        TIMEOUT,
    )
    .await?;
    if let Some((file, run)) = LocalRun::claim_each(context).find(|(_, run)| run.load_id == *id) {
        match status {
            CommitStatus::Committed(..) => file.remove(),
            CommitStatus::RolledBack => file.write(context, &rolled_back(run)),
            CommitStatus::Unknown => {}
        }
    }
    Ok(status)
}

/// The record of a run that has turned out not to have committed.
pub fn rolled_back(mut run: Run) -> Run {
    if run.outcome == Outcome::Unknown {
        let error = Error::new(
            Code::Interrupted,
            "it was cut off during Publish, and did not commit",
        );
        run.outcome = Outcome::RolledBack;
        run.error = Some(SharedFinding::of(&Finding::from_error(
            Severity::Refusal,
            error,
        )));
    }
    run
}

/// A COMMIT can succeed after its client has died. So a missing record means "rolled back" only if
/// it is read after the load's session and its lock have been seen to be gone.
pub async fn settle(
    context: &Context,
    session: &Session,
    id: &LoadId,
    timeout: Duration,
) -> Result<CommitStatus> {
    let ledger = context.ledger(session);
    let deadline = Instant::now() + timeout;
    let mut settled = false;
    loop {
        if let Some(record) = ledger.loads(LoadFilter::Only(id), 1).await?.pop() {
            let record = LoadRecord {
                statements: Some(ledger.statements_of(id).await?),
                ..record
            };
            let objects = ledger
                .objects_of(&[&record.load_id])
                .await?
                .into_iter()
                .map(|(_, object)| object)
                .collect();
            return Ok(CommitStatus::Committed(Box::new(record), objects));
        }
        if settled {
            return Ok(CommitStatus::RolledBack);
        }
        if Instant::now() >= deadline {
            return Ok(CommitStatus::Unknown);
        }
        settled = !outcome::could_still_commit(ledger, id)
            .await?
            .ok_or_else(|| {
                Error::new(
                    Code::LoadId,
                    format!(
                        "load {id} is not in this ledger, and its table is not in this database"
                    ),
                )
                .hint("The load may have run against another warehouse.")
                .remedy(Setting::Environment)
            })?;
        sleep(POLL_INTERVAL).await;
    }
}
