//! A hint's remedies: a command prints those that it takes, and the console offers them as keys.

use regex::Regex;

use crate::support::terminal::{ENTER, Terminal};
use crate::support::{Run, World};

/// The table has the IDs 1 and 4. One of the two missing rows has a value that is no number.
fn with_a_bad_value() -> World {
    let world = World::new("CREATE TABLE t (id bigint, n integer)");
    world.write("in/0.csv", "id,n\n1,1\n4,4\n");
    world.load("--from in").commits([2, 0, 0]);
    world.write("in/a.csv", "id,n\n2,2\n3,three\n");
    world.write("schemas/t.yaml", "table: t\nsource: in\nsequence: {id: id}");
    world
}

/// What each remedy in the error's hint says to add to the command.
fn additions(run: &Run) -> Vec<String> {
    let added = Regex::new(r"(?m), add (--.*?)(?: or state .*)?\.$").unwrap();
    let report = run.json();
    let hint = report["error"]["hint"].as_str().unwrap();
    added
        .captures_iter(hint)
        .map(|found| found[1].replace('\'', ""))
        .collect()
}

#[test]
fn every_printed_remedy_gets_its_command_further() {
    for command in ["load t", "replay t"] {
        let line = format!("{command} --yes --json");
        let offered = additions(with_a_bad_value().run(&line).is_refused("bad-record"));
        assert!(
            offered.contains(&"--bad-records reject".to_owned()),
            "{offered:?}"
        );
        for flags in offered {
            let run = with_a_bad_value().run(&format!("{line} {flags}"));
            assert_eq!(run.exits(0).json()["outcome"], "committed", "{flags}");
        }
    }
}

#[test]
fn a_flag_that_the_command_lacks_is_not_proposed() {
    let world = with_a_bad_value();
    let creates = |line: &str| {
        additions(world.run(line).fails(2, "no-such-table")).contains(&"--create".to_owned())
    };
    assert!(creates("load absent --from in --yes --json"));
    assert!(!creates("replay absent --from in --id id --yes --json"));
}

#[test]
fn the_console_offers_a_remedy_as_a_key() {
    let world = with_a_bad_value();
    let mut console = Terminal::open(&world, "in");
    console
        .see("2 files")
        .press("jl")
        .see("schemas/t.yaml")
        .press(ENTER)
        .see("Inspect stopped");
    assert!(!console.text().contains("--"), "{}", console.text());
    console.see("f  set the row aside").press("f").see("Next:");
    assert_eq!(world.table(), ["1|1", "4|4"]);
}

#[test]
fn a_replay_in_the_console_can_set_a_bad_value_aside() {
    let world = with_a_bad_value();
    let mut console = Terminal::open(&world, "");
    console
        .see("lacks 2 IDs")
        .press(ENTER)
        .see("2 replayable")
        .press("r")
        .see("Inspect stopped");
    crate::overview::publish(console.press("f"));
    assert_eq!(world.table(), ["1|1", "2|2", "4|4"]);
}
