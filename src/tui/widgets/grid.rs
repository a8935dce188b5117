//! Sample rows, scrolled by row and by column.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::{Prose, footnote, panel};
use crate::model::table::Sample;
use crate::model::text::fit;
use crate::tui::keymap::Motion;
use crate::tui::theme::Theme;

const WIDEST_CELL: usize = 40;
const NULL: &str = "NULL";

#[derive(Debug, Clone, Default)]
pub struct Grid {
    row: usize,
    column: usize,
    page: usize,
}

/// Adds the heading and the rows from `top`, and returns how many columns were whole.
pub fn grid_lines(prose: &mut Prose, sample: &Sample, top: usize, left: usize, theme: &Theme) -> usize {
    let cell = |row: &[Option<String>], column: usize| row.get(column).cloned().flatten();
    let (mut room, mut whole) = (prose.width().saturating_sub(1), 0);
    let mut widths: Vec<(usize, usize)> = Vec::new();
    for (column, name) in sample.columns.iter().enumerate().skip(left) {
        // The leftmost column may take the whole width, which is the way to read a long value.
        let most = if column == left && left > 0 { room } else { WIDEST_CELL };
        let values =
            sample.rows.iter().map(|row| cell(row, column).map_or(NULL.len(), |text| fit(&text, most).width()));
        let natural = values.chain([fit(name, most).width()]).max().unwrap_or(0);
        if room >= natural.min(6) {
            widths.push((column, natural.min(room)));
        }
        if natural > room {
            break;
        }
        (room, whole) = (room.saturating_sub(natural + 2), whole + 1);
    }
    let mut line = |text: &dyn Fn(usize) -> (String, Style)| {
        let cells = widths.iter().map(|&(column, width)| {
            let (text, style) = text(column);
            let text = fit(&text, width);
            Span::styled(format!(" {text}{} ", " ".repeat(width.saturating_sub(text.width()))), style)
        });
        prose.line(cells.collect());
    };
    line(&|column| (sample.columns[column].clone(), theme.faint));
    for row in sample.rows.iter().skip(top) {
        line(&|column| cell(row, column).map_or((NULL.into(), theme.faint.italic()), |text| (text, Style::new())));
    }
    whole
}

impl Grid {
    pub fn scroll(&mut self, motion: Motion) {
        match motion {
            Motion::Left => self.column = self.column.saturating_sub(1),
            Motion::Right => self.column += 1,
            Motion::Down => self.row += 1,
            Motion::Up => self.row = self.row.saturating_sub(1),
            Motion::PageDown => self.row += self.page,
            Motion::PageUp => self.row = self.row.saturating_sub(self.page),
            Motion::Top => self.row = 0,
            Motion::Bottom => self.row = Sample::ROWS,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, title: &str, sample: &Sample, focused: bool, theme: &Theme) {
        let inner = panel(frame, area, title, focused, theme);
        let mut prose = Prose::new(inner.width);
        if sample.rows.is_empty() {
            prose.text("There are no rows.", theme.faint);
            return prose.draw(frame, inner);
        }
        self.page = usize::from(inner.height).saturating_sub(1);
        self.row = self.row.min(sample.rows.len().saturating_sub(self.page));
        self.column = self.column.min(sample.columns.len().saturating_sub(1));
        let whole = grid_lines(&mut prose, sample, self.row, self.column, theme);
        prose.draw(frame, inner);
        if whole < sample.columns.len() {
            footnote(
                frame,
                area,
                &format!("← → columns {}–{} of {}", self.column + 1, self.column + whole.max(1), sample.columns.len()),
                theme,
            );
        }
    }
}
