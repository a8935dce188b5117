//! A run of IDs as one line of cells, showing where the holes are.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;

use super::WrappedText;
use crate::model::checks::gaps::{Gap, Presence, Status};
use crate::model::checks::ids::IdRange;
use crate::model::text::count;
use crate::tui::theme::Theme;

/// Each status has a shape of its own, so that the strip reads without colour.
pub fn gap_look(status: Status, theme: &Theme) -> (&'static str, Style) {
    match status {
        Status::Absent => ("×", theme.danger),
        Status::Replayable => ("░", theme.warning),
        Status::Unchecked => ("?", theme.warning),
        Status::Accepted => ("·", theme.faint),
    }
}

pub fn presence_look(presence: Presence, theme: &Theme) -> (&'static str, Style) {
    match presence {
        Presence::Missing => ("✗", theme.danger),
        Presence::Partial => ("!", theme.warning),
        Presence::Unchecked => ("?", theme.warning),
        Presence::Loaded => ("✓", Style::new()),
    }
}

/// A cell is a hole if any ID in it is missing, so that a single missing ID shows.
pub fn id_strip<'a>(
    wrapped: &mut WrappedText,
    span: IdRange,
    gaps: impl Iterator<Item = &'a Gap>,
    selected: Option<IdRange>,
    theme: &Theme,
) {
    let cells = wrapped.width().saturating_sub(2).max(1);
    let edge = |id: i128| id.abs_diff(span.first) as f64 / span.size() as f64 * cells as f64;
    let cells_of = |ids: IdRange| -> Range<usize> {
        let first = (edge(ids.first) as usize).min(cells - 1);
        first..(edge(ids.last + 1).ceil() as usize).clamp(first + 1, cells)
    };
    let mut holes: Vec<Option<Status>> = vec![None; cells];
    for gap in gaps {
        let outranked =
            |hole: &&mut Option<Status>| hole.is_none_or(|status| status == Status::Accepted);
        holes[cells_of(gap.ids)]
            .iter_mut()
            .filter(outranked)
            .for_each(|hole| *hole = Some(gap.status));
    }
    let marks = holes
        .into_iter()
        .map(|hole| hole.map_or(("█", theme.accent), |status| gap_look(status, theme)));
    wrapped.line(
        [Span::raw(" ")]
            .into_iter()
            .chain(marks.map(|(mark, style)| Span::styled(mark, style)))
            .collect(),
    );

    // The ends' labels give way to the pointer.
    let pointed = selected.map_or(0..0, cells_of);
    let mut under = vec![' '; cells];
    let first = count(span.first);
    let last = count(span.last);
    for (label, at) in [(&first, 0), (&last, cells.saturating_sub(last.len()))] {
        let is_clear = pointed.is_empty() || pointed.end < at || pointed.start > at + label.len();
        if is_clear && first.len() + last.len() < cells {
            under.splice(at..at + label.len(), label.chars());
        }
    }
    let text = |cells: &[char]| Span::styled(String::from_iter(cells), theme.faint);
    let pointer = Span::styled("▲".repeat(pointed.len()), theme.strong);
    wrapped.line(vec![
        Span::raw(" "),
        text(&under[..pointed.start]),
        pointer,
        text(&under[pointed.end..]),
    ]);
}
