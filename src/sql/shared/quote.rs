//! Names in statements. Literals differ between warehouses, and are [`crate::sql::Syntax`]'s.

use crate::model::schema::names::TableName;

/// Always quoted, which spares a list of reserved words that would go out of date.
pub fn name(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

pub fn table(table: &TableName) -> String {
    format!("{}.{}", name(&table.schema), name(&table.name))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::schema::engine::Engine;
    use crate::sql::dialect;

    #[test]
    fn quotes_and_backslashes_stay_text() {
        assert_eq!(name("a\"; --"), "\"a\"\"; --\"");
        assert_eq!(dialect(Engine::Postgres).literal("it's"), "'it''s'");
        assert_eq!(dialect(Engine::Postgres).literal(r"a\'"), r"E'a\\'''");
        assert_eq!(dialect(Engine::Redshift).literal(r"a\'"), r"'a\\'''");
    }
}
