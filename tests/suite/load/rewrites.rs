//! Reruns and compactions, which put loaded rows under new names, and feeds whose files merely go
//! away.

use std::ops::RangeInclusive;

use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};

const COLUMNS: &str = "id bigint, note varchar(5), d integer";

on_every_warehouse! {
    a_rerun_is_not_appended_even_with_other_values(COLUMNS)
    a_compaction_is_not_appended_wherever_it_writes(COLUMNS)
    files_that_expire_or_are_moved_away_stop_nothing(COLUMNS)
    a_copy_of_a_loaded_file_is_not_appended(COLUMNS)
}

fn file(ids: RangeInclusive<i64>, note: &str) -> Vec<u8> {
    notes(&ids.map(|id| (id, note)).collect::<Vec<_>>())
}

#[track_caller]
fn assert_each_id_once(site: &Site, rows: usize) {
    assert_eq!(
        site.sql("SELECT count(*), count(DISTINCT id) FROM $t"),
        [format!("{rows}|{rows}")]
    );
}

fn a_rerun_is_not_appended_even_with_other_values(site: &Site) {
    site.put("in/d=1/part-0-aaaa", file(1..=5, "first"));
    site.load("--from @in").commits([5, 0, 0]);
    site.delete("in/d=1/part-0-aaaa");
    site.put("in/d=1/part-0-bbbb", file(1..=6, "again"));

    site.load("--from @in")
        .is_refused("rewritten-files")
        .says("replace-partition");
    assert_each_id_once(site, 5);
    site.load("--from @in --mode replace-partition")
        .commits([6, 0, 0]);
    site.put("in/d=1/part-1-cccc", file(7..=8, "more"));
    site.load("--from @in").commits([2, 0, 0]);
    assert_each_id_once(site, 8);
}

fn a_compaction_is_not_appended_wherever_it_writes(site: &Site) {
    site.put("raw/a", file(1..=3, "x"));
    site.put("raw/b", file(4..=6, "x"));
    site.load("--from @raw").commits([6, 0, 0]);
    site.delete("raw/a");
    site.delete("raw/b");
    site.put("compacted/all", file(1..=40, "x"));

    site.load("--from @compacted")
        .is_refused("rewritten-files")
        .says("already has 6 of the 40 rows");
    site.load("--from @compacted --key id").commits([34, 0, 6]);
    assert_each_id_once(site, 40);
}

fn files_that_expire_or_are_moved_away_stop_nothing(site: &Site) {
    for night in 0..3 {
        site.put(
            &format!("inbox/{night}"),
            file(night * 10..=night * 10 + 9, "same"),
        );
        site.load("--from @inbox").commits([10, 0, 0]);
        site.delete(&format!("inbox/{night}"));
    }
    assert_each_id_once(site, 30);
}

fn a_copy_of_a_loaded_file_is_not_appended(site: &Site) {
    site.put("in/a", file(1..=20, "x"));
    site.load("--from @in").commits([20, 0, 0]);
    site.put("in/a-again", file(1..=20, "x"));
    site.load("--from @in")
        .is_refused("rewritten-files")
        .says("a-again");
    site.load("--from @in --allow rewritten-files")
        .commits([20, 0, 0]);
}
