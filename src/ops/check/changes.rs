//! Which checks have broken or recovered since Slack was last told.
//!
//! This is remembered in the user's data folder, since `check` needs no right to write to the
//! warehouse. Where it is lost, everything that is broken is told again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Check, Checks};
use crate::context::Context;
use crate::model::schema::names::TableRef;
use crate::source::metadata_cache::hash;

/// A table and the name of a check. Without a table, it is about the run as a whole.
pub type CheckName = (String, String);

/// The checks that Slack knows to be broken.
pub struct KnownBroken {
    path: PathBuf,
    names: BTreeSet<CheckName>,
}

fn name_of(check: &Check) -> CheckName {
    (check.table.clone(), check.name.to_owned())
}

/// What stands for a run that could check nothing.
fn whole_run() -> CheckName {
    (String::new(), "check".into())
}

impl KnownBroken {
    pub fn read(context: &Context) -> Self {
        let name = format!(
            "{:016x}",
            hash((context.warehouse_label(), &context.settings.root))
        );
        let path = context.settings.data_dir.join("alerts").join(name);
        let stored = std::fs::read(&path).unwrap_or_default();
        Self {
            names: serde_json::from_slice(&stored).unwrap_or_default(),
            path,
        }
    }

    /// If this fails, the same is told again.
    pub fn save(&self) {
        _ = self.path.parent().map(std::fs::create_dir_all);
        _ = std::fs::write(&self.path, serde_json::json!(self.names).to_string());
    }

    /// Notes that the whole run has failed, and returns whether that is news.
    pub fn note_failure(&mut self) -> bool {
        self.names.insert(whole_run())
    }

    /// Takes in a run's result, and returns what has broken and what has recovered. A check that
    /// was not made, or could not look at everything, has not recovered.
    pub fn note<'a>(
        &mut self,
        checks: &'a Checks,
        is_every_table: bool,
    ) -> (Vec<&'a Check>, Vec<CheckName>) {
        let all = || checks.checks.iter();
        let has_recovered =
            |name: &CheckName| match (all().find(|check| name_of(check) == *name), name.1.as_str())
            {
                (Some(check), _) => !check.is_broken() && !check.is_unproved,
                // These three are listed only when they fail.
                (None, "check") => true,
                (None, "schema-file") => is_every_table,
                (None, "table") => {
                    let named: Option<TableRef> = name.0.parse().ok();
                    is_every_table
                        || named
                            .is_some_and(|named| all().any(|check| named.is_named_by(&check.table)))
                }
                (None, _) => false,
            };
        let recovered: Vec<CheckName> = self
            .names
            .extract_if(.., |name| has_recovered(name))
            .collect();
        let broken = all().filter(|check| check.is_broken() && self.names.insert(name_of(check)));
        (broken.collect(), recovered)
    }
}
