//! What a merge leaves alone: values that a record does not give, and rows that are newer than the
//! record.

use super::changes;
use super::writer::{KEPT, POSITION_COLUMN, Writer, task, where_all};
use crate::model::error::Code;
use crate::model::load::compare::Comparing;
use crate::model::load::mode::{BadRecords, Write};
use crate::model::load::plan::{Action, Kept, RowOutcome, Task};
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, SafeSql};

impl Writer<'_> {
    /// A staged row's mark for this column, if rows may leave it out.
    fn mark(self, index: usize) -> Option<Fragment> {
        let nth = self
            .plan
            .partial
            .iter()
            .position(|partial| *partial == index)?;
        Some(sql!("substring(s.{KEPT}, {}, 1)", nth + 1, KEPT))
    }

    /// Whether a staged row gives this column. `None` if they all do.
    pub fn gives(self, index: usize) -> Option<Fragment> {
        Some(sql!("{} = '{}'", self.mark(index)?, Kept::GIVEN))
    }

    /// What an UPDATE sets a column to. `target` is what it calls the table.
    pub fn merged(self, index: usize, target: impl SafeSql) -> Fragment {
        self.given_or(index, sql!("{target}.{}", self.name(index), target))
    }

    /// What an INSERT gives a column.
    pub fn inserted(self, index: usize) -> Fragment {
        let column = self.column(index);
        let default = match (&column.sequence, &column.default) {
            (Some(sequence), _) => sql!("nextval({})", self.syntax.literal(sequence)),
            (None, Some(default)) if !column.is_numbered() => Fragment::trusted(default.clone()),
            (None, _) => return self.staged(index),
        };
        // The catalog leaves out a default's implicit cast.
        let ty = self
            .plan
            .rules
            .table
            .engine
            .own_type(&column.ty.without_width());
        self.given_or(
            index,
            sql!(
                "({default})::{}",
                if ty.is_text() { ty } else { column.ty.clone() },
                default
            ),
        )
    }

    fn given_or(self, index: usize, otherwise: Fragment) -> Fragment {
        match self.gives(index) {
            Some(gives) => sql!(
                "CASE WHEN {gives} THEN {} ELSE {otherwise} END",
                self.staged(index),
                gives,
                otherwise
            ),
            None => self.staged(index),
        }
    }

    /// Whether the row of `target` is newer than the staged one. It is never NULL.
    pub fn is_newer(self, target: impl SafeSql) -> Option<Fragment> {
        let rules = &self.plan.rules;
        let applies =
            |index: &usize| self.plan.write == Write::UpdateAndInsert && !rules.key.contains(index);
        let index = rules.latest_by.filter(applies)?;
        let stored = sql!("{target}.{}", self.name(index), target);
        Some(sql!(
            "({stored} IS NOT NULL AND ({staged} IS NULL OR {stored} > {staged}))",
            staged = self.staged(index),
            stored
        ))
    }

    /// Counts the staged rows that have the key of a row `t` in the table, and of which `condition`
    /// holds.
    pub fn count_matched(self, condition: Fragment) -> Fragment {
        let stage = self.stage;
        let table = self.table();
        sql!(
            "SELECT count(DISTINCT s.{POSITION_COLUMN}) FROM {stage} s\nJOIN {table} t \
             ON {}\nWHERE \
             {condition}",
            self.any_same_key("t"),
            POSITION_COLUMN,
            stage,
            table,
            condition
        )
    }

    pub fn superseded(self) -> Fragment {
        sql!("{}_superseded", self.stage)
    }
}

/// Before each key is left with one row, notes the others, which may give what that one leaves out.
/// `rank` numbers the rows of a key from the one that stays.
pub fn note_superseded(writer: Writer, rank: &Fragment) -> Option<Task> {
    let table = writer.superseded();
    let stage = writer.stage;
    let key = writer.staged_list(&writer.plan.rules.key);
    let sql = sql!(
        "CREATE TEMP TABLE {table} AS SELECT * FROM (
  SELECT s.*, max(CASE WHEN dunnage_rank = 1 THEN {POSITION_COLUMN} END) OVER (PARTITION BY \
      {key}) AS dunnage_last
  FROM (SELECT s.*, {rank} AS dunnage_rank FROM {stage} s) s) ranked
WHERE dunnage_rank > 1",
        table,
        POSITION_COLUMN,
        key,
        rank,
        stage
    );
    (!writer.plan.partial.is_empty())
        .then(|| task("Note the earlier rows of each key", Action::Run, sql))
}

/// Gives each staged row what the earlier rows of its key have, and it leaves out.
pub fn completions(writer: Writer) -> Vec<Task> {
    let partial = writer.plan.partial.iter().enumerate();
    partial
        .filter_map(|(nth, &index)| complete(writer, nth, index))
        .collect()
}

/// What comes before a merge's writes, with the lock held.
pub fn preparations(writer: Writer) -> Vec<Task> {
    let mut tasks = completions(writer);
    tasks.extend(new_rows_are_whole(writer));
    tasks.extend(writer.is_newer("t").map(|newer| {
        task(
            "Count the rows that are older than the table's",
            Action::Count(RowOutcome::Older),
            writer.count_matched(newer),
        )
    }));
    tasks
}

/// Gives a row what it leaves out from the latest earlier row of its key, unless the table's is
/// newer than that.
fn complete(writer: Writer, nth: usize, index: usize) -> Option<Task> {
    let name = writer.name(index);
    let stage = writer.stage;
    let superseded = writer.superseded();
    // Where the whole source is compared, no other file can have given the table its value.
    let has_every_file = writer
        .plan
        .comparing
        .as_ref()
        .is_some_and(Comparing::has_every_file);
    let stored = writer
        .is_newer("t")
        .zip(writer.plan.rules.latest_by)
        .filter(|_| !has_every_file);
    let (join, is_current) = stored
        .map(|(newer, latest_by)| {
            let join = sql!(
                " LEFT JOIN {} t ON {} AND {newer}",
                writer.table(),
                writer.any_same_key("t"),
                newer
            );
            (join, sql!(" AND t.{} IS NULL", writer.name(latest_by)))
        })
        .unwrap_or_default();
    let given = Kept::GIVEN;
    let position = nth + 1;
    let sql = sql!(
        "UPDATE {stage} SET {name} = dunnage_value,
  {KEPT} = substring({KEPT}, 1, {nth}) || '{given}' || substring({KEPT}, {position} + 1)
FROM (SELECT s.dunnage_last, s.{name} AS dunnage_value,
    row_number() OVER (PARTITION BY s.dunnage_last ORDER BY s.dunnage_rank) AS dunnage_turn
  FROM {superseded} s{join} WHERE {}{is_current}) earlier
WHERE dunnage_turn = 1 AND dunnage_last = {POSITION_COLUMN} AND substring({KEPT}, {position}, \
    1) <> '{given}'",
        writer.gives(index)?,
        stage,
        name,
        KEPT,
        nth,
        given,
        position,
        superseded,
        join,
        is_current,
        POSITION_COLUMN
    );
    Some(task(
        format!(
            "Take {} from a key's earlier row where its last leaves it out",
            writer.column(index).name
        ),
        Action::Run,
        sql,
    ))
}

/// For a retry of a merge, the rows that meet one of which nothing says whether it is older: any
/// stored row or, where rows have an order, one that ties.
pub fn count_overwritten(writer: Writer) -> Option<Task> {
    let rules = &writer.plan.rules;
    let query = match rules.latest_by {
        _ if !writer.plan.may_overwrite => return None,
        _ if rules.has_ordered_changes() => changes::count_ties(writer),
        Some(index) => writer.count_matched(sql!(
            "coalesce(t.{name} = {staged}, t.{name} IS NULL AND {staged} IS NULL)",
            name = writer.name(index),
            staged = writer.staged(index)
        )),
        None => writer.count_matched("true".into()),
    };
    Some(task(
        "No row would write over one that came later",
        Action::CountOverwritten,
        query,
    ))
}

fn new_rows_are_whole(writer: Writer) -> Vec<Task> {
    let rules = &writer.plan.rules;
    let lacks = |&index: &usize| match writer.mark(index)? {
        mark if rules.needs_value(index) => Some(sql!("{mark} <> '{}'", Kept::GIVEN, mark)),
        mark => (rules.bad_records != BadRecords::Null)
            .then(|| sql!("{mark} = '{}'", Kept::Unavailable.mark(), mark)),
    };
    let lacking: Vec<Fragment> = writer.plan.partial.iter().filter_map(lacks).collect();
    let check = |&key| {
        let conditions = [
            sql!("({})", lacking.iter().joined(" OR ")),
            sql!("NOT {}", writer.exists(key)),
        ];
        task(
            "No new row lacks a value that it needs",
            Action::Check {
                expect: 0,
                code: Code::PartialRow,
            },
            sql!(
                "SELECT count(*) FROM {} s{}",
                writer.stage,
                where_all(writer.staged_rows(None, key).into_iter().chain(conditions))
            ),
        )
    };
    writer
        .key_matches()
        .iter()
        .filter(|_| !lacking.is_empty())
        .map(check)
        .collect()
}
