//! Finding the earlier load that a restore, an undo or a retry is of.

use crate::context::{Context, Job};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::{LoadFilter, LoadRecord};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Mode;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Table;
use crate::model::text::count;
use crate::ops::runs;
use crate::warehouse::{Purpose, Session};

/// The id that a person has typed. Whoever names a table in its place is shown that table's loads.
pub async fn id_of(context: &Context, typed: &str, job: &Job) -> Result<LoadId> {
    let typed = typed.trim();
    let failure: Error = match typed.parse() {
        Ok(id) => return Ok(id),
        Err(failure) => failure,
    };
    let loads = latest_loads(context, typed, job).await.unwrap_or_default();
    let Some(newest) = loads.first() else {
        return Err(failure);
    };
    let message = format!(
        "{} is a table, and one of its loads is wanted",
        newest.table
    );
    let line = |load: &LoadRecord| {
        let trimmed: u64 = load.unrestored().map(|trim| trim.rows).sum();
        let counts = [
            (load.rows.loaded, "loaded"),
            (trimmed, "trimmed"),
            (load.open_rejects(), "rejected"),
        ];
        let counts = counts.into_iter().filter(|(rows, _)| *rows > 0);
        let counts: String = counts
            .map(|(rows, word)| format!(", {} {word}", count(rows)))
            .collect();
        format!("  {}  {}{counts}", load.load_id, load.label())
    };
    Err(Error::new(Code::LoadId, message)
        .examples(loads.iter().map(line))
        .hint("Give one of these ids in its place. The newest is first."))
}

async fn latest_loads(context: &Context, table: &str, job: &Job) -> Result<Vec<LoadRecord>> {
    const LOADS_SHOWN: usize = 8;
    let table: TableRef = table.parse()?;
    let session = context.connect(Purpose::Read, job).await?;
    let runs = runs::latest(context, &session, Some(&table), None, runs::RECENT_RUNS).await?;
    Ok(runs
        .into_iter()
        .filter_map(|run| run.commit)
        .take(LOADS_SHOWN)
        .collect())
}

/// The table of a load that is known only by its id.
pub async fn table_of(context: &Context, id: &LoadId, job: &Job) -> Result<TableRef> {
    let session = context.connect(Purpose::Read, job).await?;
    committed(context, &session, id).await?.table.parse()
}

pub async fn committed(context: &Context, session: &Session, id: &LoadId) -> Result<LoadRecord> {
    let mut loads = context
        .ledger(session)
        .loads(LoadFilter::Only(id), 1)
        .await?;
    loads.pop().ok_or_else(|| {
        Error::new(
            Code::LoadId,
            format!("load {id} is not in this ledger, so it has not committed here"),
        )
        .remedy(context.ask_history(id))
    })
}

/// The columns that told the rows of `load` apart. A replace by partition keeps a key once in each.
pub async fn key_of(
    context: &Context,
    session: &Session,
    load: &LoadRecord,
    table: &Table,
) -> Result<Vec<String>> {
    let mut key = load.key.clone();
    if !key.is_empty() && load.mode == Mode::ReplacePartition.word() {
        let objects = context.ledger(session).objects_of(&[&load.load_id]).await?;
        for (name, _) in objects
            .first()
            .map(|(_, object)| object.values())
            .unwrap_or_default()
        {
            let column = table
                .position(&name)
                .map(|index| table.columns[index].name.clone());
            key.extend(column.filter(|column| !load.key.contains(column)));
        }
    }
    Ok(key)
}

/// The loads into the same table since `load`, newest first.
pub async fn since(
    context: &Context,
    session: &Session,
    load: &LoadRecord,
) -> Result<Vec<LoadRecord>> {
    context
        .ledger(session)
        .loads(LoadFilter::After(load), i32::MAX as usize)
        .await
}
