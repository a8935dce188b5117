//! The snapshot of [`Source::Files`](crate::model::source::snapshot::Source::Files): the data in
//! some folders, narrowed by day, partition and exclusion.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::snapshot::{Coverage, Destination, Snapshot};
use crate::context::{Context, Job};
use crate::formats::conform::canonical;
use crate::lake::{Depth, ListEntry, Listing};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::selection::{
    DayStart, Days, PartitionFilter, Selection, ValueNormaliser, ends_unpadded,
};
use crate::model::source::snapshot::{FileSelection, SourceFile};

pub async fn snapshot(
    context: &Context,
    wanted: &FileSelection,
    destination: Destination<'_>,
    job: &Job,
) -> Result<Snapshot> {
    check_partition_keys(wanted, destination.spec)?;
    let mut coverage = choose_roots(context, wanted, destination, job).await?;
    let listing = context
        .gather(&coverage.roots, &coverage.selection, job)
        .await?;

    let unmet = unmet_expectations(&coverage, &listing);
    coverage.expected.extend(unmet);
    coverage.expected.sort();
    coverage.expected.dedup();
    Ok(Snapshot {
        files: listing.objects.into_iter().map(SourceFile::from).collect(),
        coverage: Coverage {
            skipped: listing.skipped,
            promised: listing.promised,
            tables: listing.tables,
            ..coverage
        },
    })
}

fn normaliser(rules: Rules) -> ValueNormaliser {
    Arc::new(move |key, value| match rules.table.position(key) {
        Some(column) => canonical(&rules, column, value),
        None => value.to_owned(),
    })
}

fn check_partition_keys(wanted: &FileSelection, spec: Option<&TableSpec>) -> Result<()> {
    let Some(spec) = spec.filter(|spec| !spec.partitions.is_empty()) else {
        return Ok(());
    };
    let is_stated = |key: &str| {
        spec.partitions
            .iter()
            .any(|stated| stated.eq_ignore_ascii_case(key))
    };
    match wanted
        .partitions
        .iter()
        .find(|filter| !is_stated(&filter.key))
    {
        Some(filter) => Err(Error::new(
            Code::Usage,
            format!(
                "the filter {filter} names no partition key of {}",
                spec.file
            ),
        )
        .hint(format!("Its keys are {}.", spec.partitions.join(", ")))),
        None => Ok(()),
    }
}

/// What to list, and the selection to hold each listed file to.
async fn choose_roots(
    context: &Context,
    wanted: &FileSelection,
    Destination { table, spec, rules }: Destination<'_>,
    job: &Job,
) -> Result<Coverage> {
    let stated = spec.and_then(|spec| spec.source.as_ref());
    let mut sources = Vec::new();
    for source in wanted
        .locations
        .iter()
        .chain(stated.filter(|_| wanted.locations.is_empty()))
    {
        sources.push(context.resolve(source, job).await?);
    }
    if sources.is_empty() {
        return Err(
            Error::new(Code::NoSource, format!("there is no source for {table}"))
                .remedy(Setting::Source(String::new())),
        );
    }
    let stated_source = match stated {
        Some(_) if wanted.locations.is_empty() => sources.first().cloned(),
        Some(source) => context.resolve(source, job).await.ok(),
        None => None,
    };
    let bases = sources
        .iter()
        .chain(&stated_source)
        .map(|entry| entry.location().clone())
        .collect();

    let (roots, expected) = match wanted.days {
        Some(days) => find_days(context, &sources, days, spec, job).await?,
        None => (sources, Vec::new()),
    };
    let is_by_name = expected.iter().any(|start| !start.path.is_folder());
    let selection = Selection {
        partitions: wanted.partitions.clone(),
        days: wanted.days,
        bases,
        starts: if is_by_name {
            expected.clone()
        } else {
            Vec::new()
        },
        normaliser: rules.cloned().map(normaliser),
        ..Selection::excluding(spec, &wanted.exclusions)
    };
    let stated_source = stated_source.map(|entry| entry.location().clone());
    Ok(Coverage {
        roots,
        stated_source,
        selection,
        expected,
        ..Coverage::default()
    })
}

/// The folders that the operator asked for, and in which the listing found nothing.
fn unmet_expectations(
    Coverage {
        roots, selection, ..
    }: &Coverage,
    listing: &Listing,
) -> Vec<DayStart> {
    // S3 has no empty folders. A prefix with nothing at all is far more often a typo than a quiet
    // day.
    let vacant = listing.vacant.iter().filter(|folder| {
        (!folder.is_local() || folder.is_in_catalog()) && selection.starts.is_empty()
    });
    let is_unmatched = |filter: &&PartitionFilter| {
        !listing
            .objects
            .iter()
            .any(|object| selection.matches(filter, &object.place().partitions()))
    };
    let unmatched = selection
        .partitions
        .iter()
        .filter(is_unmatched)
        .filter_map(|filter| {
            Some(
                roots
                    .first()?
                    .location()
                    .as_folder()
                    .join(&format!("{filter}/")),
            )
        });
    vacant
        .cloned()
        .chain(unmatched)
        .map(DayStart::folder)
        .collect()
}

/// The folders to list for `days`, and how the paths of each day's files begin.
async fn find_days(
    context: &Context,
    sources: &[ListEntry],
    days: Days,
    spec: Option<&TableSpec>,
    job: &Job,
) -> Result<(Vec<ListEntry>, Vec<DayStart>)> {
    let pattern = spec
        .and_then(|spec| spec.dated.as_ref())
        .ok_or_else(super::snapshot::no_pattern)?;
    let mut roots = Vec::new();
    let mut starts = Vec::new();
    for source in sources {
        for path in days.paths(pattern)? {
            let path = source.location().as_folder().join(&path);
            let (root, start) = find_day(context, path, ends_unpadded(pattern), job).await?;
            roots.extend(root.filter(|root| !roots.contains(root)));
            starts.push(start);
        }
    }
    Ok((roots, starts))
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
            context
                .still_there(vec![folder.to_string()], job)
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
