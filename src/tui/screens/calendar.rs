//! A table's rows as a calendar of days or a heat map of hours, in which odd periods stand out.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::gaps::ask_window;
use super::load_run::LoadRun;
use super::period_files::PeriodFiles;
use crate::model::checks::periods::{Interval, NamedPeriods, Period, PeriodNumber, Volume};
use crate::model::checks::window::Window;
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Days;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{age, plural, rough};
use crate::ops::check::calendar::{Calendar, CalendarRequest};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::theme::Theme;
use crate::tui::widgets::{Cursor, WrappedText, footnote, panel};

/// Leaves three cells for each hour at 80 columns.
const ROW_LABEL: usize = 6;
const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// The screen of a table's rows by day or hour.
pub struct Completeness {
    table: TableRef,
    every: Option<Interval>,
    window: String,
    calendar: Option<Box<Calendar>>,
    selected: usize,
    rows: Cursor,
    /// Between its two questions in a protected environment, the reason for accepting.
    reason: Option<String>,
    /// The period to stay on once the calendar has been counted again.
    ruled: Option<PeriodNumber>,
}

fn look_of(fullness: Volume, theme: &Theme) -> (&'static str, Style) {
    match fullness {
        Volume::Missing => ("✗", theme.danger.bold()),
        Volume::Short => ("▼", theme.warning.bold()),
        Volume::Doubled => ("▲", theme.warning.bold()),
        Volume::Accepted => ("·", theme.faint),
        Volume::Usual => (" ", theme.good),
    }
}

/// A period's column: its hour, or its weekday from Monday. 1970 began on a Thursday.
fn column_of(every: Interval, period: PeriodNumber) -> i64 {
    (period + if every == Interval::Day { 3 } else { 0 }).rem_euclid(every.cycle())
}

impl Completeness {
    pub fn new(table: TableRef) -> Self {
        Self {
            table,
            every: None,
            window: String::new(),
            calendar: None,
            selected: 0,
            rows: Cursor::default(),
            reason: None,
            ruled: None,
        }
    }

    fn periods(&self) -> &[Period] {
        self.calendar
            .as_ref()
            .map_or(&[], |calendar| &calendar.periods)
    }

    fn request(&self) -> CalendarRequest {
        let window = Window::parse(&self.window, Timestamp::now()).unwrap_or_default();
        CalendarRequest {
            every: self.every,
            window,
            up_to_now: true,
        }
    }

    fn selected_period(&self) -> Option<NamedPeriods> {
        Some(NamedPeriods::one(
            self.calendar.as_ref()?.granularity.every,
            self.periods().get(self.selected)?.number,
        ))
    }

    fn rule(&mut self) -> Option<ScreenCommand> {
        let period = self.selected_period()?;
        self.ruled = Some(self.periods()[self.selected].number);
        Some(ScreenCommand::Run(Request::RulePeriod {
            table: self.table.clone(),
            calendar: self.request(),
            period,
            reason: self.reason.take(),
        }))
    }

    fn confirm(
        &self,
        title: &str,
        consequence: &str,
        environment: &Environment,
    ) -> Option<ScreenCommand> {
        let lines = vec![format!("{} {consequence}", self.selected_period()?)];
        Some(ScreenCommand::Ask(Dialog::confirm_write(
            DialogTopic::GapDecision,
            title,
            lines,
            &self.table,
            environment,
        )))
    }

    fn cell(period: &Period, most: u64, width: usize, theme: &Theme) -> (String, Style) {
        let (mark, style) = look_of(period.fullness(), theme);
        let text = match period.fullness() {
            _ if width > 6 => format!("{mark}{:>5}", rough(period.rows)),
            Volume::Usual => {
                ["░", "▒", "▓", "█"][(period.rows * 4 / (most + 1)) as usize].repeat(width - 1)
            }
            _ => mark.repeat(width - 1),
        };
        (text, style)
    }

    fn draw_grid(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let Some(calendar) = &self.calendar else {
            return;
        };
        let every = calendar.granularity.every;
        let periods = &calendar.periods;
        let inner = panel(frame, area, &calendar.summary(), true, theme);
        let Some(first) = periods.first() else { return };
        let mut wrapped = WrappedText::new(inner.width);
        let cycle = every.cycle();
        let width = ((wrapped.width() - ROW_LABEL) / cycle as usize)
            .clamp(2, if every == Interval::Day { 12 } else { 7 });
        let heading = |column: i64| match every {
            Interval::Day => format!("{:>7}", WEEKDAYS[column as usize]),
            Interval::Hour if width > 6 => format!("{column:>7}"),
            Interval::Hour if width > 2 || column % 3 == 0 => format!(" {column}"),
            Interval::Hour => String::new(),
        };
        let mut headings = " ".repeat(ROW_LABEL);
        for column in 0..cycle {
            headings = format!(
                "{headings:0$}{1}",
                ROW_LABEL + column as usize * width,
                heading(column)
            );
        }
        wrapped.line(vec![Span::styled(headings, theme.faint)]);

        let origin = first.number - column_of(every, first.number);
        let row_of = |index: usize| ((periods[index].number - origin) / cycle) as usize;
        let most = periods
            .iter()
            .filter(|period| period.anomalies.is_empty())
            .map(|period| period.rows)
            .max();
        let rows = row_of(periods.len() - 1) + 1;
        self.rows.select(row_of(self.selected));
        let shown = self
            .rows
            .window(rows, usize::from(inner.height).saturating_sub(1));
        for start in shown.iter().map(|&row| origin + row as i64 * cycle) {
            let mut spans = vec![Span::styled(
                calendar
                    .granularity
                    .local_start(start)
                    .strftime("%b %d")
                    .to_string(),
                theme.faint,
            )];
            for number in start..start + cycle {
                let index = usize::try_from(number - first.number)
                    .ok()
                    .filter(|&index| index < periods.len());
                let (text, style) = index
                    .map(|index| Self::cell(&periods[index], most.unwrap_or(0), width, theme))
                    .unwrap_or_default();
                let selected = index == Some(self.selected);
                let padding = " ".repeat(width - 1 - text.chars().count());
                let style = if selected && width > 6 {
                    style.patch(theme.selected)
                } else {
                    style
                };
                spans.extend([
                    Span::styled(if selected { "▶" } else { " " }, theme.strong),
                    Span::styled(text, style),
                    padding.into(),
                ]);
            }
            wrapped.line(spans);
        }
        wrapped.draw(frame, inner);
        let more = if shown.len() < rows {
            " · ↓ ↑ more"
        } else {
            ""
        };
        footnote(
            frame,
            area,
            &format!("✗ missing  ▼ short  ▲ doubled{more}"),
            theme,
        );
    }
}

impl Screen for Completeness {
    fn open(&mut self) -> Option<Request> {
        self.calendar = None;
        Some(Request::Calendar(self.table.clone(), self.request()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::Calendar(calendar) = answer else {
            return None;
        };
        let latest_odd = calendar
            .periods
            .iter()
            .rposition(|period| !period.anomalies.is_empty());
        let ruled = self.ruled.take().and_then(|ruled| {
            calendar
                .periods
                .iter()
                .position(|period| period.number == ruled)
        });
        self.selected = ruled
            .or(latest_odd)
            .unwrap_or(calendar.periods.len().saturating_sub(1));
        self.calendar = Some(calendar);
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_period: &[Action] = if self.periods().is_empty() {
            &[]
        } else {
            &[Action::Files, Action::Diff, Action::NextOdd]
        };
        let decision: &[Action] = match self.periods().get(self.selected) {
            Some(period) if period.accepted.is_some() => &[Action::Reopen],
            Some(period) if period.lacks_rows() => &[Action::AcceptEmpty],
            _ => &[],
        };
        [
            for_period,
            decision,
            &[
                Action::Every,
                Action::Window,
                Action::Back,
                Action::Copy,
                Action::Refresh,
            ],
        ]
        .concat()
    }

    fn act(&mut self, action: Action, environment: &Environment) -> Option<ScreenCommand> {
        let every = self
            .calendar
            .as_ref()
            .map(|calendar| calendar.granularity.every)
            .or(self.every)
            .unwrap_or(Interval::Day);
        let count = self.periods().len();
        let cycle = every.cycle() as isize;
        match action {
            Action::Back => return Some(ScreenCommand::Close),
            Action::Window => return Some(ask_window(&self.window)),
            Action::Every => {
                self.every = Some(if every == Interval::Day {
                    Interval::Hour
                } else {
                    Interval::Day
                });
                return self.open().map(ScreenCommand::Run);
            }
            Action::Files => {
                let number = self.periods().get(self.selected)?.number;
                let granularity = &self.calendar.as_ref()?.granularity;
                return Some(ScreenCommand::Push(Box::new(PeriodFiles::new(
                    self.table.clone(),
                    granularity,
                    number,
                ))));
            }
            Action::Diff => {
                let calendar = self.calendar.as_ref()?;
                let period = calendar
                    .granularity
                    .window(calendar.periods.get(self.selected)?.number);
                let days = Days::of(period).filter(|_| calendar.is_dated);
                return Some(LoadRun::comparing(
                    self.table.clone(),
                    FileSelection {
                        days,
                        ..FileSelection::default()
                    },
                ));
            }
            Action::AcceptEmpty => {
                let why = format!(
                    "Why may {} have no more rows? The ledger keeps your answer.",
                    self.selected_period()?
                );
                return Some(ScreenCommand::Ask(Dialog::text(
                    DialogTopic::Reason,
                    "Accept as empty",
                    &why,
                    "",
                )));
            }
            Action::Reopen => {
                self.reason = None;
                return self.confirm("Reopen?", "will alert again if it lacks rows.", environment);
            }
            Action::Copy => {
                let calendar = self.calendar.as_ref()?;
                let odd = calendar
                    .periods
                    .iter()
                    .flat_map(|period| calendar.describe(period));
                return Some(ScreenCommand::Copy(
                    [calendar.summary()]
                        .into_iter()
                        .chain(odd)
                        .map(|line| line + "\n")
                        .collect(),
                ));
            }
            Action::NextOdd => {
                let mut later = (1..=count).map(|step| (self.selected + step) % count);
                self.selected = later.find(|&index| !self.periods()[index].anomalies.is_empty())?;
            }
            Action::Move(motion) => {
                let step = motion.in_grid(cycle);
                self.selected = self
                    .selected
                    .saturating_add_signed(step)
                    .min(count.saturating_sub(1));
            }
            _ => {}
        }
        None
    }

    fn reply(
        &mut self,
        topic: DialogTopic,
        text: &str,
        environment: &Environment,
    ) -> Option<ScreenCommand> {
        match topic {
            DialogTopic::Reason => {
                self.reason = Some(
                    Some(text.trim())
                        .filter(|reason| !reason.is_empty())?
                        .to_owned(),
                );
                return if environment.protected {
                    self.confirm(
                        "Accept?",
                        "will no longer alert for lack of rows.",
                        environment,
                    )
                } else {
                    self.rule()
                };
            }
            DialogTopic::GapDecision => return self.rule(),
            _ => {}
        }
        if let Err(mistake) = Window::parse(text, Timestamp::now()) {
            return Some(ScreenCommand::Say(mistake.message));
        }
        self.window = text.trim().into();
        self.open().map(ScreenCommand::Run)
    }

    fn table(&self) -> Option<TableRef> {
        Some(self.table.clone())
    }

    fn heading(&self) -> (String, String) {
        let of = self.calendar.as_ref().map(|calendar| {
            let by = if calendar.by.is_empty() {
                String::new()
            } else {
                format!(" and {}", calendar.by.join(", "))
            };
            format!(" · rows by {}{by}", calendar.time)
        });
        let zone = self
            .calendar
            .as_ref()
            .and_then(|calendar| calendar.granularity.zone.iana_name());
        (
            format!("{}{}", self.table, of.unwrap_or_default()),
            zone.unwrap_or("UTC").into(),
        )
    }

    fn is_blank(&self) -> bool {
        self.calendar.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(calendar) = &self.calendar else {
            return;
        };
        let theme = draw_context.theme;
        let period = calendar.periods.get(self.selected);
        let mut wrapped = WrappedText::new(area.width - 2);
        if let Some(period) = period {
            for (sentence, odd) in calendar.describe(period).iter().zip(&period.anomalies) {
                let (mark, style) = look_of(odd.fullness, theme);
                wrapped.marked(mark, sentence, style);
            }
            if let Some(reason) = &period.accepted {
                wrapped.marked(
                    "·",
                    &format!("{}, accepted: {reason}", plural(period.rows, "row")),
                    theme.faint,
                );
            } else if period.anomalies.is_empty() {
                wrapped.marked(
                    "✓",
                    &format!("{}, as usual", plural(period.rows, "row")),
                    theme.good,
                );
            }
        }
        if calendar.newest.is_some() {
            wrapped.marked(
                " ",
                &format!(
                    "The table's newest row is {} old.",
                    age(calendar.newest, draw_context.now)
                ),
                theme.faint,
            );
        }
        let title = period
            .map(|period| calendar.granularity.label(period.number))
            .unwrap_or_default();
        let height = Constraint::Length((wrapped.height() + 2).clamp(5, (area.height / 2).max(5)));
        let [grid, detail] = Layout::vertical([Constraint::Fill(1), height]).areas(area);
        let inner = panel(frame, detail, &title, false, theme);
        wrapped.draw(frame, inner);
        self.draw_grid(frame, grid, theme);
    }
}
