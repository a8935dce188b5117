//! Reading about tables, and reading from them.

use super::Postgres;
use super::quote::{self, list, literal};
use crate::model::ids::IdRange;
use crate::model::names::{TableName, TableRef};
use crate::model::table::{Column, Sample, Table};
use crate::sql::CatalogSql;

/// The names of `table`'s columns numbered in `numbers`, as a JSON array.
fn column_names(table: &str, numbers: &str) -> String {
    format!(
        "(SELECT json_agg(a.attname ORDER BY k.n)::text FROM unnest({numbers}) WITH ORDINALITY k (attnum, n)
   JOIN pg_catalog.pg_attribute a ON a.attrelid = {table} AND a.attnum = k.attnum)"
    )
}

impl CatalogSql for Postgres {
    fn tables(&self, only: Option<&TableRef>) -> String {
        let filter = match only {
            Some(TableRef { schema: Some(schema), name }) => {
                format!("n.nspname = {} AND c.relname = {}", literal(schema), literal(name))
            }
            Some(TableRef { schema: None, name }) => {
                format!("c.relname = {} AND pg_table_is_visible(c.oid)", literal(name))
            }
            None => "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT c.relispartition".to_owned(),
        };
        // Statistics only: asking for a table's size would queue behind whoever has it locked.
        format!(
            "SELECT n.nspname, c.relname, c.oid,
  CASE WHEN c.relkind IN ('r', 'p') THEN 'table' WHEN c.relkind = 'f' THEN 'foreign' ELSE 'view' END,
  CASE WHEN pg_stat_get_live_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
       WHEN c.reltuples >= 0 AND c.relkind <> 'v' THEN c.reltuples::bigint END,
  current_setting('server_encoding') = 'SQL_ASCII'
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {filter}
ORDER BY 1, 2"
        )
    }

    fn columns(&self, table_id: u32) -> String {
        // The recursion looks through domains, which carry widths and NOT NULL of their own.
        format!(
            "WITH RECURSIVE layers (attnum, type, modifier, required) AS (
  SELECT attnum, atttypid, atttypmod, attnotnull FROM pg_catalog.pg_attribute
  WHERE attrelid = {table_id} AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT l.attnum, t.typbasetype, t.typtypmod, l.required OR t.typnotnull
  FROM layers l JOIN pg_catalog.pg_type t ON t.oid = l.type AND t.typtype = 'd')
SELECT a.attname, format_type(a.atttypid, a.atttypmod), format_type(l.type, l.modifier), t.typtype = 'e',
  NOT l.required,
  CASE WHEN a.attidentity <> '' THEN 'identity' ELSE coalesce(pg_get_expr(d.adbin, d.adrelid), own.typdefault) END,
  a.attgenerated <> '',
  pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)
FROM layers l
JOIN pg_catalog.pg_type t ON t.oid = l.type AND t.typtype <> 'd'
JOIN pg_catalog.pg_attribute a ON a.attrelid = {table_id} AND a.attnum = l.attnum
JOIN pg_catalog.pg_type own ON own.oid = a.atttypid
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
ORDER BY a.attnum"
        )
    }

    fn keys(&self, table_id: u32) -> String {
        format!(
            "SELECT indisprimary, {}
FROM pg_catalog.pg_index
WHERE indrelid = {table_id} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
ORDER BY 1 DESC, 2",
            column_names("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]")
        )
    }

    fn hazards(&self, table_id: u32) -> String {
        format!(
            "WITH RECURSIVE family (id) AS (
  SELECT {table_id}::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id)
SELECT 'trigger ' || tgname, tgtype & 4 <> 0, tgtype & 16 <> 0, tgtype & 8 <> 0, '[]'
FROM pg_catalog.pg_trigger WHERE tgrelid IN (SELECT id FROM family) AND NOT tgisinternal AND tgenabled IN ('O', 'A')
UNION
SELECT 'rule ' || rulename, ev_type = '3', ev_type = '2', ev_type = '4', '[]'
FROM pg_catalog.pg_rewrite WHERE ev_class = {table_id} AND ev_type <> '1' AND ev_enabled IN ('O', 'A')
UNION
SELECT 'a cascade to ' || conrelid::regclass, false, confupdtype NOT IN ('a', 'r'), confdeltype NOT IN ('a', 'r'), {watched}
FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (SELECT id FROM family)
  AND (confupdtype NOT IN ('a', 'r') OR confdeltype NOT IN ('a', 'r'))
UNION
SELECT 'row security', true, true, true, '[]' WHERE row_security_active({table_id}::oid)
UNION
SELECT 'child table ' || inhrelid::regclass, false, true, true, '[]'
FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhrelid
WHERE inhparent = {table_id} AND NOT c.relispartition
ORDER BY 1, 5",
            watched = column_names("confrelid", "confkey")
        )
    }

    fn sample(&self, table: &Table) -> String {
        let values =
            table.columns.iter().map(|column| format!("left({}::text, {})", quote::name(&column.name), Sample::WIDTH));
        format!("SELECT {} FROM {} LIMIT {}", list(values), quote::table(table.name()), Sample::ROWS)
    }

    fn is_empty(&self, table: &TableName) -> String {
        format!("SELECT NOT EXISTS (SELECT FROM {})", quote::table(table))
    }

    fn breaks(&self, table: &TableName, id: &str, within: Option<IdRange>) -> String {
        let (table, id) = (quote::table(table), quote::name(id));
        let filter = match within {
            Some(IdRange { first, last }) => format!("{id} BETWEEN {first} AND {last}"),
            None => format!("{id} IS NOT NULL"),
        };
        // The CASE keeps the addition away from the one value where it would overflow.
        format!(
            "SELECT previous, id
FROM (SELECT {id} AS id, lag({id}) OVER (ORDER BY {id}) AS previous FROM {table} WHERE {filter}) ids
WHERE CASE WHEN previous < id THEN previous + 1 < id ELSE true END
UNION ALL
SELECT max({id}), NULL FROM {table} WHERE {filter}
ORDER BY 2 NULLS LAST, 1 NULLS FIRST"
        )
    }

    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> String {
        format!(
            "SELECT coalesce((SELECT max({}) FROM {}) > last_value - (NOT is_called)::int, false) FROM {sequence}",
            quote::name(&column.name),
            quote::table(table)
        )
    }
}
