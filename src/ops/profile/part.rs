//! Measuring one row group, or one text file.

use std::collections::HashMap;
use std::mem::{replace, take};

use super::recall::{Chunk, ChunkId};
use super::{ColumnProfile, Limits, TextLengths};
use crate::model::error::{Code, Result};
use crate::model::load::row_stats::Cases;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::types::ColumnType;
use crate::source::scan::{Emit, ROWS_PER_REPORT, Split};

pub struct Piece {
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
    let has_twin = siblings
        .iter()
        .any(|other| other.name != column.name && other.name.eq_ignore_ascii_case(&column.name));
    ColumnProfile {
        name: column.name.clone(),
        key: if has_twin {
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
pub fn measure_part(
    part: &Split,
    limits: Option<&Limits>,
    settled: &HashMap<ChunkId, TextLengths>,
    emit: Emit<Piece>,
) -> Result<()> {
    let sources = part.file.columns();
    let blanks: Vec<ColumnProfile> = sources
        .iter()
        .map(|column| blank(column, sources, limits))
        .collect();
    let mut columns = blanks.clone();
    let mut wanted = Vec::new();
    for (index, column) in columns.iter_mut().enumerate().filter(|_| part.rows() > 0) {
        match part
            .statistics(index)
            .nulls
            .filter(|&nulls| column.text.is_none() && nulls <= part.rows())
        {
            Some(nulls) => column.present = part.rows() - nulls,
            None => wanted.push(index),
        }
    }
    let earlier = |index: usize| settled.get(&(part.first.object, part.group, index));
    let texts = || {
        wanted
            .iter()
            .copied()
            .filter(|&index| columns[index].text.is_some())
    };
    let mut measured = part.walk(
        &texts()
            .filter(|&index| earlier(index).is_none())
            .collect::<Vec<usize>>(),
    )?;
    let chunks = measured
        .iter()
        .map(|(index, lengths)| Chunk::new(part.group, *index, &columns[*index].key, lengths));
    let chunks: Vec<Chunk> = chunks.collect();
    measured.extend(texts().filter_map(|index| Some((index, earlier(index)?.clone()))));
    for (index, lengths) in measured {
        wanted.retain(|other| *other != index);
        columns[index].present = lengths.values();
        columns[index].text = Some(lengths);
    }
    let must_read = !wanted.is_empty() || sources.is_empty();
    let mut rows = if must_read { 0 } else { part.rows() };
    let mut malformed = Cases::default();
    let piece = |rows: u64, malformed: Cases, columns: Vec<ColumnProfile>| Piece {
        object: part.first.object,
        chunks: Vec::new(),
        bytes: part.bytes_of(rows),
        rows: rows - malformed.count,
        remarks: Vec::new(),
        malformed,
        columns,
    };
    if must_read {
        part.read(&wanted, |batch, first| {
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
    let remarks = part
        .file
        .notes()
        .iter()
        .filter(|note| note.code != Code::MalformedRecords)
        .map(|note| note.message.clone())
        .collect();
    emit(Piece {
        remarks,
        chunks,
        ..piece(rows, malformed, columns)
    })
}
