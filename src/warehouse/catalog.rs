//! Tables, as the catalog describes them.

use super::{Row, Session};
use crate::model::error::{Error, Result};
use crate::model::lengths::Unit;
use crate::model::names::{TableName, TableRef};
use crate::model::table::{Column, Hazard, Sample, Table, TableKind, TableSummary, UniqueKey};
use crate::model::text::some_of;
use crate::model::types::ColumnType;

fn summary(row: &Row) -> Result<TableSummary> {
    Ok(TableSummary {
        name: TableName { schema: row.get(0)?, name: row.get(1)? },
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
        ty: if row.flag(3) { ColumnType::Parsed(underlying) } else { ColumnType::parse(&underlying) },
        nullable: row.flag(4),
        default: row.nullable(5)?,
        generated: row.flag(6),
        sequence: row.nullable(7)?,
    })
}

fn hazard(row: &Row) -> Result<Hazard> {
    Ok(Hazard {
        description: row.get(0)?,
        on_insert: row.flag(1),
        on_update: row.flag(2),
        on_delete: row.flag(3),
        watches: row.json(4)?,
    })
}

pub async fn tables(session: &Session) -> Result<Vec<TableSummary>> {
    session.rows(&session.sql().tables(None)).await?.iter().map(summary).collect()
}

pub async fn find(session: &Session, wanted: &TableRef) -> Result<Option<Table>> {
    let sql = session.sql();
    let Some(row) = session.rows(&sql.tables(Some(wanted))).await?.pop() else { return Ok(None) };
    let summary = summary(&row)?;
    let key = |row: &Row| Ok(UniqueKey { primary: row.flag(0), columns: row.json(1)? });
    Ok(Some(Table {
        columns: session.rows(&sql.columns(summary.id)).await?.iter().map(column).collect::<Result<_>>()?,
        keys: session.rows(&sql.keys(summary.id)).await?.iter().map(key).collect::<Result<_>>()?,
        hazards: session.rows(&sql.hazards(summary.id)).await?.iter().map(hazard).collect::<Result<_>>()?,
        unit: if row.flag(5) { Unit::Bytes } else { Unit::Chars },
        summary,
    }))
}

/// A near miss is suggested, never taken: the wrong table is the worst thing to guess.
pub async fn table(session: &Session, wanted: &TableRef) -> Result<Table> {
    if let Some(table) = find(session, wanted).await? {
        return Ok(table);
    }
    let start: String = wanted.name.to_lowercase().chars().take(4).collect();
    let all = tables(session).await?;
    let alike: Vec<&TableName> =
        all.iter().map(|table| &table.name).filter(|name| name.name.to_lowercase().contains(&start)).collect();
    let hint = if alike.is_empty() {
        "`dunnage tables` lists the tables.".into()
    } else {
        format!("Did you mean {}?", some_of(alike))
    };
    Err(Error::usage("no-such-table", format!("there is no table {wanted}")).hint(hint))
}

pub async fn sample(session: &Session, table: &Table) -> Result<Sample> {
    let rows = session.rows(&session.sql().sample(table)).await?;
    Ok(Sample {
        columns: table.columns.iter().map(|column| column.name.clone()).collect(),
        rows: rows.iter().map(Row::cells).collect(),
    })
}

pub async fn is_empty(session: &Session, table: &TableName) -> Result<bool> {
    Ok(session.row(&session.sql().is_empty(table)).await?.flag(0))
}
