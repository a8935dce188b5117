//! The flags of the commands that write to a table.

use std::num::NonZero;
use std::time::Duration;

use clap::Args;

use super::searching::SearchArgs;
use super::values::{choice, days, duration};
use crate::model::error::Waivable;
use crate::model::load::mode::{BadRecords, Measure, Mode, Overflow};
use crate::model::load::rules::ColumnOverflow;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::{Days, Exclusion, PartitionFilter};

/// The arguments of `load`.
#[derive(Args)]
pub struct LoadArgs {
    /// TABLE or SCHEMA.TABLE
    #[arg(required_unless_present = "all")]
    pub table: Option<TableRef>,
    /// Every table whose schema file has a source, each on its own; the exit code is the worst
    #[arg(long, conflicts_with_all = ["table", "from", "key"])]
    pub all: bool,
    /// How many loads run at once, with --all or several --env
    #[arg(long, value_name = "N", default_value = "1")]
    pub jobs: NonZero<usize>,
    /// Create the table if it does not exist, by its schema file's columns or else by the data
    #[arg(long)]
    pub create: bool,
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
    /// The columns that identify a row [default: the schema file's; for a merge, the primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,

    /// trim, reject or fail for one column, in place of --overflow and the schema file; may be
    /// repeated
    #[arg(long, value_name = "COL=POLICY", conflicts_with = "all")]
    pub column_overflow: Vec<ColumnOverflow>,
    /// Who reads the rows to measure them
    #[arg(long, value_parser = choice::<Measure>(), default_value = "local")]
    pub measure: Measure,
    /// Load files even if the ledger has seen them
    #[arg(long)]
    pub reload: bool,
    #[command(flatten)]
    pub writing: WritingArgs,
}

/// The arguments of `replay`.
#[derive(Args)]
pub struct ReplayArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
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
    pub guarding: GuardingArgs,
}

/// What the commands that insert rows take.
#[derive(Args, Clone)]
pub struct WritingArgs {
    /// For text longer than its column [default: the schema file's, or trim]
    #[arg(long, value_parser = choice::<Overflow>())]
    pub overflow: Option<Overflow>,
    /// For values that cannot be converted exactly
    #[arg(long, value_parser = choice::<BadRecords>(), default_value = "fail")]
    pub bad_records: BadRecords,
    #[command(flatten)]
    pub guarding: GuardingArgs,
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
