//! Whether a load would work from here. It writes only temporary tables and, in the scratch area,
//! small objects that it removes. Its report holds no secret and none of the user's rows.

mod grants;
mod probing;
mod rehearsal;

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use serde::Serialize;

use crate::context::{Context, Job};
use crate::lake::{Depth, ListEntry};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, ErrorKind, Result};
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::selection::Selection;
use crate::sql::{self};
use crate::warehouse::{Purpose, Session};

/// How one of the doctor's checks ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// It could not be tried.
    Skipped,
    Failed,
}

/// One thing that the doctor tried, and how it went.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
}

/// The result of `doctor`, with the grants that are missing.
#[derive(Debug, Default, Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Check>,
    /// For an administrator to run.
    pub grants: Vec<String>,
}

impl Diagnosis {
    /// Only being interrupted stops the examination.
    fn note(&mut self, name: &'static str, outcome: Result<String>) -> Result<()> {
        self.checks.push(match outcome {
            Ok(message) => Check {
                name,
                status: Status::Ok,
                message,
                hint: None,
            },
            Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
            Err(failure) => Check {
                name,
                status: Status::Failed,
                message: failure.to_string(),
                hint: failure.hint.for_any_command(),
            },
        });
        Ok(())
    }

    fn skip(&mut self, name: &'static str, why: &str) {
        self.checks.push(Check {
            name,
            status: Status::Skipped,
            message: why.into(),
            hint: None,
        });
    }
}

pub async fn examine(context: &Context, job: &Job) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::default();
    let own_version = format!(
        "dunnage {} on {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS
    );
    diagnosis.note("version", Ok(own_version))?;
    let mut specs = Vec::new();
    for spec in context.settings.schemas.all()? {
        match spec {
            Ok(spec) => specs.push(spec),
            Err(failure) => diagnosis.note("schema-file", Err(failure))?,
        }
    }
    job.doing("Checking the lake");
    let buckets = lake(context, &specs, &mut diagnosis, job).await?;
    job.doing("Checking the warehouse");
    let session = match context.connect(Purpose::Experiment, job).await {
        Ok(session) => session,
        Err(failure) => {
            return diagnosis
                .note("warehouse", Err(failure))
                .map(|()| diagnosis);
        }
    };
    let endpoint = context.endpoint()?;
    let engine = session.sql().engine();
    diagnosis.note(
        "warehouse",
        Ok(format!(
            "{} answers at {}",
            engine.meaning(),
            endpoint.label()
        )),
    )?;
    diagnosis.note("version", Ok(session.version.clone()))?;
    if let Err(failure) = own_session(context, &session, job).await {
        // The probes need a session that lasts, and would leave their tables with the pool's other
        // clients.
        return diagnosis.note("pool", Err(failure)).map(|()| diagnosis);
    }
    grants::examine(context, &session, &specs, &mut diagnosis).await?;
    let mut scratch = None;
    if engine.reads_s3() {
        regions(context, buckets, endpoint.region(), &mut diagnosis, job).await?;
        scratch = Box::pin(probing::try_role(
            context,
            &session,
            &specs,
            &mut diagnosis,
            job,
        ))
        .await?;
    }
    if scratch.is_some() || !engine.reads_s3() {
        job.doing("Loading a temporary table");
        diagnosis.note(
            "load",
            Box::pin(rehearsal::merge(context, &session, job)).await,
        )?;
    } else {
        diagnosis.skip(
            "load",
            "A load in small, and the probes of COPY, need scratch that the cluster can read",
        );
    }
    Box::pin(probing::try_all(
        context,
        &session,
        scratch,
        &mut diagnosis,
        job,
    ))
    .await?;
    Ok(diagnosis)
}

/// A pool that lends a server's session for one transaction at a time gives the same one to two
/// clients, or different ones to one.
async fn own_session(context: &Context, session: &Session, job: &Job) -> Result<()> {
    let other = context.connect(Purpose::Read, job).await?;
    let process_now = session.fetch_one(&sql::greeting()).await?.process_id;
    if process_now == session.process && other.process != session.process {
        return Ok(());
    }
    Err(Error::new(Code::Pool, "a pool in transaction mode, such as PgBouncer, \
        stands before the warehouse").hint(
"Looking is safe, but a load's stage needs a session of its own. Connect directly, or to a pool \
 in session mode.",
))
}

/// Returns the buckets in use.
async fn lake(
    context: &Context,
    specs: &[TableSpec],
    diagnosis: &mut Diagnosis,
    job: &Job,
) -> Result<BTreeSet<Location>> {
    let sources: BTreeSet<&str> = specs
        .iter()
        .filter_map(|spec| spec.source.as_deref())
        .chain(context.settings.scratch.as_ref().map(Location::as_str))
        .collect();
    let mut buckets = BTreeSet::new();
    if sources.is_empty() {
        diagnosis.skip(
            "lake",
            "No schema file names a source, and there is no scratch",
        );
    }
    for source in sources {
        let listing = job.unless_cancelled(async {
            let entry = context.resolve(source, job).await?;
            if entry.location().upstream().is_some() {
                context
                    .gather(std::slice::from_ref(&entry), &Selection::default(), job)
                    .await?;
            }
            if let ListEntry::Folder(folder) = &entry {
                context
                    .lake
                    .list(folder, Depth::Children)
                    .try_next()
                    .await?;
            }
            buckets.extend(
                entry
                    .location()
                    .bucket_and_key()
                    .map(|(bucket, _)| Location::s3(bucket, "")),
            );
            Ok(format!("{source} can be listed with these credentials"))
        });
        diagnosis.note("lake", listing.await)?;
    }
    Ok(buckets)
}

/// A COPY of Parquet reads only from the cluster's own region.
async fn regions(
    context: &Context,
    buckets: BTreeSet<Location>,
    cluster: Option<&str>,
    diagnosis: &mut Diagnosis,
    job: &Job,
) -> Result<()> {
    for bucket in buckets {
        match (
            job.unless_cancelled(context.lake.region(&bucket)).await,
            cluster,
        ) {
            (Err(failure), _) => diagnosis.note("region", Err(failure))?,
            (Ok(region), Some(cluster)) if region == cluster => diagnosis.note(
                "region",
                Ok(format!("{bucket} is in the cluster's region, {region}")),
            )?,
            (Ok(region), Some(cluster)) => {
                let failure = Error::new(
                    Code::Region,
                    format!("{bucket} is in {region}, and the cluster in {cluster}"),
                );
                diagnosis.note(
                    "region",
                    Err(failure.hint("Replicate the data to a bucket in the cluster's region.")),
                )?;
            }
            (Ok(region), None) => diagnosis.skip(
                "region",
                &format!(
                    "{bucket} is in {region}; the cluster's host name does not say where it is"
                ),
            ),
        }
    }
    Ok(())
}
