//! The Glue catalog, as folders: `glue://DATABASE/TABLE/KEY=VALUE/`.

use std::collections::{BTreeSet, HashMap};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{Opened, absolute, delta, iceberg};
use crate::aws::{Call, Service, Signer};
use crate::lake::{Depth, Lake, ListEntry, Listing};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::Partition;
use crate::model::schema::format::{Character, FormatName, Header, Mark, Texts};
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::{GLUE, Location, NULL_FOLDER};
use crate::model::source::object::Object;
use crate::model::source::selection::Selection;
use crate::model::source::tables::{FieldType, LakeTable, TableField, TableFile};
use crate::model::source::writers::TableFormat;

const SERVICE: Service = Service {
    name: "glue",
    endpoint_variable: "AWS_ENDPOINT_URL_GLUE",
};

type Parameters = HashMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Table {
    name: String,
    database_name: String,
    catalog_id: Option<String>,
    parameters: Parameters,
    partition_keys: Vec<Column>,
    storage_descriptor: Storage,
    target_table: Option<Box<Table>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Column {
    name: String,
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Storage {
    columns: Vec<Column>,
    location: String,
    input_format: String,
    serde_info: Serde,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Serde {
    serialization_library: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedPartition {
    values: Vec<String>,
    storage_descriptor: Storage,
}

/// What a table of the catalog is.
enum Kind {
    Delta(Location),
    /// With its metadata file.
    Iceberg(Location),
    Plain(Location),
}

struct Catalog(Signer);

fn malformed(operation: &str) -> Error {
    Error::new(
        Code::Aws,
        format!("the answer to glue:{operation} is not as Glue writes it"),
    )
}

/// The database and the table that a location lies in.
fn names(location: &Location) -> (Option<&str>, Option<&str>) {
    let mut parts = location.as_str()[GLUE.len()..].split_terminator('/');
    (parts.next(), parts.next())
}

/// The table that a location lies in.
fn root_of(location: &Location) -> Option<Location> {
    location.folders().nth(1)
}

impl Catalog {
    async fn of(lake: &Lake) -> Result<Self> {
        Signer::new(&lake.s3.settings, None, "the Glue catalog")
            .boxed()
            .await
            .map(Self)
    }

    async fn ask(&self, operation: &'static str, input: &Json) -> Result<Json> {
        let answer = self
            .0
            .send(&Call::json(SERVICE, "AWSGlue", operation, input))
            .boxed()
            .await?;
        serde_json::from_str(&answer).map_err(|_| malformed(operation))
    }

    /// Every page of a listing, whose items are in `member`.
    async fn all<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        mut input: Json,
        member: &str,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let mut page = self.ask(operation, &input).await?;
            let some: Option<Vec<T>> =
                serde_json::from_value(page[member].take()).map_err(|_| malformed(operation))?;
            items.extend(some.into_iter().flatten());
            match page["NextToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => input["NextToken"] = token.into(),
                None => return Ok(items),
            }
        }
    }

    async fn get(&self, wanted: &Table) -> Result<Table> {
        let mut answer = self.ask("GetTable", &wanted.named_by("Name")).await?;
        let found: Table =
            serde_json::from_value(answer["Table"].take()).map_err(|_| malformed("GetTable"))?;
        Ok(Table {
            database_name: wanted.database_name.clone(),
            catalog_id: wanted.catalog_id.clone(),
            ..found
        })
    }

    /// The table itself, where the name is a link to it.
    async fn table(&self, root: &Location) -> Result<Table> {
        let (database, name) = names(root);
        let wanted = Table {
            database_name: database.unwrap_or_default().into(),
            name: name.unwrap_or_default().into(),
            ..Table::default()
        };
        let table = self
            .get(&wanted)
            .await
            .map_err(|failure| not_found(root, failure))?;
        match &table.target_table {
            Some(target) => self.get(target).await,
            None => Ok(table),
        }
    }

    /// Each partition with its folder. A table without them is one.
    async fn partitions(
        &self,
        table: &Table,
        folder: &Location,
        root: &Location,
    ) -> Result<Vec<(Partition, Location)>> {
        // Athena computes projected partitions, and the catalog lists none of them.
        let is_projected = table.says("projection.enabled", "true");
        if is_projected && table.parameters.contains_key("storage.location.template") {
            let message = format!("{root} has projected partitions with a location template");
            return Err(Error::new(Code::TableFormat, message).hint(format!(
                "Name {folder} as the source, with a `dated` pattern."
            )));
        }
        if is_projected || table.partition_keys.is_empty() {
            return Ok(vec![(Partition::new(), folder.clone())]);
        }
        let mut input = table.named_by("TableName");
        input["ExcludeColumnSchema"] = true.into();
        let listed: Vec<ListedPartition> = self.all("GetPartitions", input, "Partitions").await?;
        let placed = |listed: ListedPartition| {
            let keys = table.partition_keys.iter().map(|key| key.name.clone());
            let values = listed
                .values
                .into_iter()
                .map(|value| Some(value).filter(|value| value != NULL_FOLDER));
            Ok((
                keys.zip(values).collect(),
                absolute(&listed.storage_descriptor.location, root)?.as_folder(),
            ))
        };
        listed.into_iter().map(placed).collect()
    }
}

fn not_found(location: &Location, failure: Error) -> Error {
    if failure.message.contains("EntityNotFound") {
        Error::new(
            Code::NotFound,
            format!("the Glue catalog has no {location}"),
        )
        .hint("Check the name, the region and the account. glue:// alone lists the databases.")
    } else {
        failure
    }
}

impl Table {
    /// The input that names this table, whose own name goes in `member`.
    fn named_by(&self, member: &str) -> Json {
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

    fn says(&self, name: &str, value: &str) -> bool {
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

    fn kind(&self, root: &Location) -> Result<Kind> {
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

    /// Delimited text names no columns, so only the catalog can say how it is read.
    fn reading(&self, root: &Location) -> Result<FormatSettings> {
        let classes = self.classes();
        let named = |word: &str| Some(FormatName(word.into()));
        if let Some(word) = ["parquet", "avro", "json", "orc"]
            .into_iter()
            .find(|word| classes.contains(word))
        {
            return Ok(FormatSettings {
                format: named(word),
                ..FormatSettings::default()
            });
        }
        let library = &self.storage_descriptor.serde_info.serialization_library;
        if library.is_empty() {
            return Ok(FormatSettings::default());
        }
        let is_quoted = classes.contains("opencsv");
        if !is_quoted && !classes.contains("lazysimple") {
            return Err(TableFormat::Glue.unsupported(root, &format!("the SerDe {library}")));
        }
        let stated =
            |name: &str, otherwise: &str| self.parameter(name).cloned().unwrap_or(otherwise.into());
        let delimiter = if is_quoted {
            stated("separatorChar", ",")
        } else {
            stated("field.delim", "\u{1}")
        };
        let names = self
            .storage_descriptor
            .columns
            .iter()
            .map(|column| column.name.clone());
        Ok(FormatSettings {
            format: named("csv"),
            delimiter: Mark::try_from(delimiter).ok(),
            quote: Character::try_from(if is_quoted {
                stated("quoteChar", "\"")
            } else {
                String::new()
            })
            .ok(),
            header: Some(Header::Names(names.collect())),
            skip_rows: self
                .parameter("skip.header.line.count")
                .and_then(|lines| lines.parse().ok()),
            null_as: (!is_quoted).then(|| Texts(vec![stated("serialization.null.format", "\\N")])),
            ..FormatSettings::default()
        })
    }

    fn described(&self, root: &Location, folder: Location) -> Result<LakeTable> {
        let field = |column: &Column| TableField {
            name: column.name.clone(),
            id: None,
            stored_names: Vec::new(),
            ty: FieldType::Simple(ColumnType::of_hive(&column.r#type)),
            default: None,
        };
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
            reading: Some(self.reading(root)?),
            doubt: None,
        })
    }
}

pub async fn resolve(lake: &Lake, path: &str) -> Result<ListEntry> {
    let location = Location::local(&format!("{GLUE}{path}")).as_folder();
    if let Some(root) = root_of(&location) {
        Catalog::of(lake).await?.table(&root).await?;
    }
    Ok(ListEntry::Folder(location))
}

/// Adds the files of the tables that `sources` name in the catalog.
pub async fn gather(
    lake: &Lake,
    listing: &mut Listing,
    sources: &[ListEntry],
    selection: &Selection,
) -> Result<()> {
    let mut roots = BTreeSet::new();
    for source in sources
        .iter()
        .map(ListEntry::location)
        .filter(|source| source.is_in_catalog())
    {
        roots.insert(root_of(source).ok_or_else(|| {
            Error::new(Code::Source, format!("{source} is no table"))
                .hint("Name one: glue://DATABASE/TABLE.")
        })?);
    }
    for root in roots {
        let catalog = Catalog::of(lake).await?;
        let table = catalog.table(&root).await?;
        let mut listed = HashMap::new();
        let (described, files) = match table.kind(&root)? {
            Kind::Delta(folder) => delta::open(lake, &folder).boxed().await?,
            Kind::Iceberg(metadata) => iceberg::open(lake, &root, Some(&metadata)).boxed().await?,
            Kind::Plain(folder) => {
                let mut partitions = catalog.partitions(&table, &folder, &root).await?;
                let described = table.described(&root, folder)?;
                partitions.retain(|(partition, _)| {
                    let place = described.folder_of(partition);
                    let is_asked_for = |source: &Location| {
                        place.below(source).is_some() || source.below(&place).is_some()
                    };
                    partition.is_empty()
                        || (selection.admits(&place)
                            && sources.iter().map(ListEntry::location).any(is_asked_for))
                });
                plain_files(lake, described, partitions, listing, &mut listed).await?
            }
        };
        lake.take_table(
            listing,
            (LakeTable { root, ..described }, files),
            &mut listed,
            sources,
            selection,
        )
        .await?;
    }
    let is_vacant = |source: &&Location| {
        source.is_in_catalog()
            && !listing
                .objects
                .iter()
                .any(|file| file.place().below(source).is_some())
    };
    let vacant: Vec<Location> = sources
        .iter()
        .map(ListEntry::location)
        .filter(is_vacant)
        .cloned()
        .collect();
    listing.vacant.extend(vacant);
    Ok(())
}

/// Gathering leads back here, so its future needs a type that can be named.
fn gather_folders<'a>(lake: &'a Lake, folders: &'a [ListEntry]) -> BoxFuture<'a, Result<Listing>> {
    async move { lake.gather(folders, &Selection::default(), |_| {}).await }.boxed()
}

/// What lies in the partitions' folders, by the same rules as in any folder.
async fn plain_files(
    lake: &Lake,
    table: LakeTable,
    partitions: Vec<(Partition, Location)>,
    listing: &mut Listing,
    listed: &mut HashMap<Location, Object>,
) -> Result<Opened> {
    let folders: Vec<ListEntry> = partitions
        .iter()
        .map(|(_, folder)| ListEntry::Folder(folder.clone()))
        .collect();
    let found = gather_folders(lake, &folders).await?;
    if let Some(other) = found.tables.first() {
        return Err(Error::new(
            Code::TableFormat,
            format!(
                "the catalog calls {} plain files, but {}",
                table.root,
                other.sentence()
            ),
        )
        .hint(format!("Name {} as the source.", other.root)));
    }
    listing.skipped.extend(found.skipped);
    listing.promised.extend(found.promised);
    listing.obstacles.extend(found.obstacles);
    let mut by_folder = HashMap::new();
    for (partition, folder) in partitions {
        if by_folder.insert(folder, partition).is_some() {
            return Err(
                TableFormat::Glue.unsupported(&table.root, "partitions that share a folder")
            );
        }
    }
    let mut files = Vec::new();
    for object in found.objects {
        let folders = Vec::from_iter(object.location.folders());
        let (folder, partition) = folders
            .iter()
            .rev()
            .find_map(|folder| by_folder.get_key_value(folder))
            .ok_or_else(|| Error::internal("a file in no partition"))?;
        // Projected partitions are spelled by the folders alone.
        let mut partition = partition.clone();
        partition.extend(
            object
                .location
                .partition()
                .into_iter()
                .skip(folder.partition().len()),
        );
        files.push(TableFile::whole(object.location.clone(), partition));
        listed.insert(object.location.clone(), object);
    }
    Ok((table, files))
}

/// The databases, a database's tables, or a table's partitions and files.
pub async fn list(lake: &Lake, folder: &Location, depth: Depth) -> Result<Vec<ListEntry>> {
    let catalog = Catalog::of(lake).await?;
    let as_folders = |named: Vec<Table>| {
        named
            .iter()
            .map(|it| ListEntry::Folder(folder.join(&it.name).as_folder()))
            .collect()
    };
    let inside = |place: &Location| {
        Some(
            folder
                .join(place.below(folder)?.split_once('/')?.0)
                .as_folder(),
        )
    };
    match (names(folder).0, root_of(folder)) {
        (None, _) => {
            return catalog
                .all(
                    "GetDatabases",
                    json!({"ResourceShareType": "ALL"}),
                    "DatabaseList",
                )
                .await
                .map(as_folders);
        }
        (Some(database), None) => {
            let tables = catalog
                .all("GetTables", json!({"DatabaseName": database}), "TableList")
                .await;
            return tables
                .map(as_folders)
                .map_err(|failure| not_found(folder, failure));
        }
        (_, Some(root)) if depth == Depth::Children => {
            // The names of partitions are had without listing their files.
            let table = catalog.table(&root).await?;
            if let Kind::Plain(home) = table.kind(&root)? {
                let partitions = catalog.partitions(&table, &home, &root).await?;
                let described = table.described(&root, home)?;
                let folders: BTreeSet<Location> = partitions
                    .iter()
                    .filter_map(|(partition, _)| inside(&described.folder_of(partition)))
                    .collect();
                if !folders.is_empty() {
                    return Ok(folders.into_iter().map(ListEntry::Folder).collect());
                }
            }
        }
        _ => {}
    }
    let mut listing = Listing::default();
    gather(
        lake,
        &mut listing,
        &[ListEntry::Folder(folder.clone())],
        &Selection::default(),
    )
    .await?;
    let mut folders = BTreeSet::new();
    listing.objects.retain(|file| {
        let below = inside(file.place()).filter(|_| depth == Depth::Children);
        below.map(|below| folders.insert(below)).is_none()
    });
    Ok(folders
        .into_iter()
        .map(ListEntry::Folder)
        .chain(listing.objects.into_iter().map(ListEntry::Object))
        .collect())
}
