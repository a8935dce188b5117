//! Local folders. A file's modification time and size stand in for an ETag.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use walkdir::{DirEntry, WalkDir};

use super::{Depth, ListEntry, Pages};
use crate::model::error::{Code, Error, Result};
use crate::model::guards::state::object_changed;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::object::Origin;

const PAGE: usize = 1_000;

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::UnreadableFile,
        format!("cannot read {}: {cause}", path.display()),
    )
    .hint("Check its permissions, and any link on its path.")
}

fn etag(metadata: &Metadata) -> String {
    format!(
        "{}.{:09}-{}",
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.len()
    )
}

fn entry(path: &Path, metadata: &Metadata) -> Result<ListEntry> {
    let location = Location::local(
        path.to_str()
            .ok_or_else(|| unreadable(path, "its name is not UTF-8"))?,
    );
    Ok(if metadata.is_dir() {
        ListEntry::Folder(location.as_folder())
    } else {
        ListEntry::Object(Object {
            location,
            size: metadata.len(),
            etag: etag(metadata),
            modified: Timestamp::from_second(metadata.mtime()).ok(),
            origin: Origin::File,
        })
    })
}

pub async fn resolve(source: &str) -> Result<ListEntry> {
    let path = match (source.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(source),
    };
    let found = spawn_blocking(move || {
        let failure = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::new(
                Code::NotFound,
                format!("there is no file or folder `{}`", path.display()),
            )
            .hint("Check the path. For S3, write s3://BUCKET/PREFIX/."),
            _ => unreadable(&path, cause),
        };
        let metadata = path.metadata().map_err(failure)?;
        // One spelling for each file, or the ledger would not know it again. A file keeps its own
        // name even if it is a link, as it does in a listing of its folder.
        let absolute = std::path::absolute(&path).map_err(failure)?;
        let canonical = match (metadata.is_dir(), absolute.parent(), absolute.file_name()) {
            (false, Some(parent), Some(name)) => {
                parent.canonicalize().map(|parent| parent.join(name))
            }
            _ => absolute.canonicalize(),
        };
        entry(&canonical.map_err(failure)?, &metadata)
    });
    found.await.map_err(Error::internal)?
}

/// Whether this is only a link, such as `latest`, to a file that the same listing has by its own
/// name.
fn is_listed_elsewhere(found: &ListEntry, folder: &Location) -> bool {
    let ListEntry::Object(object) = found else {
        return false;
    };
    let real = Path::new(object.location.as_str())
        .canonicalize()
        .ok()
        .and_then(|path| Some(Location::local(path.to_str()?)));
    real.is_some_and(|location| {
        location != object.location
            && location.below(folder).is_some()
            && Object {
                location,
                ..object.clone()
            }
            .skip_reason(folder)
            .is_none()
    })
}

/// Only names that begin with `start` are looked at.
pub fn list(folder: Location, depth: Depth, start: String) -> Pages {
    let (sender, mut pages) = tokio::sync::mpsc::channel::<Result<Vec<ListEntry>>>(2);
    spawn_blocking(move || {
        let root = Path::new(folder.as_str());
        let deepest = if depth == Depth::Children {
            1
        } else {
            usize::MAX
        };
        let walk = WalkDir::new(root)
            .min_depth(1)
            .max_depth(deepest)
            .follow_links(true)
            .sort_by(|a, b| a.file_name().cmp(b.file_name()));
        let describe = |found: std::result::Result<DirEntry, walkdir::Error>| {
            let found = found.map_err(|cause| {
                unreadable(
                    cause.path().unwrap_or(root),
                    crate::model::error::root_cause(&cause),
                )
            })?;
            entry(
                found.path(),
                &found
                    .path()
                    .metadata()
                    .map_err(|cause| unreadable(found.path(), cause))?,
            )
        };
        // Browsing steps over a dangling link; a listing that will be loaded may not miss anything.
        let dangling = |cause: &walkdir::Error| depth == Depth::Children && cause.depth() > 0;
        let is_other = |found: &DirEntry| {
            !found
                .file_name()
                .as_encoded_bytes()
                .starts_with(start.as_bytes())
        };
        let found = walk
            .into_iter()
            .filter(|found| !found.as_ref().map_or_else(dangling, is_other));
        let mut entries = found
            .map(describe)
            .filter(|found| depth == Depth::Children || !matches!(found, Ok(ListEntry::Folder(_))))
            .filter(|found| {
                depth == Depth::Children
                    || !found
                        .as_ref()
                        .is_ok_and(|found| is_listed_elsewhere(found, &folder))
            })
            .peekable();
        while entries.peek().is_some()
            && sender
                .blocking_send(entries.by_ref().take(PAGE).collect())
                .is_ok()
        {}
    });
    stream::poll_fn(move |context| pages.poll_recv(context)).boxed()
}

/// Blocks.
pub fn read(object: &Object, range: Range<u64>) -> Result<Bytes> {
    let path = Path::new(object.location.as_str());
    let changed = || object_changed(&object.location).to_error();
    let file = File::open(path).map_err(|cause| {
        if cause.kind() == io::ErrorKind::NotFound {
            changed()
        } else {
            unreadable(path, cause)
        }
    })?;
    // Reading to the end of a `take` spares filling the buffer with zeros first.
    let length = range.end - range.start;
    let mut buffer = Vec::with_capacity((range.end - range.start) as usize);
    let outcome = (&file)
        .seek(SeekFrom::Start(range.start))
        .and_then(|_| (&file).take(length).read_to_end(&mut buffer));
    // Checked after reading, so that a write during the read is noticed too.
    if etag(&file.metadata().map_err(|cause| unreadable(path, cause))?) != object.etag {
        return Err(changed());
    }
    let read = outcome.map_err(|cause| unreadable(path, cause))?;
    if read as u64 == length {
        Ok(buffer.into())
    } else {
        Err(changed())
    }
}
