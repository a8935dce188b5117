//! The guards that an operator may overrule.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::model::choice::Choice;

/// A guard that the operator can know better than.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Waivable {
    SchemaDrift,
    ExtraColumn,
    DuplicateKeys,
    EmptySource,
    Shrink,
    PartialReplace,
    LedgerStale,
    ForeignRows,
    SideEffects,
    LargeScan,
    LostFiles,
    RewrittenFiles,
    IncompleteSource,
    LaterChanges,
    LaterLoads,
}

impl Choice for Waivable {
    fn meaning(self) -> &'static str {
        match self {
            Self::SchemaDrift => "load into the table as it is",
            Self::ExtraColumn => "load without the columns that the table lacks",
            Self::DuplicateKeys => "keep one row for each key",
            Self::EmptySource => "go on without those rows",
            Self::Shrink => "replace the rows with far fewer",
            Self::PartialReplace => "delete rows that this load does not put back",
            Self::LedgerStale => "load those files all the same",
            Self::ForeignRows => "append beside rows of unknown origin",
            Self::SideEffects => "let triggers, rules and cascades act",
            Self::LargeScan => "read them here all the same",
            Self::LostFiles => "restore without knowing what those files held",
            Self::RewrittenFiles => "append the rows all the same",
            Self::IncompleteSource => "load the parts that are there",
            Self::LaterChanges => "undo the other rows, and leave those as they are",
            Self::LaterLoads => "write over what later loads may have brought",
        }
    }
}
