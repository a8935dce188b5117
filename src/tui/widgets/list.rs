//! A list with columns and a selection. Only the rows in view are ever built, so its length is free.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::{footnote, panel};
use crate::model::text::{count, fit};
use crate::tui::keymap::Motion;
use crate::tui::theme::Theme;

#[derive(Debug, Clone, Default)]
pub struct Cursor {
    index: usize,
    top: usize,
    page: usize,
}

impl Cursor {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn select(&mut self, index: usize) {
        self.index = index;
    }

    /// The selected item. A list may have shrunk since the cursor last moved.
    pub fn pick<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.index).or(items.last())
    }

    pub fn go(&mut self, motion: Motion, length: usize) {
        let index = match motion {
            Motion::Down => self.index + 1,
            Motion::Up => self.index.saturating_sub(1),
            Motion::PageDown => self.index + self.page,
            Motion::PageUp => self.index.saturating_sub(self.page),
            Motion::Top => 0,
            Motion::Bottom => length,
            Motion::Left | Motion::Right => self.index,
        };
        self.index = index.min(length.saturating_sub(1));
    }

    /// The rows to draw in `rows` lines, scrolled as little as keeps the selection in view.
    pub fn window(&mut self, length: usize, rows: usize) -> Range<usize> {
        self.page = rows.max(1);
        self.index = self.index.min(length.saturating_sub(1));
        self.top =
            self.top.clamp((self.index + 1).saturating_sub(self.page), self.index).min(length.saturating_sub(rows));
        self.top..length.min(self.top + rows)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Column {
    /// As wide as its widest cell, but it gives way when there is too little room.
    Text(&'static str),
    /// Right-aligned and never cut. At least this wide, so that it keeps still while figures arrive.
    Number(&'static str, usize),
}

pub struct Row {
    pub cells: Vec<String>,
    pub style: Style,
}

impl Row {
    pub fn plain(cells: Vec<String>) -> Self {
        Self { cells, style: Style::new() }
    }
}

pub struct List<'a> {
    pub title: &'a str,
    pub columns: &'a [Column],
    pub length: usize,
    pub focused: bool,
    /// Shown in place of no rows.
    pub empty: &'a str,
}

/// A list's only text column takes what is spare, up to this, so that figures stay near their names.
const WIDEST_FIRST: usize = 48;

impl List<'_> {
    pub fn draw(&self, frame: &mut Frame, area: Rect, cursor: &mut Cursor, theme: &Theme, row: impl Fn(usize) -> Row) {
        let inner = panel(frame, area, self.title, self.focused, theme);
        if self.length == 0 {
            let mut prose = super::Prose::new(inner.width);
            prose.text(self.empty, theme.faint);
            return prose.draw(frame, inner);
        }
        let window = cursor.window(self.length, usize::from(inner.height).saturating_sub(1));
        let headings =
            self.columns.iter().map(|(Column::Text(heading) | Column::Number(heading, _))| (*heading).to_owned());
        let rows: Vec<Row> = [Row { cells: headings.collect(), style: theme.faint }]
            .into_iter()
            .chain(window.clone().map(row))
            .collect();
        let widths = self.widths(&rows, usize::from(inner.width).saturating_sub(2 * self.columns.len() + 1));
        let lines = rows.iter().enumerate().map(|(line, row)| {
            let selected = self.focused && line > 0 && window.start + line - 1 == cursor.index;
            let cells = row.cells.iter().zip(self.columns).zip(&widths).map(|((cell, column), &width)| {
                let text = fit(cell, width);
                let padding = " ".repeat(width.saturating_sub(text.width()));
                if matches!(column, Column::Number(..)) { padding + &text } else { text + &padding }
            });
            let text = format!("{} {} ", if selected { "▶" } else { " " }, cells.collect::<Vec<String>>().join("  "));
            Line::from(Span::styled(text, if selected { row.style.patch(theme.selected) } else { row.style }))
        });
        frame.render_widget(Paragraph::new(lines.collect::<Vec<Line>>()), inner);
        if window.len() < self.length {
            footnote(frame, area, &format!("{} of {}", count(cursor.index + 1), count(self.length)), theme);
        }
    }

    fn widths(&self, rows: &[Row], room: usize) -> Vec<usize> {
        let natural = |(index, column): (usize, &Column)| {
            let widest = rows
                .iter()
                .filter_map(|row| row.cells.get(index))
                .map(|cell| fit(cell, room).width())
                .max()
                .unwrap_or(0);
            if let Column::Number(_, least) = column { widest.max(*least) } else { widest }
        };
        let mut widths: Vec<usize> = self.columns.iter().enumerate().map(natural).collect();
        let texts: Vec<usize> =
            (0..widths.len()).filter(|&index| matches!(self.columns[index], Column::Text(_))).collect();
        let total: usize = widths.iter().sum();
        for _ in room..total {
            if let Some(widest) = texts.iter().copied().max_by_key(|&index| widths[index]) {
                widths[widest] = widths[widest].saturating_sub(1);
            }
        }
        if texts == [0] {
            widths[0] = widths[0].max((widths[0] + room.saturating_sub(total)).min(WIDEST_FIRST));
        }
        widths
    }
}
