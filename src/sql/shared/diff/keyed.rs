//! Comparing rows that a key tells apart.

use super::{Comparer, KIND, MARKS};
use crate::model::load::compare::Scope;
use crate::model::load::plan::Task;
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};
use crate::sql::shared::compare::differs;
use crate::sql::shared::writer::POSITION_COLUMN;

impl Comparer<'_> {
    pub(super) fn by_key(self) -> Vec<Task> {
        let odd = self.writer.temporary("odd_keys");
        [
            self.create(
                "Pair the staged rows with the table's",
                self.writer.temporary("pairs"),
                self.pairs(),
            ),
            self.create(
                "Find the staged rows that are missing or changed",
                self.differences(),
                self.missing_or_changed(),
            ),
            self.create(
                "Find the keys that the table has too often",
                odd.clone(),
                self.odd_keys(),
            ),
            self.create(
                "Find their rows that are too many",
                self.surplus(),
                self.extra_or_repeated(&odd),
            ),
        ]
        .concat()
    }

    fn any_differs(self) -> Fragment {
        let plan = self.writer.plan;
        let values = plan
            .columns()
            .into_iter()
            .filter(|index| !plan.rules.key.contains(index));
        let each: Vec<Fragment> = values.map(|index| differs(self.writer, index)).collect();
        if each.is_empty() {
            "false".into()
        } else {
            sql!("({})", each.joined("\n      OR "))
        }
    }

    /// Of several rows with one key, puts first the one that stays: the newest, one that needs no
    /// change, the fullest, the first to be numbered.
    pub(super) fn preference(self) -> Fragment {
        let writer = self.writer;
        let rules = &writer.plan.rules;
        let stored = |index: usize| sql!("t.{}", writer.name(index));
        let supplied = writer.plan.columns();
        let own = || (0..rules.columns.len()).filter(|index| !supplied.contains(index));
        let latest = rules
            .latest_by
            .map(|index| sql!("{} DESC NULLS LAST", stored(index)));
        let fitting = sql!(
            "CASE WHEN {} THEN 2 ELSE 0 END + CASE WHEN t.dunnage_in_scope THEN 0 ELSE 1 END",
            self.any_differs()
        );
        let fitting = (!rules.key.is_empty()).then_some(fitting);
        let nulls = own().filter(|&index| writer.column(index).nullable);
        let nulls =
            nulls.map(|index| sql!("CASE WHEN {} IS NULL THEN 1 ELSE 0 END", stored(index)));
        let numbers = own()
            .filter(|&index| writer.column(index).is_numbered())
            .map(stored);
        list(
            latest
                .into_iter()
                .chain(fitting)
                .chain(nulls)
                .chain(numbers)
                .chain([sql!("t.dunnage_stored")]),
        )
    }

    /// The one pass over all of both sides. It lists the staged rows that need a closer look, and
    /// counts the pairs, from which [`Self::odd_keys`] can tell whether there is anything to find.
    fn pairs(self) -> Fragment {
        let writer = self.writer;
        sql!(
            "SELECT CASE WHEN t.dunnage_stored IS NULL OR {} THEN s.{POSITION_COLUMN} END AS \
             dunnage_suspect,
  count(*) AS dunnage_pairs, count(CASE WHEN t.dunnage_in_scope THEN 1 END) AS dunnage_scoped
FROM {} s LEFT JOIN {} t ON {}
GROUP BY 1",
            self.any_differs(),
            writer.stage,
            self.stored(),
            writer.any_same_key("t"),
            POSITION_COLUMN
        )
    }

    /// A staged row is sound if any of the table's rows with its key has its values.
    ///
    /// The marks are among what is sorted by so that they are worked out first. A wide table's
    /// columns, twice over, would not fit into the sort.
    fn missing_or_changed(self) -> Fragment {
        let writer = self.writer;
        let mark = |index: usize| match writer.plan.rules.key.contains(&index) {
            true => "'.'".into(),
            false => sql!("CASE WHEN {} THEN 'x' ELSE '.' END", differs(writer, index)),
        };
        let newer = writer
            .is_newer("t")
            .map(|newer| sql!(" WHEN {newer} THEN 'newer'", newer));
        sql!(
            "SELECT {POSITION_COLUMN}, {KIND}, {MARKS} FROM (
SELECT *, min(dunnage_differs) OVER (PARTITION BY {POSITION_COLUMN}) AS dunnage_unsound FROM (
  SELECT s.{POSITION_COLUMN},
    CASE WHEN t.dunnage_stored IS NULL THEN 'missing'{newer} ELSE 'changed' END::varchar(8) AS \
             {KIND},
    {marks} AS {MARKS},
    {differs} AS dunnage_differs,
    row_number() OVER (PARTITION BY s.{POSITION_COLUMN} ORDER BY {preference},
      {differs}, {marks}) AS dunnage_rank
  FROM {stage} s JOIN {pairs} p ON p.dunnage_suspect = s.{POSITION_COLUMN}
  LEFT JOIN {stored} t ON {same_key}) d) d
WHERE dunnage_rank = 1 AND dunnage_unsound = 1",
            pairs = writer.temporary("pairs"),
            newer = newer.unwrap_or_default(),
            marks = writer
                .plan
                .columns()
                .into_iter()
                .map(mark)
                .joined("\n      || "),
            preference = self.preference(),
            stage = writer.stage,
            stored = self.stored(),
            same_key = writer.any_same_key("t"),
            differs = sql!(
                "CASE WHEN t.dunnage_stored IS NULL OR {} THEN 1 ELSE 0 END",
                self.any_differs()
            ),
            POSITION_COLUMN,
            KIND,
            MARKS
        )
    }

    fn odd_keys(self) -> Fragment {
        let writer = self.writer;
        let stage = writer.stage;
        let stored = self.stored();
        let same_key = writer.any_same_key("t");
        let key = list(
            writer
                .plan
                .rules
                .key
                .iter()
                .map(|&index| sql!("t.{}", writer.name(index))),
        );
        // Redshift's planner takes a declared key for unique, so the stage's rows are counted.
        let repeated = sql!(
            "SELECT {key} FROM {stored} t JOIN {stage} s ON {same_key}
GROUP BY s.{POSITION_COLUMN}, {key} HAVING count(*) > 1",
            key,
            stored,
            stage,
            same_key,
            POSITION_COLUMN
        );
        let extra = sql!(
            "SELECT {key} FROM {stored} t LEFT JOIN {stage} s ON {same_key}
WHERE t.dunnage_in_scope AND s.{POSITION_COLUMN} IS NULL",
            key,
            stored,
            stage,
            same_key,
            POSITION_COLUMN
        );
        let unless_even = |query: Fragment, pairs: &'static str, rows: Fragment| {
            sql!(
                "SELECT * FROM ({query}) odd
WHERE (SELECT coalesce(sum({pairs}), 0) FROM {}) <> (SELECT count(*) FROM {rows})",
                writer.temporary("pairs"),
                query,
                pairs,
                rows
            )
        };
        let repeated = unless_even(repeated, "dunnage_pairs", stage.clone());
        if self.comparing.scope == Scope::NamedRows {
            return repeated;
        }
        let in_scope = sql!("{stored} t WHERE t.dunnage_in_scope", stored);
        sql!(
            "{repeated}\nUNION {}",
            unless_even(extra, "dunnage_scoped", in_scope),
            repeated
        )
    }

    /// No file says which row of an extra key is right, so there only identical rows are repeats.
    /// A row with other values is a repeat only within the scope, and never for a key with a NULL.
    /// As in [`Self::missing_or_changed`], what differs is sorted by so that a wide table fits.
    fn extra_or_repeated(self, odd_keys: &Fragment) -> Fragment {
        let writer = self.writer;
        let rules = &writer.plan.rules;
        let supplied = writer.plan.columns();
        let is_data = |index: &usize| {
            let column = writer.column(*index);
            supplied.contains(index)
                || !(column.default.is_some() || column.is_numbered() || column.generated)
        };
        sql!(
            "SELECT * FROM (
    SELECT t.*, CASE WHEN dunnage_rank = 1 THEN CASE WHEN dunnage_match IS NULL THEN 'extra' END
    WHEN dunnage_match IS NULL OR (t.dunnage_in_scope AND NOT {has_null}) OR dunnage_differs = 0
    THEN 'repeated' ELSE 'rival' END::varchar(8) AS {KIND}
  FROM (
    SELECT t.*, s.{POSITION_COLUMN} AS dunnage_match, {differs} AS dunnage_differs,
      row_number() OVER (PARTITION BY {key}, CASE WHEN s.{POSITION_COLUMN} IS NULL THEN {print} END
        ORDER BY {preference}, {differs}) AS dunnage_rank
    FROM {stored} t JOIN {odd_keys} o ON {is_odd}
    LEFT JOIN {stage} s ON {same_key}
    WHERE t.dunnage_in_scope OR s.{POSITION_COLUMN} IS NOT NULL) t) d
WHERE {KIND} IS NOT NULL",
            key = list(
                rules
                    .key
                    .iter()
                    .map(|&index| sql!("t.{}", writer.name(index)))
            ),
            print = writer.fingerprint("t", (0..rules.columns.len()).filter(is_data)),
            preference = self.preference(),
            has_null = writer.has_null("t"),
            differs = sql!("CASE WHEN {} THEN 1 ELSE 0 END", self.any_differs()),
            stored = self.stored(),
            is_odd = writer.same_stored_key("t", "o").joined(" AND "),
            stage = writer.stage,
            same_key = writer.any_same_key("t"),
            odd_keys,
            POSITION_COLUMN,
            KIND
        )
    }
}
