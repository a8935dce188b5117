//! A person's own query. Three things keep it from writing: it is one statement, the server takes
//! it only as a cursor's query, and its transaction is read-only and never commits.

use super::Session;
use crate::model::error::{Code, Error, Result};
use crate::sql::query::Kind;
use crate::sql::{self, Cells, Row};

/// The most that a Redshift of one node fetches at a time.
const ROWS_PER_FETCH: usize = 1_000;

/// A query as a person typed it, with the schemas that its tables are looked for in.
#[derive(Debug, Clone, Default)]
pub struct TypedQuery {
    pub text: String,
    /// Without any, the server's own.
    pub search_path: Vec<String>,
}

/// Takes the names of the columns and some of the rows.
pub type PageSink<'a> = dyn FnMut(&[String], Vec<Cells>) -> Result<()> + Send + 'a;

/// Hands `each` up to `most` rows, a page at a time and at least one page. Returns whether there
/// were more. The session is of no further use.
pub async fn run(
    session: Session,
    query: &TypedQuery,
    most: usize,
    each: &mut PageSink<'_>,
) -> Result<bool> {
    fetch(&session, query, most, each)
        .await
        .map_err(|failure| match failure.code {
            Code::ReadOnlyServer => failure.hint("Nothing here may write."),
            // The usual advice is for a load.
            Code::Warehouse if failure.hint.text == super::error::FIX_AND_RETRY => {
                failure.hint("Correct the query, and run it again.")
            }
            _ => failure,
        })
}

async fn page(session: &Session, statement: &str) -> Result<(Vec<String>, Vec<Cells>)> {
    let mut rows = Vec::new();
    let keep = |row: Row| {
        rows.push(row.cells());
        Ok(())
    };
    Ok((session.with_names(statement, keep).await?, rows))
}

async fn fetch(
    session: &Session,
    query: &TypedQuery,
    most: usize,
    each: &mut PageSink<'_>,
) -> Result<bool> {
    match fetch_in(sql::query::BEGIN_READ_ONLY, session, query, most, each).await {
        // Redshift notes an external or a shared table in its catalog as it reads it. The cursor
        // still takes nothing but a query, and the transaction still never commits.
        Err(failure)
            if session.sql().engine().reads_s3()
                && failure
                    .message
                    .contains("Failed to incorporate external table") =>
        {
            session.execute(sql::ROLLBACK).await?;
            fetch_in(sql::BEGIN, session, query, most, each).await
        }
        outcome => outcome,
    }
}

async fn fetch_in(
    begin: &str,
    session: &Session,
    query: &TypedQuery,
    most: usize,
    each: &mut PageSink<'_>,
) -> Result<bool> {
    let statement = open(begin, session, query, most).await?;
    if Kind::of(&query.text) == Kind::Report {
        let (columns, rows) = page(session, &statement).await?;
        return each(&columns, rows).map(|()| false);
    }
    session.execute(&statement).await?;
    let mut left = most;
    while left > 0 {
        let wanted = left.min(ROWS_PER_FETCH);
        let (columns, rows) = page(session, sql::query::fetch(wanted).sql()).await?;
        let is_last = rows.len() < wanted;
        each(&columns, rows)?;
        if is_last {
            return Ok(false);
        }
        left -= wanted;
    }
    Ok(!session.fetch(&sql::query::fetch(1)).await?.is_empty())
}

/// Begins the transaction, and returns the one statement to send in it.
async fn open(begin: &str, session: &Session, query: &TypedQuery, most: usize) -> Result<String> {
    let text = query
        .text
        .trim_end_matches(|c: char| c == ';' || c.is_whitespace());
    let statement = match Kind::of(text) {
        Kind::Query if session.sql().engine().builds_cursors_whole() => {
            sql::query::declare(&sql::query::limited(text, most.saturating_add(1)))
        }
        Kind::Query => sql::query::declare(text),
        Kind::Report => text.to_owned(),
        Kind::Other => {
            return Err(Error::new(
                Code::NotAQuery,
                "this is not a query, and nothing here may write",
            )
            .hint("Begin with SELECT, WITH, VALUES, TABLE, EXPLAIN or SHOW."));
        }
    };
    // After its first query, a transaction can no longer be made writable.
    for opening in [begin, sql::PING] {
        session.execute(opening).await?;
    }
    if !query.search_path.is_empty() {
        session
            .execute(&sql::query::set_search_path(&query.search_path))
            .await?;
    }
    // Whether a semicolon ends the statement depends on the server's own rules for quotes and
    // comments.
    match (text.contains(';'), session.sql().engine().parses_ahead()) {
        (false, _) => {}
        (true, true) => session.parse(&statement).await.map_err(|failure| {
            match failure.message.contains("multiple commands") {
                true => {
                    Error::new(Code::Usage, "this is several statements").hint("Run one at a time.")
                }
                false => failure,
            }
        })?,
        (true, false) => {
            return Err(
                Error::new(Code::Usage, "there is a semicolon before the end")
                    .hint("Run one statement at a time, and write a semicolon in text as CHR(59)."),
            );
        }
    }
    Ok(statement)
}
