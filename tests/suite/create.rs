//! Generated tables: `load --create`, `ddl --yaml`, the console's editor, and whole external
//! schemas.

use crate::support::files::{ids, notes};
use crate::support::proxy::{Cut, Proxy};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, Terminal};
use crate::support::{Run, World, setting};

on_every_warehouse! {
    a_feed_gets_its_table_by_its_data_or_its_schema_file("id bigint")
}

const FEED: &str = concat!(
    r#"{"ID":1,"zip":"0870","Order":"first","price":1.25,"ok":true,"#,
    r#""at":"2024-02-29T10:00:00Z","tags":["a"],"x":null}"#,
    "\n",
    r#"{"ID":2,"zip":"1360","Order":"ten bytes.","price":3,"ok":false,"#,
    r#""at":null,"tags":{},"x":null}"#,
);

fn columns(site: &Site) -> Vec<String> {
    let table = site.run("tables $t --json").exits(0).json();
    table["columns"]
        .as_array()
        .unwrap()
        .iter()
        .map(|column| format!("{} {}", column["name"], column["type"]).replace('"', ""))
        .collect()
}

fn a_feed_gets_its_table_by_its_data_or_its_schema_file(site: &Site) {
    site.sql("DROP TABLE $t");
    site.put("in/year=2024/month=02/a", FEED);
    site.load("--from @in")
        .fails(2, "no-such-table")
        .says("--create");
    site.run("load $t --from @in --create --dry-run")
        .exits(0)
        .says("CREATE TABLE");
    let id = site
        .load("--from @in --create")
        .commits([2, 0, 0])
        .finds("unknown-type", "warning")
        .json()["load_id"]
        .clone();
    let (price, tags) = if site.is_redshift {
        ("price numeric(38,9)", "tags super")
    } else {
        ("price numeric", "tags jsonb")
    };
    let expected = [
        "id bigint",
        "zip varchar(16)",
        "order varchar(20)",
        price,
        "ok boolean",
        "at timestamptz",
        tags,
        "x varchar(256)",
        "year bigint",
        "month varchar(16)",
    ];
    assert_eq!(columns(site), expected);
    site.load("--from @in --create").does_nothing();
    site.run(&format!("history {}", id.as_str().unwrap()))
        .exits(0)
        .says("committed");

    site.sql("DROP TABLE $t");
    let yaml = site
        .run("ddl @in --table $t --yaml")
        .exits(0)
        .says("dated: year=%Y/month=%m/\npartitions: [year, month]")
        .stdout
        .clone();
    site.world.write(
        "schemas/t.yaml",
        yaml.replace("varchar(20)", "varchar(5)")
            .replace("bigint}", "bigint, nullable: false}")
            + "key: [id]",
    );
    site.load("--create --partition day=1")
        .fails(2, "usage")
        .says("year, month");
    assert_eq!(
        site.load("--create --date 2024-02-29")
            .commits([2, 0, 0])
            .json()["trimmed"][0]["rows"],
        1
    );
    site.run("tables $t").says("No drift").says("primary");
}

#[test]
fn a_load_that_does_not_commit_leaves_no_table() {
    let mut world = World::new("");
    world.write("bad.json", "{\"id\":1}\nbroken");
    world.write("good", notes(&[(1, "a")]));
    world
        .load("--from bad.json --create")
        .is_refused("bad-record");
    world
        .run("load nowhere.t --from good --create --yes --json")
        .fails(2, "no-such-schema");
    world.write("twins.csv", "a,A\n1,2\n");
    world
        .load("--from twins.csv --create")
        .is_refused("ambiguous-column");
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns: [{name: id, type: 'int); DROP TABLE x; --'}]",
    );
    world.load("--from good --create").fails(2, "config");
    world.write("schemas/t.yaml", "table: t");

    let proxy = Proxy::new(
        &setting("DUNNAGE_TEST_PG_PORT"),
        Some((".objects VALUES (", Cut::After)),
    );
    world.set("PGPORT", &proxy.port);
    let id = world.load("--from good --create").exits(4).json()["load_id"].clone();
    world
        .run(&format!("history {}", id.as_str().unwrap()))
        .exits(0)
        .says("did not commit");
    assert_eq!(world.sql("SELECT to_regclass('t')"), ["NULL"]);
}

#[test]
fn of_loads_that_race_to_create_it_one_does() {
    let world = World::new("");
    world.write("a", ids(1..=9));
    let loads: Vec<_> = (0..3)
        .map(|_| world.start("load t --from a --create --yes --json"))
        .collect();
    let runs: Vec<Run> = loads.into_iter().map(Run::finish).collect();
    assert!(
        runs.iter()
            .all(|run| run.code == Some(0) || run.json()["error"]["code"] == "stale-plan"),
        "{runs:?}"
    );
    assert_eq!(world.table().len(), 9);
}

#[test]
fn any_name_survives_the_schema_file() {
    let world = World::new("");
    world.write(
        "in/a.json",
        r##"{"true":1,"a: b, {c}":2,"#\"\\":3,"1e3":4,"é\u001b":5,"null":6}"##,
    );
    world.write(
        "schemas/t.yaml",
        &world
            .run("ddl in --table t --yaml")
            .exits(0)
            .says("source: in/\n")
            .stdout,
    );
    world.load("--create").commits([1, 0, 0]);
    assert_eq!(world.table(), ["1|2|3|4|5|6"]);
}

#[test]
fn a_new_feed_goes_from_its_schema_through_the_editor_to_its_table_by_keys() {
    let world = World::new("");
    world.put("in/orders/day=2024-02-28/a.csv", "id,note\n1,a\n2,a\n");
    world.put("in/orders/day=2024-02-29/b.csv", "id,note,price\n3,a,1.5\n");
    let mut console = Terminal::open(&world, "@in/");
    console
        .see("2 files")
        .press("s")
        .see("unique in all 3 rows")
        .snapshot("merged_schema", &world);
    console
        .press("n")
        .see("key: [id]")
        .snapshot("new_table", &world);
    console
        .press("_q?\rkind: x\x13")
        .see("unknown field `kind`");
    assert!(!world.path("schemas").exists());
    console
        .press(&"\x7f".repeat(10))
        .press("2\x13")
        .see("Publish will create it");
    for next in [
        "Next: Verify",
        "Next: Publish",
        "will create public.orders_2 and insert 3 rows",
    ] {
        console.press(ENTER).see(next);
    }
    console.see("y yes").press("y").see("Committed");
    assert_eq!(
        world.sql("SELECT * FROM orders_2 ORDER BY 1 DESC LIMIT 1"),
        ["3|a|1.5|2024-02-29"]
    );
    world
        .run("load orders_2 --date 2024-02-29 --yes --json")
        .does_nothing();
}

#[test]
fn an_external_schema_becomes_ddl_and_copy_or_schema_files() {
    let site = Site::stand_in("id bigint");
    site.run("ddl --external lake --schema raw --json")
        .fails(2, "no-such-schema")
        .says("CREATE EXTERNAL SCHEMA");
    site.world.sql(&site.spelled(
        "INSERT INTO redshift.glue (schemaname, tablename, columnname, external_type, columnnum, \
         part_key, location)
         SELECT 'lake', 'order', *, '@order' FROM (VALUES ('dt', 'string', 7, 1), ('note', \
             'string', 2, 0), ('id', 'bigint', 1, 0),
           ('tags', 'array<struct<a:int,b:str', 3, 0), ('m', 'map<string,int>', 4, 0), ('f', \
               'float', 5, 0), ('d', 'decimal(9,2)', 6, 0)) c
         UNION ALL SELECT 'lake', '../up', 'a', 'tinyint', 1, 0, '@up/'",
    ));
    let script = site
        .run("ddl --external lake --schema raw")
        .exits(0)
        .stdout
        .replace(&site.world.name, "bucket");
    insta::with_settings!(
        { prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!("external_schema", script) }
    );

    site.put("order/dt=2024-02-29/a", notes(&[(1, "ten bytes.")]));
    site.world.write("schemas/___up.yaml", "table: mine");
    let convert = format!(
        "ddl --external lake --schema {} --out schemas",
        site.world.name
    );
    site.run(&format!("{convert} --measure"))
        .exits(1)
        .says("Wrote schemas/order.yaml")
        .says("there is no data in");
    site.run(&convert)
        .exits(0)
        .says("schemas/order.yaml exists already");
    assert_eq!(
        std::fs::read_to_string(site.world.path("schemas/___up.yaml")).unwrap(),
        "table: mine"
    );
    assert!(
        std::fs::read_to_string(site.world.path("schemas/order.yaml"))
            .unwrap()
            .contains("{name: note, type: varchar(20)}")
    );
    site.run("load --all --date 2024-02-29 --create --yes")
        .exits(0)
        .says("1 committed");
    World::new("")
        .run("ddl --external lake --schema raw --json")
        .fails(2, "usage");
}
