//! The table's side: where its IDs begin and end, and which it lacks or repeats.

use super::Bounds;
use super::report::{Duplicate, Gaps, MOST_RANGES};
use crate::model::error::Result;
use crate::model::ids::IdRange;
use crate::model::sequence::{IdsByStream, Sequence, Stream};
use crate::model::table::Table;
use crate::model::window::Window;
use crate::warehouse::{Row, Session};
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// A longer silence is for the checks of freshness and completeness to find.
const REACH_BACK: SignedDuration = SignedDuration::from_hours(6);
const DUPLICATES_LISTED: usize = 100;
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

/// Returns the first [`MOST_RANGES`] ranges. The totals in `gaps` cover all.
pub async fn missing(
    session: &Session,
    table: &Table,
    sequence: &Sequence,
    expected: &IdsByStream,
    gaps: &mut Gaps,
) -> Result<IdsByStream> {
    gaps.expect(expected);
    let scopes: Vec<(&Stream, IdRange)> =
        expected.iter().flat_map(|(stream, ids)| ids.ranges().map(move |ids| (stream, ids))).collect();
    let (mut missing, mut held, mut without_rows) = (IdsByStream::new(), 0, expected.clone());
    let mut lack = |gaps: &mut Gaps, stream: &Stream, hole: Option<IdRange>| {
        for ids in expected.get(stream).zip(hole).into_iter().flat_map(|(expected, hole)| expected.within(hole)) {
            gaps.missing_ids = gaps.missing_ids.saturating_add(ids.size());
            if held < MOST_RANGES {
                missing.entry(stream.clone()).or_default().insert(ids);
                held += 1;
            } else {
                gaps.ranges_unsearched += 1;
            }
        }
    };
    let mut repeated: Option<(Stream, i128)> = None;
    let fold = |row: Row| {
        let stream = row.stream(table, &sequence.by);
        match (row.nullable::<i128>(0)?, row.nullable::<i128>(1)?) {
            (None, None) => {}
            (Some(before), Some(id)) if before == id => {
                if expected.get(&stream).is_some_and(|expected| expected.contains(id)) {
                    if repeated.replace((stream.clone(), id)) != Some((stream.clone(), id)) {
                        gaps.duplicate_ids += 1;
                        let listed = gaps.duplicates.len() < DUPLICATES_LISTED;
                        gaps.duplicates.extend(listed.then(|| Duplicate { stream: stream.clone(), id, rows: 1 }));
                    }
                    let same = gaps.duplicates.last_mut().filter(|last| last.id == id && last.stream == stream);
                    same.into_iter().for_each(|duplicate| duplicate.rows += 1);
                }
            }
            (before, after) => {
                without_rows.remove(&stream);
                let first = before.map_or(IdRange::ALL.first, |id| id + 1);
                lack(gaps, &stream, IdRange::between(first, after.map_or(IdRange::ALL.last, |id| id - 1)));
            }
        }
        Ok(())
    };
    if !scopes.is_empty() {
        session.each_row(&session.sql().breaks(table, sequence, &scopes), fold).await?;
    }
    without_rows.keys().for_each(|stream| lack(gaps, stream, Some(IdRange::ALL)));
    Ok(missing)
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
