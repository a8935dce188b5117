//! A place in the lake, and the partition values that its path spells.

use std::fmt;

use percent_encoding::percent_decode_str;
use serde::Serialize;

use super::upstream::UpstreamName;
use crate::model::load::mode::Partition;

/// An `s3://` or `glue://` URI, an absolute path or an upstream table. Folders end in a slash, and
/// `s3://` alone is all buckets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Location(String);

const S3: &str = "s3://";
pub const GLUE: &str = "glue://";
/// What stands for NULL in a `KEY=VALUE` folder.
pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// One `key=value` folder, decoded. `None` is NULL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionFolder {
    pub key: String,
    pub value: Option<String>,
    pub folder: Location,
}

impl Location {
    pub fn buckets() -> Self {
        Self(S3.into())
    }

    pub fn s3(bucket: &str, key: &str) -> Self {
        Self(format!("{S3}{bucket}/{key}"))
    }

    pub fn from_s3_uri(uri: &str) -> Option<Self> {
        let path = uri.strip_prefix(S3)?;
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        (!bucket.is_empty()).then(|| Self::s3(bucket, key))
    }

    pub fn local(absolute_path: &str) -> Self {
        Self(absolute_path.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_buckets(&self) -> bool {
        self.0 == S3
    }

    pub fn bucket_and_key(&self) -> Option<(&str, &str)> {
        self.0.strip_prefix(S3)?.split_once('/')
    }

    pub fn is_in_catalog(&self) -> bool {
        self.0.starts_with(GLUE)
    }

    /// In the catalog, the table that it is or lies in.
    pub fn catalog_table(&self) -> Option<Self> {
        self.folders().nth(1).filter(|_| self.is_in_catalog())
    }

    pub fn upstream(&self) -> Option<UpstreamName<'_>> {
        UpstreamName::parse(&self.0)
    }

    /// Whether it is anywhere but in S3.
    pub fn is_local(&self) -> bool {
        self.bucket_and_key().is_none()
    }

    pub fn is_folder(&self) -> bool {
        self.0.ends_with('/')
    }

    pub fn as_folder(&self) -> Self {
        if self.is_folder() {
            self.clone()
        } else {
            self.join("/")
        }
    }

    pub fn join(&self, rest: &str) -> Self {
        Self(format!("{}{rest}", self.0))
    }

    pub fn parent(&self) -> Option<Self> {
        if self.0.ends_with("://") {
            return None;
        }
        let slash = self.0.strip_suffix('/').unwrap_or(&self.0).rfind('/')?;
        Some(Self(self.0[..=slash].into()))
    }

    /// Every folder on the path, outermost first, down to this one if it is a folder.
    pub fn folders(&self) -> impl Iterator<Item = Self> {
        let scheme = [S3, GLUE]
            .into_iter()
            .find(|scheme| self.0.starts_with(scheme));
        let start = scheme.map_or(0, str::len);
        let slashes = self
            .0
            .match_indices('/')
            .filter(move |(at, _)| *at >= start);
        slashes.map(|(at, _)| Self(self.0[..=at].into()))
    }

    /// The last part, with its slash if it is a folder.
    pub fn name(&self) -> &str {
        &self.0[self.parent().map_or(0, |parent| parent.0.len())..]
    }

    /// The path from `folder` down to here, if this lies inside it.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        self.0
            .strip_prefix(&folder.0)
            .filter(|_| folder.is_folder())
    }

    /// The deepest folder that holds all of `locations`.
    pub fn common_folder<'a>(mut locations: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let first = locations.next()?;
        let mut folder = if first.is_folder() {
            first.clone()
        } else {
            first.parent()?
        };
        for location in locations {
            while location.below(&folder).is_none() {
                folder = folder.parent()?;
            }
        }
        Some(folder)
    }

    /// The keys and values of [`Self::partitions`].
    pub fn partition(&self) -> Partition {
        self.partitions()
            .into_iter()
            .map(|folder| (folder.key, folder.value))
            .collect()
    }

    /// Every `key=value` folder on the path, outermost first.
    pub fn partitions(&self) -> Vec<PartitionFolder> {
        let mut found = Vec::new();
        let mut end = 0;
        for part in self.0.split_inclusive('/') {
            end += part.len();
            let Some((key, value)) = part.strip_suffix('/').and_then(|part| part.split_once('='))
            else {
                continue;
            };
            if !key.is_empty() {
                let value = (value != NULL_FOLDER).then(|| unescape(value));
                found.push(PartitionFolder {
                    key: unescape(key),
                    value,
                    folder: Self(self.0[..end].into()),
                });
            }
        }
        found
    }
}

/// Writers escape once, so this decodes once. What does not decode to text was never an escape.
fn unescape(text: &str) -> String {
    percent_decode_str(text)
        .decode_utf8()
        .map_or_else(|_| text.to_owned(), |decoded| decoded.into_owned())
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A few of these files by name, each with as much of its path as tells it from the others. Of
/// one file alone, that is its partition folders.
pub fn some_files<'a>(files: impl IntoIterator<Item = &'a Location>) -> String {
    let files: Vec<&Location> = files.into_iter().collect();
    let mut folder = Location::common_folder(files.iter().copied());
    // Every partition has a part-0, so the name alone would say nothing.
    let is_label = |name: &str| name.contains('=') || !name.contains(char::is_alphabetic);
    while let Some(parent) = folder
        .as_ref()
        .filter(|it| is_label(it.name()))
        .and_then(Location::parent)
    {
        folder = Some(parent);
    }
    let short = |file: &'a Location| {
        folder
            .as_ref()
            .and_then(|it| file.below(it))
            .unwrap_or(file.as_str())
    };
    crate::model::text::some_of(files.into_iter().map(short))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_lead_up_to_the_buckets() {
        let path = std::iter::successors(Some(Location::s3("b", "x/y.parquet")), Location::parent);
        let names: Vec<String> = path.map(|location| location.name().to_owned()).collect();
        assert_eq!(names, ["y.parquet", "x/", "b/", "s3://"]);
        assert_eq!(Location::local("/").parent(), None);
    }

    #[test]
    fn partition_values_are_decoded_once() {
        let location = Location::s3(
            "b",
            "t/k=a%3D2/j=%253D+x/n=__HIVE_DEFAULT_PARTITION__/f=1.parquet",
        );
        let values: Vec<Option<String>> = location
            .partitions()
            .into_iter()
            .map(|folder| folder.value)
            .collect();
        assert_eq!(values, [Some("a=2".into()), Some("%3D+x".into()), None]);
    }

    #[test]
    fn a_folder_does_not_hold_its_namesakes() {
        assert_eq!(
            Location::s3("b", "orders_old/a").below(&Location::s3("b", "orders")),
            None
        );
        let both = [
            Location::s3("b", "orders/a"),
            Location::s3("b", "orders_old/a"),
        ];
        assert_eq!(
            Location::common_folder(both.iter()),
            Some(Location::s3("b", ""))
        );
    }

    #[test]
    fn files_keep_the_folders_that_tell_them_apart() {
        let named = |keys: &[&str]| {
            some_files(
                &keys
                    .iter()
                    .map(|key| Location::s3("b", key))
                    .collect::<Vec<Location>>(),
            )
        };
        assert_eq!(named(&["feed/a", "feed/b"]), "a, b");
        assert_eq!(named(&["feed/x/a", "feed/y/a"]), "x/a, y/a");
        assert_eq!(named(&["feed/d=1/a"]), "d=1/a");
        assert_eq!(
            named(&["feed/2024/02/a", "feed/2024/02/b"]),
            "2024/02/a, 2024/02/b"
        );
    }
}
