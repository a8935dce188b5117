//! Redshift's `enable_case_sensitive_identifier`. Without it even quoted names are folded, and so
//! may be the names inside a SUPER.

use std::sync::LazyLock;

use regex::Regex;

/// A value of the setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    /// Whatever the user's own sessions have.
    Default,
    Kept,
    Folded,
}

/// A literal, a quoted name or a comment.
pub(super) static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)'(?:[^'\\]|\\.)*'|"[^"]*"|--[^\n]*|/\*.*?\*/"#).expect("the pattern is valid")
});

impl Case {
    pub fn statement(self) -> &'static str {
        match self {
            Self::Default => "RESET enable_case_sensitive_identifier",
            Self::Kept => "SET enable_case_sensitive_identifier TO true",
            Self::Folded => "SET enable_case_sensitive_identifier TO false",
        }
    }

    /// `None` for a statement that reads no name, and may have to run in a failed transaction.
    pub(super) fn needed_by(statement: &str) -> Option<Self> {
        if [super::BEGIN, super::COMMIT, super::ROLLBACK, "FETCH "]
            .iter()
            .any(|start| statement.starts_with(start))
        {
            return None;
        }
        // The functions that ask about rights take a table's name as text.
        let names_as_text = statement.starts_with("SELECT has_");
        let has_capital_name =
            QUOTED
                .find_iter(statement)
                .map(|found| found.as_str())
                .any(|quoted| {
                    (quoted.starts_with('"') || (names_as_text && quoted.contains('"')))
                        && quoted.contains(|c: char| c.is_uppercase())
                });
        let bare = QUOTED.replace_all(statement, "");
        let has_documents = ["json_parse(", "SERIALIZETOJSON", "dunnage_record"]
            .iter()
            .any(|word| bare.contains(word))
            || (statement.starts_with("COPY") && statement.contains("'noshred'"));
        Some(if has_capital_name || has_documents {
            Self::Kept
        } else {
            Self::Default
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quoted_name_with_a_capital_needs_the_setting() {
        for (statement, case) in [
            (
                r#"SELECT "a" FROM "b" WHERE x = 'It''s "A"'"#,
                Case::Default,
            ),
            (r#"SELECT 'x"', '\'', "aB" FROM t"#, Case::Kept),
            ("-- it's\nSELECT \"a\"\"B\" FROM t WHERE a = ''", Case::Kept),
            (
                r#"SELECT has_table_privilege('"s"."T"', 'SELECT')"#,
                Case::Kept,
            ),
            (
                r#"SELECT has_table_privilege('"s"."t"', 'SELECT')"#,
                Case::Default,
            ),
        ] {
            assert_eq!(Case::needed_by(statement), Some(case), "{statement}");
        }
    }
}
