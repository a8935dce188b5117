//! Loads whose trimmed values could be put back, because a person has widened the column since.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::overview::Issue;
use super::tables::describe_in;
use crate::context::Context;
use crate::model::choice::Choice;
use crate::model::error::{Code, Fix, Result, Severity};
use crate::model::load::ledger::{LoadFilter, LoadRecord, Trimmed};
use crate::model::load::mode::Mode;
use crate::model::load::restore;
use crate::model::text::{plural, some_of};
use crate::warehouse::Session;

/// An older trim is no longer this morning's business. History still restores it.
const MAX_TRIM_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// For each table its newest such load, since restoring that brings up the next.
pub async fn issues(context: &Context, session: &Session) -> Result<Vec<Issue>> {
    let recent = LoadFilter::TrimmingOrReplacing(Timestamp::now() - MAX_TRIM_AGE);
    let loads = match context
        .ledger(session)
        .loads(recent, i32::MAX as usize)
        .await
    {
        // Who may not read the ledger could not restore either.
        Err(failure) if failure.code == Code::LedgerPermission => Vec::new(),
        loads => loads?,
    };
    let mut by_table: BTreeMap<&str, Vec<&LoadRecord>> = BTreeMap::new();
    loads
        .iter()
        .for_each(|load| by_table.entry(&load.table).or_default().push(load));
    let mut issues = Vec::new();
    for mut loads in by_table.into_values() {
        let fresh_start = loads
            .iter()
            .position(|load| load.found_empty || load.mode == Mode::Replace.word());
        loads.truncate(fresh_start.map_or(usize::MAX, |at| at + 1));
        loads.retain(|load| load.unrestored().next().is_some());
        issues.extend(of_table(context, session, loads).await?);
    }
    Ok(issues)
}

async fn of_table(
    context: &Context,
    session: &Session,
    mut loads: Vec<&LoadRecord>,
) -> Result<Option<Issue>> {
    let Some(newest) = loads.first() else {
        return Ok(None);
    };
    let described = match describe_in(context, session, &newest.table.parse()?).await {
        // A table that is gone has nothing to restore, and a broken schema file is an issue of its
        // own.
        Err(failure) if [Code::NoSuchTable, Code::Config].contains(&failure.code) => {
            return Ok(None);
        }
        described => described?,
    };
    let table = &described.table;
    let name = described.table.name();
    let has_room = |trim: &&Trimmed| restore::widened(table, trim).is_some();
    loads.retain(|load| load.unrestored().any(|trim| has_room(&trim)));
    if !loads.is_empty() {
        let rewritten = context.ledger(session).rewritten(name).await?;
        loads.retain(|load| !rewritten.contains(&load.load_id));
    }
    let [load, earlier @ ..] = loads.as_slice() else {
        return Ok(None);
    };
    let id = &load.load_id;
    let trims: Vec<&Trimmed> = load.unrestored().filter(has_room).collect();
    let values = trims.iter().map(|trim| trim.rows).sum::<u64>();
    let columns = trims.iter().map(|trim| &trim.column);
    let sentence = format!(
        "{name}: {} of {} can be restored",
        plural(values, "trimmed value"),
        some_of(columns)
    );
    Ok(Some(
        match restore::known_key(load, described.spec.as_ref(), table) {
            Some(_) => Issue {
                severity: Severity::Warning,
                sentence,
                detail: match earlier.len() {
                    0 => format!("Widened since load {id}."),
                    more => format!(
                        "Widened since load {id}, and {} before it.",
                        plural(more, "load")
                    ),
                },
                fix: Some(Fix::Restore(name.into(), id.parse()?)),
            },
            None => Issue {
                severity: Severity::Note,
                sentence,
                detail: "It needs a key, which the restore will ask for.".into(),
                fix: Some(Fix::Restore(name.into(), id.parse()?)),
            },
        },
    ))
}
