//! The lake's rows against the table's, partition by partition.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::counting::{Counter, hours_of};
use super::rows::{FIXES_SHOWN, several};
use super::{Answer, Status, Subject, calendar};
use crate::formats::conform::partition_of;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::periods::{Granularity, Interval, PeriodNumber};
use crate::model::checks::sequence::Stream;
use crate::model::checks::window::{Window, minute};
use crate::model::error::{Code, Result};
use crate::model::load::ledger::{FileState, LoadHistory};
use crate::model::load::mode::{Mode, describe_partition};
use crate::model::load::rules::Rules;
use crate::model::source::object::{Object, locations};
use crate::model::source::selection::Days;
use crate::model::source::selection::Selection;
use crate::model::text::{count, plural, some_of};
use crate::ops::columns::plain_rules;

const IN_FLIGHT: &str = "still in flight";

/// How the table's rows of one partition are found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// By the columns that its `KEY=VALUE` folders name.
    Values(Vec<usize>, Stream),
    /// By their own time. Folders go by the time of arrival, so these rows can lie in any of them.
    Time(Timestamp, Timestamp),
}

impl Scope {
    fn period(&self) -> Option<Window> {
        match *self {
            Self::Values(..) => None,
            Self::Time(since, until) => Some(Window {
                since: Some(since),
                until: Some(until),
            }),
        }
    }
}

/// What is compared.
struct ComparedPartition<'a> {
    label: String,
    period: Option<Window>,
    /// The files in its own folders. An hour that only has late rows in other folders has none.
    objects: Vec<&'a Object>,
}

type ComparedPartitions<'a> = BTreeMap<Scope, ComparedPartition<'a>>;

enum Comparison {
    Agrees,
    /// Why it cannot be told.
    Unproved(&'static str),
    Differs {
        status: Status,
        sentence: String,
        needs_refill: bool,
    },
}

/// The lake's side, once it has been counted.
struct LakeCounts<'a> {
    counter: &'a Counter<'a>,
    /// For each hour, the files of `dated` folders with rows in it.
    holders: BTreeMap<PeriodNumber, Vec<&'a Object>>,
    /// Whether files that may hold late rows are left to read.
    has_unread_files: bool,
    history: LoadHistory,
    /// The only IDs that are missing are accepted ones.
    is_excused: bool,
}

impl Subject<'_> {
    pub(super) async fn partitions(&self, is_excused: bool) -> Result<Answer> {
        let Some(source) = self.spec.and_then(|spec| spec.source.as_ref()) else {
            return Ok(Answer::new(Status::Skipped, "no `source` is stated"));
        };
        let root = self.context.resolve(source, self.job).await?;
        let selection = Selection::excluding(self.spec, &[]);
        let listed = self
            .context
            .gather(std::slice::from_ref(&root), &selection, self.job)
            .await?
            .objects;
        if listed.is_empty() {
            return Ok(Answer::new(
                Status::Warning,
                format!("there is no data in {}", root.location()),
            ));
        }
        let time = calendar::stated_time(self.described)?;
        let mut counter = Counter::open(
            self.context,
            self.described,
            root.location(),
            time.clone(),
            self.job,
        )
        .await?;
        let answer = self
            .compare_all(&listed, &mut counter, time.as_ref(), is_excused)
            .await;
        let is_unreadable = |object: &&Object| {
            counter
                .failure(object)
                .is_some_and(|failure| failure.code == Code::UnreadableFile)
        };
        let unreadable = listed
            .iter()
            .filter(is_unreadable)
            .map(|object| object.location.clone())
            .collect();
        counter.save(&listed).await;
        Ok(Answer {
            unreadable,
            ..answer?
        })
    }

    async fn compare_all(
        &self,
        listed: &[Object],
        counter: &mut Counter<'_>,
        time: Option<&TimeColumn>,
        is_excused: bool,
    ) -> Result<Answer> {
        let rules = plain_rules(self.described)?;
        let mut partitions = self.group_by_partition(&rules, listed, counter, time.is_some());
        let timed = partitions
            .iter()
            .filter(|(scope, _)| scope.period().is_some());
        let timed: Vec<&Object> = timed
            .flat_map(|(_, partition)| partition.objects.iter().copied())
            .collect();
        let written_in_window = |object: &&Object| {
            object
                .modified
                .is_none_or(|written| self.window.holds(written))
        };
        partitions.retain(|_, partition| {
            partition
                .period
                .is_some_and(|period| period.overlaps(self.window))
                || partition.objects.iter().any(written_in_window)
        });
        if partitions.is_empty() {
            let extent = if self.window.is_open() {
                ""
            } else {
                " in the window"
            };
            return Ok(Answer::new(
                Status::Skipped,
                format!("no folder{extent} stands for a column or a time"),
            ));
        }

        // The times of a file in flight show whether it has any row that is due yet.
        let files = partitions.iter().flat_map(|(scope, partition)| {
            partition.objects.iter().map(move |&object| (scope, object))
        });
        let (by_hour, whole): (Vec<_>, Vec<_>) = files
            .partition(|(scope, object)| scope.period().is_some() || self.is_in_flight(object));
        for (files, by_hour) in [(whole, false), (by_hour, true)] {
            let objects: Vec<&Object> = files.into_iter().map(|(_, object)| object).collect();
            counter.count(&objects, by_hour).await?;
        }
        self.add_stray_hours(&mut partitions, counter);
        let periods: Vec<Window> = partitions.keys().filter_map(Scope::period).collect();
        let unread = counter.count_around(&timed, &periods).await?;

        let mut holders: BTreeMap<PeriodNumber, Vec<&Object>> = BTreeMap::new();
        for &object in &timed {
            let hours = counter
                .of(object)
                .and_then(|rows| rows.hours.as_ref())
                .into_iter()
                .flatten();
            hours.for_each(|(&hour, _)| holders.entry(hour).or_default().push(object));
        }
        let has_unread_files =
            unread > 0 || timed.iter().any(|object| counter.failure(object).is_some());
        let history = self
            .context
            .load_history(&self.session().await?, &rules, Some(&locations(listed)))
            .await
            .unwrap_or_default();
        let counted = LakeCounts {
            counter,
            holders,
            has_unread_files,
            history,
            is_excused,
        };
        let mut comparisons = Vec::new();
        for ((scope, partition), in_table) in partitions
            .iter()
            .zip(self.table_rows(&partitions, time).await?)
        {
            comparisons.push((
                partition,
                self.compare(scope, partition, in_table, &counted).await?,
            ));
        }
        Ok(self.conclude(comparisons))
    }

    fn is_in_flight(&self, object: &Object) -> bool {
        self.window.is_in_flight(object.modified, Timestamp::now())
    }

    fn group_by_partition<'o>(
        &self,
        rules: &Rules,
        objects: &'o [Object],
        counter: &Counter,
        has_time: bool,
    ) -> ComparedPartitions<'o> {
        let mut partitions = ComparedPartitions::new();
        for object in objects {
            let period = counter.period_of(object);
            let partition = partition_of(rules, &object.place().partition());
            let columns: Vec<usize> = partition
                .iter()
                .filter_map(|(name, _)| self.table.position(name))
                .collect();
            let same_spelling = columns
                .iter()
                .all(|&column| self.table.columns[column].ty.has_one_spelling());
            let (scope, label) = match period.and_then(|period| period.since.zip(period.until)) {
                _ if !columns.is_empty() && same_spelling => {
                    let values = Stream(partition.iter().map(|(_, value)| value.clone()).collect());
                    (
                        Scope::Values(columns, values),
                        describe_partition(&partition),
                    )
                }
                Some((since, until)) if has_time => (
                    Scope::Time(since, until),
                    format!("the folder from {}", minute(since)),
                ),
                _ => continue,
            };
            partitions
                .entry(scope)
                .or_insert(ComparedPartition {
                    label,
                    period,
                    objects: Vec::new(),
                })
                .objects
                .push(object);
        }
        partitions
    }

    /// Adds the hours that the files being compared have rows of, and that none of their folders
    /// stands for.
    fn add_stray_hours(&self, partitions: &mut ComparedPartitions, counter: &Counter) {
        let timed = || {
            partitions
                .iter()
                .filter_map(|(scope, partition)| Some((scope.period()?, partition)))
        };
        let covered: HashSet<PeriodNumber> =
            timed().flat_map(|(period, _)| hours_of(period)).collect();
        let files = timed().flat_map(|(_, partition)| &partition.objects);
        let hours = files
            .filter_map(|object| counter.of(object)?.hours.as_ref())
            .flat_map(BTreeMap::keys);
        let strays: BTreeSet<PeriodNumber> = hours
            .copied()
            .filter(|hour| !covered.contains(hour))
            .collect();
        let granularity = Granularity::utc(Interval::Hour);
        for hour in strays {
            let start = granularity.start(hour);
            let partition = ComparedPartition {
                label: format!("the hour from {}", minute(start)),
                period: Some(granularity.window(hour)),
                objects: Vec::new(),
            };
            partitions.insert(Scope::Time(start, granularity.start(hour + 1)), partition);
        }
    }

    /// One count for each of `partitions`, from one query for each kind of scope.
    async fn table_rows(
        &self,
        partitions: &ComparedPartitions<'_>,
        time: Option<&TimeColumn>,
    ) -> Result<Vec<u64>> {
        let session = self.session().await?;
        let mut by_values: BTreeMap<&[usize], BTreeMap<Stream, u64>> = BTreeMap::new();
        let mut times = Vec::new();
        for scope in partitions.keys() {
            match scope {
                Scope::Time(since, until) => times.extend([*since, *until]),
                Scope::Values(columns, _) if by_values.contains_key(columns.as_slice()) => {}
                Scope::Values(columns, _) => {
                    let rows = session
                        .fetch(&session.sql().group_counts(self.table, columns))
                        .await?;
                    by_values.insert(
                        columns,
                        rows.into_iter()
                            .map(|row| (row.stream, row.row_count))
                            .collect(),
                    );
                }
            }
        }
        let mut hours = BTreeMap::new();
        if let Some(time) = time.filter(|_| !times.is_empty()) {
            let window = Window {
                since: times.iter().min().copied(),
                until: times.iter().max().copied(),
            };
            let counts =
                calendar::counts(&session, self.table, (time, Interval::Hour, &[]), window).await?;
            hours = counts.into_values().next().unwrap_or_default();
        }
        let rows = |scope: &Scope| match scope {
            Scope::Values(columns, values) => by_values[columns.as_slice()]
                .get(values)
                .copied()
                .unwrap_or(0),
            Scope::Time(..) => hours
                .range(hours_of(scope.period().unwrap_or_default()))
                .map(|(_, rows)| rows)
                .sum(),
        };
        Ok(partitions.keys().map(rows).collect())
    }

    async fn compare(
        &self,
        scope: &Scope,
        partition: &ComparedPartition<'_>,
        in_table: u64,
        counted: &LakeCounts<'_>,
    ) -> Result<Comparison> {
        let counter = counted.counter;
        let period = scope.period();
        if let Some(comparison) = partition.why_uncountable(counter, period) {
            return Ok(comparison);
        }
        let mut files = partition.objects.clone();
        if let Some(period) = period {
            files = counted
                .holders
                .range(hours_of(period))
                .flat_map(|(_, holders)| holders)
                .copied()
                .collect();
            files.sort_by_key(|object| &object.location);
            files.dedup();
        }
        let rows_of = |object: &Object| match period {
            Some(period) => counter.rows_in(object, period),
            None => counter.of(object).map(|counted| counted.rows),
        };
        let rows = |objects: &[&Object]| -> u64 {
            objects.iter().filter_map(|object| rows_of(object)).sum()
        };
        let (in_flight, settled): (Vec<&Object>, Vec<&Object>) =
            files.iter().partition(|object| self.is_in_flight(object));

        let least = self
            .least_rows(&settled, rows(&settled), in_table, period, counter)
            .await?;
        let in_lake = in_table.clamp(least, rows(&files));
        if in_lake == in_table {
            let due = Window {
                since: None,
                until: self
                    .window
                    .until
                    .map(|until| until + jiff::SignedDuration::from_mins(59)),
            };
            let has_due_rows = |object: &&Object| {
                counter.rows_in(object, due) != Some(0)
                    || counter.of(object).is_some_and(|rows| rows.lacks_times)
            };
            let due: Vec<&Object> = settled
                .iter()
                .copied()
                .chain(in_flight.into_iter().filter(has_due_rows))
                .collect();
            let is_due = period.is_none_or(|period| {
                period.overlaps(Window {
                    since: None,
                    ..self.window
                })
            });
            let lacks_rows = is_due
                && due.len() > settled.len()
                && in_table
                    < self
                        .least_rows(&due, rows(&due), in_table, period, counter)
                        .await?;
            return Ok(if lacks_rows {
                Comparison::Unproved(IN_FLIGHT)
            } else {
                Comparison::Agrees
            });
        }
        if in_table > in_lake && period.is_some() {
            match (partition.objects.is_empty(), counted.has_unread_files) {
                // Its own folder may have expired.
                (true, _) => return Ok(Comparison::Agrees),
                (_, true) => {
                    return Ok(Comparison::Unproved(
                        "perhaps with late rows in unread files, which the next run reads on",
                    ));
                }
                _ => {}
            }
        }

        Ok(self.difference(partition, &settled, in_lake, in_table, counted))
    }

    /// How much it matters that the two counts differ.
    fn difference(
        &self,
        partition: &ComparedPartition<'_>,
        settled: &[&Object],
        in_lake: u64,
        in_table: u64,
        counted: &LakeCounts<'_>,
    ) -> Comparison {
        let counter = counted.counter;
        // Rows that a load set aside or a person has accepted as gone would otherwise alert for
        // ever.

        let set_aside = |object: &&Object| {
            let (_, loaded) = counted.history.objects.get(object.location.as_str())?;
            let is_seen = counted.history.state(object, false) == FileState::Seen
                && !counted.history.unread.contains(&loaded.uri);
            is_seen.then_some(counter.of(object)?.rows.saturating_sub(loaded.rows))
        };
        let set_aside: Option<u64> = settled.iter().map(set_aside).sum();
        let is_explained =
            in_table < in_lake && (counted.is_excused || set_aside >= Some(in_lake - in_table));
        // A merge moves rows between partitions.
        let merges = in_table > 0 && self.spec.is_some_and(|spec| spec.mode == Some(Mode::Merge));
        Comparison::Differs {
            status: if merges || is_explained {
                Status::Warning
            } else {
                Status::Failed
            },
            sentence: format!(
                "{} has {} in the lake and {} in the table",
                partition.label,
                plural(in_lake, "row"),
                count(in_table)
            ),
            needs_refill: in_table < in_lake && !is_explained,
        }
    }

    /// Delivery is at least once, so where something says which rows are the same, only those that
    /// differ are due.
    async fn least_rows(
        &self,
        objects: &[&Object],
        rows: u64,
        in_table: u64,
        period: Option<Window>,
        counter: &Counter<'_>,
    ) -> Result<u64> {
        let Some(spec) = self.spec.filter(|_| in_table < rows) else {
            return Ok(rows);
        };
        let names: Vec<&String> = match &spec.sequence {
            Some(sequence) if spec.key.is_empty() => {
                sequence.by.iter().chain([&sequence.id]).collect()
            }
            _ => spec.key.iter().collect(),
        };
        let key: Vec<usize> = names
            .iter()
            .map(|name| self.table.require(name, &spec.file))
            .collect::<Result<_>>()?;
        if key.is_empty() {
            Ok(rows)
        } else {
            Ok(counter.distinct_keys(objects, key, period).await?.min(rows))
        }
    }

    fn conclude(&self, comparisons: Vec<(&ComparedPartition, Comparison)>) -> Answer {
        let mut status = Status::Ok;
        let mut agreeing = 0;
        let mut only_lacks_rows = true;
        let mut unproved: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut differences = Vec::new();
        let mut fixes = Vec::new();
        let mut periods = Vec::new();
        for (partition, comparison) in comparisons {
            match comparison {
                Comparison::Agrees => agreeing += usize::from(!partition.objects.is_empty()),
                Comparison::Unproved(reason) => {
                    unproved.entry(reason).or_default().push(&partition.label)
                }
                Comparison::Differs {
                    status: own,
                    sentence,
                    needs_refill,
                } => {
                    status = status.min(own);
                    only_lacks_rows &= needs_refill || own != Status::Failed;
                    differences.push(sentence);
                    periods.push(partition.period);
                    fixes.extend(self.refill(partition.period).filter(|_| needs_refill));
                }
            }
        }
        fixes.dedup();
        fixes.truncate(FIXES_SHOWN);
        let open = unproved.iter().map(|(reason, labels)| {
            format!(
                "{} {reason} ({})",
                plural(labels.len(), "partition"),
                some_of(labels)
            )
        });
        let open: Vec<String> = open.collect();
        let answer = if !differences.is_empty() {
            let message = [vec![several(&differences)], open].concat().join("; ");
            let days = days_of(periods);
            if status == Status::Failed {
                let flags = days
                    .into_iter()
                    .flat_map(|days| ["--date".into(), days.to_string()]);
                fixes.push(self.context.command("diff", self.table.name(), flags));
            }
            Answer {
                only_lacks_rows,
                days,
                ..Answer::new(status, message).fixed_by(fixes)
            }
        } else if open.is_empty() {
            Answer::new(
                Status::Ok,
                format!(
                    "the lake and the table agree in {}",
                    plural(agreeing, "partition")
                ),
            )
        } else {
            Answer::unproved(format!(
                "{}; {} compared without a difference",
                open.join("; "),
                count(agreeing)
            ))
        };
        Answer {
            awaits_files: unproved.contains_key(IN_FLIGHT),
            ..answer
        }
    }
}

/// From the first of these periods to the last. `None` if any is unknown.
fn days_of(periods: Vec<Option<Window>>) -> Option<Days> {
    let periods: Vec<Window> = periods.into_iter().collect::<Option<_>>()?;
    Days::of(Window {
        since: periods.iter().filter_map(|period| period.since).min(),
        until: periods.iter().filter_map(|period| period.until).max(),
    })
}

impl ComparedPartition<'_> {
    /// The answer for a partition with a file whose rows could not be counted.
    fn why_uncountable(&self, counter: &Counter, period: Option<Window>) -> Option<Comparison> {
        let failures = || {
            self.objects
                .iter()
                .filter_map(|object| Some((object, counter.failure(object)?)))
        };
        if let Some((object, _)) =
            failures().find(|(_, failure)| failure.code == Code::UnreadableFile)
        {
            let sentence = format!("{} cannot be read", object.location);
            return Some(Comparison::Differs {
                status: Status::Failed,
                sentence,
                needs_refill: false,
            });
        }
        if let Some((_, failure)) = failures().next() {
            let is_archived = failure.code == Code::Archived;
            return Some(Comparison::Unproved(if is_archived {
                "archived"
            } else {
                "being rewritten"
            }));
        }
        let lacks_times =
            |object: &&Object| counter.of(object).is_some_and(|rows| rows.lacks_times);
        (period.is_some() && self.objects.iter().any(lacks_times))
            .then_some(Comparison::Unproved("in files without the time column"))
    }
}
