//! The commands, and the flags that all of them take.

mod exploring;
mod looking;
mod searching;
mod values;
mod writing;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::config::Overrides;

pub use self::exploring::{CompareArgs, FilterArgs, RowsArgs};
pub use self::looking::{
    DdlArgs, HandoverArgs, HistoryArgs, LsArgs, ProfileArgs, RunsArgs, SchemaArgs, TablesArgs,
};
pub use self::searching::{CheckArgs, GapsArgs};
pub use self::writing::{
    BaselineArgs, DiffArgs, Each, GuardingArgs, LoadArgs, PolicyArgs, RepairArgs, ReplayArgs,
    RestoreArgs, RetryArgs, SelectingArgs, UndoArgs, WritingArgs,
};

/// A console for the morning that a warehouse load has failed. Without a command, it opens the
/// console.
#[derive(Parser)]
#[command(name = "dunnage", version)]
pub struct Arguments {
    /// A folder, a file, or an s3:// or glue:// URI to open the console at
    pub source: Option<String>,
    #[command(flatten)]
    pub look: LookArgs,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub common: Common,
}

/// The flags that say how the console looks.
#[derive(Args, Clone)]
pub struct LookArgs {
    /// terminal, dark, light, high-contrast, or one of your own [default: console.yaml's, or
    /// terminal]
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,
    /// Leave the mouse to the terminal, for selecting text
    #[arg(long)]
    pub no_mouse: bool,
}

/// The flags that every command takes.
#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Common {
    /// The environment of dunnage.yaml to use; `load` takes several
    #[arg(long, global = true, value_name = "NAME")]
    pub env: Vec<String>,
    /// Print one JSON object, also on failure
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

/// Every command. A variant's comment is its line in `--help`.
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
    /// Show the rows of a source that meet some conditions
    Rows(RowsArgs),
    /// Say what changed between two folders or days; exits 1 if anything did
    Compare(CompareArgs),
    /// Record the files up to a day as loaded, without reading them
    Baseline(BaselineArgs),
    /// Load files into a table, all or nothing
    Load(Box<LoadArgs>),
    /// List a table's missing ID ranges and the files that hold them; exits 1 if there are any
    Gaps(Box<GapsArgs>),
    /// Insert the rows whose IDs are missing, from the files that hold them
    Replay(Box<ReplayArgs>),
    /// Put back the values that a load trimmed, once their column has been widened
    Restore(RestoreArgs),
    /// Compare a table's rows with its files; exits 1 if they differ
    Diff(Box<DiffArgs>),
    /// Insert the rows that a table lacks, update those that differ, and remove repeats
    Repair(Box<RepairArgs>),
    /// Put back exactly what a load inserted, updated or deleted
    Undo(UndoArgs),
    /// Load the rows that a load set aside, now that they fit
    Retry(RetryArgs),
    /// Check freshness, completeness, gaps, keys, values and drift; exits 1 if any check fails
    Check(CheckArgs),
    /// List committed loads and failed COPYs, or say what became of one load
    History(HistoryArgs),
    /// List every attempt to write, with the cause of each that failed
    Runs(RunsArgs),
    /// Write up a shift as Markdown: what failed and why, what was done, and what remains
    Handover(HandoverArgs),
    /// Show a source's merged columns, where they changed, and which are unique
    Schema(SchemaArgs),
    /// Print a CREATE TABLE or a schema file for a source, or for every table of an external schema
    Ddl(DdlArgs),
    /// Write a starting dunnage.yaml here, or with --from a schema file for each feed's table
    Init(InitArgs),
    /// Check credentials, grants and the behaviour that loads rely on; exits 1 if any check fails
    Doctor,
    /// Say what the code of an error means, why it stops you, and what to do
    Explain {
        /// Without one, all are listed
        code: Option<String>,
    },
    /// Write the manual pages
    Man {
        /// The folder for dunnage.1, dunnage-load.1 and the rest
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

/// The arguments of `init`.
#[derive(Args)]
pub struct InitArgs {
    /// Find the feeds below this folder or s3:// URI, and match them to the warehouse's tables
    #[arg(long, value_name = "SOURCE")]
    pub from: Option<String>,
    /// Do not ask before writing
    #[arg(long, requires = "from")]
    pub yes: bool,
    /// Show the list, and write nothing
    #[arg(long, requires = "from")]
    pub dry_run: bool,
    /// Only write the JSON Schemas that editors complete the files by, as after an upgrade
    #[arg(long, conflicts_with = "from")]
    pub editor_schemas: bool,
}

/// The arguments of `demo`.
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
