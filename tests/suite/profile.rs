//! `profile`.

use std::sync::Arc;

use arrow_array::{BinaryArray, NullArray};
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::files::{floats, ints, notes, parquet, parquet_with, texts};
use crate::support::proxy::Proxy;
use crate::support::terminal::Terminal;
use crate::support::{World, setting};

#[test]
fn thirty_characters_are_thirty_one_bytes() {
    let world = World::new("CREATE TABLE t (id bigint, note varchar(30))");
    world.write(
        "a",
        notes(&[(1, &format!("á{}", "x".repeat(29))), (2, "NULL"), (3, "")]),
    );
    let note = &world.run("profile a --table t --json").exits(0).json()["columns"][1];
    assert_eq!(
        [
            &note["max_chars"],
            &note["max_bytes"],
            &note["total_bytes"],
            &note["nulls"],
            &note["over_limit"]
        ],
        [30, 31, 31, 1, 0]
    );
    assert_eq!(
        (&note["unit"], &note["type"]),
        (&json!("chars"), &json!("string"))
    );
    let note = &world
        .run("profile a --table t --unit bytes --json")
        .exits(1)
        .json()["columns"][1];
    assert_eq!(
        note["histogram"].as_array().unwrap().last(),
        Some(&json!({"from": 31, "to": 31, "count": 1}))
    );
    assert_eq!(
        note["longest"][0],
        json!({"length": 31, "file": "a", "row": 1})
    );
}

#[test]
fn a_partition_is_measured_whole_across_files_and_row_groups() {
    let world = World::new("CREATE TABLE t (id bigint, note varchar(100))");
    let small_groups = WriterProperties::builder()
        .set_max_row_group_row_count(Some(100))
        .build();
    let long = |row: i64| "x".repeat(if row == 777 { 262 } else { 5 });
    world.put(
        "d/a",
        parquet_with(
            small_groups,
            [
                ("id", ints(1..=1_000)),
                ("note", texts((1..=1_000).map(long))),
            ],
        ),
    );
    world.put(
        "d/b",
        parquet([
            ("NOTE", texts(["y".repeat(70_000)])),
            ("id", Arc::new(NullArray::new(1)) as _),
        ]),
    );
    world.put("d/c", parquet([("id", ints([1, 2]))]));
    let profile = world.run("profile @d --table t --json").exits(1).json();
    assert_eq!([&profile["files"], &profile["rows"]], [3, 1_003]);
    assert_eq!(
        profile["columns"][0],
        json!({"name": "id", "type": "int64", "nulls": 1})
    );
    let note = &profile["columns"][1];
    assert_eq!(
        [&note["max_bytes"], &note["over_limit"], &note["nulls"]],
        [70_000, 2, 2]
    );
    assert_eq!(
        note["longest"][1],
        json!({"length": 262, "file": "a", "row": 777})
    );
    world
        .run("profile @d --table t")
        .exits(1)
        .says("limit 100")
        .says("262 characters at a row 777");
    let sampled = world.run("profile @d --sample 1 --json").exits(0).json();
    assert_eq!(
        [
            &sampled["files"],
            &sampled["files_listed"],
            &sampled["rows"]
        ],
        [1, 3, 1_000]
    );
}

#[test]
fn bytes_without_an_annotation_are_text_and_no_warehouse_is_needed() {
    let mut world = World::new("");
    world.unset("PG");
    world.write(
        "a",
        parquet([(
            "note",
            Arc::new(BinaryArray::from_vec(vec![b"hey", b"\xff"])) as _,
        )]),
    );
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns: [{name: note, type: varchar(2)}]",
    );
    let note = &world.run("profile a --table t --json").exits(1).json()["columns"][0];
    assert_eq!(
        [&note["max_chars"], &note["over_limit"], &note["not_utf8"]],
        [3, 1, 1]
    );
}

#[test]
fn only_the_bytes_that_are_needed_are_fetched() {
    let mut world = World::new("");
    let rows = 600_000;
    let small_pages = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_data_page_size_limit(1 << 15)
        .build();
    let file = parquet_with(
        small_pages,
        [
            ("noise", floats((0..rows).map(f64::from))),
            (
                "note",
                texts((0..rows).map(|row| if row == 0 { "first" } else { "NULL" })),
            ),
        ],
    );
    let size = file.len();
    world.put("big", file);
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_S3_PORT"), None);
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", proxy.port),
    );
    assert_eq!(
        world.run("profile @big --json").exits(0).json()["rows"],
        rows
    );
    Terminal::open(&world, "@big").see("▶ 0       first");
    assert!(
        proxy.downloaded() < size / 10,
        "{} of {size} bytes were fetched",
        proxy.downloaded()
    );
}

#[test]
fn a_repeat_gives_the_same_profile_from_fewer_bytes_and_the_cache_holds_no_value() {
    let mut world = World::new("");
    let file = |part: usize| {
        let value = |row: usize| format!("secret-{part}-{row:06}-{}", "é".repeat(row % 7 + part));
        parquet([("note", texts((0..20_000).map(value)))])
    };
    (0..6).for_each(|part| world.put(&format!("in/{part}"), file(part)));
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_S3_PORT"), None);
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", proxy.port),
    );
    let measure = |flags: &str| {
        let before = proxy.downloaded();
        let run = world.run(&format!("profile @in/ --json {flags}"));
        (run.exits(0).json(), proxy.downloaded() - before)
    };
    let [first, repeat, uncached] = ["", "", "--no-cache"].map(measure);
    assert_eq!((&repeat.0, &uncached.0), (&first.0, &first.0));
    assert!(
        repeat.1 < first.1 / 2 && uncached.1 > first.1 * 9 / 10,
        "{:?}",
        [first.1, repeat.1, uncached.1]
    );
    let cached: Vec<_> = walkdir::WalkDir::new(world.path(""))
        .into_iter()
        .flatten()
        .filter(|found| found.file_type().is_file())
        .collect();
    assert_eq!(cached.len(), 1);
    assert!(
        !std::fs::read_to_string(cached[0].path())
            .unwrap()
            .contains("secret")
    );

    world.put("in/2", file(9));
    assert_eq!(measure("").0, measure("--no-cache").0);
}

#[test]
fn without_a_warehouse_the_configuration_says_how_widths_are_counted() {
    let mut world = World::new("");
    world.unset("PG");
    world.write("in/a.csv", "note\nééé\n");
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns: [{name: note, type: varchar(4)}]",
    );
    world.run("profile in --table t").exits(0);
    world.write(
        "dunnage.yaml",
        "environments: {e: {scratch: 's3://b/scratch/'}}",
    );
    world.run("profile in --table t").exits(1).says("bytes");
}
