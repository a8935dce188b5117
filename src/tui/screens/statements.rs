//! The statements that this console has sent, newest first.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use crate::model::text::{count, plural};
use crate::ops::query::{Sent, as_typed};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen of the statements that have been sent.
#[derive(Default)]
pub struct StatementLog {
    sent: Option<Vec<Sent>>,
    cursor: Cursor,
    whole: Pager,
}

impl StatementLog {
    fn selected(&self) -> Option<&Sent> {
        self.cursor.pick(self.sent.as_ref()?)
    }
}

impl Screen for StatementLog {
    fn open(&mut self) -> Option<Request> {
        Some(Request::Statements)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Statements(sent) = answer {
            self.sent = Some(sent);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let own: &[Action] = if self.selected().is_some() {
            &[Action::OpenSql, Action::Copy]
        } else {
            &[]
        };
        [own, &[Action::Back, Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => return Some(ScreenCommand::Close),
            Action::OpenSql => {
                return Some(ScreenCommand::OpenSql(
                    as_typed(&self.selected()?.statement).into(),
                ));
            }
            Action::Copy => return Some(ScreenCommand::Copy(self.selected()?.statement.clone())),
            Action::Move(_) if self.cursor.viewport.focused => self.whole = Pager::default(),
            _ => {}
        }
        None
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor), Pane::Text(&mut self.whole)]
    }

    fn heading(&self) -> (String, String) {
        (
            "Statements sent, newest first".into(),
            self.sent
                .as_ref()
                .map(|sent| plural(sent.len(), "statement"))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.sent.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let sent = self.sent.as_deref().unwrap_or_default();
        let theme = draw_context.theme;
        let [top, bottom] =
            Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)]).areas(area);
        let columns = &[
            Column::Number("UTC", 8),
            Column::Number("ms", 4),
            Column::Number("rows", 6),
            Column::Text("statement"),
        ];
        let list = List {
            title: "Log",
            columns,
            length: sent.len(),
            empty: "Nothing has been sent to the warehouse yet.",
        };
        list.draw(frame, top, &mut self.cursor, draw_context, |index| {
            let Sent {
                number,
                at,
                statement,
                outcome,
            } = &sent[index];
            let (took, rows, style) = match outcome {
                Some((took, Ok(rows))) => (count(took.as_millis()), count(rows), Style::new()),
                Some((took, Err(_))) => (count(took.as_millis()), "✗".into(), theme.danger),
                None => (String::new(), "…".into(), theme.warning),
            };
            let line = statement
                .split_whitespace()
                .take(200)
                .collect::<Vec<&str>>()
                .join(" ");
            Row::styled(
                vec![at.strftime("%H:%M:%S").to_string(), took, rows, line],
                style,
            )
            .ranked(0, Some(*number))
        });
        let mut whole = WrappedText::new(area.width - 2);
        if let Some(sent) = self.cursor.pick(sent) {
            sent.outcome
                .iter()
                .filter_map(|(_, outcome)| outcome.as_ref().err())
                .for_each(|failure| whole.error(failure, draw_context));
            whole.code(&sent.statement, Style::new());
        }
        self.whole.draw(frame, bottom, "Statement", whole, theme);
    }
}
