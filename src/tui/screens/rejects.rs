//! What a load set aside: where each came from, why, and the original.

use std::path::PathBuf;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use crate::model::text::{count, fit, plural};
use crate::pipeline::execute::rejects::Reject;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen of one load's rejects file.
pub struct RejectList {
    path: PathBuf,
    rejects: Option<(Vec<Reject>, bool)>,
    cursor: Cursor,
    original: Pager,
}

impl RejectList {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            rejects: None,
            cursor: Cursor::default(),
            original: Pager::default(),
        }
    }
}

fn original(reject: &Reject) -> Vec<String> {
    match reject.original.as_object() {
        Some(values) => values
            .iter()
            .map(|(name, value)| format!("{name}: {}", value.as_str().unwrap_or("NULL")))
            .collect(),
        None => vec![reject.original.as_str().unwrap_or_default().into()],
    }
}

impl Screen for RejectList {
    fn open(&mut self) -> Option<Request> {
        Some(Request::Rejects(self.path.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Rejects(rejects, complete) = answer {
            self.rejects = Some((rejects, complete));
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        vec![Action::Back, Action::Copy, Action::Refresh]
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => return Some(ScreenCommand::Close),
            Action::Copy => {
                return Some(ScreenCommand::Copy(
                    original(self.cursor.pick(&self.rejects.as_ref()?.0)?).join("\n"),
                ));
            }
            Action::Move(_) if self.cursor.viewport.focused => self.original = Pager::default(),
            _ => {}
        }
        None
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor), Pane::Text(&mut self.original)]
    }

    fn heading(&self) -> (String, String) {
        let summary = self.rejects.as_ref().map(|(rejects, complete)| {
            format!(
                "{}{}",
                if *complete { "" } else { "the first " },
                plural(rejects.len(), "reject")
            )
        });
        (self.path.display().to_string(), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.rejects.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some((rejects, _)) = &self.rejects else {
            return;
        };
        let [top, bottom] =
            Layout::vertical([Constraint::Fill(1), Constraint::Fill(1)]).areas(area);
        let columns = [
            Column::Text("file"),
            Column::Number("row", 3),
            Column::Text("column"),
            Column::Text("reason"),
        ];
        let list = List {
            title: "Set aside",
            columns: &columns,
            length: rejects.len(),
            empty: "Nothing was.",
        };
        list.draw(frame, top, &mut self.cursor, draw_context, |index| {
            let Reject {
                object,
                row,
                column,
                reason,
                ..
            } = &rejects[index];
            let file = object.rsplit('/').next().unwrap_or_default().into();
            Row::plain(vec![
                file,
                count(row),
                column.clone().unwrap_or_default(),
                reason.clone(),
            ])
        });
        let Some(reject) = self.cursor.pick(rejects) else {
            return;
        };
        let mut wrapped = WrappedText::new(area.width - 2);
        wrapped.marked("✗", &reject.reason, draw_context.theme.danger);
        wrapped.marked(" ", &reject.object, draw_context.theme.faint);
        original(reject)
            .iter()
            .for_each(|line| wrapped.text(&fit(line, 2_000), Style::new()));
        let line = reject
            .line
            .map(|line| format!(", line {}", count(line)))
            .unwrap_or_default();
        let title = format!("Row {}{line} · {}", count(reject.row), reject.action);
        self.original
            .draw(frame, bottom, &title, wrapped, draw_context.theme);
    }
}
