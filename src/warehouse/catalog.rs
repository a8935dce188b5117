//! Tables, as the catalog describes them.

use super::{Row, Session};
use crate::model::error::{Error, Result};
use crate::model::lengths::Unit;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::table::{
    Column, Sample, SideEffect, Table, TableKind, TableSummary, UniqueKey,
};
use crate::model::schema::types::ColumnType;
use crate::model::text::some_of;

fn summary(row: &Row) -> Result<TableSummary> {
    Ok(TableSummary {
        name: TableName {
            schema: row.get(0)?,
            name: row.get(1)?,
        },
        id: row.get(2)?,
        kind: match row.optional(3) {
            Some("table") => TableKind::Table,
            Some("foreign") => TableKind::Foreign,
            _ => TableKind::View,
        },
        estimated_rows: row.nullable(4)?,
    })
}

fn column(row: &Row) -> Result<Column> {
    let underlying: String = row.get(2)?;
    Ok(Column {
        name: row.get(0)?,
        declared: row.get(1)?,
        ty: if row.flag(3) {
            ColumnType::Parsed(underlying)
        } else {
            ColumnType::parse(&underlying)
        },
        nullable: row.flag(4),
        default: row.nullable(5)?,
        generated: row.flag(6),
        sequence: row.nullable(7)?,
        refuses_values: row.flag(8),
        identifies: row.flag(9),
        labels: if row.flag(3) {
            row.json(10)?
        } else {
            Vec::new()
        },
    })
}

fn hazard(row: &Row) -> Result<SideEffect> {
    Ok(SideEffect {
        description: row.get(0)?,
        on_insert: row.flag(1),
        on_update: row.flag(2),
        on_delete: row.flag(3),
        watches: row.json(4)?,
        partition_key: row.json(5)?,
    })
}

pub async fn tables(session: &Session) -> Result<Vec<TableSummary>> {
    let mut tables = Vec::new();
    for query in session.sql().tables(None) {
        for row in session.rows(&query).await? {
            tables.push(summary(&row)?);
        }
    }
    Ok(tables)
}

pub async fn find(session: &Session, wanted: &TableRef) -> Result<Option<Table>> {
    for query in session.sql().tables(Some(wanted)) {
        if let Some(row) = session.rows(&query).await?.pop() {
            return describe(session, &row).await.map(Some);
        }
    }
    Ok(None)
}

async fn describe(session: &Session, listed: &Row) -> Result<Table> {
    let sql = session.sql();
    let summary = summary(listed)?;
    let key = |rows: &[Row]| {
        Ok(UniqueKey {
            primary: rows[0].flag(1),
            columns: rows.iter().map(|row| row.get(2)).collect::<Result<_>>()?,
        })
    };
    let key_columns = session.rows(&sql.keys(summary.id)).await?;
    let hazards = match sql.hazards(summary.id) {
        Some(query) => session.rows(&query).await?,
        None => Vec::new(),
    };
    Ok(Table {
        columns: session
            .rows(&sql.columns(&summary))
            .await?
            .iter()
            .map(column)
            .collect::<Result<_>>()?,
        keys: key_columns
            .chunk_by(|a, b| a.optional(0) == b.optional(0))
            .map(key)
            .collect::<Result<_>>()?,
        hazards: hazards.iter().map(hazard).collect::<Result<_>>()?,
        unit: if listed.flag(5) {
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
    Err(Error::usage("no-such-table", format!("there is no table {wanted}")).hint(hint))
}

pub async fn sample(session: &Session, table: &Table) -> Result<Sample> {
    let rows = session.rows(&session.sql().sample(table)).await?;
    Ok(Sample {
        columns: table
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect(),
        rows: rows.iter().map(Row::cells).collect(),
    })
}

pub async fn is_empty(session: &Session, table: &TableName) -> Result<bool> {
    Ok(session.row(&session.sql().is_empty(table)).await?.flag(0))
}
