//! Lengths as bars, with a rule where the limit falls.

use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::WrappedText;
use crate::model::lengths::Lengths;
use crate::model::text::{bar, count};
use crate::tui::theme::Theme;

/// More than this shows the noise of single lengths rather than the shape.
const MAX_BUCKETS: usize = 20;

pub fn histogram(lengths: &Lengths, limit: Option<u32>, area: Rect, theme: &Theme) -> WrappedText {
    let mut wrapped = WrappedText::new(area.width);
    let buckets = lengths.histogram(
        limit,
        usize::from(area.height)
            .saturating_sub(usize::from(limit.is_some()))
            .min(MAX_BUCKETS),
    );
    if buckets.is_empty() {
        wrapped.text("Every value is NULL.", theme.faint);
    }
    let most = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0);
    let label_width = buckets
        .iter()
        .map(|bucket| bucket.label().width())
        .max()
        .unwrap_or(0);
    let count_width = count(most).len();
    let cells = wrapped
        .width()
        .saturating_sub(label_width + count_width + 5);
    for bucket in &buckets {
        let is_over = limit.is_some_and(|limit| bucket.from > limit.into());
        let (bar_style, count_style) = match bucket.count {
            0 => (theme.faint, theme.faint),
            _ if is_over => (theme.danger, theme.danger.bold()),
            _ => (theme.accent, ratatui::style::Style::new()),
        };
        wrapped.line(vec![
            Span::styled(format!(" {:>label_width$}  ", bucket.label()), theme.faint),
            Span::styled(
                format!("{:cells$}", bar(bucket.count, most, cells)),
                bar_style,
            ),
            Span::styled(
                format!(" {:>count_width$}", count(bucket.count)),
                count_style,
            ),
        ]);
        if let Some(limit) = limit.filter(|&limit| bucket.to == u64::from(limit)) {
            let width = wrapped.width().saturating_sub(2);
            wrapped.line(vec![Span::styled(
                format!(" {:─^width$}", format!(" limit {} ", count(limit))),
                theme.warning,
            )]);
        }
    }
    wrapped
}
