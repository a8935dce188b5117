//! The rows of the ledger's queries.

use crate::sql::typed::Json;

rows! {
    /// Whether there is a ledger, and a schema to put one in.
    pub struct LedgerPresenceRow {
        pub has_schema: bool,
        pub has_ledger: bool,
/// Version 1 had none of these three.
        pub has_runs: bool,
        pub has_rejects: bool,
        pub has_changes: bool,
    }

    /// A table's loads in short. A load is given by its number, and none by 0.
    pub struct LedgerSummaryRow {
        /// Replays and restores are not counted.
        pub load_count: u64,
        pub last_found_empty: u64,
        pub last_replace: u64,
        pub last_load: u64,
        /// Or the undo of one.
        pub last_baseline: u64,
    }

    /// A file of a partition, and the last load that replaced that partition.
    pub struct ReplacedPartitionRow {
        pub any_uri: String, pub any_etag: String, pub partition_values: String,
        pub last_ordinal: u64,
    }

    /// A file that a load or a replay took rows from.
    pub struct SeenObjectRow {
        pub uri: String,
        pub size: u64,
        pub etag: String,
        pub row_count: u64,
        pub partition_values: String,
        pub ordinal: u64, pub mode: String,
        pub skipped_rows: bool,
        pub is_unread: bool,
    }

    /// A file that one load read.
    pub struct ObjectRow {
        pub load_id: String,
        pub uri: String,
        pub size: u64,
        pub etag: String,
        pub row_count: u64,
        pub partition_values: String,
    }

    /// A committed load.
    pub struct LoadRow { pub table_id: u32, pub ordinal: u64,
        pub load_id: String,
        pub table_name: String,
        pub mode: String,
        pub committed_time: jiff::Timestamp,
        pub database_user: String,
        pub operator: String,
        pub rows_read: u64,
        pub rows_loaded: u64,
        pub rows_rejected: u64,
        pub rows_skipped: u64,
        pub rows_updated: u64,
        pub rows_deleted: u64,
        pub files: u64,
        pub rejects_file: Option<String>,
        pub command: String,
        pub key_columns: Json<Vec<String>>,
        pub found_empty: bool,
    }

    /// A right that somebody has on a table.
    pub struct GrantRow {
        /// `None` for everybody.
        pub grantee: Option<String>,
        pub may_insert: bool,
    }

    /// A column that a load trimmed.
    pub struct TrimRow {
        pub load_id: String,
        pub column_name: String,
        pub width: u32,
        pub unit: String,
        pub longest: u64,
        pub row_count: u64,
        pub padded: bool,
    }

    /// What a restore, a retry or an undo did about an earlier load.
    pub struct SequelRow {
        pub sequel_id: String,
        pub mode: String,
        pub load_id: String,
        /// Restored or corrected, and otherwise empty.
        pub column_name: String,
        pub is_undone: bool,
    }

    /// A load that has been undone, and its undo, by their numbers.
    pub struct UndoneRow {
        pub load_ordinal: u64,
        pub undo_ordinal: u64,
        pub had_deleted: bool,
    }

    /// Why a load's rejected rows need no retry.
    pub struct DismissalRow {
        pub load_id: String,
        pub reason: String,
    }

    /// Some of the rows that a load set aside from one file.
    pub struct RejectedRow {
        pub uri: String,
        pub file_rows: u64,
        pub row_numbers: String,
    }

    /// Somebody who may read a table (`reader`) or is given rights on new ones (`default`), or
    /// that new tables are `published`.
    pub struct KeepingFactRow {
        pub fact: String,
        /// `None` for everybody.
        pub grantee: Option<String>,
    }

    /// A load into the same table as a trimmed one.
    pub struct OtherLoadRow {
        pub load_id: String,
        pub mode: String,
        pub found_empty: bool,
        pub is_later: bool,
        pub rejected_rows: bool,
        pub skipped_rows: bool,
    }

    /// A range that somebody accepted or reopened.
    pub struct DecisionRow {
        pub stream: String,
        pub first_id: i128,
        pub last_id: i128,
        /// `None` where it was reopened.
        pub reason: Option<String>,
        pub ordinal: u64,
    }
}
