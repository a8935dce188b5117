//! A feed's generated schema file in an editor. Saving it goes on to the load that creates the
//! table.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea};

use super::load_form::LoadForm;
use crate::model::source::location::Location;
use crate::ops::ddl::{Ddl, DdlRequest};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{WrappedText, panel};

/// The screen that edits a new table's schema file.
pub struct NewTable {
    request: DdlRequest,
    draft: Option<(Box<Ddl>, TextArea<'static>)>,
}

impl NewTable {
    pub fn new(source: &Location, key: Vec<String>) -> Self {
        Self {
            request: DdlRequest {
                source: source.to_string(),
                key,
                ..DdlRequest::default()
            },
            draft: None,
        }
    }

    fn text(&self) -> Option<String> {
        Some(self.draft.as_ref()?.1.lines().join("\n") + "\n")
    }
}

impl Screen for NewTable {
    fn open(&mut self) -> Option<Request> {
        self.draft
            .is_none()
            .then(|| Request::Draft(self.request.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Draft(ddl) => {
                let mut editor = TextArea::from(ddl.yaml.lines());
                editor.set_cursor_line_style(Style::new());
                editor.set_tab_length(2);
                // The table's name is what people change first.
                editor.move_cursor(CursorMove::Jump(2, u16::MAX));
                self.draft = Some((ddl, editor));
                None
            }
            Answer::SchemaSaved(table, path) => {
                let load = LoadForm::new(Some(table), None)
                    .creating()
                    .inspect_at_once();
                Some(ScreenCommand::All(vec![
                    ScreenCommand::Close,
                    ScreenCommand::Changed,
                    load,
                    ScreenCommand::Say(format!("Saved {}", path.display())),
                ]))
            }
            _ => None,
        }
    }

    fn offers(&self) -> Vec<Action> {
        if self.draft.is_some() {
            vec![Action::SaveAndLoad, Action::Discard]
        } else {
            vec![Action::Back, Action::Refresh]
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::SaveAndLoad => ScreenCommand::Run(Request::SaveSchema(self.text()?)),
            Action::Discard if self.text()? != self.draft.as_ref()?.0.yaml => {
                ScreenCommand::Ask(Dialog::confirm(
                    DialogTopic::Discard,
                    "Discard your changes?",
                    vec!["Nothing has been saved.".into()],
                ))
            }
            Action::Discard | Action::Back => ScreenCommand::Close,
            _ => return None,
        })
    }

    fn reply(&mut self, _: DialogTopic, _: &str, _: &Environment) -> Option<ScreenCommand> {
        Some(ScreenCommand::Close)
    }

    fn editor(&mut self) -> Option<&mut TextArea<'static>> {
        self.draft.as_mut().map(|(_, editor)| editor)
    }

    fn shows_failure(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        (
            format!("A new table for {}", self.request.source),
            String::new(),
        )
    }

    fn is_blank(&self) -> bool {
        self.draft.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some((ddl, editor)) = &mut self.draft else {
            return;
        };
        let theme = draw_context.theme;
        let mut notes = WrappedText::new(area.width - 2);
        match draw_context.failure {
            Some(failure) => notes.error(failure, draw_context),
            None => {
                ddl.findings
                    .iter()
                    .for_each(|finding| notes.finding(finding, draw_context));
                notes.text(
                    "Text has room for twice its longest value. Only Publish creates the table.",
                    theme.faint,
                );
            }
        }
        let height = Constraint::Length((notes.height() + 2).min(area.height / 2));
        let [top, bottom] = Layout::vertical([Constraint::Fill(1), height]).areas(area);
        editor.set_line_number_style(theme.faint);
        let inner = panel(frame, top, "Schema file", true, theme);
        frame.render_widget(&*editor, inner);
        let inner = panel(frame, bottom, "", false, theme);
        notes.draw(frame, inner);
    }
}
