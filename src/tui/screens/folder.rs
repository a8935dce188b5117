//! Buckets, prefixes and folders. Entries stream in first, and the folders' totals after them.

use std::collections::{BTreeSet, HashMap};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::file::FileDetail;
use super::lengths::LengthChart;
use super::load_form::LoadForm;
use super::new_table::NewTable;
use super::shape::MergedSchema;
use super::{filtered, passes};
use crate::model::location::Location;
use crate::model::object::Totals;
use crate::model::text::{age, count, plural, size};
use crate::ops::gaps::Search;
use crate::ops::ls::Entry;
use crate::ops::profile::Against;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::keymap::{Action, Motion};
use crate::tui::screen::{Look, Screen, Topic, Wish};
use crate::tui::widgets::{Column, Cursor, List, Row};

#[derive(Default)]
pub struct Folder {
    /// What was asked for, which stands in for `here` until it has been found.
    source: Option<String>,
    here: Option<Location>,
    /// The last folder that could be listed, to come back to from one that cannot.
    previous: Option<Location>,
    entries: Vec<Entry>,
    /// Indices of the entries that pass the filter.
    shown: Vec<usize>,
    filter: String,
    cursor: Cursor,
    /// They stay marked from folder to folder.
    marked: BTreeSet<Location>,
    /// To be selected when it arrives: the folder just left, or the entry selected before a refresh.
    awaited: Option<Location>,
    totals: HashMap<Location, Totals>,
    sum: Totals,
    listed: bool,
    totalled: bool,
}

impl Folder {
    pub fn new(source: Option<String>) -> Self {
        Self { source, ..Self::default() }
    }

    fn selected(&self) -> Option<&Entry> {
        self.cursor.pick(&self.shown).map(|&index| &self.entries[index])
    }

    /// What `p` and `l` act on: the selection, unless that is only a marker.
    fn subject(&self) -> Option<&Location> {
        match (self.selected(), &self.here) {
            (Some(Entry::Object(object)), Some(here)) if object.skip_reason(here).is_some() => Some(here),
            (selected, _) => selected.map(Entry::location),
        }
    }

    fn go(&mut self, source: Option<String>, awaited: Option<Location>) -> Request {
        let previous = if self.is_blank() { self.previous.take() } else { self.here.take() };
        *self = Self { awaited, previous, marked: std::mem::take(&mut self.marked), ..Self::new(source.clone()) };
        Request::Browse(source)
    }

    fn up(&mut self) -> Option<Wish> {
        let target = if self.is_blank() { self.previous.clone() } else { Some(self.here.as_ref()?.parent()?) };
        Some(Wish::Run(self.go(target.map(|target| target.to_string()), self.here.clone())))
    }

    fn take(&mut self, entry: Entry) {
        if let (Entry::Object(object), Some(here)) = (&entry, &self.here)
            && object.skip_reason(here).is_none()
        {
            self.sum.merge(Totals::of([object]));
        }
        if passes(entry.location().name(), &self.filter) {
            if self.awaited.take_if(|awaited| awaited == entry.location()).is_some() {
                self.cursor.select(self.shown.len());
            }
            self.shown.push(self.entries.len());
        }
        self.entries.push(entry);
    }

    fn row(&self, entry: &Entry, here: &Location, look: &Look) -> Row {
        let name =
            format!("{}{}", if self.marked.contains(entry.location()) { "● " } else { "" }, entry.location().name());
        match entry {
            Entry::Object(object) => {
                let (name, style) = object
                    .skip_reason(here)
                    .map_or((name.clone(), Style::new()), |_| (format!("{name} (skipped)"), look.theme.faint));
                Row { cells: vec![name, String::new(), size(object.size), age(object.modified, look.now)], style }
            }
            Entry::Folder(folder) => {
                let more = if self.totalled { "" } else { "+" };
                let cells = match self.totals.get(folder).copied().or(self.totalled.then(Totals::default)) {
                    Some(totals) => vec![
                        name,
                        count(totals.files) + more,
                        size(totals.bytes) + more,
                        age(totals.modified, look.now),
                    ],
                    None => vec![name, String::new(), String::new(), String::new()],
                };
                Row { cells, style: look.theme.accent }
            }
        }
    }
}

impl Screen for Folder {
    fn start(&mut self) -> Option<Request> {
        let source = self.here.as_ref().map(Location::to_string).or(self.source.clone());
        Some(self.go(source, self.selected().map(|entry| entry.location().clone())))
    }

    fn answer(&mut self, answer: Answer) -> Option<Wish> {
        match answer {
            Answer::Arrived(Entry::Folder(folder)) => self.here = Some(folder),
            Answer::Arrived(Entry::Object(object)) => {
                (self.here, self.awaited) = (object.location.parent(), Some(object.location.clone()));
                return Some(Wish::Push(Box::new(FileDetail::new(object))));
            }
            Answer::Entries(page) => page.into_iter().for_each(|entry| self.take(entry)),
            Answer::Listed => self.listed = true,
            Answer::Totals(additions) => {
                for (folder, more) in additions {
                    self.totals.entry(folder).or_default().merge(more);
                    self.sum.merge(more);
                }
            }
            Answer::Totalled => self.totalled = true,
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        match self.selected() {
            Some(_) if !self.marked.is_empty() => {
                vec![Action::ReplayMarked, Action::Mark, Action::Open, Action::Back, Action::Filter, Action::Up]
            }
            Some(_) => vec![
                Action::Open,
                Action::Lengths,
                Action::Load,
                Action::Shape,
                Action::NewTable,
                Action::Replay,
                Action::Mark,
                Action::Back,
                Action::Filter,
                Action::GoTo,
                Action::Copy,
                Action::Refresh,
                Action::Up,
            ],
            None => vec![Action::Back, Action::GoTo, Action::Refresh, Action::Filter],
        }
    }

    fn act(&mut self, action: Action, environment: &Environment) -> Option<Wish> {
        Some(match action {
            Action::Move(motion) => {
                self.awaited = None;
                self.cursor.go(motion, self.shown.len());
                return None;
            }
            Action::Back if !self.filter.is_empty() => return self.reply(Topic::Filter, "", environment),
            Action::Back if !self.marked.is_empty() => {
                self.marked.clear();
                return None;
            }
            Action::Mark => {
                let location = self.selected()?.location().clone();
                if !self.marked.remove(&location) {
                    self.marked.insert(location);
                }
                return self.act(Action::Move(Motion::Down), environment);
            }
            Action::Replay | Action::ReplayMarked => {
                let chosen = self.marked.iter().chain(self.subject().filter(|_| self.marked.is_empty()));
                let sources = chosen.map(Location::to_string).collect();
                self.marked.clear();
                LoadForm::replay(None, Search { sources, ..Search::default() }).show()
            }
            Action::Back | Action::Up => return self.up(),
            Action::Filter => Wish::Ask(Dialog::filter(&self.filter)),
            Action::GoTo => {
                let here = self.here.as_ref().map(Location::to_string).or(self.source.clone()).unwrap_or_default();
                Wish::Ask(Dialog::text(
                    Topic::Source,
                    "Go to",
                    "A folder, a file or an s3:// URI. s3:// alone lists the buckets.",
                    &here,
                ))
            }
            Action::Open => match self.selected()?.clone() {
                Entry::Folder(folder) => Wish::Run(self.go(Some(folder.to_string()), None)),
                Entry::Object(object) => Wish::Push(Box::new(FileDetail::new(object))),
            },
            Action::Lengths => Wish::Push(Box::new(LengthChart::new(self.subject()?.clone(), Against::ItsTable))),
            Action::Load => LoadForm::new(None, Some(self.subject()?.clone())).show(),
            Action::Shape => Wish::Push(Box::new(MergedSchema::new(self.subject()?.clone()))),
            Action::NewTable => Wish::Push(Box::new(NewTable::new(self.subject()?, Vec::new()))),
            Action::Copy => Wish::Copy(self.selected()?.location().to_string()),
            _ => return None,
        })
    }

    fn reply(&mut self, topic: Topic, text: &str, _: &Environment) -> Option<Wish> {
        if topic == Topic::Source {
            return (!text.trim().is_empty()).then(|| Wish::Run(self.go(Some(text.trim().into()), None)));
        }
        if text != self.filter {
            self.filter = text.into();
            self.shown =
                (0..self.entries.len()).filter(|&index| passes(self.entries[index].location().name(), text)).collect();
            self.cursor.select(0);
        }
        None
    }

    fn heading(&self) -> (String, String) {
        let summary = match &self.here {
            _ if !self.marked.is_empty() => format!("{} marked", count(self.marked.len())),
            Some(here) if here.is_buckets() => plural(self.entries.len(), "bucket"),
            Some(_) if self.totalled => format!("{}  {}", plural(self.sum.files, "file"), size(self.sum.bytes)),
            Some(_) if self.sum.files > 0 => {
                format!("{}  {} so far", plural(self.sum.files, "file"), size(self.sum.bytes))
            }
            _ => String::new(),
        };
        (self.here.as_ref().map(Location::to_string).or(self.source.clone()).unwrap_or_default(), summary)
    }

    fn is_blank(&self) -> bool {
        self.entries.is_empty() && !self.listed
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: &Look) {
        let Some(here) = self.here.clone() else { return };
        let list = List {
            title: &filtered(here.name(), &self.filter),
            columns: &[
                Column::Text("name"),
                Column::Number("files", 8),
                Column::Number("size", 8),
                Column::Number("age", 5),
            ],
            length: self.shown.len(),
            focused: true,
            empty: if self.entries.is_empty() {
                "There is nothing here."
            } else {
                "No name has that in it. Esc clears the filter."
            },
        };
        let mut cursor = self.cursor.clone();
        list.draw(frame, area, &mut cursor, look.theme, |index| {
            self.row(&self.entries[self.shown[index]], &here, look)
        });
        self.cursor = cursor;
    }
}
