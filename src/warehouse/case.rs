//! Redshift folds even quoted names unless a setting says otherwise, and a table under a policy
//! cannot be read while that setting differs from the user's default. So it is on only for the
//! statements that need it.

use crate::sql::Case;

/// What a session's setting is, as far as is known.
pub struct CaseSetting {
    now: Option<Case>,
    /// A rollback would take it back.
    was_set_in_transaction: bool,
}

impl Default for CaseSetting {
    fn default() -> Self {
        Self {
            now: Some(Case::Default),
            was_set_in_transaction: false,
        }
    }
}

impl CaseSetting {
    pub fn is(&self, case: Case) -> bool {
        self.now == Some(case)
    }

    pub fn note(&mut self, case: Case, in_transaction: bool) {
        self.now = Some(case);
        self.was_set_in_transaction |= in_transaction;
    }

    pub fn end_transaction(&mut self) {
        if std::mem::take(&mut self.was_set_in_transaction) {
            self.now = None;
        }
    }
}
