//! Sending this machine's runs to the ledger, outside any load's transaction.

use std::time::Duration;

use super::commit_status::{self, CommitStatus};
use super::local_runs::{self, LocalRun};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::load::run::{Outcome, Run};
use crate::warehouse::Purpose;

/// A load has ended by now, and whoever started it is waiting.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Sends `own`, which has no file, and every run that is kept here. What cannot be sent stays.
pub async fn send(context: &Context, own: Option<&Run>, job: &Job) -> Result<()> {
    if context.settings.read_only || (own.is_none() && local_runs::list(context).is_empty()) {
        return Ok(());
    }
    let sending = tokio::time::timeout(TIMEOUT, Box::pin(send_each(context, own, job))).await;
    sending.unwrap_or_else(|_| {
        Err(Error::new(
            Code::Connect,
            "the ledger did not answer in time",
        ))
    })
}

async fn send_each(context: &Context, own: Option<&Run>, job: &Job) -> Result<()> {
    let session = context.connect(Purpose::Experiment, &job.afresh()).await?;
    let ledger = context.ledger(&session);
    ledger.ensure_runs().await?;
    if let Some(run) = own {
        ledger.record_run(run).await?;
    }
    for (file, mut run) in LocalRun::claim_each(context) {
        if run.outcome == Outcome::Unknown {
            match commit_status::settle(context, &session, &run.load_id, Duration::from_millis(300))
                .await
            {
                Ok(CommitStatus::Committed(..)) => {
                    file.remove();
                    continue;
                }
                Ok(CommitStatus::Unknown) => continue,
                Ok(CommitStatus::RolledBack) => run = commit_status::rolled_back(run),
                // Its table is gone, so it stays unknown for good.
                Err(failure) if failure.code == Code::LoadId => {}
                Err(failure) => return Err(failure),
            }
        }
        ledger.record_run(&run).await?;
        file.remove();
    }
    // Somebody who may delete will come along.
    _ = ledger.prune_runs().await;
    _ = ledger.drop_expired().await;
    Ok(())
}
