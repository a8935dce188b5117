//! The tasks of an undo and of a retry, which both answer to an earlier load.

use super::{Executor, Flow};
use crate::model::error::{Code, Error, Finding, Result, Waivable};
use crate::model::guards::state;
use crate::model::load::ledger::{LoadFilter, LoadRecord};
use crate::model::load::plan::Task;
use crate::model::text::plural;
use crate::pipeline::plan::Following;
use crate::sql::rows::load::UndoCountRow;

impl Executor<'_> {
    /// With the lock held, makes sure that no other load has come since Inspect.
    pub(super) async fn recheck_followed(
        &mut self,
        step: usize,
        following: &Following,
    ) -> Result<Flow> {
        let rules = &self.plan.logical.rules;
        let ledger = self.context.ledger(self.session);
        let later = ledger
            .loads(LoadFilter::After(&following.load), i32::MAX as usize)
            .await?;
        let meanwhile = &later[..later.len().saturating_sub(following.later_loads)];
        let does_the_same = |load: &LoadRecord| {
            load.mode == rules.kind.word() && load.follows.as_ref() == Some(&following.load.load_id)
        };
        if meanwhile.iter().any(does_the_same) {
            return Ok(Flow::NothingToDo);
        }
        let moved = (!meanwhile.is_empty())
            .then(|| state::stale_plan(format!("another load wrote to {}", rules.table.name())));
        self.judge(step, moved).map(|()| Flow::Continue)
    }

    pub(super) async fn count_undo(&mut self, step: usize, task: &Task) -> Result<()> {
        let logical = &self.plan.logical;
        let counts = self.ask::<UndoCountRow>(task).await?.into();
        let confirmed = logical.undoing().map(|undoing| undoing.counts);
        let moved = (confirmed != Some(counts)).then(|| {
            state::stale_plan(format!(
                "someone changed rows of {} that the load had written",
                logical.rules.table.name()
            ))
        });
        self.counters.table.existing = vec![counts.deleted];
        self.judge(step, moved)
    }

    pub(super) async fn count_overwritten(&mut self, step: usize, task: &Task) -> Result<()> {
        let rows: u64 = self.ask(task).await?;
        let advice = self
            .plan
            .follows
            .as_ref()
            .and_then(|it| it.may_overwrite.clone());
        let refusal = advice.filter(|_| rows > 0).map(|advice| {
            let message = format!(
                "{} would write over what may have come later, and no order says which is newer",
                plural(rows, "row")
            );
            Finding::refusal(Waivable::LaterLoads, message, advice)
        });
        self.judge(step, refusal)
    }

    /// Where a constraint stops an undo, rows that came later depend on those of the load.
    pub(super) fn explain(&self, failure: Error) -> Error {
        let is_constraint = [Code::Constraint, Code::UniqueViolation].contains(&failure.code);
        if !is_constraint || self.plan.logical.undoing().is_none() {
            return failure;
        }
        Error::new(
            Code::NoUndo,
            "the undo would break a constraint, because of a later change",
        )
        .examples([failure.to_string()])
        .hint("Take back the later change first.")
    }
}
