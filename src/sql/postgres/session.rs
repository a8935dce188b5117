//! Statements about sessions: our own, and those in its way.

use std::time::Duration;

use super::{Postgres, literal};
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::sql::Turnstile;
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
    fn session_setup(&self, read_only: bool, lock_timeout: Duration, version: &str) -> Setup {
        let major = version
            .split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse::<u32>().ok());
        // Otherwise a client that is killed keeps its lock until its statement ends.
        let looks_for_client = if major >= Some(14) && version.contains("linux") {
            "SET LOCAL client_connection_check_interval = 1000; "
        } else {
            ""
        };
        // Zero would mean no limit at all.
        let lock_timeout = lock_timeout.as_millis().clamp(1, i32::MAX as u128);
        let access = if read_only {
            "SET TRANSACTION READ ONLY; "
        } else {
            ""
        };
        Setup::EachTransaction(sql!(
            "{access}{looks_for_client}SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; \
             SET LOCAL \
             extra_float_digits = 1; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL lock_timeout \
             = {lock_timeout}",
            access,
            looks_for_client,
            lock_timeout
        ))
    }

    /// Behind a pool the process is another, so the statement's text counts too.
    fn is_at_work(&self, process: i32, statement: &str) -> Option<Fragment> {
        Some(sql!(
            "SELECT EXISTS (SELECT FROM pg_catalog.pg_stat_activity
WHERE (pid = {process} OR strpos(query, {}) > 0) AND pid <> pg_backend_pid()
  AND coalesce(state, '') NOT LIKE 'idle%' AND wait_event IS DISTINCT FROM 'ClientRead'
  AND wait_event IS DISTINCT FROM 'ClientWrite')",
            literal(&statement[..statement.floor_char_boundary(200)]),
            process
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
    fn commit_check(&self, load: &LoadId, _: &TableName, _: Option<&Turnstile>) -> CommitCheck {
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
