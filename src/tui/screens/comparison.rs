//! What a diff or a repair has found, as text for the screen.

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::model::load::compare::{Breakdown, Comparison, Example};
use crate::model::text::{fit, fit_middle};
use crate::tui::theme::Theme;
use crate::tui::widgets::WrappedText;

/// For each way of counting.
const LINES: usize = 6;
const NUMBER_WIDTH: usize = 10;
const MAX_NAME_WIDTH: usize = 60;

fn padded(text: &str, cells: usize) -> String {
    format!("{text}{}", " ".repeat(cells.saturating_sub(text.width())))
}

/// Where the differences are, and then the examples.
pub fn details(wrapped: &mut WrappedText, comparison: &Comparison, theme: &Theme) {
    let breakdowns = comparison.breakdowns(LINES);
    let names = breakdowns.iter().flat_map(|breakdown| &breakdown.rows);
    let widest = names
        .map(|row| row[0].width())
        .fold("partition".len(), usize::max);
    let name_width = widest
        .min(MAX_NAME_WIDTH)
        .min(wrapped.width().saturating_sub(3 * NUMBER_WIDTH + 4));
    for Breakdown { headings, rows } in breakdowns {
        wrapped.gap();
        let headings = headings.into_iter().map(String::from).collect();
        for (nth, row) in [headings].into_iter().chain(rows).enumerate() {
            let row: Vec<String> = row;
            let numbers: String = row[1..]
                .iter()
                .map(|cell| format!("{cell:>NUMBER_WIDTH$}"))
                .collect();
            let line = format!(
                "   {}{numbers}",
                padded(&fit_middle(&row[0], name_width), name_width)
            );
            wrapped.line(vec![Span::styled(
                line,
                if nth == 0 { theme.faint } else { Style::new() },
            )]);
        }
    }
    for example in &comparison.examples {
        side_by_side(wrapped, example, theme);
    }
}

fn side_by_side(wrapped: &mut WrappedText, example: &Example, theme: &Theme) {
    let room = wrapped.width().saturating_sub(8);
    let name_width = example
        .lines(0)
        .iter()
        .map(|[name, ..]| name.width())
        .max()
        .unwrap_or(0)
        .min(room / 4);
    let value_width = ((room - name_width) / 2).min(MAX_NAME_WIDTH);
    let cell = |text: &str, cells: usize, style: Style| {
        Span::styled(padded(&fit(text, cells), cells + 2), style)
    };
    wrapped.gap();
    wrapped.text(&example.title(), theme.strong);
    let heading = ["", "in the file", "in the table"].map(String::from);
    for (nth, [name, file, table]) in [heading]
        .into_iter()
        .chain(example.lines(value_width))
        .enumerate()
    {
        let differs = example
            .columns
            .iter()
            .any(|value| value.differs && value.name == name);
        let style = match nth {
            0 => theme.faint,
            _ if differs => theme.warning,
            _ => Style::new(),
        };

        wrapped.line(vec![
            Span::styled(if differs { " ≠ " } else { "   " }, theme.warning),
            cell(&name, name_width, theme.accent),
            cell(&file, value_width, style),
            cell(&table, value_width, style),
        ]);
    }
}
