//! Which text files to read first, where there are more than one run may read. No status depends on
//! this order.

use jiff::{SignedDuration, Timestamp};

use super::Bounds;
use super::holes::runs_of;
use super::table::HoleTimes;
use crate::model::checks::sequence::IdsByStream;
use crate::model::checks::window::Window;

const HOLES_COMPARED: usize = 64;
/// Files come late far more often than early.
const EARLY_WEIGHT: i64 = 8;
/// A hole is known to exist, and a missed first or last file only may.
const END_PENALTY: SignedDuration = SignedDuration::from_hours(5);
const END_WEIGHT: i64 = 16;

/// Where missing rows would lie: in time, and as a share of the way through the listing.
#[derive(Default)]
pub struct Targets {
    holes: Vec<Window>,
    /// The times of the table's first rows, and of its last.
    firsts: Vec<Timestamp>,
    lasts: Vec<Timestamp>,
    shares: Vec<f64>,
}

impl Targets {
    /// `bounds` are those whose ends are searched too.
    pub fn new(missing: &IdsByStream, bounds: &Bounds, times: &HoleTimes) -> Self {
        let holes = runs_of(missing);
        let timed: Vec<Window> = holes
            .iter()
            .filter_map(|(stream, ids)| times.around(stream, ids.first))
            .collect();
        let mut targets = Self {
            holes: spread(&timed).copied().collect(),
            shares: vec![0.0, 1.0],
            ..Self::default()
        };
        for (stream, hole) in spread(&holes) {
            let all = bounds.get(stream).map_or(*hole, |ids| ids.hull(*hole));
            targets
                .shares
                .push(hole.first.abs_diff(all.first) as f64 / all.size() as f64);
        }
        for (stream, ids) in bounds.iter().take(HOLES_COMPARED) {
            for around in ids
                .outside()
                .filter_map(|end| times.around(stream, end.first))
            {
                targets.firsts.extend(around.until);
                targets.lasts.extend(around.since);
            }
        }
        targets
    }

    /// The likeliest files have the least. `written` is a file's `dated` period, or else the moment
    /// of its writing.
    pub fn distance(&self, written: Window, share: f64) -> (i64, u64) {
        let to_hole = |hole: &Window| {
            hole.lead_over(written).as_secs() + EARLY_WEIGHT * written.lead_over(*hole).as_secs()
        };
        let to_end = |time: &Timestamp, is_last: bool| {
            let end = Window {
                since: Some(*time),
                until: Some(*time),
            };
            let (outward, inward) = if is_last {
                (end.lead_over(written), written.lead_over(end))
            } else {
                (written.lead_over(end), end.lead_over(written))
            };
            if outward.is_positive() {
                0
            } else {
                END_PENALTY.as_secs() + END_WEIGHT * inward.as_secs()
            }
        };
        let ends = self
            .firsts
            .iter()
            .map(|time| to_end(time, false))
            .chain(self.lasts.iter().map(|time| to_end(time, true)));
        let seconds = self
            .holes
            .iter()
            .map(to_hole)
            .chain(ends)
            .min()
            .unwrap_or(0);
        let in_listing = self
            .shares
            .iter()
            .map(|target| ((target - share).abs() * 1e9) as u64)
            .min()
            .unwrap_or(0);
        (seconds / 60, in_listing)
    }
}

fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items
        .iter()
        .step_by(items.len().div_ceil(HOLES_COMPARED).max(1))
}
