//! Feeds of changes, on every warehouse.

use std::collections::BTreeMap;

use super::{state_at, table};
use crate::support::Run;
use crate::support::dice::Dice;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, Terminal};

on_every_warehouse! {
    an_old_file_takes_nothing_back("id bigint, note varchar(9) NOT NULL, version integer")
    an_order_that_the_table_lacks_is_remembered("id bigint, note varchar(9), n integer DEFAULT 7")
    an_undo_takes_back_the_deletes_and_their_record("id bigint, note varchar(9), version integer")
    files_in_any_order_and_grouping_give_one_table("id bigint, note varchar(9), version integer")
    only_a_merge_applies_them_and_a_diff_knows_them("id bigint, note varchar(9), version integer")
}

const BY_VERSION: &str = "key: [id]\nchanges: {op: Op, delete: D, order: [version]}";

fn apply(site: &Site, name: &str, rows: &str) -> Run {
    site.put(
        &format!("in/{name}.csv"),
        format!("Op,id,note,version\n{rows}\n"),
    );
    site.load(&format!("--from @in/{name}.csv"))
}

fn an_old_file_takes_nothing_back(site: &Site) {
    state_at(site, BY_VERSION);
    site.sql("INSERT INTO $t VALUES (9, 'stored', 5)");
    let first = "I,1,a,1\nI,2,a,1\nI,3,a,1\nU,9,older,4";
    apply(site, "1", first)
        .commits([3, 0, 1])
        .finds("skipped-older", "warning");
    site.put("in/2.csv", "Op,id\nD,3\nD,77\n");
    site.load("--from @in/").commits([0, 0, 2]);
    let deleting = apply(site, "3", "U,1,b,2\nD,2,this is too long,1");
    assert_eq!(deleting.commits([1, 0, 1]).json()["rows_deleted"], 1);
    let now = ["1|b|2", "9|stored|5"];
    assert_eq!(site.table(), now);

    site.load("--from @in/").does_nothing();
    site.load("--from @in/1.csv --reload").commits([0, 0, 4]);
    apply(site, "copy", first).commits([0, 0, 4]);
    assert_eq!(site.table(), now);
    apply(site, "4", "I,2,again,2\nI,3,again,2").commits([2, 0, 0]);
    apply(site, "5", "U,1,,3").is_refused("bad-record");
    apply(site, "6", "D,,,3").is_refused("bad-record");
    apply(site, "7", "DELETE,1,x,3")
        .is_refused("bad-record")
        .says("`delete` does not list");
    apply(site, "8", "U,1,unknown,\nU,9,unknown,\nI,5,new,").commits([1, 0, 2]);
}

fn an_order_that_the_table_lacks_is_remembered(site: &Site) {
    state_at(
        site,
        "key: [id]\nchanges: {op: __deleted, delete: [true], order: [source.lsn]}",
    );
    let load = |name: &str, records: &[(&str, &str)]| {
        let line = |(lsn, rest): &(&str, &str)| {
            let deleted = !rest.contains(',');
            format!("{{\"__deleted\":{deleted},\"source\":{{\"lsn\":\"{lsn}\"}},{rest}}}\n")
        };
        site.put(
            &format!("in/{name}.json"),
            records.iter().map(line).collect::<String>(),
        );
        site.load("--from @in/").exits(0);
        site.table()
    };
    let inserts = [
        ("0/9", r#""id":1,"note":"a","n":1"#),
        ("0/A", r#""id":2,"note":"a","n":2"#),
    ];
    load("1", &inserts);
    // The row that follows a delete keeps nothing of the one before it.
    let later = [
        ("0/12", r#""id":2,"note":"anew""#),
        ("0/10", r#""id":1,"note":"b""#),
        ("0/11", r#""id":2"#),
    ];
    assert_eq!(load("2", &later), ["1|b|1", "2|anew|7"]);
    let with_an_old_value = [
        ("0/8", r#""id":1,"n":0"#),
        ("0/20", r#""id":1,"note":"c""#),
        inserts[1],
    ];
    assert_eq!(load("3", &with_an_old_value), ["1|c|1", "2|anew|7"]);

    site.put("in/4.json", r#"{"__deleted":false,"id":1,"note":"x"}"#);
    site.load("--from @in/")
        .is_refused("bad-record")
        .says("has no `source.lsn`");
}

fn an_undo_takes_back_the_deletes_and_their_record(site: &Site) {
    state_at(site, &format!("{BY_VERSION}\nkeep_undo: 1d"));
    apply(site, "1", "I,1,a,1\nI,2,a,1").exits(0);
    let wrong = apply(site, "2", "D,1,,9\nD,2,,8\nI,2,b,9")
        .exits(0)
        .load_id();
    site.run(&format!("undo {wrong} --yes")).exits(0);
    assert_eq!(site.table(), ["1|a|1", "2|a|1"]);
    apply(site, "3", "U,1,c,2").commits([1, 0, 0]);
}

fn files_in_any_order_and_grouping_give_one_table(site: &Site) {
    state_at(site, BY_VERSION);
    let mut dice = Dice::new(17);
    let mut files = vec![String::new(); 8];
    let mut model = BTreeMap::new();
    for version in 100..220 {
        let id = 10 + dice.within(0..25);
        let op = if dice.one_in(3) { "D" } else { "U" };
        files[dice.within(0..8) as usize] += &format!("{op},{id},v{version},{version}\n");
        model.insert(
            id,
            (op == "U").then(|| format!("{id}|v{version}|{version}")),
        );
    }
    for (nth, rows) in files.iter().chain(&files[..3]).enumerate() {
        apply(site, &nth.to_string(), rows).exits(0);
    }
    let expected: Vec<String> = model.into_values().flatten().collect();
    assert_eq!(site.table(), expected);
    site.sql("DELETE FROM $t WHERE id < 20; UPDATE $t SET note = 'harmed' WHERE id > 30");
    site.load("--from @in/ --reload").exits(0);
    assert_eq!(site.table(), expected);
}

fn only_a_merge_applies_them_and_a_diff_knows_them(site: &Site) {
    state_at(site, &format!("{BY_VERSION}\nsource: @in/"));
    apply(site, "1", "I,1,a,1\nI,2,a,1").exits(0);
    site.put("in/2.csv", "Op,id,note,version\nD,2,,2\n");
    let diff = site.run("diff $t --json");
    assert_eq!(
        (
            &diff.exits(1).json()["rows_same"],
            &diff.json()["rows_extra"]
        ),
        (&1.into(), &1.into())
    );
    site.run("diff $t")
        .says("To put it right: dunnage load")
        .says("--reload");
    for mode in ["append", "replace"] {
        site.load(&format!("--mode {mode}"))
            .is_refused("change-feed")
            .says("--mode merge");
    }
    site.run("repair $t --yes --json")
        .is_refused("change-feed")
        .says("--reload");
    site.run("diff $t --from @in/1.csv --json")
        .fails(3, "change-feed");
    site.load("").commits([0, 0, 1]);
    site.run("diff $t").exits(0);

    site.sql("DROP TABLE $t");
    site.load("--create").commits([1, 0, 2]);
    assert_eq!(site.table(), ["1|a|1"]);
}

#[test]
fn an_order_can_be_parsed_and_a_wrong_op_is_not_explained_away() {
    let changes =
        "changes: {op: kind, delete: D, order: at}\ncolumns: [{name: at, parse: '%d.%m.%Y'}]";
    let world = table("id int PRIMARY KEY, n int", changes);
    world.write(
        "in/a.csv",
        "kind,id,n,at\nU,1,2,01.04.2024\nU,1,1,25.03.2024\n",
    );
    let misspelt = world.load(r#"--set changes={"op":"knid","delete":"D","order":"at"}"#);
    misspelt
        .is_refused("extra-column")
        .says("nothing there is a delete")
        .says("\"suggestions\": []");
    world.load("").commits([1, 0, 1]);
    assert_eq!(world.table(), ["1|2"]);
}

#[test]
fn the_console_says_what_the_changes_will_do() {
    let world = table("id int PRIMARY KEY, version int", BY_VERSION);
    world.sql("INSERT INTO t VALUES (1, 1), (2, 1), (3, 5)");
    world.write(
        "in/a.csv",
        "Op,id,version\nD,1,2\nU,2,2\nU,3,2\nI,4,2\nI,5,2\n",
    );
    let mut console = Terminal::sized(&world, "", 160, 45);
    console
        .see("1 file")
        .press(ENTER)
        .see("Next: Stage")
        .press(ENTER);
    console
        .see("Next: Verify")
        .press(ENTER)
        .see("delete 1 row and insert 2 rows and update 1 and skip 1 older");
}
