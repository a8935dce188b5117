//! A whole Glue or Athena schema, as Redshift sees it, turned into tables of the warehouse's own.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::design;
use super::schema_file::{self, SchemaFile};
use crate::context::{Context, Job};
use crate::model::error::finding::Finding;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::schema::engine::Engine;
use crate::model::schema::format::Format;
use crate::model::schema::names::{self, TableName};
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::ops::profile::sampled;
use crate::sql;
use crate::warehouse::{Purpose, Row};

pub struct ExternalRequest {
    pub external: String,
    /// The schema that the new tables go into.
    pub schema: String,
    pub out: Option<PathBuf>,
    /// Read the files to size text, which the catalog gives no width.
    pub measure: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Catalog {
    pub tables: Vec<Converted>,
    pub findings: Vec<Finding>,
}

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
fn format_of(classes: &str) -> Option<(&'static str, Option<Format>)> {
    let known = [
        ("parquet", "PARQUET", Some(Format::Parquet)),
        ("json", "JSON 'auto ignorecase'", Some(Format::Json)),
        (".orc.", "ORC", None),
        ("avro", "AVRO 'auto ignorecase'", None),
        ("text", "CSV", Some(Format::Csv)),
    ];
    known
        .into_iter()
        .find(|(word, ..)| classes.to_lowercase().contains(word))
        .map(|(_, words, format)| (words, format))
}

pub async fn convert(context: &Context, request: &ExternalRequest, job: &Job) -> Result<Catalog> {
    job.doing("Reading the catalog");
    let session = context.connect(Purpose::Read, job).await?;
    let external = &request.external;
    let Some(queries) = session.sql().external_catalog(external) else {
        return Err(Error::usage("usage", "only Redshift has external schemas")
            .hint("Use `dunnage ddl SOURCE` for each feed."));
    };
    if !session.row(&queries.exists).await?.flag(0) {
        let statement = session
            .sql()
            .create_external_schema(external, &context.settings.iam_role)
            .unwrap_or_default();
        return Err(Error::usage(
            "no-such-schema",
            format!("there is no external schema {external}"),
        )
        .hint(format!(
            "Run this first, with the name of the Glue database after DATABASE:\n{statement}"
        )));
    }
    let tables = session.rows(&queries.tables).await?;
    let columns = session.rows(&queries.columns).await?;
    let engine = session.sql().engine();
    drop(session);
    let mut catalog = Catalog::default();
    for listed in &tables {
        let own: Vec<&Row> = columns
            .iter()
            .filter(|column| column.optional(0) == listed.optional(0))
            .collect();
        let name = TableName {
            schema: request.schema.clone(),
            name: listed.get(0)?,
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
            Err(failure) if failure.kind == ErrorKind::Interrupted => return Err(failure),
            Err(failure) => catalog.findings.push(Finding::refusal(
                failure.code,
                format!("{name} is left out: {failure}"),
                failure.hint.unwrap_or_default(),
            )),
        }
    }
    Ok(catalog)
}

async fn one(
    context: &Context,
    request: &ExternalRequest,
    (name, engine): (TableName, Engine),
    listed: &Row,
    columns: &[&Row],
    findings: &mut Vec<Finding>,
    job: &Job,
) -> Result<Converted> {
    let location = listed
        .optional(1)
        .unwrap_or_default()
        .trim()
        .replacen("s3a://", "s3://", 1);
    let Some(source) = Location::from_s3_uri(&location).map(|location| location.as_folder()) else {
        return Err(Error::usage(
            "source",
            "it has no location in S3, so it is probably a view",
        ));
    };
    let (keys, data): (Vec<&Row>, Vec<&Row>) = columns
        .iter()
        .partition(|column| column.optional(3).is_some_and(|key| key != "0"));
    let mut typed: Vec<(String, ColumnType)> = Vec::new();
    for column in data {
        match (
            column.get(1)?,
            ColumnType::of_hive(column.optional(2).unwrap_or_default()),
        ) {
            (name, ColumnType::Unsupported(ty)) => {
                return Err(Error::usage(
                    "unsupported-type",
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
    let format = format_of(
        &[2, 3]
            .map(|index| listed.optional(index).unwrap_or_default())
            .concat(),
    );
    let name = table.name().clone();
    match format {
        Some((_, Some(Format::Csv))) => findings.push(Finding::note(
            "format",
            format!("{name} is delimited text; its COPY may need DELIMITER, IGNOREHEADER or GZIP"),
        )),
        Some((_, Some(_))) => {}
        _ => findings.push(Finding::warning(
            "format",
            format!("{name} is in a format that `dunnage load` does not read"),
        )),
    }
    let is_nested = table
        .columns
        .iter()
        .any(|column| column.ty == ColumnType::Super);
    let words = format.map(|(words, _)| {
        format!(
            "{words}{}",
            if is_nested && ["PARQUET", "ORC"].contains(&words) {
                " SERIALIZETOJSON"
            } else {
                ""
            }
        )
    });
    let dialect = sql::dialect(engine);
    let partitions: Vec<String> = keys.iter().map(|key| key.get(1)).collect::<Result<_>>()?;
    let file = SchemaFile {
        table: &table,
        source: source.to_string(),
        folders: partitions.iter().map(|key| (key.as_str(), None)).collect(),
        key: Vec::new(),
        settings: Vec::from_iter(
            format.and_then(|(_, format)| Some(("format", format?.word().into()))),
        ),
    };
    let yaml = file.text();
    Ok(Converted {
        file: match &request.out {
            Some(folder) => keep(folder, &table, &yaml, findings).await?,
            None => None,
        },
        copy: words.and_then(|words| {
            dialect.copy_folder(&name, source.as_str(), &context.settings.iam_role, &words)
        }),
        sql: dialect.create_table(&table) + ";",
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
        context.resolve(source.as_str(), job).await?,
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
        Err(failure) if failure.code == "exists" => {
            findings.push(Finding::warning(
                "exists",
                format!("{failure}, and is left as it is"),
            ));
            Ok(None)
        }
        written => written.map(|()| Some(path)),
    }
}
