//! The tables that a ledger of version 1 lacks: `runs`, `rejects` and `changes`.
//!
//! It gains them when one is first needed, and keeps its number: a teammate's older dunnage ignores
//! the tables, and would refuse another number.

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::sql::rows::ledger::{GrantRow, LedgerPresenceRow};
use crate::sql::{self, Fragment};

impl Ledger<'_> {
    pub(super) async fn presence(self) -> Result<LedgerPresenceRow> {
        self.session
            .fetch_one(&self.session.sql().ledger_exists(self.schema))
            .await
    }

    /// Who has rights on the ledger. Where the catalog cannot say, this user.
    pub(super) async fn users(self) -> Result<Vec<GrantRow>> {
        match self.session.sql().ledger_readers(self.schema) {
            Some(readers) => self.session.fetch(&readers).await,
            None => Ok(vec![GrantRow {
                grantee: Some(self.session.user.clone()),
                may_insert: true,
            }]),
        }
    }

    /// The statements that add what is lacking, with the rights that people have on the rest of the
    /// ledger.
    pub async fn migration(self) -> Result<Vec<Fragment>> {
        let sql = self.session.sql();
        let found = self.presence().await?;
        let users = self.users().await?;
        let lacking = [
            (!found.has_runs).then(|| ("runs", sql.add_runs(self.schema))),
            (!found.has_rejects).then(|| ("rejects", sql.add_rejects(self.schema))),
            (!found.has_changes).then(|| ("changes", sql.add_changes(self.schema))),
        ];
        let mut statements = Vec::new();
        for (table, create) in lacking.into_iter().flatten() {
            statements.push(create);
            statements.extend(users.iter().map(|user| {
                sql.grant_added(self.schema, table, user.grantee.as_deref(), user.may_insert)
            }));
        }
        Ok(statements)
    }

    async fn migrate(self) -> Result<()> {
        let session = self.session;
        session.execute(sql::BEGIN).await?;
        if let Some(statement) = session.sql().serialise_ledger_creation() {
            session.execute(&statement).await?;
        }
        for statement in self.migration().await? {
            session.execute(&statement).await?;
        }
        session.execute(sql::COMMIT).await.map(drop)
    }

    pub async fn has_changes(self) -> Result<bool> {
        Ok(self.presence().await?.has_changes)
    }

    /// Without that table, a file that came late would bring deleted rows back.
    pub async fn ensure_changes(self) -> Result<()> {
        match self.ensure_table(|found| found.has_changes).await {
            Err(failure) => Err(self.needs(failure, self.migration().await.unwrap_or_default())),
            ensured => ensured,
        }
    }

    /// Creates the ledger, or migrates it, unless it `has` what is needed.
    pub(super) async fn ensure_table(self, has: fn(LedgerPresenceRow) -> bool) -> Result<()> {
        self.ensure().await?;
        if !has(self.presence().await?)
            && let Err(failure) = self.migrate().await
        {
            self.session.execute(sql::ROLLBACK).await?;
            // Another process may have got there first.
            return has(self.presence().await?).then_some(()).ok_or(failure);
        }
        Ok(())
    }
}
