//! Choosing a load's objects, and making sure later that they are still the same.

use std::collections::{BTreeSet, HashMap};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::LoadRequest;
use super::plan::Plan;
use crate::formats::conform::partition_of;
use crate::lake::{Entry, Listing};
use crate::model::error::{Error, Result};
use crate::model::finding::Finding;
use crate::model::guards::{replacing, state};
use crate::model::location::Location;
use crate::model::mode::{Mode, Partition};
use crate::model::object::{EMPTY, Object};
use crate::model::rules::Rules;
use crate::model::selection::Selection;
use crate::model::spec::TableSpec;
use crate::model::table::Table;
use crate::model::text::{plural, some_of};
use crate::ops::{Context, Job};

#[derive(Debug, Clone)]
pub struct Pinned {
    /// What was listed: the sources, or their folders for the days asked for.
    pub roots: Vec<Entry>,
    pub listing: Listing,
    /// Folders in which the operator expects data.
    pub expected: Vec<Location>,
}

pub async fn pin(context: &Context, request: &LoadRequest, spec: Option<&TableSpec>, job: &Job) -> Result<Pinned> {
    match &request.pins {
        Some(shared) => shared.get_or_init(|| list(context, request, spec, job)).await.clone(),
        None => list(context, request, spec, job).await,
    }
}

async fn list(context: &Context, request: &LoadRequest, spec: Option<&TableSpec>, job: &Job) -> Result<Pinned> {
    if let Some(spec) = spec.filter(|spec| !spec.partitions.is_empty())
        && let Some(filter) = request
            .selection
            .partitions
            .iter()
            .find(|filter| !spec.partitions.iter().any(|key| key.eq_ignore_ascii_case(&filter.key)))
    {
        return Err(Error::usage("usage", format!("--partition {filter} names no partition key of {}", spec.file))
            .hint(format!("Its keys are {}.", spec.partitions.join(", "))));
    }
    let named: Vec<&String> = if request.sources.is_empty() {
        spec.and_then(|spec| spec.source.as_ref()).into_iter().collect()
    } else {
        request.sources.iter().collect()
    };
    if named.is_empty() {
        return Err(Error::usage("no-source", format!("there is no source for {}", request.table))
            .hint("Name one with --from, or with `source:` in the table's schema file."));
    }
    let (mut roots, mut expected) = (Vec::new(), Vec::new());
    for source in named {
        let entry = context.resolve(source, job).await?;
        let Some(days) = request.selection.days else {
            roots.push(entry);
            continue;
        };
        let pattern = spec.and_then(|spec| spec.dated.as_ref()).ok_or_else(|| {
            Error::usage("usage", "--date needs to know which folders hold which days")
                .hint("Add a pattern such as `dated: year=%Y/month=%m/day=%d/` to the table's schema file.")
        })?;
        for folder in days.folders(pattern)?.iter().map(|folder| entry.location().as_folder().join(folder)) {
            match context.resolve(folder.as_str(), job).await {
                Ok(day) => {
                    expected.push(day.location().clone());
                    roots.push(day);
                }
                Err(failure) if failure.code == "not-found" => expected.push(folder),
                Err(failure) => return Err(failure),
            }
        }
    }
    let listing = context.gather(&roots, &request.selection, job).await?;
    // S3 has no empty folders. A prefix with nothing at all is far more often a typo than a quiet day.
    expected.extend(listing.vacant.iter().filter(|folder| !folder.is_local()).cloned());
    for filter in &request.selection.partitions {
        if !listing.objects.iter().any(|object| filter.holds_for(&object.location.partitions())) {
            expected.extend(roots.first().map(|root| root.location().as_folder().join(&format!("{filter}/"))));
        }
    }
    expected.sort();
    expected.dedup();
    Ok(Pinned { roots, listing, expected })
}

/// What these paths stand for now, less those that are gone.
pub async fn still_there(context: &Context, paths: Vec<String>, job: &Job) -> Result<Vec<Entry>> {
    const AT_ONCE: usize = 32;
    let lookups = stream::iter(paths).map(|path| async move {
        match context.resolve(&path, job).await {
            Err(failure) if failure.code == "not-found" => Ok(None),
            resolved => resolved.map(Some),
        }
    });
    let found: Vec<Option<Entry>> = lookups.buffered(AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Lists again just before Publish, since a staged object is not read again and could have changed.
pub async fn confirm(context: &Context, plan: &Plan, job: &Job) -> Result<()> {
    let roots = still_there(context, plan.roots.iter().map(|root| root.location().to_string()).collect(), job).await?;
    let listing = context.gather(&roots, &Selection::default(), job).await?;
    let now: HashMap<&Location, &Object> = listing.objects.iter().map(|object| (&object.location, object)).collect();
    let changed = |pinned: &&Object| {
        now.get(&pinned.location).is_none_or(|now| (now.size, &now.etag) != (pinned.size, &pinned.etag))
    };
    plan.objects.iter().find(changed).map_or(Ok(()), |object| Err(state::object_changed(&object.location).to_error()))
}

/// The distinct partitions of the objects, which have to be alike enough to share one predicate.
pub fn partitions(table: &Table, objects: &[Object]) -> Result<Vec<Partition>> {
    let mut found: BTreeSet<Partition> = BTreeSet::new();
    for object in objects {
        let partition = partition_of(table, &object.location);
        let alike =
            |other: &Partition| other.iter().map(|(column, _)| column).eq(partition.iter().map(|(column, _)| column));
        if partition.is_empty() || !found.first().is_none_or(alike) {
            let cause = if partition.is_empty() {
                "no KEY=VALUE folder that names a column"
            } else {
                "other partition columns than the files before it"
            };
            return Err(Error::usage(
                "no-partition",
                format!("replace-partition cannot tell which rows to delete: {} has {cause}", object.location),
            )
            .hint(format!(
                "Every file has to lie in folders named after the same columns of {}. Otherwise use --mode merge.",
                table.name()
            )));
        }
        found.insert(partition);
    }
    Ok(found.into_iter().collect())
}

/// Why a replace with these objects would not put back all that it deletes.
pub async fn omissions(
    context: &Context,
    request: &LoadRequest,
    spec: Option<&TableSpec>,
    rules: &Rules,
    pinned: &Pinned,
    job: &Job,
) -> Result<Vec<Finding>> {
    let mut reasons = Vec::new();
    // A writer that crashed leaves an empty file where rows used to be.
    let hollow: Vec<&str> = pinned
        .listing
        .skipped
        .iter()
        .filter(|skipped| skipped.reason == EMPTY)
        .map(|skipped| skipped.location.name())
        .collect();
    if rules.mode.replaces() && !hollow.is_empty() {
        reasons.push(format!("there is nothing in {}", some_of(hollow)));
    }
    if rules.mode == Mode::ReplacePartition {
        let left_out = rest_of_partitions(context, &rules.table, &pinned.listing.objects, job).await?;
        if !left_out.is_empty() {
            reasons.push(format!("the same partitions also hold {}", some_of(left_out)));
        }
    } else if rules.mode == Mode::Replace {
        if !request.selection.partitions.is_empty() || request.selection.days.is_some() {
            reasons.push("a filter chooses only part of the source".into());
        } else if pinned.listing.excluded > 0 {
            reasons.push(format!("--exclude leaves out {}", plural(pinned.listing.excluded, "file")));
        } else if let Some(part) = part_of_whole(context, spec, &rules.table, &pinned.roots, job).await {
            reasons.push(format!("{part} is only part of the table's source"));
        }
    }
    Ok(reasons.into_iter().map(replacing::partial_replace).collect())
}

/// A root that is one partition of the table, or lies inside the source that its schema file names.
async fn part_of_whole<'a>(
    context: &Context,
    spec: Option<&TableSpec>,
    table: &Table,
    roots: &'a [Entry],
    job: &Job,
) -> Option<&'a Location> {
    let whole = match spec.and_then(|spec| spec.source.as_ref()) {
        Some(source) => context.resolve(source, job).await.ok(),
        None => None,
    };
    roots.iter().map(Entry::location).find(|root| match whole.as_ref().map(Entry::location) {
        Some(whole) if whole == *root => false,
        whole => whole.is_some_and(|whole| root.below(whole).is_some()) || !partition_of(table, root).is_empty(),
    })
}

/// Objects whose rows the predicate would delete, but which are not being loaded.
async fn rest_of_partitions(context: &Context, table: &Table, objects: &[Object], job: &Job) -> Result<Vec<Location>> {
    // Above a folder that is no column, such as region=eu/, its siblings hold the same partitions.
    let extent = |object: &Object| {
        let folders = object.location.partitions();
        let last = folders.iter().rposition(|folder| table.position(&folder.key).is_some())?;
        match folders[..last].iter().find(|folder| table.position(&folder.key).is_none()) {
            Some(foreign) => foreign.folder.parent(),
            None => Some(folders[last].folder.clone()),
        }
    };
    let extents: BTreeSet<Location> = objects.iter().filter_map(extent).collect();
    let extents: Vec<Entry> = extents.into_iter().map(Entry::Folder).collect();
    let incoming = partitions(table, objects)?;
    let all =
        context.gather(&extents, &Selection::default(), job).await?.objects.into_iter().map(|object| object.location);
    let is_loaded = |location: &Location| objects.binary_search_by(|object| object.location.cmp(location)).is_ok();
    Ok(all
        .filter(|location| !is_loaded(location) && incoming.binary_search(&partition_of(table, location)).is_ok())
        .collect())
}
