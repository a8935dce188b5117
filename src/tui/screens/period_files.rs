//! The files that hold one period's rows, and whether each has been loaded.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::file::FileDetail;
use super::load_form::LoadForm;
use crate::model::checks::periods::{Granularity, PeriodNumber};
use crate::model::checks::search::Search;
use crate::model::checks::window::Window;
use crate::model::load::ledger::FileState;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::text::{age, count, plural};
use crate::ops::check::period_files::PeriodFile;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row, presence_look};

/// The screen of one period's files.
pub struct PeriodFiles {
    table: TableRef,
    period: Window,
    label: String,
    files: Option<Vec<PeriodFile>>,
    unread: usize,
    cursor: Cursor,
}

impl PeriodFiles {
    pub fn new(table: TableRef, granularity: &Granularity, period: PeriodNumber) -> Self {
        Self {
            table,
            period: granularity.window(period),
            label: granularity.label(period),
            files: None,
            unread: 0,
            cursor: Cursor::default(),
        }
    }

    fn files(&self) -> &[PeriodFile] {
        self.files.as_deref().unwrap_or_default()
    }
}

impl Screen for PeriodFiles {
    fn open(&mut self) -> Option<Request> {
        Some(Request::PeriodFiles(self.table.clone(), self.period))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::PeriodFiles(found) = answer {
            self.files = Some(found.files);
            self.unread = found.unread;
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let for_file: &[Action] = if self.files().is_empty() {
            &[]
        } else {
            &[Action::ReplayAll, Action::Open, Action::Load, Action::Copy]
        };
        [for_file, &[Action::Back, Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        let selected = self
            .cursor
            .pick(self.files())
            .map(|file| file.object.clone());
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::Open => ScreenCommand::Push(Box::new(FileDetail::new(selected?))),
            Action::Load => {
                LoadForm::new(Some(self.table.clone()), Some(selected?.location)).show()
            }
            Action::Copy => ScreenCommand::Copy(
                self.files()
                    .iter()
                    .map(|file| format!("{}\n", file.object.location))
                    .collect(),
            ),
            Action::ReplayAll => {
                let sources = self
                    .files()
                    .iter()
                    .map(|file| file.object.location.to_string())
                    .collect();
                LoadForm::replay(
                    Some(self.table.clone()),
                    Search {
                        sources,
                        ..Search::default()
                    },
                )
                .inspect_at_once()
            }
            _ => return None,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn table(&self) -> Option<TableRef> {
        Some(self.table.clone())
    }

    fn is_plain_list(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        let rows: u64 = self
            .files()
            .iter()
            .filter_map(|file| file.rows.as_ref().ok())
            .sum();
        let unread = if self.unread > 0 {
            format!("  {} more unread", count(self.unread))
        } else {
            String::new()
        };
        let summary = self.files.as_ref().map(|files| {
            format!(
                "{}  {}{unread}",
                plural(files.len(), "file"),
                plural(rows, "row")
            )
        });
        (
            format!("{} · {}", self.table, self.label),
            summary.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.files.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let files = self.files.as_deref().unwrap_or_default();
        let folder = Location::common_folder(files.iter().map(|file| &file.object.location));
        let list = List {
            title: folder.as_ref().map_or("Files", Location::name),
            columns: &[
                Column::Text("file"),
                Column::Number("rows", 8),
                Column::Number("age", 4),
                Column::Text(if files.iter().any(|file| file.presence.is_some()) {
                    "in the table"
                } else {
                    "ledger"
                }),
            ],
            length: files.len(),
            empty: match self.unread {
                0 => "No file of the source has a row in this period. They never reached the lake.",
                _ => "No file that has been read has a row in this period. Refresh to read on.",
            },
        };
        list.draw(frame, area, &mut self.cursor, draw_context, |index| {
            let PeriodFile {
                object,
                rows,
                state,
                presence,
            } = &files[index];
            let by_ids = presence
                .map(|presence| (presence_look(presence, draw_context.theme), presence.word()));
            let by_ids = by_ids.map(|((mark, style), word)| (format!("{mark} {word}"), style));
            let (state, style) = match (rows, state) {
                (Err(_), _) => ("✗ unreadable", draw_context.theme.danger),
                _ if let Some((state, style)) = &by_ids => (state.as_str(), *style),
                (_, FileState::Seen) => ("✓ loaded", Style::new()),
                (_, FileState::Replayed) => ("✓ replayed", Style::new()),
                (_, FileState::Incomplete) => ("! partly undone", draw_context.theme.warning),
                (_, FileState::New) => ("! not seen", draw_context.theme.warning),
                (_, FileState::Changed) => ("! changed since", draw_context.theme.warning),
                (_, FileState::Emptied) => ("! table emptied since", draw_context.theme.warning),
            };
            let name = folder
                .as_ref()
                .and_then(|folder| object.location.below(folder))
                .unwrap_or(object.location.as_str());
            let rows = rows.as_ref().map(count).unwrap_or_default();
            let cells = vec![
                name.into(),
                rows,
                age(object.modified, draw_context.now),
                state.into(),
            ];
            Row::styled(cells, style).ranked(2, object.modified.map(|written| written.as_second()))
        });
    }
}
