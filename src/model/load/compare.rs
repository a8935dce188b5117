//! Holding a table against its files: what a diff reports, and what a repair puts right.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::mode::{Partition, describe_partition};
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::window::Window;
use crate::model::choice::Choice;
use crate::model::text::{count, fit, plural, some_of};

/// The table's rows that the files stand for. One of them that no file has is extra.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Table,
    Partitions(Vec<Partition>),
    Period(TimeColumn, Window),
    /// The files are only some of the source, and nothing says which rows are theirs. So only the
    /// rows that they name are looked at.
    NamedRows,
}

/// What the statements of a diff or a repair need, beyond what a load's do.
#[derive(Debug, Clone)]
pub struct Comparing {
    pub scope: Scope,
    pub deletes_extra: bool,
    /// The table's columns that the files' folders name.
    pub partition_columns: Vec<usize>,
    /// Why the files may be less than all that the scope stands for.
    pub omissions: Vec<String>,
    /// Files that were left out may hold later values for the same keys.
    pub may_be_outdated: bool,
}

impl Comparing {
    pub fn has_every_file(&self) -> bool {
        self.scope == Scope::Table && self.omissions.is_empty()
    }
}

/// How one row differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Difference {
    Missing,
    Changed,
    Newer,
    Extra,
    Repeated,
    Rival,
}

impl Choice for Difference {
    fn meaning(self) -> &'static str {
        match self {
            Self::Missing => "in the files, and not in the table",
            Self::Changed => "in both, with other values",
            Self::Newer => "newer in the table",
            Self::Extra => "in the table, and in no file",
            Self::Repeated => "a further copy in the table",
            Self::Rival => "another row with this key, outside the scope",
        }
    }
}

/// Rows by how they compare.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct DiffCounts {
    #[serde(rename = "rows_missing")]
    pub missing: u64,
    #[serde(rename = "rows_changed")]
    pub changed: u64,
    #[serde(rename = "rows_extra")]
    pub extra: u64,
    /// The part of `extra` that repeats another row's key.
    #[serde(rename = "rows_repeated")]
    pub repeated: u64,
    /// Rows that differ because the table's is newer by `latest_by`.
    #[serde(rename = "rows_newer")]
    pub newer: u64,
    /// The part of `repeated` that may be a row of its own, of other files.
    #[serde(skip)]
    pub rivals: u64,
}

impl DiffCounts {
    pub fn add(&mut self, difference: Difference, rows: u64) {
        let only_if = |applies: bool| if applies { rows } else { 0 };
        let is_repeated = matches!(difference, Difference::Repeated | Difference::Rival);
        self.missing += only_if(difference == Difference::Missing);
        self.changed += only_if(difference == Difference::Changed);
        self.newer += only_if(difference == Difference::Newer);
        self.extra += only_if(is_repeated || difference == Difference::Extra);
        self.repeated += only_if(is_repeated);
        self.rivals += only_if(difference == Difference::Rival);
    }

    /// What a repair inserts, updates and deletes.
    pub fn writes(&self, deletes_extra: bool) -> [u64; 3] {
        let deleted = if deletes_extra {
            self.extra
        } else {
            self.repeated
        };
        [self.missing, self.changed, deleted]
    }
}

/// The differences of one partition or one file.
#[derive(Debug, Clone, Serialize)]
pub struct Share {
    pub name: String,
    #[serde(flatten)]
    pub counts: DiffCounts,
}

/// How many rows differ in one column.
#[derive(Debug, Clone, Serialize)]
pub struct ColumnChanges {
    pub name: String,
    pub rows_changed: u64,
}

/// One row as the file and the table have it. It holds values from the data.
#[derive(Debug, Clone, Serialize)]
pub struct Example {
    pub kind: Difference,
    /// Where the file has it.
    pub place: Option<String>,
    pub columns: Vec<ExampleValue>,
}

/// One column of an [`Example`]. A side that lacks the row has NULL throughout.
#[derive(Debug, Clone, Serialize)]
pub struct ExampleValue {
    pub name: String,
    pub file: Option<String>,
    pub table: Option<String>,
    pub differs: bool,
    #[serde(skip)]
    pub is_key: bool,
}

/// What comparing has found.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Comparison {
    /// In words.
    pub scope: String,
    #[serde(skip)]
    pub has_every_file: bool,
    pub rows_same: u64,
    #[serde(flatten)]
    pub counts: DiffCounts,
    /// These three list only what has a difference.
    pub by_partition: Vec<Share>,
    pub by_file: Vec<Share>,
    pub by_column: Vec<ColumnChanges>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
}

/// Text in columns, for either face to align. Every column but the first holds numbers.
pub struct Breakdown {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Scope {
    pub fn describe(&self, time_column: impl Fn(usize) -> String) -> String {
        match self {
            Self::Table => "the whole table".into(),
            Self::Partitions(partitions) => some_of(partitions.iter().map(describe_partition)),
            Self::Period(time, window) => {
                format!("{} {}", time_column(time.index), window.describe())
            }
            Self::NamedRows => "the rows that the files have".into(),
        }
    }
}

impl Comparison {
    /// A newer row is to be expected where some files were left out, and not where none was.
    pub fn differs(&self) -> bool {
        let DiffCounts {
            missing,
            changed,
            extra,
            newer,
            ..
        } = self.counts;
        missing + changed + extra > 0 || (newer > 0 && self.has_every_file)
    }

    pub fn sentence(&self) -> String {
        let DiffCounts {
            missing,
            changed,
            extra,
            repeated,
            newer,
            ..
        } = self.counts;
        let mut text = format!(
            "{} the same, {} missing, {} changed, {} extra",
            plural(self.rows_same, "row"),
            count(missing),
            count(changed),
            count(extra)
        );
        text.extend((repeated > 0).then(|| format!(" ({} repeated)", count(repeated))));
        text.extend((newer > 0).then(|| format!(", {} newer in the table", count(newer))));
        text
    }

    /// Where the differences are, with at most `most` lines for each way of counting.
    pub fn breakdowns(&self, most: usize) -> Vec<Breakdown> {
        let line = |Share { name, counts }: &Share, sides: usize| {
            let numbers = [counts.missing, counts.changed, counts.extra].map(count);
            [name.clone()]
                .into_iter()
                .chain(numbers.into_iter().take(sides))
                .collect()
        };
        let column = |column: &ColumnChanges| vec![column.name.clone(), count(column.rows_changed)];
        let all = [
            (
                vec!["partition", "missing", "changed", "extra"],
                self.by_partition
                    .iter()
                    .map(|share| line(share, 3))
                    .collect(),
            ),
            (
                vec!["file", "missing", "changed"],
                self.by_file.iter().map(|share| line(share, 2)).collect(),
            ),
            (
                vec!["column", "changed"],
                self.by_column.iter().map(column).collect(),
            ),
        ];
        let shortened = |(headings, mut rows): (Vec<&'static str>, Vec<Vec<String>>)| {
            if rows.len() > most {
                let more = format!("and {} more", count(rows.len() - most));
                rows.truncate(most);
                rows.push(vec![more]);
            }
            (!rows.is_empty()).then_some(Breakdown { headings, rows })
        };
        all.into_iter().filter_map(shortened).collect()
    }
}

fn from(text: &str, skipped: usize) -> String {
    let dots = if skipped > 0 { "…" } else { "" };
    dots.chars().chain(text.chars().skip(skipped)).collect()
}

impl ExampleValue {
    /// How many characters to leave out, so that two long values part within the first `shown`.
    fn alike_beyond(&self, shown: usize) -> usize {
        let both = self
            .file
            .as_ref()
            .zip(self.table.as_ref())
            .filter(|_| self.differs);
        let alike = both.map_or(0, |(file, table)| {
            file.chars()
                .zip(table.chars())
                .take_while(|(a, b)| a == b)
                .count()
        });
        if alike > shown + shown / 2 {
            alike - shown
        } else {
            0
        }
    }
}

impl Example {
    pub fn title(&self) -> String {
        let place = self.place.as_ref().map(|place| format!(" · {place}"));
        format!("{}{}", self.kind.word(), place.unwrap_or_default())
    }

    /// Name, file and table, with values of at most `cells`. Of a row that both have, the key and
    /// what differs; of any other, the key and the first few values.
    pub fn lines(&self, cells: usize) -> Vec<[String; 3]> {
        const FIRST_VALUES: usize = 4;
        let in_both = matches!(self.kind, Difference::Changed | Difference::Newer);
        let spelled = |value: &Option<String>, has_row: bool, skipped: usize| match value {
            _ if !has_row => "–".to_owned(),
            None => "NULL".to_owned(),
            // Without quotes these would look like nothing, or like NULL.
            Some(text) if text.trim() != text || text.is_empty() || text == "NULL" => {
                fit(&format!("'{}'", from(text, skipped)), cells)
            }
            Some(text) => fit(&from(text, skipped), cells),
        };
        let is_missing = self.kind == Difference::Missing;
        let shown = self.columns.iter().enumerate().filter(|(nth, value)| {
            value.is_key || value.differs || (!in_both && *nth < FIRST_VALUES)
        });
        let line = |(_, value): (usize, &ExampleValue)| {
            let skipped = value.alike_beyond(cells / 2);
            [
                value.name.clone(),
                spelled(&value.file, in_both || is_missing, skipped),
                spelled(&value.table, !is_missing, skipped),
            ]
        };
        shown.map(line).collect()
    }
}

/// An example has each column twice, and a query can give only about 1,660.
pub const MAX_COLUMNS_SHOWN: usize = 800;
