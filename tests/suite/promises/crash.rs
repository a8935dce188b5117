//! The fault matrix's last fault: the server stops abruptly, on a database that does not wait for
//! its disk.

use std::sync::Arc;

use crate::support::World;
use crate::support::dice::is_thorough;
use crate::support::files::notes;
use crate::support::saboteur::{Harm, Saboteur};
use crate::support::server::Server;

/// Under these, a commit that does not ask to be durable stays in the server's memory for ten
/// seconds.
const HASTY: &str =
    "synchronous_commit = off\nwal_writer_delay = 10s\nautovacuum = off\nfsync = off";
const RESET: &str = "DROP SCHEMA IF EXISTS dunnage CASCADE; DROP TABLE IF EXISTS t;
    CREATE TABLE t (id bigint, note varchar(5)); INSERT INTO t VALUES (1, 'old'), (4, 'old')";
const ROWS: &str = "SELECT * FROM t ORDER BY id";

#[test]
fn a_crash_at_any_moment_leaves_what_the_exit_code_says() {
    let server = Arc::new(Server::start(HASTY));
    let saboteur = Saboteur::before_warehouse(&server.port);
    let mut world = World::new("");
    world.set("PGPORT", &saboteur.port);
    world.set("PGDATABASE", "postgres");
    world.write("in/a", notes(&[(1, "new"), (2, "too long")]));
    let reset = || {
        server.sql(RESET);
        server.sql("CHECKPOINT");
    };

    for command in [
        "load t --mode replace",
        "load t --mode merge --key id",
        "replay t",
    ] {
        let line = format!("{command} --from in --yes --json");
        reset();
        let old = server.sql(ROWS);
        saboteur.relent();
        world.run(&line).exits(0);
        let moments = saboteur.relent();
        server.crash();
        let new = server.sql(ROWS);
        assert_ne!(
            new, old,
            "the crash took back `{command}`, which had ended well"
        );

        let writing = moments
            .iter()
            .position(|(text, _)| text.starts_with("BEGIN"))
            .unwrap();
        let stride = if is_thorough() { 1 } else { 9 };
        for moment in moments[writing..].iter().rev().step_by(stride) {
            reset();
            let victim = server.clone();
            saboteur.plan(
                moment,
                Harm::Meanwhile(Arc::new(move || victim.crash())),
                false,
            );
            let run = world.run(&line);
            saboteur.relent();
            let expected = if run.code == Some(0) { &new } else { &old };
            assert!(matches!(run.code, Some(0 | 4)), "{moment:?}: {run:?}");
            assert_eq!(&server.sql(ROWS), expected, "{moment:?}: {run:?}");
            world.run(&line).exits(0);
            assert_eq!(server.sql(ROWS), new, "a rerun after {moment:?}");
        }
    }

    world.run("gaps t --accept 3..3 --reason gone").exits(0);
    server.crash();
    assert_eq!(world.run("gaps t --json").ranges(), ["3..3 accepted"]);
}
