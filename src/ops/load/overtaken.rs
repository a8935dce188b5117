//! Whether a merge's rejected rows were followed, in its own files, by others of the same key.
//! Those went in, and a retry would put the older values over them.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use futures_util::TryStreamExt;

use crate::context::{Context, Job};
use crate::formats::conform::Cells;
use crate::model::error::{Code, Result};
use crate::model::load::ledger::LoadedObject;
use crate::model::load::rejects::RejectedRows;
use crate::model::load::rules::Rules;
use crate::ops::columns::{Columns, plain_rules};
use crate::ops::tables::Description;
use crate::source::recorded;
use crate::source::scan::scan;

/// How many keys are so overtaken. `None` if the load's `objects` can no longer say.
pub async fn count(
    context: &Context,
    described: &Description,
    rules: &Rules,
    objects: &[LoadedObject],
    rejected: &[RejectedRows],
    job: &Job,
) -> Result<Option<u64>> {
    let rejected: HashMap<&str, &RejectedRows> = rejected
        .iter()
        .map(|file| (file.uri.as_str(), file))
        .collect();
    let first = rejected.keys().min().copied().unwrap_or_default();
    let mut objects = objects.to_vec();
    objects.retain(|object| object.uri.as_str() >= first);
    let files = recorded::snapshot(context, &objects, job).await?.files;
    if files.len() < objects.len() {
        return Ok(None);
    }
    let lists: Vec<Option<&&RejectedRows>> = files
        .iter()
        .map(|file| rejected.get(file.object.location.as_str()))
        .collect();

    job.doing("Looking for later rows of the same keys");
    let plain = plain_rules(described)?;
    let key = rules.key.clone();
    let hasher = RandomState::new();
    let opener = context.opener(described.spec.as_ref());
    let files = files.into_iter().enumerate().collect();
    let mut batches = scan(&opener, files, job, move |split, emit| {
        Columns::of(split, &plain, &key, None)?.read(|rows| {
            let cells = rows.all_cells(&key);
            // The table's key may ignore case.
            let folded = |row| {
                let values = Cells::stream(&cells, row).0.into_iter();
                Vec::from_iter(values.map(|value| value.map(|text| text.to_lowercase())))
            };
            let hashed = |row| (rows.position(row), hasher.hash_one(folded(row)));
            emit((0..rows.count()).map(hashed).collect::<Vec<_>>())
        })
    });
    let mut waiting = HashSet::new();
    let mut overtaken = 0;
    loop {
        let rows = match batches.try_next().await {
            Ok(Some(rows)) => rows,
            Ok(None) => return Ok(Some(overtaken)),
            Err(failure) if failure.code == Code::FileLacksColumn => return Ok(None),
            Err(failure) => return Err(failure),
        };
        for (position, key) in rows {
            if lists[position.object].is_some_and(|list| list.rows.contains(position.row)) {
                waiting.insert(key);
            } else {
                overtaken += u64::from(waiting.remove(&key));
            }
        }
    }
}
