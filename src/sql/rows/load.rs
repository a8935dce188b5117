//! The rows that the tasks of a load give, where they give more than a count.

use crate::model::checks::sequence::Stream;
use crate::model::load::undo::UndoCounts;
rows! {
    /// Rows of text that the cluster cannot be shown to read exactly. Without a reason, the sound
    /// ones.
    pub struct InexactRow {
        pub reason: Option<String>,
        pub row_count: u64,
    }
    /// For `Action::CountRowsInScope`: the rows of one partition, or of the whole table.
    pub struct ScopeCountRow {
        pub scope_index: usize,
        pub row_count: u64,
    }

    /// For `Action::Compare`, and for counts by file and by partition.
    pub struct DifferenceCountRow {
        pub kind: String,
        /// The file's index or the partition's name, and otherwise empty.
        pub part: String,
        pub row_count: u64,
    }

    /// For `Detail::ByColumn`: the rows that differ in the same columns.
    pub struct ChangedColumnsRow {
        /// One for each column of the files.
        pub marks: String,
        pub row_count: u64,
    }

    /// For `Detail::Examples`.
    pub struct ExampleRow {
        pub kind: String,
        pub row_position: Option<i64>,
        pub marks: String,
        pub in_file: Stream,
        pub in_table: Stream,
    }

    /// For `Action::CountChanges`.
    pub struct ChangeCountRow {
        /// Staged rows that a later change has overtaken.
        pub outdated: u64,
        /// The table's rows that will go.
        pub deleted: u64,
        pub updated: u64,
        pub inserted: u64,
    }

    /// For `Action::CountUndo`.
    pub struct UndoCountRow {
        pub deleted: u64,
        pub updated: u64,
        pub inserted: u64,
        pub conflicts: u64,
    }

    /// The rows that a load kept from before it wrote, and from afterwards.
    pub struct KeptCountRow {
        pub former: u64,
        pub written: u64,
    }

    /// For `Action::Measure`: a column's values that are too long.
    pub struct TooLongRow {
        pub value_count: u64,
        pub longest: u64,
    }

    /// For `Action::ShowTrim`: a value as the stage now holds it.
    pub struct TrimmedValueRow {
        pub row_position: Option<i64>,
        pub shortened: String,
        /// Only where the row's position is not known.
        pub original: Option<String>,
    }

    /// For `Action::FindDuplicates`: a key with rows that differ.
    pub struct DuplicateKeyRow {
        /// Of all such keys.
        pub key_count: u64,
        pub first_position: Option<i64>,
        pub last_position: Option<i64>,
        /// Only where the rows' positions are not known.
        pub key_text: Option<String>,
    }

    /// For `Action::CountRestoreOutcomes`: a key whose value is not restored. Rows of one outcome
    /// come together.
    pub struct SkippedKeyRow {
        pub outcome: String,
        /// Of all keys with this outcome.
        pub value_count: u64,
        pub key_text: String,
    }
}

impl From<UndoCountRow> for UndoCounts {
    fn from(
        UndoCountRow {
            deleted,
            updated,
            inserted,
            conflicts,
        }: UndoCountRow,
    ) -> Self {
        Self {
            deleted,
            updated,
            inserted,
            conflicts,
        }
    }
}
