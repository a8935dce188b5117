//! A table as the catalog describes it.

use serde::Serialize;

use super::engine::Engine;
use super::names::{self, TableName};
use super::repertoire::Repertoire;
use super::types::ColumnType;
use crate::model::error::{Code, Error, Result};
use crate::model::lengths::Unit;

/// What kind of relation a name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    Table,
    View,
    Foreign,
}

/// What a list of tables shows, none of which needs the table itself to be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct TableSummary {
    #[serde(rename = "table")]
    pub name: TableName,
    /// Tells a table from an earlier one of the same name.
    #[serde(skip)]
    pub id: u32,
    pub kind: TableKind,
    /// The kind in words, which also tell a materialised view, a partitioned table and a partition.
    pub label: String,
    /// From the server's statistics, where it has any.
    pub estimated_rows: Option<u64>,
}

/// Everything that a load needs to know of its target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub summary: TableSummary,
    pub columns: Vec<Column>,
    pub keys: Vec<UniqueKey>,
    pub side_effects: Vec<SideEffect>,
    /// What the widths of its columns count.
    pub unit: Unit,
    pub repertoire: Repertoire,
    pub engine: Engine,
}

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub ty: ColumnType,
    /// The catalog's own spelling, which names the domain where `ty` is the type beneath it.
    pub declared: String,
    pub nullable: bool,
    pub default: Option<String>,
    /// Computed by the server, which accepts no value for it.
    pub generated: bool,
    /// The sequence that fills it, as the server quotes it.
    pub sequence: Option<String>,
    /// It may be left out of an INSERT, but not given a value.
    pub refuses_values: bool,
    /// It may be given a value in an INSERT, but not in an UPDATE.
    pub refuses_updates: bool,
    /// On Redshift, which joins only columns that agree in this.
    pub ignores_case: Option<bool>,
    /// Part of a foreign key, or read by a unique index of any kind.
    pub identifies: bool,
    /// Part of a CHECK or a foreign key that the server enforces, or of a domain's type.
    pub is_constrained: bool,
    /// An enum's values.
    pub labels: Vec<String>,
}

/// A primary key or a unique constraint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UniqueKey {
    pub primary: bool,
    pub columns: Vec<String>,
}

/// Something attached to a table that makes a write do more, or less, than it says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SideEffect {
    pub description: String,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
    /// When not empty, only an update of one of these columns sets it off.
    pub watches: Vec<String>,
    /// An update of one of these can move the row to another partition, which is a delete and an
    /// insert.
    pub partition_key: Vec<String>,
}

impl SideEffect {
    const ROW_SECURITY: &str = "row security";

    pub fn row_security() -> Self {
        Self {
            description: Self::ROW_SECURITY.into(),
            on_insert: true,
            on_update: true,
            on_delete: true,
            watches: Vec::new(),
            partition_key: Vec::new(),
        }
    }
}

impl Column {
    /// Whether the table gives it numbers of its own.
    pub fn is_numbered(&self) -> bool {
        self.sequence.is_some()
            || self
                .default
                .as_ref()
                .is_some_and(|default| default.contains("identity\"("))
    }

    pub fn plain(name: String, ty: ColumnType) -> Self {
        let declared = ty.to_string();
        let labels = Vec::new();
        Self {
            name,
            ty,
            declared,
            nullable: true,
            default: None,
            generated: false,
            sequence: None,
            refuses_values: false,
            refuses_updates: false,
            ignores_case: None,
            identifies: false,
            is_constrained: false,
            labels,
        }
    }
}

impl Table {
    /// One that does not exist yet, and so has no id.
    pub fn planned(name: TableName, columns: Vec<Column>, engine: Engine) -> Self {
        let summary = TableSummary {
            name,
            id: 0,
            kind: TableKind::Table,
            label: String::new(),
            estimated_rows: None,
        };
        Self {
            summary,
            columns,
            keys: Vec::new(),
            side_effects: Vec::new(),
            unit: engine.unit(),
            repertoire: Repertoire::default(),
            engine,
        }
    }

    pub fn name(&self) -> &TableName {
        &self.summary.name
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        names::position(
            self.columns.iter().map(|column| column.name.as_str()),
            column,
        )
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns
            .iter()
            .map(|&index| self.columns[index].name.clone())
            .collect()
    }

    /// Finds a column that a person named in `setting`.
    pub fn require(&self, column: &str, setting: &str) -> Result<usize> {
        self.position(column).ok_or_else(|| {
            let names: Vec<&str> = self
                .columns
                .iter()
                .map(|column| column.name.as_str())
                .collect();
            Error::new(
                Code::NoSuchColumn,
                format!(
                    "{setting} names `{column}`, which {} does not have",
                    self.name()
                ),
            )
            .hint(format!("Its columns are {}.", names.join(", ")))
        })
    }

    /// Whether the server hides some rows from this user.
    pub fn has_row_security(&self) -> bool {
        self.side_effects
            .iter()
            .any(|side_effect| side_effect.description == SideEffect::ROW_SECURITY)
    }

    pub fn primary_key(&self) -> Option<&[String]> {
        self.keys
            .iter()
            .find(|key| key.primary)
            .map(|key| key.columns.as_slice())
    }

    /// `primary`, `unique` or nothing: the strongest key that the column is part of.
    pub fn key_label(&self, column: &str) -> &'static str {
        let keys = self
            .keys
            .iter()
            .filter(|key| key.columns.iter().any(|name| name == column));
        match keys.map(|key| key.primary).max() {
            Some(true) => "primary",
            Some(false) => "unique",
            None => "",
        }
    }

    /// A column as both faces list it: name, type, nulls, key and default.
    pub fn describe(&self, column: &Column) -> [String; 5] {
        let nulls = if column.nullable { "" } else { "not null" };
        [
            column.name.clone(),
            column.ty.to_string(),
            nulls.into(),
            self.key_label(&column.name).into(),
            column.default.clone().unwrap_or_default(),
        ]
    }

    /// Whether a plan made for `self` still holds. Sizes and estimates may move freely.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        self.summary.id == other.summary.id
            && self.columns == other.columns
            && self.keys == other.keys
            && self.side_effects == other.side_effects
    }
}

/// Rows as text, for people. `None` is NULL.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl Sample {
    pub const ROWS: usize = 50;
    /// Characters kept of each value.
    pub const WIDTH: usize = 10_000;
}

#[cfg(test)]
impl Table {
    /// `public.t` with columns written as `name type`, and `!` after those that are NOT NULL.
    pub fn example(columns: &[&str]) -> Self {
        let column = |text: &&str| {
            let (name, declared) = text.trim_end_matches('!').split_once(' ').unwrap();
            Column {
                nullable: !text.ends_with('!'),
                ..Column::plain(name.into(), ColumnType::parse(declared))
            }
        };
        let name = TableName {
            schema: "public".into(),
            name: "t".into(),
        };
        Self::planned(name, columns.iter().map(column).collect(), Engine::Postgres)
    }
}

/// A column that has to be wider, and the length of the longest value that it has to hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Widening {
    pub column: String,
    pub longest: u64,
}

/// A column that some files have, and that their table lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct NewColumn {
    pub name: String,
    /// The type that would hold its values, as SQL spells it.
    #[serde(rename = "type")]
    pub ty: String,
}
