//! The Publish step: the one transaction that touches the table.

use super::ledger::record_outline;
use super::load::{KeyMatch, STAGE, Writer, task, where_all};
use super::quote::list;
use crate::model::mode::{Delete, Write};
use crate::model::plan::{Action, Entry, Route, Side, Task};
use crate::sql::COMMIT;

pub fn tasks(writer: Writer) -> Vec<Task> {
    let blueprint = writer.0;
    let table = writer.table();
    let mut tasks = vec![
        // Under a snapshot taken before the lock was won, the rechecks would miss the previous holder's rows.
        task("Begin the one transaction", Action::Run, "BEGIN ISOLATION LEVEL READ COMMITTED"),
        task("Lock out other writers; readers carry on", Action::Lock, format!("LOCK TABLE {table} IN EXCLUSIVE MODE")),
        task("Recheck the table's shape and the ledger", Action::Recheck, ""),
    ];
    if blueprint.delete != Delete::Nothing {
        tasks.push(task("Recount the rows to be deleted", Action::Census(Side::Table), writer.census(Side::Table)));
        // TRUNCATE would show an empty table to readers whose snapshot is older.
        let delete = format!("DELETE FROM {table}{}", where_all(writer.in_scope(Side::Table)));
        tasks.push(task("Delete the old rows", Action::Account(Entry::Deleted), delete));
    }
    for (group, columns) in blueprint.groups.iter().enumerate() {
        match blueprint.route() {
            Route::Direct => tasks.push(task(
                if blueprint.trims.is_empty() {
                    "Stream the rows in"
                } else {
                    "Stream the rows in, trimming on the way"
                },
                Action::Copy { group },
                format!("COPY {table} ({})\nFROM STDIN (FORMAT binary)", writer.names(columns)),
            )),
            Route::Staged if blueprint.write == Write::AllRows => tasks.push(insert(writer, group, None)),
            Route::Staged => {
                for key in writer.key_matches() {
                    tasks.extend([matched(writer, group, &key), insert(writer, group, Some(&key))]);
                }
            }
        }
    }
    let record = record_outline(&blueprint.ledger_schema, !blueprint.trims.is_empty());
    tasks.push(task("Check that read = loaded + rejected + skipped, and write the ledger", Action::Record, record));
    tasks.push(task("Make it all visible at once", Action::Commit, COMMIT));
    tasks
}

/// What happens to staged rows whose key the table has.
fn matched(writer: Writer, group: usize, key: &KeyMatch) -> Task {
    let blueprint = writer.0;
    let values = blueprint.groups[group].iter().filter(|index| !blueprint.rules.key.contains(index));
    let assignments = list(values.map(|&index| format!("{} = {}", writer.name(index), writer.staged(index))));
    if blueprint.write == Write::AbsentKeys || assignments.is_empty() {
        return task(
            "Count the rows whose key is there already",
            Action::Account(Entry::Present),
            writer.count_present(key, Some(group)),
        );
    }
    let conditions = writer.in_group(group).into_iter().chain(key.rows.clone()).chain([key.condition.clone()]);
    let update = format!("UPDATE {} t\nSET {assignments}\nFROM {STAGE} s{}", writer.table(), where_all(conditions));
    task("Update the rows whose key is there already", Action::Account(Entry::Updated), update)
}

fn insert(writer: Writer, group: usize, absent: Option<&KeyMatch>) -> Task {
    let columns = &writer.0.groups[group];
    let explicit_ids = columns.iter().any(|&index| writer.column(index).sequence.is_some());
    let absence =
        absent.into_iter().flat_map(|key| key.rows.clone().into_iter().chain([format!("NOT {}", writer.exists(key))]));
    let sql = format!(
        "INSERT INTO {} ({}){}\nSELECT {}\nFROM {STAGE} s{}",
        writer.table(),
        writer.names(columns),
        if explicit_ids { " OVERRIDING SYSTEM VALUE" } else { "" },
        writer.staged_list(columns),
        where_all(writer.in_group(group).into_iter().chain(absence))
    );
    task(
        if absent.is_some() { "Insert the rows with new keys" } else { "Insert the rows" },
        Action::Account(Entry::Inserted),
        sql,
    )
}
