//! A restore's Inspect: which columns have room now, which files to read, and the plan. It writes
//! nothing.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{LoadReport, LoadRequest};
use crate::context::{Context, Job};
use crate::lake::ListEntry;
use crate::model::error::finding::{Finding, Waivable};
use crate::model::error::{Error, Result};
use crate::model::guards::{columns, state, values};
use crate::model::load::ledger::{LoadRecord, LoadedObject, Trimmed, Which};
use crate::model::load::load_id::LoadId;
use crate::model::load::mapping::Mismatch;
use crate::model::load::mode::{Delete, Mode};
use crate::model::load::plan::LogicalPlan;
use crate::model::load::restore::{self, OtherLoad, Restoring, Role};
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames};
use crate::model::text::{plural, some_of};
use crate::ops::tables::{Description, describe_in};
use crate::pipeline::inspect::pin::{self, Pinned};
use crate::pipeline::inspect::shipping::{self, Cargo};
use crate::pipeline::inspect::{all_readable, trims};
use crate::pipeline::plan::Plan;
use crate::pipeline::rows::{self, FileStats, ScanSummary};
use crate::pipeline::waiting::naming_blockers;
use crate::warehouse::{Purpose, Session};

const NAME_A_KEY: &str = "Name columns of the files that tell the rows apart with --key A,B, or with `key:` in the \
     schema file.";

/// The request to restore a load that is known only by its id.
pub async fn request(context: &Context, id: LoadId, job: &Job) -> Result<LoadRequest> {
    let load = committed(context, &context.connect(Purpose::Read, job).await?, &id).await?;
    Ok(LoadRequest::restoring(load.table.parse()?, id))
}

async fn committed(context: &Context, session: &Session, id: &LoadId) -> Result<LoadRecord> {
    context
        .ledger(session)
        .loads(Which::Only(id), 1)
        .await?
        .pop()
        .ok_or_else(|| {
            Error::usage(
                "load-id",
                format!("load {id} is not in this ledger, so there is nothing to restore"),
            )
            .hint(context.ask_history(id))
        })
}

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

fn has_latest_by(spec: Option<&TableSpec>) -> bool {
    spec.is_some_and(|spec| spec.latest_by.is_some())
}

async fn recall(context: &Context, session: &Session, id: &LoadId) -> Result<Past> {
    let ledger = context.ledger(session);
    let load = committed(context, session, id).await?;
    let described = describe_in(context, session, &load.table.parse()?).await?;
    let others = ledger.others(id).await?;
    let has_latest_by = has_latest_by(described.spec.as_ref());
    let overlapping_loads = restore::overlapping_loads(&load, &others, has_latest_by).iter();
    let roles: BTreeMap<&str, Role> = overlapping_loads
        .map(|other| {
            (
                other.load_id.as_str(),
                Role {
                    is_own: false,
                    overwrote: other.overwrote(has_latest_by),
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

/// Fills `report` as it learns. `None` is "nothing to do".
pub async fn inspect(
    context: &Context,
    request: &LoadRequest,
    load_id: &LoadId,
    report: &mut LoadReport,
    job: &Job,
) -> Result<Option<Plan>> {
    job.doing("Reading the ledger");
    let session = context
        .connect(
            Purpose::Inspect {
                lock_timeout: request.lock_timeout,
            },
            job,
        )
        .await?;
    let Past {
        load,
        described: Description { table, spec, .. },
        others,
        restore,
        objects,
    } = naming_blockers(context, &session, job, recall(context, &session, load_id)).await?;
    let dialect = session.sql();
    drop(session);
    report.table = table.name().to_string();
    report.mode = Some(Mode::Restore);
    let trimmed: Vec<&Trimmed> = if request.reload {
        load.trimmed.iter().collect()
    } else {
        load.unrestored().collect()
    };
    if let Some(reason) = needless(&load, &trimmed, &others, restore) {
        report.steps[0].results.push(reason);
        return Ok(None);
    }

    let mut roomy = Vec::new();
    let mut narrow = Vec::new();
    for trim in trimmed {
        match restore::widened(&table, trim) {
            Some(index) => roomy.push((index, trim)),
            None => {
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
                report
                    .advice
                    .extend(column.map(|column| dialect.widen(table.name(), column, trim.longest)));
            }
        }
    }
    let no_room = format!(
        "{} has no room for the longest value of {}",
        table.name(),
        some_of(&narrow)
    );
    if roomy.is_empty() {
        let hint = if report.advice.is_empty() {
            "Give the column its old name, and then restore."
        } else {
            "Widen the column first, and then restore."
        };
        return Err(Finding::refusal("not-widened", no_room, hint).to_error());
    }
    let mut findings =
        Vec::from_iter((!narrow.is_empty()).then(|| Finding::warning("not-widened", no_room)));
    findings.extend(restore::doubts(
        &load,
        &others,
        has_latest_by(spec.as_ref()),
    ));
    let named = Some(request.choices.key.as_slice()).filter(|key| !key.is_empty());
    let Some(key) = named.or(restore::known_key(&load, spec.as_ref(), &table)) else {
        let message = format!(
            "{} has no key, and without one, values with the same start look alike",
            table.name()
        );
        return Err(Finding::refusal("no-key", message, NAME_A_KEY).to_error());
    };
    let choices = LoadOptions {
        mode: Some(Mode::Restore),
        key: key.to_vec(),
        ..LoadOptions::default()
    };
    let (rules, widened) = restore::narrowed(
        &Rules::resolve(table.clone(), spec.as_ref(), &choices)?,
        &roomy,
    )?;
    let id = LoadId::new(
        Timestamp::now(),
        table.summary.id,
        uuid::Uuid::new_v4().as_fields().0,
    );
    report.load_id = Some(id.clone());
    report.key = rules.key_names();
    report.command = Some(request.command(context, &rules));

    let (objects, roles): (Vec<Object>, Vec<Role>) =
        pin_again(context, objects, &mut findings, job)
            .await?
            .into_iter()
            .unzip();
    let own = || {
        objects
            .iter()
            .zip(&roles)
            .filter(|(_, role)| role.is_own)
            .map(|(object, _)| &object.location)
    };
    report.sources = Location::common_folder(own())
        .iter()
        .map(Location::to_string)
        .collect();
    report.files = objects.len();
    let opener = context.opener(spec.as_ref());
    let names = ShortNames::of(&objects);
    let ScanSummary {
        tally,
        groups,
        mut facts,
        mismatches,
        unreadable,
        ..
    } = rows::rehearse(&opener, &rules, &objects, request.measure, job).await?;
    all_readable(unreadable.into_values().collect())?;
    // The load has had its say on all else. What matters here is only what hides a key or a value.
    for (mismatch, files) in mismatches
        .iter()
        .filter(|(mismatch, _)| !matches!(mismatch, Mismatch::Extra(..)))
    {
        let files: Vec<&str> = files.iter().map(|&index| names.object(index)).collect();
        let finding = match mismatch {
            Mismatch::Missing(column) => Finding::refusal(
                "no-key",
                format!("column {column} of the key is not in {}", some_of(files)),
                NAME_A_KEY,
            ),
            _ => columns::mismatch(mismatch, &files, &rules),
        };
        findings.extend(Some(finding).filter(Finding::refuses));
    }
    findings.extend(
        values::conformed(&tally, &rules, &names)
            .into_iter()
            .filter(Finding::refuses),
    );
    let values = facts
        .iter()
        .zip(&roles)
        .filter(|(_, role)| role.is_own)
        .map(|(facts, _)| facts.trimmed)
        .sum();
    let (groups, group_roles): (Vec<Vec<usize>>, Vec<Role>) =
        by_role(&groups, &mut facts, &roles).into_iter().unzip();
    let mut transport = None;
    if table.engine.reads_s3() {
        let cargo = Cargo {
            rules: &rules,
            objects: &objects,
            facts: &facts,
            groups: &groups,
            names: &names,
        };
        let (arranged, obstacles) = shipping::arrange(context, request, &id, cargo, job).await?;
        transport = Some(arranged);
        findings.extend(obstacles);
    }
    let summary = match objects.len() - own().count() {
        0 => String::new(),
        overlapping_loads => format!(
            "; {} of other loads may hold the same keys",
            plural(overlapping_loads, "file")
        ),
    };
    report.steps[0].results.push(format!(
        "Load {load_id} read {} that did not fit{summary}",
        plural(values, "value")
    ));
    let blueprint = LogicalPlan {
        delete: Delete::Nothing,
        write: rules.mode.write(true),
        creates: false,
        stepwise: request.stepwise,
        groups,
        rows: tally.surviving(),
        keys_have_nulls: rules
            .key
            .iter()
            .any(|index| tally.columns.get(index).is_some_and(|key| key.nulls > 0)),
        measured: true,
        partial: Vec::new(),
        repeat_check: None,
        trims: trims(&tally, &rules),
        transport,
        ledger_schema: context.settings.ledger_schema.clone(),
        restoring: Some(Restoring {
            load: load_id.clone(),
            table,
            columns: widened,
            roles: group_roles,
            values,
            others,
        }),
        rules,
    };
    findings.extend(state::side_effects(&blueprint));
    let pinned = Pinned {
        roots: objects.iter().cloned().map(ListEntry::Object).collect(),
        ..Pinned::default()
    };
    Plan {
        id,
        blueprint,
        pinned,
        gone: Vec::new(),
        opener,
        objects,
        facts,
        names,
        tally,
    }
    .conclude(dialect, findings, request, report)
}

/// Why there is nothing to restore, if that is so.
fn needless(
    load: &LoadRecord,
    trimmed: &[&Trimmed],
    others: &[OtherLoad],
    restore: Option<LoadRecord>,
) -> Option<String> {
    let id = &load.load_id;
    match (
        restore,
        others
            .iter()
            .find(|other| other.is_later && other.began_afresh()),
    ) {
        _ if load.trimmed.is_empty() => Some(format!("Load {id} trimmed nothing")),
        (Some(done), _) if trimmed.is_empty() => {
            let counts = done.rows.equation(&done.mode);
            Some(format!(
                "Load {id} has been through restore {} ({counts}); --reload would look again",
                done.load_id
            ))
        }
        (_, Some(later)) => Some(format!(
            "No row of load {id} was left after load {}",
            later.load_id
        )),
        _ => None,
    }
}

/// The recorded objects that are still as they were, in order of path. The load's own all have to
/// be.
async fn pin_again(
    context: &Context,
    recorded: Vec<(LoadedObject, Role)>,
    findings: &mut Vec<Finding>,
    job: &Job,
) -> Result<Vec<(Object, Role)>> {
    job.doing("Looking for the files");
    let mut uris: Vec<String> = recorded
        .iter()
        .map(|(object, _)| object.uri.clone())
        .collect();
    uris.sort();
    uris.dedup();
    let found = pin::still_there(context, uris, job)
        .await?
        .into_iter()
        .filter_map(|entry| match entry {
            ListEntry::Object(object) => Some((object.location.to_string(), (object, None))),
            ListEntry::Folder(_) => None,
        });
    let mut found: BTreeMap<String, (Object, Option<Role>)> = found.collect();
    let mut lost = Vec::new();
    for (
        LoadedObject {
            uri, size, etag, ..
        },
        role,
    ) in recorded
    {
        match found
            .get_mut(&uri)
            .filter(|(now, _)| (now.size, &now.etag) == (size, &etag))
        {
            Some((_, so_far)) => {
                let Role { is_own, overwrote } = so_far.unwrap_or_default();
                *so_far = Some(Role {
                    is_own: is_own || role.is_own,
                    overwrote: overwrote || role.overwrote,
                });
            }
            None if role.is_own => {
                let message = format!("{uri} has been replaced or deleted since it was loaded");
                let hint = "Its values may not be the ones that were trimmed. Merge the files that are \
                     there now.";
                return Err(Finding::refusal("stale-plan", message, hint).to_error());
            }
            None => lost.push(uri),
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
    Ok(found
        .into_values()
        .filter_map(|(object, role)| Some((object, role?)))
        .collect())
}

/// Splits the groups, so that a staged row's group also says why its file was read.
fn by_role(
    groups: &[Vec<usize>],
    facts: &mut [FileStats],
    roles: &[Role],
) -> Vec<(Vec<usize>, Role)> {
    let mut split: Vec<(Vec<usize>, Role)> = Vec::new();
    for (facts, &role) in facts.iter_mut().zip(roles) {
        let group = (groups[facts.group].clone(), role);
        facts.group = split
            .iter()
            .position(|known| *known == group)
            .unwrap_or_else(|| {
                split.push(group);
                split.len() - 1
            });
    }
    split
}
