//! Tables that nobody has to write by hand: as CREATE TABLE, or as a schema file.

pub mod design;
pub mod external;
pub(super) mod proposals;
mod schema_file;

use serde::Serialize;

use super::profile::{sampled, spec_fed_by};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Finding, Result, Setting};
use crate::model::schema::assignment::Suggestion;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::spec::FormatSettings;
use crate::model::source::location::Location;
use crate::model::source::selection::Exclusion;
use crate::sql;
use crate::warehouse::Purpose;

pub(super) use self::schema_file::{SchemaFile, comments, dated_pattern, store};
pub use self::schema_file::{path_of, save};

/// The source to design a table for, and what is already decided.
#[derive(Debug, Clone, Default)]
pub struct DdlRequest {
    pub source: String,
    pub exclusions: Vec<Exclusion>,
    /// Without one, the source's own name.
    pub table: Option<TableRef>,
    /// Without one, the warehouse is asked what it is.
    pub engine: Option<Engine>,
    pub key: Vec<String>,
}

/// A designed table, as SQL and as a schema file.
#[derive(Debug, Clone, Serialize)]
pub struct Ddl {
    pub table: TableName,
    pub sql: String,
    pub yaml: String,
    pub findings: Vec<Finding>,
    /// The schema file has them as comments.
    pub suggestions: Vec<Suggestion>,
}

/// A table that has all the columns of the designed one, and so could take its files. A name in
/// common decides between several, and makes up for a short list of columns.
pub async fn matching_table(context: &Context, ddl: &Ddl, job: &Job) -> Result<Option<TableName>> {
    const MIN_COLUMNS: usize = 3;
    let spec = context.settings.schemas.parse(&ddl.yaml)?;
    let columns: Vec<String> = spec.columns.into_iter().map(|column| column.name).collect();
    let session = context.connect(Purpose::Read, job).await?;
    let rows = session.fetch(&session.sql().tables_with(&columns)).await?;
    let mut tables: Vec<TableName> = rows
        .into_iter()
        .map(|row| TableName {
            schema: row.schema_name,
            name: row.table_name,
        })
        .collect();
    if tables.iter().any(|table| table.name == ddl.table.name) {
        tables.retain(|table| table.name == ddl.table.name);
    } else if columns.len() < MIN_COLUMNS {
        tables.clear();
    }
    Ok(tables.into_iter().min_by_key(|table| *table != ddl.table))
}

pub async fn generate(context: &Context, request: DdlRequest, job: &Job) -> Result<Ddl> {
    let engine = match request.engine {
        Some(engine) => engine,
        None => {
            let session = context.connect(Purpose::Read, job).await;
            session
                .map_err(|failure| failure.remedy(Setting::Dialect))?
                .sql()
                .engine()
        }
    };
    let entry = context.resolve(&request.source, job).await?;
    let source = entry.location().clone();
    let (objects, _) = sampled(context, &[entry], &request.exclusions, None, job).await?;
    let TableRef { schema, name } = request.table.map_or_else(|| name_after(&source), Ok)?;
    let name = TableName {
        schema: schema.unwrap_or("public".into()),
        name,
    };
    // `ddl --yaml > schemas/t.yaml` finds its own file there already, and empty.
    let spec = match context.settings.schemas.of(&(&name).into()).ok().flatten() {
        None => spec_fed_by(context, &source, job).await,
        own => own,
    };
    let opener = context.opener(spec.as_ref());
    let (table, findings) =
        match design::measured(&opener, &source, &objects, name, engine, job).await {
            Err(mut failure) if failure.code == Code::UnreadableFile => {
                let suggestions = proposals::for_file(&opener, &objects[0], job).await;
                failure
                    .hint
                    .text
                    .extend(suggestions.iter().map(|it| format!("\n{}.", it.message)));
                return Err(failure);
            }
            measured => measured?,
        };
    let suggestions = proposals::for_table(&table, &opener, &objects[0], job).await;
    let key: Vec<usize> = request
        .key
        .iter()
        .map(|name| table.require(name, "the key"))
        .collect::<Result<_>>()?;
    let partition = objects[0].place().partition();
    let own_folders = partition.into_iter().skip(source.partition().len());
    let file = SchemaFile {
        table: &table,
        source: context.settings.schemas.spelled(source.as_str()),
        dated: super::feeds::pattern_of(&source, objects.iter()),
        partitions: own_folders.map(|(key, _)| key).collect(),
        choices: vec![("mode", "append".into())],
        key: table.names(&key),
        settings: FormatSettings::clone(&opener.settings),
    };
    Ok(Ddl {
        table: table.name().clone(),
        sql: format!("{};", sql::dialect(engine).create_table(&table)),
        yaml: file.text() + &schema_file::comments(&suggestions),
        findings,
        suggestions,
    })
}

fn name_after(source: &Location) -> Result<TableRef> {
    let outermost = source
        .partitions()
        .into_iter()
        .next()
        .and_then(|partition| partition.folder.parent());
    let name = outermost.as_ref().unwrap_or(source).name();
    let name = source
        .upstream()
        .and_then(|upstream| upstream.table.rsplit('.').next())
        .unwrap_or(name)
        .split(['/', '.'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    if name.is_empty() {
        return Err(
            Error::new(Code::Usage, format!("{source} suggests no table name"))
                .hint("Its folder's name has no letters.")
                .remedy(Setting::TableName),
        );
    }
    Ok(TableRef {
        schema: None,
        name: name.replace(|c: char| !c.is_alphanumeric(), "_"),
    })
}
