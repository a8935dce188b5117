//! A CREATE TABLE that holds a source's data, sized from all of it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ls::nothing_in;
use super::profile::{ColumnProfile, Subject, measure};
use super::{Context, Job};
use crate::model::engine::Engine;
use crate::model::error::{Error, Result};
use crate::model::finding::Finding;
use crate::model::lengths::Unit;
use crate::model::location::Location;
use crate::model::names::{TableName, TableRef};
use crate::model::object::Object;
use crate::model::selection::Selection;
use crate::model::text::count;
use crate::model::types::ColumnType;
use crate::sql;
use crate::warehouse::Purpose;

/// Room for a column that has been all NULL, or all but empty, so far.
const NARROWEST: u64 = 16;

pub struct DdlRequest {
    pub source: String,
    /// Without one, the source's own name.
    pub table: Option<TableRef>,
    /// Without one, the warehouse is asked what it is.
    pub engine: Option<Engine>,
}

#[derive(Debug, Serialize)]
pub struct Ddl {
    pub table: TableName,
    pub sql: String,
    pub findings: Vec<Finding>,
}

pub async fn generate(context: &Context, request: DdlRequest, job: &Job) -> Result<Ddl> {
    let engine = match request.engine {
        Some(engine) => engine,
        None => context
            .connect(Purpose::Read, job)
            .await
            .map_err(|failure| failure.hint("With --dialect, no connection is needed."))?
            .sql()
            .engine(),
    };
    let entry = context.resolve(&request.source, job).await?;
    let source = entry.location().clone();
    let objects = context.gather(&[entry], &Selection::default(), job).await?.objects;
    if objects.is_empty() {
        return Err(nothing_in(&source));
    }
    let partitions = partition_columns(&objects);
    let profile = measure(
        context,
        Subject { source: source.clone(), files_listed: objects.len(), objects, limits: None },
        job,
        |_| {},
    )
    .await?;

    let (dialect, mut findings) = (sql::dialect(engine), Vec::new());
    let mut columns: Vec<(String, ColumnType)> =
        profile.columns.iter().map(|column| (column.name.clone(), holding(column, engine, &mut findings))).collect();
    let in_files = |name: &str| profile.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
    columns.extend(partitions.into_iter().filter(|(name, _)| !in_files(name)));
    let mut taken: BTreeMap<String, String> = BTreeMap::new();
    for (name, ty) in &mut columns {
        // Lower case is what both warehouses make of a name that is typed without quotes.
        let folded = name.to_lowercase();
        let kept = folded[..folded.floor_char_boundary(engine.name_bytes())].to_owned();
        if let Some(other) = taken.insert(kept.clone(), name.clone()) {
            let message = format!(
                "{other} and {name} would be one column, since names are folded and cut at {} bytes",
                engine.name_bytes()
            );
            return Err(Finding::refusal(
                "ambiguous-column",
                message,
                "Rename one of them where the files are written.",
            )
            .to_error());
        }
        (*name, *ty) = (kept, dialect.own_type(ty));
    }
    let TableRef { schema, name } = request.table.map_or_else(|| name_after(&source), Ok)?;
    let table = TableName { schema: schema.unwrap_or("public".into()), name };
    Ok(Ddl { sql: dialect.create_table(&table, &columns), table, findings })
}

fn name_after(source: &Location) -> Result<TableRef> {
    let outermost = source.partitions().into_iter().next().and_then(|partition| partition.folder.parent());
    let name = outermost.as_ref().unwrap_or(source).name().split(['/', '.']).next().unwrap_or_default().to_lowercase();
    if name.is_empty() {
        return Err(Error::usage("usage", format!("{source} suggests no table name")).hint("Give one with --table."));
    }
    Ok(TableRef { schema: None, name: name.replace(|c: char| !c.is_alphanumeric(), "_") })
}

fn text_for(longest: u64) -> ColumnType {
    ColumnType::Varchar(u32::try_from((longest * 2).max(NARROWEST)).ok())
}

fn holding(column: &ColumnProfile, engine: Engine, findings: &mut Vec<Finding>) -> ColumnType {
    let name = &column.name;
    let longest = column.text.as_ref().map_or(0, |text| text.by(Unit::Bytes).max());
    // Bytes without an annotation are text if every one of them is.
    let is_prose = |ty: &ColumnType| {
        ty.is_text() || (*ty == ColumnType::Bytea && column.text.as_ref().is_some_and(|text| text.not_utf8 == 0))
    };
    let types =
        column.typed().map(|source| source.holding()).map(|ty| if is_prose(&ty) { text_for(longest) } else { ty });
    let Some(shared) = types.map(Some).reduce(|a, b| a?.shared_with(b?)) else {
        findings.push(Finding::warning(
            "unknown-type",
            format!("column {name} is NULL in every file, so it is given text"),
        ));
        return text_for(128);
    };
    if let Some(widest) = engine.widest_text().filter(|&widest| longest > widest.into()) {
        findings.push(Finding::warning(
            "overflow",
            format!(
                "column {name} has a value of {} bytes, which has to be trimmed to {}",
                count(longest),
                count(widest)
            ),
        ));
    }
    shared.unwrap_or_else(|| {
        findings.push(Finding::warning(
            "mixed-types",
            format!("column {name} is {} in different files, so it is given text", column.type_name()),
        ));
        ColumnType::Varchar(None)
    })
}

/// A number with a leading zero stays text, since `0870` and `870` may be different things.
fn partition_columns(objects: &[Object]) -> Vec<(String, ColumnType)> {
    let mut columns: Vec<(String, Vec<String>)> = Vec::new();
    for folder in objects.iter().flat_map(|object| object.location.partitions()) {
        match columns.iter_mut().find(|(key, _)| *key == folder.key) {
            Some((_, values)) => values.extend(folder.value),
            None => columns.push((folder.key, folder.value.into_iter().collect())),
        }
    }
    let typed = columns.into_iter().map(|(key, values)| {
        let all = |reads_back: fn(&str) -> Option<String>| {
            !values.is_empty() && values.iter().all(|value| reads_back(value).as_ref() == Some(value))
        };
        let ty = if all(|value| Some(value.parse::<i64>().ok()?.to_string())) {
            ColumnType::BigInt
        } else if all(|value| Some(value.parse::<jiff::civil::Date>().ok()?.to_string())) {
            ColumnType::Date
        } else {
            text_for(values.iter().map(|value| value.len() as u64).max().unwrap_or(0))
        };
        (key, ty)
    });
    typed.collect()
}
