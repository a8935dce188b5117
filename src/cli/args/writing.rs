//! The flags of the commands that write to a table.

use std::num::NonZero;
use std::time::Duration;

use clap::Args;

use super::searching::SearchArgs;
use super::values::{choice, days, duration};
use crate::model::error::Waivable;
use crate::model::load::mode::{BadRecords, Measure, Mode, Overflow};
use crate::model::load::rejects::MaxRejects;
use crate::model::load::rules::ColumnOverflow;
use crate::model::load::undo::Retention;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::{Days, Exclusion, PartitionFilter};

/// The arguments of `load`.
#[derive(Args)]
pub struct LoadArgs {
    /// TABLE or SCHEMA.TABLE
    #[arg(required_unless_present = "all")]
    pub table: Option<TableRef>,
    /// Every table whose schema file has a source, each on its own; the exit code is the worst
    #[arg(long, conflicts_with_all = ["table", "from", "key", "column_overflow"])]
    pub all: bool,
    /// How many loads run at once, with --all or several --env
    #[arg(long, value_name = "N", default_value = "1")]
    pub jobs: NonZero<usize>,
    /// Create the table if it does not exist, by its schema file's columns or else by the data
    #[arg(long)]
    pub create: bool,
    #[command(flatten)]
    pub selecting: SelectingArgs,
    /// Make each day of --date a load of its own, in order; the exit code is the worst
    #[arg(long, value_name = "day", requires = "date")]
    pub each: Option<Each>,
    /// Who reads the rows to measure them
    #[arg(long, value_parser = choice::<Measure>(), default_value = "local")]
    pub measure: Measure,
    /// Load files even if the ledger has seen them
    #[arg(long)]
    pub reload: bool,
    #[command(flatten)]
    pub writing: WritingArgs,
}

/// What a range of days is cut into.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Each {
    Day,
}

/// The arguments of `baseline`.
#[derive(Args)]
pub struct BaselineArgs {
    /// TABLE or SCHEMA.TABLE
    #[arg(required_unless_present = "all")]
    pub table: Option<TableRef>,
    /// Every table whose schema file has a source; the exit code is the worst
    #[arg(long, conflicts_with_all = ["table", "from"])]
    pub all: bool,
    /// The last day whose rows the table has (UTC), by `dated` folder or else by time of writing
    #[arg(long, value_name = "DAY", value_parser = super::values::day)]
    pub until: jiff::civil::Date,
    /// A folder, file or s3:// URI; may be repeated [default: the schema file's source]
    #[arg(long, value_name = "SOURCE")]
    pub from: Vec<String>,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

/// Which files are read and how their rows are told apart, for `load`, `diff` and `repair`.
#[derive(Args)]
pub struct SelectingArgs {
    /// A folder, file or s3:// URI; may be repeated [default: the schema file's source]
    #[arg(long, value_name = "SOURCE")]
    pub from: Vec<String>,
    /// Only files in this partition; may be repeated
    #[arg(long, value_name = "K=V")]
    pub partition: Vec<PartitionFilter>,
    /// Only the folders of these days (UTC), by the schema file's `dated`; also today or yesterday
    #[arg(long, value_name = "DAY[..DAY]", value_parser = days)]
    pub date: Option<Days>,
    /// [default: the schema file's, or append]
    #[arg(long, value_parser = choice::<Mode>())]
    pub mode: Option<Mode>,
    /// The columns that identify a row [default: the schema file's; to merge or compare, the
    /// primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
    /// trim, reject or fail for one column, in place of --overflow and the schema file; may be
    /// repeated
    #[arg(long, value_name = "COL=POLICY")]
    pub column_overflow: Vec<ColumnOverflow>,
}

/// The arguments of `diff`.
#[derive(Args)]
pub struct DiffArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
    #[command(flatten)]
    pub selecting: SelectingArgs,
    #[command(flatten)]
    pub policies: PolicyArgs,
    /// Overrule a guard; may be repeated
    #[arg(long, value_name = "CODE", value_parser = choice::<Waivable>(), value_delimiter = ',')]
    pub allow: Vec<Waivable>,
    /// How long to wait for whoever has locked the table
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub lock_timeout: Duration,
}

/// The arguments of `repair`.
#[derive(Args)]
pub struct RepairArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
    #[command(flatten)]
    pub selecting: SelectingArgs,
    /// Also delete the rows in the scope that no file has
    #[arg(long)]
    pub delete_extra: bool,
    #[command(flatten)]
    pub writing: WritingArgs,
}

/// The arguments of `undo`.
#[derive(Args)]
pub struct UndoArgs {
    /// The id of the load to take back
    pub load_id: String,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

/// The arguments of `retry`.
#[derive(Args)]
pub struct RetryArgs {
    /// The id of the load that set rows aside
    pub load_id: String,
    /// For text longer than its column [default: the load's own]
    #[arg(long, value_parser = choice::<Overflow>())]
    pub overflow: Option<Overflow>,
    /// For values that cannot be converted exactly [default: the load's own]
    #[arg(long, value_parser = choice::<BadRecords>())]
    pub bad_records: Option<BadRecords>,
    /// Load nothing, and record that these rows need no retry
    #[arg(long, requires = "reason", conflicts_with = "dry_run")]
    pub dismiss: bool,
    /// Why they are dismissed
    #[arg(long, value_name = "TEXT", requires = "dismiss")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub keeping: KeepingArgs,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

/// The arguments of `replay`.
#[derive(Args)]
pub struct ReplayArgs {
    /// TABLE or SCHEMA.TABLE
    #[arg(required_unless_present = "all")]
    pub table: Option<TableRef>,
    /// Every table whose schema file has a source and a sequence; the exit code is the worst
    #[arg(long, conflicts_with_all = ["table", "from", "id", "by", "time", "step", "range"])]
    pub all: bool,
    /// How many replays run at once, with --all
    #[arg(long, value_name = "N", default_value = "1")]
    pub jobs: NonZero<usize>,
    #[command(flatten)]
    pub search: SearchArgs,
    #[command(flatten)]
    pub writing: WritingArgs,
}

/// The arguments of `restore`.
#[derive(Args)]
pub struct RestoreArgs {
    /// The id of the load that trimmed
    pub load_id: String,
    /// The columns that identify a row [default: the load's, the schema file's, or the table's own
    /// key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Look again, although the ledger says that the load has been restored
    #[arg(long)]
    pub reload: bool,
    #[command(flatten)]
    pub keeping: KeepingArgs,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

/// What the commands that insert rows take.
#[derive(Args, Clone)]
pub struct WritingArgs {
    #[command(flatten)]
    pub policies: PolicyArgs,
    /// Refuse a load that would set more rows aside [default: the schema file's]
    #[arg(long, value_name = "N|P%")]
    pub max_rejects: Option<MaxRejects>,
    #[command(flatten)]
    pub keeping: KeepingArgs,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

/// What becomes of values that do not fit.
#[derive(Args, Clone)]
pub struct PolicyArgs {
    /// For text longer than its column [default: the schema file's, or trim]
    #[arg(long, value_parser = choice::<Overflow>())]
    pub overflow: Option<Overflow>,
    /// For values that cannot be converted exactly [default: the schema file's, or fail]
    #[arg(long, value_parser = choice::<BadRecords>())]
    pub bad_records: Option<BadRecords>,
}

/// What the commands take whose work can be undone.
#[derive(Args, Clone, Copy)]
pub struct KeepingArgs {
    /// How long it can be undone, such as 7d [default: `keep_undo`; without that, 7d if a person
    /// confirms it and otherwise 0s]
    #[arg(long, value_name = "TIME")]
    pub keep_undo: Option<Retention>,
}

/// What every command that writes to a table takes.
#[derive(Args, Clone)]
pub struct GuardingArgs {
    /// Overrule a guard; may be repeated
    #[arg(long, value_name = "CODE", value_parser = choice::<Waivable>(), value_delimiter = ',')]
    pub allow: Vec<Waivable>,
    /// How long to wait for the table's lock
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub lock_timeout: Duration,
    /// Inspect and show the plan, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before each step
    #[arg(long)]
    pub yes: bool,
}
