//! A load's plan. Steps are data: the dry run, the console's preview and the executor all read
//! these same values, so the SQL that is shown is the SQL that runs.

use serde::Serialize;

use super::changes::Change;
use super::compare::Comparing;
use super::copy_plan::CopyPlan;
use super::ledger::Trimmed;
use super::load_id::LoadId;
use super::mode::{Delete, Write};
use super::restore::Restoring;
use super::rewrites::Suspicion;
use super::rules::Rules;
use super::undo::{Keeping, Undoing};
use crate::model::error::Code;
use crate::model::lengths::LongValue;
use crate::model::load::mode::LoadKind;
use crate::model::schema::table::SideEffect;

/// The steps of a load, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepName {
    Inspect,
    Stage,
    Trim,
    Verify,
    Publish,
    Notify,
}

impl StepName {
    pub const ALL: [Self; 6] = [
        Self::Inspect,
        Self::Stage,
        Self::Trim,
        Self::Verify,
        Self::Publish,
        Self::Notify,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Inspect => "Inspect",
            Self::Stage => "Stage",
            Self::Trim => "Trim",
            Self::Verify => "Verify",
            Self::Publish => "Publish",
            Self::Notify => "Notify",
        }
    }
}

/// Whether rows go through a staging table or straight into the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Through a temporary table, where the rows can be looked at and checked.
    Staged,
    /// Straight into the table, trimming on the way.
    Direct,
}

/// The tasks that run between two confirmations.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub name: StepName,
    pub tasks: Vec<Task>,
}

/// One statement of a step, with what it is for and what to do with its answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    /// In the operator's words. For a check, the claim that it makes.
    pub purpose: String,
    /// Empty where there is no one statement to show, as for an upload or the rechecks.
    pub sql: String,
    pub action: Action,
}

/// What the executor does with a task's SQL, and what it expects back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Run,
    /// Streams rows to a COPY: those of one group of files to the table, or all to the stage.
    Copy {
        group: Option<usize>,
    },
    /// Writes a batch's manifest, and its files if they are conformed anew, to the scratch area.
    Upload {
        batch: usize,
    },
    /// Counts by reason the rows of a batch of text that the warehouse may not have read exactly.
    /// There must be none.
    CheckText {
        batch: usize,
    },
    /// Moves a batch's rows into the stage, and must move as many as Inspect found.
    MoveToStage {
        batch: usize,
    },
    /// Lists the pinned objects again.
    Relist,
    /// Counts a column's over-long values in the stage, and finds the longest.
    Measure {
        index: usize,
    },
    /// Must touch exactly the values that were found too long. One that `repeats` runs until it
    /// touches none.
    Trim {
        index: usize,
        repeats: bool,
    },
    /// Reads back the examples of a trim: place, value, and where there is no place the original.
    ShowTrim {
        index: usize,
    },
    /// A count that refuses the load under `code` unless it equals `expect`.
    Check {
        expect: u64,
        code: Code,
    },
    /// A count. If it is zero, this many of the tasks that follow have nothing to find, and are
    /// left out.
    Gate {
        tasks: usize,
    },
    /// Counts a diff's or a repair's differences by their kind.
    Compare,
    /// Says more of those differences.
    Describe(Detail),
    /// Copies rows into the table of kept rows.
    Keep(Moment),
    /// Counts what an undo does, which has to be what was confirmed.
    CountUndo,
    /// Counts the stored rows that a retry would write over.
    CountOverwritten,
    /// Lists keys with differing rows: how many there are, and for each two places, or else the
    /// key.
    FindDuplicates,
    /// Counts the staged rows that the table has too, for [`RepeatCheck`] to judge.
    CountRepeats,
    /// Counts the staged rows that an append skips although their values are not the table's.
    CountDiffering,
    /// A write, or a count of rows left unwritten, that goes into the row balance.
    Count(RowOutcome),
    /// For a restore, what is skipped of one column: an outcome, how many values have it, a key as
    /// an example.
    CountRestoreOutcomes {
        column: usize,
    },
    /// Puts back one column's values.
    Restore {
        column: usize,
    },
    /// Counts rows in each scope that is to be deleted: its index and the count.
    CountRowsInScope(Side),
    /// A count for the forecast of rows now and afterwards.
    Forecast(Forecast),
    /// Counts what a feed's changes will do. It is asked again with the lock held.
    CountChanges,
    /// Reads some staged rows for the operator to look at.
    Sample,
    Create,
    Lock,
    /// With the lock held, makes sure that the table and the ledger are as the plan assumes.
    Recheck,
    /// Balances the row counts and writes the ledger. The SQL stands for inserts with the final
    /// counts.
    Record,
    Commit,
}

/// What a statement does with the rows that it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowOutcome {
    /// Removed from the stage because another row has its key.
    Duplicate,
    /// Counted, not written, because the table has its key.
    Present,
    /// Counted, not written, because the table's row is newer.
    Older,
    /// Removed from the stage, because a later change of its key has been applied.
    Outdated,
    /// Removed from the stage, being a delete that has done its work.
    Spent,
    /// Removed from a repair's stage, because the table's row needs no change.
    Sound,
    Deleted,
    Updated,
    Inserted,
    /// Inserted again, having been deleted only because it looks the same as a row that had to go.
    PutBack,
}

/// What a query tells of a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    ByFile,
    ByColumn,
    ExtraByPartition,
    Examples,
}

/// When rows are kept for an undo.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

/// Which kinds of write a load makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Touches {
    pub inserts: bool,
    pub updates: bool,
    pub deletes: bool,
}

/// Whose rows a statement reads: the incoming or the stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Stage,
    Table,
}

/// A count that is shown before Publish, and that decides nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forecast {
    RowsNow,
    KeysPresent,
    RowsOlder,
}

/// Why a merge leaves a stored value as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    /// The record, or its whole file, does not mention the column.
    Omitted,
    /// Debezium has sent its placeholder.
    Unavailable,
}

impl Kept {
    /// The mark of a value that a row does give. A staged row has one mark for each partial column.
    pub const GIVEN: char = '.';

    pub fn mark(self) -> char {
        match self {
            Self::Omitted => 'o',
            Self::Unavailable => 'u',
        }
    }
}

/// A comparison of the incoming rows with the table's, because their files may be loaded ones
/// rewritten.
#[derive(Debug, Clone)]
pub struct RepeatCheck {
    pub suspicion: Suspicion,
    /// Rows that agree in these are the same row.
    pub columns: Vec<usize>,
}

/// A column that has values to trim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trim {
    pub column: usize,
    pub summary: Trimmed,
    /// How many of them reach the stage shortened, because they would not fit it.
    pub cut_already: u64,
    pub examples: Vec<LongValue>,
}

/// Everything that Inspect decided, from which a dialect writes the steps.
#[derive(Debug, Clone)]
pub struct LogicalPlan {
    pub id: LoadId,
    pub rules: Rules,
    pub delete: Delete,
    pub write: Write,
    /// The table does not exist, and is created in the transaction that fills it.
    pub creates: bool,
    /// Whether a person is watching, and wants to see rows and a forecast.
    pub stepwise: bool,
    /// The distinct sets of columns that the files supply. Each needs statements of its own, so
    /// that a column that a file lacks takes its default and not NULL.
    pub groups: Vec<Vec<usize>>,
    /// Rows that survive conforming.
    pub rows: u64,
    /// False until Stage, where the warehouse reads text. `rows` is then only the least there can
    /// be.
    pub is_counted: bool,
    /// The columns that some incoming row has no value in, or might have none.
    pub with_nulls: Vec<usize>,
    /// Some rows belong to another partition than their folder's.
    pub has_strays: bool,
    /// Some rows of a feed of changes are deletes.
    pub has_deletes: bool,
    pub comparing: Option<Comparing>,
    /// `None` for a write that cannot be undone.
    pub keeping: Option<Keeping>,
    /// For a retry: a row that the table has may be from a later load, and nothing could tell.
    pub may_overwrite: bool,
    /// For a merge, the columns that only some rows give.
    pub partial: Vec<usize>,
    pub repeat_check: Option<RepeatCheck>,
    /// Whether Inspect read the rows. If not, `trims` holds every column that may be trimmed, with
    /// no counts.
    pub measured: bool,
    pub trims: Vec<Trim>,
    /// For a warehouse that reads S3 itself.
    pub copy_plan: Option<CopyPlan>,
    pub ledger_schema: String,
    /// Whether the ledger has its table of applied changes yet. Publish makes it.
    pub ledger_has_changes: bool,
    /// Whether writes to this table take turns on one of their own, which Publish makes.
    pub has_turnstile: bool,
}

impl LogicalPlan {
    pub fn restoring(&self) -> Option<&Restoring> {
        match &self.write {
            Write::Restore(restoring) => Some(restoring),
            _ => None,
        }
    }

    pub fn undoing(&self) -> Option<&Undoing> {
        match &self.write {
            Write::Undo(undoing) => Some(undoing),
            _ => None,
        }
    }

    /// For rows that the client streams. Nobody watches a diff being trimmed. Each trim in a stage
    /// writes its rows anew, so many columns would cost the square of their number.
    pub fn trims_on_the_way(&self) -> bool {
        const MAX_TRIMS_IN_STAGE: usize = 20;
        let is_wide =
            self.trims.len() > MAX_TRIMS_IN_STAGE && !self.stepwise && self.copy_plan.is_none();
        is_wide || self.rules.kind == LoadKind::Diff || self.route() == Route::Direct
    }

    pub fn keys_have_nulls(&self) -> bool {
        self.rules
            .key
            .iter()
            .any(|index| self.with_nulls.contains(index))
    }

    /// The columns by which a staged row is found in the table: the key, or else all that every
    /// file supplies.
    pub fn identity(&self) -> Vec<usize> {
        if !self.rules.key.is_empty() {
            return self.rules.key.clone();
        }
        let mut columns = self.columns();
        columns.retain(|column| self.groups.iter().all(|group| group.contains(column)));
        columns
    }

    /// Every column that any file supplies, in the table's order.
    pub fn columns(&self) -> Vec<usize> {
        (0..self.rules.columns.len())
            .filter(|column| self.groups.iter().any(|group| group.contains(column)))
            .collect()
    }

    /// The marks of a row in this group that gives all that its file has.
    pub fn marks(&self, group: usize) -> String {
        let mark = |column: &usize| {
            if self.groups[group].contains(column) {
                Kept::GIVEN
            } else {
                Kept::Omitted.mark()
            }
        };
        self.partial.iter().map(mark).collect()
    }

    pub fn applies_changes(&self) -> bool {
        self.rules.changes.is_some() && self.rules.merges && !self.rules.compares()
    }

    /// How long a staged row's marks can be. The stage has none if this is zero.
    pub fn marks_width(&self) -> usize {
        self.partial.len()
            + self
                .rules
                .changes
                .as_ref()
                .map_or(0, |_| Change::MARKS_WIDTH)
    }

    /// As far as Inspect can tell. A repair knows better once it has compared.
    pub fn touches(&self) -> Touches {
        if let Some(Undoing { counts, .. }) = self.undoing() {
            return Touches {
                inserts: counts.inserted > 0,
                updates: counts.updated > 0,
                deletes: counts.deleted > 0,
            };
        }
        Touches {
            inserts: self.restoring().is_none() && self.write != Write::NoRows,
            updates: matches!(self.write, Write::UpdateAndInsert | Write::Restore(_)),
            deletes: self.delete != Delete::Nothing
                || self.has_deletes
                || self
                    .comparing
                    .as_ref()
                    .is_some_and(|comparing| comparing.deletes_extra),
        }
    }

    /// The table's side effects that these kinds of write would set off.
    pub fn side_effects(&self, touches: Touches) -> impl Iterator<Item = &SideEffect> {
        let Touches {
            inserts,
            updates,
            deletes,
        } = touches;
        let key = self.rules.key_names();
        let written = self
            .undoing()
            .map_or_else(|| self.columns(), |undoing| undoing.columns.clone());
        let supplied = self.rules.table.names(&written);
        self.rules
            .table
            .side_effects
            .iter()
            .filter(move |side_effect| {
                let watches_only_key = !side_effect.watches.is_empty()
                    && side_effect
                        .watches
                        .iter()
                        .all(|column| key.contains(column));
                let is_updated =
                    |column: &String| updates && supplied.contains(column) && !key.contains(column);
                let moves_rows = side_effect.partition_key.iter().any(is_updated);
                (side_effect.on_insert && (inserts || moves_rows))
                    || (side_effect.on_update && updates && !watches_only_key)
                    || (side_effect.on_delete && (deletes || moves_rows))
            })
    }

    /// Direct when nothing needs a stage. COPY would bypass rules and row security, hence the
    /// side effects.
    pub fn route(&self) -> Route {
        let needs_stage = self.stepwise
            || self.copy_plan.is_some()
            || self.repeat_check.is_some()
            || !self.rules.key.is_empty()
            || matches!(self.delete, Delete::Partitions(_))
            || self.comparing.is_some()
            || (self.keeping.is_some() && self.delete == Delete::Nothing && !self.creates)
            || self.side_effects(self.touches()).next().is_some()
            || self
                .columns()
                .iter()
                .any(|&column| self.rules.column(column).ty.is_cast_by_server());
        // A replace with no files at all has no columns to make a stage from.
        if needs_stage && !self.groups.is_empty() {
            Route::Staged
        } else {
            Route::Direct
        }
    }
}
