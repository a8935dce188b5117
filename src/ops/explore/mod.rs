//! Looking inside incoming data, which needs no warehouse: its rows, its values, and what has
//! changed.

pub mod rows;
pub mod values;

use std::sync::Arc;

use super::feeds;
use super::ls::nothing_in;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::source::selection::Selection;
use crate::model::source::snapshot::{FileSelection, Source, SourceFile};
use crate::source::open::Opener;
use crate::source::snapshot::Destination;

/// The chosen files, and how to read them.
struct Subject {
    files: Vec<SourceFile>,
    opener: Opener,
}

/// A source without a schema file has its days found from its folders.
async fn choose(context: &Context, wanted: &FileSelection, job: &Job) -> Result<Subject> {
    let first = wanted
        .locations
        .first()
        .ok_or_else(|| Error::internal("there is no source"))?;
    let source = context.resolve(first, job).await?.location().clone();
    let fed = spec_fed_by(context, &source, job).await;
    let opener = context.opener(fed.as_ref());
    let mut spec = match fed.or(context.settings.schemas.unfiled().cloned()) {
        Some(spec) => spec,
        None => context.settings.schemas.parse("table: t")?,
    };
    spec.snapshots = false;
    spec.partitions.clear();
    let is_part = spec.source.as_ref().is_some_and(|whole| {
        source.as_str().trim_end_matches('/').len() > whole.trim_end_matches('/').len()
    });
    if wanted.days.is_some() && (spec.dated.is_none() || is_part) {
        spec.dated = Some(feeds::dated(context, &source, job).await?.ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("the folders of {source} do not spell days"),
            )
            .hint("Name the feed's top folder, or state `dated` in its schema file.")
        })?);
    }
    let unfiltered = Source::Files(FileSelection {
        partitions: Vec::new(),
        ..wanted.clone()
    });
    let destination = Destination {
        table: &spec.table,
        spec: Some(&spec),
        rules: None,
    };
    let mut files = unfiltered.snapshot(context, destination, job).await?.files;
    // Without a table to say otherwise, month=02 is month=2.
    let as_number = |_: &str, value: &str| {
        value
            .parse::<u64>()
            .map_or(value.into(), |number| number.to_string())
    };
    let partitions = Selection {
        partitions: wanted.partitions.clone(),
        normaliser: Some(Arc::new(as_number)),
        ..Selection::default()
    };
    files.retain(|file| partitions.admits(file.object.place()));
    match files.is_empty() {
        true if wanted.days.is_none() && wanted.partitions.is_empty() => Err(nothing_in(&source)),
        true => Err(Error::new(
            Code::NotFound,
            format!("no file of {} is chosen", describe(wanted)),
        )
        .hint("Check the date and the partitions against its folders.")),
        false => Ok(Subject { files, opener }),
    }
}

/// The sources with their filters, for a heading.
pub fn describe(files: &FileSelection) -> String {
    let filters = files
        .days
        .iter()
        .map(ToString::to_string)
        .chain(files.partitions.iter().map(ToString::to_string));
    [crate::model::text::some_of(&files.locations)]
        .into_iter()
        .chain(filters)
        .collect::<Vec<String>>()
        .join(" ")
}
