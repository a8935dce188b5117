//! `gaps`.

use serde_json::{Value, json};

use crate::support::files::{ids, notes};
use crate::support::proxy::Proxy;
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{World, setting};

fn ranges(report: &Value) -> Vec<String> {
    report["ranges"]
        .as_array()
        .unwrap()
        .iter()
        .map(|range| format!("{}..{}", range["first"], range["last"]))
        .collect()
}

#[test]
fn duplicates_hide_no_gap_and_disorder_invents_none() {
    let world = World::new(
        "CREATE TABLE t (id integer); INSERT INTO t VALUES (7), (2), (1), (2), (2), (NULL), (5), \
         (8), (8)",
    );
    let report = world.run("gaps t --json").exits(1).json();
    assert_eq!([&report["missing_ids"], &report["duplicate_ids"]], [3, 2]);
    assert_eq!(
        report["ranges"][0],
        json!({"first": 3, "last": 4, "status": "unchecked", "files": []})
    );
    assert_eq!(ranges(&report), ["3..4", "6..6"]);
    world
        .run("gaps t")
        .exits(1)
        .says("3 IDs missing from 1–8, in 2 ranges; 2 IDs repeated");
}

#[test]
fn a_range_shows_what_is_missing_at_its_ends() {
    let world = World::new(
        "CREATE TABLE t (n bigint PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20)",
    );
    world
        .run("gaps t")
        .exits(0)
        .says("no n is missing from 1–20");
    assert_eq!(
        ranges(
            &world
                .run("gaps t --range -1..5 --range 18..30 --range 25..26 --range 90..91 --json")
                .exits(1)
                .json()
        ),
        ["-1..0", "21..30", "90..91"]
    );
}

#[test]
fn ids_at_the_ends_of_bigint_neither_overflow_nor_get_enumerated() {
    let world = World::new(
        "CREATE TABLE t (id bigint); INSERT INTO t VALUES (-9223372036854775808), \
         (9223372036854775807), (9223372036854775807)",
    );
    let report = world.run("gaps t --json").exits(1).json();
    assert_eq!(
        ranges(&report),
        ["-9223372036854775807..9223372036854775806"]
    );
    assert_eq!(report["missing_ids"], u64::MAX - 1);
}

#[test]
fn an_empty_table_has_no_gaps_and_text_has_no_ids() {
    let world = World::new("CREATE TABLE t (n bigint, note text)");
    assert_eq!(
        world.run("gaps t --id n --json").exits(0).json()["ranges"],
        json!([])
    );
    world.run("gaps t --json").fails(2, "no-id");
    world.run("gaps t --id note --json").fails(2, "no-id");
    world
        .run("gaps t --id nope --json")
        .fails(2, "no-such-column");
}

#[test]
fn only_candidates_are_read_and_a_repeat_fetches_no_other_footer() {
    let mut world =
        World::new("CREATE TABLE t (id bigint); INSERT INTO t SELECT generate_series(0, 1999)");
    world.sql("DELETE FROM t WHERE id = 750");
    (0..20).for_each(|part| world.put(&format!("in/{part}"), ids(part * 100..part * 100 + 100)));
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_S3_PORT"), None);
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", proxy.port),
    );
    let search = |flags: &str| {
        let before = proxy.count("GetObject");
        let run = world.run(&format!("gaps t --from @in/ --json {flags}"));
        assert_eq!(run.ranges(), ["750..750 replayable 7"]);
        (
            run.json()["files_read"].as_u64().unwrap(),
            proxy.count("GetObject") - before,
        )
    };
    assert_eq!(
        [search(""), search(""), search("--no-cache")],
        [(1, 21), (1, 1), (1, 21)]
    );
    assert_eq!(search("--scan all").0, 20);
    world.put("in/3", ids([750]));
    assert_eq!(
        world.run("gaps t --from @in/ --json").ranges(),
        ["750..750 replayable 3 7"]
    );
}

#[test]
fn what_could_not_be_searched_is_never_called_absent() {
    let world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (3), (5)");
    world.write("in/a", ids([2]));
    world.write("in/broken.parquet", "PAR1 and then nothing");
    let report = world.run("gaps t --from in --json");
    assert_eq!(
        report.finds("unreadable-file", "warning").ranges(),
        ["2..2 replayable a", "4..4 unchecked"]
    );
    world
        .run("replay t --from in --yes --json")
        .commits([1, 0, 0])
        .says("broken.parquet");
    world
        .run("replay t --from in --yes --json")
        .fails(4, "unreadable-file");
    assert_eq!(
        world
            .run("gaps t --from in --exclude broken* --json")
            .ranges(),
        ["4..4 absent"]
    );

    world.write("text/a.csv", "id,n\n3,3\n4,4,4\n5,5\n");
    assert_eq!(
        world
            .run("gaps t --from text --json")
            .finds("malformed-records", "warning")
            .ranges(),
        ["4..4 unchecked"]
    );

    world
        .run("gaps t --from @typo/ --json")
        .fails(2, "not-found");
    world.run("replay t --yes --json").fails(2, "no-source");
    world.write("schemas/t.yaml", "table: t\nsource: s3://no-such-bucket/");
    assert_eq!(
        world
            .run("gaps t --json")
            .exits(1)
            .finds("source", "warning")
            .ranges(),
        ["4..4 unchecked"]
    );
    world.run("replay t --yes --json").fails(4, "not-found");
    world.sql("INSERT INTO t VALUES (4)");
    world
        .run("gaps t --from in")
        .exits(1)
        .says("could not be searched");
}

#[test]
fn the_list_is_saved_as_csv_that_no_spreadsheet_runs() {
    let world = World::new(
        "CREATE TABLE t (k text, id bigint); INSERT INTO t VALUES ('=1+1', -3), ('=1+1', 0)",
    );
    world
        .run("gaps t --by k --accept -2..-2 --reason +me --save list.csv")
        .exits(1);
    assert_eq!(
        std::fs::read_to_string(world.path("list.csv")).unwrap(),
        "stream,first,last,missing,status,files,reason\n'=1+1,-2,-2,1,accepted,,'+me\n\
         '=1+1,-1,-1,1,unchecked,,\n"
    );
    world
        .run("gaps t --save list.csv --json")
        .fails(2, "exists");
}

fn with_holes() -> World {
    let world = World::new("CREATE TABLE t (id bigint, note text)");
    for (name, ids) in [
        ("a", 1..21),
        ("b", 21..41),
        ("c", 41..61),
        ("d", 71..81),
        ("e", 81..101),
    ] {
        world.put(
            &format!("in/{name}"),
            notes(&ids.map(|id| (id, name)).collect::<Vec<(i64, &str)>>()),
        );
    }
    world.write(
        "schemas/t.yaml",
        format!(
            "table: t\nsource: s3://{}/in/\nsequence: {{id: id}}",
            world.name
        ),
    );
    world.load("--exclude [be]").commits([50, 0, 0]);
    world
}

fn publish(console: &mut Terminal, loaded: &str) {
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console.press("y").see(loaded).press(ESC);
}

#[test]
fn ranges_are_marked_replayed_accepted_and_saved_by_keys() {
    let world = with_holes();
    let mut console = Terminal::open(&world, "");
    console
        .press("5")
        .see("▶ public")
        .press(ENTER)
        .see("5 files searched")
        .snapshot("gaps_with_files", &world);
    console
        .press("G ")
        .see("1 marked")
        .press("r")
        .see("Next: Stage")
        .snapshot("replay_inspected", &world);
    publish(&mut console, "20 loaded");
    console
        .see("20 replayable, 10 absent")
        .press("Ga")
        .see("Why will 61..70")
        .press("rolled back\r")
        .see("10 accepted");
    console
        .press("s")
        .see("t-gaps.csv")
        .press(ENTER)
        .see("Saved t-gaps.csv")
        .press("r")
        .see("Next: Stage");
    publish(&mut console, "20 loaded");
    console
        .see("in 1 range: 10 accepted")
        .snapshot("gaps_accepted", &world);
    assert_eq!(
        world.sql("SELECT count(*), count(DISTINCT id) FROM t"),
        ["90|90"]
    );
    assert!(
        std::fs::read_to_string(world.path("t-gaps.csv"))
            .unwrap()
            .contains("61,70,10,accepted,,rolled back")
    );
}

#[test]
fn files_are_marked_and_replayed_in_the_lake() {
    let world = with_holes();
    let mut console = Terminal::open(&world, "@in/");
    console
        .see("5 files")
        .press("  ")
        .see("2 marked")
        .press("r")
        .see("public.t")
        .press(ENTER)
        .see("Next: Stage");
    publish(&mut console, "20 loaded");
    console.see("[2 Lake]");
    assert_eq!(
        world.sql(
            "SELECT note, count(*) FROM t WHERE note IN ('a', 'b', 'e') GROUP BY 1 ORDER BY 1"
        ),
        ["a|20", "b|20"]
    );
}

#[test]
fn accepting_in_a_protected_environment_takes_the_tables_name() {
    let world = with_holes();
    world.write("dunnage.yaml", "environments:\n  prod: {protected: true}\n");
    let mut console = Terminal::open(&world, "");
    console
        .press("5")
        .see("▶ public")
        .press(ENTER)
        .see("5 files searched")
        .press("jawhy\r")
        .see("Type public.t");
    assert_eq!(world.sql("SELECT count(*) FROM dunnage.accepted"), ["0"]);
    console
        .press("t\r")
        .see("10 accepted")
        .press("a")
        .see("Reopen?")
        .press("t\r")
        .see("10 absent");
}
