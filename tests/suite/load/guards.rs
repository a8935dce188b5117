//! Each guard refuses, changes nothing, and gives way only to its own `--allow`.

use super::NOTES;
use crate::support::World;
use crate::support::files::{ints, notes, parquet};
use crate::support::terminal::Terminal;

const FILLED: &str = "CREATE TABLE t (id bigint PRIMARY KEY, note varchar(5)); INSERT INTO t \
    VALUES (1, 'old'), \
     (2, 'old'), (3, 'old');";

#[track_caller]
fn refuses(world: &World, flags: &str, code: &str) {
    let before = world.table();
    world
        .load(flags)
        .is_refused(code)
        .says(&format!("--allow {code}"));
    assert_eq!(world.table(), before);
}

#[test]
fn schema_drift() {
    let world = World::new(NOTES);
    world.write("a", notes(&[(1, "abcdefg")]));
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns: [{name: id, type: integer}, {name: note, type: varchar(3)}]",
    );
    refuses(&world, "--from a", "schema-drift");
    world
        .load("--from a --allow schema-drift")
        .commits([1, 0, 0])
        .says("varchar(5) in the table but varchar(3) in schemas/t.yaml");
    assert_eq!(world.table(), ["1|abcde"]);
}

#[test]
fn duplicate_keys() {
    let world = World::new("CREATE TABLE t (id bigint PRIMARY KEY, version bigint)");
    world.write(
        "in/a",
        parquet([("id", ints([1, 2])), ("version", ints([9, 1]))]),
    );
    world.write(
        "in/b",
        parquet([("id", ints([1, 1])), ("version", ints([None, Some(5)]))]),
    );
    refuses(&world, "--from in --mode merge", "duplicate-keys");
    world
        .load("--from in --mode merge")
        .says("a row 1 and b row 2");
    world
        .load("--from in --mode merge --allow duplicate-keys")
        .commits([2, 0, 2]);
    assert_eq!(world.table(), ["1|5", "2|1"]);
    world.write("schemas/t.yaml", "table: t\nlatest_by: version");
    world.load("--from in --mode merge").commits([2, 0, 2]);
    assert_eq!(world.table(), ["1|9", "2|1"]);
}

#[test]
fn a_merge_into_a_table_with_repeated_keys_does_not_balance() {
    let world = World::new(&format!("{NOTES} INSERT INTO t VALUES (1, 'a'), (1, 'b')"));
    world.write("a", notes(&[(1, "new")]));
    world
        .load("--from a --mode merge --key id")
        .is_refused("row-count")
        .says("several rows for one key");
    assert_eq!(world.table(), ["1|a", "1|b"]);
}

#[test]
fn empty_source() {
    let world = World::new(FILLED);
    world.put("none/a", notes(&[]));
    world.write("quiet/_SUCCESS", "");
    for source in ["@nothing", "@none", "quiet"] {
        refuses(
            &world,
            &format!("--from {source} --mode replace"),
            "empty-source",
        );
    }
    world.load("--from quiet --mode merge").does_nothing();
    refuses(&world, "--from @nothing --mode merge", "empty-source");
    for source in ["@nothing", "@none"] {
        world
            .load(&format!(
                "--from {source} --mode replace --allow empty-source"
            ))
            .commits([0, 0, 0]);
        assert!(world.table().is_empty());
    }
}

#[test]
fn shrink() {
    let world = World::new(FILLED);
    world.write("one/a", notes(&[(1, "new")]));
    world.write("repeated/a", notes(&[(1, "new"), (1, "new")]));
    refuses(&world, "--from one --mode replace", "shrink");
    refuses(
        &world,
        "--from one --mode replace --allow empty-source,partial-replace",
        "shrink",
    );
    // Two rows would be enough, but only one is left once its repeat is dropped.
    refuses(&world, "--from repeated --mode replace --key id", "shrink");
    world
        .load("--from one --mode replace --allow shrink")
        .commits([1, 0, 0]);
}

#[test]
fn partial_replace() {
    let world = World::new("CREATE TABLE t (id smallint, d int)");
    for path in [
        "in/r=eu/d=1/a",
        "in/r=eu/d=1/b",
        "in/r=us/d=1/a",
        "in/r=eu/d=2/a",
    ] {
        world.write(path, parquet([("id", ints([1]))]));
    }
    world.write("crashed/a", parquet([("id", ints([1]))]));
    world.write("crashed/b", "");
    world.write("bad", parquet([("id", ints([1, 70_000]))]));
    for flags in [
        "--mode replace --from in --partition d=1",
        "--mode replace --from in --exclude b",
        "--mode replace --from in/r=eu/d=2",
        "--mode replace --from crashed",
        "--mode replace --from bad --bad-records reject",
        "--mode replace-partition --from in/r=eu/d=1/a",
        "--mode replace-partition --from in/r=eu/d=1",
    ] {
        refuses(&world, flags, "partial-replace");
    }
    world
        .load("--mode replace-partition --from in --partition d=1")
        .commits([3, 0, 0]);
    world
        .load("--mode replace-partition --from in/r=eu/d=1 --allow partial-replace")
        .commits([2, 0, 0]);
    world
        .load("--mode replace-partition --from bad")
        .fails(2, "no-partition");
}

#[test]
fn a_row_outside_its_folders_partition_stops_a_replace() {
    let world = World::new("CREATE TABLE t (id bigint, d int)");
    world.write(
        "in/d=1/a",
        parquet([("id", ints([1, 2])), ("d", ints([1, 2]))]),
    );
    world
        .load("--from in --mode replace-partition")
        .is_refused("outside-partition");
    world
        .load("--from in")
        .commits([2, 0, 0])
        .finds("off-folder", "warning")
        .says("a row 2");
}

#[test]
fn ledger_stale() {
    let world = World::new(NOTES);
    world.put("in/a", notes(&[(1, "a")]));
    world.put("other", notes(&[(9, "z")]));
    world.load("--from @in").commits([1, 0, 0]);
    world.sql("TRUNCATE t");
    refuses(&world, "--from @in", "ledger-stale");
    // The table is no longer empty, but the first file's rows are still gone.
    world.load("--from @other").commits([1, 0, 0]);
    refuses(&world, "--from @in", "ledger-stale");
    world
        .load("--from @in --allow ledger-stale")
        .commits([1, 0, 0]);
    world.load("--from @in").does_nothing();

    world.put("in/a", notes(&[(1, "a"), (2, "b")]));
    refuses(&world, "--from @in", "ledger-stale");
    world.load("--from @in --key id").commits([1, 0, 1]);
}

#[test]
fn foreign_rows() {
    let world = World::new(FILLED);
    world.write("a", notes(&[(4, "new")]));
    refuses(&world, "--from a", "foreign-rows");
    world
        .load("--from a --allow foreign-rows")
        .commits([1, 0, 0]);
}

#[test]
fn side_effects() {
    let world = World::new(
        "CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    );
    world.write("a", notes(&[(1, "new"), (2, "new")]));
    for attachment in [
        "CREATE TABLE child (id bigint REFERENCES t ON DELETE CASCADE)",
        "CREATE TABLE child () INHERITS (t)",
        "CREATE RULE quiet AS ON DELETE TO t DO INSTEAD NOTHING",
        "CREATE TRIGGER lossy BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION drop_row()",
    ] {
        world.sql(&format!(
            "DROP TABLE IF EXISTS child, t; {FILLED} {attachment}"
        ));
        refuses(&world, "--from a --mode replace", "side-effects");
    }
    // Even when they are allowed, rows may not vanish.
    world
        .load("--from a --mode replace --allow side-effects")
        .is_refused("row-count");
    assert_eq!(world.table().len(), 3);
}

#[test]
fn row_security_is_a_side_effect_for_those_whom_it_binds() {
    let mut world = World::new(FILLED);
    let user = world.name.clone();
    world.sql(&format!(
        "CREATE ROLE {user} LOGIN PASSWORD '{}'; GRANT ALL ON t TO {user}; ALTER TABLE t ENABLE \
         ROW LEVEL SECURITY",
        crate::support::PASSWORD
    ));
    world.set("PGUSER", &user);
    world.write("a", notes(&[(1, "new")]));
    refuses(&world, "--from a --mode replace", "side-effects");
}

/// Runs a stepwise load up to `prompt`, lets `meanwhile` happen, and agrees to the rest.
fn interrupted_at(world: &World, flags: &str, prompt: usize, meanwhile: impl FnOnce()) -> Terminal {
    let mut terminal = Terminal::sized(world, &format!("load t {flags}"), 120, 100);
    for question in &["Run Stage?", "Run Verify?"][..prompt] {
        terminal.see(question).press("y\r");
    }
    terminal.see(["Run Stage?", "Run Verify?", "Publish to"][prompt]);
    meanwhile();
    terminal.press("y\r");
    terminal
}

#[test]
fn stale_plan() {
    let world = World::new(NOTES);
    let changes: [(&str, usize, &dyn Fn()); 5] = [
        ("@a", 0, &|| world.put("a", notes(&[(2, "swap")]))),
        ("a", 0, &|| world.write("a", notes(&[(2, "swap")]))),
        ("@a", 2, &|| world.put("a", notes(&[(2, "swap")]))),
        ("@a", 2, &|| world.delete("a")),
        ("@a", 2, &|| {
            drop(world.sql("ALTER TABLE t ALTER note TYPE varchar(9)"))
        }),
    ];
    for (source, prompt, change) in changes {
        world.put("a", notes(&[(1, "a")]));
        world.write("a", notes(&[(1, "a")]));
        assert_eq!(
            interrupted_at(&world, &format!("--from {source}"), prompt, change)
                .see("[stale-plan]")
                .exit_code(),
            3
        );
        assert!(world.table().is_empty());
    }
}

#[test]
fn what_changed_while_the_operator_thought_is_judged_again_under_the_lock() {
    let world = World::new(NOTES);
    world.write("a", notes(&[(1, "a")]));
    let mut late = interrupted_at(&world, "--from a", 2, || {
        _ = world.load("--from a").commits([1, 0, 0])
    });
    assert_eq!(late.see("Nothing to do").exit_code(), 0);
    let mut shrinking = interrupted_at(&world, "--from a --mode replace", 2, || {
        drop(world.sql("INSERT INTO t VALUES (2), (3)"))
    });
    assert_eq!(shrinking.see("[shrink]").exit_code(), 3);
    assert_eq!(world.table().len(), 3);
}

#[test]
fn a_stage_lost_while_the_operator_thought_is_staged_again() {
    let world = World::new(NOTES);
    world.write("a", notes(&[(1, "a"), (1, "a")]));
    let end_session = || {
        world.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = \
             current_database() AND application_name LIKE 'dunnage%'",
        );
        crate::support::eventually("the session ends", || world.sessions("true") == 0);
    };
    assert_eq!(
        interrupted_at(&world, "--from a --key id", 2, end_session)
            .see("staging again")
            .exit_code(),
        0
    );
    assert_eq!(world.table(), ["1|a"]);
}
