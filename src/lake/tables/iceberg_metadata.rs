//! An Iceberg table's metadata file: which one is current, and the schema and snapshots in it.

use std::collections::HashMap;
use std::io::Read;

use serde::Deserialize;
use serde_json::Value as Json;

use super::{absolute, damaged, simple_type};
use crate::lake::Lake;
use crate::model::error::{Code, Error, Result};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::tables::{FieldType, TableField, VersionId};
use crate::model::source::writers::{self, ICEBERG_METADATA};
use crate::model::text::some_of;

const NEWEST_FORMAT: u32 = 3;
const MAX_METADATA_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    format_version: u32,
    pub table_uuid: Option<String>,
    location: String,
    /// Format 1 may have only this schema and the spec below.
    schema: Option<Json>,
    #[serde(default)]
    schemas: Vec<Json>,
    current_schema_id: Option<i64>,
    #[serde(default)]
    partition_spec: Vec<PartitionField>,
    #[serde(default)]
    partition_specs: Vec<PartitionSpec>,
    current_snapshot_id: Option<VersionId>,
    #[serde(default)]
    pub snapshots: Vec<Snapshot>,
    #[serde(default)]
    properties: HashMap<String, Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i64,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionField {
    transform: String,
    source_id: Option<i32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    pub snapshot_id: VersionId,
    pub parent_snapshot_id: Option<VersionId>,
    pub timestamp_ms: i64,
    pub manifest_list: Option<String>,
    #[serde(default)]
    pub summary: HashMap<String, String>,
}

/// What files without field IDs call a field.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct MappedName {
    field_id: Option<i32>,
    names: Vec<String>,
    #[serde(default)]
    fields: Vec<MappedName>,
}

type NameMapping = HashMap<i32, Vec<String>>;

fn number_of(file: &Object) -> Option<u64> {
    let name = file.location.name().trim_start_matches('v');
    name.split(['-', '.']).next()?.parse().ok()
}

/// The current metadata file of the table in `root`, with any doubt that it is.
pub async fn current(lake: &Lake, root: &Location) -> Result<(Location, Option<String>)> {
    let folder = root.join(ICEBERG_METADATA);
    let mut files = lake.files_in(&folder).await?;
    let hint = match files
        .iter()
        .find(|file| file.location.name() == "version-hint.text")
    {
        Some(hint) => String::from_utf8_lossy(&lake.read_all(hint).await?)
            .trim()
            .to_owned(),
        None => String::new(),
    };
    files.retain(|file| writers::is_iceberg_version(file.location.name()));
    let is_hinted = |file: &&Object| {
        !hint.is_empty()
            && [format!("{hint}.metadata.json"), hint.clone()]
                .iter()
                .any(|name| name == file.location.name())
    };
    if let Some(named) = files.iter().find(is_hinted) {
        return Ok((named.location.clone(), None));
    }
    // A hint's number lags where its writer stopped right after the commit, which is the renaming.
    let highest = files.iter().filter_map(number_of).max();
    files.retain(|file| number_of(file) == highest);
    match files.as_slice() {
        [] => Err(damaged(&folder, "it has no metadata file")),
        [only] => {
            let doubt = (!only.location.name().starts_with('v')).then(|| {
                format!(
                    "only its catalog knows the current version of {root}, so the highest is \
                     read, which a failed commit may have left"
                )
            });
            Ok((only.location.clone(), doubt))
        }
        several => {
            let names = some_of(several.iter().map(|file| file.location.name()));
            let message = format!("{folder} has several newest versions: {names}");
            Err(Error::new(Code::UnclearFiles, message).hint(
                "Only the catalog knows which was committed. Name the table as \
                 glue://DATABASE/TABLE, or the right metadata file as the source.",
            ))
        }
    }
}

impl Metadata {
    pub async fn read(lake: &Lake, file: &Location) -> Result<Self> {
        let (_, mut bytes) = lake.read_named(file).await?;
        if file.name().contains(".gz") {
            let mut plain = Vec::new();
            let mut decoder =
                flate2::read::MultiGzDecoder::new(&bytes[..]).take(MAX_METADATA_BYTES);
            decoder
                .read_to_end(&mut plain)
                .map_err(|cause| damaged(file, cause))?;
            bytes = plain.into();
        }
        serde_json::from_slice(&bytes).map_err(|cause| {
            damaged(
                file,
                format!("line {} is not as Iceberg writes it", cause.line()),
            )
        })
    }

    /// `None` before the first commit.
    pub fn version(&self) -> Option<VersionId> {
        self.current_snapshot_id.filter(|id| *id != -1)
    }

    /// A file that the table names, which has moved with it if the table is now in `root`.
    pub fn locate(&self, root: &Location, path: &str) -> Result<Location> {
        let bare = |uri: &'_ str| {
            uri.split_once(":/")
                .map_or(uri, |(_, rest)| rest)
                .trim_matches('/')
                .to_owned()
        };
        match bare(path).strip_prefix(&format!("{}/", bare(&self.location))) {
            Some(inside) => Ok(root.join(inside)),
            None => absolute(path, root),
        }
    }

    /// For each field of a partition spec, the ID of the column whose very value it is.
    pub fn identities(&self, spec: i64) -> Vec<Option<i32>> {
        let stated = self.partition_specs.iter().find(|it| it.spec_id == spec);
        let fields = stated.map_or(&self.partition_spec, |spec| &spec.fields);
        fields
            .iter()
            .map(|field| field.source_id.filter(|_| field.transform == "identity"))
            .collect()
    }

    pub fn always_partitions_by(&self, column: Option<i32>) -> bool {
        let mut specs = self.partition_specs.iter();
        specs.all(|spec| self.identities(spec.spec_id).contains(&column))
    }

    /// The error is the feature that cannot be read.
    pub fn columns(&self) -> std::result::Result<Vec<TableField>, String> {
        if self.format_version > NEWEST_FORMAT {
            return Err(format!("format version {}", self.format_version));
        }
        if self.properties.contains_key("encryption.key-id") {
            return Err("encryption".into());
        }
        let mapping = match self
            .properties
            .get("schema.name-mapping.default")
            .and_then(Json::as_str)
        {
            Some(text) => {
                let mut left: Vec<MappedName> =
                    serde_json::from_str(text).map_err(|_| "a damaged name mapping")?;
                let mut mapping = NameMapping::new();
                while let Some(mapped) = left.pop() {
                    mapping.extend(mapped.field_id.zip(Some(mapped.names)));
                    left.extend(mapped.fields);
                }
                Some(mapping)
            }
            None => None,
        };
        let current = self
            .schemas
            .iter()
            .find(|schema| schema["schema-id"].as_i64() == self.current_schema_id);
        fields(
            current
                .or(self.schema.as_ref())
                .ok_or("no current schema")?,
            mapping.as_ref(),
        )
    }
}

fn field_type(ty: &Json, mapping: Option<&NameMapping>) -> std::result::Result<FieldType, String> {
    let inner = |name: &str| field_type(&ty[name], mapping).map(Box::new);
    Ok(match ty["type"].as_str() {
        Some("struct") => {
            let members = fields(ty, mapping)?;
            if members.iter().any(|member| member.default.is_some()) {
                return Err("a default inside a struct".into());
            }
            FieldType::Struct(members)
        }
        Some("list") => FieldType::List(inner("element")?),
        Some("map") => FieldType::Map(inner("value")?),
        _ => simple_type(ty.as_str().unwrap_or("?"))?,
    })
}

fn fields(
    parent: &Json,
    mapping: Option<&NameMapping>,
) -> std::result::Result<Vec<TableField>, String> {
    let field = |field: &Json| {
        let name = field["name"].as_str().unwrap_or_default().to_owned();
        let id = field["id"].as_i64().map(|id| id as i32);
        let is_bytes = field["type"]
            .as_str()
            .is_some_and(|ty| ty == "binary" || ty.starts_with("fixed"));
        let default = match &field["initial-default"] {
            Json::Null => None,
            Json::String(digits) if is_bytes => Some(format!("\\x{digits}")),
            Json::String(text) => Some(text.clone()),
            Json::Array(_) | Json::Object(_) => return Err("a nested default".to_owned()),
            other => Some(other.to_string()),
        };
        let mapped = |mapping: &NameMapping| {
            id.and_then(|id| mapping.get(&id))
                .cloned()
                .unwrap_or_default()
        };
        Ok(TableField {
            stored_names: mapping.map_or(vec![name.clone()], mapped),
            name,
            id,
            ty: field_type(&field["type"], mapping)?,
            default,
        })
    };
    parent["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .map(field)
        .collect()
}
