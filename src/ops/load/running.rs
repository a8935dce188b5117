//! The steps after Inspect, and the session that holds the stage between them.

use super::recorder::Recorder;
use super::{Load, Outcome, RunMode};
use crate::backoff::Backoff;
use crate::context::{Event, Job, read_only};
use crate::model::error::{Error, ErrorKind, Result, Retry};
use crate::model::load::plan::StepName;
use crate::pipeline::execute::counters::LoadCounters;
use crate::pipeline::execute::{Executor, Flow, commit};
use crate::pipeline::waiting::naming_blockers;
use std::time::Duration;

use crate::sql;
use crate::warehouse::{Purpose, Session};

/// Redshift's conflicts can come from loads of other tables, which share the ledger.
const PUBLISH_ATTEMPTS: usize = 8;

/// The stage lives and dies with its session.
pub(super) struct Stage {
    session: Session,
    counters: LoadCounters,
}

/// How a step that failed left its session.
struct Stopped {
    error: Error,
    keeps_stage: bool,
}

impl Load {
    pub(super) async fn run(&mut self, index: usize, job: &Job) -> Result<()> {
        self.report.outcome = Outcome::Planned;
        self.report.steps[index].results.clear();
        self.report.steps[index].findings.clear();
        let is_preview = self.request.previews(self.report.steps[index].name);
        if self.context.settings.read_only && !is_preview {
            return Err(read_only());
        }
        let Self {
            context,
            request,
            report,
            plan,
            stage: kept,
            recorder,
            ..
        } = self;
        let plan = plan
            .as_ref()
            .filter(|_| request.run != RunMode::DryRun || is_preview);
        let plan = plan.ok_or_else(|| Error::internal("a step was run without a plan"))?;

        let alive = still_alive(kept.take(), job).await;
        let is_fresh = alive.is_none();
        let mut stage = match alive {
            Some(stage) => stage,
            None => {
                let lock_timeout = request.lock_timeout;
                let purpose = match context.settings.read_only || request.run == RunMode::DryRun {
                    true => Purpose::Compare { lock_timeout },
                    false => Purpose::Load {
                        id: &plan.id,
                        lock_timeout,
                    },
                };
                Stage {
                    session: context.connect(purpose, job).await?,
                    counters: LoadCounters::default(),
                }
            }
        };
        let mut executor = Executor {
            context,
            request,
            plan,
            session: &stage.session,
            counters: &mut stage.counters,
            report,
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

        let is_publish = executor.report.steps[index].name == StepName::Publish;
        let outcome = if is_publish {
            publish(&mut executor, recorder, index).await
        } else {
            staging_step(&mut executor, index).await
        };
        if let Some(plan) = self
            .plan
            .as_mut()
            .filter(|plan| outcome.is_ok() && !plan.logical.is_counted)
        {
            plan.take_counts(&stage.counters.copied, stage.session.sql(), report);
        }
        if outcome.as_ref().map_or_else(
            |stopped| stopped.keeps_stage,
            |()| {
                !is_publish
                    && report
                        .next()
                        .is_some_and(|next| next + 1 < report.steps.len())
            },
        ) {
            *kept = Some(stage);
        }
        outcome.map_err(|stopped| stopped.error)
    }
}

async fn still_alive(stage: Option<Stage>, job: &Job) -> Option<Stage> {
    let mut stage = stage?;
    stage.session.hand_to(&job.cancel);
    stage.session.execute(sql::PING).await.ok().map(|_| stage)
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self {
            error,
            keeps_stage: false,
        }
    }
}

/// A step that touches only temporary tables.
async fn staging_step(
    executor: &mut Executor<'_>,
    index: usize,
) -> std::result::Result<(), Stopped> {
    let error = match executor.step(index).await {
        Ok(flow) => {
            if flow == Flow::NothingToDo {
                executor.report.outcome = Outcome::NothingToDo;
            }
            return Ok(());
        }
        Err(error) => error,
    };
    // After a refusal that a person can waive, the stage is good for another try unless rows have
    // left it.
    let is_waivable = executor.report.steps[index]
        .findings
        .iter()
        .any(|finding| finding.waiver().is_some());
    Err(Stopped {
        error,
        keeps_stage: is_waivable && executor.counters.duplicates == 0,
    })
}

/// The one transaction, tried again after a conflict.
async fn publish(
    executor: &mut Executor<'_>,
    recorder: &mut Recorder,
    index: usize,
) -> std::result::Result<(), Stopped> {
    let Executor {
        context,
        plan,
        session,
        job,
        ..
    } = *executor;
    plan.verify_source(context, job).await?;
    let ledger = context.ledger(session);
    ledger.ensure().await?;
    if let Some(keeping) = &plan.logical.keeping {
        ledger
            .ensure_kept_schema(&keeping.table.name.schema)
            .await?;
    }
    if plan.logical.has_turnstile {
        let creating =
            ledger.ensure_turnstile(&plan.logical.rules.table, executor.request.lock_timeout);
        Box::pin(naming_blockers(context, session, job, creating)).await?;
    }
    if plan.logical.applies_changes() {
        ledger.ensure_changes().await?;
    }
    executor.counters.records_rejects =
        plan.accountable().rejected > 0 && ledger.can_record_rejects().await?;
    recorder.before_publish(context, executor.request, executor.report);
    job.tell(Event::Publishing(plan.id.clone()));

    let mut attempts = 1;
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    let flow = loop {
        let error = match executor.step(index).await {
            Ok(flow) => break flow,
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Unknown {
            executor.report.rejects_file = executor.counters.rejects.keep();
            return Err(error.into());
        }
        let survives = commit::roll_back(session).await;
        if !survives || error.code.info().retry != Retry::Automatic || attempts == PUBLISH_ATTEMPTS
        {
            // A late cancel request could hit the next statement, so a cancelled session is not
            // reused.
            let keeps_stage = survives && error.kind() != ErrorKind::Interrupted;
            return Err(Stopped { error, keeps_stage });
        }
        attempts += 1;
        job.tell(Event::Notice(format!("{error}; publishing again")));
        backoff.pause().await;
    };

    let report = &mut *executor.report;
    if flow == Flow::NothingToDo {
        report.outcome = Outcome::NothingToDo;
        return Ok(());
    }
    report.rows = executor.counters.balance(plan)?;
    report.outcome = Outcome::Committed;
    report.rejects_file = executor.counters.rejects.keep();
    report
        .advice
        .extend(commit::lagging_sequences(session, plan).await);
    commit::drop_expired(context, session).await;
    Ok(())
}
