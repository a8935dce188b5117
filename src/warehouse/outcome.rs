//! Whether a load could still commit.

use std::time::Duration;

use super::ledger::Ledger;
use crate::model::error::{Code, Result};
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::{self, CommitCheck};

/// A waiting LOCK holds up the table's readers, so it does not wait long at a time.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// `None` if this database does not have the load's table.
pub async fn could_still_commit(ledger: Ledger<'_>, load: &LoadId) -> Result<Option<bool>> {
    let session = ledger.session;
    let table = match session
        .fetch(&session.sql().table_by_id(load.table_id))
        .await?
        .pop()
    {
        Some(row) => TableName {
            schema: row.schema_name,
            name: row.table_name,
        },
        None if load.table_id != 0 => return Ok(None),
        // A table that is being created cannot be seen, but its load writes the ledger before it
        // commits.
        None if ledger.exists().await? => TableName {
            schema: ledger.schema.into(),
            name: "loads".into(),
        },
        None => return Ok(Some(false)),
    };
    let turnstile = ledger.existing_turnstile(load.table_id, &table).await?;
    match session.sql().commit_check(load, &table, turnstile.as_ref()) {
        CommitCheck::Ask(query) => Ok(Some(session.fetch_one(&query).await?)),
        CommitCheck::Lock(statement) => {
            session.execute(sql::BEGIN).await?;
            let taken = session.lock(&statement, LOCK_TIMEOUT).await;
            session.execute(sql::ROLLBACK).await?;
            match taken {
                Err(failure) if failure.code == Code::LockTimeout => Ok(Some(true)),
                taken => taken.map(|()| Some(false)),
            }
        }
    }
}
