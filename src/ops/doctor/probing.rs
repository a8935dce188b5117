//! Putting questions to the server, on temporary tables, and having it read S3.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;

use super::Diagnosis;
use crate::context::{Context, Job};
use crate::formats::parquet::samples;
use crate::lake::{Depth, ListEntry, Scratch};
use crate::model::error::{Code, Error, Result};
use crate::model::load::copy_plan::SampleValue;
use crate::model::load::load_id::NameTag;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::text::fit;
use crate::sql::Fragment;
use crate::sql::{self, Probe, ProbeFile, ProbePlace};
use crate::warehouse::Session;

/// Has the cluster read from scratch and from each source. Returns scratch, if it can read that.
pub async fn try_role<'c>(
    context: &'c Context,
    session: &Session,
    specs: &[TableSpec],
    diagnosis: &mut Diagnosis,
    job: &Job,
) -> Result<Option<&'c Location>> {
    let Some(folder) = &context.settings.scratch else {
        diagnosis.skip(
            "role",
            "There is no scratch to try a COPY from, so only S3 objects that need no \
             conforming can be loaded",
        );
        return Ok(None);
    };
    let role = &context.settings.iam_role;
    let outcome = copy(context, session, folder, None, job)
        .await
        .and_then(|rows| match rows {
            1 => Ok(format!(
                "The cluster can COPY from {folder} with IAM_ROLE {role}"
            )),
            rows => Err(
                Error::new(Code::Probe, format!("a COPY of 1 row brought {rows}"))
                    .hint(sql::DO_NOT_LOAD),
            ),
        });
    let can_read = outcome.is_ok();
    diagnosis.note("role", outcome)?;
    let sources: BTreeSet<&str> = specs
        .iter()
        .filter_map(|spec| spec.source.as_deref())
        .collect();
    for source in sources
        .into_iter()
        .filter(|source| can_read && Location::from_s3_uri(source).is_some())
    {
        job.doing(format!("Trying a COPY from {source}"));
        let Ok(Some(object)) = job.unless_cancelled(smallest_object(context, source)).await else {
            diagnosis.skip("role", &format!("{source} has no file to try a COPY of"));
            continue;
        };
        // The table is not shaped like the file, and a complaint of that shows that it was read.
        let outcome = match copy(context, session, folder, Some(&object), job).await {
            Err(failure) if failure.code != Code::Copy => Err(failure),
            _ => Ok(format!("The cluster can read {}", object.location)),
        };
        diagnosis.note("role", outcome)?;
    }
    Ok(can_read.then_some(folder))
}

/// Among the first that are listed, less markers.
async fn smallest_object(context: &Context, source: &str) -> Result<Option<Object>> {
    let listed = match context.lake.resolve(source).await? {
        ListEntry::Folder(folder) => context
            .lake
            .list(&folder, Depth::Everything)
            .try_next()
            .await?
            .unwrap_or_default(),
        object => vec![object],
    };
    let objects = listed.into_iter().filter_map(ListEntry::into_object);
    let is_data =
        |object: &Object| object.size > 0 && !object.location.name().starts_with(['_', '.']);
    Ok(objects.filter(is_data).min_by_key(|object| object.size))
}

/// Copies `object`, or else one of its own, through a manifest. Returns how many rows that brought.
async fn copy(
    context: &Context,
    session: &Session,
    folder: &Location,
    object: Option<&Object>,
    job: &Job,
) -> Result<u64> {
    let dialect = session.sql();
    let table = sql::probe_table(NameTag::random());
    let mut scratch = Scratch::new(&context.lake, folder.join(&format!("{table}/")));
    let trying = async {
        let (entry, is_parquet) = match object {
            Some(object) => {
                let end = job
                    .unless_cancelled(
                        context
                            .lake
                            .read(object, object.size.saturating_sub(4)..object.size),
                    )
                    .await?;
                ((object.location.clone(), object.size), end == "PAR1")
            }
            None => {
                let file = samples::file_of(SampleValue::Int32)?;
                let size = file.len() as u64;
                (
                    (
                        job.unless_cancelled(scratch.put("probe.parquet", file))
                            .await?,
                        size,
                    ),
                    true,
                )
            }
        };
        let manifest = job
            .unless_cancelled(scratch.put_manifest("probe.manifest", &[entry]))
            .await?;
        let copy = dialect.copy_probe(
            &table,
            manifest.as_str(),
            &context.settings.iam_role,
            is_parquet,
        );
        for statement in [dialect.create_probe_table(&table, &ColumnType::Integer)]
            .into_iter()
            .chain(copy)
        {
            session.execute(&statement).await?;
        }
        session.fetch_one(&dialect.count_probe_table(&table)).await
    };
    let outcome = trying.await;
    let cleared = scratch.clear().await;
    outcome.and_then(|rows| cleared.map(|()| rows))
}

pub async fn try_all(
    context: &Context,
    session: &Session,
    scratch: Option<&Location>,
    diagnosis: &mut Diagnosis,
    job: &Job,
) -> Result<()> {
    let dialect = session.sql();
    let table = sql::probe_table(NameTag::random());
    let folder = scratch.map(|scratch| scratch.join(&format!("{table}/")));
    let place = ProbePlace {
        table,
        folder: folder.as_ref().map(Location::to_string),
        iam_role: context.settings.iam_role.clone(),
    };
    for probe in dialect.probes(&place) {
        job.doing(format!("Probing: {}", probe.claim));
        let mut scratch = folder
            .clone()
            .map(|folder| Scratch::new(&context.lake, folder));
        let answer = ask(session, &probe, scratch.as_mut(), job).await;
        if let Some(scratch) = &mut scratch {
            scratch.clear().await?;
        }
        if answer.is_err() {
            session.execute(sql::ROLLBACK).await?;
        }
        session
            .execute(&dialect.drop_probe_table(&place.table))
            .await?;
        enter(diagnosis, &probe, answer)?;
    }
    if let Some((before, endless)) = dialect.endless(&place.table) {
        job.doing("Probing: cancelling");
        diagnosis.note("probe", try_cancelling(session, &before, &endless).await)?;
    }
    Ok(())
}

fn contents(file: ProbeFile) -> Result<Bytes> {
    match file {
        ProbeFile::Text(text) => Ok(text.into()),
        ProbeFile::Parquet(value) => samples::file_of(value),
        ProbeFile::Gzip(members) => {
            let joined = members.iter().try_fold(Vec::new(), |joined, member| {
                let mut encoder = GzEncoder::new(joined, flate2::Compression::default());
                encoder
                    .write_all(member.as_bytes())
                    .and_then(|()| encoder.finish())
            });
            joined.map(Bytes::from).map_err(Error::internal)
        }
    }
}

/// The rows of the answer, joined.
async fn ask(
    session: &Session,
    probe: &Probe,
    scratch: Option<&mut Scratch>,
    job: &Job,
) -> Result<String> {
    if let Some(scratch) = scratch {
        for (name, file) in &probe.files {
            job.unless_cancelled(scratch.put(name, contents(*file)?))
                .await?;
        }
    }
    for statement in &probe.statements {
        session.execute(statement).await?;
    }
    if let Some(statement) = &probe.failing {
        _ = session.execute(statement).await;
    }
    let rows = session.fetch(&probe.query).await?;
    Ok(rows
        .iter()
        .map(|row| row.as_deref().unwrap_or("NULL"))
        .collect::<Vec<&str>>()
        .join(" "))
}

fn enter(diagnosis: &mut Diagnosis, probe: &Probe, answer: Result<String>) -> Result<()> {
    let claim = probe.claim;
    let Some((expected, otherwise)) = probe.reliance else {
        let answer = answer.unwrap_or_else(|failure| format!("an error ({})", failure.message));
        let words: Vec<&str> = answer.split_whitespace().collect();
        return diagnosis.note(
            "noted",
            Ok(format!("{claim}: {}", fit(&words.join(" "), 300))),
        );
    };
    let outcome = answer.and_then(|found| match found == expected {
        true => Ok(claim.to_owned()),
        false => Err(Error::new(
            Code::Probe,
            format!("expected `{expected}`, and found `{found}`"),
        )),
    });
    diagnosis.note(
        "probe",
        outcome.map_err(|failure| {
            Error::new(failure.code, failure.message)
                .during(&format!("\"{claim}\" does not hold"))
                .hint(otherwise)
        }),
    )
}

/// It leaves the session with a timeout, and so comes last.
async fn try_cancelling(session: &Session, before: &[Fragment], endless: &str) -> Result<String> {
    for statement in before {
        session.execute(statement).await?;
    }
    // Giving up on a lock cancels its statement, just as Esc does.
    match session.lock(endless, Duration::ZERO).await {
        Err(failure) if failure.code != Code::LockTimeout => return Err(failure),
        _ => {}
    }
    match tokio::time::timeout(
        Duration::from_secs(5),
        session.execute_regardless(sql::PING),
    )
    .await
    {
        Ok(_) => Ok("A running statement can be cancelled".into()),
        Err(_) => Err(Error::new(
            Code::Probe,
            "a statement went on running after it was cancelled",
        )
        .hint(
            "Esc and Ctrl-C still change nothing, but leave the statement to run to its \
                 end. Please report it.",
        )),
    }
}
