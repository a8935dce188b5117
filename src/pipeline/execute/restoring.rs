//! The tasks that only a restore has.

use super::Executor;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::load::plan::{RowOutcome, Task};
use crate::model::load::restore::RestoreOutcome;
use crate::model::text::{fit, plural};
use crate::sql::Query;
use crate::sql::rows::load::SkippedKeyRow;

impl Executor<'_> {
    pub async fn count_restore_outcomes(
        &mut self,
        step: usize,
        task: &Task,
        column: usize,
    ) -> Result<()> {
        let rules = &self.plan.logical.rules;
        let rows: Vec<SkippedKeyRow> = self.session.fetch(&Query::of_task(task)).await?;
        for rows in rows.chunk_by(|one, next| one.outcome == next.outcome) {
            let outcome = RestoreOutcome::from_word(&rows[0].outcome)
                .ok_or_else(|| Error::internal("an unknown outcome of a restore"))?;
            let skipped = rows[0].value_count;
            self.counters.enter(RowOutcome::Present, skipped);

            let keys: Vec<String> = rows.iter().map(|row| fit(&row.key_text, 60)).collect();
            let more = if skipped > keys.len() as u64 {
                "; …"
            } else {
                ""
            };
            let example = format!(
                "key ({}): {}{more}",
                rules.key_names().join(", "),
                keys.join("; ")
            );
            let message = format!(
                "skipping {} of {}: {}",
                plural(skipped, "value"),
                rules.column(column).name,
                outcome.meaning()
            );
            let warning = Finding::warning(Code::NotRestored, message).examples([example]);
            // Publish decides again under the lock, and need not repeat what Verify foresaw.
            if !self
                .report
                .steps
                .iter()
                .flat_map(|step| &step.findings)
                .any(|said| *said == warning)
            {
                self.report.steps[step].findings.push(warning);
            }
        }
        Ok(())
    }

    pub async fn restore(&mut self, step: usize, sql: &str, column: usize) -> Result<()> {
        let values = self.session.execute(sql).await?;
        let name = &self.plan.logical.rules.column(column).name;
        self.counters.enter(RowOutcome::Updated, values);
        self.say(
            step,
            format!("Restored {} of {name}", plural(values, "value")),
        );
        Ok(())
    }
}
