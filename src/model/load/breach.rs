//! Rows that only the warehouse can tell are bad: they break a CHECK or a foreign key, or hold a
//! value that it cannot parse.

use super::rejects::RowNumbers;

/// The rows of one file that break one rule.
#[derive(Debug, Clone)]
pub struct Breach {
    /// The table's column at fault, or the first of several.
    pub column: usize,
    /// Whether the rule is about that column alone, so that a NULL there would meet it.
    pub is_of_one_column: bool,
    /// Completes a sentence that begins with the value.
    pub reason: String,
    pub rows: RowNumbers,
}
