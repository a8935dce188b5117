//! Comparing the values of staged rows with those of the table's.

use super::writer::{POSITION_COLUMN, Writer, task};
use crate::model::load::mode::Mode;
use crate::model::load::plan::{Action, RepeatCheck, Task};
use crate::model::schema::types::ColumnType;
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};

/// A value in a form that has an equality, and the type of that form.
pub fn comparable(writer: Writer, index: usize, value: Fragment) -> (Fragment, ColumnType) {
    match &writer.column(index).ty {
        ty @ (ColumnType::Json
        | ColumnType::Super
        | ColumnType::Array(_)
        | ColumnType::Parsed(_)) => (writer.syntax.as_text(&value, ty), ColumnType::Varchar(None)),
        ty => (value, ty.clone()),
    }
}

fn stored(writer: Writer, index: usize) -> Fragment {
    comparable(writer, index, sql!("t.{}", writer.name(index))).0
}

/// As [`comparable`], and text equals only what is the same byte for byte.
pub fn exact(writer: Writer, index: usize, value: Fragment) -> (Fragment, ColumnType) {
    match comparable(writer, index, value) {
        (text, ty @ ColumnType::Varchar(_)) => (sql!("({})", writer.syntax.exact(&text)), ty),
        other => other,
    }
}

/// Whether the staged row gives this column another value than the row `t` has. It is never NULL.
pub fn differs(writer: Writer, index: usize) -> Fragment {
    let staged = writer.staged(index);
    let stored = sql!("t.{}", writer.name(index));
    let given = writer.gives(index).or(writer.supplies(index));
    sql!(
        "NOT coalesce({} = {}, {staged} IS NULL AND {stored} IS NULL){}",
        exact(writer, index, staged.clone()).0,
        exact(writer, index, stored.clone()).0,
        given
            .map(|given| sql!(" AND {given}", given))
            .unwrap_or_default(),
        staged,
        stored
    )
}

/// For an append with a key, which is about to skip them.
pub fn count_differing(writer: Writer) -> Option<Task> {
    let plan = writer.plan;
    let values = plan
        .columns()
        .into_iter()
        .filter(|index| !plan.rules.key.contains(index));
    let differences: Vec<Fragment> = values.map(|index| differs(writer, index)).collect();
    (plan.rules.is(Mode::Append) && !differences.is_empty()).then(|| {
        let query = writer.count_matched(differences.joined("\n   OR "));
        task(
            "Count the rows whose key is there already with other values",
            Action::CountDiffering,
            query,
        )
    })
}

/// Counts the staged rows that the table has too. A row that is staged twice and stored once counts
/// once.
pub fn count_repeats(writer: Writer, check: &RepeatCheck) -> Task {
    let staged = |index: usize| comparable(writer, index, writer.staged(index));
    let values = list(
        check
            .columns
            .iter()
            .map(|&index| sql!("{} AS dunnage_{index}", staged(index).0, index)),
    );
    let same = |&index: &usize| {
        let ours = sql!("s.dunnage_{index}", index);
        let theirs = stored(writer, index);
        writer.equals(
            &theirs,
            &ours,
            &staged(index).1,
            writer.plan.with_nulls.contains(&index),
        )
    };
    let sql = sql!(
        "SELECT coalesce(sum(least(dunnage_copies, dunnage_stored)), 0) FROM (
  SELECT s.dunnage_copies, count(*) AS dunnage_stored
  FROM (SELECT {values}, min({POSITION_COLUMN}) AS {POSITION_COLUMN}, count(*) AS dunnage_copies \
      FROM {} s GROUP BY {}) s
  JOIN {} t ON {}
  GROUP BY s.{POSITION_COLUMN}, s.dunnage_copies) repeated",
        writer.stage,
        list(1..=check.columns.len()),
        writer.table(),
        check.columns.iter().map(same).joined(" AND "),
        values,
        POSITION_COLUMN
    );
    task(
        "The rows are new, and not those of loaded files under other names",
        Action::CountRepeats,
        sql,
    )
}
