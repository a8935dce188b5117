//! The snapshot of [`Source::Recorded`](crate::model::source::snapshot::Source::Recorded).

use std::collections::BTreeMap;

use super::snapshot::{Coverage, Snapshot};
use crate::context::{Context, Job};
use crate::lake::ListEntry;
use crate::model::error::Result;
use crate::model::load::ledger::LoadedObject;
use crate::model::source::object::Object;
use crate::model::source::snapshot::SourceFile;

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
    let objects: Vec<Object> = found
        .into_iter()
        .filter_map(ListEntry::into_object)
        .filter(is_unchanged)
        .collect();
    let roots = objects.iter().cloned().map(ListEntry::Object).collect();
    Ok(Snapshot {
        files: objects.into_iter().map(SourceFile::from).collect(),
        coverage: Coverage {
            roots,
            ..Coverage::default()
        },
    })
}
