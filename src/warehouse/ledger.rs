//! The ledger: who loaded which objects, when, and what was trimmed. Reading it never creates it.

use std::collections::{HashMap, HashSet};

use super::{PERMISSION, Row, Session};
use crate::model::checks::gaps::Accepted;
use crate::model::error::{Error, Result};
use crate::model::lengths::Unit;
use crate::model::load::ledger::{
    GapDecision, LEDGER_VERSION, LoadHistory, LoadRecord, LoadedObject, Restoration, RowCounts,
    Trimmed, Which,
};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Choice;
use crate::model::load::restore::OtherLoad;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::sql;

#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub session: &'a Session,
    pub schema: &'a str,
}

fn loaded_object(row: &Row) -> Result<LoadedObject> {
    Ok(LoadedObject {
        uri: row.get(0)?,
        size: row.get(1)?,
        etag: row.get(2)?,
        rows: row.get(3)?,
        partition: row.get(4)?,
    })
}

fn load_record(row: &Row) -> Result<LoadRecord> {
    Ok(LoadRecord {
        load_id: row.get(0)?,
        table: row.get(1)?,
        mode: row.get(2)?,
        committed_at: row.get(3)?,
        database_user: row.get(4)?,
        operator: row.get(5)?,
        rows: RowCounts {
            read: row.get(6)?,
            loaded: row.get(7)?,
            rejected: row.get(8)?,
            skipped: row.get(9)?,
            updated: row.get(10)?,
            deleted: row.get(11)?,
        },
        files: row.get(12)?,
        rejects_file: row.nullable(13)?,
        command: row.get(14)?,
        key: serde_json::from_str(row.optional(15).unwrap_or_default()).unwrap_or_default(),
        found_empty: row.flag(16),
        ..LoadRecord::default()
    })
}

impl Ledger<'_> {
    /// Turns a refused statement into the SQL that an administrator has to run.
    fn needs(self, failure: Error, first: Vec<String>) -> Error {
        if failure.code != PERMISSION {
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
        Error::failed(
            "ledger-permission",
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
            .row(&sql.ledger_exists(self.schema))
            .await?
            .flag(1)
        {
            return Ok(false);
        }
        let version = self
            .session
            .row(&sql.ledger_version(self.schema))
            .await
            .map_err(|failure| self.needs(failure, Vec::new()))?;
        match version.get::<u32>(0)? {
            LEDGER_VERSION => Ok(true),
            newer => Err(Error::usage(
                "ledger-version",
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
        let found = session.row(&sql.ledger_exists(self.schema)).await?;
        if !found.flag(1) {
            let statements = sql.create_ledger(self.schema, !found.flag(0));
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
    pub async fn recall(
        self,
        table: &Table,
        objects: Option<&[Object]>,
        partition_of: impl Fn(&str) -> String,
    ) -> Result<LoadHistory> {
        if !self.exists().await? {
            return Ok(LoadHistory::default());
        }
        let session = self.session;
        let sql = self.session.sql();
        let summary = session.row(&sql.ledger_summary(self.schema, table)).await?;
        let mut memory = LoadHistory {
            loads: summary.get(0)?,
            last_found_empty: summary.get(1)?,
            ..LoadHistory::default()
        };
        for row in session
            .rows(&sql.replaced_partitions(self.schema, table))
            .await?
        {
            let last = memory
                .replaced
                .entry(partition_of(&row.get::<String>(0)?))
                .or_default();
            *last = row.get::<u64>(1)?.max(*last);
        }
        let locations = || objects.into_iter().flatten().map(|object| &object.location);
        let wanted: HashSet<&str> = locations().map(Location::as_str).collect();
        let folder = Location::common_folder(locations());
        let seen = sql.seen_objects(
            self.schema,
            table,
            summary.get(2)?,
            folder.as_ref().map(Location::as_str),
        );
        let remember = |row: Row| {
            let mut object = loaded_object(&row)?;
            if objects.is_none() || wanted.contains(object.uri.as_str()) {
                if !memory.replaced.is_empty() {
                    object.partition = partition_of(&object.uri);
                }
                let known = if row.flag(6) {
                    &mut memory.replayed
                } else {
                    &mut memory.objects
                };
                known.insert(object.uri.clone(), (row.get(5)?, object));
            }
            Ok(())
        };
        session.each_row(&seen, remember).await?;
        Ok(memory)
    }

    /// Belongs inside the load's own transaction, so that the record exists exactly if the rows do.
    pub async fn record(
        self,
        record: &LoadRecord,
        statements: &str,
        objects: &[LoadedObject],
    ) -> Result<()> {
        for statement in self
            .session
            .sql()
            .record_load(self.schema, record, statements, objects)
        {
            self.session
                .execute(&statement)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        Ok(())
    }

    /// What stands accepted of a [`GapDecision`]'s subject, and the number of the last ruling.
    pub async fn accepted(self, table: &Table, subject: &str) -> Result<(Accepted, u64)> {
        let mut accepted = Accepted::new();
        let mut ordinal = 0;
        if self.exists().await? {
            let apply = |row: Row| {
                let reasons = accepted.entry(row.get(0)?).or_default();
                let first: i128 = row.get(1)?;
                let ids = first..=row.get::<i128>(2)?.max(first);
                match row.nullable(3)? {
                    Some(reason) => reasons.insert(ids, reason),
                    None => reasons.remove(ids),
                }
                ordinal = row.get(4)?;
                Ok(())
            };
            let query = self.session.sql().rulings(self.schema, table, subject);
            self.session
                .each_row(&query, apply)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        Ok((accepted, ordinal))
    }

    pub async fn rule(self, table: &Table, ruling: &GapDecision) -> Result<()> {
        self.ensure().await?;
        self.session.execute(sql::BEGIN).await?;
        if let Some(statement) = self.session.sql().durable_commit() {
            self.session.execute(statement).await?;
        }
        for statement in self.session.sql().record_ruling(self.schema, table, ruling) {
            self.session
                .execute(&statement)
                .await
                .map_err(|failure| self.needs(failure, Vec::new()))?;
        }
        self.session.execute_regardless(sql::COMMIT).await.map(drop)
    }

    /// Newest first.
    pub async fn loads(self, which: Which<'_>, most: usize) -> Result<Vec<LoadRecord>> {
        if !self.exists().await? {
            return Ok(Vec::new());
        }
        let session = self.session;
        let sql = self.session.sql();
        let mut loads: Vec<LoadRecord> = session
            .rows(&sql.loads(self.schema, which, most))
            .await?
            .iter()
            .map(load_record)
            .collect::<Result<_>>()?;
        if loads.is_empty() {
            return Ok(loads);
        }
        let ids: Vec<&str> = loads.iter().map(|load| load.load_id.as_str()).collect();
        let trims = sql.trims(self.schema, &ids);
        let restores = sql.restores(self.schema, &ids);
        let positions: HashMap<String, usize> =
            ids.iter().map(|id| (*id).to_owned()).zip(0..).collect();
        for row in session.rows(&restores).await? {
            let done = Restoration {
                restore_id: row.get(0)?,
                load_id: row.get(1)?,
                column: row.get(2)?,
            };
            let concerned = [&done.restore_id, &done.load_id].map(|id| positions.get(id));
            concerned
                .into_iter()
                .flatten()
                .for_each(|&at| loads[at].restores.push(done.clone()));
        }
        for row in session.rows(&trims).await? {
            let unit = row
                .optional(3)
                .and_then(Unit::from_word)
                .unwrap_or(Unit::Chars);
            let trimmed = Trimmed {
                column: row.get(1)?,
                limit: row.get(2)?,
                unit,
                longest: row.get(4)?,
                rows: row.get(5)?,
                padded: row.flag(6),
            };
            if let Some(&at) = positions.get(&row.get::<String>(0)?) {
                loads[at].trimmed.push(trimmed);
            }
        }
        Ok(loads)
    }

    pub async fn statements_of(self, load: &LoadId) -> Result<String> {
        self.session
            .row(&self.session.sql().statements_of(self.schema, load))
            .await?
            .get(0)
    }

    /// Each with the id of its load.
    pub async fn objects_of(self, load_ids: &[&str]) -> Result<Vec<(String, LoadedObject)>> {
        let rows = self
            .session
            .rows(&self.session.sql().objects_of(self.schema, load_ids))
            .await?;
        rows.iter()
            .map(|row| Ok((row.get(5)?, loaded_object(row)?)))
            .collect()
    }

    /// Oldest first.
    pub async fn others(self, load: &LoadId) -> Result<Vec<OtherLoad>> {
        let other = |row: &Row| {
            Ok(OtherLoad {
                load_id: row.get(0)?,
                mode: row.get(1)?,
                found_empty: row.flag(2),
                is_later: row.flag(3),
                rejected_rows: row.flag(4),
                skipped_rows: row.flag(5),
            })
        };
        self.session
            .rows(&self.session.sql().other_loads(self.schema, load))
            .await?
            .iter()
            .map(other)
            .collect()
    }

    /// The ids of the loads that later ones have wholly written over.
    pub async fn rewritten(self, table: &TableName) -> Result<HashSet<String>> {
        self.session
            .rows(&self.session.sql().rewritten_loads(self.schema, table))
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect()
    }
}
