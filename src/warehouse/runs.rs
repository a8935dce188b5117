//! The ledger's record of runs that did not commit.

use jiff::{SignedDuration, Timestamp};

use super::ledger::Ledger;
use crate::model::error::Result;
use crate::model::load::run::{Run, RunFilter};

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
    /// Creates the ledger, or adds the table to it, if need be.
    pub async fn ensure_runs(self) -> Result<()> {
        self.ensure_table(|found| found.has_runs).await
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
        if !self.presence().await?.has_runs {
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
