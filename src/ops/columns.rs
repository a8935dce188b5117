//! Reading a few of a table's columns from files, as a load would convert them. What a load could
//! not convert is NULL here.

use super::tables::Description;
use crate::formats::conform::{Cells, Conformed, Cut, conform};
use crate::model::checks::ids::IdRange;
use crate::model::error::{Code, Error, Result};
use crate::model::load::mapping::{Mapping, Origin};
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::schema::spec::TableSpec;
use crate::model::source::object::RowPosition;
use crate::source::scan::Split;

/// The table's types alone, without the schema file's opinions on values.
pub fn plain_rules(described: &Description) -> Result<Rules> {
    let text = TableSpec::format_settings(described.spec.as_ref());
    Ok(Rules {
        text,
        ..Rules::resolve(described.table.clone(), None, &LoadOptions::default())?
    })
}

/// Reads the columns that the rules name from one split.
pub struct Columns<'a> {
    split: &'a Split,
    rules: &'a Rules,
    mapping: Mapping,
}

/// One batch of those columns, conformed.
pub struct Rows<'a> {
    columns: &'a Columns<'a>,
    conformed: Conformed,
}

impl<'a> Columns<'a> {
    /// Fails if the file lacks one of the `needed` columns.
    pub fn of(
        split: &'a Split,
        rules: &'a Rules,
        needed: &[usize],
        optional: Option<usize>,
    ) -> Result<Self> {
        let mut mapping = Mapping::new(rules, split.file.columns(), &split.source.partition);
        mapping
            .inputs
            .retain(|target, _| needed.contains(target) || optional == Some(*target));
        mapping.folders.clear();
        mapping.change_fields.clear();
        match needed
            .iter()
            .filter(|_| split.rows() > 0)
            .find(|target| !mapping.inputs.contains_key(target))
        {
            Some(&lacking) => Err(Error::new(
                Code::FileLacksColumn,
                format!(
                    "{} supplies no column {}",
                    split.object().location,
                    rules.column(lacking).name
                ),
            )),
            None => Ok(Self {
                split,
                rules,
                mapping,
            }),
        }
    }

    /// Whether the file itself has the column, and not only a folder that it lies in.
    pub fn is_in_file(&self, column: usize) -> bool {
        matches!(self.mapping.inputs.get(&column), Some(Origin::File(..)))
    }

    /// What the footer says of a column's lowest and highest value.
    pub fn stated_span(&self, column: usize) -> Option<IdRange> {
        let is_parsed = self
            .rules
            .reading(column)
            .is_some_and(|it| it.parse.is_some() || it.round);
        match self.mapping.inputs.get(&column)? {
            Origin::File(source, _) if !is_parsed => self.split.statistics(*source).span,
            _ => None,
        }
    }

    pub fn read(&self, mut each: impl FnMut(&Rows) -> Result<()>) -> Result<()> {
        self.split
            .read(&self.mapping.file_columns(), |batch, first| {
                let conformed = conform(
                    batch,
                    first,
                    &self.mapping,
                    self.split.policy(self.rules, Cut::Nothing),
                )?;
                each(&Rows {
                    columns: self,
                    conformed,
                })
            })
    }
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        self.conformed.positions.len()
    }

    pub fn position(&self, row: usize) -> RowPosition {
        self.conformed.positions[row]
    }

    /// Whether a record could not be taken apart, or its value for `column` not converted.
    pub fn has_flaws(&self, column: usize) -> bool {
        let row_stats = &self.conformed.row_stats;
        row_stats.malformed.count > 0
            || row_stats
                .columns
                .get(&column)
                .is_some_and(|column| column.bad.count > 0)
    }

    pub fn cells(&self, column: usize) -> Option<Cells<'_>> {
        let at = self
            .columns
            .mapping
            .inputs
            .keys()
            .position(|target| *target == column)?;
        Some(Cells {
            array: &self.conformed.columns[at],
            ty: &self.columns.rules.column(column).ty,
        })
    }

    pub fn all_cells(&self, columns: &[usize]) -> Vec<Cells<'_>> {
        columns
            .iter()
            .filter_map(|&column| self.cells(column))
            .collect()
    }
}
