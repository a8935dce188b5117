//! What there is to know of a table beyond what a load needs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::table::Table;
use crate::model::text::size;

/// An index or a constraint, as the server would create it.
#[derive(Debug, Clone, Serialize)]
pub struct Definition {
    pub name: String,
    pub definition: String,
}

/// One partition of a partitioned table.
#[derive(Debug, Clone, Serialize)]
pub struct TablePartition {
    pub name: String,
    pub bounds: String,
}

/// A table's size, comments, indexes, constraints, views and partitions.
#[derive(Debug, Clone, Default, Serialize)]
pub struct TableDetails {
    /// With its indexes and partitions.
    pub size_bytes: Option<u64>,
    pub comment: Option<String>,
    pub indexes: Vec<Definition>,
    pub foreign_keys: Vec<Definition>,
    pub checks: Vec<Definition>,
    pub dependent_views: Vec<String>,
    /// Of a view.
    pub definition: Option<String>,
    pub partition_key: Option<String>,
    pub partitions: Vec<TablePartition>,
    /// Its parent and its bounds, if it is a partition itself.
    pub partition_of: Option<TablePartition>,
    /// The next three are Redshift's.
    pub distribution: Option<String>,
    pub sort_key: Vec<String>,
    pub unsorted_percent: Option<f64>,
    /// What could not be read, and why.
    pub notes: Vec<String>,
    /// The rest is by column, and JSON has it with the columns.
    #[serde(skip)]
    pub comments: BTreeMap<String, String>,
    #[serde(skip)]
    pub encodings: BTreeMap<String, String>,
    /// Those that this user may not read.
    #[serde(skip)]
    pub hidden_columns: Vec<String>,
}

impl TableDetails {
    /// The table with only the columns that this user may read. With none, the server says so.
    pub fn readable(&self, table: &Table) -> Table {
        let mut readable = table.clone();
        if self.hidden_columns.len() < table.columns.len() {
            readable
                .columns
                .retain(|column| !self.hidden_columns.contains(&column.name));
        }
        readable
    }

    /// Everything that there is, as a heading and a text.
    pub fn facts(&self) -> Vec<(String, String)> {
        let defined = |all: &[Definition]| -> Vec<String> {
            all.iter()
                .map(|it| format!("{}: {}", it.name, it.definition))
                .collect()
        };
        let bounded = |it: &TablePartition| format!("{} {}", it.name, it.bounds);
        let joined =
            |names: &[String]| Vec::from_iter((!names.is_empty()).then(|| names.join(", ")));
        let by_column = |all: &BTreeMap<String, String>| -> Vec<String> {
            all.iter()
                .map(|(column, text)| format!("{column}: {text}"))
                .collect()
        };
        let facts: [(&str, Vec<String>); 16] = [
            ("not shown", self.notes.clone()),
            ("size", Vec::from_iter(self.size_bytes.map(size))),
            (
                "comment",
                self.comment
                    .iter()
                    .cloned()
                    .chain(by_column(&self.comments))
                    .collect(),
            ),
            ("not readable", joined(&self.hidden_columns)),
            ("distribution", Vec::from_iter(self.distribution.clone())),
            ("sort key", joined(&self.sort_key)),
            (
                "unsorted",
                Vec::from_iter(self.unsorted_percent.map(|share| format!("{share}%"))),
            ),
            ("encodings", joined(&by_column(&self.encodings))),
            ("index", defined(&self.indexes)),
            ("foreign key", defined(&self.foreign_keys)),
            ("check", defined(&self.checks)),
            ("read by", joined(&self.dependent_views)),
            ("definition", Vec::from_iter(self.definition.clone())),
            (
                "partition of",
                self.partition_of.iter().map(bounded).collect(),
            ),
            ("partition key", Vec::from_iter(self.partition_key.clone())),
            ("partition", self.partitions.iter().map(bounded).collect()),
        ];
        facts
            .into_iter()
            .flat_map(|(heading, texts)| {
                texts
                    .into_iter()
                    .map(move |text| (heading.to_owned(), text))
            })
            .collect()
    }
}
