//! The Glue catalog, as folders: `glue://DATABASE/TABLE/KEY=VALUE/`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::sync::Mutex;

use super::glue_table::{Kind, ListedPartition, Table};
use super::{Opened, absolute, delta, iceberg};
use crate::aws::{Call, Service, Signer};
use crate::lake::{Depth, Lake, ListEntry, Listing};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::Partition;
use crate::model::source::location::{GLUE, Location, NULL_FOLDER};
use crate::model::source::object::Object;
use crate::model::source::selection::Selection;
use crate::model::source::tables::{LakeTable, TableFile};
use crate::model::source::writers::TableFormat;

const SERVICE: Service = Service {
    name: "glue",
    endpoint_variable: "AWS_ENDPOINT_URL_GLUE",
};

/// Looking for credentials may run a program or ask a server, so it is not done for each table.
const CREDENTIALS_KEPT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Catalog(Arc<Signer>);

/// The catalog as it was last reached, and when.
#[derive(Clone, Default)]
pub struct KeptCatalog(Arc<Mutex<Option<(Catalog, Instant)>>>);

/// A partition of a table, and the folder of its files.
struct Registered {
    partition: Partition,
    folder: Location,
    is_like_its_table: bool,
}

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

impl Catalog {
    async fn of(lake: &Lake) -> Result<Self> {
        let mut kept = lake.catalog.0.lock().await;
        if let Some((catalog, since)) = &*kept
            && since.elapsed() < CREDENTIALS_KEPT
        {
            return Ok(catalog.clone());
        }
        let signer = Signer::new(&lake.s3.settings, None, "the Glue catalog")
            .boxed()
            .await?;
        Ok(kept
            .insert((Self(Arc::new(signer)), Instant::now()))
            .0
            .clone())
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

    /// A table without partitions is one.
    async fn partitions(
        &self,
        table: &Table,
        folder: &Location,
        root: &Location,
    ) -> Result<Vec<Registered>> {
        // Athena computes projected partitions, and the catalog lists none of them.
        let is_projected = table.says("projection.enabled", "true");
        if is_projected && table.parameters.contains_key("storage.location.template") {
            let message = format!("{root} has projected partitions with a location template");
            return Err(Error::new(Code::TableFormat, message).hint(format!(
                "Name {folder} as the source, with a `dated` pattern."
            )));
        }
        if is_projected || table.partition_keys.is_empty() {
            return Ok(vec![Registered {
                partition: Partition::new(),
                folder: folder.clone(),
                is_like_its_table: true,
            }]);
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
            Ok(Registered {
                partition: keys.zip(values).collect(),
                folder: absolute(&listed.storage_descriptor.location, root)?.as_folder(),
                is_like_its_table: table.reads_alike(&listed.storage_descriptor),
            })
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

pub async fn resolve(lake: &Lake, path: &str) -> Result<ListEntry> {
    let location = Location::local(&format!("{GLUE}{path}")).as_folder();
    if let Some(root) = location.catalog_table() {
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
        roots.insert(source.catalog_table().ok_or_else(|| {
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
                partitions.retain(|Registered { partition, .. }| {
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
    partitions: Vec<Registered>,
    listing: &mut Listing,
    listed: &mut HashMap<Location, Object>,
) -> Result<Opened> {
    if let Some(odd) = partitions.iter().find(|it| !it.is_like_its_table) {
        let place = table.folder_of(&odd.partition);
        let message = format!("the catalog says that {place} is not written as its table is");
        return Err(Error::new(Code::TableFormat, message).hint(format!(
            "Choose other partitions, and read this one by its folder, {}.",
            odd.folder
        )));
    }
    let folders: Vec<ListEntry> = partitions
        .iter()
        .map(|it| ListEntry::Folder(it.folder.clone()))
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
    for Registered {
        partition, folder, ..
    } in partitions
    {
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
    match (names(folder).0, folder.catalog_table()) {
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
                    .filter_map(|it| inside(&described.folder_of(&it.partition)))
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
