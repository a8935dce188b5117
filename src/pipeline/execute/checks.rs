//! The tasks that hold the server's counts, and the state under the lock, to what was planned.

use super::{Executor, Flow};
use crate::model::error::{Code, Finding, Result, Setting};
use crate::model::guards::{replacing, state, values};
use crate::model::load::mode::LoadKind;
use crate::model::load::mode::{BadRecords, Measure, Mode};
use crate::model::load::plan::{LogicalPlan, Side, Task};
use crate::model::source::object::RowPosition;
use crate::model::text::{count, fit, plural};
use crate::pipeline::loaded_files::{self, LoadedFiles};
use crate::sql::Query;
use crate::sql::rows::load::DuplicateKeyRow;
use crate::warehouse::catalog;

impl Executor<'_> {
    /// Refuses under `code` unless the task's query counts `expected`.
    pub(super) async fn check(
        &mut self,
        step: usize,
        task: &Task,
        code: Code,
        expected: u64,
    ) -> Result<()> {
        let found: u64 = self.ask(task).await?;
        if found == expected {
            self.say(step, task.purpose.clone());
            return Ok(());
        }
        let message = match expected {
            0 => format!(
                "checked \"{}\", but the server found {}",
                task.purpose,
                plural(found, "exception")
            ),
            _ => format!(
                "expected {} in the stage, but the server counts {}",
                plural(expected, "row"),
                count(found)
            ),
        };
        self.refuse_count(step, code, message)
    }

    /// Stops the step because a count is not the expected one, with the advice that suits `code`.
    pub(super) fn refuse_count(&mut self, step: usize, code: Code, message: String) -> Result<()> {
        let refusal = |hint: &str| Finding::refusal(code, message, hint);
        let refusal = match code {
            Code::OutsidePartition => refusal(
                "A file's own column disagrees with the folder that \
                it is in. Move the rows.",
            )
            .remedy(Setting::Mode(Mode::Merge)),
            Code::PartialRow => refusal(
                "These rows omit a NOT NULL column or hold Debezium's \
                placeholder, and the table has no value to keep. \
                Load the files that insert them too.",
            )
            .remedy(Setting::BadRecords(BadRecords::Null)),
            Code::IdentityColumn => refusal(
                "It is GENERATED ALWAYS, and cannot be updated. Merge on it, or leave it out with \
                 `ignore_columns`.",
            )
            .remedy(Setting::Key(Vec::new())),
            Code::RepeatedKey => {
                refusal("Other columns have to identify the rows.").remedy(Setting::Key(Vec::new()))
            }
            Code::UniqueKey => refusal(
                "Correct the rows that repeat that key, \
                or merge on it.",
            )
            .remedy(Setting::Mode(Mode::Merge))
            .remedy(Setting::Key(Vec::new())),
            _ if !self.plan.logical.measured => refusal(
                "Where dunnage reads the rows, \
                it names the file, row and column.",
            )
            .remedy(Setting::Measure(Measure::Local)),
            _ => refusal(
                "Check the database's encoding, and run the load again. If this repeats, \
                report it.",
            ),
        };
        self.judge(step, [refusal])
    }

    pub(super) async fn find_duplicates(&mut self, step: usize, task: &Task) -> Result<()> {
        let rows: Vec<DuplicateKeyRow> = self.session.fetch(&Query::of_task(task)).await?;
        let Some(first) = rows.first() else {
            self.say(step, task.purpose.clone());
            return Ok(());
        };
        let position = |packed: i64| self.plan.names.position(RowPosition::unpack(packed));
        let example = |row: &DuplicateKeyRow| match row.first_position.zip(row.last_position) {
            Some((first, last)) => format!("{} and {}", position(first), position(last)),
            None => format!(
                "key `{}`",
                fit(row.key_text.as_deref().unwrap_or_default(), 60)
            ),
        };
        let examples: Vec<String> = rows.iter().map(example).collect();
        self.judge(
            step,
            [values::duplicate_keys(
                first.key_count,
                &examples,
                &self.plan.logical.rules,
            )],
        )
    }

    pub(super) async fn count_repeats(&mut self, step: usize, task: &Task) -> Result<()> {
        let logical = &self.plan.logical;
        let repeats = self.ask(task).await?;
        match logical
            .repeat_check
            .as_ref()
            .and_then(|check| check.suspicion.judge(repeats, logical.rows))
        {
            Some(refusal) => self.judge(step, [refusal])?,
            None if repeats == 0 => self.say(step, task.purpose.clone()),
            None => self.say(
                step,
                format!(
                    "Only {} like the table's, too few for a rewrite",
                    plural(repeats, "row")
                ),
            ),
        }
        Ok(())
    }

    pub(super) async fn count_in_scope(
        &mut self,
        step: usize,
        task: &Task,
        side: Side,
    ) -> Result<()> {
        let LogicalPlan { delete, rules, .. } = &self.plan.logical;
        let rows = catalog::rows_in_scopes(self.session, &Query::of_task(task), delete).await?;
        if side == Side::Stage {
            self.counters.incoming = Some(rows);
            return Ok(());
        }
        let incoming = self
            .counters
            .incoming
            .clone()
            .unwrap_or_else(|| self.plan.incoming());
        let shrink = replacing::shrink(delete, rules.table.name(), &rows, &incoming);
        self.counters.table.existing = rows;
        self.judge(step, shrink)
    }

    /// With the lock held nothing can move, so what is true now is true at the commit.
    pub(super) async fn recheck(&mut self, step: usize) -> Result<Flow> {
        let plan = self.plan;
        let rules = &self.plan.logical.rules;
        let name = rules.table.name();
        if !plan.logical.has_turnstile {
            self.context
                .ledger(self.session)
                .lock_turnstile_if_any(&rules.table, self.request.lock_timeout)
                .await?;
        }
        let restoring = plan.logical.restoring();
        let planned = restoring.map_or(&rules.table, |restoring| &restoring.table);
        if !catalog::find(self.session, &name.into())
            .await?
            .is_some_and(|table| table.has_shape_of(planned))
        {
            self.judge(
                step,
                [state::stale_plan(format!(
                    "the definition of {name} changed"
                ))],
            )?;
        }
        if let Some(restoring) = restoring
            && self
                .context
                .ledger(self.session)
                .others(&restoring.load)
                .await?
                != restoring.others
        {
            self.judge(
                step,
                [state::stale_plan(format!("another load wrote to {name}"))],
            )?;
        }
        if let Some(following) = &plan.follows
            && self.recheck_followed(step, following).await? == Flow::NothingToDo
        {
            return Ok(Flow::NothingToDo);
        }
        if !rules.skips_loaded_files() {
            // An undo brings earlier rows back, so it is no fresh start.
            self.counters.table.found_empty =
                rules.kind != LoadKind::Undo && catalog::is_empty(self.session, name).await?;
            return Ok(Flow::Continue);
        }

        let LoadedFiles {
            new_files,
            refusals,
            table_is_empty,
            earlier,
            ..
        } = loaded_files::consult(
            self.context,
            self.session,
            rules,
            &plan.snapshot,
            plan.reload,
        )
        .await?;
        if new_files.is_empty()
            && refusals
                .iter()
                .all(|refusal| refusal.code != Code::NotAnAppend)
        {
            return Ok(Flow::NothingToDo);
        }
        let are_same_files = new_files
            .iter()
            .map(|file| &file.object)
            .eq(plan.files.iter().map(|file| &file.object));
        let moved = (!are_same_files || earlier.gone != plan.gone).then(|| {
            state::stale_plan(format!(
                "another load, or someone else, changed which files {name} has"
            ))
        });
        self.judge(step, moved.into_iter().chain(refusals))?;
        self.counters.table.found_empty = table_is_empty;
        Ok(Flow::Continue)
    }
}
