//! One file for each screen.

mod calendar;
mod file;
mod folder;
mod gaps;
mod lengths;
mod load_form;
mod load_run;
mod load_text;
mod new_table;
mod overview;
mod period_files;
mod rejects;
mod shape;
mod table;
mod table_list;

pub use folder::Folder;
pub use load_form::LoadForm;
pub use overview::Overview;
pub use table_list::TableList;

/// From this width on, panes that are stacked on a small terminal stand side by side.
const WIDE: u16 = 130;

/// Whether `name` passes the `/` filter.
fn passes(name: &str, filter: &str) -> bool {
    filter.is_empty() || name.to_lowercase().contains(&filter.to_lowercase())
}

/// A panel's title, with the filter in force.
fn filtered(title: &str, filter: &str) -> String {
    if filter.is_empty() { title.into() } else { format!("{title} / {filter}") }
}
