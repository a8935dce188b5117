//! Putting a value that a person has typed in place of the file's. It is judged like any other.

use arrow_array::Array;
use arrow_select::concat::concat;

use super::Policy;
use super::column::{Converted, Target};
use crate::model::error::{Error, Result};
use crate::model::source::object::RowPosition;
use crate::model::source::snapshot::RowFilter;

/// `converted` is the column `target` of a batch that begins at the row `first`.
pub fn apply<'a>(
    mut converted: Converted<'a>,
    target: &Target<'a>,
    first: RowPosition,
    policy: Policy<'a>,
) -> Result<Converted<'a>> {
    let RowFilter::Retried(retried) = policy.rows else {
        return Ok(converted);
    };
    let name = &policy.rules.column(target.index).name;
    let rows = converted.array.len();
    for correction in retried.corrections.iter().filter(|it| it.column == *name) {
        let row = correction
            .row
            .checked_sub(first.row)
            .map(|row| row as usize);
        let Some(row) = row.filter(|row| *row < rows) else {
            continue;
        };
        let typed = target.convert_constant(correction.value.as_deref(), 1)?;
        let before = converted.array.slice(0, row);
        let after = converted.array.slice(row + 1, rows - row - 1);
        converted.array = concat(&[&before, &typed.array, &after]).map_err(Error::internal)?;
        converted.notes.retain(|(other, _)| *other != row);
        converted
            .notes
            .extend(typed.notes.into_iter().map(|(_, note)| (row, note)));
    }
    Ok(converted)
}
