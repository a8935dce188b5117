//! Tables in the lake, whose log or catalog says which files and rows they hold.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::location::{Location, NULL_FOLDER};
use super::writers::TableFormat;
use crate::model::load::mode::Partition;
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::types::ColumnType;

/// A Delta table's version, or the ID of an Iceberg snapshot. Only the former are in order.
pub type VersionId = i64;

/// A table as it was at one version.
#[derive(Debug, Clone, Serialize)]
pub struct LakeTable {
    pub format: TableFormat,
    /// Its folder, or its `glue://` name.
    #[serde(rename = "uri")]
    pub root: Location,
    /// Delta's log folder, or Iceberg's metadata file.
    #[serde(skip)]
    pub log: Location,
    /// Differs for a table that was dropped and made again in the same place.
    pub id: String,
    /// `None` for a table without a log, and before Iceberg's first snapshot.
    pub version: Option<VersionId>,
    #[serde(skip)]
    pub columns: Vec<TableField>,
    /// How many files it has at this version.
    pub files: usize,
    /// How a catalog says that its files are written.
    #[serde(skip)]
    pub reading: Option<FormatSettings>,
    /// Why this may not be the version that the table's owner sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl PartialEq for LakeTable {
    fn eq(&self, other: &Self) -> bool {
        (&self.root, &self.id, self.version) == (&other.root, &other.id, other.version)
    }
}

impl Eq for LakeTable {}

/// A column of a table, or a member of a struct, and how to find it in a file.
#[derive(Debug, Clone, Hash)]
pub struct TableField {
    pub name: String,
    /// It decides wherever a file has field IDs.
    pub id: Option<i32>,
    /// What other files call it.
    pub stored_names: Vec<String>,
    pub ty: FieldType,
    /// For the files that were written before it was added.
    pub default: Option<String>,
}

#[derive(Debug, Clone, Hash)]
pub enum FieldType {
    Simple(ColumnType),
    Struct(Vec<TableField>),
    List(Box<FieldType>),
    /// With the type of its values.
    Map(Box<FieldType>),
}

/// What a log or a catalog says of one data file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableFile {
    pub location: Location,
    pub partition: Partition,
    /// Of the columns that the file need not store, the value that all its rows have.
    pub constants: Partition,
    /// The rows that are no longer in the table, counted from 0.
    pub deleted: RoaringTreemap,
    /// The commit that added it, if it was found by that and may since have been compacted.
    pub added_by: Option<VersionId>,
}

/// A data file with its table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TablePart {
    pub table: Arc<LakeTable>,
    pub file: TableFile,
    /// Where it would lie if its table kept its partitions in `KEY=VALUE` folders.
    pub place: Location,
}

/// What one commit did to a table's rows. A compaction did nothing.
#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub version: Version,
    pub added: Vec<TableFile>,
    /// The partitions in which it updated or deleted rows. `None` if it does not say which.
    pub changed: Vec<Option<Partition>>,
}

/// One line of a table's history.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Version {
    #[serde(rename = "version")]
    pub id: VersionId,
    pub committed_at: Option<Timestamp>,
    /// In its writer's words.
    pub operation: String,
}

/// How much of its table a load leaves in the warehouse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// Only the files that the ledger lists.
    #[default]
    Part,
    Whole,
    /// All that was added after this version.
    Since(VersionId),
}

/// What the ledger keeps of the table that a loaded file was part of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionMark {
    pub uri: String,
    pub id: String,
    pub version: Option<VersionId>,
    pub reach: Reach,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added_by: Option<VersionId>,
}

impl LakeTable {
    pub fn sentence(&self) -> String {
        let version = match (self.format, self.version) {
            (_, None) => String::new(),
            (TableFormat::Iceberg, Some(id)) => format!(", read at snapshot {id}"),
            (_, Some(version)) => format!(", read at version {version}"),
        };
        format!("{} is {}{version}", self.root, self.format.noun())
    }

    /// The folder in which it would keep the files of a partition.
    pub fn folder_of(&self, partition: &Partition) -> Location {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%').add(b'=');
        let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let in_data = self.format == TableFormat::Iceberg && !self.root.is_in_catalog();
        let start = self.root.join(if in_data { "data/" } else { "" });
        partition.iter().fold(start, |folder, (key, value)| {
            let value = value.as_deref().map_or(NULL_FOLDER.into(), escaped);
            folder.join(&format!("{}={value}/", escaped(key)))
        })
    }
}

impl TableFile {
    /// A file that has all its rows, and stores none of its partition's columns.
    pub fn whole(location: Location, partition: Partition) -> Self {
        Self {
            location,
            constants: partition.clone(),
            partition,
            deleted: RoaringTreemap::new(),
            added_by: None,
        }
    }
}

impl TablePart {
    pub fn new(table: &Arc<LakeTable>, file: TableFile) -> Self {
        Self {
            place: table.folder_of(&file.partition).join(file.location.name()),
            table: table.clone(),
            file,
        }
    }

    pub fn mark(&self, reach: Reach) -> VersionMark {
        VersionMark {
            uri: self.table.root.to_string(),
            id: self.table.id.clone(),
            version: self.table.version,
            reach,
            added_by: self.file.added_by,
        }
    }
}

/// Of all that decides which rows the same bytes give.
impl Hash for TablePart {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.table.columns, &self.file.constants).hash(hasher);
        let reading = self.table.reading.as_ref();
        reading.map(FormatSettings::fingerprint).hash(hasher);
        self.file.deleted.iter().for_each(|row| row.hash(hasher));
    }
}

impl VersionMark {
    /// The ledger keeps a mark after the ETag, as the rest of the file's version.
    pub fn after(&self, etag: &str) -> String {
        format!("{etag} {}", serde_json::json!(self))
    }

    /// The ETag and the mark that [`Self::after`] has joined.
    pub fn split(stored: &str) -> (String, Option<Self>) {
        let marked = stored
            .split_once(' ')
            .and_then(|(etag, mark)| Some((etag.into(), Some(serde_json::from_str(mark).ok()?))));
        marked.unwrap_or((stored.into(), None))
    }
}

/// The newest version of which the warehouse has every row, by the marks of its loads, oldest
/// first. The chain breaks where a load was undone.
pub fn wholly_loaded<'a>(marks: impl Iterator<Item = &'a VersionMark>) -> Option<VersionId> {
    marks.fold(None, |whole, mark| match mark.reach {
        Reach::Whole => mark.version,
        Reach::Since(base) if whole == Some(base) => mark.version,
        _ => whole,
    })
}
