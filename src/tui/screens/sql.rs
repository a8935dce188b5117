//! A person's own queries: an editor with a history, and the result below it. Nothing here can
//! write.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::editable;
use crate::model::error::ErrorKind;
use crate::model::text::plural;
use crate::ops::query::QueryResult;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Grid, Pane, WrappedText, panel};

/// The SQL tab's editor and its result.
#[derive(Default)]
pub struct SqlPad {
    editor: TextArea<'static>,
    /// Only when asked for, so that passing through the tab never swallows a key.
    editing: bool,
    /// Oldest first.
    earlier: Vec<String>,
    /// While going through those: which one is shown, and the text that it took the place of.
    recalled: Option<(usize, String)>,
    found: Option<Box<QueryResult>>,
    grid: Grid,
}

impl SqlPad {
    fn text(&self) -> String {
        self.editor.lines().join("\n").trim().into()
    }

    fn show(&mut self, text: &str) {
        self.editor = TextArea::from(editable(text.trim()).lines());
        self.editor
            .move_cursor(CursorMove::Jump(u16::MAX, u16::MAX));
    }

    fn remember(&mut self) {
        let text = self.text();
        self.earlier.retain(|query| *query != text);
        self.earlier.extend((!text.is_empty()).then_some(text));
        self.recalled = None;
    }

    fn recall(&mut self, backwards: bool) {
        let text = self.text();
        let latest = self.earlier.len() - usize::from(self.earlier.last() == Some(&text));
        let (at, draft) = self.recalled.take().unwrap_or((latest, text));
        let at = if backwards {
            at.saturating_sub(1)
        } else {
            at + 1
        };
        let query = self.earlier.get(at).cloned();
        self.show(query.as_ref().unwrap_or(&draft));
        self.recalled = query.map(|_| (at, draft));
    }
}

impl Screen for SqlPad {
    fn open(&mut self) -> Option<Request> {
        Some(Request::EarlierQueries)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::EarlierQueries(queries) => _ = self.earlier.splice(..0, queries),
            Answer::Rows(found) => {
                self.found = Some(found);
                self.grid = Grid::default();
                self.editing = false;
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let has_text = !self.text().is_empty();
        let offers = [
            (Action::Edit, !self.editing),
            (Action::RunQuery, has_text || self.editing),
            (Action::StopEditing, self.editing),
            (
                Action::Detail,
                !self.editing && !self.grid.cursor.selected.is_empty(),
            ),
            (Action::EarlierQuery, !self.earlier.is_empty()),
            (Action::LaterQuery, self.recalled.is_some()),
            (
                Action::Copy,
                !self.editing && has_text && self.found.is_none(),
            ),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Edit | Action::StopEditing => self.editing = action == Action::Edit,
            Action::EarlierQuery | Action::LaterQuery => {
                self.recall(action == Action::EarlierQuery)
            }
            Action::Copy => return Some(ScreenCommand::Copy(self.text())),
            Action::RunQuery if !self.text().is_empty() => {
                self.remember();
                self.found = None;
                self.grid = Grid::default();
                return Some(ScreenCommand::Run(Request::Query(self.text())));
            }
            _ => {}
        }
        None
    }

    /// A statement from another screen. What it takes the place of goes into the history.
    fn reply(&mut self, _: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        self.remember();
        self.show(text);
        self.found = None;
        self.grid = Grid::default();
        self.editing = true;
        None
    }

    fn editor(&mut self) -> Option<&mut TextArea<'static>> {
        self.editing.then_some(&mut self.editor)
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        self.found
            .as_ref()
            .map(|_| Pane::Grid(&mut self.grid))
            .into_iter()
            .collect()
    }

    fn shows_failure(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        let summary = self.found.as_ref().map(|found| {
            let first = if found.more { "the first " } else { "" };
            format!(
                "{first}{} in {:.1}s",
                plural(found.rows.rows.len(), "row"),
                found.took.as_secs_f64()
            )
        });
        (
            "Read-only: the server refuses any write".into(),
            summary.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let key = |action: Action| draw_context.keys.key(action);
        let most = if self.editing {
            area.height * 2 / 3
        } else {
            area.height / 3
        };
        let lines: usize = self
            .editor
            .lines()
            .iter()
            .map(|line| 1 + line.len() / usize::from(area.width - 8))
            .sum();
        let height = (lines + 2).max(5).min(most.into()) as u16;
        let [top, bottom] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        let inner = panel(
            frame,
            top,
            if self.editing {
                "Query · typing"
            } else {
                "Query"
            },
            self.editing,
            theme,
        );
        self.editor.set_cursor_line_style(Style::new());
        self.editor.set_cursor_style(if self.editing {
            Style::new().reversed()
        } else {
            Style::new()
        });
        self.editor.set_wrap_mode(WrapMode::WordOrGlyph);
        self.editor.set_line_number_style(theme.faint);
        frame.render_widget(&self.editor, inner);
        if let Some(found) = &self.found {
            self.grid.cursor.viewport.focused = !self.editing;
            return self
                .grid
                .draw(frame, bottom, "Result", &found.rows, draw_context);
        }
        let inner = panel(frame, bottom, "Result", false, theme);
        let mut wrapped = WrappedText::new(inner.width);
        match draw_context.failure {
            Some(failure) if failure.kind() == ErrorKind::Interrupted => {
                wrapped.marked("!", "Cancelled, on the server too.", theme.warning)
            }
            Some(failure) => wrapped.error(failure, draw_context),
            None if draw_context.busy => wrapped.text(
                &format!("Running… {} cancels it on the server.", key(Action::Cancel)),
                theme.faint,
            ),
            None => {
                let start = if self.editing {
                    "Type a query".into()
                } else {
                    format!("Press {} to type a query", key(Action::Edit))
                };
                wrapped.text(
                    &format!(
                        "{start}, and {} to run it. Up to 1,000 rows are shown.",
                        key(Action::RunQuery)
                    ),
                    theme.faint,
                );
            }
        }
        wrapped.draw(frame, inner);
    }
}
