//! What the operator asked of a load, and the command that asks the same again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::inspect::pin::Pinned;
use crate::context::Context;
use crate::model::error::Result;
use crate::model::error::finding::Waivable;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{BadRecords, Choice};
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::schema::names::TableRef;
use crate::model::source::selection::Selection;
use crate::model::text::flag_with;
use crate::ops::gaps::Search;

pub const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Who reads the rows to measure them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Local,
    Warehouse,
}

impl Choice for Measure {
    const ALL: &'static [Self] = &[Self::Local, Self::Warehouse];

    fn word(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Warehouse => "warehouse",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Local => "read every row here first",
            Self::Warehouse => "read only footers here; Redshift measures",
        }
    }
}

#[derive(Debug, Clone)]
pub struct LoadRequest {
    pub table: TableRef,
    /// Without any, the schema file's source.
    pub sources: Vec<String>,
    pub selection: Selection,
    pub choices: LoadOptions,
    pub measure: Measure,
    /// For a replay, where to look for missing IDs. It takes the place of `sources` and
    /// `selection`.
    pub replay: Option<Search>,
    /// For a restore, the load whose trimmed values to put back. The ledger names the objects.
    pub restore: Option<LoadId>,
    /// Create the table if it does not exist.
    pub create: bool,
    /// Shared by the loads of one table into several environments, so that all take the same
    /// objects.
    pub pins: Option<Arc<OnceCell<Result<Pinned>>>>,
    /// Ignore what the ledger has seen.
    pub reload: bool,
    pub allow: Vec<Waivable>,
    pub lock_timeout: Duration,
    /// A person will look at each step.
    pub stepwise: bool,
    pub dry_run: bool,
}

impl LoadRequest {
    pub fn new(table: TableRef) -> Self {
        Self {
            table,
            sources: Vec::new(),
            selection: Selection::default(),
            choices: LoadOptions::default(),
            measure: Measure::Local,
            replay: None,
            restore: None,
            create: false,
            pins: None,
            reload: false,
            allow: Vec::new(),
            lock_timeout: DEFAULT_LOCK_TIMEOUT,
            stepwise: false,
            dry_run: false,
        }
    }

    pub fn restoring(table: TableRef, load: LoadId) -> Self {
        Self {
            restore: Some(load),
            ..Self::new(table)
        }
    }

    /// Whether it reads its objects whole, as opposed to a replay or a restore.
    pub fn is_plain(&self) -> bool {
        self.replay.is_none() && self.restore.is_none()
    }

    /// Holds no password, since it is shown and kept in the ledger.
    pub fn command(&self, context: &Context, rules: &Rules) -> String {
        let mut words: Vec<String> = self.replay.as_ref().map(Search::flags).unwrap_or_default();
        let mut flag = |name: &str, values: Vec<String>| {
            words.extend(values.into_iter().flat_map(|value| flag_with(name, value)))
        };
        let LoadOptions {
            key,
            overflow,
            bad_records,
            ..
        } = &self.choices;
        flag("--from", self.sources.clone());
        flag(
            "--partition",
            self.selection
                .partitions
                .iter()
                .map(ToString::to_string)
                .collect(),
        );
        flag(
            "--date",
            self.selection
                .days
                .iter()
                .map(ToString::to_string)
                .collect(),
        );
        flag(
            "--exclude",
            self.selection
                .exclusions
                .iter()
                .map(ToString::to_string)
                .collect(),
        );
        flag(
            "--mode",
            self.is_plain()
                .then(|| rules.mode.word().into())
                .into_iter()
                .collect(),
        );
        flag(
            "--key",
            (!key.is_empty())
                .then(|| key.join(","))
                .into_iter()
                .collect(),
        );
        flag(
            "--overflow",
            overflow
                .iter()
                .map(|overflow| overflow.word().into())
                .collect(),
        );
        flag(
            "--bad-records",
            (*bad_records != BadRecords::Fail)
                .then(|| bad_records.word().into())
                .into_iter()
                .collect(),
        );
        let by_warehouse = self.is_plain() && self.measure != Measure::Local;
        flag(
            "--measure",
            by_warehouse
                .then(|| self.measure.word().into())
                .into_iter()
                .collect(),
        );
        flag(
            "--allow",
            self.allow.iter().map(|guard| guard.word().into()).collect(),
        );

        words.extend(self.create.then(|| "--create".into()));
        words.extend(self.reload.then(|| "--reload".into()));
        words.push("--yes".into());
        match &self.restore {
            Some(load) => context.command("restore", load, words),
            None => context.command(
                if self.replay.is_some() {
                    "replay"
                } else {
                    "load"
                },
                rules.table.name(),
                words,
            ),
        }
    }
}
