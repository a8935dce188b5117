//! The ledger's table of runs that did not commit. Old rows are deleted from this one.

use jiff::Timestamp;

use super::ledger::text_type;
use crate::model::load::run::{Run, RunFilter};
use crate::sql::fragment::grantee;
use crate::sql::fragment::{Ident, Joined, list};
use crate::sql::{Fragment, Query, Syntax};

pub fn moment(syntax: &(impl Syntax + ?Sized), time: Timestamp) -> Fragment {
    syntax.literal(&time.strftime("%Y-%m-%d %H:%M:%S%.6f+00").to_string())
}

pub fn create_runs(syntax: &(impl Syntax + ?Sized), schema: &str) -> Fragment {
    sql!(
        "CREATE TABLE {}.runs (
  load_id {id} NOT NULL, table_name {name} NOT NULL, outcome {id} NOT NULL,
  ended_at timestamptz NOT NULL, record {long} NOT NULL)",
        Ident::new(schema),
        id = text_type(syntax, 64),
        name = text_type(syntax, 4_096),
        long = text_type(syntax, u32::MAX),
    )
}

/// A subquery for `column` of those rows of `table` that the filter takes, going by its `time`.
pub fn latest(
    syntax: &(impl Syntax + ?Sized),
    table: &Fragment,
    column: &'static str,
    time: &'static str,
    filter: &RunFilter,
) -> Fragment {
    let names = list(filter.tables.iter().map(|name| syntax.literal(name)));
    let load_id = filter
        .load_id
        .as_ref()
        .map(|id| syntax.literal(&id.to_string()));
    let conditions = [
        Some(sql!("true")),
        (!filter.tables.is_empty()).then(|| sql!("table_name IN ({names})", names)),
        filter
            .since
            .map(|since| sql!("{time} >= {}", moment(syntax, since), time)),
        load_id.map(|id| sql!("load_id = {id}", id)),
    ];
    sql!(
        "(\n  SELECT {column}, row_number() OVER (PARTITION BY table_name ORDER BY {time} DESC) \
         AS nth\n  FROM {table} WHERE {}) numbered WHERE nth <= {}",
        conditions.into_iter().flatten().joined(" AND "),
        filter.per_table,
        column,
        time,
        table
    )
}

impl<S: Syntax> RunsSql for S {}

/// Writing, reading and pruning the record of runs.
pub trait RunsSql: Syntax {
    /// Adds the table to a ledger that lacks it.
    fn add_runs(&self, schema: &str) -> Fragment {
        create_runs(self, schema)
    }

    /// On one of the tables that a ledger may have gained. Without a user, to everybody. Whoever
    /// may record runs may prune them.
    fn grant_added(
        &self,
        schema: &str,
        table: &'static str,
        user: Option<&str>,
        may_record: bool,
    ) -> Fragment {
        let rights = match (may_record, table) {
            (false, _) => "SELECT",
            (true, "runs") => "SELECT, INSERT, DELETE",
            (true, _) => "SELECT, INSERT",
        };
        sql!(
            "GRANT {rights} ON {}.{table} TO {}",
            Ident::new(schema),
            grantee(user),
            rights,
            table
        )
    }

    /// `record` is the run as JSON.
    fn record_run(&self, schema: &str, run: &Run, record: &str) -> Fragment {
        sql!(
            "INSERT INTO {}.runs (load_id, table_name, outcome, ended_at, record)\n\
             VALUES ({}, {}, {}, {}, {})",
            Ident::new(schema),
            self.literal(&run.load_id.to_string()),
            self.literal(&run.table),
            self.literal(run.outcome.word()),
            moment(self, run.ended_at),
            self.literal(record)
        )
    }

    fn prune_runs(&self, schema: &str, before: Timestamp) -> Fragment {
        sql!(
            "DELETE FROM {}.runs WHERE ended_at < {}",
            Ident::new(schema),
            moment(self, before)
        )
    }

    /// Each as JSON, in no order.
    fn runs(&self, schema: &str, filter: &RunFilter) -> Query<String> {
        let table = sql!("{}.runs", Ident::new(schema));
        sql!(
            "SELECT record FROM {}",
            latest(self, &table, "record", "ended_at", filter)
        )
        .into()
    }
}
