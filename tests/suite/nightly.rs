//! `load --all`, several environments, and `init`.

use serde_json::Value;

use crate::support::files::{ids, notes};
use crate::support::site::Site;
use crate::support::{Run, World};

fn outcomes(run: &Run) -> Vec<String> {
    let describe = |report: &Value| {
        format!(
            "{} {} {}",
            report["table"], report["outcome"], report["rows_loaded"]
        )
        .replace('"', "")
    };
    run.json()["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn every_table_is_loaded_whatever_becomes_of_the_others() {
    let world = World::new(
        "CREATE TABLE a (id bigint); CREATE TABLE b (id smallint); CREATE TABLE c (id bigint); \
         CREATE TABLE d (id bigint)",
    );
    let yesterday = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - 86_400)
        .unwrap()
        .strftime("%F");
    for (table, rows) in [("a", 1..3), ("b", 70_000..70_001)] {
        world.write(
            &format!("schemas/{table}.yaml"),
            format!("table: {table}\nsource: {table}\ndated: '%Y-%m-%d/'"),
        );
        world.write(&format!("{table}/{yesterday}/f"), ids(rows));
        world.write(&format!("{table}/2001-01-01/f"), ids([9]));
    }
    world.write("schemas/broken.yaml", "table: [");
    world.write("schemas/c.yaml", "table: c\nsource: c.csv");
    world.write("c.csv", "id\n1\n");
    world.write("schemas/d.yaml", "table: d");
    world.run("load --all --json").fails(2, "usage");
    world
        .run("load --all --date yesterday --dry-run")
        .exits(3)
        .says("Of 4 loads, 2 planned, 2 did not go through");

    let run = world.run("load --all --date yesterday --jobs 3 --yes --json");
    assert_eq!(
        outcomes(run.exits(3)),
        [
            "public.a committed 2",
            "public.b refused 0",
            "schemas/broken.yaml rolled_back 0",
            "public.c committed 1"
        ]
    );
    world.write("c.csv", "PK\x03\x04");
    world
        .run("load --all --date yesterday --allow ledger-stale --yes")
        .exits(4)
        .says("70000")
        .says("1 had nothing to do");
}

#[test]
fn two_warehouses_are_filled_from_the_same_objects_each_with_its_own_outcome() {
    let site = Site::stand_in("id bigint, note varchar(4)");
    let other = World::new("");
    other.sql(&site.spelled(&format!(
        "CREATE SCHEMA {}; CREATE TABLE $t (id smallint, note varchar(4))",
        site.world.name
    )));
    let url = format!(
        "postgresql://tester:{}@127.0.0.1:{}/{}?sslmode=disable",
        crate::support::PASSWORD,
        crate::support::setting("DUNNAGE_TEST_PG_PORT"),
        other.name
    );
    site.configure(|text| format!("{text}  other:\n    warehouse: {url}\n"));
    site.put("in/a", notes(&[(1, "éééé")]));
    // An object that lands while the first is loading belongs to neither.
    let bucket = site.world.name.clone();
    let late = notes(&[(70_000, "late")]);
    site.cluster().before("LOCK ", move || {
        let upload = crate::support::S3
            .put_object()
            .bucket(bucket)
            .key("in/late")
            .body(late.into());
        crate::support::RUNTIME.block_on(upload.send()).unwrap();
    });
    let run = site.load("--from @in --env test --env other");
    assert_eq!(run.exits(0).json()["tables"][1]["env"], "other");
    assert_eq!(
        [site.table(), other.sql(&site.spelled("SELECT * FROM $t"))],
        [["1|éé"], ["1|éééé"]]
    );
    let outcomes = outcomes(site.load("--from @in --env other --env test").exits(3));
    assert!(
        outcomes[0].ends_with("refused 0") && outcomes[1].ends_with("committed 1"),
        "{outcomes:?}"
    );
    site.run("tables --env test --env other --json")
        .fails(2, "usage");
}

#[test]
fn init_writes_a_configuration_that_works_and_the_schemas_that_are_checked_in() {
    let world = World::new("CREATE TABLE t (id bigint)");
    world
        .run("init --scratch s3://bucket/dunnage/ --region eu-west-1")
        .exits(0)
        .says("Wrote dunnage.yaml");
    let written = std::fs::read_to_string(world.path("dunnage.yaml")).unwrap();
    assert!(
        written.contains(&world.name) && !written.contains(crate::support::PASSWORD),
        "{written}"
    );
    world.run("tables").exits(0).says("public.t");
    world.run("init --json").fails(2, "exists");
    world.run("init --editor-schemas").exits(0);
    assert_eq!(
        std::fs::read_to_string(world.path("dunnage.yaml")).unwrap(),
        written
    );
    for name in ["schemas/dunnage.schema.json", "schemas/table.schema.json"] {
        let kept = std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap_or_default();
        assert!(
            std::fs::read_to_string(world.path(name)).unwrap() == kept,
            "{name} is out of date: run `dunnage init --editor-schemas`"
        );
    }
}
