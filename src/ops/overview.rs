//! What is wrong this morning, for each table that has a schema file. It only reads, and not much.

use super::failed_copies::{self, FailedCopy};
use super::gaps::{Scan, Search};
use super::profile::{Limits, Subject, measure};
use super::tables::{Description, describe_in};
use super::{Context, Job, gaps};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::finding::Severity;
use crate::model::gaps::Status;
use crate::model::ledger::Standing;
use crate::model::location::Location;
use crate::model::mode::Mode;
use crate::model::names::TableRef;
use crate::model::object::{Object, Totals};
use crate::model::selection::Selection;
use crate::model::text::{count, plural, size, some_of};
use crate::warehouse::{Purpose, Session, catalog};

/// The overview runs unasked, against production, so it leaves anything larger to a key press.
const MOST_BYTES_MEASURED: u64 = 256 << 20;
const MOST_FILES_MEASURED: usize = 200;
const MOST_IDS_SCANNED: u64 = 5_000_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trouble {
    pub severity: Severity,
    pub sentence: String,
    pub detail: String,
    pub fix: Option<Fix>,
}

/// Where to go about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fix {
    Load {
        table: TableRef,
        /// The folder that holds all the files that have not been loaded.
        waiting: Location,
        /// What to load in place of the schema file's whole source.
        source: Option<Location>,
    },
    /// A source's lengths against a table.
    Lengths {
        source: Location,
        table: TableRef,
    },
    Gaps(TableRef),
    Drift(TableRef),
}

fn unchecked(subject: &str, failure: &Error, fix: Option<Fix>) -> Trouble {
    Trouble {
        severity: Severity::Refusal,
        sentence: format!("{subject} could not be checked"),
        detail: failure.message.clone(),
        fix,
    }
}

/// Returns the number of schema files.
pub async fn survey(context: &Context, job: &Job, found: impl Fn(Trouble) + Sync) -> Result<usize> {
    let specs = context.settings.schemas.all()?;
    if specs.is_empty() && context.endpoint().is_err() {
        return Ok(0);
    }
    let session = context.connect(Purpose::Read, job).await?;
    failed_copies(&session).await?.into_iter().for_each(&found);
    for spec in &specs {
        match spec {
            Err(failure) => found(unchecked("A schema file", failure, None)),
            Ok(spec) => match survey_table(context, &session, &spec.table, job, &found).await {
                Err(failure) if failure.kind == ErrorKind::Interrupted => return Err(failure),
                Err(failure) => {
                    found(unchecked(&spec.table.to_string(), &failure, Some(Fix::Drift(spec.table.clone()))))
                }
                Ok(()) => {}
            },
        }
    }
    Ok(specs.len())
}

/// The latest failure for each table, since a job that retries fails many times alike.
async fn failed_copies(session: &Session) -> Result<Vec<Trouble>> {
    let Some(mut failures) = failed_copies::recent(session).await? else { return Ok(Vec::new()) };
    let mut tables = std::collections::HashSet::new();
    failures.list.retain(|copy| tables.insert(copy.table.clone()));
    let trouble = |copy: &FailedCopy| Trouble {
        severity: Severity::Refusal,
        sentence: format!("A COPY into {} failed at {}", copy.table, copy.started_at),
        detail: copy.error.sentence(),
        fix: copy.data().zip(copy.table.parse().ok()).map(|(source, table)| Fix::Lengths { source, table }),
    };
    let caveat = |detail: String| Trouble {
        severity: Severity::Note,
        sentence: "There may be failed COPYs that are not shown".into(),
        detail,
        fix: None,
    };
    Ok(failures.list.iter().map(trouble).chain(failures.caveat.map(caveat)).collect())
}

async fn survey_table(
    context: &Context,
    session: &Session,
    named: &TableRef,
    job: &Job,
    found: &(impl Fn(Trouble) + Sync),
) -> Result<()> {
    job.doing(format!("Checking {named}"));
    let described = describe_in(context, session, named).await?;
    let Some(spec) = &described.spec else { return Ok(()) };
    let table = TableRef::from(described.table.name());
    if let Some(worst) = described.drift.iter().min_by_key(|drift| drift.severity) {
        let sentence = format!("{table} has {} from its schema file", plural(described.drift.len(), "difference"));
        found(Trouble {
            severity: worst.severity,
            sentence,
            detail: worst.message.clone(),
            fix: Some(Fix::Drift(table.clone())),
        });
    }
    if spec.sequence.is_some() {
        missing_ids(context, &described, job).await?.into_iter().for_each(found);
    }
    if let Some(source) = &spec.source {
        waiting_files(context, session, &described, source, job).await?.into_iter().for_each(found);
    }
    Ok(())
}

async fn missing_ids(context: &Context, described: &Description, job: &Job) -> Result<Option<Trouble>> {
    let table = described.table.name();
    let fix = Some(Fix::Gaps(table.into()));
    if described.table.summary.estimated_rows.unwrap_or(0) > MOST_IDS_SCANNED {
        let sentence = format!("{table} was not checked for missing IDs");
        return Ok(Some(Trouble {
            severity: Severity::Note,
            sentence,
            detail: "It is too large to scan unasked.".into(),
            fix,
        }));
    }
    let gaps =
        gaps::survey(context, described, &Search { scan: Scan::Nothing, ..Search::default() }, job, drop).await?.gaps;
    let open: Vec<String> = gaps.with(Status::Unchecked).map(|gap| gap.ids.describe()).collect();
    Ok((gaps.open_ids() > 0).then(|| Trouble {
        severity: Severity::Warning,
        sentence: format!("{table} lacks {}, in {}", plural(gaps.open_ids(), "ID"), plural(open.len(), "range")),
        detail: some_of(open),
        fix,
    }))
}

/// The newest objects that can be read without being asked to.
fn affordable(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| std::cmp::Reverse(object.modified));
    let mut budget = MOST_BYTES_MEASURED;
    objects.retain(|object| budget.checked_sub(object.size).map(|left| budget = left).is_some());
    objects.truncate(MOST_FILES_MEASURED);
    objects
}

/// The files that the ledger has not seen, and whether their text fits.
async fn waiting_files(
    context: &Context,
    session: &Session,
    described: &Description,
    source: &str,
    job: &Job,
) -> Result<Option<Trouble>> {
    let (table, name) = (&described.table, described.table.name());
    let mut waiting = context.gather(&[context.resolve(source, job).await?], &Selection::default(), job).await?.objects;
    let (memory, is_empty) =
        (context.ledger(session).recall(table, &waiting).await?, catalog::is_empty(session, name).await?);
    waiting.retain(|object| !matches!(memory.standing(object, is_empty), Standing::Seen | Standing::Replayed));
    let Some(folder) = Location::common_folder(waiting.iter().map(|object| &object.location)) else { return Ok(None) };
    let files = format!("{} ({})", plural(waiting.len(), "file"), size(Totals::of(&waiting).bytes));
    let examples = some_of(waiting.iter().map(|object| object.location.name()));

    let subject = Subject {
        source: folder.clone(),
        opener: context.opener(described.spec.as_ref()),
        files_listed: waiting.len(),
        objects: affordable(waiting),
        limits: Some(Limits::of(table)),
    };
    let profile = measure(subject, job, |_| {}).await?;
    let measured = if profile.files < profile.files_listed {
        format!("; {} measured", count(profile.files))
    } else {
        String::new()
    };
    let too_long: u64 = profile.columns.iter().map(|column| column.over(table.unit)).sum();
    let worst = profile.columns.iter().max_by_key(|column| column.over(table.unit)).filter(|_| too_long > 0);
    let (severity, sentence, detail) =
        match worst.and_then(|column| Some((column, column.text.as_ref()?, table.position(&column.name)?))) {
            Some((column, text, index)) => (
                Severity::Refusal,
                format!(
                    "{name}: {} has {} for a {}",
                    column.name,
                    plural(text.by(table.unit).max(), table.unit.noun()),
                    table.columns[index].ty
                ),
                format!("{} too long, in {files} waiting to be loaded{measured}", plural(too_long, "value")),
            ),
            None => (Severity::Warning, format!("{name} has {files} waiting to be loaded"), examples + &measured),
        };
    // A merge would read every file again, and needs only the waiting ones. A replace needs them all,
    // and an append finds them by itself.
    let source = (described.spec.as_ref().and_then(|spec| spec.mode) == Some(Mode::Merge)).then(|| folder.clone());
    Ok(Some(Trouble {
        severity,
        sentence,
        detail,
        fix: Some(Fix::Load { table: name.into(), waiting: folder, source }),
    }))
}
