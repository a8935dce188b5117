//! `ls` and `tables`.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::files::notes;

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item["uri"].as_str().unwrap().rsplit('/').next().unwrap())
        .collect()
}

#[test]
fn s3_and_a_folder_list_alike_and_skip_the_same_markers() {
    let world = World::new("");
    for key in [
        "orders/d=1/a b+c&é.parquet",
        "orders/_SUCCESS",
        "orders/x_$folder$",
        "orders/d=1/.a.crc",
        "orders/_temporary/0/p",
        "orders_old/z",
    ] {
        world.put(key, notes(&[(1, "x")]));
        world.write(key, notes(&[(1, "x")]));
    }
    for source in ["@orders", "orders"] {
        let listed = world.run(&format!("ls {source} --json")).exits(0).json();
        assert_eq!(names(&listed["objects"]), ["a b+c&é.parquet"]);
        assert_eq!(listed["skipped"].as_array().unwrap().len(), 4);
        assert_eq!(
            (&listed["partitions"][0]["path"], &listed["bytes"]),
            (&json!("d=1/"), &json!(notes(&[(1, "x")]).len()))
        );
        world
            .run(&format!("ls {source}"))
            .exits(0)
            .says("d=1/")
            .says("skipped _SUCCESS");
    }
    world
        .run("ls s3://")
        .exits(0)
        .says(&format!("s3://{}/", world.name));
}

#[test]
fn a_listing_goes_on_past_its_first_page() {
    let world = World::new("");
    std::thread::scope(|scope| {
        for part in 0..4 {
            let world = &world;
            scope.spawn(move || {
                (0..260).for_each(|number| world.put(&format!("many/p={part}/{number}"), *b"x"))
            });
        }
    });
    assert_eq!(world.run("ls @many --json").exits(0).json()["files"], 1_040);
}

#[test]
fn a_wrong_source_gets_one_clear_message() {
    let world = World::new("");
    world
        .run("ls @nothing/here --json")
        .fails(2, "not-found")
        .says("nothing/here/");
    world
        .run("ls s3://no-such-bucket/x/ --json")
        .fails(4, "not-found")
        .says("does not exist");
    world
        .run("ls nowhere --json")
        .fails(2, "not-found")
        .says("nowhere");
    world
        .run("ls https://example.org/x --json")
        .fails(2, "source")
        .says("s3://BUCKET");
    world.run("ls --no-such-flag --json").fails(2, "usage");
    world.run("lod --json").fails(2, "not-found").says("--help");
    assert_eq!(world.run("ls nowhere").exits(2).stderr.lines().count(), 2);
}

#[test]
fn a_table_shows_its_columns_keys_and_drift() {
    let world = World::new(
        r#"CREATE SCHEMA "Sales"; CREATE DOMAIN code AS varchar(4) NOT NULL;
           CREATE TABLE "Sales"."O'rders" (id bigint PRIMARY KEY, a code, b numeric(9,2) DEFAULT 0,
               UNIQUE (b, a) INCLUDE (id));
           INSERT INTO "Sales"."O'rders" VALUES (1, 'x', 1); ANALYZE"#,
    );
    world.write(
        "schemas/orders.yml",
        "table: '\"Sales\".\"O''rders\"'\ncolumns: [{name: id, type: int8}, {name: a, type: \
         varchar(8)}]",
    );
    let name = r#""Sales"."O'rders""#;
    assert_eq!(
        world.run("tables --json").exits(0).json()["tables"],
        json!([{"table": name, "kind": "table", "label": "table", "estimated_rows": 1}])
    );
    let table = world.run(&format!("tables {name} --json")).exits(0).json();
    assert_eq!(
        table["columns"][1],
        json!({
            "name": "a", "type": "varchar(4)", "limit": 4, "nullable": false, "default": null,
            "comment": null, "encoding": null, "readable": true,
        })
    );
    assert_eq!(
        table["keys"],
        json!([{"primary": true, "columns": ["id"]}, {"primary": false, "columns": ["b", "a"]}])
    );
    world
        .run(&format!("tables {name}"))
        .says("! a is varchar(4) in the table but varchar(8) in schemas/orders.yml")
        .says("✗ b is in the table but not in");
    world
        .run("tables sales.o'rders --json")
        .fails(2, "no-such-table")
        .says("Did you mean");
}
