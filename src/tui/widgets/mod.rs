//! Pieces that screens are drawn from. Each makes other people's text visible before drawing it.

mod cursor;
mod grid;
mod histogram;
mod list;
mod pane;
mod strip;
mod wrapped;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::theme::Theme;
use crate::model::text::{around_cut, fit};

pub use self::cursor::{Cursor, Rank};
pub use self::grid::{Grid, grid_lines};
pub use self::histogram::{Bar, Histogram};
pub use self::list::{Column, List, Row};
pub use self::pane::{Pane, Viewport};
pub use self::strip::{gap_look, id_strip, presence_look};
pub use self::wrapped::{Pager, WrappedText};

/// Draws a titled frame, and returns the room inside it.
pub fn panel(frame: &mut Frame, area: Rect, title: &str, focused: bool, theme: &Theme) -> Rect {
    let mut block = Block::bordered()
        .border_type(theme.border)
        .border_style(if focused {
            theme.focused_frame
        } else {
            theme.frame
        });
    if !title.is_empty() {
        block = block.title(Span::styled(
            format!(
                " {} ",
                fit(title, usize::from(area.width).saturating_sub(4))
            ),
            if focused { theme.strong } else { theme.faint }.not_dim(),
        ));
    }
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// A note in the bottom edge of a panel, such as how much is out of view.
pub fn footnote(frame: &mut Frame, panel: Rect, note: &str, theme: &Theme) {
    let edge = Rect {
        x: panel.x + 1,
        y: panel.bottom().saturating_sub(1),
        width: panel.width.saturating_sub(3),
        height: panel.height.min(1),
    };
    frame.render_widget(
        Line::from(Span::styled(format!(" {note} "), theme.accent.not_dim())).right_aligned(),
        edge,
    );
}

pub fn hints<'a>(keys: impl Iterator<Item = (&'a str, &'a str)>, theme: &Theme) -> Line<'static> {
    keys.flat_map(|(key, label)| {
        [
            Span::styled(format!(" {key}"), theme.accent.bold()),
            Span::raw(format!(" {label} ")),
        ]
    })
    .collect()
}

/// A value in `cells` cells, with a bar where the limit falls and the lost tail marked.
pub fn cut_value(kept: &str, lost: &str, cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    if lost.is_empty() {
        return vec![Span::raw(fit(kept, cells))];
    }
    let (kept, lost) = around_cut(kept, lost, cells.saturating_sub(1));
    vec![
        Span::raw(kept),
        Span::styled("┃", theme.danger),
        Span::styled(lost, theme.lost),
    ]
}

/// A JSON object or array with a line for each member; any other text as it is. Only blanks are
/// changed, since parsing would round long numbers.
pub fn indented_json(text: &str) -> String {
    if !text.starts_with(['{', '[']) || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
    {
        return text.into();
    }
    let mut indented = String::new();
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    let line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(20)));
    for c in text.chars() {
        depth = if in_string {
            depth
        } else {
            depth + usize::from("{[".contains(c)) - usize::from("}]".contains(c))
        };
        indented += &match c {
            _ if in_string => c.into(),
            '{' | '[' | ',' => format!("{c}{}", line(depth)),
            '}' | ']' => format!("{}{c}", line(depth)),
            ':' => ": ".into(),
            c => c.to_string().trim().into(),
        };
        in_string = in_string != (c == '"' && !escaped);
        escaped = c == '\\' && !escaped;
    }
    indented
}
