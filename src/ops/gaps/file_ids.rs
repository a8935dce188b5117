//! Reading a file's IDs, and what is remembered of them so that a later search can rule the file
//! out.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Bounds;
use crate::formats::conform::{Cells, partition_of};
use crate::model::checks::ids::{IdRange, IdSet};
use crate::model::checks::search::Scan;
use crate::model::checks::sequence::{IdsByStream, Sequence, Stream};
use crate::model::checks::window::Window;
use crate::model::error::Result;
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::ops::columns::{Columns, Rows};
use crate::source::metadata_cache::hash;
use crate::source::scan::{Emit, Split};

/// Past these, runs are joined and streams are pooled. That only makes a file a candidate more
/// often.
const RUNS_REMEMBERED: usize = 64;
const STREAMS_REMEMBERED: usize = 256;

/// The cache holds no value from the data, so it knows a stream by its hash.
type StreamHash = u64;
const ANY_STREAM: StreamHash = 0;

/// What a file may hold. It is never less than what the file does hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileIds {
    runs: BTreeMap<StreamHash, Vec<IdRange>>,
    /// The first and last stored time, in nanoseconds. Where some are unknown, this is all time.
    times: Option<IdRange>,
    /// Some of its records have no ID that can be read.
    pub is_garbled: bool,
    /// It could not be read at all, so the rest of this means nothing.
    pub is_unreadable: bool,
}

impl FileIds {
    pub fn unreadable() -> Self {
        Self {
            is_unreadable: true,
            ..Self::default()
        }
    }

    pub fn merge(&mut self, other: Self) {
        let has_too_many_streams = self.runs.len() + other.runs.len() > STREAMS_REMEMBERED;
        for (stream, runs) in other.runs {
            let stream = if has_too_many_streams && !self.runs.contains_key(&stream) {
                ANY_STREAM
            } else {
                stream
            };
            let known = self.runs.entry(stream).or_default();
            *known = coarsened([std::mem::take(known), runs].concat());
        }
        self.times = self
            .times
            .into_iter()
            .chain(other.times)
            .reduce(IdRange::hull);
        self.is_garbled |= other.is_garbled;
    }

    /// In any of its streams.
    pub fn ranges(&self) -> impl Iterator<Item = IdRange> {
        self.runs.values().flatten().copied()
    }

    pub fn last_stored_time(&self) -> Option<Timestamp> {
        Timestamp::from_nanosecond(self.times?.last).ok()
    }
}

/// The same IDs and perhaps more, in few runs: only the widest spaces between them stay.
fn coarsened(runs: Vec<IdRange>) -> Vec<IdRange> {
    let mut runs = IdRange::joined(runs);
    if runs.len() > RUNS_REMEMBERED {
        let mut spaces: Vec<u128> = runs
            .windows(2)
            .map(|pair| pair[1].first.abs_diff(pair[0].last))
            .collect();
        let widest_closed = *spaces
            .select_nth_unstable_by(RUNS_REMEMBERED - 1, |a, b| b.cmp(a))
            .1;
        runs.dedup_by(|next, kept| {
            let is_near = next.first.abs_diff(kept.last) <= widest_closed;
            if is_near {
                kept.last = next.last;
            }
            is_near
        });
    }
    runs
}

/// The rows that one pass over the lake is looking for.
pub struct WantedRows {
    ids: HashMap<StreamHash, IdSet>,
    /// Whether every ID of a stream that `ids` lacks is sought.
    other_streams: bool,
    /// In stored times.
    window: Window,
}

impl WantedRows {
    pub fn missing(missing: &IdsByStream, has_streams: bool) -> Self {
        let mut ids: HashMap<StreamHash, IdSet> = missing
            .iter()
            .map(|(stream, ids)| (hash(stream), ids.clone()))
            .collect();
        if has_streams {
            ids.insert(
                ANY_STREAM,
                missing.values().flat_map(IdSet::ranges).collect(),
            );
        }
        Self {
            ids,
            other_streams: false,
            window: Window::default(),
        }
    }

    pub fn beyond(bounds: &Bounds, stored_window: Window) -> Self {
        let ids = bounds
            .iter()
            .map(|(stream, ids)| (hash(stream), ids.outside().collect()))
            .collect();
        Self {
            ids,
            other_streams: true,
            window: stored_window,
        }
    }

    pub fn may_be_in(&self, file: &FileIds) -> bool {
        let nanos = |end: Option<Timestamp>, otherwise: i128| {
            end.map_or(otherwise, Timestamp::as_nanosecond)
        };
        let is_timely = file.times.is_some_and(|times| {
            times.last >= nanos(self.window.since, i128::MIN)
                && times.first < nanos(self.window.until, i128::MAX)
        });
        let has_ids = |(stream, runs): (&StreamHash, &Vec<IdRange>)| match self.ids.get(stream) {
            Some(wanted) => runs.iter().any(|run| wanted.touches(*run)),
            None => self.other_streams,
        };
        (is_timely || self.window.is_open()) && file.runs.iter().any(has_ids)
    }
}

/// Some of a file's rows.
#[derive(Default)]
pub struct SplitIds {
    pub summary: FileIds,
    pub bytes: u64,
    /// Those that were read. None are if the footer ruled them out.
    pub rows: u64,
    /// Of the rows that were read and lie in the window.
    pub runs: BTreeMap<Stream, Vec<IdRange>>,
}

/// Reads the sequence's columns, as a load would convert them.
pub struct IdReader {
    pub rules: Rules,
    pub sequence: Sequence,
    pub scan: Scan,
}

impl IdReader {
    /// An object's stream, if its folders say.
    fn stream_of(&self, location: &Location) -> Option<Stream> {
        let folders = partition_of(&self.rules, &location.partition());
        let value = |&column: &usize| {
            folders
                .iter()
                .find(|(name, _)| *name == self.rules.column(column).name)
        };
        self.sequence
            .by
            .iter()
            .map(|column| Some(value(column)?.1.clone()))
            .collect::<Option<_>>()
            .map(Stream)
    }

    fn time(&self) -> Option<usize> {
        self.sequence.time.as_ref().map(|time| time.index)
    }

    pub fn read(&self, split: &Split, wanted: &WantedRows, emit: Emit<SplitIds>) -> Result<()> {
        if split.rows() == 0 {
            return Ok(());
        }
        if split.file.columns().is_empty() {
            return emit(SplitIds {
                summary: FileIds {
                    is_garbled: true,
                    ..FileIds::default()
                },
                ..SplitIds::default()
            });
        }
        let columns = Columns::of(split, &self.rules, &self.sequence.key(), self.time())?;
        match self
            .by_footer(split, &columns)
            .filter(|summary| self.scan != Scan::All && !wanted.may_be_in(summary))
        {
            Some(summary) => emit(SplitIds {
                summary,
                bytes: split.bytes_of(split.rows()),
                ..SplitIds::default()
            }),
            None => columns.read(|rows| {
                emit(SplitIds {
                    bytes: split.bytes_of(rows.count() as u64),
                    ..self.piece(rows, wanted.window)
                })
            }),
        }
    }

    fn by_footer(&self, split: &Split, columns: &Columns) -> Option<FileIds> {
        let ids = self
            .sequence
            .step
            .cover(columns.stated_span(self.sequence.id)?);
        // What a row itself says of its stream outranks its folder.
        let is_by_folder = self
            .sequence
            .by
            .iter()
            .all(|&column| !columns.is_in_file(column));
        let stream = self
            .stream_of(split.object().place())
            .filter(|_| is_by_folder);
        Some(FileIds {
            runs: [(stream.map_or(ANY_STREAM, hash), vec![ids])].into(),
            times: self
                .time()
                .and_then(|time| columns.stated_span(time))
                .or(Some(IdRange::ALL)),
            ..FileIds::default()
        })
    }

    /// A file without the time column counts as lying in any window.
    fn piece(&self, rows: &Rows, window: Window) -> SplitIds {
        let ids = rows.cells(self.sequence.id);
        let by = rows.all_cells(&self.sequence.by);
        let times = self.time().and_then(|time| rows.cells(time));
        let mut span = times.is_none().then_some(IdRange::ALL);
        let mut all: BTreeMap<Stream, Vec<IdRange>> = BTreeMap::new();
        let mut timely: BTreeMap<Stream, Vec<IdRange>> = BTreeMap::new();
        for (row, id) in (0..rows.count()).filter_map(|row| Some((row, ids?.whole_number(row)?))) {
            let covered = self.sequence.step.cover(IdRange::one(id));
            let time = times.and_then(|times| times.moment(row));
            span = span
                .into_iter()
                .chain(time.map(|time| IdRange::one(time.as_nanosecond())))
                .reduce(IdRange::hull);
            if !window.is_open() && (times.is_none() || time.is_some_and(|time| window.holds(time)))
            {
                timely
                    .entry(Cells::stream(&by, row))
                    .or_default()
                    .push(covered);
            }
            all.entry(Cells::stream(&by, row))
                .or_default()
                .push(covered);
        }
        all.values_mut()
            .chain(timely.values_mut())
            .for_each(|runs| *runs = IdRange::joined(std::mem::take(runs)));
        let summary = FileIds {
            runs: all
                .iter()
                .map(|(stream, runs)| (hash(stream), coarsened(runs.clone())))
                .collect(),
            times: span,
            is_garbled: self
                .sequence
                .key()
                .into_iter()
                .any(|column| rows.has_flaws(column)),
            is_unreadable: false,
        };
        SplitIds {
            summary,
            bytes: 0,
            rows: rows.count() as u64,
            runs: if window.is_open() { all } else { timely },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scattered_ids_are_remembered_in_few_runs_that_keep_a_late_row_apart() {
        let ids = (1_000..2_000).step_by(2).chain([7]).map(IdRange::one);
        assert_eq!(
            coarsened(ids.collect()),
            ["7", "1000..1998"].map(|text| text.parse().unwrap())
        );
    }
}
