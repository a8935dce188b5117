//! Comparing rows without a key, where all that can differ is how many copies each side has.

use super::{Comparer, KIND, MARKS};
use crate::model::load::compare::Scope;
use crate::model::load::plan::Task;
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};
use crate::sql::shared::compare::{comparable, exact};
use crate::sql::shared::writer::{POSITION_COLUMN, where_all};

impl Comparer<'_> {
    pub(super) fn by_values(self) -> Vec<Task> {
        let writer = self.writer;
        let plan = writer.plan;
        let tally = writer.temporary("tally");
        let staged = |index: usize| (writer.staged(index), plan.with_nulls.contains(&index));
        let stored = |index: usize| sql!("t.{}", writer.name(index));
        let is_tallied = |value: &dyn Fn(usize) -> (Fragment, bool)| {
            let same = |index: usize| {
                let (value, may_be_null) = value(index);
                let (value, ty) = exact(writer, index, value);
                writer.equals(&value, &sql!("y.dunnage_{index}", index), &ty, may_be_null)
            };
            plan.identity().into_iter().map(same).joined("\n    AND ")
        };
        let missing =
            sql!(
            "SELECT {POSITION_COLUMN}, 'missing'::varchar(8) AS {KIND}, ''::varchar(1) AS {MARKS} \
             FROM (
  SELECT s.{POSITION_COLUMN}, y.dunnage_held,
    row_number() OVER (PARTITION BY y.dunnage_row ORDER BY s.{POSITION_COLUMN}) AS dunnage_rank
  FROM {} s JOIN {tally} y ON {}
  WHERE y.dunnage_staged > y.dunnage_held) d
WHERE dunnage_rank > dunnage_held",
            writer.stage, is_tallied(&staged), tally, POSITION_COLUMN, KIND, MARKS
        );
        let extra = |is_tallied: Fragment, only: Option<Fragment>| {
            sql!(
                "SELECT *, 'extra'::varchar(8) AS {KIND} FROM (
  SELECT t.*, y.dunnage_staged,
    row_number() OVER (PARTITION BY y.dunnage_row ORDER BY {}) AS dunnage_rank
  FROM {} t JOIN {tally} y ON {is_tallied}{}) d
WHERE dunnage_rank > dunnage_staged",
                self.preference(),
                self.stored(),
                where_all(only.into_iter().chain([sql!(
                    "t.dunnage_in_scope AND y.dunnage_scoped > y.dunnage_staged"
                )])),
                is_tallied,
                tally,
                KIND
            )
        };
        // Comparing NULLs is slow, and most rows have them only where the files do.
        let has_nulls =
            |index: usize| plan.with_nulls.contains(&index) && writer.column(index).nullable;
        let seldom_null: Vec<Fragment> = plan
            .identity()
            .into_iter()
            .filter(|&index| writer.column(index).nullable && !has_nulls(index))
            .map(|index| sql!("{} IS NULL", stored(index)))
            .collect();
        let mut extras = vec![extra(
            is_tallied(&|index| (stored(index), has_nulls(index))),
            None,
        )];
        if !seldom_null.is_empty() {
            extras.push(extra(
                is_tallied(&|index| (stored(index), writer.column(index).nullable)),
                Some(sql!("({})", seldom_null.joined(" OR "))),
            ));
        }
        [
            self.create(
                "Find the rows that one side has more often",
                tally.clone(),
                self.tally(),
            ),
            self.create(
                "Find the staged rows that are missing",
                self.differences(),
                missing,
            ),
            self.create(
                "Find the table's rows that are too many",
                self.surplus(),
                extras.joined("\nUNION ALL\n"),
            ),
        ]
        .concat()
    }

    /// A staged row may lie outside the scope, as one does that came late. It is not missing then.
    fn tally(self) -> Fragment {
        let writer = self.writer;
        let plan = writer.plan;
        let identity = plan.identity();
        let stored = |index: usize| sql!("t.{}", writer.name(index));
        let values = |value: &dyn Fn(usize) -> Fragment| {
            list(identity.iter().map(|&index| {
                sql!(
                    "{} AS dunnage_{index}",
                    exact(writer, index, value(index)).0,
                    index
                )
            }))
        };
        let of_table = |scoped: u32, conditions: Vec<Fragment>| {
            sql!(
                "SELECT {}, 0, 1, {scoped}\n  FROM {} t{}",
                values(&stored),
                self.stored(),
                where_all(conditions),
                scoped
            )
        };
        let mut sides = vec![sql!(
            "SELECT {},\n    1 AS dunnage_staged, 0 AS dunnage_held, 0 AS dunnage_scoped FROM {} s",
            values(&|index| writer.staged(index)),
            writer.stage
        )];
        if self.comparing.scope != Scope::NamedRows {
            sides.push(of_table(1, vec!["t.dunnage_in_scope".into()]));
        }
        let is_all_in_scope = match self.comparing.scope {
            Scope::Table => true,
            Scope::Partitions(_) => !plan.has_strays,
            Scope::Period(..) | Scope::NamedRows => false,
        };
        if !is_all_in_scope {
            let known = identity
                .iter()
                .filter(|index| !plan.with_nulls.contains(index));
            let same = |&index: &usize| {
                sql!(
                    "{} = {}",
                    comparable(writer, index, stored(index)).0,
                    comparable(writer, index, writer.staged(index)).0
                )
            };
            let same: Vec<Fragment> = known.map(same).collect();
            let may_be_staged = (!same.is_empty()).then(|| {
                sql!(
                    "EXISTS (SELECT 1 FROM {} s WHERE {})",
                    writer.stage,
                    same.joined(" AND ")
                )
            });
            let outside = sql!("NOT coalesce(t.dunnage_in_scope, false)");
            sides.push(of_table(
                0,
                [outside].into_iter().chain(may_be_staged).collect(),
            ));
        }
        sql!(
            "SELECT {names}, row_number() OVER () AS dunnage_row, sum(dunnage_staged) AS \
             dunnage_staged,
  sum(dunnage_held) AS dunnage_held, sum(dunnage_scoped) AS dunnage_scoped
FROM (
  {sides}) d
GROUP BY {names}
HAVING sum(dunnage_staged) > sum(dunnage_held) OR sum(dunnage_scoped) > sum(dunnage_staged)",
            names = list(identity.iter().map(|index| sql!("dunnage_{index}", index))),
            sides = sides.joined("\n  UNION ALL "),
        )
    }
}
