//! The ledger's tables, and the statements on them. Rows are only ever added.

use super::Postgres;
use super::quote::{self, list, literal};
use crate::model::ledger::{LEDGER_VERSION, LoadRecord, LoadedObject, RowCounts};
use crate::model::load_id::LoadId;
use crate::model::mode::Choice;
use crate::model::table::Table;
use crate::sql::LedgerSql;

/// Keeps each statement small however many objects a load has.
const OBJECTS_PER_INSERT: usize = 500;

/// By id and by name: a re-created table has a new id, and a restored database hands out old ids anew.
fn loads_into(table_id: u32, table: &str) -> String {
    format!("table_id = {table_id} AND table_name = {}", literal(table))
}

fn objects_of_table(schema: &str, table: &Table) -> String {
    let schema = quote::name(schema);
    format!(
        "{schema}.objects JOIN {schema}.loads USING (load_id) WHERE {}",
        loads_into(table.summary.id, &table.name().to_string())
    )
}

/// What [`LedgerSql::record_load`] will send, before the counts are known.
pub fn record_outline(schema: &str, with_trims: bool) -> String {
    let tables = ["loads", "objects", "trims"].into_iter().take(if with_trims { 3 } else { 2 });
    let inserts: Vec<String> =
        tables.map(|table| format!("INSERT INTO {}.{table} VALUES (…)", quote::name(schema))).collect();
    inserts.join(";\n")
}

impl LedgerSql for Postgres {
    fn ledger_exists(&self, schema: &str) -> String {
        format!(
            "SELECT count(*) > 0, count(c.oid) > 0 FROM pg_catalog.pg_namespace n
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'ledger_version'
WHERE n.nspname = {}",
            literal(schema)
        )
    }

    fn ledger_version(&self, schema: &str) -> String {
        format!("SELECT max(version) FROM {}.ledger_version", quote::name(schema))
    }

    fn serialise_ledger_creation(&self) -> String {
        // The key is "dunnage" in ASCII.
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(x'64756e6e616765'::bigint)"
            .to_owned()
    }

    fn create_ledger(&self, schema: &str, with_schema: bool) -> Vec<String> {
        let schema = quote::name(schema);
        let tables = [
            format!(
                "CREATE TABLE {schema}.loads (
  load_id text PRIMARY KEY, table_name text NOT NULL, table_id bigint NOT NULL, ordinal bigint NOT NULL,
  mode text NOT NULL, committed_at timestamptz NOT NULL, database_user text NOT NULL, operator text NOT NULL,
  found_empty boolean NOT NULL, rows_read bigint NOT NULL, rows_loaded bigint NOT NULL,
  rows_rejected bigint NOT NULL, rows_skipped bigint NOT NULL, rows_updated bigint NOT NULL,
  rows_deleted bigint NOT NULL, files bigint NOT NULL, rejects_file text, command text NOT NULL,
  statements text NOT NULL, UNIQUE (table_id, table_name, ordinal))"
            ),
            format!(
                "CREATE TABLE {schema}.objects (
  load_id text NOT NULL, uri text NOT NULL, size bigint NOT NULL, etag text NOT NULL,
  row_count bigint NOT NULL, partition_values text NOT NULL)"
            ),
            format!("CREATE INDEX ON {schema}.objects (load_id)"),
            format!(
                "CREATE TABLE {schema}.trims (
  load_id text NOT NULL, column_name text NOT NULL, width integer NOT NULL, unit text NOT NULL,
  longest bigint NOT NULL, row_count bigint NOT NULL, PRIMARY KEY (load_id, column_name))"
            ),
            format!("CREATE TABLE {schema}.ledger_version (version integer PRIMARY KEY)"),
            format!("INSERT INTO {schema}.ledger_version VALUES ({LEDGER_VERSION})"),
        ];
        with_schema.then(|| format!("CREATE SCHEMA {schema}")).into_iter().chain(tables).collect()
    }

    fn grant_ledger(&self, schema: &str, user: &str) -> Vec<String> {
        let (schema, user) = (quote::name(schema), quote::name(user));
        vec![
            format!("GRANT USAGE ON SCHEMA {schema} TO {user}"),
            format!("GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA {schema} TO {user}"),
        ]
    }

    fn ledger_summary(&self, schema: &str, table: &Table) -> String {
        format!(
            "SELECT count(*), coalesce(max(ordinal) FILTER (WHERE found_empty), 0),
  coalesce(max(ordinal) FILTER (WHERE mode = 'replace'), 0)
FROM {}.loads WHERE {}",
            quote::name(schema),
            loads_into(table.summary.id, &table.name().to_string())
        )
    }

    fn replaced_partitions(&self, schema: &str, table: &Table) -> String {
        format!(
            "SELECT partition_values, max(ordinal) FROM {} AND mode = 'replace-partition' GROUP BY 1",
            objects_of_table(schema, table)
        )
    }

    fn seen_objects(&self, schema: &str, table: &Table, since: u64, uri_prefix: &str) -> String {
        format!(
            "SELECT uri, size, etag, row_count, partition_values, ordinal
FROM {} AND ordinal >= {since} AND starts_with(uri, {}) ORDER BY ordinal",
            objects_of_table(schema, table),
            literal(uri_prefix)
        )
    }

    fn record_load(
        &self,
        schema: &str,
        record: &LoadRecord,
        statements: &str,
        objects: &[LoadedObject],
    ) -> Vec<String> {
        let (schema, id) = (quote::name(schema), literal(&record.load_id));
        let RowCounts { read, loaded, rejected, skipped, updated, deleted } = record.rows;
        let load = format!(
            "INSERT INTO {schema}.loads VALUES ({id}, {table}, {table_id},
  (SELECT coalesce(max(ordinal), 0) + 1 FROM {schema}.loads WHERE {same_table}),
  {mode}, clock_timestamp(), session_user, {operator}, {found_empty},
  {read}, {loaded}, {rejected}, {skipped}, {updated}, {deleted}, {files}, {rejects}, {command}, {statements})",
            table = literal(&record.table),
            table_id = record.table_id,
            same_table = loads_into(record.table_id, &record.table),
            mode = literal(&record.mode),
            operator = literal(&record.operator),
            found_empty = record.found_empty,
            files = record.files,
            rejects = record.rejects_file.as_deref().map_or("NULL".into(), literal),
            command = literal(&record.command),
            statements = literal(statements),
        );
        let objects = objects.chunks(OBJECTS_PER_INSERT).map(|chunk| {
            let rows = chunk.iter().map(|LoadedObject { uri, size, etag, rows, partition }| {
                format!("({id}, {}, {size}, {}, {rows}, {})", literal(uri), literal(etag), literal(partition))
            });
            format!("INSERT INTO {schema}.objects VALUES {}", list(rows))
        });
        let trims = record.trimmed.iter().map(|trim| {
            format!(
                "INSERT INTO {schema}.trims VALUES ({id}, {}, {}, {}, {}, {})",
                literal(&trim.column),
                trim.limit,
                literal(trim.unit.word()),
                trim.longest,
                trim.rows
            )
        });
        [load].into_iter().chain(objects).chain(trims).collect()
    }

    fn loads(&self, schema: &str, only: Option<&LoadId>, most: usize) -> String {
        format!(
            "SELECT load_id, table_name, mode, to_char(committed_at, 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'), database_user, operator,
  rows_read, rows_loaded, rows_rejected, rows_skipped, rows_updated, rows_deleted, files, rejects_file, command
FROM {}.loads {}ORDER BY committed_at DESC LIMIT {most}",
            quote::name(schema),
            only.map_or(String::new(), |id| format!("WHERE load_id = {} ", literal(&id.to_string())))
        )
    }

    fn trims(&self, schema: &str, load_ids: &[&str]) -> String {
        format!(
            "SELECT load_id, column_name, width, unit, longest, row_count FROM {}.trims WHERE load_id IN ({}) ORDER BY 2",
            quote::name(schema),
            list(load_ids.iter().map(|id| literal(id)))
        )
    }

    fn objects_of(&self, schema: &str, load: &LoadId) -> String {
        format!(
            "SELECT uri, size, etag, row_count, partition_values FROM {}.objects WHERE load_id = {} ORDER BY 1",
            quote::name(schema),
            literal(&load.to_string())
        )
    }
}
