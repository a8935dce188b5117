//! A look inside one file: a footer and the first pages of its columns, or the start of its text.

use super::ls::nothing_in;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::formats::reader::{Batch, Fetch, FileReader, ReadLimit, ReadRequest};
use crate::formats::value::Value;
use crate::lake::ListEntry;
use crate::model::error::{Error, Result};
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::table::Sample;
use crate::model::source::location::Location;
use crate::model::source::object::Object;

pub use crate::formats::reader::Storage;

/// The records of text from which its columns and their types are shown.
const RECORDS_SAMPLED: usize = 1_000;

/// One file's columns, its storage and its first rows.
#[derive(Debug, Clone)]
pub struct Preview {
    pub object: Object,
    pub columns: Vec<SourceColumn>,
    pub storage: Storage,
    /// Not known for text that was not read to its end.
    pub rows: Option<u64>,
    pub sample: Sample,
}

pub async fn preview(context: &Context, file: &Location, job: &Job) -> Result<Preview> {
    let ListEntry::Object(object) = context.resolve(file.as_str(), job).await? else {
        return Err(nothing_in(file));
    };
    let opener = context.opener(spec_fed_by(context, file, job).await.as_ref());
    let fetch = opener.fetcher(&object, &job.cancel);
    let file = job
        .unless_cancelled(opener.open(object.clone(), ReadLimit::Sample(RECORDS_SAMPLED), job))
        .await?;
    let reading = tokio::task::spawn_blocking(move || {
        let rows = file
            .is_counted()
            .then(|| file.splits().iter().map(|split| split.rows).sum());
        let sample = first_rows(file.as_ref(), &fetch)?;
        Ok(Preview {
            object,
            columns: file.columns().to_vec(),
            storage: file.storage(),
            rows,
            sample,
        })
    });
    reading.await.map_err(Error::internal)?
}

fn first_rows(file: &dyn FileReader, fetch: &Fetch) -> Result<Sample> {
    let columns = file.columns();
    let all: Vec<usize> = (0..columns.len()).collect();
    let mut rows = Vec::new();
    for split in 0..file.splits().len() {
        if rows.len() >= Sample::ROWS {
            break;
        }
        let request = ReadRequest {
            fetch: fetch.clone(),
            split,
            columns: &all,
            limit: ReadLimit::Sample(Sample::ROWS),
        };
        file.read(request, &mut |batch| {
            let wanted = batch.values.num_rows().min(Sample::ROWS - rows.len());
            rows.extend((0..wanted).map(|row| cells(&batch, columns, row)));
            Ok(rows.len() < Sample::ROWS)
        })?;
    }
    Ok(Sample {
        columns: columns.iter().map(|column| column.name.clone()).collect(),
        rows,
    })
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
