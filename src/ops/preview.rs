//! A look inside one file, from its footer and the first pages of its columns.

use super::ls::{Entry, nothing_in};
use super::{Context, Job, scan};
use crate::formats::parquet::{Appetite, ParquetFile};
use crate::formats::value::Value;
use crate::model::error::{Error, Result};
use crate::model::location::Location;
use crate::model::object::Object;
use crate::model::source_type::SourceColumn;
use crate::model::table::Sample;

pub use crate::formats::parquet::RowGroup;

#[derive(Debug, Clone)]
pub struct Preview {
    pub object: Object,
    pub columns: Vec<SourceColumn>,
    pub row_groups: Vec<RowGroup>,
    pub rows: u64,
    pub writer: Option<String>,
    pub sample: Sample,
}

pub async fn preview(context: &Context, file: &Location, job: &Job) -> Result<Preview> {
    let Entry::Object(object) = context.resolve(file.as_str(), job).await? else { return Err(nothing_in(file)) };
    let fetch = scan::fetcher(&context.lake, &object, &job.cancel);
    let file: ParquetFile = job.unless_cancelled(scan::open(&context.lake, object)).await?;
    let reading = tokio::task::spawn_blocking(move || {
        let mut sample =
            Sample { columns: file.columns.iter().map(|column| column.name.clone()).collect(), rows: Vec::new() };
        let all: Vec<usize> = (0..file.columns.len()).collect();
        for group in 0..file.row_groups.len() {
            if sample.rows.len() >= Sample::ROWS {
                break;
            }
            file.read(fetch.clone(), group, &all, Appetite::Glance(Sample::ROWS), |batch| {
                for row in 0..batch.num_rows().min(Sample::ROWS - sample.rows.len()) {
                    let values = batch
                        .columns()
                        .iter()
                        .zip(&file.columns)
                        .map(|(array, column)| Value::read(array, &column.ty, row));
                    sample.rows.push(
                        values.map(|value| Some(value.to_text()?.chars().take(Sample::WIDTH).collect())).collect(),
                    );
                }
                Ok(sample.rows.len() < Sample::ROWS)
            })?;
        }
        Ok(Preview {
            rows: file.rows(),
            object: file.object,
            columns: file.columns,
            row_groups: file.row_groups,
            writer: file.writer,
            sample,
        })
    });
    reading.await.map_err(Error::internal)?
}
