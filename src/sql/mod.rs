//! Every statement that dunnage sends, as text. Nothing here performs I/O.
//!
//! Callers get a [`Dialect`] from their session and never ask which one it is. Each query's
//! documentation gives the columns that it returns, in order. `shared/` writes what both warehouses
//! understand, and asks a [`Syntax`] where they differ.

mod postgres;
pub mod query;
mod redshift;
mod shared;

use std::time::Duration;

use crate::model::lengths::Unit;
use crate::model::load::load_id::LoadId;
use crate::model::load::plan::{LogicalPlan, Step};
use crate::model::load::restore::Widened;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::table::{Column, TableSummary};
use crate::model::schema::types::ColumnType;

pub use self::shared::{Privilege, Probe, SharedSql};

/// Asked before the dialect is known, so every warehouse has to understand it.
pub const GREETING: &str = "SELECT version(), pg_backend_pid()";
pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";
pub const CURRENT_SCHEMA: &str = "SELECT current_schema()";
pub const PING: &str = "SELECT 1";

pub trait Dialect: Syntax + SharedSql + SessionSql + CatalogSql + LoadSql + Send + Sync {}

pub fn dialect(engine: Engine) -> &'static dyn Dialect {
    match engine {
        Engine::Postgres => &postgres::Postgres,
        Engine::Redshift => &redshift::Redshift,
    }
}

/// The small differences.
pub trait Syntax {
    fn engine(&self) -> Engine;

    fn literal(&self, text: &str) -> String;

    /// The length of text in what the table's widths count.
    fn length(&self, value: &str) -> String;

    fn as_text(&self, value: &str, ty: &ColumnType) -> String;

    /// A staged value that compares and assigns as one of `ty` would.
    fn staged(&self, value: String, ty: &ColumnType) -> String;

    /// Equality under which NULL equals NULL, in a form that can be joined by hashing.
    fn null_safe_equals(&self, left: &str, right: &str, ty: &ColumnType) -> String;

    /// Text that equals only what is the same byte for byte.
    fn exact(&self, text: &str) -> String;

    /// Whether `held` is what trimming `whole` to the column's old width stores, which is `whole`
    /// itself if that fits.
    fn is_trimmed_from(&self, held: &str, whole: &str, widened: &Widened, unit: Unit) -> String;

    fn now(&self) -> &'static str;

    /// Settings, for one transaction, under which IDs are gathered into words faster than they are
    /// sorted.
    fn gathering(&self) -> Option<&'static str> {
        None
    }

    /// Facts that a load relies on, to be tried on the temporary table `table`.
    fn probes(&self, table: &str) -> Vec<Probe>;
}

/// How to learn that a load can no longer commit.
pub enum Settling {
    /// A query that says whether it still could.
    Ask(String),
    /// Only by taking the table's lock, with this statement, in a transaction.
    Lock(String),
}

/// How a session's settings are made.
pub enum Setup {
    /// With these statements, when it opens.
    Once(&'static [&'static str]),
    /// With this text, in every transaction. Behind a pool, a setting for the session would reach
    /// other clients.
    EachTransaction(String),
}

pub trait SessionSql {
    /// Makes results independent of the role's and the server's own settings.
    fn session_setup(&self, read_only: bool, lock_timeout: Duration) -> Setup;

    /// Makes the open transaction's COMMIT wait for the disk, where the server can be told not to.
    fn durable_commit(&self) -> Option<&'static str>;

    /// Stops the statement of `process` from another session, where the protocol's own request may
    /// not.
    fn cancel(&self, process: i32) -> Option<String>;

    /// Sessions in the way of `process`: process, user, application, state, seconds in transaction.
    fn blockers(&self, process: i32) -> String;

    /// Ends the load's own earlier sessions, if they can be told from everyone else's.
    fn end_sessions(&self, load: &LoadId) -> Option<String>;

    fn settling(&self, load: &LoadId, table: &TableName) -> Settling;

    /// Holds other would-be creators of the ledger back until the transaction ends.
    fn serialise_ledger_creation(&self) -> Option<String>;
}

/// The queries for COPY statements that failed, anyone's.
pub struct LoadLog {
    /// Newest first: query, time, table name, source, table id, file, column, limit, message.
    pub failures: String,
    /// Whether this user sees other users' rows.
    pub sees_all: String,
}

impl LoadLog {
    pub const MOST_ROWS: usize = 500;
}

/// The queries that describe a Glue or Athena schema.
pub struct ExternalCatalog {
    pub exists: String,
    /// Name, location, and what says how its files are written.
    pub tables: String,
    /// Table by table and in order: table, column, Hive type, and its place among the partition
    /// keys or 0.
    pub columns: String,
}

pub trait CatalogSql {
    /// Queries whose rows together are the answer: schema, name, id, kind (`table`, `view`,
    /// `foreign`), estimated rows, whether widths count bytes.
    fn tables(&self, only: Option<&TableRef>) -> Vec<String>;

    /// Name, declared type, underlying type, is an enum, nullable, default, generated, sequence,
    /// refuses explicit values; and where they apply, is in a foreign key or a unique index, and an
    /// enum's labels as JSON.
    fn columns(&self, table: &TableSummary) -> String;

    /// A row for each column of each key, a key's rows together: key, is primary, column.
    fn keys(&self, table_id: u32) -> String;

    /// Description, on insert, on update, on delete, the watched columns as a JSON array, and
    /// likewise the columns whose update can move a row to another partition.
    fn hazards(&self, table_id: u32) -> Option<String>;

    fn load_log(&self) -> Option<LoadLog>;
    /// `None` where there is no such thing as an external schema.
    fn external_catalog(&self, schema: &str) -> Option<ExternalCatalog>;
}

pub trait LoadSql {
    /// The steps after Inspect.
    fn steps(&self, blueprint: &LogicalPlan) -> Vec<Step>;

    /// For a person to run. dunnage never alters a table.
    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> String;

    /// The next two are for a person to run, where the server reads S3 at all.
    fn create_external_schema(&self, schema: &str, iam_role: &str) -> Option<String>;
    fn copy_folder(
        &self,
        table: &TableName,
        folder: &str,
        iam_role: &str,
        format: &str,
    ) -> Option<String>;
    /// Has the server read one integer column from `uri` into `table`, if it reads S3 at all.
    fn copy_probe(&self, table: &str, uri: &str, iam_role: &str) -> Option<String>;
}
