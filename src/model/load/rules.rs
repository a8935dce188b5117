//! How one load treats each column: the live table, its schema file and the flags, merged once.

use std::sync::Arc;

use super::mode::{BadRecords, Mode, Overflow};
use crate::model::checks::sequence::MissingIds;
use crate::model::error::{Error, Result};
use crate::model::lengths::Unit;
use crate::model::schema::format::TextSettings;
use crate::model::schema::spec::{ColumnSpec, Missing, Nul, Parse, TableSpec};
use crate::model::schema::table::{Column, Table};

/// What Debezium sends in place of a large value that did not change.
pub const DEBEZIUM_PLACEHOLDER: &str = "__debezium_unavailable_value";

/// What the operator asked for. Whatever is left open falls to the schema file.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    pub mode: Option<Mode>,
    pub key: Vec<String>,
    pub overflow: Option<Overflow>,
    pub bad_records: BadRecords,
}

#[derive(Debug, Clone)]
pub struct Rules {
    pub table: Table,
    pub mode: Mode,
    /// Like every column index in a load, these are positions in the table.
    pub key: Vec<usize>,
    pub latest_by: Option<usize>,
    pub missing: Missing,
    /// Whether the table holds each row's present state. In a log of changes, Debezium's
    /// placeholder is data.
    pub holds_state: bool,
    pub bad_records: BadRecords,
    pub columns: Vec<ColumnRule>,
    pub text: TextSettings,
    /// For a replay, the rows to let through.
    pub only: Option<Arc<MissingIds>>,
}

#[derive(Debug, Clone)]
pub struct ColumnRule {
    pub overflow: Overflow,
    /// It tells rows apart, so a trimmed or nulled value would make one row into another.
    pub identifies: bool,
    pub required: bool,
    pub strip_nul: bool,
    pub parse: Option<Parse>,
    pub accepted: Vec<String>,
}

impl Rules {
    pub fn resolve(table: Table, spec: Option<&TableSpec>, choices: &LoadOptions) -> Result<Self> {
        let mode = choices
            .mode
            .or(spec.and_then(|spec| spec.mode))
            .unwrap_or_default();
        let file = spec.map_or("", |spec| spec.file.as_str());
        let (key_names, key_origin): (&[String], &str) = match spec {
            _ if !choices.key.is_empty() => (&choices.key, "the key"),
            Some(spec) if !spec.key.is_empty() => (&spec.key, file),
            _ if mode == Mode::Merge => {
                (table.primary_key().unwrap_or_default(), "the primary key")
            }
            _ => (&[], ""),
        };
        if mode == Mode::Merge && key_names.is_empty() {
            return Err(Error::usage(
                "no-key",
                format!(
                    "a merge needs a key, and {} has no primary key",
                    table.name()
                ),
            )
            .hint("Name the columns with --key A,B, or with `key:` in the schema file."));
        }
        let key: Vec<usize> = key_names
            .iter()
            .map(|name| table.require(name.trim(), key_origin))
            .collect::<Result<_>>()?;
        let stated = |name: Option<&String>| name.map(|name| table.require(name, file)).transpose();
        let latest_by = stated(spec.and_then(|spec| spec.latest_by.as_ref()))?;
        let sequence = spec.and_then(|spec| spec.sequence.as_ref());
        let ordering = [
            latest_by,
            stated(sequence.map(|s| &s.id))?,
            stated(sequence.and_then(|s| s.time.as_ref()))?,
        ];

        let stated_keys = spec
            .iter()
            .flat_map(|spec| &spec.key)
            .chain(sequence.iter().flat_map(|sequence| &sequence.by));
        let stated_keys: Vec<usize> = stated_keys
            .filter_map(|name| table.position(name))
            .collect();
        let rule = |(index, column): (usize, &Column)| {
            let identifies = column.identifies
                || stated_keys.contains(&index)
                || key.contains(&index)
                || ordering.contains(&Some(index))
                || !table.key_label(&column.name).is_empty();
            ColumnRule::new(
                column,
                spec.and_then(|spec| spec.column(&column.name)),
                choices.overflow,
                identifies,
            )
        };
        let columns = table.columns.iter().enumerate().map(rule).collect();
        let holds_state = match mode {
            Mode::Replay => {
                spec.is_some_and(|spec| !spec.key.is_empty() || spec.mode == Some(Mode::Merge))
            }
            _ => mode != Mode::Append || !key.is_empty(),
        };
        Ok(Self {
            missing: spec.map(|spec| spec.missing).unwrap_or_default(),
            holds_state,
            table,
            mode,
            key,
            latest_by,
            bad_records: choices.bad_records,
            columns,
            text: TableSpec::text_settings(spec),
            only: None,
        })
    }

    pub fn column(&self, index: usize) -> &Column {
        &self.table.columns[index]
    }

    pub fn unit(&self) -> Unit {
        self.table.unit
    }

    /// Whether rows are matched or ordered by this column, so that every record has to give it.
    pub fn matches_by(&self, index: usize) -> bool {
        self.key.contains(&index) || self.latest_by == Some(index)
    }

    /// Whether a new row cannot do without a value for this column.
    pub fn needs_value(&self, index: usize) -> bool {
        self.columns[index].required && self.column(index).default.is_none()
    }

    pub fn key_names(&self) -> Vec<String> {
        self.table.names(&self.key)
    }
}

impl ColumnRule {
    /// A prefix of an accepted value is not an accepted value.
    pub fn allows_trimming(&self) -> bool {
        !self.identifies && self.overflow == Overflow::Trim && self.accepted.is_empty()
    }

    fn new(
        column: &Column,
        stated: Option<&ColumnSpec>,
        asked: Option<Overflow>,
        identifies: bool,
    ) -> Self {
        let overflow = match (asked, stated.and_then(|stated| stated.overflow)) {
            // A flag for the whole load must not cut a column that the team has protected.
            (None | Some(Overflow::Trim), Some(stated)) => stated,
            (asked, _) => asked.unwrap_or_default(),
        };
        Self {
            overflow,
            identifies,
            required: !column.nullable
                || stated.is_some_and(|stated| stated.nullable == Some(false)),
            strip_nul: stated.is_some_and(|stated| stated.nul == Nul::Strip),
            parse: stated.and_then(|stated| stated.parse),
            accepted: stated
                .map(|stated| &stated.accepted)
                .filter(|accepted| !accepted.is_empty())
                .unwrap_or(&column.labels)
                .clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_can_forbid_trimming_but_not_force_it() {
        let yaml = "table: t\ncolumns: [{name: a, type: text, overflow: fail}, {name: b, type: text, \
             overflow: trim}]";
        let spec: TableSpec = serde_yaml::from_str(yaml).unwrap();
        let resolved = |overflow: Option<Overflow>| -> Vec<Overflow> {
            let choices = LoadOptions {
                overflow,
                ..LoadOptions::default()
            };
            let rules =
                Rules::resolve(Table::example(&["a text", "b text"]), Some(&spec), &choices)
                    .unwrap();
            rules.columns.iter().map(|rule| rule.overflow).collect()
        };
        assert_eq!(
            resolved(Some(Overflow::Trim)),
            [Overflow::Fail, Overflow::Trim]
        );
        assert_eq!(
            resolved(Some(Overflow::Reject)),
            [Overflow::Reject, Overflow::Reject]
        );
    }
}
