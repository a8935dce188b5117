use serde_json::{Value, json};

use super::without_warehouse;
use crate::support::files::floats;
use crate::support::files::ints;
use crate::support::files::parquet;
use crate::support::files::texts;

fn column(report: &Value, name: &str) -> Value {
    let mut columns = report["columns"].as_array().unwrap().iter();
    columns
        .find(|column| column["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {report}"))
        .clone()
}

fn ends(column: &Value) -> Value {
    json!([column["min"], column["max"], column["distinct"]])
}

#[test]
fn every_column_is_summed_up_whatever_its_file() {
    let world = without_warehouse();
    world.write(
        "in/day=2024-02-01/a.csv",
        "id,price,code\n9,1.50,007\n10,-2,007\n",
    );
    world.write(
        "in/day=2024-02-02/b.jsonl",
        r#"{"id":10,"price":1.5,"code":"b","user":{"tags":["x","y","x"],"age":30}}"#,
    );
    world.write(
        "in/day=2024-02-02/c.parquet",
        parquet([("id", ints([100])), ("price", floats([f64::NAN]))]),
    );
    let report = world.run("profile in --stats --json").exits(0).json();
    assert_eq!(ends(&column(&report, "id")), json!([9, 100, 3]));
    assert_eq!(
        column(&report, "id")["top"][0],
        json!({"value": 10, "count": 2})
    );
    assert_eq!(ends(&column(&report, "price")), json!([-2, 1.5, 3]));
    assert_eq!(ends(&column(&report, "code")), json!(["007", "b", 2]));
    assert_eq!(
        ends(&column(&report, "day")),
        json!(["2024-02-01", "2024-02-02", 2])
    );
    assert_eq!(column(&report, "user.age")["nulls"], 3);
    assert_eq!(
        column(&report, "user.tags[]")["top"][0],
        json!({"value": "x", "count": 2})
    );
    assert!(
        column(&world.run("profile in --json").json(), "id")
            .get("min")
            .is_none()
    );
    world.run("profile in --stats").says("007 67%");
}

#[test]
fn many_values_are_estimated_and_none_is_cached() {
    let world = without_warehouse();
    for part in 0..2 {
        let ids = part * 60_000..(part + 1) * 60_000;
        let notes = ids.clone().map(|id| {
            if id % 10 == 0 {
                "commonplace".into()
            } else {
                format!("secret-{id}")
            }
        });
        world.write(
            &format!("in/{part}.parquet"),
            parquet([("id", ints(ids)), ("note", texts(notes))]),
        );
    }
    let report = world.run("profile in --stats --json").exits(0).json();
    for (name, exact) in [("id", 120_000.0), ("note", 108_001.0)] {
        let estimate = column(&report, name)["distinct"].as_f64().unwrap();
        assert!((estimate / exact - 1.0).abs() < 0.04, "{name}: {estimate}");
    }
    assert_eq!(
        column(&report, "note")["top"],
        json!([{"value": "commonplace", "count": 12_000}])
    );
    world
        .shell("grep -rlE 'commonplace|secret-' . --exclude-dir=in")
        .exits(1);
}
