//! Choosing a load's objects, and making sure later that they are still the same.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::context::{Context, Job};
use crate::formats::conform::{canonical, partition_of};
use crate::lake::{Depth, ListEntry, Listing};
use crate::model::error::{Error, Result};
use crate::model::guards::state;
use crate::model::load::mode::Partition;
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::selection::{DayStart, Selection, Speller, ends_unpadded};
use crate::ops::load::LoadRequest;
use crate::pipeline::plan::Plan;

/// A source as it was when a load listed it.
#[derive(Debug, Clone, Default)]
pub struct Pinned {
    /// The source that the schema file names, whether or not it is the one that was listed.
    pub stated_source: Option<Location>,
    pub selection: Selection,
    /// What was listed: the sources, or their folders for the days asked for.
    pub roots: Vec<ListEntry>,
    pub listing: Listing,
    /// Where the operator expects data.
    pub expected: Vec<DayStart>,
}

/// Without `rules`, as for a table that does not exist yet, partition filters go by spelling.
pub async fn pin(
    context: &Context,
    request: &LoadRequest,
    spec: Option<&TableSpec>,
    rules: Option<&Rules>,
    job: &Job,
) -> Result<Pinned> {
    let selection = Selection {
        exclusions: Selection::excluding(spec, &request.selection.exclusions).exclusions,
        speller: rules.cloned().map(speller),
        ..request.selection.clone()
    };
    match &request.pins {
        Some(shared) => shared
            .get_or_init(|| list(context, request, spec, selection, job))
            .await
            .clone(),
        None => list(context, request, spec, selection, job).await,
    }
}

fn speller(rules: Rules) -> Speller {
    Arc::new(move |key, value| match rules.table.position(key) {
        Some(column) => canonical(&rules, column, value),
        None => value.to_owned(),
    })
}

async fn list(
    context: &Context,
    request: &LoadRequest,
    spec: Option<&TableSpec>,
    mut selection: Selection,
    job: &Job,
) -> Result<Pinned> {
    if let Some(spec) = spec.filter(|spec| !spec.partitions.is_empty())
        && let Some(filter) = request.selection.partitions.iter().find(|filter| {
            !spec
                .partitions
                .iter()
                .any(|key| key.eq_ignore_ascii_case(&filter.key))
        })
    {
        return Err(Error::usage(
            "usage",
            format!(
                "--partition {filter} names no partition key of {}",
                spec.file
            ),
        )
        .hint(format!("Its keys are {}.", spec.partitions.join(", "))));
    }
    let named: Vec<&String> = if request.sources.is_empty() {
        spec.and_then(|spec| spec.source.as_ref())
            .into_iter()
            .collect()
    } else {
        request.sources.iter().collect()
    };
    if named.is_empty() {
        return Err(Error::usage(
            "no-source",
            format!("there is no source for {}", request.table),
        )
        .hint("Name one with --from, or with `source:` in the table's schema file."));
    }
    let mut roots = Vec::new();
    let mut expected = Vec::new();
    let mut bases = Vec::new();
    for source in named {
        let entry = context.resolve(source, job).await?;
        bases.push(entry.location().clone());
        let Some(days) = request.selection.days else {
            roots.push(entry);
            continue;
        };
        let pattern = spec.and_then(|spec| spec.dated.as_ref()).ok_or_else(|| {
            Error::usage(
                "usage",
                "--date needs to know which folders hold which days",
            )
            .hint(
                "Add a pattern such as `dated: year=%Y/month=%m/day=%d/` to the table's \
                     schema file.",
            )
        })?;
        for path in days
            .paths(pattern)?
            .iter()
            .map(|path| entry.location().as_folder().join(path))
        {
            let (root, start) = find_day(context, path, ends_unpadded(pattern), job).await?;
            roots.extend(root.filter(|root| !roots.contains(root)));
            expected.push(start);
        }
    }
    if expected.iter().any(|start| !start.path.is_folder()) {
        selection.starts = expected.clone();
    }
    let stated_source = match spec.and_then(|spec| spec.source.as_ref()) {
        Some(_) if request.sources.is_empty() => bases.first().cloned(),
        Some(source) => context
            .resolve(source, job)
            .await
            .ok()
            .map(|entry| entry.location().clone()),
        None => None,
    };
    bases.extend(stated_source.clone());
    selection.bases = bases;
    let listing = context.gather(&roots, &selection, job).await?;
    // S3 has no empty folders. A prefix with nothing at all is far more often a typo than a quiet
    // day.
    let vacant = listing
        .vacant
        .iter()
        .filter(|folder| !folder.is_local() && selection.starts.is_empty());
    expected.extend(vacant.cloned().map(DayStart::folder));
    for filter in &request.selection.partitions {
        if !listing
            .objects
            .iter()
            .any(|object| selection.matches(filter, &object.location.partitions()))
        {
            let folder = roots
                .first()
                .map(|root| root.location().as_folder().join(&format!("{filter}/")));
            expected.extend(folder.map(DayStart::folder));
        }
    }
    expected.sort();
    expected.dedup();
    Ok(Pinned {
        roots,
        listing,
        expected,
        selection,
        stated_source,
    })
}

/// The folder to list for one day, if it exists, and how the paths of that day's files begin.
async fn find_day(
    context: &Context,
    path: Location,
    is_unpadded: bool,
    job: &Job,
) -> Result<(Option<ListEntry>, DayStart)> {
    let existing = async |folder: &Location| {
        Ok::<_, Error>(
            still_there(context, vec![folder.to_string()], job)
                .await?
                .pop(),
        )
    };
    if let Some(folder) = existing(&path.as_folder()).await? {
        // In S3 any prefix is a folder.
        let mut pages = context.lake.list(folder.location(), Depth::Children);
        if path.is_folder()
            || job
                .unless_cancelled(pages.try_next())
                .await?
                .is_some_and(|page| !page.is_empty())
        {
            let start = DayStart::folder(folder.location().clone());
            return Ok((Some(folder), start));
        }
    }
    let parent = match path.parent().filter(|_| !path.is_folder()) {
        Some(parent) => existing(&parent).await?,
        None => None,
    };
    let path = parent
        .as_ref()
        .map_or(path.clone(), |parent| parent.location().join(path.name()));
    Ok((parent, DayStart { path, is_unpadded }))
}

/// What these paths stand for now, less those that are gone.
pub async fn still_there(
    context: &Context,
    paths: Vec<String>,
    job: &Job,
) -> Result<Vec<ListEntry>> {
    const AT_ONCE: usize = 32;
    let lookups = stream::iter(paths).map(|path| async move {
        match context.resolve(&path, job).await {
            Err(failure) if failure.code == "not-found" => Ok(None),
            resolved => resolved.map(Some),
        }
    });
    let found: Vec<Option<ListEntry>> = lookups.buffered(AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Lists again just before Publish, since a staged object is not read again and could have changed.
pub async fn confirm(context: &Context, plan: &Plan, job: &Job) -> Result<()> {
    let roots = plan
        .pinned
        .roots
        .iter()
        .map(|root| root.location().to_string());
    let roots = still_there(context, roots.collect(), job).await?;
    job.doing("Listing");
    let listed = job
        .unless_cancelled(context.lake.objects_in(&roots))
        .await?;
    let now: HashMap<&Location, &Object> = listed
        .iter()
        .map(|object| (&object.location, object))
        .collect();
    let changed = |pinned: &&Object| {
        now.get(&pinned.location)
            .is_none_or(|now| (now.size, &now.etag) != (pinned.size, &pinned.etag))
    };
    plan.objects.iter().find(changed).map_or(Ok(()), |object| {
        Err(state::object_changed(&object.location).to_error())
    })
}

/// The distinct partitions of the objects, which have to be alike enough to share one predicate.
pub fn partitions(rules: &Rules, objects: &[Object]) -> Result<Vec<Partition>> {
    let mut found: BTreeSet<Partition> = BTreeSet::new();
    for object in objects {
        let partition = partition_of(rules, &object.location);
        let alike = |other: &Partition| {
            other
                .iter()
                .map(|(column, _)| column)
                .eq(partition.iter().map(|(column, _)| column))
        };
        if partition.is_empty() || !found.first().is_none_or(alike) {
            let cause = if partition.is_empty() {
                "no KEY=VALUE folder that names a column"
            } else {
                "other partition columns than the files before it"
            };
            return Err(Error::usage(
                "no-partition",
                format!(
                    "replace-partition cannot tell which rows to delete: {} has {cause}",
                    object.location
                ),
            )
            .hint(format!(
                "Every file has to lie in folders named after the same columns of {}. Otherwise \
                 use --mode merge.",
                rules.table.name()
            )));
        }
        found.insert(partition);
    }
    Ok(found.into_iter().collect())
}
