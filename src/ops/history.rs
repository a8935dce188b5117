//! What has been loaded, and the answer to "did it commit?".

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Context, Job};
use crate::model::error::{Error, Result};
use crate::model::ledger::{LoadRecord, LoadedObject};
use crate::model::load_id::LoadId;
use crate::warehouse::{Purpose, Session};

const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub enum Verdict {
    Committed(Box<LoadRecord>, Vec<LoadedObject>),
    RolledBack,
    /// The load's session, or a lock on its table, is still there.
    Unknown,
}

pub async fn recent(context: &Context, most: usize, job: &Job) -> Result<Vec<LoadRecord>> {
    context.ledger(&context.connect(Purpose::Read, job).await?).loads(None, most).await
}

pub async fn verdict(context: &Context, id: &LoadId, patience: Duration, job: &Job) -> Result<Verdict> {
    job.doing("Reading the ledger");
    settle(context, &context.connect(Purpose::Read, job).await?, id, patience).await
}

/// A COMMIT can succeed after its client has died. So a missing record means "rolled back" only if
/// it is read after the load's session and its lock have been seen to be gone.
pub(super) async fn settle(context: &Context, session: &Session, id: &LoadId, patience: Duration) -> Result<Verdict> {
    let (ledger, deadline) = (context.ledger(session), Instant::now() + patience);
    loop {
        let state = session.row(&session.sql().unsettled(id)).await?;
        let (unsettled, table_exists) = (state.flag(0), state.flag(1));
        if let Some(record) = ledger.loads(Some(id), 1).await?.pop() {
            return Ok(Verdict::Committed(Box::new(record), ledger.objects_of(id).await?));
        }
        if !table_exists {
            return Err(Error::usage(
                "load-id",
                format!("load {id} is not in this ledger, and its table is not in this database"),
            )
            .hint("Check --env or --warehouse: the load may have run against another one."));
        }
        if !unsettled {
            return Ok(Verdict::RolledBack);
        }
        if Instant::now() >= deadline {
            return Ok(Verdict::Unknown);
        }
        sleep(LOOK_AGAIN).await;
    }
}
