//! Feeds that another program loads, sequences with a step, and days in the names of files.

use crate::support::World;
use crate::support::files::ids;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, Terminal};

on_every_warehouse! {
    each_file_is_judged_by_its_ids("id bigint")
    a_sequence_can_count_up_by_ten("id bigint")
}

fn watched(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1), (2), (3), (7)");
    site.put("in/01/whole", ids([1, 2]));
    site.put("in/01/half.csv", "id\n3\n4\n");
    site.put("in/02/lost", ids([5, 6]));
    site.put("in/03/whole", ids([7]));
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\"\nsequence: {id: id}\nloaded_by: a Lambda"),
    );
}

fn statuses(site: &Site, flags: &str) -> Vec<String> {
    let listing = site.run(&format!("ls --json {flags}")).exits(0).json();
    listing["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["status"].as_str().unwrap().to_owned())
        .collect()
}

fn each_file_is_judged_by_its_ids(site: &Site) {
    watched(site);
    assert_eq!(
        statuses(site, "@in/"),
        ["partial", "loaded", "missing", "loaded"]
    );
    assert_eq!(statuses(site, "@in/02/"), ["missing"]);
    site.run("ls @in/").says("1 partial").says("1 missing");
    assert_eq!(
        statuses(site, "@in/02/ --warehouse postgresql://127.0.0.1:9/none"),
        ["unchecked"]
    );
    site.run("load --all --yes --json").fails(2, "no-source");
    site.run("replay $t --yes --json").commits([3, 0, 1]);
    assert_eq!(statuses(site, "@in/"), ["loaded"; 4]);
}

#[test]
fn the_overview_and_the_lake_lead_to_the_replay() {
    let site = Site::postgres("id bigint");
    watched(&site);
    let mut console = Terminal::open(&site.world, "");
    console.see("Files from a Lambda: 1 missing, 1 partial");
    assert!(!console.text().contains("waiting"));
    console.press(ENTER).see("3 replayable");
    let mut console = Terminal::open(&site.world, &site.spelled("@in/"));
    console
        .see("✓ loaded")
        .snapshot("lake_watched", &site.world)
        .press(ENTER)
        .see("! partial")
        .see("r replay");
}

#[test]
fn a_table_without_a_schema_file_is_given_its_source_in_the_console() {
    let world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (3)");
    world.write("in/a", ids([2]));
    let mut console = Terminal::open(&world, "");
    console
        .press("5")
        .see("▶ public")
        .press(ENTER)
        .see("f source")
        .press("fin\r")
        .see("1 replayable");
    console.press("r").see("Next: Stage");
}

fn a_sequence_can_count_up_by_ten(site: &Site) {
    site.sql("INSERT INTO $t VALUES (15), (25), (65), (75)");
    site.put("in/a", ids([5, 15, 35, 45]));
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\"\nsequence: {id: id, step: 10}"),
    );
    let found = site.run("gaps $t --json");
    assert_eq!(
        found.exits(1).ranges(),
        ["5..5 replayable a", "35..45 replayable a", "55..55 absent"]
    );
    assert_eq!(found.json()["missing_ids"], 4);
    assert_eq!(
        site.run("gaps $t --range 40..99 --scan none --json")
            .ranges(),
        ["45..55 unchecked", "85..95 unchecked"]
    );
    site.run("replay $t --yes --json").commits([3, 0, 1]);
    assert_eq!(
        site.run("gaps $t --accept 50..60 --reason skipped --json")
            .exits(0)
            .ranges(),
        ["55..55 accepted"]
    );
    site.run("gaps $t --step 4 --json")
        .finds("off-step", "warning");
}

#[test]
fn a_day_can_be_the_start_of_a_files_name() {
    let world = World::new("CREATE TABLE t (id bigint)");
    for (id, name) in [
        (1, "2026-1-2-app.csv"),
        (2, "2026-1-2-web.csv"),
        (3, "2026-1-20-app.csv"),
        (4, "2026-1-2-app.csv.tmp"),
    ] {
        world.write(&format!("in/{name}"), format!("id\n{id}\n"));
        world.put(&format!("in/{name}"), format!("id\n{id}\n"));
    }
    world.write("schemas/t.yaml", "table: t\ndated: '%Y-%-m-%-d'");
    for source in ["in", "@in/"] {
        world
            .load(&format!("--from {source} --date 2026-01-02 --key id"))
            .exits(0);
        assert_eq!(world.table(), ["1", "2"]);
        world
            .load(&format!(
                "--from {source} --date 2026-01-02..2026-01-03 --key id"
            ))
            .is_refused("empty-source")
            .says("2026-1-3");
    }
}
