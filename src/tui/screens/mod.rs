//! One file for each screen.

mod adoption;
mod batch;
mod calendar;
mod comparison;
mod contrast;
mod file;
mod fix;
mod folder;
mod found_rows;
mod gaps;
mod history;
pub mod jump;
mod length_costs;
mod lengths;
mod load_detail;
mod load_fields;
mod load_form;
mod load_remedies;
mod load_run;
mod load_text;
mod new_table;
mod overview;
mod overview_text;
mod period_files;
mod rejects;
mod schema_editor;
mod shape;
mod sql;
mod sql_completion;
mod statements;
mod suggestions;
mod table;
mod table_list;
mod values;

pub use self::schema_editor::SchemaEditor;
use crate::model::text::visible;

pub use self::folder::Folder;
pub use self::history::HistoryList;
pub use self::load_form::LoadForm;
pub use self::overview::Overview;
pub use self::sql::SqlPad;
pub use self::statements::StatementLog;
pub use self::table_list::TableList;

/// From this width on, panes that are stacked on a small terminal stand side by side.
pub const WIDE: u16 = 130;

/// Text that an editor can hold and draw: its own line breaks, and no other control character.
pub fn editable(text: &str) -> String {
    let lines = text.replace("\r\n", "\n").replace('\t', "  ");
    lines
        .split(['\r', '\n'])
        .map(visible)
        .collect::<Vec<_>>()
        .join("\n")
}
