//! Statements about sessions: our own, and those in its way.

use std::time::Duration;

use super::Redshift;
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::shared::quote;
use crate::sql::{SessionSql, Settling, Setup};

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

    fn durable_commit(&self) -> Option<&'static str> {
        None
    }

    fn cancel(&self, process: i32) -> Option<String> {
        Some(format!("SELECT pg_cancel_backend({process})"))
    }

    fn blockers(&self, process: i32) -> String {
        format!(
            "SELECT DISTINCT holder.pid, trim(holder.txn_owner), NULL::varchar, NULL::varchar, NULL::bigint
FROM svv_transactions holder JOIN svv_transactions waiter ON waiter.relation = holder.relation
WHERE waiter.pid = {process} AND NOT waiter.granted AND holder.granted AND holder.pid <> {process}
ORDER BY 1"
        )
    }

    /// Only a process number would identify the session, and that may be someone else's by now.
    fn end_sessions(&self, _: &LoadId) -> Option<String> {
        None
    }

    /// Other users' transactions can be hidden, so seeing none would prove nothing.
    fn settling(&self, _: &LoadId, table: &TableName) -> Settling {
        Settling::Lock(format!("LOCK {}", quote::table(table)))
    }

    fn serialise_ledger_creation(&self) -> Option<String> {
        None
    }
}
