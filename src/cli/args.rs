//! The commands and their flags.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use crate::config::Overrides;
use crate::model::engine::Engine;
use crate::model::error::Error;
use crate::model::finding::Waivable;
use crate::model::lengths::Unit;
use crate::model::mode::{BadRecords, Choice, Mode, Overflow};
use crate::model::names::TableRef;
use crate::model::selection::{Days, Exclusion, PartitionFilter};
use crate::model::sequence::{SequenceNames, StreamRange};
use crate::model::window::{self, Window};
use crate::ops::gaps::{Scan, Search};
use crate::ops::load::Measure;

/// A console for the morning that a warehouse load has failed. Without a command, it opens the console.
#[derive(Parser)]
#[command(name = "dunnage", version)]
pub struct Arguments {
    /// A folder, file or s3:// URI to open the console at
    pub source: Option<String>,
    #[command(flatten)]
    pub look: LookArgs,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone)]
pub struct LookArgs {
    /// terminal, dark, light, high-contrast, or one of your own [default: console.yaml's, or terminal]
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,
    /// Leave the mouse to the terminal, for selecting text
    #[arg(long)]
    pub no_mouse: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Common {
    /// The environment of dunnage.yaml to use; `load` takes several
    #[arg(long, global = true, value_name = "NAME")]
    pub env: Vec<String>,
    /// The configuration, in place of the nearest dunnage.yaml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// postgresql://USER@HOST:PORT/DATABASE, in place of the environment's or PG*
    #[arg(long, global = true, value_name = "URL")]
    warehouse: Option<String>,
    /// Refuse every write
    #[arg(long, global = true)]
    read_only: bool,
    /// Print one JSON object, also on failure
    #[arg(long, global = true)]
    pub json: bool,
    /// The AWS profile to take credentials from
    #[arg(long, global = true, value_name = "NAME")]
    aws_profile: Option<String>,
    /// The AWS region to try first
    #[arg(long, global = true)]
    region: Option<String>,
    /// The role with which Redshift reads S3 [default: the cluster's default role]
    #[arg(long, global = true, value_name = "ARN")]
    iam_role: Option<String>,
    /// Where manifests and rewritten files for Redshift go; the only place in S3 that is written
    #[arg(long, global = true, value_name = "S3_URI")]
    scratch: Option<String>,
    /// The schema that holds the ledger [default: dunnage]
    #[arg(long, global = true, value_name = "SCHEMA")]
    ledger_schema: Option<String>,
    /// Where rejects files go [default: the user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    rejects_dir: Option<PathBuf>,
    /// The variable that holds the URL of Slack's incoming webhook
    #[arg(long, global = true, value_name = "VARIABLE")]
    slack_webhook_env: Option<String>,
    /// Neither read nor write what is remembered of objects between runs
    #[arg(long, global = true)]
    no_cache: bool,
}

impl From<Common> for Overrides {
    fn from(common: Common) -> Self {
        let Common {
            env,
            config,
            warehouse,
            read_only,
            aws_profile,
            region,
            iam_role,
            scratch,
            ledger_schema,
            rejects_dir,
            slack_webhook_env,
            no_cache,
            json: _,
        } = common;
        Self {
            config,
            env: env.into_iter().next(),
            warehouse,
            read_only,
            aws_profile,
            region,
            iam_role,
            scratch,
            ledger_schema,
            rejects_dir,
            slack_webhook_env,
            no_cache,
            data_dir: None,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the console on a private sandbox that holds a failed morning
    Demo(DemoArgs),
    /// List a source's partitions and objects
    Ls(LsArgs),
    /// List the tables, or one table's columns and its drift from its schema file
    Tables(TablesArgs),
    /// Measure a source's text against a table's limits; exits 1 if any is too long
    Profile(ProfileArgs),
    /// Load files into a table, all or nothing
    Load(Box<LoadArgs>),
    /// List a table's missing ID ranges and the files that hold them; exits 1 if there are any
    Gaps(Box<GapsArgs>),
    /// Insert the rows whose IDs are missing, from the files that hold them
    Replay(Box<ReplayArgs>),
    /// Put back the values that a load trimmed, once their column has been widened
    Restore(RestoreArgs),
    /// Check freshness, completeness, gaps, keys, values and drift; exits 1 if any check fails
    Check(CheckArgs),
    /// List committed loads and failed COPYs, or say what became of one load
    History(HistoryArgs),
    /// Show a source's merged columns, where they changed, and which are unique
    Schema(SchemaArgs),
    /// Print a CREATE TABLE or a schema file for a source, or for every table of an external schema
    Ddl(DdlArgs),
    /// Write a starting dunnage.yaml here, and the JSON Schemas that editors complete it by
    Init {
        /// Only write the JSON Schemas, as after an upgrade
        #[arg(long)]
        editor_schemas: bool,
    },
    /// Check credentials, grants and the behaviour that loads rely on; exits 1 if any check fails
    Doctor,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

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
    /// In place of a source: a Redshift external schema, for each of whose tables to print DDL and COPY
    #[arg(long, value_name = "SCHEMA", requires = "schema", conflicts_with_all = ["source", "table", "yaml", "exclude"])]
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

#[derive(Args)]
pub struct DemoArgs {
    /// Write the lake and its configuration here, and keep them [default: a temporary folder]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// Only keep the sandbox running, for commands, until Ctrl-C
    #[arg(long)]
    pub no_console: bool,
    #[command(flatten)]
    pub look: LookArgs,
}

#[derive(Args)]
pub struct LsArgs {
    /// A folder, file or s3:// URI; s3:// alone lists the buckets
    pub source: String,
    /// List the objects inside partitions too
    #[arg(short, long)]
    pub recursive: bool,
}

#[derive(Args)]
pub struct TablesArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: Option<TableRef>,
}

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
    /// Read only this many files, spread evenly
    #[arg(long, value_name = "FILES")]
    pub sample: Option<NonZero<usize>>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
}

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

    /// Who reads the rows to measure them
    #[arg(long, value_parser = choice::<Measure>(), default_value = "local")]
    pub measure: Measure,
    /// Load files even if the ledger has seen them
    #[arg(long)]
    pub reload: bool,
    #[command(flatten)]
    pub writing: WritingArgs,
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

#[derive(Args)]
pub struct WindowArgs {
    /// From this long ago (90m, 3h, 2d), or from this time in UTC (2024-02-29T06:00)
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Up to this long ago, or this time; files written later are taken to be in flight
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

impl WindowArgs {
    pub fn window(&self) -> Result<Window, Error> {
        Window::new(self.since, self.until)
    }
}

#[derive(Args)]
pub struct SearchArgs {
    /// The ID column [default: the schema file's sequence, the primary key, or id]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// The columns within whose values the ID counts up [default: the schema file's]
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    by: Vec<String>,
    /// The column that --since and --until apply to [default: the schema file's]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    #[command(flatten)]
    window: WindowArgs,
    /// Where IDs are expected, both ends included, or STREAM:A..B; may be repeated [default: lowest to highest]
    #[arg(long, value_name = "A..B", allow_hyphen_values = true)]
    range: Vec<StreamRange>,
    /// A folder, file or s3:// URI to search; may be repeated [default: the schema file's source]
    #[arg(long, value_name = "SOURCE")]
    from: Vec<String>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<Exclusion>,
    /// How far to search the source
    #[arg(long, value_parser = choice::<Scan>(), default_value = "near")]
    scan: Scan,
}

impl SearchArgs {
    pub fn search(self) -> Result<Search, Error> {
        let Self { id, by, time, window, range, from, exclude, scan } = self;
        let (names, window) = (SequenceNames { id, by, time }, window.window()?);
        Ok(Search { names, window, ranges: range, sources: from, exclusions: exclude, scan })
    }
}

#[derive(Args)]
pub struct GapsArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
    #[command(flatten)]
    pub search: SearchArgs,
    /// Record that these IDs will never come, so that they no longer alert; may be repeated
    #[arg(long, value_name = "A..B", allow_hyphen_values = true, requires = "reason")]
    pub accept: Vec<StreamRange>,
    /// Why they are accepted
    #[arg(long, value_name = "TEXT", requires = "accept")]
    pub reason: Option<String>,
    /// Take an acceptance back; may be repeated
    #[arg(long, value_name = "A..B", allow_hyphen_values = true, conflicts_with = "accept")]
    pub reopen: Vec<StreamRange>,
    /// Also write the list to a new CSV file
    #[arg(long, value_name = "FILE")]
    pub save: Option<String>,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
    #[command(flatten)]
    pub search: SearchArgs,
    #[command(flatten)]
    pub writing: WritingArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// The id of the load that trimmed
    pub load_id: String,
    /// The columns that identify a row [default: the load's, the schema file's, or the table's own key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Look again, although the ledger says that the load has been restored
    #[arg(long)]
    pub reload: bool,
    #[command(flatten)]
    pub guarding: GuardingArgs,
}

#[derive(Args)]
pub struct CheckArgs {
    /// TABLE or SCHEMA.TABLE [default: every table with a schema file]
    #[arg(value_name = "TABLE")]
    pub tables: Vec<TableRef>,
    #[command(flatten)]
    pub window: WindowArgs,
    /// Send Slack one digest if any check fails, or if checking does
    #[arg(long)]
    pub notify: bool,
}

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

fn choice<C: Choice>() -> impl TypedValueParser<Value = C> {
    PossibleValuesParser::new(C::ALL.iter().map(|choice| PossibleValue::new(choice.word()).help(choice.meaning())))
        .try_map(|word| C::from_word(&word).ok_or("not one of the choices"))
}

fn days(text: &str) -> Result<Days, String> {
    let today: Date = Offset::UTC.to_datetime(Timestamp::now()).date();
    Days::parse(text, today).map_err(|Error { message, hint, .. }| format!("{message}. {}", hint.unwrap_or_default()))
}

fn moment(text: &str) -> Result<Timestamp, String> {
    window::moment(text, Timestamp::now()).map_err(|failure| failure.hint.unwrap_or(failure.message))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed: Option<SignedDuration> = text.parse().ok();
    signed
        .and_then(|signed| signed.try_into().ok())
        .ok_or("write a length of time with its unit, such as 500ms, 60s or 5m")
}
