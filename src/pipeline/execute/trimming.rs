//! The tasks that measure and shorten text in the stage.

use super::Executor;
use crate::model::error::{Code, Error, Result};
use crate::model::guards::values;
use crate::model::load::ledger::Trimmed;
use crate::model::load::plan::Task;
use crate::model::source::object::RowPosition;
use crate::model::text::{count, plural};
use crate::pipeline::report::Cut;
use crate::sql::Query;
use crate::sql::rows::load::{TooLongRow, TrimmedValueRow};

/// A repeated trim needs at most 37 passes, for the widest text there is.
const MAX_PASSES: usize = 64;

impl Executor<'_> {
    /// Learns from the stage what Inspect, which read only footers, could not.
    pub async fn measure(&mut self, step: usize, task: &Task, index: usize) -> Result<()> {
        let trim = &self.plan.logical.trims[index];
        let table = &self.plan.logical.rules.table;
        let row: TooLongRow = self.ask(task).await?;
        let measured = Trimmed {
            rows: row.value_count,
            longest: row.longest,
            ..trim.summary.clone()
        };
        let column = &table.columns[trim.column];
        self.counters.too_long.insert(index, measured.rows);
        if measured.rows == 0 {
            return Ok(());
        }
        self.report.steps[step]
            .findings
            .push(values::trimming(&measured, &column.ty));
        // A stage that was lost is measured a second time.
        if !self.report.trimmed.contains(&measured) {
            self.report.advise_widening(table, column, measured.longest);
            self.report.trimmed.push(measured);
        }
        Ok(())
    }

    pub async fn trim(
        &mut self,
        step: usize,
        sql: &str,
        index: usize,
        repeats: bool,
    ) -> Result<()> {
        let trim = &self.plan.logical.trims[index];
        let in_stage = self
            .counters
            .too_long
            .get(&index)
            .copied()
            .unwrap_or(trim.summary.rows - trim.cut_already);
        let touched = self.session.execute(sql).await?;
        let mut passes = 1;
        while repeats && touched > 0 && self.session.execute(sql).await? > 0 {
            passes += 1;
            if passes > MAX_PASSES {
                return Err(Error::new(
                    Code::Warehouse,
                    format!("shortening {} does not come to an end", trim.summary.column),
                )
                .hint("The doctor command tries what trimming relies on."));
            }
        }
        let Trimmed {
            column,
            limit,
            unit,
            ..
        } = &trim.summary;
        if touched != in_stage {
            let message = format!(
                "expected to shorten {} of {column}, but the server shortened {}",
                plural(in_stage, "value"),
                count(touched)
            );
            return self.refuse_count(step, Code::RowCount, message);
        }
        let values = plural(in_stage + trim.cut_already, "value");
        self.say(
            step,
            format!(
                "Shortened {values} of {column} to {}",
                plural(limit, unit.noun())
            ),
        );
        Ok(())
    }

    /// Sets what the stage now holds beside the examples of a trim.
    pub async fn show_trim(&mut self, step: usize, task: &Task, index: usize) -> Result<()> {
        let trim = &self.plan.logical.trims[index].summary;
        let rows: Vec<TrimmedValueRow> = self.session.fetch(&Query::of_task(task)).await?;
        let cuts = &mut self.report.steps[step].cuts;
        cuts.iter_mut()
            .filter(|cut| cut.column == trim.column)
            .for_each(|cut| cut.after = None);
        for row in rows {
            let after = row.shortened;
            let position = row
                .row_position
                .map(|packed| self.plan.names.position(RowPosition::unpack(packed)));
            let read_back = Cut::of(
                trim,
                "in the stage".into(),
                row.original.as_deref().unwrap_or_default(),
            );
            let is_it = |cut: &Cut| match &position {
                Some(position) => cut.position == *position,
                None => {
                    cut.after.is_none()
                        && (&cut.kept, &cut.lost) == (&read_back.kept, &read_back.lost)
                }
            };
            let at = cuts
                .iter()
                .position(|cut| cut.column == trim.column && is_it(cut))
                .unwrap_or_else(|| {
                    cuts.push(read_back.clone());
                    cuts.len() - 1
                });
            cuts[at].after = Some((trim.unit.length(&after), after));
        }
        Ok(())
    }
}
