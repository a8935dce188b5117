//! From sources and a selection to the exact objects that a job will read.

use futures_util::TryStreamExt;

use super::{Depth, Entry, Lake};
use crate::model::error::{Error, Result};
use crate::model::location::Location;
use crate::model::object::{Object, Skipped};
use crate::model::selection::Selection;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The data, in order of path, each object once even where sources overlap.
    pub objects: Vec<Object>,
    pub skipped: Vec<Skipped>,
    /// Data that `--exclude` left out. These are among `skipped` too.
    pub excluded: usize,
    /// Sources with nothing in them at all, not even a marker.
    pub vacant: Vec<Location>,
}

impl Lake {
    /// Calls `on_page` with the number of data objects found so far.
    pub async fn gather(
        &self,
        sources: &[Entry],
        selection: &Selection,
        mut on_page: impl FnMut(usize),
    ) -> Result<Listing> {
        let mut listing = Listing::default();
        for source in sources {
            let folder = match source {
                Entry::Object(object) => {
                    listing.sort_in(object.clone(), &object.location, selection);
                    continue;
                }
                Entry::Folder(folder) if folder.is_buckets() => {
                    return Err(Error::usage("source", "s3:// is every bucket").hint("Name one: s3://BUCKET/PREFIX/."));
                }
                Entry::Folder(folder) => folder,
            };
            let mut pages = self.list(folder, Depth::Everything);
            let mut vacant = true;
            while let Some(page) = pages.try_next().await? {
                for entry in page {
                    if let Entry::Object(object) = entry {
                        vacant = false;
                        listing.sort_in(object, folder, selection);
                    }
                }
                on_page(listing.objects.len());
            }
            listing.vacant.extend(vacant.then(|| folder.clone()));
        }
        listing.objects.sort_by(|a, b| a.location.cmp(&b.location));
        listing.objects.dedup_by(|a, b| a.location == b.location);
        Ok(listing)
    }
}

impl Listing {
    fn sort_in(&mut self, object: Object, source: &Location, selection: &Selection) {
        if !selection.admits(&object.location) {
            return;
        }
        if let Some(reason) = object.skip_reason(source) {
            self.skipped.push(Skipped { location: object.location, reason });
        } else if selection.excludes(&object.location, source) {
            self.excluded += 1;
            self.skipped.push(Skipped { location: object.location, reason: "excluded" });
        } else {
            self.objects.push(object);
        }
    }
}
