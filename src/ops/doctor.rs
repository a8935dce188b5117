//! Whether a load would work from here. It writes only temporary tables and, in the scratch area,
//! two small objects that it removes.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use futures_util::TryStreamExt;
use serde::Serialize;

use super::tables::describe_in;
use crate::context::{Context, Job};
use crate::formats::parquet::Rewriter;
use crate::lake::{Depth, ListEntry, Scratch};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, ErrorKind, Result};
use crate::model::load::ledger::LoadFilter;
use crate::model::load::load_id::NameTag;
use crate::model::schema::names::TableName;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::sql::{self, Privilege, Probe};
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

    async fn require(
        &mut self,
        session: &Session,
        subject: String,
        privileges: Vec<Privilege>,
    ) -> Result<String> {
        let mut missing = Vec::new();
        for Privilege { query, grant } in privileges {
            match session.fetch_one(&query).await {
                Ok(true) => {}
                // Without the schema, even asking about its table is refused.
                Err(failure) if failure.code != Code::PermissionDenied => return Err(failure),
                _ => missing.push(String::from(grant)),
            }
        }
        let outcome = if missing.is_empty() {
            Ok(format!("{} may {subject}", session.user))
        } else {
            Err(Error::new(
                Code::PermissionDenied,
                format!("{} may not {subject}", session.user),
            ))
        };
        missing.retain(|grant| !self.grants.contains(grant));
        self.grants.extend(missing);
        outcome
    }
}

pub async fn examine(context: &Context, job: &Job) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::default();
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
    if let Err(failure) = own_session(context, &session, job).await {
        // The probes need a session that lasts, and would leave their tables with the pool's other
        // clients.
        return diagnosis.note("pool", Err(failure)).map(|()| diagnosis);
    }
    grants(
        context,
        &session,
        &specs,
        &endpoint.database,
        &mut diagnosis,
    )
    .await?;

    let table = sql::probe_table(NameTag::random());
    if let Err(failure) = session
        .execute(
            &session
                .sql()
                .create_probe_table(&table, &ColumnType::Varchar(Some(64))),
        )
        .await
    {
        return diagnosis.note("probe", Err(failure)).map(|()| diagnosis);
    }
    for probe in session.sql().probes(&table) {
        diagnosis.note("probe", try_probe(&session, probe).await)?;
    }
    if engine.reads_s3() {
        regions(context, buckets, endpoint.region(), &mut diagnosis, job).await?;
        match &context.settings.scratch {
            Some(scratch) => {
                diagnosis.note("role", try_copy(context, &session, scratch, job).await)?
            }
            None => diagnosis.skip(
                "role",
                "There is no scratch to try a COPY from, so only S3 objects that need no \
                 conforming can be loaded",
            ),
        }
    }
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
            let entry = context.lake.resolve(source).await?;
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

async fn grants(
    context: &Context,
    session: &Session,
    specs: &[TableSpec],
    database: &str,
    diagnosis: &mut Diagnosis,
) -> Result<()> {
    let sql = session.sql();
    let user = session.user.as_str();
    let schema = &context.settings.ledger_schema;
    let outcome = diagnosis
        .require(
            session,
            "create temporary tables".into(),
            vec![sql.database_privilege(database, "TEMP", user)],
        )
        .await;
    diagnosis.note("grants", outcome)?;
    for spec in specs {
        let outcome = match describe_in(context, session, &spec.table).await {
            Ok(described) => {
                let table = described.table.name();
                diagnosis
                    .require(
                        session,
                        format!("load {table}"),
                        sql.table_privileges(
                            table,
                            &["SELECT", "INSERT", "UPDATE", "DELETE"],
                            user,
                        ),
                    )
                    .await
            }
            Err(failure) => Err(failure),
        };
        diagnosis.note("grants", outcome)?;
    }
    let found = session.fetch_one(&sql.ledger_exists(schema)).await?;
    let mut outcome = if found.has_ledger {
        let of = |(name, rights): (&str, &[&'static str])| {
            sql.table_privileges(
                &TableName {
                    schema: schema.clone(),
                    name: name.into(),
                },
                rights,
                user,
            )
        };
        let write: &[&'static str] = &["SELECT", "INSERT"];
        let privileges = [
            ("loads", write),
            ("restores", write),
            ("objects", write),
            ("trims", write),
            ("accepted", write),
            ("ledger_version", &write[..1]),
        ]
        .into_iter()
        .flat_map(of)
        .collect();
        diagnosis
            .require(
                session,
                format!("write the ledger in schema {schema}"),
                privileges,
            )
            .await
    } else {
        let right = if found.has_schema {
            sql.schema_privilege(schema, "CREATE", user)
        } else {
            sql.database_privilege(database, "CREATE", user)
        };
        diagnosis
            .require(
                session,
                format!("create the ledger in schema {schema}, which the first load does"),
                vec![right],
            )
            .await
    };
    if outcome.is_ok() {
        outcome = context
            .ledger(session)
            .loads(LoadFilter::All, 1)
            .await
            .and(outcome);
    }
    diagnosis.note("ledger", outcome)?;
    if found.has_ledger {
        let outcome = record_of_runs(
            context,
            session,
            diagnosis,
            found.has_runs && found.has_rejects,
        )
        .await;
        diagnosis.note("ledger", outcome)?;
    }
    Ok(())
}

/// Loads go on without the table of runs, but nobody else then sees what failed.
async fn record_of_runs(
    context: &Context,
    session: &Session,
    diagnosis: &mut Diagnosis,
    has_runs: bool,
) -> Result<String> {
    let sql = session.sql();
    let schema = &context.settings.ledger_schema;
    if has_runs {
        let table = TableName {
            schema: schema.clone(),
            name: "runs".into(),
        };
        let privileges = sql.table_privileges(&table, &["SELECT", "INSERT"], &session.user);
        return diagnosis
            .require(session, "record runs that fail".into(), privileges)
            .await;
    }
    if session
        .fetch_one(&sql.schema_privilege(schema, "CREATE", &session.user).query)
        .await?
    {
        return Ok(format!(
            "{} may add the table of runs, which the first failure does",
            session.user
        ));
    }
    let statements = context.ledger(session).migration().await?;
    diagnosis
        .grants
        .extend(statements.iter().map(|statement| format!("{statement};")));
    let message = format!(
        "the ledger has no table of runs, and {} may not add it",
        session.user
    );
    Err(Error::new(Code::LedgerPermission, message).hint(
        "Loads go on, but their failures are on record only on this machine. Have an administrator \
         run the statements below.",
    ))
}

async fn try_probe(
    session: &Session,
    Probe {
        claim,
        statements,
        query,
        expected,
    }: Probe,
) -> Result<String> {
    let trying = async {
        for statement in &statements {
            session.execute(statement).await?;
        }
        match session.fetch_one(&query).await?.as_deref() {
            Some(found) if found == expected => Ok(claim.to_owned()),
            found => Err(Error::new(
                Code::Probe,
                format!(
                    "expected `{expected}`, and found `{}`",
                    found.unwrap_or("NULL")
                ),
            )),
        }
    };
    let outcome = trying.await;
    if outcome.is_err() {
        session.execute(sql::ROLLBACK).await?;
    }
    outcome.map_err(|failure| {
        failure
            .during(&format!("\"{claim}\" does not hold"))
            .hint("Loads rely on this. Do not load here, and please report it.")
    })
}

/// The whole route in small: an object and a manifest in the scratch area, read by the cluster's
/// role.
async fn try_copy(
    context: &Context,
    session: &Session,
    folder: &Location,
    job: &Job,
) -> Result<String> {
    let sql = session.sql();
    let role = &context.settings.iam_role;
    let table = sql::probe_table(NameTag::random());
    let mut scratch = Scratch::new(&context.lake, folder.join(&format!("{table}/")));
    let trying = async {
        let values: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let mut rewriter: Rewriter = Rewriter::default();
        rewriter.push([("v", &ColumnType::BigInt, &values)].into_iter())?;
        let file = rewriter.finish()?.unwrap_or_default();
        let entry = (
            job.unless_cancelled(scratch.put("probe.parquet", file.clone()))
                .await?,
            file.len() as u64,
        );
        let manifest = job
            .unless_cancelled(scratch.put_manifest("probe.manifest", &[entry]))
            .await?;
        let statements = [sql.create_probe_table(&table, &ColumnType::BigInt)]
            .into_iter()
            .chain(sql.copy_probe(&table, manifest.as_str(), role));
        for statement in statements {
            session.execute(&statement).await?;
        }
        match session.fetch_one(&sql.count_probe_table(&table)).await? {
            2 => Ok(format!(
                "The cluster can COPY from {folder} with IAM_ROLE {role}"
            )),
            rows => Err(Error::new(
                Code::Probe,
                format!("a COPY of 2 rows brought {rows}"),
            )),
        }
    };
    let outcome = trying.await;
    let cleared = scratch.clear().await;
    outcome.and_then(|message| cleared.map(|()| message))
}
