//! From what the scan found to the plan.

use std::collections::BTreeSet;

use super::{FilesToRead, Inspection, Prepared, restoring};
use crate::model::error::Result;
use crate::model::load::ledger::Trimmed;
use crate::model::load::mode::Mode;
use crate::model::load::mode::{Measure, Write};
use crate::model::load::plan::{LogicalPlan, Trim};
use crate::model::load::row_stats::ColumnRowStats;
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::pipeline::plan::Plan;
use crate::pipeline::rows::ScanSummary;

/// How many of a column's longest values are shown before and after.
const EXAMPLES: usize = 3;

impl Inspection<'_> {
    pub(super) async fn build_plan(
        &mut self,
        mut prepared: Prepared,
        mut chosen: FilesToRead,
        mut scan: ScanSummary,
    ) -> Result<Plan> {
        if let Write::Restore(restoring) = &mut prepared.write {
            restoring::group_by_role(restoring, &mut scan);
            self.report.steps[0]
                .results
                .push(restoring::summary(restoring));
        }
        let mut copy_plan = None;
        if prepared.rules.table.engine.reads_s3() && prepared.write != Write::NoRows {
            copy_plan = Some(self.plan_copies(&prepared, &chosen, &scan).await?);
        }
        let loaded = chosen.loaded.take();
        let gone = loaded
            .as_ref()
            .map(|loaded| loaded.earlier.gone.clone())
            .unwrap_or_default();
        let repeat_check = self
            .plan_repeat_check(&prepared, &chosen.files, loaded, &scan)
            .await?;

        let mut with_nulls = Vec::from_iter(scan.supplied());
        with_nulls
            .retain(|&index| may_be_null(&prepared, &scan, index) || !scan.is_in_every_file(index));
        let Prepared {
            id,
            rules,
            source,
            snapshot,
            opener,
            delete,
            write,
            creates,
            measure,
            reload,
            comparing,
            follows,
            ..
        } = prepared;
        let measured = measure == Measure::Local;
        let logical = LogicalPlan {
            partial: partial_columns(&rules, &scan),
            trims: if measured {
                trims(&rules, &scan)
            } else {
                possible_trims(&rules, &scan)
            },
            rows: scan.row_stats.surviving(),
            has_strays: scan
                .row_stats
                .columns
                .values()
                .any(|column| column.off_folder.count > 0),
            has_deletes: scan.row_stats.deletes > 0,
            may_overwrite: follows
                .as_ref()
                .is_some_and(|follows| follows.may_overwrite.is_some()),
            keeping: None,
            id: id.clone(),
            ledger_has_changes: false,
            has_turnstile: false,
            is_counted: scan.file_stats.iter().all(|file| file.is_counted),
            groups: scan.groups,
            stepwise: self.request.is_stepwise(),
            ledger_schema: self.context.settings.ledger_schema.clone(),
            rules,
            delete,
            write,
            creates,
            measured,
            with_nulls,
            comparing,
            repeat_check,
            copy_plan,
        };
        let FilesToRead { files, names, .. } = chosen;
        Ok(Plan {
            id,
            logical,
            source,
            snapshot,
            reload,
            gone,
            opener,
            files,
            names,
            file_stats: scan.file_stats,
            row_stats: scan.row_stats,
            follows,
        })
    }
}

/// Whether some incoming row has no value in this column, or might have none.
pub(super) fn may_be_null(prepared: &Prepared, scan: &ScanSummary, index: usize) -> bool {
    match prepared.measure {
        Measure::Local => scan
            .row_stats
            .columns
            .get(&index)
            .is_some_and(|column| column.nulls > 0),
        Measure::Warehouse => !prepared.rules.columns[index].required,
    }
}

/// The columns that some of a merge's rows give and others do not. Whole files are written by
/// statements of their own, so one that lacks a column counts only where a key may have rows in
/// several, or where so many statements would each read the whole stage.
fn partial_columns(rules: &Rules, scan: &ScanSummary) -> Vec<usize> {
    const MAX_GROUPS_WRITTEN_APART: usize = 8;
    let has_many_groups = scan.groups.len() > MAX_GROUPS_WRITTEN_APART
        && rules.is(Mode::Merge)
        && !rules.table.engine.reads_s3();
    if !rules.merges {
        return Vec::new();
    }
    let in_some_records = |index: &usize| {
        scan.row_stats
            .columns
            .get(index)
            .is_some_and(|column| column.omitted + column.unavailable > 0)
    };
    let in_some_files = |index: &usize| {
        (rules.latest_by.is_some() || rules.changes.is_some() || has_many_groups)
            && !scan.is_in_every_file(*index)
    };
    scan.supplied()
        .into_iter()
        .filter(|index| in_some_records(index) || in_some_files(index))
        .collect()
}

/// `None` for a column without a limit.
fn trim_of(rules: &Rules, index: usize, counted: &ColumnRowStats) -> Option<Trim> {
    let column = rules.column(index);
    Some(Trim {
        column: index,
        summary: Trimmed {
            column: column.name.clone(),
            limit: column.ty.limit()?,
            unit: rules.unit(),
            longest: counted.longest.length(),
            rows: counted.trimmed,
            padded: matches!(column.ty, ColumnType::Char(_)),
        },
        cut_already: counted.oversize,
        examples: counted
            .longest
            .values()
            .iter()
            .take(EXAMPLES)
            .cloned()
            .collect(),
    })
}

fn trims(rules: &Rules, scan: &ScanSummary) -> Vec<Trim> {
    let trimmed = scan
        .row_stats
        .columns
        .iter()
        .filter(|(_, counted)| counted.trimmed > 0);
    trimmed
        .filter_map(|(&index, counted)| trim_of(rules, index, counted))
        .collect()
}

/// For a load whose rows only the warehouse will see.
fn possible_trims(rules: &Rules, scan: &ScanSummary) -> Vec<Trim> {
    let supplied: BTreeSet<usize> = scan.supplied();
    let trimmable = supplied
        .difference(&scan.untrimmable)
        .filter(|&&index| rules.columns[index].allows_trimming());
    trimmable
        .filter_map(|&index| trim_of(rules, index, &ColumnRowStats::default()))
        .collect()
}
