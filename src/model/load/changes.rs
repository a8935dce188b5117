//! A feed of changes: what each record does, and its place among the changes of its key.

use crate::model::source::object::RowPosition;

/// The longest that a record's order may be, as it is spelled for sorting.
pub const MAX_ORDER_CHARS: usize = 600;
/// Of a row's position, in a change's marks.
pub const POSITION_DIGITS: usize = 19;

/// How one load applies a feed of changes.
#[derive(Debug, Clone)]
pub struct Changes {
    pub op: String,
    pub delete: Vec<String>,
    /// Each field of the order, with the table's column of that name if there is one.
    pub order: Vec<(String, Option<usize>)>,
    /// The table's columns that say how new a stored row is. Empty unless they are all of the
    /// order, and sort on the server as they do here.
    pub stored_order: Vec<usize>,
}

/// What a record does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// It has no `op`, and so comes before every change.
    FullLoad,
    Upsert,
    Delete,
}

impl ChangeKind {
    pub fn mark(self) -> char {
        match self {
            Self::FullLoad => 'f',
            Self::Upsert => 'u',
            Self::Delete => 'd',
        }
    }
}

/// One record of a feed of changes.
#[derive(Debug, Clone)]
pub struct Change {
    pub kind: ChangeKind,
    /// Digits that sort as its order does, in any collation. Empty if it has none.
    pub order: String,
}

impl Change {
    pub const MARKS_WIDTH: usize = 2 + POSITION_DIGITS + MAX_ORDER_CHARS;

    /// As it follows a staged row's other marks: its kind, whether the order is its own, its
    /// position and its order. Redshift's stage does not keep the order of the files.
    pub fn marks(&self, position: RowPosition) -> String {
        let is_own = u8::from(!self.order.is_empty());
        format!(
            "{}{is_own}{:0POSITION_DIGITS$}{}",
            self.kind.mark(),
            position.packed(),
            self.order
        )
    }
}
