//! The Overview knows what failed last night, and every problem leads to its fix.

use crate::support::World;
use crate::support::files::notes;
use crate::support::terminal::{ENTER, ESC, Terminal};

const DOWN: &str = "j";

fn feed(columns: &str, stated: &str) -> World {
    let world = World::new(&format!("CREATE TABLE t ({columns})"));
    world.write(
        "schemas/t.yaml",
        format!("# ours\ntable: t\nsource: in\n{stated}"),
    );
    world
}

/// From a finished Inspect, for a load that trims nothing.
pub fn publish(console: &mut Terminal) {
    console.see("Next: Stage");
    for next in ["Next: Verify", "Next: Publish", "Publish to"] {
        console.press(ENTER).see(next);
    }
    console.press("y").see("Committed");
}

#[test]
fn a_failure_is_reopened_with_its_own_flags_from_another_machine() {
    let world = feed("id bigint, note text, d int", "");
    world.write("in/d=1/a.csv", "id,note\n1,a\nbad,b\n");
    world.write("in/d=2/a.csv", "id,note\n3,c\n");
    world
        .shell("HOME=$PWD/cron dunnage load t --partition d=1 --yes")
        .exits(3);
    let mut console = Terminal::open(&world, "");
    console
        .see("Last run: 0 committed, 1 failed")
        .see("1 table checked")
        .see("cannot be loaded exactly");
    console.press(ENTER).see("Inspect stopped").press("f");
    publish(&mut console);
    assert_eq!(world.table(), ["1|a|1"]);
    console
        .press("1")
        .see("Last run: 1 committed, 0 failed")
        .see("has 1 file")
        .see("1/0");
}

#[test]
fn a_corrupt_file_leads_to_an_exclusion_that_the_next_load_remembers() {
    let world = feed("id bigint, note text", "");
    world.write("in/a", notes(&[(1, "a")]));
    world.write("in/b [1].parquet", "PAR1");
    let mut console = Terminal::open(&world, "");
    console
        .see("one cannot be read")
        .press(ENTER)
        .see("Inspect stopped");
    console.press("e").see("from now on").press(ENTER);
    publish(&mut console);
    world.load("").does_nothing();
    let file = std::fs::read_to_string(world.path("schemas/t.yaml")).unwrap();
    assert!(
        file.starts_with("# ours\ntable: t\nsource: in\nexclude:\n"),
        "{file}"
    );
}

#[test]
fn a_failure_is_closed_when_taking_it_up_finds_nothing_to_do() {
    let world = feed("id bigint, note text", "");
    world.write("in/a", notes(&[(1, "a")]));
    world.load("").commits([1, 0, 0]);
    world.write("in/b.parquet", "PAR1");
    world.load("").exits(4);
    let mut console = Terminal::open(&world, "");
    console
        .see("1 table checked")
        .see("1 failed")
        .press(ENTER)
        .see("Inspect stopped");
    console
        .press("e")
        .see("from now on")
        .press(ENTER)
        .see("Nothing to do");
    console.press("1").see("0 failed").see("Nothing is waiting");
}

#[test]
fn one_script_widens_every_column_and_keeps_the_views() {
    let world = feed("id bigint, note varchar(3), tag varchar(2)", "");
    world.sql(
        r#"CREATE SCHEMA "Odd name";
           CREATE VIEW "Odd name".v WITH (security_barrier) AS SELECT id, note FROM t;
           CREATE MATERIALIZED VIEW m AS SELECT v.note, t.tag FROM "Odd name".v JOIN t USING (id);
           CREATE INDEX m_note ON m (note); CREATE VIEW unrelated AS SELECT id FROM t;
           GRANT SELECT ON "Odd name".v TO PUBLIC; GRANT SELECT (tag) ON m TO PUBLIC;
           COMMENT ON VIEW "Odd name".v IS 'it''s ours'; COMMENT ON COLUMN m.tag IS 'a tag'"#,
    );
    let views =
        "SELECT relname, relkind, reloptions, obj_description(oid), col_description(oid, 2),
        has_table_privilege('public', oid, 'SELECT'), relhasindex FROM pg_class
        WHERE relname IN ('v', 'm', 'unrelated') ORDER BY 1";
    let before = world.sql(views);
    world.write("in/a.csv", "id,note,tag\n1,too long,also\n");
    world.load("--overflow fail").is_refused("overflow");

    let mut console = Terminal::open(&world, "");
    console
        .see("1 table checked")
        .press("A")
        .see("Copied, for a person");
    let script = console.clipboard();
    assert!(!script.contains("unrelated"), "{script}");
    console
        .press(ESC)
        .press(ENTER)
        .see("Inspect stopped")
        .see("ALTER TABLE")
        .press("y")
        .see("Copied: ALTER TABLE");
    console.press("A").see("Copied, for a person").press(ESC);
    assert_eq!(console.clipboard(), script);

    world
        .bystander()
        .sql(&format!("SET search_path = pg_catalog; {script}"));
    assert_eq!(world.sql(views), before);
    assert_eq!(
        world.sql("SELECT has_column_privilege('public', 'm', 'tag', 'SELECT')"),
        ["t"]
    );
    console.press(ENTER);
    publish(&mut console);
    assert_eq!(world.table(), ["1|too long|also"]);
}

#[test]
fn a_broken_schema_file_is_mended_in_the_editor() {
    let world = feed("id bigint", "");
    world.sql("INSERT INTO t VALUES (1)");
    world.write("schemas/t.yaml", "xtable: t\r\nkey: [id]\r\n");
    let mut console = Terminal::open(&world, "");
    console
        .see("could not be checked")
        .press(ENTER)
        .see("xtable: t");
    console.press("\x13").see("unknown field `xtable`");
    console
        .press("\x04\x13")
        .see("Saved schemas/t.yaml")
        .see("Nothing is waiting");
    assert_eq!(
        std::fs::read_to_string(world.path("schemas/t.yaml")).unwrap(),
        "table: t\r\nkey: [id]\r\n"
    );

    console.press("F").see("key: [id]");
    world.write("schemas/t.yaml", "table: t # a teammate's");
    console.press("\x13").see("has changed since it was opened");
}

#[test]
fn it_shows_what_check_fails_on_and_one_cause_once() {
    let world = World::new(
        "CREATE TABLE missed (id bigint, d int); CREATE TABLE repeated (id bigint);
         CREATE TABLE short (id bigint, d int); INSERT INTO repeated VALUES (1), (2), (2)",
    );
    for day in 1..=3 {
        world.write(
            &format!("in/d={day}/a.csv"),
            format!("id\n{}\n{}\n", day * 2, day * 2 + 1),
        );
    }
    world.write(
        "schemas/missed.yaml",
        "table: missed\nsource: in\nsequence: {id: id}",
    );
    world.write(
        "schemas/repeated.yaml",
        "table: repeated\nkey: [id]\nsequence: {id: id}",
    );
    world.write("schemas/short.yaml", "table: short\nsource: in\nkey: [id]");
    world.run("load missed --exclude d=2/* --yes").exits(0);
    world.run("load short --yes").exits(0);
    world.sql("DELETE FROM short WHERE id = 4");

    let mut console = Terminal::sized(&world, "", 160, 45);
    console
        .see("3 tables checked")
        .see("has 1 ID more than once")
        .see("lacks 2 IDs")
        .see("d=2");
    assert!(!console.text().contains("(+"), "{}", console.text());
    console
        .press(DOWN)
        .see("Also: has 1 file")
        .press(DOWN)
        .press(ENTER)
        .see("5 rows the same, 1 missing")
        .press("r");
    publish(&mut console);
    world.run("check short").exits(0);
}

#[test]
fn a_table_that_was_due_and_did_not_run_is_a_problem() {
    let world = feed("id bigint, note text", "");
    for day in 1..=3 {
        world.write(&format!("in/{day}"), notes(&[(day, "a")]));
        world.load("").commits([1, 0, 0]);
    }
    world.sql(
        "UPDATE dunnage.loads SET committed_at = now() - (4 - ordinal) * interval '1 day' - \
        interval '5 hours'",
    );
    Terminal::open(&world, "")
        .see("was due, and did not run")
        .see("✓✓✓");
}

#[test]
fn it_refreshes_by_itself() {
    let world = feed("id bigint, note text", "");
    world.write("in/a", notes(&[(1, "a")]));
    world.load("").commits([1, 0, 0]);
    let mut console = Terminal::open(&world, "");
    console.see("1 committed, 0 failed").see("1 table checked");
    world.load("--from absent").exits(2);
    std::thread::sleep(std::time::Duration::from_secs(25));
    console.see("0 committed, 1 failed");
}

#[test]
fn the_form_has_what_the_commands_have() {
    let world = feed(
        "id bigint, note text",
        "dated: '%Y-%m-%d/'\nsequence: {id: id}",
    );
    world.write("in/2024-02-28/a.csv", "id,note\n1,a\n4,d\n");
    world.write("in/2024-02-29/a.csv", "id,note\n2,b\n");
    let mut console = Terminal::open(&world, "in");
    console
        .see("2 files")
        .press("4")
        .press("e")
        .see("public.t")
        .press(ENTER)
        .see("schemas/t.yaml");
    console
        .press(&DOWN.repeat(8))
        .press("eyesteryear\r")
        .see("yesteryear")
        .press("e2024-02-28\r");
    console
        .press(&DOWN.repeat(2))
        .press("e")
        .press(DOWN)
        .press("eshrink\r")
        .see("▶ Allow        shrink")
        .press(ENTER);
    publish(&mut console);
    console
        .see("--date 2024-02-28")
        .see("--reload")
        .see("shrink");
    assert_eq!(world.table(), ["1|a", "4|d"]);
}

#[test]
fn a_typed_path_replaces_the_proposed_one_and_a_matching_table_is_offered() {
    let world = World::new("CREATE TABLE people (id bigint, name text, city text, extra int)");
    world.write("here/a.csv", "id\n1\n");
    world.write("there/b.csv", "id,name,city\n1,a,b\n");
    world.put("in/c.csv", "id\n1\n");
    let mut console = Terminal::open(&world, "here");
    console
        .see("a.csv")
        .press(&format!("os3://{}/in/\r", world.name))
        .see("c.csv");
    console
        .press(&format!("o{}\r", world.path("there").display()))
        .see("b.csv");
    console
        .press("n")
        .see("Load into public.people instead?")
        .press("y")
        .see("Set up a load")
        .press(ENTER)
        .see("Next: Stage");
}

#[test]
fn after_init_it_does_not_say_to_run_init() {
    let world = World::new("");
    Terminal::open(&world, "").see("To begin, run");
    world.run("init").exits(0);
    let mut console = Terminal::open(&world, "");
    assert!(
        !console
            .see("There are no schema files")
            .text()
            .contains("To begin, run")
    );
}

#[test]
fn many_tables_are_checked_over_a_few_connections() {
    let world = World::new("");
    for nth in 0..60 {
        world.sql(&format!("CREATE TABLE t{nth} AS SELECT 1::bigint AS id"));
        world.write(
            &format!("schemas/{nth}.yaml"),
            format!("table: t{nth}\nkey: [id]\nsequence: {{id: id}}"),
        );
    }
    let console = Terminal::open(&world, "");
    let mut most = 0;
    crate::support::eventually("all are checked", || {
        most = most.max(world.sessions("true"));
        console.text().contains("60 tables checked")
    });
    // Four workers have two each, and a closed one may linger for a moment.
    assert!((1..=16).contains(&most), "{most}");
}

#[test]
fn a_run_for_another_day_leaves_the_failure_open() {
    let world = feed("id bigint, note text", "dated: d=%Y-%m-%d/\n");
    world.write("in/d=2024-03-01/a", notes(&[(1, "a")]));
    world.write("in/d=2024-03-02/a.csv", "");
    world.load("--date 2024-03-01").commits([1, 0, 0]);
    world.load("--date 2024-03-02").is_refused("empty-source");
    world.load("--date 2024-03-01").does_nothing();
    world
        .run("handover")
        .says("**Still failing.**")
        .says("--date 2024-03-02");
    world.write("in/d=2024-03-02/a.csv", "id,note\n2,b\n");
    world.load("--date 2024-03-02").commits([1, 0, 0]);
    world.run("handover").says("A later run went through");
}

#[test]
fn a_column_that_the_table_lacks_is_in_the_script_until_it_is_added() {
    let world = feed("id bigint", "");
    world.write("in/a.json", r#"{"id":1,"promo":"x","carol@example.com":2}"#);
    world
        .load("")
        .is_refused("extra-column")
        .says("carol@example.com");
    let add = r#"ADD COLUMN "promo""#;
    let handover = world.run("handover");
    assert!(!handover.says(add).stdout.contains("carol"));
    assert!(!world.sql("SELECT record FROM dunnage.runs")[0].contains("carol"));

    world.load("--allow extra-column").commits([1, 0, 0]);
    world
        .run("handover")
        .says("the values of promo were left out")
        .says(add);
    world.sql("ALTER TABLE t ADD promo text");
    let handover = world.run("handover");
    assert!(
        !handover
            .says("the values of promo were left out")
            .stdout
            .contains(add)
    );
}

#[test]
fn a_broken_schema_file_is_its_tables_problem_until_it_is_mended() {
    let world = feed("id bigint, note text", "mdoe: merge\n");
    world.write("in/a", notes(&[(1, "a")]));
    world.run("load --all --yes").exits(2);
    world
        .run("handover")
        .says("**Still failing.**")
        .says("schemas/t.yaml could not be checked");
    Terminal::open(&world, "")
        .see("1 table checked")
        .press(ENTER)
        .see("Schema file")
        .see("unknown field");
    world.write("schemas/t.yaml", "table: t\nsource: in\n");
    world.run("handover").says("It has been mended since.");
}

#[test]
fn a_broken_constraint_is_named_without_its_row() {
    let world = feed(
        "id bigint CONSTRAINT positive CHECK (id > 0 OR tableoid = 0), note text CONSTRAINT short \
         CHECK (length(note) < 9)",
        "",
    );
    world.write("in/a", notes(&[(1, "private too")]));
    world.load("").is_refused("bad-record").says("private");
    world.write("in/a", notes(&[(-1, "private")]));
    world.load("").fails(4, "warehouse").says("private");
    let runs = world.run("runs");
    assert!(
        !runs
            .says("breaks the constraint positive")
            .says("breaks the CHECK short")
            .stdout
            .contains("private")
    );
}

#[test]
fn during_an_outage_the_runs_of_this_machine_are_still_told() {
    let mut world = feed("id bigint, note text", "");
    world.write("in/a", notes(&[(1, "a")]));
    world.set("PGPASSWORD", "wrong");
    world.load("").exits(4);
    world
        .run("runs")
        .exits(4)
        .says("only on this machine: 1 run");
}

#[test]
fn an_exclusion_is_kept_as_a_path_below_a_local_source() {
    let world = feed("id bigint, note text", "");
    world.write("in/x/a", notes(&[(1, "a")]));
    world.write("in/x/b.parquet", "PAR1");
    let mut console = Terminal::open(&world, "");
    console
        .see("one cannot be read")
        .press(ENTER)
        .see("Inspect stopped");
    console.press("e").see("from now on").press(ENTER);
    publish(&mut console);
    world.load("").does_nothing();
    let file = std::fs::read_to_string(world.path("schemas/t.yaml")).unwrap();
    assert!(file.ends_with("exclude:\n  - x/b.parquet\n"), "{file}");
}
