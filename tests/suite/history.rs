//! The History tab, the handover, and what the Overview makes of loads that never said how they
//! went.

use crate::support::files::notes;
use crate::support::incident::failed_morning;
use crate::support::proxy::{Cut, Proxy};
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{World, eventually, setting};

#[test]
fn a_load_shows_who_when_objects_sql_and_trims_and_gives_a_handover() {
    let world = failed_morning();
    let id = world
        .run("load customer_feedback --date 2024-02-01 --yes --json")
        .commits([1_000, 0, 0])
        .json()["load_id"]
        .clone();
    let mut console = Terminal::open(&world, "");
    console
        .press("6")
        .see("2 loads")
        .snapshot("history", &world);
    console
        .press(ENTER)
        .see("5 values of comment trimmed")
        .see("part-3.parquet")
        .see("CREATE TEMP TABLE")
        .see("by oncall@");
    console.press("h").see("Handover · copied");
    let handover = console.clipboard();
    for part in [
        "## Cause\n\n- 5 values of `comment` did not fit its 50 characters; the longest had 139.",
        "month=02/part-2.parquet`",
        "| 1,000 | 1,000 | 0 | 0 | 0 | 0 |",
        "## What remains\n\n- This load stored 5 values of `comment` shortened.",
        "TYPE varchar(278);",
        "```sh\ndunnage load public.customer_feedback --date 2024-02-01 --mode merge --yes\n```",
    ] {
        assert!(handover.contains(part), "`{part}` is not in:\n{handover}");
    }
    assert!(!handover.contains("terrasse") && !handover.contains("Order"));
    let command = format!("history {} --handover", id.as_str().unwrap());
    assert_eq!(world.run(&command).exits(0).stdout, handover);
    world.sql("ALTER TABLE customer_feedback ALTER comment TYPE text");
    world.run(&command).says("have been widened since");
    console.press(ESC).press("o").see("[7 SQL]").see("COMMIT");
}

#[test]
fn rejects_are_reached_from_the_history_and_names_cannot_break_the_markdown() {
    let world = World::new("CREATE TABLE t (id smallint, note text)");
    let mut console = Terminal::open(&world, "");
    console
        .press("6")
        .see("No load has been committed")
        .snapshot("history_empty", &world);
    world.put("a`b", notes(&[(1, "kept"), (70_000, "lost")]));
    world
        .load("--from @a`b --bad-records reject")
        .commits([1, 1, 0]);
    console.press("R").see("1 load").press("h").see("Handover");
    assert!(console.clipboard().contains("a`b ``") && !console.clipboard().contains("lost"));
    console
        .press(ESC)
        .press(ENTER)
        .see("x rejects")
        .press("x")
        .see("`70000` is out of range")
        .see("note: lost");
}

#[test]
fn the_overview_asks_about_a_load_whose_outcome_was_never_heard() {
    for (cut, trouble, verdict) in [
        (
            Cut::HoldAnswer,
            "was cut off, and did commit",
            "Committed to public.t",
        ),
        (
            Cut::Hold,
            "The outcome of a load into public.t is not known",
            "It did not commit",
        ),
    ] {
        let mut world = World::new("CREATE TABLE t (id bigint, note text)");
        world.write("a", notes(&[(1, "a")]));
        world.write("b", notes(&[(2, "b")]));
        world.load("--from a").commits([1, 0, 0]);
        let proxy = Proxy::new(&setting("DUNNAGE_TEST_PG_PORT"), Some(("COMMIT\0", cut)));
        world.set("PGPORT", &proxy.port);
        let mut load = world.start("load t --from b --yes");
        eventually("COMMIT is on its way", || proxy.has_cut());
        load.kill().unwrap();
        load.wait().unwrap();
        eventually("its session has ended", || world.sessions("true") == 0);
        let mut console = Terminal::open(&world, "");
        console
            .see(trouble)
            .press(ENTER)
            .see(verdict)
            .press("1")
            .see("There are no schema files");
        eventually("the question is settled", || {
            !console.text().contains(trouble)
        });
    }
}

#[test]
fn the_overview_names_empty_stale_and_missing_tables() {
    let world = World::new(
        "CREATE TABLE a (id bigint, note text); CREATE TABLE b (at date); INSERT INTO b VALUES \
         ('2024-02-01')",
    );
    world.write("in/f", notes(&[(1, "a")]));
    world.write(
        "schemas/a.yaml",
        "table: a\nsource: in\nmode: merge\nkey: [id]",
    );
    world.write(
        "schemas/b.yaml",
        "table: b\ncomplete: {time: at, fresh_within: 26h}",
    );
    world.write("schemas/c.yaml", "table: c\nsource: in");
    let mut console = Terminal::open(&world, "");
    console
        .see("3 tables checked")
        .see("c has a schema file, and does not exist")
        .press("j")
        .see("Also: is empty");
    console
        .press("/stale\r")
        .see("! public.b is stale")
        .press(ENTER)
        .see("rows by at")
        .press("1")
        .press(ESC);
    console
        .press("g\r")
        .see("Publish will create it")
        .press(ESC)
        .see("Backed out")
        .press("1gj\r")
        .see("public.a · merge on id")
        .see("Next: Stage");
}
