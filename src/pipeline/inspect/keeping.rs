//! The way back: whether a write keeps rows for an undo, and what an undo would do.

use jiff::Timestamp;

use super::Inspection;
use crate::model::error::{Code, Finding, Result, Setting, Waivable};
use crate::model::error::{Error, Severity};
use crate::model::load::mode::{LoadKind, Write};
use crate::model::load::plan::LogicalPlan;
use crate::model::load::undo::{Keeping, KeptTable, Retention, UndoCounts, WayBack};
use crate::model::text::{plural, some_of};
use crate::pipeline::plan::Plan;
use crate::pipeline::waiting::naming_blockers;
use crate::warehouse::Session;

const NUMBERED: &str = "deleted rows cannot be put back into an IDENTITY column";

fn takes_every_value(logical: &LogicalPlan) -> bool {
    !logical
        .rules
        .table
        .columns
        .iter()
        .any(|column| column.refuses_values)
}

/// Why an undo could not be exact, whatever was kept.
fn inexactness(logical: &LogicalPlan) -> Option<String> {
    let touches = logical.touches();
    let side_effects: Vec<&str> = logical
        .side_effects(touches)
        .map(|it| it.description.as_str())
        .collect();
    if !side_effects.is_empty() {
        return Some(format!(
            "the work of {} could not be taken back",
            some_of(side_effects)
        ));
    }
    (touches.deletes && !takes_every_value(logical)).then(|| NUMBERED.into())
}

impl Inspection<'_> {
    /// `stated` is the schema file's retention. Where that or the request asks for a way back and
    /// there can be none, the load is refused.
    pub(super) async fn plan_keeping(
        &mut self,
        plan: &mut Plan,
        stated: Option<Retention>,
    ) -> Result<()> {
        let kind = plan.logical.rules.kind;
        if kind == LoadKind::Diff || !plan.has_work() {
            return Ok(());
        }
        let settings = &self.context.settings;
        let asked = self.request.keep_undo.or(stated);
        let by_default =
            (self.request.is_stepwise() || self.request.is_confirmed).then_some(Retention::WEEK);
        let retention = asked
            .or(settings.keep_undo)
            .or(by_default)
            .filter(|it| *it != Retention::NONE);
        let Some(retention) = retention.filter(|_| kind != LoadKind::Undo) else {
            let reason = if kind == LoadKind::Undo {
                "load the files again instead"
            } else {
                "no rows are kept for that"
            };
            self.report.way_back = Some(WayBack::closed(reason));
            return Ok(());
        };
        let session = self.connect().await?;
        let schema = match self.schema_to_keep_in(&session, &plan.logical).await? {
            Ok(schema) => schema,
            Err(obstacle) => {
                self.report.way_back = Some(WayBack::closed(&obstacle.message));
                let message = format!("it could not be undone: {}", obstacle.message);
                let obstacle = Error {
                    message,
                    ..obstacle
                };
                self.findings.push(match asked {
                    Some(_) => {
                        Finding::from_error(Severity::Refusal, obstacle.remedy(Setting::NoUndo))
                    }
                    None => Finding::from_error(Severity::Warning, obstacle),
                });
                return Ok(());
            }
        };
        let facts = match self
            .dialect
            .keeping_facts(plan.logical.rules.table.summary.id)
        {
            Some(query) => session.fetch(&query).await?,
            None => Vec::new(),
        };
        let with = |fact: &str| -> Vec<Option<String>> {
            facts
                .iter()
                .filter(|row| row.fact == fact)
                .map(|row| row.grantee.clone())
                .collect()
        };
        let table = KeptTable::new(schema, &plan.id, Timestamp::now(), retention);
        self.report.way_back = Some(WayBack {
            until: Some(table.until),
            reason: None,
        });
        plan.logical.keeping = Some(Keeping {
            table,
            readers: with("reader"),
            default_grantees: with("default"),
            is_published: !with("published").is_empty(),
        });
        Ok(())
    }

    /// The inner error says why no rows can be kept.
    async fn schema_to_keep_in(
        &self,
        session: &Session,
        logical: &LogicalPlan,
    ) -> Result<Result<String>> {
        let obstacle = |reason: String| Error::new(Code::NoUndo, reason);
        if let Some(reason) = inexactness(logical) {
            return Ok(Err(obstacle(reason)));
        }
        let user = &session.user;
        let table = logical.rules.table.name();
        if !logical.creates
            && !session
                .has_all(self.dialect.table_privileges(table, &["SELECT"], user))
                .await?
        {
            return Ok(Err(obstacle(format!("{user} may not read all of {table}"))));
        }

        let room = self
            .context
            .ledger(session)
            .room_to_keep(&session.database)
            .await?;
        Ok(room.map_err(|script| {
            let script: String = script
                .iter()
                .map(|statement| format!("\n{statement};"))
                .collect();
            obstacle(format!("{user} has no schema to keep rows in"))
                .hint(format!("Ask an administrator to run:{script}"))
        }))
    }

    /// Fills in an undo's counts, from which its statements are written.
    pub(super) async fn count_undo(&mut self, plan: &mut Plan) -> Result<()> {
        let Some(query) = self.dialect.count_undo(&plan.logical) else {
            return Ok(());
        };
        self.job.doing("Looking for the load's rows");
        let session = self.connect().await?;
        let counts: UndoCounts =
            naming_blockers(self.context, &session, self.job, session.fetch_one(&query))
                .await?
                .into();
        if let Write::Undo(undoing) = &mut plan.logical.write {
            undoing.counts = counts;
        }
        if counts.conflicts > 0 {
            let message = format!(
                "{} of that load changed afterwards, and an undo would lose that",
                plural(counts.conflicts, "row")
            );
            let hint = "If a later load changed them, undo that one first.";
            self.findings
                .push(Finding::refusal(Waivable::LaterChanges, message, hint));
            let is_allowed = self.request.allow.contains(&Waivable::LaterChanges);
            if is_allowed && counts.deleted + counts.updated + counts.inserted == 0 {
                let message = "no other row is left to take back".into();
                self.findings
                    .push(Finding::refusal(Code::NoUndo, message, hint));
            }
        }
        if counts.inserted > 0 && !takes_every_value(&plan.logical) {
            self.findings
                .push(Finding::refusal(Code::NoUndo, NUMBERED.into(), ""));
        }
        self.report.forecast = Some(format!("Publish will {}", counts.describe()));
        self.report.rows_to_undo = Some(counts);
        Ok(())
    }
}
