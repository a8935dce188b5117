//! Reading a table's details from the catalog.

use super::Session;
use crate::model::error::{Code, Result};
use crate::model::schema::details::{Definition, TableDetails, TablePartition};
use crate::model::schema::table::TableSummary;
use crate::sql::rows::catalog::FactRow;

/// What a lock or a missing grant keeps from being read is left out, with a note.
pub async fn read(session: &Session, table: &TableSummary) -> Result<TableDetails> {
    let mut details = TableDetails::default();
    let mut sort_key: Vec<(u32, String)> = Vec::new();
    for (subject, query) in session.sql().facts(table) {
        let rows = match session.fetch(&query).await {
            Err(failure)
                if matches!(
                    failure.code,
                    Code::LockTimeout | Code::PermissionDenied | Code::Warehouse
                ) =>
            {
                details
                    .notes
                    .push(format!("{subject} could not be read: {}", failure.message));
                continue;
            }
            rows => rows?,
        };
        for FactRow { kind, name, detail } in rows {
            let name = name.unwrap_or_default();
            let text = detail.clone().unwrap_or_default();
            match kind.as_str() {
                "size" => details.size_bytes = text.parse().ok(),
                "comment" => details.comment = detail,
                "column comment" => _ = details.comments.insert(name, text),
                "hidden" => details.hidden_columns.push(name),
                "view" => details.dependent_views.push(name),
                "index" => details.indexes.push(Definition {
                    name,
                    definition: text,
                }),
                "foreign key" => details.foreign_keys.push(Definition {
                    name,
                    definition: text,
                }),
                "check" => details.checks.push(Definition {
                    name,
                    definition: text,
                }),
                "definition" => details.definition = Some(text.trim().into()),
                "partition key" => details.partition_key = detail,
                "partition" => details
                    .partitions
                    .push(TablePartition { name, bounds: text }),
                "partition of" => {
                    details.partition_of = Some(TablePartition { name, bounds: text })
                }
                "encoding" => details
                    .encodings
                    .extend(detail.map(|encoding| (name, encoding))),
                "sort key" => sort_key.push((text.parse().unwrap_or_default(), name)),
                "distribution" => details.distribution = detail,
                "unsorted" => details.unsorted_percent = text.parse().ok(),
                _ => {}
            }
        }
    }
    sort_key.sort();
    details.sort_key = sort_key.into_iter().map(|(_, column)| column).collect();
    Ok(details)
}
