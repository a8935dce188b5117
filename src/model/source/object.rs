//! Objects in the lake, which of them are data, and where a row came from.

use jiff::Timestamp;
use serde::Serialize;
use std::sync::Arc;

use super::location::Location;
use super::tables::TablePart;
use super::upstream::OpenSnapshot;
use super::writers;

/// An object as it was when listed. Every read insists on this very version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Object {
    #[serde(rename = "uri")]
    pub location: Location,
    pub size: u64,
    /// For a local file, its modification time and size.
    pub etag: String,
    pub modified: Option<Timestamp>,
    #[serde(skip)]
    pub origin: Origin,
}

/// What decides an object's rows, beside its bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    File,
    Table(Arc<TablePart>),
    /// It has no bytes, and stands for a whole table of another database.
    Upstream(OpenSnapshot),
}

/// An object that a listing passes over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    #[serde(rename = "uri")]
    pub location: Location,
    pub reason: &'static str,
}

pub const EMPTY: &str = "empty";
pub const EXCLUDED: &str = "excluded";

/// How much newer than its object a row can be. A multipart upload bears the time at which it
/// began, clocks and time zones are wrong, and IDs are handed out a little before their rows'
/// times.
const WRITING_MARGIN: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

impl Object {
    pub fn part(&self) -> Option<&TablePart> {
        match &self.origin {
            Origin::Table(part) => Some(part),
            _ => None,
        }
    }

    /// The path that spells its partition, which for a table's file need not be its own.
    pub fn place(&self) -> &Location {
        self.part().map_or(&self.location, |part| &part.place)
    }

    /// The path below `folder` that `dated` is held against.
    pub fn path_below(&self, folder: &Location) -> Option<&str> {
        let is_partitioned = self
            .part()
            .is_some_and(|part| !part.file.partition.is_empty());
        let own = self.location.below(folder);
        match self.place().below(folder) {
            placed if is_partitioned => placed.or(own),
            placed => own.or(placed),
        }
    }

    /// Whether it was written too early to hold a row of this time, or a later one.
    pub fn predates(&self, time: Timestamp) -> bool {
        self.modified
            .is_some_and(|written| time.duration_since(written) > WRITING_MARGIN)
    }

    /// Why this is not data. Only the path below `folder` is judged: the folder was chosen on
    /// purpose.
    pub fn skip_reason(&self, folder: &Location) -> Option<&'static str> {
        let path = self.location.below(folder).unwrap_or_default();
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        // A partition key may begin with an underscore.
        let hidden =
            |part: &str| part.starts_with('.') || (part.starts_with('_') && !part.contains('='));
        if self.location.is_folder() || name.ends_with("_$folder$") {
            Some("folder marker")
        } else if folders.split('/').any(hidden) {
            Some("in a hidden or temporary folder")
        } else if name.starts_with(['_', '.', '#']) || name.ends_with(".crc") {
            Some("marker or hidden file")
        } else if ["~", ".tmp", ".inprogress", "._COPYING_"]
            .iter()
            .any(|ending| name.ends_with(ending))
        {
            Some("temporary file")
        } else {
            writers::side_file(name).or((self.size == 0).then_some(EMPTY))
        }
    }
}

pub fn locations(objects: &[Object]) -> Vec<&Location> {
    objects.iter().map(|object| &object.location).collect()
}

/// A count of data objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
    /// Of the newest.
    pub modified: Option<Timestamp>,
}

impl Totals {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut totals = Self::default();
        for object in objects {
            totals.merge(Self {
                files: 1,
                bytes: object.size,
                modified: object.modified,
            });
        }
        totals
    }

    pub fn merge(&mut self, other: Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.modified = self.modified.max(other.modified);
    }
}

/// A row's origin: the index of its object among those being read, and its row there, from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowPosition {
    pub object: usize,
    pub row: u64,
}

impl RowPosition {
    pub const ROW_BITS: u32 = 40;

    pub fn plus(self, rows: usize) -> Self {
        Self {
            row: self.row + rows as u64,
            ..self
        }
    }

    /// One number that sorts in reading order, which a stage keeps beside each row.
    pub fn packed(self) -> i64 {
        (self.object as i64) << Self::ROW_BITS | self.row as i64
    }

    pub fn unpack(packed: i64) -> Self {
        Self {
            object: (packed >> Self::ROW_BITS) as usize,
            row: (packed & ((1 << Self::ROW_BITS) - 1)) as u64,
        }
    }
}

/// Names objects by their path below the folder that they share, which is short and still unique.
#[derive(Debug, Clone, Default)]
pub struct ShortNames(Vec<String>);

impl ShortNames {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object, IntoIter: Clone>) -> Self {
        let objects = objects.into_iter();
        let folder = Location::common_folder(objects.clone().map(|object| &object.location));
        let short = |location: &Location| {
            folder
                .as_ref()
                .and_then(|folder| location.below(folder))
                .unwrap_or(location.as_str())
                .to_owned()
        };
        Self(objects.map(|object| short(&object.location)).collect())
    }

    pub fn object(&self, index: usize) -> &str {
        self.0.get(index).map_or("?", String::as_str)
    }

    pub fn position(&self, position: RowPosition) -> String {
        format!(
            "{} row {}",
            self.object(position.object),
            crate::model::text::count(position.row)
        )
    }
}

#[cfg(test)]
impl Object {
    pub fn example(key: &str, etag: &str) -> Self {
        Self {
            location: Location::s3("b", key),
            size: 10,
            etag: etag.into(),
            modified: None,
            origin: Origin::File,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_below_the_source_can_hide_an_object() {
        let folder = Location::s3("b", "_raw/");
        let skipped = |key: &str| Object::example(key, "1").skip_reason(&folder).is_some();
        for key in [
            "_raw/_SUCCESS",
            "_raw/x_$folder$",
            "_raw/.a.crc",
            "_raw/_temporary/0/a",
            "_raw/k=1/",
            "_raw/a.tmp",
        ] {
            assert!(skipped(key), "{key}");
        }
        for key in ["_raw/a.parquet", "_raw/_k=1/a", "_raw/20240701_0001_abc"] {
            assert!(!skipped(key), "{key}");
        }
    }

    #[test]
    fn places_survive_packing_in_order() {
        let early = RowPosition {
            object: 1,
            row: 9_000_000_000,
        };
        let late = RowPosition { object: 2, row: 1 };
        assert_eq!(RowPosition::unpack(early.packed()), early);
        assert!(early.packed() < late.packed());
    }
}
