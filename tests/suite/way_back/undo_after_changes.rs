//! An undo on PostgreSQL, where the table or its rows are no longer quite what the load saw.

use super::{describe, keeping, repair, undo};
use crate::support::site::Site;

const MERGE: &str = "--from @in --mode merge";

fn merged(columns: &str, before: &str, file: &str) -> (Site, String) {
    let site = Site::postgres(columns);
    site.sql(&format!("INSERT INTO $t VALUES {before}"));
    site.put("in/a.csv", file);
    let id = keeping(&site, MERGE);
    (site, id)
}

#[test]
fn a_renamed_column_does_not_lose_its_former_values() {
    let (site, id) = merged(
        "id int PRIMARY KEY, a int, b text",
        "(1, 0, 'keep')",
        "id,b\n1,\n",
    );
    site.sql("ALTER TABLE $t RENAME b TO c");
    undo(&site, &id)
        .is_refused("later-changes")
        .says("its old name");
    site.sql("ALTER TABLE $t ADD b text");
    undo(&site, &id)
        .is_refused("later-changes")
        .says("renamed to c");
    site.sql(
        "ALTER TABLE $t DROP b; ALTER TABLE $t RENAME c TO b; ALTER TABLE $t DROP a, ADD z int",
    );
    undo(&site, &id).exits(0);
    assert_eq!(site.table(), ["1|keep|NULL"]);
}

#[test]
fn a_number_may_be_wider_and_a_new_column_may_have_a_default() {
    let (site, id) = merged(
        "id int PRIMARY KEY, v numeric(5, 2)",
        "(1, 1)",
        "id,v\n1,5\n2,2\n",
    );
    site.sql(
        "ALTER TABLE $t ALTER v TYPE numeric(10, 2), ADD z int DEFAULT -1, ADD s text DEFAULT 'a'",
    );
    undo(&site, &id).exits(0);
    assert_eq!(site.table(), ["1|1.00|-1|a"]);
}

#[test]
fn an_undo_that_could_take_nothing_back_is_not_used_up() {
    let (site, id) = merged("id int PRIMARY KEY, v int", "(1, 1)", "id,v\n1,5\n");
    site.sql("UPDATE $t SET v = 6");
    undo(&site, &format!("{id} --allow later-changes")).is_refused("no-undo");
    site.sql("UPDATE $t SET v = 5");
    undo(&site, &id).exits(0);
    assert_eq!(site.table(), ["1|1"]);
}

#[test]
fn a_row_of_a_later_load_stays_though_it_no_longer_shows_its_writer() {
    for is_retyped in [false, true] {
        let (site, id) = merged("id int PRIMARY KEY, v int", "(9, 9)", "id,v\n1,1\n");
        site.put("in/b.csv", "id,v\n1,1\n");
        keeping(&site, MERGE);
        if is_retyped {
            site.sql("ALTER TABLE $t ALTER v TYPE bigint");
        } else {
            site.put("last/a.csv", "id,v\n1,3\n");
            undo(&site, &keeping(&site, "--from @last --mode merge")).exits(0);
        }
        undo(&site, &id).is_refused("later-loads");
        assert_eq!(site.table(), ["1|1", "9|9"]);
    }
}

#[test]
fn a_replace_may_have_respelled_keys_and_swapped_unique_values() {
    let site = Site::postgres("id numeric PRIMARY KEY, email text UNIQUE");
    site.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b'), (3.0, 'c')");
    let before = site.table();
    site.put("in/a.csv", "id,email\n1,b\n2,a\n3.00,c\n");
    undo(&site, &keeping(&site, "--from @in --mode replace")).exits(0);
    assert_eq!(site.table(), before);
}

#[test]
fn later_changes_without_an_order_are_not_applied_again() {
    let site = Site::postgres("id int PRIMARY KEY, v text");
    describe(&site, "changes: {op: op, delete: [D]}\n");
    site.put("in/1.csv", "op,id,v\nI,9,junk\n");
    let junk = keeping(&site, "");
    for (name, changes) in [("2", "U,1,old\nD,2,\n"), ("3", "U,1,new\nI,2,back\n")] {
        site.put(&format!("in/{name}.csv"), format!("op,id,v\n{changes}"));
        site.load("").exits(0);
    }
    undo(&site, &format!("{junk} --allow later-loads")).exits(0);
    site.delete("in/1.csv");
    site.load("").does_nothing();
    assert_eq!(site.table(), ["1|new", "2|back"]);
}

#[test]
fn a_baseline_settles_the_files_that_an_undo_has_left_in_doubt() {
    let site = Site::postgres("id int");
    describe(&site, "");
    site.put("in/1.csv", "id\n1\n");
    let junk = keeping(&site, "");
    site.put("in/2.csv", "id\n2\n");
    site.load("").commits([1, 0, 0]);
    site.put("in/3.csv", "id\n3\n");
    repair(&site, "").exits(0);
    undo(&site, &junk).exits(0);
    site.delete("in/1.csv");
    site.load("").is_refused("ledger-stale").says("baseline");
    repair(&site, "").does_nothing();
    site.run("baseline $t --until today --yes").exits(0);
    site.load("").does_nothing();
}

#[test]
fn a_table_may_have_the_name_of_an_alias() {
    let site = Site::postgres("id int");
    site.put("in/a.csv", "id,v\n1,5\n2,2\n");
    for name in ["k", "s", "u"] {
        site.sql(&format!("CREATE TABLE {name} AS SELECT 1 AS id, 1 AS v"));
        let load = format!("load {name} {MERGE} --key id --keep-undo 1d --yes --json");
        undo(&site, &site.run(&load).load_id()).exits(0);
        assert_eq!(site.world.sql(&format!("SELECT sum(v) FROM {name}")), ["1"]);
    }
}
