//! Deleting some copies of a row. Redshift cannot tell identical rows apart, so on both warehouses
//! all of them go, and those that are to stay are inserted again.

use super::writer::{Writer, task, where_all};
use crate::model::load::plan::{Action, RowOutcome, Task};
use crate::sql::Fragment;
use crate::sql::fragment::Joined;

/// The fingerprint of all of a row's columns.
pub const PRINT: &str = "dunnage_print";

pub fn whole_row(writer: Writer, row: &Fragment) -> Fragment {
    writer.fingerprint(row, 0..writer.plan.rules.columns.len())
}

/// `unwanted` is a query with one row for each fingerprint: the key's columns, [`PRINT`], and in
/// `dunnage_copies` how many such rows have to go.
pub fn tasks(writer: Writer, purpose: &str, unwanted: Fragment) -> Vec<Task> {
    let list = writer.temporary("unwanted");
    let twins = writer.temporary("twins");
    let is_listed = |row: Fragment| {
        let mut conditions = writer.same_stored_key(&row, "u");
        conditions.push(sql!("{} = u.{PRINT}", whole_row(writer, &row), PRINT));
        conditions
    };
    let note_twins = sql!(
        "CREATE TEMP TABLE {twins} AS SELECT * FROM (
  SELECT t.*, u.dunnage_copies, row_number() OVER (PARTITION BY u.{PRINT}) AS dunnage_rank
  FROM {} t JOIN {list} u ON {}) copies
WHERE dunnage_rank > dunnage_copies",
        writer.table(),
        is_listed("t".into()).joined(" AND "),
        twins,
        list,
        PRINT
    );
    let (table, target) = writer.updated_table();
    let delete = sql!(
        "DELETE FROM {table} USING {list} u{}",
        where_all(is_listed(target)),
        table,
        list
    );
    let takes_values =
        |index: &usize| !writer.column(*index).generated && !writer.column(*index).refuses_values;
    let columns: Vec<usize> = (0..writer.plan.rules.columns.len())
        .filter(takes_values)
        .collect();
    let put_back = sql!(
        "{}\nSELECT {} FROM {twins}",
        writer.insert_into(&columns),
        writer.names(&columns),
        twins
    );
    vec![
        task(
            "List the rows that have to go",
            Action::Run,
            sql!("CREATE TEMP TABLE {list} AS\n{unwanted}", list, unwanted),
        ),
        task(
            "Note the rows that look the same, and have to stay",
            Action::Run,
            note_twins,
        ),
        task(purpose, Action::Count(RowOutcome::Deleted), delete),
        task(
            "Put back those that have to stay",
            Action::Count(RowOutcome::PutBack),
            put_back,
        ),
    ]
}
