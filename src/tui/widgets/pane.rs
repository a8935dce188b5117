//! The parts of a screen that scroll. The console moves, filters, sorts and clicks them all alike.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Cursor, Grid, Pager, panel};
use crate::tui::actions::{Action, Motion};
use crate::tui::theme::Theme;

/// Where a pane was last drawn, and whether it has the focus.
#[derive(Debug, Clone, Copy, Default)]
pub struct Viewport {
    /// Where it was last drawn, for the mouse.
    pub area: Rect,
    pub focused: bool,
}

impl Viewport {
    pub fn panel(&mut self, frame: &mut Frame, area: Rect, title: &str, theme: &Theme) -> Rect {
        self.area = area;
        panel(frame, area, title, self.focused, theme)
    }
}

/// One scrolling part of a screen.
pub enum Pane<'a> {
    List(&'a mut Cursor),
    Grid(&'a mut Grid),
    Text(&'a mut Pager),
}

impl<'a> Pane<'a> {
    pub fn viewport(&mut self) -> &mut Viewport {
        match self {
            Self::List(cursor) => &mut cursor.viewport,
            Self::Grid(grid) => &mut grid.cursor.viewport,
            Self::Text(pager) => &mut pager.viewport,
        }
    }

    pub fn cursor(self) -> Option<&'a mut Cursor> {
        match self {
            Self::List(cursor) | Self::Grid(Grid { cursor, .. }) => Some(cursor),
            Self::Text(_) => None,
        }
    }

    pub fn go(self, motion: Motion) {
        match self {
            Self::List(cursor) => cursor.go(motion),
            Self::Grid(grid) => grid.go(motion),
            Self::Text(pager) => pager.scroll(motion),
        }
    }

    pub fn sort(self) {
        match self {
            Self::List(cursor) => cursor.sort_by_next(),
            Self::Grid(grid) => grid.sort_by_leftmost(),
            Self::Text(_) => {}
        }
    }

    pub fn offers(self) -> Vec<Action> {
        let Some(cursor) = self.cursor() else {
            return Vec::new();
        };
        let has_row = !cursor.selected.is_empty();
        let offers = [
            (Action::ClearFilter, !cursor.filter.is_empty()),
            (Action::Filter, has_row || !cursor.filter.is_empty()),
            (Action::Reverse, cursor.order.is_some()),
            (Action::Detail, has_row),
            (Action::Sort, has_row && !cursor.columns.is_empty()),
            (Action::Copy, has_row),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }
}
