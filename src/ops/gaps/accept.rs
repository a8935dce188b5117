//! Accepting missing IDs, so that they no longer alert and are never replayed, and taking that back.

use super::{Scan, Search, survey};
use crate::model::error::{Error, Result};
use crate::model::gaps::Status;
use crate::model::ids::IdRange;
use crate::model::ledger::Ruling;
use crate::model::names::TableRef;
use crate::model::sequence::{SequenceNames, StreamRange};
use crate::model::text::some_of;
use crate::ops::tables::describe_in;
use crate::ops::{Context, Job, operator, read_only};
use crate::warehouse::Purpose;

const LONGEST_REASON: usize = 1_000;

/// Without a `reason`, reopens. Only IDs that are missing now are accepted, so that a generous
/// range cannot hide rows that are lost later.
pub async fn rule(
    context: &Context,
    table: &TableRef,
    names: &SequenceNames,
    ranges: &[StreamRange],
    reason: Option<&str>,
    job: &Job,
) -> Result<()> {
    if context.settings.read_only {
        return Err(read_only());
    }
    let reason = reason.map(|reason| reason.trim().to_owned());
    if reason.as_ref().is_some_and(|reason| !(1..=LONGEST_REASON).contains(&reason.chars().count())) {
        return Err(Error::usage("usage", "the reason is empty, or over 1,000 characters")
            .hint("Say in a sentence why these IDs will never come."));
    }
    let session = context.connect(Purpose::Experiment, job).await?;
    let described = describe_in(context, &session, table).await?;
    let search = Search { names: names.clone(), ranges: ranges.to_vec(), scan: Scan::Nothing, ..Search::default() };
    let found = survey(context, &described, &search, job, drop).await?;
    let concerned = found.gaps.ranges.iter().filter(|gap| reason.is_some() || gap.status == Status::Accepted);
    let concerned: Vec<(String, IdRange)> = concerned.map(|gap| (gap.stream.to_string(), gap.ids)).collect();
    if concerned.is_empty() {
        let listing =
            context.command("gaps", &found.gaps.table, Search { names: names.clone(), ..Search::default() }.flags());
        let state = if reason.is_some() { "missing from" } else { "accepted as missing from" };
        return Err(Error::usage("usage", format!("no ID in {} is {state} {}", some_of(ranges), found.gaps.table))
            .hint(format!("Check the range against the list that `{listing}` prints.")));
    }
    let ledger = context.ledger(&session);
    let ordinal = ledger.accepted(&described.table, &found.sequence).await?.1 + 1;
    let ruling =
        Ruling { ranges: concerned, reason, ordinal, database_user: session.user.clone(), operator: operator() };
    ledger.rule(&described.table, &found.sequence, &ruling).await
}
