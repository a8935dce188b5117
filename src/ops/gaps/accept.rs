//! Accepting missing IDs, so that they no longer alert and are never replayed, and taking that
//! back.

use super::{Gaps, run_search, subject_of};
use crate::context::{Context, Job};
use crate::model::checks::gaps::{Gap, KNOWN_TO_BE_IN_FILES, Status};
use crate::model::checks::search::{Scan, Search};
use crate::model::checks::sequence::StreamRange;
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Finding, Fix, Remedy, Result, Setting};
use crate::model::load::ledger::DecidedRange;
use crate::model::schema::names::TableRef;
use crate::model::text::{plural, some_of};
use crate::ops::gap_decisions;
use crate::ops::tables::describe_in;
use crate::warehouse::Purpose;

/// Without a `reason`, reopens. Only IDs that are missing now are accepted, so that a generous
/// range cannot hide rows that are lost later. Returns a warning for those that were not proved
/// absent.
pub async fn rule(
    context: &Context,
    table: &TableRef,
    search: &Search,
    ranges: &[StreamRange],
    reason: Option<&str>,
    job: &Job,
) -> Result<Vec<Finding>> {
    let reason = gap_decisions::checked_reason(context, reason)?;
    let described =
        describe_in(context, &context.connect(Purpose::Read, job).await?, table).await?;
    let scan = if reason.is_some() {
        search.scan
    } else {
        Scan::None
    };
    let within = Search {
        ranges: ranges.to_vec(),
        window: Window::default(),
        scan,
        ..search.clone()
    };
    let found = run_search(context, &described, &within, job, None).await?;
    let ruled = |gap: &Gap| DecidedRange {
        stream: gap.stream.to_string(),
        ids: found.sequence.step.cover(gap.ids),
        reason: reason.map(|reason| {
            reason.to_owned()
                + if gap.files.is_empty() {
                    ""
                } else {
                    KNOWN_TO_BE_IN_FILES
                }
        }),
    };
    let concerned = found
        .gaps
        .ranges
        .iter()
        .filter(|gap| reason.is_some() || gap.status == Status::Accepted);
    let concerned: Vec<DecidedRange> = concerned.map(ruled).collect();
    if concerned.is_empty() {
        let flags = Search {
            names: search.names.clone(),
            ..Search::default()
        }
        .flags();
        let listing = context.command("gaps", &found.gaps.table, flags);
        let state = if reason.is_some() {
            "missing from"
        } else {
            "accepted as missing from"
        };
        return Err(Error::new(
            Code::Usage,
            format!(
                "no ID in {} is {state} {}",
                some_of(ranges),
                found.gaps.table
            ),
        )
        .hint("Check the range against the list.")
        .remedy(Remedy::Open {
            fix: Fix::Gaps((&found.gaps.table).into()),
            command: listing,
        }));
    }
    gap_decisions::record(
        context,
        &described.table,
        subject_of(&described.table, &found.sequence),
        concerned,
        job,
    )
    .await?;
    Ok(if reason.is_some() {
        not_absent(&found.gaps)
    } else {
        Vec::new()
    })
}

fn not_absent(gaps: &Gaps) -> Vec<Finding> {
    let kinds = [
        (
            Status::Replayable,
            gaps.replayable_ids,
            "are in files, and will not be replayed",
        ),
        (
            Status::Unchecked,
            gaps.unchecked_ids,
            "may be in a file that was not searched",
        ),
    ];
    let warn = |(status, ids, consequence): (Status, u128, &str)| {
        let ranges = some_of(gaps.with(status).map(Gap::range));
        let message = format!(
            "accepted {} that were not absent: they {consequence} ({ranges})",
            plural(ids, "ID")
        );
        let first = gaps.with(status).next().map(|gap| gap.range().to_string());
        Finding::warning(Code::NotAbsent, message)
            .remedy(Setting::Reopen(first.unwrap_or_default()))
    };
    kinds
        .into_iter()
        .filter(|(_, ids, _)| *ids > 0)
        .map(warn)
        .collect()
}
