//! From sources and a selection to the exact objects that a job will read.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::TryStreamExt;

use super::logs::LogMarkers;
use super::{Depth, Lake, ListEntry};
use crate::model::error::{Code, Error, Result};
use crate::model::source::location::Location;
use crate::model::source::object::{EXCLUDED, Object, Skipped};
use crate::model::source::selection::Selection;
use crate::model::source::tables::LakeTable;

/// What lies in some sources, sorted into data and the rest.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The data, in order of path, each object once even where sources overlap.
    pub objects: Vec<Object>,
    pub skipped: Vec<Skipped>,
    /// Sources with nothing in them at all, not even a marker.
    pub vacant: Vec<Location>,
    /// Files that a writer says it wrote, and that are not there as it wrote them.
    pub promised: Vec<ListedFile>,
    /// Why the data cannot be told from the rest. The files in question are among `skipped`.
    pub obstacles: Vec<Error>,
    /// The tables that some of the data belongs to, each at the version that was read.
    pub tables: Vec<Arc<LakeTable>>,
}

/// A file that a manifest or a stream's log lists.
#[derive(Debug, Clone)]
pub struct ListedFile {
    pub file: Location,
    pub size: Option<u64>,
    /// `None` for a stream, whose old files may expire. The parts of a manifest belong together.
    pub manifest: Option<Location>,
}

impl Lake {
    /// The data in `sources`. Calls `on_page` with the number of objects found so far.
    pub async fn gather(
        &self,
        sources: &[ListEntry],
        selection: &Selection,
        on_page: impl FnMut(usize),
    ) -> Result<Listing> {
        let (mut listing, signs) = self.list_by_name(sources, selection, on_page).await?;
        let named: Vec<&Location> = sources
            .iter()
            .map(ListEntry::location)
            .filter(|named| !named.is_folder())
            .collect();
        let by_name = listing.skipped.len();
        self.apply_logs(&mut listing, signs, sources, selection)
            .await?;
        super::tables::glue::gather(self, &mut listing, sources, selection)
            .boxed()
            .await?;
        // To pass over the very file that was asked for would end as "nothing to do".
        if let Some(file) = listing
            .skipped
            .iter()
            .skip(by_name)
            .find(|file| named.contains(&&file.location))
        {
            let message = format!("{} is no data: it is {}", file.location, file.reason);
            let hint = "Name its folder, or copy it elsewhere to use it all the same.";
            listing
                .obstacles
                .push(Error::new(Code::UnclearFiles, message).hint(hint));
        }
        listing.forget_kept_promises(sources, selection);
        listing.keep_newest_snapshot(sources, selection);
        let first = sources.first().map(|source| source.location().as_str());
        tracing::debug!(
            first,
            sources = sources.len(),
            files = listing.objects.len(),
            skipped = listing.skipped.len(),
            "listed"
        );
        Ok(listing)
    }

    /// Every object in `sources` that could be data, whatever a log says of it.
    pub async fn objects_in(&self, sources: &[ListEntry]) -> Result<Vec<Object>> {
        Ok(self
            .list_by_name(sources, &Selection::default(), |_| {})
            .await?
            .0
            .objects)
    }

    async fn list_by_name(
        &self,
        sources: &[ListEntry],
        selection: &Selection,
        mut on_page: impl FnMut(usize),
    ) -> Result<(Listing, LogMarkers)> {
        let mut listing = Listing::default();
        let mut signs = LogMarkers::default();
        for source in sources {
            let folder = match source {
                ListEntry::Object(object) => {
                    signs.notice(source);
                    listing.sort_in(object.clone(), &object.location, selection);
                    continue;
                }
                ListEntry::Folder(folder) if folder.is_buckets() => {
                    return Err(Error::new(Code::Source, "s3:// is every bucket")
                        .hint("Name one: s3://BUCKET/PREFIX/."));
                }
                ListEntry::Folder(folder) if folder.is_in_catalog() => continue,
                ListEntry::Folder(folder) => folder,
            };
            let mut pages = self.list(folder, Depth::Everything);
            let mut vacant = true;
            while let Some(page) = pages.try_next().await? {
                page.iter().for_each(|entry| signs.notice(entry));
                for object in page.into_iter().filter_map(ListEntry::into_object) {
                    vacant = false;
                    listing.sort_in(object, folder, selection);
                }
                on_page(listing.objects.len());
            }
            listing.vacant.extend(vacant.then(|| folder.clone()));
        }
        listing.objects.sort_by(|a, b| a.location.cmp(&b.location));
        listing.objects.dedup_by(|a, b| a.location == b.location);
        Ok((listing, signs))
    }
}

impl Listing {
    pub fn find(&self, location: &Location) -> Option<&Object> {
        self.objects
            .binary_search_by(|object| object.location.cmp(location))
            .ok()
            .map(|at| &self.objects[at])
    }

    /// The files that were skipped for this reason.
    pub fn skipped_as(&self, reason: &str) -> impl Iterator<Item = &Location> {
        self.skipped
            .iter()
            .filter(move |skipped| skipped.reason == reason)
            .map(|skipped| &skipped.location)
    }

    fn sort_in(&mut self, object: Object, source: &Location, selection: &Selection) {
        if !selection.admits(&object.location) {
            return;
        }
        match object.skip_reason(source).or_else(|| {
            selection
                .excludes(&object.location, source)
                .then_some(EXCLUDED)
        }) {
            Some(reason) => self.skipped.push(Skipped {
                location: object.location,
                reason,
            }),
            None => self.objects.push(object),
        }
    }

    /// Takes some files out of the data, and returns them.
    pub(super) fn skip(
        &mut self,
        reason: &'static str,
        is_meant: impl Fn(&Location) -> bool,
    ) -> Vec<Location> {
        let files = self
            .objects
            .extract_if(.., |object| is_meant(&object.location));
        let files: Vec<Location> = files.map(|object| object.location).collect();
        self.skipped.extend(files.iter().map(|file| Skipped {
            location: file.clone(),
            reason,
        }));
        files
    }

    /// What is wrong with a newer snapshot that has no data yet stays on record.
    fn keep_newest_snapshot(&mut self, sources: &[ListEntry], selection: &Selection) {
        let sources: Vec<&Location> = sources.iter().map(ListEntry::location).collect();
        let start = |file: &Location| selection.snapshot_of(file, &sources);
        let Some(newest) = self
            .objects
            .iter()
            .filter_map(|object| start(&object.location))
            .max()
        else {
            return;
        };
        let is_older = |file: &Location| start(file).is_some_and(|start| start < newest);
        self.objects.retain(|object| !is_older(&object.location));
        self.skipped.retain(|skipped| !is_older(&skipped.location));
        self.promised.retain(|promised| !is_older(&promised.file));
        self.skip("in no snapshot's folder", |file| start(file).is_none());
    }

    fn forget_kept_promises(&mut self, sources: &[ListEntry], selection: &Selection) {
        let mut promised = std::mem::take(&mut self.promised);
        let skipped: HashSet<&Location> = self
            .skipped
            .iter()
            .map(|skipped| &skipped.location)
            .collect();
        promised.retain(|ListedFile { file, size, .. }| match self.find(file) {
            Some(object) => size.is_some_and(|size| size != object.size),
            None if skipped.contains(file) && size.is_none_or(|size| size == 0) => false,
            None => {
                let is_asked_for = |source: &Location| {
                    file.below(source).is_some() && !selection.excludes(file, source)
                };
                selection.admits(file) && sources.iter().map(ListEntry::location).any(is_asked_for)
            }
        });
        promised.sort_by(|a, b| a.file.cmp(&b.file));
        self.promised = promised;
    }
}
