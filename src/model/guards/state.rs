//! Guards on the state of things: the ledger, the table's attachments, and what has moved since
//! Inspect.

use crate::model::error::finding::{Finding, Waivable};
use crate::model::load::ledger::{FileState, LoadHistory};
use crate::model::load::plan::LogicalPlan;
use crate::model::load::rules::Rules;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::text::{plural, some_of};

pub fn stale_plan(what_changed: String) -> Finding {
    Finding::refusal(
        "stale-plan",
        format!("{what_changed} after Inspect"),
        "Start the load again, so that it inspects what is there now.",
    )
}

pub fn object_changed(location: &Location) -> Finding {
    stale_plan(format!("{location} was replaced or deleted"))
}

pub fn side_effects(blueprint: &LogicalPlan) -> Option<Finding> {
    let hazards: Vec<&str> = blueprint
        .hazards()
        .map(|hazard| hazard.description.as_str())
        .collect();
    (!hazards.is_empty()).then(|| {
        Finding::refusal(
            Waivable::SideEffects,
            format!(
                "writing to {} would do more than the plan shows: {}",
                blueprint.rules.table.name(),
                some_of(hazards)
            ),
            "Read what they do before going on.",
        )
    })
}

/// What an append makes of the ledger: the objects still to load, and its objections.
pub fn unseen(
    objects: &[Object],
    memory: &LoadHistory,
    table_is_empty: bool,
    rules: &Rules,
    reload: bool,
) -> (Vec<Object>, Vec<Finding>) {
    let table = rules.table.name();
    let standing = |object: &Object| {
        if reload {
            FileState::New
        } else {
            memory.standing(object, table_is_empty)
        }
    };
    let with = |wanted: FileState| -> Vec<&str> {
        objects
            .iter()
            .filter(|object| standing(object) == wanted)
            .map(|object| object.location.name())
            .collect()
    };
    let mut findings = Vec::new();
    let emptied = with(FileState::Emptied);
    if !emptied.is_empty() {
        findings.push(Finding::refusal(
            Waivable::LedgerStale,
            format!(
                "{table} has been emptied since the ledger saw {} ({})",
                plural(emptied.len(), "file"),
                some_of(&emptied)
            ),
            "Find out who emptied it, and whether they meant to.",
        ));
    }
    let changed = with(FileState::Changed);
    if !changed.is_empty() && rules.key.is_empty() {
        findings.push(Finding::refusal(
            Waivable::LedgerStale,
            format!(
                "{} changed after being loaded, and there is no key to tell old rows from new",
                some_of(&changed)
            ),
            "Give a key with --key, so that only absent rows go in, or replace the partition.",
        ));
    }
    let replayed = with(FileState::Replayed);
    if !replayed.is_empty() && rules.key.is_empty() {
        findings.push(Finding::refusal(
            Waivable::LedgerStale,
            format!(
                "rows of {} have been replayed, and an append without a key would double them",
                some_of(&replayed)
            ),
            "Give the ID column as the key, with --key or `key:` in the schema file, so that \
             only absent rows go in.",
        ));
    }
    if rules.key.is_empty() && memory.loads == 0 && !table_is_empty && !objects.is_empty() {
        let key = rules
            .table
            .primary_key()
            .map_or("A,B".into(), |key| key.join(","));
        findings.push(Finding::refusal(
            Waivable::ForeignRows,
            format!(
                "{table} holds rows that dunnage did not load, so an append without a key could \
                 double them"
            ),
            format!("Give a key with --key {key}, so that only absent rows go in."),
        ));
    }
    (
        objects
            .iter()
            .filter(|object| standing(object) != FileState::Seen)
            .cloned()
            .collect(),
        findings,
    )
}
