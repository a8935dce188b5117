//! A source's values, column by column: numbers and times as histograms, text by its commonest.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::WIDE;
use super::found_rows::FoundRows;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{percent, plural};
use crate::ops::explore::describe;
use crate::ops::explore::rows::Condition;
use crate::ops::explore::values::{self, ColumnSummary, Family, Side};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Bar, Column, Cursor, Histogram, List, Pane, Row};

/// The screen of a source's values.
pub struct ValueChart {
    files: FileSelection,
    side: Option<Box<Side>>,
    cursor: Cursor,
    histogram: Histogram,
}

/// Returns what the bars show. A few numbers are shown one by one, as text is.
pub fn fill(histogram: &mut Histogram, column: &ColumnSummary, area: Rect) -> &'static str {
    let room = Histogram::room(area, false);
    let path = Condition::spelled_path(&column.name);
    let mut ranked = column.frequencies.ranked();
    let has_all = column.frequencies.is_exact() && ranked.len() <= room;
    let is_ordered = matches!(column.family(), Family::Number | Family::Time);
    if is_ordered && !has_all {
        let bars = column.bars(room);
        let is_one_day = bars
            .first()
            .zip(bars.last())
            .is_some_and(|(first, last)| last.to - first.from <= 2.0 * 86_400_000.0);
        let bar = |bar: &values::Bar| {
            let [from, to] = [bar.from, bar.to].map(|edge| column.edge(edge));
            let label = match from.split_once('T') {
                Some((day, time)) if is_one_day => format!(
                    "{} {}",
                    day.get(5..).unwrap_or(day),
                    time.trim_end_matches('Z')
                ),
                Some((day, time)) => format!("{day} {}", time.get(..5).unwrap_or(time)),
                None => from.clone(),
            };
            Bar {
                label,
                count: bar.count,
                condition: format!("{path} >= {from} and {path} < {to}"),
            }
        };
        histogram.bars = bars.iter().map(bar).collect();
        return "from each value on";
    }
    if is_ordered {
        ranked.sort_by(|(a, _), (b, _)| a.measure().total_cmp(&b.measure()));
    }
    let bar = |(value, count): (&values::Scalar, u64)| {
        let label = value.text();
        let condition = match label.strip_suffix('…') {
            Some(start) => format!("{path} contains '{}'", start.replace('\'', "''")),
            None => format!("{path} = '{}'", label.replace('\'', "''")),
        };
        Bar {
            label,
            count,
            condition,
        }
    };
    histogram.bars = ranked.into_iter().take(room).map(bar).collect();
    if has_all {
        "every value"
    } else if column.frequencies.is_exact() {
        "commonest"
    } else {
        "commonest, at least"
    }
}

pub fn when_empty(column: &ColumnSummary) -> &'static str {
    if column.present() == 0 {
        "Every value is NULL."
    } else {
        "No value is common."
    }
}

impl ValueChart {
    pub fn new(files: FileSelection) -> Self {
        Self {
            files,
            side: None,
            cursor: Cursor::default(),
            histogram: Histogram::default(),
        }
    }
}

impl Screen for ValueChart {
    fn open(&mut self) -> Option<Request> {
        self.side = None;
        Some(Request::Values(self.files.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::Values(side) = answer else {
            return None;
        };
        let caveats = values::caveats(&self.side.insert(side).summary);
        (!caveats.is_empty()).then(|| ScreenCommand::Say(caveats.join("; ")))
    }

    fn offers(&self) -> Vec<Action> {
        let rows =
            (!self.histogram.bars.is_empty() && self.side.is_some()).then_some(Action::BarRows);
        rows.into_iter()
            .chain([Action::Back, Action::Refresh])
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => Some(ScreenCommand::Close),
            Action::BarRows => Some(ScreenCommand::Push(Box::new(FoundRows::new(
                self.files.clone(),
                self.histogram.open(&mut self.cursor)?,
            )))),
            _ => None,
        }
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![
            Pane::List(&mut self.cursor),
            Pane::List(&mut self.histogram.cursor),
        ]
    }

    fn heading(&self) -> (String, String) {
        let summary = self.side.as_ref().map(|side| {
            format!(
                "{}  {}",
                plural(side.files, "file"),
                plural(side.summary.rows, "row")
            )
        });
        (describe(&self.files), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.side.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(Side { summary, .. }) = self.side.as_deref() else {
            return;
        };
        let [list, bars] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(area)
        } else {
            let height = (summary.columns.len() + 3).min(usize::from(area.height * 9 / 20));
            Layout::vertical([Constraint::Length(height as u16), Constraint::Fill(1)]).areas(area)
        };
        let columns = [
            Column::Name("column"),
            Column::Number("distinct", 0),
            Column::Number("NULL", 0),
            Column::Text("lowest"),
            Column::Text("highest"),
        ];
        let rows = List {
            title: "Values",
            columns: &columns,
            length: summary.columns.len(),
            empty: "There are no columns.",
        };
        rows.draw(frame, list, &mut self.cursor, draw_context, |index| {
            let column = &summary.columns[index];
            let nulls = column.nulls(summary.rows);
            let [lowest, highest] = values::ends(column);
            let share = nulls
                .map(|nulls| percent(nulls, summary.rows))
                .unwrap_or_default();
            Row::plain(vec![
                column.name.clone(),
                values::distinct(column),
                share,
                lowest,
                highest,
            ])
            .ranked(1, Some(column.distinct()))
            .ranked(2, nulls)
        });
        let Some(column) = self.cursor.pick(&summary.columns) else {
            return;
        };
        let shown = fill(&mut self.histogram, column, bars);
        let title = format!("{} · {shown} · {}", column.name, column.type_name());
        self.histogram
            .draw(frame, bars, &title, when_empty(column), draw_context.theme);
    }
}
