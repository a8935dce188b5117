//! The guarded load. It advances one step for each call, and the face decides whether to go on.
//! Between calls no transaction is open and no lock is held; dropping it changes nothing.

mod baseline;
mod compare;
pub mod earlier;
mod notes;
pub mod retry;
mod turns;
mod undo;
use self::recorder::Recorder;
pub mod batch;
mod create;
mod digest;
mod notice;
mod plain;
mod recorder;
mod replay;
mod restore;
#[cfg(test)]
mod retrying;
mod running;

use std::time::Instant;

use self::plain::SharedSnapshot;
use self::running::Stage;
use crate::context::{Context, Job, read_only};
use crate::model::error::{Code, Error, ErrorKind, Finding, Remedy, Result, Severity, Waivable};
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::StepName;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::TableKind;
use crate::ops::tables::{Description, describe_in};
use crate::pipeline::inspect;
use crate::pipeline::plan::Plan;
use crate::pipeline::waiting::naming_blockers;
use crate::warehouse::Purpose;
use crate::warehouse::Session;
use crate::warehouse::catalog;

pub use crate::pipeline::report::{Cut, LoadReport, Outcome, StepReport, StepStatus};
pub use crate::pipeline::request::{
    LoadOperation, LoadRequest, Operation, RetryOperation, RunMode,
};

/// One write of any kind, from Inspect to Notify.
pub struct Load {
    context: Context,
    request: LoadRequest,
    report: LoadReport,
    shared_snapshot: Option<SharedSnapshot>,
    plan: Option<Plan>,
    stage: Option<Stage>,
    recorder: Recorder,
    /// It is one of several loads, which tell Slack together.
    is_in_digest: bool,
}

/// What every operation's `prepare` is given.
struct Preparing<'a> {
    context: &'a Context,
    request: &'a LoadRequest,
    report: &'a mut LoadReport,
    job: &'a Job,
}

/// Redshift's policies hide rows from SELECT, UPDATE and DELETE, and not from INSERT.
async fn describe_for_writing(
    context: &Context,
    session: &Session,
    table: &TableRef,
) -> Result<Description> {
    let described = describe_in(context, session, table).await?;
    if catalog::has_hidden_policy(session, &described.table).await? {
        let message = format!(
            "{} is under row-level security or masking, so dunnage cannot see what it holds, and \
             could double its rows",
            described.table.name()
        );
        return Err(Finding::refusal(
            Code::ProtectedTable,
            message,
            Code::ProtectedTable.way_forward(),
        )
        .to_error());
    }
    Ok(described)
}

impl Preparing<'_> {
    /// The request's table with its schema file, if that is a table that can be written to.
    async fn describe_table(&self) -> Result<Description> {
        let Self {
            context,
            request,
            job,
            ..
        } = *self;
        job.doing("Reading the catalog");
        let session = context
            .connect(
                Purpose::Inspect {
                    lock_timeout: request.lock_timeout,
                },
                job,
            )
            .await?;
        let describing = describe_for_writing(context, &session, &request.table);
        let described = naming_blockers(context, &session, job, describing).await?;
        if described.table.summary.kind != TableKind::Table {
            let message = format!("{} is not an ordinary table", described.table.name());
            return Err(Error::new(Code::NotATable, message).hint("Load into the table behind it."));
        }
        Ok(described)
    }
}

impl Load {
    pub fn new(context: Context, mut request: LoadRequest) -> Self {
        if request.assignments.is_empty() {
            request.assignments = context.settings.schemas.assignments().to_vec();
        }
        let report = LoadReport::new(request.table.to_string(), context.settings.env.clone());
        Self {
            context,
            request,
            report,
            shared_snapshot: None,
            plan: None,
            stage: None,
            recorder: Recorder::new(),
            is_in_digest: false,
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
            self.report.command = Some(
                self.request
                    .command(&self.context, Some(&plan.logical.rules)),
            );
        }
    }

    /// Whether the next step is one that a dry run leaves out.
    pub fn is_previewed(&self) -> bool {
        let next = self.report.next().map(|next| self.report.steps[next].name);
        self.request.run == RunMode::DryRun && !next.is_some_and(|step| self.request.previews(step))
    }

    /// Starts again from Inspect with `remedy` applied, if the request has such a setting.
    pub fn restart_with(&mut self, remedy: &Remedy) {
        if let Some(request) = self.request.with(remedy) {
            *self = Self::new(self.context.clone(), request);
        }
    }

    /// The report of a load that the operator chose not to go on with.
    pub fn back_out(self) -> LoadReport {
        let error = Error::new(
            Code::Interrupted,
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
        let name = self.report.steps[index].name;
        self.context = self.context.telling(job);
        self.context.lake.wait_from_the_start();
        tracing::info!(
            step = name.title(),
            table = self.report.table,
            "beginning a step"
        );
        if name != StepName::Notify {
            self.recorder
                .before_step(&self.context, &self.request, &self.report);
        }
        let started = Instant::now();
        let outcome = match name {
            StepName::Notify => {
                self.notify(index, job).await;
                Ok(())
            }
            StepName::Inspect => self.inspect(job).await,
            _ => self.run(index, job).await,
        };
        self.report.steps[index].seconds = started.elapsed().as_secs_f64();
        self.conclude_step(index, outcome);
        // A person who only inspects has not attempted anything yet.
        let closes_failure = self.request.is_retry && self.report.outcome == Outcome::NothingToDo;
        if name != StepName::Inspect || !self.request.is_stepwise() || closes_failure {
            self.record_run(job).await;
        }
        if self.report.error.is_some() && self.request.run == RunMode::Unattended {
            // Nobody is watching. If a scheduler's signal stopped the load, that is news too.
            self.notify(index, &job.afresh()).await;
        }
        if self.report.outcome == Outcome::Committed
            && self.report.next().is_none()
            && self.request.run == RunMode::Unattended
        {
            notes::drop_repeated(&self.context, &mut self.report);
        }
        self.report.steps.get(index)
    }

    /// Puts the load on record as it stands, if it has ended or stopped. This never fails.
    pub async fn record_run(&mut self, job: &Job) {
        let finishing =
            self.recorder
                .finish(&self.context, Some(&self.request), &mut self.report, job);
        Box::pin(finishing).await;
    }

    /// Puts how a step ended into the report, with only such remedies as this request can take.
    fn conclude_step(&mut self, index: usize, outcome: Result<()>) {
        let report = &mut self.report;
        let step = &mut report.steps[index];
        step.status = if outcome.is_ok() {
            StepStatus::Done
        } else {
            StepStatus::Stopped
        };
        report.error = outcome.err();
        if let Some(error) = &report.error {
            report.outcome = match error.kind() {
                ErrorKind::Refused => Outcome::Refused,
                ErrorKind::Unknown => Outcome::Unknown,
                _ => Outcome::RolledBack,
            };
            if step.name == StepName::Publish {
                // What the transaction did has been undone.
                step.results.clear();
            }
            // A refusal can come from deep in the lake, where there are no findings.
            if error.kind() == ErrorKind::Refused && !step.findings.iter().any(Finding::refuses) {
                step.findings
                    .push(Finding::from_error(Severity::Refusal, error.clone()));
            }
        }

        let applies =
            |remedy: &Remedy| remedy.suits_any_command() || self.request.with(remedy).is_some();
        let hints = step.findings.iter_mut().map(|finding| &mut finding.hint);
        hints
            .chain(report.error.as_mut().map(|error| &mut error.hint))
            .for_each(|hint| hint.restrict(applies));
        step.findings.sort_by_key(|finding| finding.severity);
        let codes: Vec<&str> = step
            .findings
            .iter()
            .map(|finding| finding.code.word())
            .collect();
        let error = report.error.as_ref().map(|error| error.code.word());
        tracing::info!(
            step = step.name.title(),
            outcome = ?report.outcome,
            findings = ?codes,
            error,
            "ended a step"
        );
        report.findings = report
            .steps
            .iter()
            .flat_map(|step| step.findings.clone())
            .collect();
    }

    /// The load's outcome stands whatever Slack does, so a failure here is only a warning.
    async fn notify(&mut self, index: usize, job: &Job) {
        let Some(lines) = notice::lines(&self.report).filter(|_| !self.is_in_digest) else {
            return;
        };
        if let Some(delivery) = notice::send(&self.context, lines, job).await {
            delivery.enter_in(&mut self.report, index);
        }
    }

    async fn inspect(&mut self, job: &Job) -> Result<()> {
        self.report = LoadReport::new(
            self.request.table.to_string(),
            self.context.settings.env.clone(),
        );
        self.context = self
            .context
            .reading_like(self.request.assignments.clone())?;
        let Self {
            context,
            request,
            report,
            shared_snapshot,
            ..
        } = self;
        let spec = context.settings.schemas.of(&request.table);
        report.schema_file = spec
            .ok()
            .flatten()
            .map(|spec| spec.file)
            .filter(|file| file != "--set");
        // With nobody to read the plan, there is no reason to read the files for it.
        if context.settings.read_only && request.run == RunMode::Unattended {
            return Err(read_only());
        }

        let preparing = Preparing {
            context,
            request,
            report,
            job,
        };
        let prepared = match &request.operation {
            Operation::Load(load) => {
                Some(Box::pin(plain::prepare(preparing, load, shared_snapshot.as_ref())).await?)
            }
            Operation::Replay { search, policies } => {
                Some(Box::pin(replay::prepare(preparing, search, *policies)).await?)
            }
            Operation::Diff(load) => {
                Some(Box::pin(compare::prepare(preparing, load, LoadKind::Diff, false)).await?)
            }
            Operation::Repair { load, delete_extra } => Some(
                Box::pin(compare::prepare(
                    preparing,
                    load,
                    LoadKind::Repair,
                    *delete_extra,
                ))
                .await?,
            ),
            Operation::Baseline { locations, until } => {
                Some(Box::pin(baseline::prepare(preparing, locations, *until)).await?)
            }
            Operation::Undo { load } => Box::pin(undo::prepare(preparing, load)).await?,
            Operation::Retry(retry) => Box::pin(retry::prepare(preparing, retry)).await?,
            Operation::Restore { load, key, reload } => {
                Box::pin(restore::prepare(preparing, load, key, *reload)).await?
            }
        };
        self.plan = match prepared {
            Some(prepared) => {
                Box::pin(inspect::inspect(context, request, prepared, report, job)).await?
            }
            None => None,
        };
        if self.plan.is_none() {
            self.report.outcome = Outcome::NothingToDo;
        }
        Ok(())
    }
}
