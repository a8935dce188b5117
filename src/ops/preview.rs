//! A look inside one file: a footer and the first pages of its columns, or the start of its text.

use super::ls::nothing_in;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::formats::reader::{DataFile, ReadLimit};
use crate::formats::value::Value;
use crate::lake::ListEntry;
use crate::model::error::{Error, Result};
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::table::Sample;
use crate::model::source::location::Location;
use crate::model::source::object::Object;

pub use crate::formats::parquet::RowGroup;

/// The records of text from which its columns and their types are shown.
const RECORDS_SURVEYED: usize = 1_000;

#[derive(Debug, Clone)]
pub struct Preview {
    pub object: Object,
    pub columns: Vec<SourceColumn>,
    pub storage: Storage,
    /// Not known for text that was not read to its end.
    pub rows: Option<u64>,
    pub sample: Sample,
}

#[derive(Debug, Clone)]
pub enum Storage {
    Parquet {
        writer: Option<String>,
        row_groups: Vec<RowGroup>,
    },
    /// How it was taken to be written.
    Text(Vec<(&'static str, String)>),
}

pub async fn preview(context: &Context, file: &Location, job: &Job) -> Result<Preview> {
    let ListEntry::Object(object) = context.resolve(file.as_str(), job).await? else {
        return Err(nothing_in(file));
    };
    let opener = context.opener(spec_fed_by(context, file, job).await.as_ref());
    let fetch = opener.fetcher(&object, &job.cancel);
    let file = job
        .unless_cancelled(opener.open(object.clone(), ReadLimit::Glance(RECORDS_SURVEYED), job))
        .await?;
    let reading = tokio::task::spawn_blocking(move || {
        let columns = file.columns().to_vec();
        let mut sample = Sample {
            columns: columns.iter().map(|column| column.name.clone()).collect(),
            rows: Vec::new(),
        };
        let all: Vec<usize> = (0..columns.len()).collect();
        let parts = file.parts();
        let shortened = |text: &str| text.chars().take(Sample::WIDTH).collect();
        for part in 0..parts.len() {
            if sample.rows.len() >= Sample::ROWS {
                break;
            }
            file.read(
                fetch.clone(),
                part,
                &all,
                ReadLimit::Glance(Sample::ROWS),
                |batch| {
                    for row in 0..batch
                        .values
                        .num_rows()
                        .min(Sample::ROWS - sample.rows.len())
                    {
                        let values = batch.values.columns().iter().zip(&columns);
                        let values = values.map(|(array, column)| {
                            Some(shortened(&Value::read(array, &column.ty, row).to_text()?))
                        });
                        sample.rows.push(
                            match batch
                                .malformed
                                .iter()
                                .find(|malformed| malformed.row == row)
                            {
                                Some(malformed) => vec![Some(format!(
                                    "✗ {}",
                                    batch.with_line(row, &malformed.reason)
                                ))],
                                None => values.collect(),
                            },
                        );
                    }
                    Ok(sample.rows.len() < Sample::ROWS)
                },
            )?;
        }
        let rows = Some(parts.iter().sum());
        let (storage, rows) = match file {
            DataFile::Parquet(file) => (
                Storage::Parquet {
                    writer: file.writer,
                    row_groups: file.row_groups,
                },
                rows,
            ),
            DataFile::Text(file) => (
                Storage::Text(file.survey.describe()),
                rows.filter(|_| file.survey.complete),
            ),
        };
        Ok(Preview {
            object,
            columns,
            storage,
            rows,
            sample,
        })
    });
    reading.await.map_err(Error::internal)?
}
