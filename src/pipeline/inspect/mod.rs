//! Inspect: pin the objects, read every row, ask every guard, and make the plan. It writes nothing.

pub mod partial;
pub mod pin;
pub mod seen;
pub mod shipping;

use std::collections::BTreeSet;

use jiff::Timestamp;

use self::partial::Replace;
use self::pin::Pinned;
use self::seen::Seen;
use self::shipping::Cargo;
use super::execute::census;
use super::plan::Plan;
use super::rows::{self, FileStats, ScanSummary};
use super::waiting::naming_blockers;
use crate::context::{Context, Job};
use crate::formats::conform::partition_of;
use crate::formats::text::MALFORMED;
use crate::model::checks::sequence::{Sequence, SequenceNames};
use crate::model::error::finding::{Finding, Severity};
use crate::model::error::{Error, Result};
use crate::model::guards::{columns, replacing};
use crate::model::load::ledger::Trimmed;
use crate::model::load::load_id::LoadId;
use crate::model::load::mapping::Mismatch;
use crate::model::load::mode::{Delete, Mode, Write};
use crate::model::load::plan::{LogicalPlan, RepeatCheck, Trim};
use crate::model::load::rewrites::{FileRows, Incoming, Suspicion};
use crate::model::load::row_stats::{ColumnRowStats, RowStats};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::TableKind;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::{Object, ShortNames};
use crate::model::text::{plural, some_of};
use crate::ops::load::create::{self, Planned};
use crate::ops::load::{LoadReport, LoadRequest, Measure, replay};
use crate::ops::tables::{Description, describe_in};
use crate::warehouse::Purpose;

/// How many of a column's longest values are shown before and after.
const EXAMPLES: usize = 3;

/// Fills `report` as it learns, so that a refusal still shows all that was found. `None` is
/// "nothing to do".
pub async fn inspect(
    context: &Context,
    request: &LoadRequest,
    report: &mut LoadReport,
    job: &Job,
) -> Result<Option<Plan>> {
    // Sessions are short here, so that none sits idle through a long listing or scan.
    let purpose = Purpose::Inspect {
        lock_timeout: request.lock_timeout,
    };
    job.doing("Reading the catalog");
    let session = context.connect(purpose, job).await?;
    let found = naming_blockers(
        context,
        &session,
        job,
        describe_in(context, &session, &request.table),
    )
    .await;
    let dialect = session.sql();
    let creates = request.create
        && found
            .as_ref()
            .is_err_and(|failure| failure.code == "no-such-table");
    let new_name = if creates {
        Some(create::name(&session, request).await?)
    } else {
        None
    };
    drop(session);
    let (described, pinned, opener, mut findings) = match new_name {
        Some(name) => {
            let Planned {
                described,
                pinned,
                opener,
                findings,
            } = create::plan(context, request, name, dialect.engine(), job).await?;
            report.steps[0].results.push(format!(
                "{} does not exist, and Publish will create it",
                described.table.name()
            ));
            (described, Some(pinned), opener, findings)
        }
        None => {
            let described =
                found.map_err(
                    |failure| match (failure.code, &failure.hint, &request.replay) {
                        ("no-such-table", Some(hint), None) => Error {
                            hint: Some(format!("{hint} To have it made, add --create.")),
                            ..failure
                        },
                        _ => failure,
                    },
                )?;
            let opener = context.opener(described.spec.as_ref());
            let findings = described.drift.iter().map(columns::schema_drift).collect();
            (described, None, opener, findings)
        }
    };
    let Description { table, spec, .. } = described.clone();
    if table.summary.kind != TableKind::Table {
        return Err(Error::usage(
            "not-a-table",
            format!("{} is not an ordinary table", table.name()),
        )
        .hint("Load into the table behind it."));
    }
    let id = LoadId::new(
        Timestamp::now(),
        table.summary.id,
        uuid::Uuid::new_v4().as_fields().0,
    );
    let choices = match &request.replay {
        Some(search) => replay::choices(&described, request, search)?,
        None => request.choices.clone(),
    };
    let mut rules = Rules::resolve(table, spec.as_ref(), &choices)?;
    report.load_id = Some(id.clone());
    report.table = rules.table.name().to_string();
    report.mode = Some(rules.mode);
    report.key = rules.key_names();
    report.command = Some(request.command(context, &rules));

    report.restore_command = Some(context.command("restore", &id, []));
    let pinned = match (pinned, &request.replay) {
        (Some(pinned), _) => pinned,
        (_, Some(search)) => {
            let (pinned, summary, remarks) =
                replay::pin(context, &described, search, &mut rules, job).await?;
            report.steps[0].results.push(summary);
            findings.extend(remarks);
            pinned
        }
        _ => pin::pin(context, request, spec.as_ref(), Some(&rules), job).await?,
    };
    if rules.mode.replaces() {
        let replace = Replace {
            context,
            request,
            spec: spec.as_ref(),
            rules: &rules,
            pinned: &pinned,
            job,
        };
        findings.extend(Box::pin(replace.omissions()).await?);
    }
    let Pinned { roots, listing, .. } = &pinned;
    let mut seen: Option<Seen> = None;
    if rules.mode == Mode::Append && !creates {
        let session = context.connect(purpose, job).await?;
        let consulting = seen::consult(context, &session, request, &rules, &pinned);
        findings.append(
            &mut seen
                .insert(naming_blockers(context, &session, job, consulting).await?)
                .objections,
        );
    }
    let objects = seen
        .as_ref()
        .map_or(&listing.objects, |seen| &seen.unseen)
        .clone();
    findings.extend(partial::broken_manifests(listing, &objects));
    report.sources = roots
        .iter()
        .map(|root| root.location().to_string())
        .collect();
    report.files = objects.len();
    report.files_seen = listing.objects.len() - objects.len();
    report.skipped = listing.skipped.clone();

    let partitions = if rules.mode == Mode::ReplacePartition {
        pin::partitions(&rules, &objects)?
    } else {
        Vec::new()
    };
    if let Some(question) =
        shipping::before_reading(context, request, &rules, (roots, &opener), &objects, job)?
    {
        let refusal = question.to_error();
        report.steps[0].findings.push(question);
        return Err(refusal);
    }
    let measured = request.measure == Measure::Local;
    let ScanSummary {
        tally,
        groups,
        facts,
        mismatches,
        untrimmable,
        remarks,
        unreadable,
    } = rows::rehearse(&opener, &rules, &objects, request.measure, job).await?;
    report.unreadable = unreadable
        .keys()
        .map(|&index| objects[index].location.clone())
        .collect();
    all_readable(unreadable.into_values().collect())?;
    findings.extend(
        remarks
            .into_iter()
            .filter(|(code, _)| *code != MALFORMED)
            .map(|(code, remarks)| {
                Finding::new(
                    if ["joined-lines", "title-lines"].contains(&code) {
                        Severity::Warning
                    } else {
                        Severity::Note
                    },
                    code,
                    some_of(remarks),
                )
            }),
    );
    let names = ShortNames::of(&objects);
    for (mismatch, files) in &mismatches {
        findings.push(columns::mismatch(
            mismatch,
            &files
                .iter()
                .map(|&index| names.object(index))
                .collect::<Vec<&str>>(),
            &rules,
        ));
        if let Mismatch::Extra(column, ty) = mismatch
            && !matches!(ty, ColumnType::Unsupported(_))
            && !mismatches.contains_key(&Mismatch::NothingMatches)
        {
            report.advice.push(dialect.add_column(
                rules.table.name(),
                column,
                &rules.table.engine.own_type(ty),
            ));
        }
    }
    let mut transport = None;
    if rules.table.engine.reads_s3() {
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
    let may_be_null = |index: &usize| {
        if measured {
            tally
                .columns
                .get(index)
                .is_some_and(|column| column.nulls > 0)
        } else {
            !rules.columns[*index].required
        }
    };
    let gone = seen
        .as_ref()
        .map(|seen| seen.earlier.gone.clone())
        .unwrap_or_default();
    let mut repeat_check = None;
    if let Some(seen) = seen.filter(|_| tally.surviving() > 0) {
        let files = incoming_files(&rules, &objects, &facts);
        let incoming = Incoming::new(&files);
        let earlier = seen.look_elsewhere(context, &incoming, job).await?;
        match incoming.rewritten_folder(&earlier) {
            Some(refusal) => findings.push(refusal),
            None => {
                let check = |suspicion| {
                    compared_columns(suspicion, &rules, spec.as_ref(), &groups, may_be_null)
                };
                repeat_check = incoming.suspicion(&earlier).map(check);
            }
        }
    }
    let blueprint = LogicalPlan {
        partial: partial_columns(&rules, &groups, &tally),
        repeat_check,
        delete: if creates {
            Delete::Nothing
        } else {
            rules.mode.delete(partitions)
        },
        write: if creates {
            Write::AllRows
        } else {
            rules.mode.write(!rules.key.is_empty())
        },
        creates,
        stepwise: request.stepwise,
        trims: if measured {
            trims(&tally, &rules)
        } else {
            possible_trims(&rules, &groups, &untrimmable)
        },
        groups,
        measured,
        transport,
        rows: tally.surviving(),
        keys_have_nulls: rules.key.iter().any(may_be_null),
        ledger_schema: context.settings.ledger_schema.clone(),
        restoring: None,
        rules,
    };
    let plan = Plan {
        id,
        blueprint,
        pinned,
        gone,
        opener,
        objects,
        facts,
        names,
        tally,
    };
    findings.extend(plan.objections());
    if plan.blueprint.delete != Delete::Nothing {
        job.doing("Counting the rows to be replaced");
        let session = context.connect(purpose, job).await?;
        let existing = naming_blockers(
            context,
            &session,
            job,
            census(&session, &dialect.census(&plan.blueprint), &plan.blueprint),
        )
        .await?;
        findings.extend(replacing::shrink(
            &plan.blueprint.delete,
            plan.blueprint.rules.table.name(),
            &existing,
            &plan.incoming(),
        ));
    }

    plan.conclude(dialect, findings, request, report)
}

/// One error for them all, so that they are not found one run at a time.
pub fn all_readable(failures: Vec<Error>) -> Result<()> {
    const NAMED: usize = 10;
    match failures.as_slice() {
        [] => Ok(()),
        [only] => Err(only.clone()),
        [first, ..] => {
            let named: String = failures
                .iter()
                .take(NAMED)
                .map(|failure| format!("\n{failure}"))
                .collect();
            Err(Error {
                message: format!("{} cannot be read{named}", plural(failures.len(), "file")),
                ..first.clone()
            })
        }
    }
}

fn incoming_files(rules: &Rules, objects: &[Object], facts: &[FileStats]) -> Vec<FileRows> {
    let file = |(object, facts): (&Object, &FileStats)| FileRows {
        location: object.location.clone(),
        partition: partition_of(rules, &object.location),
        size: object.size,
        rows: facts.surviving,
        load: 0,
    };
    objects.iter().zip(facts).map(file).collect()
}

/// What makes an incoming row the same as a stored one. That is all its values, unless it has an
/// ID: a rerun may have corrected the rest. Times are compared beside a mere `id`, since readings
/// and snapshots repeat theirs.
fn compared_columns(
    suspicion: Suspicion,
    rules: &Rules,
    spec: Option<&TableSpec>,
    groups: &[Vec<usize>],
    may_be_null: impl Fn(&usize) -> bool,
) -> RepeatCheck {
    let supplied: BTreeSet<usize> = groups.iter().flatten().copied().collect();
    let is_in_every_file = |index: &usize| groups.iter().all(|group| group.contains(index));
    // Where an earlier file lacked a column, the table has its default for what is NULL here.
    let is_stored_as_given =
        |index: &usize| rules.column(*index).default.is_none() || !may_be_null(index);
    let mut columns: Vec<usize> = supplied
        .iter()
        .copied()
        .filter(is_in_every_file)
        .filter(is_stored_as_given)
        .collect();
    let stated = spec.filter(|spec| spec.sequence.is_some());
    let sequence = stated.and_then(|spec| {
        Sequence::resolve(&rules.table, Some(spec), &SequenceNames::default()).ok()
    });
    let id = rules
        .table
        .position("id")
        .filter(|id| suspicion.may_be_rerun && !may_be_null(id));
    match (sequence.map(|sequence| sequence.key()), id) {
        (Some(key), _)
            if key
                .iter()
                .all(|index| columns.contains(index) && !may_be_null(index)) =>
        {
            columns = key
        }
        (_, Some(id)) if columns.contains(&id) => columns.retain(|&index| {
            index == id
                || rules.column(index).ty.is_moment()
                || suspicion
                    .partition_columns
                    .contains(&rules.column(index).name)
        }),
        _ if columns.is_empty() => columns.extend(supplied),
        _ => {}
    }
    let with_nulls = columns
        .iter()
        .copied()
        .filter(|index| may_be_null(index) || !is_in_every_file(index))
        .collect();
    RepeatCheck {
        suspicion,
        columns,
        with_nulls,
    }
}

/// The columns that some of a merge's rows give and others do not. Whole files are written by
/// statements of their own, so one that lacks a column counts only where a key may have rows in
/// several.
fn partial_columns(rules: &Rules, groups: &[Vec<usize>], tally: &RowStats) -> Vec<usize> {
    let in_some_records = |index: &usize| {
        tally
            .columns
            .get(index)
            .is_some_and(|it| it.omitted + it.unavailable > 0)
    };
    let in_some_files = |index: &usize| {
        rules.latest_by.is_some() && !groups.iter().all(|group| group.contains(index))
    };
    let supplied: BTreeSet<usize> = groups
        .iter()
        .flatten()
        .copied()
        .filter(|_| rules.mode == Mode::Merge)
        .collect();
    supplied
        .into_iter()
        .filter(|index| in_some_records(index) || in_some_files(index))
        .collect()
}

/// `None` for a column without a limit.
fn trim_of(rules: &Rules, index: usize, counted: &ColumnRowStats) -> Option<Trim> {
    let column = rules.column(index);
    Some(Trim {
        column: index,
        summary: Trimmed {
            column: column.name.clone(),
            limit: column.ty.limit()?,
            unit: rules.unit(),
            longest: counted.longest.length(),
            rows: counted.trimmed,
            padded: matches!(column.ty, ColumnType::Char(_)),
        },
        cut_already: counted.oversize,
        examples: counted
            .longest
            .values()
            .iter()
            .take(EXAMPLES)
            .cloned()
            .collect(),
    })
}

pub fn trims(tally: &RowStats, rules: &Rules) -> Vec<Trim> {
    let trimmed = tally
        .columns
        .iter()
        .filter(|(_, counted)| counted.trimmed > 0);
    trimmed
        .filter_map(|(&index, counted)| trim_of(rules, index, counted))
        .collect()
}

/// For a load whose rows only the warehouse will see.
fn possible_trims(
    rules: &Rules,
    groups: &[Vec<usize>],
    untrimmable: &BTreeSet<usize>,
) -> Vec<Trim> {
    let supplied: BTreeSet<usize> = groups.iter().flatten().copied().collect();
    let trimmable = supplied
        .difference(untrimmable)
        .filter(|&&index| rules.columns[index].allows_trimming());
    trimmable
        .filter_map(|&index| trim_of(rules, index, &ColumnRowStats::default()))
        .collect()
}
