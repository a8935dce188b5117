//! Reading the Parquet and Avro files that tables keep their logs in, which are at hand whole.

use std::sync::Arc;

use bytes::Bytes;

use super::detect;
use super::reader::{Fetch, Opening, ReadLimit, ReadRequest};
use super::value::Value;
use crate::model::error::Result;
use crate::model::source::object::Object;

/// Hands `each` every row, as the members that are `wanted` of it.
pub fn each_record(
    object: &Object,
    bytes: Bytes,
    wanted: &[&str],
    mut each: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let whole = bytes.clone();
    let fetch: Fetch = Arc::new(move |ranges| {
        let within = |at: u64| (at as usize).min(whole.len());
        let slices = ranges
            .iter()
            .map(|range| whole.slice(within(range.start)..within(range.end)));
        Ok(slices.collect())
    });
    let settings = Arc::default();
    let file = (detect::format_of(object, &bytes, &settings).open)(Opening {
        object: object.clone(),
        fetch: fetch.clone(),
        tail: bytes,
        settings,
        limit: ReadLimit::Whole,
        learned: None,
    })?;
    let all = file.columns();
    let columns =
        Vec::from_iter((0..all.len()).filter(|&at| wanted.contains(&all[at].name.as_str())));
    for split in 0..file.splits().len() {
        let request = ReadRequest {
            fetch: fetch.clone(),
            split,
            columns: &columns,
            limit: ReadLimit::Whole,
        };
        file.read(request, &mut |batch| {
            for row in 0..batch.values.num_rows() {
                let members = columns
                    .iter()
                    .zip(batch.values.columns())
                    .map(|(&at, array)| {
                        (
                            Value::text(&all[at].name),
                            Value::read(array, &all[at].ty, row),
                        )
                    });
                each(Value::Members(members.collect()))?;
            }
            Ok(true)
        })?;
    }
    Ok(())
}

impl<'a> Value<'a> {
    /// `None` for a member that is absent or NULL.
    pub fn member(&self, name: &str) -> Option<&Self> {
        let Self::Members(members) = self else {
            return None;
        };
        let is_named = |key: &Self| matches!(key, Self::Text(key) if key == name);
        let (_, value) = members.iter().find(|(key, _)| is_named(key))?;
        (!matches!(value, Self::Null)).then_some(value)
    }

    pub fn number_of(&self, member: &str) -> Option<i64> {
        match self.member(member)? {
            Self::Integer(number) => (*number).try_into().ok(),
            _ => None,
        }
    }

    pub fn text_of(&self, member: &str) -> Option<std::borrow::Cow<'_, str>> {
        self.member(member)?.to_text()
    }
}
