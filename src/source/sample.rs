//! The start of a file, for working out how it is written.

use tokio::task::spawn_blocking;

use super::open::Opener;
use crate::context::Job;
use crate::formats::reader::{Batch, ReadLimit, ReadRequest};
use crate::formats::text::input::Input;
use crate::formats::text::proposals::Head;
use crate::formats::value::Value;
use crate::model::error::{Error, Result};
use crate::model::schema::source_type::SourceColumn;
use crate::model::source::object::Object;

const ROWS: usize = 1_000;

/// A file's first rows as text.
#[derive(Default, PartialEq)]
pub struct FirstRows {
    pub columns: Vec<SourceColumn>,
    pub rows: Vec<Vec<Option<String>>>,
    /// Where each begins, in a text file.
    pub lines: Vec<u64>,
}

impl Opener {
    /// `None` for a file that is no text.
    pub async fn head(&self, object: &Object, job: &Job) -> Option<Head> {
        let fetch = self.fetcher(object, &job.cancel);
        let object = object.clone();
        let settings = self.settings.clone();
        let reading = spawn_blocking(move || {
            let input = Input::open(&object, fetch, None, &settings).ok()?;
            Some(Head {
                bytes: input.ahead().to_vec(),
                first_line: input.line,
            })
        });
        reading.await.ok()?
    }

    pub async fn first_rows(&self, object: &Object, job: &Job) -> Result<FirstRows> {
        let fetch = self.fetcher(object, &job.cancel);
        let limit = ReadLimit::Sample(ROWS);
        let file = self.open(object.clone(), limit, job).await?;
        let reading = spawn_blocking(move || {
            let mut first = FirstRows {
                columns: file.columns().to_vec(),
                ..FirstRows::default()
            };
            let columns: Vec<usize> = (0..first.columns.len()).collect();
            let mut take = |batch: Batch| {
                let cells = |row: usize| {
                    let arrays = batch.values.columns().iter().zip(&first.columns);
                    arrays
                        .map(|(array, column)| {
                            Some(Value::read(array, &column.ty, row).to_text()?.into_owned())
                        })
                        .collect()
                };
                first.rows = (0..batch.values.num_rows().min(ROWS)).map(cells).collect();
                first.lines = batch.lines;
                Ok(false)
            };
            if file.splits().first().is_some_and(|split| split.rows > 0) {
                file.read(
                    ReadRequest {
                        fetch,
                        split: 0,
                        columns: &columns,
                        limit,
                    },
                    &mut take,
                )?;
            }
            Ok(first)
        });
        reading.await.map_err(Error::internal)?
    }
}
