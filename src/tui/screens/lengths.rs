//! A source's text lengths against a table's limits: the columns, one's histogram, its longest
//! values.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::load_form::LoadForm;
use crate::model::choice::Choice;
use crate::model::lengths::Unit;
use crate::model::source::location::Location;
use crate::model::text::{count, fit, fit_end, plural};
use crate::ops::profile::{ColumnProfile, CompareWith, Profile, ProfileRequest, TextLengths};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::{Dialog, Pairs};
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::theme::Theme;
use crate::tui::widgets::{
    Column, Cursor, List, Pane, Row, WrappedText, cut_value, histogram, panel,
};

/// The screen of a source's text lengths.
pub struct LengthChart {
    source: Location,
    against: CompareWith,
    profile: Option<Box<Profile>>,
    /// The table's own, until the operator chooses.
    unit: Option<Unit>,
    /// Until the operator moves it, it follows the worst column.
    cursor: Cursor,
}

fn text_columns(profile: &Profile) -> Vec<(&ColumnProfile, &TextLengths)> {
    profile
        .columns
        .iter()
        .filter_map(|column| Some((column, column.text.as_ref()?)))
        .collect()
}

impl LengthChart {
    pub fn new(source: Location, against: CompareWith) -> Self {
        Self {
            source,
            against,
            profile: None,
            unit: None,
            cursor: Cursor::default(),
        }
    }

    fn unit(&self) -> Unit {
        self.unit
            .or(self.profile.as_ref().map(|profile| profile.unit()))
            .unwrap_or(Unit::Bytes)
    }
}

impl Screen for LengthChart {
    fn open(&mut self) -> Option<Request> {
        self.profile = None;
        Some(Request::Profile(ProfileRequest {
            source: self.source.to_string(),
            against: self.against.clone(),
            sample: None,
            exclusions: Vec::new(),
        }))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::Profile(profile) = answer else {
            return None;
        };
        if !self.cursor.has_moved {
            let columns = text_columns(&profile);
            let unit = profile.unit();
            let worst = (0..columns.len()).max_by_key(|&index| {
                (columns[index].0.over(unit), columns[index].1.by(unit).max())
            });
            self.cursor.select(worst.unwrap_or(0));
        }
        self.profile = Some(profile);
        None
    }

    fn offers(&self) -> Vec<Action> {
        match self.profile {
            Some(_) => vec![
                Action::Load,
                Action::Unit,
                Action::ChooseTable,
                Action::Detail,
                Action::Back,
                Action::Copy,
                Action::Refresh,
            ],
            None => vec![Action::Back, Action::ChooseTable, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => return Some(ScreenCommand::Close),
            Action::Unit => self.unit = Some(self.unit().other()),
            Action::ChooseTable => return Some(ScreenCommand::Ask(Dialog::table())),

            Action::Copy => return Some(ScreenCommand::Copy(self.source.to_string())),
            Action::Load => {
                let table = self
                    .profile
                    .as_ref()?
                    .limits
                    .as_ref()
                    .and_then(|limits| limits.table.parse().ok());
                return Some(LoadForm::new(table, Some(self.source.clone())).show());
            }

            _ => {}
        }
        None
    }

    fn reply(&mut self, _: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        self.against = CompareWith::Table(text.parse().ok()?);
        self.open().map(ScreenCommand::Run)
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn detail(&self) -> Option<Pairs> {
        let profile = self.profile.as_ref()?;
        let (column, text) = *self.cursor.pick(&text_columns(profile))?;
        let whole = text.by(self.unit()).longest.values().iter().map(|value| {
            let (kept, lost) = self
                .unit()
                .split(&value.text, column.limit.unwrap_or(u32::MAX));
            (
                count(value.length),
                format!(
                    "{}\n{kept}{}{lost}",
                    profile.names.position(value.position),
                    if lost.is_empty() { "" } else { "┃" }
                ),
            )
        });
        Some(whole.collect())
    }

    fn heading(&self) -> (String, String) {
        let summary = self.profile.as_ref().map(|profile| {
            format!(
                "{}{}  {}{}",
                if profile.malformed.count > 0 {
                    format!("{} malformed  ", count(profile.malformed.count))
                } else {
                    String::new()
                },
                plural(profile.files, "file"),
                plural(profile.rows, "row"),
                if profile.complete { "" } else { " so far" }
            )
        });
        (self.source.to_string(), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.profile.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let unit = self.unit();
        let theme = draw_context.theme;
        let Some(profile) = &self.profile else { return };
        let columns = text_columns(profile);
        let [top, bottom] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((area.height * 2 / 5).min(12)),
        ])
        .areas(area);
        let [left, right] = Layout::horizontal([
            Constraint::Length((area.width / 2).min(56)),
            Constraint::Fill(1),
        ])
        .areas(top);

        let title = profile.limits.as_ref().map_or(
            format!(
                "Columns · {} chooses a table",
                draw_context.keys.key(Action::ChooseTable)
            ),
            |limits| format!("Columns → {}", limits.table),
        );
        let list = List {
            title: &title,
            columns: &[
                Column::Text("column"),
                Column::Number("longest", 0),
                Column::Number("limit", 0),
                Column::Number("over", 0),
            ],
            length: columns.len(),
            empty: "There is no text column.",
        };
        list.draw(frame, left, &mut self.cursor, draw_context, |index| {
            let (column, text) = columns[index];
            let over = columns[index].0.over(unit);
            let cells = vec![
                column.name.clone(),
                count(text.by(unit).max()),
                column.limit.map(count).unwrap_or_default(),
                if over > 0 { count(over) } else { String::new() },
            ];
            if over > 0 {
                Row::styled(cells, theme.danger)
            } else {
                Row::plain(cells)
            }
        });
        let Some(&(column, text)) = self.cursor.pick(&columns) else {
            return;
        };

        let extent = if profile.complete {
            "all rows"
        } else {
            "PARTIAL"
        };
        let name = fit(&column.name, usize::from(right.width).saturating_sub(24));
        let inner = panel(
            frame,
            right,
            &format!("{name} · {} · {extent}", unit.word()),
            false,
            theme,
        );
        histogram(text.by(unit), column.limit, inner, theme).draw(frame, inner);
        draw_longest(frame, bottom, profile, column, unit, theme);
    }
}

/// One column's longest values, each with the part that the limit would cut off.
fn draw_longest(
    frame: &mut Frame,
    area: Rect,
    profile: &Profile,
    column: &ColumnProfile,
    unit: Unit,
    theme: &Theme,
) {
    let Some(text) = &column.text else { return };
    let counts_otherwise = profile
        .limits
        .as_ref()
        .filter(|limits| limits.unit != unit && column.limit.is_some());
    let title = match (text.not_utf8, counts_otherwise) {
        (0, None) => "Longest values".into(),
        (0, Some(limits)) => format!(
            "Longest values · the table itself counts {}s",
            limits.unit.noun()
        ),
        (invalid, _) => format!("Longest values · {} not UTF-8", plural(invalid, "value")),
    };
    let inner = panel(frame, area, &title, false, theme);
    let mut lines = WrappedText::new(inner.width);
    let values = text.by(unit).longest.values();
    let positions: Vec<String> = values
        .iter()
        .map(|value| {
            let position = profile.names.position(value.position);
            fit_end(&position.replace(".parquet", ""), lines.width() * 2 / 7)
        })
        .collect();
    let length_width = count(text.by(unit).max()).len();
    let position_width = positions.iter().map(|it| it.width()).max().unwrap_or(0);
    let value_width = lines
        .width()
        .saturating_sub(length_width + position_width + 6);
    for (value, position) in values.iter().zip(positions) {
        let (kept, lost) = unit.split(&value.text, column.limit.unwrap_or(u32::MAX));
        let length_style = if lost.is_empty() {
            theme.strong
        } else {
            theme.danger
        };
        let padding = " ".repeat(position_width - position.width());
        let mut spans = vec![
            Span::styled(
                format!(" {:>length_width$}  ", count(value.length)),
                length_style,
            ),
            Span::styled(format!("{position}{padding}  "), theme.faint),
        ];
        spans.extend(cut_value(kept, lost, value_width, theme));
        lines.line(spans);
    }
    lines.draw(frame, inner);
}
