//! Whether rejected rows can go in now, after the rows that were to follow them: those later in
//! the same load, and those of later loads.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use futures_util::TryStreamExt;

use crate::context::{Context, Job};
use crate::formats::conform::Cells;
use crate::model::error::{Code, Finding, Result, Waivable};
use crate::model::load::ledger::{LoadRecord, LoadedObject};
use crate::model::load::mode::LoadKind;
use crate::model::load::rejects::RejectedRows;
use crate::model::load::rules::Rules;
use crate::model::text::plural;
use crate::ops::columns::{Columns, plain_rules};
use crate::ops::tables::Description;
use crate::source::recorded;
use crate::source::scan::scan;
use crate::warehouse::Purpose;

/// The place of one load among its table's.
pub struct Turn<'a> {
    load: &'a LoadRecord,
    /// The standing loads whose rows are newer. A retry's are as old as those of its own load.
    newer: Vec<&'a LoadRecord>,
    rules: &'a Rules,
}

impl<'a> Turn<'a> {
    /// `later` is newest first.
    pub fn of(load: &'a LoadRecord, later: &'a [LoadRecord], rules: &'a Rules) -> Self {
        let mut newer: Vec<&LoadRecord> = Vec::new();
        for load in later.iter().rev() {
            let is_newer = |id: &String| newer.iter().any(|newer| newer.load_id == *id);
            if load.mode != LoadKind::Undo.word() && load.follows.as_ref().is_none_or(is_newer) {
                newer.push(load);
            }
        }
        newer.retain(|load| load.undone_by.is_none());
        Self { load, newer, rules }
    }

    /// Whether the rows themselves say which of two is the newer.
    fn has_order(&self) -> bool {
        self.rules.latest_by.is_some() || self.rules.has_ordered_changes()
    }

    fn advice(&self) -> String {
        let command = &self.load.command;
        let skips_files = self.rules.changes.is_some() && !command.contains(" --reload");
        let flag = if skips_files { " --reload" } else { "" };
        let rest = if self.newer.is_empty() {
            ""
        } else {
            ", and then the later ones"
        };
        format!("To take all the rows in turn, run that load again{rest}: `{command}{flag}`.")
    }

    /// For a merge, what to do if Publish finds stored rows that may have come later.
    pub fn may_overwrite(&self) -> Option<String> {
        let has_written = self.newer.iter().any(|load| load.rows.loaded > 0);
        (self.has_order() || has_written).then(|| self.advice())
    }

    /// Without a key, nothing shows which rows a repair has found in the table, or put there.
    pub fn after_repair(&self, context: &Context) -> Option<Finding> {
        let mut loads = self.newer.iter().copied().chain([self.load]);
        let repair = loads.find(|load| load.mode == LoadKind::Repair.word())?;
        let table = self.rules.table.name();
        self.rules.key.is_empty().then(|| {
            let message = format!(
                "{table} has no key, and may have these rows already, as load {} was a repair",
                repair.load_id
            );
            let hint = "Run the repair again, which inserts only those that are missing.";
            Finding::refusal(Code::StalePlan, message, hint).remedy(context.ask_diff(table))
        })
    }

    /// For a merge in which the last row to arrive wins, what the table cannot show: a later row
    /// of the same load, or a later delete.
    pub async fn overtaken(
        &self,
        context: &Context,
        described: &Description,
        rejected: &[RejectedRows],
        job: &Job,
    ) -> Result<Option<Finding>> {
        if self.has_order() {
            return Ok(None);
        }
        let session = context.connect(Purpose::Read, job).await?;
        let objects = context
            .ledger(&session)
            .objects_of(&[&self.load.load_id])
            .await?;
        drop(session);
        let objects = objects.into_iter().map(|(_, object)| object).collect();
        let message = match overtaken_keys(context, described, self.rules, objects, rejected, job)
            .await?
        {
            Some(0) if self.rules.changes.is_none() || self.newer.is_empty() => return Ok(None),
            Some(0) => "later loads may have changed or deleted these keys".into(),
            Some(keys) => format!(
                "{} of the rejected rows came again later in the same load",
                plural(keys, "key")
            ),
            None => "the load's later files, which may have newer rows, cannot be read".into(),
        };
        Ok(Some(Finding::refusal(
            Waivable::LaterLoads,
            message,
            self.advice(),
        )))
    }
}

/// How many keys of `rejected` rows a later row among a load's `objects` has too. `None` if those
/// can no longer say.
async fn overtaken_keys(
    context: &Context,
    described: &Description,
    rules: &Rules,
    mut objects: Vec<LoadedObject>,
    rejected: &[RejectedRows],
    job: &Job,
) -> Result<Option<u64>> {
    let rejected: HashMap<&str, &RejectedRows> = rejected
        .iter()
        .map(|file| (file.uri.as_str(), file))
        .collect();
    let first = rejected.keys().min().copied().unwrap_or_default();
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
