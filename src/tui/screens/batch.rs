//! Several loads after one confirmation: a range of days as a calendar that fills in, or every
//! table's baseline as a list.

use jiff::civil::Date;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::load_form::LoadForm;
use crate::model::schema::names::TableRef;
use crate::model::text::{count, plural, rough};
use crate::ops::load::batch::{Batch, out_of_order};
use crate::ops::load::{LoadReport, Outcome, RunMode};
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::theme::Theme;
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText, footnote, panel};

const WEEK: usize = 7;
const ROW_LABEL: usize = 8;

/// The screen of a [`Batch`].
pub struct BatchRun {
    batch: Batch,
    /// Empty for baselines.
    days: Vec<Date>,
    reports: Vec<LoadReport>,
    /// A person has said yes, so the reports are no preview.
    has_begun: bool,
    cursor: Cursor,
    weeks: Cursor,
    detail: Pager,
}

fn look(report: Option<&LoadReport>, theme: &Theme) -> (&'static str, Style) {
    match report.map(|report| report.outcome) {
        None | Some(Outcome::Planned) => ("○", theme.faint),
        Some(Outcome::Committed) => ("✓", theme.good),
        Some(Outcome::NothingToDo) => ("–", theme.faint),
        Some(Outcome::Unknown) => ("?", theme.danger.bold()),
        Some(Outcome::Refused | Outcome::RolledBack) => ("✗", theme.danger.bold()),
    }
}

impl BatchRun {
    pub fn new(mut batch: Batch) -> Self {
        let days = match &mut batch {
            Batch::Days(request) => request.files_mut().and_then(|files| files.days),
            Batch::Baselines(_) => None,
        };
        Self {
            batch,
            days: days.into_iter().flat_map(|days| days.each()).collect(),
            reports: Vec::new(),
            has_begun: false,
            cursor: Cursor::default(),
            weeks: Cursor::default(),
            detail: Pager::default(),
        }
    }

    fn report_of(&self, index: usize) -> Option<&LoadReport> {
        match self.days.get(index) {
            Some(day) => self.reports.iter().find(|report| report.day == Some(*day)),
            None => self.reports.get(index),
        }
    }

    fn selected(&self) -> usize {
        self.cursor.index().unwrap_or(0)
    }

    fn question(&self, environment: &Environment) -> Dialog {
        let (title, line, table) = match &self.batch {
            Batch::Days(request) => (
                format!(
                    "Load {} into {}?",
                    plural(self.days.len(), "day"),
                    request.table
                ),
                "Each day is a load of its own, and is published without a further question. Text \
                 that is too long is treated as the form says. A day that is refused changes \
                 nothing."
                    .into(),
                request.table.clone(),
            ),
            Batch::Baselines(until) => (
                "Record these files as loaded?".into(),
                format!(
                    "No load will then read the files up to {until}. No row is changed, and \
                     each can be undone."
                ),
                TableRef {
                    schema: None,
                    name: "all".into(),
                },
            ),
        };
        Dialog::confirm_write(
            DialogTopic::Publish,
            &title,
            vec![line],
            &table,
            environment,
        )
    }

    fn draw_calendar(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let inner = panel(frame, area, "Day by day", true, theme);
        let mut wrapped = WrappedText::new(inner.width);
        let width = (wrapped.width().saturating_sub(ROW_LABEL) / WEEK).clamp(3, 12);
        let headings = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
            .map(|day| format!(" {day:0$}", width - 1))
            .concat();
        wrapped.line(vec![Span::styled(
            " ".repeat(ROW_LABEL) + &headings,
            theme.faint,
        )]);
        let blanks = self.days[0].weekday().to_monday_zero_offset() as usize;
        self.weeks.select((blanks + self.selected()) / WEEK);
        for week in self.weeks.window(
            (blanks + self.days.len()).div_ceil(WEEK),
            usize::from(inner.height).saturating_sub(1),
        ) {
            let first = self.days[(week * WEEK).saturating_sub(blanks)];
            let mut spans = vec![Span::styled(
                format!(" {:1$}", first.strftime("%b %d").to_string(), ROW_LABEL - 1),
                theme.faint,
            )];
            for place in week * WEEK..(week + 1) * WEEK {
                let index = place
                    .checked_sub(blanks)
                    .filter(|index| *index < self.days.len());
                let report = index.and_then(|index| self.report_of(index));
                let (mark, style) = index.map(|_| look(report, theme)).unwrap_or_default();
                let rows = report
                    .filter(|report| report.outcome == Outcome::Committed && width > 7)
                    .map(|report| rough(report.rows.loaded));
                spans.push(Span::styled(
                    if index == Some(self.selected()) {
                        "▶"
                    } else {
                        " "
                    },
                    theme.strong,
                ));
                spans.push(Span::styled(
                    format!(
                        "{:1$}",
                        format!("{mark} {}", rows.unwrap_or_default()),
                        width - 1
                    ),
                    style,
                ));
            }
            wrapped.line(spans);
        }
        wrapped.draw(frame, inner);
        footnote(
            frame,
            area,
            "✓ rows loaded  – nothing new  ✗ not loaded  ○ not run",
            theme,
        );
    }
}

impl Screen for BatchRun {
    fn open(&mut self) -> Option<Request> {
        self.days
            .is_empty()
            .then(|| Request::Batch(self.batch.clone(), RunMode::DryRun))
    }

    /// Only a key runs it again.
    fn refresh(&mut self) -> Option<Request> {
        None
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::Load(report) = answer else {
            return None;
        };
        let has_failed = self.reports.iter().any(|report| report.error.is_some());
        if !self.cursor.has_moved && !has_failed {
            self.cursor.select(
                self.days
                    .iter()
                    .position(|day| Some(*day) == report.day)
                    .unwrap_or(0),
            );
        }
        self.reports.push(*report);
        self.has_begun.then_some(ScreenCommand::Changed)
    }

    fn offers(&self) -> Vec<Action> {
        let has_failed = self
            .report_of(self.selected())
            .is_some_and(|report| report.error.is_some());
        let first = if !self.has_begun {
            Some(Action::Publish)
        } else {
            (has_failed && !self.days.is_empty()).then_some(Action::TakeUp)
        };
        first.into_iter().chain([Action::Back]).collect()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::TakeUp).then_some("Load this day step by step")
    }

    fn act(&mut self, action: Action, environment: &Environment) -> Option<ScreenCommand> {
        match (action, &self.batch) {
            (Action::Back, _) => return Some(ScreenCommand::Close),
            (Action::Publish, _) => return Some(ScreenCommand::Ask(self.question(environment))),
            (Action::TakeUp, Batch::Days(request)) => {
                return LoadForm::of(request.for_day(*self.days.get(self.selected())?))
                    .run()
                    .map(ScreenCommand::Push);
            }
            (Action::Move(motion), Batch::Days(_)) => {
                let selected = self
                    .selected()
                    .saturating_add_signed(motion.in_grid(WEEK as isize));
                self.cursor
                    .select(selected.min(self.days.len().saturating_sub(1)));
                self.cursor.has_moved = true;
                self.detail.scroll(Motion::Top);
            }
            _ => {}
        }
        None
    }

    fn reply(&mut self, _: DialogTopic, _: &str, _: &Environment) -> Option<ScreenCommand> {
        self.has_begun = true;
        self.reports.clear();
        Some(ScreenCommand::Run(Request::Batch(
            self.batch.clone(),
            RunMode::Unattended,
        )))
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        Vec::from_iter(self.days.is_empty().then_some(Pane::List(&mut self.cursor)))
    }

    fn heading(&self) -> (String, String) {
        let with = |outcome: Outcome| {
            self.reports
                .iter()
                .filter(|report| report.outcome == outcome)
                .count()
        };
        let failed = self
            .reports
            .iter()
            .filter(|report| report.error.is_some())
            .count();
        let summary = if self.has_begun {
            format!("{} committed, {} not", with(Outcome::Committed), failed)
        } else {
            "nothing is written yet".into()
        };
        match &self.batch {
            Batch::Days(request) => (
                format!("{} · {}", request.table, plural(self.days.len(), "day")),
                summary,
            ),
            Batch::Baselines(until) => (format!("Every table · baseline until {until}"), summary),
        }
    }

    fn is_blank(&self) -> bool {
        self.days.is_empty() && self.reports.is_empty()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let lines = if self.days.is_empty() {
            self.reports.len()
        } else {
            self.days.len() / WEEK + 2
        };
        let height = (lines + 3).min(usize::from(area.height * 3 / 5)) as u16;
        let [top, bottom] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        if self.days.is_empty() {
            let columns = [
                Column::Text(""),
                Column::Name("table"),
                Column::Number("files", 5),
                Column::Text("outcome"),
            ];
            let list = List {
                title: "Baselines",
                columns: &columns,
                length: lines,
                empty: "",
            };
            list.draw(frame, top, &mut self.cursor, draw_context, |index| {
                let report = &self.reports[index];
                let (mark, style) = look(Some(report), theme);
                Row::styled(
                    vec![
                        mark.into(),
                        report.table.clone(),
                        count(report.files),
                        report.outcome.label().into(),
                    ],
                    if report.error.is_some() {
                        style
                    } else {
                        Style::new()
                    },
                )
            });
        } else {
            self.draw_calendar(frame, top, theme);
        }
        let mut wrapped = WrappedText::new(bottom.width.saturating_sub(2));
        out_of_order(&self.reports)
            .iter()
            .for_each(|warning| wrapped.marked("!", warning, theme.warning));
        match self.report_of(self.selected()) {
            Some(report) => {
                let (mark, style) = look(Some(report), theme);
                wrapped.marked(mark, &report.conclusion(), style);
                report
                    .findings
                    .iter()
                    .for_each(|finding| wrapped.finding(finding, draw_context));
                report
                    .error
                    .iter()
                    .filter(|_| report.outcome != Outcome::Refused)
                    .for_each(|error| wrapped.error(error, draw_context));
            }
            None => wrapped.text("It has not been run.", theme.faint),
        }
        let title = self
            .days
            .get(self.selected())
            .map(ToString::to_string)
            .unwrap_or_default();
        self.detail.draw(frame, bottom, &title, wrapped, theme);
    }
}
