//! The start of a file, for working out how it is written.

use std::ops::Range;
use tokio::task::spawn_blocking;

use super::open::Opener;
use crate::context::Job;
use crate::formats::reader::Fetch;
use crate::formats::reader::FileReader;
use crate::formats::reader::SplitInfo;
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

/// Gives `each` the `wanted` rows of a file, counted from 0, with all their columns.
pub fn each_row(
    file: &dyn FileReader,
    fetch: &Fetch,
    wanted: Range<u64>,
    mut each: impl FnMut(&Batch, usize),
) -> Result<()> {
    let columns = Vec::from_iter(0..file.columns().len());
    let limit = if wanted.start == 0 {
        ReadLimit::Sample(wanted.end as usize)
    } else {
        ReadLimit::Whole
    };
    let mut start = 0;
    for (split, SplitInfo { rows }) in file.splits().into_iter().enumerate() {
        if rows > 0 && start < wanted.end && start + rows > wanted.start {
            let request = ReadRequest {
                fetch: fetch.clone(),
                split,
                columns: &columns,
                limit,
            };
            let mut next = start;
            file.read_near(
                request,
                wanted.start.saturating_sub(start),
                &mut |batch, skipped| {
                    let numbered = (0..batch.values.num_rows()).zip(next + skipped..);
                    numbered
                        .filter(|(_, number)| wanted.contains(number))
                        .for_each(|(row, _)| each(&batch, row));
                    next += batch.values.num_rows() as u64;
                    Ok(next + skipped < wanted.end)
                },
            )?;
        }
        start += rows;
    }
    Ok(())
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
        let file = self
            .open(object.clone(), ReadLimit::Sample(ROWS), job)
            .await?;
        let reading = spawn_blocking(move || {
            let mut first = FirstRows {
                columns: file.columns().to_vec(),
                ..FirstRows::default()
            };
            each_row(file.as_ref(), &fetch, 0..ROWS as u64, |batch, row| {
                let arrays = batch.values.columns().iter().zip(&first.columns);
                first.rows.push(
                    arrays
                        .map(|(array, column)| {
                            Some(Value::read(array, &column.ty, row).to_text()?.into_owned())
                        })
                        .collect(),
                );
                first.lines.extend(batch.lines.get(row));
            })?;
            Ok(first)
        });
        reading.await.map_err(Error::internal)?
    }
}
