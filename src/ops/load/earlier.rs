//! Finding the earlier load that a restore, an undo or a retry is of.

use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::{LoadFilter, LoadRecord};
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableRef;
use crate::warehouse::{Purpose, Session};

/// The table of a load that is known only by its id.
pub async fn table_of(context: &Context, id: &LoadId, job: &Job) -> Result<TableRef> {
    let session = context.connect(Purpose::Read, job).await?;
    committed(context, &session, id).await?.table.parse()
}

pub async fn committed(context: &Context, session: &Session, id: &LoadId) -> Result<LoadRecord> {
    let mut loads = context
        .ledger(session)
        .loads(LoadFilter::Only(id), 1)
        .await?;
    loads.pop().ok_or_else(|| {
        Error::new(
            Code::LoadId,
            format!("load {id} is not in this ledger, so it has not committed here"),
        )
        .remedy(context.ask_history(id))
    })
}

/// The loads into the same table since `load`, newest first.
pub async fn since(
    context: &Context,
    session: &Session,
    load: &LoadRecord,
) -> Result<Vec<LoadRecord>> {
    context
        .ledger(session)
        .loads(LoadFilter::After(load), i32::MAX as usize)
        .await
}
