//! Telling rewritten files from new ones, for an append that has no key to match rows by.
//!
//! A rerun or a compaction takes loaded files away and leaves their rows under new names. Files
//! that expire, or that are moved away once loaded, go too. So a listing mostly gives a suspicion
//! only, and the rows settle it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::mode::{Mode, Partition};
use crate::model::error::{Finding, Setting, Waivable};
use crate::model::guards::state::KEY_ADVICE;
use crate::model::source::location::{Location, some_files};
use crate::model::source::writers::is_job_output;
use crate::model::text::{count, plural, some_of};

/// Smaller files are alike by chance too often to be taken for copies.
const MIN_COPY_ROWS: u64 = 10;

/// A file with rows that are, or are about to be, in the table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileRows {
    pub location: Location,
    pub partition: Partition,
    pub size: u64,
    pub rows: u64,
    /// The number of the load that brought it in, among the table's loads.
    pub load: u64,
}

/// The files that earlier loads brought in, as far as they have been looked for.
#[derive(Debug, Clone, Default)]
pub struct Earlier {
    pub gone: Vec<FileRows>,
    pub remaining: Vec<FileRows>,
}

/// Why the incoming rows have to be compared with the table's, and what would condemn them.
#[derive(Debug, Clone)]
pub struct Suspicion {
    /// Completes "the rows are in the table already, and …".
    pub reason: String,
    /// This many repeated rows are no coincidence.
    pub least_repeats: u64,
    /// Whether files have taken the place of others as a rerun's would, whose values may have
    /// changed.
    pub may_be_rerun: bool,
    /// The columns that the incoming files' folders fill.
    pub partition_columns: HashSet<String>,
}

/// The partitions of the incoming files, which decide whose rows they could repeat.
pub struct Incoming<'a> {
    files: &'a [FileRows],
    partitions: HashSet<&'a Partition>,
    column_lists: HashSet<Vec<&'a String>>,
}

fn columns(partition: &Partition) -> Vec<&String> {
    partition.iter().map(|(column, _)| column).collect()
}

fn folders(files: &[FileRows]) -> HashSet<Option<Location>> {
    files.iter().map(|file| file.location.parent()).collect()
}

fn names<'a>(files: impl IntoIterator<Item = &'a FileRows>) -> String {
    some_files(files.into_iter().map(|file| &file.location))
}

/// A folder's path without its numbers and partition values, which the folders of one feed share.
fn pattern(file: &Location) -> String {
    let folder = file
        .parent()
        .map(|folder| folder.to_string())
        .unwrap_or_default();
    let keys = folder
        .split_inclusive('/')
        .map(|part| part.split_once('=').map_or(part, |(key, _)| key));
    keys.flat_map(str::chars)
        .filter(|c| !c.is_ascii_digit())
        .collect()
}

impl<'a> Incoming<'a> {
    pub fn new(files: &'a [FileRows]) -> Self {
        let partitions: HashSet<&Partition> = files.iter().map(|file| &file.partition).collect();
        Self {
            files,
            column_lists: partitions
                .iter()
                .map(|partition| columns(partition))
                .collect(),
            partitions,
        }
    }

    /// Rows of different partitions differ in those columns.
    pub fn could_repeat(&self, partition: &Partition) -> bool {
        self.partitions.contains(partition)
            || self
                .column_lists
                .iter()
                .any(|list| *list != columns(partition))
    }

    /// Whether these files lie in folders unlike any that `loaded` came from, as a compaction's
    /// may.
    pub fn is_from_a_new_place(&self, loaded: &[FileRows]) -> bool {
        let known: HashSet<String> = loaded.iter().map(|file| pattern(&file.location)).collect();
        self.files
            .iter()
            .any(|file| !known.contains(&pattern(&file.location)))
    }

    /// The refusal for a folder whose files have all been replaced while an older folder of the
    /// same feed is untouched, which neither expiry nor moving files away explains.
    pub fn rewritten_folder(&self, earlier: &Earlier) -> Option<Finding> {
        let mut oldest: HashMap<String, (u64, &Location)> = HashMap::new();
        for file in &earlier.remaining {
            let age = (file.load, &file.location);
            oldest
                .entry(pattern(&file.location))
                .and_modify(|oldest| *oldest = age.min(*oldest))
                .or_insert(age);
        }
        let replaced = &folders(self.files) - &folders(&earlier.remaining);
        let is_out_of_turn = |file: &&FileRows| {
            let survivor = oldest.get(&pattern(&file.location));
            survivor
                .is_some_and(|(load, location)| *load <= file.load && **location < file.location)
        };
        let gone = earlier
            .gone
            .iter()
            .filter(|file| replaced.contains(&file.location.parent()));
        let rewritten: BTreeSet<Location> = gone
            .filter(is_out_of_turn)
            .filter_map(|file| file.location.parent())
            .collect();
        (!rewritten.is_empty()).then(|| {
            refusal(format!(
                "the loaded files of {} have all been replaced by new ones",
                some_of(rewritten)
            ))
        })
    }

    /// The files of a baseline were never counted, and are taken to be as dense as these.
    pub fn estimate_rows(&self, earlier: &mut Earlier) {
        let by_size: HashMap<u64, u64> = self
            .files
            .iter()
            .map(|file| (file.size, file.rows))
            .collect();
        let rows_per_byte =
            by_size.values().sum::<u64>() as f64 / by_size.keys().sum::<u64>() as f64;
        for file in earlier
            .gone
            .iter_mut()
            .chain(&mut earlier.remaining)
            .filter(|file| file.rows == 0)
        {
            file.rows = by_size
                .get(&file.size)
                .copied()
                .unwrap_or((file.size as f64 * rows_per_byte).ceil() as u64);
        }
    }

    /// A baseline that ends a day too early leaves files whose rows the table has.
    pub fn after_baseline(&self) -> Option<Suspicion> {
        Some(Suspicion {
            reason: "the table may have more than its baseline says".into(),
            least_repeats: self
                .files
                .iter()
                .map(|file| file.rows.div_ceil(2))
                .filter(|rows| *rows > 0)
                .min()?,
            may_be_rerun: false,
            partition_columns: HashSet::new(),
        })
    }

    pub fn suspicion(&self, earlier: &Earlier) -> Option<Suspicion> {
        self.of_vanished(earlier)
            .into_iter()
            .chain(self.of_copies(earlier))
            .min_by_key(|it| it.least_repeats)
    }

    fn of_vanished(&self, earlier: &Earlier) -> Option<Suspicion> {
        let gone: Vec<&FileRows> = earlier
            .gone
            .iter()
            .filter(|file| self.could_repeat(&file.partition))
            .collect();
        let last_load = gone.iter().map(|file| file.load).max()?;
        let latest = || gone.iter().copied().filter(|file| file.load == last_load);
        let own_folders = folders(self.files);
        let beside = || {
            gone.iter()
                .filter(|file| own_folders.contains(&file.location.parent()))
        };
        let is_rerun_of_job = beside().any(|file| is_job_output(file.location.name()));
        // A feed that delivers at least once repeats a few rows every day. A rewrite repeats whole
        // files, or much of them. One tiny file of long ago does not make every repeat count.
        let incoming_rows: u64 = self.files.iter().map(|file| file.rows).sum();
        let smallest = gone.iter().map(|file| file.rows).min()?;
        let shares = [
            incoming_rows.div_ceil(2),
            latest().map(|file| file.rows).sum::<u64>().div_ceil(2),
            smallest.div_ceil(2).max(incoming_rows / 100),
        ];
        Some(Suspicion {
            reason: format!("loaded files seem to be gone ({})", names(latest())),
            least_repeats: if is_rerun_of_job {
                1
            } else {
                shares.into_iter().min()?
            },
            may_be_rerun: is_rerun_of_job
                || beside().any(|file| !file.location.partitions().is_empty()),
            partition_columns: self
                .column_lists
                .iter()
                .flatten()
                .map(|&column| column.clone())
                .collect(),
        })
    }

    /// A job that appends leaves its first files where they are when it runs again.
    fn of_copies(&self, earlier: &Earlier) -> Option<Suspicion> {
        let large = earlier
            .remaining
            .iter()
            .filter(|file| file.rows >= MIN_COPY_ROWS);
        let shapes: HashSet<(&Partition, u64, u64)> = large
            .map(|file| (&file.partition, file.size, file.rows))
            .collect();
        let copies = || {
            self.files
                .iter()
                .filter(|file| shapes.contains(&(&file.partition, file.size, file.rows)))
        };
        Some(Suspicion {
            // Some of the original's rows may have been deleted or changed since.
            least_repeats: copies().map(|file| file.rows.div_ceil(2)).min()?,
            reason: format!("{} may be a copy of a loaded file", names(copies())),
            may_be_rerun: false,
            partition_columns: HashSet::new(),
        })
    }
}

impl Suspicion {
    /// The refusal, if this many of the incoming `rows` are in the table already.
    pub fn judge(&self, repeats: u64, rows: u64) -> Option<Finding> {
        (repeats >= self.least_repeats.max(1)).then(|| {
            refusal(format!(
                "the table already has {} of the {}, and {}",
                count(repeats),
                plural(rows, "row"),
                self.reason
            ))
        })
    }
}

fn refusal(evidence: String) -> Finding {
    Finding::refusal(
        Waivable::RewrittenFiles,
        format!(
            "{evidence}; after a rerun or a compaction, an append without a key would double rows"
        ),
        KEY_ADVICE,
    )
    .remedy(Setting::Key(Vec::new()))
    .remedy(Setting::Mode(Mode::ReplacePartition))
    .remedy(Setting::Mode(Mode::Replace))
    .remedy(Setting::Exclude(Vec::new()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(key: &str, rows: u64, load: u64) -> FileRows {
        FileRows {
            location: Location::s3("b", key),
            partition: Vec::new(),
            size: rows,
            rows,
            load,
        }
    }

    #[test]
    fn a_few_repeats_pass_unless_a_job_has_run_again() {
        let least = |gone: Vec<FileRows>, new: &str| {
            let earlier = Earlier {
                gone,
                remaining: Vec::new(),
            };
            Incoming::new(&[file(new, 1_000, 0)])
                .suspicion(&earlier)
                .map(|suspicion| suspicion.least_repeats)
        };
        assert_eq!(least(vec![], "c"), None);
        assert_eq!(
            least(vec![file("a", 1, 1), file("b", 900, 2)], "c"),
            Some(10)
        );
        assert_eq!(
            least(vec![file("a", 900, 1), file("b", 3, 2)], "c"),
            Some(2)
        );
        assert_eq!(least(vec![file("part-0-a", 900, 1)], "part-0-b"), Some(1));
    }

    #[test]
    fn a_folder_is_rewritten_only_while_an_older_one_of_its_feed_remains() {
        let is_refused = |remaining: &str| {
            let earlier = Earlier {
                gone: vec![file("t/d=2/a", 5, 1)],
                remaining: vec![file(remaining, 5, 1)],
            };
            Incoming::new(&[file("t/d=2/b", 5, 0)])
                .rewritten_folder(&earlier)
                .is_some()
        };
        assert_eq!(
            ["t/d=1/a", "t/d=3/a", "t/d=2/0", "other/a"].map(is_refused),
            [true, false, false, false]
        );
    }

    #[test]
    fn a_copy_is_refused_though_some_of_the_original_rows_are_gone() {
        let earlier = Earlier {
            gone: Vec::new(),
            remaining: vec![file("a", 15, 1)],
        };
        let suspicion = Incoming::new(&[file("b", 15, 0)])
            .suspicion(&earlier)
            .unwrap();
        let refused = [7, 10, 15].map(|repeats| suspicion.judge(repeats, 15).is_some());
        assert_eq!(refused, [false, true, true]);
    }
}
