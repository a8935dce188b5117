//! Summing up the values of some files, and comparing two such summaries.

use futures_util::TryStreamExt;

use super::{Subject, choose, describe};
use crate::context::{Context, Event, Job, Progress};
pub use crate::formats::explore::bins::Bar;
use crate::formats::explore::changes;
pub use crate::formats::explore::changes::Change;
pub use crate::formats::explore::scalar::{Family, Scalar};
pub use crate::formats::explore::summary::{ColumnSummary, MAX_NESTED, Origin, Summary};
use crate::formats::value::spellings::Separators;
use crate::model::error::Result;
use crate::model::source::snapshot::{FileSelection, SourceFile};
use crate::model::text::{count, fit, percent, plural};
use crate::source::open::Opener;
use crate::source::scan::scan;

/// The commonest values that are shown of a column.
pub const TOP_VALUES: usize = 10;

/// The values of one folder or day.
#[derive(Debug, Clone)]
pub struct Side {
    pub name: String,
    pub files: usize,
    pub summary: Summary,
}

/// The result of `compare`.
#[derive(Debug, Clone)]
pub struct Contrast {
    pub sides: [Side; 2],
    pub changes: Vec<Change>,
}

/// Nothing is cached, since a summary holds values.
pub(in crate::ops) async fn summarise_files(
    opener: &Opener,
    files: Vec<SourceFile>,
    job: &Job,
) -> Result<Summary> {
    let total = files.iter().map(|file| file.object.size).sum();
    let mut progress = Progress {
        activity: "Reading values",
        done: 0,
        total,
        rows: 0,
    };
    let separators = Separators::of(&opener.settings);
    let mut parts = scan(
        opener,
        files.into_iter().enumerate().collect(),
        job,
        move |split, emit| {
            let columns = split.file.columns();
            let mut summary = Summary::of(columns);
            split.read(&Vec::from_iter(0..columns.len()), |batch, first| {
                summary.add(batch, columns, separators, first);
                Ok(())
            })?;
            summary.add_folders(&split.source.partition);
            emit((split.bytes_of(split.rows()), summary))
        },
    );
    let mut whole = Summary::default();
    while let Some((bytes, part)) = parts.try_next().await? {
        job.tell(Event::Progress(progress.after(bytes, part.rows)));
        whole.merge(part);
    }
    Ok(whole)
}

pub async fn summarise(context: &Context, wanted: &FileSelection, job: &Job) -> Result<Side> {
    let Subject { files, opener } = choose(context, wanted, job).await?;
    Ok(Side {
        name: describe(wanted),
        files: files.len(),
        summary: summarise_files(&opener, files, job).await?,
    })
}

pub async fn compare(
    context: &Context,
    [before, after]: &[FileSelection; 2],
    job: &Job,
) -> Result<Contrast> {
    let sides = [
        summarise(context, before, job).await?,
        summarise(context, after, job).await?,
    ];
    Ok(Contrast {
        changes: changes::between(&sides[0].summary, &sides[1].summary),
        sides,
    })
}

/// What was not looked at, a sentence each.
pub fn caveats(summary: &Summary) -> Vec<String> {
    let malformed = (summary.malformed > 0).then(|| {
        format!(
            "{} cannot be taken apart",
            plural(summary.malformed, "record")
        )
    });
    let nested = summary.is_cut_short.then(|| {
        format!(
            "only the first {} nested columns were looked at",
            count(MAX_NESTED)
        )
    });
    malformed.into_iter().chain(nested).collect()
}

/// An estimate is marked as one.
pub fn distinct(column: &ColumnSummary) -> String {
    format!(
        "{}{}",
        if column.frequencies.is_exact() {
            ""
        } else {
            "~"
        },
        count(column.distinct())
    )
}

pub fn ends(column: &ColumnSummary) -> [String; 2] {
    column
        .spread()
        .ends
        .as_ref()
        .map(|ends| ends.each_ref().map(Scalar::text))
        .unwrap_or_default()
}

/// The commonest values that repeat, with their shares.
pub fn commonest(column: &ColumnSummary, most: usize) -> String {
    let ranked = column
        .frequencies
        .ranked()
        .into_iter()
        .take(most)
        .filter(|(_, times)| *times > 1);
    let each: Vec<String> = ranked
        .map(|(value, times)| {
            format!(
                "{} {}",
                fit(&value.text(), 24),
                percent(times, column.present())
            )
        })
        .collect();
    each.join(", ")
}
