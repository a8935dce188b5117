//! A load's plan. Steps are data: the dry run, the console's preview and the executor all read these
//! same values, so the SQL that is shown is the SQL that runs.

use serde::Serialize;

use super::ledger::Trimmed;
use super::lengths::LongValue;
use super::mode::{Delete, Write};
use super::rules::Rules;
use super::table::Hazard;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepName {
    Inspect,
    Stage,
    Trim,
    Verify,
    Publish,
}

impl StepName {
    pub const ALL: [Self; 5] = [Self::Inspect, Self::Stage, Self::Trim, Self::Verify, Self::Publish];

    pub fn title(self) -> &'static str {
        match self {
            Self::Inspect => "Inspect",
            Self::Stage => "Stage",
            Self::Trim => "Trim",
            Self::Verify => "Verify",
            Self::Publish => "Publish",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Through a temporary table, where the rows can be looked at and checked.
    Staged,
    /// Straight into the table, trimming on the way.
    Direct,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub name: StepName,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    /// In the operator's words. For a check, the claim that it makes.
    pub purpose: String,
    /// Empty for [`Action::Recheck`], whose reads are the catalog's and the ledger's.
    pub sql: String,
    pub action: Action,
}

/// What the executor does with a task's SQL, and what it expects back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Run,
    /// Streams the rows of one group of files to a COPY.
    Copy {
        group: usize,
    },
    /// Must touch exactly the values that Inspect found too long.
    Trim {
        index: usize,
    },
    /// Reads back the examples of a trim: place and value.
    ShowTrim {
        index: usize,
    },
    /// A count that refuses the load under `code` unless it equals `expect`.
    Check {
        expect: u64,
        code: &'static str,
    },
    /// Lists keys with differing rows: how many there are, and two places for each.
    FindDuplicates,
    /// A write, or a count of rows left unwritten, that goes into the account.
    Account(Entry),
    /// Counts rows in each scope that is to be deleted: its index and the count.
    Census(Side),
    /// A count for the forecast of rows now and afterwards.
    Forecast(Forecast),
    /// Reads some staged rows for the operator to look at.
    Sample,
    Lock,
    /// With the lock held, makes sure that the table and the ledger are as the plan assumes.
    Recheck,
    /// Balances the account and writes the ledger. The SQL stands for inserts with the final counts.
    Record,
    Commit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// Removed from the stage because another row has its key.
    Duplicate,
    /// Counted, not written, because the table has its key.
    Present,
    Deleted,
    Updated,
    Inserted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Stage,
    Table,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forecast {
    RowsNow,
    KeysPresent,
}

/// A column that has values to trim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trim {
    pub column: usize,
    pub summary: Trimmed,
    pub examples: Vec<LongValue>,
}

/// Everything that Inspect decided, from which a dialect writes the steps.
#[derive(Debug, Clone)]
pub struct Blueprint {
    pub rules: Rules,
    pub delete: Delete,
    pub write: Write,
    /// Whether a person is watching, and wants to see rows and a forecast.
    pub stepwise: bool,
    /// The distinct sets of columns that the files supply. Each needs statements of its own, so that
    /// a column that a file lacks takes its default and not NULL.
    pub groups: Vec<Vec<usize>>,
    /// Rows that survive conforming.
    pub rows: u64,
    pub keys_have_nulls: bool,
    pub trims: Vec<Trim>,
    pub ledger_schema: String,
}

impl Blueprint {
    /// Every column that any file supplies, in the table's order.
    pub fn columns(&self) -> Vec<usize> {
        (0..self.rules.columns.len()).filter(|column| self.groups.iter().any(|group| group.contains(column))).collect()
    }

    /// The table's hazards that this load's kinds of write would set off.
    pub fn hazards(&self) -> impl Iterator<Item = &Hazard> {
        let key = self.rules.key_names();
        self.rules.table.hazards.iter().filter(move |hazard| {
            let watches_only_key =
                !hazard.watches.is_empty() && hazard.watches.iter().all(|column| key.contains(column));
            hazard.on_insert
                || (hazard.on_update && self.write == Write::UpdateAndInsert && !watches_only_key)
                || (hazard.on_delete && self.delete != Delete::Nothing)
        })
    }

    /// Direct when nothing needs a stage. COPY would bypass rules and row security, hence the hazards.
    pub fn route(&self) -> Route {
        let needs_stage = self.stepwise
            || !self.rules.key.is_empty()
            || matches!(self.delete, Delete::Partitions(_))
            || self.hazards().next().is_some()
            || self.columns().iter().any(|&column| self.rules.column(column).ty.is_cast_by_server());
        // A replace with no files at all has no columns to make a stage from.
        if needs_stage && !self.groups.is_empty() { Route::Staged } else { Route::Direct }
    }
}
