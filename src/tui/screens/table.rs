//! One table: its columns and keys, its drift from its schema file, and some of its rows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::WIDE;
use super::calendar::Completeness;
use super::gaps::GapList;
use super::load_form::LoadForm;
use crate::model::schema::details::TableDetails;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Sample;
use crate::model::text::plural;
use crate::ops::query::select_all;
use crate::ops::tables::Description;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand, Tab};
use crate::tui::widgets::{Column, Cursor, Grid, List, Pager, Pane, Row, WrappedText};

/// The screen of one table.
pub struct TableDetail {
    table: TableRef,
    described: Option<Box<Description>>,
    sample: Option<Sample>,
    details: Box<TableDetails>,

    columns: Cursor,
    drift: Pager,
    rows: Grid,
}

impl TableDetail {
    pub fn new(table: TableRef) -> Self {
        Self {
            table,
            described: None,
            sample: None,
            details: Box::default(),
            columns: Cursor::default(),
            drift: Pager::default(),
            rows: Grid::default(),
        }
    }
}

impl Screen for TableDetail {
    fn open(&mut self) -> Option<Request> {
        self.sample = None;
        Some(Request::Table {
            table: self.table.clone(),
            with_sample: true,
        })
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Table(described) => self.described = Some(described),
            Answer::Details(details) => self.details = details,
            Answer::Sample(sample) => self.sample = Some(sample),
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        match self.described {
            Some(_) => vec![
                Action::Load,
                Action::Gaps,
                Action::Calendar,
                Action::OpenSql,
                Action::Back,
                Action::Copy,
                Action::Refresh,
            ],
            None => vec![Action::Back, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::Load => LoadForm::new(Some(self.table.clone()), None).show(),
            Action::Gaps => {
                ScreenCommand::Show(Tab::Gaps, Box::new(GapList::new(self.table.clone())))
            }
            Action::Calendar => {
                ScreenCommand::Push(Box::new(Completeness::new(self.table.clone())))
            }
            Action::OpenSql => {
                let table = &self.described.as_ref()?.table;
                let readable = self.details.readable(table);
                let named = if readable.columns.len() < table.columns.len() {
                    &readable.columns[..]
                } else {
                    &[]
                };
                ScreenCommand::OpenSql(select_all(table.name(), named))
            }
            Action::Copy => ScreenCommand::Copy(self.table.to_string()),
            _ => return None,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![
            Pane::List(&mut self.columns),
            Pane::Grid(&mut self.rows),
            Pane::Text(&mut self.drift),
        ]
    }

    fn table(&self) -> Option<TableRef> {
        Some(self.table.clone())
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Load => "Set up a load into this table",
            Action::OpenSql => "Open a query of this table in the SQL tab",
            Action::Copy => "Copy the table's name",
            _ => return None,
        })
    }

    fn heading(&self) -> (String, String) {
        let estimate = self
            .described
            .as_ref()
            .and_then(|described| described.table.summary.estimated_rows);
        let label = self
            .described
            .as_ref()
            .map(|described| &described.table.summary.label);
        let label = label
            .filter(|label| *label != "table")
            .map(|label| format!(" · {label}"));
        (
            self.table.to_string() + &label.unwrap_or_default(),
            estimate
                .map(|rows| format!("about {}", plural(rows, "row")))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.described.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(Description { table, spec, drift }) = self.described.as_deref() else {
            return;
        };
        let theme = draw_context.theme;
        let is_wide = area.width >= WIDE;
        let mut comparison =
            WrappedText::new(if is_wide { area.width / 2 } else { area.width } - 2);
        match spec {
            None => comparison.text(
                "It has no schema file, so a load goes by the table alone.",
                theme.faint,
            ),
            Some(spec) if drift.is_empty() => {
                comparison.marked("✓", &format!("No drift from {}", spec.file), theme.good)
            }
            Some(_) => drift.iter().for_each(|drift| {
                comparison.marked(
                    drift.severity.mark(),
                    &drift.message,
                    theme.of(drift.severity),
                )
            }),
        }
        comparison.pairs(&self.details.facts(), theme);
        let columns_height = (table.columns.len() + 3).min(usize::from(area.height / 2)) as u16;
        let [top, middle, bottom] = if is_wide {
            let height = columns_height
                .max(comparison.height() + 2)
                .min(area.height * 3 / 5);
            let [upper, bottom] =
                Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
            let [top, middle] =
                Layout::horizontal([Constraint::Fill(1), Constraint::Length(area.width / 2)])
                    .areas(upper);
            [top, middle, bottom]
        } else {
            // On a small terminal, the details take most of the room while they have the focus.
            let (columns_height, most) = if self.drift.viewport.focused {
                (4, area.height - 7)
            } else {
                let rows = self
                    .sample
                    .as_ref()
                    .map_or(Sample::ROWS, |sample| sample.rows.len());
                let spare = area
                    .height
                    .saturating_sub(columns_height + rows.max(1) as u16 + 3);
                (columns_height, spare.max(area.height / 4))
            };
            let height = (comparison.height() + 2).min(most).max(3);
            Layout::vertical([
                Constraint::Length(columns_height),
                Constraint::Length(height),
                Constraint::Fill(1),
            ])
            .areas(area)
        };
        let columns = ["column", "type", "nulls", "key", "default"].map(Column::Text);
        let list = List {
            title: "Columns",
            columns: &columns,
            length: table.columns.len(),
            empty: "There are none.",
        };
        list.draw(frame, top, &mut self.columns, draw_context, |index| {
            let column = &table.columns[index];
            let worst = drift
                .iter()
                .filter(|drift| drift.column == column.name)
                .map(|drift| drift.severity)
                .min();
            Row::styled(
                table.describe(column).into(),
                worst.map(|severity| theme.of(severity)).unwrap_or_default(),
            )
        });
        self.drift.draw(frame, middle, "Details", comparison, theme);
        if let Some(sample) = &self.sample {
            return self
                .rows
                .draw(frame, bottom, "Sample rows", sample, draw_context);
        }
        let inner = self
            .rows
            .cursor
            .viewport
            .panel(frame, bottom, "Sample rows", theme);
        let mut wrapped = WrappedText::new(inner.width);
        wrapped.text(
            if draw_context.busy {
                "Reading…"
            } else {
                "They could not be read."
            },
            theme.faint,
        );
        wrapped.draw(frame, inner);
    }
}
