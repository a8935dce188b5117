//! A look inside one file: a footer and the first pages of its columns, or the start of its text.

use super::ls::nothing_in;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::formats::reader::{Batch, ReadLimit};
use crate::formats::value::Value;
use crate::lake::ListEntry;
use crate::model::error::{Error, Result};
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::table::Sample;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::selection::Selection;
use crate::source::sample::each_row;

pub use crate::formats::reader::Storage;

/// The records of text from which its columns and their types are shown.
const RECORDS_SAMPLED: usize = 1_000;

const PAGE_ROWS: u64 = 1_000;

/// One file's columns, its storage and its first rows.
#[derive(Debug, Clone)]
pub struct Preview {
    pub object: Object,
    pub columns: Vec<SourceColumn>,
    pub storage: Storage,
    /// Not known for text that was not read to its end.
    pub rows: Option<u64>,
    pub sample: Sample,
    /// The rows of the file that come before `sample`.
    pub skipped: u64,
}

/// Which rows of a file are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Portion {
    /// A few, for which little has to be fetched.
    Start,
    /// Those that follow this many.
    After(u64),
    /// Those that end with this row, or with the last.
    UpTo(u64),
}

pub async fn preview(
    context: &Context,
    file: &Location,
    portion: Portion,
    job: &Job,
) -> Result<Preview> {
    let limit = if portion == Portion::Start {
        ReadLimit::Sample(RECORDS_SAMPLED)
    } else {
        ReadLimit::Whole
    };
    let entry = context.resolve(file.as_str(), job).await?;
    let ListEntry::Object(stored) = entry.clone() else {
        return Err(nothing_in(file));
    };
    // A file of a table is shown as the table sees it, and any other as it is.
    let listed = match context.list(&[entry], &Selection::default(), job).await {
        Err(_) if file.upstream().is_none() => None,
        listing => listing?.find(file).cloned(),
    };
    let object = listed.unwrap_or(stored);
    let opener = context.opener(spec_fed_by(context, file, job).await.as_ref());
    let fetch = opener.fetcher(&object, &job.cancel);
    let file = job
        .unless_cancelled(opener.open(object.clone(), limit, job))
        .await?;
    let reading = tokio::task::spawn_blocking(move || {
        let rows: Option<u64> = file
            .is_counted()
            .then(|| file.splits().iter().map(|split| split.rows).sum());
        let wanted = match portion {
            Portion::Start => 0..Sample::ROWS as u64,
            Portion::After(rows) => rows..rows + PAGE_ROWS,
            Portion::UpTo(row) => {
                let end = row.min(rows.unwrap_or(0));
                end.saturating_sub(PAGE_ROWS)..end
            }
        };
        let mut sample = Sample {
            columns: file
                .columns()
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            rows: Vec::new(),
        };
        each_row(file.as_ref(), &fetch, wanted.clone(), |batch, row| {
            sample.rows.push(cells(batch, file.columns(), row))
        })?;
        Ok(Preview {
            skipped: wanted.start,
            object,
            columns: file.columns().to_vec(),
            storage: file.storage(),
            rows,
            sample,
        })
    });
    reading.await.map_err(Error::internal)?
}

/// A record that could not be taken apart has one cell, which says why.
fn cells(batch: &Batch, columns: &[SourceColumn], row: usize) -> Vec<Option<String>> {
    if let Some(malformed) = batch
        .malformed
        .iter()
        .find(|malformed| malformed.row == row)
    {
        return vec![Some(format!(
            "✗ {}",
            batch.with_line(row, &malformed.reason)
        ))];
    }
    let values = batch
        .values
        .columns()
        .iter()
        .zip(columns)
        .map(|(array, column)| Value::read(array, &column.ty, row));
    values
        .map(|value| Some(value.to_text()?.chars().take(Sample::WIDTH).collect()))
        .collect()
}
