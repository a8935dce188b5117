//! What is wrong this morning, worst first. Enter goes to the fix.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::fix::go_to;
use super::lengths::LengthChart;
use crate::model::error::Fix;
use crate::model::text::{fit, plural};
use crate::ops::overview::Issue;
use crate::ops::profile::CompareWith;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand, Tab};
use crate::tui::widgets::{Cursor, Pane, Rank, WrappedText, footnote, nothing_shown, panel};

const LINES_EACH: usize = 3;

/// The console's first screen.
pub struct Overview {
    issues: Vec<Issue>,
    /// The number of schema files, once all have been checked.
    tables_checked: Option<usize>,
    cursor: Cursor,
    note: Option<String>,
}

impl Overview {
    pub fn new(note: Option<String>) -> Self {
        Self {
            issues: Vec::new(),
            tables_checked: None,
            cursor: Cursor::default(),
            note,
        }
    }

    fn fix(&self) -> Option<&Fix> {
        self.cursor.pick(&self.issues)?.fix.as_ref()
    }

    fn draw_all_clear(&self, wrapped: &mut WrappedText, draw_context: &DrawContext) {
        wrapped.gap();
        if self.tables_checked != Some(0) {
            return wrapped.marked(
                "✓",
                "Nothing is waiting, missing, stale or drifting in the tables that have schema \
                 files.",
                draw_context.theme.good,
            );
        }
        wrapped.text(
            "There are no schema files here, so there is nothing to check unasked.",
            draw_context.theme.strong,
        );
        wrapped.gap();
        let key = |action: Action| draw_context.keys.key(action);
        let lake = format!(
            "Lake: browse files. There, {} opens an s3:// URI, {} draws lengths and {} writes a \
             schema file.",
            key(Action::GoTo),
            key(Action::Lengths),
            key(Action::NewTable)
        );
        wrapped.marked(
            key(Action::Tab(Tab::Lake)),
            &lake,
            draw_context.theme.accent,
        );
        let warehouse = match &draw_context.environment.warehouse {
            Some(warehouse) => format!("Tables: browse {warehouse}."),
            None => "Tables: needs PGHOST and PGDATABASE, or a `warehouse` in dunnage.yaml.".into(),
        };
        wrapped.marked(
            key(Action::Tab(Tab::Tables)),
            &warehouse,
            draw_context.theme.accent,
        );
        wrapped.gap();
        wrapped.text(
            "Every table with a file in schemas/ is checked here. To begin, run: dunnage init",
            draw_context.theme.faint,
        );
        wrapped.text(
            "To see a failed morning without any set-up, run: dunnage demo",
            draw_context.theme.faint,
        );
    }
}

impl Screen for Overview {
    fn open(&mut self) -> Option<Request> {
        self.issues = Vec::new();
        self.tables_checked = None;
        self.cursor = Cursor::default();
        Some(Request::Overview)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Issue(issue) => {
                let at = self
                    .issues
                    .partition_point(|known| known.severity <= issue.severity);
                self.issues.insert(at, issue);
                // What a person has selected must not change under their finger.
                if let Some(selected) = self
                    .cursor
                    .index()
                    .filter(|&selected| self.cursor.has_moved && at <= selected)
                {
                    self.cursor.select(selected + 1);
                }
            }
            Answer::TablesChecked(tables) => self.tables_checked = Some(tables),
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_issue: &[Action] = match self.fix() {
            Some(Fix::Load { .. }) => &[Action::Fix, Action::Lengths],
            Some(_) => &[Action::Fix],
            None => &[],
        };
        for_issue
            .iter()
            .copied()
            .chain((self.issues.len() > 1).then_some(Action::Move(Motion::Down)))
            .chain((self.note.is_some() || !self.issues.is_empty()).then_some(Action::Copy))
            .chain([Action::Refresh])
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        if matches!(action, Action::Move(_)) {
            return None;
        }
        if action == Action::Copy {
            let issues = self.issues.iter().map(|issue| {
                format!(
                    "{} {}: {}\n",
                    issue.severity.mark(),
                    issue.sentence,
                    issue.detail
                )
            });
            return Some(ScreenCommand::Copy(
                self.note.clone().unwrap_or_else(|| issues.collect()),
            ));
        }
        Some(match (action, self.fix()?.clone()) {
            (Action::Lengths, Fix::Load { table, waiting, .. }) => ScreenCommand::Push(Box::new(
                LengthChart::new(waiting, CompareWith::Table(table)),
            )),
            (_, fix) => go_to(fix),
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn heading(&self) -> (String, String) {
        (
            "This morning".into(),
            self.tables_checked
                .filter(|&tables| tables > 0)
                .map(|tables| format!("{} checked", plural(tables, "table")))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.issues.is_empty() && self.tables_checked.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let mut note = WrappedText::new(area.width - 2);
        if let Some(command) = &self.note {
            note.text(
                "Nothing here is real. The commands work too, from another terminal:",
                theme.faint,
            );
            note.code(command, Style::new());
        }
        let note_height = if self.note.is_some() {
            note.height() + 2
        } else {
            0
        };
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(note_height)]).areas(area);
        let inner = panel(frame, below, "Demo", false, theme);
        note.draw(frame, inner);

        let title = self.cursor.titled(if self.issues.is_empty() {
            ""
        } else {
            "Worst first"
        });
        let inner = self.cursor.viewport.panel(frame, list, &title, theme);
        let mut wrapped = WrappedText::new(inner.width);
        let issues = &self.issues;
        let text = |index: usize, _| {
            (
                format!("{} {}", issues[index].sentence, issues[index].detail),
                Rank::Nothing,
            )
        };
        self.cursor
            .arrange(issues.len(), draw_context.generation, text);
        self.cursor.drawn_at(inner.y, LINES_EACH as u16);
        let window = self
            .cursor
            .window(issues.len(), (usize::from(inner.height) + 1) / LINES_EACH);
        let in_full = |issue: &Issue| {
            [
                ("trouble".into(), issue.sentence.clone()),
                ("detail".into(), issue.detail.clone()),
            ]
        };
        self.cursor.selected = self
            .cursor
            .pick(issues)
            .into_iter()
            .flat_map(in_full)
            .collect();
        if issues.is_empty() {
            self.draw_all_clear(&mut wrapped, draw_context);
        } else if window.is_empty() {
            return nothing_shown(frame, inner, "", &self.cursor, draw_context);
        }
        let room = wrapped.width() - 4;
        for index in window {
            let issue = &issues[index];
            let selected = Some(index) == self.cursor.index();
            wrapped.line(vec![
                Span::raw(if selected { "▶ " } else { "  " }),
                Span::styled(
                    format!("{} ", issue.severity.mark()),
                    theme.of(issue.severity),
                ),
                Span::styled(
                    fit(&issue.sentence, room),
                    if selected { theme.strong } else { Style::new() },
                ),
            ]);
            wrapped.line(vec![Span::styled(
                format!("    {}", fit(&issue.detail, room)),
                if selected { Style::new() } else { theme.faint },
            )]);
            wrapped.gap();
        }
        wrapped.draw(frame, inner);
        self.cursor
            .extent()
            .into_iter()
            .for_each(|extent| footnote(frame, list, &extent, theme));
    }
}
