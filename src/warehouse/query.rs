//! A person's own query. Three things keep it from writing: it is one statement, the server takes
//! it only as a cursor's query, and its transaction is read-only and never commits.

use super::Session;
use crate::model::error::{Code, Error, Result};
use crate::model::schema::table::Sample;
use crate::sql::query::Kind;
use crate::sql::{self, Row};

/// The most that a Redshift of one node fetches at a time.
pub const MAX_ROWS: usize = 1_000;

/// Returns whether there were more rows. The session is of no further use.
pub async fn run(session: Session, text: &str) -> Result<(Sample, bool)> {
    fetch(&session, text)
        .await
        .map_err(|failure| match failure.code {
            Code::ReadOnlyServer => failure.hint("Nothing here may write."),
            // The usual advice is for a load.
            Code::Warehouse if failure.hint.text == super::error::FIX_AND_RETRY => failure.hint(""),
            _ => failure,
        })
}

async fn fetch(session: &Session, text: &str) -> Result<(Sample, bool)> {
    let text = text.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
    let statement = match Kind::of(text) {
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
    for opening in sql::query::OPENING {
        session.execute(opening).await?;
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
    let mut rows = Vec::new();
    let keep = |row: Row| {
        let shortened = |value: Option<String>| Some(value?.chars().take(Sample::WIDTH).collect());
        rows.extend(
            (rows.len() < MAX_ROWS).then(|| row.cells().into_iter().map(shortened).collect()),
        );
        Ok(())
    };
    if Kind::of(text) == Kind::Report {
        let columns = session.with_names(&statement, keep).await?;
        return Ok((Sample { columns, rows }, false));
    }
    session.execute(&statement).await?;
    let columns = session
        .with_names(sql::query::fetch(MAX_ROWS).sql(), keep)
        .await?;
    let more = rows.len() == MAX_ROWS && !session.fetch(&sql::query::fetch(1)).await?.is_empty();
    Ok((Sample { columns, rows }, more))
}
