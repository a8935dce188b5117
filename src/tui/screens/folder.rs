//! Buckets, prefixes and folders. Entries stream in first, and the folders' totals after them.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::contrast::SideBySide;
use super::file::FileDetail;
use super::found_rows::{FoundRows, files_in};
use super::lengths::LengthChart;
use super::load_form::LoadForm;
use super::new_table::NewTable;
use super::shape::MergedSchema;
use super::values::ValueChart;
use crate::model::checks::gaps::Presence;
use crate::model::checks::search::Search;
use crate::model::checks::window::minute;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::source::object::Totals;
use crate::model::source::tables::Version;
use crate::model::source::writers::TableFormat;
use crate::model::text::{age, count, plural, size};
use crate::ops::ls::ListEntry;
use crate::ops::ls::TableHistory;
use crate::ops::profile::CompareWith;
use crate::ops::shape::natural;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::{Dialog, Pairs};
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row, presence_look};

/// The screen of one bucket, prefix or folder.
#[derive(Default)]
pub struct Folder {
    /// What was asked for, which stands in for `here` until it has been found.
    source: Option<String>,
    here: Option<Location>,
    /// The last folder that could be listed, to come back to from one that cannot.
    previous: Option<Location>,
    entries: Vec<ListEntry>,
    cursor: Cursor,
    /// They stay marked from folder to folder.
    marked: BTreeSet<Location>,
    /// To be selected when it arrives: the folder just left, or the entry selected before a
    /// refresh.
    awaited: Option<Location>,
    totals: HashMap<Location, Totals>,
    sum: Totals,
    /// For a feed that another program loads, each entry's worst status and the words for all of
    /// them.
    presence: HashMap<Location, (Presence, String)>,
    listed: bool,
    totalled: bool,
    /// The entries that are tables in the lake.
    lake_tables: HashMap<Location, TableFormat>,
    /// If this folder is one itself.
    history: Option<TableHistory>,
    /// The table that these files are for.
    table: Option<TableRef>,
}

impl Folder {
    /// At the source of the table's schema file.
    pub fn feeding(table: TableRef) -> Self {
        Self {
            table: Some(table),
            ..Self::default()
        }
    }

    pub fn new(source: Option<String>) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }

    fn selected(&self) -> Option<&ListEntry> {
        self.cursor.pick(&self.entries)
    }

    /// What `p` and `l` act on: the selection, unless that is only a marker.
    fn subject(&self) -> Option<&Location> {
        match (self.selected(), &self.here) {
            (Some(ListEntry::Object(object)), Some(here)) if object.skip_reason(here).is_some() => {
                Some(here)
            }
            // A table's log is no data, and its rows are what is meant.
            (Some(ListEntry::Folder(folder)), Some(here))
                if self.history.is_some() && !folder.name().contains('=') =>
            {
                Some(here)
            }
            (selected, _) => selected.map(ListEntry::location),
        }
    }

    /// What is marked, or else what the filter leaves, or else the selection.
    fn measured(&self) -> Vec<Location> {
        let Some(here) = &self.here else {
            return Vec::new();
        };
        let is_data = |entry: &&ListEntry| {
            !matches!(
                entry, ListEntry::Object(object) if object.skip_reason(here).is_some()
            )
        };
        let mut chosen: Vec<Location> = match self.cursor.matching() {
            _ if !self.marked.is_empty() => self.marked.iter().cloned().collect(),
            Some(rows) => rows
                .filter_map(|index| self.entries.get(index))
                .filter(is_data)
                .map(|entry| entry.location().clone())
                .collect(),
            None => self.subject().into_iter().cloned().collect(),
        };
        chosen.sort();
        chosen
    }

    fn go(&mut self, source: Option<String>, awaited: Option<Location>) -> Request {
        let previous = if self.is_blank() {
            self.previous.take()
        } else {
            self.here.take()
        };
        let mut cursor = Cursor::default();
        cursor.sort_by(self.cursor.order);
        *self = Self {
            awaited,
            previous,
            cursor,
            marked: std::mem::take(&mut self.marked),
            ..Self::new(source.clone())
        };
        Request::Browse(source)
    }

    fn up(&mut self) -> Option<ScreenCommand> {
        let target = if self.is_blank() {
            self.previous.clone()
        } else {
            Some(self.here.as_ref()?.parent()?)
        };
        Some(ScreenCommand::Run(self.go(
            target.map(|target| target.to_string()),
            self.here.clone(),
        )))
    }

    fn take(&mut self, entry: ListEntry) {
        if let (ListEntry::Object(object), Some(here)) = (&entry, &self.here)
            && object.skip_reason(here).is_none()
        {
            self.sum.merge(Totals::of([object]));
        }
        if self
            .awaited
            .take_if(|awaited| awaited == entry.location())
            .is_some()
            && !self.cursor.has_moved
        {
            self.cursor.select(self.entries.len());
        }
        // Moving a long list holds up a key, so it grows seldom. Room that is never filled costs
        // nothing.
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve((63 * self.entries.len()).min(4 << 20));
        }
        self.entries.push(entry);
    }

    fn presence_of(&self, entry: &ListEntry) -> Option<Presence> {
        self.presence.get(entry.location()).map(|(worst, _)| *worst)
    }

    fn row(&self, entry: &ListEntry, here: &Location, draw_context: &DrawContext) -> Row {
        let status = self
            .presence
            .get(entry.location())
            .map(|(worst, words)| (presence_look(*worst, draw_context.theme), words));
        let in_table = status
            .map(|((mark, _), words)| format!("{mark} {words}"))
            .unwrap_or_default();
        let lacking = status
            .filter(|_| self.presence_of(entry) != Some(Presence::Loaded))
            .map(|((_, style), _)| style);
        let styled = |mut cells: Vec<String>, style: Style| {
            cells.extend((!self.presence.is_empty()).then_some(in_table));
            Row::styled(cells, lacking.unwrap_or(style))
        };
        let name = format!(
            "{}{}",
            if self.marked.contains(entry.location()) {
                "● "
            } else {
                ""
            },
            entry.location().name()
        );
        match entry {
            ListEntry::Object(object) => {
                let (name, style) = object
                    .skip_reason(here)
                    .map_or((name.clone(), Style::new()), |_| {
                        (format!("{name} (skipped)"), draw_context.theme.faint)
                    });
                let cells = vec![
                    name,
                    String::new(),
                    size(object.size),
                    age(object.modified, draw_context.now),
                ];
                styled(cells, style)
                    .ranked(2, Some(object.size))
                    .ranked(3, object.modified.map(Timestamp::as_second))
            }
            ListEntry::Folder(folder) => {
                let more = if self.totalled { "" } else { "+" };
                let name = match self.lake_tables.get(folder) {
                    Some(format) => format!("{name} ({})", format.noun()),
                    None => name,
                };
                let totals = self
                    .totals
                    .get(folder)
                    .copied()
                    .or(self.totalled.then(Totals::default));
                let cells = match totals {
                    Some(totals) => vec![
                        name,
                        count(totals.files) + more,
                        size(totals.bytes) + more,
                        age(totals.modified, draw_context.now),
                    ],
                    None => vec![name, String::new(), String::new(), String::new()],
                };
                let newest = totals
                    .and_then(|totals| totals.modified)
                    .map(Timestamp::as_second);
                styled(cells, draw_context.theme.accent)
                    .ranked(2, totals.map(|totals| totals.bytes))
                    .ranked(3, newest)
            }
        }
    }
}

impl Screen for Folder {
    fn open(&mut self) -> Option<Request> {
        if let (None, None, Some(table)) = (&self.here, &self.source, &self.table) {
            return Some(Request::BrowseSourceOf(table.clone()));
        }
        let source = self
            .here
            .as_ref()
            .map(Location::to_string)
            .or(self.source.clone());
        Some(self.go(
            source,
            self.selected().map(|entry| entry.location().clone()),
        ))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Arrived(ListEntry::Folder(folder)) => self.here = Some(folder),
            Answer::Arrived(ListEntry::Object(object)) => {
                self.here = object
                    .location
                    .upstream()
                    .map_or(object.location.parent(), |_| Some(object.location.clone()));
                self.awaited = Some(object.location.clone());
                return Some(ScreenCommand::Push(Box::new(FileDetail::new(object))));
            }
            Answer::Entries(page) => page.into_iter().for_each(|entry| self.take(entry)),
            Answer::Listed => self.listed = true,
            Answer::Named(table) => self.table = Some(table),
            Answer::Totals(additions) => {
                for (folder, more) in additions {
                    self.totals.entry(folder).or_default().merge(more);
                    self.sum.merge(more);
                }
            }
            Answer::Totalled => self.totalled = true,
            Answer::LakeTables(tables) => self.lake_tables.extend(tables),
            Answer::Versions(history) => self.history = Some(*history),
            Answer::Presence(entries) => {
                let summed = |(entry, files): (Location, Vec<Presence>)| {
                    let worst = files.iter().copied().min()?;
                    let words = if entry.is_folder() {
                        Presence::summary(files)
                    } else {
                        worst.word().into()
                    };
                    Some((entry, (worst, words)))
                };
                self.presence = entries.into_iter().filter_map(summed).collect();
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        match self.selected() {
            Some(_) if !self.marked.is_empty() => {
                let compare = (self.marked.len() == 2).then_some(Action::Compare);
                compare
                    .into_iter()
                    .chain([
                        Action::ReplayMarked,
                        Action::Lengths,
                        Action::Mark,
                        Action::Open,
                        Action::Back,
                        Action::Rows,
                        Action::Values,
                        Action::Up,
                    ])
                    .collect()
            }
            Some(entry) => {
                // What another program has missed is replayed, since a load would double the rest.
                let (likelier, other) = if self.presence_of(entry).is_some() {
                    (Action::Replay, Action::Load)
                } else {
                    (Action::Load, Action::Replay)
                };
                let mut offers = vec![
                    Action::Open,
                    Action::Lengths,
                    likelier,
                    Action::Back,
                    Action::Rows,
                    Action::Values,
                    Action::Filter,
                    Action::Shape,
                    Action::NewTable,
                    other,
                    Action::Mark,
                    Action::GoTo,
                    Action::Copy,
                    Action::Up,
                    Action::Refresh,
                ];
                if self
                    .history
                    .as_ref()
                    .is_some_and(|history| !history.versions.is_empty())
                {
                    offers.insert(3, Action::Versions);
                }
                offers
            }
            None => vec![Action::Back, Action::GoTo, Action::Refresh],
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Back if !self.marked.is_empty() => {
                self.marked.clear();
                return None;
            }
            Action::Mark => {
                let location = self.selected()?.location().clone();
                if !self.marked.remove(&location) {
                    self.marked.insert(location);
                }
                self.cursor.go(Motion::Down);
                return None;
            }
            Action::Replay | Action::ReplayMarked => {
                let chosen = self
                    .marked
                    .iter()
                    .chain(self.subject().filter(|_| self.marked.is_empty()));
                let sources = chosen.map(Location::to_string).collect();
                self.marked.clear();
                LoadForm::replay(
                    None,
                    Search {
                        sources,
                        ..Search::default()
                    },
                )
                .show()
            }
            Action::Back | Action::Up => return self.up(),
            Action::Versions => {
                let TableHistory { table, versions } = self.history.as_ref()?;
                let line = |version: &Version| {
                    let time = version.committed_at.map(minute).unwrap_or_default();
                    (
                        version.id.to_string(),
                        format!("{time}  {}", version.operation),
                    )
                };
                let doubt = table.doubt.iter().map(|doubt| ("!".into(), doubt.clone()));
                ScreenCommand::Ask(Dialog::detail(
                    "Versions, newest first",
                    doubt.chain(versions.iter().map(line)).collect(),
                ))
            }

            Action::GoTo => {
                let here = self
                    .here
                    .as_ref()
                    .map(Location::to_string)
                    .or(self.source.clone())
                    .unwrap_or_default();
                ScreenCommand::Ask(Dialog::text(
                    DialogTopic::Source,
                    "Go to",
                    "A folder, a file or a URI. s3:// lists the buckets, glue:// the catalog.",
                    &here,
                ))
            }
            Action::Open => match self.selected()?.clone() {
                ListEntry::Folder(folder) => {
                    ScreenCommand::Run(self.go(Some(folder.to_string()), None))
                }
                ListEntry::Object(object) => ScreenCommand::Push(Box::new(FileDetail::new(object))),
            },
            Action::Lengths => {
                let sources = Some(self.measured()).filter(|sources| !sources.is_empty())?;
                ScreenCommand::Push(Box::new(LengthChart::of_several(
                    sources,
                    CompareWith::ItsTable,
                )))
            }
            Action::Rows | Action::Values => {
                let files = files_in(Some(self.measured()).filter(|sources| !sources.is_empty())?);
                ScreenCommand::Push(if action == Action::Rows {
                    Box::new(FoundRows::new(files, ""))
                } else {
                    Box::new(ValueChart::new(files))
                })
            }
            Action::Compare => {
                let mut sources = self.measured();
                sources.sort_by_cached_key(|source| natural(source.as_str()));
                ScreenCommand::Push(Box::new(SideBySide::new(sources.try_into().ok()?)))
            }
            Action::Load => LoadForm::new(None, Some(self.subject()?.clone())).show(),
            Action::Shape => {
                ScreenCommand::Push(Box::new(MergedSchema::new(self.subject()?.clone())))
            }
            Action::NewTable => {
                ScreenCommand::Push(Box::new(NewTable::new(self.subject()?, Vec::new())))
            }
            Action::Copy => ScreenCommand::Copy(self.selected()?.location().to_string()),
            _ => return None,
        })
    }

    fn reply(&mut self, _: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        (!text.trim().is_empty())
            .then(|| ScreenCommand::Run(self.go(Some(text.trim().into()), None)))
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn table(&self) -> Option<TableRef> {
        self.table.clone()
    }

    fn is_plain_list(&self) -> bool {
        true
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Open => "Go into the folder, or show the file's columns and first rows",
            Action::Lengths => "Draw the text lengths of what is marked, filtered or selected",
            Action::Load => "Set up a load of the selected file or folder",
            Action::Copy => "Copy the selected path",
            Action::Back => "Clear the marks, or go to the folder above",
            _ => return None,
        })
    }

    fn detail(&self) -> Option<Pairs> {
        let entry = self.selected()?;
        let totals = match entry {
            ListEntry::Object(object) => Some(Totals::of([object])),
            ListEntry::Folder(folder) => self.totals.get(folder).copied(),
        };
        let values = entry
            .location()
            .partition()
            .into_iter()
            .map(|(key, value)| (key, value.unwrap_or("NULL".into())));
        let facts = [
            ("path", Some(entry.location().to_string())),
            (
                "files",
                totals
                    .filter(|_| entry.location().is_folder())
                    .map(|it| count(it.files)),
            ),
            ("bytes", totals.map(|totals| count(totals.bytes))),
            (
                "written",
                totals
                    .and_then(|it| it.modified)
                    .map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
            ),
            ("table", self.table.as_ref().map(TableRef::to_string)),
            (
                "in it",
                self.presence
                    .get(entry.location())
                    .map(|(_, words)| words.clone()),
            ),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Some(facts.chain(values).collect())
    }

    fn heading(&self) -> (String, String) {
        let summary = match &self.here {
            _ if !self.marked.is_empty() => format!("{} marked", count(self.marked.len())),
            Some(here) if here.is_buckets() => plural(self.entries.len(), "bucket"),
            _ if let Some(TableHistory { table, .. }) = &self.history => {
                let version = table.version.map(|id| format!(", version {id}"));
                format!(
                    "{}{}  {}",
                    table.format.noun(),
                    version.unwrap_or_default(),
                    plural(table.files, "file")
                )
            }
            Some(_) if self.totalled => format!(
                "{}  {}",
                plural(self.sum.files, "file"),
                size(self.sum.bytes)
            ),
            Some(_) if self.sum.files > 0 => {
                format!(
                    "{}  {} so far",
                    plural(self.sum.files, "file"),
                    size(self.sum.bytes)
                )
            }
            _ => String::new(),
        };
        (
            self.here
                .as_ref()
                .map(Location::to_string)
                .or(self.source.clone())
                .unwrap_or_default(),
            summary,
        )
    }

    fn is_blank(&self) -> bool {
        self.entries.is_empty() && !self.listed
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(here) = self.here.clone() else {
            return;
        };
        let columns = [
            Column::Name("name"),
            Column::Number("files", 8),
            Column::Number("size", 8),
            Column::Number("age", 5),
            Column::Text("in the table"),
        ];
        let list = List {
            title: here.name(),
            columns: &columns[..columns.len() - usize::from(self.presence.is_empty())],
            length: self.entries.len(),
            empty: "There is nothing here.",
        };
        let mut cursor = std::mem::take(&mut self.cursor);
        list.draw(frame, area, &mut cursor, draw_context, |index| {
            self.row(&self.entries[index], &here, draw_context)
        });
        self.cursor = cursor;
    }
}
