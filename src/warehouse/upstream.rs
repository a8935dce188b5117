//! A table of an upstream PostgreSQL, read as a file is: ranges of its key are its splits. All of
//! them come from one read-only transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{ArrayRef, BinaryViewArray};
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Session, catalog};
use crate::formats::reader::{BatchSink, ColumnStats, FileReader, ReadRequest, SplitInfo, Storage};
use crate::formats::typed;
use crate::model::checks::ids::IdRange;
use crate::model::error::{Code, Error, Result};
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::table::TableKind;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, Origin};
use crate::model::source::upstream::OpenSnapshot;
use crate::sql::upstream::{self as sql, RangeRow};

/// A replay fetches no more than this many rows around a missing one.
const ROWS_PER_RANGE: usize = 1_000;

struct Snapshot {
    session: Mutex<Session>,
    runtime: Handle,
    table: TableName,
    columns: Vec<SourceColumn>,
    /// The primary key, if that is one whole number.
    key: Option<usize>,
    ranges: Vec<RangeRow>,
    cursors: AtomicUsize,
}

struct UpstreamTable(Arc<Snapshot>);

/// So that it is not taken for the warehouse's failure.
pub fn of_upstream(mut failure: Error) -> Error {
    failure.message = format!("upstream: {}", failure.message);
    if failure.code == Code::PermissionDenied {
        failure = failure
            .hint("Ask for SELECT on that table, for a user from whom no policy hides rows.");
    }
    failure
}

/// Takes the snapshot, which `session` then holds.
pub async fn open(mut session: Session, location: &Location, table: &TableRef) -> Result<Object> {
    if session.sql().engine() != Engine::Postgres {
        return Err(
            Error::new(Code::Source, "only PostgreSQL is read as a source")
                .hint("UNLOAD the table to S3, and name that folder."),
        );
    }
    let table = catalog::table(&session, table).await?;
    for statement in sql::BEGIN {
        session.execute(statement).await?;
    }
    // Neither a materialised view nor a foreign table can be locked.
    if table.summary.kind == TableKind::Table || table.summary.label == "view" {
        session
            .execute(&sql::lock(table.name()).to_string())
            .await?;
    }
    let key = match table.primary_key() {
        Some([only]) => table
            .position(only)
            .filter(|&key| table.columns[key].ty.is_whole_number()),
        _ => None,
    };
    let name = table.name();
    let key_name = key.map(|key| table.columns[key].name.as_str());
    let ranges = session
        .fetch(&sql::ranges(name, key_name, ROWS_PER_RANGE))
        .await?;
    let size = session.fetch_one(&sql::bytes(session.sql(), name)).await?;
    // It outlives the job that opened it. A reader stops between two fetches.
    session.hand_to(&CancellationToken::new());
    let columns = table.columns.iter().map(|column| SourceColumn {
        name: column.name.clone(),
        ty: typed::spelled(&column.ty),
    });
    let snapshot = Snapshot {
        session: Mutex::new(session),
        runtime: Handle::current(),
        table: name.clone(),
        columns: columns.collect(),
        key,
        ranges,
        cursors: AtomicUsize::new(0),
    };
    let now = Timestamp::now();
    Ok(Object {
        location: location.clone(),
        size,
        etag: now.to_string(),
        modified: Some(now),
        origin: Origin::Upstream(OpenSnapshot(Arc::new(snapshot))),
    })
}

pub fn reader(snapshot: &OpenSnapshot) -> Result<Box<dyn FileReader>> {
    let snapshot = snapshot
        .0
        .clone()
        .downcast()
        .map_err(|_| Error::internal("a snapshot of another kind"))?;
    Ok(Box::new(UpstreamTable(snapshot)))
}

impl Snapshot {
    fn ids(&self, split: usize) -> Option<IdRange> {
        let range = self.ranges.get(split)?;
        IdRange::between(range.first_id?, range.last_id?)
    }

    fn ask<T>(&self, work: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        self.runtime
            .block_on(async { work(&*self.session.lock().await).await })
            .map_err(of_upstream)
    }
}

impl FileReader for UpstreamTable {
    fn columns(&self) -> &[SourceColumn] {
        &self.0.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        self.0
            .ranges
            .iter()
            .map(|range| SplitInfo {
                rows: range.row_count,
            })
            .collect()
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        let snapshot = &self.0;
        let name = |column: usize| snapshot.columns[column].name.as_str();
        let names: Vec<&str> = request.columns.iter().map(|&column| name(column)).collect();
        let cursor = snapshot.cursors.fetch_add(1, Ordering::Relaxed);
        let range = snapshot.key.map(name).zip(snapshot.ids(request.split));
        snapshot.ask(async |session| {
            session
                .execute(&sql::declare(cursor, &snapshot.table, &names, range))
                .await
        })?;
        let mut left = snapshot.ranges[request.split].row_count;
        while left > 0 {
            let rows = snapshot
                .ask(async |session| session.fetch(&sql::fetch(cursor, ROWS_PER_RANGE)).await)?;
            left = left
                .checked_sub(rows.len() as u64)
                .filter(|_| !rows.is_empty())
                .ok_or_else(|| {
                    Error::new(
                        Code::StalePlan,
                        format!(
                            "upstream: {} gives other rows each time that it is read",
                            snapshot.table
                        ),
                    )
                    .hint("Name a table, or a view that does not depend on the time.")
                })?;
            let column = |at: usize| {
                Arc::new(BinaryViewArray::from_iter(
                    rows.iter().map(|row| row[at].as_deref()),
                )) as ArrayRef
            };
            let batch = typed::batch_of((0..names.len()).map(column).collect(), rows.len());
            if !each(batch.map_err(Error::internal)?.into())? {
                break;
            }
        }
        snapshot
            .ask(async |session| session.execute(&sql::close(cursor)).await)
            .map(drop)
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn statistics(&self, split: usize, column: usize) -> ColumnStats {
        let span = self.0.ids(split).filter(|_| self.0.key == Some(column));
        ColumnStats {
            span,
            nulls: span.map(|_| 0),
        }
    }

    fn storage(&self) -> Storage {
        Storage::Stream(vec![("format", "a PostgreSQL table".into())])
    }
}
