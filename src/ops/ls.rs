//! Looking at the lake: a whole source at once for the command, one folder at a time for the
//! console.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use serde::Serialize;

use super::gaps;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::lake::Depth;
use crate::model::checks::gaps::Presence;
use crate::model::error::{Code, Error, ErrorKind, Result};
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, Skipped, Totals};
use crate::model::source::selection::Selection;
use crate::model::source::tables::{LakeTable, Version};
use crate::model::source::writers::TableFormat;

pub use crate::lake::ListEntry;

/// Browsing near the top of a large bucket must not set off a listing of all of it.
const MAX_OBJECTS_TOTALLED: usize = 200_000;

/// The result of `ls`.
#[derive(Debug, Clone, Serialize)]
pub struct Inventory {
    pub source: Location,
    #[serde(flatten)]
    pub totals: Totals,
    /// Filled only for `s3://`, and with databases or tables for `glue://`.
    pub buckets: Vec<Location>,
    /// Each folder below the source that holds data directly.
    pub partitions: Vec<Folder>,
    pub objects: Vec<File>,
    pub skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableHistory>,
    /// The program that loads these files, if their schema file names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loaded_by: Option<String>,
    /// Why the files' status could not be found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A table in the lake, with its newest versions.
#[derive(Debug, Clone, Serialize)]
pub struct TableHistory {
    #[serde(flatten)]
    pub table: LakeTable,
    pub versions: Vec<Version>,
}

async fn histories(
    context: &Context,
    tables: &[Arc<LakeTable>],
    job: &Job,
) -> Result<Vec<TableHistory>> {
    let mut histories = Vec::new();
    for table in tables {
        let versions = job.unless_cancelled(context.lake.versions(table)).await?;
        histories.push(TableHistory {
            table: LakeTable::clone(table),
            versions,
        });
    }
    Ok(histories)
}

/// The history of the table in `folder`, or why it cannot be read.
pub async fn history_of(
    context: &Context,
    folder: &Location,
    job: &Job,
) -> Result<Option<TableHistory>> {
    let listing = context
        .gather(
            &[ListEntry::Folder(folder.clone())],
            &Selection::default(),
            job,
        )
        .await?;
    Ok(histories(context, &listing.tables, job).await?.pop())
}

/// One listed object, and whether it has been loaded.
#[derive(Debug, Clone, Serialize)]
pub struct File {
    #[serde(flatten)]
    pub object: Object,
    /// Only for a feed that another program loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Presence>,
}

/// One partition folder, with its totals.
#[derive(Debug, Clone, Serialize)]
pub struct Folder {
    pub path: String,
    pub values: BTreeMap<String, Option<String>>,
    #[serde(flatten)]
    pub totals: Totals,
}

pub(super) fn nothing_in(source: &Location) -> Error {
    Error::new(Code::NotFound, format!("there is no data in {source}"))
        .hint("Check the path, by listing the folder above it.")
}

pub async fn inventory(context: &Context, source: &str, job: &Job) -> Result<Inventory> {
    let entry = context.resolve(source, job).await?;
    let source = entry.location().clone();
    let mut inventory = Inventory {
        source: source.clone(),
        totals: Totals::default(),
        buckets: vec![],
        partitions: vec![],
        objects: vec![],
        skipped: vec![],
        tables: vec![],
        loaded_by: None,
        note: None,
    };
    if source.is_buckets() || (source.is_in_catalog() && source.catalog_table().is_none()) {
        children(context, &source, job, |page| {
            inventory
                .buckets
                .extend(page.iter().map(|bucket| bucket.location().clone()))
        })
        .await?;
        return Ok(inventory);
    }
    let spec = spec_fed_by(context, &source, job).await;
    let selection = Selection::excluding(spec.as_ref(), &[]);
    let listing = context.list(&[entry], &selection, job).await?;
    // S3 has no empty folders, so an empty prefix is a path that does not exist.
    if !listing.vacant.is_empty()
        && source
            .bucket_and_key()
            .is_some_and(|(_, key)| !key.is_empty())
    {
        return Err(nothing_in(&source));
    }
    let mut folders: BTreeMap<Location, Totals> = BTreeMap::new();
    for object in &listing.objects {
        if let Some(folder) = object
            .place()
            .parent()
            .filter(|folder| folder.below(&source).is_some_and(|path| !path.is_empty()))
        {
            folders
                .entry(folder)
                .or_default()
                .merge(Totals::of([object]));
        }
    }
    let describe = |(folder, totals): (Location, Totals)| Folder {
        path: folder.below(&source).unwrap_or_default().to_owned(),
        values: folder
            .partitions()
            .into_iter()
            .map(|partition| (partition.key, partition.value))
            .collect(),
        totals,
    };
    let partitions = folders.into_iter().map(describe).collect();
    let loaded_by = spec.as_ref().and_then(|spec| spec.loaded_by.clone());
    let mut presence = BTreeMap::new();
    if let Some(spec) = spec.filter(|spec| spec.loaded_by.is_some() && !listing.objects.is_empty())
    {
        // The lake works without the warehouse.
        match presence_in(context, &spec, &source, job).await {
            Ok(found) => presence = found,
            Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
            Err(failure) => inventory.note = Some(failure.message),
        }
    }
    let totals = Totals::of(&listing.objects);
    inventory.tables = histories(context, &listing.tables, job).await?;
    inventory.note = inventory.note.or(listing
        .obstacles
        .iter()
        .find(|it| it.code == Code::TableFormat)
        .map(|it| it.message.clone()));
    let file = |object: Object| {
        let status = presence
            .get(&object.location)
            .copied()
            .unwrap_or(Presence::Unchecked);
        File {
            status: loaded_by.as_ref().map(|_| status),
            object,
        }
    };
    let objects = listing.objects.into_iter().map(file).collect();
    Ok(Inventory {
        totals,
        partitions,
        objects,
        skipped: listing.skipped,
        loaded_by,
        ..inventory
    })
}

async fn presence_in(
    context: &Context,
    spec: &TableSpec,
    source: &Location,
    job: &Job,
) -> Result<BTreeMap<Location, Presence>> {
    if spec.sequence.is_none() {
        return Err(Error::new(
            Code::NoId,
            format!(
                "{} has no `sequence`, by which to tell what is loaded",
                spec.file
            ),
        )
        .hint("Add `sequence: {id: COLUMN}` to it."));
    }
    gaps::presence(context, &spec.table, vec![source.to_string()], job).await
}

/// How much of each file below `folder` is in its table. It is empty unless another program loads
/// that table.
pub async fn presence_below(
    context: &Context,
    folder: &Location,
    job: &Job,
) -> Result<BTreeMap<Location, Presence>> {
    let Some(spec) = spec_fed_by(context, folder, job)
        .await
        .filter(|spec| spec.loaded_by.is_some())
    else {
        return Ok(BTreeMap::new());
    };
    match presence_in(context, &spec, folder, job).await {
        Err(failure) if failure.code == Code::NotFound => Ok(BTreeMap::new()),
        found => found,
    }
}

/// Where browsing begins: the folder that holds the schema files' sources, or else the working
/// folder.
pub async fn home(context: &Context, job: &Job) -> Result<ListEntry> {
    let specs = context.settings.schemas.all()?.into_iter().flatten();
    let parents: Vec<Location> = specs
        .filter_map(|spec| Location::local(&spec.source?).parent())
        .collect();
    let shared = Location::common_folder(parents.iter()).or(parents.first().cloned());
    context
        .resolve(shared.as_ref().map_or(".", Location::as_str), job)
        .await
}

/// Streams what lies directly in `folder`.
pub async fn children(
    context: &Context,
    folder: &Location,
    job: &Job,
    mut on_page: impl FnMut(Vec<ListEntry>),
) -> Result<()> {
    let mut pages = context.lake.list(folder, Depth::Children);
    while let Some(mut page) = job.unless_cancelled(pages.try_next()).await? {
        page.retain(|entry| entry.location() != folder);
        on_page(page);
    }
    Ok(())
}

/// Streams additions to the totals of each folder in `folder`, and the tables that are met on the
/// way. Returns whether it got to the end.
pub async fn folder_totals(
    context: &Context,
    folder: &Location,
    job: &Job,
    mut on_page: impl FnMut(BTreeMap<Location, Totals>, BTreeMap<Location, TableFormat>),
) -> Result<bool> {
    let mut pages = context.lake.list(folder, Depth::Everything);
    let mut listed = 0;
    while let Some(page) = job.unless_cancelled(pages.try_next()).await? {
        listed += page.len();
        let mut additions: BTreeMap<Location, Totals> = BTreeMap::new();
        for entry in &page {
            if let ListEntry::Object(object) = entry
                && let Some((name, _)) = object
                    .location
                    .below(folder)
                    .and_then(|path| path.split_once('/'))
                && let child = folder.join(&format!("{name}/"))
                && object.skip_reason(&child).is_none()
            {
                additions
                    .entry(child)
                    .or_default()
                    .merge(Totals::of([object]));
            }
        }
        let tables = page
            .iter()
            .filter_map(|entry| TableFormat::marked_by(entry.location()));
        on_page(
            additions,
            tables.map(|(format, root)| (root, format)).collect(),
        );
        if listed >= MAX_OBJECTS_TOTALLED {
            return Ok(false);
        }
    }
    Ok(true)
}
