//! `dunnage tables`

use serde_json::{Value, json};

use super::args::TablesArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::schema::details::TableDetails;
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
            let details = tables::details(context, &described.table, job).await?;
            output.report(&as_json(&described, &details), || {
                text(&described) + &facts(&details)
            });
        }
        None => {
            let tables = tables::list(context, job).await?;
            output.report(&json!({ "tables": tables }), || {
                let rows = tables.iter().map(|table| {
                    [
                        table.name.to_string(),
                        table.label.clone(),
                        table.estimated_rows.map(count).unwrap_or_default(),
                    ]
                });
                columns(["table", "kind", ">rows (estimate)"], rows)
            });
        }
    }
    Ok(Exit::Done)
}

fn facts(details: &TableDetails) -> String {
    let line = |(heading, text): (String, String)| {
        format!(
            "{heading:<14} {}\n",
            text.replace('\n', &format!("\n{:15}", ""))
        )
    };
    let lines: String = details.facts().into_iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

fn as_json(Description { table, spec, drift }: &Description, details: &TableDetails) -> Value {
    let column = |column: &Column| {
        json!({
            "name": column.name,
            "type": column.ty.to_string(),
            "limit": column.ty.limit(),
            "nullable": column.nullable,
            "default": column.default,
            "comment": details.comments.get(&column.name),
            "encoding": details.encodings.get(&column.name),
            "readable": !details.hidden_columns.contains(&column.name),
        })
    };
    let mut object = json!({
        "table": table.name(),
        "kind": table.summary.kind,
        "label": table.summary.label,
        "estimated_rows": table.summary.estimated_rows,
        "unit": table.unit,
        "columns": table.columns.iter().map(column).collect::<Vec<Value>>(),
        "keys": table.keys,
        "schema_file": spec.as_ref().map(|spec| &spec.file),
        "drift": drift,
    });
    if let (Value::Object(object), Value::Object(details)) = (&mut object, json!(details)) {
        object.extend(details);
    }
    object
}

fn text(Description { table, spec, drift }: &Description) -> String {
    let rows = table.columns.iter().map(|column| table.describe(column));
    let estimate = table
        .summary
        .estimated_rows
        .map(|rows| format!(", about {}", plural(rows, "row")))
        .unwrap_or_default();
    let label = match table.summary.label.as_str() {
        "table" => String::new(),
        label => format!(" ({label})"),
    };
    let comparison = match spec {
        None => "It has no schema file.\n".into(),
        Some(spec) if drift.is_empty() => format!("✓ No drift from {}\n", spec.file),
        Some(_) => drift
            .iter()
            .map(|drift| format!("{} {}\n", drift.severity.mark(), drift.message))
            .collect(),
    };
    format!(
        "{}{label}{estimate}\n\n{}\n{comparison}",
        table.name(),
        columns(["column", "type", "nulls", "key", "default"], rows)
    )
}
