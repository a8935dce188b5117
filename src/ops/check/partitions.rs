//! The lake's rows against the table's, partition by partition.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use futures_util::TryStreamExt;

use super::rows::several;
use super::{Answer, Status, Subject, calendar};
use crate::formats::conform::{Cells, partition_of};
use crate::model::error::Result;
use crate::model::ledger::Standing;
use crate::model::location::Location;
use crate::model::mode::{Mode, describe_partition};
use crate::model::object::Object;
use crate::model::periods::Every;
use crate::model::rules::Rules;
use crate::model::selection::{Selection, dated_span};
use crate::model::sequence::Stream;
use crate::model::spec::TableSpec;
use crate::model::text::{count, plural};
use crate::model::window::{Window, minute};
use crate::ops::columns::{Columns, plain_rules};
use crate::ops::memo::Memo;
use crate::ops::scan::{scan, scan_each};

/// How the table's rows of one folder are found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// By the columns that its `KEY=VALUE` folders name.
    Values(Vec<usize>, Stream),
    /// By the time that its `dated` folders stand for.
    Time(jiff::Timestamp, jiff::Timestamp),
}

#[derive(Default)]
struct Share {
    label: String,
    period: Option<Window>,
    objects: Vec<Object>,
}

impl Subject<'_> {
    /// `excused` says that the only IDs missing are accepted ones.
    pub(super) async fn partitions(&self, excused: bool) -> Result<Answer> {
        let Some(source) = self.spec.and_then(|spec| spec.source.as_ref()) else {
            return Ok(Answer::new(Status::Skipped, "no `source` is stated"));
        };
        let root = self.context.resolve(source, self.job).await?;
        let selection = Selection::excluding(self.spec, &[]);
        let listed = self.context.gather(std::slice::from_ref(&root), &selection, self.job).await?.objects;
        if listed.is_empty() {
            return Ok(Answer::new(Status::Warning, format!("there is no data in {}", root.location())));
        }
        let time = calendar::stated_time(self.described)?;
        let rules = plain_rules(self.described)?;
        let shares = self.shares(&rules, root.location(), &listed, time.is_some());
        if shares.is_empty() {
            let extent = if self.window.is_open() { "" } else { " in the window" };
            return Ok(Answer::new(Status::Skipped, format!("no folder{extent} stands for a column or a time")));
        }
        let in_table = self.table_rows(&shares, time).await?;
        let mut rows_of: Memo<u64> =
            Memo::open(self.context, ("rows", root.location(), TableSpec::text_settings(self.spec).fingerprint()))
                .await;
        let unreadable = self.count_rows(&shares, &mut rows_of).await?;

        let memory = self.context.recall(&self.session().await?, &rules, Some(&listed)).await.unwrap_or_default();
        let (mut status, mut differences, mut fixes) = (Status::Ok, Vec::new(), Vec::new());
        for ((scope, share), table) in shares.iter().zip(in_table) {
            let settled: Vec<Object> = share
                .objects
                .iter()
                .filter(|object| !self.window.is_in_flight(object.modified, jiff::Timestamp::now()))
                .cloned()
                .collect();
            let rows = |objects: &[Object]| -> u64 { objects.iter().filter_map(|object| rows_of.get(object)).sum() };
            if let Some(broken) = share.objects.iter().find_map(|object| unreadable.get(&object.location)) {
                status = Status::Failed;
                differences.push(broken.clone());
                continue;
            }
            // Delivery is at least once, so with a key it is the distinct keys that have to be there.
            let least = if table < rows(&settled) { self.distinct_keys(&settled).await? } else { None };
            let lake = table.clamp(least.unwrap_or(rows(&settled)), rows(&share.objects));
            if lake == table {
                continue;
            }
            // Rows cross the edge of a folder that goes by arrival, and a merge moves them between partitions.
            let in_local_time = TableSpec::text_settings(self.spec).timezone.is_some() && table > 0;
            let spills = matches!(scope, Scope::Time(..)) && (in_local_time || lake.abs_diff(table) * 20 <= lake);
            let merges = table > 0 && self.spec.is_some_and(|spec| spec.mode == Some(Mode::Merge));
            // Rows that a load set aside or a person has accepted as gone would otherwise alert for ever.
            let all_seen = settled.iter().all(|object| memory.standing(object, false) == Standing::Seen);
            let set_aside = || {
                rows(&settled)
                    - settled
                        .iter()
                        .filter_map(|object| memory.objects.get(object.location.as_str()))
                        .map(|(_, loaded)| loaded.rows)
                        .sum::<u64>()
                        .min(rows(&settled))
            };
            let is_explained = table < lake && (excused || (all_seen && lake - table <= set_aside()));
            status = status.min(if spills || merges || is_explained { Status::Warning } else { Status::Failed });
            differences.push(format!(
                "{} has {} in the lake and {} in the table",
                share.label,
                plural(lake, "row"),
                count(table)
            ));
            fixes.extend(self.refill(share.period).filter(|_| table < lake && !is_explained));
        }
        rows_of.save(&listed).await;
        fixes.dedup();
        fixes.truncate(3);
        let agree = format!("the lake and the table agree in {}", plural(shares.len(), "partition"));
        Ok(Answer::new(status, if differences.is_empty() { agree } else { several(&differences) }).fixed_by(fixes))
    }

    /// The partitions that the window touches: by their own time, or by having been written to.
    fn shares(&self, rules: &Rules, root: &Location, objects: &[Object], has_time: bool) -> BTreeMap<Scope, Share> {
        let mut shares: BTreeMap<Scope, Share> = BTreeMap::new();
        for object in objects {
            let dated = self.spec.and_then(|spec| spec.dated.as_ref()).zip(object.location.below(root));
            let period = dated.and_then(|(pattern, path)| dated_span(pattern, path));
            let partition = partition_of(rules, &object.location);
            let columns: Vec<usize> = partition.iter().filter_map(|(name, _)| self.table.position(name)).collect();
            let spelled_alike = columns.iter().all(|&column| self.table.columns[column].ty.has_one_spelling());
            let (scope, label) = match period.and_then(|period| period.since.zip(period.until)) {
                _ if !columns.is_empty() && spelled_alike => {
                    let values = Stream(partition.iter().map(|(_, value)| value.clone()).collect());
                    (Scope::Values(columns, values), describe_partition(&partition))
                }
                Some((since, until)) if has_time => {
                    (Scope::Time(since, until), format!("the folder from {}", minute(since)))
                }
                _ => continue,
            };
            shares.entry(scope).or_insert(Share { label, period, objects: Vec::new() }).objects.push(object.clone());
        }
        let written_in_window = |object: &Object| object.modified.is_none_or(|written| self.window.holds(written));
        shares.retain(|_, share| {
            share.period.is_some_and(|period| period.overlaps(self.window))
                || share.objects.iter().any(written_in_window)
        });
        shares
    }

    /// One count for each of `shares`, from one query for each kind of scope.
    async fn table_rows(&self, shares: &BTreeMap<Scope, Share>, time: Option<usize>) -> Result<Vec<u64>> {
        let session = self.session().await?;
        let mut by_values: BTreeMap<&[usize], BTreeMap<Stream, u64>> = BTreeMap::new();
        let mut times = Vec::new();
        for scope in shares.keys() {
            match scope {
                Scope::Time(since, until) => times.extend([*since, *until]),
                Scope::Values(columns, _) if by_values.contains_key(columns.as_slice()) => {}
                Scope::Values(columns, _) => {
                    let rows = session.rows(&session.sql().group_counts(self.table, columns)).await?;
                    let counts = rows.iter().map(|row| Ok((row.stream(self.table, columns), row.get(0)?)));
                    by_values.insert(columns, counts.collect::<Result<_>>()?);
                }
            }
        }
        let mut hours = BTreeMap::new();
        if let Some(time) = time.filter(|_| !times.is_empty()) {
            let window = Window { since: times.iter().min().copied(), until: times.iter().max().copied() };
            let counts = calendar::counts(&session, self.table, (time, Every::Hour, &[]), window).await?;
            hours = counts.into_values().next().unwrap_or_default();
        }
        let rows = |scope: &Scope| match scope {
            Scope::Values(columns, values) => by_values[columns.as_slice()].get(values).copied().unwrap_or(0),
            Scope::Time(since, until) => {
                hours.range(Every::Hour.number(*since)..Every::Hour.number(*until)).map(|(_, rows)| rows).sum()
            }
        };
        Ok(shares.keys().map(rows).collect())
    }

    /// Fills in what `known` lacks, and returns what is wrong with the objects that cannot be read.
    async fn count_rows(
        &self,
        shares: &BTreeMap<Scope, Share>,
        known: &mut Memo<u64>,
    ) -> Result<BTreeMap<Location, String>> {
        let objects = shares.values().flat_map(|share| &share.objects);
        let objects: Vec<Object> = objects.filter(|object| known.get(object).is_none()).cloned().collect();
        self.job.doing(format!("Counting the rows of {}", plural(objects.len(), "file")));
        let indexed = objects.iter().cloned().enumerate().collect();
        let mut counted = scan_each(&self.context.opener(self.spec), indexed, self.job, |part, emit| emit(part.rows()));
        let (mut rows, mut unreadable) = (vec![0; objects.len()], BTreeMap::new());
        while let Some((index, outcome)) = counted.try_next().await? {
            match outcome {
                Ok(more) => rows[index] += more,
                Err(failure) if failure.code != "unreadable-file" => return Err(failure),
                Err(_) => {
                    let location = &objects[index].location;
                    unreadable.insert(location.clone(), format!("{location} cannot be read"));
                }
            }
        }
        for (object, rows) in objects.iter().zip(rows).filter(|(object, _)| !unreadable.contains_key(&object.location))
        {
            known.set(object, rows);
        }
        Ok(unreadable)
    }

    /// `None` if nothing says which rows are the same.
    async fn distinct_keys(&self, objects: &[Object]) -> Result<Option<u64>> {
        let Some(spec) = self.spec else { return Ok(None) };
        let of_sequence = spec.sequence.iter().flat_map(|sequence| sequence.by.iter().chain([&sequence.id]));
        let names: Vec<&String> = if spec.key.is_empty() { of_sequence.collect() } else { spec.key.iter().collect() };
        let key: Vec<usize> = names.iter().map(|name| self.table.require(name, &spec.file)).collect::<Result<_>>()?;
        if key.is_empty() {
            return Ok(None);
        }
        let (rules, hasher) = (Arc::new(plain_rules(self.described)?), RandomState::new());
        let indexed = objects.iter().cloned().enumerate().collect();
        let mut batches = scan(&self.context.opener(self.spec), indexed, self.job, move |part, emit| {
            Columns::of(part, &rules, &key, None)?.read(|rows| {
                let cells = rows.all_cells(&key);
                emit((0..rows.count()).map(|row| hasher.hash_one(Cells::stream(&cells, row))).collect::<Vec<u64>>())
            })
        });
        let mut keys: HashSet<u64> = HashSet::new();
        while let Some(hashes) = batches.try_next().await? {
            keys.extend(hashes);
        }
        Ok(Some(keys.len() as u64))
    }
}
