//! A list with columns and a selection. Only the rows in view are ever built, so its length is
//! free.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::cursor::{Cursor, Order, Rank};
use super::{WrappedText, footnote};
use crate::model::text::{fit, fit_middle};
use crate::tui::actions::Action;
use crate::tui::screen::DrawContext;

/// A column of a list: its heading, and how it is aligned.
#[derive(Debug, Clone, Copy)]
pub enum Column {
    /// As wide as its widest cell, but it gives way when there is too little room.
    Text(&'static str),
    /// Text that gives way only when the other text is down to a few cells, and then in its middle.
    Name(&'static str),
    /// Right-aligned and never cut. At least this wide, so that it keeps still while figures
    /// arrive.
    Number(&'static str, usize),
}

/// One row of a list, ready to draw.
pub struct Row {
    cells: Vec<String>,
    style: Style,
    /// For figures that are shown rounded, such as sizes and ages: the column, and the exact
    /// figure.
    ranks: Vec<(usize, i128)>,
}

impl Row {
    pub fn plain(cells: Vec<String>) -> Self {
        Self::styled(cells, Style::new())
    }

    pub fn styled(cells: Vec<String>, style: Style) -> Self {
        Self {
            cells,
            style,
            ranks: Vec::new(),
        }
    }

    pub fn ranked(mut self, column: usize, figure: Option<impl Into<i128>>) -> Self {
        self.ranks
            .extend(figure.map(|figure| (column, figure.into())));
        self
    }

    fn describe(self, columns: &[Column], sorted_by: Option<usize>) -> (String, Rank) {
        let rank = sorted_by.and_then(|at| {
            match (
                self.ranks.iter().find(|(column, _)| *column == at),
                columns.get(at)?,
            ) {
                (Some((_, figure)), _) => Some(Rank::Whole(*figure)),
                (_, Column::Number(..)) => self
                    .cells
                    .get(at)?
                    .replace([',', '+'], "")
                    .parse()
                    .ok()
                    .map(Rank::Whole),
                (_, Column::Text(_) | Column::Name(_)) => {
                    Some(Rank::Text(self.cells.get(at)?.to_lowercase()))
                }
            }
        });
        // A filter goes by the words, where there are any, since nearly every figure has a given
        // digit. The dots let `schema.table` find a row that shows the two apart.
        let words = self
            .cells
            .iter()
            .zip(columns)
            .filter(|(_, column)| !matches!(column, Column::Number(..)));
        (
            words
                .map(|(cell, _)| cell.as_str())
                .collect::<Vec<&str>>()
                .join(". "),
            rank.unwrap_or(Rank::Nothing),
        )
    }
}

impl Column {
    fn heading(self) -> &'static str {
        let (Self::Text(heading) | Self::Name(heading) | Self::Number(heading, _)) = self;
        heading
    }
}

/// A list as it is to be drawn in this frame.
pub struct List<'a> {
    pub title: &'a str,
    pub columns: &'a [Column],
    pub length: usize,

    /// Shown in place of no rows.
    pub empty: &'a str,
}

/// A list's only text column takes what is spare, up to this, so that figures stay near their
/// names.
const MAX_FIRST_COLUMN_WIDTH: usize = 48;

const MIN_TEXT_WIDTH: usize = 8;

impl List<'_> {
    pub fn draw(
        &self,
        frame: &mut Frame,
        area: Rect,
        cursor: &mut Cursor,
        draw_context: &DrawContext,
        row: impl Fn(usize) -> Row,
    ) {
        let theme = draw_context.theme;
        let title = cursor.titled(self.title);
        let inner = cursor.viewport.panel(frame, area, &title, theme);
        cursor.arrange(self.length, draw_context.generation, |index, column| {
            row(index).describe(self.columns, column)
        });
        let window = cursor.window(self.length, usize::from(inner.height).saturating_sub(1));
        cursor.selected.clear();
        if window.is_empty() {
            return nothing_shown(
                frame,
                inner,
                if self.length == 0 { self.empty } else { "" },
                cursor,
                draw_context,
            );
        }
        let headings = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, column)| sorted_heading(column.heading(), index, cursor));
        let rows: Vec<Row> = [Row::styled(headings.collect(), theme.faint)]
            .into_iter()
            .chain(window.iter().copied().map(row))
            .collect();
        let widths = self.widths(
            &rows,
            usize::from(inner.width).saturating_sub(2 * self.columns.len() + 1),
        );
        let mut left = inner.x + 2;
        let headed =
            self.columns
                .iter()
                .zip(&widths)
                .enumerate()
                .filter_map(|(index, (column, &width))| {
                    let cells = left..left.saturating_add(width as u16);
                    left = cells.end.saturating_add(2);
                    (!column.heading().is_empty()).then_some((
                        cells,
                        Order {
                            column: index,
                            descending: matches!(column, Column::Number(..)),
                        },
                    ))
                });
        cursor.columns = headed.collect();
        cursor.first_line = inner.y + 1;
        let chosen = window
            .iter()
            .position(|&index| Some(index) == cursor.index())
            .map(|line| line + 1);
        let named = self
            .columns
            .iter()
            .zip(chosen.iter().flat_map(|&line| &rows[line].cells));
        cursor.selected.extend(
            named
                .filter(|(column, _)| !column.heading().is_empty())
                .map(|(column, cell)| (column.heading().into(), cell.clone())),
        );
        let lines =
            rows.iter().enumerate().map(|(line, row)| {
                let selected = cursor.viewport.focused && Some(line) == chosen;
                let cells = row.cells.iter().zip(self.columns).zip(&widths).map(
                    |((cell, column), &width)| {
                        let text = match column {
                            Column::Name(_) => fit_middle(cell, width),
                            _ => fit(cell, width),
                        };
                        let padding = " ".repeat(width.saturating_sub(text.width()));
                        if matches!(column, Column::Number(..)) {
                            padding + &text
                        } else {
                            text + &padding
                        }
                    },
                );
                let text = format!(
                    "{} {} ",
                    if selected { "▶" } else { " " },
                    cells.collect::<Vec<String>>().join("  ")
                );
                Line::from(Span::styled(
                    text,
                    if selected {
                        row.style.patch(theme.selected)
                    } else {
                        row.style
                    },
                ))
            });
        frame.render_widget(Paragraph::new(lines.collect::<Vec<Line>>()), inner);
        cursor
            .extent()
            .into_iter()
            .for_each(|extent| footnote(frame, area, &extent, theme));
    }

    fn widths(&self, rows: &[Row], room: usize) -> Vec<usize> {
        let natural = |(index, column): (usize, &Column)| {
            let widest = rows
                .iter()
                .filter_map(|row| row.cells.get(index))
                .map(|cell| fit(cell, room).width())
                .max()
                .unwrap_or(0);
            if let Column::Number(_, least) = column {
                widest.max(*least)
            } else {
                widest
            }
        };
        let mut widths: Vec<usize> = self.columns.iter().enumerate().map(natural).collect();
        let texts: Vec<usize> = (0..widths.len())
            .filter(|&index| !matches!(self.columns[index], Column::Number(..)))
            .collect();
        let total: usize = widths.iter().sum();
        for _ in room..total {
            let gives_way = |&index: &usize| {
                let is_text = matches!(self.columns[index], Column::Text(_));
                (is_text && widths[index] > MIN_TEXT_WIDTH, widths[index])
            };
            if let Some(widest) = texts.iter().copied().max_by_key(gives_way) {
                widths[widest] = widths[widest].saturating_sub(1);
            }
        }
        if texts == [0] {
            widths[0] =
                widths[0].max((widths[0] + room.saturating_sub(total)).min(MAX_FIRST_COLUMN_WIDTH));
        }
        widths
    }
}

pub(super) fn sorted_heading(heading: &str, column: usize, cursor: &Cursor) -> String {
    let arrow = cursor
        .order
        .filter(|order| order.column == column)
        .map(|order| if order.descending { "↓" } else { "↑" });
    format!("{heading}{}", arrow.unwrap_or_default())
}

/// Says `empty`, or if that is nothing, that the filter is why there are no rows.
pub fn nothing_shown(
    frame: &mut Frame,
    area: Rect,
    empty: &str,
    cursor: &Cursor,
    draw_context: &DrawContext,
) {
    let mut wrapped = WrappedText::new(area.width);
    let unmatched = format!(
        "Nothing matches. {} clears the filter.",
        draw_context.keys.key(Action::ClearFilter)
    );
    let text = if cursor.is_arranging() {
        "Looking…"
    } else if empty.is_empty() {
        &unmatched
    } else {
        empty
    };
    wrapped.text(text, draw_context.theme.faint);
    wrapped.draw(frame, area);
}
