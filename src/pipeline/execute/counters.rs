//! The server's counts, gathered as a load runs, and the balance that has to hold before the
//! commit.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::path::Path;

use super::rejects::Rejects;
use crate::lake::Scratch;
use crate::model::error::Setting;
use crate::model::error::{Code, Finding, Result};
use crate::model::load::ledger::RowCounts;
use crate::model::load::mode::{Delete, Write};
use crate::model::load::plan::RowOutcome;
use crate::model::load::rejects::RowNumbers;
use crate::model::text::{count, plural};
use crate::pipeline::plan::Plan;
use crate::pipeline::rows::StreamedRows;
use crate::sql::rows::load::ChangeCountRow;

/// What a running load has counted so far.
#[derive(Default)]
pub struct LoadCounters {
    /// Rows set aside on the way to the server.
    pub rejected: u64,
    pub rejects: Rejects,
    /// Which they were, for each file that has any.
    pub rejected_rows: BTreeMap<usize, RowNumbers>,
    /// Whether the ledger takes that list.
    pub records_rejects: bool,
    /// What has been written to the scratch area and not yet removed.
    pub scratch: Option<Scratch>,
    /// Tells other loads on this machine that those files are in use.
    pub claim: Option<std::fs::File>,
    /// For each trim that the stage measured, the values that are too long.
    pub too_long: HashMap<usize, u64>,
    /// For each batch that the warehouse read itself, its rows.
    pub copied: HashMap<usize, u64>,
    pub duplicates: u64,
    /// For each scope that is deleted, the rows coming in. `None` without a stage to count them in.
    pub incoming: Option<Vec<u64>>,
    pub table: TableCounts,
}

/// What was learned from the table or done to it, which a rollback makes worthless.
#[derive(Default)]
pub struct TableCounts {
    pub rows_now: Option<u64>,
    pub found_empty: bool,
    /// The id of a table that the load has created.
    pub created: Option<u32>,
    /// For each scope that is deleted, the rows there.
    pub existing: Vec<u64>,
    pub present: u64,
    pub older: u64,
    pub spent: u64,
    pub changes: Option<ChangeCountRow>,
    pub deleted: u64,
    pub updated: u64,
    pub inserted: u64,
    /// The rows kept for an undo afterwards, less those kept before.
    pub growth_kept: i128,
}

impl LoadCounters {
    pub async fn set_aside(&mut self, path: Option<&Path>, passed: &StreamedRows) -> Result<()> {
        self.rejected += passed.rejected;
        for position in &passed.rejected_rows {
            self.rejected_rows
                .entry(position.object)
                .or_default()
                .insert(position.row);
        }
        self.rejects.append(path, &passed.rejects).await
    }

    pub fn enter(&mut self, entry: RowOutcome, rows: u64) {
        *match entry {
            RowOutcome::Duplicate => &mut self.duplicates,
            RowOutcome::Present | RowOutcome::Sound => &mut self.table.present,
            RowOutcome::Spent => &mut self.table.spent,
            RowOutcome::Older | RowOutcome::Outdated => &mut self.table.older,
            RowOutcome::Deleted => &mut self.table.deleted,
            RowOutcome::Updated => &mut self.table.updated,
            RowOutcome::Inserted => &mut self.table.inserted,
            RowOutcome::PutBack => {
                return self.table.deleted = self.table.deleted.saturating_sub(rows);
            }
        } += rows;
    }

    /// Each term comes from a different witness: the files, the rejects file and the server.
    pub fn balance(&self, plan: &Plan) -> Result<RowCounts> {
        let TableCounts {
            present,
            older,
            deleted,
            updated,
            inserted,
            ..
        } = self.table;
        let planned = plan.accountable();
        let rows = RowCounts {
            read: planned.read,
            loaded: updated + inserted,
            rejected: if plan.logical.restoring().is_some() {
                0
            } else {
                self.rejected
            },
            skipped: planned.skipped + self.duplicates + present + older + self.table.spent,
            updated,
            deleted,
        };
        let accounted: u64 = rows.loaded + rows.rejected + rows.skipped;
        let to_delete: u64 = self.table.existing.iter().sum();
        let (message, hint) = if accounted > rows.read && updated > 0 {
            (
                format!(
                    "the table has several rows for one key: {} would be written over by fewer",
                    plural(updated, "row")
                ),
                "Remove the duplicates from the table, or merge on a key that is unique there.",
            )
        } else if accounted != rows.read {
            (
                format!(
                    "{} read, but the server accounts for {}",
                    plural(rows.read, "row"),
                    count(accounted)
                ),
                "A trigger, a rule or row security is dropping or redirecting rows.",
            )
        } else if self.table.changes.is_some() && deleted > to_delete {
            (
                format!(
                    "the table has several rows for one key: {} would be deleted for {}",
                    plural(deleted, "row"),
                    plural(to_delete, "key")
                ),
                "Remove the duplicates from the table, or state a key that is unique there.",
            )
        } else if deleted != to_delete {
            (
                format!(
                    "{} to delete, but the server deleted {}",
                    plural(to_delete, "row"),
                    count(deleted)
                ),
                "A trigger, a rule or row security is keeping rows.",
            )
        } else if plan.logical.keeping.is_some()
            && self.table.growth_kept != i128::from(inserted) - i128::from(deleted)
        {
            let message =
                "the rows kept for an undo do not add up to those that were written".into();
            let refusal = Finding::refusal(
                Code::NoUndo,
                message,
                "The table stores other values than it is given.",
            );
            return Err(refusal.remedy(Setting::NoUndo).to_error());
        } else {
            return Ok(rows);
        };
        Err(Finding::refusal(Code::RowCount, message, hint).to_error())
    }

    /// What Publish will do, from the counts of Verify.
    pub fn forecast(&self, plan: &Plan) -> String {
        let logical = &plan.logical;
        if let Some(restoring) = logical.restoring() {
            let skipped = self.table.present;
            let restored = restoring.values.saturating_sub(self.table.present);
            return format!(
                "Publish will put back {} and skip {}",
                plural(restored, "whole value"),
                count(skipped)
            );
        }
        let staged = logical.rows - self.duplicates;
        let present = self.table.present;
        let changes = self.table.changes.as_ref();
        let inserted: u64 =
            changes.map_or(staged.saturating_sub(present), |changes| changes.inserted);
        let deleted: u64 = self.table.existing.iter().sum();
        if logical.creates {
            return format!(
                "Publish will create {} and insert {}",
                logical.rules.table.name(),
                plural(inserted, "row")
            );
        }
        let mut actions = Vec::new();
        if logical.delete != Delete::Nothing || logical.has_deletes {
            actions.push(format!("delete {}", plural(deleted, "row")));
        }
        actions.push(format!("insert {}", plural(inserted, "row")));
        match logical.write {
            Write::AllRows | Write::Restore(_) | Write::Undo(_) | Write::NoRows => {}
            Write::AbsentKeys => actions.push(format!("skip {}", count(present))),
            Write::UpdateAndInsert => {
                let older = changes.map_or(self.table.older, |changes| changes.outdated);
                let updated =
                    changes.map_or(present.saturating_sub(older), |changes| changes.updated);
                actions.push(format!("update {}", count(updated)));
                actions.extend((older > 0).then(|| format!("skip {} older", count(older))));
            }
        }
        let (about, now) = match self.table.rows_now {
            Some(rows) => ("", rows),
            None => (
                "about ",
                logical.rules.table.summary.estimated_rows.unwrap_or(0),
            ),
        };
        let afterwards = (now + inserted).saturating_sub(deleted);
        format!(
            "Publish will {}: {about}{} now, {about}{} afterwards",
            actions.join(" and "),
            plural(now, "row"),
            count(afterwards)
        )
    }
}
