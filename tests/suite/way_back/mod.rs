//! Diff, repair, undo and retry.

mod console;
mod diff;
mod repair;
mod retry;
mod undo;
mod undo_after_changes;

use crate::support::Run;
use crate::support::site::Site;

fn diff(site: &Site, flags: &str) -> Run {
    site.run(&format!("diff $t --json {flags}"))
}

fn repair(site: &Site, flags: &str) -> Run {
    site.run(&format!("repair $t --yes --json {flags}"))
}

fn undo(site: &Site, flags: &str) -> Run {
    site.run(&format!("undo --yes --json {flags}"))
}

/// Loads so that it can be undone, and returns the load's id.
#[track_caller]
fn keeping(site: &Site, flags: &str) -> String {
    site.load(&format!("--keep-undo 7d {flags}")).load_id()
}

fn describe(site: &Site, settings: &str) {
    site.world.write(
        "schemas/t.yaml",
        site.spelled(&format!("table: $t\nsource: @in/\n{settings}")),
    );
}

/// Rows the same, missing, changed and extra. The exit code has to say whether they differ.
#[track_caller]
fn counts(run: &Run) -> [u64; 4] {
    let report = run.json();
    let keys = ["rows_same", "rows_missing", "rows_changed", "rows_extra"];
    let counts = keys.map(|key| report[key].as_u64().unwrap_or_else(|| panic!("{run:?}")));
    run.exits(i32::from(counts[1..] != [0; 3]));
    counts
}
