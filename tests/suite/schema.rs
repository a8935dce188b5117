//! `schema`: how a feed has changed, and what could be its key.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::files::{floats, ints, parquet, texts};

fn keys(report: &Value) -> Vec<Value> {
    report["keys"]
        .as_array()
        .unwrap()
        .iter()
        .map(|key| json!([key["columns"], key["repeats"]]))
        .collect()
}

#[test]
fn each_change_is_traced_to_its_first_file() {
    let world = World::new("");
    world.write("in/m=1/a", parquet([("a", ints([1])), ("c", ints([1]))]));
    world.write(
        "in/m=2/a",
        parquet([("a", ints([2])), ("b", texts(["x"])), ("C", ints([1]))]),
    );
    world.write(
        "in/m=10/a",
        parquet([("a", floats([3.0])), ("b", texts(["x"]))]),
    );
    world.write(
        "in/m=11/a",
        parquet([("a", floats([4.0])), ("b", texts(["x"]))]),
    );
    let run = world.run("schema in");
    run.exits(0)
        .says("b added as string, first in m=2/a")
        .says("a retyped from int64 to float64, first in m=10/a");
    run.says("c dropped, first in m=10/a")
        .says("int64 | float64");
    assert_eq!(
        world.run("schema in --json").json()["changes"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn keys_rest_on_all_the_rows_and_not_on_the_first() {
    let world = World::new("");
    let file = |ids: std::ops::Range<i64>| {
        parquet([
            ("id", ints(ids.clone())),
            ("kind", ints(ids.map(|id| id % 2))),
        ])
    };
    world.write("in/shard=a/f", file(0..110_000));
    assert_eq!(
        keys(&world.run("schema in --json").json()),
        [json!([["id"], 0])]
    );
    world.write("in/shard=b/f", file(0..3));
    assert_eq!(
        keys(&world.run("schema in --json").json()),
        [json!([["id", "shard"], 0]), json!([["id"], 3])]
    );

    world.write("lines.csv", "order,line,note\n1,1,\n1,2,\n2,1,\n2,,\n");
    world
        .run("schema lines.csv")
        .says("✓ order, line: unique in all 4 rows; NULL in 1")
        .says("✗ order: 2 repeats");
}
