//! What is wrong this morning, worst first. Enter goes to the fix.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::gaps::GapList;
use super::lengths::LengthChart;
use super::load_form::LoadForm;
use super::table::TableDetail;
use crate::model::text::{fit, plural};
use crate::ops::overview::{Fix, Trouble};
use crate::ops::profile::Against;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::keymap::Action;
use crate::tui::screen::{Look, Screen, Tab, Wish};
use crate::tui::widgets::{Cursor, Prose, footnote, panel};

const LINES_EACH: usize = 3;

pub struct Overview {
    troubles: Vec<Trouble>,
    /// The number of schema files, once all have been checked.
    surveyed: Option<usize>,
    cursor: Cursor,
    note: Option<String>,
}

impl Overview {
    pub fn new(note: Option<String>) -> Self {
        Self { troubles: Vec::new(), surveyed: None, cursor: Cursor::default(), note }
    }

    fn fix(&self) -> Option<&Fix> {
        self.cursor.pick(&self.troubles)?.fix.as_ref()
    }

    fn calm(&self, prose: &mut Prose, look: &Look) {
        prose.gap();
        if self.surveyed != Some(0) {
            return prose.marked(
                "✓",
                "Nothing is waiting, missing or drifting in the tables that have schema files.",
                look.theme.good,
            );
        }
        prose.text("There are no schema files here, so there is nothing to check unasked.", look.theme.strong);
        prose.gap();
        prose.marked("2", "Lake: browse files. There, o opens an s3:// URI and p draws lengths.", look.theme.accent);
        let warehouse = match &look.environment.warehouse {
            Some(warehouse) => format!("Tables: browse {warehouse}."),
            None => "Tables: needs --warehouse URL, PGHOST and PGDATABASE, or a dunnage.yaml.".into(),
        };
        prose.marked("3", &warehouse, look.theme.accent);
        prose.gap();
        prose.text("A table with a file in schemas/ is checked here; R checks again.", look.theme.faint);
        prose.text("To see a failed morning without any set-up, run: dunnage demo", look.theme.faint);
    }
}

impl Screen for Overview {
    fn start(&mut self) -> Option<Request> {
        (self.troubles, self.surveyed) = (Vec::new(), None);
        Some(Request::Overview)
    }

    fn answer(&mut self, answer: Answer) -> Option<Wish> {
        match answer {
            Answer::Trouble(trouble) => {
                self.troubles.insert(self.troubles.partition_point(|known| known.severity <= trouble.severity), trouble)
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
        for_trouble.iter().copied().chain(self.note.as_ref().map(|_| Action::Copy)).chain([Action::Refresh]).collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<Wish> {
        if let Action::Move(motion) = action {
            self.cursor.go(motion, self.troubles.len());
            return None;
        }
        if action == Action::Copy {
            return self.note.clone().map(Wish::Copy);
        }
        Some(match (action, self.fix()?.clone()) {
            (Action::Lengths, Fix::Load { table, waiting, .. }) => {
                Wish::Push(Box::new(LengthChart::new(waiting, Against::Table(table))))
            }
            (_, Fix::Load { table, source, .. }) => LoadForm::new(Some(table), source).inspect_at_once(),
            (_, Fix::Lengths { source, table }) => {
                Wish::Push(Box::new(LengthChart::new(source, Against::Table(table))))
            }
            (_, Fix::Gaps(table)) => Wish::Show(Tab::Gaps, Box::new(GapList::new(table))),
            (_, Fix::Drift(table)) => Wish::Show(Tab::Tables, Box::new(TableDetail::new(table))),
        })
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
            note.text("Nothing here is real. The commands work too, from another terminal:", theme.faint);
            note.code(command, Style::new());
        }
        let note_height = if self.note.is_some() { note.height() + 2 } else { 0 };
        let [list, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(note_height)]).areas(area);
        let inner = panel(frame, below, "Demo", false, theme);
        note.draw(frame, inner);

        let inner = panel(frame, list, if self.troubles.is_empty() { "" } else { "Worst first" }, true, theme);
        let mut prose = Prose::new(inner.width);
        if self.troubles.is_empty() {
            self.calm(&mut prose, look);
        }
        let window = self.cursor.window(self.troubles.len(), (usize::from(inner.height) + 1) / LINES_EACH);
        let room = prose.width() - 5;
        for index in window.clone() {
            let (trouble, selected) = (&self.troubles[index], index == self.cursor.index());
            prose.line(vec![
                Span::raw(if selected { "▶ " } else { "  " }),
                Span::styled(format!("{} ", trouble.severity.mark()), theme.of(trouble.severity)),
                Span::styled(fit(&trouble.sentence, room + 1), if selected { theme.strong } else { Style::new() }),
            ]);
            prose.line(vec![Span::styled(
                format!("    {}", fit(&trouble.detail, room + 1)),
                if selected { Style::new() } else { theme.faint },
            )]);
            prose.gap();
        }
        prose.draw(frame, inner);
        if window.len() < self.troubles.len() {
            footnote(frame, list, &format!("{} of {}", self.cursor.index() + 1, self.troubles.len()), theme);
        }
    }
}
