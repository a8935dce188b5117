//! What recent loads have trimmed or rejected, and whether trimmed values could be put back.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Issue, TableStatus};
use crate::context::Context;
use crate::model::choice::Choice;
use crate::model::error::{Code, Fix, Result, Severity};
use crate::model::load::ledger::Rereading;
use crate::model::load::ledger::{LoadFilter, LoadRecord, Trimmed};
use crate::model::load::mode::Mode;
use crate::model::load::restore;
use crate::model::schema::table::Widening;
use crate::model::text::{plural, some_of};
use crate::ops::tables::Description;
use crate::warehouse::Session;

/// An older trim is no longer this morning's business. History still restores it.
const MAX_TRIM_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// For each table that has any, newest first.
pub async fn lossy_loads(
    context: &Context,
    session: &Session,
) -> Result<BTreeMap<String, Vec<LoadRecord>>> {
    let recent = LoadFilter::LossyOrReplacing(Timestamp::now() - MAX_TRIM_AGE);
    let loads = match context
        .ledger(session)
        .loads(recent, i32::MAX as usize)
        .await
    {
        // Who may not read the ledger could not restore either.
        Err(failure)
            if [Code::LedgerPermission, Code::PermissionDenied].contains(&failure.code) =>
        {
            Vec::new()
        }
        loads => loads?,
    };
    let mut by_table: BTreeMap<String, Vec<LoadRecord>> = BTreeMap::new();
    for load in loads {
        by_table.entry(load.table.clone()).or_default().push(load);
    }
    by_table.retain(|_, loads| {
        let fresh_start = loads
            .iter()
            .position(|load| load.found_empty || load.mode == Mode::Replace.word());
        loads.truncate(fresh_start.map_or(usize::MAX, |at| at + 1));
        // An old load is here only for its rejects.
        let old = loads
            .iter_mut()
            .filter(|load| load.ended_at < Timestamp::now() - MAX_TRIM_AGE);
        old.for_each(|load| load.trimmed.clear());
        loads.retain(|load| load.open_rejects() > 0 || load.unrestored().next().is_some());
        !loads.is_empty()
    });
    Ok(by_table)
}

/// Forgets the loads that later ones have written over, and says what is left of the others.
pub async fn check(
    context: &Context,
    session: &Session,
    described: &Description,
    status: &mut TableStatus,
) -> Result<()> {
    if status.lossy_loads.is_empty() {
        return Ok(());
    }
    let table = &described.table;
    let name = table.name();
    let ledger = context.ledger(session);
    let reread = ledger.reread(name, Rereading::Appending).await?;
    for load in status
        .lossy_loads
        .iter_mut()
        .filter(|load| reread.contains(&load.load_id))
    {
        load.rows.rejected = 0;
    }
    let rewritten = ledger.reread(name, Rereading::Overwriting).await?;
    status
        .lossy_loads
        .retain(|load| !rewritten.contains(&load.load_id));
    status
        .issues
        .extend(restorable(described, &status.lossy_loads)?);

    let is_narrow = |trim: &&Trimmed| {
        table.position(&trim.column).is_some() && restore::widened(table, trim).is_none()
    };
    let narrow: Vec<&Trimmed> = status
        .lossy_loads
        .iter()
        .flat_map(LoadRecord::unrestored)
        .filter(is_narrow)
        .collect();
    if let Some(load) = status
        .lossy_loads
        .iter()
        .find(|load| load.unrestored().any(|trim| is_narrow(&trim)))
    {
        let values: u64 = narrow.iter().map(|trim| trim.rows).sum();
        let columns: std::collections::BTreeSet<&String> =
            narrow.iter().map(|trim| &trim.column).collect();
        let sentence = format!(
            "{name}: {} of {} stored trimmed",
            plural(values, "value"),
            some_of(columns)
        );
        let detail = "Once the column is wider, they can be put back from here.";
        status.issues.push(Issue::new(
            Severity::Note,
            sentence,
            detail,
            Some(Fix::Outcome(load.load_id.parse()?)),
        ));
    }
    status.widenings.extend(narrow.iter().map(|trim| Widening {
        column: trim.column.clone(),
        longest: trim.longest,
    }));

    Ok(())
}

/// The columns that recent loads were allowed to leave out, whose values the table therefore lacks.
pub fn left_out(described: &Description, status: &mut TableStatus) {
    let commits = status.runs.iter().filter(|run| run.commit.is_some());
    let Some(run) = commits.clone().find(|run| !run.new_columns.is_empty()) else {
        return;
    };
    let mut columns: Vec<_> = commits.flat_map(|run| &run.new_columns).cloned().collect();
    columns.sort_by(|a, b| a.name.cmp(&b.name));
    columns.dedup_by(|a, b| a.name == b.name);
    let sentence = format!(
        "{}: the values of {} were left out",
        status.name,
        some_of(columns.iter().map(|column| &column.name))
    );
    columns.retain(|column| described.table.position(&column.name).is_none());
    let detail = if columns.is_empty() {
        "The table has room for them now. A merge of that load's files fills them in."
    } else {
        "Until the table has room for them, each file that has them is refused."
    };
    status.issues.push(Issue::new(
        Severity::Note,
        sentence,
        detail,
        Some(Fix::Outcome(run.load_id.clone())),
    ));
    columns.retain(|column| {
        status
            .new_columns
            .iter()
            .all(|known| known.name != column.name)
    });
    status.new_columns.extend(columns);
}

pub fn rejected(status: &TableStatus) -> Result<Option<Issue>> {
    let Some(load) = status
        .lossy_loads
        .iter()
        .find(|load| load.open_rejects() > 0)
    else {
        return Ok(None);
    };
    let sentence = format!(
        "{}: {} set aside",
        status.name,
        plural(status.open_rejects(), "row")
    );
    let detail = format!(
        "The latest are of load {}. Retry them once they fit, or dismiss them.",
        load.load_id
    );
    Ok(Some(Issue::new(
        Severity::Note,
        sentence,
        detail,
        Some(Fix::Rejects(load.load_id.parse()?)),
    )))
}

/// The newest load whose column has been widened since. Restoring that brings up the next.
fn restorable(described: &Description, loads: &[LoadRecord]) -> Result<Option<Issue>> {
    let table = &described.table;
    let name = table.name();
    let has_room = |trim: &&Trimmed| restore::widened(table, trim).is_some();
    let mut loads = loads
        .iter()
        .filter(|load| load.unrestored().any(|trim| has_room(&trim)));
    let Some(load) = loads.next() else {
        return Ok(None);
    };
    let id = &load.load_id;
    let trims: Vec<&Trimmed> = load.unrestored().filter(has_room).collect();
    let values: u64 = trims.iter().map(|trim| trim.rows).sum();
    let columns = some_of(trims.iter().map(|trim| &trim.column));
    let sentence = format!(
        "{name}: {} of {columns} can be restored",
        plural(values, "trimmed value")
    );
    let (severity, detail) = match (
        restore::known_key(load, described.spec.as_ref(), table),
        loads.count(),
    ) {
        (None, _) => (
            Severity::Note,
            "It needs a key, which the restore will ask for.".into(),
        ),
        (_, 0) => (Severity::Warning, format!("Widened since load {id}.")),
        (_, more) => (
            Severity::Warning,
            format!(
                "Widened since load {id}, and {} before it.",
                plural(more, "load")
            ),
        ),
    };
    Ok(Some(Issue::new(
        severity,
        sentence,
        detail,
        Some(Fix::Restore(name.into(), id.parse()?)),
    )))
}
