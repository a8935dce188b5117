//! What Spark, Hive and pandas note in a footer about values whose stored form is not what they
//! mean.

use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::Type;
use serde_json::Value as Json;

use crate::model::schema::source_type::Coding;

/// What a file's writer recorded about its times and its types.
pub struct WriterNotes {
    /// Of dates and of timestamps that are not INT96.
    pub times: Option<Coding>,
    pub int96: Option<Coding>,
    pandas: Json,
    spark_schema: Json,
}

/// An index that pandas has stored as three numbers in the footer, and not as a column.
#[derive(Debug, Clone)]
pub struct RangeIndex {
    pub name: String,
    pub start: i64,
    pub step: i64,
    length: i128,
}

impl RangeIndex {
    /// A footer is often copied to files that hold only some of the rows, whose numbers are then
    /// lost.
    pub fn fits(&self, rows: i64) -> bool {
        self.length == rows.into()
    }
}

impl WriterNotes {
    pub fn of(file: &FileMetaData) -> Self {
        let note = |key: &str| {
            let found = file
                .key_value_metadata()?
                .iter()
                .find(|pair| pair.key == key)?;
            Some(found.value.as_deref().unwrap_or_default())
        };
        let json = |key: &str| {
            note(key)
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default()
        };
        let spark_version: Option<Vec<u32>> = note("org.apache.spark.version").map(|version| {
            version
                .split('.')
                .map_while(|part| part.parse().ok())
                .collect()
        });
        let spark_schema: Json = json("org.apache.spark.sql.parquet.row.metadata");
        // Spark began to note its version shortly before it changed its calendar.
        let is_spark_before = |version: [u32; 2]| {
            spark_version
                .as_ref()
                .map_or(!spark_schema.is_null() && is_written_by_java(file), |own| {
                    own[..] < version[..]
                })
        };
        let zone = note("org.apache.spark.timeZone").or(note("writer.time.zone"));
        let in_utc = zone.is_some_and(|zone| ["UTC", "Etc/UTC", "GMT", "Z"].contains(&zone));
        let hybrid = |mark: &str, until: [u32; 2]| {
            let is_marked = note(mark).is_some() || note("writer.date.proleptic") == Some("false");
            (is_marked || is_spark_before(until)).then_some(Coding::HybridCalendar { in_utc })
        };
        let pandas: Json = json("pandas");
        Self {
            times: hybrid("org.apache.spark.legacyDateTime", [3, 0])
                .or(pandas.is_object().then_some(Coding::Finite)),
            int96: hybrid("org.apache.spark.legacyINT96", [3, 1]),
            pandas,
            spark_schema,
        }
    }

    pub fn range_index(&self) -> Option<RangeIndex> {
        let index = self.pandas["index_columns"]
            .as_array()?
            .iter()
            .find(|index| index["kind"] == "range")?;
        let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
        let step = step.filter(|step| *step != 0)?;
        let distance = (i128::from(stop?) - i128::from(start?)) * i128::from(step.signum());
        let length = distance
            .max(0)
            .unsigned_abs()
            .div_ceil(step.unsigned_abs().into()) as i128;
        Some(RangeIndex {
            name: index["name"].as_str()?.to_owned(),
            start: start?,
            step,
            length,
        })
    }

    /// The name of a type in this top-level column that dunnage cannot decode.
    pub fn unknown_type(&self, column: &Type) -> Option<String> {
        let described = |list: &Json, key: &str| {
            list.as_array()?
                .iter()
                .find(|it| it[key] == column.name())
                .cloned()
        };
        let of_pandas = described(&self.pandas["columns"], "field_name").and_then(|described| {
            let ty = described["numpy_type"].as_str()?;
            let is_plain_number =
                column.is_primitive() && column.get_basic_info().logical_type_ref().is_none();
            (ty.starts_with("period[") && is_plain_number).then(|| format!("pandas {ty}"))
        });
        let of_spark = described(&self.spark_schema["fields"], "name")
            .and_then(|field| spark_type(&field["type"]));
        logical_type(column)
            .map(str::to_owned)
            .or(of_pandas)
            .or(of_spark)
    }
}

/// Other writers pass Spark's schema on when they rewrite its files, and use the modern calendar.
fn is_written_by_java(file: &FileMetaData) -> bool {
    file.created_by()
        .is_some_and(|writer| writer.starts_with("parquet-mr"))
}

/// Spark stores these as bare numbers or structs.
fn spark_type(ty: &Json) -> Option<String> {
    match ty {
        Json::String(name) => {
            (name.starts_with("interval") || name == "variant").then(|| format!("Spark {name}"))
        }
        Json::Object(_) if ty["type"] == "udt" => Some("Spark user-defined type".into()),
        Json::Object(_) => {
            let members = ty["fields"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|field| &field["type"]);
            members
                .chain(["elementType", "keyType", "valueType"].map(|key| &ty[key]))
                .find_map(spark_type)
        }
        _ => None,
    }
}

fn logical_type(node: &Type) -> Option<&'static str> {
    use LogicalType as L;
    let info = node.get_basic_info();
    match info.logical_type_ref() {
        Some(L::Variant { .. }) => Some("VARIANT"),
        Some(L::Geometry { .. }) => Some("GEOMETRY"),
        Some(L::Geography { .. }) => Some("GEOGRAPHY"),
        _ if info.converted_type() == ConvertedType::BSON => Some("BSON"),
        None if is_shaped_like_variant(node) => Some("VARIANT"),
        None
        | Some(
            L::String
            | L::Map
            | L::List
            | L::Enum
            | L::Decimal { .. }
            | L::Date
            | L::Time { .. }
            | L::Timestamp { .. }
            | L::Integer { .. }
            | L::Unknown
            | L::Json
            | L::Uuid
            | L::Float16,
        ) => node.is_group().then(|| {
            node.get_fields()
                .iter()
                .find_map(|field| logical_type(field))
        })?,
        Some(_) => Some("a newer logical type"),
    }
}

/// The first writers of VARIANT left its annotation out.
fn is_shaped_like_variant(node: &Type) -> bool {
    let fields = if node.is_group() {
        node.get_fields()
    } else {
        &[]
    };
    let is_bytes = |field: &Type| {
        field.is_primitive()
            && field.get_physical_type() == Physical::BYTE_ARRAY
            && field.get_basic_info().converted_type() == ConvertedType::NONE
    };
    let belongs = |field: &Type| match field.name() {
        "metadata" | "value" => is_bytes(field),
        name => name == "typed_value",
    };
    fields.len() > 1
        && fields.iter().any(|field| field.name() == "metadata")
        && fields.iter().all(|field| belongs(field))
}
