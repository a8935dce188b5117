//! The snapshot of [`Source::Recorded`](crate::model::source::snapshot::Source::Recorded).

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::Arc;

use super::snapshot::{Coverage, Snapshot};
use crate::context::{Context, Job};
use crate::lake::ListEntry;
use crate::model::error::Code;
use crate::model::error::Result;
use crate::model::load::ledger::LoadedObject;
use crate::model::source::object::Object;
use crate::model::source::object::Origin;
use crate::model::source::selection::Selection;
use crate::model::source::snapshot::SourceFile;
use crate::model::source::tables::{TablePart, VersionId};

/// Those of the `recorded` files that are still as they were loaded.
pub async fn snapshot(context: &Context, recorded: &[LoadedObject], job: &Job) -> Result<Snapshot> {
    job.doing("Looking for the files");
    let mut versions: BTreeMap<&str, Vec<&LoadedObject>> = BTreeMap::new();
    for object in recorded {
        versions.entry(&object.uri).or_default().push(object);
    }
    let is_unchanged = |object: &Object| {
        let mut loaded = versions.get(object.location.as_str()).into_iter().flatten();
        loaded.any(|loaded| loaded.is_version(object))
    };

    let found = context
        .still_there(versions.keys().map(ToString::to_string).collect(), job)
        .await?;
    let mut objects = Vec::new();
    let mut parts = parts_of_tables(context, recorded, job).await?;
    for mut object in found
        .into_iter()
        .filter_map(ListEntry::into_object)
        .filter(is_unchanged)
    {
        let is_of_table = versions[object.location.as_str()]
            .iter()
            .any(|loaded| loaded.table.is_some());
        match parts.remove(object.location.as_str()) {
            Some(part) => object.origin = Origin::Table(Arc::new(part)),
            None if is_of_table => continue,
            None => {}
        }
        objects.push(object);
    }
    let roots = objects.iter().cloned().map(ListEntry::Object).collect();
    Ok(Snapshot {
        files: objects.into_iter().map(SourceFile::from).collect(),
        coverage: Coverage {
            roots,
            ..Coverage::default()
        },
    })
}

/// The files of the tables that `recorded` came from, as they were at the versions that were read.
async fn parts_of_tables(
    context: &Context,
    recorded: &[LoadedObject],
    job: &Job,
) -> Result<HashMap<String, TablePart>> {
    let mut wanted: BTreeMap<&str, BTreeMap<Option<VersionId>, Vec<&str>>> = BTreeMap::new();
    for (mark, object) in recorded
        .iter()
        .filter_map(|object| object.table.as_ref().zip(Some(object)))
    {
        wanted
            .entry(&mark.uri)
            .or_default()
            .entry(mark.added_by.or(mark.version))
            .or_default()
            .push(&object.uri);
    }
    let mut parts = HashMap::new();
    for (root, versions) in wanted {
        let roots = context.still_there(vec![root.into()], job).await?;
        let listing = context.gather(&roots, &Selection::default(), job).await?;
        let Some(table) = listing.tables.first() else {
            continue;
        };
        for (version, files) in versions {
            let then = match version.filter(|_| version != table.version) {
                None => Some(
                    listing
                        .objects
                        .iter()
                        .filter_map(|object| Some(object.part()?.file.clone()))
                        .collect(),
                ),
                Some(version) => match job
                    .unless_cancelled(context.lake.files_at(table, version))
                    .await
                {
                    Err(expired) if expired.code == Code::UnclearFiles => None,
                    files => files?,
                },
            };
            let mut then: HashMap<String, _> = then
                .into_iter()
                .flatten()
                .map(|file| (file.location.to_string(), file))
                .collect();
            parts.extend(
                files
                    .into_iter()
                    .filter_map(|uri| then.remove_entry(uri))
                    .map(|(uri, file)| (uri, TablePart::new(table, file))),
            );
        }
    }
    Ok(parts)
}
