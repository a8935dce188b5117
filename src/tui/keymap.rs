//! The one table of keys. Dispatch, the footer, the help and the manual all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Open,
    Fix,
    Inspect,
    RunStep,
    Publish,
    TryAgain,
    Change,
    Allow,
    MeasureThere,
    Lengths,
    Load,
    Gaps,
    Unit,
    ChooseTable,
    ChooseId,
    Streams,
    Window,
    Mark,
    ReplayAll,
    ReplayMarked,
    Replay,
    Accept,
    Reopen,
    Save,
    Calendar,
    Every,
    NextOdd,
    Files,
    Shape,
    NewTable,
    SaveAndLoad,
    Discard,
    Exclude,
    Rejects,
    GoTo,
    Filter,
    Copy,
    NextPane,
    Refresh,
    Cancel,
    BackOut,
    Back,
    Up,
    Tab,
    Help,
    Quit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Down,
    Up,
    PageDown,
    PageUp,
    Top,
    Bottom,
    Left,
    Right,
}

pub struct Binding {
    pub action: Action,
    /// As [`name`] spells them. The first is the one that the footer shows.
    pub keys: &'static [&'static str],
    pub label: &'static str,
    pub help: &'static str,
}

const fn bind(action: Action, keys: &'static [&'static str], label: &'static str, help: &'static str) -> Binding {
    Binding { action, keys, label, help }
}

/// Actions may share a key if no screen offers them together.
const BINDINGS: &[Binding] = &[
    bind(Action::Open, &["enter"], "open", "Open what is selected"),
    bind(Action::Fix, &["enter"], "go to the fix", "Go to the fix for this trouble"),
    bind(Action::Inspect, &["enter"], "inspect", "Read the files and plan the load; writes nothing"),
    bind(Action::RunStep, &["enter"], "run step", "Run the step shown; the table is not touched"),
    bind(Action::Publish, &["enter"], "publish…", "Ask for the final confirmation"),
    bind(Action::TryAgain, &["enter"], "try again", "Run the step that stopped again"),
    bind(Action::Change, &["e", "space"], "change", "Change the selected setting"),
    bind(Action::Allow, &["a"], "allow…", "Overrule the guards that refused, after asking"),
    bind(Action::MeasureThere, &["w"], "measure in warehouse", "Read only footers here, and let the cluster measure"),
    bind(Action::Lengths, &["p"], "lengths", "Draw text lengths against the table's limits"),
    bind(Action::Load, &["l"], "load", "Set up a load of this"),
    bind(Action::Gaps, &["m"], "missing IDs", "List the table's missing ID ranges"),
    bind(Action::Unit, &["u"], "bytes/chars", "Count bytes or characters"),
    bind(Action::ChooseTable, &["t"], "table", "Choose the table to compare with"),
    bind(Action::ChooseId, &["i"], "ID column", "Name the ID column"),
    bind(Action::Streams, &["b"], "streams", "Name the columns within whose values the ID counts up"),
    bind(Action::Window, &["w"], "window", "Look only at a time window"),
    bind(Action::Mark, &["space"], "mark", "Mark or unmark what is selected"),
    bind(Action::ReplayAll, &["r"], "replay all", "Plan putting back all missing rows that are in files"),
    bind(Action::ReplayMarked, &["r"], "replay marked", "Plan putting back the missing rows of what is marked"),
    bind(Action::Replay, &["r"], "replay", "Plan putting back this file's or folder's missing rows"),
    bind(Action::Accept, &["a"], "accept…", "Record why these IDs will never come"),
    bind(Action::Reopen, &["a"], "reopen…", "Take the acceptance of these IDs back"),
    bind(Action::Save, &["s"], "save", "Write the list to a CSV file"),
    bind(Action::Calendar, &["c"], "calendar", "Draw the table's rows by day or hour"),
    bind(Action::Every, &["u"], "days/hours", "Count by day or by hour"),
    bind(Action::NextOdd, &["n"], "next odd", "Go to the next period that stands out"),
    bind(Action::Files, &["enter"], "files", "List the files that hold these rows"),
    bind(Action::Shape, &["s"], "schema", "Show the merged columns, where they changed, and which are unique"),
    bind(Action::NewTable, &["n"], "new table", "Write a schema file for this feed, and go on to create its table"),
    bind(Action::SaveAndLoad, &["ctrl-s"], "save and load", "Check the schema file, save it, and plan the load"),
    bind(Action::Discard, &["esc"], "discard", "Leave the editor without saving"),
    bind(Action::Exclude, &["e"], "exclude them", "Inspect again without the files that cannot be read"),
    bind(Action::Rejects, &["x"], "rejects", "Show what was set aside, and why"),
    bind(Action::GoTo, &["o"], "go to", "Type a path or an s3:// URI to open"),
    bind(Action::Filter, &["/"], "filter", "Show only names that contain some text"),
    bind(Action::Copy, &["y"], "copy", "Copy the path, name, ranges, SQL or command"),
    bind(Action::NextPane, &["tab"], "pane", "Move to the next pane"),
    bind(Action::Cancel, &["esc"], "cancel", "Cancel the running job, on the server too"),
    bind(Action::BackOut, &["esc"], "back out", "Drop the load; nothing is changed"),
    bind(Action::Back, &["esc", "backspace"], "back", "Clear the filter, or go back"),
    bind(Action::Up, &["backspace"], "up", "Go to the folder above"),
    bind(Action::Refresh, &["R"], "refresh", "Read this screen's data again"),
    bind(Action::Move(Motion::Down), &["↓", "j"], "scroll", "Down"),
    bind(Action::Move(Motion::Up), &["↑", "k"], "up", "Up"),
    bind(Action::Move(Motion::PageDown), &["ctrl-d", "pgdn"], "page down", "Down a page"),
    bind(Action::Move(Motion::PageUp), &["ctrl-u", "pgup"], "page up", "Up a page"),
    bind(Action::Move(Motion::Top), &["g", "home"], "top", "To the top"),
    bind(Action::Move(Motion::Bottom), &["G", "end"], "bottom", "To the bottom"),
    bind(Action::Move(Motion::Left), &["←"], "left", "Earlier columns, steps or choices"),
    bind(Action::Move(Motion::Right), &["→"], "right", "Later columns, steps or choices"),
    bind(Action::Tab, &["1", "2", "3", "4", "5"], "tabs", "Switch tab"),
    bind(Action::Help, &["?"], "help", "Show the keys of this screen"),
    bind(Action::Quit, &["q", "ctrl-c"], "quit", "Quit; asks first during a load"),
];

/// What works on every screen, after whatever the screen itself offers.
pub fn everywhere() -> impl Iterator<Item = Action> {
    let moves = BINDINGS.iter().map(|binding| binding.action).filter(|action| matches!(action, Action::Move(_)));
    moves.chain([Action::Tab, Action::Help, Action::Quit])
}

pub fn binding(action: Action) -> &'static Binding {
    BINDINGS.iter().find(|binding| binding.action == action).expect("every action has a row")
}

pub fn name(key: KeyEvent) -> String {
    let name = match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => "",
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => return format!("ctrl-{c}"),
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return c.to_string(),
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab | KeyCode::BackTab => "tab",
        KeyCode::Backspace => "backspace",
        KeyCode::Down => "↓",
        KeyCode::Up => "↑",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageDown => "pgdn",
        KeyCode::PageUp => "pgup",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        _ => "",
    };
    name.to_owned()
}

/// The first of `offered` that the key stands for.
pub fn action(key: &str, offered: &[Action]) -> Option<Action> {
    offered.iter().copied().chain(everywhere()).find(|&action| binding(action).keys.contains(&key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_this_very_table() {
        let row = |binding: &Binding| format!("| `{}` | {} |\n", binding.keys.join("` `"), binding.help);
        let table: String = BINDINGS.iter().map(row).collect();
        assert!(include_str!("../../docs/console.md").contains(&table), "docs/console.md should hold:\n{table}");
    }
}
