//! What the programs that write a lake leave beside their data, and what it says about which files
//! are data.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::Serialize;

use super::location::Location;
use crate::model::error::{Code, Error};

pub const SPARK_LOG: &str = "_spark_metadata/";
pub const ICEBERG_METADATA: &str = "metadata/";
pub const MANIFEST: &str = "manifest";

/// A kind of table whose rows are not simply those of the files in its folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableFormat {
    Delta,
    Iceberg,
    Hudi,
    HiveAcid,
    /// Plain files, in the partitions that the catalog lists.
    Glue,
}

impl TableFormat {
    /// The table that this file or folder shows to exist, with the table's own folder.
    pub fn marked_by(location: &Location) -> Option<(Self, Location)> {
        location.folders().find_map(|folder| {
            let format = match folder.name() {
                "_delta_log/" => Self::Delta,
                ".hoodie/" => Self::Hudi,
                ICEBERG_METADATA if location.below(&folder).is_some_and(is_iceberg_metadata) => {
                    Self::Iceberg
                }
                name if is_acid_folder(name) => Self::HiveAcid,
                _ => return None,
            };
            Some((format, folder.parent()?))
        })
    }

    pub fn skip_reason(self) -> &'static str {
        match self {
            Self::Delta => "in a Delta table",
            Self::Iceberg => "in an Iceberg table",
            Self::Hudi => "in a Hudi table",
            Self::HiveAcid => "in a Hive ACID table",
            Self::Glue => "in a Glue table",
        }
    }

    pub fn noun(self) -> &'static str {
        self.skip_reason().trim_start_matches("in ")
    }

    /// For a table that uses something that dunnage cannot read.
    pub fn unsupported(self, table: &Location, feature: &str) -> Error {
        let message = format!(
            "{table} is {} with {feature}, which dunnage does not read",
            self.noun()
        );
        Error::new(Code::TableFormat, message).hint(
            "Have Spark, Athena or Trino write its current rows to another folder as plain \
             Parquet, and use that.",
        )
    }

    pub fn refusal(self, table: &Location) -> Error {
        let kind = self.noun();
        let message = format!(
            "{table} is {kind}, whose files also hold rows that it has deleted or replaced"
        );
        Error::new(Code::TableFormat, message).hint(
            "dunnage does not read its log. Have Spark, Athena or Trino write its current rows \
             to another folder as plain Parquet, and use that. If it only lies inside the source, \
             exclude it.",
        )
    }
}

pub fn is_iceberg_version(name: &str) -> bool {
    name.trim_end_matches(".gz").ends_with(".metadata.json")
}

/// The manifest lists count too, since the first page of a long listing may end before any JSON.
fn is_iceberg_metadata(name: &str) -> bool {
    let is_manifest_list = name.starts_with("snap-") && name.ends_with(".avro");
    !name.contains('/') && (is_iceberg_version(name) || is_manifest_list)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Hive pads its write IDs to seven digits, which tells `delta_0000002_0000002` from a folder named
/// after two days.
fn is_acid_folder(name: &str) -> bool {
    let is_write_id = |id: &&str| id.len() == 7 && is_digits(id);
    let write_ids = |rest: &str| {
        rest.trim_end_matches('/')
            .split('_')
            .take_while(is_write_id)
            .count()
    };
    name.strip_prefix("base_")
        .is_some_and(|rest| write_ids(rest) == 1)
        || name
            .trim_start_matches("delete_")
            .strip_prefix("delta_")
            .is_some_and(|rest| write_ids(rest) == 2)
}

/// Why a file of this name only describes the data beside it.
pub fn side_file(name: &str) -> Option<&'static str> {
    // Kafka Connect names its files TOPIC+PARTITION+OFFSET. With another separator, the offset has
    // ten digits.
    let ends_in_offset = |stem: &str| {
        let start = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        start.len() < stem.len() && (start.ends_with('+') || stem.len() - start.len() >= 10)
    };
    let is_query_id = |stem: &str| uuid::Uuid::try_parse(stem).is_ok();
    if [".keys.", ".headers."].iter().any(|part| {
        name.rsplit_once(part)
            .is_some_and(|(stem, _)| ends_in_offset(stem))
    }) {
        Some("Kafka Connect's keys or headers")
    } else if name.ends_with(".csv.metadata")
        || ["-manifest.csv", ".metadata"]
            .iter()
            .any(|ending| name.strip_suffix(ending).is_some_and(is_query_id))
    {
        Some("Athena's description of a result")
    } else {
        None
    }
}

/// Whether Redshift's UNLOAD would give a part this name: `0000_part_00`, or `000` without
/// PARALLEL.
pub fn is_unloaded_part(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    is_digits(stem)
        || stem
            .rsplit_once("_part_")
            .is_some_and(|(_, number)| is_digits(number))
}

/// Whether a batch job wrote this file. Running such a job again writes the same rows under new
/// names.
pub fn is_job_output(name: &str) -> bool {
    name.starts_with("part-") || name.contains("_part_")
}

/// The path below `root` of a file that a log in `root` names by its whole URI. The folder may have
/// been copied or mounted elsewhere since, and then only the partition folders and the name still
/// hold.
fn path_below(root: &Location, uri: &str) -> String {
    let without_scheme = |uri: &'_ str| {
        uri.split_once(':')
            .map_or(uri, |(_, rest)| rest)
            .trim_start_matches('/')
            .to_owned()
    };
    if let Some(path) = without_scheme(uri).strip_prefix(&without_scheme(root.as_str())) {
        return path.to_owned();
    }
    let mut parts = uri.rsplit('/');
    let name = parts.next();
    let mut path: Vec<&str> = name
        .into_iter()
        .chain(parts.take_while(|part| part.contains('=')))
        .collect();
    let own_partitions = root
        .as_str()
        .rsplit('/')
        .skip(1)
        .take_while(|part| part.contains('='))
        .count();
    path.truncate(path.len().saturating_sub(own_partitions).max(1));
    path.reverse();
    path.join("/")
}

/// The parts that an UNLOAD manifest lists, with their sizes where it gives them. `None` if it is
/// no manifest.
pub fn unloaded_parts(folder: &Location, text: &[u8]) -> Option<BTreeMap<Location, Option<u64>>> {
    #[derive(Deserialize)]
    struct Manifest {
        entries: Vec<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        url: String,
        #[serde(default)]
        meta: serde_json::Value,
    }
    let parts = serde_json::from_slice::<Manifest>(text)
        .ok()?
        .entries
        .into_iter();
    Some(
        parts
            .map(|part| {
                (
                    folder.join(&path_below(folder, &part.url)),
                    part.meta["content_length"].as_u64(),
                )
            })
            .collect(),
    )
}

/// One file of a Spark stream's log. A compact one repeats all that came before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SparkBatch {
    pub number: u64,
    pub is_compact: bool,
}

impl SparkBatch {
    pub fn named(name: &str) -> Option<Self> {
        let number = name.trim_end_matches(".compact");
        Some(Self {
            number: number.parse().ok()?,
            is_compact: number != name,
        })
    }
}

/// Applies one batch of the log in `root` to the files committed so far. `None` if it is damaged.
pub fn apply_spark_batch(
    root: &Location,
    text: &[u8],
    committed: &mut HashSet<Location>,
) -> Option<()> {
    #[derive(Deserialize)]
    struct Change {
        path: String,
        action: Option<String>,
    }
    let mut lines = str::from_utf8(text).ok()?.lines();
    lines.next().filter(|version| *version == "v1")?;
    for line in lines.filter(|line| !line.is_empty()) {
        let change: Change = serde_json::from_str(line).ok()?;
        let file = root.join(&path_below(
            root,
            &percent_decode_str(&change.path).decode_utf8_lossy(),
        ));
        match change.action.as_deref() {
            Some("delete") => committed.remove(&file),
            _ => committed.insert(file),
        };
    }
    Some(())
}

/// What Databricks' `_started_ID` and `_committed_ID` markers say about the files of one folder.
#[derive(Debug, Default)]
pub struct DatabricksCommits {
    started: HashSet<String>,
    committed: HashSet<String>,
    added: HashSet<String>,
    removed: HashSet<String>,
}

impl DatabricksCommits {
    pub const STARTED: &str = "_started_";
    pub const COMMITTED: &str = "_committed_";

    pub fn start(&mut self, transaction: &str) {
        self.started.insert(transaction.to_owned());
    }

    /// `None` if the marker is damaged.
    pub fn commit(&mut self, transaction: &str, text: &[u8]) -> Option<()> {
        #[derive(Deserialize)]
        struct Commit {
            #[serde(default)]
            added: Vec<String>,
            #[serde(default)]
            removed: Vec<String>,
        }
        let commit: Commit = serde_json::from_slice(text).ok()?;
        self.committed.insert(transaction.to_owned());
        self.added.extend(commit.added);
        self.removed.extend(commit.removed);
        Some(())
    }

    /// Whether the file of this name is data. `None` if it may belong to a job that has not
    /// committed.
    pub fn shows(&self, name: &str) -> Option<bool> {
        let transaction = name
            .split_once("-tid-")
            .and_then(|(_, rest)| rest.split('-').next());
        match transaction {
            _ if self.removed.contains(name) => Some(false),
            _ if self.added.contains(name) => Some(true),
            // Markers are cleared away after a time, and a file that has none is visible.
            Some(id) => Some(!self.started.contains(id) && !self.committed.contains(id)),
            None => self.started.is_subset(&self.committed).then_some(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_known_by_their_logs_and_not_by_names_like_them() {
        let marked = |key: &str| {
            TableFormat::marked_by(&Location::s3("b", key)).map(|(_, table)| table.to_string())
        };
        for key in [
            "t/_delta_log/0.json",
            "t/.hoodie/a/b",
            "t/metadata/v1.metadata.json",
            "t/base_0000003/bucket_0",
        ] {
            assert_eq!(marked(key).as_deref(), Some("s3://b/t/"), "{key}");
        }
        for key in [
            "t/metadata/a.json",
            "t/a.metadata.json",
            "t/delta_20240101_20240102/a",
            "t/base_2024/a",
        ] {
            assert_eq!(marked(key), None, "{key}");
        }
    }

    #[test]
    fn a_log_finds_its_files_after_the_folder_has_moved() {
        let root = Location::s3("b", "copy/run=1/");
        assert_eq!(path_below(&root, "s3a://b/copy/run=1/x/a"), "x/a");
        assert_eq!(path_below(&root, "dbfs:/mnt/run=1/d=2/a"), "d=2/a");
        assert_eq!(
            path_below(&Location::local("/lake/"), "s3://b/out/d=2/a"),
            "d=2/a"
        );
    }

    #[test]
    fn only_a_writers_own_side_files_are_passed_over() {
        for name in [
            "o+0+0000000000.keys.json",
            "o-0-0000000012.headers.avro",
            "q.csv.metadata",
        ] {
            assert!(side_file(name).is_some(), "{name}");
        }
        for name in ["api.keys.json", "2024-01.keys.csv", "cargo-manifest.csv"] {
            assert_eq!(side_file(name), None, "{name}");
        }
    }
}
