//! What has been learned about objects, kept by ETag in the user's cache folder.
//!
//! It holds only numbers: names are hashed. It can be deleted at any time, so no failure here is an
//! error.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::context::Context;
use crate::model::source::object::Object;

const MAX_BYTES: u64 = 128 << 20;

/// One cache file, with an entry for each version of an object.
pub struct MetadataCache<T> {
    path: Option<PathBuf>,
    known: HashMap<u64, T>,
    changed: bool,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn version(object: &Object) -> u64 {
    hash((&object.location, &object.etag, object.size, object.part()))
}

impl<T: Serialize + DeserializeOwned + Send + 'static> MetadataCache<T> {
    /// `subject` is everything but the object that the answers depend on.
    pub async fn open(context: &Context, subject: impl Hash) -> Self {
        let name = format!("{:016x}.json", hash((env!("CARGO_PKG_VERSION"), subject)));
        let path = context
            .settings
            .cache_dir
            .as_ref()
            .map(|folder| folder.join("objects").join(name));
        let stored = path.clone();
        let known =
            spawn_blocking(move || serde_json::from_slice(&std::fs::read(stored?).ok()?).ok());
        Self {
            path,
            known: known.await.ok().flatten().unwrap_or_default(),
            changed: false,
        }
    }

    pub fn get(&self, object: &Object) -> Option<&T> {
        self.known.get(&version(object))
    }

    pub fn set(&mut self, object: &Object, learned: T) {
        self.known.insert(version(object), learned);
        self.changed = true;
    }

    /// Forgets whatever is not among `listed`.
    pub async fn save(mut self, listed: &[Object]) {
        let Some(path) = self.path.filter(|_| self.changed) else {
            return;
        };
        // Without an ETag, a replaced object could not be told from the one that was read.
        let listed = listed.iter().filter(|object| !object.etag.is_empty());
        let kept: HashMap<u64, T> = listed
            .filter_map(|object| self.known.remove_entry(&version(object)))
            .collect();
        _ = spawn_blocking(move || write(&path, &serde_json::to_vec(&kept)?)).await;
    }
}

/// By renaming, so that two runs never leave half of each. The oldest files make room.
fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(&draft, contents)?;
    draft.persist(path)?;
    let mut files: Vec<_> = folder
        .read_dir()?
        .flatten()
        .filter_map(|file| Some((file.metadata().ok()?, file)))
        .collect();
    files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (metadata, file) in files {
        total += metadata.len();
        if total > MAX_BYTES {
            std::fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
