//! What it would cost to trim a source's text, or to reject its rows. Lengths alone cannot say, so
//! this reads the values of the columns in question.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::TryStreamExt;

use super::open::Opener;
use super::scan::{Split, scan};
use crate::context::{Event, Job, Progress};
use crate::formats::measure::each_text;
use crate::formats::reader::Batch;
use crate::model::collisions::{CollisionCounter, CollisionCurve, Collisions};
use crate::model::error::Result;
use crate::model::lengths::{Lengths, LongValue, Longest, Unit};
use crate::model::schema::source_type::SourceType;
use crate::model::source::object::{Object, RowPosition};

/// For trying other limits, each column keeps this many distinct values.
const MAX_VALUES_KEPT: usize = 100_000;
/// And all columns together this much text.
const MAX_BYTES_KEPT: usize = 64 << 20;

/// Which of the request's columns a file's column of this name is.
pub type ColumnFinder = Box<dyn Fn(&str) -> Option<usize> + Send + Sync>;

/// The columns to weigh.
pub struct CostRequest {
    /// One for each column.
    pub limits: Vec<Option<u32>>,
    pub find: ColumnFinder,
    pub unit: Unit,
    /// Whether a person will try other limits, and look at the values.
    pub is_interactive: bool,
}

/// The costs of all the request's columns.
#[derive(Debug, Clone)]
pub struct Costs {
    pub unit: Unit,
    /// Rows with a value over its limit in any column, each counted once.
    pub rows_over_limit: u64,
    pub columns: Vec<ColumnCosts>,
}

/// The costs of one column. All but the first are empty unless the request was interactive.
#[derive(Debug, Clone, Default)]
pub struct ColumnCosts {
    /// At its own limit, if it has one.
    pub collisions: Option<Collisions>,
    pub curve: CollisionCurve,
    /// Its lengths in the rows that no other column would have rejected.
    pub alone: Lengths,
    /// Distinct, longest first, each with how often it occurs.
    pub longest: Vec<(LongValue, u64)>,
    /// By the index of the file.
    pub longest_by_file: BTreeMap<usize, u64>,
}

/// One column while it is being read.
struct Accumulator {
    counter: Option<CollisionCounter>,
    kept: HashSet<Box<str>>,
    /// `None` once a value has found no room.
    room: Option<usize>,
    costs: ColumnCosts,
}

impl Accumulator {
    fn keep(&mut self, text: &str) {
        let Some(room) = self.room.filter(|_| !self.kept.contains(text)) else {
            return;
        };
        self.room = room
            .checked_sub(text.len())
            .filter(|_| self.kept.len() < MAX_VALUES_KEPT);
        self.kept.extend(self.room.map(|_| text.into()));
    }

    /// The order is total, so a value that has dropped out never comes back with too low a count.
    fn offer(&mut self, text: &str, length: u64, position: RowPosition) {
        let longest = &mut self.costs.longest;
        if longest
            .get(Longest::VALUES - 1)
            .is_some_and(|(last, _)| length < last.length)
        {
            return;
        }
        let key = (Reverse(length), text);
        match longest.binary_search_by(|(held, _)| (Reverse(held.length), &*held.text).cmp(&key)) {
            Ok(at) => {
                let (held, times) = &mut longest[at];
                held.position = std::cmp::min_by_key(held.position, position, |it| it.packed());
                *times += 1;
            }
            Err(Longest::VALUES) => {}
            Err(at) => {
                longest.insert(
                    at,
                    (
                        LongValue {
                            length,
                            position,
                            text: text.into(),
                        },
                        1,
                    ),
                );
                longest.truncate(Longest::VALUES);
            }
        }
    }
}

/// What the workers share.
struct Weighing {
    request: CostRequest,
    columns: Vec<Mutex<Accumulator>>,
    rows_over_limit: AtomicU64,
}

impl Weighing {
    fn column(&self, column: usize) -> std::sync::MutexGuard<'_, Accumulator> {
        self.columns[column]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// `wanted` has the request's column and the type of each of the batch's arrays.
    fn add(&self, batch: &Batch, wanted: &[(usize, &SourceType)], first: RowPosition) {
        let CostRequest {
            limits,
            unit,
            is_interactive,
            ..
        } = &self.request;
        let mut overflows = vec![0u16; batch.values.num_rows()];
        let mut measured: Vec<Vec<(usize, u64)>> = Vec::new();
        for (&(column, ty), array) in wanted.iter().zip(batch.values.columns()) {
            let limit = limits[column].map_or(u64::MAX, u64::from);
            let mut accumulator = self.column(column);
            let mut lengths = Vec::new();
            each_text(array, ty, |row, bytes| {
                // In either unit, such a value is too short to be cut or to equal one that is.
                if !is_interactive && (bytes.len() as u64) + 3 < limit {
                    return;
                }
                let text = String::from_utf8_lossy(bytes);
                let length = unit.length(&text);
                overflows[row] += u16::from(length > limit);
                accumulator
                    .counter
                    .iter_mut()
                    .for_each(|counter| counter.add(&text, length));
                if *is_interactive {
                    accumulator.keep(&text);
                    accumulator.offer(&text, length, first.plus(row));
                    lengths.push((row, length));
                }
            });
            measured.push(lengths);
        }
        let rows_over = overflows.iter().filter(|columns| **columns > 0).count();
        self.rows_over_limit
            .fetch_add(rows_over as u64, Ordering::Relaxed);
        for (&(column, _), lengths) in wanted.iter().zip(measured) {
            let costs = &mut self.column(column).costs;
            let longest = costs.longest_by_file.entry(first.object).or_default();
            for (row, length) in lengths {
                *longest = length.max(*longest);
                let is_over = limits[column].is_some_and(|limit| length > limit.into());
                if overflows[row] == u16::from(is_over) {
                    costs.alone.add(length, 1);
                }
            }
        }
    }

    fn read(&self, split: &Split) -> Result<()> {
        let sources = split.file.columns().iter().enumerate();
        let found = sources.filter_map(|(index, source)| {
            Some((index, ((self.request.find)(&source.name)?, &source.ty)))
        });
        let (indices, wanted): (Vec<usize>, Vec<(usize, &SourceType)>) = found.unzip();
        if indices.is_empty() {
            return Ok(());
        }
        split.read(&indices, |batch, first| {
            self.add(batch, &wanted, first);
            Ok(())
        })
    }

    fn finish(&self) -> Costs {
        let unit = self.request.unit;
        let column = |column: usize| {
            let mut accumulator = self.column(column);
            let values = accumulator.kept.drain().collect();
            ColumnCosts {
                collisions: accumulator
                    .counter
                    .as_ref()
                    .map(CollisionCounter::collisions),
                curve: CollisionCurve::of(values, unit, accumulator.room.is_some()),
                ..std::mem::take(&mut accumulator.costs)
            }
        };
        Costs {
            unit,
            rows_over_limit: self.rows_over_limit.load(Ordering::Relaxed),
            columns: (0..self.columns.len()).map(column).collect(),
        }
    }
}

pub async fn weigh(
    opener: &Opener,
    objects: Vec<Object>,
    request: CostRequest,
    job: &Job,
) -> Result<Costs> {
    let accumulator = |limit: &Option<u32>| {
        Mutex::new(Accumulator {
            counter: limit.map(|limit| CollisionCounter::new(limit, request.unit)),
            kept: HashSet::new(),
            room: Some(MAX_BYTES_KEPT / request.limits.len()),
            costs: ColumnCosts::default(),
        })
    };
    let columns = request.limits.iter().map(accumulator).collect();
    let weighing = Arc::new(Weighing {
        request,
        columns,
        rows_over_limit: AtomicU64::new(0),
    });
    let total = objects.iter().map(|object| object.size).sum();
    let mut progress = Progress {
        activity: "Comparing values",
        done: 0,
        total,
        rows: 0,
    };
    let shared = weighing.clone();
    let mut splits = scan(
        opener,
        objects.into_iter().enumerate().collect(),
        job,
        move |split, emit| {
            shared.read(split)?;
            emit((split.bytes_of(split.rows()), split.rows()))
        },
    );
    while let Some((bytes, rows)) = splits.try_next().await? {
        job.tell(Event::Progress(progress.after(bytes, rows)));
    }
    tokio::task::spawn_blocking(move || weighing.finish())
        .await
        .map_err(crate::model::error::Error::internal)
}
