//! A whole Glue or Athena schema, as Redshift sees it, turned into tables of the warehouse's own.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::design;
use super::schema_file::{self, SchemaFile};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, ErrorKind, Finding, Remedy, Result, Severity};
use crate::model::schema::engine::Engine;
use crate::model::schema::format::FormatName;
use crate::model::schema::names::{self, TableName};
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::ops::profile::sampled;
use crate::sql;
use crate::sql::rows::catalog::{ExternalColumnRow, ExternalTableRow};
use crate::warehouse::Purpose;

/// Which external schema to convert, and where its tables are to go.
pub struct ExternalRequest {
    pub external: String,
    /// The schema that the new tables go into.
    pub schema: String,
    pub out: Option<PathBuf>,
    /// Read the files to size text, which the catalog gives no width.
    pub measure: bool,
}

/// The result of converting an external schema.
#[derive(Debug, Default, Serialize)]
pub struct Catalog {
    pub tables: Vec<Converted>,
    pub findings: Vec<Finding>,
}

/// One external table as a CREATE TABLE, a COPY and a schema file.
#[derive(Debug, Serialize)]
pub struct Converted {
    pub table: TableName,
    pub source: Location,
    pub partitions: Vec<String>,
    pub sql: String,
    pub copy: Option<String>,
    pub yaml: String,
    /// The schema file, if one was written.
    pub file: Option<PathBuf>,
}

/// COPY's words for a table's files, and the format if dunnage reads it too. The catalog names Java
/// classes.
fn format_of(classes: &str) -> Option<(&'static str, Option<&'static str>)> {
    let known = [
        ("parquet", "PARQUET", Some("parquet")),
        ("json", "JSON 'auto ignorecase'", Some("json")),
        (".orc.", "ORC", Some("orc")),
        ("avro", "AVRO 'auto ignorecase'", Some("avro")),
        ("text", "CSV", Some("csv")),
    ];
    known
        .into_iter()
        .find(|(word, ..)| classes.to_lowercase().contains(word))
        .map(|(_, words, format)| (words, format))
}

/// These name Parquet's classes too. Their folders hold superseded files, or only lists of files.
fn table_format_of(classes: &str) -> Option<&'static str> {
    let known = [
        ("hudi", "a Hudi table"),
        ("hoodie", "a Hudi table"),
        ("symlink", "a table of manifests"),
        ("iceberg", "an Iceberg table"),
        ("delta", "a Delta table"),
    ];
    known
        .into_iter()
        .find(|(word, _)| classes.to_lowercase().contains(word))
        .map(|(_, kind)| kind)
}

pub async fn convert(context: &Context, request: &ExternalRequest, job: &Job) -> Result<Catalog> {
    job.doing("Reading the catalog");
    let session = context.connect(Purpose::Read, job).await?;
    let external = &request.external;
    let Some(queries) = session.sql().external_catalog(external) else {
        return Err(
            Error::new(Code::Usage, "only Redshift has external schemas")
                .hint("Use `dunnage ddl SOURCE` for each feed."),
        );
    };
    if !session.fetch_one(&queries.exists).await? {
        let statement = session
            .sql()
            .create_external_schema(external, &context.settings.iam_role)
            .unwrap_or_default();
        return Err(Error::new(
            Code::NoSuchSchema,
            format!("there is no external schema {external}"),
        )
        .hint(format!(
            "Run this first, with the name of the Glue database after DATABASE:\n{statement}"
        )));
    }
    let tables = session.fetch(&queries.tables).await?;
    let columns = session.fetch(&queries.columns).await?;
    let engine = session.sql().engine();
    drop(session);
    let mut catalog = Catalog::default();
    for listed in &tables {
        let own: Vec<&ExternalColumnRow> = columns
            .iter()
            .filter(|column| column.table_name == listed.table_name)
            .collect();
        let name = TableName {
            schema: request.schema.clone(),
            name: listed.table_name.clone(),
        };
        match one(
            context,
            request,
            (name.clone(), engine),
            listed,
            &own,
            &mut catalog.findings,
            job,
        )
        .await
        {
            Ok(converted) => catalog.tables.push(converted),
            Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
            Err(failure) => {
                let message = format!("{name} is left out: {}", failure.message);
                let mut finding =
                    Finding::from_error(Severity::Refusal, Error { message, ..failure });
                finding.hint.restrict(Remedy::suits_any_command);
                catalog.findings.push(finding);
            }
        }
    }
    Ok(catalog)
}

async fn one(
    context: &Context,
    request: &ExternalRequest,
    (name, engine): (TableName, Engine),
    listed: &ExternalTableRow,
    columns: &[&ExternalColumnRow],
    findings: &mut Vec<Finding>,
    job: &Job,
) -> Result<Converted> {
    let location = listed
        .location
        .as_deref()
        .unwrap_or_default()
        .trim()
        .replacen("s3a://", "s3://", 1);
    let Some(source) = Location::from_s3_uri(&location).map(|location| location.as_folder()) else {
        return Err(Error::new(
            Code::Source,
            "it has no location in S3, so it is probably a view",
        ));
    };
    let classes = [&listed.input_format, &listed.serialization_lib]
        .map(|class| class.as_deref().unwrap_or_default())
        .concat();
    if let Some(kind) = table_format_of(&classes) {
        return Err(Error::new(
            Code::TableFormat,
            format!("it is {kind}, whose folder does not hold its rows as they are"),
        )
        .hint("Copy it inside Redshift, with CREATE TABLE … AS SELECT from the external table."));
    }
    let (keys, data): (Vec<&ExternalColumnRow>, Vec<&ExternalColumnRow>) =
        columns.iter().partition(|column| column.part_key > Some(0));
    let mut typed: Vec<(String, ColumnType)> = Vec::new();
    for column in data {
        match (
            column.column_name.clone(),
            ColumnType::of_hive(column.hive_type.as_deref().unwrap_or_default()),
        ) {
            (name, ColumnType::Unsupported(ty)) => {
                return Err(Error::new(
                    Code::UnsupportedExternalType,
                    format!("column {name} is {ty}"),
                ));
            }
            known => typed.push(known),
        }
    }
    if request.measure {
        size_text(context, &source, &mut typed, job).await?;
    }
    let table = design::table(name, typed, engine, str::to_lowercase)?;
    let format = format_of(&classes);
    let name = table.name().clone();
    match format {
        Some((_, Some("csv"))) => findings.push(Finding::note(
            Code::Format,
            format!("{name} is delimited text; its COPY may need DELIMITER, IGNOREHEADER or GZIP"),
        )),
        Some((_, Some(_))) => {}
        _ => findings.push(Finding::warning(
            Code::Format,
            format!("{name} is in a format that `dunnage load` does not read"),
        )),
    }
    let is_nested = table
        .columns
        .iter()
        .any(|column| column.ty == ColumnType::Super);
    let words = format.map(|(words, _)| {
        let as_json =
            (is_nested && ["PARQUET", "ORC"].contains(&words)).then_some("SERIALIZETOJSON");
        [words].into_iter().chain(as_json).collect::<Vec<&str>>()
    });
    let dialect = sql::dialect(engine);
    let partitions: Vec<String> = keys.iter().map(|key| key.column_name.clone()).collect();
    let file = SchemaFile {
        table: &table,
        source: source.to_string(),
        dated: super::dated_pattern(
            &partitions
                .iter()
                .map(|key| (key.as_str(), None))
                .collect::<Vec<_>>(),
        ),
        partitions: partitions.clone(),
        choices: vec![("mode", "append".into())],
        key: Vec::new(),
        settings: FormatSettings {
            format: format.and_then(|(_, format)| Some(FormatName(format?.into()))),
            ..FormatSettings::default()
        },
    };
    let yaml = file.text();
    Ok(Converted {
        file: match &request.out {
            Some(folder) => keep(folder, &table, &yaml, findings).await?,
            None => None,
        },
        copy: words.and_then(|words| {
            dialect
                .copy_folder(&name, source.as_str(), &context.settings.iam_role, &words)
                .map(String::from)
        }),
        sql: format!("{};", dialect.create_table(&table)),
        table: name,
        source,
        partitions,
        yaml,
    })
}

async fn size_text(
    context: &Context,
    source: &Location,
    columns: &mut [(String, ColumnType)],
    job: &Job,
) -> Result<()> {
    let (objects, _) = sampled(
        context,
        &[context.resolve(source.as_str(), job).await?],
        &[],
        None,
        job,
    )
    .await?;
    let profile = design::profile(&context.opener(None), source, &objects, job).await?;
    for (name, ty) in columns
        .iter_mut()
        .filter(|(_, ty)| *ty == ColumnType::Varchar(None))
    {
        let measured = names::position(
            profile.columns.iter().map(|column| column.name.as_str()),
            name,
        );
        *ty = measured
            .and_then(|at| profile.columns[at].longest())
            .map_or(ty.clone(), design::text_for);
    }
    Ok(())
}

/// A file that is there already is someone's work.
async fn keep(
    folder: &Path,
    table: &Table,
    yaml: &str,
    findings: &mut Vec<Finding>,
) -> Result<Option<PathBuf>> {
    let path = schema_file::path_of(folder, &table.name().name);
    match schema_file::write(&path, yaml).await {
        Err(failure) if failure.code == Code::Exists => {
            findings.push(Finding::warning(
                Code::Exists,
                format!("{failure}, and is left as it is"),
            ));
            Ok(None)
        }
        written => written.map(|()| Some(path)),
    }
}
