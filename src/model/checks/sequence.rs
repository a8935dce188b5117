//! A table's sequence: the column that counts up, and the streams that each count on their own.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::clock::TimeColumn;
use super::ids::{IdRange, IdSet, Step};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;

/// The values of some columns, in canonical text. Where there are no such columns, there is one
/// empty stream.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Stream(pub Vec<Option<String>>);

/// A set of IDs for each stream.
pub type IdsByStream = BTreeMap<Stream, IdSet>;

impl Stream {
    pub fn from_label(label: &str, columns: usize) -> Self {
        Self(
            label
                .splitn(columns, ',')
                .map(|value| (value != "NULL").then(|| value.to_owned()))
                .collect(),
        )
    }

    pub fn is_whole_table(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|value| value.as_deref().unwrap_or("NULL"))
                .collect::<Vec<&str>>()
                .join(","),
        )
    }
}

/// `A..B` in every stream, or `STREAM:A..B` in one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamRange {
    pub stream: Option<String>,
    pub ids: IdRange,
}

impl StreamRange {
    pub fn of(stream: &Stream, ids: IdRange) -> Self {
        Self {
            stream: (!stream.is_whole_table()).then(|| stream.to_string()),
            ids,
        }
    }

    pub fn applies_to(&self, stream: &Stream) -> bool {
        self.stream
            .as_ref()
            .is_none_or(|label| *label == stream.to_string())
    }
}

impl FromStr for StreamRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (stream, ids) = text
            .rsplit_once(':')
            .map_or((None, text), |(stream, ids)| (Some(stream.into()), ids));
        Ok(Self {
            stream,
            ids: ids.parse()?,
        })
    }
}

impl fmt::Display for StreamRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stream
            .iter()
            .try_for_each(|stream| write!(f, "{stream}:"))?;
        self.ids.fmt(f)
    }
}

/// The columns as a person named them. What is left open falls to the schema file, and then to the
/// table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SequenceNames {
    pub id: Option<String>,
    pub by: Vec<String>,
    pub time: Option<String>,
    pub step: Option<Step>,
}

/// Positions in the table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sequence {
    pub id: usize,
    pub by: Vec<usize>,
    pub time: Option<TimeColumn>,
    pub step: Step,
}

impl Sequence {
    pub fn resolve(table: &Table, spec: Option<&TableSpec>, named: &SequenceNames) -> Result<Self> {
        let stated = spec.and_then(|spec| spec.sequence.as_ref());
        // The file's streams go with the file's ID, and say nothing about another column.
        let same_id = stated.filter(|stated| {
            named
                .id
                .as_ref()
                .is_none_or(|id| id.eq_ignore_ascii_case(&stated.id))
        });
        let by = same_id
            .filter(|_| named.by.is_empty())
            .map_or(&named.by, |stated| &stated.by);
        let by = grouping(table, by, "the stream")?;

        let rest_of_primary: Vec<&String> = (table.primary_key().unwrap_or_default().iter())
            .filter(|name| {
                table
                    .position(name)
                    .is_none_or(|index| !by.contains(&index))
            })
            .collect();
        let primary = rest_of_primary
            .first()
            .filter(|_| rest_of_primary.len() == 1)
            .map(|name| name.as_str());
        let obvious = stated
            .map(|stated| stated.id.as_str())
            .or(primary)
            .or(table.position("id").map(|_| "id"));
        let no_id = |message: String| {
            Error::new(Code::NoId, message)
                .hint("An ID is a column of whole numbers.")
                .remedy(Setting::IdColumn(String::new()))
        };
        let Some(name) = named.id.as_deref().or(obvious) else {
            return Err(no_id(format!("{} has no obvious ID column", table.name())));
        };
        let id = table.require(name, "the ID column")?;
        let column = &table.columns[id];
        if !column.ty.is_whole_number() {
            let message = format!(
                "{} is {}, which can hold other things than whole numbers",
                column.name, column.ty
            );
            return Err(no_id(message));
        }
        if by.contains(&id) {
            return Err(Error::new(
                Code::Usage,
                format!("{} cannot be both the ID and the stream", column.name),
            )
            .hint("A stream is a value within which the ID counts up.")
            .remedy(Setting::Streams));
        }
        let time = named
            .time
            .as_ref()
            .or(spec.and_then(TableSpec::time_column));
        let time = time
            .map(|name| TimeColumn::named(table, spec, name))
            .transpose()?;
        let step = named
            .step
            .or(same_id.and_then(|stated| stated.step))
            .unwrap_or(Step::ONE);
        Ok(Self { id, by, time, step })
    }

    /// The columns that tell one row from another.
    pub fn key(&self) -> Vec<usize> {
        self.by.iter().copied().chain([self.id]).collect()
    }
}

/// Only of types that the warehouse and a file spell alike.
pub fn grouping(table: &Table, names: &[String], setting: &str) -> Result<Vec<usize>> {
    let position = |name: &String| {
        let index = table.require(name.trim(), setting)?;
        match &table.columns[index].ty {
            ty if ty.has_one_spelling() => Ok(index),
            ty => Err(Error::new(
                Code::Usage,
                format!("{name} is {ty}, which rows cannot be grouped by"),
            )
            .hint("Choose a column of text, whole numbers, dates, booleans or UUIDs.")),
        }
    };
    names.iter().map(position).collect()
}

/// The only rows that a replay lets through.
#[derive(Debug, Clone)]
pub struct MissingIds {
    pub sequence: Sequence,
    pub ids: IdsByStream,
}
