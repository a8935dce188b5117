//! Queries that know the type of their rows, and rows that are read by the names of their columns.

use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio_postgres::SimpleQueryRow;

use super::fragment::Fragment;
use crate::model::checks::sequence::Stream;
use crate::model::error::{Code, Error, Result};
use crate::model::load::plan::Task;

/// A statement whose rows are read as `R`.
pub struct Query<R> {
    sql: String,
    row: PhantomData<fn() -> R>,
}

impl<R> Query<R> {
    /// A task's statement. Its action says which rows it gives.
    pub fn of_task(task: &Task) -> Self {
        Self {
            sql: task.sql.clone(),
            row: PhantomData,
        }
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }
}

impl<R> From<Fragment> for Query<R> {
    fn from(sql: Fragment) -> Self {
        Self {
            sql: sql.into(),
            row: PhantomData,
        }
    }
}

/// One row of a result, as the text that the simple protocol gives.
pub struct Row(pub SimpleQueryRow);

fn unexpected(problem: String) -> Error {
    Error::new(Code::Warehouse, format!("the warehouse's answer {problem}"))
        .hint("dunnage did not expect that of this warehouse. Please report it.")
}

impl Row {
    /// A column that is not there is an error, and never a NULL.
    pub fn get<T: FromColumn>(&self, alias: &str) -> Result<T> {
        T::from_column(self, alias)
    }

    pub fn cells(&self) -> Cells {
        (0..self.0.len())
            .map(|index| self.0.get(index).map(str::to_owned))
            .collect()
    }

    fn value<T: FromText>(&self, index: usize) -> Result<T> {
        let text = self.0.get(index);
        T::from_text(text).ok_or_else(|| {
            unexpected(format!(
                "has {text:?} in column {}",
                self.0.columns()[index].name()
            ))
        })
    }
}

/// A type that a whole row is read as.
pub trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

/// A type that a field of a row is read as.
pub trait FromColumn: Sized {
    fn from_column(row: &Row, alias: &str) -> Result<Self>;
}

/// A type that one value is read as.
pub trait FromText: Sized {
    /// `text` is `None` for NULL. The result is `None` if it is no such value.
    fn from_text(text: Option<&str>) -> Option<Self>;
}

/// Every value of a row as text, for a person to read.
pub type Cells = Vec<Option<String>>;

impl FromRow for Cells {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(row.cells())
    }
}

/// A result with one column needs no alias.
impl<T: FromText> FromRow for T {
    fn from_row(row: &Row) -> Result<Self> {
        match row.0.len() {
            1 => row.value(0),
            columns => Err(unexpected(format!("has {columns} columns in place of one"))),
        }
    }
}

impl<T: FromText> FromColumn for T {
    fn from_column(row: &Row, alias: &str) -> Result<Self> {
        let index = row
            .0
            .columns()
            .iter()
            .position(|column| column.name() == alias);
        row.value(index.ok_or_else(|| unexpected(format!("has no column {alias}")))?)
    }
}

/// It takes every column whose name begins with the alias, and there may be none.
impl FromColumn for Stream {
    fn from_column(row: &Row, alias: &str) -> Result<Self> {
        let own =
            (0..row.0.len()).filter(|&index| row.0.columns()[index].name().starts_with(alias));
        own.map(|index| row.value(index))
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl<T: FromText> FromText for Option<T> {
    fn from_text(text: Option<&str>) -> Option<Self> {
        text.map_or(Some(None), |_| T::from_text(text).map(Some))
    }
}

/// As in a WHERE clause, NULL is not true.
impl FromText for bool {
    fn from_text(text: Option<&str>) -> Option<Self> {
        match text {
            Some("t") => Some(true),
            Some("f") | None => Some(false),
            Some(_) => None,
        }
    }
}

/// A value that the query gives as JSON.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromText for Json<T> {
    fn from_text(text: Option<&str>) -> Option<Self> {
        serde_json::from_str(text?).ok().map(Self)
    }
}

macro_rules! parsed_from_text {
    ($($ty:ty),+) => {$(
        impl FromText for $ty {
            fn from_text(text: Option<&str>) -> Option<Self> {
                text?.parse().ok()
            }
        }
    )+};
}

parsed_from_text!(String, Timestamp, i32, i64, i128, u32, u64, usize);

/// Declares structs that are read from rows. Each field's name is the alias of its column.
macro_rules! rows {
    ($($(#[$doc:meta])* pub struct $name:ident {
        $($(#[$field_doc:meta])* pub $field:ident: $ty:ty,)+
    })+) => {$(
        $(#[$doc])*
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)+
        }

        impl $crate::sql::FromRow for $name {
            fn from_row(row: &$crate::sql::Row) -> $crate::model::error::Result<Self> {
                Ok(Self { $($field: row.get(stringify!($field))?,)+ })
            }
        }
    )+};
}
