//! The four modes, and what the ledger remembers of each.

use super::NOTES;
use crate::support::World;
use crate::support::files::{ints, notes, parquet, texts};

#[test]
fn append_loads_each_object_once() {
    let world = World::new(NOTES);
    world.put("in/a", notes(&[(1, "a"), (1, "a")]));
    world.load("--from @in").commits([2, 0, 0]);
    world.load("--from @in").does_nothing();
    world.put("in/b", notes(&[(2, "b")]));
    assert_eq!(
        world
            .load("--from @in --from @in/b")
            .commits([1, 0, 0])
            .json()["files_seen"],
        1
    );
    world.load("--from @in/b --reload").commits([1, 0, 0]);
    assert_eq!(world.table(), ["1|a", "1|a", "2|b", "2|b"]);
}

#[test]
fn a_local_file_is_the_same_file_by_any_path() {
    let world = World::new(NOTES);
    world.write("in/a", notes(&[(1, "a")]));
    std::os::unix::fs::symlink("in", world.path("link")).unwrap();
    world.load("--from in").commits([1, 0, 0]);
    for path in ["./in/a", "link", "in/../link/a"] {
        world.load(&format!("--from {path}")).does_nothing();
    }
}

#[test]
fn append_with_a_key_adds_only_absent_rows() {
    let world = World::new(&format!("{NOTES} INSERT INTO t VALUES (1, 'old')"));
    world.write("a", notes(&[(1, "new"), (2, "new"), (2, "new")]));
    world.load("--from a --key id").commits([1, 0, 2]);
    world.load("--from a --key id --reload").commits([0, 0, 3]);
    assert_eq!(world.table(), ["1|old", "2|new"]);
}

#[test]
fn merge_updates_in_place_and_never_deletes() {
    let world = World::new(
        "CREATE TABLE t (id bigint PRIMARY KEY, note varchar(5)); INSERT INTO t VALUES (1, \
         'old'), (9, 'old');
         CREATE TABLE child (id bigint REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE); \
             INSERT INTO child VALUES (1)",
    );
    world.write("a", notes(&[(1, "new"), (2, "new")]));
    for _ in 0..2 {
        world.load("--from a --mode merge").commits([2, 0, 0]);
        assert_eq!(world.table(), ["1|new", "2|new", "9|old"]);
    }
    assert_eq!(world.sql("SELECT * FROM child"), ["1"]);
}

#[test]
fn null_equals_null_in_a_key_and_is_not_the_empty_string() {
    let world = World::new("CREATE TABLE t (a char(2), b varchar(3), n bigint)");
    world.load("--from . --mode merge").fails(2, "no-key");
    for round in 1..=2 {
        let file = [
            ("a", texts(["a", "a", "a ", "NULL"])),
            ("b", texts(["NULL", "NULL", "", "NULL"])),
            ("n", ints([round; 4])),
        ];
        world.write("a", parquet(file));
        world
            .load("--from a --mode merge --key a,b")
            .commits([3, 0, 1]);
        assert_eq!(
            world.table(),
            [
                format!("NULL|NULL|{round}"),
                format!("a |NULL|{round}"),
                format!("a ||{round}")
            ]
        );
    }
}

#[test]
fn rows_with_null_keys_are_joined_by_hashing_or_sorting_not_one_by_one() {
    let world = World::new(
        "CREATE TABLE t (a bigint, b text, n bigint); INSERT INTO t SELECT a FROM \
         generate_series(1, 5000) a; ANALYZE",
    );
    world.write(
        "a",
        parquet([("a", ints([1])), ("b", texts(["NULL"])), ("n", ints([1]))]),
    );
    let plan = world
        .load("--from a --mode merge --key a,b --dry-run")
        .exits(0)
        .json();
    let statements = |step: usize| {
        plan["steps"][step]["sql"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sql| sql.as_str().unwrap())
    };
    world.sql(&format!(
        "{}; INSERT INTO dunnage_stage SELECT a, 0, a FROM t; ANALYZE dunnage_stage",
        statements(1).next().unwrap()
    ));
    let update = statements(4)
        .find(|sql| sql.starts_with("UPDATE") && sql.contains("ARRAY"))
        .unwrap();
    let explained = world.sql(&format!("EXPLAIN {update}")).concat();
    assert!(
        explained.contains("Hash Cond") || explained.contains("Merge Cond"),
        "{explained}"
    );
}

#[test]
fn replace_swaps_all_rows_and_makes_the_ledger_forget() {
    let world = World::new(NOTES);
    world.write("in/a", notes(&[(1, "a")]));
    world.write("in/b", notes(&[(2, "b")]));
    world.load("--from in/a").commits([1, 0, 0]);
    for _ in 0..2 {
        let replace = world.load("--from in/b --mode replace --allow partial-replace");
        assert_eq!(replace.commits([1, 0, 0]).json()["rows_deleted"], 1);
        assert_eq!(world.table(), ["2|b"]);
    }
    world.load("--from in").commits([1, 0, 0]);
    assert_eq!(world.table(), ["1|a", "2|b"]);
}

#[test]
fn replace_partition_deletes_only_the_incoming_partitions_null_included() {
    let world = World::new(
        "CREATE TABLE t (id bigint, k text, m int) PARTITION BY LIST (m);
         CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2); CREATE TABLE rest PARTITION OF t DEFAULT;
         INSERT INTO t VALUES (1, 'a=2', 2), (2, NULL, 2), (3, 'a=2', 3), (4, 'other', 2)",
    );
    world.put("in/k=a%3D2/m=02/f", parquet([("id", ints([11]))]));
    world.put(
        "in/k=__HIVE_DEFAULT_PARTITION__/m=2/f",
        parquet([("id", ints([12]))]),
    );
    for _ in 0..2 {
        world
            .load("--from @in --mode replace-partition")
            .commits([2, 0, 0])
            .says(r#"\"k\" IS NULL AND \"m\" = '2'"#);
        assert_eq!(
            world.table(),
            ["11|a=2|2", "12|NULL|2", "3|a=2|3", "4|other|2"]
        );
    }
}

#[test]
fn replacing_a_partition_forgets_only_that_partitions_objects() {
    let world = World::new("CREATE TABLE t (id bigint, d int)");
    for (path, id) in [("first/d=1/a", 1), ("first/d=2/a", 2), ("second/d=01/a", 3)] {
        world.write(path, parquet([("id", ints([id]))]));
    }
    world.load("--from first").commits([2, 0, 0]);
    world
        .load("--from second --mode replace-partition")
        .commits([1, 0, 0]);
    world.load("--from first --from second").commits([1, 0, 0]);
    assert_eq!(world.table(), ["1|1", "2|2", "3|1"]);
}

#[test]
fn a_table_made_anew_has_seen_nothing() {
    let world = World::new(NOTES);
    world.write("a", notes(&[(1, "a")]));
    world.load("--from a").commits([1, 0, 0]);
    world.sql(&format!("DROP TABLE t; {NOTES}"));
    world.load("--from a").commits([1, 0, 0]);
}
