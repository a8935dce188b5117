//! The rows that the tasks of a load give, where they give more than a count.

rows! {
    /// For `Action::CountRowsInScope`: the rows of one partition, or of the whole table.
    pub struct ScopeCountRow {
        pub scope_index: usize,
        pub row_count: u64,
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
