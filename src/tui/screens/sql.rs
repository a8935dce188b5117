//! A person's own queries: an editor with a history, and the result below it. Nothing here can
//! write.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui_textarea::{TextArea, WrapMode};
use strum::VariantArray;

use super::{editable, sql_completion};
use crate::model::choice::Choice;
use crate::model::error::ErrorKind;
use crate::model::schema::names::TableRef;
use crate::model::text::{plural, size};
use crate::ops::export::ExportFormat;
use crate::ops::query::{CatalogColumn, QueryResult, typed_name};
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Grid, Pane, WrappedText, panel};
use crate::warehouse::query::TypedQuery;

/// The SQL tab's editor and its result.
#[derive(Default)]
pub struct SqlPad {
    editor: TextArea<'static>,
    /// Only when asked for, so that passing through the tab never swallows a key.
    editing: bool,
    /// Oldest first.
    earlier: Vec<String>,
    /// While going through those: which one is shown, and the text that it took the place of.
    recalled: Option<(usize, String)>,
    found: Option<Box<QueryResult>>,
    /// The query that `found` came from.
    last_run: TypedQuery,
    grid: Grid,
    search_path: Vec<String>,
    catalog: Option<Arc<Vec<CatalogColumn>>>,
    /// Long pastes, each with the short mark that stands for it in the editor, which would
    /// otherwise lay all of it out again for every key.
    folded: Vec<(String, String)>,
}

const FIRST_ROWS: usize = 1_000;
const MAX_ROWS: usize = 100_000;
/// A longer paste is folded.
const MAX_PASTED_BYTES: usize = 32 << 10;

/// The schemas in `a, "B"`, folded as SQL folds them.
fn schemas(text: &str) -> Vec<String> {
    let names = text
        .trim()
        .trim_end_matches(';')
        .split(',')
        .map(|name| name.trim().trim_matches('\''));
    let names = names.filter(|name| !name.eq_ignore_ascii_case("default"));
    names
        .filter_map(|name| Some(name.parse::<TableRef>().ok()?.name))
        .collect()
}

/// What follows `SET search_path TO`, if that is what was typed.
fn stated_search_path(text: &str) -> Option<&str> {
    let after = |text: &'_ str, word: &str| {
        text.trim_start()
            .get(..word.len())
            .filter(|it| it.eq_ignore_ascii_case(word))
            .map(|_| text.len() - text.trim_start().len() + word.len())
    };
    let rest = &text[after(text, "set")?..];
    let rest = &rest[after(rest, "search_path")?..];
    Some(&rest[after(rest, "to").or(after(rest, "="))?..])
}

impl SqlPad {
    fn has_text(&self) -> bool {
        self.editor
            .lines()
            .iter()
            .any(|line| !line.trim().is_empty())
    }

    fn text(&self) -> String {
        let typed = self.editor.lines().join("\n");
        self.folded
            .iter()
            .fold(typed, |text, (mark, pasted)| text.replace(mark, pasted))
            .trim()
            .into()
    }

    fn insert(&mut self, text: &str) {
        if text.len() <= MAX_PASTED_BYTES {
            self.editor.insert_str(editable(text));
            return;
        }
        let mark = format!(
            "‹paste {}: {}›",
            self.folded.len() + 1,
            size(text.len() as u64)
        );
        self.editor.insert_str(&mark);
        self.folded.push((mark, text.into()));
    }

    fn show(&mut self, text: &str) {
        self.editor = TextArea::default();
        self.folded.clear();
        self.insert(text.trim());
    }

    fn run(&mut self) -> Option<ScreenCommand> {
        let text = self.text();
        self.remember();
        if let Some(stated) = stated_search_path(&text) {
            return self.set_search_path(stated);
        }
        self.found = None;
        self.grid = Grid::default();
        self.last_run = TypedQuery {
            text,
            search_path: self.search_path.clone(),
        };
        Some(ScreenCommand::Run(Request::Query(
            self.last_run.clone(),
            FIRST_ROWS,
        )))
    }

    fn set_search_path(&mut self, text: &str) -> Option<ScreenCommand> {
        self.search_path = schemas(text);
        Some(ScreenCommand::Say(
            "The search path holds for the queries that follow.".into(),
        ))
    }

    fn line_before_cursor(&self) -> String {
        let cursor = self.editor.cursor();
        self.editor.lines()[cursor.0]
            .chars()
            .take(cursor.1)
            .collect()
    }

    fn finish_word(&mut self, name: &str) {
        for _ in sql_completion::last_word(&self.line_before_cursor()).chars() {
            self.editor.delete_char();
        }
        self.editor.insert_str(editable(name));
    }

    fn complete(&mut self) -> Option<ScreenCommand> {
        let Some(catalog) = &self.catalog else {
            return Some(ScreenCommand::Run(Request::Completions));
        };
        let query = self.editor.lines().join("\n");
        let mut found = sql_completion::candidates(catalog, &query, &self.line_before_cursor());
        match found.len() {
            0 => Some(ScreenCommand::Say(
                "No schema, table or column begins like that.".into(),
            )),
            1 => {
                self.finish_word(&found.pop_first()?.0);
                None
            }
            _ => {
                let options = found
                    .into_iter()
                    .map(|(name, kind)| (name, kind.to_owned()));
                Some(ScreenCommand::Ask(Dialog::choice(
                    DialogTopic::Completion,
                    "Complete",
                    options.collect(),
                )))
            }
        }
    }

    fn remember(&mut self) {
        let text = self.text();
        self.earlier.retain(|query| *query != text);
        self.earlier.extend((!text.is_empty()).then_some(text));
        self.recalled = None;
    }

    fn recall(&mut self, backwards: bool) {
        let text = self.text();
        let latest = self.earlier.len() - usize::from(self.earlier.last() == Some(&text));
        let (at, draft) = self.recalled.take().unwrap_or((latest, text));
        let at = if backwards {
            at.saturating_sub(1)
        } else {
            at + 1
        };
        let query = self.earlier.get(at).cloned();
        self.show(query.as_ref().unwrap_or(&draft));
        self.recalled = query.map(|_| (at, draft));
    }
}

impl Screen for SqlPad {
    fn open(&mut self) -> Option<Request> {
        Some(Request::EarlierQueries)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::EarlierQueries(queries) => _ = self.earlier.splice(..0, queries),
            Answer::Completions(catalog) => self.catalog = Some(catalog),
            Answer::Rows(found) => {
                self.found = Some(found);
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let has_text = self.has_text();
        let result = self.found.as_ref().filter(|_| !self.editing);
        let offers = [
            (Action::Edit, !self.editing),
            (Action::RunQuery, has_text || self.editing),
            (Action::StopEditing, self.editing),
            (
                Action::Detail,
                !self.editing && !self.grid.cursor.selected.is_empty(),
            ),
            (Action::Complete, self.editing),
            (
                Action::MoreRows,
                result.is_some_and(|found| found.more && found.rows.rows.len() < MAX_ROWS),
            ),
            (Action::SaveAll, result.is_some()),
            (Action::CopyAll, result.is_some()),
            (Action::EarlierQuery, !self.earlier.is_empty()),
            (Action::SearchPath, !self.editing),
            (Action::LaterQuery, self.recalled.is_some()),
            (
                Action::Copy,
                !self.editing && has_text && self.found.is_none(),
            ),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Edit | Action::StopEditing => self.editing = action == Action::Edit,
            Action::EarlierQuery | Action::LaterQuery => {
                self.recall(action == Action::EarlierQuery)
            }
            Action::Copy => return Some(ScreenCommand::Copy(self.text())),
            Action::RunQuery if self.has_text() => return self.run(),
            Action::Complete => return self.complete(),
            Action::MoreRows => {
                let most = self.found.as_ref()?.rows.rows.len() * 10;
                return Some(ScreenCommand::Run(Request::Query(
                    self.last_run.clone(),
                    most.min(MAX_ROWS),
                )));
            }
            Action::SearchPath => {
                let why = "Schemas, with commas between them. Without any, the server's own.";
                let now: Vec<String> = self
                    .search_path
                    .iter()
                    .map(|schema| typed_name(schema))
                    .collect();
                return Some(ScreenCommand::Ask(Dialog::text(
                    DialogTopic::SearchPath,
                    "Search path",
                    why,
                    &now.join(", "),
                )));
            }
            Action::SaveAll => {
                let why = "A new file that ends in .csv, .json or .md. The query runs again, \
                    for every row.";
                return Some(ScreenCommand::Ask(Dialog::text(
                    DialogTopic::Path,
                    "Save the result",
                    why,
                    "result.csv",
                )));
            }
            Action::CopyAll => {
                let options = ExportFormat::VARIANTS
                    .iter()
                    .map(|format| (format.word().into(), format.meaning().into()));
                return Some(ScreenCommand::Ask(Dialog::choice(
                    DialogTopic::Format,
                    "Copy every row as",
                    options.collect(),
                )));
            }
            _ => {}
        }
        None
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        let query = self.last_run.clone();
        match topic {
            DialogTopic::SearchPath => return self.set_search_path(text),
            DialogTopic::Path => {
                return Some(ScreenCommand::Run(Request::SaveResult(
                    query,
                    text.trim().into(),
                )));
            }
            DialogTopic::Format => {
                return Some(ScreenCommand::Run(Request::CopyResult(
                    query,
                    ExportFormat::from_word(text)?,
                )));
            }
            DialogTopic::Completion => self.finish_word(text),
            // A statement from another screen. What it takes the place of goes into the history.
            _ => {
                self.remember();
                self.show(text);
                self.found = None;
                self.grid = Grid::default();
                self.editing = true;
            }
        }
        None
    }

    fn paste(&mut self, text: &str) {
        if self.editing {
            self.insert(text);
        }
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Copy if self.found.is_some() => "Copy the selected row",
            Action::Copy => "Copy the query",
            Action::Move(Motion::Left) => "Scroll the result to the left",
            Action::Move(Motion::Right) => "Scroll the result to the right",
            _ => return None,
        })
    }

    fn editor(&mut self) -> Option<&mut TextArea<'static>> {
        self.editing.then_some(&mut self.editor)
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        self.found
            .as_ref()
            .map(|_| Pane::Grid(&mut self.grid))
            .into_iter()
            .collect()
    }

    /// Beside a result, the status line says why it could not be saved.
    fn shows_failure(&self) -> bool {
        self.found.is_none()
    }

    fn heading(&self) -> (String, String) {
        let summary = self.found.as_ref().map(|found| {
            let first = if found.more { "the first " } else { "" };
            format!(
                "{first}{} in {:.1}s",
                plural(found.rows.rows.len(), "row"),
                found.took.as_secs_f64()
            )
        });
        (
            match self.search_path.as_slice() {
                [] => "Read-only: the server refuses any write".into(),
                schemas => format!("Read-only · search path: {}", schemas.join(", ")),
            },
            summary.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let key = |action: Action| draw_context.keys.key(action);
        let most = if self.editing && self.found.is_none() {
            area.height * 2 / 3
        } else {
            area.height / 3
        };
        let lines: usize = self
            .editor
            .lines()
            .iter()
            .map(|line| 1 + line.len() / usize::from(area.width - 8))
            .sum();
        let height = (lines + 2).max(5).min(most.into()) as u16;
        let [top, bottom] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        let inner = panel(
            frame,
            top,
            if self.editing {
                "Query · typing"
            } else {
                "Query"
            },
            self.editing,
            theme,
        );
        self.editor.set_cursor_line_style(Style::new());
        self.editor.set_cursor_style(if self.editing {
            Style::new().reversed()
        } else {
            Style::new()
        });
        self.editor.set_wrap_mode(WrapMode::WordOrGlyph);
        self.editor.set_line_number_style(theme.faint);
        frame.render_widget(&self.editor, inner);
        if let Some(found) = &self.found {
            self.grid.cursor.viewport.focused = !self.editing;
            let title = if self.editing {
                format!("Result · {} goes to it", key(Action::StopEditing))
            } else {
                "Result".into()
            };
            return self
                .grid
                .draw(frame, bottom, &title, &found.rows, draw_context);
        }
        let inner = panel(frame, bottom, "Result", false, theme);
        let mut wrapped = WrappedText::new(inner.width);
        match draw_context.failure {
            Some(failure) if failure.kind() == ErrorKind::Interrupted => {
                wrapped.marked("!", "Cancelled, on the server too.", theme.warning)
            }
            Some(failure) => wrapped.error(failure, draw_context),
            None if draw_context.busy => wrapped.text(
                &format!("Running… {} cancels it on the server.", key(Action::Cancel)),
                theme.faint,
            ),
            None => {
                let start = if self.editing {
                    "Type a query".into()
                } else {
                    format!("Press {} to type a query", key(Action::Edit))
                };
                wrapped.text(
                    &format!(
                        "{start}, and {} to run it. The first 1,000 rows are shown.",
                        key(Action::RunQuery)
                    ),
                    theme.faint,
                );
            }
        }
        wrapped.draw(frame, inner);
    }
}
