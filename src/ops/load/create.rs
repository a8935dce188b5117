//! A table that a load creates: planned in Inspect, and made in the transaction that fills it.

use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;
use crate::model::source::object::Object;
use crate::ops::ddl::design;
use crate::ops::ls::{ListEntry, nothing_in};
use crate::source::open::Opener;
use crate::source::snapshot::{Coverage, Snapshot};
use crate::sql;
use crate::warehouse::Purpose;

/// The new table's full name, and the kind of warehouse that it is for. A schema is never created,
/// since a mistyped one would look like success.
pub async fn name(context: &Context, table: &TableRef, job: &Job) -> Result<(TableName, Engine)> {
    let session = context.connect(Purpose::Read, job).await?;
    let schema = match &table.schema {
        Some(schema) => schema.clone(),
        None => session
            .fetch_one(&sql::current_schema())
            .await?
            .unwrap_or("public".into()),
    };
    if !session
        .fetch_one(&session.sql().ledger_exists(&schema))
        .await?
        .has_schema
    {
        return Err(Error::new(
            Code::NoSuchSchema,
            format!("there is no schema {schema} to create the table in"),
        )
        .hint("Check its name, or have it created first."));
    }
    Ok((
        TableName {
            schema,
            name: table.name.clone(),
        },
        session.sql().engine(),
    ))
}

/// By the schema file's columns, or else by the data.
pub async fn plan(
    name: TableName,
    engine: Engine,
    spec: Option<&TableSpec>,
    snapshot: &Snapshot,
    opener: &Opener,
    job: &Job,
) -> Result<(Table, Vec<Finding>)> {
    if let Some(spec) = spec.filter(|spec| spec.lists_columns()) {
        return Ok((design::stated(spec, name, engine)?, Vec::new()));
    }
    let Coverage {
        roots, expected, ..
    } = &snapshot.coverage;
    let source = roots
        .first()
        .map(ListEntry::location)
        .or(expected.first().map(|start| &start.path));
    let source = source.ok_or_else(|| Error::internal("a load without a source"))?;
    let objects: Vec<Object> = snapshot.objects().cloned().collect();
    if objects.is_empty() {
        return Err(nothing_in(source));
    }
    let (table, mut findings) =
        design::measured(opener, source, &objects, name, engine, job).await?;
    // Inspect says how the files were read, in its own words.
    findings.retain(|finding| finding.code != Code::AsRead);
    Ok((table, findings))
}
