//! A source as it was at one moment: the exact files that a write reads, and how they were chosen.

use std::collections::HashMap;
use std::sync::Arc;

use super::{files, recorded};
use crate::context::{Context, Job};
use crate::lake::{ListEntry, ListedFile};
use crate::model::error::Code;
use crate::model::error::Error;
use crate::model::error::Result;
use crate::model::guards::state;
use crate::model::load::rules::Rules;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::Origin;
use crate::model::source::object::{Object, Skipped};
use crate::model::source::selection::{DayStart, Selection};
use crate::model::source::snapshot::{Source, SourceFile};
use crate::model::source::tables::LakeTable;

/// The files of a source, each in the version that was listed. Every read insists on that version.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// In order of path.
    pub files: Vec<SourceFile>,
    pub coverage: Coverage,
}

/// How much of its source a snapshot holds. The guards ask this before a write deletes anything,
/// and before it takes a loaded file for gone.
#[derive(Debug, Clone, Default)]
pub struct Coverage {
    /// What was listed: the sources, or their folders for the days asked for.
    pub roots: Vec<ListEntry>,
    /// The source that the schema file names, whether or not it is the one that was listed.
    pub stated_source: Option<Location>,
    pub selection: Selection,
    pub skipped: Vec<Skipped>,
    /// Files that a writer says it wrote, and that are not there as it wrote them.
    pub promised: Vec<ListedFile>,
    /// Where the operator expects data.
    pub expected: Vec<DayStart>,
    pub tables: Vec<Arc<LakeTable>>,
}

/// The table that a source is read for.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub table: &'a TableRef,
    pub spec: Option<&'a TableSpec>,
    /// `None` for a table that does not exist yet. Partition filters then go by spelling.
    pub rules: Option<&'a Rules>,
}

impl Source {
    pub async fn snapshot(
        &self,
        context: &Context,
        destination: Destination<'_>,
        job: &Job,
    ) -> Result<Snapshot> {
        let snapshot = match self {
            Self::Files(selection) => files::snapshot(context, selection, destination, job).await?,
            Self::Recorded(objects) => recorded::snapshot(context, objects, job).await?,
        };
        tracing::debug!(
            files = snapshot.files.len(),
            skipped = snapshot.coverage.skipped.len(),
            "took a snapshot of the source"
        );
        Ok(snapshot)
    }

    /// Refuses with `stale-plan` if one of `files`, which are from `snapshot`, has changed since.
    /// A staged file is not read again, so only this can notice.
    pub async fn verify(
        &self,
        context: &Context,
        snapshot: &Snapshot,
        files: &[SourceFile],
        job: &Job,
    ) -> Result<()> {
        // A version of a table with a log, or a snapshot of a database, stays what it was.
        let may_change = |file: &&SourceFile| match &file.object.origin {
            Origin::File => true,
            Origin::Table(part) => part.table.version.is_none(),
            Origin::Upstream(_) => false,
        };
        let files: Vec<&SourceFile> = files.iter().filter(may_change).collect();
        let mut places: Vec<&Location> = match self {
            _ if files.is_empty() => return Ok(()),
            Self::Files(_) => snapshot
                .coverage
                .roots
                .iter()
                .map(ListEntry::location)
                .collect(),
            Self::Recorded(_) => files.iter().map(|file| &file.object.location).collect(),
        };
        places.retain(|place| !place.is_in_catalog());
        places.extend(
            files
                .iter()
                .filter(|file| file.object.part().is_some())
                .map(|file| &file.object.location),
        );
        let places = context
            .still_there(places.iter().map(ToString::to_string).collect(), job)
            .await?;
        job.doing("Listing");
        let listed = job
            .unless_cancelled(context.lake.objects_in(&places))
            .await?;
        let now: HashMap<&Location, &Object> = listed
            .iter()
            .map(|object| (&object.location, object))
            .collect();
        let has_changed = |pinned: &&Object| {
            now.get(&pinned.location)
                .is_none_or(|now| (now.size, &now.etag) != (pinned.size, &pinned.etag))
        };
        match files.iter().map(|file| &file.object).find(has_changed) {
            Some(object) => Err(state::object_changed(&object.location).to_error()),
            None => Ok(()),
        }
    }
}

pub fn no_pattern() -> Error {
    Error::new(
        Code::Usage,
        "choosing by date needs to know which folders hold which days",
    )
    .hint("Add a pattern such as `dated: year=%Y/month=%m/day=%d/` to the table's schema file.")
}

impl Snapshot {
    pub fn objects(&self) -> impl Iterator<Item = &Object> + Clone {
        self.files.iter().map(|file| &file.object)
    }

    /// The place among `files` of the one at `location`.
    pub fn position(&self, location: &Location) -> Option<usize> {
        self.files
            .binary_search_by(|file| file.object.location.cmp(location))
            .ok()
    }
}

impl Coverage {
    /// What was listed, for a report.
    pub fn sources(&self) -> Vec<String> {
        self.roots
            .iter()
            .map(|root| root.location().to_string())
            .collect()
    }
    /// The files that were skipped for this reason.
    pub fn skipped_as(&self, reason: &str) -> impl Iterator<Item = &Location> {
        self.skipped
            .iter()
            .filter(move |skipped| skipped.reason == reason)
            .map(|skipped| &skipped.location)
    }
}
