//! A schema file in an editor. It is checked before it is saved.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui_textarea::TextArea;

use super::editable;
use crate::model::error::SchemaFileOf;
use crate::ops::schema_edit::SchemaText;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{WrappedText, panel};

/// The screen that edits a schema file.
pub struct SchemaEditor {
    file: SchemaFileOf,
    opened: Option<(SchemaText, TextArea<'static>)>,
}

pub fn yaml_editor(text: &str) -> TextArea<'static> {
    let mut editor = TextArea::from(editable(text.trim_start_matches('\u{feff}')).lines());
    editor.set_cursor_line_style(Style::new());
    editor.set_tab_length(2);
    editor
}

/// The editor, and below it `notes`.
pub fn draw_yaml(
    frame: &mut Frame,
    area: Rect,
    editor: &mut TextArea,
    notes: WrappedText,
    draw_context: &DrawContext,
) {
    let theme = draw_context.theme;
    let height = Constraint::Length((notes.height() + 2).min(area.height / 2));
    let [top, bottom] = Layout::vertical([Constraint::Fill(1), height]).areas(area);
    editor.set_line_number_style(theme.faint);
    let inner = panel(frame, top, "Schema file", true, theme);
    frame.render_widget(&*editor, inner);
    let inner = panel(frame, bottom, "", false, theme);
    notes.draw(frame, inner);
}

pub fn ask_to_discard() -> ScreenCommand {
    let lines = vec!["Nothing has been saved.".into()];
    ScreenCommand::Ask(Dialog::confirm(
        DialogTopic::Discard,
        "Discard your changes?",
        lines,
    ))
}

impl SchemaEditor {
    pub fn new(file: SchemaFileOf) -> Self {
        Self { file, opened: None }
    }
}

impl Screen for SchemaEditor {
    /// What has been typed is never thrown away by a refresh.
    fn open(&mut self) -> Option<Request> {
        self.opened
            .is_none()
            .then(|| Request::ReadSchemaFile(self.file.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::SchemaText(original) => {
                let editor = yaml_editor(&original.text);
                self.opened = Some((original, editor));
                None
            }
            Answer::SchemaFileSaved(name) => Some(ScreenCommand::All(vec![
                ScreenCommand::Close,
                ScreenCommand::Changed,
                ScreenCommand::Say(format!("Saved {name}. It holds from the next Inspect on.")),
            ])),
            _ => None,
        }
    }

    fn offers(&self) -> Vec<Action> {
        match self.opened {
            Some(_) => vec![Action::SaveFile, Action::Discard],
            None => vec![Action::Back, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match (action, &self.opened) {
            (Action::SaveFile, Some((original, editor))) => ScreenCommand::Run(
                Request::SaveSchemaFile(original.clone(), editor.lines().join("\n") + "\n"),
            ),
            (Action::Discard, Some((original, editor)))
                if editor.lines() != yaml_editor(&original.text).lines() =>
            {
                ask_to_discard()
            }
            (Action::Discard | Action::Back, _) => ScreenCommand::Close,
            _ => return None,
        })
    }

    fn reply(&mut self, _: DialogTopic, _: &str, _: &Environment) -> Option<ScreenCommand> {
        Some(ScreenCommand::Close)
    }

    fn editor(&mut self) -> Option<&mut TextArea<'static>> {
        self.opened.as_mut().map(|(_, editor)| editor)
    }

    fn shows_failure(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        match &self.opened {
            Some((original, _)) => (
                original.name.clone(),
                if original.is_new { "a new file" } else { "" }.into(),
            ),
            None => Default::default(),
        }
    }

    fn is_blank(&self) -> bool {
        self.opened.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some((original, editor)) = &mut self.opened else {
            return;
        };
        let mut notes = WrappedText::new(area.width - 2);
        match draw_context.failure.or(original.fault.as_ref()) {
            Some(failure) => notes.error(failure, draw_context),
            None => notes.text(
                "Saving changes this machine's copy. Commit it, for the nightly job.",
                draw_context.theme.faint,
            ),
        }
        draw_yaml(frame, area, editor, notes, draw_context);
    }
}
