//! A load's steps, and the pieces of SQL that several of them share.

use super::quote::{self, list, literal};
use super::{Postgres, publish, stage, verify};
use crate::model::mode::{Delete, Partition};
use crate::model::names::TableName;
use crate::model::plan::{Action, Blueprint, Route, Side, Step, StepName, Task};
use crate::model::table::Column;
use crate::model::types::ColumnType;
use crate::sql::LoadSql;

/// Temporary, so that the server removes it however the session ends.
pub const STAGE: &str = "pg_temp.dunnage_stage";
/// The stage's own two columns: where a row came from, and which group of files that is.
pub const PLACE: &str = "dunnage_place";
pub const GROUP: &str = "dunnage_group";

const WIDEST_VARCHAR: u64 = 10_485_760;

impl LoadSql for Postgres {
    fn steps(&self, blueprint: &Blueprint) -> Vec<Step> {
        let writer = Writer(blueprint);
        let publish = Step { name: StepName::Publish, tasks: publish::tasks(writer) };
        match blueprint.route() {
            Route::Direct => vec![publish],
            Route::Staged => vec![
                Step { name: StepName::Stage, tasks: stage::fill(writer) },
                Step { name: StepName::Trim, tasks: stage::trim(writer) },
                Step { name: StepName::Verify, tasks: verify::tasks(writer) },
                publish,
            ],
        }
    }

    fn census(&self, blueprint: &Blueprint) -> String {
        Writer(blueprint).census(Side::Table)
    }

    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> String {
        let ty =
            ColumnType::Varchar(Some(longest * 2).filter(|&width| width <= WIDEST_VARCHAR).map(|width| width as u32));
        format!("ALTER TABLE {} ALTER COLUMN {} TYPE {ty};", quote::table(table), quote::name(&column.name))
    }

    fn add_column(&self, table: &TableName, column: &str, ty: &str) -> String {
        format!("ALTER TABLE {} ADD COLUMN {} {ty};", quote::table(table), quote::name(column))
    }

    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> String {
        format!(
            "SELECT setval({}, max({})) FROM {};",
            literal(sequence),
            quote::name(&column.name),
            quote::table(table)
        )
    }
}

pub fn task(purpose: impl Into<String>, action: Action, sql: impl Into<String>) -> Task {
    Task { purpose: purpose.into(), sql: sql.into(), action }
}

/// A WHERE clause of all these conditions, or nothing if there are none.
pub fn where_all(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions: Vec<String> = conditions.into_iter().collect();
    if conditions.is_empty() { String::new() } else { format!("\nWHERE {}", conditions.join("\n  AND ")) }
}

/// The staged rows that can be matched to the table's in one way.
pub struct KeyMatch {
    pub rows: Option<String>,
    pub condition: String,
}

/// Writes SQL for one blueprint. The stage is always `s` and the table `t`.
#[derive(Clone, Copy)]
pub struct Writer<'a>(pub &'a Blueprint);

impl<'a> Writer<'a> {
    pub fn column(self, index: usize) -> &'a Column {
        self.0.rules.column(index)
    }

    pub fn table(self) -> String {
        quote::table(self.0.rules.table.name())
    }

    pub fn name(self, index: usize) -> String {
        quote::name(&self.column(index).name)
    }

    pub fn names(self, columns: &[usize]) -> String {
        list(columns.iter().map(|&index| self.name(index)))
    }

    /// A staged value that compares and assigns as the table's own would. The cast never has a width,
    /// since a cast to a width cuts silently where an assignment would fail.
    pub fn staged(self, index: usize) -> String {
        let ty = &self.column(index).ty;
        if ty.is_cast_by_server() || matches!(ty, ColumnType::Char(_)) {
            format!("s.{}::{}", self.name(index), ty.without_width())
        } else {
            format!("s.{}", self.name(index))
        }
    }

    pub fn staged_list(self, columns: &[usize]) -> String {
        list(columns.iter().map(|&index| self.staged(index)))
    }

    pub fn in_group(self, group: usize) -> Option<String> {
        (self.0.groups.len() > 1).then(|| format!("s.{GROUP} = {group}"))
    }

    /// NULL equals NULL in a key, but the null-safe operator cannot be hashed and is a thousand
    /// times slower. Arrays compare NULLs as equal and do hash, so rows with NULLs are joined on those.
    pub fn key_matches(self) -> Vec<KeyMatch> {
        let each = |joiner: &str, part: &dyn Fn(usize) -> String| {
            self.0.rules.key.iter().map(|&index| part(index)).collect::<Vec<String>>().join(joiner)
        };
        let equal = each(" AND ", &|index| format!("t.{} = {}", self.name(index), self.staged(index)));
        if !self.0.keys_have_nulls {
            return vec![KeyMatch { rows: None, condition: equal }];
        }
        let has_null =
            |side: &str| format!("({})", each(" OR ", &|index| format!("{side}.{} IS NULL", self.name(index))));
        let alike = each(" AND ", &|index| {
            let (name, ty) = (self.name(index), self.column(index).ty.without_width());
            format!("ARRAY[t.{name}::{ty}] = ARRAY[s.{name}::{ty}]")
        });
        vec![
            KeyMatch { rows: Some(format!("NOT {}", has_null("s"))), condition: equal },
            KeyMatch { rows: Some(has_null("s")), condition: format!("{} AND {alike}", has_null("t")) },
        ]
    }

    pub fn exists(self, key: &KeyMatch) -> String {
        format!("EXISTS (SELECT FROM {} t WHERE {})", self.table(), key.condition)
    }

    /// Counts staged rows whose key the table has.
    pub fn count_present(self, key: &KeyMatch, group: Option<usize>) -> String {
        let rows = group.and_then(|group| self.in_group(group)).into_iter().chain(key.rows.clone());
        format!("SELECT count(*) FROM {STAGE} s{}", where_all(rows.chain([self.exists(key)])))
    }

    fn in_partition(self, partition: &Partition, side: Side) -> String {
        let terms = partition.iter().map(|(name, value)| {
            let column = match (side, self.0.rules.table.position(name)) {
                (Side::Stage, Some(index)) => self.staged(index),
                _ => quote::name(name),
            };
            value.as_ref().map_or_else(|| format!("{column} IS NULL"), |value| format!("{column} = {}", literal(value)))
        });
        format!("({})", terms.collect::<Vec<String>>().join(" AND "))
    }

    /// The predicate of the rows being replaced, unless that is all of them.
    pub fn in_scope(self, side: Side) -> Option<String> {
        let Delete::Partitions(partitions) = &self.0.delete else { return None };
        Some(
            partitions
                .iter()
                .map(|partition| self.in_partition(partition, side))
                .collect::<Vec<String>>()
                .join("\n   OR "),
        )
    }

    pub fn census(self, side: Side) -> String {
        let from = if side == Side::Stage { format!("{STAGE} s") } else { self.table() };
        let Delete::Partitions(partitions) = &self.0.delete else { return format!("SELECT 0, count(*) FROM {from}") };
        let cases = partitions
            .iter()
            .enumerate()
            .map(|(index, partition)| format!("\n  WHEN {} THEN {index}", self.in_partition(partition, side)));
        format!(
            "SELECT CASE{} END, count(*)\nFROM {from}{}\nGROUP BY 1",
            cases.collect::<String>(),
            where_all(self.in_scope(side))
        )
    }
}
