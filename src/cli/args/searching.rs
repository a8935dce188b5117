//! The flags that say where to look for missing rows.

use clap::Args;
use jiff::Timestamp;

use super::values::{choice, moment};
use crate::model::checks::ids::Step;
use crate::model::checks::periods::NamedPeriods;
use crate::model::checks::search::{Scan, Search};
use crate::model::checks::sequence::{SequenceNames, StreamRange};
use crate::model::checks::window::Window;
use crate::model::error::Error;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Exclusion;

/// The flags that limit a search or a check to a span of time.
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

/// The flags that `gaps` and `replay` share.
#[derive(Args)]
pub struct SearchArgs {
    /// The ID column [default: the schema file's sequence, the primary key, or id]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// What the ID counts up by [default: the schema file's, or 1]
    #[arg(long, value_name = "N")]
    step: Option<std::num::NonZero<u32>>,
    /// The columns within whose values the ID counts up [default: the schema file's]
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    by: Vec<String>,
    /// The column that --since and --until apply to [default: the schema file's]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    #[command(flatten)]
    window: WindowArgs,
    /// Where IDs are expected, both ends included, or STREAM:A..B; may be repeated [default: lowest
    /// to highest]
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
        let Self {
            id,
            step,
            by,
            time,
            window,
            range,
            from,
            exclude,
            scan,
        } = self;
        let names = SequenceNames {
            id,
            by,
            time,
            step: step.map(Step),
        };
        Ok(Search {
            names,
            window: window.window()?,
            ranges: range,
            sources: from,
            exclusions: exclude,
            scan,
            ..Search::default()
        })
    }
}

/// The arguments of `gaps`.
#[derive(Args)]
pub struct GapsArgs {
    /// TABLE or SCHEMA.TABLE
    pub table: TableRef,
    #[command(flatten)]
    pub search: SearchArgs,
    /// Record that these IDs will never come, so that they no longer alert; may be repeated
    #[arg(
        long,
        value_name = "A..B",
        allow_hyphen_values = true,
        requires = "reason"
    )]
    pub accept: Vec<StreamRange>,
    /// Why they are accepted
    #[arg(long, value_name = "TEXT", requires = "accept")]
    pub reason: Option<String>,
    /// Take an acceptance back; may be repeated
    #[arg(
        long,
        value_name = "A..B",
        allow_hyphen_values = true,
        conflicts_with = "accept"
    )]
    pub reopen: Vec<StreamRange>,
    /// Also write the list to a new CSV file
    #[arg(long, value_name = "FILE")]
    pub save: Option<String>,
}

/// The arguments of `check`.
#[derive(Args)]
pub struct CheckArgs {
    /// TABLE or SCHEMA.TABLE [default: every table with a schema file]
    #[arg(value_name = "TABLE")]
    pub tables: Vec<TableRef>,
    #[command(flatten)]
    pub window: WindowArgs,
    /// Record that one table may be empty on this day or in this hour (2024-12-25, 2024-12-25T03,
    /// or A..B); may be repeated
    #[arg(long, value_name = "PERIOD", requires = "reason")]
    pub accept: Vec<NamedPeriods>,
    /// Why it is accepted
    #[arg(long, value_name = "TEXT", requires = "accept")]
    pub reason: Option<String>,
    /// Take an acceptance back; may be repeated
    #[arg(long, value_name = "PERIOD", conflicts_with = "accept")]
    pub reopen: Vec<NamedPeriods>,
    /// Send Slack one digest if any check fails, or if checking does
    #[arg(long)]
    pub notify: bool,
    /// With --notify, speak only when a check breaks or recovers
    #[arg(long, requires = "notify")]
    pub only_changes: bool,
    /// Print every check in full, with the commands that would put it right
    #[arg(long, short = 'v', visible_alias = "verbose")]
    pub details: bool,
    /// Also write the result to this file, in Prometheus' text format
    #[arg(long, value_name = "FILE")]
    pub metrics: Option<std::path::PathBuf>,
}
