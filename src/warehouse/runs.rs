//! The ledger's record of runs that did not commit.
//!
//! A ledger of version 1 gains the table when it is first needed, and keeps its number: a
//! teammate's older dunnage ignores the table, and would refuse another number.

use jiff::{SignedDuration, Timestamp};

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::model::load::run::{Run, RunFilter};
use crate::sql::{self, Fragment};

/// Runs are kept for this long.
pub const MAX_RUN_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// What Redshift's widest text holds.
const MAX_RECORD_BYTES: usize = 65_535;

/// The run as JSON. Of one that is too long, the least needed parts are left out.
fn record_of(run: &Run) -> String {
    let mut run = run.clone();
    loop {
        let record = serde_json::json!(run).to_string();
        if record.len() <= MAX_RECORD_BYTES {
            return record;
        }
        if run.findings.len() > 1 {
            run.findings.truncate(run.findings.len() / 2);
        } else if run.request.take().is_none() && run.command.take().is_none() {
            for finding in run.findings.iter_mut().chain(&mut run.error) {
                finding
                    .message
                    .truncate(finding.message.floor_char_boundary(1_000));
                finding.hint = None;
            }
            return serde_json::json!(run).to_string();
        }
    }
}

impl Ledger<'_> {
    async fn has_runs(self) -> Result<bool> {
        let query = self.session.sql().ledger_exists(self.schema);
        Ok(self.session.fetch_one(&query).await?.has_runs)
    }

    /// The statements that add the table, with the rights that people have on the rest of the
    /// ledger.
    pub async fn migration(self) -> Result<Vec<Fragment>> {
        let sql = self.session.sql();
        let mut statements = vec![sql.add_runs(self.schema)];
        match sql.ledger_readers(self.schema) {
            Some(readers) => {
                for row in self.session.fetch(&readers).await? {
                    statements.push(sql.grant_runs(
                        self.schema,
                        row.grantee.as_deref(),
                        row.may_insert,
                    ));
                }
            }
            None => statements.push(sql.grant_runs(self.schema, Some(&self.session.user), true)),
        }
        Ok(statements)
    }

    async fn migrate(self) -> Result<()> {
        let session = self.session;
        session.execute(sql::BEGIN).await?;
        if let Some(statement) = session.sql().serialise_ledger_creation() {
            session.execute(&statement).await?;
        }
        if !self.has_runs().await? {
            for statement in self.migration().await? {
                session.execute(&statement).await?;
            }
        }
        session.execute(sql::COMMIT).await.map(drop)
    }

    /// Creates the ledger, or adds the table to it, if need be.
    pub async fn ensure_runs(self) -> Result<()> {
        self.ensure().await?;
        if !self.has_runs().await?
            && let Err(failure) = self.migrate().await
        {
            self.session.execute(sql::ROLLBACK).await?;
            // Another process may have got there first.
            return self.has_runs().await?.then_some(()).ok_or(failure);
        }
        Ok(())
    }

    pub async fn record_run(self, run: &Run) -> Result<()> {
        let statement = self
            .session
            .sql()
            .record_run(self.schema, run, &record_of(run));
        self.session.execute(&statement).await.map(drop)
    }

    pub async fn prune_runs(self) -> Result<()> {
        let statement = self
            .session
            .sql()
            .prune_runs(self.schema, Timestamp::now() - MAX_RUN_AGE);
        self.session.execute(&statement).await.map(drop)
    }

    /// In no order. A record that this release cannot read is passed over.
    pub async fn runs(self, filter: &RunFilter) -> Result<Vec<Run>> {
        if !self.has_runs().await? {
            return Ok(Vec::new());
        }
        let records = self
            .session
            .fetch(&self.session.sql().runs(self.schema, filter))
            .await;
        let records = records.map_err(|failure| self.needs(failure, Vec::new()))?;
        Ok(records
            .iter()
            .filter_map(|record| serde_json::from_str(record).ok())
            .collect())
    }
}
