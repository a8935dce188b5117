//! Making bad records of the rows that the warehouse has objected to.

use arrow_select::nullif::nullif;

use super::cells::Cells;
use super::column::{Converted, Target, ValueNote};
use crate::model::error::{Error, Result};
use crate::model::load::breach::Breach;
use crate::model::source::object::RowPosition;
use crate::model::text::fit;

/// `converted` is the column `target` of a batch that begins at the row `first`.
pub fn apply(
    converted: &mut Converted,
    target: &Target,
    first: RowPosition,
    breaches: &[Breach],
) -> Result<()> {
    let mut own = breaches
        .iter()
        .filter(|breach| breach.column == target.index)
        .peekable();
    if own.peek().is_none() {
        return Ok(());
    }
    let rows = 0..converted.array.len();
    let broken: Vec<Option<&Breach>> = rows
        .map(|row| {
            own.clone()
                .find(|breach| breach.rows.contains(first.plus(row).row))
        })
        .collect();
    converted.notes.retain(|(row, _)| broken[*row].is_none());
    let cells = Cells {
        array: &converted.array,
        ty: target.ty,
    };
    for (row, breach) in broken.iter().enumerate() {
        let Some(Breach {
            reason,
            is_of_one_column,
            ..
        }) = breach
        else {
            continue;
        };
        converted.notes.push((
            row,
            match cells.value(row).to_text() {
                Some(value) if *is_of_one_column => {
                    ValueNote::Bad(format!("`{}` {reason}", fit(&value, 40)))
                }
                _ => ValueNote::BadRow(format!("the row {reason}")),
            },
        ));
    }
    let is_broken = broken.iter().map(|breach| Some(breach.is_some())).collect();
    converted.array = nullif(&converted.array, &is_broken).map_err(Error::internal)?;
    Ok(())
}
