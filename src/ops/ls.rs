//! Looking at the lake: a whole source at once for the command, one folder at a time for the console.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use serde::Serialize;

use super::profile::spec_fed_by;
use super::{Context, Job};
use crate::lake::Depth;
use crate::model::error::{Error, Result};
use crate::model::location::Location;
use crate::model::object::{Object, Skipped, Totals};
use crate::model::selection::Selection;

pub use crate::lake::Entry;

/// Browsing near the top of a large bucket must not set off a listing of all of it.
const MOST_OBJECTS_TOTALLED: usize = 200_000;

#[derive(Debug, Clone, Serialize)]
pub struct Inventory {
    pub source: Location,
    #[serde(flatten)]
    pub totals: Totals,
    /// Filled only for `s3://`.
    pub buckets: Vec<Location>,
    /// Each folder below the source that holds data directly.
    pub partitions: Vec<Folder>,
    pub objects: Vec<Object>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Folder {
    pub path: String,
    pub values: BTreeMap<String, Option<String>>,
    #[serde(flatten)]
    pub totals: Totals,
}

pub(super) fn nothing_in(source: &Location) -> Error {
    Error::usage("not-found", format!("there is no data in {source}"))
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
    };
    if source.is_buckets() {
        children(context, &source, job, |page| {
            inventory.buckets.extend(page.iter().map(|bucket| bucket.location().clone()))
        })
        .await?;
        return Ok(inventory);
    }
    let selection = Selection::excluding(spec_fed_by(context, &source, job).await.as_ref(), &[]);
    let listing = context.list(&[entry], &selection, job).await?;
    // S3 has no empty folders, so an empty prefix is a path that does not exist.
    if !listing.vacant.is_empty() && source.bucket_and_key().is_some_and(|(_, key)| !key.is_empty()) {
        return Err(nothing_in(&source));
    }
    let mut folders: BTreeMap<Location, Totals> = BTreeMap::new();
    for object in &listing.objects {
        if let Some(folder) =
            object.location.parent().filter(|folder| folder.below(&source).is_some_and(|path| !path.is_empty()))
        {
            folders.entry(folder).or_default().merge(Totals::of([object]));
        }
    }
    let describe = |(folder, totals): (Location, Totals)| Folder {
        path: folder.below(&source).unwrap_or_default().to_owned(),
        values: folder.partitions().into_iter().map(|partition| (partition.key, partition.value)).collect(),
        totals,
    };
    let partitions = folders.into_iter().map(describe).collect();
    Ok(Inventory {
        totals: Totals::of(&listing.objects),
        partitions,
        objects: listing.objects,
        skipped: listing.skipped,
        ..inventory
    })
}

/// Where browsing begins: the folder that holds the schema files' sources, or else the working folder.
pub async fn home(context: &Context, job: &Job) -> Result<Entry> {
    let specs = context.settings.schemas.all()?.into_iter().flatten();
    let parents: Vec<Location> = specs.filter_map(|spec| Location::local(&spec.source?).parent()).collect();
    let shared = Location::common_folder(parents.iter()).or(parents.first().cloned());
    context.resolve(shared.as_ref().map_or(".", Location::as_str), job).await
}

/// Streams what lies directly in `folder`.
pub async fn children(
    context: &Context,
    folder: &Location,
    job: &Job,
    mut on_page: impl FnMut(Vec<Entry>),
) -> Result<()> {
    let mut pages = context.lake.list(folder, Depth::Children);
    while let Some(mut page) = job.unless_cancelled(pages.try_next()).await? {
        page.retain(|entry| entry.location() != folder);
        on_page(page);
    }
    Ok(())
}

/// Streams additions to the totals of each folder in `folder`. Returns whether it got to the end.
pub async fn folder_totals(
    context: &Context,
    folder: &Location,
    job: &Job,
    mut on_page: impl FnMut(BTreeMap<Location, Totals>),
) -> Result<bool> {
    let mut pages = context.lake.list(folder, Depth::Everything);
    let mut listed = 0;
    while let Some(page) = job.unless_cancelled(pages.try_next()).await? {
        listed += page.len();
        let mut additions: BTreeMap<Location, Totals> = BTreeMap::new();
        for entry in &page {
            if let Entry::Object(object) = entry
                && let Some((name, _)) = object.location.below(folder).and_then(|path| path.split_once('/'))
                && let child = folder.join(&format!("{name}/"))
                && object.skip_reason(&child).is_none()
            {
                additions.entry(child).or_default().merge(Totals::of([object]));
            }
        }
        on_page(additions);
        if listed >= MOST_OBJECTS_TOTALLED {
            return Ok(false);
        }
    }
    Ok(true)
}
