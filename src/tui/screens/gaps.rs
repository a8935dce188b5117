//! One table's missing ID ranges, and where they lie among its IDs.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::load_form::LoadForm;
use crate::model::ids::IdRange;
use crate::model::names::TableRef;
use crate::model::text::count;
use crate::ops::gaps::{Gaps, GapsRequest};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::keymap::Action;
use crate::tui::screen::{Look, Screen, Topic, Wish};
use crate::tui::theme::Theme;
use crate::tui::widgets::{Column, Cursor, List, Prose, Row, panel};

pub struct GapList {
    request: GapsRequest,
    gaps: Option<Box<Gaps>>,
    cursor: Cursor,
}

impl GapList {
    pub fn new(table: TableRef) -> Self {
        Self { request: GapsRequest { table, id: None, ranges: Vec::new() }, gaps: None, cursor: Cursor::default() }
    }
}

/// A cell is a hole if any ID in it is missing, so that a single missing ID shows.
fn strip(prose: &mut Prose, gaps: &Gaps, span: IdRange, selected: Option<IdRange>, theme: &Theme) {
    let cells = prose.width() - 2;
    let edge = |id: i128| id.abs_diff(span.first) as f64 / span.size() as f64 * cells as f64;
    let cells_of = |ids: IdRange| {
        let first = (edge(ids.first) as usize).min(cells - 1);
        first..(edge(ids.last + 1).ceil() as usize).clamp(first + 1, cells)
    };
    let mut holes = vec![false; cells];
    gaps.ranges.iter().for_each(|gap| holes[cells_of(gap.ids)].fill(true));
    let marks = holes
        .into_iter()
        .map(|hole| if hole { Span::styled("░", theme.danger) } else { Span::styled("█", theme.accent) });
    prose.line([Span::raw(" ")].into_iter().chain(marks).collect());
    if let Some(pointed) = selected.map(cells_of) {
        prose.line(vec![Span::styled(
            format!(" {}{}", " ".repeat(pointed.start), "▲".repeat(pointed.len())),
            Style::new(),
        )]);
    }
}

impl Screen for GapList {
    fn start(&mut self) -> Option<Request> {
        self.gaps = None;
        Some(Request::Gaps(self.request.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<Wish> {
        if let Answer::Gaps(gaps) = answer {
            self.gaps = Some(gaps);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        match &self.gaps {
            Some(gaps) if !gaps.ranges.is_empty() => {
                vec![Action::Load, Action::Copy, Action::ChooseId, Action::Back, Action::Refresh]
            }
            _ => vec![Action::ChooseId, Action::Back, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<Wish> {
        Some(match action {
            Action::Move(motion) => {
                self.cursor.go(motion, self.gaps.as_ref()?.ranges.len());
                return None;
            }
            Action::Back => Wish::Close,
            Action::Load => LoadForm::new(Some(self.request.table.clone()), None).show(),
            Action::Copy => Wish::Copy(self.gaps.as_ref()?.ranges.iter().map(|gap| format!("{}\n", gap.ids)).collect()),
            Action::ChooseId => Wish::Ask(Dialog::text(
                Topic::Columns,
                "ID column",
                "A column of whole numbers that count up by one.",
                "",
            )),
            _ => return None,
        })
    }

    fn reply(&mut self, _: Topic, text: &str) -> Option<Wish> {
        self.request.id = Some(text.trim().to_owned()).filter(|name| !name.is_empty());
        self.start().map(Wish::Run)
    }

    fn heading(&self) -> (String, String) {
        (self.request.table.to_string(), self.gaps.as_ref().map(|gaps| format!("by {}", gaps.id)).unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.gaps.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: &Look) {
        let Some(gaps) = &self.gaps else { return };
        let theme = look.theme;
        let mut prose = Prose::new(area.width - 2);
        let (mark, style) = if gaps.missing_ids + u128::from(gaps.duplicate_ids) > 0 {
            ("!", theme.warning)
        } else {
            ("✓", theme.good)
        };
        prose.marked(mark, &gaps.summary(), style);
        if let Some(span) = gaps.span {
            strip(&mut prose, gaps, span, self.cursor.pick(&gaps.ranges).map(|gap| gap.ids), theme);
        }
        let [top, bottom] = Layout::vertical([Constraint::Length(prose.height() + 2), Constraint::Fill(1)]).areas(area);
        let inner = panel(frame, top, "IDs", false, theme);
        prose.draw(frame, inner);
        let list = List {
            title: "Missing ranges",
            columns: &[Column::Number("first", 12), Column::Number("last", 12), Column::Number("missing", 12)],
            length: gaps.ranges.len(),
            focused: true,
            empty: "None. IDs below the lowest or above the highest cannot be missed from the table alone.",
        };
        list.draw(frame, bottom, &mut self.cursor, theme, |index| {
            let ids = gaps.ranges[index].ids;
            Row::plain(vec![count(ids.first), count(ids.last), count(ids.size())])
        });
    }
}
