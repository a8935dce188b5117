//! Work that is large enough to go another way than small work does, with the same result.

use crate::support::World;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    listed_partitions_are_replaced_and_no_others("id bigint, shop varchar(3), day integer")
}

fn listed_partitions_are_replaced_and_no_others(site: &Site) {
    site.sql("INSERT INTO $t VALUES (0, 'a', 1), (0, 'a', NULL), (0, 'b', 3)");
    site.sql("INSERT INTO $t VALUES (9, 'b', 1), (9, NULL, 2)");
    let null = "__HIVE_DEFAULT_PARTITION__";
    for (shop, day) in [("a", "1"), ("a", "2"), ("a", null), ("b", "3"), (null, "1")] {
        site.put(&format!("in/shop={shop}/day={day}/a.csv"), "id\n1\n");
    }
    site.load("--from @in/ --mode replace-partition")
        .commits([5, 0, 0]);
    assert_eq!(
        site.table(),
        [
            "1|NULL|1", "1|a|1", "1|a|2", "1|a|NULL", "1|b|3", "9|NULL|2", "9|b|1"
        ]
    );
}

#[test]
fn a_file_that_is_read_in_parts_keeps_its_rows_and_lines() {
    const ROWS: u64 = 30_000;
    let world = World::new("CREATE TABLE t (id integer, note varchar(200))");
    let padding = "x".repeat(150);
    let row = |id: u64| match id {
        29_000 => "oops,a\n".into(),
        29_500 => format!("{id},{}\n", "é".repeat(201)),
        _ => format!("{id},\"{padding}\n,{id}\"\n"),
    };
    world.write(
        "a.csv",
        format!(
            "\u{feff}id,note\n{}",
            (1..=ROWS).map(row).collect::<String>()
        ),
    );
    world
        .load("--from a.csv")
        .is_refused("bad-record")
        .says("row 29,000")
        .says("line 58000");
    let load = world.load("--from a.csv --bad-records reject");
    assert_eq!(
        load.commits([ROWS - 1, 1, 0]).json()["trimmed"][0]["longest"],
        201
    );
    let sound = format!("SELECT count(DISTINCT id) FROM t WHERE note = E'{padding}\\n,' || id");
    assert_eq!(world.sql(&sound), [(ROWS - 2).to_string()]);
    world
        .run("profile a.csv --table t")
        .exits(1)
        .says("row 29,500");
}

#[test]
fn a_wide_table_is_trimmed_merged_and_compared() {
    let names: Vec<String> = (0..900).map(|nth| format!("c{nth}")).collect();
    let world = World::new(&format!(
        "CREATE TABLE t (id integer, {} varchar(2))",
        names.join(" varchar(2), ")
    ));
    world.write(
        "a.csv",
        format!("id,{}\n1{}\n", names.join(","), ",abc".repeat(names.len())),
    );
    world
        .load("--from a.csv --mode merge --key id")
        .commits([1, 0, 0])
        .says("Trimmed 900 columns");
    assert_eq!(world.table(), [format!("1{}", "|ab".repeat(names.len()))]);
    world.sql("UPDATE t SET c899 = 'x'");
    world
        .run("diff t --from a.csv --key id")
        .exits(1)
        .says("c899");
    world.sql("INSERT INTO t SELECT * FROM t; INSERT INTO t (id) VALUES (2)");
    world
        .run("repair t --from a.csv --key id --delete-extra --allow shrink --yes")
        .exits(0);
    assert_eq!(world.table(), [format!("1{}", "|ab".repeat(names.len()))]);
}

#[test]
fn many_sets_of_fields_merge_as_a_few_do() {
    let columns: String = (0..10)
        .map(|nth| format!(", c{nth} integer DEFAULT -1"))
        .collect();
    let world = World::new(&format!(
        "CREATE TABLE t (id integer{columns}); INSERT INTO t (id, c9) VALUES (0, 5)"
    ));
    for id in 0..10 {
        world.write(
            &format!("in/{id}.json"),
            format!(r#"{{"id": {id}, "c{id}": 7}}"#),
        );
    }
    world
        .load("--from in --mode merge --key id")
        .commits([10, 0, 0]);
    assert_eq!(
        world.sql("SELECT c0, c1, c9 FROM t WHERE id < 2 ORDER BY id"),
        ["7|-1|5", "-1|7|-1"]
    );
}

/// Only Linux shows a process's threads as files.
#[test]
#[cfg(target_os = "linux")]
fn many_local_files_need_few_threads() {
    let world = World::new("");
    (0..600).for_each(|id| world.write(&format!("in/{id}.csv"), format!("id,note\n{id},a\n")));
    let child = world.start("profile in --json");
    let threads = format!("/proc/{}/task", child.id());
    let finished = std::thread::spawn(|| crate::support::Run::finish(child));
    let mut most = 0;
    while !finished.is_finished() {
        most = most.max(std::fs::read_dir(&threads).map_or(0, Iterator::count));
    }
    assert_eq!(finished.join().unwrap().exits(0).json()["rows"], 600);
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(most <= 70 + 4 * cores, "{most}");
}
