//! Two folders side by side: what has changed, and the selected column's values in each.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::found_rows::{FoundRows, files_in};
use super::values::{fill, when_empty};
use crate::model::source::location::{Location, some_files};
use crate::model::text::{count, plural};
use crate::ops::explore::values::{self, Contrast};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Pairs;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, Histogram, List, Pane, Row};

/// One line of the list: a change, or a column that has none.
struct Line {
    column: Option<String>,
    kind: Option<&'static str>,
    sentence: String,
}

/// The screen that compares two folders.
pub struct SideBySide {
    sources: [Location; 2],
    contrast: Option<Box<Contrast>>,
    lines: Vec<Line>,
    cursor: Cursor,
    histograms: [Histogram; 2],
}

fn lines(Contrast { sides, changes }: &Contrast) -> Vec<Line> {
    let changed = changes.iter().map(|change| Line {
        column: change.column.clone(),
        kind: Some(change.kind.into()),
        sentence: change.message.clone(),
    });
    let caveats = sides.iter().flat_map(|side| {
        values::caveats(&side.summary)
            .into_iter()
            .map(|caveat| Line {
                column: None,
                kind: Some("unread"),
                sentence: format!("{caveat}: {}", side.name),
            })
    });
    let names = sides[1].summary.columns.iter().map(|column| &column.name);
    let quiet = names.filter(|name| {
        !changes
            .iter()
            .any(|change| change.column.as_ref() == Some(name))
    });
    changed
        .chain(caveats)
        .chain(quiet.map(|name| Line {
            column: Some(name.clone()),
            kind: None,
            sentence: name.clone(),
        }))
        .collect()
}

impl SideBySide {
    pub fn new(sources: [Location; 2]) -> Self {
        Self {
            sources,
            contrast: None,
            lines: Vec::new(),
            cursor: Cursor::default(),
            histograms: Default::default(),
        }
    }
}

impl Screen for SideBySide {
    fn open(&mut self) -> Option<Request> {
        self.contrast = None;
        Some(Request::Contrast(Box::new(
            self.sources.clone().map(|source| files_in([source])),
        )))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Contrast(contrast) = answer {
            self.lines = lines(self.contrast.insert(contrast));
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let with_result: &[Action] = if self.contrast.is_some() {
            &[Action::BarRows, Action::Copy]
        } else {
            &[]
        };
        [with_result, &[Action::Back, Action::Refresh]].concat()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::Copy).then_some("Copy every change as text")
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::Copy => ScreenCommand::Copy(
                self.contrast
                    .as_ref()?
                    .changes
                    .iter()
                    .map(|change| format!("{}\n", change.message))
                    .collect(),
            ),
            Action::BarRows => {
                let side = usize::from(!self.histograms[0].cursor.viewport.focused);
                let condition = self.histograms[side].open(&mut self.cursor)?;
                ScreenCommand::Push(Box::new(FoundRows::new(
                    files_in([self.sources[side].clone()]),
                    condition,
                )))
            }
            _ => return None,
        })
    }

    fn detail(&self) -> Option<Pairs> {
        Some(vec![(
            String::new(),
            self.cursor.pick(&self.lines)?.sentence.clone(),
        )])
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        let [before, after] = &mut self.histograms;
        vec![
            Pane::List(&mut self.cursor),
            Pane::List(&mut before.cursor),
            Pane::List(&mut after.cursor),
        ]
    }

    fn heading(&self) -> (String, String) {
        let rows = self.contrast.as_ref().map(|it| {
            format!(
                "{} → {}",
                count(it.sides[0].summary.rows),
                plural(it.sides[1].summary.rows, "row")
            )
        });
        (
            some_files(&self.sources).replacen(", ", " → ", 1),
            rows.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.contrast.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(contrast) = self.contrast.as_deref() else {
            return;
        };
        let theme = draw_context.theme;
        let height = (self.lines.len() + 3).min(usize::from(area.height / 2)) as u16;
        let [top, bottom] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
        let title = match contrast.changes.len() {
            0 => "Nothing stands out".into(),
            changes => format!("{} in the later", plural(changes, "change")),
        };
        let list = List {
            title: &title,
            columns: &[Column::Name("change"), Column::Text("column")],
            length: self.lines.len(),
            empty: "There are no columns.",
        };
        list.draw(
            frame,
            top,
            &mut self.cursor,
            draw_context,
            |index| match &self.lines[index] {
                Line {
                    kind: Some(kind),
                    sentence,
                    ..
                } => Row::styled(vec![format!("! {kind}"), sentence.clone()], theme.warning),
                Line { sentence, .. } => Row::plain(vec!["· none".into(), sentence.clone()]),
            },
        );
        let name = self
            .cursor
            .pick(&self.lines)
            .and_then(|line| line.column.as_ref());
        let halves: [Rect; 2] = Layout::horizontal([Constraint::Fill(1); 2]).areas(bottom);
        for (nth, (histogram, half)) in self.histograms.iter_mut().zip(halves).enumerate() {
            let side = &contrast.sides[nth];
            let column = name.and_then(|name| side.summary.column(name));
            histogram.bars.clear();
            let empty = match column {
                Some(column) => {
                    fill(histogram, column, half);
                    when_empty(column).into()
                }
                None if name.is_some() => "It has no such column.".into(),
                None => format!(
                    "{} in {}",
                    plural(side.summary.rows, "row"),
                    plural(side.files, "file")
                ),
            };
            histogram.draw(frame, half, self.sources[nth].name(), &empty, theme);
        }
    }
}
