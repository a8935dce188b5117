//! The screen at which each kind of problem is put right.

use super::SchemaEditor;
use super::calendar::Completeness;
use super::gaps::GapList;
use super::lengths::LengthChart;
use super::load_detail::LoadDetail;
use super::load_form::LoadForm;
use super::load_run::LoadRun;
use super::rejects::RejectList;
use super::table::TableDetail;
use crate::model::error::Fix;
use crate::model::load::run::Run;
use crate::model::source::snapshot::FileSelection;
use crate::ops::load::{LoadRequest, Operation};
use crate::ops::profile::CompareWith;
use crate::tui::screen::{ScreenCommand, Tab};

pub fn go_to(fix: Fix) -> ScreenCommand {
    match fix {
        Fix::Reopen(id) => ScreenCommand::Show(Tab::History, Box::new(LoadDetail::new(id))),
        Fix::Diff { table, days } => LoadRun::comparing(
            table,
            FileSelection {
                days,
                ..FileSelection::default()
            },
        ),
        Fix::Rejects(load) => ScreenCommand::Show(Tab::History, Box::new(RejectList::new(load))),
        Fix::SchemaFile(file) => ScreenCommand::Push(Box::new(SchemaEditor::new(file))),
        Fix::Query(query) => ScreenCommand::OpenSql(query),
        Fix::Load { table, source } => LoadForm::new(Some(table), source).inspect_at_once(),
        Fix::Lengths { source, table } => ScreenCommand::Push(Box::new(LengthChart::new(
            source,
            CompareWith::Table(table),
        ))),
        Fix::Create(table) => LoadForm::new(Some(table), None)
            .creating()
            .inspect_at_once(),
        Fix::Calendar(table) => ScreenCommand::Show(Tab::Gaps, Box::new(Completeness::new(table))),
        Fix::Outcome(id) => ScreenCommand::All(vec![
            ScreenCommand::Changed,
            ScreenCommand::Show(Tab::History, Box::new(LoadDetail::new(id))),
        ]),
        Fix::Restore(table, load) => LoadRun::restoring(table, load),
        Fix::Gaps(table) | Fix::Scan(table) => {
            ScreenCommand::Show(Tab::Gaps, Box::new(GapList::new(table)))
        }
        Fix::Drift(table) => ScreenCommand::Show(Tab::Tables, Box::new(TableDetail::new(table))),
    }
}

/// Opens a failed run again with its own settings, and inspects it.
pub fn take_up(run: &Run) -> Option<ScreenCommand> {
    Some(match LoadRequest::retrying(run) {
        Some(request)
            if !matches!(
                request.operation,
                Operation::Load(_) | Operation::Replay { .. }
            ) =>
        {
            LoadRun::at_once(request)
        }
        Some(request) => LoadForm::of(request).inspect_at_once(),
        // Without its settings, running at once could load something else than was meant.
        None => ScreenCommand::All(vec![
            LoadForm::new(Some(run.table.parse().ok()?), None).show(),
            ScreenCommand::Say(
                "Its settings were not kept. Set them as its command had them.".into(),
            ),
        ]),
    })
}
