//! The statements of a diff and of a repair. Both fill two temporary tables: `differences`, with
//! the staged rows that the table lacks or has otherwise, and `surplus`, with the table's rows that
//! are too many. A repair then leaves only the former in the stage, and writes as a load does.

mod describe;
mod keyed;
mod keyless;

use super::removal::{self, PRINT};
use super::writer::{POSITION_COLUMN, Writer, task};
use super::{merge, scans};
use crate::model::load::compare::{Comparing, Scope};
use crate::model::load::plan::{Action, RowOutcome, Side, Task};
use crate::sql::Fragment;
use crate::sql::fragment::Joined;

/// In both tables, the word of a [`Difference`](crate::model::load::compare::Difference).
const KIND: &str = "dunnage_kind";
/// In `differences`, a mark for each column of the files: `x` if it differs.
const MARKS: &str = "dunnage_marks";

#[derive(Clone, Copy)]
struct Comparer<'a> {
    writer: Writer<'a>,
    comparing: &'a Comparing,
}

impl Comparer<'_> {
    fn differences(self) -> Fragment {
        self.writer.temporary("differences")
    }

    fn surplus(self) -> Fragment {
        self.writer.temporary("surplus")
    }

    /// The table's rows, with `dunnage_stored` to tell them from the NULLs of an outer join, and
    /// `dunnage_in_scope`.
    fn stored(self) -> Fragment {
        let writer = self.writer;
        let in_scope = match &self.comparing.scope {
            Scope::Table => "true".into(),
            Scope::NamedRows => "false".into(),
            Scope::Partitions(partitions) => {
                let each = partitions
                    .iter()
                    .map(|partition| writer.in_partition(partition, Side::Table));
                each.joined(" OR ")
            }
            Scope::Period(time, window) => {
                scans::during(&writer.plan.rules.table, Some(time), *window).joined(" AND ")
            }
        };
        sql!(
            "(SELECT *, 1 AS dunnage_stored, ({in_scope}) AS dunnage_in_scope FROM {})",
            writer.table(),
            in_scope
        )
    }

    /// A step may be tried again, and a repair compares a second time under its lock.
    fn create(self, purpose: &str, table: Fragment, query: Fragment) -> [Task; 3] {
        let create = sql!("CREATE TEMP TABLE {table} AS\n{query}", table, query);
        [
            task(
                "Clear any earlier result",
                Action::Run,
                sql!("DROP TABLE IF EXISTS {table}", table),
            ),
            task(purpose, Action::Run, self.writer.with_memory(create)),
            task(
                "Let the planner see how many they are",
                Action::Run,
                sql!("ANALYZE {table}", table),
            ),
        ]
    }

    fn compare(self) -> Vec<Task> {
        let mut tasks = merge::completions(self.writer);
        tasks.extend(if self.writer.plan.rules.key.is_empty() {
            self.by_values()
        } else {
            self.by_key()
        });
        let count = sql!(
            "SELECT {KIND} AS kind, '' AS part, count(*) AS row_count FROM (
  SELECT {KIND} FROM {} UNION ALL SELECT {KIND} FROM {}) d GROUP BY 1",
            self.differences(),
            self.surplus(),
            KIND
        );
        tasks.push(task("Count the differences", Action::Compare, count));
        tasks
    }
}

pub fn verify(writer: Writer, comparing: &Comparing) -> Vec<Task> {
    let comparer = Comparer { writer, comparing };
    [comparer.compare(), comparer.describe()].concat()
}

/// With the lock held, compares again and leaves in the stage what has to be written.
pub fn narrow(writer: Writer, comparing: &Comparing) -> Vec<Task> {
    let comparer = Comparer { writer, comparing };
    let delete = sql!(
        "DELETE FROM {stage} WHERE {POSITION_COLUMN} IN (
  SELECT s.{POSITION_COLUMN} FROM {stage} s
  LEFT JOIN {differences} d ON d.{POSITION_COLUMN} = s.{POSITION_COLUMN} AND d.{KIND} <> 'newer'
  WHERE d.{POSITION_COLUMN} IS NULL)",
        stage = writer.stage,
        differences = comparer.differences(),
        POSITION_COLUMN,
        KIND
    );
    let mut tasks = comparer.compare();
    tasks.push(task(
        "Leave out the rows that need no repair",
        Action::Count(RowOutcome::Sound),
        delete,
    ));
    tasks
}

/// What follows FROM for the rows that a repair deletes, which it calls `d`.
pub fn to_delete(writer: Writer, comparing: &Comparing) -> Fragment {
    let surplus = Comparer { writer, comparing }.surplus();
    match comparing.deletes_extra {
        true => sql!("{surplus} d", surplus),
        false => sql!("{surplus} d WHERE {KIND} = 'repeated'", surplus, KIND),
    }
}

pub fn delete_surplus(writer: Writer, comparing: &Comparing) -> Vec<Task> {
    let key = &writer.plan.rules.key;
    if key.is_empty() && !comparing.deletes_extra {
        return Vec::new();
    }
    let rows = to_delete(writer, comparing);
    let key: Fragment = key
        .iter()
        .map(|&index| sql!("{}, ", writer.name(index)))
        .collect();
    let unwanted = sql!(
        "SELECT {key}{PRINT}, count(*) AS dunnage_copies
FROM (SELECT {key}{} AS {PRINT} FROM {rows}) d GROUP BY {key}{PRINT}",
        removal::whole_row(writer, &"d".into()),
        key,
        rows,
        PRINT
    );
    let purpose = if comparing.deletes_extra {
        "Delete the extra rows"
    } else {
        "Delete the repeated rows"
    };
    let mut tasks = removal::tasks(writer, purpose, unwanted);
    let count = sql!("SELECT count(*) FROM {rows}", rows);
    tasks.insert(
        0,
        task(
            "No row has to be deleted",
            Action::Gate { tasks: tasks.len() },
            count,
        ),
    );
    tasks
}
