//! Tables, as the catalog describes them.

use super::Session;
use crate::model::error::{Code, Error, Result};
use crate::model::lengths::Unit;
use crate::model::load::mode::Delete;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::repertoire::Repertoire;
use crate::model::schema::table::{
    Column, Sample, SideEffect, Table, TableKind, TableSummary, UniqueKey,
};
use crate::model::schema::types::ColumnType;
use crate::model::text::some_of;
use crate::sql::Query;
use crate::sql::rows::catalog::{ColumnRow, KeyRow, SideEffectRow, TableRow};
use crate::sql::rows::load::ScopeCountRow;

fn summary(row: &TableRow) -> TableSummary {
    let kind = match row.kind.as_str() {
        "table" | "partitioned" | "partition" => TableKind::Table,
        "foreign" => TableKind::Foreign,
        _ => TableKind::View,
    };
    let name = TableName {
        schema: row.schema_name.clone(),
        name: row.table_name.clone(),
    };
    TableSummary {
        name,
        id: row.table_id,
        kind,
        label: row.kind.clone(),
        estimated_rows: row.estimated_rows,
    }
}

fn column(row: ColumnRow) -> Column {
    let ty = if row.is_parsed_by_server {
        ColumnType::Parsed(row.underlying)
    } else {
        ColumnType::parse(&row.underlying)
    };
    Column {
        name: row.column_name,
        declared: row.declared,
        ty,
        nullable: row.allows_null,
        default: row.default_value,
        generated: row.is_generated,
        sequence: row.sequence_name,
        refuses_values: row.refuses_values,
        refuses_updates: row.refuses_updates,
        // The guide does not give the catalog's spelling, so both of CREATE TABLE's are taken.
        ignores_case: row.collation_name.and_then(|name| {
            match name.trim().to_lowercase().as_str() {
                "case_insensitive" | "ci" => Some(true),
                "case_sensitive" | "cs" => Some(false),
                _ => None,
            }
        }),
        identifies: row.identifies,
        is_constrained: row.is_constrained,
        labels: row.labels.0,
    }
}

fn side_effect(row: SideEffectRow) -> SideEffect {
    SideEffect {
        description: row.description,
        on_insert: row.on_insert,
        on_update: row.on_update,
        on_delete: row.on_delete,
        watches: row.watches.0,
        partition_key: row.partition_key.0,
    }
}

pub async fn tables(session: &Session) -> Result<Vec<TableSummary>> {
    let mut tables = Vec::new();
    for query in session.sql().tables(None) {
        tables.extend(session.fetch(&query).await?.iter().map(summary));
    }
    Ok(tables)
}

pub async fn partitions(session: &Session) -> Result<Vec<TableSummary>> {
    let Some(query) = session.sql().partitions() else {
        return Ok(Vec::new());
    };
    Ok(session.fetch(&query).await?.iter().map(summary).collect())
}

pub async fn find(session: &Session, wanted: &TableRef) -> Result<Option<Table>> {
    for query in session.sql().tables(Some(wanted)) {
        if let Some(row) = session.fetch(&query).await?.pop() {
            return describe(session, &row).await.map(Some);
        }
    }
    Ok(None)
}

async fn describe(session: &Session, listed: &TableRow) -> Result<Table> {
    let sql = session.sql();
    let summary = summary(listed);
    let key = |rows: &[KeyRow]| UniqueKey {
        primary: rows[0].is_primary,
        columns: rows.iter().map(|row| row.column_name.clone()).collect(),
    };
    let (referring, key_columns): (Vec<KeyRow>, Vec<KeyRow>) = session
        .fetch(&sql.keys(summary.id))
        .await?
        .into_iter()
        .partition(|row| row.is_foreign);
    let column = |mut row: ColumnRow| {
        row.identifies |= referring
            .iter()
            .any(|key| key.column_name == row.column_name);
        column(row)
    };
    let side_effects = match sql.side_effects(summary.id) {
        Some(query) => session.fetch(&query).await?,
        None => Vec::new(),
    };
    Ok(Table {
        columns: session
            .fetch(&sql.columns(&summary))
            .await?
            .into_iter()
            .map(column)
            .collect(),
        keys: key_columns
            .chunk_by(|a, b| a.key_name == b.key_name)
            .map(key)
            .collect(),
        side_effects: side_effects.into_iter().map(side_effect).collect(),
        repertoire: Repertoire::of_server(&listed.server_encoding),
        unit: if listed.server_encoding == "SQL_ASCII" {
            Unit::Bytes
        } else {
            Unit::Chars
        },
        engine: sql.engine(),
        summary,
    })
}

/// A near miss is suggested, never taken: the wrong table is the worst thing to guess.
pub async fn table(session: &Session, wanted: &TableRef) -> Result<Table> {
    if let Some(table) = find(session, wanted).await? {
        return Ok(table);
    }
    let start: String = wanted.name.to_lowercase().chars().take(4).collect();
    let all = tables(session).await?;
    let alike: Vec<&TableName> = all
        .iter()
        .map(|table| &table.name)
        .filter(|name| name.name.to_lowercase().contains(&start))
        .collect();
    let hint = if alike.is_empty() {
        "Check its name, and that this is the right warehouse.".into()
    } else {
        format!("Did you mean {}?", some_of(alike))
    };
    Err(Error::new(Code::NoSuchTable, format!("there is no table {wanted}")).hint(hint))
}

/// Whether a policy that the catalog does not show hides or masks some of the table.
pub async fn has_hidden_policy(session: &Session, table: &Table) -> Result<bool> {
    match session
        .sql()
        .protection_trial(table.name())
        .filter(|_| table.summary.kind == TableKind::Table)
    {
        Some(statement) => Box::pin(session.is_protected(&statement)).await,
        None => Ok(false),
    }
}

pub async fn sample(session: &Session, table: &Table) -> Result<Sample> {
    let rows = session.fetch(&session.sql().sample(table)).await?;
    Ok(Sample {
        columns: table
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect(),
        rows,
    })
}

pub async fn is_empty(session: &Session, table: &TableName) -> Result<bool> {
    session.fetch_one(&session.sql().is_empty(table)).await
}

/// The rows that `query` counts in each scope of `delete`: each partition, or the whole table.
pub async fn rows_in_scopes(
    session: &Session,
    query: &Query<ScopeCountRow>,
    delete: &Delete,
) -> Result<Vec<u64>> {
    let scopes = if let Delete::Partitions(partitions) = delete {
        partitions.len()
    } else {
        1
    };
    let mut counts = vec![0; scopes];
    for row in session.fetch(query).await? {
        let count = counts
            .get_mut(row.scope_index)
            .ok_or_else(|| Error::internal("rows were counted in an unknown scope"))?;
        *count = row.row_count;
    }
    Ok(counts)
}
