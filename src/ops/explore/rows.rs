//! The rows of some files that meet some conditions, in the order of the files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures_util::TryStreamExt;

use super::{Subject, choose};
use crate::context::{Context, Event, Job, Progress};
pub use crate::formats::explore::condition::{Condition, SPELLINGS};
use crate::formats::explore::nested::{self, EVERY_ELEMENT};
use crate::formats::explore::scalar::{Family, Spelling};
use crate::formats::reader::Batch;
use crate::formats::value::spellings::Separators;
use crate::formats::value::{Value, json};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::Partition;
use crate::model::schema::names;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::source::location::Location;
use crate::model::source::snapshot::{FileSelection, SourceFile};
use crate::model::text::{plural, some_of};
use crate::source::open::Opener;
use crate::source::scan::{Emit, Split, scan};

/// Which rows are wanted, and what of them.
#[derive(Debug, Clone, Default)]
pub struct RowSearch {
    pub files: FileSelection,
    pub conditions: Vec<Condition>,
    /// Columns or paths. Without any, all the columns.
    pub columns: Vec<String>,
    pub limit: Option<usize>,
    /// Whether every page has to have the same columns, as for CSV.
    pub has_one_heading: bool,
}

/// A value that is not NULL.
#[derive(Debug, Clone)]
pub struct Cell {
    pub text: String,
    pub json: String,
}

/// Some rows of one file.
#[derive(Debug, Clone)]
pub struct Page {
    pub file: Location,
    pub columns: Arc<[String]>,
    /// Each with its number in the file, from 1.
    pub rows: Vec<(u64, Vec<Option<Cell>>)>,
}

/// How a search ended.
#[derive(Debug, Clone, Default)]
pub struct Searched {
    pub files: usize,
    pub found: usize,
    /// The limit was reached, and there are more.
    pub has_more: bool,
    /// The rows that were looked at, and those that a folder or a footer ruled out.
    pub rows_read: u64,
    pub rows_skipped: u64,
    pub malformed: u64,
    /// Those that were asked for, and that no file so far has had.
    unseen: Vec<String>,
}

impl Searched {
    /// What was not searched, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let malformed = (self.malformed > 0).then(|| {
            format!(
                "{} could not be taken apart, or searched",
                plural(self.malformed, "record")
            )
        });
        let unseen = (!self.unseen.is_empty())
            .then(|| format!("no file that was read has {}", some_of(&self.unseen)));
        malformed.into_iter().chain(unseen).collect()
    }
}

/// Where one file has the values of a path.
#[derive(Clone, Copy)]
enum Place<'a> {
    /// With what is left of the path.
    Column(usize, &'a str),
    Folder(Option<&'a str>),
    Nowhere,
}

fn place_of<'a>(path: &'a str, columns: &[SourceColumn], partition: &'a Partition) -> Place<'a> {
    let whole = names::position(columns.iter().map(|column| column.name.as_str()), path)
        .map(|at| Place::Column(at, ""));
    let inside = || {
        columns.iter().enumerate().find_map(|(at, column)| {
            let rest =
                nested::below(path, &column.name).filter(|rest| may_have(&column.ty, rest))?;
            Some(Place::Column(at, rest))
        })
    };
    let folder = || {
        partition
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(path))
            .map(|(_, value)| Place::Folder(value.as_deref()))
    };
    whole
        .or_else(inside)
        .or_else(folder)
        .unwrap_or(Place::Nowhere)
}

/// A mistyped member of a struct is an error, and not a column of NULLs.
fn may_have(ty: &SourceType, path: &str) -> bool {
    match ty {
        _ if path.is_empty() => true,
        SourceType::Struct(members) => members.iter().any(|member| {
            let rest = path
                .strip_prefix('.')
                .and_then(|path| nested::below(path, &member.name));
            rest.is_some_and(|rest| may_have(&member.ty, rest))
        }),
        SourceType::Scalar { .. } => false,
        _ => true,
    }
}

fn cell(value: &Value, spelling: Spelling) -> Option<Cell> {
    let text = value.to_text()?.into_owned();
    let typed = spelling
        .read(value)
        .filter(|it| matches!(it.family(), Family::Number | Family::Boolean));
    Some(Cell {
        json: typed.map_or_else(|| json::write(value).0, |typed| typed.json()),
        text,
    })
}

/// The elements of lists are gathered into one.
fn cell_at(value: &Value, spelling: Spelling, rest: &str) -> Option<Cell> {
    if rest.is_empty() {
        return cell(value, spelling);
    }
    let mut found = Vec::new();
    nested::at(value, rest, &mut |inner| {
        found.push(cell(inner, Spelling::default()))
    });
    if !rest.contains(EVERY_ELEMENT) {
        return found.pop().flatten();
    }
    let elements: Vec<String> = found
        .into_iter()
        .map(|cell| cell.map_or("null".into(), |cell| cell.json))
        .collect();
    let json = format!("[{}]", elements.join(","));
    Some(Cell {
        text: json.clone(),
        json,
    })
}

fn all_names(split: &Split) -> Vec<String> {
    let mut all: Vec<String> = split
        .file
        .columns()
        .iter()
        .map(|column| column.name.clone())
        .collect();
    for (key, _) in &split.source.partition {
        if !all.iter().any(|name| name.eq_ignore_ascii_case(key)) {
            all.push(key.clone());
        }
    }
    all
}

enum Finding {
    /// The file's columns, and the paths that it lacks.
    Opened(Vec<String>, Vec<String>),
    Rows(Page),
    Done {
        bytes: u64,
        read: u64,
        skipped: u64,
        malformed: u64,
    },
}

/// The search of one split.
struct Sieve<'a> {
    columns: &'a [SourceColumn],
    separators: Separators,
    /// The conditions on the file's own columns: each with its column, and the path below that.
    tests: Vec<(&'a Condition, usize, &'a str)>,
    shown: Vec<Place<'a>>,
}

impl Sieve<'_> {
    /// The rows of `batch`, which has the columns `read`, that meet the conditions.
    fn passing(&self, batch: &Batch, read: &[usize]) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..batch.values.num_rows());
        rows.retain(|row| {
            batch
                .malformed
                .binary_search_by_key(row, |flaw| flaw.row)
                .is_err()
        });
        for &(condition, column, rest) in &self.tests {
            let array = batch
                .values
                .column(read.partition_point(|other| *other < column));
            let ty = &self.columns[column].ty;
            let numbers = array
                .as_primitive_opt::<Int64Type>()
                .filter(|_| array.null_count() == 0 && matches!(ty, SourceType::Scalar { .. }));
            let spelling = Spelling::of(ty, self.separators);
            match numbers.zip(condition.of_whole_numbers()) {
                Some((numbers, holds)) => rows.retain(|&row| holds(numbers.value(row))),
                None => rows
                    .retain(|&row| condition.holds(&Value::read(array, ty, row), spelling, rest)),
            }
        }
        rows
    }

    fn cells(&self, batch: &Batch, read: &[usize], row: usize) -> Vec<Option<Cell>> {
        let of = |place: &Place| match *place {
            Place::Column(column, rest) => {
                let array = batch
                    .values
                    .column(read.partition_point(|other| *other < column));
                let ty = &self.columns[column].ty;
                cell_at(
                    &Value::read(array, ty, row),
                    Spelling::of(ty, self.separators),
                    rest,
                )
            }
            Place::Folder(value) => cell(&Value::text(value?), Spelling::of_folder(value?)),
            Place::Nowhere => None,
        };
        self.shown.iter().map(of).collect()
    }
}

fn sorted(columns: impl Iterator<Item = usize>) -> Vec<usize> {
    std::collections::BTreeSet::from_iter(columns)
        .into_iter()
        .collect()
}

fn holds_for_folder(condition: &Condition, value: Option<&str>) -> bool {
    let spelling = value.map(Spelling::of_folder).unwrap_or_default();
    condition.holds(&value.map_or(Value::Null, Value::text), spelling, "")
}

fn search_split(
    split: &Split,
    search: &RowSearch,
    separators: Separators,
    emit: Emit<Finding>,
) -> Result<()> {
    let columns = split.file.columns();
    let place = |path| place_of(path, columns, &split.source.partition);
    let own_names = all_names(split);
    let names: Arc<[String]> = if search.columns.is_empty() {
        &own_names
    } else {
        &search.columns
    }
    .as_slice()
    .into();
    let paths = search
        .conditions
        .iter()
        .map(|condition| &condition.path)
        .chain(&search.columns);
    let lacking = paths
        .filter(|path| matches!(place(path), Place::Nowhere))
        .cloned()
        .collect();
    emit(Finding::Opened(own_names, lacking))?;

    let mut sieve = Sieve {
        columns,
        separators,
        tests: Vec::new(),
        shown: names.iter().map(|name| place(name)).collect(),
    };
    let mut may_hold = true;
    for condition in &search.conditions {
        may_hold &= match place(&condition.path) {
            Place::Column(column, rest) => {
                sieve.tests.push((condition, column, rest));
                let ty = &columns[column].ty;
                !rest.is_empty() || {
                    condition.check(ty)?;
                    condition.may_hold(split.statistics(column), split.rows(), ty)
                }
            }
            Place::Folder(value) => holds_for_folder(condition, value),
            Place::Nowhere => holds_for_folder(condition, None),
        };
    }
    let bytes = split.bytes_of(split.rows());
    if !may_hold {
        return emit(Finding::Done {
            bytes,
            read: 0,
            skipped: split.rows(),
            malformed: 0,
        });
    }

    let tested = sorted(sieve.tests.iter().map(|(_, column, _)| *column));
    let shown = sieve.shown.iter().filter_map(|place| match place {
        Place::Column(column, _) => Some(*column),
        _ => None,
    });
    let read = sorted(shown.chain(tested.iter().copied()));
    // One more than the limit shows that there are more.
    let most = search
        .limit
        .map_or(usize::MAX, |limit| limit.saturating_add(1));
    let mut wanted = Some(0..=u64::MAX);
    if split.file.is_columnar() && !tested.is_empty() && tested != read {
        wanted = None;
        let mut found = 0;
        split.read_near(&tested, 0, |batch, first| {
            let rows = sieve.passing(batch, &tested);
            found += rows.len();
            let start = first.row - split.first.row;
            if let (Some(&low), Some(&high)) = (rows.first(), rows.last()) {
                wanted = Some(
                    wanted
                        .take()
                        .map_or(start + low as u64, |so_far| *so_far.start())
                        ..=start + high as u64,
                );
            }
            Ok(found < most)
        })?;
    }
    let mut malformed = 0;
    let mut left = most;
    if let Some(wanted) = wanted {
        split.read_near(&read, *wanted.start(), |batch, first| {
            let rows = sieve.passing(batch, &read).into_iter().take(left);
            let rows: Vec<_> = rows
                .map(|row| (first.plus(row).row, sieve.cells(batch, &read, row)))
                .collect();
            left -= rows.len();
            malformed += batch.malformed.len() as u64;
            if !rows.is_empty() {
                emit(Finding::Rows(Page {
                    file: split.object().location.clone(),
                    columns: names.clone(),
                    rows,
                }))?;
            }
            Ok(left > 0
                && first.plus(batch.values.num_rows()).row - split.first.row <= *wanted.end())
        })?;
    }
    emit(Finding::Done {
        bytes,
        read: split.rows(),
        skipped: 0,
        malformed,
    })
}

/// The columns of all the files, in the order in which they appear.
async fn merged_names(opener: &Opener, files: &[SourceFile], job: &Job) -> Result<Vec<String>> {
    let mut each = scan(
        opener,
        files.iter().cloned().enumerate().collect(),
        job,
        |split, emit| emit(all_names(split)),
    );
    let mut merged: Vec<String> = Vec::new();
    while let Some(mut own) = each.try_next().await? {
        own.retain(|name| !merged.iter().any(|known| known.eq_ignore_ascii_case(name)));
        merged.extend(own);
    }
    Ok(merged)
}

/// `take` is given the rows as they are found. With one heading, its first page has no rows.
pub async fn find(
    context: &Context,
    mut search: RowSearch,
    job: &Job,
    mut take: impl FnMut(Page) -> bool,
) -> Result<Searched> {
    let Subject { mut files, opener } = choose(context, &search.files, job).await?;
    let mut searched = Searched {
        files: files.len(),
        ..Searched::default()
    };
    let first_file = files[0].object.location.clone();
    // A file's folders can rule it out before it is opened.
    let is_possible = |file: &SourceFile| {
        search.conditions.iter().all(|condition| {
            match place_of(&condition.path, &[], &file.partition) {
                Place::Folder(value) => holds_for_folder(condition, value),
                _ => true,
            }
        })
    };
    files.retain(is_possible);
    if search.has_one_heading {
        if search.columns.is_empty() {
            search.columns = merged_names(&opener, &files, job).await?;
        }
        take(Page {
            file: first_file,
            columns: search.columns.as_slice().into(),
            rows: Vec::new(),
        });
    }
    let limit = search.limit.unwrap_or(usize::MAX);
    let total = files.iter().map(|file| file.object.size).sum();
    let mut progress = Progress {
        activity: "Searching",
        done: 0,
        total,
        rows: 0,
    };
    let separators = Separators::of(&opener.settings);
    let mut findings = scan(
        &opener,
        files.into_iter().enumerate().collect(),
        job,
        move |split, emit| search_split(split, &search, separators, emit),
    );
    let mut known: Option<Vec<String>> = None;
    while let Some(finding) = findings.try_next().await? {
        match finding {
            Finding::Opened(names, _) if names.is_empty() => {}
            Finding::Opened(names, lacking) if known.is_none() => {
                known = Some(names);
                searched.unseen = lacking;
            }
            Finding::Opened(_, lacking) => searched.unseen.retain(|path| lacking.contains(path)),
            Finding::Rows(mut page) => {
                searched.has_more = page.rows.len() > limit - searched.found;
                page.rows.truncate(limit - searched.found);
                searched.found += page.rows.len();
                if !take(page) || searched.has_more {
                    return Ok(searched);
                }
            }
            Finding::Done {
                bytes,
                read,
                skipped,
                malformed,
            } => {
                searched.rows_read += read;
                searched.rows_skipped += skipped;
                searched.malformed += malformed;
                job.tell(Event::Progress(progress.after(bytes, read)));
            }
        }
    }
    match searched.unseen.first() {
        Some(path) => Err(
            Error::new(Code::NoSuchColumn, format!("no file has a column `{path}`")).hint(format!(
                "The first has {}.",
                known.unwrap_or_default().join(", ")
            )),
        ),
        None => Ok(searched),
    }
}
