//! What there is to know of a table, without psql.

use serde_json::json;

use crate::support::World;
use crate::support::site::Site;
use crate::support::terminal::{DOWN, ENTER, Terminal};

const TABLES: &str = "CREATE TABLE owners (id int PRIMARY KEY);
    CREATE TABLE t (id int CONSTRAINT positive CHECK (id > 0), owner int REFERENCES owners,
        day date) PARTITION BY RANGE (day);
    CREATE TABLE t_march PARTITION OF t FOR VALUES FROM ('2024-03-01') TO ('2024-04-01');
    CREATE INDEX by_owner ON t (owner);
    CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
    COMMENT ON TABLE t IS 'ours'; COMMENT ON COLUMN t.owner IS 'who pays'";

#[test]
fn a_table_is_described_with_its_indexes_constraints_views_and_partitions() {
    let world = World::new(TABLES);
    let described = |name: &str| world.run(&format!("tables {name} --json")).exits(0).json();
    let table = described("t");
    assert_eq!(table["label"], "partitioned");
    assert_eq!(table["comment"], "ours");
    assert_eq!(table["columns"][1]["comment"], "who pays");
    assert_eq!(table["indexes"][0]["name"], "by_owner");
    assert_eq!(
        table["checks"],
        json!([{"name": "positive", "definition": "CHECK (id > 0)"}])
    );
    assert_eq!(table["foreign_keys"][0]["name"], "t_owner_fkey");
    assert_eq!(table["dependent_views"], json!(["public.m"]));
    let bounds = "FOR VALUES FROM ('2024-03-01') TO ('2024-04-01')";
    assert_eq!(
        table["partitions"],
        json!([{"name": "public.t_march", "bounds": bounds}])
    );
    assert!(table["size_bytes"].as_u64().unwrap() > 0);
    assert_eq!(described("t_march")["partition_of"]["name"], "public.t");
    let view = described("m");
    assert_eq!(view["label"], "materialised view");
    assert!(view["definition"].as_str().unwrap().contains("FROM t"));
}

#[test]
fn redshift_adds_its_keys_and_encodings() {
    let site = Site::stand_in("id bigint, note varchar(9)");
    let table = site.run("tables $t --json").exits(0).json();
    assert_eq!(table["notes"], json!([]));
    assert!(table["distribution"].is_string(), "{table}");
    assert!(table["columns"][0]["encoding"].is_string(), "{table}");
}

#[test]
fn a_partition_is_found_by_name_and_a_key_jumps_to_a_tables_other_screens() {
    let world = World::new(TABLES);
    world.write("schemas/t.yaml", "table: t\nsource: in\n");
    world.write("in/the-file.csv", "id,day\n1,2024-03-05\n");
    world.load("").commits([1, 0, 0]);
    let mut console = Terminal::open(&world, "");
    console
        .press("3")
        .see("owners")
        .press("/t_march\r")
        .press(ENTER)
        .see("partition of");
    console.press("1").see("1 table checked");
    console
        .press("J")
        .see("go to its")
        .press(DOWN)
        .press(ENTER)
        .see("the-file.csv");
    console
        .press("J")
        .see("go to its")
        .press(DOWN)
        .press(DOWN)
        .press(DOWN)
        .press(ENTER)
        .see("append");
}

#[test]
fn a_user_with_grants_on_some_columns_sees_those() {
    let mut world = World::new(
        "CREATE TABLE t (id int, secret text); INSERT INTO t VALUES (4711, \
        'x')",
    );
    let role = format!("\"{}\"", world.name);
    world.sql(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'p'; GRANT SELECT (id) ON t TO {role}"
    ));
    world.set("PGUSER", &world.name.clone());
    world.set("PGPASSWORD", "p");
    let table = world.run("tables t --json").exits(0).json();
    assert_eq!(table["columns"][1]["readable"], false);
    Terminal::open(&world, "")
        .press("3")
        .see("public")
        .press(ENTER)
        .see("4711");
}
