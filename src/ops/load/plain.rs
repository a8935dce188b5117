//! Preparing a plain load: all the rows of a source, in one of the four modes.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{LoadOperation, Preparing, create};
use crate::model::error::{Code, Result, Setting};
use crate::model::guards::columns;
use crate::model::load::mode::{Delete, LoadKind, Mode, Write};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::ops::tables::Description;
use crate::pipeline::inspect::{Prepared, incoming_partitions};
use crate::source::snapshot::{Destination, Snapshot};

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
    let (snapshot, opener, findings) = match planned {
        Some(planned) => planned,
        None => (
            take_snapshot(spec.as_ref(), Some(&rules)).await?,
            context.opener(spec.as_ref()),
            drift.iter().map(columns::schema_drift).collect(),
        ),
    };
    preparing.report.sources = snapshot.coverage.sources();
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
