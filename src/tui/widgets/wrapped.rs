//! Wrapped text, and a panel that scrolls through it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Viewport, footnote};
use crate::model::error::{Error, Finding, Remedy, Severity};
use crate::model::text::{drawable, fit, plural};
use crate::tui::actions::{Action, Motion};
use crate::tui::screen::DrawContext;
use crate::tui::theme::Theme;

/// Lines already wrapped to a width, so that their height is known before they are placed.
pub struct WrappedText {
    width: usize,
    lines: Vec<Line<'static>>,
}

/// Breaks after spaces and slashes where it can, and inside a word where it must.
fn wrap(text: &str, first: usize, rest: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for word in text.split_inclusive([' ', '/']) {
        let room = |lines: &[String]| if lines.is_empty() { first } else { rest }.max(2);
        if line.width() + word.trim_end().width() > room(&lines) && !line.trim().is_empty() {
            lines.push(std::mem::take(&mut line));
        }
        let mut used = line.width();
        for c in word.chars() {
            let cells = c.width().unwrap_or(0);
            if used + cells > room(&lines) && c != ' ' {
                lines.push(std::mem::take(&mut line));
                used = 0;
            }
            line.push(c);
            used += cells;
        }
    }
    lines.push(line);
    lines
}

impl WrappedText {
    pub fn new(width: u16) -> Self {
        Self {
            width: width.into(),
            lines: Vec::new(),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> u16 {
        self.lines.len().min(10_000) as u16
    }

    /// Spans that the caller has made visible and fitted.
    pub fn line(&mut self, spans: Vec<Span<'static>>) {
        self.lines.push(Line::from(spans));
    }

    pub fn gap(&mut self) {
        self.lines.push(Line::default());
    }

    /// `lead` goes before the first line, and as many blanks as `hang` before the rest.
    fn paragraph(&mut self, lead: Span<'static>, hang: usize, text: &str, style: Style) {
        let room = |indent: usize| self.width.saturating_sub(indent + 1);
        let lines = wrap(&drawable(text), room(lead.width()), room(hang));
        let mut lead = Some(lead);
        for line in lines {
            self.line(vec![
                lead.take().unwrap_or(Span::raw(" ".repeat(hang))),
                Span::styled(line, style),
            ]);
        }
    }

    pub fn text(&mut self, text: &str, style: Style) {
        self.paragraph(Span::raw(" "), 1, text, style);
    }

    /// Text under a mark such as ✓. Its later lines are examples, and are set in.
    pub fn marked(&mut self, mark: &str, text: &str, style: Style) {
        let mut lines = text.split('\n');
        self.paragraph(
            Span::styled(format!(" {mark} "), style),
            3,
            lines.next().unwrap_or_default(),
            if mark == " " { style } else { Style::new() },
        );
        lines.for_each(|line| self.paragraph(Span::raw("     "), 7, line, Style::new()));
    }

    /// Text in a column of its own, `hang` cells to the right of its name.
    pub fn beside(&mut self, name: &str, hang: usize, text: &str, name_style: Style) {
        let name = fit(name, hang.saturating_sub(1));
        let mut lead = Some(format!(
            " {name}{}",
            " ".repeat(hang.saturating_sub(name.width()))
        ));
        for line in text.split('\n') {
            self.paragraph(
                Span::styled(lead.take().unwrap_or(" ".repeat(hang + 1)), name_style),
                hang + 1,
                line,
                Style::new(),
            );
        }
    }

    /// Each value beside its name, with JSON indented.
    pub fn pairs(&mut self, values: &[(String, String)], theme: &Theme) {
        let widest = values
            .iter()
            .map(|(name, _)| fit(name, 24).width())
            .max()
            .unwrap_or(0);
        for (name, value) in values {
            self.beside(
                name,
                widest + 2 * usize::from(widest > 0),
                &super::indented_json(value),
                theme.accent,
            );
        }
    }

    pub fn code(&mut self, code: &str, style: Style) {
        code.split('\n')
            .for_each(|line| self.paragraph(Span::raw(" "), 5, line, style));
    }

    /// A finding as every screen shows it: its mark and message, its examples, and its hint.
    pub fn finding(&mut self, finding: &Finding, draw_context: &DrawContext) {
        draw_context.codes.borrow_mut().insert(finding.code);
        let allowed = if finding.allowed { "Allowed: " } else { "" };
        let text = format!("{allowed}{}", finding.to_error());
        self.marked(
            finding.severity.mark(),
            &text,
            draw_context.theme.of(finding.severity),
        );
        let before_hint = self.lines.len();
        if !finding.hint.text.is_empty() {
            self.marked(" ", &finding.hint.text, draw_context.theme.faint);
        }
        finding
            .hint
            .remedies
            .iter()
            .for_each(|remedy| self.remedy(remedy, draw_context));
        if finding.refuses() && self.lines.len() == before_hint {
            self.marked(" ", finding.code.way_forward(), draw_context.theme.faint);
        }
    }

    /// A key, and what pressing it would do.
    pub fn key(&mut self, action: Action, purpose: &str, draw_context: &DrawContext) {
        let key = format!("   {}  ", draw_context.keys.key(action));
        let hang = key.width();
        self.paragraph(
            Span::styled(key, draw_context.theme.accent.bold()),
            hang,
            purpose,
            Style::new(),
        );
    }

    pub fn error(&mut self, error: &Error, draw_context: &DrawContext) {
        self.finding(
            &Finding::from_error(Severity::Refusal, error.clone()),
            draw_context,
        );
    }

    /// As a key where the screen offers one, or else as a change to a file. The console has no
    /// flags.
    fn remedy(&mut self, remedy: &Remedy, draw_context: &DrawContext) {
        let action =
            Action::for_remedy(remedy).filter(|action| draw_context.offers.contains(action));
        match (action, remedy.as_file_edit()) {
            (Some(action), _) => {
                let purpose = match remedy {
                    Remedy::EditFile(_) => remedy.to_string(),
                    _ => remedy.purpose().into(),
                };
                self.key(action, &purpose, draw_context);
            }
            (None, Some(edit)) => {
                let needs_restart =
                    matches!(&edit, Remedy::EditFile(setting) if setting.is_global());
                let restart = if needs_restart {
                    " Then start the console again."
                } else {
                    ""
                };
                self.marked(" ", &format!("{edit}{restart}"), draw_context.theme.faint);
            }
            (None, None) => {}
        }
    }

    pub fn draw(self, frame: &mut Frame, area: Rect) {
        frame.render_widget(Paragraph::new(self.lines), area);
    }
}

/// The scroll position of a panel of text.
#[derive(Debug, Clone, Default)]
pub struct Pager {
    pub viewport: Viewport,
    top: usize,
    page: usize,
}

impl Pager {
    /// The far end is found when drawing, which is when the length is known.
    pub fn scroll(&mut self, motion: Motion) {
        self.top = match motion {
            Motion::Down => self.top.saturating_add(1),
            Motion::Up => self.top.saturating_sub(1),
            Motion::PageDown => self.top.saturating_add(self.page),
            Motion::PageUp => self.top.saturating_sub(self.page),
            Motion::Top => 0,
            Motion::Bottom => usize::MAX,
            Motion::Left | Motion::Right => self.top,
        };
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        title: &str,
        mut wrapped: WrappedText,
        theme: &Theme,
    ) {
        let inner = self.viewport.panel(frame, area, title, theme);
        self.page = inner.height.into();
        let furthest = wrapped.lines.len().saturating_sub(self.page);
        self.top = self.top.min(furthest);
        wrapped.lines.drain(..self.top);
        wrapped.draw(frame, inner);
        if self.top < furthest {
            let keys = if self.viewport.focused {
                "↓"
            } else {
                "tab ↓"
            };
            footnote(
                frame,
                area,
                &format!("{keys} {}", plural(furthest - self.top, "more line")),
                theme,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::console::ConsoleFile;
    use crate::model::error::Code;
    use crate::tui::Preferences;
    use crate::tui::app::Environment;

    #[test]
    fn wrapping_loses_nothing_and_counts_cells() {
        assert_eq!(wrap("one two three", 7, 7), ["one two ", "three"]);
        assert_eq!(wrap("日本語日本語", 5, 4), ["日本", "語日", "本語"]);
    }

    #[test]
    fn every_code_has_a_way_forward_in_the_console() {
        let preferences = Preferences::new(ConsoleFile::default(), None, false).unwrap();
        // Without the key, a guard's only remedy cannot be shown.
        for offers in [&[Action::Allow][..], &[]] {
            let draw_context = DrawContext {
                theme: &preferences.themes[&preferences.theme],
                environment: &Environment::default(),
                keys: &preferences.keys,
                offers,
                now: jiff::Timestamp::UNIX_EPOCH,
                generation: 0,
                busy: false,
                failure: None,
                codes: &Default::default(),
            };
            for code in Code::all() {
                let refusal = Finding::refusal(code, "It stopped".into(), "");
                let mut wrapped = WrappedText::new(200);
                wrapped.finding(&refusal, &draw_context);
                let way = wrapped
                    .lines
                    .get(1)
                    .map(Line::to_string)
                    .unwrap_or_default();
                assert!(
                    way.trim().len() > 10 && !way.contains("--"),
                    "{code:?}: {way}"
                );
                let has_key = way.trim().starts_with("a  ");
                assert_eq!(
                    has_key,
                    refusal.waiver().is_some() && !offers.is_empty(),
                    "{code:?}"
                );
            }
        }
    }
}
