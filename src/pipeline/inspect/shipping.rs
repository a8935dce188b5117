//! Getting objects to a warehouse that reads S3 itself: as they are where that is exact, and
//! otherwise conformed and written anew through the scratch area.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::context::{Context, Event, Job, Progress};
use crate::formats::conform::{Cut, partition_of};
use crate::formats::parquet::Rewriter;
use crate::lake::{ListEntry, Scratch};
use crate::model::error::finding::{Finding, Waivable};
use crate::model::error::{Error, Result};
use crate::model::load::copy_plan::{
    self, CopyBatch, CopyPlan, CopySource, manifest_name, part_name,
};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{BadRecords, Overflow};
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames, Totals};
use crate::model::text::{plural, size, some_of};
use crate::ops::load::{LoadRequest, Measure};
use crate::pipeline::execute::counters::LoadCounters;
use crate::pipeline::execute::leftovers;
use crate::pipeline::plan::Plan;
use crate::pipeline::rows::{self, FileStats};
use crate::source::open::Opener;
use crate::source::scan::scan;

/// Without a manifest each object takes a COPY of its own, and they run one after another.
const MOST_COPIES: usize = 100;
const CONFIGURE_SCRATCH: &str = "Set `scratch: s3://BUCKET/PREFIX/` for this environment, or pass --scratch: a place in the \
     cluster's region that you can write and its role can read.";

/// What has to be settled before any row is read. A large read is announced, or asked about.
pub fn before_reading(
    context: &Context,
    request: &LoadRequest,
    rules: &Rules,
    (roots, opener): (&[ListEntry], &Opener),
    objects: &[Object],
    job: &Job,
) -> Result<Option<Finding>> {
    let by_warehouse = request.measure == Measure::Warehouse;
    if !rules.table.engine.reads_s3() {
        let unable = Error::usage(
            "usage",
            "--measure warehouse needs a warehouse that reads S3 itself",
        )
        .hint("On PostgreSQL the rows pass through dunnage anyway. Leave the flag out.");
        return if by_warehouse { Err(unable) } else { Ok(None) };
    }
    if let Some(scratch) = context.settings.scratch.as_ref().filter(|scratch| {
        roots
            .iter()
            .any(|root| scratch.below(root.location()).is_some())
    }) {
        return Err(Error::usage(
            "config",
            format!("scratch {scratch} lies inside the source, so its files would be loaded"),
        )
        .hint("Put it beside the source."));
    }
    if let Some(text) = objects
        .iter()
        .find(|object| by_warehouse && opener.is_text(object))
    {
        let message = format!(
            "{} is text, which has no footer, and is always converted here",
            text.location.name()
        );
        return Ok(Some(Finding::refusal(
            "needs-client",
            message,
            "Load it without --measure warehouse.",
        )));
    }
    if by_warehouse {
        let needs_rows = rules.bad_records != BadRecords::Fail
            || rules
                .columns
                .iter()
                .any(|rule| rule.overflow == Overflow::Reject || rule.strip_nul);
        let unable = Error::usage(
            "usage",
            "rejecting, nulling and stripping need dunnage to read the rows",
        )
        .hint("Leave out --measure warehouse, or those policies.");
        return if needs_rows { Err(unable) } else { Ok(None) };
    }
    let bytes = Totals::of(objects).bytes;
    if bytes <= context.settings.large_scan_bytes || request.allow.contains(&Waivable::LargeScan) {
        return Ok(None);
    }
    let message = format!(
        "Inspect would read {} in {} on this machine",
        size(bytes),
        plural(objects.len(), "file")
    );
    let hint = "With --measure warehouse, only their footers are read here.";
    if request.stepwise {
        return Ok(Some(Finding::refusal(Waivable::LargeScan, message, hint)));
    }
    job.tell(Event::Notice(format!(
        "{}. {hint}",
        message.replace("would", "will")
    )));
    Ok(None)
}

pub struct Cargo<'a> {
    pub rules: &'a Rules,
    pub objects: &'a [Object],
    pub facts: &'a [FileStats],
    pub groups: &'a [Vec<usize>],
    pub names: &'a ShortNames,
}

/// Groups the objects into shipments, and says what stands in their way.
pub async fn arrange(
    context: &Context,
    request: &LoadRequest,
    id: &LoadId,
    cargo: Cargo<'_>,
    job: &Job,
) -> Result<(CopyPlan, Vec<Finding>)> {
    let Cargo {
        rules,
        objects,
        facts,
        groups,
        names,
    } = cargo;
    let mut shipments = Vec::new();
    let mut reasons = Vec::new();
    let mut bulky = Vec::new();
    for (index, (object, facts)) in objects
        .iter()
        .zip(facts)
        .enumerate()
        .filter(|(_, (_, facts))| facts.read > 0)
    {
        let (layout, constants) = match &facts.original {
            Ok(layout) => {
                let values = partition_of(rules, &object.location)
                    .into_iter()
                    .filter_map(|(name, value)| Some((rules.table.position(&name)?, value)));
                let constants = values.filter(|(target, _)| {
                    groups[facts.group].contains(target)
                        && !layout.iter().any(|landing| landing.target == Some(*target))
                });
                (layout.clone(), constants.collect())
            }
            Err(reason) => {
                reasons.push(format!("\n{}: {reason}", names.object(index)));
                (
                    copy_plan::rewritten_layout(rules, &groups[facts.group]),
                    Vec::new(),
                )
            }
        };
        let as_text = |column: &&usize| {
            layout
                .iter()
                .any(|landing| landing.target == Some(**column) && landing.ty.is_text())
        };
        bulky.extend(
            facts
                .bulky
                .iter()
                .filter(as_text)
                .map(|&column| format!("{} in {}", rules.column(column).name, names.object(index))),
        );
        let rewritten = facts.original.is_err();
        copy_plan::combine(
            &mut shipments,
            CopyBatch {
                group: facts.group,
                layout,
                constants,
                rewritten,
                objects: vec![index],
                rows: facts.surviving,
            },
        );
    }
    let mut findings = Vec::new();
    if !bulky.is_empty() {
        let hint = "Only lists and structs in a file that is copied as it is can be larger. Have the \
             files written that way.";
        findings.push(Finding::refusal(
            "overflow",
            format!(
                "a document over 65,535 bytes cannot travel as text: {}",
                some_of(bulky)
            ),
            hint,
        ));
    }
    let scratch = context.settings.scratch.as_ref();
    if !reasons.is_empty() {
        let message = format!(
            "{} cannot be copied as written{}",
            plural(reasons.len(), "file"),
            reasons[..reasons.len().min(3)].concat()
        );
        findings.push(match scratch {
            _ if request.measure == Measure::Warehouse => Finding::refusal(
                "needs-client",
                message,
                "Load those without --measure warehouse, so that dunnage can conform them.",
            ),
            None => Finding::refusal("needs-scratch", message, CONFIGURE_SCRATCH),
            Some(_) => Finding::note(
                "rewritten",
                message.replacen(
                    "as written",
                    "as written, and will be conformed through scratch",
                    1,
                ),
            ),
        });
    }
    let naming =
        match scratch {
            Some(scratch) => CopySource::Manifests(scratch.join(&format!("{id}/")).to_string()),
            None => {
                if reasons.is_empty() {
                    findings.extend(unnameable(context, objects, job).await?.map(|message| {
                        Finding::refusal("needs-scratch", message, CONFIGURE_SCRATCH)
                    }));
                }
                CopySource::OneByOne(
                    objects
                        .iter()
                        .map(|object| object.location.to_string())
                        .collect(),
                )
            }
        };
    Ok((
        CopyPlan {
            shipments,
            naming,
            iam_role: context.settings.iam_role.clone(),
            tag: id.tag().into(),
        },
        findings,
    ))
}

/// COPY takes its path for a prefix, so `part-1` would bring `part-10` and `part-1.bak` with it.
async fn unnameable(context: &Context, objects: &[Object], job: &Job) -> Result<Option<String>> {
    if objects.len() > MOST_COPIES {
        return Ok(Some(format!(
            "{} need a manifest; without one the limit is {MOST_COPIES}",
            plural(objects.len(), "file")
        )));
    }
    let lookups = stream::iter(objects.to_vec()).map(|object| async move {
        Ok(context
            .lake
            .namesake(&object.location)
            .await?
            .map(|other| (object.location, other)))
    });
    let clashes: Vec<Option<(Location, Location)>> = job
        .unless_cancelled(lookups.buffered(8).try_collect())
        .await?;
    Ok(clashes.into_iter().flatten().next().map(|(object, other)| {
        format!(
            "without a manifest, a COPY of {object} would also read {}",
            other.name()
        )
    }))
}

enum Piece {
    Rows(rows::Passed),
    File(Bytes),
}

/// Puts a shipment's manifest into the scratch area, and first its files if they are written anew.
pub async fn upload(
    context: &Context,
    plan: &Plan,
    index: usize,
    account: &mut LoadCounters,
    job: &Job,
) -> Result<()> {
    let (Some(transport), Some(scratch)) = (&plan.blueprint.transport, &context.settings.scratch)
    else {
        return Err(Error::internal("an upload with no scratch"));
    };
    let shipment = &transport.shipments[index];
    if account.scratch.is_none() {
        _ = leftovers::sweep(context, scratch, job).await;
        account.claim = leftovers::claim(context, scratch, &plan.id);
    }
    let scratch = account
        .scratch
        .get_or_insert_with(|| Scratch::new(&context.lake, scratch.join(&format!("{}/", plan.id))));
    let objects: Vec<(usize, Object)> = shipment
        .objects
        .iter()
        .map(|&object| (object, plan.objects[object].clone()))
        .collect();
    let mut entries: Vec<(Location, u64)> = Vec::new();
    if shipment.rewritten {
        let blueprint = plan.blueprint.clone();
        let group = shipment.group;
        let mut progress = Progress {
            activity: "Rewriting",
            done: 0,
            total: shipment.rows,
            rows: 0,
        };
        let mut pieces = scan(&plan.opener, objects, job, move |part, emit| {
            let mut rewriter = Rewriter::default();
            let rules = &blueprint.rules;
            rows::conformed(part, rules, Cut::Oversize, |mapping, conformed, passed| {
                let columns = mapping
                    .inputs
                    .keys()
                    .map(|&target| rules.column(target))
                    .zip(&conformed.columns);
                let columns =
                    columns.map(|(column, array)| (column.name.as_str(), &column.ty, array));
                let marks = rows::marks(&blueprint, group, conformed);
                let file = rewriter.push(
                    columns.chain(
                        marks
                            .iter()
                            .map(|marks| ("dunnage_kept", &rows::MARKS, marks)),
                    ),
                )?;
                emit(Piece::Rows(passed))?;
                file.map_or(Ok(()), |file| emit(Piece::File(file)))
            })?;
            rewriter
                .finish()?
                .map_or(Ok(()), |file| emit(Piece::File(file)))
        });
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                Piece::Rows(passed) => {
                    account
                        .rejects
                        .append(plan.rejects_path(context).as_deref(), &passed.rejects)
                        .await?;
                    account.rejected += passed.rejected;
                    job.tell(Event::Progress(progress.after(passed.rows, passed.rows)));
                }
                Piece::File(file) => {
                    let name = part_name(index, entries.len());
                    let size = file.len() as u64;
                    entries.push((job.unless_cancelled(scratch.put(&name, file)).await?, size));
                }
            }
        }
    } else {
        entries.extend(
            objects
                .into_iter()
                .map(|(_, object)| (object.location, object.size)),
        );
    }
    job.unless_cancelled(scratch.put_manifest(&manifest_name(index), &entries))
        .await
        .map(drop)
}
