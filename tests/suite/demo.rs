//! `dunnage demo`, with none of the test's servers: it brings its own.

use std::net::TcpStream;

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};

use crate::overview::publish;
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{Database, World, eventually, setting};

/// `PG*` points at somewhere else, as it would on an engineer's machine, and PATH has no
/// PostgreSQL.
fn machine() -> World {
    let mut world = World::new("");
    world.set("PGSSLMODE", "verify-full");
    world.set("DUNNAGE_PG_BIN", &setting("DUNNAGE_PG_BIN"));
    world
}

fn server_of(world: &World) -> String {
    let configuration = std::fs::read_to_string(world.path("sandbox/dunnage.yaml")).unwrap();
    Regex::new(r"127\.0\.0\.1:\d+")
        .unwrap()
        .find(&configuration)
        .unwrap()
        .as_str()
        .to_owned()
}

#[test]
fn its_night_is_put_right_by_keys_and_it_stops_its_server() {
    let world = machine();
    let mut console = Terminal::open(&world, "demo --dir sandbox");
    console
        .see("Last run: 9 committed, 3 failed")
        .see("12 tables checked")
        .see("comment has 139 characters for a varchar(50)")
        .see("lacks 3,000 IDs");
    assert!(!console.text().contains("(+"), "one cause is one problem");
    assert_eq!(
        world
            .run("--config sandbox/dunnage.yaml gaps events --json")
            .exits(1)
            .json()["missing_ids"],
        3_000
    );

    console.press("A").see("Copied, for a person");
    let configuration = std::fs::read_to_string(world.path("sandbox/dunnage.yaml")).unwrap();
    let url = Regex::new(r"postgresql://\S+")
        .unwrap()
        .find(&configuration)
        .unwrap()
        .as_str();
    Database::at(url).sql(&console.clipboard());
    publish(console.press(ESC).press(ENTER));
    console
        .see("30,000 rows read = 30,000 loaded")
        .press(ESC)
        .see("▶ ✗ deliveries");
    publish(console.press(ENTER).see("is not a number").press("f"));
    console
        .press(ESC)
        .see("▶ ✗ payments")
        .press(ENTER)
        .see("Inspect stopped");
    publish(console.press("e").see("from now on").press(ENTER));

    console
        .press(ESC)
        .see("Last run: 12 committed, 0 failed")
        .see("has 1 difference")
        .press("j")
        .see("▶ ! events")
        .press(ENTER)
        .see("3,000 replayable")
        .press("r")
        .see("Next: Stage");
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console
        .press("y")
        .see("3,000 loaded")
        .press(ESC)
        .see("no id is missing from 1–63,000");
    world.run("--config sandbox/dunnage.yaml check").exits(1);
    console
        .press("1")
        .see("✓ events")
        .press("gj")
        .see("▶ ! tickets")
        .press(ENTER)
        .see("differs from");
    console.press("r").see("Next: Stage");
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console.press("y").see("rows inserted");
    world.run("--config sandbox/dunnage.yaml check").exits(0);
    console
        .press("1")
        .see("✓ events")
        .press("G")
        .see("Nothing is waiting, missing, stale");
    world
        .run("demo --dir sandbox --json")
        .fails(2, "demo")
        .says("is running");

    assert_eq!(console.press("q").exit_code(), 0);
    assert!(
        console.text().contains("--config"),
        "it says how to point the commands at it"
    );
    assert!(TcpStream::connect(server_of(&world)).is_err());
    assert_eq!(
        world.sql("SELECT count(*) FROM pg_tables WHERE schemaname IN ('public', 'dunnage')"),
        ["0"]
    );
}

#[test]
fn its_server_does_not_outlive_a_killed_demo() {
    let world = machine();
    let mut terminal = Terminal::open(&world, "demo --dir sandbox --no-console");
    terminal.see("Press Ctrl-C");
    assert!(TcpStream::connect(server_of(&world)).is_ok());
    kill_process(
        Pid::from_raw(terminal.process() as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    eventually("the server stops", || {
        TcpStream::connect(server_of(&world)).is_err()
    });
}

#[test]
fn it_never_writes_over_a_folder_that_is_not_its_own() {
    let mut world = machine();
    world.write("mine/dunnage.yaml", "version: 1");
    world
        .run("demo --dir mine --json")
        .fails(2, "demo")
        .says("is not empty");
    assert_eq!(
        std::fs::read_to_string(world.path("mine/dunnage.yaml")).unwrap(),
        "version: 1"
    );
    world.set("DUNNAGE_PG_BIN", "/nowhere");
    world
        .run("demo --json")
        .fails(2, "demo")
        .says("needs PostgreSQL's server programs");
}

/// Presses each key only once the footer shows it, and waits for what it leads to. Returns how many
/// it pressed.
fn journey(console: &mut Terminal, steps: &[(&str, &str)]) -> usize {
    for (hint, outcome) in steps {
        let key = hint.split(' ').next().unwrap();
        eventually(hint, || {
            console
                .text()
                .lines()
                .last()
                .unwrap()
                .contains(&format!(" {hint} "))
        });
        console.press(match key {
            "enter" => ENTER,
            "↓" => "\x1b[B",
            letter => letter,
        });
        console.see(outcome);
    }
    steps.len()
}

#[test]
fn the_failed_load_is_fixed_in_eight_keys_that_are_all_on_screen() {
    let world = machine();
    let mut console = Terminal::open(&world, "demo --dir sandbox");
    console.see("12 tables checked");
    let steps = [
        ("enter go to the fix", "Inspect stopped"),
        ("f fix…", "Inspect again"),
        ("enter choose", "Next: Stage"),
        ("enter run step", "Next: Trim"),
        ("enter run step", "Next: Verify"),
        ("enter run step", "Next: Publish"),
        ("enter publish…", "Publish to public.customer_feedback?"),
        ("y yes", "30,000 loaded"),
    ];
    assert!(journey(&mut console, &steps) <= 12);
    let loads = world
        .run("--config sandbox/dunnage.yaml history --json")
        .json();
    assert_eq!(loads["loads"][0]["trimmed"][0]["longest"], 139);
}

#[test]
fn the_missing_files_are_replayed_in_nine_keys_that_are_all_on_screen() {
    let world = machine();
    let mut console = Terminal::open(&world, "demo --dir sandbox");
    console.see("12 tables checked");
    let steps = [
        ("↓ next", "▶ ✗ deliveries"),
        ("↓ next", "▶ ✗ payments"),
        ("↓ next", "! public.events lacks 3,000 IDs"),
        ("enter go to the fix", "3,000 replayable"),
        ("r replay all", "Next: Stage"),
        ("enter run step", "Next: Verify"),
        ("enter run step", "Next: Publish"),
        ("enter publish…", "Publish to public.events?"),
        ("y yes", "3,000 loaded"),
    ];
    assert!(journey(&mut console, &steps) <= 9);
    world
        .run("--config sandbox/dunnage.yaml gaps events")
        .exits(0);
}

#[test]
fn a_key_plays_the_administrator_so_that_a_newcomer_reaches_restore() {
    let world = machine();
    let mut console = Terminal::open(&world, "demo --dir sandbox");
    console
        .see("12 tables checked")
        .press(ENTER)
        .see("Inspect stopped");
    console
        .press("f")
        .see("Inspect again")
        .press(ENTER)
        .see("Next: Stage");
    for next in ["Next: Trim", "Next: Verify", "Next: Publish", "Publish to"] {
        console.press(ENTER).see(next);
    }
    console.press("y").see("30,000 loaded");
    console
        .press("D")
        .see("Play the administrator?")
        .press("y")
        .see("administrator has");
    console
        .press("1")
        .see("12 tables checked")
        .press("jj")
        .see("can be restored");
}
