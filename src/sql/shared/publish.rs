//! The Publish step: the one transaction that touches the table.

use super::changes;
use super::ledger::record_outline;
use super::writer::{KeyMatch, Writer, task, where_all};
use super::{compare, merge};
use super::{diff, keep, undo};
use crate::model::load::mode::{Delete, Write};
use crate::model::load::plan::{Action, RowOutcome, Side, Task};
use crate::sql::COMMIT;
use crate::sql::fragment::list;
use crate::sql::shared::verify;

/// `opening` begins the transaction and takes the lock; `writes` put the rows in.
pub fn tasks(writer: Writer, opening: [Task; 2], writes: Vec<Task>) -> Vec<Task> {
    let plan = writer.plan;
    let mut tasks = Vec::from(opening);
    if plan.creates {
        // Nobody else can see a table before its transaction commits, so there is nothing to lock.
        tasks[1] = task(
            "Create the table",
            Action::Create,
            super::create_table(&plan.rules.table),
        );
    } else {
        tasks.push(task(
            "Recheck the table's shape and the ledger",
            Action::Recheck,
            "",
        ));
    }
    if plan.delete != Delete::Nothing {
        tasks.push(task(
            "Recount the rows to be deleted",
            Action::CountRowsInScope(Side::Table),
            writer.count_in_scope(Side::Table),
        ));
    }
    if let Some(comparing) = &plan.comparing {
        tasks.extend(diff::narrow(writer, comparing));
    }
    tasks.extend(merge::count_overwritten(writer));
    tasks.extend(verify::identities_stay(writer));
    tasks.extend(
        plan.keeping
            .iter()
            .flat_map(|keeping| keep::before(writer, keeping)),
    );
    if let Some(comparing) = &plan.comparing {
        tasks.extend(diff::delete_surplus(writer, comparing));
    }
    if let Some(undoing) = plan.undoing() {
        tasks.extend(undo::writes(writer, undoing));
    }
    if plan.delete != Delete::Nothing {
        // Never TRUNCATE: Redshift's commits, and PostgreSQL's shows older snapshots an empty
        // table.
        let delete = sql!(
            "DELETE FROM {}{}",
            writer.table(),
            where_all(writer.in_scope(Side::Table))
        );
        tasks.push(task(
            "Delete the old rows",
            Action::Count(RowOutcome::Deleted),
            delete,
        ));
    }
    tasks.extend(writes);
    tasks.extend(
        plan.keeping
            .iter()
            .map(|keeping| keep::after(writer, keeping)),
    );
    let record = record_outline(plan);
    tasks.push(task(
        "Check that read = loaded + rejected + skipped, and write the ledger",
        Action::Record,
        record,
    ));
    tasks.push(task("Make it all visible at once", Action::Commit, COMMIT));
    tasks
}

/// The staged rows of one group of files, or all of them, with the columns that they write.
type Group = (Option<usize>, Vec<usize>);

/// The writes from a stage.
pub fn from_stage(writer: Writer) -> Vec<Task> {
    if let Some(restoring) = writer.plan.restoring() {
        return super::restore::writes(writer, restoring);
    }
    let own_columns = |group: usize| (Some(group), written_columns(writer, group));
    let mut groups: Vec<Group> = (0..writer.plan.groups.len()).map(own_columns).collect();
    // Where marks say what each row gives, one statement serves every group.
    if groups.windows(2).all(|pair| pair[0].1 == pair[1].1) {
        groups.truncate(1);
        groups.iter_mut().for_each(|(group, _)| *group = None);
    }
    let of_group = |group: &Group| match writer.plan.write {
        Write::AllRows => vec![insert(writer, group, None)],
        _ => writer
            .key_matches()
            .iter()
            .flat_map(|&key| {
                [
                    matched(writer, group, key),
                    insert(writer, group, Some(key)),
                ]
            })
            .collect(),
    };
    let preparations = match writer.plan.write {
        Write::UpdateAndInsert => merge::preparations(writer),
        Write::AbsentKeys => Vec::from_iter(compare::count_differing(writer)),
        Write::AllRows if writer.plan.rules.merges => merge::preparations(writer),
        Write::AllRows | Write::Restore(_) | Write::Undo(_) | Write::NoRows => Vec::new(),
    };
    changes::apply(writer)
        .into_iter()
        .chain(preparations)
        .chain(groups.iter().flat_map(of_group))
        .collect()
}

/// The columns of a group's files, and those that its rows may have taken from earlier rows of
/// their keys.
fn written_columns(writer: Writer, group: usize) -> Vec<usize> {
    let plan = writer.plan;
    let is_written = |index: &usize| {
        plan.groups[group].contains(index)
            || (plan.partial.contains(index) && !writer.column(*index).is_numbered())
    };
    plan.columns().into_iter().filter(is_written).collect()
}

/// What happens to staged rows whose key the table has.
fn matched(writer: Writer, (group, columns): &Group, key: KeyMatch) -> Task {
    let plan = writer.plan;
    let (table, target) = writer.updated_table();
    let values = columns
        .iter()
        .copied()
        .filter(|index| !plan.rules.key.contains(index) && !writer.column(*index).refuses_updates);
    let assignments = list(
        values.map(|index| sql!("{} = {}", writer.name(index), writer.merged(index, &target))),
    );
    if plan.write == Write::AbsentKeys || assignments.is_empty() {
        return task(
            "Count the rows whose key is there already",
            Action::Count(RowOutcome::Present),
            writer.count_present(key, *group),
        );
    }
    let conditions = writer
        .staged_rows(*group, key)
        .into_iter()
        .chain([writer.same_key(&target, key)]);
    let conditions = conditions.chain(
        writer
            .is_newer(&target)
            .map(|newer| sql!("NOT {newer}", newer)),
    );
    let update = sql!(
        "UPDATE {table}\nSET {assignments}\nFROM {} s{}",
        writer.stage,
        where_all(conditions),
        table,
        assignments
    );
    task(
        "Update the rows whose key is there already",
        Action::Count(RowOutcome::Updated),
        update,
    )
}

fn insert(writer: Writer, (group, columns): &Group, absent: Option<KeyMatch>) -> Task {
    let rows = writer.staged_rows(*group, absent.unwrap_or(KeyMatch::All));
    let sql = sql!(
        "{}\nSELECT {}\nFROM {} s{}",
        writer.insert_into(columns),
        list(columns.iter().map(|&index| writer.inserted(index))),
        writer.stage,
        where_all(
            rows.into_iter()
                .chain(absent.map(|key| sql!("NOT {}", writer.exists(key))))
        )
    );
    task(
        if absent.is_some() {
            "Insert the rows with new keys"
        } else {
            "Insert the rows"
        },
        Action::Count(RowOutcome::Inserted),
        sql,
    )
}
