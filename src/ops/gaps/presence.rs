//! For a feed that another program loads, how much of each file is in the table. No ledger knows,
//! so its IDs tell.

use std::collections::BTreeMap;

use super::coverage::SearchTarget;
use super::holes::Holes;
use super::lake::LakeSearch;
use super::table;
use crate::context::{Context, Job};
use crate::model::checks::gaps::Presence;
use crate::model::checks::search::Search;
use crate::model::checks::sequence::{IdsByStream, Sequence, SequenceNames};
use crate::model::checks::window::Window;
use crate::model::error::Result;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::ops::tables::describe_in;
use crate::warehouse::Purpose;

/// The table is searched only where these sources have IDs, so that one folder of a large feed is
/// quick.
pub async fn presence(
    context: &Context,
    table: &TableRef,
    sources: Vec<String>,
    job: &Job,
) -> Result<BTreeMap<Location, Presence>> {
    let described =
        describe_in(context, &context.connect(Purpose::Read, job).await?, table).await?;
    let table = &described.table;
    let sequence = Sequence::resolve(table, described.spec.as_ref(), &SequenceNames::default())?;
    let search = Search {
        sources,
        ..Search::default()
    };
    let Some(mut lake) = LakeSearch::list(context, &described, &sequence, &search, job).await?
    else {
        return Ok(BTreeMap::new());
    };
    let searching = async {
        let mut holes = Holes::default();
        let mut bounds = table::bounds(
            &context.connect(Purpose::Read, job).await?,
            table,
            &sequence,
            Window::default(),
        )
        .await?;
        // Without ends to go by, no file is ruled out by its age.
        lake.choose(
            SearchTarget {
                holes: &holes,
                ends: Some(&BTreeMap::new()),
            },
            job,
        )
        .await?;
        lake.widen(&mut bounds, job).await?;
        let span = lake.span();
        let in_files =
            |(stream, ids)| Some((stream, [span?.shared_with(ids)?].into_iter().collect()));
        let expected: IdsByStream = bounds.into_iter().filter_map(in_files).collect();
        job.doing(format!("Reading the IDs of {}", table.name()));
        holes
            .search(
                &context.connect(Purpose::Read, job).await?,
                table,
                &sequence,
                &expected,
            )
            .await?;
        let evidence = lake.find(&holes.missing, job).await?;
        Ok(lake.presence(&evidence))
    };
    let outcome = searching.await;
    lake.remember().await;
    outcome
}
