//! Statements about sessions: our own, and those in its way.

use std::time::Duration;

use super::{Postgres, literal};
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::rows::catalog::BlockerRow;
use crate::sql::{CommitCheck, Fragment, Query, SessionSql, Setup};

pub const DURABLE_COMMIT: &str = "SELECT set_config('synchronous_commit', 'on', true)\nWHERE \
     current_setting('synchronous_commit') = 'off'";

fn sessions_of(load: &LoadId) -> Fragment {
    sql!(
        "pg_catalog.pg_stat_activity own WHERE own.application_name = {} AND own.pid <> \
         pg_backend_pid()",
        literal(&load.application_name())
    )
}

impl SessionSql for Postgres {
    fn session_setup(&self, read_only: bool, lock_timeout: Duration) -> Setup {
        // Zero would mean no limit at all.
        let lock_timeout = lock_timeout.as_millis().clamp(1, i32::MAX as u128);
        let access = if read_only {
            "SET TRANSACTION READ ONLY; "
        } else {
            ""
        };
        Setup::EachTransaction(sql!(
            "{access}SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL \
             extra_float_digits = 1; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL lock_timeout \
             = {lock_timeout}",
            access,
            lock_timeout
        ))
    }

    /// A stronger setting, such as remote_apply, is left as it is.
    fn durable_commit(&self) -> Option<&'static str> {
        Some(DURABLE_COMMIT)
    }

    fn blockers(&self, process: i32) -> Query<BlockerRow> {
        sql!(
            "SELECT pid AS process_id, usename AS user_name, application_name AS application, state,
  extract(epoch FROM now() - xact_start)::bigint AS transaction_seconds
FROM pg_catalog.pg_stat_activity
WHERE pid = ANY (pg_blocking_pids({process}))
ORDER BY xact_start", process)
        .into()
    }

    fn cancel(&self, _: i32) -> Option<Fragment> {
        None
    }

    fn end_sessions(&self, load: &LoadId) -> Option<Fragment> {
        Some(sql!(
            "SELECT pg_terminate_backend(own.pid) FROM {}",
            sessions_of(load)
        ))
    }

    /// Seeing the lock free proves as much as taking it, and needs no grant. A standby can prove
    /// nothing, since the commit may not have reached it yet.
    fn commit_check(&self, load: &LoadId, _: &TableName) -> CommitCheck {
        CommitCheck::Ask(
            sql!(
                "SELECT pg_is_in_recovery() OR EXISTS (SELECT FROM {}) OR EXISTS (
  SELECT FROM pg_catalog.pg_locks
  WHERE relation = {} AND mode = 'ExclusiveLock' AND locktype = 'relation'
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))",
                sessions_of(load),
                load.table_id
            )
            .into(),
        )
    }

    fn serialise_ledger_creation(&self) -> Option<Fragment> {
        // The key is "dunnage" in ASCII.
        Some(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT \
             pg_advisory_xact_lock(x'64756e6e616765'::bigint)"
                .into(),
        )
    }
}
