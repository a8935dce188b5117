//! The one executor: it runs a step's tasks over a session, and holds each to its expected result.

pub mod commit;
pub mod counters;
pub mod leftovers;
pub mod rejects;
pub mod restoring;
pub mod trimming;

use futures_util::{StreamExt, TryStreamExt, stream};

use self::counters::{LoadCounters, TableCounts};
use self::rejects::Rejects;
use super::inspect::seen::{self, Seen};
use super::inspect::{pin, shipping};
use super::plan::Plan;
use super::rows;
use super::waiting::naming_blockers;
use crate::context::{Context, Event, Job, Progress};
use crate::model::error::finding::Finding;
use crate::model::error::{Error, Result};
use crate::model::guards::{replacing, state, values};
use crate::model::load::mode::{Delete, Mode};
use crate::model::load::plan::{
    Action, Forecast, LogicalPlan, Route, RowOutcome, Side, StepName, Task,
};
use crate::model::schema::table::Sample;
use crate::model::source::object::RowPosition;
use crate::model::text::{count, fit, plural};
use crate::ops::load::{LoadReport, LoadRequest};
use crate::warehouse::{Row, Session, catalog, copy};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Another load has taken all of this one's objects while it waited.
    NothingToDo,
}

pub struct Executor<'a> {
    pub context: &'a Context,
    pub request: &'a LoadRequest,
    pub plan: &'a Plan,
    pub session: &'a Session,
    pub account: &'a mut LoadCounters,
    pub report: &'a mut LoadReport,
    pub job: &'a Job,
}

/// Rows for each scope that the load deletes.
pub async fn census(session: &Session, sql: &str, blueprint: &LogicalPlan) -> Result<Vec<u64>> {
    let mut rows = vec![
        0;
        if let Delete::Partitions(partitions) = &blueprint.delete {
            partitions.len()
        } else {
            1
        }
    ];
    for row in session.rows(sql).await? {
        *rows
            .get_mut(row.get::<usize>(0)?)
            .ok_or_else(|| Error::internal("a census counted an unknown scope"))? = row.get(1)?;
    }
    Ok(rows)
}

impl Executor<'_> {
    /// However the step ends, what it put into the scratch area is removed.
    pub async fn step(&mut self, index: usize) -> Result<Flow> {
        let mut outcome = self.run_tasks(index).await;
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.code == "copy")
        {
            outcome = pin::confirm(self.context, self.plan, self.job)
                .await
                .and(outcome);
        }
        if let Some(scratch) = &mut self.account.scratch
            && let Err(failure) = scratch.clear().await
        {
            self.report.steps[index].findings.push(Finding::warning(
                "scratch-left",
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
        self.account.table = TableCounts::default();
        if self.plan.blueprint.route() == Route::Direct {
            self.account.rejected = 0;
            self.account.rejects = Rejects::default();
        }
        if tasks.is_empty() {
            self.say(index, "Every value fits, so nothing is trimmed".into());
        }
        for task in &tasks {
            self.job
                .doing(format!("{}: {}", name.title(), task.purpose));
            if self
                .task(index, task)
                .await
                .map_err(|failure| failure.during(name.title()))?
                == Flow::NothingToDo
            {
                self.say(
                    index,
                    "Another load has brought in these files meanwhile".into(),
                );
                return Ok(Flow::NothingToDo);
            }
        }
        if name == StepName::Verify && self.plan.blueprint.stepwise {
            self.report.forecast = Some(self.account.forecast(self.plan));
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

    fn skip_older(&mut self, step: usize, rows: u64) {
        let rules = &self.plan.blueprint.rules;
        let latest_by = rules
            .latest_by
            .map_or("", |index| &rules.column(index).name);
        self.account.enter(RowOutcome::Older, rows);
        self.restate(step, values::skipped_older(rows, latest_by), rows > 0);
    }

    async fn task(&mut self, step: usize, task: &Task) -> Result<Flow> {
        let session = self.session;
        let sql = task.sql.as_str();
        let blueprint = &self.plan.blueprint;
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
            Action::Upload { shipment } => {
                shipping::upload(self.context, self.plan, shipment, self.account, self.job).await?
            }
            Action::Land { expect } => {
                let moved = session.execute(sql).await?;
                if moved != expect {
                    // An object that has changed is the likeliest reason, and the more useful one
                    // to give.
                    pin::confirm(self.context, self.plan, self.job).await?;
                }
                self.check(
                    step,
                    &format!("Copied {} into the stage", plural(expect, "row")),
                    "row-count",
                    moved,
                    expect,
                )?;
            }
            Action::Relist => pin::confirm(self.context, self.plan, self.job).await?,
            Action::Measure { index } => self.measure(step, sql, index).await?,
            Action::Trim { index, repeats } => self.trim(step, sql, index, repeats).await?,
            Action::ShowTrim { index } => self.show_trim(step, sql, index).await?,
            Action::Check { expect, code } => self.check(
                step,
                &task.purpose,
                code,
                session.row(sql).await?.get(0)?,
                expect,
            )?,
            Action::FindDuplicates => self.find_duplicates(step, task).await?,
            Action::CountRepeats => {
                let repeats = session.row(sql).await?.get(0)?;
                match blueprint
                    .repeat_check
                    .as_ref()
                    .and_then(|check| check.suspicion.judge(repeats, blueprint.rows))
                {
                    Some(refusal) => self.judge(step, [refusal])?,
                    None if repeats == 0 => self.say(step, task.purpose.clone()),
                    None => self.say(
                        step,
                        format!(
                            "Only {} like the table's, too few for a rewrite",
                            plural(repeats, "row")
                        ),
                    ),
                }
            }
            Action::CountDiffering => {
                let rows = session.row(sql).await?.get(0)?;
                self.report.rows_differing = rows;
                self.restate(step, values::skipped_different(rows), rows > 0);
            }
            Action::LoadCounters(RowOutcome::Older) | Action::Forecast(Forecast::RowsOlder) => {
                self.skip_older(step, session.row(sql).await?.get(0)?)
            }
            Action::LoadCounters(entry) => {
                let rows = if entry == RowOutcome::Present {
                    session.row(sql).await?.get(0)?
                } else {
                    session.execute(sql).await?
                };
                self.enter(step, entry, rows);
            }
            Action::Verdicts { column } => self.verdicts(step, sql, column).await?,
            Action::Restore { column } => self.restore(step, sql, column).await?,
            Action::CountRowsInScope(Side::Stage) => {
                self.account.incoming = Some(census(session, sql, blueprint).await?)
            }
            Action::CountRowsInScope(Side::Table) => {
                self.account.table.existing = census(session, sql, blueprint).await?;
                let incoming = self
                    .account
                    .incoming
                    .clone()
                    .unwrap_or_else(|| self.plan.incoming());
                self.judge(
                    step,
                    replacing::shrink(
                        &blueprint.delete,
                        blueprint.rules.table.name(),
                        &self.account.table.existing,
                        &incoming,
                    ),
                )?;
            }
            Action::Forecast(Forecast::RowsNow) => {
                self.account.table.rows_now = Some(session.row(sql).await?.get(0)?)
            }
            Action::Forecast(Forecast::KeysPresent) => {
                self.account.table.present += session.row(sql).await?.get::<u64>(0)?
            }
            Action::Sample => {
                let columns = blueprint
                    .columns()
                    .iter()
                    .map(|&index| blueprint.rules.column(index).name.clone())
                    .collect();
                self.report.steps[step].sample = Some(Sample {
                    columns,
                    rows: session.rows(sql).await?.iter().map(Row::cells).collect(),
                });
            }
            Action::Create => crate::ops::load::create::run(self, step, sql).await?,
            Action::Recheck => return self.recheck(step).await,
            Action::Record => commit::record(self).await?,
            Action::Commit => commit::commit(self, sql).await?,
        }
        Ok(Flow::Continue)
    }

    pub fn check(
        &mut self,
        step: usize,
        claim: &str,
        code: &'static str,
        found: u64,
        expected: u64,
    ) -> Result<()> {
        if found == expected {
            self.say(step, claim.to_owned());
            return Ok(());
        }
        let hint = match code {
            "outside-partition" => {
                "A file's own column disagrees with the folder that it is in. Move the rows, or \
                 use --mode merge."
            }
            "partial-row" => {
                "These rows omit a NOT NULL column or hold Debezium's placeholder, and the table \
                 has no value to keep. Load the files that insert them too. With --bad-records \
                 null, a placeholder is left empty."
            }
            "repeated-key" => "Name columns that tell the rows apart with --key A,B.",
            "unique-key" => {
                "Merge on that key with --mode merge --key, or correct the rows that repeat it."
            }
            _ if !self.plan.blueprint.measured => {
                "Inspect the load without --measure warehouse, to be told the file, row and column."
            }
            _ => {
                "The server and Inspect disagree. Check the database's encoding, and start the \
                 load again."
            }
        };
        self.judge(
            step,
            [Finding::refusal(
                code,
                format!(
                    "\"{claim}\" does not hold: the server counts {}",
                    count(found)
                ),
                hint,
            )],
        )
    }

    fn enter(&mut self, step: usize, entry: RowOutcome, rows: u64) {
        self.account.enter(entry, rows);
        let amount = plural(rows, "row");
        let result = match entry {
            RowOutcome::Duplicate => {
                format!("Skipped {amount} that another staged row has the key of")
            }
            RowOutcome::Present => format!("Skipped {amount} that the table has the key of"),
            RowOutcome::Older => format!("Skipped {amount} older than the table's"),
            RowOutcome::Deleted => format!("Deleted {amount}"),
            RowOutcome::Updated => format!("Updated {amount}"),
            RowOutcome::Inserted => format!("Inserted {amount}"),
        };
        if rows > 0 {
            self.say(step, result);
        }
    }

    async fn copy(&mut self, step: usize, sql: &str, group: usize) -> Result<()> {
        let plan = self.plan;
        let job = self.job;
        let rejects_path = self.plan.rejects_path(self.context);
        let rejects_path = rejects_path.as_deref();
        let earlier: u64 = plan
            .facts
            .iter()
            .filter(|facts| facts.group < group)
            .map(|facts| facts.surviving)
            .sum();
        let progress = Progress {
            activity: "Copying",
            done: earlier,
            total: plan.blueprint.rows,
            rows: earlier,
        };
        let mut trimmed = 0;
        let state = (
            rows::stream(plan, group, job),
            &mut *self.account,
            &mut trimmed,
            progress,
        );
        let body = stream::try_unfold(
            state,
            |(mut chunks, account, trimmed, mut progress)| async move {
                let Some((data, passed)) = chunks.try_next().await? else {
                    return Ok(None);
                };
                account
                    .rejects
                    .append(rejects_path, &passed.rejects)
                    .await?;
                account.rejected += passed.rejected;
                *trimmed += passed.trimmed;
                job.tell(Event::Progress(progress.after(passed.rows, passed.rows)));
                Ok(Some((data, (chunks, account, trimmed, progress))))
            },
        );
        let data = stream::iter([Ok(copy::HEADER)])
            .chain(body)
            .chain(stream::iter([Ok(copy::TRAILER)]))
            .boxed();
        let copied = self.session.copy_in(sql, data).await?;
        // The ledger records Inspect's count, and on the direct route the server never sees what
        // was cut.
        if trimmed
            != plan
                .facts
                .iter()
                .filter(|facts| facts.group == group)
                .map(|facts| facts.trimmed)
                .sum::<u64>()
        {
            return Err(Error::internal(
                "other values were too long than Inspect had counted",
            ));
        }
        match plan.blueprint.route() {
            Route::Direct => self.enter(step, RowOutcome::Inserted, copied),
            Route::Staged => self.say(
                step,
                format!("Copied {} into the stage", plural(copied, "row")),
            ),
        }
        Ok(())
    }

    async fn find_duplicates(&mut self, step: usize, task: &Task) -> Result<()> {
        let rows = self.session.rows(&task.sql).await?;
        let Some(first) = rows.first() else {
            self.say(step, task.purpose.clone());
            return Ok(());
        };
        let place = |packed: i64| self.plan.names.place(RowPosition::unpack(packed));
        let example = |row: &Row| match row.nullable(1)?.zip(row.nullable(2)?) {
            Some((first, last)) => Ok(format!("{} and {}", place(first), place(last))),
            None => Ok(format!(
                "key `{}`",
                fit(row.optional(3).unwrap_or_default(), 60)
            )),
        };
        let examples: Vec<String> = rows.iter().map(example).collect::<Result<_>>()?;
        self.judge(
            step,
            [values::duplicate_keys(
                first.get(0)?,
                &examples,
                &self.plan.blueprint.rules,
            )],
        )
    }

    /// With the lock held nothing can move, so what is true now is true at the commit.
    async fn recheck(&mut self, step: usize) -> Result<Flow> {
        let plan = self.plan;
        let rules = &self.plan.blueprint.rules;
        let name = rules.table.name();
        let restoring = plan.blueprint.restoring.as_ref();
        let planned = restoring.map_or(&rules.table, |restoring| &restoring.table);
        if !catalog::find(self.session, &name.into())
            .await?
            .is_some_and(|table| table.has_shape_of(planned))
        {
            self.judge(
                step,
                [state::stale_plan(format!(
                    "the definition of {name} changed"
                ))],
            )?;
        }
        if let Some(restoring) = restoring
            && self
                .context
                .ledger(self.session)
                .others(&restoring.load)
                .await?
                != restoring.others
        {
            self.judge(
                step,
                [state::stale_plan(format!("another load wrote to {name}"))],
            )?;
        }
        if rules.mode != Mode::Append {
            self.account.table.found_empty = catalog::is_empty(self.session, name).await?;
            return Ok(Flow::Continue);
        }
        let Seen {
            unseen,
            objections,
            table_is_empty,
            earlier,
            ..
        } = seen::consult(
            self.context,
            self.session,
            self.request,
            rules,
            &plan.pinned,
        )
        .await?;
        if unseen.is_empty() {
            return Ok(Flow::NothingToDo);
        }
        let moved = (unseen != plan.objects || earlier.gone != plan.gone).then(|| {
            state::stale_plan(format!(
                "another load, or someone else, changed which files {name} has"
            ))
        });
        self.judge(step, moved.into_iter().chain(objections))?;
        self.account.table.found_empty = table_is_empty;
        Ok(Flow::Continue)
    }
}
