//! The tables of rows that loads have kept for an undo. They lie in a schema beside the ledger's
//! or, where the user may not create that and row policies can close them, in the ledger's own.

use jiff::Timestamp;

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::model::load::undo::KeptTable;
use crate::model::schema::names::TableName;
use crate::sql;
use crate::sql::rows::catalog::TableNameRow;

impl Ledger<'_> {
    /// Those that have expired too.
    pub async fn kept_tables(self) -> Result<Vec<KeptTable>> {
        let names = self
            .session
            .fetch(&self.session.sql().kept_tables(self.schema))
            .await?;
        let named = |row: TableNameRow| {
            KeptTable::named(TableName {
                schema: row.schema_name,
                name: row.table_name,
            })
        };
        Ok(names.into_iter().filter_map(named).collect())
    }

    async fn has_schema(self, schema: &str) -> Result<bool> {
        let query = self.session.sql().ledger_exists(schema);
        Ok(self.session.fetch_one(&query).await?.has_schema)
    }

    /// The schema in which this user can keep rows, or else the statements that would give them
    /// one.
    pub async fn room_to_keep(
        self,
        database: &str,
    ) -> Result<std::result::Result<String, Vec<sql::Fragment>>> {
        let session = self.session;
        let dialect = session.sql();
        let user = &session.user;
        let own = KeptTable::schema(self.schema);
        let fallback = dialect.engine().has_row_policies().then_some(self.schema);
        for schema in [own.as_str()].into_iter().chain(fallback) {
            let rights = match self.has_schema(schema).await? {
                true => ["USAGE", "CREATE"]
                    .map(|right| dialect.schema_privilege(schema, right, user))
                    .into(),
                false => vec![dialect.database_privilege(database, "CREATE", user)],
            };
            if session.has_all(rights).await? {
                return Ok(Ok(schema.to_owned()));
            }
        }
        let create = (!self.has_schema(&own).await?).then(|| dialect.create_kept_schema(&own));
        Ok(Err(create
            .into_iter()
            .chain([dialect.grant_kept_schema(&own, Some(user), true)])
            .collect()))
    }

    /// Where each table of kept rows is closed by itself, the ledger's users share the schema.
    pub async fn ensure_kept_schema(self, schema: &str) -> Result<()> {
        if self.has_schema(schema).await? {
            return Ok(());
        }
        let session = self.session;
        let dialect = session.sql();
        let users = self.users().await?;
        let grants = users.iter().map(|user| {
            dialect.grant_kept_schema(schema, user.grantee.as_deref(), user.may_insert)
        });
        let statements = [sql::BEGIN.into(), dialect.create_kept_schema(schema)].into_iter();
        for statement in statements.chain(grants).chain([sql::COMMIT.into()]) {
            if let Err(failure) = session.execute(&statement).await {
                session.execute(sql::ROLLBACK).await?;
                // Another load may have got there first.
                return self.has_schema(schema).await?.then_some(()).ok_or(failure);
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
