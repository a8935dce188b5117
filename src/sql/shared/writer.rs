//! The pieces of SQL that several of a load's steps share.

use crate::model::load::mode::{Delete, Partition};
use crate::model::load::plan::{Action, LogicalPlan, Side, Step, StepName, Task};
use crate::model::schema::table::Column;
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Ident, Joined, SafeSql, list, quoted_table};
use crate::sql::{Fragment, Syntax};
use std::collections::{BTreeMap, BTreeSet};

/// The stage's own two columns: a number for each row, and which group of files it came from.
pub const POSITION_COLUMN: &str = "dunnage_place";
pub const GROUP: &str = "dunnage_group";
/// Where a merge has partial columns, the stage's third: a mark for each, which says whether the
/// row gives it. The marks of a change follow those.
pub const KEPT: &str = "dunnage_kept";

pub fn task(purpose: impl Into<String>, action: Action, sql: impl Into<Fragment>) -> Task {
    Task {
        purpose: purpose.into(),
        sql: sql.into().into(),
        action,
    }
}

/// The steps of the staged route, from their tasks. A restore has nothing to trim, and a diff
/// nothing to publish.
pub fn staged_steps(writer: Writer, tasks: [Vec<Task>; 4]) -> Vec<Step> {
    let names = [
        StepName::Stage,
        StepName::Trim,
        StepName::Verify,
        StepName::Publish,
    ];
    let steps = names
        .into_iter()
        .zip(tasks)
        .map(|(name, tasks)| Step { name, tasks });
    steps
        .filter(|step| writer.plan.rules.kind.has(step.name))
        .collect()
}

/// A WHERE clause of all these conditions, or nothing if there are none.
pub fn where_all(conditions: impl IntoIterator<Item = Fragment>) -> Fragment {
    let conditions: Vec<Fragment> = conditions.into_iter().collect();
    if conditions.is_empty() {
        Fragment::default()
    } else {
        sql!("\nWHERE {}", conditions.joined("\n  AND "))
    }
}

/// The staged rows that can be matched to the table's in one way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyMatch {
    All,
    WithoutNulls,
    WithNulls,
}

/// Writes SQL for one logical plan. The stage is always `s`.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub plan: &'a LogicalPlan,
    pub syntax: &'a dyn Syntax,
    pub stage: &'a Fragment,
}

impl<'a> Writer<'a> {
    pub fn column(self, index: usize) -> &'a Column {
        self.plan.rules.column(index)
    }

    pub fn table(self) -> Fragment {
        quoted_table(self.plan.rules.table.name())
    }

    /// The table as an UPDATE names it, and what its conditions then call it. Redshift has not
    /// always taken an alias there, so the table goes by its own name wherever it can.
    pub fn updated_table(self) -> (Fragment, Fragment) {
        let table = self.table();
        // These are what such statements call their other side.
        if ["s", "k", "u"].contains(&self.plan.rules.table.name().name.as_str()) {
            (sql!("{table} t", table), "t".into())
        } else {
            (table.clone(), table)
        }
    }

    pub fn name(self, index: usize) -> Fragment {
        Ident::new(&self.column(index).name).into()
    }

    pub fn names(self, columns: &[usize]) -> Fragment {
        list(columns.iter().map(|&index| self.name(index)))
    }

    pub fn staged(self, index: usize) -> Fragment {
        self.syntax
            .staged(sql!("s.{}", self.name(index)), &self.column(index).ty)
    }

    pub fn staged_list(self, columns: &[usize]) -> Fragment {
        list(columns.iter().map(|&index| self.staged(index)))
    }

    pub fn in_group(self, group: usize) -> Option<Fragment> {
        (self.plan.groups.len() > 1).then(|| sql!("s.{GROUP} = {group}", GROUP, group))
    }

    /// Whether a staged row is from a file that has this column. `None` if they all are.
    pub fn supplies(self, index: usize) -> Option<Fragment> {
        let groups = &self.plan.groups;
        let supplying: Vec<usize> = (0..groups.len())
            .filter(|&group| groups[group].contains(&index))
            .collect();
        (supplying.len() < groups.len()).then(|| sql!("{GROUP} IN ({})", list(&supplying), GROUP))
    }

    /// What follows the stage's other columns in a list of them.
    pub fn and_marks(self, text: impl SafeSql) -> Fragment {
        if self.plan.marks_width() == 0 {
            Fragment::default()
        } else {
            sql!(", {text}", text)
        }
    }

    /// Likewise, in the stage's definition.
    pub fn and_marks_column(self) -> Fragment {
        self.and_marks(sql!("{KEPT} varchar({})", self.plan.marks_width(), KEPT))
    }

    /// NULL equals NULL in a key, but the null-safe forms are slower, so rows with NULLs are joined
    /// apart.
    pub fn key_matches(self) -> &'static [KeyMatch] {
        if self.plan.keys_have_nulls() {
            &[KeyMatch::WithoutNulls, KeyMatch::WithNulls]
        } else {
            &[KeyMatch::All]
        }
    }

    /// The key as one text, for a person to look up.
    pub fn spelled_key(self, value: impl Fn(usize) -> Fragment) -> Fragment {
        self.each_key(" || ', ' || ", |index| {
            sql!(
                "coalesce({}, 'NULL')",
                self.syntax.as_text(&value(index), &self.column(index).ty)
            )
        })
    }

    fn each_key(self, joiner: &'static str, part: impl Fn(usize) -> Fragment) -> Fragment {
        self.plan
            .rules
            .key
            .iter()
            .map(|&index| part(index))
            .joined(joiner)
    }

    pub fn has_null(self, side: impl SafeSql) -> Fragment {
        sql!(
            "({})",
            self.each_key(" OR ", |index| sql!(
                "{side}.{} IS NULL",
                self.name(index),
                side
            ))
        )
    }

    /// The conditions that pick this group's staged rows for this way of matching.
    pub fn staged_rows(self, group: Option<usize>, key: KeyMatch) -> Vec<Fragment> {
        let by_key = match key {
            KeyMatch::All => None,
            KeyMatch::WithoutNulls => Some(sql!("NOT {}", self.has_null("s"))),
            KeyMatch::WithNulls => Some(self.has_null("s")),
        };
        group
            .and_then(|group| self.in_group(group))
            .into_iter()
            .chain(by_key)
            .collect()
    }

    /// `target` is what the statement calls the table.
    pub fn same_key(self, target: impl SafeSql, key: KeyMatch) -> Fragment {
        if key == KeyMatch::WithNulls {
            return sql!(
                "{} AND {}",
                self.has_null(&target),
                self.any_same_key(target)
            );
        }
        self.each_key(" AND ", |index| {
            sql!(
                "{target}.{} = {}",
                self.name(index),
                self.staged(index),
                target
            )
        })
    }

    /// One condition for rows with and without NULLs.
    pub fn any_same_key(self, target: impl SafeSql) -> Fragment {
        if !self.plan.keys_have_nulls() {
            return self.same_key(target, KeyMatch::All);
        }
        self.each_key(" AND ", |index| {
            let name = self.name(index);
            self.syntax.null_safe_equals(
                &sql!("{target}.{name}", target, name),
                &sql!("s.{name}", name),
                &self.column(index).ty,
            )
        })
    }

    /// Counts the staged values of `key` that several of the table's rows have. They are counted by
    /// the stage's values, of which Redshift's planner, which trusts the table's keys, assumes
    /// nothing.
    pub fn count_repeated_in_table(self, key: &[usize], same_key: &Fragment) -> Fragment {
        let values = self.staged_list(key);
        let stage = self.stage;
        let table = self.table();
        sql!(
            "SELECT count(*) FROM (SELECT 1 AS one FROM (SELECT DISTINCT {values} FROM {stage} \
             s) s\nJOIN {table} t ON {same_key} GROUP BY {values} HAVING count(*) > 1) repeated",
            values,
            stage,
            table,
            same_key
        )
    }

    pub fn exists(self, key: KeyMatch) -> Fragment {
        let table = self.table();
        let stage = self.stage;
        let same = self.same_key("t", key);
        if key != KeyMatch::WithNulls {
            return sql!("EXISTS (SELECT 1 FROM {table} t WHERE {same})", table, same);
        }
        // Redshift refuses some correlated subqueries, so the intricate part is an ordinary join.
        sql!(
            "EXISTS (SELECT 1 FROM (SELECT s.{POSITION_COLUMN} AS found FROM {stage} s \
             JOIN {table} t ON \
             {same}) m WHERE m.found = s.{POSITION_COLUMN})",
            POSITION_COLUMN,
            stage,
            table,
            same
        )
    }

    /// Counts staged rows whose key the table has.
    pub fn count_present(self, key: KeyMatch, group: Option<usize>) -> Fragment {
        sql!(
            "SELECT count(*) FROM {} s{}",
            self.stage,
            where_all(
                self.staged_rows(group, key)
                    .into_iter()
                    .chain([self.exists(key)])
            )
        )
    }

    /// The table's unique keys that the files supply; if `key_suffices`, less those that the load's
    /// own key keeps unique.
    pub fn other_unique_keys(self, key_suffices: bool) -> Vec<Vec<usize>> {
        let rules = &self.plan.rules;
        let supplied = self.plan.columns();
        let keys = rules.table.keys.iter().filter_map(|key| {
            key.columns
                .iter()
                .map(|name| {
                    rules
                        .table
                        .position(name)
                        .filter(|index| supplied.contains(index))
                })
                .collect::<Option<Vec<usize>>>()
        });
        keys.filter(|columns| {
            !key_suffices
                || rules.key.is_empty()
                || !rules.key.iter().all(|index| columns.contains(index))
        })
        .collect()
    }

    /// Lets the server hash a large join or grouping in memory.
    pub fn with_memory(self, statement: Fragment) -> Fragment {
        match self.syntax.hashing() {
            Some(setting) => sql!("{setting};\n{statement}", setting, statement),
            None => statement,
        }
    }

    /// A name for another temporary table of this load.
    pub fn temporary(self, name: &'static str) -> Fragment {
        sql!("{}_{name}", self.stage, name)
    }

    /// Of these columns of `row`.
    pub fn fingerprint(
        self,
        row: impl SafeSql,
        columns: impl IntoIterator<Item = usize>,
    ) -> Fragment {
        let value = |index: usize| {
            (
                sql!("{row}.{}", self.name(index), row),
                &self.column(index).ty,
            )
        };
        self.syntax
            .fingerprint(&columns.into_iter().map(value).collect::<Vec<_>>())
    }

    /// Conditions under which two of the table's rows, or copies of them, have the same key.
    pub fn same_stored_key(self, left: impl SafeSql, right: impl SafeSql) -> Vec<Fragment> {
        let same = |&index: &usize| {
            let name = self.name(index);
            let Column { nullable, ty, .. } = self.column(index);
            self.equals(
                &sql!("{left}.{name}", left, name),
                &sql!("{right}.{name}", right, name),
                ty,
                *nullable,
            )
        };
        self.plan.rules.key.iter().map(same).collect()
    }

    /// Plain equality, which can use the table's indexes, unless a value `may_be_null`.
    pub fn equals(
        self,
        left: &Fragment,
        right: &Fragment,
        ty: &ColumnType,
        may_be_null: bool,
    ) -> Fragment {
        if may_be_null {
            self.syntax.null_safe_equals(left, right, ty)
        } else {
            sql!("{left} = {right}", left, right)
        }
    }

    /// The start of an INSERT of these columns, whose values stand even where the table has a
    /// sequence for them.
    pub fn insert_into(self, columns: &[usize]) -> Fragment {
        let explicit_ids = columns
            .iter()
            .any(|&index| self.column(index).sequence.is_some());
        sql!(
            "INSERT INTO {} ({}){}",
            self.table(),
            self.names(columns),
            if explicit_ids {
                " OVERRIDING SYSTEM VALUE"
            } else {
                ""
            }
        )
    }

    fn partition_column(self, name: &str, side: Side) -> Fragment {
        match (side, self.plan.rules.table.position(name)) {
            (Side::Stage, Some(index)) => self.staged(index),
            _ => Ident::new(name).into(),
        }
    }

    pub fn in_partition(self, partition: &Partition, side: Side) -> Fragment {
        let terms = partition.iter().map(|(name, value)| {
            let column = self.partition_column(name, side);
            value.as_ref().map_or_else(
                || sql!("{column} IS NULL", column),
                |value| sql!("{column} = {}", self.syntax.literal(value), column),
            )
        });
        sql!("({})", terms.joined(" AND "))
    }

    /// The predicate of the rows being replaced, unless that is all of them.
    pub fn in_scope(self, side: Side) -> Option<Fragment> {
        let Delete::Partitions(partitions) = &self.plan.delete else {
            return None;
        };
        // A server tries each row against every term of an OR, and looks it up in an IN. So the
        // column with the most values is listed.
        let values_of = |nth: &usize| {
            partitions
                .iter()
                .map(|partition| &partition[*nth].1)
                .collect::<BTreeSet<_>>()
                .len()
        };
        let listed = (0..partitions.first()?.len()).max_by_key(values_of)?;
        let mut alike: BTreeMap<(Partition, bool), Vec<&Partition>> = BTreeMap::new();
        for partition in partitions {
            let mut others = partition.clone();
            let (_, value) = others.remove(listed);
            alike
                .entry((others, value.is_none()))
                .or_default()
                .push(partition);
        }
        let term = |((others, _), partitions): ((Partition, bool), Vec<&Partition>)| {
            if let [only] = partitions[..] {
                return self.in_partition(only, side);
            }
            let values = partitions
                .iter()
                .filter_map(|partition| partition[listed].1.as_ref());
            let among = sql!(
                "{} IN ({})",
                self.partition_column(&partitions[0][listed].0, side),
                list(values.map(|value| self.syntax.literal(value)))
            );
            let others = (!others.is_empty()).then(|| self.in_partition(&others, side));
            sql!("({})", others.into_iter().chain([among]).joined(" AND "))
        };
        Some(alike.into_iter().map(term).joined("\n   OR "))
    }

    pub fn count_in_scope(self, side: Side) -> Fragment {
        let from = if side == Side::Stage {
            sql!("{} s", self.stage)
        } else {
            self.table()
        };
        let Delete::Partitions(partitions) = &self.plan.delete else {
            return sql!(
                "SELECT 0 AS scope_index, count(*) AS row_count FROM {from}",
                from
            );
        };
        let cases = partitions.iter().enumerate().map(|(index, partition)| {
            sql!(
                "\n  WHEN {} THEN {index}",
                self.in_partition(partition, side),
                index
            )
        });
        let keys = list(
            partitions
                .iter()
                .take(1)
                .flatten()
                .map(|(name, _)| Ident::new(name)),
        );
        // The rows are counted first, so that only one of each partition goes through the cases.
        sql!(
            "SELECT CASE{} END AS scope_index, sum(dunnage_rows)::bigint AS row_count
FROM (SELECT {keys}, count(*) AS dunnage_rows FROM {from}{}\nGROUP BY {keys}) s\nGROUP BY 1",
            cases.collect::<Fragment>(),
            where_all(self.in_scope(side)),
            from,
            keys
        )
    }
}
