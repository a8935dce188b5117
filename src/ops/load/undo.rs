//! Preparing an undo: finding the rows that the load kept, and whether they still fit the table.

use jiff::Timestamp;

use super::{Preparing, earlier};
use crate::context::Context;
use crate::model::checks::window::minute;
use crate::model::error::{Code, Error, Finding, Result, Waivable};
use crate::model::load::ledger::LoadRecord;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{Delete, LoadKind, Measure, Write};
use crate::model::load::rules::{Policies, Rules};
use crate::model::load::undo::{KeptTable, UndoCounts, Undoing};
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::model::source::snapshot::Source;
use crate::model::text::some_of;
use crate::pipeline::inspect::Prepared;
use crate::pipeline::plan::Following;
use crate::source::snapshot::Snapshot;
use crate::warehouse::catalog;
use crate::warehouse::{Purpose, Session};

/// `None` if the load has been undone already.
pub async fn prepare(preparing: Preparing<'_>, id: &LoadId) -> Result<Option<Prepared>> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    preparing.report.mode = Some(LoadKind::Undo);
    job.doing("Reading the ledger");
    let lock_timeout = request.lock_timeout;
    let session = context
        .connect(Purpose::Inspect { lock_timeout }, job)
        .await?;
    let load = earlier::committed(context, &session, id).await?;
    if let Some(undo) = &load.undone_by {
        preparing.report.steps[0]
            .results
            .push(format!("Load {id} has been undone by {undo}"));
        return Ok(None);
    }
    if load.is_baseline() {
        let later_loads = earlier::since(context, &session, &load).await?.len();
        return super::baseline::take_back(preparing, load, later_loads)
            .await
            .map(Some);
    }
    let table = preparing.describe_table().await?.table;
    let cannot = |reason: String| {
        Error::new(
            Code::NoUndo,
            format!("load {id} cannot be undone: {reason}"),
        )
        .remedy(context.ask_diff(table.name()))
    };
    let kept = find_kept(context, &session, &load, &table)
        .await?
        .map_err(cannot)?;
    let kept_table = catalog::table(&session, &(&kept.name).into()).await?;
    let columns = kept_columns(&table, &kept_table).map_err(cannot)?;
    let later = earlier::since(context, &session, &load).await?;
    let stands =
        |load: &&LoadRecord| load.undone_by.is_none() && load.mode != LoadKind::Undo.word();
    let standing: Vec<&LoadRecord> = later.iter().filter(stands).collect();
    let shows_writers = session.sql().row_version().is_some()
        && !is_rewritten(&table, &kept_table)
        && !is_blurred(&later, &standing);
    let mut findings = doubts(&load, &standing, shows_writers);
    findings.extend(added_columns(&table, &kept_table, &columns));

    let is_kept = |name: &String| {
        table
            .position(name)
            .is_some_and(|index| columns.contains(&index))
    };
    let own_key = earlier::key_of(context, &session, &load, &table).await?;
    let keys = [own_key.as_slice(), table.primary_key().unwrap_or_default()];
    let key = keys
        .into_iter()
        .find(|key| !key.is_empty() && key.iter().all(is_kept));
    let rules = Rules::new(
        table.clone(),
        None,
        LoadKind::Undo,
        key.unwrap_or_default(),
        Policies::default(),
    )?;
    preparing.report.steps[0].results.push(format!(
        "Load {id} ({}, at {}): {}",
        load.mode,
        load.committed_at,
        load.rows.equation(&load.mode)
    ));
    let undoing = Undoing {
        load: id.clone(),
        kept,
        columns,
        later_loads: standing.iter().map(|load| load.load_id.clone()).collect(),
        had_deleted: load.rows.deleted > 0,
        counts: UndoCounts::default(),
    };
    Ok(Some(Prepared {
        id: preparing.report.begin(context, request, &rules),
        rules,
        spec: None,
        source: Source::Recorded(Vec::new()),
        snapshot: Snapshot::default(),
        opener: context.opener(None),
        delete: Delete::Nothing,
        write: Write::Undo(Box::new(undoing)),
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: None,
        follows: Some(Following {
            later_loads: later.len(),
            load,
            corrected: Vec::new(),
            may_overwrite: None,
        }),
        findings,
    }))
}

/// The load's kept rows, or why they are of no use.
async fn find_kept(
    context: &Context,
    session: &Session,
    load: &LoadRecord,
    table: &Table,
) -> Result<std::result::Result<KeptTable, String>> {
    let id: LoadId = load.load_id.parse()?;
    let all = context.ledger(session).kept_tables().await?;
    let kept = match all.into_iter().find(|kept| kept.is_of(&id)) {
        _ if load.mode == LoadKind::Undo.word() => {
            return Ok(Err(
                "it is an undo itself, and the files can be loaded again".into(),
            ));
        }
        _ if table.summary.id != load.table_id => {
            return Ok(Err(format!("{} has been created anew since", table.name())));
        }
        None => return Ok(Err("it kept no rows for that, or they have expired".into())),
        Some(kept) if kept.until <= Timestamp::now() => {
            return Ok(Err(format!(
                "its rows were kept only until {} UTC",
                minute(kept.until)
            )));
        }
        Some(kept) => kept,
    };
    let counted = match session.fetch_one(&session.sql().count_kept(&kept)).await {
        Err(failure) if failure.code == Code::PermissionDenied => {
            return Ok(Err(format!(
                "{} may not read the rows that it kept, and {} may",
                session.user, load.database_user
            )));
        }
        counted => counted?,
    };
    // A crash empties an unlogged table, and row security may hide its rows.
    let rows = load.rows;
    let is_whole = counted.written >= rows.loaded.min(1)
        && counted.former >= rows.deleted
        && counted.written + rows.deleted == counted.former + (rows.loaded - rows.updated);
    Ok(is_whole
        .then_some(kept)
        .ok_or("the rows that it kept are not all there, or hidden from this user".into()))
}

/// The table's columns that the kept rows have. One that is merely wider now reads the same.
fn kept_columns(table: &Table, kept: &Table) -> std::result::Result<Vec<usize>, String> {
    let reads_alike = |a: &ColumnType, b: &ColumnType| match (a, b) {
        (ColumnType::Numeric(Some(was)), ColumnType::Numeric(Some(now))) => was.scale == now.scale,
        _ => a == b || (a.is_text() && b.is_text()) || (a.is_whole_number() && b.is_whole_number()),
    };
    let mut columns = Vec::new();
    for (index, column) in table.columns.iter().enumerate() {
        match kept.columns.iter().find(|kept| kept.name == column.name) {
            Some(was) if !reads_alike(&was.ty, &column.ty) => {
                return Err(format!(
                    "column {} was {} then, and is {} now",
                    column.name, was.ty, column.ty
                ));
            }
            Some(_) => columns.push(index),
            None => {}
        }
    }
    Ok(columns)
}

/// The former and the present name of a column that may have been renamed. A new column comes
/// last, so only there does a renamed one look the same as one dropped and one added.
fn renamed<'a>(table: &'a Table, kept: &'a Table) -> Option<(&'a str, &'a str)> {
    // The first of the kept columns is none of the table's.
    let was: Vec<&str> = kept
        .columns
        .iter()
        .skip(1)
        .map(|it| it.name.as_str())
        .collect();
    let now: Vec<&str> = table.columns.iter().map(|it| it.name.as_str()).collect();
    let mut rest = now.iter().peekable();
    for name in &was {
        match rest.peek() {
            Some(next) if *next == name => _ = rest.next(),
            // It has been dropped.
            Some(next) if was.contains(next) && !now.contains(name) => {}
            Some(next) => return Some((name, next)),
            None => {}
        }
    }
    None
}

fn added_columns(table: &Table, kept_table: &Table, kept: &[usize]) -> Option<Finding> {
    if let Some((was, now)) = renamed(table, kept_table) {
        let message = format!(
            "if column {was} has been renamed to {now}, its former values would not come back"
        );
        let hint = "Give it its old name until the undo is done.";
        return Some(Finding::refusal(Waivable::LaterChanges, message, hint));
    }
    let added: Vec<usize> = (0..table.columns.len())
        .filter(|index| !kept.contains(index))
        .collect();
    (!added.is_empty()).then(|| {
        Finding::note(
            Code::NotCompared,
            format!(
                "a row counts as changed unless it has the default in each new column: {}",
                some_of(table.names(&added))
            ),
        )
    })
}

/// Whether a change of type has had the server write every row anew.
fn is_rewritten(table: &Table, kept: &Table) -> bool {
    table.columns.iter().any(|column| {
        let was = kept.columns.iter().find(|kept| kept.name == column.name);
        was.is_some_and(|was| was.ty != column.ty && !column.ty.is_text())
    })
}

fn has_overwritten(load: &LoadRecord) -> bool {
    load.rows.updated + load.rows.deleted > 0
}

/// Whether an undo may have put back the rows of a standing load, which then pass for its own.
fn is_blurred(later: &[LoadRecord], standing: &[&LoadRecord]) -> bool {
    let oldest = standing
        .iter()
        .filter(|load| has_overwritten(load))
        .map(|load| load.ordinal)
        .min();
    later.iter().any(|load| {
        load.undone_by.is_some()
            && has_overwritten(load)
            && oldest.is_some_and(|oldest| load.ordinal > oldest)
    })
}

/// What the rows themselves cannot show of the `standing` loads after `load`. That is more, unless
/// each row `shows_writers`.
fn doubts(load: &LoadRecord, standing: &[&LoadRecord], shows_writers: bool) -> Vec<Finding> {
    let retried = load.retried_by.as_ref().map(|retry| {
        Finding::refusal(
            Waivable::LaterChanges,
            format!("its rejected rows were loaded by {retry}, and would stay"),
            "Undo that retry first.",
        )
    });
    let rewriting = standing.iter().filter(|later| has_overwritten(later));
    let rewriting: Vec<&str> = rewriting.map(|later| later.load_id.as_str()).collect();
    let unseen = (!shows_writers && !rewriting.is_empty()).then(|| {
        Finding::refusal(
            Waivable::LaterLoads,
            format!(
                "{} may have written the same rows again, which the table does not show",
                some_of(rewriting)
            ),
            "Undo the later loads first, newest first.",
        )
    });
    retried.into_iter().chain(unseen).collect()
}
