//! Preparing a restore: which columns have room now, and which files to read.

use std::collections::BTreeMap;

use super::earlier::committed;
use super::{LoadReport, Preparing, StepReport};
use crate::context::Context;
use crate::model::error::{Code, Error, Finding, Result, Setting, Waivable};
use crate::model::load::ledger::{LoadRecord, LoadedObject, Trimmed};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{Delete, LoadKind, Measure, Write};
use crate::model::load::restore::{self, OtherLoad, Restoring, Role};
use crate::model::load::rules::{Policies, Rules};
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;
use crate::model::source::location::Location;
use crate::model::source::snapshot::Source;
use crate::model::text::{plural, some_of};
use crate::ops::tables::Description;
use crate::pipeline::inspect::Prepared;
use crate::pipeline::waiting::naming_blockers;
use crate::source::snapshot::{Destination, Snapshot};
use crate::warehouse::{Purpose, Session};

/// What the warehouse has to say, all read in one short session.
struct Past {
    load: LoadRecord,
    described: Description,
    others: Vec<OtherLoad>,
    /// The latest restore of it.
    restore: Option<LoadRecord>,
    /// Of the load and of its rivals, each with why it is read.
    objects: Vec<(LoadedObject, Role)>,
}

/// Whether a merge leaves a stored row that is newer than the incoming one.
fn keeps_newer(spec: Option<&TableSpec>) -> bool {
    let changes = TableSpec::format_settings(spec).changes;
    spec.is_some_and(|spec| spec.latest_by.is_some())
        || changes.is_some_and(|changes| !changes.order.0.is_empty())
}

async fn read_past(context: &Context, session: &Session, id: &LoadId) -> Result<Past> {
    let ledger = context.ledger(session);
    let load = committed(context, session, id).await?;
    let context = &context.reading_like(load.assignments())?;
    let described = super::describe_for_writing(context, session, &load.table.parse()?).await?;
    let others = ledger.others(id).await?;
    let keeps_newer = keeps_newer(described.spec.as_ref());
    let overlapping_loads = restore::overlapping_loads(&load, &others, keeps_newer).iter();
    let roles: BTreeMap<&str, Role> = overlapping_loads
        .map(|other| {
            (
                other.load_id.as_str(),
                Role {
                    is_own: false,
                    overwrote: other.overwrote(keeps_newer),
                },
            )
        })
        .chain([(
            load.load_id.as_str(),
            Role {
                is_own: true,
                overwrote: false,
            },
        )])
        .collect();
    let objects = ledger
        .objects_of(&roles.keys().copied().collect::<Vec<&str>>())
        .await?;
    let objects = objects.into_iter().filter(|(_, object)| object.rows > 0);
    let objects = objects
        .filter_map(|(load, object)| Some((object, *roles.get(load.as_str())?)))
        .collect();
    let restore = match load
        .restores
        .iter()
        .rfind(|done| done.load_id == load.load_id)
    {
        Some(done) => Some(committed(context, session, &done.restore_id.parse()?).await?),
        None => None,
    };
    Ok(Past {
        load,
        described,
        others,
        restore,
        objects,
    })
}

/// `None` if there is nothing to restore. `key` is the one that the operator named, if any.
pub(super) async fn prepare(
    preparing: Preparing<'_>,
    load_id: &LoadId,
    key: &[String],
    reload: bool,
) -> Result<Option<Prepared>> {
    let Preparing {
        context,
        request,
        report,
        job,
    } = preparing;
    job.doing("Reading the ledger");
    let session = context
        .connect(
            Purpose::Inspect {
                lock_timeout: request.lock_timeout,
            },
            job,
        )
        .await?;
    let past = naming_blockers(
        context,
        &session,
        job,
        read_past(context, &session, load_id),
    )
    .await?;
    drop(session);
    let Description { table, spec, .. } = &past.described;
    report.table = table.name().to_string();
    report.mode = Some(LoadKind::Restore);

    let trimmed: Vec<&Trimmed> = if reload {
        past.load.trimmed.iter().collect()
    } else {
        past.load.unrestored().collect()
    };
    if explain_if_needless(&past, &trimmed, &mut report.steps[0]) {
        return Ok(None);
    }
    let mut findings = Vec::new();
    let restorable = columns_with_room(table, trimmed, report, &mut findings)?;
    findings.extend(restore::doubts(
        &past.load,
        &past.others,
        keeps_newer(spec.as_ref()),
    ));
    let (rules, columns) = restore::narrowed(&rules(&past, key)?, &restorable)?;
    let id = report.begin(context, request, &rules);

    let source = Source::Recorded(
        past.objects
            .iter()
            .map(|(object, _)| object.clone())
            .collect(),
    );
    let destination = Destination {
        table: &request.table,
        spec: spec.as_ref(),
        rules: Some(&rules),
    };
    let snapshot = source.snapshot(context, destination, job).await?;
    let file_roles = file_roles(&snapshot, &past.objects, &mut findings)?;
    let own_files = snapshot
        .objects()
        .zip(&file_roles)
        .filter(|(_, role)| role.is_own);
    let folder = Location::common_folder(own_files.map(|(object, _)| &object.location));
    report.sources = folder.iter().map(Location::to_string).collect();

    let Description { table, spec, .. } = past.described;
    let restoring = Restoring {
        load: load_id.clone(),
        table,
        columns,
        file_roles,
        roles: Vec::new(),
        values: 0,
        others: past.others,
    };
    Ok(Some(Prepared {
        id,
        rules,
        source,
        snapshot,
        opener: context.opener(spec.as_ref()),
        spec,
        delete: Delete::Nothing,
        write: Write::Restore(Box::new(restoring)),
        creates: false,
        measure: Measure::Local,
        reload,
        comparing: None,
        follows: None,
        findings,
    }))
}

/// Returns whether there is nothing to restore, and if so says why in `step`.
fn explain_if_needless(past: &Past, trimmed: &[&Trimmed], step: &mut StepReport) -> bool {
    let id = &past.load.load_id;
    let fresh_start = past
        .others
        .iter()
        .find(|other| other.is_later && other.began_afresh());
    let reason = match (&past.restore, fresh_start) {
        _ if past.load.undone_by.is_some() => format!("Load {id} has been undone"),
        _ if past.load.trimmed.is_empty() => format!("Load {id} trimmed nothing"),
        (Some(done), _) if trimmed.is_empty() => {
            let note = Finding::note(
                Code::AlreadyRestored,
                "the ledger says that it is restored".into(),
            );
            step.findings.push(note.remedy(Setting::Reload));
            format!(
                "Load {id} has been through restore {} ({})",
                done.load_id,
                done.rows.equation(&done.mode)
            )
        }
        (_, Some(later)) => format!("No row of load {id} was left after load {}", later.load_id),
        _ => return false,
    };
    step.results.push(reason);
    true
}

/// The trimmed columns that now have room, each with its position. For each other one, `report`
/// gets the statement that would widen it.
fn columns_with_room<'a>(
    table: &Table,
    trimmed: Vec<&'a Trimmed>,
    report: &mut LoadReport,
    findings: &mut Vec<Finding>,
) -> Result<Vec<(usize, &'a Trimmed)>> {
    let mut wide = Vec::new();
    let mut narrow = Vec::new();
    for trim in trimmed {
        if let Some(index) = restore::widened(table, trim) {
            wide.push((index, trim));
            continue;
        }
        let column = table
            .position(&trim.column)
            .map(|index| &table.columns[index]);
        let gone = if column.is_none() {
            ", which has been dropped or renamed"
        } else {
            ""
        };
        narrow.push(format!(
            "{} ({}){gone}",
            trim.column,
            plural(trim.longest, trim.unit.noun())
        ));
        if let Some(column) = column {
            report.advise_widening(table, column, trim.longest);
        }
    }

    let no_room = format!(
        "{} has no room for the longest value of {}",
        table.name(),
        some_of(&narrow)
    );
    if wide.is_empty() {
        let hint = if report.advice.is_empty() {
            "Give the column its old name, and then restore."
        } else {
            "Widen the column first, and then restore."
        };
        return Err(Error::new(Code::NotWidened, no_room).hint(hint));
    }
    findings.extend((!narrow.is_empty()).then(|| Finding::warning(Code::NotWidened, no_room)));
    Ok(wide)
}

fn rules(past: &Past, named_key: &[String]) -> Result<Rules> {
    let Description { table, spec, .. } = &past.described;
    let named = Some(named_key).filter(|key| !key.is_empty());
    let Some(key) = named.or(restore::known_key(&past.load, spec.as_ref(), table)) else {
        let message = format!(
            "{} has no key, and without one, values with the same start look alike",
            table.name()
        );
        return Err(restore::no_key(message).to_error());
    };
    Rules::new(
        table.clone(),
        spec.as_ref(),
        LoadKind::Restore,
        key,
        Policies::default(),
    )
}

/// Why each file of the snapshot is read. All of the load's own files have to be in it.
fn file_roles(
    snapshot: &Snapshot,
    recorded: &[(LoadedObject, Role)],
    findings: &mut Vec<Finding>,
) -> Result<Vec<Role>> {
    let mut roles = vec![Role::default(); snapshot.files.len()];
    let mut lost = Vec::new();
    for (loaded, role) in recorded {
        let position = snapshot.position(&Location::local(&loaded.uri));
        match position.filter(|&at| loaded.is_version(&snapshot.files[at].object)) {
            Some(at) => {
                roles[at].is_own |= role.is_own;
                roles[at].overwrote |= role.overwrote;
            }
            None if role.is_own => {
                let message = format!(
                    "{} has been replaced or deleted since it was loaded",
                    loaded.uri
                );
                let hint = "Its values may not be the ones that were trimmed. \
                    Merge the files that are there now.";
                return Err(Error::new(Code::StalePlan, message).hint(hint));
            }
            None => lost.push(&loaded.uri),
        }
    }
    if !lost.is_empty() {
        let message = format!(
            "other loads may have written the same rows, from files since changed: {}",
            some_of(lost)
        );
        let hint = "A row of theirs with the same start would be given the wrong end.";
        findings.push(Finding::refusal(Waivable::LostFiles, message, hint));
    }
    Ok(roles)
}
