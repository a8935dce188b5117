//! Going from any screen about a table to another about the same table.

use super::folder::Folder;
use super::gaps::GapList;
use super::history::HistoryList;
use super::load_run::LoadRun;
use super::table::TableDetail;
use crate::model::schema::names::TableRef;
use crate::model::source::snapshot::FileSelection;
use crate::tui::dialog::Dialog;
use crate::tui::screen::{DialogTopic, ScreenCommand, Tab};

pub fn question(table: &TableRef) -> Dialog {
    let options = [
        ("table", "its columns, indexes and rows"),
        ("files", "its source in the Lake"),
        ("gaps", "its missing IDs"),
        ("history", "its loads"),
        ("diff", "its rows against its files"),
    ];
    let options = options.map(|(name, remark)| (name.to_owned(), remark.to_owned()));
    Dialog::choice(
        DialogTopic::Jump,
        &format!("{table}: go to its"),
        options.into(),
    )
}

pub fn answered(table: TableRef, reply: &str) -> ScreenCommand {
    match reply {
        "files" => ScreenCommand::Show(Tab::Lake, Box::new(Folder::feeding(table))),
        "gaps" => ScreenCommand::Show(Tab::Gaps, Box::new(GapList::new(table))),
        "diff" => LoadRun::comparing(table, FileSelection::default()),
        "history" => ScreenCommand::Show(Tab::History, Box::new(HistoryList::of(table))),
        _ => ScreenCommand::Show(Tab::Tables, Box::new(TableDetail::new(table))),
    }
}
