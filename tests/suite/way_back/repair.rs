//! `repair` and `replay --all`, on every warehouse.

use super::{counts, describe, diff, repair, undo};
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    a_mistaken_append_is_put_right("id bigint PRIMARY KEY, note varchar(5), own integer")
    repeats_go_and_the_best_copy_stays("id bigint, note varchar(5), own integer")
    without_a_key_only_the_lacking_copies_go_in("id bigint, note varchar(5)")
    deleting_is_guarded_as_a_replace_is("id bigint, note varchar(5), d integer")
    a_row_of_another_partition_is_no_repeat("id bigint, note varchar(5), d integer")
    an_old_file_does_not_roll_a_merge_back("id bigint PRIMARY KEY, note varchar(5)")
    every_table_with_gaps_is_replayed("id bigint, note varchar(5)")
}

fn a_mistaken_append_is_put_right(site: &Site) {
    site.put("staging/a", notes(&[(1, "test"), (2, "two"), (9, "test")]));
    site.put(
        "in/a",
        notes(&[(1, "one and more"), (2, "two"), (3, "three")]),
    );
    describe(site, "key: [id]\n");
    site.load("--from @staging").commits([3, 0, 0]);
    site.sql("UPDATE $t SET own = 7");
    let before = site.table();
    let planned = site.run("repair $t --dry-run --json").exits(0).json();
    assert_eq!(
        (&planned["outcome"], &planned["rows_missing"]),
        (&"planned".into(), &1.into())
    );
    assert_eq!(site.table(), before);

    let run = repair(site, "");
    run.commits([2, 0, 1])
        .finds("extra-rows", "warning")
        .says("--delete-extra");
    assert!(!run.stdout.contains("three"), "a log gets no values");
    assert_eq!(
        site.table(),
        ["1|one a|7", "2|two|7", "3|three|NULL", "9|test|7"]
    );
    repair(site, "")
        .does_nothing()
        .finds("extra-rows", "warning");
    site.load("").does_nothing();
    assert_eq!(
        repair(site, "--delete-extra").commits([0, 0, 3]).json()["rows_deleted"],
        1
    );
    assert_eq!(counts(&diff(site, "")), [3, 0, 0, 0]);
    site.run("history").says("repair");
}

fn repeats_go_and_the_best_copy_stays(site: &Site) {
    site.put("in/a", notes(&[(1, "a"), (2, "b"), (3, "c")]));
    describe(site, "sequence: {id: id}\n");
    site.sql(
        "INSERT INTO $t VALUES (1, 'a', NULL), (1, 'a', NULL), (1, 'a', NULL), (2, 'wrong', 5), \
         (2, 'b', NULL), (2, 'b', 7), (3, 'x', NULL), (3, 'x', NULL), (4, 'kept', NULL), \
         (4, 'kept', NULL)",
    );
    let before = site.table();
    assert_eq!(site.run("gaps $t --json").json()["duplicate_ids"], 4);
    let run = repair(site, "--keep-undo 1d");
    assert_eq!(run.commits([1, 0, 2]).json()["rows_deleted"], 6);
    assert_eq!(
        site.table(),
        ["1|a|NULL", "2|b|7", "3|c|NULL", "4|kept|NULL"]
    );
    assert_eq!(site.run("gaps $t --json").json()["duplicate_ids"], 0);
    undo(site, &run.load_id()).exits(0);
    assert_eq!(site.table(), before);
}

fn without_a_key_only_the_lacking_copies_go_in(site: &Site) {
    site.put("in/a", notes(&[(1, "a"), (1, "a"), (1, "a"), (2, "NULL")]));
    site.sql("INSERT INTO $t VALUES (1, 'a'), (2, NULL), (2, NULL), (2, NULL)");
    repair(site, "--from @in").commits([2, 0, 2]);
    assert_eq!(site.table().len(), 6);
    assert_eq!(
        repair(site, "--from @in --delete-extra")
            .commits([0, 0, 4])
            .json()["rows_deleted"],
        2
    );
    assert_eq!(site.table(), ["1|a", "1|a", "1|a", "2|NULL"]);
    site.load("--from @in --allow foreign-rows").does_nothing();
}

fn deleting_is_guarded_as_a_replace_is(site: &Site) {
    site.put("in/d=1/a", notes(&[(1, "a")]));
    site.put("in/d=1/b", notes(&[(2, "b")]));
    site.put("in/d=2/a", notes(&[(3, "c")]));
    describe(site, "key: [id]\n");
    site.load("").commits([3, 0, 0]);
    site.sql("INSERT INTO $t VALUES (7, 'x', 2), (8, 'x', 2), (9, 'x', 1)");
    let before = site.table();
    repair(site, "--delete-extra --from @in/d=1/a").is_refused("partial-replace");
    repair(site, "--delete-extra --exclude b").is_refused("partial-replace");
    repair(site, "--delete-extra --partition d=2").is_refused("shrink");
    site.put("bad/d=1/a.csv", "id,note\n1,a\n2,b\nnine,x\n");
    repair(site, "--delete-extra --from @bad/d=1/ --bad-records reject")
        .is_refused("partial-replace");
    assert_eq!(site.table(), before);
    repair(site, "--delete-extra --partition d=1").commits([0, 0, 2]);
    assert_eq!(
        site.sql("SELECT id FROM $t ORDER BY 1"),
        ["1", "2", "3", "7", "8"]
    );
}

fn a_row_of_another_partition_is_no_repeat(site: &Site) {
    site.put("in/d=1/a", notes(&[(1, "mon")]));
    site.put("in/d=2/a", notes(&[(1, "tue")]));
    site.load("--from @in").commits([2, 0, 0]);
    repair(site, "--from @in/d=2/ --key id").is_refused("repeated-key");
    describe(site, "mode: replace-partition\nkey: [id]\n");
    repair(site, "--partition d=2").does_nothing();
    assert_eq!(site.table(), ["1|mon|1", "1|tue|2"]);
}

fn an_old_file_does_not_roll_a_merge_back(site: &Site) {
    site.put("in/1/a", notes(&[(1, "old")]));
    site.put("in/2/a", notes(&[(1, "new")]));
    describe(site, "mode: merge\n");
    site.load("--from @in/2/").commits([1, 0, 0]);
    repair(site, "--from @in/1/").is_refused("later-loads");
    assert_eq!(site.table(), ["1|new"]);
}

fn every_table_with_gaps_is_replayed(site: &Site) {
    site.run("replay --all --yes --json").fails(2, "no-source");
    site.put("in/a", notes(&[(1, "a"), (2, "b"), (3, "c")]));
    site.sql(
        "INSERT INTO $t VALUES (1, 'a'), (3, 'c'); CREATE TABLE $t_whole AS SELECT * FROM $t; \
         INSERT INTO $t_whole VALUES (2, 'b')",
    );
    describe(site, "sequence: {id: id}\n");
    for (name, rest) in [("whole", "sequence: {id: id}"), ("plain", "")] {
        site.world.write(
            &format!("schemas/{name}.yaml"),
            site.spelled(&format!("table: $t_{name}\nsource: @in/\n{rest}")),
        );
    }
    site.run("replay --all").exits(2).says("--yes");
    let report = site.run("replay --all --yes --json").exits(0).json();
    let outcomes: Vec<&serde_json::Value> = report["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["outcome"])
        .collect();
    assert_eq!(outcomes, ["committed", "nothing_to_do"]);
    assert_eq!(site.table(), ["1|a", "2|b", "3|c"]);
}

#[test]
fn what_changes_while_a_person_thinks_is_never_deleted() {
    let site = Site::stand_in("id bigint, note varchar(5)");
    site.put("in/a", notes(&[(1, "a"), (2, "b")]));
    site.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b'), (9, 'x')");
    let bystander = site.bystander();
    let insert = site.spelled("INSERT INTO $t VALUES (3, 'new')");
    site.cluster()
        .before("LOCK", move || drop(bystander.sql(&insert)));
    repair(&site, "--from @in --key id --delete-extra").is_refused("stale-plan");
    assert_eq!(site.table().len(), 4);
}

#[test]
fn only_the_side_effects_of_its_own_writes_refuse_it() {
    let site = Site::postgres("id bigint PRIMARY KEY, note varchar(5)");
    site.put("in/a", notes(&[(1, "a"), (2, "b")]));
    site.sql(
        "CREATE TABLE $t_child (id bigint REFERENCES $t ON DELETE CASCADE); \
         INSERT INTO $t VALUES (1, 'x'), (9, 'x'); INSERT INTO $t_child VALUES (1), (9)",
    );
    repair(&site, "--from @in --delete-extra").is_refused("side-effects");
    repair(&site, "--from @in").commits([2, 0, 0]);
    assert_eq!(site.sql("SELECT count(*) FROM $t_child"), ["2"]);
}
