//! The SQL tab's queries, the history of them, and the statements that dunnage itself has sent.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;

use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::schema::table::Sample;
use crate::sql::Cells;
use crate::sql::query::Kind;
use crate::warehouse::{Purpose, query};

pub use crate::sql::query::{as_typed, select_all, typed_name};
pub use crate::sql::rows::catalog::CatalogColumn;
pub use crate::warehouse::query::TypedQuery;
pub use crate::warehouse::sql_log::Sent;

const MAX_HISTORY: usize = 200;
/// A longer query was pasted, and would slow down reading the history for good.
const MAX_REMEMBERED_BYTES: usize = 64 << 10;
const MAX_COMPLETIONS: usize = 200_000;
/// What the rows on the screen may take. A file can have them all.
const MAX_SHOWN_BYTES: usize = 200 << 20;

/// The first rows of a person's query.
#[derive(Debug, Clone)]
pub struct QueryResult {
    pub rows: Sample,
    /// Whether the query has more rows than were fetched.
    pub more: bool,
    pub took: Duration,
}

pub async fn completions(context: &Context, job: &Job) -> Result<Vec<CatalogColumn>> {
    let session = context.connect(Purpose::Read, job).await?;
    session
        .fetch(&session.sql().all_columns(MAX_COMPLETIONS))
        .await
}

pub async fn run(
    context: &Context,
    typed: &TypedQuery,
    most: usize,
    job: &Job,
) -> Result<QueryResult> {
    let text = &typed.text;
    // What is not a query could be a statement with a password in it.
    if Kind::of(text) != Kind::Other && text.len() <= MAX_REMEMBERED_BYTES {
        _ = remember(context, text).await;
    }
    job.doing("Running the query");
    let session = context.connect(Purpose::Read, job).await?;
    let started = Instant::now();
    let mut rows = Sample {
        columns: Vec::new(),
        rows: Vec::new(),
    };
    let mut bytes = 0;
    let mut keep = |columns: &[String], mut page: Vec<Cells>| {
        for value in page.iter_mut().flatten().flatten() {
            if let Some((end, _)) = value.char_indices().nth(Sample::WIDTH) {
                *value = value[..end].to_owned();
            }
            bytes += value.len() + size_of::<String>();
        }
        rows.columns = columns.to_vec();
        rows.rows.extend(page);
        if bytes <= MAX_SHOWN_BYTES {
            return Ok(());
        }
        Err(Error::new(Code::Usage, "these rows are too large to show")
            .hint("Select fewer columns, or save the result to a file."))
    };
    let more = query::run(session, typed, most, &mut keep).await?;
    Ok(QueryResult {
        rows,
        more,
        took: started.elapsed(),
    })
}

fn history_file(context: &Context) -> PathBuf {
    context.settings.data_dir.join("queries.json")
}

/// Oldest first. A history that cannot be read is an empty one.
pub async fn earlier(context: &Context) -> Vec<String> {
    serde_json::from_slice(
        &tokio::fs::read(history_file(context))
            .await
            .unwrap_or_default(),
    )
    .unwrap_or_default()
}

async fn remember(context: &Context, text: &str) -> std::io::Result<()> {
    let mut queries = earlier(context).await;
    queries.retain(|query| query != text);
    queries.push(text.into());
    tokio::fs::create_dir_all(&context.settings.data_dir).await?;
    let mut file = tokio::fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(history_file(context))
        .await?;
    file.write_all(&serde_json::to_vec(
        &queries[queries.len().saturating_sub(MAX_HISTORY)..],
    )?)
    .await?;
    file.flush().await
}

pub fn statements(context: &Context) -> Vec<Sent> {
    context.sql_log.newest_first()
}
