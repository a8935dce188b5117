//! Measuring one row group, or one text file.

use std::collections::HashMap;
use std::mem::{replace, take};

use super::length_cache::{Chunk, ChunkId};
use super::{ColumnProfile, Limits, TextLengths};
use crate::model::error::{Code, Result};
use crate::model::load::row_stats::Cases;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::types::ColumnType;
use crate::source::scan::{Emit, ROWS_PER_REPORT, Split};

/// What was measured in one split.
pub struct SplitLengths {
    pub object: usize,
    pub malformed: Cases,
    pub remarks: Vec<String>,
    pub rows: u64,
    pub bytes: u64,
    pub columns: Vec<ColumnProfile>,
    /// For the cache.
    pub chunks: Vec<Chunk>,
}

fn blank(
    column: &SourceColumn,
    siblings: &[SourceColumn],
    limits: Option<&Limits>,
) -> ColumnProfile {
    let target = limits.and_then(|limits| limits.type_for(&column.name));
    let limit = target.and_then(ColumnType::limit);
    let is_text = match column.ty {
        SourceType::Text | SourceType::Json | SourceType::Field(_) | SourceType::Member(_) => true,
        SourceType::Binary => target.is_none_or(ColumnType::is_text),
        _ => limit.is_some(),
    };
    let has_duplicate = siblings
        .iter()
        .any(|other| other.name != column.name && other.name.eq_ignore_ascii_case(&column.name));
    ColumnProfile {
        name: column.name.clone(),
        key: if has_duplicate {
            column.name.clone()
        } else {
            column.name.to_ascii_lowercase()
        },
        types: vec![column.ty.clone()],
        present: 0,
        text: is_text.then(TextLengths::default),
        unshown: None,
        limit,
    }
}

/// Only text is fetched, and any column whose NULLs the footer does not count.
pub fn measure_split(
    split: &Split,
    limits: Option<&Limits>,
    settled: &HashMap<ChunkId, TextLengths>,
    emit: Emit<SplitLengths>,
) -> Result<()> {
    let sources = split.file.columns();
    let blanks: Vec<ColumnProfile> = sources
        .iter()
        .map(|column| blank(column, sources, limits))
        .collect();
    let mut columns = blanks.clone();
    let mut wanted = Vec::new();
    for (index, column) in columns.iter_mut().enumerate().filter(|_| split.rows() > 0) {
        match split
            .statistics(index)
            .nulls
            .filter(|&nulls| column.text.is_none() && nulls <= split.rows())
        {
            Some(nulls) => column.present = split.rows() - nulls,
            None => wanted.push(index),
        }
    }
    let earlier = |index: usize| settled.get(&(split.first.object, split.group, index));
    let texts = || {
        wanted
            .iter()
            .copied()
            .filter(|&index| columns[index].text.is_some())
    };
    let mut measured = split.walk(
        &texts()
            .filter(|&index| earlier(index).is_none())
            .collect::<Vec<usize>>(),
    )?;
    // Text is measured as it is opened, and otherwise under other settings.
    let chunks = measured
        .iter()
        .filter(|_| split.file.is_columnar())
        .map(|(index, lengths)| Chunk::new(split.group, *index, &columns[*index].key, lengths));
    let chunks: Vec<Chunk> = chunks.collect();
    measured.extend(texts().filter_map(|index| Some((index, earlier(index)?.clone()))));
    for (index, lengths) in measured {
        wanted.retain(|other| *other != index);
        columns[index].present = lengths.values();
        columns[index].text = Some(lengths);
    }
    let must_read = !wanted.is_empty() || sources.is_empty();
    let mut rows = if must_read { 0 } else { split.rows() };
    let mut malformed = Cases::default();
    let piece = |rows: u64, malformed: Cases, columns: Vec<ColumnProfile>| SplitLengths {
        object: split.first.object,
        chunks: Vec::new(),
        bytes: split.bytes_of(rows),
        rows: rows - malformed.count,
        remarks: Vec::new(),
        malformed,
        columns,
    };
    if must_read {
        split.read(&wanted, |batch, first| {
            for (&index, array) in wanted.iter().zip(batch.values.columns()) {
                columns[index].present += (array.len() - array.logical_null_count()) as u64;
                if let Some(text) = &mut columns[index].text {
                    text.measure(array, &sources[index].ty, first);
                }
            }
            for record in &batch.malformed {
                malformed.record(
                    first.plus(record.row),
                    &batch.with_line(record.row, &record.reason),
                );
            }
            rows += batch.values.num_rows() as u64;
            if rows >= ROWS_PER_REPORT {
                emit(piece(
                    take(&mut rows),
                    take(&mut malformed),
                    replace(&mut columns, blanks.clone()),
                ))?;
            }
            Ok(())
        })?;
    }
    let remarks = split
        .file
        .notes()
        .iter()
        .filter(|note| split.group == 0 && note.code != Code::MalformedRecords)
        .map(|note| note.message.clone())
        .collect();
    emit(SplitLengths {
        remarks,
        chunks,
        ..piece(rows, malformed, columns)
    })
}
