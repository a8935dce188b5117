//! Holding a listing to the logs and manifests that its writers keep, in the source and in the
//! folders above it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::REQUESTS_AT_ONCE;
use super::listing::{ListedFile, Listing};
use super::{Lake, ListEntry};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::selection::Selection;
use crate::model::source::writers::{
    self, DatabricksCommits, ICEBERG_METADATA, MANIFEST, SPARK_LOG, SparkBatch, TableFormat,
};
use crate::model::text::some_of;

/// A larger file that is named like a manifest is taken for data, and is not fetched whole to find
/// out.
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

/// The signs, met while listing, that not every file in a folder is data.
#[derive(Default)]
pub struct LogMarkers {
    tables: BTreeMap<Location, TableFormat>,
    /// The folders that Spark streams write to.
    streams: BTreeSet<Location>,
    databricks_markers: BTreeMap<Location, Object>,
    manifests: BTreeMap<Location, Object>,
}

impl LogMarkers {
    pub fn notice(&mut self, entry: &ListEntry) {
        let location = entry.location();
        self.tables
            .extend(TableFormat::marked_by(location).map(|(format, table)| (table, format)));
        let log = location
            .as_str()
            .contains(SPARK_LOG)
            .then(|| location.folders().find(|at| at.name() == SPARK_LOG));
        self.streams
            .extend(log.flatten().and_then(|log| log.parent()));
        let ListEntry::Object(object) = entry else {
            return;
        };
        let name = location.name();
        if name.starts_with(DatabricksCommits::STARTED)
            || name.starts_with(DatabricksCommits::COMMITTED)
        {
            self.databricks_markers
                .insert(location.clone(), object.clone());
        } else if name.ends_with(MANIFEST) && (1..=MAX_MANIFEST_BYTES).contains(&object.size) {
            self.manifests.insert(location.clone(), object.clone());
        }
    }
}

fn unclear(message: String, hint: &str) -> Error {
    Error::new(Code::UnclearFiles, message).hint(hint)
}

fn damaged(log: &Location) -> Error {
    let message =
        format!("{log} is damaged, so it is not known which files its writer has committed");
    unclear(
        message,
        "If it is being written now, try again. Otherwise copy the finished files to another \
         folder.",
    )
}

impl Lake {
    /// Moves what is no data from the listing's objects to what it skipped.
    pub(super) async fn apply_logs(
        &self,
        listing: &mut Listing,
        mut signs: LogMarkers,
        sources: &[ListEntry],
        selection: &Selection,
    ) -> Result<()> {
        // A table may have files for a folder that is empty, or none left at all.
        self.entries_above(sources)
            .await?
            .iter()
            .for_each(|entry| signs.notice(entry));
        self.apply_tables(listing, &signs.tables, sources, selection)
            .await?;
        for root in &signs.streams {
            self.apply_spark_log(listing, root).await?;
        }
        self.apply_databricks_markers(listing, signs.databricks_markers.into_values().collect())
            .await?;
        self.apply_manifests(
            listing,
            signs.manifests.into_values().collect(),
            sources,
            selection,
        )
        .await
    }

    /// What could be a log in the folders above the sources, which are too large to list whole.
    async fn entries_above(&self, sources: &[ListEntry]) -> Result<Vec<ListEntry>> {
        let parents: BTreeSet<Location> = sources
            .iter()
            .filter_map(|source| source.location().parent())
            .filter(|parent| !parent.is_in_catalog())
            .collect();
        let above: BTreeSet<Location> = parents.iter().flat_map(Location::folders).collect();
        let starts = ["_", ".hoodie", MANIFEST, ICEBERG_METADATA];
        let prefixes: Vec<Location> = above
            .iter()
            .flat_map(|folder| starts.map(|start| folder.join(start)))
            .collect();
        let lookups = stream::iter(prefixes).map(|prefix| async move {
            // A folder that merely shares Iceberg's name can be of any size.
            let most_pages = if prefix.is_folder() { 1 } else { usize::MAX };
            match self
                .list_starting(&prefix)
                .take(most_pages)
                .try_concat()
                .await
            {
                // Rights often begin at the source, and what lies above it is then someone else's.
                Err(failure)
                    if [Code::AccessDenied, Code::UnreadableFile].contains(&failure.code) =>
                {
                    Ok(Vec::new())
                }
                found => found,
            }
        });
        lookups
            .buffer_unordered(REQUESTS_AT_ONCE)
            .try_concat()
            .await
    }

    async fn read_whole(&self, objects: Vec<Object>) -> Result<Vec<(Location, Bytes)>> {
        let reads = stream::iter(objects).map(|object| async move {
            let text = self.read_all(&object).await?;
            Ok((object.location, text))
        });
        reads.buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    async fn apply_spark_log(&self, listing: &mut Listing, root: &Location) -> Result<()> {
        if !listing
            .objects
            .iter()
            .any(|object| object.location.below(root).is_some())
        {
            return Ok(());
        }
        let log = root.join(SPARK_LOG);
        let objects = self.files_in(&log).await?.into_iter();
        let mut batches: BTreeMap<SparkBatch, Object> = objects
            .filter_map(|object| Some((SparkBatch::named(object.location.name())?, object)))
            .collect();
        if let Some(compact) = batches.keys().copied().rfind(|batch| batch.is_compact) {
            batches = batches.split_off(&compact);
        }
        let first = batches
            .keys()
            .next()
            .filter(|batch| batch.is_compact)
            .map_or(0, |batch| batch.number);
        let is_whole = batches
            .keys()
            .zip(first..)
            .all(|(batch, expected)| batch.number == expected);

        let mut committed = HashSet::new();
        for (batch, text) in self.read_whole(batches.into_values().collect()).await? {
            if writers::apply_spark_batch(root, &text, &mut committed).is_none() {
                listing.obstacles.push(damaged(&batch));
                return Ok(());
            }
        }
        let is_unlisted = |file: &Location| file.below(root).is_some() && !committed.contains(file);
        let unlisted = listing.skip("not committed by Spark", is_unlisted);
        if !unlisted.is_empty() && !is_whole {
            let names = some_of(unlisted.iter().map(Location::name));
            let message = format!(
                "{log} lacks some of its batches, so it is not known whether {names} were committed"
            );
            listing.obstacles.push(
                unclear(message, "Copy the finished files to another folder.")
                    .remedy(Setting::Exclude(unlisted)),
            );
        }
        listing
            .promised
            .extend(committed.into_iter().map(|file| ListedFile {
                file,
                size: None,
                manifest: None,
            }));
        Ok(())
    }

    async fn apply_databricks_markers(
        &self,
        listing: &mut Listing,
        mut markers: Vec<Object>,
    ) -> Result<()> {
        if markers.is_empty() {
            return Ok(());
        }
        let with_data: HashSet<Location> = listing
            .objects
            .iter()
            .filter_map(|file| file.location.parent())
            .collect();
        markers.retain(|marker| {
            marker
                .location
                .parent()
                .is_some_and(|folder| with_data.contains(&folder))
        });
        let mut folders: HashMap<Option<Location>, DatabricksCommits> = HashMap::new();
        for (marker, text) in self.read_whole(markers).await? {
            let commits = folders.entry(marker.parent()).or_default();
            match marker.name().strip_prefix(DatabricksCommits::COMMITTED) {
                Some(id) => listing.obstacles.extend(
                    commits
                        .commit(id, &text)
                        .is_none()
                        .then(|| damaged(&marker)),
                ),
                None => commits.start(marker.name().trim_start_matches(DatabricksCommits::STARTED)),
            }
        }
        let is_data = |file: &Location| {
            folders
                .get(&file.parent())
                .map_or(Some(true), |at| at.shows(file.name()))
        };
        listing.skip("removed or not committed by Databricks", |file| {
            is_data(file) == Some(false)
        });
        let doubtful = listing.skip("perhaps not committed by Databricks", |file| {
            is_data(file).is_none()
        });
        if !doubtful.is_empty() {
            let message = format!(
                "a Databricks job has not committed, and may have written {}",
                some_of(doubtful)
            );
            let hint =
                "Wait for the job. If it has failed, remove its files and its _started_ marker.";
            listing.obstacles.push(unclear(message, hint));
        }
        Ok(())
    }

    async fn apply_manifests(
        &self,
        listing: &mut Listing,
        candidates: Vec<Object>,
        sources: &[ListEntry],
        selection: &Selection,
    ) -> Result<()> {
        let mut manifests = BTreeMap::new();
        for (manifest, text) in self.read_whole(candidates).await? {
            let parts = manifest
                .parent()
                .and_then(|folder| writers::unloaded_parts(&folder, &text));
            manifests.extend(parts.map(|parts| (manifest, parts)));
        }
        if manifests.is_empty() {
            return Ok(());
        }
        listing.skip("a manifest", |file| manifests.contains_key(file));
        let listed: HashSet<&Location> = manifests.values().flat_map(BTreeMap::keys).collect();
        for (manifest, parts) in &manifests {
            // UNLOAD puts one prefix before the names of its parts and of their manifest.
            let prefix = manifest.as_str().trim_end_matches(MANIFEST);
            let is_unlisted =
                |file: &Location| file.as_str().starts_with(prefix) && !listed.contains(file);
            let folders: HashSet<Option<Location>> = parts.keys().map(Location::parent).collect();
            listing.skip("left by an earlier UNLOAD", |file| {
                is_unlisted(file)
                    && writers::is_unloaded_part(file.name())
                    && folders.contains(&file.parent())
            });
            if sources
                .iter()
                .any(|source| selection.excludes(manifest, source.location()))
            {
                continue;
            }
            // An UNLOAD of one day leaves the other days' folders out of its manifest, and they may
            // well be data.
            let others = listing.skip("not in the manifest", is_unlisted);
            if !others.is_empty() {
                let message = format!(
                    "{manifest} does not list {}, which may be left from an earlier run",
                    some_of(others)
                );
                let hint = format!(
                    "If they are data, exclude `{}`. If they are not, exclude them.",
                    manifest.name()
                );
                listing.obstacles.push(unclear(message, &hint));
            }
            let promised = |(file, size): (&Location, &Option<u64>)| ListedFile {
                file: file.clone(),
                size: *size,
                manifest: Some(manifest.clone()),
            };
            listing.promised.extend(parts.iter().map(promised));
        }
        Ok(())
    }
}
