//! Which of a file's columns and folders feed which of the table's columns. Always by name.

use std::collections::BTreeMap;

use super::mode::Partition;
use super::rules::Rules;
use crate::model::schema::engine::Engine;
use crate::model::schema::names;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::spec::Missing;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;

/// Where the values of a table's column come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The file's column at this index.
    File(usize, SourceType),
    /// The value of a partition folder.
    Folder(Option<String>),
}

/// Something that a file's columns leave to be said. The text is a column's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mismatch {
    /// The file has it and the table does not. With it, the type that would hold it.
    Extra(String, ColumnType),
    Bookkeeping(String),
    /// The file has it only for the members that `from` takes out of it.
    Unpacked(String),
    /// The table computes it, so the file's values cannot be stored.
    Generated(String),
    /// Several of the file's columns would feed it.
    Ambiguous(String, Vec<String>),
    Unsupported(String),
    /// The file has it in a type that dunnage cannot decode, whose name follows.
    Undecodable(String, String),
    /// The table numbers it itself and takes no value for it, so the file's IDs would be replaced.
    Identity(String),
    /// The file lacks it, and it takes its default.
    Defaulted(String),
    /// The file lacks it, and nothing can stand in.
    Missing(String),
    Int96(String),
    /// It is of a feed of changes, and lacks the field that says what a record does.
    NoOp(String),
    NothingMatches,
}

/// How one file's columns and folders fill the table's columns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mapping {
    /// By position in the table, so that files that differ only in column order map alike.
    pub inputs: BTreeMap<usize, Origin>,
    /// The table's columns that the path names, with the values of their folders.
    pub folders: BTreeMap<usize, Option<String>>,
    pub mismatches: Vec<Mismatch>,
    /// For a feed of changes, the file's columns that say what a record does: its `op`, and each
    /// field of the order.
    pub change_fields: Vec<Option<(usize, SourceType)>>,
}

/// Which of a table's `columns` a file's column of this name feeds. A warehouse cuts a long name
/// when it creates a column, so a longer name means the cut one.
pub fn source_name_position<'a>(
    columns: impl Iterator<Item = &'a str> + Clone,
    name: &str,
    engine: Engine,
) -> Option<usize> {
    names::position(columns.clone(), name).or_else(|| {
        names::position(
            columns,
            &name[..name.floor_char_boundary(engine.name_bytes())],
        )
    })
}

/// The values of a file's partition that are columns of the table, by their positions there.
pub fn folder_values(table: &Table, partition: &Partition) -> BTreeMap<usize, Option<String>> {
    partition
        .iter()
        .filter_map(|(key, value)| Some((table.position(key)?, value.clone())))
        .collect()
}

impl Mapping {
    pub fn new(rules: &Rules, columns: &[SourceColumn], partition: &Partition) -> Self {
        let mut mapping = Self {
            folders: folder_values(&rules.table, partition),
            ..Self::default()
        };
        let names = columns.iter().map(|column| column.name.as_str());
        if let Some(changes) = &rules.changes {
            let fields = [&changes.op]
                .into_iter()
                .chain(changes.order.iter().map(|(field, _)| field));
            let find = |field: &String| {
                names::position(names.clone(), field).map(|at| (at, columns[at].ty.clone()))
            };
            mapping.change_fields = fields.map(find).collect();
            mapping.mismatches.extend(
                find(&changes.op)
                    .is_none()
                    .then(|| Mismatch::NoOp(changes.op.clone())),
            );
        }
        let mut claims: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, column) in columns.iter().enumerate() {
            match source_name_position(
                rules
                    .table
                    .columns
                    .iter()
                    .map(|target| target.name.as_str()),
                &column.name,
                rules.table.engine,
            ) {
                Some(target) => claims.entry(target).or_default().push(index),
                None if rules.text.describes_changes(&column.name) => {}
                None if rules.text.unpacks(&column.name, names.clone()) => mapping
                    .mismatches
                    .push(Mismatch::Unpacked(column.name.clone())),
                None if is_bookkeeping(&column.name) || column.ty.is_index() => mapping
                    .mismatches
                    .push(Mismatch::Bookkeeping(column.name.clone())),
                None => mapping.mismatches.push(Mismatch::Extra(
                    column.name.clone(),
                    column.ty.holding(rules.table.engine),
                )),
            }
        }
        let mut offered: BTreeMap<usize, Origin> = mapping
            .folders
            .iter()
            .map(|(&target, value)| (target, Origin::Folder(value.clone())))
            .collect();
        for (target, sources) in claims {
            if sources.len() > 1 {
                let names = sources
                    .iter()
                    .map(|&index| columns[index].name.clone())
                    .collect();
                mapping.mismatches.push(Mismatch::Ambiguous(
                    rules.column(target).name.clone(),
                    names,
                ));
            }
            // What the row itself says outranks the folder that it was put in.
            offered.insert(
                target,
                Origin::File(sources[0], columns[sources[0]].ty.clone()),
            );
        }
        // Spark omits a NULL, so a column that is NULL throughout is in no record.
        let is_json = columns
            .iter()
            .any(|column| matches!(column.ty, SourceType::Member(_)));
        let absent_is_null = is_json && rules.merges && rules.missing == Missing::Null;
        for target in 0..rules.columns.len() {
            let column = rules.column(target);
            let may_clear = !rules.matches_by(target)
                && !rules.columns[target].required
                && column.default.is_none();
            // A file of deletes need not have it. Any other row without it is a bad record.
            let may_be_deletes = rules.changes.is_some()
                && rules.needs_value(target)
                && !column.generated
                && !rules.matches_by(target);
            if (may_be_deletes || (absent_is_null && may_clear))
                && !matches!(column.ty, ColumnType::Unsupported(_))
            {
                offered.entry(target).or_insert(Origin::Folder(None));
            }
            mapping.admit(rules, target, offered.remove(&target));
        }
        let explained = mapping.mismatches.iter().any(|mismatch| {
            matches!(
                mismatch,
                Mismatch::Unsupported(_) | Mismatch::Undecodable(..) | Mismatch::Identity(_)
            )
        });
        if !mapping.reads_file() && !explained {
            mapping.mismatches.push(Mismatch::NothingMatches);
        }
        mapping
    }

    fn admit(&mut self, rules: &Rules, target: usize, origin: Option<Origin>) {
        let column = rules.column(target);
        let name = column.name.clone();
        let matches_rows = rules.matches_by(target);
        let mismatch = match origin {
            Some(_) if column.generated && !matches_rows => Mismatch::Generated(name),
            Some(_) if matches!(column.ty, ColumnType::Unsupported(_)) => {
                Mismatch::Unsupported(name)
            }
            Some(Origin::File(_, ref ty)) if let SourceType::Unknown(ty) = ty.stored() => {
                Mismatch::Undecodable(name, ty.clone())
            }
            Some(_) if column.refuses_values => Mismatch::Identity(name),
            Some(origin) if !column.generated => {
                let legacy =
                    matches!(&origin, Origin::File(_, ty) if *ty.stored() == SourceType::Int96);
                self.inputs.insert(target, origin);
                if !legacy {
                    return;
                }
                Mismatch::Int96(name)
            }
            _ if matches_rows => Mismatch::Missing(name),
            _ if column.generated => return,
            // Rows can be compared, and changed, without it.
            _ if rules.needs_value(target) && !rules.compares() => Mismatch::Missing(name),
            _ => Mismatch::Defaulted(name),
        };
        self.mismatches.push(mismatch);
    }

    /// The table's columns that this file supplies.
    pub fn targets(&self) -> Vec<usize> {
        self.inputs.keys().copied().collect()
    }

    /// Whether a prefix of this column's values would still mean something.
    pub fn is_free_text(&self, target: usize) -> bool {
        !self.folders.contains_key(&target)
            && matches!(self.inputs.get(&target), Some(Origin::File(_, ty)) if ty.is_free_text())
    }

    /// Whether any of the file's own columns feeds the table.
    pub fn reads_file(&self) -> bool {
        self.inputs
            .values()
            .any(|origin| matches!(origin, Origin::File(..)))
    }

    /// The file's columns that have to be read, in the file's order. One that feeds several of the
    /// table's is read once.
    pub fn file_columns(&self) -> Vec<usize> {
        let indices = self.inputs.values().filter_map(|origin| match origin {
            Origin::File(index, _) => Some(*index),
            Origin::Folder(_) => None,
        });
        let of_changes = self.change_fields.iter().flatten().map(|(index, _)| *index);
        let mut indices: Vec<usize> = indices.chain(of_changes).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// Columns that pandas, Dask and Hudi add for their own use.
pub fn is_bookkeeping(name: &str) -> bool {
    name.starts_with("__index_level_")
        || name == "__null_dask_index__"
        || name.starts_with("_hoodie_")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load::rules::LoadOptions;
    use crate::model::source::location::Location;

    fn map(table: &[&str], file: &[&str], key: &str) -> Mapping {
        let rules = Rules::resolve(Table::example(table), None, &LoadOptions::default()).unwrap();
        let columns: Vec<SourceColumn> = file
            .iter()
            .map(|name| SourceColumn {
                name: (*name).into(),
                ty: SourceType::Text,
            })
            .collect();
        Mapping::new(&rules, &columns, &Location::s3("b", key).partition())
    }

    #[test]
    fn names_match_in_any_order_and_case_and_folders_fill_the_rest() {
        let mapping = map(
            &["id text", "day date", "note text"],
            &["__index_level_0__", "ID"],
            "year=1/day=2/f",
        );
        let expected = [
            (0, Origin::File(1, SourceType::Text)),
            (1, Origin::Folder(Some("2".into()))),
        ];
        assert_eq!(mapping.inputs, expected.into());
        assert_eq!(
            mapping.mismatches,
            [
                Mismatch::Bookkeeping("__index_level_0__".into()),
                Mismatch::Defaulted("note".into())
            ]
        );
    }

    #[test]
    fn names_that_differ_only_in_case_need_a_column_each() {
        assert!(matches!(
            map(&["id text"], &["Id", "ID"], "f").mismatches[..],
            [Mismatch::Ambiguous(..)]
        ));
        assert_eq!(
            map(&["Id text", "ID text"], &["ID", "Id"], "f").mismatches,
            []
        );
    }
}
