//! The one table of actions and their keys. Dispatch, the footer, the palette, the help and the
//! manual all read it.

use strum::IntoStaticStr;

use super::screen::Tab;
use crate::model::error::Fix;
use crate::model::error::{FileKey, Remedy, Setting};
use crate::model::load::mode::Measure;

/// Anything that a key can stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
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
    ChooseKey,
    Remedy,
    Lengths,
    Load,
    Gaps,
    Unit,
    ChooseTable,
    ChooseId,
    ChooseSource,
    SearchOn,
    Streams,
    Window,
    Mark,
    ReplayAll,
    ReplayMarked,
    Replay,
    Accept,
    AcceptEmpty,
    Reopen,
    Save,
    Calendar,
    Every,
    NextOdd,
    Files,
    Shape,
    NewTable,
    SaveAndLoad,
    SchemaFile,
    SaveFile,
    AlterScript,
    NextIssue,
    TakeUp,
    Policy,
    Jump,
    Administrator,
    Complete,
    SearchPath,
    MoreRows,
    CopyAll,
    SaveAll,
    Suspend,
    Repaint,
    Discard,
    Suggestion,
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
    ClearFilter,
    Sort,
    Reverse,
    Detail,
    Handover,
    Restore,
    Diff,
    Repair,
    DeleteExtra,
    Undo,
    Retry,
    Correct,
    Dismiss,
    Rows,
    Where,
    ChooseColumns,
    BarRows,
    Values,
    Compare,
    Adopt,
    WriteFiles,
    Baseline,
    EachDay,
    Versions,
    Explain,
    OpenSql,
    Edit,
    RunQuery,
    EarlierQuery,
    LaterQuery,
    StopEditing,
    Tab(Tab),
    Statements,
    Environment,
    Theme,
    Mouse,
    Palette,
    Help,
    Quit,
}

/// A way of moving a selection, or of scrolling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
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

impl Motion {
    /// How far it moves among cells that stand in rows of `width`.
    pub fn in_grid(self, width: isize) -> isize {
        match self {
            Self::Left => -1,
            Self::Right => 1,
            Self::Up => -width,
            Self::Down => width,
            Self::PageUp => -4 * width,
            Self::PageDown => 4 * width,
            Self::Top => isize::MIN,
            Self::Bottom => isize::MAX,
        }
    }
}

/// An action's default keys, and how it is shown.
pub struct Binding {
    pub action: Action,
    /// As [`super::keymap::name`] spells them. The first is the one that the footer shows.
    pub keys: &'static [&'static str],
    pub label: &'static str,
    pub help: &'static str,
}

const fn bind(
    action: Action,
    keys: &'static [&'static str],
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding {
        action,
        keys,
        label,
        help,
    }
}

/// Actions may share a key if no screen offers them together.
pub const BINDINGS: &[Binding] = &[
    bind(Action::Open, &["enter"], "open", "Open what is selected"),
    bind(
        Action::Fix,
        &["enter"],
        "go to the fix",
        "Go to the fix for the selected problem",
    ),
    bind(
        Action::NextIssue,
        &["n"],
        "next problem",
        "Select this table's next problem",
    ),
    bind(
        Action::TakeUp,
        &["enter"],
        "take up",
        "Open the failed load again, with its own settings",
    ),
    bind(
        Action::SchemaFile,
        &["F"],
        "schema file",
        "Edit the table's schema file",
    ),
    bind(
        Action::SaveFile,
        &["ctrl-s"],
        "save",
        "Check the schema file, and save it",
    ),
    bind(
        Action::AlterScript,
        &["A"],
        "ALTERs",
        "Copy one script with every ALTER that is needed, and the views in their way",
    ),
    bind(
        Action::Administrator,
        &["D"],
        "play admin…",
        "Only in the demo: play the administrator, and run the ALTERs",
    ),
    bind(
        Action::Policy,
        &["c"],
        "policy…",
        "Choose what becomes of this column's long text, for this load or always",
    ),
    bind(
        Action::Jump,
        &["J"],
        "jump…",
        "Go to this table's columns, files, gaps or history",
    ),
    bind(
        Action::Complete,
        &["tab"],
        "complete",
        "Complete the name of a schema, a table or a column",
    ),
    bind(
        Action::SearchPath,
        &["P"],
        "search path",
        "Name the schemas in which tables are looked for",
    ),
    bind(
        Action::MoreRows,
        &["n"],
        "more rows",
        "Run the query again, for ten times as many rows",
    ),
    bind(
        Action::CopyAll,
        &["Y"],
        "copy all…",
        "Copy the whole result as CSV, JSON or Markdown",
    ),
    bind(
        Action::SaveAll,
        &["s"],
        "save…",
        "Write the whole result to a .csv, .json or .md file",
    ),
    bind(
        Action::Inspect,
        &["enter"],
        "inspect",
        "Read the files and plan the load; writes nothing",
    ),
    bind(
        Action::RunStep,
        &["enter"],
        "run step",
        "Run the step shown; the table is not touched",
    ),
    bind(
        Action::Publish,
        &["enter"],
        "publish…",
        "Ask for the final confirmation",
    ),
    bind(
        Action::TryAgain,
        &["enter"],
        "try again",
        "Run the step that stopped again",
    ),
    bind(
        Action::Change,
        &["e", "space"],
        "change",
        "Change the selected setting",
    ),
    bind(
        Action::Allow,
        &["a"],
        "allow…",
        "Overrule the guards that refused, after asking",
    ),
    bind(
        Action::ChooseKey,
        &["i"],
        "name the key",
        "Name the columns that identify a row, and inspect again",
    ),
    bind(
        Action::Remedy,
        &["f"],
        "fix…",
        "Change the setting that the message proposes, and inspect again",
    ),
    bind(
        Action::MeasureThere,
        &["w"],
        "measure in warehouse",
        "Read only footers here, and let the cluster measure",
    ),
    bind(
        Action::Lengths,
        &["p"],
        "lengths",
        "Draw text lengths against the table's limits",
    ),
    bind(Action::Load, &["l"], "load", "Set up a load of this"),
    bind(
        Action::Gaps,
        &["m"],
        "missing IDs",
        "List the table's missing ID ranges",
    ),
    bind(
        Action::Unit,
        &["u"],
        "bytes/chars",
        "Count bytes or characters",
    ),
    bind(
        Action::ChooseTable,
        &["t"],
        "table",
        "Choose the table to compare with",
    ),
    bind(Action::ChooseId, &["i"], "ID column", "Name the ID column"),
    bind(
        Action::ChooseSource,
        &["f"],
        "source",
        "Name the folder or s3:// URI to search for missing rows",
    ),
    bind(
        Action::SearchOn,
        &["n"],
        "search on",
        "Read more of the files that have not been searched",
    ),
    bind(
        Action::Streams,
        &["b"],
        "streams",
        "Name the columns within whose values the ID counts up",
    ),
    bind(
        Action::Window,
        &["w"],
        "window",
        "Look only at a time window",
    ),
    bind(
        Action::Mark,
        &["space"],
        "mark",
        "Mark or unmark what is selected",
    ),
    bind(
        Action::ReplayAll,
        &["r"],
        "replay all",
        "Plan putting back all missing rows that are in files",
    ),
    bind(
        Action::ReplayMarked,
        &["r"],
        "replay marked",
        "Plan putting back the missing rows of what is marked",
    ),
    bind(
        Action::Replay,
        &["r"],
        "replay",
        "Plan putting back this file's or folder's missing rows",
    ),
    bind(
        Action::Accept,
        &["a"],
        "accept…",
        "Record why these IDs will never come",
    ),
    bind(
        Action::AcceptEmpty,
        &["a"],
        "accept…",
        "Record why this day or hour may be empty",
    ),
    bind(
        Action::Reopen,
        &["a"],
        "reopen…",
        "Take the acceptance back",
    ),
    bind(Action::Save, &["s"], "save", "Write the list to a CSV file"),
    bind(
        Action::Calendar,
        &["c"],
        "calendar",
        "Draw the table's rows by day or hour",
    ),
    bind(
        Action::Every,
        &["u"],
        "days/hours",
        "Count by day or by hour",
    ),
    bind(
        Action::NextOdd,
        &["n"],
        "next odd",
        "Go to the next period that stands out",
    ),
    bind(
        Action::Files,
        &["enter"],
        "files",
        "List the files that hold these rows",
    ),
    bind(
        Action::Shape,
        &["s"],
        "schema",
        "Show the merged columns, where they changed, and which are unique",
    ),
    bind(
        Action::NewTable,
        &["n"],
        "new table",
        "Write a schema file for this feed, and go on to create its table",
    ),
    bind(
        Action::SaveAndLoad,
        &["ctrl-s"],
        "save and load",
        "Check the schema file, save it, and plan the load",
    ),
    bind(
        Action::Discard,
        &["esc"],
        "discard",
        "Leave the editor without saving",
    ),
    bind(
        Action::Suggestion,
        &["s"],
        "suggested fix…",
        "Show the edit that a suggestion makes to the schema file, save it, and inspect again",
    ),
    bind(
        Action::Exclude,
        &["e"],
        "exclude…",
        "Inspect again without the files that cannot be read",
    ),
    bind(
        Action::Rejects,
        &["x"],
        "rejects",
        "Show what was set aside, and why",
    ),
    bind(
        Action::GoTo,
        &["o"],
        "go to",
        "Type a path or an s3:// URI to open",
    ),
    bind(
        Action::Filter,
        &["/"],
        "filter",
        "Show only the rows that match, best first; of a name, letters may be left out",
    ),
    bind(
        Action::ClearFilter,
        &["esc"],
        "clear filter",
        "Show all rows again",
    ),
    bind(
        Action::Sort,
        &["S"],
        "sort",
        "Sort by the next column; among values, by the leftmost in view",
    ),
    bind(Action::Reverse, &["I"], "reverse", "Reverse the order"),
    bind(
        Action::Detail,
        &["v"],
        "view",
        "Show the selected row's values in full",
    ),
    bind(
        Action::Handover,
        &["h"],
        "handover",
        "Show and copy a Markdown handover of this load, or of the last 12 hours",
    ),
    bind(
        Action::Restore,
        &["r"],
        "restore",
        "Plan putting back the values that this load trimmed",
    ),
    bind(
        Action::Diff,
        &["d"],
        "diff",
        "Compare the table's rows with its files; changes nothing",
    ),
    bind(
        Action::Repair,
        &["r"],
        "repair",
        "Plan inserting the missing rows, updating the changed and removing repeats",
    ),
    bind(
        Action::DeleteExtra,
        &["X"],
        "delete extra",
        "Plan the repair again, to delete the rows that no file has too",
    ),
    bind(
        Action::Undo,
        &["u"],
        "undo",
        "Plan putting back what this load inserted, updated or deleted",
    ),
    bind(
        Action::Retry,
        &["t"],
        "retry",
        "Plan loading the rows that this load set aside",
    ),
    bind(
        Action::Correct,
        &["e"],
        "correct…",
        "Type another value for the retry to load; the file is not changed",
    ),
    bind(
        Action::Dismiss,
        &["a"],
        "dismiss…",
        "Record why these rejected rows need no retry",
    ),
    bind(
        Action::Rows,
        &["w"],
        "rows",
        "Show the rows of what is marked, filtered or selected, and search them",
    ),
    bind(
        Action::Where,
        &["w"],
        "where…",
        "Type the conditions that the rows have to meet",
    ),
    bind(
        Action::ChooseColumns,
        &["c"],
        "columns…",
        "Name the columns or nested paths to show",
    ),
    bind(
        Action::BarRows,
        &["enter"],
        "bar's rows",
        "Go to the bars, and there show the selected bar's rows",
    ),
    bind(
        Action::Values,
        &["V"],
        "values",
        "Draw each column's values: numbers and times as histograms",
    ),
    bind(
        Action::Compare,
        &["d"],
        "compare",
        "Show what changed between the two marked folders, side by side",
    ),
    bind(
        Action::Adopt,
        &["i"],
        "find feeds…",
        "Match the feeds below a folder to tables, and propose their schema files",
    ),
    bind(
        Action::WriteFiles,
        &["enter"],
        "write…",
        "Write the schema files on the list, after asking",
    ),
    bind(
        Action::Baseline,
        &["B"],
        "baseline…",
        "Record the files up to a day as loaded, without reading them",
    ),
    bind(
        Action::EachDay,
        &["c"],
        "day by day",
        "Make each of the days a load of its own",
    ),
    bind(
        Action::Versions,
        &["H"],
        "versions",
        "List the versions of this Delta or Iceberg table",
    ),
    bind(
        Action::OpenSql,
        &["o"],
        "open in SQL",
        "Open this statement in the SQL tab",
    ),
    bind(Action::Edit, &["enter", "e"], "edit", "Type in the editor"),
    bind(
        Action::RunQuery,
        &["ctrl-r", "f5"],
        "run",
        "Run the query; it can only read",
    ),
    bind(
        Action::EarlierQuery,
        &["ctrl-p"],
        "earlier",
        "Bring back the query before",
    ),
    bind(
        Action::LaterQuery,
        &["ctrl-n"],
        "later",
        "Bring back the query after",
    ),
    bind(
        Action::StopEditing,
        &["esc"],
        "leave editor",
        "Give the keys back to the console",
    ),
    bind(
        Action::Copy,
        &["y"],
        "copy",
        "Copy the path, name, row, ranges, SQL or command",
    ),
    bind(Action::NextPane, &["tab"], "pane", "Move to the next pane"),
    bind(
        Action::Cancel,
        &["esc"],
        "cancel",
        "Cancel the running job, on the server too",
    ),
    bind(
        Action::BackOut,
        &["esc"],
        "back out",
        "Drop the load; nothing is changed",
    ),
    bind(Action::Back, &["esc", "backspace"], "back", "Go back"),
    bind(Action::Up, &["backspace"], "up", "Go to the folder above"),
    bind(
        Action::Refresh,
        &["R"],
        "refresh",
        "Read this screen's data again",
    ),
    bind(Action::Move(Motion::Down), &["↓", "j"], "next", "Down"),
    bind(Action::Move(Motion::Up), &["↑", "k"], "up", "Up"),
    bind(
        Action::Move(Motion::PageDown),
        &["ctrl-d", "pgdn"],
        "page down",
        "Down a page",
    ),
    bind(
        Action::Move(Motion::PageUp),
        &["ctrl-u", "pgup"],
        "page up",
        "Up a page",
    ),
    bind(
        Action::Move(Motion::Top),
        &["g", "home"],
        "top",
        "To the top",
    ),
    bind(
        Action::Move(Motion::Bottom),
        &["G", "end"],
        "bottom",
        "To the bottom",
    ),
    bind(
        Action::Move(Motion::Left),
        &["←"],
        "left",
        "Earlier columns, steps or choices",
    ),
    bind(
        Action::Move(Motion::Right),
        &["→"],
        "right",
        "Later columns, steps or choices",
    ),
    bind(
        Action::Tab(Tab::Overview),
        &["1"],
        "overview",
        "Overview: what is wrong this morning",
    ),
    bind(
        Action::Tab(Tab::Lake),
        &["2"],
        "lake",
        "Lake: buckets, folders and files",
    ),
    bind(
        Action::Tab(Tab::Tables),
        &["3"],
        "tables",
        "Tables: columns, keys and rows",
    ),
    bind(
        Action::Tab(Tab::Load),
        &["4"],
        "load tab",
        "Load: the guarded load",
    ),
    bind(
        Action::Tab(Tab::Gaps),
        &["5"],
        "gaps",
        "Gaps: missing IDs and their files",
    ),
    bind(
        Action::Tab(Tab::History),
        &["6"],
        "history",
        "History: every load",
    ),
    bind(
        Action::Tab(Tab::Sql),
        &["7"],
        "sql",
        "SQL: your own queries",
    ),
    bind(
        Action::Explain,
        &["!"],
        "explain",
        "Explain the errors and findings on this screen",
    ),
    bind(
        Action::Statements,
        &["L"],
        "log",
        "Show the log of the statements sent",
    ),
    bind(
        Action::Environment,
        &["E"],
        "environment",
        "Switch to another environment",
    ),
    bind(Action::Theme, &["T"], "theme", "Choose a theme"),
    bind(
        Action::Mouse,
        &["M"],
        "mouse",
        "Take the mouse, or leave it to the terminal for selecting text",
    ),
    bind(
        Action::Suspend,
        &["ctrl-z"],
        "suspend",
        "Go to the shell, unless a transaction is open; fg comes back",
    ),
    bind(
        Action::Repaint,
        &["ctrl-l"],
        "repaint",
        "Draw the whole screen again",
    ),
    bind(
        Action::Palette,
        &[":"],
        "more",
        "Find any command by its name",
    ),
    bind(Action::Help, &["?"], "help", "Show the keys of this screen"),
    bind(
        Action::Quit,
        &["q", "ctrl-c"],
        "quit",
        "Quit; asks first during a load. While a job runs, ctrl-c cancels that instead",
    ),
];

impl Action {
    pub fn binding(self) -> &'static Binding {
        BINDINGS
            .iter()
            .find(|binding| binding.action == self)
            .expect("every action has a row")
    }

    /// Whether it works on every screen, after whatever the screen itself offers.
    pub fn is_everywhere(self) -> bool {
        use Action::{
            Environment, Explain, Help, Mouse, Move, Palette, Quit, Repaint, Statements, Suspend,
            Tab, Theme,
        };
        matches!(
            self,
            Move(_)
                | Tab(_)
                | Explain
                | Statements
                | Environment
                | Theme
                | Mouse
                | Suspend
                | Repaint
                | Palette
                | Help
                | Quit
        )
    }

    /// What console.yaml calls it.
    pub fn name(self) -> String {
        let word: &str = self.into();
        match self {
            Self::Move(motion) => format!("{word}-{}", <&str>::from(motion)),
            Self::Tab(tab) => format!("{word}-{}", <&str>::from(tab)),
            _ => word.to_owned(),
        }
    }

    /// The action that applies a remedy, on a screen that offers it.
    pub fn for_remedy(remedy: &Remedy) -> Option<Self> {
        Some(match remedy {
            Remedy::Allow(_) => Self::Allow,
            Remedy::Open {
                fix: Fix::Diff { .. },
                ..
            } => Self::Diff,
            Remedy::Open { .. } => Self::Remedy,
            Remedy::EditFile(setting) => match setting.info().file_key? {
                FileKey::Schema(_) => Self::SchemaFile,
                FileKey::Config(_) => return None,
            },
            Remedy::Set(setting) => match setting {
                Setting::Exclude(files) if !files.is_empty() => Self::Exclude,
                Setting::Key(_) => Self::ChooseKey,
                Setting::Source(_) => Self::ChooseSource,
                Setting::IdColumn(_) => Self::ChooseId,
                Setting::Streams => Self::Streams,
                Setting::DeleteExtra => Self::DeleteExtra,
                Setting::Since => Self::Window,
                Setting::Measure(Measure::Warehouse) => Self::MeasureThere,
                Setting::Measure(Measure::Local)
                | Setting::Mode(_)
                | Setting::Overflow(_)
                | Setting::BadRecords(_)
                | Setting::Create
                | Setting::Reload
                | Setting::NoUndo
                | Setting::LongerLockTimeout
                | Setting::ScanAll => Self::Remedy,
                _ => return None,
            },
        })
    }
}

pub fn everywhere() -> impl Iterator<Item = Action> {
    BINDINGS
        .iter()
        .map(|binding| binding.action)
        .filter(|action| action.is_everywhere())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `INSTA_UPDATE=always`, as for the snapshots, this writes the page.
    #[test]
    fn the_key_reference_is_generated_from_this_table() {
        const HEADING: &str = "| Keys | Name | Action |\n|---|---|---|\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        let row = |binding: &Binding| {
            format!(
                "| `{}` | `{}` | {} |\n",
                binding.keys.join("` `"),
                binding.action.name(),
                binding.help
            )
        };
        let page = std::fs::read_to_string(path).unwrap();
        let generated = page.split(HEADING).next().unwrap().to_owned()
            + HEADING
            + &BINDINGS.iter().map(row).collect::<String>();
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(path, &generated).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), generated);
    }
}
