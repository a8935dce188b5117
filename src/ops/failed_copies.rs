//! Anyone's recent failed COPYs, from a warehouse that keeps a log of them.

use serde::Serialize;

use crate::model::error::copy_error::{CopyError, object_uri, redact};
use crate::model::error::{ErrorKind, Result};
use crate::model::schema::table::TableSummary;
use crate::model::source::location::Location;
use crate::sql::rows::catalog::FailedCopyRow;
use crate::warehouse::{Session, catalog};

/// Beyond this many, only each table's latest failure is listed.
const MAX_LISTED: usize = 50;

/// One failed COPY from the warehouse's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FailedCopy {
    pub query_id: u64,
    pub started_at: String,
    pub table: String,
    pub source: String,
    #[serde(flatten)]
    pub error: CopyError,
}

/// The recent failed COPYs, and what the log may be hiding.
#[derive(Debug, Clone, Serialize)]
pub struct FailedCopies {
    /// Newest first.
    #[serde(rename = "failed_copies")]
    pub list: Vec<FailedCopy>,
    /// Why there may be more than these. An empty list alone proves nothing.
    #[serde(rename = "failed_copies_note")]
    pub caveat: Option<String>,
}

impl FailedCopy {
    /// What to measure. A manifest is not data, so then it is the folder of the file that failed.
    pub fn data(&self) -> Option<Location> {
        let source = Location::from_s3_uri(&self.source)
            .filter(|source| !source.name().contains("manifest"));
        let file = self.error.file.as_deref().and_then(Location::from_s3_uri);
        match (source, file) {
            // COPY's path is a prefix, which need not be a folder.
            (Some(source), Some(file))
                if file != source && file.below(&source.as_folder()).is_none() =>
            {
                file.parent()
            }
            (source, file) => source.or(file?.parent()),
        }
    }
}

/// The log has empty text where it knows nothing.
fn known(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn failed_copy(row: &FailedCopyRow, tables: &[TableSummary]) -> FailedCopy {
    let parsed = CopyError::parse(
        known(&row.error_message)
            .unwrap_or("The log has no reason; the client that ran it was given one."),
    );
    let error = CopyError {
        file: known(&row.file_name)
            .map(object_uri)
            .or(parsed.file.clone()),
        column: parsed
            .column
            .clone()
            .or(known(&row.column_name).map(str::to_owned)),
        limit: parsed.limit.or(known(&row.column_length)
            .and_then(|limit| limit.parse().ok())
            .filter(|&limit| limit > 0)),
        ..parsed
    };
    // The log names a table without its schema, and gives its id only beside an error.
    let id: Option<u32> = row.table_id;
    let name: &str = known(&row.table_name).unwrap_or_default();
    let mut same_name = tables
        .iter()
        .filter(|table| id.map_or(table.name.name == name, |id| table.id == id));
    let table = same_name
        .next()
        .filter(|_| same_name.next().is_none())
        .map_or(name.to_owned(), |table| table.name.to_string());
    FailedCopy {
        query_id: row.query_id,
        started_at: row.started_at.clone(),
        table,
        source: redact(known(&row.data_source).unwrap_or_default()),
        error,
    }
}

/// `None` where the warehouse keeps no such log.
pub async fn recent(session: &Session) -> Result<Option<FailedCopies>> {
    let Some(log) = session.sql().load_log() else {
        return Ok(None);
    };
    let rows = match session.fetch(&log.failures).await {
        Err(failure) if failure.kind() == ErrorKind::Failed => {
            return Ok(Some(FailedCopies {
                list: Vec::new(),
                caveat: Some(format!("The log of failed COPYs cannot be read: {failure}")),
            }));
        }
        rows => rows?,
    };
    let tables = if rows.is_empty() {
        Vec::new()
    } else {
        catalog::tables(session).await?
    };
    let mut list: Vec<FailedCopy> = rows.iter().map(|row| failed_copy(row, &tables)).collect();
    // dunnage's own COPYs go into temporary tables, and were explained when they failed.
    list.retain(|copy| !copy.table.starts_with("dunnage_"));
    list.dedup_by_key(|copy| copy.query_id);
    let mut tables_listed = std::collections::HashSet::new();
    let mut positions = 0..;
    list.retain(|copy| {
        tables_listed.insert(copy.table.clone()) | (positions.next() < Some(MAX_LISTED))
    });
    let sees_all = session
        .fetch(&log.sees_all)
        .await
        .is_ok_and(|rows| rows.first() == Some(&true));
    let caveat = (!sees_all).then(|| {
        format!(
            "Other users' failed COPYs are hidden from {}, who lacks SYSLOG ACCESS UNRESTRICTED.",
            session.user
        )
    });
    let is_cut = rows.len() >= crate::sql::LoadLog::MAX_ROWS;
    let caveat = caveat.or(is_cut.then(|| {
        format!(
            "Only the latest {} errors in the log were read.",
            rows.len()
        )
    }));
    Ok(Some(FailedCopies { list, caveat }))
}
