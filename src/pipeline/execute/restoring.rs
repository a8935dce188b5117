//! The tasks that only a restore has.

use super::Executor;
use crate::model::error::finding::Finding;
use crate::model::error::{Error, Result};
use crate::model::load::mode::Choice;
use crate::model::load::plan::RowOutcome;
use crate::model::load::restore::RestoreOutcome;
use crate::model::text::{fit, plural};

impl Executor<'_> {
    pub async fn verdicts(&mut self, step: usize, sql: &str, column: usize) -> Result<()> {
        let rules = &self.plan.blueprint.rules;
        for rows in self
            .session
            .rows(sql)
            .await?
            .chunk_by(|one, next| one.optional(0) == next.optional(0))
        {
            let verdict = rows[0].optional(0).and_then(RestoreOutcome::from_word);
            let verdict = verdict.ok_or_else(|| Error::internal("an unknown verdict"))?;
            let skipped: u64 = rows[0].get(1)?;
            self.account.enter(RowOutcome::Present, skipped);
            let keys: Vec<String> = rows
                .iter()
                .map(|row| fit(row.optional(2).unwrap_or_default(), 60))
                .collect();
            let message = format!(
                "skipping {} of {}: {}\nkey ({}): {}{}",
                plural(skipped, "value"),
                rules.column(column).name,
                verdict.meaning(),
                rules.key_names().join(", "),
                keys.join("; "),
                if skipped > keys.len() as u64 {
                    "; …"
                } else {
                    ""
                }
            );
            // Publish decides again under the lock, and need not repeat what Verify foresaw.
            if !self
                .report
                .steps
                .iter()
                .flat_map(|step| &step.findings)
                .any(|said| said.message == message)
            {
                self.report.steps[step]
                    .findings
                    .push(Finding::warning("not-restored", message));
            }
        }
        Ok(())
    }

    pub async fn restore(&mut self, step: usize, sql: &str, column: usize) -> Result<()> {
        let values = self.session.execute(sql).await?;
        let name = &self.plan.blueprint.rules.column(column).name;
        self.account.enter(RowOutcome::Updated, values);
        self.say(
            step,
            format!("Restored {} of {name}", plural(values, "value")),
        );
        Ok(())
    }
}
