//! The files of a Delta log, and the actions in them.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::damaged;
use crate::formats::records::each_record;
use crate::formats::value::{Value, json};
use crate::lake::{Lake, REQUESTS_AT_ONCE};
use crate::model::error::{Error, Result};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::tables::VersionId;

/// One line of a commit, or one row of a checkpoint. It has one of these.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub add: Option<FileAction>,
    pub remove: Option<FileAction>,
    pub meta_data: Option<Metadata>,
    pub protocol: Option<Protocol>,
    pub sidecar: Option<Sidecar>,
    pub commit_info: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAction {
    pub path: String,
    pub partition_values: Option<HashMap<String, Option<String>>>,
    /// False where rows are only rearranged.
    pub data_change: Option<bool>,
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    pub offset: Option<u64>,
    pub size_in_bytes: u64,
    pub cardinality: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: String,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    pub configuration: Option<HashMap<String, Option<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub reader_features: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Sidecar {
    pub path: String,
}

/// What lies in a table's `_delta_log`.
#[derive(Default)]
pub struct Log {
    pub commits: BTreeMap<VersionId, Object>,
    /// Those that have all their parts.
    pub checkpoints: BTreeMap<VersionId, Vec<Object>>,
}

impl Log {
    pub async fn list(lake: &Lake, folder: &Location) -> Result<Self> {
        let mut log = Self::default();
        let mut in_parts: BTreeMap<(VersionId, usize), Vec<Object>> = BTreeMap::new();
        for object in lake.files_in(folder).await? {
            let name: Vec<&str> = object.location.name().split('.').collect();
            let Some(version) = name[0].parse().ok().filter(|_| name[0].len() == 20) else {
                continue;
            };
            match name[1..] {
                ["json"] => _ = log.commits.insert(version, object),
                ["checkpoint", "parquet"] | ["checkpoint", _, "parquet" | "json"]
                    if object.size > 0 =>
                {
                    log.checkpoints.insert(version, vec![object]);
                }
                ["checkpoint", _, parts, "parquet"] if let Ok(parts) = parts.parse() => {
                    in_parts.entry((version, parts)).or_default().push(object);
                }
                _ => {}
            }
        }
        let whole = in_parts
            .into_iter()
            .filter(|((_, parts), found)| found.len() == *parts);
        log.checkpoints
            .extend(whole.map(|((version, _), parts)| (version, parts)));
        Ok(log)
    }

    pub fn newest(&self) -> Option<VersionId> {
        self.commits
            .keys()
            .last()
            .max(self.checkpoints.keys().last())
            .copied()
    }

    /// `None` unless every one from `first` to `last` is there.
    pub fn commits_between(&self, first: VersionId, last: VersionId) -> Option<Vec<Object>> {
        (first..=last)
            .map(|version| self.commits.get(&version).cloned())
            .collect()
    }
}

fn parse(object: &Object, bytes: Bytes) -> Result<Vec<Action>> {
    let file = &object.location;
    if file.name().ends_with(".json") {
        let actions = serde_json::Deserializer::from_slice(&bytes).into_iter();
        let actions: Vec<Action> = actions
            .collect::<serde_json::Result<_>>()
            .map_err(|cause| damaged(file, format!("line {} is no action", cause.line())))?;
        return if actions.is_empty() {
            Err(damaged(file, "it is empty"))
        } else {
            Ok(actions)
        };
    }
    let mut actions = Vec::new();
    each_record(
        object,
        bytes,
        &["add", "metaData", "protocol", "sidecar"],
        |mut row| {
            // A file's statistics are most of a checkpoint, and are not used.
            let is_used = |name: &Value| {
                let name = name.to_text().unwrap_or_default();
                !name.starts_with("stats") && !name.ends_with("_parsed")
            };
            if let Value::Members(kinds) = &mut row {
                for (_, action) in kinds {
                    if let Value::Members(members) = action {
                        members.retain(|(name, _)| is_used(name));
                    }
                }
            }
            let action = serde_json::from_str(&json::write(&row).0);
            actions.push(action.map_err(|_| damaged(file, "a row of it is no action"))?);
            Ok(())
        },
    )
    .map_err(|failure| super::of_log(file, failure))?;
    Ok(actions)
}

/// The actions of each of these files, in order.
pub fn actions_in(
    lake: &Lake,
    files: Vec<Object>,
) -> impl Stream<Item = Result<Vec<Action>>> + Send {
    // Many small commits share a thread, which takes longer to wake than one does to parse.
    const FILES_PER_TASK: usize = 64;
    let reads = stream::iter(files)
        .map(move |object| async move { Ok::<_, Error>((lake.read_all(&object).await?, object)) });
    let parsed = reads
        .buffered(REQUESTS_AT_ONCE)
        .ready_chunks(FILES_PER_TASK)
        .then(|files| async {
            let parse_all = move || {
                Vec::from_iter(
                    files
                        .into_iter()
                        .map(|read| read.and_then(|(bytes, object)| parse(&object, bytes))),
                )
            };
            tokio::task::spawn_blocking(parse_all)
                .await
                .map(stream::iter)
                .map_err(Error::internal)
        });
    parsed.try_flatten().boxed()
}
