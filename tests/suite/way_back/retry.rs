//! `retry` and `--max-rejects`, on every warehouse.

use super::{describe, repair, undo};
use crate::support::Run;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    only_the_rejected_rows_go_in_once_and_from_any_machine("id bigint, note varchar(5), n integer")
    it_needs_the_files_as_they_were("id bigint, note varchar(5), n integer")
    what_a_later_load_has_done_is_not_done_again("id bigint, note varchar(5), n integer")
    a_merge_does_not_write_over_later_rows("id bigint PRIMARY KEY, note varchar(5), n integer")
    no_row_gets_older_values_than_it_has("id bigint PRIMARY KEY, note varchar(5), n integer")
    changes_without_an_order_stay_in_turn("id bigint PRIMARY KEY, note varchar(5), n integer")
    a_tie_is_not_settled_by_a_retry("id bigint PRIMARY KEY, note varchar(5), n integer")
    a_key_is_kept_once_in_each_replaced_partition("id bigint, note varchar(5), d integer")
    a_repair_without_a_key_is_run_again("id bigint, note varchar(5), n integer")
    open_rejects_remain_until_they_are_dealt_with("id bigint, note varchar(5), n integer")
    too_many_rejects_refuse_the_load("id bigint, note varchar(5), n integer")
}

const ROWS: &str = "id,note,n\n1,fits,1\n2,too long,2\n3,fits,9999999999\n2,too long,2\n";
const REJECTING: &str = "--from @in --overflow reject --bad-records reject";

fn retry(site: &Site, flags: &str) -> Run {
    site.run(&format!("retry --yes --json {flags}"))
}

fn widen(site: &Site) {
    site.sql("ALTER TABLE $t ALTER COLUMN note TYPE varchar(50)");
}

fn only_the_rejected_rows_go_in_once_and_from_any_machine(site: &Site) {
    site.put("in/a.csv", ROWS);
    site.put("in/b.csv", "id,note,n\n4,fits,4\n");
    let load = site.load(REJECTING);
    let id = load.commits([2, 3, 0]).load_id();
    std::fs::remove_file(load.json()["rejects_file"].as_str().unwrap()).unwrap();
    site.delete("in/b.csv");
    retry(site, &id).is_refused("bad-record");

    widen(site);
    retry(site, &id).commits([2, 1, 0]);
    site.sql("ALTER TABLE $t DROP COLUMN n; ALTER TABLE $t ADD COLUMN n bigint");
    let last = retry(site, &format!("{id} --keep-undo 1d"))
        .commits([1, 0, 0])
        .load_id();
    let all = site.table();
    assert_eq!(
        site.sql("SELECT id FROM $t ORDER BY 1"),
        ["1", "2", "2", "3", "4"]
    );
    retry(site, &id).does_nothing();
    site.load("--from @in").does_nothing();

    undo(site, &last).exits(0);
    retry(site, &id).commits([1, 0, 0]);
    assert_eq!(site.table(), all);
}

fn it_needs_the_files_as_they_were(site: &Site) {
    site.put("in/a.csv", ROWS.replace("1,fits", "1,\"a\nb\""));
    let id = site.load(REJECTING).load_id();
    widen(site);
    describe(site, "quote: ''\n");
    retry(site, &id).is_refused("stale-plan");
    describe(site, "");
    site.put("in/a.csv", ROWS.replace("2,too", "7,too"));
    retry(site, &id).fails(3, "stale-plan").says("dunnage diff");
    assert_eq!(site.table().len(), 1);
}

fn what_a_later_load_has_done_is_not_done_again(site: &Site) {
    site.put("in/a.csv", "id,note,n\n1,a,1\n2,too long,2\n3,c,3\n");
    let id = site.load(REJECTING).load_id();
    widen(site);
    let replay = site
        .run("replay $t --from @in --keep-undo 1d --yes --json")
        .load_id();
    let skipping = retry(site, &format!("{id} --keep-undo 1d"))
        .commits([0, 0, 1])
        .load_id();
    undo(site, &skipping).exits(0);
    undo(site, &replay).exits(0);
    super::repair(site, "--from @in").commits([1, 0, 2]);
    retry(site, &id).does_nothing();
    assert_eq!(site.table().len(), 3);
}

fn a_merge_does_not_write_over_later_rows(site: &Site) {
    site.put("in/a.csv", "id,note,n\n1,too long,1\n2,too long,1\n");
    site.put("next/a.csv", "id,note,n\n1,later,2\n");
    site.sql("INSERT INTO $t VALUES (2, 'old', 0)");
    let id = site
        .load(&format!("{REJECTING} --mode merge"))
        .commits([0, 2, 0])
        .load_id();
    site.load("--from @next --mode merge").exits(0);
    widen(site);
    retry(site, &id).is_refused("later-loads");
    describe(site, "latest_by: n\n");
    retry(site, &id).commits([1, 0, 1]);
    assert_eq!(site.table(), ["1|later|2", "2|too long|1"]);
}

fn no_row_gets_older_values_than_it_has(site: &Site) {
    let merge = |folder: &str| {
        site.load(&format!("--from @{folder} --mode merge --overflow reject"))
            .load_id()
    };
    site.put("in/a.csv", "id,note,n\n1,too long,1\n");
    site.put("in/b.csv", "id,note,n\n1,new,2\n");
    site.put("older/a.csv", "id,note,n\n2,too long,1\n");
    site.put("newer/a.csv", "id,note,n\n2,too long,2\n");
    let [overtaken, older, newer] = ["in", "older", "newer"].map(merge);
    widen(site);
    retry(site, &overtaken)
        .is_refused("later-loads")
        .says("came again later in the same load");
    retry(site, &newer).commits([1, 0, 0]);
    retry(site, &older).is_refused("later-loads");
    assert_eq!(site.table(), ["1|new|2", "2|too long|2"]);
}

fn changes_without_an_order_stay_in_turn(site: &Site) {
    describe(site, "changes: {op: op, delete: [D]}\n");
    site.put("in/1.csv", "op,id,note,n\nI,1,too long,1\nD,1,,\nI,2,b,1\n");
    let first = site.load("--overflow reject").load_id();
    retry(site, &first)
        .is_refused("later-loads")
        .says("came again");
    site.put("in/2.csv", "op,id,note,n\nI,3,too long,1\nI,4,too long,1\n");
    let second = site.load("--overflow reject").load_id();
    site.put("in/3.csv", "op,id,note,n\nD,3,,\n");
    site.load("").exits(0);
    widen(site);
    retry(site, &second)
        .is_refused("later-loads")
        .says("--reload");
    site.load("--reload").exits(0);
    assert_eq!(site.table(), ["2|b|1", "4|too long|1"]);
}

fn a_tie_is_not_settled_by_a_retry(site: &Site) {
    describe(site, "mode: merge\nlatest_by: n\n");
    site.put("in/1.csv", "id,note,n\n1,too long,5\n1,new,5\n");
    let merge = site.load("--overflow reject").load_id();
    retry(site, &format!("{merge} --overflow trim")).is_refused("later-loads");

    describe(site, "changes: {op: op, delete: [D], order: [n]}\n");
    site.put(
        "feed/2.csv",
        "op,id,note,n\nI,2,too long,5\nU,2,new,5\nI,3,too long,5\n",
    );
    let feed = site.load("--from @feed --overflow reject").load_id();
    widen(site);
    let refused = retry(site, &feed);
    refused
        .is_refused("later-loads")
        .says("feed/")
        .says("--reload");
    site.load("--from @feed --reload").exits(0);
    assert_eq!(site.table(), ["1|new|5", "2|new|5", "3|too long|5"]);
}

fn a_key_is_kept_once_in_each_replaced_partition(site: &Site) {
    site.put("in/d=1/a.csv", "id,note\n1,a\n");
    site.put("in/d=2/a.csv", "id,note\n1,too long\n2,b\n");
    let id = site
        .load(&format!(
            "{REJECTING} --mode replace-partition --key id --allow partial-replace"
        ))
        .load_id();
    widen(site);
    retry(site, &id).commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|a|1", "1|too long|2", "2|b|2"]);

    site.put("in/d=2/a.csv", "id,note\n1,wrong\n2,b\n");
    let flags = "--from @in --partition d=2 --mode replace-partition --key id --keep-undo 1d";
    undo(site, &site.load(flags).load_id()).exits(0);
    assert_eq!(site.table(), ["1|a|1", "1|too long|2", "2|b|2"]);
}

fn a_repair_without_a_key_is_run_again(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1, 'x', 1)");
    site.put("in/a.csv", "id,note,n\n1,x,1\n2,a,1\n");
    describe(site, "columns:\n  - {name: note, accepted: [a]}\n");
    let id = repair(site, "--bad-records reject").load_id();
    describe(site, "");
    retry(site, &id)
        .is_refused("stale-plan")
        .says("Run the repair again");
    assert_eq!(site.table(), ["1|x|1", "2|a|1"]);

    site.put("late/a.csv", "id,note,n\n3,too long,1\n");
    site.put("again/a.csv", "id,note,n\n3,too long,1\n");
    let id = site
        .load("--from @late --overflow reject --allow foreign-rows")
        .load_id();
    widen(site);
    repair(site, "--from @again").exits(0);
    retry(site, &id).is_refused("stale-plan");
}

fn open_rejects_remain_until_they_are_dealt_with(site: &Site) {
    site.put("in/a.csv", ROWS);
    let id = site.load(REJECTING).load_id();
    site.world.sql(&format!(
        "UPDATE {}_ledger.loads SET committed_at = '2020-01-01'",
        site.world.name
    ));
    describe(site, "");
    let is_open = || {
        site.run("handover --since 1h")
            .stdout
            .contains("3 rows set aside")
    };
    assert!(is_open());
    site.run(&format!("retry {id} --dismiss")).exits(2);
    site.run(&format!("retry {id} --dismiss --reason tests --read-only"))
        .exits(3);
    site.run(&format!("retry {id} --dismiss --reason tests"))
        .exits(0)
        .says("Dismissed 3");
    assert!(!is_open());
    site.run(&format!("history {id}")).says("dismissed: tests");

    site.put("in/b.csv", ROWS);
    let again = "--from @in/b.csv --reload --bad-records reject --overflow reject";
    let id = site.load(again).load_id();
    assert!(is_open());
    for command in ["retry", "restore", "undo", "history"] {
        site.run(&format!("{command} $t"))
            .exits(2)
            .says(&format!("{id}  append"))
            .says("3 rejected");
    }
    widen(site);
    site.load(again).exits(0);
    assert!(!is_open(), "the second load has the only open rejects");
}

fn too_many_rejects_refuse_the_load(site: &Site) {
    site.put("in/a.csv", ROWS);
    for limit in ["2", "74.9%", "0"] {
        site.load(&format!("{REJECTING} --max-rejects {limit}"))
            .is_refused("too-many-rejects");
    }
    site.load("--from @in --bad-records null --max-rejects 0")
        .is_refused("too-many-rejects");
    site.load(&format!("{REJECTING} --max-rejects some"))
        .exits(2);
    describe(site, "max_rejects: 1\n");
    site.load(REJECTING).is_refused("too-many-rejects");
    assert_eq!(site.table(), [""; 0]);
    site.load(&format!("{REJECTING} --max-rejects 75%"))
        .commits([1, 3, 0]);
}

#[test]
fn a_ledger_without_the_list_leaves_the_rejects_file_to_go_by() {
    let site = Site::postgres("id bigint, note varchar(5), n integer");
    site.put("in/a.csv", ROWS);
    let id = site.load(REJECTING).load_id();
    site.sql(&format!("DROP TABLE {}_ledger.rejects", site.world.name));
    widen(&site);
    let again = retry(&site, &id);
    std::fs::remove_file(
        again.commits([2, 1, 0]).json()["rejects_file"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    retry(&site, &format!("{id} --bad-records null")).commits([1, 0, 0]);
}
