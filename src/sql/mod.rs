//! Every statement that dunnage sends, as text. Nothing here performs I/O.
//!
//! Callers get a [`Dialect`] from their session and never ask which one it is. Each query's
//! documentation gives the columns that it returns, in order.

mod postgres;

use std::time::Duration;

use crate::model::ids::IdRange;
use crate::model::ledger::{LoadRecord, LoadedObject};
use crate::model::load_id::LoadId;
use crate::model::names::{TableName, TableRef};
use crate::model::plan::{Blueprint, Step};
use crate::model::table::{Column, Table};

pub use postgres::Postgres;

/// Asked before the dialect is known, so every warehouse has to understand it.
pub const GREETING: &str = "SELECT version(), pg_backend_pid()";
pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";
pub const PING: &str = "SELECT 1";

pub trait Dialect: SessionSql + CatalogSql + LedgerSql + LoadSql + Send + Sync {}

pub trait SessionSql {
    /// Makes results independent of the role's and the server's own settings.
    fn session_setup(&self, read_only: bool, lock_timeout: Duration) -> Vec<String>;

    /// Sessions in the way of `process`: process, user, application, state, seconds in transaction.
    fn blockers(&self, process: i32) -> String;

    /// Ends the load's own earlier sessions, and with them any transaction that they left open.
    fn end_sessions(&self, load: &LoadId) -> String;

    /// Whether the load could yet commit, and whether this database has its table at all.
    fn unsettled(&self, load: &LoadId) -> String;
}

pub trait CatalogSql {
    /// Schema, name, id, kind (`table`, `view`, `foreign`), estimated rows, whether widths count bytes.
    fn tables(&self, only: Option<&TableRef>) -> String;

    /// Name, declared type, underlying type, is an enum, nullable, default, generated, sequence.
    fn columns(&self, table_id: u32) -> String;

    /// Is primary, and the columns as a JSON array.
    fn keys(&self, table_id: u32) -> String;

    /// Description, on insert, on update, on delete, and the watched columns as a JSON array.
    fn hazards(&self, table_id: u32) -> String;

    /// A few rows, every value as shortened text.
    fn sample(&self, table: &Table) -> String;

    fn is_empty(&self, table: &TableName) -> String;

    /// In ID order, each ID that does not follow its predecessor by one: the predecessor (NULL for
    /// the first) and the ID. A last row holds the highest ID and NULL.
    fn breaks(&self, table: &TableName, id: &str, within: Option<IdRange>) -> String;

    /// Whether the column holds a value that its sequence has yet to give out.
    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> String;
}

pub trait LedgerSql {
    /// Whether the schema exists, and whether the ledger in it does.
    fn ledger_exists(&self, schema: &str) -> String;

    fn ledger_version(&self, schema: &str) -> String;

    /// Holds other would-be creators back until the transaction ends.
    fn serialise_ledger_creation(&self) -> String;

    fn create_ledger(&self, schema: &str, with_schema: bool) -> Vec<String>;

    fn grant_ledger(&self, schema: &str, user: &str) -> Vec<String>;

    /// How many loads the table has had, the last that found it empty, and the last full replace.
    fn ledger_summary(&self, schema: &str, table: &Table) -> String;

    /// Partition, and the last load that replaced it.
    fn replaced_partitions(&self, schema: &str, table: &Table) -> String;

    /// Oldest first, from load `since` on: URI, size, ETag, rows, partition, load number.
    fn seen_objects(&self, schema: &str, table: &Table, since: u64, uri_prefix: &str) -> String;

    fn record_load(&self, schema: &str, record: &LoadRecord, statements: &str, objects: &[LoadedObject])
    -> Vec<String>;

    /// Newest first: id, table, mode, time, database user, operator, rows read, loaded, rejected,
    /// skipped, updated and deleted, files, rejects file, command.
    fn loads(&self, schema: &str, only: Option<&LoadId>, most: usize) -> String;

    /// Load id, column, limit, unit, longest, rows.
    fn trims(&self, schema: &str, load_ids: &[&str]) -> String;

    /// URI, size, ETag, rows, partition.
    fn objects_of(&self, schema: &str, load: &LoadId) -> String;
}

pub trait LoadSql {
    /// The steps after Inspect.
    fn steps(&self, blueprint: &Blueprint) -> Vec<Step>;

    /// Counts the table's rows in each scope that the load deletes: scope index, rows.
    fn census(&self, blueprint: &Blueprint) -> String;

    /// The next three are for a person to run. dunnage never alters a table.
    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> String;

    fn add_column(&self, table: &TableName, column: &str, ty: &str) -> String;

    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> String;
}
