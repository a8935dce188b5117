//! What an append takes from a Delta or an Iceberg table: the files that its commits have added
//! since the last load. Its current files would not do, since a compaction puts old rows in new
//! ones.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::snapshot::{Coverage, Snapshot};
use crate::context::Context;
use crate::lake::tables::{is_asked_for, is_excluded};
use crate::model::error::{Code, Finding, Result, Setting};
use crate::model::load::ledger::LoadHistory;
use crate::model::load::mode::{Mode, Partition, describe_partition};
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::model::source::selection::{PartitionFilter, Selection};
use crate::model::source::snapshot::SourceFile;
use crate::model::source::tables::{
    self, Commit, LakeTable, Reach, TableFile, TablePart, VersionId, VersionMark,
};
use crate::model::text::some_of;

/// The files of an append, among which the ledger knows those that are loaded.
pub struct Appended {
    pub files: Vec<SourceFile>,
    pub refusals: Vec<Finding>,
}

/// One table of a source, and what the ledger knows of it.
struct Follower<'a> {
    context: &'a Context,
    table: &'a Arc<LakeTable>,
    coverage: &'a Coverage,
    history: &'a LoadHistory,
    /// With one, no row can go in twice.
    has_key: bool,
}

/// How far a table has been loaded.
struct Position<'a> {
    /// The last version that was loaded whole, or else the first that a part was loaded of.
    base: VersionId,
    is_whole: bool,
    /// The files that came with later loads of a part, each with its load.
    parts: Vec<(u64, &'a str, &'a VersionMark)>,
}

/// The inner error is why an append cannot follow the table.
type Followed = Result<std::result::Result<Option<Vec<SourceFile>>, Finding>>;

fn is_of(file: &SourceFile, table: &LakeTable) -> bool {
    file.object
        .part()
        .is_some_and(|part| part.table.root == table.root)
}

impl Snapshot {
    /// Its files, each knowing whether all of its table is among them.
    pub fn files_with_reach(&self) -> Vec<SourceFile> {
        let mut files = self.files.clone();
        for table in &self.coverage.tables {
            let own = files
                .iter_mut()
                .filter(|file| is_of(file, table) && file.rows.is_all());
            let own: Vec<&mut SourceFile> = own.collect();
            if own.len() == table.files {
                own.into_iter().for_each(|file| file.reach = Reach::Whole);
            }
        }
        files
    }

    /// The tables of which it has every file, and whose logs say which partitions they have.
    pub fn whole_tables(&self) -> Vec<&LakeTable> {
        let is_whole = |table: &&LakeTable| {
            let own = self.files.iter().filter(|file| is_of(file, table));
            table.version.is_some() && own.count() == table.files
        };
        self.coverage
            .tables
            .iter()
            .map(|table| &**table)
            .filter(is_whole)
            .collect()
    }

    /// `history` has to be that of all the objects of a table that has rows.
    pub async fn appended(
        &self,
        context: &Context,
        history: &LoadHistory,
        rules: &Rules,
    ) -> Result<Appended> {
        let mut appended = Appended {
            files: self.files_with_reach(),
            refusals: Vec::new(),
        };
        for table in &self.coverage.tables {
            let follower = Follower {
                context,
                table,
                coverage: &self.coverage,
                history,
                has_key: !rules.key.is_empty(),
            };
            match follower.follow(self).await? {
                Ok(None) => {}
                Ok(Some(files)) => {
                    appended.files.retain(|file| !is_of(file, table));
                    appended.files.extend(files);
                    appended
                        .files
                        .sort_by(|a, b| a.object.location.cmp(&b.object.location));
                }
                Err(refusal) => appended.refusals.push(refusal),
            }
        }
        Ok(appended)
    }
}

impl Follower<'_> {
    fn refusal(&self, cause: String) -> Finding {
        let message = format!("an append cannot follow {}: {cause}", self.table.root);
        Finding::refusal(
            Code::NotAnAppend,
            message,
            "A replace makes the table equal to the current version.",
        )
        .remedy(Setting::Mode(Mode::Replace))
    }

    fn part(&self, file: TableFile) -> TablePart {
        TablePart::new(self.table, file)
    }

    /// Whether the load is of this partition. A source that is a folder of the table, and that no
    /// key names, may hold any.
    fn concerns(&self, partition: &Partition) -> bool {
        let place = self.table.folder_of(partition);
        let is_another = |source: &Location| {
            let asked = source.partition();
            partition.iter().any(|value| {
                asked
                    .iter()
                    .any(|(key, other)| *key == value.0 && *other != value.1)
            })
        };
        let selection = Selection {
            starts: Vec::new(),
            ..self.coverage.selection.clone()
        };
        let is_key = |filter: &PartitionFilter| {
            partition
                .iter()
                .any(|(key, _)| key.eq_ignore_ascii_case(&filter.key))
        };
        let may_match = !selection.partitions.iter().all(is_key) || selection.admits(&place);
        may_match
            && !self
                .coverage
                .roots
                .iter()
                .all(|root| is_another(root.location()))
    }

    fn changes(&self, commits: &[Commit]) -> Option<Finding> {
        let is_change = |commit: &&Commit| {
            commit
                .changed
                .iter()
                .any(|partition| partition.as_ref().is_none_or(|it| self.concerns(it)))
        };
        let changes: Vec<&Commit> = commits.iter().filter(is_change).collect();
        let names = changes.iter().map(|commit| {
            format!("{} {}", commit.version.id, commit.version.operation)
                .trim()
                .to_owned()
        });
        let mut refusal = self.refusal(format!(
            "since the last load it has updated or deleted rows, in version {}",
            some_of(names)
        ));
        if changes
            .iter()
            .all(|commit| commit.version.operation == "UPDATE")
        {
            refusal = refusal.remedy(Setting::Mode(Mode::Merge));
        }
        (!changes.is_empty()).then_some(refusal)
    }

    /// The files in the warehouse that came with loads of only a part, after the load `whole`.
    fn parts_after(&self, whole: u64) -> Vec<(u64, &str, &VersionMark)> {
        let mut loaded = Vec::new();
        for (load, object) in self.history.in_table().filter(|(load, _)| *load > whole) {
            let partition = object.values();
            let mark = object
                .table
                .as_ref()
                .filter(|mark| mark.uri == self.table.root.as_str());
            let may_matter = self.concerns(&partition);
            loaded.extend(
                mark.filter(|_| may_matter)
                    .map(|mark| (load, object.uri.as_str(), mark)),
            );
        }
        loaded.sort_by_key(|(load, ..)| *load);
        loaded
    }

    /// Whether some of these loaded files, which no commit since `base` has appended, were not
    /// there then either. A compaction has made those, of rows that would be taken again.
    async fn has_compacted(&self, mut files: HashSet<&str>, base: VersionId) -> Result<bool> {
        if !files.is_empty() {
            let earlier = self.context.lake.files_at(self.table, base).await?;
            earlier
                .iter()
                .flatten()
                .for_each(|file| _ = files.remove(file.location.as_str()));
        }
        Ok(!files.is_empty())
    }

    /// The partitions that a replace by partition has left behind, since the table had emptied
    /// them. `marks` are those of this table's loads.
    fn left_behind(&self, marks: &[&(u64, VersionMark)]) -> BTreeSet<String> {
        let whole = marks
            .iter()
            .rfind(|(_, mark)| mark.reach == Reach::Whole && mark.version.is_some());
        let replace = whole.map(|(load, _)| *load).filter(|load| {
            self.history
                .replaced
                .values()
                .any(|replace| replace == load)
        });
        let older = self
            .parts_after(0)
            .into_iter()
            .filter(|(load, ..)| Some(*load) < replace);
        let partitions = older.filter_map(|(_, uri, _)| self.history.objects.get(uri));
        partitions
            .map(|(_, object)| describe_partition(&object.values()))
            .collect()
    }

    /// Where the warehouse stands in the table's history. `None` before the first load.
    fn position(&self) -> std::result::Result<Option<Position<'_>>, Finding> {
        let is_own = |(load, mark): &&(u64, VersionMark)| {
            mark.uri == self.table.root.as_str() && *load >= self.history.last_found_empty
        };
        let marks: Vec<&(u64, VersionMark)> = self.history.marks.iter().filter(is_own).collect();
        if marks
            .last()
            .is_some_and(|(_, mark)| mark.id != self.table.id)
        {
            return Err(
                self.refusal("it has been dropped and made again since the last load".into())
            );
        }
        let left_behind = self.left_behind(&marks);
        if !left_behind.is_empty() {
            return Err(self.refusal(format!(
                "it has emptied {}, whose rows the last replace left in the warehouse",
                some_of(left_behind)
            )));
        }
        let whole = tables::wholly_loaded(marks.iter().map(|(_, mark)| mark));
        let whole_load = marks
            .iter()
            .rfind(|(_, mark)| mark.version == whole && mark.reach != Reach::Part);
        let parts = self.parts_after(
            whole_load
                .filter(|_| whole.is_some())
                .map_or(0, |(load, _)| *load),
        );
        let base = whole.or(parts.first().and_then(|(.., mark)| mark.version));
        Ok(base.map(|base| Position {
            base,
            is_whole: whole.is_some(),
            parts,
        }))
    }

    /// `None` where the table's current files are the ones to take.
    async fn follow(&self, snapshot: &Snapshot) -> Followed {
        let lake = &self.context.lake;
        let Position {
            base,
            is_whole,
            parts,
        } = match self.position() {
            Ok(Some(position)) => position,
            other => return Ok(other.map(|_| None)),
        };
        let expired = || {
            self.refusal(format!(
                "its log no longer leads from version {base}, which was loaded, to the current one"
            ))
        };
        let Some(commits) = lake.commits_since(self.table, base).await? else {
            return Ok(Err(expired()));
        };
        if let Some(refusal) = self.changes(&commits) {
            return Ok(Err(refusal));
        }
        let versions: HashSet<VersionId> = commits
            .iter()
            .map(|commit| commit.version.id)
            .chain([base])
            .collect();
        let mut loaded = parts.iter().filter_map(|(.., mark)| mark.version);
        if let Some(lost) = loaded.find(|version| !versions.contains(version)) {
            return Ok(Err(self.refusal(format!(
                "a part of it was loaded at version {lost}, which has been rolled back"
            ))));
        }
        // Changes in the partitions that this load is not of are still to be dealt with.
        let has_changes = commits.iter().any(|commit| !commit.changed.is_empty());
        let added_by = |version: VersionId, files: Vec<TableFile>| {
            files.into_iter().map(move |file| TableFile {
                added_by: Some(version),
                ..file
            })
        };
        let mut files = Vec::new();
        if !is_whole {
            let Some(earlier) = lake.files_at(self.table, base).await? else {
                return Ok(Err(expired()));
            };
            files.extend(added_by(base, earlier));
        }
        files.extend(
            commits
                .into_iter()
                .flat_map(|commit| added_by(commit.version.id, commit.added)),
        );
        let known: HashSet<&str> = files.iter().map(|file| file.location.as_str()).collect();
        let is_stranger = |(_, uri, mark): &&(u64, &str, &VersionMark)| {
            !known.contains(uri) && mark.version != Some(base) && mark.added_by.is_none()
        };
        let strangers = parts.iter().filter(is_stranger).map(|(_, uri, _)| *uri);
        if !self.has_key && self.has_compacted(strangers.collect(), base).await? {
            let cause = "parts of it were loaded before a compaction, and others after";
            return Ok(Err(self
                .refusal(cause.into())
                .remedy(Setting::Key(Vec::new()))));
        }
        let all = files.len();
        let Coverage {
            roots, selection, ..
        } = self.coverage;
        let mut parts: Vec<TablePart> = files.into_iter().map(|file| self.part(file)).collect();
        parts.retain(|part| is_asked_for(part, roots, selection) && !is_excluded(part, selection));
        let reach = match is_whole {
            _ if parts.len() < all || has_changes => Reach::Part,
            true => Reach::Since(base),
            false => Reach::Whole,
        };
        // A file that is loaded may have been cleared away since.
        parts.retain(|part| {
            snapshot.position(&part.file.location).is_some()
                || !self
                    .history
                    .objects
                    .contains_key(part.file.location.as_str())
        });
        let mut listed: HashMap<_, _> = snapshot
            .objects()
            .map(|object| (object.location.clone(), object.clone()))
            .collect();
        let objects = match lake.objects_of(parts, &mut listed).await {
            Err(gone) if gone.code == Code::UnclearFiles => {
                return Ok(Err(self.refusal(
                    "files that it added since the last load were compacted, and are gone".into(),
                )));
            }
            objects => objects?,
        };
        Ok(Ok(Some(
            objects
                .into_iter()
                .map(|object| SourceFile {
                    reach,
                    ..object.into()
                })
                .collect(),
        )))
    }
}
