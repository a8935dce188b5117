//! Taking over tables that are full already: `init --from`, `baseline`, snapshots, and day by day.

use crate::support::World;
use crate::support::files::ids;
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::Terminal;
use serde_json::json;

on_every_warehouse! {
    a_baseline_records_old_files_unread_and_can_be_taken_back("id bigint, note varchar(9)")
    a_baseline_that_ends_too_early_doubles_nothing("id bigint, note varchar(9)")
    the_newest_snapshot_replaces_the_table("id bigint, note varchar(9)")
    each_day_is_a_load_of_its_own("id bigint, note varchar(9)")
    a_feed_is_matched_to_its_table("id bigint PRIMARY KEY, note varchar(9)")
}

fn describe(site: &Site, more: &str) {
    site.world.write(
        "schemas/t.yaml",
        site.spelled(&format!(
            "table: $t\nsource: @in/\ndated: dt=%Y-%m-%d/\n{more}"
        )),
    );
}

fn put_day(site: &Site, day: u32, rows: &[(i64, &str)]) {
    site.put(&format!("in/dt=2024-02-{day:02}/a.parquet"), notes(rows));
}

fn a_baseline_records_old_files_unread_and_can_be_taken_back(site: &Site) {
    describe(site, "");
    site.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b')");
    site.put("in/dt=2024-02-01/a.parquet", "not readable");
    put_day(site, 2, &[(2, "b")]);
    put_day(site, 3, &[(3, "c")]);
    site.load("--date 2024-02-03").is_refused("foreign-rows");
    site.run("baseline $t --until 2024-02-02 --dry-run")
        .exits(0)
        .says("record 2 files");
    let baseline = site.run("baseline $t --until 2024-02-02 --yes --json");
    assert_eq!(baseline.commits([0, 0, 0]).json()["files"], 2);
    site.run("baseline $t --until 2024-02-02 --yes --json")
        .does_nothing();
    site.run(&format!("undo {} --yes --json", baseline.load_id()))
        .commits([0, 0, 0]);
    site.load("--date 2024-02-03").is_refused("foreign-rows");

    site.run("baseline --all --until 2024-02-02 --yes")
        .exits(0)
        .says("1 committed");
    site.load("").commits([1, 0, 0]);
    site.load("").does_nothing();
    assert_eq!(site.table(), ["1|a", "2|b", "3|c"]);
    site.sql("DELETE FROM $t");
    site.load("--date 2024-02-02").is_refused("ledger-stale");
}

fn a_baseline_that_ends_too_early_doubles_nothing(site: &Site) {
    describe(site, "");
    site.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b')");
    put_day(site, 1, &[(1, "a")]);
    put_day(site, 2, &[(2, "b")]);
    site.run("baseline $t --until 2024-02-01 --yes")
        .exits(0)
        .says("dunnage diff");
    site.load("")
        .is_refused("rewritten-files")
        .says("more than its baseline says");
    put_day(site, 3, &[(3, "c")]);
    site.run("baseline $t --until 2024-02-03 --yes").exits(0);
    assert_eq!(
        site.run("diff $t --json").exits(1).json()["rows_missing"],
        1
    );
}

fn the_newest_snapshot_replaces_the_table(site: &Site) {
    describe(site, "snapshots: true\n");
    put_day(site, 1, &[(1, "a"), (2, "b")]);
    put_day(site, 2, &[(2, "B"), (3, "c")]);
    site.load("").commits([2, 0, 0]);
    assert_eq!(site.table(), ["2|B", "3|c"]);
    site.run("diff $t").exits(0);
    site.load("--date 2024-02-01").is_refused("later-loads");
    put_day(site, 3, &[(3, "c"), (4, "d")]);
    site.put("in/dt=2024-02-03/b.parquet", notes(&[(5, "e")]));
    site.load("--from @in/dt=2024-02-03/a.parquet")
        .is_refused("partial-replace");
    site.load("--date 2024-02-03").commits([3, 0, 0]);
    assert!(!site.run("handover").exits(0).stdout.contains("waiting"));
    site.put("in/dt=2024-02-04/a.parquet", "");
    site.load("").is_refused("partial-replace");
}

fn each_day_is_a_load_of_its_own(site: &Site) {
    describe(site, "mode: merge\nkey: [id]\n");
    put_day(site, 1, &[(1, "first")]);
    site.put("in/dt=2024-02-02/a.parquet", "not readable");
    put_day(site, 4, &[(1, "last"), (2, "b")]);
    let report = site
        .load("--date 2024-02-01..2024-02-04 --each day")
        .exits(4)
        .json();
    let days: Vec<_> = report["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|day| json!([day["day"], day["outcome"]]))
        .collect();
    assert_eq!(
        json!(days),
        json!([
            ["2024-02-01", "committed"],
            ["2024-02-02", "rolled_back"],
            ["2024-02-03", "refused"],
            ["2024-02-04", "committed"]
        ])
    );
    assert_eq!(site.table(), ["1|last", "2|b"]);
    site.run("load --all --date 2024-02-03..2024-02-04 --each day --yes")
        .exits(3)
        .says("merge 2024-02-03..2024-02-04 again");
}

fn a_feed_is_matched_to_its_table(site: &Site) {
    site.put("lake/t/2024/02/01/07/a.parquet", notes(&[(1, "a")]));
    site.run("init --from @lake/ --json")
        .fails(2, "no-terminal");
    let found = &site.run("init --from @lake/ --yes --json").exits(0).json()["tables"][0];
    assert_eq!(
        json!([found["dated"], found["key"]]),
        json!(["%Y/%m/%d/%H/", ["id"]])
    );
    site.load("--date 2024-02-01").commits([1, 0, 0]);
}

/// Five tables that hold their feeds up to the 2nd, and some things that match nothing.
fn company() -> World {
    let world = World::new(
        "CREATE TABLE events (id bigint, at timestamptz, kind text);
        INSERT INTO events SELECT n, '2024-02-01'::date + (n - 1) / 10, 'k' FROM \
             generate_series(1, 20) n;
        CREATE TABLE users (id bigint PRIMARY KEY, name text, updated_at timestamp);
        INSERT INTO users SELECT n FROM generate_series(1, 99) n;
        CREATE TABLE dim_products (sku text PRIMARY KEY, \"unit price\" numeric);
        INSERT INTO dim_products VALUES ('a', 1), ('b', 2);
        CREATE TABLE taps (x int, y int, z int); CREATE TABLE clicks (LIKE taps);
        CREATE TABLE rates (day date, rate numeric)",
    );
    for day in 1..=3 {
        let events: String = (1..=10)
            .map(|n| format!("{},2024-02-0{day}T00:00:00Z,k\n", (day - 1) * 10 + n))
            .collect();
        world.put(
            &format!("lake/app/events/year=2024/month=2/day={day}/a.csv"),
            format!("id,at,kind\n{events}"),
        );
        world.put(
            &format!("lake/app/users/users_2024020{day}.csv"),
            format!("id,name,updated_at\n1,v{day},2024-02-0{day} 10:00\n"),
        );
        world.put(
            &format!("lake/products/dt=2024-02-0{day}/a.csv"),
            format!("sku,UnitPrice\na,1\nb,{day}\n"),
        );
    }
    world.put("lake/pointer/a.csv", "x,y,z\n1,2,3\n");
    world.put("lake/rates/a.csv", "colour,size\nred,1\n");
    world
}

#[test]
fn init_proposes_with_evidence_and_overwrites_nothing() {
    let world = company();
    world
        .run("init --from @lake/ --dry-run")
        .exits(0)
        .says("it fits public.clicks, public.taps equally well")
        .says("public.rates has its name, but only 0 of its 2 columns")
        .says("20 IDs sampled count up");
    assert!(!world.path("dunnage.yaml").exists());
    world
        .run("init --from @lake/ --yes")
        .exits(0)
        .says("Wrote 3 schema files");
    let read =
        |name: &str| std::fs::read_to_string(world.path(&format!("schemas/{name}.yaml"))).unwrap();
    for (table, lines) in [
        (
            "events",
            &[
                "dated: year=%Y/month=%-m/day=%-d/",
                "mode: append",
                "sequence: {id: id, time: at}",
                "complete: {time: at, every: day}",
            ][..],
        ),
        (
            "users",
            &[
                "dated: users_%Y%m%d",
                "mode: merge",
                "key: [id]",
                "latest_by: updated_at",
            ],
        ),
        ("dim_products", &["snapshots: true", "from: [UnitPrice]"]),
    ] {
        lines
            .iter()
            .for_each(|line| assert!(read(table).contains(line), "no {line} in {}", read(table)));
    }
    world.write("schemas/users.yaml", read("users") + "# mine\n");
    world
        .run("init --from @lake/ --yes")
        .exits(0)
        .says("Nothing was written")
        .says("schemas/users.yaml describes it");
    assert!(read("users").ends_with("# mine\n"));

    world
        .run("baseline --all --until 2024-02-02 --yes")
        .exits(0);
    world.run("load --all --yes").exits(0);
    assert_eq!(
        world.sql(
            "SELECT count(*) FROM events UNION ALL SELECT sum(\"unit price\") FROM dim_products"
        ),
        ["30", "4"]
    );
    world.run("check events").exits(0);
}

#[test]
fn without_days_a_baseline_goes_by_the_time_of_writing() {
    let world = World::new("CREATE TABLE t (id bigint)");
    world.write_aged("in/old.parquet", ids([1]), 72);
    world.write("in/new.parquet", ids([2]));
    world
        .run("baseline t --from in --until yesterday --yes --json")
        .finds("never-loaded", "warning");
    world.load("--from in").commits([1, 0, 0]);
    assert_eq!(world.table(), ["2"]);
}

#[test]
fn the_console_adopts_records_a_baseline_and_loads_day_by_day() {
    let world = company();
    world.put(
        "lake/app/events/year=2024/month=2/day=4/a.csv",
        "id,at,kind\nx,2024-02-04,k\n",
    );
    let mut terminal = Terminal::open(&world, "");
    terminal
        .see("Find the feeds")
        .press("i")
        .press(&format!("s3://{}/lake/\r", world.name))
        .see("3 matched, 2 not")
        .snapshot("adoption", &world);
    terminal
        .press("\r")
        .see("Write 3 schema files?")
        .press("y")
        .see("3 tables checked");
    terminal
        .press("B\x152024-02-02\r")
        .see("Until 2024-02-02")
        .press("every\r")
        .see("public.users");
    terminal
        .see("publish")
        .press("\r")
        .see("Record these files")
        .press("y")
        .see("2 committed, 0 not");
    terminal
        .press("4\r")
        .see("Choose a table")
        .see("events")
        .press("events\r")
        .see("schemas/events.yaml");
    terminal
        .press("jjjjjjjje")
        .see("FIRST..LAST")
        .press("2024-02-02..2024-02-04\r")
        .see("day by day")
        .press("c");
    terminal
        .see("It has not been run")
        .press("\r")
        .see("Load 3 days")
        .press("y")
        .see("1 committed, 1 not")
        .see("take up")
        .snapshot("day_by_day", &world);
    assert_eq!(world.sql("SELECT count(*) FROM events"), ["30"]);
    terminal.press("\r").see("✗ Inspect");
}
