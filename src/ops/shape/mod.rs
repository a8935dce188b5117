//! What a folder's files hold together: their merged columns, where those changed, and what is
//! unique.

mod keys;

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use serde::Serialize;

use super::profile::{sampled, spec_fed_by};
use crate::context::{Context, Event, Job, Progress};
use crate::model::error::Result;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::source::location::Location;
use crate::model::source::object::ShortNames;
use crate::model::source::selection::Exclusion;
use crate::source::scan::scan;

pub use self::keys::KeyEvidence;

/// The result of `schema`.
#[derive(Debug, Clone, Serialize)]
pub struct Shape {
    pub source: Location,
    pub files: usize,
    pub files_listed: usize,
    pub rows: u64,
    pub columns: Vec<MergedColumn>,
    pub changes: Vec<Change>,
    /// What was passed over in the files.
    pub notes: Vec<String>,
    /// `None` until the rows have been read.
    pub keys: Option<Vec<KeyEvidence>>,
}

/// One column over all of a folder's files.
#[derive(Debug, Clone, Serialize)]
pub struct MergedColumn {
    pub name: String,
    /// In the order in which they appeared.
    pub types: Vec<String>,
    /// How many files have it.
    pub files: usize,
    /// Its values are in the names of folders.
    pub partition: bool,
    #[serde(skip)]
    could_be_key: bool,
}

/// A place in the listing where a column appears, goes or changes its type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub column: String,
    /// `added`, `dropped` or `retyped`.
    pub change: &'static str,
    /// The first file that shows it.
    pub file: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl MergedColumn {
    pub fn type_name(&self) -> String {
        match self.types.as_slice() {
            [] if self.partition => "partition".into(),
            [] => "null".into(),
            types => types.join(" | "),
        }
    }
}

impl Change {
    pub fn sentence(&self) -> String {
        let detail = match (&self.from, &self.to) {
            (Some(from), Some(to)) => format!(" from {from} to {to}"),
            (None, Some(to)) => format!(" as {to}"),
            _ => String::new(),
        };
        format!(
            "{} {}{detail}, first in {}",
            self.column, self.change, self.file
        )
    }
}

/// So that `month=2` comes before `month=10`.
pub fn natural(path: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = path
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| {
        let number = run
            .iter()
            .skip_while(|digit| **digit == b'0')
            .copied()
            .collect::<Vec<u8>>();
        if run[0].is_ascii_digit() {
            (number.len(), number)
        } else {
            (usize::MAX, run.to_vec())
        }
    };
    runs.map(key).collect()
}

impl Shape {
    fn position(&self, name: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// A column that comes and goes is told of once.
    fn note(
        &mut self,
        column: usize,
        change: &'static str,
        file: &str,
        from: Option<String>,
        to: Option<String>,
    ) {
        let column = self.columns[column].name.clone();
        if !self
            .changes
            .iter()
            .any(|known| (&known.column, known.change, &known.to) == (&column, change, &to))
        {
            self.changes.push(Change {
                column,
                change,
                file: file.into(),
                from,
                to,
            });
        }
    }

    /// `latest` has each column's type in the last file that had one.
    fn absorb(
        &mut self,
        file: &str,
        columns: &[SourceColumn],
        latest: &mut BTreeMap<usize, String>,
    ) {
        let is_first = self.columns.is_empty();
        let mut absent: Vec<usize> = (0..self.columns.len()).collect();
        for SourceColumn { name, ty } in columns {
            let known = ty.is_known().then(|| ty.to_string());
            let at = self.position(name).unwrap_or_else(|| {
                let could_be_key = true;
                self.columns.push(MergedColumn {
                    name: name.clone(),
                    types: vec![],
                    files: 0,
                    partition: false,
                    could_be_key,
                });
                if !is_first {
                    self.note(self.columns.len() - 1, "added", file, None, known.clone());
                }
                self.columns.len() - 1
            });
            absent.retain(|other| *other != at);
            let column = &mut self.columns[at];
            column.files += 1;
            column.could_be_key &= identifies(ty);
            let Some(known) = known else { continue };
            column
                .types
                .extend((!column.types.contains(&known)).then(|| known.clone()));
            if let Some(before) = latest
                .insert(at, known.clone())
                .filter(|before| *before != known)
            {
                self.note(at, "retyped", file, Some(before), Some(known));
            }
        }
        absent
            .into_iter()
            .for_each(|at| self.note(at, "dropped", file, None, None));
    }
}

/// Measurements and documents can be unique, but only by accident.
fn identifies(ty: &SourceType) -> bool {
    let name = ty.to_string();
    !["float", "number", "json", "list<", "map<", "struct<"]
        .iter()
        .any(|kind| name.starts_with(kind))
}

/// `on_columns` is shown what the footers say, while the rows are still being read.
pub async fn shape(
    context: &Context,
    (source, exclusions, sample): (&str, &[Exclusion], Option<usize>),
    job: &Job,
    on_columns: impl FnOnce(&Shape),
) -> Result<Shape> {
    let entry = context.resolve(source, job).await?;
    let source = entry.location().clone();
    let (mut objects, files_listed) = sampled(context, &[entry], exclusions, sample, job).await?;
    objects.sort_by_cached_key(|object| natural(object.location.as_str()));
    let opener = context.opener(spec_fed_by(context, &source, job).await.as_ref());
    let names = ShortNames::of(&objects);
    let mut shape = Shape {
        source,
        files: objects.len(),
        files_listed,
        rows: 0,
        columns: vec![],
        changes: vec![],
        notes: vec![],
        keys: None,
    };
    let mut progress = Progress {
        activity: "Reading schemas",
        done: 0,
        total: objects.len() as u64,
        rows: 0,
    };
    let mut splits = scan(
        &opener,
        objects.iter().cloned().enumerate().collect(),
        job,
        |split, emit| {
            emit((
                split.first.object,
                split.rows(),
                (split.group == 0).then(|| split.file.columns().to_vec()),
                split.file.notes().to_vec(),
            ))
        },
    );
    let mut latest = BTreeMap::new();
    while let Some((object, rows, columns, remarks)) = splits.try_next().await? {
        job.tell(Event::Progress(
            progress.after(columns.is_some().into(), rows),
        ));
        shape.rows += rows;
        shape.notes.extend(
            remarks
                .into_iter()
                .map(|note| note.message)
                .take(3 - shape.notes.len()),
        );
        if let Some(columns) = columns.filter(|columns| !columns.is_empty()) {
            shape.absorb(names.object(object), &columns, &mut latest);
        }
    }
    for folder in objects
        .iter()
        .flat_map(|object| object.place().partitions())
    {
        match shape.position(&folder.key) {
            Some(at) => shape.columns[at].files += usize::from(shape.columns[at].partition),
            None => shape.columns.push(MergedColumn {
                name: folder.key,
                types: vec![],
                files: 1,
                partition: true,
                could_be_key: true,
            }),
        }
    }
    on_columns(&shape);
    let names = shape
        .columns
        .iter()
        .filter(|column| column.could_be_key)
        .map(|column| column.name.clone())
        .collect();
    shape.keys = Some(keys::find(&opener, &objects, names, shape.rows, job).await?);
    Ok(shape)
}
