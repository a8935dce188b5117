//! Several unattended loads: every table, or one table in several environments. Each stands alone.

use std::num::NonZero;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::plain::SharedSnapshot;
use super::recorder::Recorder;
use super::{Load, LoadOperation, LoadReport, LoadRequest, Operation, Outcome};
use crate::context::{Context, Event, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::schema::names::TableRef;
use crate::model::source::snapshot::Source;

/// One table's load, or why its schema file gives none.
pub type PlannedLoad = std::result::Result<LoadRequest, (String, Error)>;

/// One for each schema file that has a source. A table that is not `dated` is loaded whatever the
/// day.
pub fn every_table(
    context: &Context,
    request_for: impl Fn(TableRef) -> LoadRequest,
) -> Result<Vec<PlannedLoad>> {
    let mut planned = Vec::new();
    for (file, spec) in context.settings.schemas.each()? {
        match spec {
            Ok(spec) if spec.source.is_none() || spec.loaded_by.is_some() => {}
            Ok(spec) => {
                let mut request = request_for(spec.table);
                if let Operation::Load(LoadOperation {
                    source: Source::Files(files),
                    ..
                }) = &mut request.operation
                    && spec.dated.is_none()
                {
                    files.days = None;
                }
                planned.push(Ok(request));
            }
            Err(failure) => planned.push(Err((file, failure))),
        }
    }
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
    let mut planned = Vec::new();
    for (file, spec) in context.settings.schemas.each()? {
        match spec {
            Ok(spec) if spec.source.is_none() || spec.sequence.is_none() => {}
            Ok(spec) => planned.push(Ok(request_for(spec.table))),
            Err(failure) => planned.push(Err((file, failure))),
        }
    }
    if planned.is_empty() {
        return Err(Error::new(
            Code::NoSource,
            "no schema file has both a `source:` and a `sequence:`, so there is nothing to replay",
        )
        .hint("State them, or run this where dunnage.yaml is."));
    }
    Ok(planned)
}

/// The reports are in the order of the tables, and within each, of the environments.
pub async fn run(
    contexts: &[Context],
    planned: Vec<PlannedLoad>,
    at_once: NonZero<usize>,
    is_dry_run: bool,
    job: &Job,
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
                    .map(|report| (nth, report))
                    .map_err(Error::internal)
            }
        },
    );
    let finished: Vec<Result<(usize, LoadReport)>> =
        running.buffer_unordered(at_once.get()).collect().await;
    let mut reports: Vec<(usize, LoadReport)> = finished.into_iter().collect::<Result<_>>()?;
    reports.sort_by_key(|(nth, _)| *nth);
    let mut reports: Vec<LoadReport> = reports.into_iter().map(|(_, report)| report).collect();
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
    let label = format!(
        "{}{}",
        request.table,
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
    load.report().clone()
}

fn stopped(table: String, env: Option<String>, error: Error) -> LoadReport {
    LoadReport {
        outcome: Outcome::RolledBack,
        error: Some(error),
        ..LoadReport::new(table, env)
    }
}
