//! `dunnage tables`

use serde_json::{Value, json};

use super::args::TablesArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::schema::table::Column;
use crate::model::text::{count, plural};
use crate::ops::tables::{self, Description};

pub async fn run(invocation: &Invocation, arguments: TablesArgs) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    match arguments.table {
        Some(table) => {
            let described = tables::describe(context, &table, job).await?;
            output.report(&as_json(&described), || text(&described));
        }
        None => {
            let tables = tables::list(context, job).await?;
            output.report(&json!({ "tables": tables }), || {
                let rows = tables.iter().map(|table| {
                    [
                        table.name.to_string(),
                        table.kind.label().into(),
                        table.estimated_rows.map(count).unwrap_or_default(),
                    ]
                });
                columns(["table", "kind", ">rows (estimate)"], rows)
            });
        }
    }
    Ok(Exit::Done)
}

fn as_json(Description { table, spec, drift }: &Description) -> Value {
    let column = |column: &Column| {
        json!({
            "name": column.name,
            "type": column.ty.to_string(),
            "limit": column.ty.limit(),
            "nullable": column.nullable,
            "default": column.default
        })
    };
    json!({
        "table": table.name(),
        "kind": table.summary.kind,
        "estimated_rows": table.summary.estimated_rows,
        "unit": table.unit,
        "columns": table.columns.iter().map(column).collect::<Vec<Value>>(),
        "keys": table.keys,
        "schema_file": spec.as_ref().map(|spec| &spec.file),
        "drift": drift,
    })
}

fn text(Description { table, spec, drift }: &Description) -> String {
    let rows = table.columns.iter().map(|column| table.describe(column));
    let estimate = table
        .summary
        .estimated_rows
        .map(|rows| format!(", about {}", plural(rows, "row")))
        .unwrap_or_default();
    let comparison = match spec {
        None => "It has no schema file.\n".into(),
        Some(spec) if drift.is_empty() => format!("✓ No drift from {}\n", spec.file),
        Some(_) => drift
            .iter()
            .map(|drift| format!("{} {}\n", drift.severity.mark(), drift.message))
            .collect(),
    };
    format!(
        "{}{estimate}\n\n{}\n{comparison}",
        table.name(),
        columns(["column", "type", "nulls", "key", "default"], rows)
    )
}
