//! Delta tables: a checkpoint and the commits after it give the files of a version.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use roaring::RoaringTreemap;
use serde_json::Value as Json;

use super::delta_log::{Action, DeletionVector, FileAction, Log, Metadata, Protocol, actions_in};
use super::{Opened, VERSIONS_LISTED, absolute, damaged, deletions, simple_type};
use crate::lake::{Lake, REQUESTS_AT_ONCE};
use crate::model::error::{Error, Result};
use crate::model::load::mode::Partition;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::tables::{
    Commit, FieldType, LakeTable, TableField, TableFile, Version, VersionId,
};
use crate::model::source::writers::TableFormat;

const NEWEST_READER: u32 = 3;
/// A column of the type variant is refused by itself.
const KNOWN_FEATURES: [&str; 8] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantShredding",
];

/// What the actions up to one version come to.
#[derive(Default)]
struct State {
    files: HashMap<(Location, Option<DeletionVector>), FileAction>,
    metadata: Option<Metadata>,
    protocol: Option<Protocol>,
}

/// A table's folder, with its partition columns as the log names them.
struct Layout {
    root: Location,
    /// Each column's name, and its key among a file's partition values.
    keys: Vec<(String, String)>,
}

fn unsupported(root: &Location, feature: &str) -> Error {
    TableFormat::Delta.unsupported(root, feature)
}

/// Paths in the log are URIs, which are decoded once.
fn location(folder: &Location, path: &str) -> Result<Location> {
    let has_scheme = path
        .split_once(":/")
        .is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphanumeric));
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    if has_scheme || path.starts_with('/') {
        absolute(&decoded, folder)
    } else {
        Ok(folder.join(&decoded))
    }
}

impl State {
    /// `None` if the log lacks a commit that is needed.
    async fn at(
        lake: &Lake,
        folder: &Location,
        log: &Log,
        version: VersionId,
    ) -> Result<Option<Self>> {
        let root = folder.parent().unwrap_or(folder.clone());
        let checkpoint = log.checkpoints.range(..=version).next_back();
        let first = checkpoint.map_or(0, |(at, _)| at + 1);
        let Some(commits) = log.commits_between(first, version) else {
            return Ok(None);
        };
        let mut state = Self::default();
        let parts = checkpoint
            .map(|(_, parts)| parts.clone())
            .unwrap_or_default();
        let mut sidecars = Vec::new();
        for path in state.apply(lake, &root, parts).await? {
            sidecars.push(
                lake.named_file(&location(&folder.join("_sidecars/"), &path)?)
                    .await?,
            );
        }
        state
            .apply(lake, &root, [sidecars, commits].concat())
            .await?;
        Ok(Some(state))
    }

    /// Returns the paths of any sidecars.
    async fn apply(
        &mut self,
        lake: &Lake,
        root: &Location,
        files: Vec<Object>,
    ) -> Result<Vec<String>> {
        let key = |file: &FileAction| {
            Ok::<_, Error>((location(root, &file.path)?, file.deletion_vector.clone()))
        };
        let mut sidecars = Vec::new();
        let mut read = actions_in(lake, files).boxed();
        while let Some(actions) = read.try_next().await? {
            for removed in actions.iter().filter_map(|action| action.remove.as_ref()) {
                self.files.remove(&key(removed)?);
            }
            for action in actions {
                if let Some(added) = action.add {
                    self.files.insert(key(&added)?, added);
                }
                self.metadata = action.meta_data.or(self.metadata.take());
                self.protocol = action.protocol.or(self.protocol.take());
                sidecars.extend(action.sidecar.map(|sidecar| sidecar.path));
            }
        }
        Ok(sidecars)
    }
}

/// The error is the feature that cannot be read.
fn field_type(ty: &Json, mapping: &str) -> std::result::Result<FieldType, String> {
    let inner = |name: &str| field_type(&ty[name], mapping).map(Box::new);
    Ok(match ty["type"].as_str() {
        Some("struct") => FieldType::Struct(fields(ty, mapping)?),
        Some("array") => FieldType::List(inner("elementType")?),
        Some("map") if ty["keyType"].is_string() || mapping == "none" => {
            FieldType::Map(inner("valueType")?)
        }
        Some("map") => return Err("mapped columns inside the keys of a map".into()),
        Some("udt") => *inner("sqlType")?,
        _ if ty == "timestamp" => simple_type("timestamptz")?,
        _ => simple_type(ty.as_str().unwrap_or("unknown"))?,
    })
}

fn fields(parent: &Json, mapping: &str) -> std::result::Result<Vec<TableField>, String> {
    let field = |field: &Json| {
        let name = field["name"].as_str().unwrap_or_default();
        let notes = &field["metadata"];
        let physical = notes["delta.columnMapping.physicalName"]
            .as_str()
            .filter(|_| mapping != "none");
        let id = notes["delta.columnMapping.id"]
            .as_i64()
            .filter(|_| mapping == "id");
        Ok(TableField {
            name: name.into(),
            id: id.map(|id| id as i32),
            stored_names: vec![physical.unwrap_or(name).into()],
            ty: field_type(&field["type"], mapping)?,
            default: None,
        })
    };
    parent["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .map(field)
        .collect()
}

impl Layout {
    /// An empty value is NULL, whatever its type.
    fn partition(&self, file: &FileAction) -> Option<Partition> {
        let values = file.partition_values.as_ref();
        let value = |(name, key): &(String, String)| {
            let (_, value) = values?
                .iter()
                .find(|(stored, _)| stored.eq_ignore_ascii_case(key))?;
            Some((
                name.clone(),
                value.clone().filter(|value| !value.is_empty()),
            ))
        };
        self.keys.iter().map(value).collect()
    }

    async fn deleted(&self, lake: &Lake, vector: &DeletionVector) -> Result<RoaringTreemap> {
        const UUID_DIGITS: usize = 20;
        let unclear = || {
            damaged(
                &self.root.join("_delta_log/"),
                "a deletion vector is not as it says",
            )
        };
        let text = &vector.path_or_inline_dv;
        let stored = async |file: Location| {
            let bytes = vector.size_in_bytes.saturating_add(deletions::FRAME_BYTES);
            deletions::read(lake, &file, vector.offset.unwrap_or(1), bytes).await
        };
        let rows = match vector.storage_type.as_str() {
            "i" => deletions::from_z85(text)
                .and_then(|bytes| deletions::decode(&bytes))
                .ok_or_else(unclear)?,
            "p" => stored(location(&self.root, text)?).await?,
            _ => {
                let (prefix, id) = text
                    .split_at_checked(text.len().saturating_sub(UUID_DIGITS))
                    .ok_or_else(unclear)?;
                let id = deletions::from_z85(id)
                    .and_then(|id| uuid::Uuid::from_slice(&id).ok())
                    .ok_or_else(unclear)?;
                let slash = if prefix.is_empty() { "" } else { "/" };
                stored(
                    self.root
                        .join(&format!("{prefix}{slash}deletion_vector_{id}.bin")),
                )
                .await?
            }
        };
        if rows.len() == vector.cardinality {
            Ok(rows)
        } else {
            Err(unclear())
        }
    }

    async fn files(&self, lake: &Lake, added: Vec<FileAction>) -> Result<Vec<TableFile>> {
        let files = stream::iter(added).map(|added| async move {
            let location = location(&self.root, &added.path)?;
            let partition = self.partition(&added).ok_or_else(|| {
                damaged(
                    &self.root.join("_delta_log/"),
                    format!("it gives {} no partition", location.name()),
                )
            })?;
            let mut file = TableFile::whole(location, partition);
            if let Some(vector) = &added.deletion_vector {
                file.deleted = self.deleted(lake, vector).await?;
            }
            Ok(file)
        });
        files.buffered(REQUESTS_AT_ONCE).try_collect().await
    }
}

/// The table at `version`, or at its newest, with the actions that added its files.
async fn read(
    lake: &Lake,
    folder: &Location,
    log: &Log,
    version: VersionId,
) -> Result<Option<(LakeTable, Layout, Vec<FileAction>)>> {
    let root = folder.parent().unwrap_or(folder.clone());
    let Some(state) = State::at(lake, folder, log, version).await? else {
        return Ok(None);
    };
    let (metadata, protocol) = state
        .metadata
        .zip(state.protocol)
        .ok_or_else(|| damaged(folder, "it has no schema"))?;
    if protocol.min_reader_version > NEWEST_READER {
        return Err(unsupported(
            &root,
            &format!("reader version {}", protocol.min_reader_version),
        ));
    }
    let mut features = protocol.reader_features.iter().flatten();
    if let Some(unknown) =
        features.find(|feature| !KNOWN_FEATURES.contains(&feature.trim_end_matches("-preview")))
    {
        return Err(unsupported(&root, &format!("the feature {unknown}")));
    }
    let schema: Json = serde_json::from_str(&metadata.schema_string)
        .map_err(|_| damaged(folder, "its schema is no JSON"))?;
    let mapping = metadata
        .configuration
        .and_then(|mut settings| settings.remove("delta.columnMapping.mode")?);
    let columns = fields(&schema, &mapping.unwrap_or("none".into()).to_lowercase())
        .map_err(|feature| unsupported(&root, &feature))?;
    let key = |name: &String| {
        let column = columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name))?;
        Some((column.name.clone(), column.stored_names.first()?.clone()))
    };
    let keys = metadata
        .partition_columns
        .iter()
        .map(key)
        .collect::<Option<_>>();
    let layout = Layout {
        root: root.clone(),
        keys: keys.ok_or_else(|| damaged(folder, "a partition key is no column"))?,
    };
    let table = LakeTable {
        format: TableFormat::Delta,
        root,
        log: folder.clone(),
        id: metadata.id,
        version: Some(version),
        columns,
        files: 0,
        reading: None,
        doubt: None,
    };
    Ok(Some((table, layout, state.files.into_values().collect())))
}

pub async fn open(lake: &Lake, root: &Location) -> Result<Opened> {
    let folder = root.join("_delta_log/");
    let log = Log::list(lake, &folder).await?;
    let newest = log
        .newest()
        .ok_or_else(|| damaged(&folder, "it has no commit"))?;
    let (table, layout, added) = read(lake, &folder, &log, newest)
        .await?
        .ok_or_else(|| damaged(&folder, "it lacks some of its commits"))?;
    Ok((table, layout.files(lake, added).await?))
}

pub async fn files_at(
    lake: &Lake,
    table: &LakeTable,
    version: VersionId,
) -> Result<Option<Vec<TableFile>>> {
    let log = Log::list(lake, &table.log).await?;
    match read(lake, &table.log, &log, version).await? {
        Some((_, layout, added)) => layout.files(lake, added).await.map(Some),
        None => Ok(None),
    }
}

fn version_of(id: VersionId, actions: &[Action]) -> Version {
    let info = actions
        .iter()
        .find_map(|action| action.commit_info.as_ref())
        .unwrap_or(&Json::Null);
    Version {
        id,
        committed_at: info["timestamp"]
            .as_i64()
            .and_then(|time| Timestamp::from_millisecond(time).ok()),
        operation: info["operation"].as_str().unwrap_or_default().into(),
    }
}

pub async fn commits_since(
    lake: &Lake,
    table: &LakeTable,
    base: VersionId,
) -> Result<Option<Vec<Commit>>> {
    let log = Log::list(lake, &table.log).await?;
    let Some(newest) = table.version.filter(|newest| *newest > base) else {
        return Ok(None);
    };
    let Some((files, (_, layout, _))) = log
        .commits_between(base + 1, newest)
        .zip(read(lake, &table.log, &log, newest).await?)
    else {
        return Ok(None);
    };
    let mut commits = Vec::new();
    let mut read = actions_in(lake, files).boxed();
    while let Some(actions) = read.try_next().await? {
        let version = version_of(base + 1 + commits.len() as VersionId, &actions);
        let changes_data = |file: &FileAction| file.data_change != Some(false);
        let removed = actions.iter().filter_map(|action| action.remove.as_ref());
        let mut changed: Vec<Option<Partition>> = removed
            .filter(|file| changes_data(file))
            .map(|file| layout.partition(file))
            .collect();
        let mut added: Vec<FileAction> = actions
            .into_iter()
            .filter_map(|action| action.add)
            .filter(changes_data)
            .collect();
        // The table was partitioned otherwise then, and has since been written anew.
        changed.extend(
            added
                .extract_if(.., |file| layout.partition(file).is_none())
                .map(|_| None),
        );
        // A file that comes back with a vector is one that has lost rows, and the vector of an
        // earlier version may be gone.
        added.retain(|file| changed.is_empty() || file.deletion_vector.is_none());
        commits.push(Commit {
            version,
            added: layout.files(lake, added).await?,
            changed,
        });
    }
    Ok(Some(commits))
}

pub async fn versions(lake: &Lake, table: &LakeTable) -> Result<Vec<Version>> {
    let log = Log::list(lake, &table.log).await?;
    let (ids, files): (Vec<VersionId>, Vec<Object>) =
        log.commits.into_iter().rev().take(VERSIONS_LISTED).unzip();
    let read = actions_in(lake, files).zip(stream::iter(ids));
    read.map(|(actions, id)| Ok(version_of(id, &actions?)))
        .try_collect()
        .await
}
