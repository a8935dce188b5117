//! `gaps`.

use serde_json::{Value, json};

use crate::support::World;

fn ranges(report: &Value) -> Vec<String> {
    report["ranges"].as_array().unwrap().iter().map(|range| format!("{}..{}", range["first"], range["last"])).collect()
}

#[test]
fn duplicates_hide_no_gap_and_disorder_invents_none() {
    let world =
        World::new("CREATE TABLE t (id integer); INSERT INTO t VALUES (7), (2), (1), (2), (2), (NULL), (5), (8), (8)");
    let report = world.run("gaps t --json").exits(1).json();
    assert_eq!([&report["missing_ids"], &report["duplicate_ids"]], [3, 2]);
    assert_eq!(report["ranges"][0], json!({"first": 3, "last": 4, "status": "unchecked", "files": []}));
    assert_eq!(ranges(&report), ["3..4", "6..6"]);
    world.run("gaps t").exits(1).says("3 IDs missing from 1–8, in 2 ranges; 2 IDs repeated");
}

#[test]
fn a_range_shows_what_is_missing_at_its_ends() {
    let world = World::new("CREATE TABLE t (n bigint PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20)");
    world.run("gaps t").exits(0).says("no n is missing from 1–20");
    assert_eq!(
        ranges(&world.run("gaps t --range -1..5 --range 18..30 --range 25..26 --range 90..91 --json").exits(1).json()),
        ["-1..0", "21..30", "90..91"]
    );
}

#[test]
fn ids_at_the_ends_of_bigint_neither_overflow_nor_get_enumerated() {
    let world = World::new(
        "CREATE TABLE t (id bigint); INSERT INTO t VALUES (-9223372036854775808), (9223372036854775807), (9223372036854775807)",
    );
    let report = world.run("gaps t --json").exits(1).json();
    assert_eq!(ranges(&report), ["-9223372036854775807..9223372036854775806"]);
    assert_eq!(report["missing_ids"], u64::MAX - 1);
}

#[test]
fn an_empty_table_has_no_gaps_and_text_has_no_ids() {
    let world = World::new("CREATE TABLE t (n bigint, note text)");
    assert_eq!(world.run("gaps t --id n --json").exits(0).json()["ranges"], json!([]));
    world.run("gaps t --json").fails(2, "no-id");
    world.run("gaps t --id note --json").fails(2, "no-id");
    world.run("gaps t --id nope --json").fails(2, "no-such-column");
}
