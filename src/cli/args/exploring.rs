//! The flags of the commands that look inside files.

use clap::Args;

use super::values::days;
use crate::model::error::Error;
use crate::model::source::selection::{Days, Exclusion, PartitionFilter};
use crate::ops::explore::rows::Condition;

/// The arguments of `rows`.
#[derive(Args)]
pub struct RowsArgs {
    /// A folder, file or s3:// URI
    pub source: String,
    /// Such as 'id = 7', 'user.age >= 18', 'note contains refund', 'note is null' or
    /// 'length(note) > 50'; may be repeated, and all must hold
    #[arg(long = "where", value_name = "COND", value_parser = condition)]
    pub conditions: Vec<Conditions>,
    /// The columns or nested paths to show [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Stop after this many rows [default: 100 as a table, and no limit as JSON or CSV]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Only the folders of these days (UTC); also today or yesterday
    #[arg(long, value_name = "DAY[..DAY]", value_parser = days)]
    pub date: Option<Days>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    #[command(flatten)]
    pub filters: FilterArgs,
}

/// The arguments of `compare`.
#[derive(Args)]
pub struct CompareArgs {
    /// The earlier: a folder, file or s3:// URI, or with --from a day
    pub a: String,
    /// The later
    pub b: String,
    /// The feed whose days A and B are
    #[arg(long, value_name = "SOURCE")]
    pub from: Option<String>,
    #[command(flatten)]
    pub filters: FilterArgs,
}

/// Which of a source's files are looked at.
#[derive(Args)]
pub struct FilterArgs {
    /// Only files in this partition; may be repeated
    #[arg(long, value_name = "K=V")]
    pub partition: Vec<PartitionFilter>,
    /// Leave out files whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
}

/// Those of one `--where`.
type Conditions = Vec<Condition>;

fn condition(text: &str) -> Result<Conditions, String> {
    Condition::parse_joined(text)
        .map_err(|Error { message, hint, .. }| format!("{message}. {hint}"))
}
