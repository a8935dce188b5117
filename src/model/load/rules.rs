//! How one load treats each column: the live table, its schema file and the flags, merged once.

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::mode::{BadRecords, LoadKind, Mode, Overflow};
use super::rejects::MaxRejects;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::lengths::Unit;
use crate::model::schema::reading::{ChangesSpec, ColumnReading};
use crate::model::schema::spec::{ColumnSpec, FormatSettings, Missing, Nul, TableSpec};
use crate::model::schema::table::{Column, Table};

/// What Debezium sends in place of a large value that did not change.
pub const DEBEZIUM_PLACEHOLDER: &str = "__debezium_unavailable_value";

/// What the operator asked of a load. Whatever is left open falls to the schema file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LoadOptions {
    pub mode: Option<Mode>,
    pub key: Vec<String>,
    pub policies: Policies,
    /// These outrank both `policies` and the schema file.
    #[serde(default)]
    pub column_overflows: Vec<ColumnOverflow>,
}

/// What one load does about one column's text that is too long. It reads `COLUMN=POLICY`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnOverflow {
    pub column: String,
    pub overflow: Overflow,
}

impl std::str::FromStr for ColumnOverflow {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.rsplit_once('=').and_then(|(column, policy)| {
            Some(Self {
                column: column.into(),
                overflow: Overflow::from_word(policy)?,
            })
        });
        parsed.ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("`{text}` is not COLUMN=trim, COLUMN=reject or COLUMN=fail"),
            )
        })
    }
}

impl std::fmt::Display for ColumnOverflow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.column, self.overflow.word())
    }
}

/// What becomes of values that do not fit, in any write that inserts rows.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Policies {
    /// Without one, each column's own in the schema file.
    pub overflow: Option<Overflow>,
    /// Without one, the schema file's.
    pub bad_records: Option<BadRecords>,
    /// Likewise.
    #[serde(default)]
    pub max_rejects: Option<MaxRejects>,
}

/// All that conforming and planning need to know of the table and of what was asked.
#[derive(Debug, Clone)]
pub struct Rules {
    pub table: Table,
    pub kind: LoadKind,
    /// Like every column index in a load, these are positions in the table.
    pub key: Vec<usize>,
    pub latest_by: Option<usize>,
    pub changes: Option<Changes>,
    /// Whether a row gives only some values, as a merge's does, and leaves the stored others alone.
    pub merges: bool,
    pub max_rejects: Option<MaxRejects>,
    pub missing: Missing,
    /// Whether the table holds each row's present state. In a log of changes, Debezium's
    /// placeholder is data.
    pub holds_state: bool,
    pub bad_records: BadRecords,
    pub columns: Vec<ColumnRule>,
    pub text: FormatSettings,
}

/// How one load treats one column.
#[derive(Debug, Clone)]
pub struct ColumnRule {
    /// The schema file would let it be trimmed, whatever was asked of this load.
    pub is_trimmed_by_default: bool,
    pub overflow: Overflow,
    /// It tells rows apart, so a trimmed or nulled value would make one row into another.
    pub identifies: bool,
    pub required: bool,
    pub strip_nul: bool,

    pub accepted: Vec<String>,
}

impl Rules {
    /// The rules of a plain load, whose mode and key may come from the schema file.
    pub fn resolve(table: Table, spec: Option<&TableSpec>, options: &LoadOptions) -> Result<Self> {
        let mode = options
            .mode
            .or(spec.and_then(|spec| spec.mode))
            .unwrap_or_default();
        let mut rules = Self::new(
            table,
            spec,
            LoadKind::Load(mode),
            &options.key,
            options.policies,
        )?;
        rules.set_overflows(&options.column_overflows)?;
        Ok(rules)
    }

    pub fn set_overflows(&mut self, overflows: &[ColumnOverflow]) -> Result<()> {
        for ColumnOverflow { column, overflow } in overflows {
            let index = self.table.require(column, "the load's policy")?;
            self.columns[index].overflow = *overflow;
            self.columns[index].is_trimmed_by_default = false;
        }
        Ok(())
    }

    pub fn new(
        table: Table,
        spec: Option<&TableSpec>,
        kind: LoadKind,
        named_key: &[String],
        policies: Policies,
    ) -> Result<Self> {
        let is_merge = kind == LoadKind::Load(Mode::Merge);
        let file = spec.map_or("", |spec| spec.file.as_str());
        let text = TableSpec::format_settings(spec);
        check_readings(&text, &table, file)?;
        let changes = text
            .changes
            .as_ref()
            .map(|stated| changes(stated, &text, &table));
        let (key_names, key_origin): (&[String], &str) = match spec {
            _ if !named_key.is_empty() => (named_key, "the key"),
            Some(spec) if !spec.key.is_empty() => (&spec.key, file),
            _ if is_merge || changes.is_some() => {
                (table.primary_key().unwrap_or_default(), "the primary key")
            }
            _ => (&[], ""),
        };
        if (is_merge || changes.is_some()) && key_names.is_empty() {
            return Err(Error::new(
                Code::NoKey,
                format!(
                    "a merge needs a key, and {} has no primary key",
                    table.name()
                ),
            )
            .remedy(Setting::Key(Vec::new())));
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
                || changes
                    .iter()
                    .flat_map(|changes| &changes.order)
                    .any(|(_, at)| *at == Some(index))
                || !table.key_label(&column.name).is_empty();
            let mut rule = ColumnRule::new(
                column,
                spec.and_then(|spec| spec.column(&column.name)),
                policies.overflow,
                identifies,
            );
            // A delete without its key would find no row, and say nothing.
            rule.required |= changes.is_some() && key.contains(&index);
            rule
        };
        let columns = table.columns.iter().enumerate().map(rule).collect();
        let holds_state = match kind {
            LoadKind::Replay | LoadKind::Diff | LoadKind::Repair | LoadKind::Retry => {
                spec.is_some_and(|spec| !spec.key.is_empty() || spec.mode == Some(Mode::Merge))
            }
            _ => kind != LoadKind::Load(Mode::Append) || !key.is_empty(),
        };
        Ok(Self {
            missing: spec.map(|spec| spec.missing).unwrap_or_default(),
            merges: is_merge,
            max_rejects: policies
                .max_rejects
                .or(spec.and_then(|spec| spec.max_rejects)),
            holds_state,
            table,
            kind,
            key,
            latest_by: latest_by.filter(|_| changes.is_none()),
            changes,
            bad_records: policies
                .bad_records
                .or(spec.and_then(|spec| spec.bad_records))
                .unwrap_or_default(),
            columns,
            text,
        })
    }

    /// Whether this is a plain load in that mode.
    pub fn is(&self, mode: Mode) -> bool {
        self.kind == LoadKind::Load(mode)
    }

    /// Whether it is of a feed of changes that says in which order they were made.
    pub fn has_ordered_changes(&self) -> bool {
        self.changes
            .as_ref()
            .is_some_and(|changes| !changes.order.is_empty())
    }

    /// Whether it is of a feed of changes that count in the order in which they arrive.
    pub fn has_unordered_changes(&self) -> bool {
        self.changes.is_some() && !self.has_ordered_changes()
    }

    /// Whether it leaves out the files that the ledger has seen.
    pub fn skips_loaded_files(&self) -> bool {
        self.is(Mode::Append)
            || (self.is(Mode::Merge) && self.changes.is_some())
            || self.kind == LoadKind::Baseline
    }

    pub fn reading(&self, index: usize) -> Option<&ColumnReading> {
        self.text.reading(&self.column(index).name)
    }

    /// Whether rows are held against the table's before any is written.
    pub fn compares(&self) -> bool {
        matches!(self.kind, LoadKind::Diff | LoadKind::Repair)
    }

    /// Has a write that is no plain load treat its rows as a merge does.
    pub fn merge_rows(&mut self) {
        self.merges = true;
        self.holds_state = true;
    }

    pub fn replaces(&self) -> bool {
        matches!(self.kind, LoadKind::Load(mode) if mode.replaces())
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

fn changes(stated: &ChangesSpec, text: &FormatSettings, table: &Table) -> Changes {
    // A column that is filled from a field of the order holds that field.
    let column = |field: &String| {
        let filled = text
            .readings
            .iter()
            .find(|reading| reading.from == [field.as_str()]);
        table.position(filled.map_or(field, |reading| &reading.name))
    };
    let order: Vec<(String, Option<usize>)> = stated
        .order
        .0
        .iter()
        .map(|field| (field.clone(), column(field)))
        .collect();
    let sorts_alike = |index: &usize| {
        let ty = &table.columns[*index].ty;
        ty.is_moment() || ty.is_number()
    };
    let stored_order: Option<Vec<usize>> = order
        .iter()
        .map(|(_, index)| index.filter(sorts_alike))
        .collect();
    Changes {
        op: stated.op.clone(),
        delete: stated.delete.0.clone(),
        stored_order: stored_order.unwrap_or_default(),
        order,
    }
}

/// A setting that could never apply is a mistake, and is not passed over.
fn check_readings(text: &FormatSettings, table: &Table, file: &str) -> Result<()> {
    for reading in &text.readings {
        let column = table
            .position(&reading.name)
            .map(|index| &table.columns[index]);
        if let Some((parse, column)) = reading
            .parse
            .as_ref()
            .zip(column)
            .filter(|(parse, column)| !parse.suits(&column.ty))
        {
            let message = format!(
                "{file}: `parse: {}` cannot apply to column {}, which is {}",
                String::from(parse.clone()),
                column.name,
                column.ty
            );
            return Err(Error::new(Code::Config, message).hint(
                "A pattern or an epoch is for dates and times; hex, base64 and text are for bytes.",
            ));
        }
    }
    Ok(())
}

impl ColumnRule {
    /// Whether only this load's own policy keeps it from being trimmed.
    pub fn could_allow_trimming(&self) -> bool {
        let trimming = Self {
            overflow: Overflow::Trim,
            ..self.clone()
        };
        self.is_trimmed_by_default && !self.allows_trimming() && trimming.allows_trimming()
    }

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
            is_trimmed_by_default: stated
                .and_then(|stated| stated.overflow)
                .is_none_or(|it| it == Overflow::Trim),
            overflow,
            identifies,
            required: !column.nullable
                || stated.is_some_and(|stated| stated.nullable == Some(false)),
            strip_nul: stated.is_some_and(|stated| stated.nul == Nul::Strip),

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
        let yaml = "table: t\ncolumns: [{name: a, type: text, overflow: fail}, {name: b, type: \
            text, \
             overflow: trim}]";
        let spec: TableSpec = serde_yaml::from_str(yaml).unwrap();
        let resolved = |overflow: Option<Overflow>| -> Vec<Overflow> {
            let options = LoadOptions {
                policies: Policies {
                    overflow,
                    ..Policies::default()
                },
                ..LoadOptions::default()
            };
            let rules =
                Rules::resolve(Table::example(&["a text", "b text"]), Some(&spec), &options)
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
