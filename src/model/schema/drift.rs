//! How a live table differs from its schema file.

use serde::Serialize;

use super::spec::ColumnSpec;
use super::spec::TableSpec;
use super::table::Table;
use super::types::ColumnType;
use crate::model::error::Severity;

/// One difference between a table and its schema file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Drift {
    pub column: String,
    /// A differing width is a warning, since the live table decides. A differing type refuses a
    /// load.
    pub severity: Severity,
    pub message: String,
}

pub fn compare(spec: &TableSpec, table: &Table) -> Vec<Drift> {
    let mut found = Vec::new();
    let mut note = |column: &str, severity: Severity, difference: String| {
        found.push(Drift {
            column: column.into(),
            severity,
            message: format!("{column} {difference}"),
        });
    };
    let file = &spec.file;
    let settings = TableSpec::format_settings(Some(spec));
    // A field that only orders changes is listed for its `parse`.
    let is_column =
        |stated: &&ColumnSpec| stated.ty.is_some() || !settings.describes_changes(&stated.name);
    for stated in spec.columns.iter().filter(is_column) {
        let Some(live) = table.position(&stated.name).map(|at| &table.columns[at]) else {
            note(
                &stated.name,
                Severity::Refusal,
                format!("is in {file} but not in the table"),
            );
            continue;
        };
        // One file can describe the same table in two kinds of warehouse.
        let spelled = stated.ty.as_ref().unwrap_or(&live.declared);
        let ty = table.engine.own_type(&ColumnType::parse(spelled));
        if ty != live.ty && !spelled.eq_ignore_ascii_case(&live.declared) {
            let only_width = ty.without_width() == live.ty.without_width();
            let severity = if only_width {
                Severity::Warning
            } else {
                Severity::Refusal
            };
            note(
                &live.name,
                severity,
                format!("is {} in the table but {ty} in {file}", live.ty),
            );
        }
        if stated
            .nullable
            .is_some_and(|nullable| nullable != live.nullable)
        {
            let (here, there) = if live.nullable {
                ("nullable", "NOT NULL")
            } else {
                ("NOT NULL", "nullable")
            };
            note(
                &live.name,
                Severity::Warning,
                format!("is {here} in the table but {there} in {file}"),
            );
        }
    }
    for live in table
        .columns
        .iter()
        .filter(|live| spec.lists_columns() && spec.column(&live.name).is_none())
    {
        note(
            &live.name,
            Severity::Refusal,
            format!("is in the table but not in {file}"),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_warn_while_types_and_columns_refuse() {
        let yaml = "table: t\ncolumns: [{name: A, type: int8}, {name: b, type: varchar(9)}, \
            {name: c, \
             type: date}, {name: e, type: text}]";
        let table = Table::example(&["a bigint", "b varchar(5)", "c text", "d text"]);
        let found = compare(&serde_yaml::from_str(yaml).unwrap(), &table);
        let found: Vec<(&str, Severity)> = found
            .iter()
            .map(|drift| (drift.column.as_str(), drift.severity))
            .collect();
        assert_eq!(
            found,
            [
                ("b", Severity::Warning),
                ("c", Severity::Refusal),
                ("e", Severity::Refusal),
                ("d", Severity::Refusal)
            ]
        );
    }
}
