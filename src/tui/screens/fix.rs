//! The screen at which each kind of problem is put right.

use super::calendar::Completeness;
use super::gaps::GapList;
use super::lengths::LengthChart;
use super::load_detail::LoadDetail;
use super::load_form::LoadForm;
use super::load_run::LoadRun;
use super::table::TableDetail;
use crate::model::error::Fix;
use crate::ops::profile::CompareWith;
use crate::tui::screen::{ScreenCommand, Tab};

pub fn go_to(fix: Fix) -> ScreenCommand {
    match fix {
        Fix::Load { table, source, .. } => LoadForm::new(Some(table), source).inspect_at_once(),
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
        Fix::Gaps(table) => ScreenCommand::Show(Tab::Gaps, Box::new(GapList::new(table))),
        Fix::Drift(table) => ScreenCommand::Show(Tab::Tables, Box::new(TableDetail::new(table))),
    }
}
