//! The ledger: who loaded which objects, when, and what was trimmed. Reading it never creates it.

use jiff::Timestamp;
use std::collections::{HashMap, HashSet};

use super::Session;
use crate::model::checks::gaps::Accepted;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result};
use crate::model::lengths::Unit;
use crate::model::load::ledger::Rereading;
use crate::model::load::ledger::UndoneLoad;
use crate::model::load::ledger::{
    GapDecision, LEDGER_VERSION, LoadFilter, LoadHistory, LoadRecord, LoadedObject, Restoration,
    RowCounts, Trimmed,
};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::LoadKind;
use crate::model::load::mode::Partition;
use crate::model::load::restore::OtherLoad;
use crate::model::load::undo::KeptTable;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::model::source::location::Location;
use crate::model::source::tables::VersionMark;
use crate::sql::rows::ledger::SequelRow;
use crate::sql::rows::ledger::{DecisionRow, LoadRow, ObjectRow, OtherLoadRow, SeenObjectRow};
use crate::sql::{self, Fragment};

/// The ledger in one schema, as one session sees it.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub session: &'a Session,
    pub schema: &'a str,
}

fn load_record(row: LoadRow) -> LoadRecord {
    LoadRecord {
        load_id: row.load_id,
        table: row.table_name,
        table_id: row.table_id,
        ordinal: row.ordinal,
        mode: row.mode,
        committed_at: row
            .committed_time
            .strftime("%Y-%m-%dT%H:%M:%SZ")
            .to_string(),
        ended_at: row.committed_time,
        database_user: row.database_user,
        operator: row.operator,
        rows: RowCounts {
            read: row.rows_read,
            loaded: row.rows_loaded,
            rejected: row.rows_rejected,
            skipped: row.rows_skipped,
            updated: row.rows_updated,
            deleted: row.rows_deleted,
        },
        files: row.files,
        rejects_file: row.rejects_file,
        command: row.command,
        key: row.key_columns.0,
        found_empty: row.found_empty,
        ..LoadRecord::default()
    }
}

/// Tells `load` of a restore, a retry or an undo that it was the subject of, or carried out.
fn take_in(load: &mut LoadRecord, row: &SequelRow) {
    let is_own = row.sequel_id == load.load_id;
    if row.is_undone && !is_own {
        return;
    }
    if row.mode == LoadKind::Restore.word() {
        load.restores.push(Restoration {
            restore_id: row.sequel_id.clone(),
            load_id: row.load_id.clone(),
            column: row.column_name.clone(),
        });
    } else if is_own {
        load.follows = Some(row.load_id.clone());
        load.corrected
            .extend(Some(row.column_name.clone()).filter(|column| !column.is_empty()));
    } else if row.mode == LoadKind::Undo.word() {
        load.undone_by = Some(row.sequel_id.clone());
    } else if row.mode == LoadKind::Retry.word() {
        load.retried_by = Some(row.sequel_id.clone());
    }
}

fn loaded_object(uri: &str, size: u64, etag: &str, rows: u64, partition: &str) -> LoadedObject {
    let (etag, table) = VersionMark::split(etag);
    LoadedObject {
        uri: uri.into(),
        size,
        etag,
        rows,
        partition: partition.into(),
        table,
    }
}

/// Adds a file of one load to what earlier loads have left.
fn remember(
    history: &mut LoadHistory,
    row: &SeenObjectRow,
    object: LoadedObject,
    undone: &[UndoneLoad],
) {
    let uri = object.uri.clone();
    if row.mode == LoadKind::Retry.word() {
        match history.objects.get_mut(&uri) {
            Some((_, loaded)) => loaded.rows += object.rows,
            None => _ = history.replayed.insert(uri, (row.ordinal, object)),
        }
    } else if row.mode == LoadKind::Replay.word() {
        history.replayed.insert(uri, (row.ordinal, object));
    } else {
        let relied_on = |undone: &UndoneLoad| (undone.load..undone.undo).contains(&row.ordinal);
        if row.skipped_rows && undone.iter().any(relied_on) {
            history.incomplete.insert(uri.clone());
        } else {
            history.incomplete.remove(&uri);
        }
        if row.is_unread {
            history.unread.insert(uri.clone());
        } else {
            history.unread.remove(&uri);
        }
        history.objects.insert(uri, (row.ordinal, object));
    }
}

impl Ledger<'_> {
    /// Turns a refused statement into the SQL that an administrator has to run.
    pub(super) fn needs(self, failure: Error, first: Vec<Fragment>) -> Error {
        if failure.code != Code::PermissionDenied {
            return failure;
        }
        let statements = first.into_iter().chain(
            self.session
                .sql()
                .grant_ledger(self.schema, &self.session.user),
        );
        let script: String = statements
            .map(|statement| format!("\n{statement};"))
            .collect();
        Error::new(
            Code::LedgerPermission,
            format!(
                "the ledger in schema {} cannot be used: {failure}",
                self.schema
            ),
        )
        .hint(format!("Ask an administrator to run:{script}"))
    }

    pub(super) async fn exists(self) -> Result<bool> {
        let sql = self.session.sql();
        if !self
            .session
            .fetch_one(&sql.ledger_exists(self.schema))
            .await?
            .has_ledger
        {
            return Ok(false);
        }
        let version = self
            .session
            .fetch_one(&sql.ledger_version(self.schema))
            .await
            .map_err(|failure| self.needs(failure, Vec::new()))?;
        match version {
            LEDGER_VERSION => Ok(true),
            newer => Err(Error::new(
                Code::LedgerVersion,
                format!(
                    "the ledger is of version {newer}, and this dunnage knows version \
                     {LEDGER_VERSION}"
                ),
            )
            .hint("Upgrade dunnage.")),
        }
    }

    /// `IF NOT EXISTS` fails when two sessions race. So creators take turns where they can, and one
    /// that fails looks whether another has done it.
    pub async fn ensure(self) -> Result<()> {
        if self.exists().await? {
            return Ok(());
        }
        let Err(failure) = self.create().await else {
            return Ok(());
        };
        let done_by_another = self.session.execute(sql::ROLLBACK).await.is_ok()
            && self.exists().await.unwrap_or(false);
        if done_by_another {
            Ok(())
        } else {
            Err(failure)
        }
    }

    async fn create(self) -> Result<()> {
        let session = self.session;
        let sql = self.session.sql();
        session.execute(sql::BEGIN).await?;
        if let Some(statement) = sql.serialise_ledger_creation() {
            session.execute(&statement).await?;
        }
        let found = session.fetch_one(&sql.ledger_exists(self.schema)).await?;
        if !found.has_ledger {
            let statements = sql.create_ledger(self.schema, !found.has_schema);
            for statement in &statements {
                session
                    .execute(statement)
                    .await
                    .map_err(|failure| self.needs(failure, statements.clone()))?;
            }
        }
        session.execute(sql::COMMIT).await.map(drop)
    }

    /// What is remembered of `table`, and of these `objects` in it, or of all. Partitions are
    /// spelled anew by `partition_of`, since a column's type or the feed's time zone may have
    /// changed since they were recorded.
    pub async fn load_history(
        self,
        table: &Table,
        objects: Option<&[&Location]>,
        partition_of: impl Fn(&Partition) -> String,
    ) -> Result<LoadHistory> {
        if !self.exists().await? {
            return Ok(LoadHistory::default());
        }
        let session = self.session;
        let sql = self.session.sql();
        let undone = session.fetch(&sql.undone_loads(self.schema, table)).await?;
        let undone: Vec<UndoneLoad> = undone
            .into_iter()
            .map(|row| UndoneLoad {
                load: row.load_ordinal,
                undo: row.undo_ordinal,
                had_deleted: row.had_deleted,
            })
            .collect();
        let summary = session
            .fetch_one(&sql.ledger_summary(self.schema, table, &undone))
            .await?;
        let mut history = LoadHistory {
            loads: summary.load_count,
            last_found_empty: summary.last_found_empty,
            last_replace: summary.last_replace,
            rests_on_baseline: summary.last_baseline > summary.last_load,
            ..LoadHistory::default()
        };
        for row in session
            .fetch(&sql.replaced_partitions(self.schema, table, &undone))
            .await?
        {
            let last = history
                .replaced
                .entry(partition_of(
                    &loaded_object(&row.any_uri, 0, &row.any_etag, 0, &row.partition_values)
                        .values(),
                ))
                .or_default();
            *last = row.last_ordinal.max(*last);
        }
        let locations = || objects.into_iter().flatten().copied();
        let wanted: HashSet<&str> = locations().map(Location::as_str).collect();
        let folder = Location::common_folder(locations());
        let seen = sql.seen_objects(
            self.schema,
            table,
            summary.last_replace,
            folder.as_ref().map(Location::as_str),
            &undone,
        );
        let each = |row: SeenObjectRow| {
            let mut object = loaded_object(
                &row.uri,
                row.size,
                &row.etag,
                row.row_count,
                &row.partition_values,
            );
            if let Some(mark) = object.table.clone() {
                let mark = (
                    row.ordinal,
                    VersionMark {
                        added_by: None,
                        ..mark
                    },
                );
                if history.marks.last() != Some(&mark) {
                    history.marks.push(mark);
                }
            }
            if objects.is_none() || wanted.contains(object.uri.as_str()) {
                if !history.replaced.is_empty() {
                    object.partition = partition_of(&object.values());
                }
                remember(&mut history, &row, object, &undone);
            }
            Ok(())
        };
        session.fetch_each(&seen, each).await?;
        Ok(history)
    }

    /// Belongs inside the load's own transaction, so that the record exists exactly if the rows do.
    pub async fn record(
        self,
        record: &LoadRecord,
        statements: &str,
        objects: &[LoadedObject],
    ) -> Result<()> {
        let sql = self.session.sql();
        let rejects = sql.record_rejects(self.schema, &record.load_id, &record.rejected_rows);
        for statement in [
            sql.record_load(self.schema, record, statements, objects),
            rejects,
        ]
        .concat()
        {
            self.session
                .execute(&statement)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        Ok(())
    }

    /// What stands accepted of a [`GapDecision`]'s subject, and the number of the last decision.
    pub async fn accepted(self, table: &Table, subject: &str) -> Result<(Accepted, u64)> {
        let mut accepted = Accepted::new();
        let mut ordinal = 0;
        if self.exists().await? {
            let apply = |row: DecisionRow| {
                let reasons = accepted.entry(row.stream).or_default();
                let ids = row.first_id..=row.last_id.max(row.first_id);
                match row.reason {
                    Some(reason) => reasons.insert(ids, reason),
                    None => reasons.remove(ids),
                }
                ordinal = row.ordinal;
                Ok(())
            };
            let query = self.session.sql().decisions(self.schema, table, subject);
            self.session
                .fetch_each(&query, apply)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        Ok((accepted, ordinal))
    }

    pub async fn rule(self, table: &Table, decision: &GapDecision) -> Result<()> {
        self.ensure().await?;
        self.session.execute(sql::BEGIN).await?;
        if let Some(statement) = self.session.sql().durable_commit() {
            self.session.execute(statement).await?;
        }
        for statement in self
            .session
            .sql()
            .record_decision(self.schema, table, decision)
        {
            self.session
                .execute(&statement)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        self.session.execute_regardless(sql::COMMIT).await.map(drop)
    }

    /// Newest first.
    pub async fn loads(self, which: LoadFilter<'_>, most: usize) -> Result<Vec<LoadRecord>> {
        if !self.exists().await? {
            return Ok(Vec::new());
        }
        let session = self.session;
        let sql = self.session.sql();
        let mut loads: Vec<LoadRecord> = session
            .fetch(&sql.loads(self.schema, which, most))
            .await?
            .into_iter()
            .map(load_record)
            .collect();
        if loads.is_empty() {
            return Ok(loads);
        }
        let ids: Vec<&str> = loads.iter().map(|load| load.load_id.as_str()).collect();
        let trims = sql.trims(self.schema, &ids);
        let sequels = sql.sequels(self.schema, &ids);
        let has_rejects = loads.iter().any(|load| load.rows.rejected > 0);
        let dismissals = has_rejects.then(|| sql.dismissals(self.schema, &ids));
        let positions: HashMap<String, usize> =
            ids.iter().map(|id| (*id).to_owned()).zip(0..).collect();
        for row in session.fetch(&sequels).await? {
            let concerned = [&row.sequel_id, &row.load_id].map(|id| positions.get(id));
            concerned
                .into_iter()
                .flatten()
                .for_each(|&at| take_in(&mut loads[at], &row));
        }
        if let Some(dismissals) = dismissals {
            for row in session.fetch(&dismissals).await? {
                positions
                    .get(&row.load_id)
                    .into_iter()
                    .for_each(|&at| loads[at].dismissed = Some(row.reason.clone()));
            }
        }
        let kept: HashMap<String, Timestamp> = self
            .kept_tables()
            .await?
            .into_iter()
            .filter(|kept| kept.until > Timestamp::now())
            .map(|kept| (kept.stem().to_owned(), kept.until))
            .collect();
        for load in &mut loads {
            let stem = load.load_id.parse().ok().map(|id| KeptTable::stem_for(&id));
            load.undo_until = stem.and_then(|stem| kept.get(&stem).copied());
        }
        for row in session.fetch(&trims).await? {
            let unit = Unit::from_word(&row.unit).unwrap_or(Unit::Chars);
            let trimmed = Trimmed {
                column: row.column_name,
                limit: row.width,
                unit,
                longest: row.longest,
                rows: row.row_count,
                padded: row.padded,
            };
            if let Some(&at) = positions.get(&row.load_id) {
                loads[at].trimmed.push(trimmed);
            }
        }
        Ok(loads)
    }

    pub async fn statements_of(self, load: &LoadId) -> Result<String> {
        self.session
            .fetch_one(&self.session.sql().statements_of(self.schema, load))
            .await
    }

    /// Each with the id of its load.
    pub async fn objects_of(self, load_ids: &[&str]) -> Result<Vec<(String, LoadedObject)>> {
        let rows = self
            .session
            .fetch(&self.session.sql().objects_of(self.schema, load_ids))
            .await?;
        let with_load = |row: ObjectRow| {
            let object = loaded_object(
                &row.uri,
                row.size,
                &row.etag,
                row.row_count,
                &row.partition_values,
            );
            (row.load_id, object)
        };
        Ok(rows.into_iter().map(with_load).collect())
    }

    /// Oldest first.
    pub async fn others(self, load: &LoadId) -> Result<Vec<OtherLoad>> {
        let other = |row: OtherLoadRow| OtherLoad {
            load_id: row.load_id,
            mode: row.mode,
            found_empty: row.found_empty,
            is_later: row.is_later,
            rejected_rows: row.rejected_rows,
            skipped_rows: row.skipped_rows,
        };
        let rows = self
            .session
            .fetch(&self.session.sql().other_loads(self.schema, load))
            .await?;
        Ok(rows.into_iter().map(other).collect())
    }

    /// The ids of the loads whose files have all been loaded again.
    pub async fn reread(self, table: &TableName, rereading: Rereading) -> Result<HashSet<String>> {
        let ids = self
            .session
            .fetch(
                &self
                    .session
                    .sql()
                    .reread_loads(self.schema, table, rereading),
            )
            .await?;
        Ok(ids.into_iter().collect())
    }
}
