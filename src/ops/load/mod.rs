//! The guarded load. It advances one step for each call, and the face decides whether to go on.
//! Between calls no transaction is open and no lock is held; dropping it changes nothing.

pub mod batch;
pub mod create;
mod notice;
pub mod replay;
pub mod restore;
#[cfg(test)]
mod retrying;

use std::time::Instant;

use crate::context::{Context, Event, Job, read_only};
use crate::model::error::finding::{Finding, Severity, Waivable};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::load::plan::StepName;
use crate::pipeline::execute::counters::LoadCounters;
use crate::pipeline::execute::{Executor, Flow, commit};
use crate::pipeline::inspect::pin;
use crate::pipeline::plan::Plan;
use crate::pipeline::{inspect, unsettled};
use crate::sql;
use crate::warehouse::{Purpose, Session, TRY_AGAIN};

pub use crate::pipeline::report::{Cut, LoadReport, Outcome, StepReport, StepStatus};
pub use crate::pipeline::request::{LoadRequest, Measure};

/// Redshift's conflicts can come from loads of other tables, which share the ledger.
const PUBLISH_ATTEMPTS: usize = 5;

pub struct Load {
    context: Context,
    request: LoadRequest,
    report: LoadReport,
    plan: Option<Plan>,
    /// The stage lives and dies with its session.
    staging: Option<(Session, LoadCounters)>,
}

impl Load {
    pub fn new(context: Context, request: LoadRequest) -> Self {
        Self {
            report: LoadReport::new(request.table.to_string(), context.settings.env.clone()),
            context,
            request,
            plan: None,
            staging: None,
        }
    }

    pub fn report(&self) -> &LoadReport {
        &self.report
    }

    /// Takes effect when the step that was refused is tried again.
    pub fn allow(&mut self, guards: &[Waivable]) {
        for guard in guards {
            if !self.request.allow.contains(guard) {
                self.request.allow.push(*guard);
            }
        }
        if let Some(plan) = &self.plan {
            self.report.command = Some(self.request.command(&self.context, &plan.blueprint.rules));
        }
    }

    /// Takes effect when Inspect is tried again.
    pub fn measure_by(&mut self, measure: Measure) {
        self.request.measure = measure;
    }

    /// The report of a load that the operator chose not to go on with.
    pub fn back_out(self) -> LoadReport {
        let error = Error::new(
            ErrorKind::Interrupted,
            "interrupted",
            "stopped before Publish; nothing was changed",
        );
        LoadReport {
            outcome: Outcome::RolledBack,
            error: Some(error),
            ..self.report
        }
    }

    /// Runs the next step, or tries again the one that stopped, and returns its report.
    pub async fn advance(&mut self, job: &Job) -> Option<&StepReport> {
        let index = self.report.next()?;
        let started = Instant::now();
        if self.report.steps[index].name == StepName::Notify {
            self.notify(index, job).await;
            self.report.steps[index].status = StepStatus::Done;
            self.report.steps[index].seconds = started.elapsed().as_secs_f64();
            return self.report.steps.get(index);
        }
        self.report.outcome = Outcome::Planned;
        self.report.error = None;
        let outcome = if index == 0 {
            self.inspect(job).await
        } else {
            self.run(index, job).await
        };
        let step = &mut self.report.steps[index];
        step.seconds = started.elapsed().as_secs_f64();
        step.status = if outcome.is_ok() {
            StepStatus::Done
        } else {
            StepStatus::Stopped
        };
        if let Err(error) = outcome {
            self.report.outcome = match error.kind {
                ErrorKind::Refused => Outcome::Refused,
                ErrorKind::Unknown => Outcome::Unknown,
                _ => Outcome::RolledBack,
            };
            if step.name == StepName::Publish {
                // What the transaction did has been undone.
                step.results.clear();
            }
            // A pinned read refuses from deep in the lake, where there are no findings.
            if error.kind == ErrorKind::Refused && !step.findings.iter().any(Finding::refuses) {
                step.findings.push(Finding {
                    hint: error.hint.clone(),
                    ..Finding::new(Severity::Refusal, error.code, error.message.clone())
                });
            }
            self.report.error = Some(error);
        }
        step.findings.sort_by_key(|finding| finding.severity);
        if let Some(plan) = self
            .plan
            .as_ref()
            .filter(|_| step.name == StepName::Publish && self.report.outcome != Outcome::Unknown)
        {
            unsettled::forget(&self.context, &plan.id).await;
        }
        self.report.findings = self
            .report
            .steps
            .iter()
            .flat_map(|step| step.findings.clone())
            .collect();
        if self.report.error.is_some() && !self.request.stepwise && !self.request.dry_run {
            // Nobody is watching. If a scheduler's signal stopped the load, that is news too.
            self.notify(index, &job.afresh()).await;
        }
        self.report.steps.get(index)
    }

    /// The load's outcome stands whatever Slack does, so a failure here is only a warning.
    async fn notify(&mut self, index: usize, job: &Job) {
        let Some((notification, outcome)) = notice::send(&self.context, &self.report, job).await
        else {
            return;
        };
        self.report.notification = Some(notification);
        let step = &mut self.report.steps[index];
        match outcome {
            Ok(()) => step.results.push("Told Slack".into()),
            Err(failure) => {
                let interrupted = failure.kind == ErrorKind::Interrupted;
                let message = if interrupted {
                    "Slack may not have been told".into()
                } else {
                    failure.message
                };
                step.findings.push(Finding {
                    hint: failure.hint,
                    ..Finding::warning("notify-failed", message)
                });
                self.report.findings.extend(step.findings.last().cloned());
            }
        }
    }

    async fn inspect(&mut self, job: &Job) -> Result<()> {
        self.report = LoadReport::new(
            self.request.table.to_string(),
            self.context.settings.env.clone(),
        );
        // With nobody to read the plan, there is no reason to read the files for it.
        if self.context.settings.read_only && !self.request.dry_run && !self.request.stepwise {
            return Err(read_only());
        }
        let Self {
            context,
            request,
            report,
            ..
        } = self;
        self.plan = match &request.restore {
            Some(load) => Box::pin(restore::inspect(context, request, load, report, job)).await?,
            None => Box::pin(inspect::inspect(context, request, report, job)).await?,
        };
        if self.plan.is_none() {
            self.report.outcome = Outcome::NothingToDo;
        }
        Ok(())
    }

    async fn run(&mut self, index: usize, job: &Job) -> Result<()> {
        let step = &mut self.report.steps[index];
        step.results = Vec::new();
        step.findings = Vec::new();
        if self.context.settings.read_only {
            return Err(read_only());
        }
        let plan = self
            .plan
            .as_ref()
            .filter(|_| !self.request.dry_run)
            .ok_or_else(|| Error::internal("a step was run without a plan"))?;
        let mut staging = self.staging.take();
        if let Some((session, _)) = &mut staging {
            session.obey(&job.cancel);
            if session.execute(sql::PING).await.is_err() {
                staging = None;
            }
        }
        let is_fresh = staging.is_none();
        let (session, mut account) = match staging {
            Some(staging) => staging,
            None => (
                self.context
                    .connect(
                        Purpose::Load {
                            id: &plan.id,
                            lock_timeout: self.request.lock_timeout,
                        },
                        job,
                    )
                    .await?,
                LoadCounters::default(),
            ),
        };
        let mut executor = Executor {
            context: &self.context,
            request: &self.request,
            plan,
            session: &session,
            account: &mut account,
            report: &mut self.report,
            job,
        };
        if is_fresh && index > 1 {
            // An idle timeout while the operator was thinking, or an earlier failure, took the
            // stage.
            job.tell(Event::Notice(
                "The stage is gone with its session; staging again".into(),
            ));
            for earlier in 1..index {
                executor.step(earlier).await?;
            }
        }
        if executor.report.steps[index].name != StepName::Publish {
            let outcome = executor.step(index).await.map(drop);
            // After a refusal that a person can waive, the stage is good for another try unless
            // rows have left it.
            let waivable = self.report.steps[index]
                .findings
                .iter()
                .any(|finding| finding.waiver().is_some());
            if outcome.is_ok() || (waivable && account.duplicates == 0) {
                self.staging = Some((session, account));
            }
            return outcome;
        }

        pin::confirm(&self.context, plan, job).await?;
        self.context.ledger(&session).ensure().await?;
        unsettled::note(&self.context, &plan.id, &executor.report.table).await;
        job.tell(Event::Publishing(plan.id.clone()));
        let mut attempts = 1;
        loop {
            let failure = match executor.step(index).await {
                Ok(Flow::Continue) => break,
                Ok(Flow::NothingToDo) => {
                    self.report.outcome = Outcome::NothingToDo;
                    return Ok(());
                }
                Err(failure) => failure,
            };
            let survives = failure.kind != ErrorKind::Unknown && commit::roll_back(&session).await;
            if survives && failure.code == TRY_AGAIN && attempts < PUBLISH_ATTEMPTS {
                attempts += 1;
                job.tell(Event::Notice(format!("{failure}; publishing again")));
                continue;
            }
            if failure.kind == ErrorKind::Unknown {
                self.report.rejects_file = account.rejects.keep();
            }
            // A late cancel request could hit the next statement, so a cancelled session is not
            // reused.
            self.staging =
                (survives && failure.kind != ErrorKind::Interrupted).then_some((session, account));
            return Err(failure);
        }
        let rows = account.balance(plan)?;
        self.report.outcome = Outcome::Committed;
        self.report.rows = rows;
        self.report.rejects_file = account.rejects.keep();
        self.report
            .advice
            .extend(commit::lagging_sequences(&session, plan).await);
        Ok(())
    }
}
