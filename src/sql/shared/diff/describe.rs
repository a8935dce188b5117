//! Saying where the differences are, and what some of them look like.

use super::{Comparer, KIND, MARKS};
use crate::model::load::compare::MAX_COLUMNS_SHOWN;
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::{Action, Detail, Task};
use crate::model::source::object::RowPosition;
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};
use crate::sql::shared::writer::{POSITION_COLUMN, task};

/// For each kind of difference.
const EXAMPLES: usize = 3;
/// Characters shown of each value.
const WIDTH: usize = 500;

impl Comparer<'_> {
    pub(super) fn describe(self) -> Vec<Task> {
        let plan = self.writer.plan;
        let differences = self.differences();
        let by_file = sql!(
            "SELECT {KIND} AS kind, {POSITION_COLUMN} / {} AS part, count(*) AS row_count\nFROM \
             {differences} GROUP BY 1, 2 ORDER BY 2",
            RowPosition { object: 1, row: 0 }.packed(),
            differences,
            KIND,
            POSITION_COLUMN
        );
        let by_column = sql!(
            "SELECT {MARKS} AS marks, count(*) AS row_count FROM {differences}\nWHERE {KIND} = \
             'changed' GROUP BY 1",
            differences,
            MARKS,
            KIND
        );
        let mut tasks = vec![
            task(
                "Count them by file",
                Action::Describe(Detail::ByFile),
                by_file,
            ),
            task(
                "Count them by column",
                Action::Describe(Detail::ByColumn),
                by_column,
            ),
        ];
        tasks.extend(self.extra_by_partition().map(|query| {
            task(
                "Count the extra rows by partition",
                Action::Describe(Detail::ExtraByPartition),
                query,
            )
        }));
        // What an unattended repair prints goes into a log.
        if plan.stepwise || plan.rules.kind == LoadKind::Diff {
            tasks.extend([
                task(
                    "Read some rows that differ",
                    Action::Describe(Detail::Examples),
                    self.staged_examples(),
                ),
                task(
                    "Read some extra rows",
                    Action::Describe(Detail::Examples),
                    self.stored_examples(),
                ),
            ]);
        }
        tasks
    }

    fn extra_by_partition(self) -> Option<Fragment> {
        let writer = self.writer;
        let columns = &self.comparing.partition_columns;
        let pair = |&index: &usize| {
            let column = writer.column(index);
            sql!(
                "{} || coalesce({}, 'NULL')",
                writer.syntax.literal(&format!("{}=", column.name)),
                writer.syntax.as_text(&writer.name(index), &column.ty)
            )
        };
        (!columns.is_empty()).then(|| {
            sql!(
                "SELECT {KIND} AS kind, {} AS part, count(*) AS row_count\nFROM {} GROUP BY 1, 2",
                columns.iter().map(pair).joined(" || '/' || "),
                self.surplus(),
                KIND
            )
        })
    }

    /// The files' columns of `row`, under names that begin with `alias`.
    fn shown(self, row: &'static str, alias: &'static str) -> Fragment {
        let writer = self.writer;
        list(
            writer
                .plan
                .columns()
                .into_iter()
                .take(MAX_COLUMNS_SHOWN)
                .map(|index| {
                    let text = writer.syntax.as_text(
                        &sql!("{row}.{}", writer.name(index), row),
                        &writer.column(index).ty,
                    );
                    sql!(
                        "left({text}, {WIDTH}) AS {alias}_{index}",
                        text,
                        WIDTH,
                        alias,
                        index
                    )
                }),
        )
    }

    fn staged_examples(self) -> Fragment {
        let writer = self.writer;
        let first = |kind: &'static str| {
            sql!(
                "SELECT * FROM (SELECT * FROM {} WHERE {KIND} = '{kind}' ORDER BY \
                 {POSITION_COLUMN} LIMIT {EXAMPLES}) d",
                self.differences(),
                KIND,
                kind,
                POSITION_COLUMN,
                EXAMPLES
            )
        };
        let (stored_values, rank, join) = match writer.plan.rules.key.is_empty() {
            true => (Fragment::default(), sql!("1"), Fragment::default()),
            false => (
                sql!(", {}", self.shown("t", "in_table")),
                sql!(
                    "row_number() OVER (PARTITION BY d.{POSITION_COLUMN} ORDER BY {})",
                    self.preference(),
                    POSITION_COLUMN
                ),
                sql!(
                    "\n  LEFT JOIN {} t ON {}",
                    self.stored(),
                    writer.any_same_key("t")
                ),
            ),
        };
        sql!(
            "SELECT * FROM (
  SELECT d.{KIND} AS kind, d.{POSITION_COLUMN} AS row_position, d.{MARKS} AS marks,
    {}{stored_values},
    {rank} AS dunnage_rank
  FROM ({}) d
  JOIN {} s ON s.{POSITION_COLUMN} = d.{POSITION_COLUMN}{join}) examples
WHERE dunnage_rank = 1 ORDER BY 1, 2",
            self.shown("s", "in_file"),
            ["changed", "missing", "newer"]
                .map(first)
                .joined("\n    UNION ALL "),
            writer.stage,
            stored_values,
            rank,
            join,
            KIND,
            POSITION_COLUMN,
            MARKS
        )
    }

    fn stored_examples(self) -> Fragment {
        let key = &self.writer.plan.rules.key;
        let order = if key.is_empty() {
            sql!("{KIND}", KIND)
        } else {
            self.writer.names(key)
        };
        sql!(
            "SELECT {KIND} AS kind, NULL AS row_position, '' AS marks, {} FROM (
  SELECT *, row_number() OVER (PARTITION BY {KIND} ORDER BY {order}) AS dunnage_turn FROM {}) t
WHERE dunnage_turn <= {EXAMPLES} ORDER BY 1, dunnage_turn",
            self.shown("t", "in_table"),
            self.surplus(),
            order,
            KIND,
            EXAMPLES
        )
    }
}
