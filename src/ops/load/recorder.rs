//! Putting one load's attempt on record, however it ends.

use jiff::Timestamp;

use super::{LoadReport, LoadRequest, Outcome, RunMode};
use crate::context::{Context, Event, Job, operator};
use crate::model::error::{Code, Error, Finding, Severity};
use crate::model::load::load_id::{LoadId, NameTag};
use crate::model::load::run::{Run, SharedFinding};
use crate::pipeline::local_runs::LocalRun;
use crate::pipeline::recording;

/// The state of one load's record.
pub struct Recorder {
    started_at: Timestamp,
    /// Stands in until the table has been found.
    own_id: LoadId,
    file: Option<LocalRun>,
    /// Whether the load as it stands now is on record.
    pub is_recorded: bool,
}

impl Recorder {
    pub fn new() -> Self {
        let started_at = Timestamp::now();
        Self {
            started_at,
            own_id: LoadId::new(started_at, 0, NameTag::random()),
            file: None,
            is_recorded: false,
        }
    }

    fn run(&self, context: &Context, request: Option<&LoadRequest>, report: &LoadReport) -> Run {
        Run {
            load_id: report.load_id.clone().unwrap_or(self.own_id.clone()),
            table: report.table.clone(),
            outcome: report.outcome,
            operation: request
                .map_or("load", |request| request.operation.verb())
                .into(),
            started_at: self.started_at,
            ended_at: Timestamp::now(),
            operator: operator(),
            findings: report.shared_findings(),
            error: report.shared_error(),
            command: report
                .command
                .clone()
                .or(request.map(|request| request.command(context, None))),
            request: request.map(LoadRequest::stored),
            commit: None,
            new_columns: report.shared_new_columns().cloned().collect(),
        }
    }

    /// Returns whether there is a file to keep it in.
    fn keep(&mut self, context: &Context, run: &Run) -> bool {
        self.file = self
            .file
            .take()
            .or_else(|| LocalRun::create(context, &self.own_id));
        self.file
            .as_ref()
            .inspect(|file| file.write(context, run))
            .is_some()
    }

    fn in_case_of_death(
        &mut self,
        context: &Context,
        request: &LoadRequest,
        report: &LoadReport,
        outcome: Outcome,
        error: Error,
    ) {
        let error = Some(SharedFinding::of(&Finding::from_error(
            Severity::Refusal,
            error,
        )));
        let run = Run {
            outcome,
            error,
            ..self.run(context, Some(request), report)
        };
        self.keep(context, &run);
    }

    /// Nobody would see an unattended load being killed, as for lack of memory.
    pub fn before_step(&mut self, context: &Context, request: &LoadRequest, report: &LoadReport) {
        self.is_recorded = false;
        if request.run == RunMode::Unattended
            && !context.settings.read_only
            && report.outcome != Outcome::Committed
        {
            let error = Error::new(Code::Interrupted, "its process was killed before Publish");
            self.in_case_of_death(context, request, report, Outcome::RolledBack, error);
        }
    }

    pub fn before_publish(
        &mut self,
        context: &Context,
        request: &LoadRequest,
        report: &LoadReport,
    ) {
        let error = Error::new(
            Code::OutcomeUnknown,
            "it began to publish, and has not said how it went",
        );
        self.in_case_of_death(context, request, report, Outcome::Unknown, error);
    }

    /// Records a load that has ended or stopped, and sends along what earlier ones could not.
    pub async fn finish(
        &mut self,
        context: &Context,
        request: Option<&LoadRequest>,
        report: &mut LoadReport,
        job: &Job,
    ) {
        let is_dry_run = request.is_some_and(|request| request.run == RunMode::DryRun);
        if self.is_recorded
            || is_dry_run
            || context.settings.read_only
            || report.outcome == Outcome::Planned
        {
            return;
        }
        self.is_recorded = true;
        let mut unkept = None;
        // A commit is on record by its own transaction, which does not tell of columns left out.
        if report.outcome == Outcome::Committed && report.shared_new_columns().next().is_none() {
            self.file.take().into_iter().for_each(LocalRun::remove);
        } else {
            let run = self.run(context, request, report);
            report.load_id = Some(run.load_id.clone());
            unkept = (!self.keep(context, &run)).then_some(run);
            self.file = None;
            // A step that is tried again needs a file of its own, since this one may stay.
            self.own_id = LoadId::new(Timestamp::now(), 0, NameTag::random());
        }
        let is_unreachable = report.error.as_ref().is_some_and(|error| {
            [
                Code::Connect,
                Code::Login,
                Code::Tls,
                Code::PasswordCommand,
                Code::OutcomeUnknown,
            ]
            .contains(&error.code)
        });
        if is_unreachable {
            return;
        }
        if let Err(failure) = recording::send(context, unkept.as_ref(), job).await {
            tracing::info!(error = failure.code.word(), "could not record a run");
            let is_news = matches!(
                failure.code,
                Code::PermissionDenied | Code::LedgerPermission
            );
            if is_news && report.outcome.is_failure() {
                job.tell(Event::Notice(
                    "This run is on record only on this machine. `dunnage doctor` says why.".into(),
                ));
            }
        }
    }
}
