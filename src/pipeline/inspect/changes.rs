//! What Inspect settles for a feed of changes: that this write can apply them, and that the ledger
//! can remember which it has.

use super::{Inspection, Prepared};
use crate::context::Context;
use crate::model::error::{Code, Error, Remedy, Result, Setting};
use crate::model::load::mode::{LoadKind, Mode};
use crate::pipeline::plan::Plan;

/// Any write but a merge would take a delete for a row.
pub fn can_apply(context: &Context, prepared: &Prepared) -> Result<()> {
    let rules = &prepared.rules;
    let table = rules.table.name();
    let is_partial = prepared
        .comparing
        .as_ref()
        .is_some_and(|comparing| comparing.may_be_outdated);
    let refusal = |what: &str| {
        Error::new(
            Code::ChangeFeed,
            format!("{table} is fed by changes, and {what}"),
        )
    };
    match rules.kind {
        _ if rules.changes.is_none() => Ok(()),
        LoadKind::Undo => Ok(()),
        LoadKind::Diff if is_partial => Err(refusal(
            "some of its files do not say what its rows should be",
        )
        .remedy(context.ask_diff(table))),
        LoadKind::Load(_) | LoadKind::Diff | LoadKind::Retry if rules.merges => Ok(()),
        LoadKind::Load(_) => {
            Err(refusal("only a merge applies them")
                .remedy(Remedy::Set(Setting::Mode(Mode::Merge))))
        }
        kind => Err(
            refusal(&format!("a {} would bring deleted rows back", kind.word())).hint(format!(
                "Loading its files again puts missing and changed rows right: `{}`.",
                context.command("load", table, ["--reload".into()])
            )),
        ),
    }
}

impl Inspection<'_> {
    /// What the write needs of the ledger's schema, beside the ledger.
    pub(super) async fn plan_ledger_tables(&mut self, plan: &mut Plan) -> Result<()> {
        let table = &plan.logical.rules.table;
        if table.engine.lock_stops_readers()
            && plan.has_work()
            && !plan.logical.creates
            && plan.logical.rules.kind != LoadKind::Diff
        {
            let session = self.connect().await?;
            plan.logical.has_turnstile = self
                .context
                .ledger(&session)
                .can_have_turnstile(table)
                .await?;
        }
        if plan.logical.applies_changes() && plan.has_work() {
            let session = self.connect().await?;
            plan.logical.ledger_has_changes = self.context.ledger(&session).has_changes().await?;
        }
        Ok(())
    }
}
