//! Guards on the state of things: the ledger, the table's attachments, and what has moved since
//! Inspect.

use crate::model::error::{Code, Finding, Setting, Waivable};
use crate::model::load::ledger::{FileState, LoadHistory};
use crate::model::load::mapping::folder_values;
use crate::model::load::mode::LoadKind;
use crate::model::load::mode::Mode;
use crate::model::load::plan::LogicalPlan;
use crate::model::load::plan::Touches;
use crate::model::load::rules::Rules;
use crate::model::source::location::{Location, some_files};
use crate::model::source::snapshot::SourceFile;
use crate::model::text::{plural, some_of};

pub const KEY_ADVICE: &str = "With a key, only absent rows go in.";

pub fn stale_plan(what_changed: String) -> Finding {
    Finding::refusal(
        Code::StalePlan,
        format!("{what_changed} after Inspect"),
        "Start the load again, so that it inspects what is there now.",
    )
}

pub fn object_changed(location: &Location) -> Finding {
    stale_plan(format!("{location} was replaced or deleted"))
}

pub fn side_effects(plan: &LogicalPlan, touches: Touches) -> Option<Finding> {
    let side_effects: Vec<&str> = plan
        .side_effects(touches)
        .map(|side_effect| side_effect.description.as_str())
        .collect();
    (!side_effects.is_empty()).then(|| {
        Finding::refusal(
            Waivable::SideEffects,
            format!(
                "writing to {} would do more than the plan shows: {}",
                plan.rules.table.name(),
                some_of(side_effects)
            ),
            "Read what they do before going on.",
        )
    })
}

/// What an append makes of the ledger: the files still to load, and its objections.
pub fn new_files(
    files: &[SourceFile],
    history: &LoadHistory,
    table_is_empty: bool,
    rules: &Rules,
    reload: bool,
) -> (Vec<SourceFile>, Vec<Finding>) {
    let table = rules.table.name();

    let state = |file: &SourceFile| match history.state(&file.object, table_is_empty) {
        _ if reload => FileState::New,
        // No change of it was skipped for the undone load, and each would now come out of turn.
        FileState::Incomplete if rules.has_unordered_changes() => FileState::Seen,
        state => state,
    };
    let with = |wanted: FileState| -> Vec<&Location> {
        files
            .iter()
            .filter(|file| state(file) == wanted)
            .map(|file| &file.object.location)
            .collect()
    };
    if rules.kind == LoadKind::Baseline {
        let is_unknown = |file: &&SourceFile| {
            matches!(
                state(file),
                FileState::New | FileState::Replayed | FileState::Incomplete
            )
        };
        return (
            files.iter().filter(is_unknown).cloned().collect(),
            Vec::new(),
        );
    }
    let mut findings = Vec::new();
    let emptied = with(FileState::Emptied);
    // Changes may empty a table themselves, and applying them again does no harm.
    if !emptied.is_empty() && rules.changes.is_none() {
        findings.push(Finding::refusal(
            Waivable::LedgerStale,
            format!(
                "{table} has been emptied since the ledger saw {} ({})",
                plural(emptied.len(), "file"),
                some_files(emptied.iter().copied())
            ),
            "Find out who emptied it, and whether they meant to.",
        ));
    }
    let changed = with(FileState::Changed);
    if !changed.is_empty() && rules.key.is_empty() {
        let is_in_a_partition =
            |file: &SourceFile| !folder_values(&rules.table, &file.partition).is_empty();
        let mode = if files.iter().all(is_in_a_partition) {
            Mode::ReplacePartition
        } else {
            Mode::Replace
        };
        findings.push(
            Finding::refusal(
                Waivable::LedgerStale,
                format!(
                    "{} changed after being loaded, and there is no key to tell old rows from new",
                    some_files(changed.iter().copied())
                ),
                KEY_ADVICE,
            )
            .remedy(Setting::Key(Vec::new()))
            .remedy(Setting::Mode(mode)),
        );
    }
    let replayed = with(FileState::Replayed);
    if !replayed.is_empty() && rules.key.is_empty() {
        findings.push(
            Finding::refusal(
                Waivable::LedgerStale,
                format!(
                    "rows of {} have been replayed, and an append without a key would double them",
                    some_of(&replayed)
                ),
                "With the ID column as its key, only absent rows go in.",
            )
            .remedy(Setting::Key(Vec::new())),
        );
    }
    let incomplete = with(FileState::Incomplete);
    if !incomplete.is_empty() && rules.key.is_empty() {
        let message = format!(
            "since an undo, the table may lack rows of {}, and an append without a key would \
             double the others",
            some_files(incomplete)
        );
        let hint = "A repair inserts what it lacks. If that is nothing, record a baseline.";
        let refusal = Finding::refusal(Waivable::LedgerStale, message, hint);
        findings.push(refusal.remedy(Setting::Key(Vec::new())));
    }
    if rules.key.is_empty() && history.loads == 0 && !table_is_empty && !files.is_empty() {
        let key = rules.table.primary_key().unwrap_or_default().to_vec();
        findings.push(Finding::refusal(
            Waivable::ForeignRows,
            format!(
                "{table} holds rows that dunnage did not load, so an append without a key could \
                 double them"
            ),
            "With a key, only absent rows go in. Or record the files that it has with a \
             baseline.").remedy(Setting::Key(key)));
    }
    (
        files
            .iter()
            .filter(|file| state(file) != FileState::Seen)
            .cloned()
            .collect(),
        findings,
    )
}
