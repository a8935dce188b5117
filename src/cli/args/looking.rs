//! The flags of the commands that only look at files, tables and the ledger.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;

use super::values::choice;
use crate::model::lengths::Unit;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Exclusion;

/// The arguments of `ls`.
#[derive(Args)]
pub struct LsArgs {
    /// A folder, file or s3:// URI; s3:// alone lists the buckets
    pub source: String,
    /// List the objects inside partitions too
    #[arg(short, long)]
    pub recursive: bool,
}

/// The arguments of `tables`.
#[derive(Args)]
pub struct TablesArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: Option<TableRef>,
}

/// The arguments of `profile`.
#[derive(Args)]
pub struct ProfileArgs {
    /// A folder, file or s3:// URI
    pub source: String,
    /// The table whose limits to compare with
    #[arg(long)]
    pub table: Option<TableRef>,
    /// What to count [default: what the table counts, or bytes without one]
    #[arg(long, value_parser = choice::<Unit>())]
    pub unit: Option<Unit>,
    /// Add every column's lowest, highest and commonest values; this prints values of the data
    #[arg(long)]
    pub stats: bool,
    /// Read only this many files, spread evenly
    #[arg(long, value_name = "FILES")]
    pub sample: Option<NonZero<usize>>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
}

/// The arguments of `schema`.
#[derive(Args)]
pub struct SchemaArgs {
    /// A folder, file or s3:// URI
    pub source: String,
    /// Read only this many files, spread evenly
    #[arg(long, value_name = "FILES")]
    pub sample: Option<NonZero<usize>>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
}

/// The arguments of `ddl`.
#[derive(Args)]
pub struct DdlArgs {
    /// A folder, file or s3:// URI
    #[arg(required_unless_present = "external")]
    pub source: Option<String>,
    /// Print a schema file in place of SQL
    #[arg(long)]
    pub yaml: bool,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
    /// In place of a source: a Redshift external schema, for each of whose tables to print DDL and
    /// COPY
    #[arg(long, value_name = "SCHEMA", requires = "schema")]
    #[arg(conflicts_with_all = ["source", "table", "yaml", "exclude"])]
    pub external: Option<String>,
    /// With --external, the schema that the new tables go into
    #[arg(long, value_name = "TARGET", requires = "external")]
    pub schema: Option<String>,
    /// With --external, write a schema file for each table here; none is overwritten
    #[arg(long, value_name = "DIR", requires = "external")]
    pub out: Option<PathBuf>,
    /// With --external, read the files to size text, which is otherwise as wide as can be
    #[arg(long, requires = "external")]
    pub measure: bool,
    /// TABLE or SCHEMA.TABLE [default: the source's name]
    #[arg(long)]
    pub table: Option<TableRef>,
    /// With this, no connection is needed [default: the warehouse's]
    #[arg(long, value_parser = choice::<Engine>())]
    pub dialect: Option<Engine>,
}

/// The arguments of `history`.
#[derive(Args)]
pub struct HistoryArgs {
    /// The id that a load printed
    pub load_id: Option<String>,
    /// Print the load as a Markdown handover
    #[arg(long, requires = "load_id")]
    pub handover: bool,
    /// How many loads to list
    #[arg(long, default_value_t = 50)]
    pub limit: u32,
}

/// The arguments of `runs`.
#[derive(Args)]
pub struct RunsArgs {
    /// TABLE or SCHEMA.TABLE [default: every table]
    pub table: Option<TableRef>,
    /// From this long ago (90m, 3h, 2d), or from this time in UTC (2024-02-29T06:00)
    #[arg(long, value_name = "TIME", value_parser = super::values::moment)]
    pub since: Option<jiff::Timestamp>,
    /// How many runs to list [default: 100, or 5000 with --since]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

/// The arguments of `handover`.
#[derive(Args)]
pub struct HandoverArgs {
    /// When the shift began: this long ago (12h, 2d), or at this time in UTC (2024-02-29T06:00)
    #[arg(long, value_name = "TIME", value_parser = super::values::moment, default_value = "12h")]
    pub since: jiff::Timestamp,
}
