//! Rows of values, scrolled by row and by column.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::cursor::{Cursor, Order, Rank};
use super::list::{nothing_shown, sorted_heading};
use super::{WrappedText, footnote};
use crate::model::schema::table::Sample;
use crate::model::text::fit;
use crate::tui::actions::Motion;
use crate::tui::screen::DrawContext;
use crate::tui::theme::Theme;

const MAX_CELL_WIDTH: usize = 40;
const SHIFT_STEP: usize = 20;
const NULL: &str = "NULL";
/// Beside those in view, so that the columns keep still while the rows scroll.
const ROWS_MEASURED: usize = 50;

/// The scroll position of a table of values.
#[derive(Debug, Clone, Default)]
pub struct Grid {
    pub cursor: Cursor,
    column: usize,
    /// How many characters a single column, such as a plan, has been scrolled by.
    shift: usize,
}

fn cell(sample: &Sample, row: usize, column: usize) -> Option<&str> {
    sample.rows.get(row)?.get(column)?.as_deref()
}

/// Each column that fits from `left` on, with its width, and how many of them are whole.
fn widths(
    sample: &Sample,
    rows: &[usize],
    left: usize,
    mut room: usize,
) -> (Vec<(usize, usize)>, usize) {
    let mut widths = Vec::new();
    let mut whole = 0;
    for (column, name) in sample.columns.iter().enumerate().skip(left) {
        // The leftmost column may take the whole width, which is a quick way to read a long value.
        let most = if (column == left && left > 0) || sample.columns.len() == 1 {
            room
        } else {
            MAX_CELL_WIDTH
        };
        let measured = rows
            .iter()
            .copied()
            .chain(0..sample.rows.len().min(ROWS_MEASURED));
        let values = measured.map(|row| {
            cell(sample, row, column).map_or(NULL.len(), |text| fit(text, most).width())
        });
        let natural = values
            .chain([fit(name, most).width() + 1])
            .max()
            .unwrap_or(0)
            .min(most);
        if room >= natural.min(6) {
            widths.push((column, natural.min(room)));
        }
        if natural > room {
            break;
        }
        room = room.saturating_sub(natural + 2);
        whole += 1;
    }
    (widths, whole)
}

fn line(
    wrapped: &mut WrappedText,
    widths: &[(usize, usize)],
    mark: &'static str,
    text: impl Fn(usize) -> (String, Style),
) {
    let cells = widths.iter().map(|&(column, width)| {
        let (text, style) = text(column);
        let text = fit(&text, width);
        Span::styled(
            format!(" {text}{} ", " ".repeat(width.saturating_sub(text.width()))),
            style,
        )
    });
    wrapped.line([Span::raw(mark)].into_iter().chain(cells).collect());
}

fn value(sample: &Sample, row: usize, column: usize, theme: &Theme) -> (String, Style) {
    cell(sample, row, column).map_or((NULL.into(), theme.faint.italic()), |text| {
        (text.into(), Style::new())
    })
}

/// All of a few rows, under their headings.
pub fn grid_lines(wrapped: &mut WrappedText, sample: &Sample, theme: &Theme) {
    let (widths, _) = widths(sample, &[], 0, wrapped.width().saturating_sub(2));
    line(wrapped, &widths, "", |column| {
        (sample.columns[column].clone(), theme.faint)
    });
    (0..sample.rows.len()).for_each(|row| {
        line(wrapped, &widths, "", |column| {
            value(sample, row, column, theme)
        })
    });
}

/// Numbers sort as numbers, to the billionth.
fn rank(value: Option<&str>) -> Rank {
    let Some(text) = value else {
        return Rank::Nothing;
    };
    let whole = text
        .parse::<i64>()
        .ok()
        .map(|number| i128::from(number) * 1_000_000_000);
    let number = whole.or_else(|| {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map(|number| (number * 1e9) as i128)
    });
    number.map_or_else(|| Rank::Text(text.to_lowercase()), Rank::Whole)
}

impl Grid {
    pub fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Left => {
                self.column = self.column.saturating_sub(1);
                self.shift = self.shift.saturating_sub(SHIFT_STEP);
            }
            Motion::Right => {
                self.column += 1;
                self.shift += SHIFT_STEP;
            }
            _ => self.cursor.go(motion),
        }
    }

    /// Up, then down, then as the rows came.
    pub fn sort_by_leftmost(&mut self) {
        self.cursor.sort_by(
            match self
                .cursor
                .order
                .filter(|order| order.column == self.column)
            {
                Some(Order {
                    descending: true, ..
                }) => None,
                ascending => Some(Order {
                    column: self.column,
                    descending: ascending.is_some(),
                }),
            },
        );
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        title: &str,
        sample: &Sample,
        draw_context: &DrawContext,
    ) {
        let theme = draw_context.theme;
        let cursor = &mut self.cursor;
        let inner = cursor
            .viewport
            .panel(frame, area, &cursor.titled(title), theme);
        cursor.matches_exactly = true;
        cursor.arrange(sample.rows.len(), draw_context.generation, |row, column| {
            let starts = sample.rows[row]
                .iter()
                .flatten()
                .map(|value| &value[..value.floor_char_boundary(300)]);
            (
                starts.collect::<Vec<&str>>().join(" "),
                rank(column.and_then(|column| cell(sample, row, column))),
            )
        });
        let window = cursor.window(
            sample.rows.len(),
            usize::from(inner.height).saturating_sub(1),
        );
        let chosen = cursor.index().filter(|_| !window.is_empty());
        let named = |row: usize| {
            (0..)
                .zip(&sample.columns)
                .map(move |(column, name)| (name.clone(), value(sample, row, column, theme).0))
        };
        cursor.selected = chosen.into_iter().flat_map(named).collect();
        if window.is_empty() {
            return nothing_shown(
                frame,
                inner,
                if sample.rows.is_empty() {
                    "There are no rows."
                } else {
                    ""
                },
                cursor,
                draw_context,
            );
        }
        self.column = self.column.min(sample.columns.len().saturating_sub(1));
        let mut wrapped = WrappedText::new(inner.width);
        let (widths, whole) = widths(
            sample,
            &window,
            self.column,
            wrapped.width().saturating_sub(3),
        );
        let longest = window
            .iter()
            .filter_map(|&row| Some(cell(sample, row, 0)?.chars().count()))
            .max();
        let hidden = longest
            .unwrap_or(0)
            .saturating_sub(widths.first().map_or(0, |(_, width)| *width));
        let hidden = if sample.columns.len() == 1 { hidden } else { 0 };
        self.shift = self.shift.min(hidden.next_multiple_of(SHIFT_STEP));
        let shift = self.shift;
        let mut left = inner.x + 2;
        let headed = widths.iter().map(|&(column, width)| {
            left = left.saturating_add(width as u16 + 2);
            (
                left - width as u16 - 2..left - 2,
                Order {
                    column,
                    descending: false,
                },
            )
        });
        cursor.columns = headed.collect();
        cursor.first_line = inner.y + 1;
        line(&mut wrapped, &widths, " ", |column| {
            (
                sorted_heading(&sample.columns[column], column, cursor),
                theme.faint,
            )
        });
        for row in window {
            let (mark, over) = if cursor.viewport.focused && Some(row) == chosen {
                ("▶", theme.selected)
            } else {
                (" ", Style::new())
            };
            line(&mut wrapped, &widths, mark, |column| {
                let (text, style) = value(sample, row, column, theme);
                (text.chars().skip(shift).collect(), style.patch(over))
            });
        }
        wrapped.draw(frame, inner);
        let first = self.column + 1;
        let all = sample.columns.len();
        let columns = (whole < all).then(|| {
            format!(
                "← → columns {first}–{} of {all}",
                self.column + whole.max(1)
            )
        });
        let columns = columns.or((hidden > 0).then(|| format!("← → from character {}", shift + 1)));
        let notes: Vec<String> = columns.into_iter().chain(cursor.extent()).collect();
        if !notes.is_empty() {
            footnote(frame, area, &notes.join(" · "), theme);
        }
    }
}
