//! One file: its schema, its row groups and its first rows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::lengths::LengthChart;
use super::load_form::LoadForm;
use super::new_table::NewTable;
use crate::model::source::object::Object;
use crate::model::text::{count, plural, size};
use crate::ops::preview::{Preview, Storage};
use crate::ops::profile::CompareWith;
use crate::tui::actions::Action;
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
}

impl FileDetail {
    pub fn new(object: Object) -> Self {
        Self {
            object,
            preview: None,
            columns: Cursor::default(),
            row_groups: Cursor::default(),
            rows: Grid::default(),
        }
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
        Some(Request::Preview(self.object.location.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Preview(preview) = answer {
            self.object = preview.object.clone();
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

        self.rows
            .draw(frame, bottom, "First rows", &preview.sample, draw_context);
    }
}
