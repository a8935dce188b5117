//! The ledger's tables, and the statements on them. Rows are only ever added.

use super::quote::{self, list};
use crate::model::load::ledger::{
    LEDGER_VERSION, LoadRecord, LoadedObject, Restoration, RowCounts, Which,
};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Choice;
use crate::model::load::plan::LogicalPlan;
use crate::model::schema::table::Table;
use crate::sql::Syntax;

/// Keeps each statement small however many objects a load has.
pub const ROWS_PER_INSERT: usize = 500;

/// What [`LedgerSql::record_load`] will send, before the counts are known.
pub fn record_outline(blueprint: &LogicalPlan) -> String {
    let schema = quote::name(&blueprint.ledger_schema);
    let trims = (!blueprint.trims.is_empty()).then_some("trims");
    let tables = ["loads", "objects"]
        .into_iter()
        .chain(blueprint.restoring.as_ref().map(|_| "restores").or(trims));
    let inserts: Vec<String> = tables
        .map(|table| format!("INSERT INTO {schema}.{table} VALUES (…)"))
        .collect();
    inserts.join(";\n")
}

/// By id and by name: a re-created table has a new id, and a restored database hands out old ids
/// anew.
pub fn loads_into(syntax: &(impl Syntax + ?Sized), table_id: u32, table: &str) -> String {
    format!(
        "table_id = {table_id} AND table_name = {}",
        syntax.literal(table)
    )
}

fn objects_of_table(syntax: &(impl Syntax + ?Sized), schema: &str, table: &Table) -> String {
    let schema = quote::name(schema);
    format!(
        "{schema}.objects JOIN {schema}.loads USING (load_id) WHERE {}",
        loads_into(syntax, table.summary.id, &table.name().to_string())
    )
}

impl<S: Syntax> LedgerSql for S {}

pub trait LedgerSql: Syntax {
    /// Whether the schema exists, and whether the ledger in it does.
    fn ledger_exists(&self, schema: &str) -> String {
        format!(
            "SELECT count(*) > 0, count(c.oid) > 0 FROM pg_catalog.pg_namespace n
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'ledger_version'
WHERE n.nspname = {}",
            self.literal(schema)
        )
    }

    fn ledger_version(&self, schema: &str) -> String {
        format!(
            "SELECT max(version) FROM {}.ledger_version",
            quote::name(schema)
        )
    }

    fn create_ledger(&self, schema: &str, with_schema: bool) -> Vec<String> {
        let schema = quote::name(schema);
        // Where text has a widest width, `text` means a far narrower one.
        let text = |bytes: u32| {
            self.engine()
                .widest_text()
                .map_or("text".to_owned(), |widest| {
                    format!("varchar({})", bytes.min(widest))
                })
        };
        let id = text(64);
        let name = text(600);
        let path = text(4_096);
        let long = text(u32::MAX);
        let tables = [
            format!(
                "CREATE TABLE {schema}.loads (
  load_id {id} PRIMARY KEY, table_name {name} NOT NULL, table_id bigint NOT NULL, ordinal bigint NOT NULL,
  mode {id} NOT NULL, committed_at timestamptz NOT NULL, database_user {name} NOT NULL, operator {name} NOT NULL,
  found_empty boolean NOT NULL, rows_read bigint NOT NULL, rows_loaded bigint NOT NULL,
  rows_rejected bigint NOT NULL, rows_skipped bigint NOT NULL, rows_updated bigint NOT NULL,
  rows_deleted bigint NOT NULL, files bigint NOT NULL, rejects_file {path}, command {long} NOT NULL,
  statements {long} NOT NULL, key_columns {long} NOT NULL, UNIQUE (table_id, table_name, ordinal))"
            ),
            format!(
                "CREATE TABLE {schema}.objects (
  load_id {id} NOT NULL, uri {path} NOT NULL, size bigint NOT NULL, etag {name} NOT NULL,
  row_count bigint NOT NULL, partition_values {path} NOT NULL, PRIMARY KEY (load_id, uri))"
            ),
            format!(
                "CREATE TABLE {schema}.trims (
  load_id {id} NOT NULL, column_name {name} NOT NULL, width integer NOT NULL, unit {id} NOT NULL,
  longest bigint NOT NULL, row_count bigint NOT NULL, padded boolean NOT NULL, PRIMARY KEY (load_id, column_name))"
            ),
            format!(
                "CREATE TABLE {schema}.restores (
  restore_id {id} NOT NULL, load_id {id} NOT NULL, column_name {name} NOT NULL, PRIMARY KEY (restore_id, column_name))"
            ),
            format!(
                "CREATE TABLE {schema}.accepted (
  table_name {name} NOT NULL, table_id bigint NOT NULL, sequence_columns {path} NOT NULL, ordinal bigint NOT NULL,
  stream {path} NOT NULL, first_id numeric(38,0) NOT NULL, last_id numeric(38,0) NOT NULL, reason {path},
  recorded_at timestamptz NOT NULL, database_user {name} NOT NULL, operator {name} NOT NULL)"
            ),
            format!("CREATE TABLE {schema}.ledger_version (version integer PRIMARY KEY)"),
            format!("INSERT INTO {schema}.ledger_version VALUES ({LEDGER_VERSION})"),
        ];
        with_schema
            .then(|| format!("CREATE SCHEMA {schema}"))
            .into_iter()
            .chain(tables)
            .collect()
    }

    fn grant_ledger(&self, schema: &str, user: &str) -> Vec<String> {
        let schema = quote::name(schema);
        let user = quote::name(user);
        vec![
            format!("GRANT USAGE ON SCHEMA {schema} TO {user}"),
            format!("GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA {schema} TO {user}"),
        ]
    }

    /// How many loads the table has had, replays and restores aside, the last that found it empty,
    /// and the last full replace.
    fn ledger_summary(&self, schema: &str, table: &Table) -> String {
        format!(
            "SELECT count(CASE WHEN mode NOT IN ('replay', 'restore') THEN 1 END), coalesce(max(CASE WHEN found_empty THEN ordinal END), 0),
  coalesce(max(CASE WHEN mode = 'replace' THEN ordinal END), 0)
FROM {}.loads WHERE {}",
            quote::name(schema),
            loads_into(self, table.summary.id, &table.name().to_string())
        )
    }

    /// An object of each partition, and the last load that replaced that.
    fn replaced_partitions(&self, schema: &str, table: &Table) -> String {
        format!(
            "SELECT min(uri), max(ordinal) FROM {} AND mode = 'replace-partition' GROUP BY \
             partition_values",
            objects_of_table(self, schema, table)
        )
    }

    /// Oldest first, from load `since` on: URI, size, ETag, rows, partition, load number, whether
    /// it was a replay.
    fn seen_objects(
        &self,
        schema: &str,
        table: &Table,
        since: u64,
        folder: Option<&str>,
    ) -> String {
        format!(
            "SELECT uri, size, etag, row_count, partition_values, ordinal, mode = 'replay'\nFROM \
             {} AND mode <> 'restore' AND ordinal >= {since}{} ORDER BY ordinal",
            objects_of_table(self, schema, table),
            folder
                .map(|folder| format!(" AND position({} IN uri) = 1", self.literal(folder)))
                .unwrap_or_default()
        )
    }

    fn record_load(
        &self,
        schema: &str,
        record: &LoadRecord,
        statements: &str,
        objects: &[LoadedObject],
    ) -> Vec<String> {
        let schema = quote::name(schema);
        let id = self.literal(&record.load_id);
        // These two are for people to read, so their start is better than a failed load.
        let widest = self
            .engine()
            .widest_text()
            .map_or(usize::MAX, |bytes| bytes as usize);
        let start_of = |text: &str| self.literal(&text[..text.floor_char_boundary(widest)]);
        let RowCounts {
            read,
            loaded,
            rejected,
            skipped,
            updated,
            deleted,
        } = record.rows;
        let load = format!(
            "INSERT INTO {schema}.loads
SELECT {id}, {table}, {table_id}, coalesce(max(ordinal), 0) + 1, {mode}, {now}, {user}, {operator}, {found_empty},
  {read}, {loaded}, {rejected}, {skipped}, {updated}, {deleted}, {files}, {rejects}, {command}, {statements}, {key}
FROM {schema}.loads WHERE {same_table}",
            table = self.literal(&record.table),
            table_id = record.table_id,
            same_table = loads_into(self, record.table_id, &record.table),
            mode = self.literal(&record.mode),
            now = self.now(),
            user = self.literal(&record.database_user),
            operator = self.literal(&record.operator),
            found_empty = record.found_empty,
            files = record.files,
            rejects = record.rejects_file.as_ref().map_or("NULL".into(), |path| self.literal(path)),
            command = start_of(&record.command),
            statements = start_of(statements),
            key = self.literal(&serde_json::json!(record.key).to_string()),
        );
        let objects = objects.chunks(ROWS_PER_INSERT).map(|chunk| {
            let rows = chunk.iter().map(
                |LoadedObject {
                     uri,
                     size,
                     etag,
                     rows,
                     partition,
                 }| {
                    format!(
                        "({id}, {}, {size}, {}, {rows}, {})",
                        self.literal(uri),
                        self.literal(etag),
                        self.literal(partition)
                    )
                },
            );
            format!("INSERT INTO {schema}.objects VALUES {}", list(rows))
        });
        let trims = record.trimmed.iter().map(|trim| {
            let column = self.literal(&trim.column);
            let unit = self.literal(trim.unit.word());
            format!(
                "INSERT INTO {schema}.trims VALUES ({id}, {column}, {}, {unit}, {}, {}, {})",
                trim.limit, trim.longest, trim.rows, trim.padded
            )
        });
        let restores = record.restores.iter().map(
            |Restoration {
                 load_id, column, ..
             }| {
                format!(
                    "INSERT INTO {schema}.restores VALUES ({id}, {}, {})",
                    self.literal(load_id),
                    self.literal(column)
                )
            },
        );
        [load]
            .into_iter()
            .chain(objects)
            .chain(trims)
            .chain(restores)
            .collect()
    }

    /// Newest first: id, table, mode, time, database user, operator, rows read, loaded, rejected,
    /// skipped, updated and deleted, files, rejects file, command, key as JSON, whether it found
    /// the table empty.
    fn loads(&self, schema: &str, which: Which, most: usize) -> String {
        let schema = quote::name(schema);
        let filter = match which {
            Which::All => String::new(),
            Which::Only(id) => format!("WHERE load_id = {} ", self.literal(&id.to_string())),
            Which::TrimmingOrReplacing(since) => format!(
                "WHERE committed_at >= '{}+00'\n  AND (found_empty OR mode = 'replace' OR \
                 load_id IN (SELECT load_id FROM {schema}.trims)) ",
                since.strftime("%Y-%m-%d %H:%M:%S")
            ),
        };
        format!(
            "SELECT load_id, table_name, mode, to_char(committed_at, 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'), database_user, operator,
  rows_read, rows_loaded, rows_rejected, rows_skipped, rows_updated, rows_deleted, files, rejects_file, command,
  key_columns, found_empty
FROM {schema}.loads {filter}ORDER BY committed_at DESC, ordinal DESC LIMIT {most}")
    }

    /// Load id, column, limit, unit, longest, rows, whether it was CHAR.
    fn trims(&self, schema: &str, load_ids: &[&str]) -> String {
        format!(
            "SELECT load_id, column_name, width, unit, longest, row_count, padded FROM {}.trims \
             WHERE load_id IN ({}) ORDER BY 2",
            quote::name(schema),
            list(load_ids.iter().map(|id| self.literal(id)))
        )
    }

    /// Those of these loads, and those by them: the restore's id, the load's id, column.
    fn restores(&self, schema: &str, load_ids: &[&str]) -> String {
        let ids = list(load_ids.iter().map(|id| self.literal(id)));
        format!(
            "SELECT restore_id, load_id, column_name FROM {}.restores WHERE load_id IN ({ids}) \
             OR restore_id IN ({ids}) ORDER BY 1, 3",
            quote::name(schema)
        )
    }

    fn statements_of(&self, schema: &str, load: &LoadId) -> String {
        format!(
            "SELECT statements FROM {}.loads WHERE load_id = {}",
            quote::name(schema),
            self.literal(&load.to_string())
        )
    }

    /// URI, size, ETag, rows, partition, load id.
    fn objects_of(&self, schema: &str, load_ids: &[&str]) -> String {
        format!(
            "SELECT uri, size, etag, row_count, partition_values, load_id FROM {}.objects WHERE \
             load_id IN ({}) ORDER BY 1",
            quote::name(schema),
            list(load_ids.iter().map(|id| self.literal(id)))
        )
    }
}
