//! One table's missing ID ranges, where they lie among its IDs, and the files that hold them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::calendar::Completeness;
use super::load_form::{LoadForm, names};
use super::load_run::LoadRun;
use crate::model::checks::gaps::{Gap, Status};
use crate::model::checks::search::Search;
use crate::model::checks::sequence::StreamRange;
use crate::model::checks::window::Window;
use crate::model::error::Code;
use crate::model::schema::names::TableRef;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{count, plural, some_of};
use crate::ops::gaps::Gaps;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::{Dialog, Pairs};
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{
    Column, Cursor, List, Pane, Row, WrappedText, gap_look, id_strip, panel,
};

/// The screen of one table's missing ranges.
pub struct GapList {
    table: TableRef,
    search: Search,
    /// As it was typed, so that `3h` means three hours before each refresh.
    window: String,
    gaps: Option<Box<Gaps>>,
    cursor: Cursor,
    marked: BTreeSet<usize>,
    /// Between its two questions in a protected environment, the reason for accepting.
    reason: Option<String>,
}

pub fn ask_window(text: &str) -> ScreenCommand {
    let explanation =
        "Since, or since..until: 3h, 3h..1h, 2024-02-01..2024-02-08. Empty for all time.";
    ScreenCommand::Ask(Dialog::text(
        DialogTopic::Window,
        "Time window (UTC)",
        explanation,
        text,
    ))
}

impl GapList {
    pub fn new(table: TableRef) -> Self {
        Self {
            table,
            search: Search::default(),
            window: String::new(),
            gaps: None,
            cursor: Cursor::default(),
            marked: BTreeSet::new(),
            reason: None,
        }
    }

    fn ranges(&self) -> &[Gap] {
        self.gaps.as_ref().map_or(&[], |gaps| &gaps.ranges)
    }

    /// What is marked, or else what is selected.
    fn chosen(&self) -> Vec<&Gap> {
        let marked = self
            .marked
            .iter()
            .filter_map(|&index| self.ranges().get(index));
        marked
            .chain(
                self.cursor
                    .pick(self.ranges())
                    .filter(|_| self.marked.is_empty()),
            )
            .collect()
    }

    fn chosen_ranges(&self) -> Vec<StreamRange> {
        self.chosen().into_iter().map(Gap::range).collect()
    }

    fn rule(&mut self) -> ScreenCommand {
        let table = self.table.clone();
        let search = self.search.clone();
        ScreenCommand::Run(Request::Rule {
            table,
            search,
            ranges: self.chosen_ranges(),
            reason: self.reason.take(),
        })
    }

    fn confirm(&self, title: &str, consequence: &str, environment: &Environment) -> ScreenCommand {
        let lines = vec![format!("{}: {consequence}", some_of(self.chosen_ranges()))];
        ScreenCommand::Ask(Dialog::confirm_write(
            DialogTopic::GapDecision,
            title,
            lines,
            &self.table,
            environment,
        ))
    }

    fn overview(
        &self,
        gaps: &Gaps,
        width: u16,
        draw_context: &DrawContext,
    ) -> (String, WrappedText) {
        let theme = draw_context.theme;
        let selected = self.cursor.pick(&gaps.ranges);
        let mut wrapped = WrappedText::new(width);
        let has_faults = !gaps.is_clean() || gaps.duplicate_ids > 0;
        let (mark, style) = if has_faults {
            ("!", theme.warning)
        } else {
            ("✓", theme.good)
        };
        wrapped.marked(mark, &gaps.summary(), style);
        let stream = selected.map(|gap| &gap.stream).or(gaps.spans.keys().next());
        if let Some((stream, span)) = stream.and_then(|stream| gaps.spans.get_key_value(stream)) {
            let holes = gaps.ranges.iter().filter(|gap| gap.stream == *stream);
            id_strip(
                &mut wrapped,
                *span,
                holes,
                selected.map(|gap| gap.ids),
                theme,
            );
        }
        if !gaps.duplicates.is_empty() {
            let repeats = gaps
                .duplicates
                .iter()
                .map(|repeat| format!("{} ({})", count(repeat.id), plural(repeat.rows, "row")));
            wrapped.marked(
                "!",
                &format!("Repeated: {}", some_of(repeats)),
                theme.warning,
            );
            wrapped.key(
                Action::Diff,
                "compare with the files, and then repair",
                draw_context,
            );
        }
        for finding in &gaps.findings {
            let key = |action: Action| draw_context.keys.key(action);
            let text = match finding.code {
                Code::NotSearched => format!("{} searches on.", key(Action::SearchOn)),
                Code::TurnedUp => format!(
                    "To load them, select the range, reopen it with {} and replay.",
                    key(Action::Reopen)
                ),
                _ => finding.hint.text.clone(),
            };
            wrapped.finding(&finding.clone().hint(text), draw_context);
        }
        let of = stream
            .filter(|stream| !stream.is_whole_table())
            .map(|stream| format!(" of {}={stream}", gaps.by.join(",")));
        (format!("IDs{}", of.unwrap_or_default()), wrapped)
    }
}

impl Screen for GapList {
    fn open(&mut self) -> Option<Request> {
        self.gaps = None;
        self.search.window =
            Window::parse(&self.window, Timestamp::now()).unwrap_or(self.search.window);
        Some(Request::Gaps(self.table.clone(), self.search.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Gaps(gaps) = answer {
            self.gaps = Some(gaps);
            self.marked = BTreeSet::new();
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let mut offers = Vec::new();
        if let Some(gaps) = self
            .gaps
            .as_ref()
            .filter(|gaps| gaps.complete && !gaps.ranges.is_empty())
        {
            let chosen = self.chosen();
            if chosen.is_empty() {
                return vec![Action::Back, Action::Refresh];
            }
            let any = |status: Status| chosen.iter().any(|gap| gap.status == status);
            offers.extend(match self.marked.is_empty() {
                true => (gaps.replayable_ids > 0).then_some(Action::ReplayAll),
                false => any(Status::Replayable).then_some(Action::ReplayMarked),
            });
            let all = |status: Status| chosen.iter().all(|gap| gap.status == status);
            offers.push(Action::Mark);
            offers.extend(all(Status::Absent).then_some(Action::Accept));
            offers.extend(all(Status::Accepted).then_some(Action::Reopen));
            offers.extend([Action::Back, Action::Window, Action::Copy, Action::Save]);
        } else {
            offers.extend([Action::Back, Action::Window]);
        }
        let searched = self.gaps.as_ref().filter(|gaps| gaps.complete);
        let after_replay = usize::from(matches!(
            offers[0],
            Action::ReplayAll | Action::ReplayMarked
        ));
        if searched.is_some_and(|gaps| gaps.files_unread > 0) {
            offers.insert(after_replay, Action::SearchOn);
        }
        let lacks_source = searched.is_some_and(|gaps| gaps.sources.is_empty());
        offers.insert(
            if lacks_source { 0 } else { offers.len() },
            Action::ChooseSource,
        );
        // Without a sequence, or with repeats, a diff is the way on.
        let needs_diff = self.gaps.as_ref().is_none_or(|gaps| gaps.duplicate_ids > 0);
        offers.insert(if needs_diff { 0 } else { offers.len() }, Action::Diff);
        offers.extend([
            Action::Calendar,
            Action::ChooseId,
            Action::Streams,
            Action::Refresh,
        ]);
        offers
    }

    fn act(&mut self, action: Action, environment: &Environment) -> Option<ScreenCommand> {
        let ask = |topic: DialogTopic, title: &str, why: &str, text: &str| {
            ScreenCommand::Ask(Dialog::text(topic, title, why, text))
        };
        Some(match action {
            Action::Mark => {
                let index = self.cursor.index()?;
                if !self.marked.remove(&index) {
                    self.marked.insert(index);
                }
                self.cursor.go(Motion::Down);
                return None;
            }
            Action::Back if !self.marked.is_empty() => {
                self.marked.clear();
                return None;
            }
            Action::Back => ScreenCommand::Close,
            Action::ReplayAll => {
                LoadForm::replay(Some(self.table.clone()), self.search.clone()).inspect_at_once()
            }
            Action::ReplayMarked => {
                let search = Search {
                    ranges: self.chosen_ranges(),
                    window: Window::default(),
                    ..self.search.clone()
                };
                LoadForm::replay(Some(self.table.clone()), search).inspect_at_once()
            }
            Action::Accept => {
                let why = format!(
                    "Why will {} never come? The ledger keeps your answer.",
                    some_of(self.chosen_ranges())
                );
                ask(DialogTopic::Reason, "Accept as missing", &why, "")
            }
            Action::Reopen => {
                self.reason = None;
                self.confirm(
                    "Reopen?",
                    "these IDs will alert again, and can be replayed.",
                    environment,
                )
            }
            Action::Copy => {
                let listed = if self.marked.is_empty() {
                    self.ranges().iter().collect()
                } else {
                    self.chosen()
                };
                ScreenCommand::Copy(
                    listed
                        .iter()
                        .map(|gap| format!("{}\n", gap.range()))
                        .collect(),
                )
            }
            Action::Save => {
                let name = format!("{}-gaps.csv", self.table.name.replace('/', "_"));
                ask(
                    DialogTopic::Path,
                    "Save the list",
                    "The name of a new CSV file.",
                    &name,
                )
            }
            Action::Window => ask_window(&self.window),
            Action::Diff => LoadRun::comparing(
                self.table.clone(),
                FileSelection {
                    locations: self.search.sources.clone(),
                    ..FileSelection::default()
                },
            ),
            Action::Calendar => {
                ScreenCommand::Push(Box::new(Completeness::new(self.table.clone())))
            }
            Action::ChooseId => ask(
                DialogTopic::Columns,
                "ID column",
                "A column of whole numbers that count up.",
                "",
            ),
            Action::ChooseSource => {
                let why = "The folder, file or s3:// URI that this table's rows come from.";
                ask(
                    DialogTopic::Source,
                    "Source",
                    why,
                    self.search.sources.first().map_or("", String::as_str),
                )
            }
            Action::SearchOn => {
                self.search.earlier_searches += 1;
                ScreenCommand::Run(self.open()?)
            }
            Action::Streams => {
                let why =
                    "The columns within whose values the ID counts up, with commas between them.";
                ask(
                    DialogTopic::Streams,
                    "Streams",
                    why,
                    &self.search.names.by.join(","),
                )
            }
            _ => return None,
        })
    }

    fn reply(
        &mut self,
        topic: DialogTopic,
        text: &str,
        environment: &Environment,
    ) -> Option<ScreenCommand> {
        let text = text.trim();
        match topic {
            DialogTopic::Reason | DialogTopic::Path if text.is_empty() => return None,
            DialogTopic::Path => {
                return Some(ScreenCommand::Run(Request::SaveGaps(
                    self.gaps.clone()?,
                    text.into(),
                )));
            }
            DialogTopic::Reason => {
                self.reason = Some(text.into());
                let consequence = "these IDs will no longer alert, and are never replayed.";
                return Some(if environment.protected {
                    self.confirm("Accept?", consequence, environment)
                } else {
                    self.rule()
                });
            }
            DialogTopic::GapDecision => return Some(self.rule()),
            DialogTopic::Window => match Window::parse(text, Timestamp::now()) {
                Ok(_) => self.window = text.into(),
                Err(mistake) => return Some(ScreenCommand::Say(mistake.message)),
            },
            DialogTopic::Source => {
                self.search.sources = Vec::from_iter((!text.is_empty()).then(|| text.to_owned()))
            }
            DialogTopic::Streams => self.search.names.by = names(text),
            _ => self.search.names.id = names(text).pop(),
        }
        self.open().map(ScreenCommand::Run)
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn detail(&self) -> Option<Pairs> {
        let gap = self.cursor.pick(self.ranges())?;
        let files = gap
            .files
            .iter()
            .map(|file| file.as_str())
            .collect::<Vec<&str>>()
            .join("\n");
        let values = [
            ("range", gap.range().to_string()),
            ("status", gap.status.word().into()),
            ("files", files),
            ("reason", gap.reason.clone().unwrap_or_default()),
        ];
        Some(
            values
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }

    fn table(&self) -> Option<TableRef> {
        Some(self.table.clone())
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::Copy).then_some("Copy the missing ranges")
    }

    fn heading(&self) -> (String, String) {
        let summary = self.gaps.as_ref().map(|gaps| match gaps.files_listed {
            _ if !gaps.complete => "files not searched yet".into(),
            0 => "the table alone".into(),
            files if gaps.files_unread > 0 => {
                format!(
                    "{} of {} unread",
                    count(gaps.files_unread),
                    plural(files, "file")
                )
            }
            files => format!("{} searched", plural(files, "file")),
        });
        let by = self
            .gaps
            .as_ref()
            .map(|gaps| format!(" · {}", gaps.id))
            .unwrap_or_default();
        (
            format!("{}{by} {}", self.table, self.search.window.describe()),
            summary.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.gaps.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(gaps) = &self.gaps else { return };
        let theme = draw_context.theme;
        let (title, overview) = self.overview(gaps, area.width - 2, draw_context);
        let mut files = WrappedText::new(area.width - 2);
        for file in self
            .cursor
            .pick(&gaps.ranges)
            .iter()
            .flat_map(|gap| &gap.files)
            .take(20)
        {
            let path = gaps.sources.iter().find_map(|source| file.below(source));
            files.text(path.unwrap_or(file.as_str()), ratatui::style::Style::new());
        }
        let heights = [
            Constraint::Length((overview.height() + 2).min(area.height / 2)),
            Constraint::Fill(1),
            Constraint::Length(if files.height() > 0 {
                (files.height() + 2).min(area.height / 4)
            } else {
                0
            }),
        ];
        let [top, middle, bottom] = Layout::vertical(heights).areas(area);
        let inner = panel(frame, top, &title, false, theme);
        overview.draw(frame, inner);
        let held_by = self
            .cursor
            .pick(&gaps.ranges)
            .map_or(0, |gap| gap.files.len());
        let inner = panel(
            frame,
            bottom,
            &format!("In {}", plural(held_by, "file")),
            false,
            theme,
        );
        files.draw(frame, inner);

        let skipped = usize::from(gaps.by.is_empty());
        let columns = [
            Column::Text(""),
            Column::Text("stream"),
            Column::Number("first", 7),
            Column::Number("last", 7),
            Column::Number("missing", 7),
            Column::Text("status"),
            Column::Text("files or reason"),
        ];
        let columns = [&columns[..1], &columns[1 + skipped..]].concat();
        let marks = if self.marked.is_empty() {
            String::new()
        } else {
            format!(" · {} marked", self.marked.len())
        };
        let empty = match gaps.files_listed {
            0 => "None. Without a source, a missing first or last file cannot be seen.",
            _ if !gaps.complete || !gaps.is_clean() => {
                "None so far. A file that has not been read may be missing."
            }
            _ => "None. The table has every ID that the files have.",
        };
        let list = List {
            title: &format!("Missing ranges{marks}"),
            columns: &columns,
            length: gaps.ranges.len(),
            empty,
        };
        list.draw(frame, middle, &mut self.cursor, draw_context, |index| {
            let gap = &gaps.ranges[index];
            let (mark, style) = if gap.turned_up {
                ("!", theme.warning)
            } else {
                gap_look(gap.status, theme)
            };
            let mut cells = vec![
                if self.marked.contains(&index) {
                    "●"
                } else {
                    " "
                }
                .into(),
                gap.stream.to_string(),
                count(gap.ids.first),
                count(gap.ids.last),
                count(gap.id_count),
                format!("{mark} {}", gap.status.word()),
                gaps.remark(gap),
            ];
            cells.drain(1..1 + skipped);
            Row::styled(cells, style)
        });
    }
}
