//! Which columns, or combinations of up to three, no two rows share.
//!
//! The first rows rule out nearly every combination. Those that survive are tried on all the rows,
//! and if none holds, the rows that repeat show what else a key would need.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::task::spawn_blocking;

use crate::context::{Event, Job, Progress};
use crate::formats::value::Value;
use crate::model::error::{Error, Result};
use crate::model::schema::names::position;
use crate::model::source::object::Object;
use crate::model::text::{count, plural};
use crate::source::open::Opener;
use crate::source::scan::scan;

const SAMPLE_CELLS: usize = 4_000_000;
const SAMPLE_ROWS: usize = 100_000;
/// Eight bytes each. Beyond these, the evidence says how many rows it rests on.
const MAX_HASHES: usize = 64_000_000;
const COLUMNS_COMBINED: usize = 20;
const CANDIDATES: usize = 5;
const ROUNDS: usize = 3;
const NULL: u64 = 0;

/// Whether some columns could be a key, and what shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct KeyEvidence {
    pub columns: Vec<String>,
    pub unique: bool,
    /// The rows that were compared.
    pub rows: u64,
    /// Rows whose values an earlier row has. NULL equals NULL, as it does in a load's key.
    pub repeats: u64,
    /// Rows with a NULL in any of the columns.
    pub nulls: u64,
}

impl KeyEvidence {
    pub fn sentence(&self, all_rows: u64) -> String {
        let rows = if self.rows < all_rows {
            format!("{} of {}", count(self.rows), plural(all_rows, "row"))
        } else {
            format!("all {}", plural(self.rows, "row"))
        };
        let nulls = if self.nulls > 0 {
            format!("; NULL in {}", count(self.nulls))
        } else {
            String::new()
        };
        if self.unique {
            format!("unique in {rows}{nulls}")
        } else {
            format!("{} among {rows}{nulls}", plural(self.repeats, "repeat"))
        }
    }
}

type Combination = Vec<usize>;
/// For each column, the hash of its value in each of some rows.
type Sample = Vec<Vec<u64>>;

/// For each row, a hash of its values in some columns. Equal values always hash alike, so "unique"
/// is certain.
#[derive(Default, Clone)]
struct Hashes {
    rows: Vec<u64>,
    nulls: u64,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default()
        .hash_one(value)
        .max(NULL + 1)
}

fn combined(columns: &[Vec<u64>], combination: &[usize], row: usize) -> u64 {
    match combination {
        [only] => columns[*only][row],
        _ => combination
            .iter()
            .fold(NULL, |so_far, &column| hash((so_far, columns[column][row]))),
    }
}

impl Hashes {
    fn of(columns: &[Vec<u64>], combination: &[usize]) -> Self {
        let rows = 0..columns[combination[0]].len();
        let nulls = rows
            .clone()
            .filter(|&row| {
                combination
                    .iter()
                    .any(|&column| columns[column][row] == NULL)
            })
            .count() as u64;
        Self {
            rows: rows
                .map(|row| combined(columns, combination, row))
                .collect(),
            nulls,
        }
    }

    /// With some of the hashes that repeat.
    fn evidence(mut self, combination: &[usize], names: &[String]) -> (KeyEvidence, HashSet<u64>) {
        let rows = self.rows.len() as u64;
        self.rows.sort_unstable();
        let repeated = self
            .rows
            .windows(2)
            .filter(|pair| pair[0] == pair[1])
            .map(|pair| pair[0])
            .take(1_000)
            .collect();
        self.rows.dedup();
        let columns = combination
            .iter()
            .map(|&column| names[column].clone())
            .collect();
        let repeats = rows - self.rows.len() as u64;
        (
            KeyEvidence {
                columns,
                unique: repeats == 0,
                rows,
                repeats,
                nulls: self.nulls,
            },
            repeated,
        )
    }
}

/// Reads about `most_rows` rows, and gives each combination's hashes. With `only`, just of the rows
/// that have one of these hashes for that combination.
async fn read(
    opener: &Opener,
    objects: &[Object],
    names: &Arc<Vec<String>>,
    combinations: &[Combination],
    (most_rows, only): (usize, Option<(Combination, HashSet<u64>)>),
    job: &Job,
) -> Result<Vec<Hashes>> {
    let names = names.clone();
    let wanted = combinations.to_vec();
    let mut batches = scan(
        opener,
        objects.iter().cloned().enumerate().collect(),
        job,
        move |split, emit| {
            let columns = split.file.columns();
            let folders = split.object().place().partitions();
            let is_wanted = |name: usize| wanted.iter().flatten().any(|other| *other == name);
            let source = |name: usize| {
                position(
                    columns.iter().map(|column| column.name.as_str()),
                    &names[name],
                )
                .filter(|_| is_wanted(name))
            };
            let mut read: Vec<usize> = (0..names.len()).filter_map(source).collect();
            read.sort_unstable();
            read.dedup();
            split.read(&read, |batch, _| {
                let is_whole = |row: &usize| {
                    batch
                        .malformed
                        .binary_search_by_key(row, |malformed| malformed.row)
                        .is_err()
                };
                let rows: Vec<usize> = (0..batch.values.num_rows()).filter(is_whole).collect();
                let hashed = |name: usize| match source(name) {
                    Some(at) => {
                        let array = batch
                            .values
                            .column(read.partition_point(|other| *other < at));
                        rows.iter()
                            .map(|&row| {
                                Value::read(array, &columns[at].ty, row)
                                    .to_text()
                                    .map_or(NULL, hash)
                            })
                            .collect()
                    }
                    None => {
                        let folder = folders
                            .iter()
                            .find(|folder| folder.key.eq_ignore_ascii_case(&names[name]));
                        vec![
                            folder
                                .and_then(|folder| folder.value.as_deref())
                                .map_or(NULL, hash);
                            rows.len()
                        ]
                    }
                };
                let mut hashed: Sample = (0..names.len()).map(hashed).collect();
                if let Some((combination, repeated)) = &only {
                    let kept: Vec<usize> = (0..rows.len())
                        .filter(|&row| repeated.contains(&combined(&hashed, combination, row)))
                        .collect();
                    hashed = hashed
                        .iter()
                        .map(|column| kept.iter().map(|&row| column[row]).collect())
                        .collect();
                }
                let combined: Vec<Hashes> = wanted
                    .iter()
                    .map(|combination| Hashes::of(&hashed, combination))
                    .collect();
                emit((split.bytes_of(rows.len() as u64), combined))
            })
        },
    );
    let total = objects.iter().map(|object| object.size).sum();
    let mut all = vec![Hashes::default(); combinations.len()];
    let mut progress = Progress {
        activity: "Comparing rows",
        done: 0,
        total,
        rows: 0,
    };
    while all[0].rows.len() < most_rows
        && let Some((bytes, batch)) = batches.try_next().await?
    {
        job.tell(Event::Progress(
            progress.after(bytes, batch[0].rows.len() as u64),
        ));
        for (all, more) in all.iter_mut().zip(batch) {
            all.rows.extend(more.rows);
            all.nulls += more.nulls;
        }
    }
    Ok(all)
}

/// The smallest combinations that are unique in every sample and not yet `tried`. In the first
/// round, a column that only just fails is kept too: a few repeats are more often a redelivery than
/// no key.
fn candidates(samples: &[Arc<Sample>], tried: &[Combination]) -> Vec<Combination> {
    let rows = samples[0][0].len();
    let columns = 0..samples[0].len();
    let values = |column: usize| {
        samples
            .iter()
            .flat_map(|sample| &sample[column])
            .collect::<HashSet<&u64>>()
            .len()
    };
    let distinct: Vec<usize> = columns.clone().map(values).collect();
    let mut varied: Vec<usize> = columns
        .filter(|&column| distinct[column] > 1 || rows == 1)
        .collect();
    varied.sort_by_key(|&column| std::cmp::Reverse(distinct[column]));
    varied.truncate(COLUMNS_COMBINED);
    let is_unique = |combination: &Combination| {
        let room = combination.iter().fold(1usize, |room, &column| {
            room.saturating_mul(distinct[column])
        });
        let is_unique_in = |sample: &Arc<Sample>| {
            let mut seen = HashSet::new();
            (0..sample[0].len()).all(|row| seen.insert(combined(sample, combination, row)))
        };
        room >= rows && samples.iter().rev().all(is_unique_in)
    };
    let mut found: Vec<Combination> = Vec::new();
    let mut level: Vec<Combination> = vec![Vec::new()];
    for _ in 0..3 {
        let longer = |start: &Combination| {
            let later = varied.iter().skip(
                start
                    .last()
                    .and_then(|last| varied.iter().position(|column| column == last))
                    .map_or(0, |at| at + 1),
            );
            later
                .map(|&column| [start.as_slice(), &[column]].concat())
                .collect::<Vec<Combination>>()
        };
        level = level.iter().flat_map(longer).collect();
        for combination in &level {
            let mut combination = combination.clone();
            combination.sort_unstable();
            let is_smallest = !found
                .iter()
                .any(|key| key.iter().all(|column| combination.contains(column)));
            if found.len() < CANDIDATES
                && is_smallest
                && !tried.contains(&combination)
                && is_unique(&combination)
            {
                found.push(combination);
            }
        }
    }
    let nearly = varied.iter().filter(|&&column| {
        tried.is_empty() && distinct[column] < rows && distinct[column] * 2 >= rows
    });
    found.extend(nearly.take(2).map(|&column| vec![column]));
    found
}

/// Unique ones first, the smallest of them first.
pub async fn find(
    opener: &Opener,
    objects: &[Object],
    names: Vec<String>,
    rows: u64,
    job: &Job,
) -> Result<Vec<KeyEvidence>> {
    if names.is_empty() || rows == 0 {
        return Ok(Vec::new());
    }
    let singles: Vec<Combination> = (0..names.len()).map(|column| vec![column]).collect();
    let names = Arc::new(names);
    let most_rows = (SAMPLE_CELLS / names.len()).min(SAMPLE_ROWS);
    let sample = async |only| -> Result<Arc<Sample>> {
        let columns = read(opener, objects, &names, &singles, (most_rows, only), job).await?;
        Ok(Arc::new(
            columns.into_iter().map(|hashes| hashes.rows).collect(),
        ))
    };
    let mut samples = vec![sample(None).await?];
    let is_everything = samples[0][0].len() < most_rows;
    let mut tried: Vec<Combination> = Vec::new();
    let mut evidence: Vec<KeyEvidence> = Vec::new();
    for round in 1..=ROUNDS {
        let seen = samples.clone();
        let ruled_out = tried.clone();
        let chosen = spawn_blocking(move || candidates(&seen, &ruled_out))
            .await
            .map_err(Error::internal)?;
        let hashes: Vec<Hashes> = match chosen.len() {
            0 => break,
            _ if is_everything => chosen
                .iter()
                .map(|combination| Hashes::of(&samples[0], combination))
                .collect(),
            count => {
                read(
                    opener,
                    objects,
                    &names,
                    &chosen,
                    (MAX_HASHES / count, None),
                    job,
                )
                .await?
            }
        };
        tried.extend(chosen.clone());
        let names = names.clone();
        let first = chosen[0].clone();
        let judging = move || {
            hashes
                .into_iter()
                .zip(chosen)
                .map(|(hashes, columns)| hashes.evidence(&columns, &names))
                .unzip()
        };
        let (judged, mut repeated): (Vec<KeyEvidence>, Vec<HashSet<u64>>) =
            spawn_blocking(judging).await.map_err(Error::internal)?;
        evidence.extend(judged);
        if is_everything || round == ROUNDS || evidence.iter().any(|key| key.unique) {
            break;
        }
        samples.push(sample(Some((first, repeated.swap_remove(0)))).await?);
    }
    evidence.sort_by_key(|key| (!key.unique, key.columns.len(), key.repeats));
    Ok(evidence)
}
