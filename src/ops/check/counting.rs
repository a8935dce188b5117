//! Counting the rows of files: all of them, or hour by hour of their own times. Counts are
//! remembered by ETag.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::context::{Context, Job};
use crate::formats::conform::Cells;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::periods::{Granularity, Interval, PeriodNumber};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::selection::dated_span;
use crate::model::text::plural;
use crate::ops::columns::{Columns, plain_rules};
use crate::ops::tables::Description;
use crate::source::metadata_cache::MetadataCache;
use crate::source::open::Opener;
use crate::source::scan::{Emit, Split, scan, scan_each};

/// The failures that are one file's own. Any other, such as S3's refusal, stops the count.
const FAULTS_OF_A_FILE: [Code; 3] = [Code::UnreadableFile, Code::Archived, Code::StalePlan];

/// How many rows one file has, in all and in each hour.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileRows {
    pub rows: u64,
    /// By the hour of UTC. `None` if the times have not been read.
    pub hours: Option<BTreeMap<PeriodNumber, u64>>,
    /// It has no time column, so `hours` is empty.
    pub lacks_times: bool,
}

impl FileRows {
    fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.lacks_times |= other.lacks_times;
        for (hour, rows) in other.hours.into_iter().flatten() {
            *self.hours.get_or_insert_default().entry(hour).or_default() += rows;
        }
    }
}

/// The hours of UTC that begin in `period`.
pub fn hours_of(period: Window) -> std::ops::Range<PeriodNumber> {
    let hour = |time: Timestamp| Granularity::utc(Interval::Hour).number(time);
    period.since.map_or(PeriodNumber::MIN, hour)..period.until.map_or(PeriodNumber::MAX, hour)
}

/// Counts the rows of files within a budget of bytes.
pub struct Counter<'a> {
    job: &'a Job,
    opener: Opener,
    rules: Arc<Rules>,
    time: Option<TimeColumn>,
    root: &'a Location,
    dated: Option<&'a str>,
    budget: u64,
    cache: MetadataCache<FileRows>,
    failures: BTreeMap<Location, Error>,
}

impl<'a> Counter<'a> {
    pub async fn open(
        context: &Context,
        described: &'a Description,
        root: &'a Location,
        time: Option<TimeColumn>,
        job: &'a Job,
    ) -> Result<Self> {
        let opener = context.opener(described.spec.as_ref());
        let column = time
            .as_ref()
            .map(|time| &described.table.columns[time.index]);
        let column = column.map(|column| format!("{} {}", column.name, column.ty));
        Ok(Self {
            cache: MetadataCache::open(
                context,
                ("file-rows", root, column, opener.settings.fingerprint()),
            )
            .await,
            job,
            opener,
            rules: Arc::new(plain_rules(described)?),
            time,
            root,
            dated: described
                .spec
                .as_ref()
                .and_then(|spec| spec.dated.as_deref()),
            budget: context.settings.large_scan_bytes,
            failures: BTreeMap::new(),
        })
    }

    pub fn of(&self, object: &Object) -> Option<&FileRows> {
        self.cache.get(object)
    }

    /// `None` if its times have not been read.
    pub fn rows_in(&self, object: &Object, period: Window) -> Option<u64> {
        Some(
            self.of(object)?
                .hours
                .as_ref()?
                .range(hours_of(period))
                .map(|(_, rows)| rows)
                .sum(),
        )
    }

    pub fn failure(&self, object: &Object) -> Option<&Error> {
        self.failures.get(&object.location)
    }

    /// The time that its `dated` folder or name stands for.
    pub fn period_of(&self, object: &Object) -> Option<Window> {
        dated_span(self.dated?, object.path_below(self.root)?)
    }

    fn is_counted(&self, object: &Object, by_hour: bool) -> bool {
        self.failure(object).is_some()
            || self
                .of(object)
                .is_some_and(|known| known.hours.is_some() || !by_hour)
    }

    /// Counts those of `objects` that have not been counted.
    pub async fn count(&mut self, objects: &[&Object], by_hour: bool) -> Result<()> {
        let time = self.time.clone().filter(|_| by_hour);
        let start = FileRows {
            hours: time.as_ref().map(|_| BTreeMap::new()),
            ..FileRows::default()
        };
        let uncounted = objects
            .iter()
            .filter(|object| !self.is_counted(object, time.is_some()));
        let objects: Vec<(usize, Object)> = uncounted
            .map(|&object| object.clone())
            .enumerate()
            .collect();
        self.job.doing(format!(
            "Counting the rows of {}",
            plural(objects.len(), "file")
        ));
        let mut counts = vec![start; objects.len()];
        let rules = self.rules.clone();
        let mut pieces = scan_each(
            &self.opener,
            objects.clone(),
            self.job,
            move |split, emit| count_split(split, &rules, time.as_ref(), emit),
        );
        while let Some((index, piece)) = pieces.try_next().await? {
            match piece {
                Ok(piece) => counts[index].merge(piece),
                Err(failure) if FAULTS_OF_A_FILE.contains(&failure.code) => {
                    self.failures
                        .insert(objects[index].1.location.clone(), failure);
                }
                Err(failure) => return Err(failure),
            }
        }
        for ((_, object), rows) in objects
            .iter()
            .zip(counts)
            .filter(|((_, object), _)| !self.failures.contains_key(&object.location))
        {
            self.cache.set(object, rows);
        }
        Ok(())
    }

    /// Counts by the hour those of `objects` that may have rows in one of `periods`, nearest first
    /// and within the budget. Returns how many it did not reach.
    pub async fn count_around(&mut self, objects: &[&Object], periods: &[Window]) -> Result<usize> {
        let starts: BTreeSet<Timestamp> = periods
            .iter()
            .map(|period| period.since.unwrap_or(Timestamp::MIN))
            .collect();
        let Some(&earliest) = starts.first() else {
            return Ok(0);
        };
        let mut files: Vec<&Object> = objects
            .iter()
            .copied()
            .filter(|object| !self.is_counted(object, true) && !object.predates(earliest))
            .collect();
        // Rows come late far more often than early, so the files after a period go before those
        // that precede it.
        files.sort_by_cached_key(|object| {
            let written = self
                .period_of(object)
                .and_then(|period| period.until)
                .or(object.modified)
                .unwrap_or(earliest);
            let start = starts.range(..written).next_back();
            (
                start.is_none(),
                written.duration_since(*start.unwrap_or(&earliest)).abs(),
            )
        });
        let relevant = files.len();
        let mut spent = 0;
        files.retain(|object| {
            let is_taken =
                self.opener.has_footer(object) || spent == 0 || spent + object.size <= self.budget;
            spent += if is_taken && !self.opener.has_footer(object) {
                object.size
            } else {
                0
            };
            is_taken
        });
        self.count(&files, true).await?;
        Ok(relevant - files.len())
    }

    /// How many different values of `key` the rows have, or those of them in `period`.
    pub async fn distinct_keys(
        &self,
        objects: &[&Object],
        key: Vec<usize>,
        period: Option<Window>,
    ) -> Result<u64> {
        let rules = self.rules.clone();
        let hasher = RandomState::new();
        let within = self.time.clone().zip(period);
        let objects = objects
            .iter()
            .map(|&object| object.clone())
            .enumerate()
            .collect();
        let mut batches = scan(&self.opener, objects, self.job, move |split, emit| {
            Columns::of(
                split,
                &rules,
                &key,
                within.as_ref().map(|(time, _)| time.index),
            )?
            .read(|rows| {
                let cells = rows.all_cells(&key);
                let is_within = |row: &usize| {
                    within.as_ref().is_none_or(|(time, period)| {
                        rows.cells(time.index)
                            .and_then(|times| times.moment(*row))
                            .is_some_and(|stored| period.holds(time.instant(stored)))
                    })
                };
                let hashes = (0..rows.count())
                    .filter(is_within)
                    .map(|row| hasher.hash_one(Cells::stream(&cells, row)));
                emit(hashes.collect::<Vec<u64>>())
            })
        });
        let mut keys: HashSet<u64> = HashSet::new();
        while let Some(hashes) = batches.try_next().await? {
            keys.extend(hashes);
        }
        Ok(keys.len() as u64)
    }

    pub async fn save(self, listed: &[Object]) {
        self.cache.save(listed).await;
    }
}

fn count_split(
    split: &Split,
    rules: &Rules,
    time: Option<&TimeColumn>,
    emit: Emit<FileRows>,
) -> Result<()> {
    let all = FileRows {
        rows: split.rows(),
        ..FileRows::default()
    };
    let Some(time) = time.filter(|_| split.rows() > 0) else {
        return emit(all);
    };
    let Ok(columns) = Columns::of(split, rules, &[time.index], None) else {
        return emit(FileRows {
            lacks_times: true,
            ..all
        });
    };
    emit(all)?;
    let granularity = Granularity::utc(Interval::Hour);
    columns.read(|rows| {
        let mut hours = BTreeMap::new();
        for stored in (0..rows.count()).filter_map(|row| rows.cells(time.index)?.moment(row)) {
            *hours
                .entry(granularity.number(time.instant(stored)))
                .or_default() += 1;
        }
        emit(FileRows {
            hours: Some(hours),
            ..FileRows::default()
        })
    })
}
