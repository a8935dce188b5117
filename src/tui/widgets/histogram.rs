//! Counts as bars, of which one can be selected.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::{Cursor, WrappedText};
use crate::model::text::{bar, count, fit};
use crate::tui::theme::Theme;

/// More than this shows the noise of single values rather than the shape.
const MAX_BARS: usize = 20;

/// One bar, and the rows that it stands for.
pub struct Bar {
    pub label: String,
    pub count: u64,
    /// What those rows meet, as it would be typed.
    pub condition: String,
}

/// The bars as they were last drawn, and which of them is selected.
#[derive(Default)]
pub struct Histogram {
    pub cursor: Cursor,
    pub bars: Vec<Bar>,
    /// The first bar beyond a limit, and that limit. A rule is drawn there.
    pub limit: Option<(usize, u32)>,
}

impl Histogram {
    /// How many bars a panel of this size has room for.
    pub fn room(area: Rect, has_limit: bool) -> usize {
        usize::from(area.height.saturating_sub(2 + u16::from(has_limit))).min(MAX_BARS)
    }

    /// The condition of the selected bar. Without the focus, the bars take it instead.
    pub fn open(&mut self, other: &mut Cursor) -> Option<&str> {
        other.viewport.focused = false;
        let had_focus = std::mem::replace(&mut self.cursor.viewport.focused, true);
        Some(
            &self
                .cursor
                .pick(&self.bars)
                .filter(|_| had_focus)?
                .condition,
        )
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, title: &str, empty: &str, theme: &Theme) {
        let inner = self.cursor.viewport.panel(frame, area, title, theme);
        self.cursor.window(self.bars.len(), self.bars.len());
        let mut wrapped = WrappedText::new(inner.width);
        if self.bars.is_empty() {
            wrapped.text(empty, theme.faint);
        }
        let most = self.bars.iter().map(|bar| bar.count).max().unwrap_or(0);
        let labels: Vec<String> = self
            .bars
            .iter()
            .map(|bar| fit(&bar.label, wrapped.width() / 2))
            .collect();
        let label_width = labels.iter().map(|label| label.width()).max().unwrap_or(0);
        let count_width = count(most).len();
        let cells = wrapped
            .width()
            .saturating_sub(label_width + count_width + 5);
        for (nth, (own, label)) in self.bars.iter().zip(labels).enumerate() {
            let (bar_style, count_style) = match own.count {
                0 => (theme.faint, theme.faint),
                _ if self.limit.is_some_and(|(first_over, _)| nth >= first_over) => {
                    (theme.danger, theme.danger.bold())
                }
                _ => (theme.accent, Style::new()),
            };
            let is_selected = self.cursor.viewport.focused && self.cursor.index() == Some(nth);
            let (mark, label_style) = if is_selected {
                ("▶", theme.selected)
            } else {
                (" ", theme.faint)
            };
            wrapped.line(vec![
                Span::styled(
                    format!("{mark}{}{label}  ", " ".repeat(label_width - label.width())),
                    label_style,
                ),
                Span::styled(format!("{:cells$}", bar(own.count, most, cells)), bar_style),
                Span::styled(format!(" {:>count_width$}", count(own.count)), count_style),
            ]);
            if let Some((_, limit)) = self.limit.filter(|(first_over, _)| nth + 1 == *first_over) {
                let width = wrapped.width().saturating_sub(2);
                wrapped.line(vec![Span::styled(
                    format!(" {:─^width$}", format!(" limit {} ", count(limit))),
                    theme.warning,
                )]);
            }
        }
        wrapped.draw(frame, inner);
    }
}
