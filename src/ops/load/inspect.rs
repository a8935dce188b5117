//! Inspect: pin the objects, read every row, ask every guard, and make the plan. It writes nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::create::{self, Planned};
use super::execute::census;
use super::pin::{self, Pinned};
use super::plan::Plan;
use super::rows::{self, Rehearsal};
use super::shipping::{self, Cargo};
use super::waiting::naming_blockers;
use super::{LoadReport, LoadRequest, Measure, replay};
use crate::formats::text::MALFORMED;
use crate::model::error::{Error, Result};
use crate::model::finding::{Finding, Severity};
use crate::model::guards::{columns, replacing, state};
use crate::model::ledger::Trimmed;
use crate::model::load_id::LoadId;
use crate::model::mapping::Mismatch;
use crate::model::mode::{Delete, Mode, Write};
use crate::model::object::{Object, ShortNames};
use crate::model::plan::{Blueprint, Trim};
use crate::model::rules::Rules;
use crate::model::table::TableKind;
use crate::model::tally::{ColumnTally, Tally};
use crate::model::text::{plural, some_of};
use crate::model::types::ColumnType;
use crate::ops::tables::{Description, describe_in};
use crate::ops::{Context, Job};
use crate::warehouse::{Purpose, Session, catalog};

/// How many of a column's longest values are shown before and after.
const EXAMPLES: usize = 3;

/// Fills `report` as it learns, so that a refusal still shows all that was found. `None` is "nothing to do".
pub async fn inspect(
    context: &Context,
    request: &LoadRequest,
    report: &mut LoadReport,
    job: &Job,
) -> Result<Option<Plan>> {
    // Sessions are short here, so that none sits idle through a long listing or scan.
    let purpose = Purpose::Inspect { lock_timeout: request.lock_timeout };
    job.doing("Reading the catalog");
    let session = context.connect(purpose, job).await?;
    let found = naming_blockers(context, &session, job, describe_in(context, &session, &request.table)).await;
    let dialect = session.sql();
    let creates = request.create && found.as_ref().is_err_and(|failure| failure.code == "no-such-table");
    let new_name = if creates { Some(create::name(&session, request).await?) } else { None };
    drop(session);
    let (described, pinned, opener, mut findings) = match new_name {
        Some(name) => {
            let Planned { described, pinned, opener, findings } =
                create::plan(context, request, name, dialect.engine(), job).await?;
            report.steps[0]
                .results
                .push(format!("{} does not exist, and Publish will create it", described.table.name()));
            (described, Some(pinned), opener, findings)
        }
        None => {
            let described = found.map_err(|failure| match (failure.code, &failure.hint, &request.replay) {
                ("no-such-table", Some(hint), None) => {
                    Error { hint: Some(format!("{hint} To have it made, add --create.")), ..failure }
                }
                _ => failure,
            })?;
            let (opener, findings) =
                (context.opener(described.spec.as_ref()), described.drift.iter().map(columns::schema_drift).collect());
            (described, None, opener, findings)
        }
    };
    let Description { table, spec, .. } = described.clone();
    if table.summary.kind != TableKind::Table {
        return Err(Error::usage("not-a-table", format!("{} is not an ordinary table", table.name()))
            .hint("Load into the table behind it."));
    }
    let id = LoadId::new(Timestamp::now(), table.summary.id, uuid::Uuid::new_v4().as_fields().0);
    let choices = match &request.replay {
        Some(search) => replay::choices(&described, request, search)?,
        None => request.choices.clone(),
    };
    let mut rules = Rules::resolve(table, spec.as_ref(), &choices)?;
    (report.load_id, report.table) = (Some(id.clone()), rules.table.name().to_string());
    (report.mode, report.key, report.command) =
        (Some(rules.mode), rules.key_names(), Some(request.command(context, &rules)));

    let pinned = match (pinned, &request.replay) {
        (Some(pinned), _) => pinned,
        (_, Some(search)) => {
            let (pinned, summary, remarks) = replay::pin(context, &described, search, &mut rules, job).await?;
            report.steps[0].results.push(summary);
            findings.extend(remarks);
            pinned
        }
        _ => pin::pin(context, request, spec.as_ref(), job).await?,
    };
    findings.extend(pin::omissions(context, request, spec.as_ref(), &rules, &pinned, job).await?);
    let Pinned { roots, listing, expected } = pinned;
    let mut objects = listing.objects.clone();
    if rules.mode == Mode::Append && !creates {
        let session = context.connect(purpose, job).await?;
        let (unseen, objections, _) =
            naming_blockers(context, &session, job, consult_ledger(context, &session, request, &rules, &objects))
                .await?;
        objects = unseen;
        findings.extend(objections);
    }
    report.sources = roots.iter().map(|root| root.location().to_string()).collect();
    (report.files, report.files_seen, report.skipped) =
        (objects.len(), listing.objects.len() - objects.len(), listing.skipped);

    let partitions =
        if rules.mode == Mode::ReplacePartition { pin::partitions(&rules.table, &objects)? } else { Vec::new() };
    if let Some(question) = shipping::before_reading(context, request, &rules, (&roots, &opener), &objects, job)? {
        let refusal = question.to_error();
        report.steps[0].findings.push(question);
        return Err(refusal);
    }
    let measured = request.measure == Measure::Local;
    let Rehearsal { tally, groups, facts, mismatches, untrimmable, remarks, unreadable } =
        rows::rehearse(&opener, &rules, &objects, request.measure, job).await?;
    report.unreadable = unreadable.keys().map(|&index| objects[index].location.clone()).collect();
    all_readable(unreadable.into_values().collect())?;
    findings.extend(remarks.into_iter().filter(|(code, _)| *code != MALFORMED).map(|(code, remarks)| {
        Finding::new(
            if ["joined-lines", "title-lines"].contains(&code) { Severity::Warning } else { Severity::Note },
            code,
            some_of(remarks),
        )
    }));
    let names = ShortNames::of(&objects);
    for (mismatch, files) in &mismatches {
        findings.push(columns::mismatch(
            mismatch,
            &files.iter().map(|&index| names.object(index)).collect::<Vec<&str>>(),
            &rules,
        ));
        if let Mismatch::Extra(column, ty) = mismatch
            && !mismatches.contains_key(&Mismatch::NothingMatches)
        {
            report.advice.push(dialect.add_column(rules.table.name(), column, &rules.table.engine.own_type(ty)));
        }
    }
    let mut transport = None;
    if rules.table.engine.reads_s3() {
        let cargo = Cargo { rules: &rules, objects: &objects, facts: &facts, groups: &groups, names: &names };
        let (arranged, obstacles) = shipping::arrange(context, request, &id, cargo, job).await?;
        transport = Some(arranged);
        findings.extend(obstacles);
    }
    let may_be_null = |index: &usize| {
        if measured {
            tally.columns.get(index).is_some_and(|column| column.nulls > 0)
        } else {
            !rules.columns[*index].required
        }
    };
    let blueprint = Blueprint {
        delete: if creates { Delete::Nothing } else { rules.mode.delete(partitions) },
        write: if creates { Write::AllRows } else { rules.mode.write(!rules.key.is_empty()) },
        creates,
        stepwise: request.stepwise,
        trims: if measured { trims(&tally, &rules) } else { possible_trims(&rules, &groups, &untrimmable) },
        groups,
        measured,
        transport,
        rows: tally.surviving(),
        keys_have_nulls: rules.key.iter().any(may_be_null),
        ledger_schema: context.settings.ledger_schema.clone(),
        restoring: None,
        rules,
    };
    let plan = Plan { id, blueprint, roots, opener, listed: listing.objects, objects, facts, names, tally };
    findings.extend(plan.objections(&expected));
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
            let named: String = failures.iter().take(NAMED).map(|failure| format!("\n{failure}")).collect();
            Err(Error { message: format!("{} cannot be read{named}", plural(failures.len(), "file")), ..first.clone() })
        }
    }
}

/// For an append: the objects still to load, the objections, and whether the table is empty.
pub async fn consult_ledger(
    context: &Context,
    session: &Session,
    request: &LoadRequest,
    rules: &Rules,
    listed: &[Object],
) -> Result<(Vec<Object>, Vec<Finding>, bool)> {
    let memory = context.ledger(session).recall(&rules.table, listed).await?;
    let is_empty = catalog::is_empty(session, rules.table.name()).await?;
    let (unseen, objections) = state::unseen(listed, &memory, is_empty, rules, request.reload);
    Ok((unseen, objections, is_empty))
}

/// `None` for a column without a limit.
fn trim_of(rules: &Rules, index: usize, counted: &ColumnTally) -> Option<Trim> {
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
        examples: counted.longest.values().iter().take(EXAMPLES).cloned().collect(),
    })
}

pub fn trims(tally: &Tally, rules: &Rules) -> Vec<Trim> {
    let trimmed = tally.columns.iter().filter(|(_, counted)| counted.trimmed > 0);
    trimmed.filter_map(|(&index, counted)| trim_of(rules, index, counted)).collect()
}

/// For a load whose rows only the warehouse will see.
fn possible_trims(rules: &Rules, groups: &[Vec<usize>], untrimmable: &BTreeSet<usize>) -> Vec<Trim> {
    let supplied: BTreeSet<usize> = groups.iter().flatten().copied().collect();
    let trimmable = supplied.difference(untrimmable).filter(|&&index| rules.columns[index].allows_trimming());
    trimmable.filter_map(|&index| trim_of(rules, index, &ColumnTally::default())).collect()
}
