//! A folder's merged columns, where they changed, and which of them could be its key.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::new_table::NewTable;
use crate::model::location::Location;
use crate::model::text::{count, plural};
use crate::ops::shape::{KeyEvidence, Shape};
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::keymap::Action;
use crate::tui::screen::{Look, Screen, Wish};
use crate::tui::widgets::{Column, Cursor, List, Pager, Prose, Row};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pane {
    Keys,
    Columns,
    Changes,
}

pub struct MergedSchema {
    source: Location,
    shape: Option<Box<Shape>>,
    pane: Pane,
    columns: Cursor,
    changes: Pager,
    keys: Cursor,
}

impl MergedSchema {
    pub fn new(source: Location) -> Self {
        let (columns, changes, keys) = Default::default();
        Self { source, shape: None, pane: Pane::Keys, columns, changes, keys }
    }
}

fn keys_of(shape: &Shape) -> &[KeyEvidence] {
    shape.keys.as_deref().unwrap_or_default()
}

impl Screen for MergedSchema {
    fn start(&mut self) -> Option<Request> {
        self.shape = None;
        Some(Request::Shape(self.source.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<Wish> {
        if let Answer::Shape(shape) = answer {
            self.shape = Some(shape);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_shape: &[Action] =
            if self.shape.is_some() { &[Action::NewTable, Action::NextPane, Action::Copy] } else { &[] };
        [for_shape, &[Action::Back, Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<Wish> {
        if action == Action::Back {
            return Some(Wish::Close);
        }
        let shape = self.shape.as_deref()?;
        match (action, self.pane) {
            (Action::NewTable, _) => {
                let key = self.keys.pick(keys_of(shape)).map(|key| key.columns.clone()).unwrap_or_default();
                return Some(Wish::Push(Box::new(NewTable::new(&self.source, key))));
            }
            (Action::Copy, _) => {
                let columns = shape.columns.iter().map(|column| format!("{} {}", column.name, column.type_name()));
                return Some(Wish::Copy(
                    columns
                        .chain(shape.changes.iter().map(|change| change.sentence()))
                        .map(|line| line + "\n")
                        .collect(),
                ));
            }
            (Action::NextPane, Pane::Keys) => self.pane = Pane::Columns,
            (Action::NextPane, Pane::Columns) => self.pane = Pane::Changes,
            (Action::NextPane, Pane::Changes) => self.pane = Pane::Keys,
            (Action::Move(motion), Pane::Keys) => self.keys.go(motion, keys_of(shape).len()),
            (Action::Move(motion), Pane::Columns) => self.columns.go(motion, shape.columns.len()),
            (Action::Move(motion), Pane::Changes) => self.changes.scroll(motion),
            _ => {}
        }
        None
    }

    fn heading(&self) -> (String, String) {
        let summary =
            self.shape.as_ref().map(|shape| format!("{}  {}", plural(shape.files, "file"), plural(shape.rows, "row")));
        (self.source.to_string(), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.shape.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: &Look) {
        let Some(shape) = self.shape.as_deref() else { return };
        let (theme, keys, mut changes) = (look.theme, keys_of(shape), Prose::new(area.width - 2));
        shape.changes.iter().for_each(|change| changes.marked("!", &change.sentence(), theme.warning));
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
        let columns = [Column::Text("column"), Column::Text("type"), Column::Number("files", 5)];
        let list = List {
            title: "Merged columns",
            columns: &columns,
            length: shape.columns.len(),
            focused: self.pane == Pane::Columns,
            empty: "There are none.",
        };
        list.draw(frame, top, &mut self.columns, theme, |index| {
            let column = &shape.columns[index];
            let cells = vec![column.name.clone(), column.type_name(), count(column.files)];
            if column.files < shape.files || column.types.len() > 1 {
                Row { cells, style: theme.warning }
            } else {
                Row::plain(cells)
            }
        });
        self.changes.draw(
            frame,
            middle,
            "Changes, in the order of the paths",
            changes,
            self.pane == Pane::Changes,
            theme,
        );
        let empty = match (&shape.keys, look.busy) {
            (Some(_), _) => "No key of up to three columns was found.",
            (None, true) => "Comparing the rows…",
            (None, false) => "The rows were not compared. R starts again.",
        };
        let columns = [Column::Text("key"), Column::Text("evidence")];
        let list = List {
            title: "Keys · a new table takes the selected one",
            columns: &columns,
            length: keys.len(),
            focused: self.pane == Pane::Keys,
            empty,
        };
        list.draw(frame, bottom, &mut self.keys, theme, |index| {
            let key = &keys[index];
            let (mark, style) = if key.unique { ("✓", theme.good) } else { ("✗", theme.warning) };
            Row { cells: vec![key.columns.join(", "), format!("{mark} {}", key.sentence(shape.rows))], style }
        });
    }
}
