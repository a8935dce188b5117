//! What conforming did to rows. Counts are exact; examples are few.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use crate::model::lengths::Longest;
use crate::model::source::object::RowPosition;

/// How many rows were read and set aside, with the counts for each column.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RowStats {
    pub read: u64,
    pub rejected: u64,
    /// Records of CSV or JSON that could not be taken apart. Under `reject` they are among
    /// `rejected`.
    pub malformed: Cases,
    /// Rows that a replay passes over, because their IDs are not missing.
    pub unwanted: u64,
    /// The surviving rows of a feed of changes that are deletes.
    pub deletes: u64,
    /// By position in the table.
    pub columns: BTreeMap<usize, ColumnRowStats>,
}

/// What conforming found in one column's values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnRowStats {
    pub nulls: u64,
    /// Values that stop the load because they cannot be converted.
    pub bad: Cases,
    /// What the warehouse holds against any of those, in words that quote no value.
    pub breaches: BTreeSet<String>,
    /// Some of those as the files spell them, for trying settings on.
    pub bad_values: BTreeSet<String>,
    /// Values that stop the load because they are too long and may not be trimmed.
    pub untrimmable: Cases,
    /// The width that would hold those, or 0.
    pub needed_width: u64,
    /// Values that cost their row its place.
    pub rejected: Cases,
    pub nulled: Cases,
    /// Values that differ from the partition folder of their file.
    pub off_folder: Cases,
    pub trimmed: u64,
    /// Of the trimmed values.
    pub longest: Longest,
    /// Values that `round` has changed.
    pub rounded: Cases,
    /// The trimmed values that are too long even for a stage.
    pub oversize: u64,
    /// Documents too large for any text column.
    pub too_big_for_text: u64,
    pub nul_stripped: u64,
    /// Times that lost digits below a microsecond.
    pub sub_microsecond: u64,
    /// Whole numbers that arrived as floats too large to hold every digit.
    pub imprecise: u64,
    /// Times that another reader would take for different ones.
    pub recoded: u64,
    /// Fields that a merge's records omit.
    pub omitted: u64,
    /// Debezium's placeholders in a merge.
    pub unavailable: u64,
}

impl ColumnRowStats {
    pub fn keep_bad_value(&mut self, value: impl FnOnce() -> Option<String>) {
        const MAX_VALUES: usize = 200;
        const MAX_BYTES: usize = 1_000;
        if self.bad_values.len() < MAX_VALUES {
            self.bad_values
                .extend(value().filter(|value| value.len() <= MAX_BYTES));
        }
    }
}

/// How often something went wrong, and the first few times, each with its reason.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cases {
    pub count: u64,
    pub first: Vec<(RowPosition, String)>,
}

impl Cases {
    const EXAMPLES: usize = 3;

    pub fn record(&mut self, position: RowPosition, reason: &str) {
        self.count += 1;
        if self.first.len() < Self::EXAMPLES {
            self.first.push((position, reason.to_owned()));
        }
    }

    pub fn merge(&mut self, later: Self) {
        self.count += later.count;
        self.first.extend(later.first);
        self.first.truncate(Self::EXAMPLES);
    }
}

impl RowStats {
    pub fn surviving(&self) -> u64 {
        self.read - self.rejected - self.unwanted
    }

    /// Values that are loaded as NULL, with their originals in the rejects file.
    pub fn nulled(&self) -> u64 {
        self.columns
            .values()
            .map(|column| column.nulled.count)
            .sum()
    }

    pub fn trimmed(&self) -> u64 {
        self.columns.values().map(|column| column.trimmed).sum()
    }

    pub fn merge(&mut self, later: Self) {
        self.read += later.read;
        self.rejected += later.rejected;
        self.unwanted += later.unwanted;
        self.deletes += later.deletes;
        self.malformed.merge(later.malformed);
        for (index, later) in later.columns {
            let column = self.columns.entry(index).or_default();
            column.nulls += later.nulls;
            column.bad.merge(later.bad);
            column.breaches.extend(later.breaches);
            later
                .bad_values
                .into_iter()
                .for_each(|value| column.keep_bad_value(|| Some(value)));
            column.rounded.merge(later.rounded);
            column.untrimmable.merge(later.untrimmable);
            column.rejected.merge(later.rejected);
            column.nulled.merge(later.nulled);
            column.off_folder.merge(later.off_folder);
            column.trimmed += later.trimmed;
            column.longest.merge(later.longest);
            column.oversize += later.oversize;
            column.needed_width = column.needed_width.max(later.needed_width);
            column.too_big_for_text += later.too_big_for_text;
            column.nul_stripped += later.nul_stripped;
            column.sub_microsecond += later.sub_microsecond;
            column.imprecise += later.imprecise;
            column.recoded += later.recoded;
            column.omitted += later.omitted;
            column.unavailable += later.unavailable;
        }
    }
}
