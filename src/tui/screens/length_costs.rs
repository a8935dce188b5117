//! The lower half of the lengths screen: what each choice costs, and the longest values.

use std::collections::BTreeMap;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::model::choice::Choice;
use crate::model::lengths::{Lengths, LongValue, Unit};
use crate::model::load::mode::Overflow;
use crate::model::text::{count, fit, fit_end, percent, plural};
use crate::ops::profile::{ColumnCosts, ColumnProfile, Profile, TextLengths, choices};
use crate::tui::actions::{Action, Motion};
use crate::tui::dialog::Pairs;
use crate::tui::screen::DrawContext;
use crate::tui::theme::Theme;
use crate::tui::widgets::{WrappedText, cut_value, panel};

const LABEL_WIDTH: usize = 8;

/// The selected column, as it is being looked at.
pub struct Selected<'a> {
    pub profile: &'a Profile,
    pub column: &'a ColumnProfile,
    pub text: &'a TextLengths,
    pub unit: Unit,
    /// The one being tried, or else its own.
    pub limit: Option<u32>,
    pub policy: Option<Overflow>,
}

impl Selected<'_> {
    pub fn lengths(&self) -> &Lengths {
        self.text.by(self.unit)
    }

    fn costs(&self) -> Option<&ColumnCosts> {
        self.profile.costs_of(&self.column.name, self.unit)
    }

    /// Until the values have been compared, they may repeat and have no counts.
    fn longest(&self) -> Vec<(&LongValue, u64)> {
        match self.costs() {
            Some(costs) => costs
                .longest
                .iter()
                .map(|(value, times)| (value, *times))
                .collect(),
            None => self
                .lengths()
                .longest
                .values()
                .iter()
                .map(|value| (value, 1))
                .collect(),
        }
    }

    pub fn longest_in_full(&self) -> Pairs {
        let whole = self.longest().into_iter().map(|(value, times)| {
            let (kept, lost) = self.unit.split(&value.text, self.limit.unwrap_or(u32::MAX));
            let cut = if lost.is_empty() { "" } else { "┃" };
            let position = self.profile.names.position(value.position);
            let repeats = if times > 1 {
                format!(", {}", plural(times, "time"))
            } else {
                String::new()
            };
            (
                count(value.length),
                format!("{position}{repeats}\n{kept}{cut}{lost}"),
            )
        });
        whole.collect()
    }

    pub fn title(&self, draw_context: &DrawContext) -> String {
        let key = |motion: Motion| draw_context.keys.key(Action::Move(motion));
        let nulls = self.profile.rows.saturating_sub(self.column.present);
        let limit = match self.limit {
            Some(limit) if self.limit != self.column.limit => {
                format!("If the limit were {}", count(limit))
            }
            Some(limit) => format!("At the limit of {}", count(limit)),
            None => "No limit".into(),
        };
        let policy = self
            .policy
            .map(|policy| format!(" · policy: {}", policy.word()));
        format!(
            "{limit}{} · {} {} try another · {} NULL ({})",
            policy.unwrap_or_default(),
            key(Motion::Left),
            key(Motion::Right),
            count(nulls),
            percent(nulls, self.profile.rows)
        )
    }

    /// The rows that other columns would lose anyway, and those that only this one would.
    fn rejected(&self, limit: u32) -> Option<(u64, u64)> {
        let alone = &self.costs()?.alone;
        let by_others = self
            .profile
            .rows_over_limit()
            .saturating_sub(self.column.limit.map_or(0, |own| alone.over(own)));
        Some((by_others + alone.over(limit), self.profile.rows))
    }

    /// Each folder in order, and whether it has a value over `limit`.
    fn partitions(&self, limit: u32) -> BTreeMap<&str, bool> {
        let mut folders = BTreeMap::new();
        for (&file, &longest) in self.costs().iter().flat_map(|costs| &costs.longest_by_file) {
            let folder = self
                .profile
                .names
                .object(file)
                .rsplit_once('/')
                .unwrap_or_default()
                .0;
            *folders.entry(folder).or_default() |= longest > limit.into();
        }
        folders
    }
}

/// A cell for each partition, or for each few, and the first that overflows.
fn partition_strip(wrapped: &mut WrappedText, selected: &Selected, limit: u32, theme: &Theme) {
    let partitions: Vec<(&str, bool)> = selected.partitions(limit).into_iter().collect();
    let Some((first, _)) = partitions
        .iter()
        .find(|(_, is_over)| *is_over)
        .filter(|_| partitions.len() > 1)
    else {
        return;
    };
    let chunks = partitions.chunks(partitions.len().div_ceil((wrapped.width() / 3).max(1)));
    let cells = chunks.map(|chunk| {
        if chunk.iter().any(|(_, is_over)| *is_over) {
            Span::styled("█", theme.danger)
        } else {
            Span::styled("▁", theme.good)
        }
    });
    let mut spans = vec![Span::styled(
        format!(" {:LABEL_WIDTH$}", "since"),
        theme.accent,
    )];
    spans.extend(cells);
    let room = wrapped
        .width()
        .saturating_sub(spans.len() + LABEL_WIDTH + 18);
    spans.push(Span::raw(format!(
        " first over in {}",
        fit_end(first, room)
    )));
    wrapped.line(spans);
}

pub fn costs(selected: &Selected, width: u16, draw_context: &DrawContext) -> WrappedText {
    let theme = draw_context.theme;
    let mut wrapped = WrappedText::new(width);
    let limit = selected.limit.unwrap_or(u32::MAX);
    let collisions = selected.costs().map(|costs| {
        let own = costs
            .collisions
            .filter(|_| selected.limit == selected.column.limit);
        own.unwrap_or(costs.curve.at(limit))
    });
    let lines = choices::describe(
        selected.lengths(),
        limit,
        selected.unit,
        collisions,
        selected.rejected(limit),
    );
    for (choice, mut cost) in lines {
        if choice == "widen" && draw_context.offers.contains(&Action::AlterScript) {
            cost += &format!(
                "; {} copies the ALTER",
                draw_context.keys.key(Action::AlterScript)
            );
        }
        wrapped.beside(choice, LABEL_WIDTH, &cost, theme.accent);
    }
    partition_strip(&mut wrapped, selected, limit, theme);
    wrapped
}

/// Each with the part that the limit would cut off.
pub fn draw_longest(frame: &mut Frame, area: Rect, selected: &Selected, theme: &Theme) {
    let Selected {
        profile,
        column,
        text,
        unit,
        ..
    } = *selected;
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
    let values = selected.longest();
    let origin = |(value, times): &(&LongValue, u64)| {
        let position = profile
            .names
            .position(value.position)
            .replace(".parquet", "");
        let repeats = if *times > 1 {
            format!("×{} ", count(times))
        } else {
            String::new()
        };
        fit(&repeats, 12) + &fit_end(&position, lines.width() * 2 / 7)
    };
    let origins: Vec<String> = values.iter().map(origin).collect();
    let length_width = count(selected.lengths().max()).len();
    let origin_width = origins.iter().map(|it| it.width()).max().unwrap_or(0);
    let value_width = lines
        .width()
        .saturating_sub(length_width + origin_width + 6);
    for ((value, _), origin) in values.into_iter().zip(origins) {
        let (kept, lost) = unit.split(&value.text, selected.limit.unwrap_or(u32::MAX));
        let length_style = if lost.is_empty() {
            theme.strong
        } else {
            theme.danger
        };
        let padding = " ".repeat(origin_width - origin.width());
        let mut spans = vec![
            Span::styled(
                format!(" {:>length_width$}  ", count(value.length)),
                length_style,
            ),
            Span::styled(format!("{origin}{padding}  "), theme.faint),
        ];
        spans.extend(cut_value(kept, lost, value_width, theme));
        lines.line(spans);
    }
    lines.draw(frame, inner);
}
