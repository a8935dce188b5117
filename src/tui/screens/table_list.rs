//! The warehouse's schemas and tables. It is the first screen of both Tables and Gaps.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::calendar::Completeness;
use super::gaps::GapList;
use super::load_form::LoadForm;
use super::table::TableDetail;
use super::{filtered, passes};
use crate::model::names::TableRef;
use crate::model::table::TableSummary;
use crate::model::text::{count, plural};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::keymap::Action;
use crate::tui::screen::{Look, Screen, Tab, Topic, Wish};
use crate::tui::widgets::{Column, Cursor, List, Row};

pub struct TableList {
    tab: Tab,
    tables: Option<Vec<TableSummary>>,
    filter: String,
    cursor: Cursor,
}

fn shown<'a>(tables: &'a Option<Vec<TableSummary>>, filter: &str) -> Vec<&'a TableSummary> {
    tables.iter().flatten().filter(|table| passes(&table.name.to_string(), filter)).collect()
}

impl TableList {
    pub fn new(tab: Tab) -> Self {
        Self { tab, tables: None, filter: String::new(), cursor: Cursor::default() }
    }

    fn selected(&self) -> Option<TableRef> {
        self.cursor.pick(&shown(&self.tables, &self.filter)).map(|table| (&table.name).into())
    }
}

impl Screen for TableList {
    fn start(&mut self) -> Option<Request> {
        Some(Request::Tables)
    }

    fn answer(&mut self, answer: Answer) -> Option<Wish> {
        if let Answer::Tables(tables) = answer {
            self.tables = Some(tables);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let mut offers = match (self.selected(), self.tab) {
            (None, _) => vec![],
            (_, Tab::Gaps) => vec![Action::Open, Action::Calendar],
            _ => vec![Action::Open, Action::Load, Action::Gaps, Action::Calendar, Action::Copy],
        };
        offers.push(Action::Filter);
        offers.extend((!self.filter.is_empty()).then_some(Action::Back));
        offers.push(Action::Refresh);
        offers
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<Wish> {
        match action {
            Action::Move(motion) => self.cursor.go(motion, shown(&self.tables, &self.filter).len()),
            Action::Back => self.filter.clear(),
            Action::Filter => return Some(Wish::Ask(Dialog::filter(&self.filter))),
            Action::Open if self.tab == Tab::Tables => {
                return Some(Wish::Push(Box::new(TableDetail::new(self.selected()?))));
            }
            Action::Open | Action::Gaps => {
                return Some(Wish::Show(Tab::Gaps, Box::new(GapList::new(self.selected()?))));
            }
            Action::Calendar => return Some(Wish::Push(Box::new(Completeness::new(self.selected()?)))),
            Action::Load => return Some(LoadForm::new(self.selected(), None).show()),
            Action::Copy => return Some(Wish::Copy(self.selected()?.to_string())),
            _ => {}
        }
        None
    }

    fn reply(&mut self, _: Topic, text: &str, _: &Environment) -> Option<Wish> {
        self.filter = text.into();
        None
    }

    fn heading(&self) -> (String, String) {
        let subject =
            if self.tab == Tab::Gaps { "Choose a table to look for missing IDs in" } else { "Schemas and tables" };
        (subject.into(), self.tables.as_ref().map(|tables| plural(tables.len(), "table")).unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.tables.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: &Look) {
        let tables = shown(&self.tables, &self.filter);
        let list = List {
            title: &filtered(look.environment.warehouse.as_deref().unwrap_or_default(), &self.filter),
            columns: &[
                Column::Text("schema"),
                Column::Text("table"),
                Column::Text("kind"),
                Column::Number("rows (estimate)", 0),
            ],
            length: tables.len(),
            focused: true,
            empty: if self.filter.is_empty() {
                "This database has no tables."
            } else {
                "No name has that in it. Esc clears the filter."
            },
        };
        list.draw(frame, area, &mut self.cursor, look.theme, |index| {
            let table = tables[index];
            Row::plain(vec![
                table.name.schema.clone(),
                table.name.name.clone(),
                table.kind.label().into(),
                table.estimated_rows.map(count).unwrap_or_default(),
            ])
        });
    }
}
