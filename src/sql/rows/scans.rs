//! The rows of the questions that `gaps` and `check` ask of a table.

use jiff::Timestamp;

use crate::model::checks::sequence::Stream;

rows! {
    /// A stream's lowest and highest ID.
    pub struct IdBoundsRow {
        pub lowest: Option<i128>,
        pub highest: Option<i128>,
        pub stream: Stream,
    }

    /// An ID that is not one step after the one before it.
    pub struct BreakRow {
        /// `None` at a stream's first ID.
        pub dunnage_before: Option<i128>,
        /// `None` in a stream's last row, whose `dunnage_before` is its highest ID.
        pub dunnage_id: Option<i128>,
        pub stream: Stream,
    }

    /// Sixty-four neighbouring IDs as the bits of a word, and the word before.
    pub struct IdWordRow {
        pub dunnage_word: i128,
        pub dunnage_bits: i64,
        pub dunnage_rows: u64,
        pub dunnage_earlier_word: Option<i128>,
        pub dunnage_earlier_bits: Option<i64>,
        pub stream: Stream,
    }

    /// When the row with an ID was written.
    pub struct IdTimeRow {
        pub row_id: i128,
        /// Infinity and far years cannot be read as times.
        pub stored_time: Option<String>,
        pub stream: Stream,
    }

    /// The rows just before the present and after it.
    pub struct FreshnessRow {
        pub just_past: u64,
        pub just_ahead: u64,
        pub future_rows: u64,
    }

    /// The earliest and the latest stored time.
    pub struct TimeBoundsRow {
        pub earliest: Option<Timestamp>,
        pub latest: Option<Timestamp>,
    }

    /// A group's rows in the period that begins at a stored time.
    pub struct PeriodCountRow {
        pub period_start: Timestamp,
        pub row_count: u64,
        pub stream: Stream,
    }

    /// A group's rows.
    pub struct GroupCountRow {
        pub row_count: u64,
        pub stream: Stream,
    }

    /// How many results a query has, and how many of the table's rows they stand for.
    pub struct TotalsRow {
        pub result_count: u64,
        pub row_count: u64,
    }
}
