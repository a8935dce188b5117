//! The ledger's tables, and the statements on them. Rows are only ever added.

use super::changes::create_changes;
use super::rejects::create_rejects;
use super::runs::{create_runs, latest, moment};
use crate::model::choice::Choice;
use crate::model::load::ledger::UndoneLoad;
use crate::model::load::ledger::{LEDGER_VERSION, LoadFilter, LoadRecord, LoadedObject, RowCounts};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::LogicalPlan;
use crate::model::schema::table::Table;
use crate::sql::fragment::{Ident, Joined, list};
use crate::sql::rows::ledger::SequelRow;
use crate::sql::rows::ledger::{
    LedgerPresenceRow, LedgerSummaryRow, LoadRow, ObjectRow, ReplacedPartitionRow, SeenObjectRow,
    TrimRow,
};
use crate::sql::{Fragment, Query, Syntax};

/// Keeps each statement small however many objects a load has.
pub const ROWS_PER_INSERT: usize = 500;

// Queries list the modes that they count, so that a kind of write which is added later is left out
// until somebody decides otherwise.
const PLAIN_LOADS: &str = "'append', 'merge', 'replace', 'replace-partition'";
pub const INSERTING_ROWS: &str =
    "'append', 'merge', 'replace', 'replace-partition', 'replay', 'repair', 'retry'";

/// In the statements of a load whose text the cluster read. It counts no single file's rows, so
/// their 0 means "unknown".
const UNCOUNTED: &str = "'dunnage_text_'";

/// The condition that the load in `load_id` has not been undone.
pub fn stands(schema: &Ident) -> Fragment {
    sql!(
        "load_id NOT IN (SELECT r.load_id FROM {schema}.restores r
    JOIN {schema}.loads u ON u.load_id = r.restore_id WHERE u.mode = 'undo')",
        schema
    )
}

/// The same, as a further condition on the loads of one table, whose undone loads are known.
fn and_standing(undone: &[UndoneLoad]) -> Fragment {
    undone
        .iter()
        .map(|undone| sql!(" AND ordinal <> {}", undone.load))
        .collect()
}

/// What [`LedgerSql::record_load`] will send, before the counts are known.
pub fn record_outline(plan: &LogicalPlan) -> Fragment {
    let schema = Ident::new(&plan.ledger_schema);
    let trims = (!plan.trims.is_empty()).then_some("trims");
    let follows = matches!(
        plan.rules.kind,
        LoadKind::Restore | LoadKind::Undo | LoadKind::Retry
    );
    let tables = ["loads"]
        .into_iter()
        .chain((plan.rules.kind != LoadKind::Undo).then_some("objects"))
        .chain(trims.filter(|_| plan.restoring().is_none()))
        .chain(follows.then_some("restores"));
    let inserts: Vec<Fragment> = tables
        .map(|table| sql!("INSERT INTO {schema}.{table} VALUES (...)", schema, table))
        .collect();
    inserts.joined(";\n")
}

/// By id and by name: a re-created table has a new id, and a restored database hands out old ids
/// anew.
pub fn loads_into(syntax: &(impl Syntax + ?Sized), table_id: u32, table: &str) -> Fragment {
    sql!(
        "table_id = {table_id} AND table_name = {}",
        syntax.literal(table),
        table_id
    )
}

fn objects_of_table(syntax: &(impl Syntax + ?Sized), schema: &str, table: &Table) -> Fragment {
    let schema = Ident::new(schema);
    sql!(
        "{schema}.objects JOIN {schema}.loads USING (load_id) WHERE {}",
        loads_into(syntax, table.summary.id, &table.name().to_string()),
        schema
    )
}

/// Where text has a widest width, `text` means a far narrower one.
pub fn text_type(syntax: &(impl Syntax + ?Sized), bytes: u32) -> Fragment {
    let widest = syntax.engine().widest_text();
    widest.map_or(sql!("text"), |widest| {
        sql!("varchar({})", bytes.min(widest))
    })
}

impl<S: Syntax> LedgerSql for S {}

/// Creating, writing and reading the ledger.
pub trait LedgerSql: Syntax {
    fn ledger_exists(&self, schema: &str) -> Query<LedgerPresenceRow> {
        sql!(
            "SELECT count(*) > 0 AS has_schema,
  count(CASE WHEN c.relname = 'ledger_version' THEN 1 END) > 0 AS has_ledger,
  count(CASE WHEN c.relname = 'runs' THEN 1 END) > 0 AS has_runs,
  count(CASE WHEN c.relname = 'rejects' THEN 1 END) > 0 AS has_rejects,
  count(CASE WHEN c.relname = 'changes' THEN 1 END) > 0 AS has_changes
FROM pg_catalog.pg_namespace n
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname IN ('ledger_version', \
    'runs', 'rejects', 'changes')
WHERE n.nspname = {}",
            self.literal(schema)
        )
        .into()
    }

    fn ledger_version(&self, schema: &str) -> Query<u32> {
        sql!(
            "SELECT max(version) FROM {}.ledger_version",
            Ident::new(schema)
        )
        .into()
    }

    fn create_ledger(&self, schema: &str, with_schema: bool) -> Vec<Fragment> {
        let added = [
            create_runs(self, schema),
            create_rejects(self, schema),
            create_changes(self, schema),
        ];
        let schema = Ident::new(schema);
        let text = |bytes: u32| text_type(self, bytes);
        let id = text(64);
        let name = text(600);
        let path = text(4_096);
        let long = text(u32::MAX);
        let tables = [
            sql!(
                "CREATE TABLE {schema}.loads (
  load_id {id} PRIMARY KEY, table_name {name} NOT NULL, table_id bigint NOT NULL, \
      ordinal bigint NOT NULL,
  mode {id} NOT NULL, committed_at timestamptz NOT NULL, database_user {name} NOT NULL, \
      operator {name} NOT NULL,
  found_empty boolean NOT NULL, rows_read bigint NOT NULL, rows_loaded bigint NOT NULL,
  rows_rejected bigint NOT NULL, rows_skipped bigint NOT NULL, rows_updated bigint NOT NULL,
  rows_deleted bigint NOT NULL, files bigint NOT NULL, rejects_file {path}, command {long} NOT NULL,
  statements {long} NOT NULL, key_columns {long} NOT NULL, UNIQUE (table_id, table_name, \
      ordinal))",
                schema,
                id,
                name,
                path,
                long
            ),
            sql!(
                "CREATE TABLE {schema}.objects (
  load_id {id} NOT NULL, uri {path} NOT NULL, size bigint NOT NULL, etag {name} NOT NULL,
  row_count bigint NOT NULL, partition_values {path} NOT NULL, PRIMARY KEY (load_id, \
      uri))",
                schema,
                id,
                path,
                name
            ),
            sql!(
                "CREATE TABLE {schema}.trims (
  load_id {id} NOT NULL, column_name {name} NOT NULL, width integer NOT NULL, unit {id} NOT NULL,
  longest bigint NOT NULL, row_count bigint NOT NULL, padded boolean NOT NULL, \
      PRIMARY KEY (load_id, column_name))",
                schema,
                id,
                name
            ),
            sql!(
                "CREATE TABLE {schema}.restores (
  restore_id {id} NOT NULL, load_id {id} NOT NULL, column_name {name} NOT NULL, \
      PRIMARY KEY (restore_id, column_name))",
                schema,
                id,
                name
            ),
            sql!(
                "CREATE TABLE {schema}.accepted (
  table_name {name} NOT NULL, table_id bigint NOT NULL, sequence_columns {path} NOT NULL, \
      ordinal bigint NOT NULL,
  stream {path} NOT NULL, first_id numeric(38,0) NOT NULL, last_id numeric(38,0) NOT NULL, \
      reason {path},
  recorded_at timestamptz NOT NULL, database_user {name} NOT NULL, \
      operator {name} NOT NULL)",
                schema,
                name,
                path
            ),
            sql!(
                "CREATE TABLE {schema}.ledger_version (version integer PRIMARY KEY)",
                schema
            ),
            sql!(
                "INSERT INTO {schema}.ledger_version (version) \
                VALUES ({LEDGER_VERSION})",
                schema,
                LEDGER_VERSION
            ),
        ];
        with_schema
            .then(|| sql!("CREATE SCHEMA {schema}", schema))
            .into_iter()
            .chain(added)
            .chain(tables)
            .collect()
    }

    /// Adds the table to a ledger that lacks it.
    fn add_changes(&self, schema: &str) -> Fragment {
        create_changes(self, schema)
    }

    fn grant_ledger(&self, schema: &str, user: &str) -> Vec<Fragment> {
        let schema = Ident::new(schema);
        let user = Ident::new(user);
        vec![
            sql!("GRANT USAGE ON SCHEMA {schema} TO {user}", schema, user),
            sql!(
                "GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA {schema} TO {user}",
                schema,
                user
            ),
        ]
    }

    /// That a load found the table empty says nothing once the rows that an earlier one deleted
    /// have been put back.
    fn ledger_summary(
        &self,
        schema: &str,
        table: &Table,
        undone: &[UndoneLoad],
    ) -> Query<LedgerSummaryRow> {
        let undo_of = |UndoneLoad { load, undo, .. }: &UndoneLoad| {
            sql!(" WHEN ordinal = {load} THEN {undo}", load, undo)
        };
        let refilled = undone.iter().filter(|undone| undone.had_deleted);
        let refilled = refilled.map(|UndoneLoad { load, undo, .. }| {
            sql!(" AND ordinal NOT BETWEEN {load} AND {undo}", load, undo)
        });
        sql!(
            "SELECT count(CASE WHEN mode IN ({PLAIN_LOADS}, 'baseline'){standing} THEN 1 END)
    AS load_count,
  coalesce(max(CASE WHEN mode IN ({PLAIN_LOADS}){standing} THEN ordinal END), 0) AS last_load,
  coalesce(max(CASE WHEN mode <> 'baseline' THEN 0{undos} ELSE ordinal END), 0) AS last_baseline,
  coalesce(max(CASE WHEN found_empty{} THEN ordinal END), 0) AS last_found_empty,
  coalesce(max(CASE WHEN mode = 'replace'{standing} THEN ordinal END), 0) AS last_replace
FROM {}.loads WHERE {}",
            refilled.collect::<Fragment>(),
            Ident::new(schema),
            loads_into(self, table.summary.id, &table.name().to_string()),
            standing = and_standing(undone),
            undos = undone.iter().map(undo_of).collect::<Fragment>(),
            PLAIN_LOADS
        )
        .into()
    }

    fn replaced_partitions(
        &self,
        schema: &str,
        table: &Table,
        undone: &[UndoneLoad],
    ) -> Query<ReplacedPartitionRow> {
        sql!(
            "SELECT min(uri) AS any_uri, min(etag) AS any_etag, partition_values, \
             max(ordinal) AS last_ordinal\nFROM {} \
             AND mode = 'replace-partition' GROUP BY \
             partition_values",
            objects_of_table(self, schema, table) + &and_standing(undone)
        )
        .into()
    }

    /// Oldest first, from load `since` on.
    fn seen_objects(
        &self,
        schema: &str,
        table: &Table,
        since: u64,
        folder: Option<&str>,
        undone: &[UndoneLoad],
    ) -> Query<SeenObjectRow> {
        sql!(
            "SELECT uri, size, etag, row_count, partition_values, ordinal, \
             mode, rows_skipped > 0 AS skipped_rows, \
             (mode = 'baseline' AND NOT found_empty) OR (row_count = 0 AND position({UNCOUNTED} \
             IN statements) > 0) AS is_unread\nFROM {}\n  \
             AND mode IN ({INSERTING_ROWS}, 'baseline') \
             AND ordinal >= {since}{} ORDER BY ordinal",
            objects_of_table(self, schema, table) + &and_standing(undone),
            folder
                .map(|folder| sql!(" AND position({} IN uri) = 1", self.literal(folder)))
                .unwrap_or_default(),
            INSERTING_ROWS,
            since,
            UNCOUNTED
        )
        .into()
    }

    fn record_load(
        &self,
        schema: &str,
        record: &LoadRecord,
        statements: &str,
        objects: &[LoadedObject],
    ) -> Vec<Fragment> {
        let schema = Ident::new(schema);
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
        let load = sql!(
            "INSERT INTO {schema}.loads
  (load_id, table_name, table_id, ordinal, mode, committed_at, database_user, operator, found_empty,
   rows_read, rows_loaded, rows_rejected, rows_skipped, rows_updated, rows_deleted, files,
   rejects_file, command, statements, key_columns)
SELECT {id}, {table}, {table_id}, coalesce(max(ordinal), 0) + 1, {mode}, {now}, {user}, \
    {operator}, {found_empty},
  {read}, {loaded}, {rejected}, {skipped}, {updated}, {deleted}, {files}, {rejects}, {command}, \
      {statements}, {key}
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
            rejects = record
                .rejects_file
                .as_ref()
                .map_or("NULL".into(), |path| self.literal(path)),
            command = start_of(&record.command),
            statements = start_of(statements),
            key = self.literal(&serde_json::json!(record.key).to_string()),
            schema,
            id,
            read,
            loaded,
            rejected,
            skipped,
            updated,
            deleted
        );
        let objects = objects.chunks(ROWS_PER_INSERT).map(|chunk| {
            let rows = chunk.iter().map(
                |LoadedObject {
                     uri,
                     size,
                     etag,
                     rows,
                     partition,
                     table,
                 }| {
                    let etag = &table.as_ref().map_or(etag.clone(), |mark| mark.after(etag));
                    sql!(
                        "({id}, {}, {size}, {}, {rows}, {})",
                        self.literal(uri),
                        self.literal(etag),
                        self.literal(partition),
                        id,
                        size,
                        rows
                    )
                },
            );
            sql!(
                "INSERT INTO {schema}.objects (load_id, uri, size, etag, row_count, \
                partition_values)\nVALUES {}",
                list(rows),
                schema
            )
        });
        let trims = record.trimmed.iter().map(|trim| {
            let column = self.literal(&trim.column);
            let unit = self.literal(trim.unit.word());
            sql!(
                "INSERT INTO {schema}.trims (load_id, column_name, width, unit, longest, \
                 row_count, padded)\nVALUES ({id}, {column}, {}, {unit}, {}, {}, {})",
                trim.limit,
                trim.longest,
                trim.rows,
                trim.padded,
                schema,
                id,
                column,
                unit
            )
        });
        // A retry and an undo are tied to their load as a restore is, by a row without a column
        // unless a value was corrected.
        let restored = record
            .restores
            .iter()
            .map(|done| (&done.load_id, done.column.as_str()));
        let followed = record.follows.iter().flat_map(|load_id| {
            let corrected = record.corrected.iter().map(String::as_str);
            [""].into_iter()
                .chain(corrected)
                .map(move |column| (load_id, column))
        });
        let restores = restored.chain(followed).map(|(load_id, column)| {
            sql!(
                "INSERT INTO {schema}.restores (restore_id, load_id, column_name)\nVALUES ({id}, \
                 {}, {})",
                self.literal(load_id),
                self.literal(column),
                schema,
                id
            )
        });
        [load]
            .into_iter()
            .chain(objects)
            .chain(trims)
            .chain(restores)
            .collect()
    }

    /// Newest first.
    fn loads(&self, schema: &str, which: LoadFilter, most: usize) -> Query<LoadRow> {
        let schema = Ident::new(schema);
        let filter = match which {
            LoadFilter::All => Fragment::default(),
            LoadFilter::Only(id) => sql!("WHERE load_id = {} ", self.literal(&id.to_string())),
            LoadFilter::LossyOrReplacing(since) => sql!(
                "WHERE {stands} AND (committed_at >= {}
  AND (found_empty OR mode = 'replace' OR load_id IN (SELECT load_id FROM {schema}.trims))
  OR load_id IN (SELECT load_id FROM (
    SELECT load_id, rows_rejected, ordinal, max(CASE WHEN found_empty OR mode = 'replace'
      THEN ordinal ELSE 0 END) OVER (PARTITION BY table_name, table_id) AS fresh_start
    FROM {schema}.loads WHERE {stands}) standing
    WHERE rows_rejected > 0 AND ordinal >= fresh_start)) ",
                moment(self, since),
                stands = stands(&schema),
                schema
            ),
            LoadFilter::After(load) => sql!(
                "WHERE {} AND ordinal > {} ",
                loads_into(self, load.table_id, &load.table),
                load.ordinal
            ),
            LoadFilter::Runs(filter) => sql!(
                "WHERE load_id IN (SELECT load_id FROM {}) ",
                latest(
                    self,
                    &sql!("{schema}.loads", schema),
                    "load_id",
                    "committed_at",
                    filter
                )
            ),
        };
        sql!(
            "SELECT load_id, table_name, table_id, ordinal, mode, \
             to_char(committed_at, \
             'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"') AS committed_time,
  database_user, operator,
  rows_read, rows_loaded, rows_rejected, rows_skipped, rows_updated, rows_deleted, files, \
      rejects_file, command,
  key_columns, found_empty
FROM {schema}.loads {filter}ORDER BY committed_at DESC, ordinal DESC LIMIT \
    {most}",
            schema,
            filter,
            most
        )
        .into()
    }

    fn trims(&self, schema: &str, load_ids: &[&str]) -> Query<TrimRow> {
        sql!(
            "SELECT load_id, column_name, width, unit, longest, row_count, padded FROM {}.trims \
             WHERE load_id IN ({}) ORDER BY 2",
            Ident::new(schema),
            list(load_ids.iter().map(|id| self.literal(id)))
        )
        .into()
    }

    /// Those of these loads, and those by them.
    fn sequels(&self, schema: &str, load_ids: &[&str]) -> Query<SequelRow> {
        let ids = list(load_ids.iter().map(|id| self.literal(id)));
        let schema = Ident::new(schema);
        sql!(
            "SELECT r.restore_id AS sequel_id, l.mode, r.load_id, r.column_name,
  NOT l.{} AS is_undone
FROM {schema}.restores r JOIN {schema}.loads l ON l.load_id = r.restore_id
WHERE r.load_id IN ({ids}) OR r.restore_id IN ({ids}) ORDER BY 1, 4",
            stands(&schema),
            schema,
            ids
        )
        .into()
    }

    fn statements_of(&self, schema: &str, load: &LoadId) -> Query<String> {
        sql!(
            "SELECT statements FROM {}.loads WHERE load_id = {}",
            Ident::new(schema),
            self.literal(&load.to_string())
        )
        .into()
    }

    fn objects_of(&self, schema: &str, load_ids: &[&str]) -> Query<ObjectRow> {
        sql!(
            "SELECT uri, size, etag, row_count, partition_values, load_id FROM {}.objects WHERE \
             load_id IN ({}) ORDER BY 1",
            Ident::new(schema),
            list(load_ids.iter().map(|id| self.literal(id)))
        )
        .into()
    }
}
