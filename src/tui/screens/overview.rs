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
use crate::ops::profile::Against;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{Look, Screen, ScreenCommand, Tab};
use crate::tui::widgets::{Cursor, Pane, Prose, Rank, footnote, nothing_shown, panel};

const LINES_EACH: usize = 3;

pub struct Overview {
    troubles: Vec<Issue>,
    /// The number of schema files, once all have been checked.
    surveyed: Option<usize>,
    cursor: Cursor,
    note: Option<String>,
}

impl Overview {
    pub fn new(note: Option<String>) -> Self {
        Self {
            troubles: Vec::new(),
            surveyed: None,
            cursor: Cursor::default(),
            note,
        }
    }

    fn fix(&self) -> Option<&Fix> {
        self.cursor.pick(&self.troubles)?.fix.as_ref()
    }

    fn calm(&self, prose: &mut Prose, look: &Look) {
        prose.gap();
        if self.surveyed != Some(0) {
            return prose.marked(
                "✓",
                "Nothing is waiting, missing, stale or drifting in the tables that have schema \
                 files.",
                look.theme.good,
            );
        }
        prose.text(
            "There are no schema files here, so there is nothing to check unasked.",
            look.theme.strong,
        );
        prose.gap();
        let key = |action: Action| look.keys.key(action);
        let lake = format!(
            "Lake: browse files. There, {} opens an s3:// URI, {} draws lengths and {} writes a \
             schema file.",
            key(Action::GoTo),
            key(Action::Lengths),
            key(Action::NewTable)
        );
        prose.marked(key(Action::Tab(Tab::Lake)), &lake, look.theme.accent);
        let warehouse = match &look.environment.warehouse {
            Some(warehouse) => format!("Tables: browse {warehouse}."),
            None => "Tables: needs PGHOST and PGDATABASE, or a `warehouse` in dunnage.yaml.".into(),
        };
        prose.marked(key(Action::Tab(Tab::Tables)), &warehouse, look.theme.accent);
        prose.gap();
        prose.text(
            "Every table with a file in schemas/ is checked here. To begin, run: dunnage init",
            look.theme.faint,
        );
        prose.text(
            "To see a failed morning without any set-up, run: dunnage demo",
            look.theme.faint,
        );
    }
}

impl Screen for Overview {
    fn open(&mut self) -> Option<Request> {
        self.troubles = Vec::new();
        self.surveyed = None;
        self.cursor = Cursor::default();
        Some(Request::Overview)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Issue(trouble) => {
                let at = self
                    .troubles
                    .partition_point(|known| known.severity <= trouble.severity);
                self.troubles.insert(at, trouble);
                // What a person has selected must not change under their finger.
                if let Some(selected) = self
                    .cursor
                    .index()
                    .filter(|&selected| self.cursor.has_moved && at <= selected)
                {
                    self.cursor.select(selected + 1);
                }
            }
            Answer::Surveyed(tables) => self.surveyed = Some(tables),
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_trouble: &[Action] = match self.fix() {
            Some(Fix::Load { .. }) => &[Action::Fix, Action::Lengths],
            Some(_) => &[Action::Fix],
            None => &[],
        };
        for_trouble
            .iter()
            .copied()
            .chain((self.troubles.len() > 1).then_some(Action::Move(Motion::Down)))
            .chain((self.note.is_some() || !self.troubles.is_empty()).then_some(Action::Copy))
            .chain([Action::Refresh])
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        if matches!(action, Action::Move(_)) {
            return None;
        }
        if action == Action::Copy {
            let troubles = self.troubles.iter().map(|trouble| {
                format!(
                    "{} {}: {}\n",
                    trouble.severity.mark(),
                    trouble.sentence,
                    trouble.detail
                )
            });
            return Some(ScreenCommand::Copy(
                self.note.clone().unwrap_or_else(|| troubles.collect()),
            ));
        }
        Some(match (action, self.fix()?.clone()) {
            (Action::Lengths, Fix::Load { table, waiting, .. }) => {
                ScreenCommand::Push(Box::new(LengthChart::new(waiting, Against::Table(table))))
            }
            (_, fix) => go_to(fix),
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn heading(&self) -> (String, String) {
        (
            "This morning".into(),
            self.surveyed
                .filter(|&tables| tables > 0)
                .map(|tables| format!("{} checked", plural(tables, "table")))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.troubles.is_empty() && self.surveyed.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: &Look) {
        let theme = look.theme;
        let mut note = Prose::new(area.width - 2);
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

        let title = self.cursor.titled(if self.troubles.is_empty() {
            ""
        } else {
            "Worst first"
        });
        let inner = self.cursor.place.panel(frame, list, &title, theme);
        let mut prose = Prose::new(inner.width);
        let troubles = &self.troubles;
        let text = |index: usize, _| {
            (
                format!("{} {}", troubles[index].sentence, troubles[index].detail),
                Rank::Nothing,
            )
        };
        self.cursor.arrange(troubles.len(), look.generation, text);
        self.cursor.drawn_at(inner.y, LINES_EACH as u16);
        let window = self
            .cursor
            .window(troubles.len(), (usize::from(inner.height) + 1) / LINES_EACH);
        let in_full = |trouble: &Issue| {
            [
                ("trouble".into(), trouble.sentence.clone()),
                ("detail".into(), trouble.detail.clone()),
            ]
        };
        self.cursor.selected = self
            .cursor
            .pick(troubles)
            .into_iter()
            .flat_map(in_full)
            .collect();
        if troubles.is_empty() {
            self.calm(&mut prose, look);
        } else if window.is_empty() {
            return nothing_shown(frame, inner, "", &self.cursor, look);
        }
        let room = prose.width() - 4;
        for index in window {
            let trouble = &troubles[index];
            let selected = Some(index) == self.cursor.index();
            prose.line(vec![
                Span::raw(if selected { "▶ " } else { "  " }),
                Span::styled(
                    format!("{} ", trouble.severity.mark()),
                    theme.of(trouble.severity),
                ),
                Span::styled(
                    fit(&trouble.sentence, room),
                    if selected { theme.strong } else { Style::new() },
                ),
            ]);
            prose.line(vec![Span::styled(
                format!("    {}", fit(&trouble.detail, room)),
                if selected { Style::new() } else { theme.faint },
            )]);
            prose.gap();
        }
        prose.draw(frame, inner);
        self.cursor
            .extent()
            .into_iter()
            .for_each(|extent| footnote(frame, list, &extent, theme));
    }
}
