//! Putting trimmed values back, on every warehouse.

use crate::support::Run;
use crate::support::World;
use crate::support::files::{ints, notes, parquet, texts};
use crate::support::incident::failed_morning;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, ESC, Terminal};

on_every_warehouse! {
    whole_values_come_back_once_the_column_is_wide_enough(
        "id bigint PRIMARY KEY, note varchar(5), n bigint"
    )
    rows_that_were_changed_or_written_by_a_later_load_are_skipped("id bigint, note varchar(5)")
    a_row_that_another_file_could_have_supplied_is_skipped("id bigint, note varchar(5)")
    it_needs_a_key_that_is_unique("id bigint, note varchar(5)")
    it_needs_the_objects_as_they_were("id bigint PRIMARY KEY, note varchar(5)")
    columns_are_restored_as_they_are_widened_and_null_keys_match("k varchar(1), id bigint, \
        a varchar(2), b varchar(2)")
    nothing_is_left_to_restore_after_a_replace("id bigint PRIMARY KEY, note varchar(5)")
    rows_that_a_load_set_aside_were_not_written("id bigint PRIMARY KEY, n bigint, note varchar(5)")
    a_row_from_before_the_ledger_is_warned_of("id bigint, note varchar(5)")
}

fn id_of(load: &Run) -> String {
    load.load_id()
}

fn restore(site: &Site, flags: &str) -> Run {
    site.run(&format!("restore --yes --json {flags}"))
}

fn widen(site: &Site, column: &str, width: u32) {
    site.sql(&format!(
        "ALTER TABLE $t ALTER COLUMN {column} TYPE varchar({width})"
    ));
}

fn whole_values_come_back_once_the_column_is_wide_enough(site: &Site) {
    let whole = [
        "fits",
        "too long",
        "abcd😀é中😀",
        "four  blank",
        r"it's\ so",
    ];
    site.put(
        "in/a",
        parquet([
            ("id", ints(1..=5)),
            ("note", texts(whole)),
            ("n", ints([7; 5])),
        ]),
    );
    let id = id_of(&site.load("--from @in"));
    let trimmed = site.table();
    restore(site, &id)
        .is_refused("not-widened")
        .says("ALTER TABLE");
    widen(site, "note", 10);
    restore(site, &id).is_refused("not-widened");
    widen(site, "note", 40);
    site.run(&format!("restore {id} --dry-run"))
        .exits(0)
        .says("Planned: 4 trimmed values")
        .says("UPDATE");
    restore(site, &format!("{id} --read-only")).is_refused("read-only");
    assert_eq!(site.table(), trimmed);

    site.sql("UPDATE $t SET n = 8");
    let restore_id = id_of(restore(site, &id).commits([4, 0, 0]));
    assert_eq!(
        site.table(),
        (1..)
            .zip(whole)
            .map(|(id, note)| format!("{id}|{note}|8"))
            .collect::<Vec<String>>()
    );
    restore(site, &id)
        .does_nothing()
        .says(&restore_id)
        .says("4 restored");
    restore(site, &format!("{id} --reload")).commits([0, 0, 4]);
    restore(site, &restore_id)
        .does_nothing()
        .says("trimmed nothing");
    site.run(&format!("history {id}"))
        .says(&format!("restored by {restore_id}"));
    site.run(&format!("history {restore_id}"))
        .says("4 trimmed values = 4 restored + 0 skipped");
    site.load("--from @in").does_nothing();
}

fn rows_that_were_changed_or_written_by_a_later_load_are_skipped(site: &Site) {
    site.put(
        "first",
        notes(&[1, 2, 3, 4, 5, 6].map(|id| (id, "start of it"))),
    );
    let id = id_of(&site.load("--from @first --mode merge --key id"));
    site.sql("UPDATE $t SET note = 'mine' WHERE id = 1; DELETE FROM $t WHERE id = 2");
    site.put("second", notes(&[(3, "start"), (4, "start again")]));
    let later = id_of(&site.load("--from @second --mode merge --key id"));
    // An append leaves the row that is there, and has nothing of its start.
    site.put("third", notes(&[(5, "other"), (7, "new")]));
    site.load("--from @third --key id").commits([1, 0, 1]);
    widen(site, "note", 40);
    let run = restore(site, &id);
    run.commits([2, 0, 4])
        .says("2 values of note: a later load")
        .says("key (id): 3; 4");
    run.says("2 values of note: the table does not hold")
        .says("key (id): 1; 2");
    assert_eq!(
        site.table(),
        [
            "1|mine",
            "3|start",
            "4|start",
            "5|start of it",
            "6|start of it",
            "7|new"
        ]
    );
    restore(site, &later).commits([1, 0, 0]);
    assert_eq!(site.table()[2], "4|start again");
}

fn a_row_that_another_file_could_have_supplied_is_skipped(site: &Site) {
    site.put("first", notes(&[(1, "start of one")]));
    site.load("--from @first --key id").commits([1, 0, 0]);
    site.put(
        "second",
        notes(&[
            (1, "start of two"),
            (2, "start of two"),
            (3, "start of two"),
            (3, "start of two"),
        ]),
    );
    let id = id_of(site.load("--from @second --key id").commits([2, 0, 2]));
    site.sql("DELETE FROM $t WHERE id = 2");
    site.put("third", notes(&[(2, "start of three")]));
    site.load("--from @third --key id").commits([1, 0, 0]);
    widen(site, "note", 40);
    restore(site, &id)
        .commits([1, 0, 3])
        .says("2 values of note: several values");
    assert_eq!(site.table(), ["1|start", "2|start", "3|start of two"]);
}

fn it_needs_a_key_that_is_unique(site: &Site) {
    site.put("in", notes(&[(1, "start of one"), (2, "start of two")]));
    let id = id_of(&site.load("--from @in"));
    widen(site, "note", 40);
    restore(site, &id).is_refused("no-key");
    restore(site, &format!("{id} --key note")).fails(2, "no-key");
    site.sql("INSERT INTO $t VALUES (2, 'start')");
    restore(site, &format!("{id} --key id")).is_refused("repeated-key");
    site.sql("DELETE FROM $t WHERE id = 2");
    restore(site, &format!("{id} --key id")).commits([1, 0, 1]);
    assert_eq!(site.table(), ["1|start of one"]);
}

fn it_needs_the_objects_as_they_were(site: &Site) {
    let original = notes(&[(1, "start of one")]);
    site.put("first", original.clone());
    let id = id_of(&site.load("--from @first"));
    site.put("second", notes(&[(2, "b")]));
    site.load("--from @second").commits([1, 0, 0]);
    widen(site, "note", 40);
    site.put("first", notes(&[(1, "start of two")]));
    restore(site, &id)
        .is_refused("stale-plan")
        .says("first has been replaced");
    site.put("first", original);
    site.put("second", notes(&[(2, "c")]));
    restore(site, &id).is_refused("lost-files");
    restore(site, &format!("{id} --allow lost-files")).commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|start of one", "2|b"]);
}

fn columns_are_restored_as_they_are_widened_and_null_keys_match(site: &Site) {
    site.put("in/k=x/a.csv", "id,a,b\n1,aaa,bbb\nbad,aaa,bbb\n");
    site.put("in/k=__HIVE_DEFAULT_PARTITION__/a.csv", "id,a\n1,ccc\n");
    let id = id_of(
        site.load("--from @in --key k,id --bad-records reject")
            .commits([2, 1, 0]),
    );
    widen(site, "a", 3);
    restore(site, &id)
        .commits([2, 0, 0])
        .finds("not-widened", "warning");
    assert_eq!(site.table(), ["NULL|1|ccc|NULL", "x|1|aaa|bb"]);
    widen(site, "b", 3);
    assert!(restore(site, &id).commits([1, 0, 0]).json()["rejects_file"].is_null());
    assert_eq!(site.table(), ["NULL|1|ccc|NULL", "x|1|aaa|bbb"]);
}

fn nothing_is_left_to_restore_after_a_replace(site: &Site) {
    site.put("first", notes(&[(1, "start of one")]));
    let id = id_of(&site.load("--from @first"));
    site.put("second/a", notes(&[(1, "start")]));
    site.load("--from @second --mode replace")
        .commits([1, 0, 0]);
    widen(site, "note", 40);
    restore(site, &id).does_nothing();
    assert_eq!(site.table(), ["1|start"]);
}

fn rows_that_a_load_set_aside_were_not_written(site: &Site) {
    site.put(
        "first.csv",
        "id,n,note\n1,1,start of one\n2,bad,start of two\n3,3,start of three\n",
    );
    let id = id_of(
        site.load("--from @first.csv --mode merge --bad-records reject")
            .commits([2, 1, 0]),
    );
    site.put("second.csv", "id,n,note\n1,bad,new\n3,3,start\n");
    site.load("--from @second.csv --mode merge --bad-records reject")
        .commits([1, 1, 0]);
    widen(site, "note", 40);
    restore(site, &id)
        .commits([1, 0, 2])
        .finds("never-loaded", "note");
    assert_eq!(site.table(), ["1|1|start of one", "3|3|start"]);
}

fn a_row_from_before_the_ledger_is_warned_of(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1, 'mine')");
    site.put("in", notes(&[(1, "start of one"), (2, "start of two")]));
    let id = id_of(site.load("--from @in --key id").commits([1, 0, 1]));
    widen(site, "note", 40);
    restore(site, &id)
        .commits([1, 0, 1])
        .finds("unknown-rows", "warning");
    assert_eq!(site.table(), ["1|mine", "2|start of two"]);
}

#[test]
fn a_key_that_the_files_lack_is_asked_for_and_blanks_count_in_varchar() {
    let site = Site::postgres("pk serial PRIMARY KEY, id bigint, note varchar(5)");
    site.put("in", notes(&[(1, "no   thanks"), (2, "no   thanks")]));
    let run = site.run("load $t --from @in --yes");
    let id = run
        .exits(0)
        .stdout
        .split("dunnage restore ")
        .nth(1)
        .unwrap()
        .trim();
    site.sql("UPDATE $t SET note = 'no' WHERE id = 1; ALTER TABLE $t RENAME note TO other");
    restore(&site, id)
        .is_refused("not-widened")
        .says("dropped or renamed");
    site.sql("ALTER TABLE $t RENAME other TO note; ALTER TABLE $t ALTER note TYPE text");
    restore(&site, id)
        .is_refused("no-key")
        .says("column pk of the key is not in");

    let mut console = Terminal::open(&site.world, "");
    console
        .press("6")
        .see("1 load")
        .press("r")
        .see("name the key")
        .press("i")
        .see("tell the rows apart");
    console
        .press("\x15id\r")
        .see("Next: Stage")
        .press(ENTER)
        .see("Next: Verify")
        .press(ENTER)
        .see("key (id): 1");
    console
        .press(ENTER)
        .see("Publish to")
        .press("y")
        .see("1 restored + 1 skipped");
    assert_eq!(site.table(), ["1|1|no", "2|2|no   thanks"]);
}

#[test]
fn a_char_column_can_become_text() {
    let site = Site::postgres("id bigint PRIMARY KEY, note char(5)");
    site.put("in", notes(&[(1, "four and more"), (2, "ab")]));
    let id = id_of(&site.load("--from @in"));
    site.sql("ALTER TABLE $t ALTER note TYPE text");
    restore(&site, &id).commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|four and more", "2|ab"]);
}

#[test]
fn the_overview_offers_it_after_the_widening_and_history_runs_it() {
    let world = failed_morning();
    world
        .run("load customer_feedback --date 2024-02-01 --yes")
        .exits(0);
    let mut console = Terminal::open(&world, "");
    console.see("checked");
    assert!(!console.text().contains("can be restored"));
    console
        .press("6")
        .see("2 loads")
        .press("r")
        .see("has no room for the longest value")
        .see("ALTER TABLE");
    world.sql("ALTER TABLE customer_feedback ALTER comment TYPE varchar(278)");
    console
        .press(ESC)
        .see("[6 History]")
        .press("1R")
        .see("5 trimmed values of comment can be restored");
    console
        .press("/restored\r")
        .press(ENTER)
        .see("Next: Stage")
        .press(ENTER)
        .see("Next: Verify");
    console
        .press(ENTER)
        .see("Publish will put back 5 whole values and skip 0");

    // What was confirmed is what runs, and another load may have written these rows meanwhile.
    world.write(
        "other",
        parquet([("id", ints([100_000])), ("comment", texts(["new"]))]),
    );
    world
        .run("load customer_feedback --from other --yes")
        .exits(0);
    console
        .press(ENTER)
        .see("Publish to")
        .press("y")
        .see("another load wrote");
    console.press(ESC).press("6R").see("3 loads").press("jr");
    for next in ["Next: Stage", "Next: Verify", "Next: Publish", "Publish to"] {
        console
            .see(next)
            .press(if next == "Publish to" { "y" } else { ENTER });
    }
    console.see("5 trimmed values = 5 restored + 0");
    assert_eq!(
        world.sql("SELECT max(length(comment)) FROM customer_feedback"),
        ["139"]
    );
    console.press("1").see("checked");
    assert!(!console.text().contains("can be restored"));
}

#[test]
fn a_change_that_was_skipped_as_older_is_not_restored() {
    let world = World::new("CREATE TABLE t (id int PRIMARY KEY, v varchar(5))");
    let schema = "table: t\nsource: in\nchanges: {op: op, delete: [D], order: [n]}\n";
    world.write("schemas/t.yaml", schema);
    world.write("in/1.csv", "op,n,id,v\nU,9,1,order shipped\n");
    world.load("--overflow trim").exits(0);
    world.write("in/2.csv", "op,n,id,v\nU,2,1,order pending\n");
    let older = world.load("--overflow trim").load_id();
    world.sql("ALTER TABLE t ALTER v TYPE text");
    world.run(&format!("restore {older} --yes")).exits(0);
    assert_eq!(world.table(), ["1|order"]);
}
