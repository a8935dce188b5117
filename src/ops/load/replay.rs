//! A replay's Inspect begins here: its objects are those that hold missing IDs, and only those rows
//! go in.

use std::sync::Arc;

use crate::context::{Context, Job};
use crate::lake::Listing;
use crate::model::checks::gaps::Status;
use crate::model::checks::sequence::{MissingIds, Sequence};
use crate::model::error::finding::Finding;
use crate::model::error::{Error, Result};
use crate::model::load::mode::Mode;
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::text::{plural, some_of};
use crate::ops::gaps::{self, Gaps, Search};
use crate::ops::tables::Description;
use crate::pipeline::inspect::pin::Pinned;
use crate::pipeline::request::LoadRequest;

/// Under the lock, only rows whose key the table lacks are written. That is the sequence, unless
/// the table has a key of its own, of which a replay must never add a second row.
pub fn choices(
    described: &Description,
    request: &LoadRequest,
    search: &Search,
) -> Result<LoadOptions> {
    let sequence = Sequence::resolve(&described.table, described.spec.as_ref(), &search.names)?;
    let own = gaps::own_key(described, &sequence).map(<[String]>::to_vec);
    Ok(LoadOptions {
        mode: Some(Mode::Replay),
        key: own.unwrap_or_else(|| described.table.names(&sequence.key())),
        ..request.choices.clone()
    })
}

/// Returns what to say of the search, too.
pub async fn pin(
    context: &Context,
    described: &Description,
    search: &Search,
    rules: &mut Rules,
    job: &Job,
) -> Result<(Pinned, String, Vec<Finding>)> {
    let stated = described.spec.as_ref().and_then(|spec| spec.source.clone());
    // Naming the source makes a failure to list it an error, where `gaps` alone would carry on.
    let sources = if search.sources.is_empty() {
        stated.into_iter().collect()
    } else {
        search.sources.clone()
    };
    let search = Search {
        sources,
        until_found: true,
        ..search.clone()
    };
    let mut found = gaps::survey(context, described, &search, job, None).await?;
    let holders: std::collections::HashSet<_> = found
        .gaps
        .with(Status::Replayable)
        .flat_map(|gap| &gap.files)
        .collect();
    found
        .objects
        .retain(|object| holders.contains(&object.location));
    if found.roots.is_empty() {
        return Err(Error::usage(
            "no-source",
            format!("there is no source to replay {} from", found.gaps.table),
        )
        .hint("Name one with --from, or with `source:` in the table's schema file."));
    }
    if let Some(unreadable) = found.gaps.finding(&[gaps::report::UNREADABLE])
        && found.objects.is_empty()
    {
        return Err(Error {
            hint: unreadable.hint.clone(),
            ..Error::failed("unreadable-file", &unreadable.message)
        });
    }
    // Accepted rows may have been removed on purpose, so not knowing of them is no reason to put
    // them back.
    if let Some(blind) = found.gaps.finding(&["ledger-permission"]) {
        return Err(Error {
            hint: blind.hint.clone(),
            ..Error::failed("ledger-permission", &blind.message)
        });
    }
    rules.only = Some(Arc::new(MissingIds {
        sequence: found.sequence,
        ids: found.gaps.replayable(),
    }));
    let listing = Listing {
        objects: found.objects,
        ..Listing::default()
    };
    let mut summary = found.gaps.summary();
    summary[..1].make_ascii_uppercase();
    Ok((
        Pinned {
            roots: found.roots,
            listing,
            ..Pinned::default()
        },
        summary,
        left_missing(found.gaps),
    ))
}

fn left_missing(gaps: Gaps) -> Vec<Finding> {
    let left = [
        (Status::Absent, gaps.absent_ids, "no file holds them"),
        (
            Status::Unchecked,
            gaps.unchecked_ids,
            "no file that was read holds them",
        ),
    ];
    let left = left
        .into_iter()
        .filter(|(_, ids, _)| *ids > 0)
        .map(|(status, ids, why)| {
            let ids = plural(ids, "ID");
            let ranges = some_of(gaps.with(status).map(|gap| gap.range()));
            Finding::warning(
                "still-missing",
                format!("{ids} will stay missing, as {why}: {ranges}"),
            )
        });
    left.chain(gaps.findings.iter().cloned()).collect()
}
