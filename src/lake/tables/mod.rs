//! Tables in the lake: which files their logs or the catalog list, and what their commits did.

mod deletions;
mod delta;
mod delta_log;
pub(super) mod glue;
mod glue_table;
mod iceberg;
mod iceberg_metadata;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::{Depth, Lake, ListEntry, Listing, REQUESTS_AT_ONCE};
use crate::model::error::{Code, Error, Result};
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::{EXCLUDED, Object, Origin, Skipped};
use crate::model::source::selection::Selection;
use crate::model::source::tables::FieldType;
use crate::model::source::tables::{Commit, LakeTable, TableFile, TablePart, Version, VersionId};
use crate::model::source::writers::{self, TableFormat};

/// A history is listed from its newest version back, for this many.
const VERSIONS_LISTED: usize = 100;

/// A table at its newest version, with its files.
type Opened = (LakeTable, Vec<TableFile>);

fn damaged(file: &Location, cause: impl Display) -> Error {
    Error::new(
        Code::UnclearFiles,
        format!("{file} is damaged, so the table's rows are not known: {cause}"),
    )
    .hint("If it is being written now, try again. Otherwise have the table checked by its writer.")
}

/// A log cannot be left out, as a damaged data file can.
fn of_log(file: &Location, failure: Error) -> Error {
    match failure.code {
        Code::UnreadableFile => damaged(file, "it cannot be decoded"),
        _ => failure,
    }
}

/// A type as Delta or Iceberg spells it. The error is the feature that cannot be read.
fn simple_type(name: &str) -> std::result::Result<FieldType, String> {
    Ok(FieldType::Simple(match name {
        "string" | "void" | "unknown" => ColumnType::Varchar(None),
        "boolean" => ColumnType::Boolean,
        "byte" | "short" => ColumnType::SmallInt,
        "int" | "integer" => ColumnType::Integer,
        "long" => ColumnType::BigInt,
        "float" => ColumnType::Real,
        "double" => ColumnType::Double,
        "date" => ColumnType::Date,
        "time" => ColumnType::Time(6),
        "timestamp" | "timestamp_ns" | "timestamp_ntz" => ColumnType::Timestamp(6),
        "timestamptz" | "timestamptz_ns" => ColumnType::TimestampTz(6),
        "uuid" => ColumnType::Uuid,
        _ if name == "binary" || name.starts_with("fixed[") => ColumnType::Bytea,
        _ if ["decimal(", "varchar(", "char("]
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            ColumnType::of_hive(&name.replace(' ', ""))
        }
        _ => return Err(format!("a column of the type {name}")),
    }))
}

/// The file that a log in `log` names by a whole URI. A log in S3 may not name local files.
fn absolute(uri: &str, log: &Location) -> Result<Location> {
    let (scheme, path) = uri
        .split_once(':')
        .filter(|_| !uri.starts_with('/'))
        .unwrap_or(("file", uri));
    let path = path.trim_start_matches('/');
    let found = match scheme {
        "s3" | "s3a" | "s3n" => Location::from_s3_uri(&format!("s3://{path}")),
        "file" if log.as_str().starts_with('/') => Some(Location::local(&format!("/{path}"))),
        _ => None,
    };
    found.ok_or_else(|| {
        Error::new(
            Code::TableFormat,
            format!("{log} names {uri}, which dunnage cannot reach"),
        )
        .hint("Copy the table with all its files to S3.")
    })
}

/// Whether `source` stands for the whole table in `root`.
fn is_all_of(source: &Location, root: &Location) -> bool {
    root.below(source).is_some() || is_version_of(source, root)
}

fn is_version_of(source: &Location, root: &Location) -> bool {
    source.below(root).is_some() && writers::is_iceberg_version(source.name())
}

/// Whether a file of a table lies in one of `sources`, and in a partition that is wanted.
pub fn is_asked_for(part: &TablePart, sources: &[ListEntry], selection: &Selection) -> bool {
    let paths = [&part.place, &part.file.location];
    let holds_it = |source: &Location| {
        is_all_of(source, &part.table.root)
            || *source == part.file.location
            || paths.iter().any(|path| path.below(source).is_some())
    };
    sources.iter().map(ListEntry::location).any(holds_it)
        && paths.iter().any(|path| selection.admits(path))
}

pub fn is_excluded(part: &TablePart, selection: &Selection) -> bool {
    [&part.place, &part.file.location]
        .iter()
        .any(|path| selection.excludes(path, &part.table.root))
}

impl Lake {
    pub(super) async fn files_in(&self, folder: &Location) -> Result<Vec<Object>> {
        let entries: Vec<ListEntry> = self.list(folder, Depth::Children).try_concat().await?;
        Ok(entries
            .into_iter()
            .filter_map(ListEntry::into_object)
            .collect())
    }

    /// A file that a table's log names.
    async fn named_file(&self, file: &Location) -> Result<Object> {
        let found = match self.resolve(file.as_str()).boxed().await {
            Err(failure) if failure.code == Code::NotFound => None,
            found => found?.into_object(),
        };
        let missing = || {
            Error::new(
                Code::UnclearFiles,
                format!("{file} is gone, though its table's log names it"),
            )
            .hint("Restore it, or have the table checked by its writer.")
        };
        Ok(Object {
            location: file.clone(),
            ..found.ok_or_else(missing)?
        })
    }

    async fn read_named(&self, file: &Location) -> Result<(Object, Bytes)> {
        let object = self.named_file(file).await?;
        let bytes = self.read_all(&object).await?;
        Ok((object, bytes))
    }

    /// The objects of these parts, of which some may have been `listed` already.
    pub async fn objects_of(
        &self,
        parts: Vec<TablePart>,
        listed: &mut HashMap<Location, Object>,
    ) -> Result<Vec<Object>> {
        let parts: Vec<(Option<Object>, TablePart)> = parts
            .into_iter()
            .map(|part| (listed.remove(&part.file.location), part))
            .collect();
        let lookups = stream::iter(parts).map(|(known, part)| async move {
            let object = match known {
                Some(object) => object,
                None => self.named_file(&part.file.location).await?,
            };
            Ok(Object {
                origin: Origin::Table(Arc::new(part)),
                ..object
            })
        });
        lookups.buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    /// The files that `table` had at a version. `None` if its log no longer says.
    pub async fn files_at(
        &self,
        table: &LakeTable,
        version: VersionId,
    ) -> Result<Option<Vec<TableFile>>> {
        match table.format {
            TableFormat::Delta => delta::files_at(self, table, version).boxed().await,
            TableFormat::Iceberg => iceberg::files_at(self, table, version).boxed().await,
            _ => Ok(None),
        }
    }

    /// The commits that lead from `base` to the table's version, oldest first. `None` if its log no
    /// longer has them all, or if they do not lead there.
    pub async fn commits_since(
        &self,
        table: &LakeTable,
        base: VersionId,
    ) -> Result<Option<Vec<Commit>>> {
        match table.format {
            _ if table.version == Some(base) => Ok(Some(Vec::new())),
            TableFormat::Delta => delta::commits_since(self, table, base).boxed().await,
            TableFormat::Iceberg => iceberg::commits_since(self, table, base).boxed().await,
            _ => Ok(None),
        }
    }

    /// Newest first.
    pub async fn versions(&self, table: &LakeTable) -> Result<Vec<Version>> {
        match table.format {
            TableFormat::Delta => delta::versions(self, table).boxed().await,
            TableFormat::Iceberg => iceberg::versions(self, table).boxed().await,
            _ => Ok(Vec::new()),
        }
    }

    /// Puts each table's own files in the place of what lies in its folder.
    pub(super) async fn apply_tables(
        &self,
        listing: &mut Listing,
        tables: &BTreeMap<Location, TableFormat>,
        sources: &[ListEntry],
        selection: &Selection,
    ) -> Result<()> {
        let named = || sources.iter().map(ListEntry::location);
        for (root, &format) in tables {
            let inside = listing
                .objects
                .extract_if(.., |object| object.location.below(root).is_some());
            let mut inside: HashMap<Location, Object> = inside
                .map(|object| (object.location.clone(), object))
                .collect();
            // A partition's files need not lie in a folder of its name.
            let may_be_wanted = named().any(|source| source.below(root).is_some())
                || !selection.partitions.is_empty();
            let version = named().find(|source| is_version_of(source, root));
            let opened = match format {
                TableFormat::Delta | TableFormat::Iceberg
                    if inside.is_empty() && !may_be_wanted =>
                {
                    continue;
                }
                TableFormat::Delta => delta::open(self, root).boxed().await,
                TableFormat::Iceberg => iceberg::open(self, root, version).boxed().await,
                _ if inside.is_empty() => continue,
                _ => Err(format.refusal(root)),
            };
            let taken = match opened {
                Ok(opened) => {
                    self.take_table(listing, opened, &mut inside, sources, selection)
                        .await
                }
                Err(failure) => Err(failure),
            };
            let reason = match taken {
                Ok(()) => "holds no current rows of the table",
                Err(failure) if [Code::TableFormat, Code::UnclearFiles].contains(&failure.code) => {
                    listing.obstacles.push(failure);
                    format.skip_reason()
                }
                Err(failure) => return Err(failure),
            };
            let is_log =
                |file: &Location| file.below(&root.join(writers::ICEBERG_METADATA)).is_some();
            let mut others = Vec::from_iter(inside.into_keys().filter(|file| !is_log(file)));
            others.sort();
            listing.skipped.extend(
                others
                    .into_iter()
                    .map(|location| Skipped { location, reason }),
            );
        }
        Ok(())
    }

    async fn take_table(
        &self,
        listing: &mut Listing,
        (table, files): Opened,
        listed: &mut HashMap<Location, Object>,
        sources: &[ListEntry],
        selection: &Selection,
    ) -> Result<()> {
        let table = Arc::new(LakeTable {
            files: files.len(),
            ..table
        });
        let mut parts: Vec<TablePart> = files
            .into_iter()
            .map(|file| TablePart::new(&table, file))
            .collect();
        parts.retain(|part| is_asked_for(part, sources, selection));
        let own: HashSet<&Location> = parts.iter().map(|part| &part.file.location).collect();
        listing.skipped.retain(|skipped| {
            !own.contains(&skipped.location)
                && skipped
                    .location
                    .below(&table.log)
                    .is_none_or(|_| table.version.is_none())
        });
        listing
            .vacant
            .retain(|folder| !parts.iter().any(|part| part.place.below(folder).is_some()));
        for part in parts.extract_if(.., |part| is_excluded(part, selection)) {
            listed.remove(&part.file.location);
            listing.skipped.push(Skipped {
                location: part.file.location,
                reason: EXCLUDED,
            });
        }
        let objects = self.objects_of(parts, listed).await?;
        listing.objects.extend(objects);
        listing.objects.sort_by(|a, b| a.location.cmp(&b.location));
        listing.objects.dedup_by(|a, b| a.location == b.location);
        listing.tables.push(table);
        Ok(())
    }
}
