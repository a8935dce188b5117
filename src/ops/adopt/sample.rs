//! The little that is read of one feed: the first rows of its two newest days.

use crate::context::{Context, Job};
use crate::formats::reader::ReadLimit;
use crate::lake::ListEntry;
use crate::model::checks::window::Window;
use crate::model::error::Result;
use crate::model::load::mode::Partition;
use crate::model::schema::names;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::selection::{Selection, dated_span};
use crate::ops::feeds::{self, Contents};
use crate::ops::ls::nothing_in;
use crate::source::sample::FirstRows;

/// Text up to this size is read through to count its rows.
const MAX_BYTES_COUNTED: u64 = 8 << 20;

/// The start of one day's files, or of all the files of a feed without days.
pub struct DaySample {
    pub period: Option<Window>,
    pub first_file: Object,
    partition: Partition,
    first: FirstRows,
    /// Of all its files, going by the size of the first.
    pub rows: Option<u64>,
}

/// What is known of a feed.
pub struct FeedSample {
    pub source: Location,
    pub dated: Option<String>,
    /// The keys of its `KEY=VALUE` folders.
    pub partitions: Vec<String>,
    /// Newest first: one, or two.
    pub days: Vec<DaySample>,
    columns: Vec<String>,
}

impl DaySample {
    /// In the order of the rows. Empty if the file has no such column.
    pub fn values(&self, column: &str) -> Vec<Option<&str>> {
        let rows = self.first.rows.iter();
        let in_folder = self.partition.iter().find(|(key, _)| key == column);
        match (
            names::position(self.first.columns.iter().map(|it| it.name.as_str()), column),
            in_folder,
        ) {
            (Some(at), _) => rows.map(|row| row[at].as_deref()).collect(),
            (_, Some((_, value))) => rows.map(|_| value.as_deref()).collect(),
            _ => Vec::new(),
        }
    }

    async fn take(
        context: &Context,
        files: &[&Object],
        is_whole: bool,
        period: Option<Window>,
        job: &Job,
    ) -> Result<Self> {
        let opener = context.opener(None);
        let first_file = files[0].clone();
        let first = opener.first_rows(&first_file, job).await?;
        let mut rows = None;
        if is_whole && (opener.has_footer(&first_file) || first_file.size <= MAX_BYTES_COUNTED) {
            let splits = opener
                .open(first_file.clone(), ReadLimit::Whole, job)
                .await?
                .splits();
            let own: u64 = splits.iter().map(|split| split.rows).sum();
            let bytes: u64 = files.iter().map(|file| file.size).sum();
            rows = Some((own as f64 * bytes as f64 / first_file.size.max(1) as f64).round() as u64);
        }
        Ok(Self {
            period,
            partition: first_file.place().partition(),
            first_file,
            first,
            rows,
        })
    }
}

impl FeedSample {
    pub async fn take(context: &Context, source: &Location, job: &Job) -> Result<Self> {
        let is_plain = source.is_folder() && !feeds::contents(context, source, job).await?.is_table;
        let mut whole = Contents::default();
        let dated = if is_plain {
            feeds::dated(context, source, job).await?
        } else {
            let entry: ListEntry = context.resolve(source.as_str(), job).await?;
            whole.files = context
                .gather(&[entry], &Selection::default(), job)
                .await?
                .objects;
            feeds::pattern_of(source, whole.files.iter())
        };
        let period = |file: &Object| {
            let span = dated_span(dated.as_ref()?, file.path_below(source)?)?;
            crate::model::source::selection::Days::of(span)?.window()
        };
        let leaves = if is_plain {
            // A third day shows that the second has been seen whole.
            let is_enough = |found: &[Contents]| {
                let mut periods: Vec<_> = found.iter().map(|leaf| period(&leaf.files[0])).collect();
                periods.dedup();
                periods.len() > 2 || (dated.is_none() && found.len() > 2)
            };
            feeds::newest(context, source, job, is_enough).await?
        } else {
            vec![whole]
        };
        let is_whole =
            leaves.iter().all(|leaf| !leaf.is_partial) && (dated.is_some() || leaves.len() == 1);
        let mut files: Vec<&Object> = leaves.iter().rev().flat_map(|leaf| &leaf.files).collect();
        files.retain(|file| dated.is_none() || period(file).is_some());
        files.sort_by_key(|file| period(file).map(|period| period.since));
        let mut days = Vec::new();
        for day in files.chunk_by(|a, b| period(a) == period(b)).rev().take(2) {
            days.push(DaySample::take(context, day, is_whole, period(day[0]), job).await?);
        }
        let newest = days.first().ok_or_else(|| nothing_in(source))?;
        let partitions: Vec<String> = newest
            .partition
            .iter()
            .skip(source.partition().len())
            .map(|(key, _)| key.clone())
            .collect();
        let mut columns: Vec<String> = Vec::new();
        for name in days
            .iter()
            .flat_map(|day| &day.first.columns)
            .map(|column| &column.name)
            .chain(&partitions)
        {
            if !columns.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                columns.push(name.clone());
            }
        }
        Ok(Self {
            source: source.clone(),
            dated,
            partitions,
            days,
            columns,
        })
    }

    /// Those of its files, and then those of its folders.
    pub fn column_names(&self) -> impl Iterator<Item = &String> + Clone {
        self.columns.iter()
    }
}
