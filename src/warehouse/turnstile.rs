//! The tables on which writes take turns, where locking the target would stop its readers.

use std::time::Duration;

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::sql::{self, Turnstile};

impl Ledger<'_> {
    fn turnstile(self, table_id: u32, table: &TableName) -> Option<Turnstile> {
        self.session.sql().turnstile(self.schema, table_id, table)
    }

    pub(super) async fn existing_turnstile(
        self,
        table_id: u32,
        table: &TableName,
    ) -> Result<Option<Turnstile>> {
        match self.turnstile(table_id, table) {
            Some(turnstile) if self.session.fetch_one(&turnstile.exists).await? => {
                Ok(Some(turnstile))
            }
            _ => Ok(None),
        }
    }

    /// Whether the table has one, or this user can give it one.
    pub async fn can_have_turnstile(self, table: &Table) -> Result<bool> {
        let session = self.session;
        let dialect = session.sql();
        let Some(turnstile) = self.turnstile(table.summary.id, table.name()) else {
            return Ok(false);
        };
        Ok(session.fetch_one(&turnstile.exists).await?
            || !session
                .fetch_one(&dialect.ledger_exists(self.schema))
                .await?
                .has_schema
            || session
                .fetch_one(
                    &dialect
                        .schema_privilege(self.schema, "CREATE", &session.user)
                        .query,
                )
                .await?)
    }

    /// Of two that race, one fails and finds that the other has done it.
    pub async fn ensure_turnstile(self, table: &Table, lock_timeout: Duration) -> Result<()> {
        let session = self.session;
        let Some(turnstile) = self.turnstile(table.summary.id, table.name()) else {
            return Ok(());
        };
        if session.fetch_one(&turnstile.exists).await? {
            return Ok(());
        }
        let creating = async {
            session.execute(sql::BEGIN).await?;
            for statement in &turnstile.creation {
                session.lock(statement, lock_timeout).await?;
            }
            session.execute(sql::COMMIT).await
        };
        let Err(failure) = creating.await else {
            return Ok(());
        };
        let is_there = session.execute(sql::ROLLBACK).await.is_ok()
            && session.fetch_one(&turnstile.exists).await.unwrap_or(false);
        if is_there { Ok(()) } else { Err(failure) }
    }

    /// For a write that was planned without one, and holds the table's own lock by now.
    pub async fn lock_turnstile_if_any(self, table: &Table, lock_timeout: Duration) -> Result<()> {
        match self
            .existing_turnstile(table.summary.id, table.name())
            .await?
        {
            Some(turnstile) => self.session.lock(&turnstile.lock, lock_timeout).await,
            None => Ok(()),
        }
    }
}
