//! Every statement that dunnage sends, as text. Nothing here performs I/O.
//!
//! Callers get a [`Dialect`] from their session and never ask which one it is. A [`Query`] names
//! the type of its rows, which are in `rows/`. `shared/` writes what both warehouses understand,
//! and asks a [`Syntax`] where they differ.

// These two come first, since the others use their macros.
#[macro_use]
mod fragment;
#[macro_use]
mod typed;

mod case;
mod postgres;
mod probe;
pub mod query;
mod redshift;
pub mod rows;
mod shared;
pub mod upstream;

use self::rows::catalog::ConstraintRow;
use self::rows::ledger::KeepingFactRow;
use std::time::Duration;

use self::rows::catalog::{
    BlockerRow, CatalogColumn, ColumnRow, ExternalColumnRow, ExternalTableRow, FactRow,
    FailedCopyRow, GreetingRow, KeyRow, SideEffectRow, TableRow, ViewRow,
};
use self::rows::ledger::GrantRow;
use crate::model::error::Error;
use crate::model::lengths::Unit;
use crate::model::load::load_id::{LoadId, NameTag};
use crate::model::load::plan::{LogicalPlan, Step};
use crate::model::load::restore::Widened;
use crate::model::load::undo::Keeping;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::table::Table;
use crate::model::schema::table::{Column, TableSummary};
use crate::model::schema::types::ColumnType;

pub use self::case::Case;
pub use self::fragment::Fragment;
pub use self::probe::{DO_NOT_LOAD, Probe, ProbeFile, ProbePlace};
pub use self::shared::{Privilege, SharedSql};
pub use self::typed::{Cells, FromRow, Query, Row};

pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";

pub const PING: &str = "SELECT 1";
pub const IS_READ_ONLY: &str = "SHOW transaction_read_only";
pub const IS_STANDBY: &str = "SELECT pg_is_in_recovery()";

/// Asked before the dialect is known, so every warehouse has to understand it.
pub fn greeting() -> Query<GreetingRow> {
    sql!(
        "SELECT version() AS version, pg_backend_pid() AS process_id, current_user AS \
         user_name, current_database() AS database_name"
    )
    .into()
}

pub fn current_schema() -> Query<Option<String>> {
    sql!("SELECT current_schema()").into()
}

/// The name of a temporary table for the doctor's probes.
pub fn probe_table(tag: NameTag) -> Fragment {
    sql!("dunnage_probe_{tag}", tag)
}

/// All the statements of one kind of warehouse.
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

    fn literal(&self, text: &str) -> Fragment;

    /// The length of text in what the table's widths count.
    fn length(&self, value: &Fragment) -> Fragment;

    fn as_text(&self, value: &Fragment, ty: &ColumnType) -> Fragment;

    /// A staged value that compares and assigns as one of `ty` would.
    fn staged(&self, value: Fragment, ty: &ColumnType) -> Fragment;

    /// Equality under which NULL equals NULL, in a form that can be joined by hashing.
    fn null_safe_equals(&self, left: &Fragment, right: &Fragment, ty: &ColumnType) -> Fragment;

    /// Text that equals only what is the same byte for byte.
    fn exact(&self, text: &Fragment) -> Fragment;

    /// Whether `held` is what trimming `whole` to the column's old width stores, which is `whole`
    /// itself if that fits.
    fn is_trimmed_from(
        &self,
        held: &Fragment,
        whole: &Fragment,
        widened: &Widened,
        unit: Unit,
    ) -> Fragment;

    fn now(&self) -> &'static str;

    /// Short text that is the same for two rows only if all these values are.
    fn fingerprint(&self, values: &[(Fragment, &ColumnType)]) -> Fragment;

    /// The system column that says which transaction wrote a row.
    fn row_version(&self) -> Option<&'static str>;

    /// Closes a new table of kept rows to whoever may not read `table`.
    fn protect(&self, keeping: &Keeping, table: &Table) -> Vec<Fragment>;

    /// Settings, for one transaction, under which IDs are gathered into words faster than they are
    /// sorted.
    fn gathering(&self) -> Option<&'static str> {
        None
    }

    /// A setting, for one transaction, that gives a large hash table room.
    fn hashing(&self) -> Option<&'static str> {
        None
    }

    /// What the doctor asks of the server.
    fn probes(&self, place: &ProbePlace) -> Vec<Probe>;
}

/// How to learn that a load can no longer commit.
pub enum CommitCheck {
    /// A query that says whether it still could.
    Ask(Query<bool>),
    /// Only by taking the locks that a load may hold, with this statement, in a transaction.
    Lock(Fragment),
}

/// An empty table in the ledger's schema, which every write to one table locks first.
pub struct Turnstile {
    pub name: Fragment,
    pub exists: Query<bool>,
    /// For one transaction.
    pub creation: Vec<Fragment>,
    pub lock: Fragment,
}

/// How a session's settings are made.
pub enum Setup {
    /// With these statements, when it opens.
    Once(&'static [&'static str]),
    /// With this text, in every transaction. Behind a pool, a setting for the session would reach
    /// other clients.
    EachTransaction(Fragment),
}

/// Statements about sessions: our own, and those in its way.
pub trait SessionSql {
    /// Makes results independent of the role's and the server's own settings.
    fn session_setup(&self, read_only: bool, lock_timeout: Duration, version: &str) -> Setup;

    /// What the case setting has to be for `statement`, on a server that has one.
    fn case_for(&self, _statement: &str) -> Option<Case> {
        None
    }

    /// Asks whether the server is still running `statement` for `process`, where it is known to
    /// tell.
    fn is_at_work(&self, _process: i32, _statement: &str) -> Option<Fragment> {
        None
    }

    /// Where appends take turns on a table of their own, so as not to lock the target's readers
    /// out.
    fn turnstile(
        &self,
        _ledger_schema: &str,
        _table_id: u32,
        _table: &TableName,
    ) -> Option<Turnstile> {
        None
    }

    /// An error of the server's that its SQLSTATE does not explain.
    fn explain_error(&self, _message: &str, _detail: &str) -> Option<Error> {
        None
    }

    /// Makes the open transaction's COMMIT wait for the disk, where the server can be told not to.
    fn durable_commit(&self) -> Option<&'static str>;

    /// Stops the statement of `process` from another session, where the protocol's own request may
    /// not.
    fn cancel(&self, process: i32) -> Option<Fragment>;

    /// Some statements, and then one that runs until the timeout that they set, where it is not
    /// known that cancelling works. It reads only the temporary `table`.
    fn endless(&self, _table: &Fragment) -> Option<(Vec<Fragment>, Fragment)> {
        None
    }

    /// Sessions in the way of `process`.
    fn blockers(&self, process: i32) -> Query<BlockerRow>;

    /// Ends the load's own earlier sessions, if they can be told from everyone else's.
    fn end_sessions(&self, load: &LoadId) -> Option<Fragment>;

    /// `turnstile` is given if the table has one.
    fn commit_check(
        &self,
        load: &LoadId,
        table: &TableName,
        turnstile: Option<&Turnstile>,
    ) -> CommitCheck;

    /// Holds other would-be creators of the ledger back until the transaction ends.
    fn serialise_ledger_creation(&self) -> Option<Fragment>;
}

/// The queries for COPY statements that failed, anyone's.
pub struct LoadLog {
    /// Newest first.
    pub failures: Query<FailedCopyRow>,
    /// Whether this user sees other users' rows.
    pub sees_all: Query<bool>,
}

impl LoadLog {
    pub const MAX_ROWS: usize = 500;
}

/// The queries that describe a Glue or Athena schema.
pub struct ExternalCatalog {
    pub exists: Query<bool>,
    pub tables: Query<ExternalTableRow>,
    /// Table by table, and in order.
    pub columns: Query<ExternalColumnRow>,
}

/// Queries of the catalog.
pub trait CatalogSql {
    /// Queries whose rows together are the answer.
    fn tables(&self, only: Option<&TableRef>) -> Vec<Query<TableRow>>;
    /// Those that `tables` leaves out of a whole list.
    fn partitions(&self) -> Option<Query<TableRow>> {
        None
    }

    /// Each with what it is for, in case it fails.
    fn facts(&self, table: &TableSummary) -> Vec<(&'static str, Query<FactRow>)>;

    /// Of every table and view, for completion.
    fn all_columns(&self, most: usize) -> Query<CatalogColumn>;

    fn columns(&self, table: &TableSummary) -> Query<ColumnRow>;
    fn keys(&self, table_id: u32) -> Query<KeyRow>;
    fn side_effects(&self, table_id: u32) -> Option<Query<SideEffectRow>>;
    fn load_log(&self) -> Option<LoadLog>;

    /// A statement that touches the table and reads nothing, where the catalog hides its policies.
    fn protection_trial(&self, _table: &TableName) -> Option<Fragment> {
        None
    }

    /// Who may read the ledger's `loads`, where the catalog can say.
    fn ledger_readers(&self, _schema: &str) -> Option<Query<GrantRow>> {
        None
    }

    /// What decides the rights on the rows that a load of this table keeps, where the catalog can
    /// say.
    fn keeping_facts(&self, _table_id: u32) -> Option<Query<KeepingFactRow>> {
        None
    }

    /// The views that keep these columns from being altered, each after those that it reads. `None`
    /// where the catalog cannot give their statements.
    fn dependent_views(&self, _table_id: u32, _columns: &[&str]) -> Option<Query<ViewRow>> {
        None
    }
    /// `None` where the server enforces no constraint.
    fn constraint_trial(&self) -> Option<&dyn ConstraintTrial> {
        None
    }

    /// `None` where there is no such thing as an external schema.
    fn external_catalog(&self, schema: &str) -> Option<ExternalCatalog>;
}

/// Asks the server which incoming rows it would not take, in a temporary table. The queries give
/// the rows' packed positions.
pub trait ConstraintTrial: Sync {
    fn constraints(&self, table_id: u32) -> Query<ConstraintRow>;

    /// The temporary table, and the COPY that fills it: a position, these columns, and whether the
    /// row is a delete.
    fn fill(&self, columns: &[&Column]) -> [Fragment; 2];

    /// The values that cannot become the column's type. It leaves NULL in their place.
    fn unparsed(&self, column: &Column) -> (Fragment, Query<i64>);

    /// A row is passed over where it has no value in one of the `uncertain` columns.
    fn breaking(
        &self,
        constraint: &ConstraintRow,
        columns: &[&Column],
        uncertain: &[&Column],
    ) -> Option<Query<i64>>;
}

/// A load's steps, and the statements that dunnage advises a person to run.
pub trait LoadSql {
    /// The steps after Inspect.
    fn steps(&self, plan: &LogicalPlan) -> Vec<Step>;

    /// For a person to run. dunnage never alters a table.
    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> Fragment;

    /// The next two are for a person to run, where the server reads S3 at all.
    fn create_external_schema(&self, schema: &str, iam_role: &str) -> Option<Fragment>;
    fn copy_folder(
        &self,
        table: &TableName,
        folder: &str,
        iam_role: &str,
        format: &[&'static str],
    ) -> Option<Fragment>;
    /// Has the server read the manifest's objects into a table of one column, if it reads S3 at
    /// all.
    fn copy_probe(
        &self,
        table: &Fragment,
        manifest: &str,
        iam_role: &str,
        is_parquet: bool,
    ) -> Option<Fragment>;
}
