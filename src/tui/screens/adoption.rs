//! The feeds that were found below a folder, each with the schema file that it would get.

use std::collections::BTreeSet;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::WIDE;
use crate::model::text::{count, plural, some_of};
use crate::ops::adopt::{Adoption, Left, Match};
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen that proposes schema files for existing tables.
pub struct FeedList {
    source: String,
    adoption: Option<Box<Adoption>>,
    /// The matches that a person has taken off the list.
    unwanted: BTreeSet<usize>,
    cursor: Cursor,
    detail: Pager,
}

/// The feeds without a match, each with its mark.
fn others(adoption: &Adoption) -> Vec<(&'static str, &Left)> {
    adoption
        .unmatched
        .iter()
        .map(|left| ("!", left))
        .chain(adoption.kept.iter().map(|left| ("·", left)))
        .collect()
}

impl FeedList {
    pub fn new(source: String) -> Self {
        Self {
            source,
            adoption: None,
            unwanted: BTreeSet::new(),
            cursor: Cursor::default(),
            detail: Pager::default(),
        }
    }

    fn wanted(&self) -> Vec<Match> {
        let matches = self
            .adoption
            .iter()
            .flat_map(|adoption| &adoption.matches)
            .enumerate();
        matches
            .filter(|(nth, _)| !self.unwanted.contains(nth))
            .map(|(_, found)| found.clone())
            .collect()
    }
}

impl Screen for FeedList {
    fn open(&mut self) -> Option<Request> {
        *self = Self::new(self.source.clone());
        Some(Request::FindFeeds(self.source.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Feeds(adoption) => self.adoption = Some(adoption),
            Answer::Adopted(files) => {
                let remark = format!(
                    "Wrote {}. Next, a baseline says which files are loaded.",
                    plural(files, "schema file")
                );
                return Some(ScreenCommand::All(vec![
                    ScreenCommand::Changed,
                    ScreenCommand::Close,
                    ScreenCommand::Say(remark),
                ]));
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let has_matches = self
            .adoption
            .as_ref()
            .is_some_and(|adoption| !adoption.matches.is_empty());
        let offers = [
            (Action::WriteFiles, !self.wanted().is_empty()),
            (Action::Mark, has_matches),
            (Action::Back, true),
            (Action::Refresh, true),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::Mark).then_some("Take this table off the list, or put it back")
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => return Some(ScreenCommand::Close),
            Action::Mark => {
                let index = self.cursor.index()?;
                if !self.unwanted.remove(&index) {
                    self.unwanted.insert(index);
                }
                self.cursor.go(Motion::Down);
            }
            Action::WriteFiles => {
                let wanted = self.wanted();
                let lines = vec![format!(
                    "For {}. No file is overwritten, and no table is touched.",
                    some_of(wanted.iter().map(|found| &found.table))
                )];
                return Some(ScreenCommand::Ask(Dialog::confirm(
                    DialogTopic::SchemaEdit,
                    &format!("Write {}?", plural(wanted.len(), "schema file")),
                    lines,
                )));
            }
            _ => {}
        }
        None
    }

    fn reply(&mut self, _: DialogTopic, _: &str, _: &Environment) -> Option<ScreenCommand> {
        Some(ScreenCommand::Run(Request::Adopt(self.wanted())))
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor), Pane::Text(&mut self.detail)]
    }

    fn heading(&self) -> (String, String) {
        let summary = self.adoption.as_ref().map(|it| {
            format!(
                "{} matched, {} not",
                count(it.matches.len()),
                count(it.unmatched.len())
            )
        });
        (self.source.clone(), summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.adoption.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(adoption) = self.adoption.as_deref() else {
            return;
        };
        let theme = draw_context.theme;
        let others = others(adoption);
        let length = adoption.matches.len() + others.len();
        let [top, bottom] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Fill(1); 2]).areas(area)
        } else {
            Layout::vertical([
                Constraint::Length((length + 3).min(usize::from(area.height / 2)) as u16),
                Constraint::Fill(1),
            ])
            .areas(area)
        };
        let columns = [
            Column::Text(""),
            Column::Name("feed"),
            Column::Text("table"),
            Column::Text("mode"),
        ];
        let list = List {
            title: "Feeds",
            columns: &columns,
            length,
            empty: "There are none.",
        };
        list.draw(
            frame,
            top,
            &mut self.cursor,
            draw_context,
            |index| match adoption.matches.get(index) {
                Some(found) => {
                    let (mark, style) = if self.unwanted.contains(&index) {
                        ("○", theme.faint)
                    } else {
                        ("●", Style::new())
                    };
                    Row::styled(
                        vec![
                            mark.into(),
                            found.source.name().into(),
                            found.table.to_string(),
                            found.mode().into(),
                        ],
                        style,
                    )
                }
                None => {
                    let (mark, left) = others[index - adoption.matches.len()];
                    let (state, style) = if mark == "!" {
                        ("not matched", theme.warning)
                    } else {
                        ("has a schema file", theme.faint)
                    };
                    Row::styled(
                        vec![
                            mark.into(),
                            left.source.name().into(),
                            state.into(),
                            String::new(),
                        ],
                        style,
                    )
                }
            },
        );
        let mut wrapped = WrappedText::new(bottom.width.saturating_sub(2));
        let index = self.cursor.index().unwrap_or(length);
        if let Some(found) = adoption.matches.get(index) {
            found
                .warnings
                .iter()
                .for_each(|warning| wrapped.marked("!", warning, theme.warning));
            found
                .yaml
                .lines()
                .skip(2)
                .for_each(|line| wrapped.code(line, Style::new()));
        } else if let Some((mark, left)) = others.get(index - adoption.matches.len()) {
            wrapped.marked(
                mark,
                &format!("{}: {}.", left.source, left.reason),
                theme.warning,
            );
            wrapped.gap();
            let tables = &adoption.tables_without_feed;
            if !tables.is_empty() {
                wrapped.text(
                    &format!("No feed was found for {}.", some_of(tables)),
                    theme.faint,
                );
            }
        }
        self.detail.draw(
            frame,
            bottom,
            if index < adoption.matches.len() {
                "Its schema file"
            } else {
                "Why it gets none"
            },
            wrapped,
            theme,
        );
    }
}
