//! Questions and texts laid over a screen. While one is open it gets every key.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Clear;
use ratatui_textarea::{CursorMove, TextArea};
use unicode_width::UnicodeWidthStr;

use super::actions::{Action, Motion};
use super::app::Environment;
use super::keymap::{self, Keymap};
use super::screen::DialogTopic;
use super::theme::Theme;
use super::widgets::{Cursor, Pager, Rank, WrappedText, hints, panel};
use crate::model::error::Result;
use crate::model::schema::names::TableRef;
use crate::model::text::{fit, visible};

const WIDTH: u16 = 80;
const READING_WIDTH: u16 = 120;
const LIST_ROWS: usize = 10;

/// Names, each with what stands beside or below it.
pub type Pairs = Vec<(String, String)>;

/// A question, a menu or a text in a box over the screen.
pub struct Dialog {
    pub topic: DialogTopic,
    title: String,
    lines: Vec<String>,
    input: Box<TextArea<'static>>,
    /// The text that it opened with.
    proposed: String,
    kind: Kind,
}

enum Kind {
    Help(Pairs, Pager),
    Detail(Pairs, Pager),
    /// `y` agrees. Enter does not, so that holding it down can never write.
    Confirm,
    ConfirmByName {
        table: TableRef,
        missed: bool,
    },
    Text,
    /// Takes the footer's place, and applies as it is typed.
    Filter,
    /// Without `options`, they are still being fetched.
    Choice {
        options: Option<Result<Pairs>>,
        cursor: Box<Cursor>,
    },
}

/// What a key did to a dialog.
pub enum DialogReply {
    Undecided,
    Dismissed,
    Typing(String),
    Replied(String),
}

impl Dialog {
    fn new(kind: Kind, topic: DialogTopic, title: &str, lines: Vec<String>, text: &str) -> Self {
        let mut input = Box::new(TextArea::new(vec![visible(text).into()]));
        input.set_cursor_line_style(Style::new());
        input.move_cursor(CursorMove::End);
        Self {
            topic,
            title: title.into(),
            lines,
            input,
            proposed: text.into(),
            kind,
        }
    }

    pub fn help(title: &str, keys: Pairs) -> Self {
        Self::new(
            Kind::Help(keys, Pager::default()),
            DialogTopic::Copy,
            title,
            Vec::new(),
            "",
        )
    }

    pub fn detail(title: &str, values: Pairs) -> Self {
        Self::new(
            Kind::Detail(values, Pager::default()),
            DialogTopic::Copy,
            title,
            Vec::new(),
            "",
        )
    }

    pub fn confirm(topic: DialogTopic, title: &str, lines: Vec<String>) -> Self {
        Self::new(Kind::Confirm, topic, title, lines, "")
    }

    /// In a protected environment, a write takes the table's name.
    pub fn confirm_write(
        topic: DialogTopic,
        title: &str,
        mut lines: Vec<String>,
        table: &TableRef,
        environment: &Environment,
    ) -> Self {
        if !environment.protected {
            return Self::confirm(topic, title, lines);
        }
        lines.extend([
            String::new(),
            format!("This environment is protected. Type {table} to go on."),
        ]);
        Self::new(
            Kind::ConfirmByName {
                table: table.clone(),
                missed: false,
            },
            topic,
            title,
            lines,
            "",
        )
    }

    pub fn text(topic: DialogTopic, title: &str, explanation: &str, text: &str) -> Self {
        Self::new(Kind::Text, topic, title, vec![explanation.into()], text)
    }

    pub fn filter(text: &str) -> Self {
        Self::new(Kind::Filter, DialogTopic::Filter, "", Vec::new(), text)
    }

    /// A sentence above the rest.
    pub fn explained(mut self, explanation: &str) -> Self {
        self.lines.push(explanation.into());
        self
    }

    pub fn choice(topic: DialogTopic, title: &str, options: Pairs) -> Self {
        Self::new(
            Kind::Choice {
                options: Some(Ok(options)),
                cursor: Box::default(),
            },
            topic,
            title,
            Vec::new(),
            "",
        )
    }

    /// It also takes the name of a table that is not listed.
    pub fn table() -> Self {
        Self::new(
            Kind::Choice {
                options: None,
                cursor: Box::default(),
            },
            DialogTopic::Table,
            "Choose a table",
            Vec::new(),
            "",
        )
    }

    pub fn offer(&mut self, fetched: Result<Pairs>) {
        if let Kind::Choice { options, .. } = &mut self.kind {
            *options = Some(fetched);
        }
    }

    fn typed(&self) -> String {
        self.input.lines().concat()
    }

    /// A path that is typed or pasted after the proposed one takes its place.
    fn drop_proposed_path(&mut self) {
        let typed = self.typed();
        let after_folder = typed
            .rfind("//")
            .filter(|&at| !typed[..at].ends_with(':'))
            .map(|at| at + 1);
        let after_scheme = typed
            .strip_prefix("s3://")
            .filter(|rest| rest.starts_with('/'))
            .map(|_| 5);
        let schemes = ["s3://", "glue://", "postgresql://", "postgres://"];
        let start = schemes
            .iter()
            .find_map(|scheme| typed.rfind(scheme).filter(|&at| at > 0));
        // In S3, two slashes in a row can be part of a key, but only one that was there already.
        let start = start.or(after_scheme).or(after_folder
            .filter(|&at| at == self.proposed.len() && typed.starts_with(&self.proposed)));
        if let Some(start) = start {
            self.input.clear();
            self.input.insert_str(&typed[start..]);
        }
    }

    fn edited(&mut self) -> DialogReply {
        if self.topic == DialogTopic::Source {
            self.drop_proposed_path();
        }
        if matches!(self.kind, Kind::Filter) {
            DialogReply::Typing(self.typed())
        } else {
            DialogReply::Undecided
        }
    }

    pub fn paste(&mut self, text: &str) -> DialogReply {
        self.input
            .insert_str(visible(&text.replace(char::is_control, "")));
        self.edited()
    }

    pub fn scroll(&mut self, motion: Motion) {
        match &mut self.kind {
            Kind::Help(_, pager) | Kind::Detail(_, pager) => pager.scroll(motion),
            Kind::Choice { cursor, .. } => cursor.go(motion),
            _ => {}
        }
    }

    pub fn press(&mut self, key: KeyEvent, keys: &Keymap) -> DialogReply {
        let name = keymap::name(key);
        let typed = self.typed();
        match (&mut self.kind, name.as_str()) {
            (Kind::Detail(values, _), _) if keys.is(&name, Action::Copy) => {
                let line = |(name, value): &(String, String)| {
                    if name.is_empty() {
                        value.clone()
                    } else {
                        format!("{name}: {value}")
                    }
                };
                return DialogReply::Replied(
                    values.iter().map(line).collect::<Vec<String>>().join("\n"),
                );
            }
            (Kind::Help(..) | Kind::Detail(..), _) => match keys.action(&name, &[]) {
                Some(Action::Move(motion)) => self.scroll(motion),
                _ => return DialogReply::Dismissed,
            },
            (Kind::Filter, "esc" | "ctrl-c") => return DialogReply::Replied(String::new()),
            (_, "esc" | "ctrl-c") | (Kind::Confirm, "n") => return DialogReply::Dismissed,
            (Kind::Confirm, "y") => return DialogReply::Replied(String::new()),
            (Kind::Confirm, _) => {}
            (Kind::ConfirmByName { table, missed }, "enter") if !table.is_named_by(&typed) => {
                *missed = true
            }
            (Kind::Choice { .. }, "↓" | "tab") => self.scroll(Motion::Down),
            (Kind::Choice { .. }, "↑") => self.scroll(Motion::Up),
            (Kind::Choice { options, cursor }, "enter") => {
                match options
                    .iter()
                    .flatten()
                    .find_map(|options| cursor.pick(options))
                {
                    Some((name, _)) => return DialogReply::Replied(name.clone()),
                    None if self.topic == DialogTopic::Table && !typed.trim().is_empty() => {
                        return DialogReply::Replied(typed);
                    }
                    None => {}
                }
            }
            (_, "enter") => return DialogReply::Replied(typed),
            (_, "ctrl-u") => _ = self.input.delete_line_by_head(),
            _ if matches!(key.code, KeyCode::Enter | KeyCode::Tab)
                || ["ctrl-m", "ctrl-j"].contains(&name.as_str()) => {}
            _ => _ = self.input.input(key),
        }
        self.edited()
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        body: Rect,
        footer: Rect,
        theme: &Theme,
        keys: &Keymap,
    ) {
        let shown: &[(&str, &str)] = match self.kind {
            Kind::Filter => return self.draw_input(frame, footer, " / ", theme),
            Kind::Help(..) => &[("↓ ↑", "scroll"), ("esc", "close")],
            Kind::Detail(..) => &[
                (keys.key(Action::Copy), "copy"),
                ("↓ ↑", "scroll"),
                ("esc", "close"),
            ],
            Kind::Confirm => &[("y", "yes"), ("esc", "no")],
            Kind::ConfirmByName { .. } => &[("enter", "confirm"), ("esc", "no")],
            Kind::Text => &[("enter", "accept"), ("ctrl-u", "clear"), ("esc", "cancel")],
            Kind::Choice { .. } => &[("enter", "choose"), ("↓ ↑", "select"), ("esc", "cancel")],
        };
        frame.render_widget(hints(shown.iter().copied(), theme), footer);
        let is_read = matches!(self.kind, Kind::Help(..) | Kind::Detail(..));
        let width = if is_read { READING_WIDTH } else { WIDTH }.min(body.width);
        let wrapped = self.wrapped(width - 2, theme);
        let input_rows = u16::from(!is_read && !matches!(self.kind, Kind::Confirm));
        let height = (wrapped.height() + input_rows + 2).min(body.height);
        let area = body.centered(Constraint::Length(width), Constraint::Length(height));
        frame.buffer_mut().set_style(body, theme.faint);
        frame.render_widget(Clear, area);
        frame.buffer_mut().set_style(area, theme.text);
        if let Kind::Help(_, pager) | Kind::Detail(_, pager) = &mut self.kind {
            pager.viewport.focused = true;
            return pager.draw(frame, area, &self.title, wrapped, theme);
        }
        let inner = panel(frame, area, &self.title, true, theme);
        let [text, input] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(input_rows)]).areas(inner);
        wrapped.draw(frame, text);
        self.draw_input(frame, input, " > ", theme);
    }

    fn draw_input(&self, frame: &mut Frame, area: Rect, prompt: &'static str, theme: &Theme) {
        let [before, field] =
            Layout::horizontal([Constraint::Length(3), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Span::styled(prompt, theme.accent), before);
        frame.render_widget(&*self.input, field);
    }

    fn wrapped(&mut self, width: u16, theme: &Theme) -> WrappedText {
        let mut wrapped = WrappedText::new(width);
        let typed = self.typed();
        self.lines
            .iter()
            .for_each(|line| wrapped.text(line, Style::new()));
        match &mut self.kind {
            // A row without keys is the heading of a group.
            Kind::Help(keys, _) => keys.iter().for_each(|(keys, help)| match keys.as_str() {
                "" => wrapped.text(help, theme.strong),
                keys => wrapped.beside(&format!("  {keys}"), 17, help, theme.accent),
            }),
            Kind::Detail(values, _) => wrapped.pairs(values, theme),
            Kind::Confirm => {
                wrapped.gap();
                wrapped.line(hints([("y", "yes"), ("esc", "no")].into_iter(), theme).spans);
            }
            Kind::ConfirmByName { missed: true, .. } => {
                wrapped.marked("✗", "That is not the table's name.", theme.danger)
            }
            Kind::Choice { options: None, .. } => wrapped.text("Reading the catalog…", theme.faint),
            Kind::Choice {
                options: Some(Err(failure)),
                ..
            } => {
                wrapped.marked("✗", &failure.to_string(), theme.danger);
                wrapped.marked(" ", &failure.hint.text, theme.faint);
            }
            Kind::Choice {
                options: Some(Ok(options)),
                cursor,
            } => {
                cursor.rearrange(typed.trim(), None);
                cursor.arrange(options.len(), 0, |index, _| {
                    (options[index].0.clone(), Rank::Nothing)
                });
                let window = cursor.window(options.len(), LIST_ROWS);
                let widest = options.iter().map(|(name, _)| name.width()).max();
                for &index in &window {
                    let (name, remark) = &options[index];
                    let selected = Some(index) == cursor.index();
                    let name = fit(
                        &format!("{name}{}", " ".repeat(widest.unwrap_or(0) - name.width())),
                        wrapped.width() - 3,
                    );
                    let remark = fit(
                        &format!("  {remark}"),
                        wrapped.width().saturating_sub(name.width() + 3),
                    );
                    let (mark, style) = if selected {
                        ("▶", theme.selected)
                    } else {
                        (" ", Style::new())
                    };
                    wrapped.line(vec![
                        Span::styled(format!("{mark} {name}"), style),
                        Span::styled(remark, theme.faint),
                    ]);
                }
                if window.is_empty() {
                    wrapped.text(
                        if self.topic == DialogTopic::Table {
                            "No table matches. Enter takes the name as typed."
                        } else {
                            "Nothing matches."
                        },
                        theme.faint,
                    );
                }
            }
            _ => {}
        }
        wrapped
    }
}
