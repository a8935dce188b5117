//! What is wrong this morning, for each table that has a schema file. It only reads, and not much.

use super::check::calendar;
use super::check::freshness::Freshness;
use super::columns::plain_rules;
use super::failed_copies::{self, FailedCopy};
use super::gaps::{self, SearchOutcome};
use super::profile::{Limits, ProfileInput, measure};
use super::restorable;
use super::tables::{Description, describe_in};
use crate::context::{Context, Job};
use crate::model::checks::gaps::{Presence, Status};
use crate::model::checks::search::Search;
use crate::model::error::{Code, Error, ErrorKind, Fix, Result, Severity};
use crate::model::load::ledger::{FileState, LoadFilter};
use crate::model::load::mode::Mode;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, Totals, locations};
use crate::model::source::selection::Selection;
use crate::model::text::{count, plural, size, some_of};
use crate::pipeline::unsettled;
use crate::warehouse::{Purpose, Session, catalog};

/// The overview runs unasked, against production, so it leaves anything larger to a key press.
const MAX_BYTES_MEASURED: u64 = 256 << 20;
const MAX_FILES_MEASURED: usize = 200;
const MAX_IDS_SCANNED: u64 = 5_000_000;

/// One thing that is wrong with a table, and where to go about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub severity: Severity,
    pub sentence: String,
    pub detail: String,
    pub fix: Option<Fix>,
}

fn unchecked(subject: &str, failure: &Error, fix: Option<Fix>) -> Issue {
    Issue {
        severity: Severity::Refusal,
        sentence: format!("{subject} could not be checked"),
        detail: failure.message.clone(),
        fix,
    }
}

/// Returns the number of schema files.
pub async fn find_issues(
    context: &Context,
    job: &Job,
    found: impl Fn(Issue) + Sync,
) -> Result<usize> {
    let specs = context.settings.schemas.all()?;
    if specs.is_empty() && context.endpoint().is_err() {
        return Ok(0);
    }
    let session = context.connect(Purpose::Read, job).await?;
    unsettled_loads(context, &session)
        .await?
        .into_iter()
        .for_each(&found);
    failed_copies(&session).await?.into_iter().for_each(&found);
    for spec in &specs {
        match spec {
            Err(failure) => found(unchecked("A schema file", failure, None)),
            Ok(spec) => {
                match find_table_issues(context, &session, &spec.table, job, &found).await {
                    Err(failure) if failure.kind() == ErrorKind::Interrupted => {
                        return Err(failure);
                    }
                    Err(failure) if failure.code == Code::NoSuchTable && spec.source.is_some() => {
                        found(Issue {
                            severity: Severity::Warning,
                            sentence: format!(
                                "{} has a schema file, and does not exist",
                                spec.table
                            ),
                            detail: "A load can create it.".into(),
                            fix: Some(Fix::Create(spec.table.clone())),
                        })
                    }
                    Err(failure) => found(unchecked(
                        &spec.table.to_string(),
                        &failure,
                        Some(Fix::Drift(spec.table.clone())),
                    )),
                    Ok(()) => {}
                }
            }
        }
    }
    restorable::issues(context, &session)
        .await?
        .into_iter()
        .for_each(&found);
    Ok(specs.len())
}

/// The latest failure for each table, since a job that retries fails many times alike.
async fn failed_copies(session: &Session) -> Result<Vec<Issue>> {
    let Some(mut failures) = failed_copies::recent(session).await? else {
        return Ok(Vec::new());
    };
    let mut tables = std::collections::HashSet::new();
    failures
        .list
        .retain(|copy| tables.insert(copy.table.clone()));
    let issue = |copy: &FailedCopy| Issue {
        severity: Severity::Refusal,
        sentence: format!("A COPY into {} failed at {}", copy.table, copy.started_at),
        detail: copy.error.sentence(),
        fix: copy
            .data()
            .zip(copy.table.parse().ok())
            .map(|(source, table)| Fix::Lengths { source, table }),
    };
    let caveat = |detail: String| Issue {
        severity: Severity::Note,
        sentence: "There may be failed COPYs that are not shown".into(),
        detail,
        fix: None,
    };
    Ok(failures
        .list
        .iter()
        .map(issue)
        .chain(failures.caveat.map(caveat))
        .collect())
}

pub(super) async fn find_table_issues(
    context: &Context,
    session: &Session,
    named: &TableRef,
    job: &Job,
    found: &(impl Fn(Issue) + Sync),
) -> Result<()> {
    job.doing(format!("Checking {named}"));
    let described = describe_in(context, session, named).await?;
    let Some(spec) = &described.spec else {
        return Ok(());
    };
    let table = TableRef::from(described.table.name());
    if let Some(worst) = described.drift.iter().min_by_key(|drift| drift.severity) {
        let sentence = format!(
            "{table} has {} from its schema file",
            plural(described.drift.len(), "difference")
        );
        found(Issue {
            severity: worst.severity,
            sentence,
            detail: worst.message.clone(),
            fix: Some(Fix::Drift(table.clone())),
        });
    }
    let waiting = match &spec.source {
        Some(source) if spec.loaded_by.is_none() => {
            waiting_files(context, session, &described, source, job).await
        }
        _ => Ok(None),
    };
    // A replay puts back only what is missing, so it is offered before a load of the same files.
    if spec.sequence.is_some() {
        missing_ids(context, &described, job)
            .await?
            .into_iter()
            .for_each(found);
    } else if let Some(loader) = &spec.loaded_by {
        found(Issue {
            severity: Severity::Note,
            sentence: format!("{table} was not checked for files that {loader} missed"),
            detail: "That needs a `sequence` in its schema file.".into(),
            fix: Some(Fix::Gaps(table.clone())),
        });
    }
    waiting.iter().flatten().cloned().for_each(found);
    let load = waiting
        .iter()
        .flatten()
        .find_map(|waiting| waiting.fix.clone());
    empty_or_stale(context, session, &described, load)
        .await?
        .into_iter()
        .for_each(found);
    waiting.map(drop)
}

async fn empty_or_stale(
    context: &Context,
    session: &Session,
    described: &Description,
    load: Option<Fix>,
) -> Result<Option<Issue>> {
    let table = &described.table;
    let name = table.name();
    let spec = described.spec.as_ref();
    let supply = match spec.and_then(|spec| spec.loaded_by.as_ref()) {
        Some(loader) => format!("It is loaded by {loader}."),
        None if load.is_some() => "Files are waiting to be loaded.".into(),
        None => "No file is known to be waiting for it.".into(),
    };
    let issue = |sentence: String, detail: String, fix: Fix| {
        Ok(Some(Issue {
            severity: Severity::Warning,
            sentence,
            detail,
            fix: Some(fix),
        }))
    };
    if catalog::is_empty(session, name).await? {
        return issue(
            format!("{name} is empty"),
            supply,
            load.unwrap_or(Fix::Drift(name.into())),
        );
    }
    let limit = spec.and_then(|spec| spec.complete.as_ref()?.fresh_within);
    let Some((limit, time)) = limit.zip(calendar::stated_time(described)?) else {
        return Ok(None);
    };
    let freshness = Freshness::measure(context, session, table, &time).await?;
    match (freshness.is_within(limit), freshness.future_sentence()) {
        (false, future) => {
            let detail = future.map_or(supply, |future| format!("It has {future}."));
            issue(
                format!("{name} is stale: {}", freshness.age_sentence(limit)),
                detail,
                load.unwrap_or(Fix::Calendar(name.into())),
            )
        }
        (true, Some(future)) => issue(
            format!("{name} has {future}"),
            "They do not count for its freshness.".into(),
            Fix::Calendar(name.into()),
        ),
        (true, None) => Ok(None),
    }
}

/// Only the ledger is asked. To be sure of a rollback can take the table's lock, which waits for a
/// key press.
async fn unsettled_loads(context: &Context, session: &Session) -> Result<Vec<Issue>> {
    let mut issues = Vec::new();
    for (id, table) in unsettled::list(context).await {
        let (severity, sentence, detail) = match context
            .ledger(session)
            .loads(LoadFilter::Only(&id), 1)
            .await?
            .pop()
        {
            Some(_) => (
                Severity::Note,
                format!("A load into {table} was cut off, and did commit"),
                "is in the ledger",
            ),
            None => (
                Severity::Refusal,
                format!("The outcome of a load into {table} is not known"),
                "began to publish, and has not said how it went",
            ),
        };
        issues.push(Issue {
            severity,
            sentence,
            detail: format!("Load {id} {detail}."),
            fix: Some(Fix::Outcome(id)),
        });
    }
    Ok(issues)
}

/// The same search as the Gaps tab's, so that both give one count.
async fn missing_ids(context: &Context, described: &Description, job: &Job) -> Result<Vec<Issue>> {
    let table = described.table.name();
    let issue = |severity: Severity, sentence: String, detail: String| Issue {
        severity,
        sentence,
        detail,
        fix: Some(Fix::Gaps(table.into())),
    };
    if described.table.summary.estimated_rows.unwrap_or(0) > MAX_IDS_SCANNED {
        let sentence = format!("{table} was not checked for missing IDs");
        return Ok(vec![issue(
            Severity::Note,
            sentence,
            "It is too large to scan unasked.".into(),
        )]);
    }
    let SearchOutcome { gaps, presence, .. } =
        gaps::run_search(context, described, &Search::default(), job, None).await?;
    let mut issues = Vec::new();
    let open = || {
        gaps.ranges
            .iter()
            .filter(|gap| gap.status != Status::Accepted)
    };
    if gaps.open_ids() > 0 {
        let sentence = format!(
            "{table} lacks {}, in {}",
            plural(gaps.open_ids(), "ID"),
            plural(open().count(), "range")
        );
        let mut detail = some_of(open().map(|gap| gap.ids.describe()));
        if let Some(loader) = described
            .spec
            .as_ref()
            .and_then(|spec| spec.loaded_by.as_ref())
            .filter(|_| gaps.replayable_ids > 0)
        {
            let holders: std::collections::BTreeSet<&Location> =
                open().flat_map(|gap| &gap.files).collect();
            let files = Presence::summary(
                holders
                    .into_iter()
                    .filter_map(|file| presence.get(file).copied()),
            );
            detail = format!("Files from {loader}: {files}. IDs {detail}");
        }
        issues.push(issue(Severity::Warning, sentence, detail));
    }
    if gaps.turned_up_ids > 0 {
        let sentence = format!(
            "{table}: {} turned up in a file",
            plural(gaps.turned_up_ids, "accepted ID")
        );
        issues.push(issue(
            Severity::Warning,
            sentence,
            some_of(gaps.turned_up().map(|gap| gap.ids.describe())),
        ));
    }
    if let Some(finding) = gaps.finding(&[Code::UnreadableFile, Code::NotSearched, Code::Source]) {
        let severity = if finding.code == Code::NotSearched {
            Severity::Note
        } else {
            Severity::Warning
        };
        let detail = finding.message.clone();
        issues.push(issue(
            severity,
            format!("{table} may lack rows of files that were not read"),
            detail,
        ));
    }
    Ok(issues)
}

/// The newest objects that can be read without being asked to.
fn affordable(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| std::cmp::Reverse(object.modified));
    let mut budget = MAX_BYTES_MEASURED;
    objects.retain(|object| {
        budget
            .checked_sub(object.size)
            .map(|left| budget = left)
            .is_some()
    });
    objects.truncate(MAX_FILES_MEASURED);
    objects
}

/// The files that the ledger has not seen, and whether their text fits.
async fn waiting_files(
    context: &Context,
    session: &Session,
    described: &Description,
    source: &str,
    job: &Job,
) -> Result<Option<Issue>> {
    let table = &described.table;
    let name = described.table.name();
    let selection = Selection::excluding(described.spec.as_ref(), &[]);
    let mut waiting = context
        .gather(&[context.resolve(source, job).await?], &selection, job)
        .await?
        .objects;
    let history = context
        .load_history(
            session,
            &plain_rules(described)?,
            Some(&locations(&waiting)),
        )
        .await?;
    let is_empty = catalog::is_empty(session, name).await?;
    waiting.retain(|object| {
        !matches!(
            history.state(object, is_empty),
            FileState::Seen | FileState::Replayed
        )
    });
    let Some(folder) = Location::common_folder(waiting.iter().map(|object| &object.location))
    else {
        return Ok(None);
    };
    let files = format!(
        "{} ({})",
        plural(waiting.len(), "file"),
        size(Totals::of(&waiting).bytes)
    );
    let examples = some_of(waiting.iter().map(|object| object.location.name()));

    let subject = ProfileInput {
        source: folder.clone(),
        opener: context.opener(described.spec.as_ref()),
        files_listed: waiting.len(),
        objects: affordable(waiting),
        limits: Some(Limits::of(table)),
    };
    let profile = measure(subject, job).await?;
    let measured = if profile.files < profile.files_listed {
        format!("; {} measured", count(profile.files))
    } else {
        String::new()
    };
    let too_long: u64 = profile
        .columns
        .iter()
        .map(|column| column.over(table.unit))
        .sum();
    let worst = profile
        .columns
        .iter()
        .max_by_key(|column| column.over(table.unit))
        .filter(|_| too_long > 0);
    let (severity, sentence, detail) = match worst
        .and_then(|column| Some((column, column.text.as_ref()?, table.position(&column.name)?)))
    {
        Some((column, text, index)) => (
            Severity::Refusal,
            format!(
                "{name}: {} has {} for a {}",
                column.name,
                plural(text.by(table.unit).max(), table.unit.noun()),
                table.columns[index].ty
            ),
            format!(
                "{} too long, in {files} waiting to be loaded{measured}",
                plural(too_long, "value")
            ),
        ),
        None => (
            Severity::Warning,
            format!("{name} has {files} waiting to be loaded"),
            examples + &measured,
        ),
    };
    // A merge would read every file again, and needs only the waiting ones. A replace needs them
    // all, and an append finds them by itself.
    let source = (described.spec.as_ref().and_then(|spec| spec.mode) == Some(Mode::Merge))
        .then(|| folder.clone());
    Ok(Some(Issue {
        severity,
        sentence,
        detail,
        fix: Some(Fix::Load {
            table: name.into(),
            waiting: folder,
            source,
        }),
    }))
}
