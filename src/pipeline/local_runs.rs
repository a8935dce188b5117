//! The runs of this machine that the ledger does not have yet: those under way, those whose process
//! was killed, and those that could not reach the warehouse.
//!
//! A run writes down beforehand how it would stand if its process died. Recording must never fail a
//! load, so no failure to write here is an error.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::load::load_id::LoadId;
use crate::model::load::run::Run;

/// Where nothing can ever be recorded, the oldest runs make room.
const MAX_KEPT: usize = 1_000;

/// One file's contents.
#[derive(Serialize, Deserialize)]
struct Stored {
    warehouse: Option<String>,
    ledger_schema: String,
    run: Run,
}

/// One run's file. It is locked for as long as this value lives, which tells other processes that
/// the run is under way or is being sent.
pub struct LocalRun {
    path: PathBuf,
    file: File,
}

fn folder(context: &Context) -> PathBuf {
    context.settings.data_dir.join("runs")
}

/// Oldest first, since a file is named for the load's id.
fn paths(context: &Context) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder(context))
        .into_iter()
        .flatten()
        .flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `None` if it is another ledger's.
fn read(context: &Context, path: &Path) -> Option<Run> {
    let stored: Stored = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let is_ours = stored.warehouse == context.warehouse_label()
        && stored.ledger_schema == context.settings.ledger_schema;
    is_ours.then_some(stored.run)
}

impl LocalRun {
    pub fn create(context: &Context, id: &LoadId) -> Option<Self> {
        fs::create_dir_all(folder(context)).ok()?;
        for oldest in paths(context).iter().rev().skip(MAX_KEPT) {
            _ = fs::remove_file(oldest);
        }
        let path = folder(context).join(id.to_string());
        let file = File::create(&path).ok()?;
        file.try_lock().ok()?;
        Some(Self { path, file })
    }

    /// This ledger's runs that no process holds, oldest first. Each is locked as it is reached.
    pub fn claim_each(context: &Context) -> impl Iterator<Item = (Self, Run)> {
        paths(context).into_iter().filter_map(|path| {
            let file = File::options().write(true).open(&path).ok()?;
            file.try_lock().ok()?;
            let run = read(context, &path)?;
            Some((Self { path, file }, run))
        })
    }

    pub fn write(&self, context: &Context, run: &Run) {
        let stored = Stored {
            warehouse: context.warehouse_label(),
            ledger_schema: context.settings.ledger_schema.clone(),
            run: run.clone(),
        };
        let text = serde_json::json!(stored).to_string();
        _ = self.file.write_all_at(text.as_bytes(), 0);
        _ = self.file.set_len(text.len() as u64);
    }

    pub fn remove(self) {
        _ = fs::remove_file(&self.path);
    }
}

/// This ledger's runs that have ended, oldest first.
pub fn list(context: &Context) -> Vec<Run> {
    LocalRun::claim_each(context).map(|(_, run)| run).collect()
}
