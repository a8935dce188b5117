//! One file: its schema, its row groups and its first rows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::found_rows::{FoundRows, files_in};
use super::lengths::LengthChart;
use super::load_form::LoadForm;
use super::new_table::NewTable;
use super::values::ValueChart;
use crate::model::source::object::Object;
use crate::model::text::{count, plural, size};
use crate::ops::preview::Portion;
use crate::ops::preview::{Preview, Storage};
use crate::ops::profile::CompareWith;
use crate::tui::actions::Action;
use crate::tui::actions::Motion;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, Grid, List, Pane, Row};

/// The screen of one file.
pub struct FileDetail {
    object: Object,
    preview: Option<Box<Preview>>,

    columns: Cursor,
    row_groups: Cursor,
    rows: Grid,
    /// The selected row before the last move, to tell a move that has met the edge of the page.
    was_at: usize,
    /// Whether the page that is being fetched lies before this one, or is the last.
    lands_at_end: bool,
}

impl FileDetail {
    pub fn new(object: Object) -> Self {
        Self {
            object,
            preview: None,
            columns: Cursor::default(),
            row_groups: Cursor::default(),
            rows: Grid::default(),
            was_at: 0,
            lands_at_end: false,
        }
    }

    /// Fetches more of the file when the selection moves past the rows at hand.
    fn turn_page(&mut self, motion: Motion) -> Option<ScreenCommand> {
        let preview = self.preview.as_ref()?;
        let cursor = &self.rows.cursor;
        let at = cursor.index().filter(|_| {
            cursor.viewport.focused && cursor.filter.is_empty() && cursor.order.is_none()
        })?;
        let has_stayed = std::mem::replace(&mut self.was_at, at) == at;
        let end = preview.skipped + preview.sample.rows.len() as u64;
        let has_more = preview.rows.is_none_or(|rows| end < rows);
        let portion = match motion {
            Motion::Down | Motion::PageDown if has_stayed && has_more => Portion::After(end),
            Motion::Up | Motion::PageUp if has_stayed && preview.skipped > 0 => {
                Portion::UpTo(preview.skipped)
            }
            Motion::Top if preview.skipped > 0 => Portion::After(0),
            Motion::Bottom if has_more => Portion::UpTo(u64::MAX),
            _ => return None,
        };
        self.lands_at_end = matches!(portion, Portion::UpTo(_));
        Some(ScreenCommand::Run(Request::Preview(
            self.object.location.clone(),
            portion,
        )))
    }
}

fn parts(preview: &Preview) -> usize {
    match &preview.storage {
        Storage::RowGroups { row_groups, .. } => row_groups.len(),
        Storage::Stream(settings) => settings.len(),
    }
}

impl Screen for FileDetail {
    fn open(&mut self) -> Option<Request> {
        self.lands_at_end = false;
        Some(Request::Preview(
            self.object.location.clone(),
            Portion::Start,
        ))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Preview(preview) = answer {
            self.object = preview.object.clone();
            self.was_at = if self.lands_at_end {
                preview.sample.rows.len().saturating_sub(1)
            } else {
                0
            };
            self.rows.cursor.select(self.was_at);
            self.preview = Some(preview);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        match self.preview {
            Some(_) => {
                vec![
                    Action::Lengths,
                    Action::Load,
                    Action::NewTable,
                    Action::Back,
                    Action::Rows,
                    Action::Values,
                    Action::Copy,
                    Action::Refresh,
                ]
            }
            None => vec![Action::Back, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        let location = self.object.location.clone();
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::Move(motion) => return self.turn_page(motion),
            Action::Rows => ScreenCommand::Push(Box::new(FoundRows::new(files_in([location]), ""))),
            Action::Values => ScreenCommand::Push(Box::new(ValueChart::new(files_in([location])))),
            Action::Lengths => {
                ScreenCommand::Push(Box::new(LengthChart::new(location, CompareWith::ItsTable)))
            }
            Action::Load => LoadForm::new(None, Some(location)).show(),
            Action::NewTable => ScreenCommand::Push(Box::new(NewTable::new(&location, Vec::new()))),
            Action::Copy => ScreenCommand::Copy(location.to_string()),
            _ => return None,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![
            Pane::Grid(&mut self.rows),
            Pane::List(&mut self.columns),
            Pane::List(&mut self.row_groups),
        ]
    }

    fn heading(&self) -> (String, String) {
        let rows = self
            .preview
            .as_ref()
            .and_then(|preview| Some(format!("{}  ", plural(preview.rows?, "row"))))
            .unwrap_or_default();
        (
            self.object.location.to_string(),
            rows + &size(self.object.size),
        )
    }

    fn is_blank(&self) -> bool {
        self.preview.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(preview) = &self.preview else { return };
        let needed = preview.columns.len().max(parts(preview)).max(1) + 3;
        let [top, bottom] = Layout::vertical([
            Constraint::Length(needed.min(usize::from(area.height / 2)) as u16),
            Constraint::Fill(1),
        ])
        .areas(area);
        let [left, right] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Length(38)]).areas(top);

        let title = match &preview.storage {
            Storage::RowGroups {
                writer: Some(writer),
                ..
            } => {
                format!(
                    "Schema · by {}",
                    writer.split(' ').next().unwrap_or_default()
                )
            }
            Storage::Stream(_) if preview.rows.is_none() => "Columns · by the first records".into(),
            _ => "Schema".into(),
        };
        let columns = [Column::Text("column"), Column::Text("type")];
        List {
            title: &title,
            columns: &columns,
            length: preview.columns.len(),
            empty: "There are no columns.",
        }
        .draw(frame, left, &mut self.columns, draw_context, |index| {
            Row::plain(vec![
                preview.columns[index].name.clone(),
                preview.columns[index].ty.to_string(),
            ])
        });

        let length = parts(preview);
        let empty = "There are none.";
        match &preview.storage {
            Storage::RowGroups { row_groups, .. } => {
                let columns = &[
                    Column::Number("#", 1),
                    Column::Number("rows", 9),
                    Column::Number("size", 7),
                    Column::Text("codec"),
                ];
                List {
                    title: "Row groups",
                    columns,
                    length,
                    empty,
                }
                .draw(frame, right, &mut self.row_groups, draw_context, |index| {
                    let group = &row_groups[index];
                    Row::plain(vec![
                        count(index + 1),
                        count(group.rows),
                        size(group.stored_bytes),
                        group.codec.clone(),
                    ])
                    .ranked(2, Some(group.stored_bytes))
                });
            }
            Storage::Stream(settings) => {
                let columns = &[Column::Text("setting"), Column::Text("read as")];
                List {
                    title: "Text",
                    columns,
                    length,
                    empty,
                }
                .draw(frame, right, &mut self.row_groups, draw_context, |index| {
                    Row::plain(vec![settings[index].0.into(), settings[index].1.clone()])
                });
            }
        }

        let title = match preview.skipped {
            0 => "First rows".into(),
            skipped => format!(
                "Rows {}–{}",
                count(skipped + 1),
                count(skipped + preview.sample.rows.len() as u64)
            ),
        };
        self.rows
            .draw(frame, bottom, &title, &preview.sample, draw_context);
    }
}
