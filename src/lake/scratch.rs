//! The one place in S3 that dunnage writes to: a folder of its own, for one load, under `scratch`.

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::Lake;
use crate::model::error::Result;
use crate::model::source::location::Location;

const DELETES_AT_ONCE: usize = 16;

/// It can delete only what it has put there itself, or has adopted from a load that died.
pub struct Scratch {
    lake: Lake,
    folder: Location,
    written: Vec<Location>,
}

impl Scratch {
    pub fn new(lake: &Lake, folder: Location) -> Self {
        Self::adopting(lake, folder, Vec::new())
    }

    pub fn adopting(lake: &Lake, folder: Location, mut written: Vec<Location>) -> Self {
        written.retain(|location| location.below(&folder).is_some());
        Self {
            lake: lake.clone(),
            folder,
            written,
        }
    }

    pub async fn put(&mut self, name: &str, contents: Bytes) -> Result<Location> {
        let location = self.folder.join(name);
        // Noted first: an upload that fails or is cancelled may still have arrived.
        self.written.push(location.clone());
        self.lake
            .s3
            .put(&location, contents)
            .await
            .map(|()| location)
    }

    /// Writes the list of exactly the objects that a COPY is to read, each with its size.
    pub async fn put_manifest(
        &mut self,
        name: &str,
        objects: &[(Location, u64)],
    ) -> Result<Location> {
        // Unless an entry is mandatory, COPY passes over a missing object in silence.
        let entry = |(url, size): &(Location, u64)| {
            serde_json::json!({
                "url": url, "mandatory": true, "meta": { "content_length": size }
            })
        };
        let manifest = serde_json::json!({
            "entries": objects.iter().map(entry).collect::<Vec<serde_json::Value>>()
        });
        self.put(name, manifest.to_string().into()).await
    }

    /// Tries every object, and returns the first failure.
    pub async fn clear(&mut self) -> Result<()> {
        let s3 = &self.lake.s3;
        let deletions = stream::iter(std::mem::take(&mut self.written))
            .map(|location| async move { s3.delete(&location).await });
        deletions
            .buffer_unordered(DELETES_AT_ONCE)
            .collect::<Vec<Result<()>>>()
            .await
            .into_iter()
            .collect()
    }
}
