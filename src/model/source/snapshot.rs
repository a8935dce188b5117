//! What a write can read from, and the files that such a source yields.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::object::Object;
use super::selection::{Days, Exclusion, PartitionFilter};
use super::tables::Reach;
use crate::model::checks::sequence::MissingIds;
use crate::model::load::breach::Breach;
use crate::model::load::ledger::LoadedObject;
use crate::model::load::mode::Partition;
use crate::model::load::rejects::RetriedRows;
use crate::model::text::Arguments;

/// Where a write's rows come from. `source/snapshot.rs` turns each kind into its files.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Files(FileSelection),
    /// The files that the ledger lists for earlier loads.
    Recorded(Vec<LoadedObject>),
}

/// Folders and files as the operator named them, and the filters on what they hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileSelection {
    /// Without any, the schema file's source.
    pub locations: Vec<String>,
    pub partitions: Vec<PartitionFilter>,
    pub days: Option<Days>,
    pub exclusions: Vec<Exclusion>,
}

impl Source {
    /// Adds the flags that ask for the same files again.
    pub fn add_flags(&self, arguments: &mut Arguments) {
        match self {
            Self::Files(files) => {
                arguments.repeat("--from", &files.locations);
                arguments.repeat("--partition", &files.partitions);
                arguments.repeat("--date", files.days);
                arguments.repeat("--exclude", &files.exclusions);
            }
            Self::Recorded(objects) => {
                arguments.repeat("--from", objects.iter().map(|object| &object.uri))
            }
        }
    }
}

/// One file of a source, in one version.
#[derive(Debug, Clone)]
pub struct SourceFile {
    pub object: Object,
    /// The values that all its rows share, as the source spells them. Only the source knows these,
    /// since a path need not hold them.
    pub partition: Partition,
    pub rows: RowFilter,
    /// What the warehouse has said of its rows, once Inspect has asked.
    pub breaches: Arc<Vec<Breach>>,
    /// For a file of a table, how much of that table is being loaded.
    pub reach: Reach,
}

/// Which of a file's rows belong to the source.
#[derive(Debug, Clone, Default)]
pub enum RowFilter {
    #[default]
    All,
    /// Those whose IDs the table lacks.
    Ids(Arc<MissingIds>),
    /// Those that a load set aside.
    Retried(Arc<RetriedRows>),
}

impl RowFilter {
    pub fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }
}

impl From<Object> for SourceFile {
    fn from(object: Object) -> Self {
        Self {
            partition: object.place().partition(),
            object,
            rows: RowFilter::All,
            breaches: Arc::default(),
            reach: Reach::Part,
        }
    }
}
