//! What a screen is. Each tab is a stack of them, and each has at most one job at a time.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui_textarea::TextArea;
use std::cell::RefCell;
use std::collections::BTreeSet;
use strum::IntoStaticStr;

use super::actions::Action;
use super::app::Environment;
use super::dialog::{Dialog, Pairs};
use super::jobs::{Answer, Request};
use super::keymap::Keymap;
use super::theme::Theme;
use super::widgets::Pane;
use crate::model::error::Code;
use crate::model::error::{Error, SchemaFileOf};
use crate::model::schema::names::TableRef;

/// The console's tabs, in the order of their keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Tab {
    Overview,
    Lake,
    Tables,
    Load,
    Gaps,
    History,
    Sql,
}

impl Tab {
    pub const ALL: [Self; 7] = [
        Self::Overview,
        Self::Lake,
        Self::Tables,
        Self::Load,
        Self::Gaps,
        Self::History,
        Self::Sql,
    ];

    pub fn title(self) -> &'static str {
        [
            "Overview", "Lake", "Tables", "Load", "Gaps", "History", "SQL",
        ][self as usize]
    }
}

/// What a screen wants done.
pub enum ScreenCommand {
    /// Replaces the screen's running job, if it has one.
    Run(Request),
    Push(Box<dyn Screen>),
    /// Switches to the tab, with this screen on top of its first.
    Show(Tab, Box<dyn Screen>),
    /// Switches to the Load tab with these screens, unless a load is under way there.
    SetUpLoad(Vec<Box<dyn Screen>>),
    Close,
    /// Closes a load's screen, and goes back to the tab that the load was set up from.
    Return,
    Say(String),
    All(Vec<ScreenCommand>),
    Ask(Dialog),
    Copy(String),
    /// Puts the text into the SQL tab's editor.
    OpenSql(String),
    /// A table has been written to, so what other screens show may be out of date.
    Changed,
}

/// What a dialog was about. It comes back with the reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DialogTopic {
    Suggestion,
    SchemaEdit,
    Filter,
    Source,
    Table,
    Columns,
    Streams,
    Window,
    Reason,
    GapDecision,
    Path,
    Discard,
    Exclude,
    Allow,
    Remedy,
    IdColumn,
    Publish,
    Quit,
    Copy,
    Palette,
    Environment,
    Theme,
    Query,
    /// The value of the form's selected field.
    Field,
    MatchingTable,
    Policy,
    Jump,
    Administrator,
    SearchPath,
    Completion,
    Format,
    Correction,
}

/// What a screen may know of the world while it draws.
pub struct DrawContext<'a> {
    pub theme: &'a Theme,
    pub environment: &'a Environment,
    pub keys: &'a Keymap,
    /// What can be done on the screen just now.
    pub offers: &'a [Action],
    pub now: Timestamp,
    /// Differs whenever the screen's rows may have changed, other than by growing.
    pub generation: u64,
    pub busy: bool,
    /// Why the screen's last job stopped early, if it did.
    pub failure: Option<&'a Error>,
    /// Gathers the codes of the findings that are drawn, for the key that explains them.
    pub codes: &'a RefCell<BTreeSet<Code>>,
}

/// One view of the console. It performs no I/O: it asks with a [`Request`], and is given answers.
pub trait Screen {
    /// Called once, when the screen is first shown. The request must only read.
    fn open(&mut self) -> Option<Request>;

    /// Called by the refresh key, and unasked when a table has been written to. The request must
    /// only read.
    fn refresh(&mut self) -> Option<Request> {
        self.open()
    }

    /// Whether it is refreshed from time to time while it is in front.
    fn refreshes_itself(&self) -> bool {
        false
    }

    /// The table that it is about, for the keys that go to the table's other screens.
    fn table(&self) -> Option<TableRef> {
        None
    }

    /// The schema file that a key opens from here.
    fn schema_file(&self) -> Option<SchemaFileOf> {
        self.table().map(SchemaFileOf::Table)
    }

    /// What an action does here, where the general words would say too little.
    fn explain(&self, _action: Action) -> Option<&'static str> {
        None
    }

    /// Whether it is one list and nothing else, beside which a wide terminal has room for `detail`.
    fn is_plain_list(&self) -> bool {
        false
    }

    /// Takes pasted text, which is never keys.
    fn paste(&mut self, text: &str) {
        self.editor()
            .into_iter()
            .for_each(|editor| _ = editor.insert_str(super::screens::editable(text)));
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand>;

    /// What can be done just now, most useful first. The footer shows as many as fit.
    fn offers(&self) -> Vec<Action>;

    fn act(&mut self, action: Action, environment: &Environment) -> Option<ScreenCommand>;

    /// A dialog's text, or an empty one for a confirmation.
    fn reply(
        &mut self,
        _topic: DialogTopic,
        _text: &str,
        _environment: &Environment,
    ) -> Option<ScreenCommand> {
        None
    }

    /// What scrolls, in the order that Tab visits it. Moving, filtering, sorting and the mouse come
    /// with it.
    fn panes(&mut self) -> Vec<Pane<'_>> {
        Vec::new()
    }

    /// What to show in full, where the selected row alone would say too little.
    fn detail(&self) -> Option<Pairs> {
        None
    }

    /// The text being edited. While there is one, it gets every key that is not one of the screen's
    /// actions.
    fn editor(&mut self) -> Option<&mut TextArea<'static>> {
        None
    }

    /// Whether closing it would throw away a load that is under way.
    fn holds_load(&self) -> bool {
        false
    }

    /// The line under the tabs: what this is, and a summary of it.
    fn heading(&self) -> (String, String);

    /// Whether it draws its last job's failure itself, in full.
    fn shows_failure(&self) -> bool {
        false
    }

    /// Whether there is nothing to draw yet, so that progress or an error should fill the screen.
    fn is_blank(&self) -> bool;

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext);
}
