//! Preparing a retry: its files are those that the load set rows aside from, and only those rows
//! go in. Or else a person dismisses them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::turns::Turn;
use super::{Preparing, earlier};
use crate::context::{Context, Job};
use crate::model::checks::ids::IdRange;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::guards::columns;
use crate::model::load::ledger::{DecidedRange, LoadRecord, LoadedObject};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{BadRecords, Delete, LoadKind, Measure, Mode, Overflow, Write};
use crate::model::load::rejects::{DISMISSED, RejectedRows, RetriedRows};
use crate::model::load::rules::{ColumnOverflow, Policies, Rules};
use crate::model::source::location::Location;
use crate::model::source::snapshot::{RowFilter, Source};
use crate::model::text::{flag_values, plural, some_of};
use crate::ops::gap_decisions;
use crate::ops::tables::{Description, describe_in};
use crate::pipeline::execute::rejects;
use crate::pipeline::inspect::Prepared;
use crate::pipeline::plan::Following;
use crate::pipeline::report::LoadReport;
use crate::pipeline::request::RetryOperation;
use crate::pipeline::request::{LoadRequest, Operation};
use crate::source::snapshot::{Destination, Snapshot};
use crate::warehouse::{Purpose, Session};

/// A load, and its retries, each of which took up what the one before it had set aside.
struct Attempts {
    first: LoadRecord,
    last: LoadRecord,
}

async fn attempts(context: &Context, session: &Session, id: &LoadId) -> Result<Attempts> {
    let mut last = earlier::committed(context, session, id).await?;
    let mut first = last.clone();
    while let Some(earlier) = first
        .follows
        .as_ref()
        .filter(|_| first.mode == LoadKind::Retry.word())
    {
        first = earlier::committed(context, session, &earlier.parse()?).await?;
    }
    while let Some(later) = &last.retried_by {
        last = earlier::committed(context, session, &later.parse()?).await?;
    }
    Ok(Attempts { first, last })
}

impl Attempts {
    fn why_needless(&self, id: &LoadId) -> Option<String> {
        match (&self.first.undone_by, &self.last) {
            (Some(undo), _) => Some(format!(
                "Load {} has been undone by {undo}",
                self.first.load_id
            )),
            (_, last) if last.can_be_retried() => None,
            (_, last) if last.load_id != id.to_string() => Some(format!(
                "The rejected rows of load {id} were loaded by {}",
                last.load_id
            )),
            (_, last) if last.undone_by.is_some() => Some(format!("Load {id} has been undone")),
            _ => Some(format!("Load {id} rejected no row")),
        }
    }

    /// The first load's key and policies, on today's table and schema file.
    fn rules(
        &self,
        described: &Description,
        retry: &RetryOperation,
        own_key: &[String],
        later: &[LoadRecord],
    ) -> Result<Rules> {
        let Description { table, spec, .. } = described;
        let flag = |name: &str| flag_values(&self.first.command, name);
        let policies = Policies {
            overflow: retry.overflow.or(flag("--overflow")
                .pop()
                .and_then(|word| Overflow::from_word(&word))),
            bad_records: retry.bad_records.or(flag("--bad-records")
                .pop()
                .and_then(|word| BadRecords::from_word(&word))),
            max_rejects: None,
        };
        // A replay may have put some of the rows in, and its key tells which.
        let replays = later
            .iter()
            .filter(|load| load.mode == LoadKind::Replay.word());
        let mut keys = [own_key]
            .into_iter()
            .chain(replays.map(|load| load.key.as_slice()));
        let key = keys.find(|key| !key.is_empty()).unwrap_or_default();
        let mut rules = Rules::new(table.clone(), spec.as_ref(), LoadKind::Retry, key, policies)?;
        rules.max_rejects = None;
        if retry.overflow.is_none() {
            let overflows = flag("--column-overflow")
                .into_iter()
                .filter_map(|text| text.parse().ok());
            let overflows =
                overflows.filter(|own: &ColumnOverflow| table.position(&own.column).is_some());
            rules.set_overflows(&overflows.collect::<Vec<ColumnOverflow>>())?;
        }
        let is_of_merges = spec
            .as_ref()
            .is_some_and(|spec| spec.mode == Some(Mode::Merge));
        if self.first.mode == Mode::Merge.word() || (self.updates() && is_of_merges) {
            rules.merge_rows();
        }
        Ok(rules)
    }

    /// Whether a rejected row would have written over the stored one.
    fn updates(&self) -> bool {
        let first = &self.first;
        !first.key.is_empty()
            && [Mode::Merge.word(), LoadKind::Repair.word()].contains(&first.mode.as_str())
    }
}

/// From the ledger or, for a load that could not put them there, from its rejects file.
async fn rejected_rows(
    context: &Context,
    session: &Session,
    load: &LoadRecord,
) -> Result<Vec<RejectedRows>> {
    let mut files = context.ledger(session).rejects_of(&load.load_id).await?;
    if let Some(path) = load.rejects_file.as_ref().filter(|_| files.is_empty()) {
        files = rejects::rejected_rows(Path::new(path)).await?;
    }
    let listed: u64 = files.iter().map(|file| file.rows.count()).sum();
    if listed != load.rows.rejected {
        let message = format!(
            "load {} rejected {}, and its list has {listed}",
            load.load_id,
            plural(load.rows.rejected, "row")
        );
        return Err(Error::new(Code::RejectsFile, message)
            .hint("Repair the table from the load's files instead."));
    }
    Ok(files)
}

/// `None` if there is nothing to retry.
pub(super) async fn prepare(
    preparing: Preparing<'_>,
    retry: &RetryOperation,
) -> Result<Option<Prepared>> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    preparing.report.mode = Some(LoadKind::Retry);
    job.doing("Reading the ledger");
    let lock_timeout = request.lock_timeout;
    let session = context
        .connect(Purpose::Inspect { lock_timeout }, job)
        .await?;
    let attempts = attempts(context, &session, &retry.load).await?;
    if let Some(reason) = attempts.why_needless(&retry.load) {
        preparing.report.steps[0].results.push(reason);
        return Ok(None);
    }
    let context = &context.reading_like(attempts.first.assignments())?;
    let preparing = Preparing {
        context,
        ..preparing
    };
    let described = preparing.describe_table().await?;
    let name = described.table.name();
    let stale = |message: String| {
        Error::new(Code::StalePlan, message)
            .hint("Repair the table from the files that are there now.")
            .remedy(context.ask_diff(name))
    };
    if described.table.summary.id != attempts.last.table_id {
        return Err(stale(format!(
            "{name} has been created anew since load {}",
            retry.load
        )));
    }
    let later = earlier::since(context, &session, &attempts.first).await?;
    let key = earlier::key_of(context, &session, &attempts.first, &described.table).await?;
    let rules = attempts.rules(&described, retry, &key, &later)?;
    let rejected = rejected_rows(context, &session, &attempts.last).await?;
    let (superseded, objects) = files_of(context, &session, &attempts, &rules, &rejected).await?;
    drop(session);
    let report = preparing.report;
    if !superseded.is_empty() {
        report.steps[0].results.push(format!(
            "A later load has read again, or replaced, {}",
            some_of(superseded.iter().map(|object| &object.uri))
        ));
    }
    if objects.is_empty() {
        return Ok(None);
    }

    let source = Source::Recorded(objects.clone());
    let spec = described.spec.clone();
    let destination = Destination {
        table: &request.table,
        spec: spec.as_ref(),
        rules: Some(&rules),
    };
    let mut snapshot = source.snapshot(context, destination, job).await?;
    if let Some(lost) = objects
        .iter()
        .find(|object| snapshot.position(&Location::local(&object.uri)).is_none())
    {
        return Err(stale(format!(
            "{} has been replaced or deleted since it was loaded",
            lost.uri
        )));
    }
    let mut findings: Vec<Finding> = described.drift.iter().map(columns::schema_drift).collect();
    let turn = Turn::of(&attempts.first, &later, &rules);
    findings.extend(turn.after_repair(context));
    if attempts.updates() {
        findings.extend(turn.overtaken(context, &described, &rejected, job).await?);
    }
    let corrected = choose_rows(&mut snapshot, rejected, retry);
    report.sources = Vec::from_iter(
        Location::common_folder(snapshot.objects().map(|object| &object.location))
            .map(|folder| folder.to_string()),
    );
    findings.extend((!corrected.is_empty()).then(|| {
        Finding::note(
            Code::AsRead,
            format!(
                "a corrected value of {} takes the place of the file's; the file stays as it is",
                some_of(&corrected)
            ),
        )
    }));

    let follows = Following {
        later_loads: later
            .iter()
            .filter(|load| load.ordinal > attempts.last.ordinal)
            .count(),
        may_overwrite: turn.may_overwrite().filter(|_| attempts.updates()),
        load: attempts.last.clone(),
        corrected,
    };
    Ok(Some(Prepared {
        id: report.begin(context, request, &rules),
        write: if attempts.updates() {
            Write::UpdateAndInsert
        } else {
            Mode::Append.write(!rules.key.is_empty())
        },
        rules,
        source,
        snapshot,
        opener: context.opener(spec.as_ref()),
        spec,
        delete: Delete::Nothing,
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: None,
        follows: Some(follows),
        findings,
    }))
}

/// A retry's files and rules, under which whatever does not fit is set aside and nothing refuses.
pub async fn rejecting_again(
    context: &Context,
    load: &LoadRecord,
    job: &Job,
) -> Result<Option<Prepared>> {
    let retry = RetryOperation {
        bad_records: Some(BadRecords::Reject),
        ..RetryOperation::of(load.load_id.parse()?)
    };
    let request = &LoadRequest::new(load.table.parse()?, Operation::Retry(retry.clone()));
    let report = &mut LoadReport::new(load.table.clone(), None);
    let mut prepared = prepare(
        Preparing {
            context,
            request,
            report,
            job,
        },
        &retry,
    )
    .await?;
    for rule in prepared
        .iter_mut()
        .flat_map(|prepared| &mut prepared.rules.columns)
    {
        rule.overflow = Overflow::Reject;
    }
    Ok(prepared)
}

/// The files with rejected rows: those that a later load answers for, and the others.
async fn files_of(
    context: &Context,
    session: &Session,
    attempts: &Attempts,
    rules: &Rules,
    rejected: &[RejectedRows],
) -> Result<(Vec<LoadedObject>, Vec<LoadedObject>)> {
    let uris: BTreeSet<&str> = rejected.iter().map(|file| file.uri.as_str()).collect();
    let recorded = context
        .ledger(session)
        .objects_of(&[&attempts.last.load_id])
        .await?;
    let history = context.load_history(session, rules, None).await?;
    let objects = recorded
        .into_iter()
        .map(|(_, object)| object)
        .filter(|object| uris.contains(object.uri.as_str()));
    Ok(objects.partition(|object| history.supersedes(attempts.first.ordinal, object)))
}

/// Gives each file its filter. Returns the columns in which a value is corrected.
fn choose_rows(
    snapshot: &mut Snapshot,
    rejected: Vec<RejectedRows>,
    retry: &RetryOperation,
) -> Vec<String> {
    let mut corrected = BTreeSet::new();
    for rejected in rejected {
        let Some(at) = snapshot.position(&Location::local(&rejected.uri)) else {
            continue;
        };
        let mut corrections = retry.corrections.clone();
        corrections.retain(|it| it.uri == rejected.uri && rejected.rows.contains(it.row));
        corrected.extend(corrections.iter().map(|it| it.column.clone()));
        snapshot.files[at].rows = RowFilter::Retried(Arc::new(RetriedRows {
            rejected,
            corrections,
        }));
    }
    corrected.into_iter().collect()
}

/// Records why a load's rejected rows need no retry, and says what was done.
pub async fn dismiss(context: &Context, id: &LoadId, reason: &str, job: &Job) -> Result<String> {
    let reason = gap_decisions::checked_reason(context, Some(reason))?;
    let session = context.connect(Purpose::Read, job).await?;
    let attempts = attempts(context, &session, id).await?;
    if let Some(reason) = attempts.why_needless(id) {
        return Ok(format!("{reason}."));
    }
    let load = attempts.last;
    let table = describe_in(context, &session, &load.table.parse()?)
        .await?
        .table;
    let whole_load = DecidedRange {
        stream: load.load_id,
        ids: IdRange { first: 0, last: 0 },
        reason: reason.map(str::to_owned),
    };
    gap_decisions::record(context, &table, DISMISSED.into(), vec![whole_load], job).await?;
    Ok(format!(
        "Dismissed {}. They can still be retried.",
        plural(load.rows.rejected, "rejected row")
    ))
}
