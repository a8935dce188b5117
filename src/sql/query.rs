//! What surrounds a person's own query.

use super::fragment::{Ident, list, quoted_table};
use super::{Cells, Fragment, Query};
use crate::model::schema::names::TableName;
use crate::model::schema::table::Column;

pub const BEGIN_READ_ONLY: &str = "BEGIN READ ONLY";

/// What a person has typed, as far as it decides how the text is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Query,
    /// EXPLAIN and SHOW, which no cursor takes.
    Report,
    Other,
}

impl Kind {
    /// By the first word. Comments can nest, so only a text that plainly begins with a report is
    /// taken for one; anything after a comment goes into a cursor, where the server takes only a
    /// query.
    pub fn of(text: &str) -> Self {
        let word = |text: &str| {
            text.split(|c: char| !c.is_ascii_alphabetic())
                .next()
                .unwrap_or_default()
                .to_lowercase()
        };
        let mut rest = text.trim_start();
        while let Some(comment) = rest.strip_prefix("--") {
            rest = comment
                .split_once(['\n', '\r'])
                .unwrap_or_default()
                .1
                .trim_start();
        }
        match word(rest).as_str() {
            "explain" | "show" => Self::Report,
            "select" | "with" | "values" | "table" => Self::Query,
            _ if rest.starts_with('(') || rest.starts_with("/*") => Self::Query,
            _ => Self::Other,
        }
    }
}

pub fn declare(query: &str) -> String {
    format!("DECLARE dunnage_query CURSOR FOR\n{query}")
}

/// The query with a limit on its rows, unless it may have one of its own.
pub fn limited(query: &str, rows: usize) -> String {
    let bare = super::case::QUOTED.replace_all(query, " ").to_lowercase();
    let mut depth = 0;
    let outermost = bare.chars().filter(|c| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth == 0
    });
    let outermost: String = outermost.collect();
    let has_own = outermost
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| ["limit", "offset", "top"].contains(&word));
    if has_own || bare.trim_start().starts_with('(') || i32::try_from(rows).is_err() {
        return query.into();
    }
    format!("{query}\nLIMIT {rows}")
}

pub fn fetch(rows: usize) -> Query<Cells> {
    sql!("FETCH FORWARD {rows} FROM dunnage_query", rows).into()
}

/// The query itself, of a statement that was sent.
pub fn as_typed(statement: &str) -> &str {
    statement.strip_prefix(&declare("")).unwrap_or(statement)
}

/// Without `columns`, all of them.
pub fn select_all(table: &TableName, columns: &[Column]) -> String {
    let names = list(columns.iter().map(|column| Ident::new(&column.name)));
    let names: &str = if columns.is_empty() { "*" } else { &names };
    format!("SELECT {names}\nFROM {}\nLIMIT 100", quoted_table(table))
}

/// It lasts as long as the query's transaction.
pub fn set_search_path(schemas: &[String]) -> Fragment {
    sql!(
        "SET LOCAL search_path TO {}",
        list(schemas.iter().map(|schema| Ident::new(schema)))
    )
}

/// A name as a person would type it: in quotes only if it needs them.
pub fn typed_name(name: &str) -> String {
    const RESERVED: [&str; 12] = [
        "order", "group", "user", "table", "from", "to", "end", "select", "default", "desc",
        "limit", "check",
    ];
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && !name.starts_with(|c: char| c.is_ascii_digit());
    if is_plain && !RESERVED.contains(&name) {
        name.into()
    } else {
        Ident::new(name).to_string()
    }
}
