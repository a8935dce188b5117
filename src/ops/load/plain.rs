//! Preparing a plain load: all the rows of a source, in one of the four modes.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{LoadOperation, Preparing, create};
use crate::context::Context;
use crate::context::Job;
use crate::formats::conform::partition_of;
use crate::model::checks::window::minute;
use crate::model::error::Finding;
use crate::model::error::Waivable;
use crate::model::error::{Code, Result, Setting};
use crate::model::guards::columns;
use crate::model::load::mode::{Delete, LoadKind, Mode, Write};
use crate::model::load::mode::{Partition, describe_partition};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::tables::VersionMark;
use crate::model::text::some_of;
use crate::ops::tables::Description;
use crate::pipeline::inspect::{Prepared, incoming_partitions};
use crate::source::snapshot::{Destination, Snapshot};
use crate::warehouse::Purpose;
use std::collections::BTreeSet;

/// Shared by the loads of one table into several environments, so that all take the same files.
pub type SharedSnapshot = Arc<OnceCell<Result<Snapshot>>>;

pub async fn prepare(
    preparing: Preparing<'_>,
    load: &LoadOperation,
    shared: Option<&SharedSnapshot>,
) -> Result<Prepared> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    let take_snapshot = async |spec: Option<&TableSpec>, rules: Option<&Rules>| {
        let taking = load.source.snapshot(
            context,
            Destination {
                table: &request.table,
                spec,
                rules,
            },
            job,
        );
        match shared {
            Some(shared) => shared.get_or_init(|| taking).await.clone(),
            None => taking.await,
        }
    };

    let (described, planned) = match preparing.describe_table().await {
        Err(missing) if missing.code == Code::NoSuchTable && load.create => {
            let (name, engine) = create::name(context, &request.table, job).await?;
            let spec = context.settings.schemas.of(&(&name).into())?;
            let snapshot = take_snapshot(spec.as_ref(), None).await?;
            let opener = context.opener(spec.as_ref());
            let (table, findings) =
                create::plan(name, engine, spec.as_ref(), &snapshot, &opener, job).await?;
            preparing.report.steps[0].results.push(format!(
                "{} does not exist, and Publish will create it",
                table.name()
            ));
            (
                Description {
                    table,
                    spec,
                    drift: Vec::new(),
                },
                Some((snapshot, opener, findings)),
            )
        }
        Err(missing) if missing.code == Code::NoSuchTable => {
            return Err(missing.remedy(Setting::Create));
        }
        described => (described?, None),
    };
    let Description { table, spec, drift } = described;
    let rules = Rules::resolve(table, spec.as_ref(), &load.options)?;
    let id = preparing.report.begin(context, request, &rules);

    let creates = planned.is_some();
    // A new table takes the very files that it was sized for.
    let (snapshot, opener, mut findings) = match planned {
        Some(planned) => planned,
        None => (
            take_snapshot(spec.as_ref(), Some(&rules)).await?,
            context.opener(spec.as_ref()),
            drift.iter().map(columns::schema_drift).collect(),
        ),
    };
    preparing.report.sources = snapshot.coverage.sources();
    if snapshot.coverage.selection.snapshots.is_some() && !creates {
        findings.extend(older_snapshot(context, &rules, &snapshot, job).await?);
    }
    if rules.is(Mode::ReplacePartition) && !creates {
        findings.extend(emptied_partitions(context, &rules, &snapshot, job).await?);
    }
    let (delete, write) = delete_and_write(&rules, &snapshot, creates)?;
    Ok(Prepared {
        id,
        rules,
        spec,
        source: load.source.clone(),
        snapshot,
        opener,
        delete,
        write,
        creates,
        measure: load.measure,
        reload: load.reload,
        comparing: None,
        follows: None,
        findings,
    })
}

/// Refuses to put a snapshot in the place of a newer one.
pub(super) async fn older_snapshot(
    context: &Context,
    rules: &Rules,
    snapshot: &Snapshot,
    job: &Job,
) -> Result<Option<Finding>> {
    let start = |file: &Location| snapshot.coverage.selection.snapshot_of(file, &[]);
    let incoming = snapshot
        .objects()
        .filter_map(|object| start(&object.location))
        .max();
    let history = context
        .load_history(&context.connect(Purpose::Read, job).await?, rules, None)
        .await?;
    let held = history
        .in_table()
        .filter_map(|(_, object)| start(&Location::local(&object.uri)))
        .max();
    Ok(incoming
        .zip(held)
        .filter(|(incoming, held)| incoming < held)
        .map(|(incoming, held)| {
            let message = format!(
                "the table has the snapshot of {}, and this one is of {}",
                minute(held),
                minute(incoming)
            );
            Finding::refusal(
                Waivable::LaterLoads,
                message,
                "Load the newest, unless that one is wrong.",
            )
        }))
}

/// Refuses to leave behind the rows of partitions that a Delta or Iceberg table has emptied, where
/// all of that table is loaded. They may have moved to other partitions.
async fn emptied_partitions(
    context: &Context,
    rules: &Rules,
    snapshot: &Snapshot,
    job: &Job,
) -> Result<Option<Finding>> {
    let tables = snapshot.whole_tables();
    if tables.is_empty() || !snapshot.coverage.selection.partitions.is_empty() {
        return Ok(None);
    }
    let session = context.connect(Purpose::Read, job).await?;
    let history = context.load_history(&session, rules, None).await?;
    let incoming = incoming_partitions(rules, &snapshot.files)?;
    let is_theirs = |mark: &VersionMark| tables.iter().any(|table| table.root.as_str() == mark.uri);
    let loaded = history
        .in_table()
        .filter(|(_, object)| object.table.as_ref().is_some_and(is_theirs));
    let loaded: BTreeSet<Partition> = loaded
        .map(|(_, object)| partition_of(rules, &object.values()))
        .collect();
    let emptied: Vec<String> = loaded
        .iter()
        .filter(|it| !incoming.contains(it))
        .map(describe_partition)
        .collect();
    Ok((!emptied.is_empty()).then(|| {
        let message = format!(
            "the source has emptied {}, whose rows would stay",
            some_of(emptied)
        );
        let hint = "A replace makes the table equal to the current version.";
        Finding::refusal(Waivable::LedgerStale, message, hint).remedy(Setting::Mode(Mode::Replace))
    }))
}

/// A mode is only a name for these two answers.
fn delete_and_write(rules: &Rules, snapshot: &Snapshot, creates: bool) -> Result<(Delete, Write)> {
    let mut partitions = Vec::new();
    if rules.is(Mode::ReplacePartition) {
        partitions = incoming_partitions(rules, &snapshot.files)?;
    }
    Ok(match rules.kind {
        LoadKind::Load(mode) if !creates => {
            (mode.delete(partitions), mode.write(!rules.key.is_empty()))
        }
        _ => (Delete::Nothing, Write::AllRows),
    })
}
