//! What a merge leaves alone: values that a record does not give, and rows that are newer than the
//! record.

use super::writer::{KEPT, PLACE, Writer, task, where_all};
use crate::model::load::mode::{BadRecords, Write};
use crate::model::load::plan::{Action, Kept, RowOutcome, Task};

impl Writer<'_> {
    /// A staged row's mark for this column, if rows may leave it out.
    fn mark(self, index: usize) -> Option<String> {
        let nth = self
            .blueprint
            .partial
            .iter()
            .position(|partial| *partial == index)?;
        Some(format!("substring(s.{KEPT}, {}, 1)", nth + 1))
    }

    /// Whether a staged row gives this column. `None` if they all do.
    pub fn gives(self, index: usize) -> Option<String> {
        Some(format!("{} = '{}'", self.mark(index)?, Kept::GIVEN))
    }

    /// What an UPDATE sets a column to. `target` is what it calls the table.
    pub fn merged(self, index: usize, target: &str) -> String {
        self.given_or(index, format!("{target}.{}", self.name(index)))
    }

    /// What an INSERT gives a column.
    pub fn inserted(self, index: usize) -> String {
        let column = self.column(index);
        let default = match (&column.sequence, &column.default) {
            (Some(sequence), _) => format!("nextval({})", self.syntax.literal(sequence)),
            (None, Some(default)) if !column.is_numbered() => default.clone(),
            (None, _) => return self.staged(index),
        };
        // The catalog leaves out a default's implicit cast.
        let ty = self
            .blueprint
            .rules
            .table
            .engine
            .own_type(&column.ty.without_width());
        self.given_or(
            index,
            format!(
                "({default})::{}",
                if ty.is_text() { ty } else { column.ty.clone() }
            ),
        )
    }

    fn given_or(self, index: usize, otherwise: String) -> String {
        match self.gives(index) {
            Some(gives) => format!(
                "CASE WHEN {gives} THEN {} ELSE {otherwise} END",
                self.staged(index)
            ),
            None => self.staged(index),
        }
    }

    /// Whether the row of `target` is newer than the staged one. It is never NULL.
    pub fn is_newer(self, target: &str) -> Option<String> {
        let rules = &self.blueprint.rules;
        let applies = |index: &usize| {
            self.blueprint.write == Write::UpdateAndInsert && !rules.key.contains(index)
        };
        let index = rules.latest_by.filter(applies)?;
        let stored = format!("{target}.{}", self.name(index));
        Some(format!(
            "({stored} IS NOT NULL AND ({staged} IS NULL OR {stored} > {staged}))",
            staged = self.staged(index)
        ))
    }

    /// Counts the staged rows that have the key of a row `t` in the table, and of which `condition`
    /// holds.
    pub fn count_matched(self, condition: String) -> String {
        let stage = self.stage;
        let table = self.table();
        format!(
            "SELECT count(DISTINCT s.{PLACE}) FROM {stage} s\nJOIN {table} t ON {}\nWHERE \
             {condition}",
            self.any_same_key("t")
        )
    }

    fn superseded(self) -> String {
        format!("{}_superseded", self.stage)
    }
}

/// Before each key is left with one row, notes the others, which may give what that one leaves out.
/// `rank` numbers the rows of a key from the one that stays.
pub fn note_superseded(writer: Writer, rank: &str) -> Option<Task> {
    let table = writer.superseded();
    let stage = writer.stage;
    let key = writer.staged_list(&writer.blueprint.rules.key);
    let sql = format!(
        "CREATE TEMP TABLE {table} AS SELECT * FROM (
  SELECT s.*, max(CASE WHEN dunnage_rank = 1 THEN {PLACE} END) OVER (PARTITION BY {key}) AS dunnage_last
  FROM (SELECT s.*, {rank} AS dunnage_rank FROM {stage} s) s) ranked
WHERE dunnage_rank > 1"
    );
    (!writer.blueprint.partial.is_empty())
        .then(|| task("Note the earlier rows of each key", Action::Run, sql))
}

/// What comes before a merge's writes, with the lock held.
pub fn preparations(writer: Writer) -> Vec<Task> {
    let mut tasks: Vec<Task> = writer
        .blueprint
        .partial
        .iter()
        .enumerate()
        .filter_map(|(nth, &index)| complete(writer, nth, index))
        .collect();
    tasks.extend(new_rows_are_whole(writer));
    tasks.extend(writer.is_newer("t").map(|newer| {
        task(
            "Count the rows that are older than the table's",
            Action::LoadCounters(RowOutcome::Older),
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
    let stored = writer.is_newer("t").zip(writer.blueprint.rules.latest_by);
    let (join, is_current) = stored
        .map(|(newer, latest_by)| {
            let join = format!(
                " LEFT JOIN {} t ON {} AND {newer}",
                writer.table(),
                writer.any_same_key("t")
            );
            (join, format!(" AND t.{} IS NULL", writer.name(latest_by)))
        })
        .unwrap_or_default();
    let given = Kept::GIVEN;
    let position = nth + 1;
    let sql = format!(
        "UPDATE {stage} SET {name} = dunnage_value,
  {KEPT} = substring({KEPT}, 1, {nth}) || '{given}' || substring({KEPT}, {position} + 1)
FROM (SELECT s.dunnage_last, s.{name} AS dunnage_value,
    row_number() OVER (PARTITION BY s.dunnage_last ORDER BY s.dunnage_rank) AS dunnage_turn
  FROM {superseded} s{join} WHERE {}{is_current}) earlier
WHERE dunnage_turn = 1 AND dunnage_last = {PLACE} AND substring({KEPT}, {position}, 1) <> '{given}'",
        writer.gives(index)?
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

fn new_rows_are_whole(writer: Writer) -> Vec<Task> {
    let rules = &writer.blueprint.rules;
    let lacks = |&index: &usize| match writer.mark(index)? {
        mark if rules.needs_value(index) => Some(format!("{mark} <> '{}'", Kept::GIVEN)),
        mark => (rules.bad_records != BadRecords::Null)
            .then(|| format!("{mark} = '{}'", Kept::Unavailable.mark())),
    };
    let lacking: Vec<String> = writer.blueprint.partial.iter().filter_map(lacks).collect();
    let check = |&key| {
        let conditions = [
            format!("({})", lacking.join(" OR ")),
            format!("NOT {}", writer.exists(key)),
        ];
        task(
            "No new row lacks a value that it needs",
            Action::Check {
                expect: 0,
                code: "partial-row",
            },
            format!(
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
