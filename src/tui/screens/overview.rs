//! The night at a glance: a row for each table, worst first. Enter goes to the fix.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::adoption::FeedList;
use super::batch::BatchRun;
use super::fix::{go_to, take_up};
use super::lengths::LengthChart;
use super::{WIDE, overview_text};
use crate::model::error::{Fix, SchemaFileOf};
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Days;
use crate::model::text::{count, plural};
use crate::ops::load::LoadRequest;
use crate::ops::load::Operation;
use crate::ops::load::batch::Batch;
use crate::ops::overview::{Issue, Night, OverviewRequest, TableStatus};
use crate::ops::profile::CompareWith;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::dialog::Pairs;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::DialogTopic;
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::screens::load_run::LoadRun;
use crate::tui::widgets::{Cursor, List, Pager, Pane, WrappedText, panel};

/// Below the list, the detail gets at least this many lines.
const MIN_DETAIL_HEIGHT: u16 = 8;

const EVERY_TABLE: &str = "every table";

/// The console's first screen.
#[derive(Default)]
pub struct Overview {
    request: OverviewRequest,
    night: Option<Night>,
    cursor: Cursor,
    /// Which of the selected table's issues Enter is for.
    chosen: usize,
    /// The row that `chosen` and `detail` belong to.
    detailed: String,
    detail: Pager,
    /// The demo's command.
    note: Option<String>,
    /// Between the two questions of a baseline, its last day.
    baseline_until: Option<Date>,
}

impl Overview {
    pub fn new(note: Option<String>) -> Self {
        Self {
            note,
            ..Self::default()
        }
    }

    fn tables(&self) -> &[TableStatus] {
        self.night.as_ref().map_or(&[], |night| &night.tables)
    }

    fn selected(&self) -> Option<&TableStatus> {
        self.cursor.pick(self.tables())
    }

    fn chosen(&self) -> usize {
        let status = self
            .selected()
            .filter(|status| status.name == self.detailed);
        status.map_or(0, |status| self.chosen % status.issues.len().max(1))
    }

    fn issue(&self) -> Option<&Issue> {
        self.selected()?.issues.get(self.chosen())
    }

    fn fix(&mut self) -> Option<ScreenCommand> {
        match self.issue()?.fix.clone()? {
            Fix::Reopen(id) => take_up(self.selected()?.runs.iter().find(|run| run.load_id == id)?),
            Fix::Scan(table) => {
                self.request.scanned.push(table);
                self.open().map(ScreenCommand::Run)
            }
            fix => Some(go_to(fix)),
        }
    }

    /// Every problem as text, or in the demo its command.
    fn copyable(&self) -> String {
        let issues = self.tables().iter().flat_map(|status| &status.issues);
        let lines = issues.map(|issue| {
            format!(
                "{} {}: {}\n",
                issue.severity.mark(),
                issue.sentence,
                issue.detail
            )
        });
        self.note.clone().unwrap_or_else(|| lines.collect())
    }

    /// The schema that all the tables are in, with its dot, or else nothing.
    fn common_schema(&self) -> String {
        let mut schemas = self
            .tables()
            .iter()
            .filter_map(|status| status.table.as_ref()?.schema.as_ref());
        let first = schemas
            .next()
            .filter(|first| schemas.all(|other| other == *first));
        first.map(|schema| format!("{schema}.")).unwrap_or_default()
    }

    fn draw_detail(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let mut wrapped = WrappedText::new(area.width.saturating_sub(2));
        let name = self
            .selected()
            .map(|status| status.name.clone())
            .unwrap_or_default();
        if name != self.detailed {
            self.detailed = name;
            self.chosen = 0;
            self.detail.scroll(Motion::Top);
        }
        if let Some(status) = self.selected() {
            overview_text::detail(&mut wrapped, status, self.chosen(), draw_context);
        }
        if let Some(command) = &self.note {
            wrapped.gap();
            wrapped.text(
                "Nothing here is real. The commands work too, from another terminal:",
                theme.faint,
            );
            wrapped.code(command, Style::new());
        }
        self.detail
            .draw(frame, area, &self.detailed, wrapped, theme);
    }
}

impl Screen for Overview {
    /// The rows stay while they are read again.
    fn open(&mut self) -> Option<Request> {
        Some(Request::Overview(self.request.clone()))
    }

    fn refreshes_itself(&self) -> bool {
        true
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::Overview(update) = answer else {
            return None;
        };
        // What a person has selected must not change under their finger.
        let selected = self
            .selected()
            .filter(|_| self.cursor.has_moved)
            .map(|status| status.name.clone());
        self.night.get_or_insert_default().take_in(update);
        if let Some(index) = self
            .tables()
            .iter()
            .position(|status| Some(&status.name) == selected.as_ref())
        {
            self.cursor.select(index);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let status = self.selected();
        let has_rows = !self.tables().is_empty();
        let has_files = self.tables().iter().any(|status| status.has_schema_file);
        let offers = [
            (
                Action::Fix,
                self.issue().is_some_and(|issue| issue.fix.is_some()),
            ),
            (Action::Move(Motion::Down), self.tables().len() > 1),
            (
                Action::NextIssue,
                status.is_some_and(|status| status.issues.len() > 1),
            ),
            (
                Action::Lengths,
                status.is_some_and(|status| status.waiting.is_some()),
            ),
            (
                Action::AlterScript,
                self.tables()
                    .iter()
                    .any(|status| status.alterations().is_some()),
            ),
            (Action::Adopt, !has_files),
            (Action::Handover, has_rows),
            (Action::SchemaFile, self.schema_file().is_some()),
            (
                Action::Copy,
                self.note.is_some() || self.tables().iter().any(|status| !status.issues.is_empty()),
            ),
            (Action::Baseline, has_files),
            (Action::Adopt, has_files),
            (Action::Refresh, true),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Fix => self.fix()?,
            Action::NextIssue => {
                self.chosen = self.chosen() + 1;
                self.cursor.has_moved = true;
                return None;
            }
            Action::Lengths => {
                let status = self.selected()?;
                let table = CompareWith::Table(status.table.clone()?);
                ScreenCommand::Push(Box::new(LengthChart::new(status.waiting.clone()?, table)))
            }
            Action::AlterScript => {
                let wanted = self.tables().iter().filter_map(TableStatus::alterations);
                ScreenCommand::Run(Request::AlterScript(wanted.collect()))
            }
            Action::Handover => ScreenCommand::Run(Request::ShiftHandover),
            Action::Adopt => ScreenCommand::Ask(Dialog::text(
                DialogTopic::Source,
                "Find the tables' feeds",
                "The folder or s3:// URI that the feeds lie below. Nothing is written until you \
                 confirm.",
                "",
            )),
            Action::Baseline => ScreenCommand::Ask(Dialog::text(
                DialogTopic::Window,
                "Record old files as loaded",
                "The last day whose rows are in the warehouse, such as 2024-02-29 or yesterday.",
                "yesterday",
            )),
            Action::Copy => ScreenCommand::Copy(self.copyable()),
            _ => return None,
        })
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        Some(match topic {
            DialogTopic::Source => ScreenCommand::Push(Box::new(FeedList::new(text.into()))),
            DialogTopic::Window => {
                let today = Offset::UTC.to_datetime(Timestamp::now()).date();
                self.baseline_until = Days::parse(text, today).ok().and_then(Days::single);
                let Some(until) = self.baseline_until else {
                    return Some(ScreenCommand::Say(format!("`{text}` is not a day.")));
                };
                let own = self
                    .table()
                    .map(|table| (table.to_string(), "the selected table".into()));
                let options = own
                    .into_iter()
                    .chain([(EVERY_TABLE.into(), "that has a source".into())]);
                ScreenCommand::Ask(Dialog::choice(
                    DialogTopic::Field,
                    &format!("Until {until}, for"),
                    options.collect(),
                ))
            }
            _ if text == EVERY_TABLE => ScreenCommand::Push(Box::new(BatchRun::new(
                Batch::Baselines(self.baseline_until?),
            ))),
            _ => LoadRun::at_once(LoadRequest::new(
                text.parse().ok()?,
                Operation::Baseline {
                    locations: Vec::new(),
                    until: self.baseline_until?,
                },
            )),
        })
    }

    fn schema_file(&self) -> Option<SchemaFileOf> {
        let status = self.selected()?;
        let broken = status.broken_file.clone().map(SchemaFileOf::Path);
        broken.or(status.table.clone().map(SchemaFileOf::Table))
    }

    fn table(&self) -> Option<TableRef> {
        self.selected()?.table.clone()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Lengths => "Draw the lengths of the files that are waiting",
            Action::Handover => "Show and copy a Markdown handover of the last 12 hours",
            Action::Copy if self.note.is_some() => "Copy the command that reaches the demo",
            Action::Copy => "Copy every problem as text",
            Action::Detail => "Show this table's problems in full",
            _ => return None,
        })
    }

    fn detail(&self) -> Option<Pairs> {
        let issues = self.selected()?.issues.iter();
        let in_full = |issue: &Issue| {
            let lines = [&issue.sentence, &issue.detail]
                .into_iter()
                .chain(&issue.symptoms);
            (
                issue.severity.mark().to_owned(),
                lines.cloned().collect::<Vec<String>>().join("\n"),
            )
        };
        Some(issues.map(in_full).collect::<Pairs>()).filter(|pairs| !pairs.is_empty())
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        if self.tables().is_empty() {
            return Vec::new();
        }
        vec![Pane::List(&mut self.cursor), Pane::Text(&mut self.detail)]
    }

    fn heading(&self) -> (String, String) {
        let Some(night) = self.night.as_ref().filter(|night| !night.tables.is_empty()) else {
            return ("This morning".into(), String::new());
        };
        let last_run = night
            .last_run
            .sentence()
            .map(|counts| format!("Last run: {counts}"));
        (
            last_run.unwrap_or("No run is on record".into()),
            format!("read at {} UTC", night.read_at.strftime("%H:%M:%S")),
        )
    }

    fn is_blank(&self) -> bool {
        self.night.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let schema = self.common_schema();
        let Some(night) = self.night.as_ref().filter(|night| !night.tables.is_empty()) else {
            let inner = panel(frame, area, "", false, draw_context.theme);
            let mut wrapped = WrappedText::new(inner.width);
            overview_text::how_to_begin(&mut wrapped, draw_context);
            return wrapped.draw(frame, inner);
        };
        let tables = &night.tables;
        let [list, detail] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(area)
        } else {
            let room = area
                .height
                .saturating_sub(MIN_DETAIL_HEIGHT)
                .max(area.height / 2);
            let height = (tables.len() + 3).min(room.into()) as u16;
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
        };
        let stated = || tables.iter().filter(|status| status.has_schema_file);
        let checked = stated().filter(|status| status.is_checked).count();
        let title = match stated().count() {
            0 => "There are no schema files, so no table is checked".into(),
            all if checked == all => format!("{} checked, worst first", plural(all, "table")),
            all => format!("Checked {} of {}", count(checked), count(all)),
        };
        let shows_losses = tables.iter().any(|status| !status.lossy_loads.is_empty());
        let rows = List {
            title: &title,
            columns: &overview_text::columns(shows_losses),
            length: tables.len(),
            empty: "",
        };
        rows.draw(frame, list, &mut self.cursor, draw_context, |index| {
            overview_text::row(&tables[index], &schema, shows_losses, draw_context)
        });
        self.draw_detail(frame, detail, draw_context);
    }
}
