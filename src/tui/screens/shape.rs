//! A folder's merged columns, where they changed, and which of them could be its key.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::new_table::NewTable;
use crate::model::source::location::Location;
use crate::model::text::{count, plural};
use crate::ops::shape::{KeyEvidence, Shape};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen of a folder's merged columns.
pub struct MergedSchema {
    source: Location,
    shape: Option<Box<Shape>>,

    columns: Cursor,
    changes: Pager,
    keys: Cursor,
}

impl MergedSchema {
    pub fn new(source: Location) -> Self {
        Self {
            source,
            shape: None,
            columns: Cursor::default(),
            changes: Pager::default(),
            keys: Cursor::default(),
        }
    }
}

fn keys_of(shape: &Shape) -> &[KeyEvidence] {
    shape.keys.as_deref().unwrap_or_default()
}

impl Screen for MergedSchema {
    fn open(&mut self) -> Option<Request> {
        self.shape = None;
        Some(Request::Shape(self.source.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Shape(shape) = answer {
            self.shape = Some(shape);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_shape: &[Action] = if self.shape.is_some() {
            &[Action::NewTable, Action::Copy]
        } else {
            &[]
        };
        [for_shape, &[Action::Back, Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        if action == Action::Back {
            return Some(ScreenCommand::Close);
        }
        let shape = self.shape.as_deref()?;
        match action {
            Action::NewTable => {
                let key = self
                    .keys
                    .pick(keys_of(shape))
                    .map(|key| key.columns.clone())
                    .unwrap_or_default();
                return Some(ScreenCommand::Push(Box::new(NewTable::new(
                    &self.source,
                    key,
                ))));
            }
            Action::Copy => {
                let columns = shape
                    .columns
                    .iter()
                    .map(|column| format!("{} {}", column.name, column.type_name()));
                return Some(ScreenCommand::Copy(
                    columns
                        .chain(shape.changes.iter().map(|change| change.sentence()))
                        .map(|line| line + "\n")
                        .collect(),
                ));
            }

            _ => {}
        }
        None
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![
            Pane::List(&mut self.keys),
            Pane::List(&mut self.columns),
            Pane::Text(&mut self.changes),
        ]
    }

    fn heading(&self) -> (String, String) {
        let summary = self.shape.as_ref().map(|shape| {
            format!(
                "{}  {}",
                plural(shape.files, "file"),
                plural(shape.rows, "row")
            )
        });
        (self.source.to_string(), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.shape.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(shape) = self.shape.as_deref() else {
            return;
        };
        let theme = draw_context.theme;
        let keys = keys_of(shape);
        let mut changes = WrappedText::new(area.width - 2);
        shape
            .changes
            .iter()
            .for_each(|change| changes.marked("!", &change.sentence(), theme.warning));
        if shape.changes.is_empty() {
            changes.marked("✓", "Every file has the same columns.", theme.good);
        }
        let most = (area.height / 3).max(4);
        let heights = [
            Constraint::Fill(1),
            Constraint::Length((changes.height() + 2).min(most)),
            Constraint::Length((keys.len() as u16 + 3).min(most)),
        ];
        let [top, middle, bottom] = Layout::vertical(heights).areas(area);
        let columns = [
            Column::Text("column"),
            Column::Text("type"),
            Column::Number("files", 5),
        ];
        let list = List {
            title: "Merged columns",
            columns: &columns,
            length: shape.columns.len(),
            empty: "There are none.",
        };
        list.draw(frame, top, &mut self.columns, draw_context, |index| {
            let column = &shape.columns[index];
            let cells = vec![column.name.clone(), column.type_name(), count(column.files)];
            if column.files < shape.files || column.types.len() > 1 {
                Row::styled(cells, theme.warning)
            } else {
                Row::plain(cells)
            }
        });
        self.changes.draw(
            frame,
            middle,
            "Changes, in the order of the paths",
            changes,
            theme,
        );
        let empty = match (&shape.keys, draw_context.busy) {
            (Some(_), _) => "No key of up to three columns was found.",
            (None, true) => "Comparing the rows…",
            (None, false) => "The rows were not compared.",
        };
        let columns = [Column::Text("key"), Column::Text("evidence")];
        let list = List {
            title: "Keys · a new table takes the selected one",
            columns: &columns,
            length: keys.len(),
            empty,
        };
        list.draw(frame, bottom, &mut self.keys, draw_context, |index| {
            let key = &keys[index];
            let (mark, style) = if key.unique {
                ("✓", theme.good)
            } else {
                ("✗", theme.warning)
            };
            Row::styled(
                vec![
                    key.columns.join(", "),
                    format!("{mark} {}", key.sentence(shape.rows)),
                ],
                style,
            )
        });
    }
}
