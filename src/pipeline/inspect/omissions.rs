//! Why a load's files may be less than all that they stand for: a replace would then delete more
//! than it puts back.

use std::collections::{BTreeSet, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::context::{Context, Job};
use crate::formats::conform::partition_of;
use crate::formats::detect;
use crate::formats::reader::ReadLimit;
use crate::lake::{Depth, ListEntry};
use crate::model::error::{Code, Error, ErrorKind, Finding, Result, Setting};
use crate::model::guards::replacing;
use crate::model::load::mapping::{Mapping, Mismatch};
use crate::model::load::mode::{Mode, Partition};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::{EMPTY, EXCLUDED, Object};
use crate::model::source::selection::Selection;
use crate::model::source::snapshot::SourceFile;
use crate::model::text::{plural, some_of};
use crate::source::snapshot::{Coverage, Snapshot};

const LISTINGS_AT_ONCE: usize = 16;
/// Enough rows of a text file to show whose columns it has.
const ROWS_SAMPLED: usize = 100;

/// A replace, and what it is held against.
pub struct Replace<'a> {
    pub context: &'a Context,

    pub spec: Option<&'a TableSpec>,
    pub rules: &'a Rules,
    pub snapshot: &'a Snapshot,
    pub job: &'a Job,
}

/// Files that are not being read, and whose rows the table may have.
pub struct LeftOut {
    pub reason: String,
    /// Some of them, where they were found beside the others and not left out by a filter.
    pub files: Vec<Location>,
}

/// The parts that a manifest lists beside some of `files`, and that are not there as it lists
/// them.
pub fn broken_manifests(coverage: &Coverage, files: &[SourceFile]) -> Option<Finding> {
    let folders: HashSet<Location> = files
        .iter()
        .flat_map(|file| file.object.location.folders())
        .collect();
    let is_being_loaded = |manifest: &Location| {
        manifest
            .parent()
            .is_some_and(|folder| folders.contains(&folder))
    };
    let parts = coverage
        .promised
        .iter()
        .filter(|part| part.manifest.as_ref().is_some_and(is_being_loaded));
    let parts: Vec<&str> = parts.map(|part| part.file.name()).collect();
    (!parts.is_empty()).then(|| replacing::incomplete_source(&parts))
}

/// The folders in which a Hadoop job has work in progress, and no mark of success.
fn unfinished_jobs(coverage: &Coverage) -> BTreeSet<Location> {
    let skipped = || {
        coverage
            .skipped
            .iter()
            .map(|skipped| &skipped.location)
            .filter(|file| !file.is_folder())
    };
    let finished: HashSet<Location> = skipped()
        .filter(|file| file.name() == "_SUCCESS")
        .filter_map(Location::parent)
        .collect();
    let outputs = skipped().filter_map(|file| {
        file.folders()
            .find(|folder| folder.name() == "_temporary/")?
            .parent()
    });
    outputs
        .filter(|folder| !finished.contains(folder))
        .collect()
}

/// The distinct partitions of the files, which have to be alike enough to share one predicate.
pub fn incoming_partitions(rules: &Rules, files: &[SourceFile]) -> Result<Vec<Partition>> {
    let mut found: BTreeSet<Partition> = BTreeSet::new();
    for file in files {
        let partition = partition_of(rules, &file.partition);
        let alike = |other: &Partition| {
            other
                .iter()
                .map(|(column, _)| column)
                .eq(partition.iter().map(|(column, _)| column))
        };
        if partition.is_empty() || !found.first().is_none_or(alike) {
            let cause = if partition.is_empty() {
                "no KEY=VALUE folder that names a column"
            } else {
                "other partition columns than the files before it"
            };
            let message = format!(
                "replace-partition cannot tell which rows to delete: {} has {cause}",
                file.object.location
            );
            let hint = format!(
                "Every file has to lie in folders named after the same columns of {}.",
                rules.table.name()
            );
            return Err(Error::new(Code::NoPartition, message)
                .hint(hint)
                .remedy(Setting::Mode(Mode::Merge)));
        }
        found.insert(partition);
    }
    Ok(found.into_iter().collect())
}

impl Replace<'_> {
    pub async fn omissions(&self) -> Result<Vec<Finding>> {
        let left_out = self.left_out(self.rules.is(Mode::ReplacePartition)).await?;
        let reasons = self
            .flaws()
            .into_iter()
            .chain(left_out.map(|left_out| left_out.reason));
        Ok(reasons.map(replacing::partial_replace).collect())
    }

    /// The files that the whole source has, or `by_partition` the same partitions, and that are not
    /// being read.
    pub async fn left_out(&self, by_partition: bool) -> Result<Option<LeftOut>> {
        if !by_partition {
            return self.rest_of_source().await;
        }
        let files = self.rest_of_partitions().await?;
        let reason = format!("the same partitions also hold {}", some_of(&files));
        Ok((!files.is_empty()).then_some(LeftOut { reason, files }))
    }

    /// Signs that the files themselves are not all that their writer meant.
    pub fn flaws(&self) -> Vec<String> {
        let coverage = &self.snapshot.coverage;
        let mut reasons = Vec::new();
        let mut say = |start: &str, names: Vec<&str>| {
            reasons.extend((!names.is_empty()).then(|| format!("{start} {}", some_of(names))));
        };
        // A writer that crashed leaves an empty file where rows used to be.
        say(
            "there is nothing in",
            coverage.skipped_as(EMPTY).map(Location::name).collect(),
        );
        say(
            "a job has not finished writing",
            unfinished_jobs(coverage)
                .iter()
                .map(Location::as_str)
                .collect(),
        );
        let expired = coverage
            .promised
            .iter()
            .filter(|promised| promised.manifest.is_none());
        say(
            "Spark's log also lists",
            expired.map(|promised| promised.file.name()).collect(),
        );
        reasons
    }

    /// What the schema file excludes is no data, so is not missed.
    fn all_data(&self) -> Selection {
        Selection {
            bases: self.snapshot.coverage.selection.bases.clone(),
            ..Selection::excluding(self.spec, &[])
        }
    }

    /// The files that only this load excludes.
    fn excluded(&self) -> impl Iterator<Item = &Location> {
        let all_data = self.all_data();
        let is_data = move |file: &&Location| !all_data.excludes(file, file);
        self.snapshot.coverage.skipped_as(EXCLUDED).filter(is_data)
    }

    /// Whether it is the folder of one snapshot or of several, and not a folder inside one.
    fn is_whole_snapshot(&self, root: &Location) -> bool {
        let Coverage {
            selection,
            stated_source,
            ..
        } = &self.snapshot.coverage;
        let path = stated_source
            .as_ref()
            .and_then(|source| root.below(source))
            .filter(|_| root.is_folder());
        let depth = |path: &str| path.trim_matches('/').split('/').count();
        path.zip(selection.snapshots.as_ref())
            .is_some_and(|(path, pattern)| depth(path) <= depth(pattern))
    }

    async fn rest_of_source(&self) -> Result<Option<LeftOut>> {
        let chosen = |reason: String| {
            Ok(Some(LeftOut {
                reason,
                files: Vec::new(),
            }))
        };
        let Selection {
            partitions,
            days,
            snapshots,
            ..
        } = &self.snapshot.coverage.selection;
        if !partitions.is_empty() || (days.is_some() && snapshots.is_none()) {
            return chosen("a filter chooses only part of the source".into());
        }
        if let excluded @ 1.. = self.excluded().count() {
            return chosen(format!(
                "an exclusion leaves out {}",
                plural(excluded, "file")
            ));
        }
        let excluded = || self.snapshot.coverage.skipped_as(EXCLUDED).count();
        for table in &self.snapshot.coverage.tables {
            let own = self
                .snapshot
                .objects()
                .filter(|object| object.part().is_some_and(|part| part.table == *table));
            if own.count() + excluded() < table.files && snapshots.is_none() {
                return chosen(format!("the source is only part of {}", table.root));
            }
        }
        let whole = self.snapshot.coverage.stated_source.as_ref();
        let others: Vec<&ListEntry> = self
            .snapshot
            .coverage
            .roots
            .iter()
            .filter(|root| {
                Some(root.location()) != whole && !self.is_whole_snapshot(root.location())
            })
            .collect();
        let is_part = |root: &&Location| {
            whole.is_some_and(|whole| root.below(whole).is_some())
                || !partition_of(self.rules, &root.partition()).is_empty()
        };
        if let Some(part) = others.iter().map(|root| root.location()).find(is_part) {
            return chosen(format!("{part} is only part of the table's source"));
        }
        let named: Vec<&Location> = others
            .iter()
            .map(|root| root.location())
            .filter(|it| {
                !it.is_folder()
                    && self.snapshot.coverage.tables.is_empty()
                    && it.upstream().is_none()
            })
            .collect();
        let neighbour = self.neighbour_of(&named).await?;
        Ok(neighbour.map(|file| LeftOut {
            reason: format!(
                "the same folder also holds {}, with rows for this table",
                file.name()
            ),
            files: vec![file],
        }))
    }

    async fn children(&self, folder: &Location) -> Result<Vec<ListEntry>> {
        match self
            .job
            .unless_cancelled(self.context.lake.list(folder, Depth::Children).try_concat())
            .await
        {
            // Rights often begin at the source, and what lies beside it is then someone else's.
            Err(failure) if [Code::AccessDenied, Code::UnreadableFile].contains(&failure.code) => {
                Ok(Vec::new())
            }
            children => children,
        }
    }

    /// A file beside the `named` ones that is not being loaded, and that this table could take as
    /// well.
    async fn neighbour_of(&self, named: &[&Location]) -> Result<Option<Location>> {
        let opener = self.context.opener(self.spec);
        let all_data = self.all_data();
        let formats: HashSet<Option<&str>> =
            named.iter().map(|file| format_by_name(file)).collect();
        for folder in named
            .iter()
            .filter_map(|file| file.parent())
            .collect::<BTreeSet<Location>>()
        {
            for object in self
                .children(&folder)
                .await?
                .into_iter()
                .filter_map(ListEntry::into_object)
            {
                let location = object.location.clone();
                let format = format_by_name(&location);
                let is_data =
                    object.skip_reason(&folder).is_none() && !all_data.excludes(&location, &folder);
                let has_same_format = format.is_some() && formats.contains(&format);
                if !is_data
                    || self.snapshot.position(&location).is_some()
                    || (format.is_none() && !formats.contains(&None))
                {
                    continue;
                }
                let fits = match opener
                    .open(object, ReadLimit::Sample(ROWS_SAMPLED), self.job)
                    .await
                {
                    Ok(file) => self.could_load(&Mapping::new(
                        self.rules,
                        file.columns(),
                        &location.partition(),
                    )),
                    Err(failure) if failure.kind() == ErrorKind::Interrupted => {
                        return Err(failure);
                    }
                    // A damaged part is still a part.
                    Err(_) => has_same_format,
                };
                if fits {
                    return Ok(Some(location));
                }
            }
        }
        Ok(None)
    }

    /// Another table's file shares a column or two with this one, and has more that this one lacks.
    fn could_load(&self, mapping: &Mapping) -> bool {
        let extra = mapping
            .mismatches
            .iter()
            .filter(|mismatch| matches!(mismatch, Mismatch::Extra(..)))
            .count();
        mapping.file_columns().len() > extra
    }

    /// Objects whose rows the predicate would delete, but which are not being loaded.
    async fn rest_of_partitions(&self) -> Result<Vec<Location>> {
        let incoming = incoming_partitions(self.rules, &self.snapshot.files)?;
        let Some(columns) = incoming
            .first()
            .map(|first| first.iter().map(|(name, _)| name).collect::<Vec<_>>())
        else {
            return Ok(Vec::new());
        };
        let is_replaced = |file: &Location| {
            let mut partition = partition_of(self.rules, &file.partition());
            partition.retain(|(column, _)| columns.contains(&column));
            incoming.binary_search(&partition).is_ok()
        };
        let roots: HashSet<&Location> = self
            .snapshot
            .coverage
            .roots
            .iter()
            .map(ListEntry::location)
            .collect();
        let is_listed = |folder: &Location| {
            let Selection {
                partitions, starts, ..
            } = &self.snapshot.coverage.selection;
            partitions.is_empty()
                && starts.is_empty()
                && folder.folders().any(|above| roots.contains(&above))
        };
        let folders = self
            .folders_of(&incoming)
            .await?
            .into_iter()
            .filter(|folder| !is_listed(folder))
            .chain(
                self.snapshot
                    .coverage
                    .tables
                    .iter()
                    .map(|table| table.root.clone()),
            );
        let others = self
            .context
            .gather(
                &folders.map(ListEntry::Folder).collect::<Vec<_>>(),
                &Selection::default(),
                self.job,
            )
            .await?;
        let all_data = self.all_data();
        let is_left_out = |file: &&Location| {
            self.snapshot.position(file).is_none() && !all_data.excludes(file, file)
        };
        let others = others
            .objects
            .iter()
            .filter(|object| is_replaced(object.place()));
        let files = others.map(|object| &object.location).filter(is_left_out);
        let files: BTreeSet<&Location> = files
            .chain(self.excluded().filter(|file| is_replaced(file)))
            .collect();
        Ok(files.into_iter().cloned().collect())
    }

    /// Every folder that stands for one of the `incoming` partitions: under another spelling of a
    /// value, such as month=01 beside month=1, and under every value of a key that is no column,
    /// such as region=eu.
    async fn folders_of(&self, incoming: &[Partition]) -> Result<BTreeSet<Location>> {
        let table = &self.rules.table;
        let own_folder = |object: &Object| {
            let last = object
                .location
                .partitions()
                .into_iter()
                .rfind(|folder| table.position(&folder.key).is_some());
            last.map(|last| last.folder)
        };
        let mut found: BTreeSet<Location> = self
            .snapshot
            .objects()
            .filter(|object| object.part().is_none())
            .filter_map(own_folder)
            .collect();
        let values: HashSet<&(String, Option<String>)> = incoming.iter().flatten().collect();
        let patterns: BTreeSet<Vec<String>> = found.iter().map(key_pattern).collect();
        for pattern in patterns {
            let mut level = vec![Location::local("")];
            for part in &pattern {
                if part.ends_with('/') {
                    level = level.iter().map(|folder| folder.join(part)).collect();
                    continue;
                }
                let listings =
                    stream::iter(level).map(|folder| async move { self.children(&folder).await });
                let children: Vec<ListEntry> =
                    listings.buffered(LISTINGS_AT_ONCE).try_concat().await?;
                let leads_there = |child: &Location| {
                    child.is_folder()
                        && child.name().to_lowercase().starts_with(part)
                        && partition_of(self.rules, &child.partition())
                            .iter()
                            .all(|value| values.contains(value))
                };
                level = children
                    .iter()
                    .map(|child| child.location().clone())
                    .filter(leads_there)
                    .collect();
            }
            found.extend(level);
        }
        Ok(found)
    }
}

fn format_by_name(file: &Location) -> Option<&'static str> {
    detect::by_name(file.name()).map(|format| format.word)
}

/// The parts of a folder's path, with each `KEY=VALUE/` cut back to `key=`.
fn key_pattern(folder: &Location) -> Vec<String> {
    let part = |part: &str| match part.split_once('=') {
        Some((key, _)) if !key.is_empty() => format!("{}=", key.to_lowercase()),
        _ => part.to_owned(),
    };
    folder.as_str().split_inclusive('/').map(part).collect()
}
