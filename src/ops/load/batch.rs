//! Several unattended loads: every table, or one table in several environments. Each stands alone.

use jiff::civil::Date;
use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::RunMode;
use super::plain::SharedSnapshot;
use super::recorder::Recorder;
use super::{Load, LoadReport, LoadRequest, Operation, Outcome};
use crate::context::{Context, Event, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::LoadKind;
use crate::model::load::mode::Mode;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::source::selection::Days;
use crate::source::snapshot::no_pattern;

/// One table's load, or why its schema file gives none.
pub type PlannedLoad = std::result::Result<LoadRequest, (String, Error)>;

/// Several loads that the console confirms at once.
#[derive(Debug, Clone)]
pub enum Batch {
    /// Each of the request's days, as a load of its own.
    Days(Box<LoadRequest>),
    /// A baseline of every table, up to this day.
    Baselines(Date),
}

impl Batch {
    pub async fn run(
        self,
        context: &Context,
        run_mode: RunMode,
        job: &Job,
        on_end: impl Fn(&LoadReport) + Sync,
    ) -> Result<()> {
        let confirmed = |request| LoadRequest {
            run: run_mode,
            is_confirmed: true,
            ..request
        };
        let rounds = match self {
            Self::Days(request) => day_by_day(context, vec![Ok(confirmed(*request))])?,
            Self::Baselines(until) => vec![every_table(context, |table| {
                confirmed(LoadRequest::new(
                    table,
                    Operation::Baseline {
                        locations: Vec::new(),
                        until,
                    },
                ))
            })?],
        };
        run(
            std::slice::from_ref(context),
            rounds,
            NonZero::<usize>::MIN,
            run_mode == RunMode::DryRun,
            job,
            on_end,
        )
        .await
        .map(drop)
    }
}

/// One for each schema file that gives a request, and for each that is broken.
fn each_schema_file(
    context: &Context,
    request_for: impl Fn(TableSpec) -> Option<LoadRequest>,
) -> Result<Vec<PlannedLoad>> {
    let planned = |(file, spec): (String, Result<TableSpec>)| {
        spec.map(&request_for)
            .map_err(|failure| (file, failure))
            .transpose()
    };
    Ok(context
        .settings
        .schemas
        .each()?
        .into_iter()
        .filter_map(planned)
        .collect())
}

/// One for each schema file that has a source. A table that is not `dated` is loaded whatever the
/// day.
pub fn every_table(
    context: &Context,
    request_for: impl Fn(TableRef) -> LoadRequest,
) -> Result<Vec<PlannedLoad>> {
    let planned = each_schema_file(context, |spec| {
        let mut request = request_for(spec.table);
        if let Some(files) = request.files_mut().filter(|_| spec.dated.is_none()) {
            files.days = None;
        }
        (spec.source.is_some() && spec.loaded_by.is_none()).then_some(request)
    })?;
    if planned.is_empty() {
        return Err(Error::new(
            Code::NoSource,
            "no schema file has a `source:` that dunnage loads, so there is nothing to load",
        )
        .hint("Write one with the ddl command, or run this where dunnage.yaml is."));
    }
    Ok(planned)
}

/// A replay for each schema file that has a source and a sequence.
pub fn every_sequence(
    context: &Context,
    request_for: impl Fn(TableRef) -> LoadRequest,
) -> Result<Vec<PlannedLoad>> {
    let planned = each_schema_file(context, |spec| {
        (spec.source.is_some() && spec.sequence.is_some()).then(|| request_for(spec.table))
    })?;
    if planned.is_empty() {
        return Err(Error::new(
            Code::NoSource,
            "no schema file has both a `source:` and a `sequence:`, so there is nothing to replay",
        )
        .hint("State them, or run this where dunnage.yaml is."));
    }
    Ok(planned)
}

/// A round for each day, in order. Days that share one folder, as a month's may, are one load.
pub fn day_by_day(context: &Context, planned: Vec<PlannedLoad>) -> Result<Vec<Vec<PlannedLoad>>> {
    let mut rounds: BTreeMap<Option<Date>, Vec<PlannedLoad>> = BTreeMap::new();
    for mut load in planned {
        let days = load
            .as_mut()
            .ok()
            .and_then(|request| request.files_mut()?.days);
        let (Ok(request), Some(days)) = (&load, days) else {
            rounds.entry(None).or_default().push(load);
            continue;
        };
        let pattern = context
            .settings
            .schemas
            .of(&request.table)?
            .and_then(|spec| spec.dated)
            .ok_or_else(no_pattern)?;
        let mut last_paths = BTreeSet::new();
        for day in days.each() {
            let paths = Days::one(day).paths(&pattern)?;
            if paths != std::mem::replace(&mut last_paths, paths.clone()) {
                rounds
                    .entry(Some(day))
                    .or_default()
                    .push(Ok(request.for_day(day)));
            }
        }
    }
    Ok(rounds.into_values().collect())
}

/// For each table whose rows depend on the order of its days, what to do about a day that was
/// passed by.
pub fn out_of_order(reports: &[LoadReport]) -> Vec<String> {
    let mut warnings = BTreeMap::new();
    for (at, failed) in reports
        .iter()
        .enumerate()
        .filter(|(_, report)| report.error.is_some())
    {
        let overtakes = |later: &&LoadReport| {
            later.table == failed.table
                && later.outcome == Outcome::Committed
                && later.mode == Some(LoadKind::Load(Mode::Merge))
        };
        let last = reports[at..]
            .iter()
            .rfind(overtakes)
            .and_then(|later| later.day);
        if let Some((first, last)) = failed.day.zip(last) {
            warnings.entry(&failed.table).or_insert(format!(
                "{}: once {first} is mended, merge {first}..{last} again, or its older rows \
                 may stay",
                failed.table
            ));
        }
    }
    warnings.into_values().collect()
}

/// Runs round after round, and shows `on_end` each report. They are returned in the order of the
/// loads, and within each, of the environments.
pub async fn run(
    contexts: &[Context],
    rounds: Vec<Vec<PlannedLoad>>,
    at_once: NonZero<usize>,
    is_dry_run: bool,
    job: &Job,
    on_end: impl Fn(&LoadReport) + Sync,
) -> Result<Vec<LoadReport>> {
    let mut reports = Vec::new();
    for planned in rounds {
        // Days that were never begun are no failures to put on record.
        if job.cancel.is_cancelled()
            && reports.iter().any(|report: &LoadReport| {
                report
                    .error
                    .as_ref()
                    .is_some_and(|error| error.code == Code::Interrupted)
            })
        {
            break;
        }
        reports.extend(round(contexts, planned, at_once, is_dry_run, job, &on_end).await?);
    }
    for (nth, context) in contexts.iter().enumerate().filter(|_| !is_dry_run) {
        let own = reports
            .iter_mut()
            .skip(nth)
            .step_by(contexts.len())
            .collect();
        // If a scheduler's signal stopped the run, that is news too.
        super::digest::send(context, own, &job.afresh()).await;
    }
    Ok(reports)
}

async fn round(
    contexts: &[Context],
    planned: Vec<PlannedLoad>,
    at_once: NonZero<usize>,
    is_dry_run: bool,
    job: &Job,
    on_end: &(impl Fn(&LoadReport) + Sync),
) -> Result<Vec<LoadReport>> {
    let mut loads = Vec::new();
    for planned_load in planned {
        let shared: Option<SharedSnapshot> = (contexts.len() > 1).then(Arc::default);
        loads.extend(
            contexts
                .iter()
                .map(|context| (context.clone(), planned_load.clone(), shared.clone())),
        );
    }
    let running = stream::iter(loads.into_iter().enumerate()).map(
        |(nth, (context, planned_load, shared))| {
            let report = tokio::spawn(one(context, planned_load, shared, is_dry_run, job.clone()));
            async move {
                report
                    .await
                    .inspect(on_end)
                    .map(|report| (nth, report))
                    .map_err(Error::internal)
            }
        },
    );
    let finished: Vec<Result<(usize, LoadReport)>> =
        running.buffer_unordered(at_once.get()).collect().await;
    let mut reports: Vec<(usize, LoadReport)> = finished.into_iter().collect::<Result<_>>()?;
    reports.sort_by_key(|(nth, _)| *nth);
    Ok(reports.into_iter().map(|(_, report)| report).collect())
}

async fn one(
    context: Context,
    planned_load: PlannedLoad,
    shared_snapshot: Option<SharedSnapshot>,
    is_dry_run: bool,
    whole: Job,
) -> LoadReport {
    let env = context.settings.env.clone();
    let request = match planned_load {
        Ok(request) if !whole.cancel.is_cancelled() => request,
        never_begun => {
            let mut report = match &never_begun {
                Ok(request) => stopped(request.table.to_string(), env, Error::interrupted()),
                Err((file, failure)) => stopped(file.clone(), env, failure.clone()),
            };
            if !is_dry_run {
                let request = never_begun.as_ref().ok();
                Recorder::new()
                    .finish(&context, request, &mut report, &whole)
                    .await;
            }
            return report;
        }
    };
    let day = request.day;
    let label = format!(
        "{}{}{}",
        request.table,
        day.map(|day| format!(" {day}")).unwrap_or_default(),
        env.map(|env| format!(" ({env})")).unwrap_or_default()
    );

    let job = Job::new(whole.cancel.clone(), move |event| {
        whole.tell(match event {
            Event::Progress(progress) => Event::Doing(format!("{label}: {}", progress.activity)),
            Event::Doing(activity) => Event::Doing(format!("{label}: {activity}")),
            Event::Notice(notice) => Event::Notice(format!("{label}: {notice}")),
            Event::Publishing(id) => Event::Notice(format!("{label}: Publishing load {id}")),
        })
    });
    let mut load = Load {
        shared_snapshot,
        is_in_digest: true,
        ..Load::new(context, request)
    };
    while load.advance(&job).await.is_some() && load.report().error.is_none() && !is_dry_run {}
    LoadReport {
        day,
        ..load.report().clone()
    }
}

fn stopped(table: String, env: Option<String>, error: Error) -> LoadReport {
    LoadReport {
        outcome: Outcome::RolledBack,
        error: Some(error),
        ..LoadReport::new(table, env)
    }
}
