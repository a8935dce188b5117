//! Reading one table of an upstream PostgreSQL, from one snapshot.

use super::Cells;
use super::fragment::{Fragment, Ident, list, quoted_table};
use super::typed::Query;
use crate::model::checks::ids::IdRange;
use crate::model::schema::names::TableName;

/// Begins the transaction. A row that a policy hides would pass for one that never existed, so
/// such a table is an error. The spellings are those that dunnage reads exactly, and the server
/// gives rows in one order from one reading to the next.
pub const BEGIN: [&str; 2] = [
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "SET LOCAL row_security = off; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
     SET LOCAL TimeZone = 'UTC'; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; \
     SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0; \
     SET LOCAL idle_in_transaction_session_timeout = '30min'",
];

rows! {
    /// A range of the key, or the whole of a table without one.
    pub struct RangeRow {
        pub row_count: u64,
        pub first_id: Option<i128>,
        pub last_id: Option<i128>,
    }
}

/// For before the first query, which takes the snapshot. A table that is being rewritten would
/// look empty to a snapshot from before the rewrite commits.
pub fn lock(table: &TableName) -> Fragment {
    sql!("LOCK TABLE {} IN ACCESS SHARE MODE", quoted_table(table))
}

pub fn ranges(table: &TableName, key: Option<&str>, rows: usize) -> Query<RangeRow> {
    let table = quoted_table(table);
    let Some(key) = key.map(Ident::new) else {
        return sql!(
            "SELECT count(*) AS row_count, NULL AS first_id, NULL AS last_id FROM {table}",
            table
        )
        .into();
    };
    sql!(
        "SELECT count(*) AS row_count, min(id) AS first_id, max(id) AS last_id
FROM (SELECT {key} AS id, (dense_rank() OVER (ORDER BY {key}) - 1) / {rows} AS nth FROM {table}) ids
GROUP BY nth ORDER BY nth",
        key,
        rows,
        table
    )
    .into()
}

/// Roughly, for showing progress.
pub fn bytes(syntax: &dyn super::Dialect, table: &TableName) -> Query<u64> {
    let name = syntax.literal(&quoted_table(table));
    sql!("SELECT greatest(pg_table_size({name}::regclass), 1)", name).into()
}

pub fn declare(
    cursor: usize,
    table: &TableName,
    columns: &[&str],
    range: Option<(&str, IdRange)>,
) -> Fragment {
    let columns = columns.iter().map(|column| sql!("{}", Ident::new(column)));
    let within = range.map(|(key, ids)| {
        sql!(
            " WHERE {key} BETWEEN {} AND {} ORDER BY {key}",
            ids.first,
            ids.last,
            key = Ident::new(key)
        )
    });
    sql!(
        "DECLARE upstream_{cursor} NO SCROLL CURSOR FOR SELECT {} FROM {table}{}",
        list(columns.chain([sql!("NULL")])),
        within.unwrap_or_default(),
        cursor,
        table = quoted_table(table)
    )
}

pub fn fetch(cursor: usize, rows: usize) -> Query<Cells> {
    sql!("FETCH {rows} FROM upstream_{cursor}", rows, cursor).into()
}

pub fn close(cursor: usize) -> Fragment {
    sql!("CLOSE upstream_{cursor}", cursor)
}
