//! The one executor: it runs a step's tasks over a session, and holds each to its expected result.

mod checks;
pub mod commit;
mod comparing;
mod copying;
pub mod counters;
pub mod leftovers;
pub mod rejects;
pub mod restoring;
pub mod trimming;
mod undoing;
mod upload;

use self::counters::{LoadCounters, TableCounts};
use self::rejects::Rejects;
use super::plan::Plan;
use super::waiting::naming_blockers;
use crate::context::{Context, Job};
use crate::model::error::{Code, Finding, Result};
use crate::model::guards::{state, values};
use crate::model::load::plan::Moment;
use crate::model::load::plan::{Action, Forecast, Route, RowOutcome, StepName, Task};
use crate::model::schema::table::Sample;
use crate::model::text::plural;
use crate::pipeline::report::LoadReport;
use crate::pipeline::request::LoadRequest;
use crate::sql::rows::load::ChangeCountRow;
use crate::sql::{FromRow, Query};
use crate::warehouse::{Session, catalog};

/// Whether a step's remaining tasks are still wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// This many of the next tasks have nothing to find.
    Skip(usize),
    /// Another load has done this one's work while it waited, or a repair has found none.
    NothingToDo,
}

/// Runs the steps of one plan over one session.
pub struct Executor<'a> {
    pub context: &'a Context,
    pub request: &'a LoadRequest,
    pub plan: &'a Plan,
    pub session: &'a Session,
    pub counters: &'a mut LoadCounters,
    pub report: &'a mut LoadReport,
    pub job: &'a Job,
}

impl Executor<'_> {
    /// However the step ends, what it put into the scratch area is removed.
    pub async fn step(&mut self, index: usize) -> Result<Flow> {
        let mut outcome = self.run_tasks(index).await;
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.code == Code::Copy)
        {
            outcome = self
                .plan
                .verify_source(self.context, self.job)
                .await
                .and(outcome);
        }
        if let Some(scratch) = &mut self.counters.scratch
            && let Err(failure) = scratch.clear().await
        {
            self.report.steps[index].findings.push(Finding::warning(
                Code::ScratchLeft,
                format!("files are left in scratch, and can be deleted: {failure}"),
            ));
        }
        outcome
    }

    async fn run_tasks(&mut self, index: usize) -> Result<Flow> {
        let step = &mut self.report.steps[index];
        step.results = Vec::new();
        step.findings = Vec::new();
        let name = step.name;
        let tasks = step.tasks.clone();
        self.counters.table = TableCounts::default();
        if self.plan.logical.route() == Route::Direct {
            self.counters.rejected = 0;
            self.counters.rejected_rows.clear();
            self.counters.rejects = Rejects::default();
        }
        if tasks.is_empty() {
            let result = match self.plan.logical.trims.len() {
                0 => "Every value fits, so nothing is trimmed".into(),
                columns => format!(
                    "Trimmed {} on the way to the stage",
                    plural(columns, "column")
                ),
            };
            self.say(index, result);
        }
        let mut remaining = tasks.iter();
        while let Some(task) = remaining.next() {
            self.job
                .doing(format!("{}: {}", name.title(), task.purpose));
            let flow = self.task(index, task).await;
            match flow.map_err(|failure| self.explain(failure).during(name.title()))? {
                Flow::Continue => {}
                Flow::Skip(tasks) => remaining.by_ref().take(tasks).for_each(drop),
                Flow::NothingToDo => {
                    self.say(index, "Another load has done this meanwhile".into());
                    return Ok(Flow::NothingToDo);
                }
            }
        }
        if name == StepName::Verify && self.plan.logical.comparing.is_some() {
            return self.conclude_comparison(index).await;
        }
        if name == StepName::Verify && self.plan.logical.stepwise {
            self.report.forecast = Some(self.counters.forecast(self.plan));
        }
        Ok(Flow::Continue)
    }

    pub fn say(&mut self, step: usize, result: String) {
        self.report.steps[step].results.push(result);
    }

    /// Stops the step if any finding refuses it. What the operator has allowed is said only once.
    fn judge(&mut self, step: usize, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        for finding in findings
            .into_iter()
            .map(|finding| finding.waived_by(&self.request.allow))
        {
            if finding.refuses()
                || !self
                    .report
                    .steps
                    .iter()
                    .flat_map(|step| &step.findings)
                    .any(|said| said.code == finding.code)
            {
                self.report.steps[step].findings.push(finding);
            }
        }
        self.report.steps[step]
            .findings
            .iter()
            .find(|finding| finding.refuses())
            .map_or(Ok(()), |finding| Err(finding.to_error()))
    }

    /// Says what Publish found in place of what Verify foresaw.
    fn restate(&mut self, step: usize, finding: Finding, applies: bool) {
        for earlier in &mut self.report.steps {
            earlier.findings.retain(|said| said.code != finding.code);
        }
        self.report.steps[step]
            .findings
            .extend(applies.then_some(finding));
    }

    /// The answer to a task's query, which has one row.
    async fn ask<R: FromRow>(&self, task: &Task) -> Result<R> {
        self.session.fetch_one(&Query::of_task(task)).await
    }

    async fn task(&mut self, step: usize, task: &Task) -> Result<Flow> {
        tracing::debug!(action = ?task.action, "running a task");
        let session = self.session;
        let sql = task.sql.as_str();
        match task.action {
            Action::Run => _ = session.execute(sql).await?,
            Action::Lock => {
                naming_blockers(
                    self.context,
                    session,
                    self.job,
                    session.lock(sql, self.request.lock_timeout),
                )
                .await?
            }
            Action::Copy { group } => self.copy(step, sql, group).await?,
            Action::Upload { batch } => self.upload(batch).await?,
            Action::CheckText { batch } => self.check_text(step, task, batch).await?,
            Action::MoveToStage { batch } => self.move_to_stage(step, sql, batch).await?,
            Action::Relist => self.plan.verify_source(self.context, self.job).await?,
            Action::Measure { index } => self.measure(step, task, index).await?,
            Action::Trim { index, repeats } => self.trim(step, sql, index, repeats).await?,
            Action::ShowTrim { index } => self.show_trim(step, task, index).await?,
            Action::Check { expect, code } => self.check(step, task, code, expect).await?,
            Action::Gate { tasks } => {
                if self.ask::<u64>(task).await? == 0 {
                    if self.report.steps[step].name == StepName::Verify {
                        self.say(step, task.purpose.clone());
                    }
                    return Ok(Flow::Skip(tasks));
                }
            }
            Action::Compare => return self.compare(step, task).await,
            Action::Describe(detail) => self.describe(task, detail).await?,
            Action::Keep(moment) => {
                let rows = i128::from(session.execute(sql).await?);
                self.counters.table.growth_kept +=
                    if moment == Moment::After { rows } else { -rows };
            }
            Action::CountChanges => {
                let changes: ChangeCountRow = self.ask(task).await?;
                self.restate(
                    step,
                    values::skipped_outdated(changes.outdated),
                    changes.outdated > 0,
                );
                self.counters.table.existing = vec![changes.deleted];
                self.counters.table.changes = Some(changes);
            }
            Action::CountUndo => self.count_undo(step, task).await?,
            Action::CountOverwritten => self.count_overwritten(step, task).await?,

            Action::FindDuplicates => self.find_duplicates(step, task).await?,
            Action::CountRepeats => self.count_repeats(step, task).await?,
            Action::CountDiffering => {
                let rows = self.ask(task).await?;
                self.report.rows_differing = rows;
                self.restate(step, values::skipped_different(rows), rows > 0);
            }
            Action::Count(RowOutcome::Older) | Action::Forecast(Forecast::RowsOlder) => {
                self.skip_older(step, self.ask(task).await?)
            }
            Action::Count(RowOutcome::Present) => {
                self.enter(step, RowOutcome::Present, self.ask(task).await?)
            }
            Action::Count(outcome) => self.enter(step, outcome, session.execute(sql).await?),
            Action::CountRestoreOutcomes { column } => {
                self.count_restore_outcomes(step, task, column).await?
            }
            Action::Restore { column } => self.restore(step, sql, column).await?,
            Action::CountRowsInScope(side) => self.count_in_scope(step, task, side).await?,
            Action::Forecast(Forecast::RowsNow) => {
                self.counters.table.rows_now = Some(self.ask(task).await?)
            }
            Action::Forecast(Forecast::KeysPresent) => {
                self.counters.table.present += self.ask::<u64>(task).await?
            }
            Action::Sample => {
                let logical = &self.plan.logical;
                let columns = logical.rules.table.names(&logical.columns());
                let rows = session.fetch(&Query::of_task(task)).await?;
                self.report.steps[step].sample = Some(Sample { columns, rows });
            }
            Action::Create => self.create_table(step, sql).await?,
            Action::Recheck => return self.recheck(step).await,
            Action::Record => commit::record(self).await?,
            Action::Commit => commit::commit(self, sql).await?,
        }
        Ok(Flow::Continue)
    }

    fn skip_older(&mut self, step: usize, rows: u64) {
        let rules = &self.plan.logical.rules;
        let latest_by = rules
            .latest_by
            .map_or("", |index| &rules.column(index).name);
        self.counters.enter(RowOutcome::Older, rows);
        self.restate(step, values::skipped_older(rows, latest_by), rows > 0);
    }

    fn enter(&mut self, step: usize, entry: RowOutcome, rows: u64) {
        self.counters.enter(entry, rows);
        let amount = plural(rows, "row");
        let result = match entry {
            RowOutcome::Duplicate => {
                format!("Skipped {amount} that another staged row has the key of")
            }
            RowOutcome::Present => format!("Skipped {amount} that the table has the key of"),
            RowOutcome::Older | RowOutcome::Outdated => {
                format!("Skipped {amount} older than the table's")
            }
            RowOutcome::Spent => format!(
                "Counted {} as skipped, since a delete writes no row",
                plural(rows, "delete")
            ),
            RowOutcome::Sound => format!("Left alone {amount} that the table has as it should"),
            RowOutcome::PutBack => format!("Put back {amount} that only looked the same"),
            RowOutcome::Deleted => format!("Deleted {amount}"),
            RowOutcome::Updated => format!("Updated {amount}"),
            RowOutcome::Inserted => format!("Inserted {amount}"),
        };
        if rows > 0 {
            self.say(step, result);
        }
    }

    async fn create_table(&mut self, step: usize, statement: &str) -> Result<()> {
        let name = self.plan.logical.rules.table.name();
        match self.session.execute(statement).await {
            // Of two that race, the second collides in the catalog's own index.
            Err(failure)
                if failure.code == Code::UniqueViolation
                    || failure.message.contains("already exists") =>
            {
                return Err(state::stale_plan(format!("someone else created {name}")).to_error());
            }
            created => created?,
        };
        self.counters.table.created =
            Some(catalog::table(self.session, &name.into()).await?.summary.id);
        self.counters.table.found_empty = true;
        self.say(step, format!("Created {name}"));
        Ok(())
    }
}
