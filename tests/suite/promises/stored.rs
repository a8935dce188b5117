//! What a release has stored, every later one has to open. A fixture is never edited: a new version
//! adds its own.

use crate::support::World;
use crate::support::terminal::{ENTER, ESC, Terminal};

fn version_1() -> World {
    let world = World::new("");
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");
    for file in walkdir::WalkDir::new(fixture)
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file())
    {
        let name = file.path().strip_prefix(fixture).unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(file.path())
            .unwrap()
            .replace("BUCKET", &world.name);
        match name.strip_prefix("lake/") {
            Some(key) => world.put(key, text),
            None if name == "ledger.sql" => _ = world.sql(&text),
            None => world.write(name, text),
        }
    }
    world
}

#[test]
fn everything_of_version_1_opens_whole() {
    let world = version_1();
    let history = world.run("history --json").exits(0).json();
    let [restore, second, first] = [0, 1, 2].map(|nth| &history["loads"][nth]);
    assert_eq!(
        [
            &restore["mode"],
            &first["trimmed"][1]["column"],
            &first["restores"][0]["column"]
        ],
        ["restore", "tag", "note"]
    );
    assert_eq!(
        [&second["rows_rejected"], &first["trimmed"][1]["longest"]],
        [1, 9]
    );
    world.load("").does_nothing();
    // The record whose ID is `bad` might have been the missing one.
    assert_eq!(
        world.run("gaps t --json").exits(1).ranges(),
        ["3..3 accepted", "4..4 unchecked"]
    );
    world
        .run(&format!(
            "restore {} --yes --json",
            first["load_id"].as_str().unwrap()
        ))
        .commits([1, 0, 0]);
    world.put(
        "d=02/c",
        "id,note,tag,at\n6,\"a\\\"b\",NONE,2024-03-04 12:00\n",
    );
    world.load("--date 2024-03-02").commits([1, 0, 0]);
    let rows = world.sql("SELECT note, tag, at FROM t WHERE id IN (1, 6) ORDER BY id");
    assert_eq!(
        rows,
        [
            "too long|also long|NULL",
            "a\"b|NULL|2024-03-04 11:00:00+00"
        ]
    );
    world
        .run("load t --config dunnage.yaml --env elsewhere --yes --json")
        .is_refused("read-only");
    assert!(
        Terminal::open(&world, "")
            .press("H")
            .see("5 loads")
            .colours()
            .contains(&vt100::Color::Rgb(0x12, 0xab, 0x34))
    );
}

/// A change of the ledger's tables fails here until it has a new version, a migration and a
/// fixture.
#[test]
fn the_ledger_that_is_made_today_is_that_of_version_1_with_its_added_tables() {
    let world = version_1();
    world.sql(include_str!("../../fixtures/v1-runs/runs.sql"));
    world.sql(include_str!("../../fixtures/v1-rejects/rejects.sql"));
    world.sql(include_str!("../../fixtures/v1-changes/changes.sql"));
    world
        .run("load t --ledger-schema fresh --bad-records reject --yes")
        .exits(0);
    let shape = |schema: &str| {
        let columns = "SELECT table_name, column_name, data_type, is_nullable FROM \
             information_schema.columns";
        let version = world.sql(&format!("SELECT * FROM {schema}.ledger_version"));
        (
            version,
            world.sql(&format!(
                "{columns} WHERE table_schema = '{schema}' ORDER BY 1, ordinal_position"
            )),
        )
    };
    assert_eq!(shape("fresh"), shape("ledger"));
}

#[test]
fn a_newer_version_is_refused_and_left_alone() {
    let world = version_1();
    for file in [
        "dunnage.yaml",
        "schemas/t.yaml",
        ".config/dunnage/console.yaml",
        ".config/dunnage/themes/mine.yaml",
    ] {
        let text = std::fs::read_to_string(world.path(file)).unwrap();
        world.write(
            file,
            text.replace("version: 1", "invented_later: true\nversion: 2"),
        );
        if file.starts_with(".config") {
            assert_eq!(
                Terminal::sized(&world, "", 200, 24)
                    .see("not version 2; upgrade")
                    .exit_code(),
                2
            );
        } else {
            world
                .load("")
                .fails(2, "config")
                .says(file)
                .says("not version 2; upgrade");
        }
        world.write(file, text);
    }
    world.sql("INSERT INTO ledger.ledger_version VALUES (2)");
    let before = world.table();
    for line in [
        "history",
        "load t --yes",
        "load t --mode merge --bad-records reject --yes",
        "gaps t --accept 4..4 --reason no",
    ] {
        world
            .run(&format!("{line} --json"))
            .fails(2, "ledger-version")
            .says("Upgrade dunnage");
    }
    assert_eq!(
        (
            world.table(),
            world.sql("SELECT count(*) FROM ledger.loads")
        ),
        (before, vec!["3".into()])
    );
}

#[test]
fn a_stored_run_is_listed_and_taken_up() {
    let world = version_1();
    world.sql(include_str!("../../fixtures/v1-runs/runs.sql"));
    world.sql("UPDATE ledger.runs SET ended_at = now()");
    let listing = world.run("runs --json").exits(0).json();
    let mut runs = listing["runs"].as_array().unwrap().iter();
    let run = runs.find(|run| run["outcome"] == "refused").unwrap();
    assert_eq!(run["findings"][0]["code"], "bad-record");
    let mut console = Terminal::open(&world, "");
    console
        .see("1 failed")
        .press(ENTER)
        .see("Inspect stopped")
        .press(ESC)
        .see("d=1");
}
