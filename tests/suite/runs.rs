//! Every attempt is on record, for teammates on other machines too.

use serde_json::Value;

use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::{World, eventually};

const TABLE: &str = "CREATE TABLE t (id bigint, note varchar(5))";
const VALUE: &str = "confidential";

on_every_warehouse! {
    attempts_are_listed_with_their_causes_and_without_values("id bigint, note varchar(5)")
}

fn outcomes(listing: &Value) -> Vec<&str> {
    let runs = listing["runs"].as_array().unwrap();
    runs.iter()
        .map(|run| run["outcome"].as_str().unwrap())
        .collect()
}

/// What somebody sees who has none of this machine's files.
fn seen_elsewhere(world: &World, line: &str) -> Value {
    world
        .shell(&format!("HOME=$PWD/elsewhere dunnage {line} --json"))
        .exits(0)
        .json()
}

fn attempts_are_listed_with_their_causes_and_without_values(site: &Site) {
    site.put("good/a", notes(&[(1, "a")]));
    site.put("bad/a.csv", format!("id,note\n{VALUE},x\n"));
    site.put("broken/a.parquet", format!("PAR1{VALUE}"));
    site.load("--from @good").commits([1, 0, 0]);
    site.load("--from @good").does_nothing();
    site.run("load $t --from @bad --dry-run").exits(3);
    site.load("--from @bad --read-only").exits(3);
    let refused = site.load("--from @bad").is_refused("bad-record").json();
    site.load("--from @broken").fails(4, "unreadable-file");

    let listing = seen_elsewhere(&site.world, &site.spelled("runs $t --since 1h"));
    assert_eq!(
        outcomes(&listing),
        ["rolled_back", "refused", "nothing_to_do", "committed"]
    );
    assert!(!listing.to_string().contains(VALUE), "{listing:#}");
    let [failed, refusal, ..] = &listing["runs"].as_array().unwrap()[..] else {
        panic!()
    };
    assert_eq!(failed["error"]["code"], "unreadable-file");
    assert!(
        failed["error"]["message"]
            .as_str()
            .unwrap()
            .contains("a.parquet")
    );
    assert_eq!(refusal["findings"][0]["code"], "bad-record");
    assert_eq!(refusal["load_id"], refused["load_id"]);
    assert_eq!(refusal["command"], refused["command"]);

    assert_eq!(
        site.run("history --json").json()["loads"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let id = refused["load_id"].as_str().unwrap();
    let one = seen_elsewhere(&site.world, &format!("history {id}"));
    assert_eq!(one["outcome"], "rolled_back");
    assert_eq!(one["findings"], refusal["findings"]);
    site.run("runs")
        .exits(0)
        .says("✗ refused")
        .says("[bad-record]");
}

#[test]
fn a_run_that_never_found_its_table_or_its_schema_file_is_on_record() {
    let world = World::new(TABLE);
    world.write("in/a", notes(&[(1, "a")]));
    world.write("schemas/gone.yaml", "table: gone\nsource: in");
    world.write("schemas/typo.yaml", "table: t\nsorce: in");
    world.run("load --all --yes").exits(2);
    let listing = seen_elsewhere(&world, "runs");
    let runs = listing["runs"].as_array().unwrap().iter();
    let mut codes: Vec<&str> = runs
        .map(|run| run["error"]["code"].as_str().unwrap())
        .collect();
    codes.sort_unstable();
    assert_eq!(codes, ["config", "no-such-table"]);
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs gone")),
        ["rolled_back"]
    );
}

#[test]
fn a_run_that_could_not_reach_the_warehouse_is_written_later() {
    let mut world = World::new(TABLE);
    world.write("a", notes(&[(1, "a")]));
    let password = crate::support::PASSWORD;
    world.set("PGPASSWORD", "expired");
    world.load("--from a").fails(4, "login");
    world.set("PGPASSWORD", password);
    assert!(outcomes(&seen_elsewhere(&world, "runs")).is_empty());
    assert_eq!(
        outcomes(&world.run("runs --read-only --json").json()),
        ["rolled_back"]
    );

    world.load("--from a").commits([1, 0, 0]);
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs t")),
        ["committed", "rolled_back"]
    );
    assert_eq!(
        outcomes(&world.run("runs --json").json()),
        ["committed", "rolled_back"]
    );
}

#[test]
fn interrupted_and_killed_runs_are_on_record() {
    for (signal, cause) in [("TERM", "interrupted"), ("KILL", "cut off during Publish")] {
        let world = World::new(TABLE);
        world.write("a", notes(&[(1, "a")]));
        let holder = world.bystander();
        holder.sql("BEGIN; LOCK t IN SHARE MODE");
        let mut load = world.start("load t --from a --yes");
        eventually("it waits for the lock", || {
            world.sessions("wait_event_type = 'Lock'") == 1
        });
        assert!(
            outcomes(&world.run("runs --json").json()).is_empty(),
            "it is still running"
        );
        world
            .shell(&format!("kill -{signal} {}", load.id()))
            .exits(0);
        load.wait().unwrap();
        holder.sql("ROLLBACK");
        eventually("its session has ended", || world.sessions("true") == 0);
        world.run("runs").exits(0).says(cause);
        assert_eq!(outcomes(&seen_elsewhere(&world, "runs")), ["rolled_back"]);
    }
}

#[test]
fn old_runs_are_pruned_and_commits_never() {
    let world = World::new(TABLE);
    world.write("a", notes(&[(1, "a")]));
    world.load("--from a").commits([1, 0, 0]);
    world.load("--from a").does_nothing();
    world.sql(
        "UPDATE dunnage.runs SET ended_at = now() - interval '91 days';
         UPDATE dunnage.loads SET committed_at = now() - interval '91 days'",
    );
    world.load("--from absent").exits(2);
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs")),
        ["rolled_back", "committed"]
    );
}

/// A ledger as version 1 wrote it, and a user who may add to it and create nothing.
fn with_version_1() -> (World, String) {
    let world = World::new(include_str!("../fixtures/v1/ledger.sql"));
    let user = format!("{}_loader", world.name.replace('-', "_"));
    world.sql(&format!(
        "ALTER SCHEMA ledger RENAME TO dunnage;
         CREATE TABLE fresh (id bigint, note varchar(5));
         CREATE ROLE {user} LOGIN PASSWORD '{}';
         GRANT USAGE ON SCHEMA dunnage TO {user};
         GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA dunnage TO {user};
         GRANT ALL ON fresh TO {user}",
        crate::support::PASSWORD
    ));
    world.write("a", notes(&[(1, "a")]));
    world.write("bad.csv", "id,note\nx,y\n");
    (world, user)
}

#[test]
fn a_version_1_ledger_gains_the_table_with_its_grants_and_keeps_its_number() {
    let (mut world, user) = with_version_1();
    let commits = world.run("history --json").json();
    world.run("load fresh --from bad.csv --yes").exits(3);
    assert_eq!(world.run("history --json").json(), commits);
    assert_eq!(
        world.sql("SELECT version FROM dunnage.ledger_version"),
        ["1"]
    );

    world.set("PGUSER", &user);
    world.run("load fresh --from bad.csv --yes").exits(3);
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs fresh")),
        ["refused", "refused"]
    );
}

#[test]
fn where_the_table_cannot_be_added_loads_go_on_and_doctor_prints_the_sql() {
    let (mut world, user) = with_version_1();
    world.set("PGUSER", &user);
    world
        .run("load fresh --from bad.csv --yes")
        .exits(3)
        .says("on record only on this machine");
    world
        .run("load fresh --from a --yes --json")
        .commits([1, 0, 0]);
    assert_eq!(
        outcomes(&world.run("runs fresh --json").json()),
        ["committed", "refused"]
    );
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs fresh")),
        ["committed"]
    );

    let diagnosis = world.run("doctor --json").exits(1).json();
    for statement in diagnosis["grants"].as_array().unwrap() {
        world.sql(statement.as_str().unwrap());
    }
    world.run("doctor").exits(0);
    world.run("runs").exits(0);
    assert_eq!(
        outcomes(&seen_elsewhere(&world, "runs fresh")),
        ["committed", "refused"]
    );
}

#[test]
fn the_handover_tells_what_failed_what_was_done_and_what_remains() {
    let world = World::new(&format!(
        "{TABLE}; CREATE TABLE u (LIKE t); CREATE TABLE v (LIKE t)"
    ));
    world.write("t/a.csv", format!("id,note\n{VALUE},x\n2,y\n"));
    world.write("u/a.csv", format!("id,note\n1,{VALUE}\n"));
    world.write("v/a.csv", "id,note\n1,a\n");
    for table in ["t", "u", "v"] {
        world.write(
            &format!("schemas/{table}.yaml"),
            format!("table: {table}\nsource: {table}"),
        );
    }
    world.run("load --all --overflow fail --yes").exits(3);
    world.load("--bad-records reject").commits([1, 1, 0]);
    let markdown = world.run("handover --since 12h").exits(0).stdout.clone();
    let mut rest = markdown.as_str();
    for part in [
        "2 committed, 2 failed",
        "## What failed",
        "`public.t`: load refused",
        "A later run went through",
        "bad-record",
        "`public.u`",
        "Still failing",
        "## What was done",
        "`public.t`: append",
        "1 row went in as",
        "## What remains",
        "public.u: load refused",
        "1 row set aside",
        r#"ALTER TABLE "public"."u" ALTER COLUMN "note" TYPE varchar(24);"#,
    ] {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part} in turn:\n{markdown}"))
            .1;
    }
    assert!(!markdown.contains(&VALUE[..5]), "{markdown}");
}

#[test]
fn what_is_true_of_every_load_is_said_once() {
    let world = World::new("CREATE TABLE t (id bigint, note text, seen int DEFAULT 0)");
    world.write("in/_SUCCESS", "");
    let says_note = |file: &str, rows: &str| {
        world.write(&format!("in/{file}"), rows);
        let text = world.run("load t --from in --yes").exits(0).stdout.clone();
        assert!(!text.contains("_SUCCESS"), "{text}");
        ["seen", "note"].map(|column| text.contains(&format!("column {column} is not in")))
    };
    assert_eq!(says_note("a.csv", "id,note\n1,a\n"), [true, false]);
    assert_eq!(says_note("b.csv", "id,note\n2,b\n"), [false, false]);
    assert_eq!(says_note("c.csv", "id\n3\n"), [false, true]);
}

#[test]
fn the_operator_has_a_name_without_the_variable() {
    let mut world = World::new(TABLE);
    world.unset("USER");

    world.write("a", notes(&[(1, "a")]));
    world.load("--from a").commits([1, 0, 0]);
    let name = world.shell("id -un").stdout.trim().to_owned();
    assert_eq!(
        world.sql("SELECT split_part(operator, '@', 1) FROM dunnage.loads"),
        [name]
    );
}
