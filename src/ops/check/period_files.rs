//! The files that hold one period's rows, and whether each has been loaded.

use std::collections::BTreeMap;

use super::calendar::time_of;
use super::counting::Counter;
use crate::context::{Context, Job};
use crate::model::checks::gaps::Presence;
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::FileState;
use crate::model::schema::names::TableRef;
use crate::model::source::object::{Object, locations};
use crate::model::source::selection::Selection;
use crate::ops::columns::plain_rules;
use crate::ops::gaps;
use crate::ops::tables::describe_in;
use crate::warehouse::{Purpose, catalog};

/// A file with rows of the period, and whether the table has them.
#[derive(Debug, Clone)]
pub struct PeriodFile {
    pub object: Object,
    /// Its rows in the period, or why they could not be counted.
    pub rows: Result<u64>,
    pub state: FileState,
    /// For a feed that another program loads, of which the ledger knows nothing.
    pub presence: Option<Presence>,
}

/// The files of one period, and how many went unread.
#[derive(Debug, Clone)]
pub struct PeriodFiles {
    pub files: Vec<PeriodFile>,
    /// Files that may have rows of the period too, and that the budget did not reach.
    pub unread: usize,
}

/// Goes by the rows' own times, since a row can lie in a folder that is named after a far later
/// time.
pub async fn files_of(
    context: &Context,
    table: &TableRef,
    period: Window,
    job: &Job,
) -> Result<PeriodFiles> {
    let described =
        describe_in(context, &context.connect(Purpose::Read, job).await?, table).await?;
    let Some((spec, source)) = described
        .spec
        .as_ref()
        .and_then(|spec| Some((spec, spec.source.as_ref()?)))
    else {
        return Err(
            Error::new(Code::NoSource, format!("there is no source for {table}"))
                .hint("Name one with `source:` in the table's schema file."),
        );
    };
    let root = context.resolve(source, job).await?;
    let listed = context
        .gather(
            std::slice::from_ref(&root),
            &Selection::excluding(Some(spec), &[]),
            job,
        )
        .await?
        .objects;
    let mut counter = Counter::open(
        context,
        &described,
        root.location(),
        Some(time_of(&described)?),
        job,
    )
    .await?;
    let unread = counter
        .count_around(&listed.iter().collect::<Vec<_>>(), &[period])
        .await?;

    let rows_of = |object: &Object| match counter.failure(object) {
        Some(failure) => Some(Err(failure.clone())),
        None => counter
            .rows_in(object, period)
            .filter(|rows| *rows > 0)
            .map(Ok),
    };
    let (objects, rows): (Vec<Object>, Vec<Result<u64>>) = listed
        .iter()
        .filter_map(|object| Some((object.clone(), rows_of(object)?)))
        .unzip();
    counter.save(&listed).await;

    let mut presence = BTreeMap::new();
    if spec.loaded_by.is_some() && spec.sequence.is_some() && !objects.is_empty() {
        presence = gaps::presence(
            context,
            table,
            objects
                .iter()
                .map(|object| object.location.to_string())
                .collect(),
            job,
        )
        .await?;
    }
    let session = context.connect(Purpose::Read, job).await?;
    let history = context
        .load_history(
            &session,
            &plain_rules(&described)?,
            Some(&locations(&objects)),
        )
        .await?;
    let is_empty = catalog::is_empty(&session, described.table.name()).await?;
    let file = |(object, rows): (Object, Result<u64>)| PeriodFile {
        state: history.state(&object, is_empty),
        presence: spec.loaded_by.as_ref().map(|_| {
            presence
                .get(&object.location)
                .copied()
                .unwrap_or(Presence::Unchecked)
        }),
        object,
        rows,
    };
    Ok(PeriodFiles {
        files: objects.into_iter().zip(rows).map(file).collect(),
        unread,
    })
}
