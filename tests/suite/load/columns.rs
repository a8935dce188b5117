//! Columns are matched by name, file by file.

use std::sync::Arc;

use arrow_array::NullArray;

use crate::support::World;
use crate::support::files::{ints, notes, parquet, texts};

#[test]
fn order_and_case_do_not_matter() {
    let world = World::new("CREATE TABLE t (userid bigint, dollars bigint, cents bigint)");
    world.write(
        "in/a",
        parquet([("UserId", ints([1])), ("cents", ints([5]))]),
    );
    world.write(
        "in/b",
        parquet([
            ("cents", ints([7])),
            ("userid", ints([2])),
            ("__index_level_0__", ints([0])),
        ]),
    );
    world
        .load("--from in")
        .commits([2, 0, 0])
        .finds("ignored-column", "note");
    assert_eq!(world.table(), ["1|NULL|5", "2|NULL|7"]);
}

#[test]
fn a_new_column_is_named_with_its_file_and_old_files_load_after_the_table_grows() {
    let world = World::new("CREATE TABLE t (a bigint, c bigint)");
    world.write("in/old", parquet([("a", ints([1])), ("c", ints([3]))]));
    world.write(
        "in/new",
        parquet([("a", ints([4])), ("b", ints([5])), ("c", ints([6]))]),
    );
    let refusal = world
        .load("--from in")
        .is_refused("extra-column")
        .says("column b is not in public.t, but is in new")
        .json();
    world
        .load("--from in --allow extra-column --dry-run")
        .exits(0)
        .finds("extra-column", "warning");
    world.sql(
        &refusal["advice"][0]
            .as_str()
            .unwrap()
            .replace(';', " NOT NULL DEFAULT 9"),
    );
    for flags in ["--mode replace", "--mode replace --key a"] {
        world.load(&format!("--from in {flags}")).commits([2, 0, 0]);
        assert_eq!(world.table(), ["1|3|9", "4|6|5"]);
    }
}

#[test]
fn a_merge_leaves_alone_what_a_file_does_not_have() {
    let world = World::new(
        "CREATE TABLE t (id bigint PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', \
         'b'), (2, 'a', 'b'), (3, 'a', 'b')",
    );
    world.write("in/a", parquet([("id", ints([1])), ("a", texts(["new"]))]));
    world.write("in/b", parquet([("id", ints([2])), ("b", texts(["NULL"]))]));
    world.write("in/c", parquet([("id", ints([3, 4]))]));
    world.load("--from in --mode merge").commits([3, 0, 1]);
    assert_eq!(
        world.table(),
        ["1|new|b", "2|a|NULL", "3|a|b", "4|NULL|NULL"]
    );
}

#[test]
fn the_database_fills_identity_default_and_generated_columns() {
    for flags in ["", "--key name"] {
        let world = World::new(
            "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, name text, \
             loaded_at date NOT NULL DEFAULT '2024-01-01',
             size int GENERATED ALWAYS AS (length(name)) STORED)",
        );
        world.write(
            "a",
            parquet([("name", texts(["abc"])), ("size", ints([99]))]),
        );
        world
            .load(&format!("--from a {flags}"))
            .commits([1, 0, 0])
            .finds("generated-column", "warning");
        assert_eq!(world.table(), ["1|abc|2024-01-01|3"]);
    }
}

#[test]
fn explicit_ids_come_with_the_setval_that_they_call_for() {
    let world = World::new(
        "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text)",
    );
    world.write("a", notes(&[(1, "x"), (7, "y")]));
    let report = world
        .load("--from a --mode merge")
        .commits([2, 0, 0])
        .json();
    world.sql(report["advice"][0].as_str().unwrap());
    assert_eq!(
        world.sql("INSERT INTO t (note) VALUES ('z') RETURNING id"),
        ["8"]
    );
    assert_eq!(
        world
            .load("--from a --mode merge")
            .commits([2, 0, 0])
            .json()["advice"],
        serde_json::json!([])
    );
}

#[test]
fn names_that_collide_by_case_or_by_length_are_refused() {
    let long = "n".repeat(63);
    let world = World::new(&format!("CREATE TABLE t (userid bigint, {long} bigint)"));
    world.write(
        "case",
        parquet([("UserId", ints([1])), ("userid", ints([2]))]),
    );
    world.write(
        "length",
        parquet([
            (format!("{long}_a").as_str(), ints([1])),
            (format!("{long}_b").as_str(), ints([2])),
        ]),
    );
    world
        .load("--from case")
        .is_refused("ambiguous-column")
        .says("UserId and userid");
    world.load("--from length").is_refused("ambiguous-column");
    assert_eq!(world.sql("SELECT count(*) FROM dunnage.loads"), ["0"]);
}

#[test]
fn a_column_that_is_all_null_in_one_file_takes_the_tables_type() {
    let world = World::new("CREATE TABLE t (id bigint, x bigint)");
    world.write(
        "in/1",
        parquet([("id", ints([1])), ("x", Arc::new(NullArray::new(1)) as _)]),
    );
    world.write("in/2", parquet([("id", ints([2])), ("x", ints([5]))]));
    world.load("--from in").commits([2, 0, 0]);
    assert_eq!(world.table(), ["1|NULL", "2|5"]);
}

#[test]
fn what_nothing_can_stand_in_for_is_refused() {
    let world = World::new(
        "CREATE TABLE t (id bigint NOT NULL, note text, price money); CREATE VIEW v AS SELECT * \
         FROM t",
    );
    world.write("lacking", parquet([("note", texts(["x"]))]));
    world.write("alien", parquet([("other", ints([1]))]));
    world.write(
        "money",
        parquet([("id", ints([1])), ("price", texts(["1.005"]))]),
    );
    world.load("--from lacking").is_refused("missing-column");
    world
        .load("--from alien --allow extra-column")
        .is_refused("no-columns");
    world.load("--from money").is_refused("unsupported-type");
    world
        .run("load v --from money --yes --json")
        .fails(2, "not-a-table");
}

#[test]
fn quotes_and_backslashes_in_names_and_values_stay_text() {
    let world = World::new(r#"CREATE TABLE t ("a""; --" varchar(3), "k'\" text)"#);
    world.put(
        r"in/k'%5C=x'%5C; --/it's\.parquet",
        parquet([("a\"; --", texts([r"\';--"]))]),
    );
    for _ in 0..2 {
        world
            .load("--from @in --mode replace-partition")
            .commits([1, 0, 0]);
    }
    assert_eq!(world.table(), [r"\';|x'\; --"]);
    world.load("--from @in").does_nothing();
}
