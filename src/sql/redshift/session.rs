//! Statements about sessions: our own, and those in its way.

use std::time::Duration;

use super::Redshift;
use crate::model::error::Error;
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::fragment::quoted_table;
use crate::sql::rows::catalog::BlockerRow;
use crate::sql::{CommitCheck, Fragment, Query, SessionSql, Setup};

impl SessionSql for Redshift {
    /// It has no setting for a lock timeout, which the client keeps, or for a read-only session.
    fn session_setup(&self, _: bool, _: Duration) -> Setup {
        Setup::Once(&[
            "SET timezone TO 'UTC'",
            "SET datestyle TO 'ISO, MDY'",
            // Without it even quoted names are folded, and so are the names inside a SUPER.
            "SET enable_case_sensitive_identifier TO true",
        ])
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
    fn commit_check(&self, _: &LoadId, table: &TableName) -> CommitCheck {
        CommitCheck::Lock(sql!("LOCK {}", quoted_table(table)))
    }

    fn serialise_ledger_creation(&self) -> Option<Fragment> {
        None
    }
}
