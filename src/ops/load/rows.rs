//! The two passes over a load's rows: Inspect's rehearsal, and the stream to the server. Both go
//! through `conform`, so what was rehearsed is what is sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use serde_json::json;

use super::inspect::Plan;
use crate::formats::conform::{Policy, SetAside, conform};
use crate::formats::value::Value;
use crate::model::error::{Error, Result};
use crate::model::mapping::{Mapping, Mismatch};
use crate::model::object::{Object, Place};
use crate::model::plan::Route;
use crate::model::rules::Rules;
use crate::model::tally::Tally;
use crate::model::types::ColumnType;
use crate::ops::scan::{Emit, Part, ROWS_PER_REPORT, scan};
use crate::ops::{Context, Event, Job, Progress};
use crate::warehouse::copy;

/// What reading every row of every object found.
#[derive(Default)]
pub struct Rehearsal {
    pub tally: Tally,
    /// The distinct sets of columns that the objects supply.
    pub groups: Vec<Vec<usize>>,
    /// For each object, in order.
    pub facts: Vec<ObjectFacts>,
    /// With the objects that show each.
    pub mismatches: BTreeMap<Mismatch, Vec<usize>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ObjectFacts {
    pub group: usize,
    pub surviving: u64,
}

enum Piece {
    Opened(Mapping),
    Rows { tally: Tally, bytes: u64 },
}

fn mapping_of(part: &Part, rules: &Rules) -> Mapping {
    Mapping::new(rules, &part.file.columns, &part.file.object.location)
}

pub async fn rehearse(context: &Context, rules: &Rules, objects: &[Object], job: &Job) -> Result<Rehearsal> {
    let mut rehearsal = Rehearsal::default();
    let mut progress =
        Progress { activity: "Inspecting", done: 0, total: objects.iter().map(|object| object.size).sum(), rows: 0 };
    let rules = Arc::new(rules.clone());
    let mut pieces = scan(&context.lake, objects.iter().cloned().enumerate().collect(), job, move |part, emit| {
        rehearse_part(part, &rules, emit)
    });
    while let Some(piece) = pieces.try_next().await? {
        match piece {
            Piece::Opened(mapping) => {
                let (targets, groups) = (mapping.targets(), &mut rehearsal.groups);
                let group = groups.iter().position(|known| *known == targets).unwrap_or_else(|| {
                    groups.push(targets);
                    groups.len() - 1
                });
                for mismatch in mapping.mismatches {
                    rehearsal.mismatches.entry(mismatch).or_default().push(rehearsal.facts.len());
                }
                rehearsal.facts.push(ObjectFacts { group, surviving: 0 });
            }
            Piece::Rows { tally, bytes } => {
                (progress.done, progress.rows) = (progress.done + bytes, progress.rows + tally.read);
                job.tell(Event::Progress(progress.clone()));
                rehearsal.facts.last_mut().into_iter().for_each(|facts| facts.surviving += tally.surviving());
                rehearsal.tally.merge(tally);
            }
        }
    }
    Ok(rehearsal)
}

fn rehearse_part(part: &Part, rules: &Rules, emit: Emit<Piece>) -> Result<()> {
    let mapping = mapping_of(part, rules);
    if part.group == 0 {
        emit(Piece::Opened(mapping.clone()))?;
    }
    if mapping.mismatches.contains(&Mismatch::NothingMatches) {
        return Ok(());
    }
    let report = |tally: Tally| emit(Piece::Rows { bytes: part.bytes_of(tally.read), tally });
    let mut tally = Tally::default();
    part.read(&mapping.file_columns(), |batch, first| {
        tally.merge(conform(batch, first, &mapping, Policy { rules, cut: false })?.tally);
        if tally.read >= ROWS_PER_REPORT { report(std::mem::take(&mut tally)) } else { Ok(()) }
    })?;
    report(tally)
}

/// Some rows, ready for COPY.
pub struct Chunk {
    pub data: Bytes,
    pub rows: u64,
    pub rejected: u64,
    /// Lines for the rejects file.
    pub rejects: String,
}

pub fn stream(context: &Context, plan: &Plan, group: usize, job: &Job) -> BoxStream<'static, Result<Chunk>> {
    let objects =
        plan.objects.iter().cloned().enumerate().filter(|(index, _)| plan.facts[*index].group == group).collect();
    let (rules, route) = (Arc::new(plan.blueprint.rules.clone()), plan.blueprint.route());
    scan(&context.lake, objects, job, move |part, emit| {
        let mapping = mapping_of(part, &rules);
        let types: Vec<&ColumnType> = mapping.inputs.keys().map(|&index| &rules.column(index).ty).collect();
        part.read(&mapping.file_columns(), |batch, first| {
            let conformed = conform(batch, first, &mapping, Policy { rules: &rules, cut: route == Route::Direct })?;
            // Such a value is NULL by now. Inspect saw none, so this cannot happen, and must not pass.
            if conformed.tally.columns.values().any(|column| column.bad.count + column.untrimmable.count > 0) {
                return Err(Error::internal(format!(
                    "{} reads differently than it did in Inspect",
                    part.file.object.location
                )));
            }
            emit(Chunk {
                data: copy::encode(
                    &conformed.columns,
                    &types,
                    &conformed.places,
                    (route == Route::Staged).then_some(group),
                ),
                rows: conformed.tally.surviving(),
                rejected: conformed.tally.rejected,
                rejects: conformed
                    .set_aside
                    .iter()
                    .map(|aside| reject_line(aside, part, &mapping, &rules, batch, first))
                    .collect(),
            })
        })
    })
}

fn reject_line(
    aside: &SetAside,
    part: &Part,
    mapping: &Mapping,
    rules: &Rules,
    batch: &RecordBatch,
    first: Place,
) -> String {
    let row = (aside.place.row - first.row) as usize;
    let original = mapping.file_columns().into_iter().zip(batch.columns()).map(|(index, array)| {
        let column = &part.file.columns[index];
        (column.name.clone(), json!(Value::read(array, &column.ty, row).to_text()))
    });
    let line = json!({
        "object": part.file.object.location,
        "row": aside.place.row,
        "action": if aside.row_rejected { "rejected" } else { "nulled" },
        "column": rules.column(aside.column).name,
        "reason": aside.reason,
        "original": original.collect::<serde_json::Map<String, serde_json::Value>>(),
    });
    format!("{line}\n")
}
