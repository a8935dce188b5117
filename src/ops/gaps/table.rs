//! The table's side: where its IDs begin and end, and when those beside a hole were written.

use super::Bounds;
use crate::model::error::Result;
use crate::model::ids::IdRange;
use crate::model::sequence::{Sequence, Stream};
use crate::model::table::Table;
use crate::model::window::Window;
use crate::warehouse::Session;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// A longer silence is for the checks of freshness and completeness to find.
const REACH_BACK: SignedDuration = SignedDuration::from_hours(6);
/// More holes than this are near to everything anyway.
const HOLES_TIMED: usize = 1_000;

/// A hole that lies across the window's start would be inside no window of a monitor that slides along.
/// So the bounds reach back to the last row before it, if that is no further back than `REACH_BACK`.
pub async fn bounds(session: &Session, table: &Table, sequence: &Sequence, window: Window) -> Result<Bounds> {
    let mut bounds = bounds_within(session, table, sequence, window).await?;
    if let Some(since) = window.since {
        let before = Window { since: since.checked_sub(REACH_BACK).ok(), until: Some(since) };
        for (stream, earlier) in bounds_within(session, table, sequence, before).await? {
            bounds.entry(stream).and_modify(|ids| ids.first = ids.first.min(earlier.last + 1));
        }
    }
    Ok(bounds)
}

async fn bounds_within(session: &Session, table: &Table, sequence: &Sequence, window: Window) -> Result<Bounds> {
    let mut bounds = Bounds::new();
    for row in session.rows(&session.sql().id_bounds(table, sequence, window)).await? {
        if let Some((first, last)) = row.nullable(0)?.zip(row.nullable(1)?) {
            bounds.insert(row.stream(table, &sequence.by), IdRange { first, last });
        }
    }
    Ok(bounds)
}

/// For each hole, the time between the rows on either side of it. Where there is no such row, or
/// nothing says when it was, that end is open.
pub async fn times_around(
    session: &Session,
    table: &Table,
    sequence: &Sequence,
    holes: &[(&Stream, IdRange)],
) -> Result<Vec<Window>> {
    let Some(time) = sequence.time.filter(|_| (1..=HOLES_TIMED).contains(&holes.len())) else {
        return Ok(vec![Window::default()]);
    };
    let neighbours: Vec<i128> = holes
        .iter()
        .flat_map(|(_, ids)| [ids.first - 1, ids.last + 1])
        .filter(|id| IdRange::ALL.shared_with(IdRange::one(*id)).is_some())
        .collect();
    let mut times: BTreeMap<(Stream, i128), Timestamp> = BTreeMap::new();
    for row in session.rows(&session.sql().times_of(table, sequence, time, &neighbours)).await? {
        let (id, time) = (row.get(0)?, row.get(1).ok());
        times.extend(time.map(|time| ((row.stream(table, &sequence.by), id), time)));
    }
    let around = |(stream, ids): &(&Stream, IdRange)| match [ids.first - 1, ids.last + 1]
        .map(|id| times.get(&((*stream).clone(), id)).copied())
    {
        [Some(one), Some(other)] => Window { since: Some(one.min(other)), until: Some(one.max(other)) },
        [since, until] => Window { since, until },
    };
    Ok(holes.iter().map(around).collect())
}
