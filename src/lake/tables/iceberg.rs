//! Iceberg tables: a snapshot's manifests give its files, and the rows that it has deleted.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use roaring::RoaringTreemap;

use super::iceberg_metadata::{self, Metadata, Snapshot};
use super::{Opened, VERSIONS_LISTED, damaged, deletions, of_log};
use crate::formats::records::each_record;
use crate::formats::value::{Value, hex};
use crate::lake::Lake;
use crate::model::error::{Error, Result};
use crate::model::load::mode::Partition;
use crate::model::source::location::Location;
use crate::model::source::tables::{Commit, LakeTable, TableField, TableFile, Version, VersionId};
use crate::model::source::writers::TableFormat;

/// Each is held whole while it is decoded.
const FILES_AT_ONCE: usize = 8;

/// One line of a snapshot's manifest list.
struct Manifest {
    path: String,
    spec: i64,
    sequence: i64,
    added_by: Option<VersionId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Existing,
    Added,
    Deleted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Rows,
    PositionDeletes,
    EqualityDeletes,
}

/// One line of a manifest.
struct Entry {
    status: Status,
    snapshot: Option<VersionId>,
    sequence: i64,
    content: Content,
    /// As it was recorded, which is how deletes name it.
    path: String,
    format: String,
    is_encrypted: bool,
    /// By the ID of the column whose value each is.
    identities: Vec<(i32, Option<String>)>,
    /// For a deletion vector: its data file, its offset and its length.
    vector: Option<(String, u64, u64)>,
}

/// A table's metadata, with where its files are.
struct Reader<'a> {
    lake: &'a Lake,
    folder: Location,
    metadata: Metadata,
    columns: Vec<TableField>,
}

/// Folds the `wanted` members of a log file's rows into a value. `each` gives `None` for a row that
/// lacks something.
async fn fold_records<T: Default + Send + 'static>(
    lake: &Lake,
    file: Location,
    wanted: &'static [&'static str],
    each: impl Fn(&mut T, &Value) -> Option<()> + Send + 'static,
) -> Result<T> {
    let (object, bytes) = lake.read_named(&file).await?;
    let folding = tokio::task::spawn_blocking(move || {
        let mut all = T::default();
        let take = |row: Value| {
            each(&mut all, &row).ok_or_else(|| damaged(&file, "a row of it lacks a field"))
        };
        each_record(&object, bytes, wanted, take).map_err(|failure| of_log(&file, failure))?;
        Ok(all)
    });
    folding.await.map_err(Error::internal)?
}

fn entry_of(row: &Value, manifest: &Manifest, identities: &[Option<i32>]) -> Option<Entry> {
    let file = row.member("data_file")?;
    let values = match file.member("partition") {
        Some(Value::Members(values)) => values.as_slice(),
        _ => &[],
    };
    let spelled = |value: &Value| match value {
        Value::Bytes(bytes) => Some(hex(bytes)),
        value => value.to_text().map(String::from),
    };
    let identities = identities
        .iter()
        .zip(values)
        .filter_map(|(id, (_, value))| Some(((*id)?, spelled(value))));
    let vector = || {
        let [offset, bytes] = ["content_offset", "content_size_in_bytes"]
            .map(|name| u64::try_from(file.number_of(name)?).ok());
        Some((
            file.text_of("referenced_data_file")?.into(),
            offset?,
            bytes?,
        ))
    };
    Some(Entry {
        status: *[Status::Existing, Status::Added, Status::Deleted]
            .get(row.number_of("status")? as usize)?,
        snapshot: row.number_of("snapshot_id").or(manifest.added_by),
        sequence: row
            .number_of("sequence_number")
            .unwrap_or(manifest.sequence),
        content: *[
            Content::Rows,
            Content::PositionDeletes,
            Content::EqualityDeletes,
        ]
        .get(file.number_of("content").unwrap_or(0) as usize)?,
        path: file.text_of("file_path")?.into(),
        format: file.text_of("file_format")?.to_uppercase(),
        is_encrypted: file.member("key_metadata").is_some(),
        identities: identities.collect(),
        vector: vector(),
    })
}

impl<'a> Reader<'a> {
    async fn open(lake: &'a Lake, file: &Location) -> Result<Self> {
        let folder = file
            .parent()
            .and_then(|folder| folder.parent())
            .unwrap_or(file.clone());
        let metadata = Metadata::read(lake, file).await?;
        let columns = metadata
            .columns()
            .map_err(|feature| TableFormat::Iceberg.unsupported(&folder, &feature))?;
        Ok(Self {
            lake,
            folder,
            metadata,
            columns,
        })
    }

    fn unsupported(&self, feature: &str) -> Error {
        TableFormat::Iceberg.unsupported(&self.folder, feature)
    }

    fn locate(&self, path: &str) -> Result<Location> {
        self.metadata.locate(&self.folder, path)
    }

    fn snapshot(&self, id: VersionId) -> Option<&Snapshot> {
        self.metadata
            .snapshots
            .iter()
            .find(|snapshot| snapshot.snapshot_id == id)
    }

    /// The current snapshot and its ancestors, newest first, for as far as they are kept.
    fn ancestors(&self) -> Vec<&Snapshot> {
        let all = &self.metadata.snapshots;
        let by_id: HashMap<VersionId, &Snapshot> = all
            .iter()
            .map(|snapshot| (snapshot.snapshot_id, snapshot))
            .collect();
        let find = |id: Option<VersionId>| by_id.get(&id?).copied();
        let line = std::iter::successors(find(self.metadata.version()), |child| {
            find(child.parent_snapshot_id)
        });
        line.take(all.len()).collect()
    }

    /// The entries of a snapshot's manifests, or only of those that it wrote itself.
    async fn entries(&self, snapshot: &Snapshot, only_own: bool) -> Result<Vec<Entry>> {
        let list = snapshot
            .manifest_list
            .as_ref()
            .ok_or_else(|| self.unsupported("a snapshot without a manifest list"))?;
        let wanted = &[
            "manifest_path",
            "partition_spec_id",
            "sequence_number",
            "added_snapshot_id",
        ];
        let mut manifests = fold_records(
            self.lake,
            self.locate(list)?,
            wanted,
            |all: &mut Vec<Manifest>, row| {
                all.push(Manifest {
                    path: row.text_of("manifest_path")?.into(),
                    spec: row.number_of("partition_spec_id")?,
                    sequence: row.number_of("sequence_number").unwrap_or(0),
                    added_by: row.number_of("added_snapshot_id"),
                });
                Some(())
            },
        )
        .await?;
        manifests.retain(|manifest| {
            !only_own
                || manifest
                    .added_by
                    .is_none_or(|id| id == snapshot.snapshot_id)
        });
        let reads = stream::iter(manifests).map(|manifest| async move {
            let identities = self.metadata.identities(manifest.spec);
            let wanted = &["status", "snapshot_id", "sequence_number", "data_file"];
            fold_records(
                self.lake,
                self.locate(&manifest.path)?,
                wanted,
                move |all: &mut Vec<Entry>, row| {
                    entry_of(row, &manifest, &identities).map(|entry| all.push(entry))
                },
            )
            .await
        });
        reads.buffered(FILES_AT_ONCE).try_concat().await
    }

    /// Of the columns that are partition keys in every spec that the table has had. A filter on
    /// another would pass over older files that have rows for it.
    fn partition(&self, entry: &Entry) -> Partition {
        let mut partition = self.constants(entry);
        let is_key = |name: &String| {
            let id = self
                .columns
                .iter()
                .find(|column| column.name == *name)
                .and_then(|column| column.id);
            self.metadata.always_partitions_by(id)
        };
        partition.retain(|(name, _)| is_key(name));
        partition
    }

    fn constants(&self, entry: &Entry) -> Partition {
        let named = |(id, value): &(i32, Option<String>)| {
            let column = self.columns.iter().find(|column| column.id == Some(*id))?;
            Some((column.name.clone(), value.clone()))
        };
        entry.identities.iter().filter_map(named).collect()
    }

    fn file(&self, entry: &Entry) -> Result<TableFile> {
        if entry.is_encrypted {
            return Err(self.unsupported("encryption"));
        }
        if entry.format != "PARQUET" {
            return Err(self.unsupported(&format!("data files in {}", entry.format)));
        }
        Ok(TableFile {
            constants: self.constants(entry),
            ..TableFile::whole(self.locate(&entry.path)?, self.partition(entry))
        })
    }

    /// The rows that one delete file deletes, by their files' recorded paths.
    async fn deleted_by(&self, entry: &Entry) -> Result<HashMap<String, RoaringTreemap>> {
        let file = self.locate(&entry.path)?;
        match &entry.vector {
            _ if entry.content == Content::EqualityDeletes => {
                Err(self.unsupported("equality deletes"))
            }
            Some((target, offset, bytes)) => Ok([(
                target.clone(),
                deletions::read(self.lake, &file, *offset, *bytes).await?,
            )]
            .into()),
            None => {
                fold_records(
                    self.lake,
                    file,
                    &["file_path", "pos"],
                    |all: &mut HashMap<String, RoaringTreemap>, row| {
                        let rows = all.entry(row.text_of("file_path")?.into()).or_default();
                        rows.insert(row.number_of("pos")?.try_into().ok()?);
                        Some(())
                    },
                )
                .await
            }
        }
    }

    async fn files(&self, snapshot: &Snapshot) -> Result<Vec<TableFile>> {
        let mut entries = self.entries(snapshot, false).await?;
        entries.retain(|entry| entry.status != Status::Deleted);
        let deletes: Vec<Entry> = entries
            .extract_if(.., |entry| entry.content != Content::Rows)
            .collect();
        let mut files = HashMap::new();
        for entry in &entries {
            if files
                .insert(entry.path.as_str(), (entry.sequence, self.file(entry)?))
                .is_some()
            {
                return Err(self.unsupported("a data file that is listed twice"));
            }
        }
        let reads = stream::iter(deletes).map(|entry| async move {
            Ok::<_, Error>((self.deleted_by(&entry).await?, entry.sequence))
        });
        let mut reads = reads.buffered(FILES_AT_ONCE);
        while let Some((deleted, sequence)) = reads.try_next().await? {
            for (path, rows) in deleted {
                // A delete may name a file that a compaction has removed since.
                if let Some((_, file)) = files
                    .get_mut(path.as_str())
                    .filter(|(written, _)| *written <= sequence)
                {
                    file.deleted |= rows;
                }
            }
        }
        Ok(files.into_values().map(|(_, file)| file).collect())
    }

    async fn commit(&self, snapshot: &Snapshot) -> Result<Commit> {
        let mut commit = Commit {
            version: version_of(snapshot),
            ..Commit::default()
        };
        if commit.version.operation == "replace" {
            return Ok(commit);
        }
        let entries = self.entries(snapshot, true).await?;
        for entry in entries
            .iter()
            .filter(|entry| entry.snapshot == Some(snapshot.snapshot_id))
        {
            match (entry.status, entry.content) {
                (Status::Existing, _) => {}
                (Status::Added, Content::Rows) => commit.added.push(self.file(entry)?),
                // It may apply to every partition.
                (_, Content::EqualityDeletes) => commit.changed.push(None),
                _ => commit.changed.push(Some(self.partition(entry))),
            }
        }
        // A writer may drop a whole manifest without listing what was in it.
        let says_so = commit.version.operation == "delete"
            || snapshot
                .summary
                .get("deleted-data-files")
                .is_some_and(|files| files != "0");
        commit
            .changed
            .extend((says_so && commit.changed.is_empty()).then_some(None));
        Ok(commit)
    }
}

fn version_of(snapshot: &Snapshot) -> Version {
    Version {
        id: snapshot.snapshot_id,
        committed_at: Timestamp::from_millisecond(snapshot.timestamp_ms).ok(),
        operation: snapshot
            .summary
            .get("operation")
            .cloned()
            .unwrap_or_default(),
    }
}

/// At the version of this metadata file, or else at the current one.
pub async fn open(lake: &Lake, root: &Location, metadata: Option<&Location>) -> Result<Opened> {
    let (log, doubt) = match metadata {
        Some(named) => (named.clone(), None),
        None => iceberg_metadata::current(lake, root).await?,
    };
    let reader = Reader::open(lake, &log).await?;
    let version = reader.metadata.version();
    let files = match version {
        Some(id) => {
            reader
                .files(
                    reader
                        .snapshot(id)
                        .ok_or_else(|| damaged(&log, "it lacks its current snapshot"))?,
                )
                .await?
        }
        None => Vec::new(),
    };
    let table = LakeTable {
        format: TableFormat::Iceberg,
        root: root.clone(),
        log,
        id: reader.metadata.table_uuid.unwrap_or_default(),
        version,
        columns: reader.columns,
        files: 0,
        reading: None,
        doubt,
    };
    Ok((table, files))
}

pub async fn files_at(
    lake: &Lake,
    table: &LakeTable,
    version: VersionId,
) -> Result<Option<Vec<TableFile>>> {
    let reader = Reader::open(lake, &table.log).await?;
    match reader.snapshot(version) {
        Some(snapshot) => reader.files(snapshot).await.map(Some),
        None => Ok(None),
    }
}

pub async fn commits_since(
    lake: &Lake,
    table: &LakeTable,
    base: VersionId,
) -> Result<Option<Vec<Commit>>> {
    let reader = Reader::open(lake, &table.log).await?;
    let ancestors = reader.ancestors();
    let Some(first) = ancestors
        .iter()
        .position(|snapshot| snapshot.parent_snapshot_id == Some(base))
    else {
        return Ok(None);
    };
    let mut commits = Vec::new();
    for at in (0..=first).rev() {
        commits.push(reader.commit(ancestors[at]).await?);
    }
    Ok(Some(commits))
}

pub async fn versions(lake: &Lake, table: &LakeTable) -> Result<Vec<Version>> {
    let reader = Reader::open(lake, &table.log).await?;
    Ok(reader
        .ancestors()
        .into_iter()
        .take(VERSIONS_LISTED)
        .map(version_of)
        .collect())
}
