//! All or nothing, whatever fails; and "did it commit?" always has an answer.

use std::io::{BufRead, BufReader};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::NOTES;
use crate::support::files::notes;
use crate::support::proxy::{Cut, Proxy};
use crate::support::{Run, World, eventually, setting};

const OLD: [&str; 2] = ["1|old", "2|old"];
const NEW: [&str; 2] = ["3|new", "4|new"];
const REPLACE: &str = "load t --from in/new --mode replace --yes --json";

/// A table of old rows, a file of new ones, and a ledger, so that the only COMMIT is the load's.
fn world() -> World {
    let world = World::new(NOTES);
    world.write("old", notes(&[(1, "old"), (2, "old")]));
    world.write("in/new", notes(&[(3, "new"), (4, "new")]));
    world.load("--from old").commits([2, 0, 0]);
    world
}

fn through(world: &mut World, statement: &'static str, cut: Cut, line: &str) -> Run {
    let port = setting("DUNNAGE_TEST_PG_PORT");
    let proxy = Proxy::new(&port, Some((statement, cut)));
    world.set("PGPORT", &proxy.port);
    let run = world.run(line);
    world.set("PGPORT", &port);
    assert!(proxy.has_cut(), "`{statement}` was never sent");
    run
}

fn announced_id(load: &mut Child) -> String {
    let lines = BufReader::new(load.stderr.as_mut().unwrap())
        .lines()
        .map(Result::unwrap);
    lines
        .into_iter()
        .find_map(|line| Some(line.strip_prefix("Publishing load ")?.to_owned()))
        .unwrap()
}

fn outcome(world: &World, id: &str) -> String {
    world.run(&format!("history {id} --json")).json()["outcome"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_row_that_the_server_refuses_leaves_the_old_rows() {
    let world = world();
    // Inspect cannot try a CHECK that reads a system column.
    world.sql("ALTER TABLE t ADD CONSTRAINT t_id_check CHECK (id <> 4 OR tableoid = 0)");
    for flags in ["", "--key id"] {
        let report = world
            .run(&format!("{REPLACE} {flags}"))
            .fails(4, "warehouse")
            .says("t_id_check")
            .json();
        assert_eq!(report["outcome"], "rolled_back");
        assert_eq!(
            outcome(&world, report["load_id"].as_str().unwrap()),
            "rolled_back"
        );
        assert_eq!(world.table(), OLD);
    }
}

#[test]
fn a_refused_commit_is_a_rollback() {
    let world = world();
    world.sql(
        "CREATE TABLE parent (id bigint PRIMARY KEY); ALTER TABLE t ADD unsupplied int DEFAULT 7, \
         ADD FOREIGN KEY (unsupplied) REFERENCES parent DEFERRABLE INITIALLY DEFERRED NOT VALID",
    );
    assert_eq!(
        world.run(REPLACE).fails(4, "warehouse").json()["outcome"],
        "rolled_back"
    );
    world.sql("ALTER TABLE t DROP unsupplied");
    assert_eq!(world.table(), OLD);
}

#[test]
fn readers_see_the_old_rows_until_the_commit() {
    let world = world();
    let obstacle = world.bystander();
    // The load stops at its very last write, with the old rows deleted and the new ones in.
    obstacle.sql("BEGIN; LOCK dunnage.objects IN SHARE MODE");
    let load = world.start(REPLACE);
    eventually("the load reaches the ledger", || {
        world.sessions("wait_event_type = 'Lock' AND query LIKE 'INSERT%'") == 1
    });
    assert_eq!(world.table(), OLD);
    obstacle.sql("COMMIT");
    Run::finish(load).commits([2, 0, 0]);
    assert_eq!(world.table(), NEW);
}

#[test]
fn a_connection_cut_at_any_statement_leaves_the_old_rows_and_a_rerun_converges() {
    let mut world = world();
    let staged = format!("{REPLACE} --key id");
    for (statement, line) in [
        ("CREATE TEMP", &*staged),
        ("PGCOPY", &staged),
        ("LOCK TABLE", REPLACE),
        ("DELETE FROM", REPLACE),
        ("PGCOPY", REPLACE),
        (".objects VALUES", &staged),
    ] {
        through(&mut world, statement, Cut::After, line).fails(4, "connection-lost");
        assert_eq!(world.table(), OLD, "{statement}");
    }
    world.run(REPLACE).commits([2, 0, 0]);
    assert_eq!(world.sql("SELECT count(*) FROM dunnage.loads"), ["2"]);
}

#[test]
fn a_commit_that_never_arrived_is_found_to_have_rolled_back() {
    let mut world = world();
    assert_eq!(
        through(&mut world, "COMMIT\0", Cut::Before, REPLACE)
            .fails(4, "connection-lost")
            .json()["outcome"],
        "rolled_back"
    );
    assert_eq!(world.table(), OLD);
}

#[test]
fn a_commit_whose_answer_was_lost_is_found_to_have_committed() {
    let mut world = world();
    through(&mut world, "COMMIT\0", Cut::After, REPLACE).commits([2, 0, 0]);
    assert_eq!(world.table(), NEW);
}

#[test]
fn with_the_server_out_of_reach_the_outcome_is_unknown_until_history_tells() {
    let mut world = world();
    let report = through(&mut world, "COMMIT\0", Cut::AfterForGood, REPLACE)
        .fails(5, "outcome-unknown")
        .json();
    assert_eq!(report["outcome"], "unknown");
    assert_eq!(
        outcome(&world, report["load_id"].as_str().unwrap()),
        "committed"
    );
}

#[test]
fn a_killed_load_is_unknown_while_its_transaction_lives_and_rolled_back_after() {
    let world = world();
    let obstacle = world.bystander();
    obstacle.sql("BEGIN; LOCK dunnage.objects IN SHARE MODE");
    let mut load = world.start(REPLACE);
    let id = announced_id(&mut load);
    eventually("the load reaches the ledger", || {
        world.sessions("wait_event_type = 'Lock'") == 1
    });
    kill_process(Pid::from_child(&load), Signal::STOP).unwrap();
    world
        .run(&format!("history {id} --json"))
        .fails(5, "outcome-unknown");
    load.kill().unwrap();
    load.wait().unwrap();
    obstacle.sql("COMMIT");
    eventually("the server notices", || world.sessions("true") == 0);
    assert_eq!(
        (outcome(&world, &id), world.table()),
        ("rolled_back".into(), OLD.map(String::from).into())
    );
    world
        .run(&format!("history 1{} --json", &id[1..]))
        .fails(2, "load-id");
}

#[test]
fn a_signal_cancels_on_the_server_and_changes_nothing() {
    let world = world();
    let writer = world.bystander();
    writer.sql("BEGIN; LOCK t IN ROW EXCLUSIVE MODE");
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let load = world.start(REPLACE);
        eventually("the load waits", || {
            world.sessions("wait_event_type = 'Lock'") == 1
        });
        kill_process(Pid::from_child(&load), signal).unwrap();
        Run::finish(load).exits(130).says("nothing was changed");
        eventually("its session ends", || world.sessions("true") == 0);
    }
    assert_eq!(world.table(), OLD);
}

#[test]
fn a_lock_timeout_names_the_blocker() {
    let world = world();
    let writer = world.bystander();
    let process = writer.sql("SELECT pg_backend_pid()").concat();
    for mode in ["ROW EXCLUSIVE", "ACCESS EXCLUSIVE"] {
        writer.sql(&format!("BEGIN; LOCK t IN {mode} MODE"));
        world
            .run(&format!("{REPLACE} --lock-timeout 3s"))
            .fails(4, "lock-timeout")
            .says(&format!("held by process {process} (tester, bystander"));
        writer.sql("ROLLBACK");
    }
    assert_eq!(world.table(), OLD);
}

#[test]
fn loads_that_race_with_no_ledger_yet_each_put_the_rows_in_once() {
    for (flags, commits) in [("", 1), ("--mode merge --key id", 4)] {
        let world = World::new(&format!(
            "{NOTES} DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET \
             default_transaction_isolation = \"repeatable read\"', current_database()); END $$"
        ));
        world.write("a", notes(&[(1, "a"), (2, "b")]));
        let loads: Vec<Child> = (0..4)
            .map(|_| world.start(&format!("load t --from a --yes --json {flags}")))
            .collect();
        let outcomes: Vec<serde_json::Value> = loads
            .into_iter()
            .map(|load| Run::finish(load).exits(0).json()["outcome"].clone())
            .collect();
        assert_eq!(
            outcomes
                .iter()
                .filter(|outcome| **outcome == "committed")
                .count(),
            commits,
            "{outcomes:?}"
        );
        assert_eq!(world.table(), ["1|a", "2|b"]);
    }
}

#[test]
fn a_publish_chosen_to_break_a_deadlock_is_tried_again() {
    let world = world();
    let rival = world.bystander();
    rival.sql("BEGIN; SET LOCAL deadlock_timeout = '10min'; LOCK dunnage.objects IN SHARE MODE");
    world.sql(&format!(
        "ALTER DATABASE {} SET deadlock_timeout = '3s'",
        world.name
    ));
    let load = world.start(REPLACE);
    eventually("the load reaches the ledger", || {
        world.sessions("wait_event_type = 'Lock'") == 1
    });
    rival.sql("LOCK t IN SHARE MODE; COMMIT");
    Run::finish(load)
        .commits([2, 0, 0])
        .says("publishing again");
    assert_eq!(world.table(), NEW);
}
