//! The lake: S3, or a folder that behaves like it. Only [`Scratch`] can write or delete.

mod folder;
mod listing;
mod logs;
mod outage;
mod s3;
mod s3_error;
mod s3_page;
mod scratch;
pub mod tables;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Semaphore;

use crate::config::AwsSettings;
use crate::model::error::{Code, Error, Result};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::upstream::is_postgres_url;

pub use self::listing::{ListedFile, Listing};
pub use self::scratch::Scratch;

const REQUESTS_AT_ONCE: usize = 32;

/// One entry of a listing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ListEntry {
    /// A bucket, a prefix or a directory.
    Folder(Location),
    Object(Object),
}

impl ListEntry {
    pub fn into_object(self) -> Option<Object> {
        match self {
            Self::Folder(_) => None,
            Self::Object(object) => Some(object),
        }
    }

    pub fn location(&self) -> &Location {
        match self {
            Self::Folder(location) => location,
            Self::Object(object) => &object.location,
        }
    }
}

/// How far below a folder a listing goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The folders and objects directly inside.
    Children,
    /// Every object at any depth, and no folders.
    Everything,
}

/// A listing, a page at a time. Dropping it stops the listing.
pub type Pages = BoxStream<'static, Result<Vec<ListEntry>>>;

/// Lists and reads objects, in S3 or in a local folder.
#[derive(Clone)]
pub struct Lake {
    s3: s3::S3,
    catalog: tables::glue::KeptCatalog,
}

impl Lake {
    pub fn new(aws: AwsSettings) -> Self {
        Self {
            s3: s3::S3::new(aws),
            catalog: Default::default(),
        }
    }

    /// The same lake, with `listener` hearing of it when S3 has to be waited for.
    pub fn telling(&self, listener: impl Fn(String) + Send + Sync + 'static) -> Self {
        let mut lake = self.clone();
        lake.s3.patience.listener = Some(Arc::new(listener));
        lake
    }

    /// Waits for S3 even if it has never answered. Someone who only looks would rather hear at once
    /// of a wrong address.
    pub fn wait_from_the_start(&mut self) {
        self.s3.patience.from_the_start = true;
    }

    /// Finds out what a person's path or URI stands for.
    pub async fn resolve(&self, source: &str) -> Result<ListEntry> {
        let Some((scheme, rest)) = source.split_once("://") else {
            return folder::resolve(source).await;
        };
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" | "s3n" => self.s3.resolve(rest).await,
            "file" => folder::resolve(rest).await,
            "glue" => tables::glue::resolve(self, rest).boxed().await,
            _ if is_postgres_url(source) => Err(Error::new(
                Code::Source,
                "a database is no source without one of its tables",
            )
            .hint("Write postgresql://HOST/DATABASE#SCHEMA.TABLE.")),
            // Only the scheme is repeated: the rest of a mistaken URL may be a password or a
            // signature.
            _ => Err(Error::new(
                Code::Source,
                format!("a source cannot begin with {scheme}://"),
            )
            .hint(
                "Write s3://BUCKET/PREFIX/, glue://DATABASE/TABLE or a local path. For an \
                 S3-compatible server, set AWS_ENDPOINT_URL.",
            )),
        }
    }

    pub fn list(&self, folder: &Location, depth: Depth) -> Pages {
        match folder.bucket_and_key() {
            Some((bucket, prefix)) => {
                self.s3
                    .clone()
                    .list(bucket.to_owned(), prefix.to_owned(), depth)
            }
            None if folder.is_buckets() => self.s3.clone().buckets(),
            None if folder.is_in_catalog() => {
                let lake = self.clone();
                let folder = folder.clone();
                async move { tables::glue::list(&lake, &folder, depth).await }
                    .into_stream()
                    .boxed()
            }
            None => folder::list(folder.clone(), depth, String::new()),
        }
    }

    /// The files and folders whose paths go on from `prefix` without a further slash.
    fn list_starting(&self, prefix: &Location) -> Pages {
        match prefix
            .parent()
            .filter(|_| prefix.is_local() && !prefix.is_folder())
        {
            Some(folder) => folder::list(folder, Depth::Children, prefix.name().to_owned()),
            None => self.list(prefix, Depth::Children),
        }
    }

    /// Another S3 key that begins with this object's, if there is one.
    pub async fn longer_key(&self, object: &Location) -> Result<Option<Location>> {
        let mut pages = self.list(object, Depth::Everything);
        while let Some(page) = pages.try_next().await? {
            if let Some(found) = page
                .iter()
                .map(ListEntry::location)
                .find(|found| *found != object)
            {
                return Ok(Some(found.clone()));
            }
        }
        Ok(None)
    }

    pub async fn region(&self, bucket: &Location) -> Result<String> {
        self.s3.region(bucket).await
    }

    /// As [`Self::read`], for a thread that may block. `None` unless the object is a local file.
    pub fn read_local(object: &Object, ranges: &[Range<u64>]) -> Option<Result<Vec<Bytes>>> {
        object.location.bucket_and_key().is_none().then(|| {
            ranges
                .iter()
                .map(|range| folder::read(object, range.clone()))
                .collect()
        })
    }

    async fn read_all(&self, object: &Object) -> Result<Bytes> {
        match object.size {
            0 => Ok(Bytes::new()),
            size => self.read(object, 0..size).boxed().await,
        }
    }

    /// Fails with `stale-plan` if the object is no longer the one that was listed.
    pub async fn read(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        match object.location.bucket_and_key() {
            Some((bucket, key)) => self.s3.read(bucket, key, object, range).await,
            None => {
                let object = object.clone();
                // Each takes a thread.
                static LOCAL_READS: Semaphore = Semaphore::const_new(4);
                let _turn = LOCAL_READS.acquire().await.map_err(Error::internal)?;
                tokio::task::spawn_blocking(move || folder::read(&object, range))
                    .await
                    .map_err(Error::internal)?
            }
        }
    }
}
