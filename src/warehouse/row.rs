//! One row of a result, as the text that the simple protocol gives.

use std::str::FromStr;

use serde::de::DeserializeOwned;
use tokio_postgres::SimpleQueryRow;

use crate::model::checks::sequence::Stream;
use crate::model::error::{Error, Result};
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;

pub struct Row(pub(super) SimpleQueryRow);

fn unexpected(index: usize, value: Option<&str>) -> Error {
    Error::failed(
        "warehouse",
        format!(
            "the warehouse answered {value:?} in column {}, which dunnage did not expect",
            index + 1
        ),
    )
}

impl Row {
    pub fn optional(&self, index: usize) -> Option<&str> {
        self.0.try_get(index).ok().flatten()
    }

    pub fn get<T: FromStr>(&self, index: usize) -> Result<T> {
        let text = self.optional(index);
        text.and_then(|text| text.parse().ok())
            .ok_or_else(|| unexpected(index, text))
    }

    pub fn nullable<T: FromStr>(&self, index: usize) -> Result<Option<T>> {
        self.optional(index).map(|_| self.get(index)).transpose()
    }

    pub fn flag(&self, index: usize) -> bool {
        self.optional(index) == Some("t")
    }

    pub fn json<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        let text = self.optional(index);
        text.and_then(|text| serde_json::from_str(text).ok())
            .ok_or_else(|| unexpected(index, text))
    }

    /// The values of `columns`, which are the row's last.
    pub fn stream(&self, table: &Table, columns: &[usize]) -> Stream {
        let value = |(at, &column): (usize, &usize)| {
            let text = self.optional(at)?;
            let padded = matches!(table.columns[column].ty, ColumnType::Char(_));
            Some(
                if padded {
                    text.trim_end_matches(' ')
                } else {
                    text
                }
                .to_owned(),
            )
        };
        Stream(
            (self.0.len() - columns.len()..)
                .zip(columns)
                .map(value)
                .collect(),
        )
    }

    pub fn cells(&self) -> Vec<Option<String>> {
        (0..self.0.len())
            .map(|index| self.optional(index).map(str::to_owned))
            .collect()
    }
}
