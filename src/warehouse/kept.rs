//! The tables of rows that loads have kept for an undo. They lie in a schema beside the ledger's.

use jiff::Timestamp;

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::model::load::undo::KeptTable;
use crate::model::schema::names::TableName;
use crate::sql;

impl Ledger<'_> {
    /// Those that have expired too.
    pub async fn kept_tables(self) -> Result<Vec<KeptTable>> {
        let schema = KeptTable::schema(self.schema);
        let names = self
            .session
            .fetch(&self.session.sql().kept_tables(&schema))
            .await?;
        let named = |name: String| {
            KeptTable::named(TableName {
                schema: schema.clone(),
                name,
            })
        };
        Ok(names.into_iter().filter_map(named).collect())
    }

    pub async fn has_kept_schema(self) -> Result<bool> {
        let query = self
            .session
            .sql()
            .ledger_exists(&KeptTable::schema(self.schema));
        Ok(self.session.fetch_one(&query).await?.has_schema)
    }

    /// Where each table of kept rows is closed by itself, the ledger's users share the schema.
    pub async fn ensure_kept_schema(self) -> Result<()> {
        if self.has_kept_schema().await? {
            return Ok(());
        }
        let session = self.session;
        let dialect = session.sql();
        let schema = KeptTable::schema(self.schema);
        let users = self.users().await?;
        let grants = users.iter().map(|user| {
            dialect.grant_kept_schema(&schema, user.grantee.as_deref(), user.may_insert)
        });
        let statements = [sql::BEGIN.into(), dialect.create_kept_schema(&schema)].into_iter();
        for statement in statements.chain(grants).chain([sql::COMMIT.into()]) {
            if let Err(failure) = session.execute(&statement).await {
                session.execute(sql::ROLLBACK).await?;
                // Another load may have got there first.
                return self.has_kept_schema().await?.then_some(()).ok_or(failure);
            }
        }
        Ok(())
    }

    /// Only its owner may drop a table, so one that cannot be dropped is left to that user's next
    /// load.
    pub async fn drop_expired(self) -> Result<()> {
        for kept in self.kept_tables().await? {
            if kept.until <= Timestamp::now() {
                _ = self
                    .session
                    .execute(&self.session.sql().drop_kept(&kept))
                    .await;
            }
        }
        Ok(())
    }
}
