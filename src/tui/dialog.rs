//! Questions laid over a screen. While one is open it gets every key.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Clear;
use ratatui_textarea::{CursorMove, TextArea};

use super::app::Environment;
use super::keymap::{self, Action, Motion, binding};
use super::screen::Topic;
use super::theme::Theme;
use super::widgets::{Cursor, Pager, Prose, hints, panel};
use crate::model::error::Result;
use crate::model::names::TableRef;
use crate::model::text::fit;

const WIDTH: u16 = 80;
const LIST_ROWS: usize = 10;

pub struct Dialog {
    title: String,
    lines: Vec<String>,
    input: Box<TextArea<'static>>,
    kind: Kind,
}

enum Kind {
    Help(Vec<Action>, Pager),
    /// `y` agrees. Enter does not, so that holding it down can never write.
    Confirm(Topic),
    ConfirmByName {
        topic: Topic,
        table: TableRef,
        missed: bool,
    },
    Text(Topic),
    /// Takes the footer's place, and applies as it is typed.
    Filter,
    Table {
        names: Option<Result<Vec<String>>>,
        cursor: Cursor,
    },
}

pub enum Verdict {
    Undecided,
    Dismissed,
    Typing(String),
    Replied(String),
}

impl Dialog {
    fn new(kind: Kind, title: &str, lines: Vec<String>, text: &str) -> Self {
        let mut input = Box::new(TextArea::new(vec![text.replace(char::is_control, "")]));
        input.set_cursor_line_style(Style::new());
        input.move_cursor(CursorMove::End);
        Self { title: title.into(), lines, input, kind }
    }

    pub fn help(offers: Vec<Action>) -> Self {
        Self::new(Kind::Help(offers, Pager::default()), "Keys", Vec::new(), "")
    }

    pub fn confirm(topic: Topic, title: &str, lines: Vec<String>) -> Self {
        Self::new(Kind::Confirm(topic), title, lines, "")
    }

    /// In a protected environment, a write takes the table's name.
    pub fn confirm_write(
        topic: Topic,
        title: &str,
        mut lines: Vec<String>,
        table: &TableRef,
        environment: &Environment,
    ) -> Self {
        if !environment.protected {
            return Self::confirm(topic, title, lines);
        }
        lines.extend([String::new(), format!("This environment is protected. Type {table} to go on.")]);
        Self::new(Kind::ConfirmByName { topic, table: table.clone(), missed: false }, title, lines, "")
    }

    pub fn text(topic: Topic, title: &str, explanation: &str, text: &str) -> Self {
        Self::new(Kind::Text(topic), title, vec![explanation.into()], text)
    }

    pub fn filter(text: &str) -> Self {
        Self::new(Kind::Filter, "", Vec::new(), text)
    }

    pub fn table() -> Self {
        Self::new(Kind::Table { names: None, cursor: Cursor::default() }, "Choose a table", Vec::new(), "")
    }

    pub fn topic(&self) -> Option<Topic> {
        match self.kind {
            Kind::Help(..) => None,
            Kind::Confirm(topic) | Kind::ConfirmByName { topic, .. } | Kind::Text(topic) => Some(topic),
            Kind::Filter => Some(Topic::Filter),
            Kind::Table { .. } => Some(Topic::Table),
        }
    }

    pub fn wants_tables(&self) -> bool {
        matches!(self.kind, Kind::Table { .. })
    }

    pub fn offer(&mut self, tables: Result<Vec<String>>) {
        if let Kind::Table { names, .. } = &mut self.kind {
            *names = Some(tables);
        }
    }

    fn typed(&self) -> String {
        self.input.lines().concat()
    }

    fn matches(&self) -> Vec<String> {
        let Kind::Table { names: Some(Ok(names)), .. } = &self.kind else { return Vec::new() };
        let wanted = self.typed().to_lowercase();
        names.iter().filter(|name| name.to_lowercase().contains(wanted.trim())).cloned().collect()
    }

    fn edited(&self) -> Verdict {
        if matches!(self.kind, Kind::Filter) { Verdict::Typing(self.typed()) } else { Verdict::Undecided }
    }

    pub fn paste(&mut self, text: &str) -> Verdict {
        self.input.insert_str(text.replace(char::is_control, ""));
        self.edited()
    }

    pub fn press(&mut self, key: KeyEvent) -> Verdict {
        let (name, typed, matches) = (keymap::name(key), self.typed(), self.matches());
        match (&mut self.kind, name.as_str()) {
            (Kind::Help(_, pager), _) => match keymap::action(&name, &[]) {
                Some(Action::Move(motion)) => pager.scroll(motion),
                _ => return Verdict::Dismissed,
            },
            (Kind::Filter, "esc" | "ctrl-c") => return Verdict::Replied(String::new()),
            (_, "esc" | "ctrl-c") | (Kind::Confirm(_), "n") => return Verdict::Dismissed,
            (Kind::Confirm(_), "y") => return Verdict::Replied(String::new()),
            (Kind::Confirm(_), _) => {}
            (Kind::ConfirmByName { table, missed, .. }, "enter") if !table.is_named_by(&typed) => *missed = true,
            (Kind::Table { cursor, .. }, "↓") => cursor.go(Motion::Down, matches.len()),
            (Kind::Table { cursor, .. }, "↑") => cursor.go(Motion::Up, matches.len()),
            (Kind::Table { cursor, .. }, "enter") => match cursor.pick(&matches) {
                Some(name) => return Verdict::Replied(name.clone()),
                None if typed.trim().is_empty() => {}
                None => return Verdict::Replied(typed),
            },
            (_, "enter") => return Verdict::Replied(typed),
            (_, "ctrl-u") => _ = self.input.delete_line_by_head(),
            _ if matches!(key.code, KeyCode::Enter | KeyCode::Tab) || ["ctrl-m", "ctrl-j"].contains(&name.as_str()) => {
            }
            _ => _ = self.input.input(key),
        }
        self.edited()
    }

    pub fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, theme: &Theme) {
        let keys: &[(&str, &str)] = match self.kind {
            Kind::Filter => return self.draw_input(frame, footer, " / ", theme),
            Kind::Help(..) => &[("↓", "scroll"), ("esc", "close")],
            Kind::Confirm(_) => &[("y", "yes"), ("esc", "no")],
            Kind::ConfirmByName { .. } => &[("enter", "confirm"), ("esc", "no")],
            Kind::Text(_) => &[("enter", "accept"), ("ctrl-u", "clear"), ("esc", "cancel")],
            Kind::Table { .. } => &[("enter", "choose"), ("↓ ↑", "select"), ("esc", "cancel")],
        };
        frame.render_widget(hints(keys.iter().copied(), theme), footer);
        let width = WIDTH.min(body.width);
        let prose = self.prose(width - 2, theme);
        let input_rows = u16::from(!matches!(self.kind, Kind::Help(..) | Kind::Confirm(_)));
        let area = body.centered(
            Constraint::Length(width),
            Constraint::Length((prose.height() + input_rows + 2).min(body.height)),
        );
        frame.buffer_mut().set_style(body, theme.faint);
        frame.render_widget(Clear, area);
        if let Kind::Help(_, pager) = &mut self.kind {
            return pager.draw(frame, area, &self.title, prose, true, theme);
        }
        let inner = panel(frame, area, &self.title, true, theme);
        let [text, input] = Layout::vertical([Constraint::Fill(1), Constraint::Length(input_rows)]).areas(inner);
        prose.draw(frame, text);
        self.draw_input(frame, input, " > ", theme);
    }

    fn draw_input(&self, frame: &mut Frame, area: Rect, prompt: &'static str, theme: &Theme) {
        let [before, field] = Layout::horizontal([Constraint::Length(3), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Span::styled(prompt, theme.accent), before);
        frame.render_widget(&*self.input, field);
    }

    fn prose(&mut self, width: u16, theme: &Theme) -> Prose {
        let (mut prose, matches) = (Prose::new(width), self.matches());
        for line in &self.lines {
            prose.text(line, Style::new());
        }
        match &mut self.kind {
            Kind::Help(offers, _) => {
                for binding in offers.iter().copied().chain(keymap::everywhere()).map(binding) {
                    prose.line(vec![
                        Span::styled(format!(" {:<15}", binding.keys.join(" ")), theme.accent),
                        Span::raw(binding.help),
                    ]);
                }
            }
            Kind::Confirm(_) => {
                prose.gap();
                prose.line(hints([("y", "yes"), ("esc", "no")].into_iter(), theme).spans);
            }
            Kind::ConfirmByName { missed: true, .. } => {
                prose.marked("✗", "That is not the table's name.", theme.danger)
            }
            Kind::Table { names: None, .. } => prose.text("Reading the catalog…", theme.faint),
            Kind::Table { names: Some(Err(failure)), .. } => prose.error(failure, theme),
            Kind::Table { .. } if matches.is_empty() => prose.text("No table has that in its name.", theme.faint),
            Kind::Table { cursor, .. } => {
                for index in cursor.window(matches.len(), LIST_ROWS) {
                    let (mark, style) =
                        if index == cursor.index() { ("▶", theme.selected) } else { (" ", Style::new()) };
                    prose.line(vec![Span::styled(
                        format!("{mark} {}", fit(&matches[index], usize::from(width) - 2)),
                        style,
                    )]);
                }
            }
            _ => {}
        }
        prose
    }
}
