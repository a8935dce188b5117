//! A feed's generated schema file in an editor. Saving it goes on to the load that creates the
//! table.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui_textarea::{CursorMove, TextArea};

use super::load_form::LoadForm;
use super::schema_editor::{ask_to_discard, draw_yaml, yaml_editor};
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::ops::ddl::{Ddl, DdlRequest};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::WrappedText;

/// The screen that edits a new table's schema file.
pub struct NewTable {
    request: DdlRequest,
    draft: Option<(Box<Ddl>, TextArea<'static>)>,
    source: Location,
    /// A table that could take the files instead.
    matching: Option<TableRef>,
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
            source: source.clone(),
            matching: None,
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
                let mut editor = yaml_editor(&ddl.yaml);
                // The table's name is what people change first.
                editor.move_cursor(CursorMove::Jump(2, u16::MAX));
                self.draft = Some((ddl, editor));
                None
            }
            Answer::MatchingTable(table) => {
                let lines = vec![
                    format!("{table} is there for files like these."),
                    "No leaves you with a schema file for a new table.".into(),
                ];
                let title = format!("Load into {table} instead?");
                self.matching = Some(table);
                Some(ScreenCommand::Ask(Dialog::confirm(
                    DialogTopic::MatchingTable,
                    &title,
                    lines,
                )))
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
            Action::Discard if self.text()? != self.draft.as_ref()?.0.yaml => ask_to_discard(),
            Action::Discard | Action::Back => ScreenCommand::Close,
            _ => return None,
        })
    }

    fn reply(&mut self, topic: DialogTopic, _: &str, _: &Environment) -> Option<ScreenCommand> {
        let mut commands = vec![ScreenCommand::Close];
        if topic == DialogTopic::MatchingTable {
            commands.push(LoadForm::new(self.matching.clone(), Some(self.source.clone())).show());
        }
        Some(ScreenCommand::All(commands))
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
        draw_yaml(frame, area, editor, notes, draw_context);
    }
}
