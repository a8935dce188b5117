//! The statements of an undo. Rows go by their fingerprints, and are counted three times: before
//! the load (`former`), after it (`written`) and now (`held`).

use super::keep::{FORMER, SIDE, WRITTEN};
use super::removal::{self, PRINT};
use super::writer::{Writer, task, where_all};
use crate::model::load::plan::{Action, RowOutcome, Task};
use crate::model::load::undo::Undoing;
use crate::sql::Fragment;
use crate::sql::fragment::{Ident, Joined, list, quoted_table};
use regex::Regex;
use std::sync::LazyLock;

/// What the rows that were there got when this column was added.
fn initial_value(writer: Writer, index: usize) -> Fragment {
    static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(-?[\d.]+|true|false|'([^']|'')*')(::[\w \[\]]+)?$")
            .expect("the pattern is valid")
    });
    let column = writer.column(index);
    let default = column
        .default
        .clone()
        .filter(|default| CONSTANT.is_match(default));
    sql!(
        "({})::{}",
        default.map_or("NULL".into(), Fragment::trusted),
        &column.ty
    )
}

/// Of the kept row `k`, as it would be in today's table.
fn kept_print(writer: Writer, undoing: &Undoing) -> Fragment {
    let value = |index: usize| {
        let ty = &writer.column(index).ty;
        match undoing.columns.contains(&index) {
            true => (sql!("k.{}", writer.name(index)), ty),
            false => (initial_value(writer, index), ty),
        }
    };
    let values: Vec<_> = (0..writer.plan.rules.columns.len()).map(value).collect();
    writer.syntax.fingerprint(&values)
}

/// The key, and the columns that the table numbers itself. An UPDATE leaves them alone.
fn fixed_columns(writer: Writer, undoing: &Undoing) -> Vec<usize> {
    let key = &writer.plan.rules.key;
    let is_fixed = |index: &usize| {
        !key.is_empty() && (key.contains(index) || writer.column(*index).is_numbered())
    };
    undoing.columns.iter().copied().filter(is_fixed).collect()
}

fn assignable_columns(writer: Writer, undoing: &Undoing) -> Vec<usize> {
    let fixed = fixed_columns(writer, undoing);
    let is_assignable = |index: &usize| {
        let column = writer.column(*index);
        !column.generated && !column.refuses_updates && !fixed.contains(index)
    };
    undoing
        .columns
        .iter()
        .copied()
        .filter(is_assignable)
        .collect()
}

/// What two rows of a key have to share, to the letter, for an UPDATE to turn one into the other.
/// A load that deleted may have respelled the key, or swapped values that have to be unique.
fn identity(writer: Writer, undoing: &Undoing, row: &'static str) -> Fragment {
    let key = &writer.plan.rules.key;
    if !undoing.had_deleted || key.is_empty() {
        return "''::varchar".into();
    }
    let identifies = |index: &usize| key.contains(index) || writer.column(*index).identifies;
    writer.fingerprint(row, undoing.columns.iter().copied().filter(identifies))
}

/// Whether a later load has written the row `t`, if only with the values that it had.
fn is_rewritten(writer: Writer, undoing: &Undoing) -> Fragment {
    let version = writer
        .syntax
        .row_version()
        .filter(|_| !undoing.later_loads.is_empty());
    let Some(version) = version else {
        return "0".into();
    };
    sql!(
        "CASE WHEN t.{version} IN (SELECT {version} FROM {}.loads WHERE load_id IN ({}))
      THEN 1 ELSE 0 END",
        Ident::new(&writer.plan.ledger_schema),
        list(
            undoing
                .later_loads
                .iter()
                .map(|id| writer.syntax.literal(id))
        ),
        version
    )
}

/// A row for each fingerprint among the kept rows, and among the table's rows with their keys.
fn tally(writer: Writer, undoing: &Undoing) -> Fragment {
    let kept = quoted_table(&undoing.kept.name);
    let key = &writer.plan.rules.key;
    let fixed = fixed_columns(writer, undoing);
    let of = |row: &'static str| -> Fragment {
        fixed
            .iter()
            .map(|&index| sql!("{row}.{}, ", writer.name(index), row))
            .collect()
    };
    let (with_kept_keys, only_changes) = match key.is_empty() {
        true => (
            Fragment::default(),
            " HAVING sum(dunnage_written) <> sum(dunnage_former)",
        ),
        false => {
            let same = writer.same_stored_key("t", "k").joined(" AND ");
            (
                sql!(
                    "\n    JOIN (SELECT DISTINCT {} FROM {kept}) k ON {same}",
                    writer.names(key),
                    kept,
                    same
                ),
                "",
            )
        }
    };
    sql!(
        "SELECT {names}{PRINT}, dunnage_identity, sum(dunnage_former) AS dunnage_former,
    sum(dunnage_written) AS dunnage_written, sum(dunnage_held) AS dunnage_held,
    sum(dunnage_rewritten) AS dunnage_rewritten
  FROM (
    SELECT {kept_values}{kept_print} AS {PRINT}, {kept_identity} AS dunnage_identity,
      CASE WHEN {SIDE} = {FORMER} THEN 1 ELSE 0 END AS dunnage_former,
      CASE WHEN {SIDE} = {WRITTEN} THEN 1 ELSE 0 END AS dunnage_written,
      0 AS dunnage_held, 0 AS dunnage_rewritten
    FROM {kept} k
    UNION ALL SELECT {values}{print}, {identity}, 0, 0, 1,
    {rewritten}
    FROM {table} t{with_kept_keys}) r
  GROUP BY {names}{PRINT}, dunnage_identity{only_changes}",
        kept_identity = identity(writer, undoing, "k"),
        identity = identity(writer, undoing, "t"),
        names = of("r"),
        kept_values = of("k"),
        kept_print = kept_print(writer, undoing),
        values = of("t"),
        print = removal::whole_row(writer, &"t".into()),
        rewritten = is_rewritten(writer, undoing),
        table = writer.table(),
        PRINT,
        SIDE,
        FORMER,
        WRITTEN,
        kept,
        with_kept_keys,
        only_changes
    )
}

/// The rows that the load changed, each with how many copies it added (`dunnage_added`, which may
/// be negative), and with what an undo does about it (`dunnage_fate`).
///
/// A row conflicts if one that the load wrote is gone, or if putting one back would double it or
/// its key. A key with one row before and one after is updated, since other tables may refer to it.
fn changes(writer: Writer, undoing: &Undoing) -> Fragment {
    let key = &writer.plan.rules.key;
    let fixed = fixed_columns(writer, undoing);
    let by_key = match key.is_empty() {
        true => sql!("OVER (PARTITION BY {PRINT})", PRINT),
        false => sql!("OVER (PARTITION BY {})", writer.names(key)),
    };
    sql!(
        "SELECT * FROM (
SELECT tally.*, dunnage_written - dunnage_former AS dunnage_added, CASE
  WHEN max(CASE WHEN dunnage_written > dunnage_former
    AND dunnage_held - dunnage_rewritten < dunnage_written THEN 1 ELSE 0 END) {by_key} = 1
  OR (max(dunnage_former - dunnage_written) {by_key} > 0
    AND max(dunnage_held - dunnage_written) {by_key} > 0) THEN 'conflict'
  WHEN {may_update} AND sum(dunnage_held) {by_key} = 1 AND sum(dunnage_written) {by_fixed} = 1
    AND sum(dunnage_former) {by_fixed} = 1 THEN 'update'
  ELSE 'exchange' END::varchar(8) AS dunnage_fate
FROM (
  {tally}) tally) judged
WHERE dunnage_added <> 0",
        by_fixed = sql!(
            "OVER (PARTITION BY {}dunnage_identity)",
            fixed
                .iter()
                .map(|&index| sql!("{}, ", writer.name(index)))
                .collect::<Fragment>()
        ),
        may_update = !key.is_empty() && !assignable_columns(writer, undoing).is_empty(),
        tally = tally(writer, undoing),
        by_key
    )
}

fn count(changes: &Fragment) -> Fragment {
    let sum = |fate: &'static str, sign: &'static str| {
        sql!(
            "coalesce(sum(CASE WHEN dunnage_fate = '{fate}' THEN greatest({sign}dunnage_added, 0) \
             END), 0)",
            fate,
            sign
        )
    };
    sql!(
        "SELECT {} AS deleted,\n  {} AS updated,\n  {} AS inserted,\n  greatest({}, {}) AS \
         conflicts\nFROM {changes} c",
        sum("exchange", ""),
        sum("update", ""),
        sum("exchange", "-"),
        sum("conflict", ""),
        sum("conflict", "-"),
        changes
    )
}

pub fn preview(writer: Writer, undoing: &Undoing) -> Fragment {
    writer.with_memory(count(&sql!("({})", changes(writer, undoing))))
}

pub fn writes(writer: Writer, undoing: &Undoing) -> Vec<Task> {
    let listed = writer.temporary("changes");
    let former_rows = |fate: &'static str| {
        sql!(
            "(SELECT k.*, c.dunnage_added, row_number() OVER (PARTITION BY c.{PRINT}) AS \
             dunnage_rank
  FROM {} k JOIN {listed} c ON c.{PRINT} = {}
  WHERE k.{SIDE} = {FORMER} AND c.dunnage_added < 0 AND c.dunnage_fate = '{fate}') k",
            quoted_table(&undoing.kept.name),
            kept_print(writer, undoing),
            listed,
            PRINT,
            SIDE,
            FORMER,
            fate
        )
    };
    let list_changes = sql!(
        "CREATE TEMP TABLE {listed} AS {}",
        changes(writer, undoing),
        listed
    );
    let mut tasks = vec![
        task(
            "List what the load changed, and what has become of it",
            Action::Run,
            writer.with_memory(list_changes),
        ),
        task("Count it again", Action::CountUndo, count(&listed)),
    ];
    if undoing.counts.deleted > 0 {
        let unwanted = sql!(
            "SELECT c.*, dunnage_added AS dunnage_copies FROM {listed} c\nWHERE dunnage_added > 0 \
             AND dunnage_fate = 'exchange'",
            listed
        );
        tasks.extend(removal::tasks(
            writer,
            "Delete the rows that the load inserted",
            unwanted,
        ));
    }
    if undoing.counts.updated > 0 {
        let (table, target) = writer.updated_table();
        let assign = |index: usize| sql!("{name} = k.{name}", name = writer.name(index));
        let update = sql!(
            "UPDATE {table}\nSET {}\nFROM {}{}",
            list(assignable_columns(writer, undoing).into_iter().map(assign)),
            former_rows("update"),
            where_all(writer.same_stored_key(&target, "k")),
            table
        );
        tasks.push(task(
            "Change back the rows that it changed",
            Action::Count(RowOutcome::Updated),
            update,
        ));
    }
    if undoing.counts.inserted > 0 {
        let mut columns = undoing.columns.clone();
        columns.retain(|&index| !writer.column(index).generated);
        let insert = sql!(
            "{}\nSELECT {}\nFROM {}\nWHERE dunnage_rank <= -dunnage_added",
            writer.insert_into(&columns),
            writer.names(&columns),
            former_rows("exchange")
        );
        tasks.push(task(
            "Put back the rows that it deleted",
            Action::Count(RowOutcome::Inserted),
            insert,
        ));
    }
    tasks
}
