//! What the Glue catalog says of one table: its kind, its columns and how its files are written.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::absolute;
use crate::model::error::Result;
use crate::model::schema::format::{Character, Encoding, FormatName, Header, Mark, Texts};
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::tables::{FieldType, LakeTable, TableField};
use crate::model::source::writers::TableFormat;

type Parameters = HashMap<String, String>;

/// A table as the catalog describes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Table {
    pub name: String,
    pub database_name: String,
    pub catalog_id: Option<String>,
    pub parameters: Parameters,
    pub partition_keys: Vec<Column>,
    pub storage_descriptor: Storage,
    pub target_table: Option<Box<Table>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Column {
    pub name: String,
    r#type: String,
}

/// Where the files of a table or a partition lie, and how they are written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Storage {
    columns: Vec<Column>,
    pub location: String,
    input_format: String,
    serde_info: Serde,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Serde {
    serialization_library: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ListedPartition {
    pub values: Vec<String>,
    pub storage_descriptor: Storage,
}

/// What a table of the catalog is.
pub enum Kind {
    Delta(Location),
    /// With its metadata file.
    Iceberg(Location),
    Plain(Location),
}

/// Hive takes a number for the code of a character, and of other text only the start.
fn hive_character(stated: String) -> String {
    match stated.parse::<u8>() {
        Ok(code) => char::from(code).into(),
        Err(_) if stated == r"\t" => stated,
        Err(_) => stated.chars().take(1).collect(),
    }
}

impl Table {
    /// The input that names this table, whose own name goes in `member`.
    pub fn named_by(&self, member: &str) -> Json {
        let mut input = json!({"DatabaseName": self.database_name, member: self.name});
        if let Some(catalog) = &self.catalog_id {
            input["CatalogId"] = catalog.as_str().into();
        }
        input
    }

    fn parameter(&self, name: &str) -> Option<&String> {
        self.parameters
            .get(name)
            .or(self.storage_descriptor.serde_info.parameters.get(name))
    }

    pub fn says(&self, name: &str, value: &str) -> bool {
        self.parameter(name)
            .is_some_and(|stated| stated.eq_ignore_ascii_case(value))
    }

    fn classes(&self) -> String {
        let storage = &self.storage_descriptor;
        format!(
            "{} {}",
            storage.input_format, storage.serde_info.serialization_library
        )
        .to_lowercase()
    }

    pub fn kind(&self, root: &Location) -> Result<Kind> {
        let unsupported = |feature: &str| TableFormat::Glue.unsupported(root, feature);
        if self.says("table_type", "iceberg") {
            let metadata = self
                .parameter("metadata_location")
                .ok_or_else(|| unsupported("no metadata location"))?;
            return Ok(Kind::Iceberg(absolute(metadata, root)?));
        }
        // Spark leaves a placeholder as the location of a table that only it can read.
        let stated = Some(&self.storage_descriptor.location)
            .filter(|it| !it.is_empty() && !it.contains("__PLACEHOLDER__"));
        let folder = stated
            .or(self.parameter("path"))
            .ok_or_else(|| unsupported("no location, such as a view"))?;
        let folder = absolute(folder.trim(), root)?.as_folder();
        let classes = self.classes();
        if self.says("table_type", "delta") || self.says("spark.sql.sources.provider", "delta") {
            Ok(Kind::Delta(folder))
        } else if classes.contains("hudi") || classes.contains("hoodie") {
            Err(TableFormat::Hudi.refusal(root))
        } else if self.says("transactional", "true") {
            Err(TableFormat::HiveAcid.refusal(root))
        } else if classes.contains("symlink") {
            Err(unsupported("manifests in the place of its files"))
        } else {
            Ok(Kind::Plain(folder))
        }
    }

    /// Delimited text names no columns, so only the catalog can say how it is read. `serde` is the
    /// table's own or a partition's. The error is the feature that cannot be read.
    fn reading(&self, serde: &Serde) -> std::result::Result<FormatSettings, String> {
        let library = serde.serialization_library.to_lowercase();
        let classes = match library.as_str() {
            "" => self.classes(),
            _ => library.clone(),
        };
        let format = ["parquet", "avro", "json", "orc"]
            .into_iter()
            .find(|word| classes.contains(word));
        if format.is_some() || library.is_empty() {
            return Ok(FormatSettings {
                format: format.map(|word| FormatName(word.into())),
                ..FormatSettings::default()
            });
        }
        let is_quoted = library.contains("opencsv");
        if !is_quoted && !library.contains("lazysimple") {
            return Err(format!("the SerDe {}", serde.serialization_library));
        }
        self.delimited(serde, is_quoted)
    }

    fn delimited(
        &self,
        serde: &Serde,
        is_quoted: bool,
    ) -> std::result::Result<FormatSettings, String> {
        let stated = |name: &str| {
            let of_partition = (*serde != self.storage_descriptor.serde_info).then_some(serde);
            let own = of_partition.and_then(|serde| serde.parameters.get(name));
            own.or(self.parameter(name)).cloned()
        };
        for (name, harmless) in [
            ("skip.footer.line.count", "0"),
            ("serialization.escape.crlf", "false"),
            ("serialization.last.column.takes.rest", "false"),
        ] {
            if let Some(value) = stated(name).filter(|it| !it.eq_ignore_ascii_case(harmless)) {
                return Err(format!("{name} = {value}"));
            }
        }
        let (delimiter, quote, escape) = if is_quoted {
            (
                stated("separatorChar").unwrap_or(",".into()),
                stated("quoteChar").unwrap_or("\"".into()),
                stated("escapeChar"),
            )
        } else {
            let delimiter = stated("field.delim").or(stated("serialization.format"));
            (
                delimiter.map_or("\u{1}".into(), hive_character),
                String::new(),
                stated("escape.delim").map(hive_character),
            )
        };
        let odd = |cause: String| format!("a SerDe parameter where {cause}");
        let skip_rows = stated("skip.header.line.count").map(|lines| {
            let count = lines.trim().parse();
            count.map_err(|_| format!("skip.header.line.count = {lines}"))
        });
        let encoding = stated("serialization.encoding").map(Encoding::try_from);
        let null = stated("serialization.null.format").unwrap_or("\\N".into());
        let columns = self.storage_descriptor.columns.iter();
        Ok(FormatSettings {
            format: Some(FormatName("csv".into())),
            encoding: encoding.transpose().map_err(odd)?,
            delimiter: Some(Mark::try_from(delimiter).map_err(odd)?),
            quote: Some(Character::try_from(quote).map_err(odd)?),
            escape: escape.map(Character::try_from).transpose().map_err(odd)?,
            header: Some(Header::Names(
                columns.map(|column| column.name.clone()).collect(),
            )),
            skip_rows: skip_rows.transpose()?,
            null_as: (!is_quoted).then(|| Texts(vec![null])),
            ..FormatSettings::default()
        })
    }

    /// Whether the files of a partition can be read as those of the table are.
    pub fn reads_alike(&self, partition: &Storage) -> bool {
        let fingerprint = |serde| self.reading(serde).map(|reading| reading.fingerprint());
        let own = &self.storage_descriptor.serde_info;
        partition.serde_info.serialization_library.is_empty()
            || own.serialization_library.is_empty()
            || partition.serde_info == *own
            || fingerprint(&partition.serde_info) == fingerprint(own)
    }

    pub fn described(&self, root: &Location, folder: Location) -> Result<LakeTable> {
        let field = |column: &Column| TableField {
            name: column.name.clone(),
            id: None,
            stored_names: Vec::new(),
            ty: FieldType::Simple(ColumnType::of_hive(&column.r#type)),
            default: None,
        };
        let reading = self
            .reading(&self.storage_descriptor.serde_info)
            .map_err(|feature| TableFormat::Glue.unsupported(root, &feature))?;
        Ok(LakeTable {
            format: TableFormat::Glue,
            root: root.clone(),
            log: folder,
            id: String::new(),
            version: None,
            columns: self
                .storage_descriptor
                .columns
                .iter()
                .chain(&self.partition_keys)
                .map(field)
                .collect(),
            files: 0,
            reading: Some(reading),
            doubt: None,
        })
    }
}
