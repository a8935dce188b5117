//! Trimming, rejecting and nulling: nothing is changed without being counted.

use std::sync::Arc;

use arrow_array::StructArray;
use serde_json::{Value, json};

use super::NOTES;
use crate::support::files::{ints, notes, parquet, texts};
use crate::support::{Run, World};

fn rejects(run: &Run) -> Vec<Value> {
    let text = std::fs::read_to_string(run.json()["rejects_file"].as_str().unwrap()).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn both_routes_trim_only_what_is_too_long_and_count_trailing_blanks() {
    for (flags, route) in [("", "direct"), ("--key id", "staged")] {
        let world = World::new(NOTES);
        world.write(
            "a",
            notes(&[
                (1, "日本語🙂é"),
                (2, "日本語🙂éx"),
                (3, "ab      "),
                (4, "NULL"),
                (5, ""),
            ]),
        );
        let report = world
            .load(&format!("--from a {flags}"))
            .commits([5, 0, 0])
            .json();
        assert_eq!(
            (
                &report["route"],
                &report["trimmed"][0]["rows"],
                &report["trimmed"][0]["longest"]
            ),
            (&json!(route), &json!(2), &json!(8))
        );
        assert_eq!(
            world.table(),
            ["1|日本語🙂é", "2|日本語🙂é", "3|ab   ", "4|NULL", "5|"]
        );
    }
}

#[test]
fn where_widths_count_bytes_the_cut_keeps_whole_characters() {
    for flags in ["", "--key id"] {
        let world = World::with_database(
            "ENCODING 'SQL_ASCII'",
            "CREATE TABLE t (id bigint, note varchar(32))",
        );
        let digits = "0".repeat(30);
        world.write(
            "a",
            notes(&[
                (1, &format!("中{digits}")),
                (2, &format!("{digits}中")),
                (3, &format!("{digits}é\né")),
            ]),
        );
        assert_eq!(
            world
                .load(&format!("--from a {flags}"))
                .commits([3, 0, 0])
                .json()["trimmed"][0]["unit"],
            "bytes"
        );
        assert_eq!(
            world.table(),
            [
                format!("1|中{}", &digits[1..]),
                format!("2|{digits}"),
                format!("3|{digits}é")
            ]
        );
    }
}

#[test]
fn keys_partitions_numbers_and_json_are_never_trimmed() {
    let world = World::new("CREATE TABLE t (id bigint, note varchar(5))");
    let nested = StructArray::try_from(vec![("member", texts(["x".repeat(70_000)]))]).unwrap();
    world.write("key", notes(&[(1, "abcdef")]));
    world.write("folder/note=abcdef/a", parquet([("id", ints([1]))]));
    world.write("number", parquet([("note", ints([1_234_567]))]));
    world.write("json", parquet([("note", Arc::new(nested) as _)]));
    for flags in [
        "--from key --key note",
        "--from key --overflow fail",
        "--from folder",
        "--from number",
        "--from json",
        "--from key --key note --bad-records null",
    ] {
        world.load(flags).is_refused("overflow").says("row 1");
    }
    world.load("--from key --allow overflow").fails(2, "usage");
    assert!(world.table().is_empty());
}

#[test]
fn rejected_rows_are_set_aside_whole_and_are_not_counted_as_trimmed() {
    let world = World::new("CREATE TABLE t (id smallint, note varchar(5))");
    world.write(
        "a",
        notes(&[(1, "ok"), (70_000, "too long"), (3, "also too long")]),
    );
    let run = world.load("--from a --bad-records reject");
    assert_eq!(run.commits([2, 1, 0]).json()["trimmed"][0]["rows"], 1);
    let expected = json!({
        "object": world.path("a"), "row": 2, "action": "rejected",
        "column": "id", "reason": "`70000` is out of range",
        "original": {"id": "70000", "note": "too long"},
    });
    assert_eq!(rejects(&run), [expected]);
    world.load("--from a --bad-records reject").does_nothing();

    let run = world.load(
        "--from a --bad-records reject --overflow reject --reload --key id --rejects-dir aside",
    );
    assert_eq!(rejects(run.commits([0, 2, 1])).len(), 3);
    assert_eq!(world.table(), ["1|ok", "3|also "]);
}

#[test]
fn a_nulled_value_keeps_its_row_and_its_original_but_a_key_is_never_nulled() {
    let world = World::new("CREATE TABLE t (id smallint, note text)");
    world.write("a", notes(&[(70_000, "x")]));
    world
        .load("--from a --bad-records null --key id")
        .is_refused("bad-record");
    let run = world.load("--from a --bad-records null");
    assert_eq!(
        rejects(run.commits([1, 0, 0]).finds("nulled", "warning"))[0]["original"]["id"],
        "70000"
    );
    assert_eq!(world.table(), ["NULL|x"]);
}

#[test]
fn a_load_that_cannot_keep_its_rejects_does_not_commit_and_a_failed_one_leaves_none() {
    let world =
        World::new("CREATE TABLE t (id smallint CHECK (id <> 2 OR tableoid = 0), note text)");
    world.write("a", notes(&[(1, "x"), (70_000, "x")]));
    world
        .load("--from a --bad-records reject --rejects-dir a/below")
        .fails(4, "rejects-file");
    world.write("b", notes(&[(2, "x"), (70_000, "x")]));
    world
        .load("--from b --bad-records reject --rejects-dir aside")
        .fails(4, "warehouse");
    assert_eq!(
        (
            world.table().len(),
            world.path("aside").read_dir().unwrap().count()
        ),
        (0, 0)
    );
}

#[test]
fn the_schema_file_can_strip_nuls_and_limit_the_values() {
    let world = World::new("CREATE TABLE t (id bigint, note char(5))");
    world.write(
        "schemas/t.yaml",
        "table: t\nkey: [id]\ncolumns: [{name: id, type: bigint}, {name: note, type: char(5), \
         nul: strip, accepted: [a, ab]}]",
    );
    world.write(
        "good",
        notes(&[(1, "\0a"), (2, "a\0b"), (3, "NULL"), (4, "a ")]),
    );
    world.write("bad", notes(&[(5, "EUR")]));
    world
        .load("--from good")
        .commits([4, 0, 0])
        .says("2 values stripped of NUL");
    world
        .load("--from bad")
        .is_refused("bad-record")
        .says("`EUR` is not one of the accepted values");
    assert_eq!(world.table(), ["1|a    ", "2|ab   ", "3|NULL", "4|a    "]);
}

#[test]
fn inspect_reports_every_problem_at_once() {
    let world = World::new("CREATE TABLE t (id smallint, note varchar(1))");
    world.write("in/a", notes(&[(70_000, "x")]));
    world.write(
        "in/b",
        parquet([("note", texts(["long"])), ("more", ints([1]))]),
    );
    world
        .load("--from in --overflow fail")
        .is_refused("bad-record")
        .is_refused("overflow")
        .is_refused("extra-column");
}

#[test]
fn a_foreign_key_is_not_trimmed_into_another_rows_key_and_an_unknown_label_is_a_bad_record() {
    let world = World::new(
        "CREATE TYPE mood AS ENUM ('good'); CREATE TABLE parent (code varchar(3) PRIMARY KEY); \
         INSERT INTO parent VALUES ('abc');
         CREATE TABLE t (code varchar(3) REFERENCES parent, mood mood)",
    );
    world.write(
        "a",
        parquet([
            ("code", texts(["abcdef", "abc", "abc"])),
            ("mood", texts(["good", "so-so", "good"])),
        ]),
    );
    world
        .load("--from a")
        .is_refused("overflow")
        .is_refused("bad-record")
        .says("a row 2: `so-so`");
    world
        .load("--from a --overflow reject --bad-records reject")
        .commits([1, 2, 0]);
}
