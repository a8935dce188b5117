//! The table's side: where its IDs begin and end, and when the rows beside a hole were written.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Bounds;
use super::holes::runs_of;
use crate::model::checks::ids::IdRange;
use crate::model::checks::sequence::{IdsByStream, Sequence, Stream};
use crate::model::checks::window::Window;
use crate::model::error::Result;
use crate::model::schema::table::Table;
use crate::warehouse::Session;

/// A longer silence is for the checks of freshness and completeness to find.
const LOOKBACK: SignedDuration = SignedDuration::from_hours(6);
/// Each of the other holes is taken to be as early as the timed one before it, which rules out no
/// more files.
const HOLES_TIMED: usize = 1_000;

/// A hole that lies across the window's start would be inside no window of a monitor that slides
/// along. So the bounds reach back to the last row before it, if that is no further back than
/// `LOOKBACK`.
pub async fn bounds(
    session: &Session,
    table: &Table,
    sequence: &Sequence,
    window: Window,
) -> Result<Bounds> {
    let mut bounds = bounds_within(session, table, sequence, window).await?;
    if let Some(since) = window.since {
        let before = Window {
            since: since.checked_sub(LOOKBACK).ok(),
            until: Some(since),
        };
        for (stream, earlier) in bounds_within(session, table, sequence, before).await? {
            bounds
                .entry(stream)
                .and_modify(|ids| ids.first = ids.first.min(earlier.last + 1));
        }
    }
    Ok(bounds)
}

async fn bounds_within(
    session: &Session,
    table: &Table,
    sequence: &Sequence,
    window: Window,
) -> Result<Bounds> {
    let mut bounds = Bounds::new();
    for row in session
        .fetch(&session.sql().id_bounds(table, sequence, window))
        .await?
    {
        if let Some((first, last)) = row.lowest.zip(row.highest) {
            bounds.insert(row.stream, sequence.step.cover(IdRange { first, last }));
        }
    }
    Ok(bounds)
}

/// When the rows of some holes came to be, going by the rows on either side. Where there is no such
/// row, or nothing says when it was, that end is open.
#[derive(Default)]
pub struct HoleTimes(BTreeMap<(Stream, i128), Window>);

impl HoleTimes {
    /// Times what lies below and above `bounds`, too.
    pub async fn find(
        session: &Session,
        table: &Table,
        sequence: &Sequence,
        missing: &IdsByStream,
        bounds: &Bounds,
    ) -> Result<Self> {
        let Some(time) = &sequence.time else {
            return Ok(Self::default());
        };
        let ends = bounds
            .iter()
            .flat_map(|(stream, ids)| ids.outside().map(move |ids| (stream, ids)));
        let inner = runs_of(missing);
        let stride = inner.len().div_ceil(HOLES_TIMED).max(1);
        let holes: Vec<(&Stream, IdRange)> = inner
            .into_iter()
            .step_by(stride)
            .chain(ends.take(HOLES_TIMED))
            .collect();
        let neighbours = |ids: IdRange| [ids.first - sequence.step.size(), ids.last + 1];
        let is_possible = |id: &i128| IdRange::ALL.shared_with(IdRange::one(*id)).is_some();
        let ids: Vec<i128> = holes
            .iter()
            .flat_map(|(_, ids)| neighbours(*ids))
            .filter(is_possible)
            .collect();
        if ids.is_empty() {
            return Ok(Self::default());
        }

        let mut times: BTreeMap<(Stream, i128), Timestamp> = BTreeMap::new();
        for row in session
            .fetch(&session.sql().times_of(table, sequence, time.index, &ids))
            .await?
        {
            // A row from the future says nothing of when its neighbours were written.
            if let Some(time) = row
                .stored_time
                .and_then(|text| text.parse().ok())
                .map(|stored| time.instant(stored))
                .filter(|time| *time <= Timestamp::now())
            {
                let earliest = times.entry((row.stream, row.row_id)).or_insert(time);
                *earliest = time.min(*earliest);
            }
        }
        let around = |(stream, ids): (&Stream, IdRange)| {
            let window = match neighbours(ids).map(|id| times.get(&(stream.clone(), id)).copied()) {
                [Some(one), Some(other)] => Window {
                    since: Some(one.min(other)),
                    until: Some(one.max(other)),
                },
                [since, until] => Window { since, until },
            };
            ((stream.clone(), ids.first), window)
        };
        Ok(Self(holes.into_iter().map(around).collect()))
    }

    /// The times around the hole that begins at `id`, if it is one of those that were timed.
    pub fn around(&self, stream: &Stream, id: i128) -> Option<Window> {
        self.0
            .get(&(stream.clone(), id))
            .copied()
            .filter(|window| !window.is_open())
    }

    /// The time before which no row with this ID or a higher one existed, if that is known.
    pub fn earliest(&self, stream: &Stream, id: i128) -> Option<Timestamp> {
        self.0
            .range((stream.clone(), i128::MIN)..=(stream.clone(), id))
            .next_back()?
            .1
            .since
    }
}
