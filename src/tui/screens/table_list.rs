//! The warehouse's schemas and tables. It is the first screen of both Tables and Gaps.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::calendar::Completeness;
use super::gaps::GapList;
use super::load_form::LoadForm;
use super::table::TableDetail;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::TableSummary;
use crate::model::text::{count, plural};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand, Tab};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row};

/// The screen that lists the tables.
pub struct TableList {
    tab: Tab,
    tables: Option<Vec<TableSummary>>,

    cursor: Cursor,
}

impl TableList {
    pub fn new(tab: Tab) -> Self {
        Self {
            tab,
            tables: None,
            cursor: Cursor::default(),
        }
    }

    fn selected(&self) -> Option<TableRef> {
        self.cursor
            .pick(self.tables.as_ref()?)
            .map(|table| (&table.name).into())
    }
}

impl Screen for TableList {
    fn open(&mut self) -> Option<Request> {
        Some(Request::Tables)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Tables(tables) = answer {
            self.tables = Some(tables);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let mut offers = match (self.selected(), self.tab) {
            (None, _) => vec![],
            (_, Tab::Gaps) => vec![Action::Open, Action::Calendar],
            _ => vec![
                Action::Open,
                Action::Load,
                Action::Gaps,
                Action::Calendar,
                Action::Copy,
            ],
        };

        offers.push(Action::Refresh);
        offers
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Open if self.tab == Tab::Tables => {
                return Some(ScreenCommand::Push(Box::new(TableDetail::new(
                    self.selected()?,
                ))));
            }
            Action::Open | Action::Gaps => {
                return Some(ScreenCommand::Show(
                    Tab::Gaps,
                    Box::new(GapList::new(self.selected()?)),
                ));
            }
            Action::Calendar => {
                return Some(ScreenCommand::Push(Box::new(Completeness::new(
                    self.selected()?,
                ))));
            }
            Action::Load => return Some(LoadForm::new(self.selected(), None).show()),
            Action::Copy => return Some(ScreenCommand::Copy(self.selected()?.to_string())),
            _ => {}
        }
        None
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn table(&self) -> Option<TableRef> {
        self.selected()
    }

    fn is_plain_list(&self) -> bool {
        true
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Open if self.tab == Tab::Gaps => "List the table's missing ID ranges",
            Action::Open => "Show the table's columns, details and first rows",
            Action::Load => "Set up a load into this table",
            Action::Copy => "Copy the table's name",
            _ => return None,
        })
    }

    fn heading(&self) -> (String, String) {
        let subject = if self.tab == Tab::Gaps {
            "Choose a table to look for missing IDs in"
        } else {
            "Schemas and tables"
        };
        (
            subject.into(),
            self.tables
                .as_ref()
                .map(|tables| plural(tables.len(), "table"))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.tables.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let tables = self.tables.as_deref().unwrap_or_default();
        let list = List {
            title: draw_context
                .environment
                .warehouse
                .as_deref()
                .unwrap_or_default(),
            columns: &[
                Column::Text("schema"),
                Column::Name("table"),
                Column::Text("kind"),
                Column::Number("rows (estimate)", 0),
            ],
            length: tables.len(),
            empty: "This database has no tables.",
        };
        list.draw(frame, area, &mut self.cursor, draw_context, |index| {
            let table = &tables[index];
            Row::plain(vec![
                table.name.schema.clone(),
                table.name.name.clone(),
                table.label.clone(),
                table.estimated_rows.map(count).unwrap_or_default(),
            ])
        });
    }
}
