//! Preparing a replay: its files are those that hold missing IDs, and only those rows go in.

use std::collections::HashSet;
use std::sync::Arc;

use super::Preparing;
use crate::context::{Context, Job};
use crate::model::checks::gaps::Status;
use crate::model::checks::search::Search;
use crate::model::checks::sequence::{MissingIds, Sequence};
use crate::model::error::{Code, Error, Finding, Result, Setting};
use crate::model::guards::columns;
use crate::model::load::mode::{Delete, LoadKind, Measure, Write};
use crate::model::load::rules::{Policies, Rules};
use crate::model::source::location::Location;
use crate::model::source::snapshot::{FileSelection, RowFilter, Source, SourceFile};
use crate::model::text::{plural, some_of};
use crate::ops::gaps::{self, Gaps};
use crate::ops::tables::Description;
use crate::pipeline::inspect::Prepared;
use crate::source::snapshot::{Coverage, Snapshot};

pub async fn prepare(
    preparing: Preparing<'_>,
    search: &Search,
    policies: Policies,
) -> Result<Prepared> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    let described = preparing.describe_table().await?;
    let rules = rules(&described, search, policies)?;
    let report = preparing.report;
    let id = report.begin(context, request, &rules);

    // Naming the source makes a failure to list it an error, where `gaps` alone would carry on.
    let sources: Vec<String> = search
        .sources(described.spec.as_ref())
        .into_iter()
        .cloned()
        .collect();
    let search = Search {
        sources,
        until_found: true,
        ..search.clone()
    };
    let (snapshot, gaps) = files_with_missing_ids(context, &described, &search, job).await?;
    let mut summary = gaps.summary();
    summary[..1].make_ascii_uppercase();
    report.steps[0].results.push(summary);
    report.sources = snapshot.coverage.sources();

    let Description { spec, drift, .. } = described;
    Ok(Prepared {
        id,
        rules,
        source: Source::Files(FileSelection {
            locations: search.sources,
            ..FileSelection::default()
        }),
        snapshot,
        opener: context.opener(spec.as_ref()),
        spec,
        delete: Delete::Nothing,
        write: Write::AbsentKeys,
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: None,
        follows: None,
        findings: drift
            .iter()
            .map(columns::schema_drift)
            .chain(left_missing(&gaps))
            .collect(),
    })
}

/// Under the lock, only rows whose key the table lacks are written. That is the sequence, unless
/// the table has a key of its own, of which a replay must never add a second row.
fn rules(described: &Description, search: &Search, policies: Policies) -> Result<Rules> {
    let Description { table, spec, .. } = described;
    let sequence = Sequence::resolve(table, spec.as_ref(), &search.names)?;
    let own_key = gaps::own_key(described, &sequence).map(<[String]>::to_vec);
    let key = own_key.unwrap_or_else(|| table.names(&sequence.key()));
    Rules::new(
        table.clone(),
        spec.as_ref(),
        LoadKind::Replay,
        &key,
        policies,
    )
}

async fn files_with_missing_ids(
    context: &Context,
    described: &Description,
    search: &Search,
    job: &Job,
) -> Result<(Snapshot, Gaps)> {
    let gaps::SearchOutcome {
        gaps,
        sequence,
        roots,
        mut objects,
        ..
    } = gaps::run_search(context, described, search, job, None).await?;
    if roots.is_empty() {
        return Err(Error::new(
            Code::NoSource,
            format!("there is no source to replay {} from", gaps.table),
        )
        .remedy(Setting::Source(String::new())));
    }
    let holders: HashSet<&Location> = gaps
        .with(Status::Replayable)
        .flat_map(|gap| &gap.files)
        .collect();
    objects.retain(|object| holders.contains(&object.location));
    if let Some(unreadable) = gaps
        .finding(&[Code::UnreadableFile])
        .filter(|_| objects.is_empty())
    {
        return Err(unreadable.to_error());
    }
    // Accepted rows may have been removed on purpose, so not knowing of them is no reason to put
    // them back.
    if let Some(unknown) = gaps.finding(&[Code::LedgerPermission]) {
        return Err(unknown.to_error());
    }

    let rows = RowFilter::Ids(Arc::new(MissingIds {
        sequence,
        ids: gaps.replayable(),
    }));
    let files = objects
        .into_iter()
        .map(|object| SourceFile {
            rows: rows.clone(),
            ..object.into()
        })
        .collect();
    Ok((
        Snapshot {
            files,
            coverage: Coverage {
                roots,
                ..Coverage::default()
            },
        },
        gaps,
    ))
}

fn left_missing(gaps: &Gaps) -> Vec<Finding> {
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
                Code::StillMissing,
                format!("{ids} will stay missing, as {why}: {ranges}"),
            )
        });
    left.chain(gaps.findings.iter().cloned()).collect()
}
