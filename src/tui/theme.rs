//! Styles by role, in the terminal's own 16 colours. No meaning rests on colour alone.

use ratatui::style::{Color, Modifier, Style};

use crate::model::finding::Severity;

#[derive(Debug, Clone)]
pub struct Theme {
    pub frame: Style,
    pub focused_frame: Style,
    pub strong: Style,
    pub faint: Style,
    pub accent: Style,
    pub selected: Style,
    pub good: Style,
    pub warning: Style,
    pub danger: Style,
    /// The part of a value that a trim loses.
    pub lost: Style,
    pub badge: Style,
}

impl Theme {
    /// A protected environment has a red frame around everything.
    pub fn new(protected: bool) -> Self {
        let plain = Style::new();
        let (faint, accent, danger) = (plain.add_modifier(Modifier::DIM), plain.fg(Color::Cyan), plain.fg(Color::Red));
        Self {
            frame: if protected { danger } else { faint },
            focused_frame: if protected { danger.bold() } else { accent },
            strong: plain.bold(),
            faint,
            accent,
            selected: plain.reversed(),
            good: plain.fg(Color::Green),
            warning: plain.fg(Color::Yellow),
            danger,
            lost: danger.underlined(),
            badge: if protected { danger } else { accent }.reversed().bold(),
        }
    }

    pub fn of(&self, severity: Severity) -> Style {
        match severity {
            Severity::Refusal => self.danger,
            Severity::Warning => self.warning,
            Severity::Note => self.faint,
        }
    }
}
