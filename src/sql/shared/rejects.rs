//! The ledger's table of the rows that loads have set aside. It holds their numbers, and no value.

use super::ledger::text_type;
use crate::model::load::rejects::{DISMISSED, RejectedRows};
use crate::sql::fragment::{Ident, list};
use crate::sql::rows::ledger::{DismissalRow, RejectedRow};
use crate::sql::{Fragment, Query, Syntax};

/// Each may have 60 kB of numbers, and a statement may have 16 MB.
const ROWS_PER_INSERT: usize = 100;

pub fn create_rejects(syntax: &(impl Syntax + ?Sized), schema: &str) -> Fragment {
    sql!(
        "CREATE TABLE {}.rejects (
  load_id {id} NOT NULL, uri {path} NOT NULL, file_rows bigint NOT NULL,
  row_numbers {long} NOT NULL)",
        Ident::new(schema),
        id = text_type(syntax, 64),
        path = text_type(syntax, 4_096),
        long = text_type(syntax, u32::MAX),
    )
}

impl<S: Syntax> RejectsSql for S {}

/// Writing and reading which rows were rejected, and which rejects have been dismissed.
pub trait RejectsSql: Syntax {
    /// Adds the table to a ledger that lacks it.
    fn add_rejects(&self, schema: &str) -> Fragment {
        create_rejects(self, schema)
    }

    fn record_rejects(&self, schema: &str, load_id: &str, files: &[RejectedRows]) -> Vec<Fragment> {
        let of_file = |file: &RejectedRows| -> Vec<Fragment> {
            let row = |numbers: &String| {
                sql!(
                    "({}, {}, {}, {})",
                    self.literal(load_id),
                    self.literal(&file.uri),
                    file.file_rows.unwrap_or(0),
                    self.literal(numbers)
                )
            };
            file.rows.spelled().iter().map(row).collect()
        };
        let rows: Vec<Fragment> = files.iter().flat_map(of_file).collect();
        let insert = |rows: &[Fragment]| {
            sql!(
                "INSERT INTO {}.rejects (load_id, uri, file_rows, row_numbers)\nVALUES {}",
                Ident::new(schema),
                list(rows)
            )
        };
        rows.chunks(ROWS_PER_INSERT).map(insert).collect()
    }

    fn rejects_of(&self, schema: &str, load_id: &str) -> Query<RejectedRow> {
        sql!(
            "SELECT uri, file_rows, row_numbers FROM {}.rejects WHERE load_id = {}",
            Ident::new(schema),
            self.literal(load_id)
        )
        .into()
    }

    /// Oldest first.
    fn dismissals(&self, schema: &str, load_ids: &[&str]) -> Query<DismissalRow> {
        sql!(
            "SELECT stream AS load_id, reason FROM {}.accepted
WHERE sequence_columns = {} AND reason IS NOT NULL AND stream IN ({}) ORDER BY ordinal",
            Ident::new(schema),
            self.literal(DISMISSED),
            list(load_ids.iter().map(|id| self.literal(id)))
        )
        .into()
    }
}
