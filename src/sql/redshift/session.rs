//! Statements about sessions: our own, and those in its way.

use std::time::Duration;

use super::Redshift;
use crate::model::error::Error;
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::Case;
use crate::sql::Turnstile;
use crate::sql::fragment::Ident;
use crate::sql::fragment::list;
use crate::sql::fragment::quoted_table;
use crate::sql::rows::catalog::BlockerRow;
use crate::sql::{CommitCheck, Fragment, Query, SessionSql, Setup};

impl SessionSql for Redshift {
    /// It has no setting for a lock timeout, which the client keeps, or for a read-only session.
    fn session_setup(&self, _: bool, _: Duration, _: &str) -> Setup {
        Setup::Once(&["SET timezone TO 'UTC'", "SET datestyle TO 'ISO, MDY'"])
    }

    fn case_for(&self, statement: &str) -> Option<Case> {
        Case::needed_by(statement)
    }

    fn turnstile(
        &self,
        ledger_schema: &str,
        table_id: u32,
        table: &TableName,
    ) -> Option<Turnstile> {
        let name = sql!("{}.lock_{table_id}", Ident::new(ledger_schema), table_id);
        Some(Turnstile {
            exists: sql!(
                "SELECT count(*) > 0 FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON \
                 n.oid = c.relnamespace
WHERE n.nspname = {} AND c.relname = 'lock_{table_id}'",
                super::literal(ledger_schema),
                table_id
            )
            .into(),
            creation: vec![
                // This waits for a write that began without a turnstile, and keeps off the next
                // until it can see this one.
                sql!("SELECT 1 AS one FROM {} LIMIT 0", quoted_table(table)),
                sql!("CREATE TABLE {name} (unused integer)", name),
                // It stays empty, and whoever may load has to be able to lock it.
                sql!("GRANT SELECT, UPDATE ON {name} TO PUBLIC", name),
            ],
            lock: sql!("LOCK {name}", name),
            name,
        })
    }

    fn explain_error(&self, message: &str, detail: &str) -> Option<Error> {
        super::errors::explain(message, detail)
    }

    fn durable_commit(&self) -> Option<&'static str> {
        None
    }

    fn cancel(&self, process: i32) -> Option<Fragment> {
        Some(sql!("SELECT pg_cancel_backend({process})", process))
    }

    fn endless(&self, table: &Fragment) -> Option<(Vec<Fragment>, Fragment)> {
        let before = vec![
            sql!("CREATE TEMP TABLE {table} (v integer)", table),
            sql!(
                "INSERT INTO {table} VALUES {}",
                list((0..100u32).map(|nth| sql!("({nth})", nth))),
                table
            ),
            "SET statement_timeout TO 30000".into(),
        ];
        let joined = list(
            ["a", "b", "c", "d", "e", "f", "g"].map(|alias| sql!("{table} {alias}", table, alias)),
        );
        Some((
            before,
            sql!(
                "SELECT max(a.v + b.v + c.v + d.v + e.v + f.v + g.v) FROM {joined}",
                joined
            ),
        ))
    }

    fn blockers(&self, process: i32) -> Query<BlockerRow> {
        sql!(
            "SELECT DISTINCT holder.pid AS process_id, trim(holder.txn_owner) AS user_name,
  NULL::varchar AS application, NULL::varchar AS state, NULL::bigint AS transaction_seconds
FROM svv_transactions holder JOIN svv_transactions waiter ON waiter.relation = holder.relation
WHERE waiter.pid = {process} AND NOT waiter.granted AND holder.granted AND holder.pid <> {process}
ORDER BY 1",
            process
        )
        .into()
    }

    /// Only a process number would identify the session, and that may be someone else's by now.
    fn end_sessions(&self, _: &LoadId) -> Option<Fragment> {
        None
    }

    /// Other users' transactions can be hidden, so seeing none would prove nothing.
    fn commit_check(
        &self,
        _: &LoadId,
        table: &TableName,
        turnstile: Option<&Turnstile>,
    ) -> CommitCheck {
        let tables = turnstile
            .map(|turnstile| turnstile.name.clone())
            .into_iter()
            .chain([quoted_table(table)]);
        CommitCheck::Lock(sql!("LOCK {}", list(tables)))
    }

    fn serialise_ledger_creation(&self) -> Option<Fragment> {
        None
    }
}
