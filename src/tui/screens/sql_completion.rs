//! Completing the name that stands before the cursor in a query.

use std::collections::BTreeMap;

use crate::ops::query::{CatalogColumn, typed_name};

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_$\"".contains(c)
}

fn plain(word: &str) -> String {
    word.replace('"', "").to_lowercase()
}

/// The part of a name that ends `line`, which a completion takes the place of.
pub fn last_word(line: &str) -> &str {
    &line[line.trim_end_matches(is_in_name).len()..]
}

/// What could stand for the end of `line`, as it would be typed, each with what it is. The columns
/// are those of the tables that `query` names.
pub fn candidates(
    catalog: &[CatalogColumn],
    query: &str,
    line: &str,
) -> BTreeMap<String, &'static str> {
    let start = plain(last_word(line));
    let before = &line[..line.len() - last_word(line).len()];
    let qualifier = before.strip_suffix('.').map(|rest| plain(last_word(rest)));
    let words: Vec<String> = query
        .split(|c| !is_in_name(c))
        .map(plain)
        .filter(|word| !word.is_empty() && word != "as")
        .collect();
    let previous = plain(last_word(before.trim_end()));
    let wants_table = ["from", "join", "table"].contains(&previous.as_str());

    let mut found = BTreeMap::new();
    for CatalogColumn {
        schema_name,
        table_name,
        column_name,
    } in catalog
    {
        let fits = |name: &str| name.to_lowercase().starts_with(&start);
        let mut offer = |name: &str, kind: &'static str| {
            found.extend(fits(name).then(|| (typed_name(name), kind)))
        };
        let is_table = |word: &String| table_name.eq_ignore_ascii_case(word);
        match &qualifier {
            Some(name) if schema_name.eq_ignore_ascii_case(name) => offer(table_name, "table"),
            // An alias follows its table.
            Some(name)
                if is_table(name)
                    || words
                        .windows(2)
                        .any(|pair| is_table(&pair[0]) && pair[1] == *name) =>
            {
                offer(column_name, "column")
            }
            Some(_) => {}
            None => {
                offer(schema_name, "schema");
                offer(table_name, "table");
                if !wants_table && words.iter().any(is_table) {
                    offer(column_name, "column");
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_by_the_qualifier_and_by_the_tables_in_the_query() {
        let catalog = [
            ("public", "events", "id"),
            ("public", "events", "Kind"),
            ("sales", "orders", "item"),
        ];
        let catalog = catalog.map(|(schema, table, column)| CatalogColumn {
            schema_name: schema.into(),
            table_name: table.into(),
            column_name: column.into(),
        });
        let complete = |line: &str, rest: &str| {
            candidates(&catalog, &format!("{line}{rest}"), line)
                .into_keys()
                .collect::<Vec<String>>()
        };
        assert_eq!(complete("select * from ev", ""), ["events"]);
        assert_eq!(complete("select * from sa", ""), ["sales"]);
        assert_eq!(complete("select * from sales.", ""), ["orders"]);
        assert_eq!(complete("select i", " from events"), ["id"]);
        assert_eq!(
            complete("select e.k", " from orders o, events as e"),
            ["\"Kind\""]
        );
    }
}
