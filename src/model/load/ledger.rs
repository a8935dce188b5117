//! What the ledger holds, and what it means for an object to have been seen.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::load_id::LoadId;
use super::mode::LoadKind;
use super::rejects::RejectedRows;
use super::run::RunFilter;
use crate::model::checks::ids::IdRange;
use crate::model::checks::window::minute;
use crate::model::lengths::Unit;
use crate::model::load::mode::Partition;
use crate::model::schema::assignment::Assignment;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::tables::VersionMark;
use crate::model::text::flag_values;
use crate::model::text::{count, plural};

pub const LEDGER_VERSION: u32 = 1;

/// The server's counts for a load. `read` always equals `loaded + rejected + skipped`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    #[serde(rename = "rows_read")]
    pub read: u64,
    #[serde(rename = "rows_loaded")]
    pub loaded: u64,
    #[serde(rename = "rows_rejected")]
    pub rejected: u64,
    #[serde(rename = "rows_skipped")]
    pub skipped: u64,
    /// The part of `loaded` that changed existing rows.
    #[serde(rename = "rows_updated")]
    pub updated: u64,
    #[serde(rename = "rows_deleted")]
    pub deleted: u64,
}

impl RowCounts {
    pub fn are_all_rejected(self) -> bool {
        self.rejected > 0 && self.rejected == self.read
    }

    /// `mode` is the load's word for it. A restore counts values, of which one row can have
    /// several.
    pub fn equation(&self, mode: &str) -> String {
        let Self {
            read,
            loaded,
            rejected,
            skipped,
            ..
        } = self;
        if mode == LoadKind::Baseline.word() {
            return "its files were recorded as loaded, and not read".into();
        }
        if mode == LoadKind::Repair.word() {
            return format!(
                "{} inserted, {} updated, {} deleted; {} = {} written + {} rejected + {} left \
                 alone",
                plural(loaded - self.updated, "row"),
                count(self.updated),
                count(self.deleted),
                count(read) + " read",
                count(loaded),
                count(rejected),
                count(skipped)
            );
        }
        if mode == LoadKind::Undo.word() {
            return format!(
                "{} deleted, {} changed back, {} put back",
                plural(self.deleted, "row"),
                count(self.updated),
                count(loaded - self.updated)
            );
        }
        if mode == LoadKind::Restore.word() {
            return format!(
                "{} = {} restored + {} skipped",
                plural(read, "trimmed value"),
                count(loaded),
                count(skipped)
            );
        }
        format!(
            "{} read = {} loaded + {} rejected + {} skipped",
            plural(read, "row"),
            count(loaded),
            count(rejected),
            count(skipped)
        )
    }
}

/// How many values of one column a load shortened, and to what.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Trimmed {
    pub column: String,
    pub limit: u32,
    pub unit: Unit,
    pub longest: u64,
    pub rows: u64,
    /// The column was CHAR, which forgets the blanks at the end of what was kept.
    #[serde(skip)]
    pub padded: bool,
}

impl Trimmed {
    pub fn sentence(&self) -> String {
        let values = plural(self.rows, "value");
        let limit = plural(self.limit, self.unit.noun());
        format!(
            "{values} of {} trimmed to {limit}; the longest had {}",
            self.column,
            count(self.longest)
        )
    }
}

/// A file as the ledger recorded it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedObject {
    pub uri: String,
    pub size: u64,
    pub etag: String,
    pub rows: u64,
    /// Its partition as JSON, equal for objects of one partition.
    #[serde(skip)]
    pub partition: String,
    /// The Delta, Iceberg or Glue table that it was read as a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<VersionMark>,
}

impl LoadedObject {
    /// The values of its partition. The path of a table's file need not spell them.
    pub fn values(&self) -> Partition {
        match self.table {
            Some(_) => serde_json::from_str(&self.partition).unwrap_or_default(),
            None => Location::local(&self.uri).partition(),
        }
    }

    /// Whether `object`, which has the same URI, is still the version that was loaded.
    pub fn is_version(&self, object: &Object) -> bool {
        self.size == object.size && self.etag == object.etag
    }
}

/// The versions of tables that these files were read at, a sentence each.
pub fn versions_read(objects: &[LoadedObject]) -> BTreeSet<String> {
    let marks = objects.iter().filter_map(|object| object.table.as_ref());
    marks
        .filter_map(|mark| Some(format!("It read {} at version {}", mark.uri, mark.version?)))
        .collect()
}

/// One committed load. No value from the data is ever part of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct LoadRecord {
    pub load_id: String,
    pub table: String,
    #[serde(skip)]
    pub table_id: u32,
    /// Its number among its table's loads.
    #[serde(skip)]
    pub ordinal: u64,
    pub mode: String,
    /// The columns that it matched rows by.
    pub key: Vec<String>,
    /// Filled by the server.
    pub committed_at: String,
    /// The same, as finely as the server keeps it.
    #[serde(skip)]
    pub ended_at: jiff::Timestamp,
    pub database_user: String,
    pub operator: String,
    /// Whether the table was empty just before, which tells later loads that earlier rows are gone.
    #[serde(skip)]
    pub found_empty: bool,
    #[serde(flatten)]
    pub rows: RowCounts,
    pub files: u64,
    pub trimmed: Vec<Trimmed>,
    /// Those that it was the subject of, or carried out.
    pub restores: Vec<Restoration>,
    /// For an undo or a retry, the load that it is of.
    pub follows: Option<String>,
    /// For a retry, the columns in which a person corrected a value.
    pub corrected: Vec<String>,
    pub undone_by: Option<String>,
    pub retried_by: Option<String>,
    /// Why its rejected rows need no retry.
    pub dismissed: Option<String>,
    /// Until when its rows are kept for an undo.
    pub undo_until: Option<jiff::Timestamp>,
    /// Written, and read back only for a retry.
    #[serde(skip)]
    pub rejected_rows: Vec<RejectedRows>,
    pub rejects_file: Option<String>,
    pub command: String,
    /// Read only for one load at a time, since they are long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statements: Option<String>,
}

impl LoadRecord {
    pub fn unrestored(&self) -> impl Iterator<Item = &Trimmed> {
        self.trimmed.iter().filter(|trim| {
            self.undone_by.is_none() && !self.restores.iter().any(|done| done.column == trim.column)
        })
    }

    /// The settings that it was given in place of its schema file's.
    pub fn assignments(&self) -> Vec<Assignment> {
        flag_values(&self.command, "--set")
            .iter()
            .filter_map(|text| text.parse().ok())
            .collect()
    }

    /// Its mode, for a list.
    pub fn label(&self) -> String {
        let undone = if self.undone_by.is_some() {
            ", undone"
        } else {
            ""
        };
        format!("{}{undone}", self.mode)
    }

    pub fn can_be_retried(&self) -> bool {
        self.rows.rejected > 0 && self.undone_by.is_none() && self.retried_by.is_none()
    }

    /// The rejected rows that nobody has dealt with.
    pub fn open_rejects(&self) -> u64 {
        if self.can_be_retried() && self.dismissed.is_none() {
            self.rows.rejected
        } else {
            0
        }
    }

    pub fn can_be_undone(&self) -> bool {
        (self.undo_until.is_some() || self.is_baseline()) && self.undone_by.is_none()
    }

    pub fn is_baseline(&self) -> bool {
        self.mode == LoadKind::Baseline.word()
    }

    /// How it stands to other loads, a sentence each.
    pub fn sequels(&self) -> Vec<String> {
        let corrected = (!self.corrected.is_empty()).then(|| {
            format!(
                "A value of {} was corrected by hand",
                self.corrected.join(", ")
            )
        });
        let until = self.undo_until.filter(|_| self.can_be_undone());
        [
            self.follows
                .as_ref()
                .map(|load| format!("It is the {} of load {load}", self.mode)),
            corrected,
            self.retried_by
                .as_ref()
                .map(|load| format!("Its rejected rows were retried by {load}")),
            self.dismissed
                .as_ref()
                .map(|reason| format!("Its rejected rows were dismissed: {reason}")),
            self.undone_by
                .as_ref()
                .map(|load| format!("It was undone by {load}")),
            until.map(|until| format!("It can be undone until {} UTC", minute(until))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// One column of one load, put back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Restoration {
    pub restore_id: String,
    pub load_id: String,
    pub column: String,
}

impl Restoration {
    pub fn sentence(&self) -> String {
        format!(
            "{} of load {} restored by {}",
            self.column, self.load_id, self.restore_id
        )
    }
}

/// The loads to read from the ledger.
#[derive(Debug, Clone, Copy)]
pub enum LoadFilter<'a> {
    All,
    Only(&'a LoadId),
    /// Since this time, those that trimmed and those that left no earlier row; and however old,
    /// those that rejected rows.
    LossyOrReplacing(jiff::Timestamp),
    Runs(&'a RunFilter),
    /// Those into the same table after this one.
    After(&'a LoadRecord),
}

/// Which later loads of the same files count.
#[derive(Debug, Clone, Copy)]
pub enum Rereading {
    /// Those that write over the earlier rows, trimmed values included.
    Overwriting,
    /// Appends of the very same bytes, which bring in the rejected rows or reject them anew.
    Appending,
}

/// A load that has been undone. Both it and its undo are given by their numbers.
#[derive(Debug, Clone, Copy)]
pub struct UndoneLoad {
    pub load: u64,
    pub undo: u64,
    pub had_deleted: bool,
}

/// A person's word on some missing IDs, or on some time without rows.
#[derive(Debug, Clone)]
pub struct GapDecision {
    /// What the ranges count: the sequence's columns, or the seconds of a time column.
    pub subject: String,
    pub ranges: Vec<DecidedRange>,
    pub ordinal: u64,
    pub database_user: String,
    pub operator: String,
}

/// A range of IDs that an operator has accepted or reopened.
#[derive(Debug, Clone)]
pub struct DecidedRange {
    /// The stream's label.
    pub stream: String,
    pub ids: IdRange,
    /// `None` takes an earlier acceptance back.
    pub reason: Option<String>,
}

/// What the ledger remembers of one table. Loads are numbered per table, under its lock.
#[derive(Debug, Clone, Default)]
pub struct LoadHistory {
    pub loads: u64,
    /// The last load that found the table empty.
    pub last_found_empty: u64,
    pub last_replace: u64,
    /// No load has come since a baseline, or since its undo.
    pub rests_on_baseline: bool,
    /// Objects that a baseline has recorded in a table with rows. Theirs were never counted.
    pub unread: HashSet<String>,
    /// Objects whose load skipped keys that an undo has removed since.
    pub incomplete: HashSet<String>,
    /// For each partition, the last load that replaced it.
    pub replaced: HashMap<String, u64>,
    /// For each object, its latest load since the whole table was last replaced.
    pub objects: HashMap<String, (u64, LoadedObject)>,
    /// Objects that a replay has taken rows from since then.
    pub replayed: HashMap<String, (u64, LoadedObject)>,
    /// The versions of tables that those loads read, oldest first, each with its load.
    pub marks: Vec<(u64, VersionMark)>,
}

/// What the ledger says of one file, for one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    New,
    Seen,
    /// Seen, but the object has been overwritten since.
    Changed,
    /// Seen, but someone has emptied the table since.
    Emptied,
    /// Not seen, but a replay has put in some or all of its rows.
    Replayed,
    /// Seen, but its load skipped keys that an undo has removed since.
    Incomplete,
}

impl LoadHistory {
    fn has_rows(&self, loaded: &LoadedObject) -> bool {
        loaded.rows > 0 || self.unread.contains(&loaded.uri)
    }

    /// The objects with rows that no later load has deleted, each with the number of its load.
    pub fn in_table(&self) -> impl Iterator<Item = (u64, &LoadedObject)> {
        let replayed = self
            .replayed
            .iter()
            .filter(|(uri, _)| !self.objects.contains_key(*uri));
        let all = self
            .objects
            .iter()
            .chain(replayed)
            .map(|(_, (load, loaded))| (*load, loaded));
        all.filter(|(load, loaded)| {
            let is_replaced = self
                .replaced
                .get(&loaded.partition)
                .is_some_and(|later| later > load);
            self.has_rows(loaded) && !is_replaced && self.last_found_empty <= *load
        })
    }

    /// Whether a load after the one numbered `load` has read `object` again, or replaced its rows.
    pub fn supersedes(&self, load: u64, object: &LoadedObject) -> bool {
        let read_again = self.objects.get(&object.uri).map(|(later, _)| *later);
        let replaced = self.replaced.get(&object.partition).copied();
        read_again.max(replaced).max(Some(self.last_replace)) > Some(load)
    }

    pub fn state(&self, object: &Object, table_is_empty: bool) -> FileState {
        let is_replayed = !table_is_empty && self.replayed.contains_key(object.location.as_str());
        match self.objects.get(object.location.as_str()) {
            None if is_replayed => FileState::Replayed,
            None => FileState::New,
            Some((load, loaded))
                if self
                    .replaced
                    .get(&loaded.partition)
                    .is_some_and(|later| later > load) =>
            {
                FileState::New
            }
            Some((load, loaded))
                if self.has_rows(loaded) && (table_is_empty || self.last_found_empty > *load) =>
            {
                if is_replayed {
                    FileState::Replayed
                } else {
                    FileState::Emptied
                }
            }
            Some((_, loaded)) if !loaded.is_version(object) => FileState::Changed,
            Some(_) if self.incomplete.contains(object.location.as_str()) => FileState::Incomplete,
            Some(_) => FileState::Seen,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_stays_seen_until_its_rows_or_its_bytes_are_gone() {
        let object = Object::example("a", "1");
        let loaded = LoadedObject {
            table: None,
            uri: object.location.to_string(),
            size: 10,
            etag: "1".into(),
            rows: 5,
            partition: "p".into(),
        };
        let mut history = LoadHistory {
            loads: 2,
            last_found_empty: 2,
            ..LoadHistory::default()
        };
        assert_eq!(history.state(&object, false), FileState::New);
        history.objects.insert(loaded.uri.clone(), (2, loaded));
        history.replaced.insert("p".into(), 2);
        assert_eq!(history.state(&object, false), FileState::Seen);
        assert_eq!(
            history.state(&Object::example("a", "2"), false),
            FileState::Changed
        );
        assert_eq!(history.state(&object, true), FileState::Emptied);
        history.last_found_empty = 3;
        assert_eq!(history.state(&object, false), FileState::Emptied);
        history.replaced.insert("p".into(), 4);
        assert_eq!(history.state(&object, false), FileState::New);
    }
}
