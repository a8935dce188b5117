//! The console's other screens, and how it behaves when things are slow or wrong.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::files::{ints, notes, parquet, texts};
use crate::support::incident::{assert_fixed, assert_unchanged, failed_morning};
use crate::support::terminal::{ENTER, ESC, LEFT, Terminal};
use crate::support::{World, eventually};

#[test]
fn a_file_shows_its_schema_row_groups_and_first_rows() {
    let world = failed_morning();
    let mut console = Terminal::open(
        &world,
        "@customer_feedback/year=2024/month=02/part-2.parquet",
    );
    console.see("First rows").snapshot("file", &world);
    console
        .press(ESC)
        .see("▶ part-2.parquet")
        .snapshot("lake_files", &world);
    console
        .press("/-3")
        .see("month=02/ / -3")
        .press(ENTER)
        .press("y")
        .see("Copied: s3://");
    assert!(
        console.transcript().contains("\x1b]52;c;"),
        "copying goes by OSC 52"
    );
    console
        .press("?")
        .see("Keys · Lake")
        .snapshot("help", &world);
}

#[test]
fn tables_show_columns_keys_drift_and_rows() {
    let world = failed_morning();
    world.sql(
        "ALTER TABLE customer_feedback ALTER comment TYPE varchar(60), ADD rating smallint \
         DEFAULT 3",
    );
    let mut console = Terminal::open(&world, "");
    console
        .press("3")
        .see("rows (estimate)")
        .press("/public")
        .press(ENTER)
        .see("/ public")
        .snapshot("tables", &world);
    console.press(ENTER).see("USD").snapshot("table", &world);
    console
        .press("l")
        .see("from the schema file")
        .press(ENTER)
        .see("Inspect stopped")
        .snapshot("load_refused", &world);
    console
        .press("a")
        .see("Overrule these guards?")
        .press("y")
        .see("Next: Stage")
        .see("Allowed: rating is in the table");
}

#[test]
fn with_nothing_configured_it_says_how_to_begin() {
    let mut world = World::new("");
    world.unset("PG");
    let mut console = Terminal::open(&world, "");
    console
        .see("no schema files")
        .snapshot("overview_unconfigured", &world);
    console
        .press("3")
        .see("no warehouse is configured")
        .snapshot("tables_unconfigured", &world);
    console
        .press("2")
        .see("There is nothing here")
        .press("o\x15s3://\r")
        .see("╭ s3:// ");
    console
        .press(&format!("/{}\r", world.name))
        .see(&format!("▶ {}/", world.name));
    console
        .press("o\x15s3://no-such-bucket/\r")
        .see("does not exist")
        .press(ESC)
        .see("╭ s3:// ");
    console.resize(30, 5).see("dunnage needs");
    assert_eq!(console.press("q").exit_code(), 0);
}

#[test]
fn a_load_can_be_set_up_from_nothing_in_the_form() {
    let world = World::new(
        "CREATE TABLE other (id int); CREATE TABLE t (id bigint, note varchar(2)); INSERT INTO t \
         VALUES (9, 'x')",
    );
    world.write("in/a.parquet", notes(&[(1, "one")]));
    let mut console = Terminal::open(&world, "");
    console
        .press("4")
        .see("not chosen yet")
        .press(ENTER)
        .see("public.other")
        .press("c.t")
        .see("▶ public.t")
        .snapshot("choose_table", &world);
    console
        .press(ENTER)
        .see("Table        public.t")
        .see("enter inspect");
    console
        .press("je")
        .see("A folder, a file")
        .press("in\r")
        .see("Source       in")
        .press("j")
        .press(LEFT)
        .press(LEFT)
        .see("delete every row");
    for next in [
        "Next: Stage",
        "Next: Trim",
        "Next: Verify",
        "Next: Publish",
        "will delete 1 row and insert 1 row",
    ] {
        console.press(ENTER).see(next);
    }
    console.see("y yes").press("y").see("Committed");
    assert_eq!(world.table(), ["1|on"]);
}

#[test]
fn keys_work_during_a_slow_query_and_esc_cancels_it_on_the_server() {
    let world = World::new("CREATE VIEW slow AS SELECT 1::bigint AS id FROM pg_sleep(600)");
    let mut console = Terminal::open(&world, "");
    console.press("5").see("▶ public").press(ENTER);
    eventually("the query runs", || {
        world.sessions("wait_event = 'PgSleep'") == 1
    });
    console
        .press("3")
        .see("Schemas and tables")
        .press("5")
        .glimpse("esc cancel")
        .press(ESC)
        .see("Cancelled");
    eventually("the server has stopped", || {
        world.sessions("wait_event = 'PgSleep'") == 0
    });

    // A signal does the same, and gives the terminal back.
    console.press("R");
    eventually("the query runs again", || {
        world.sessions("wait_event = 'PgSleep'") == 1
    });
    kill_process(
        Pid::from_raw(console.process() as i32).unwrap(),
        Signal::TERM,
    )
    .unwrap();
    assert_eq!(console.exit_code(), 0);
    eventually("the server has stopped", || world.sessions("true") == 0);
}

#[test]
fn a_blocked_publish_names_the_blocker_and_can_be_cancelled_and_tried_again() {
    let world = failed_morning();
    let mut console = Terminal::open(&world, "");
    console.see("2 tables checked");
    for next in [
        "Next: Stage",
        "Next: Trim",
        "Next: Verify",
        "Next: Publish",
        "y yes",
    ] {
        console.press(ENTER).see(next);
    }
    let writer = world.bystander();
    writer.sql("BEGIN; UPDATE customer_feedback SET currency = 'USD' WHERE id = 1");
    console
        .press("y")
        .glimpse("Waiting for the lock held by process")
        .glimpse("bystander");
    console
        .press("q")
        .glimpse("A load is under way")
        .press(ESC)
        .glimpse("esc cancel")
        .press(ESC)
        .see("Publish stopped");
    eventually("nothing waits for the lock", || {
        world.sessions("wait_event_type = 'Lock'") == 0
    });
    writer.sql("COMMIT");
    assert_unchanged(&world);
    console
        .press(ENTER)
        .see("y yes")
        .press("y")
        .see("Committed");
    assert_fixed(&world);
}

#[test]
fn data_cannot_act_on_the_terminal() {
    let world = World::new(
        "CREATE TABLE t (id bigint, \"no\x1b[2Jte\" varchar(5)); INSERT INTO t VALUES (0, \
         e'\\x1b]0;\\x07')",
    );
    world.write(
        "in/\x1b[31m.parquet",
        parquet([
            ("id", ints([1])),
            ("no\x1b[2Jte", texts(["\x1b]0;owned\x07 日本語\n\u{202e}"])),
        ]),
    );
    let mut console = Terminal::open(&world, "in");
    console
        .see("␛[31m.parquet")
        .press(ENTER)
        .see("␛]0;owned␇ 日本語␊<U+202E>")
        .press("p")
        .see("no␛[2Jte · bytes");
    console.press("3").see("▶ public").press(ENTER).see("␛]0;␇");
    assert!(
        !console.transcript().contains("\x1b]0;") && !console.transcript().contains('\u{202e}')
    );
    world
        .run("profile in --table t")
        .exits(1)
        .says("␛]0;o┃wned");
    world
        .run("load t --from in --key id --dry-run")
        .exits(0)
        .says("no␛[2Jte");
}

#[test]
fn read_only_shows_the_plan_and_runs_none_of_it() {
    let world = failed_morning();
    let mut console = Terminal::open(&world, "--read-only");
    console
        .see("2 tables checked")
        .press(ENTER)
        .see("Next: Stage")
        .press(ENTER)
        .see("dunnage is running read-only");
    world
        .run("load customer_feedback --read-only --yes --json")
        .is_refused("read-only");
    assert_unchanged(&world);
}

#[test]
fn guards_that_refuse_in_verify_can_be_overruled_one_after_the_other() {
    let world =
        World::new("CREATE TABLE t (id bigint, note text); INSERT INTO t VALUES (7), (8), (9)");
    world.write("a", notes(&[(1, "first"), (1, "second")]));
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: a\nmode: replace\nkey: [id]",
    );
    let mut console = Terminal::open(&world, "");
    console.see("1 table checked");
    for next in ["Next: Stage", "Next: Verify", "repeats with different rows"] {
        console.press(ENTER).see(next);
    }
    console
        .press("a")
        .see("duplicate-keys:")
        .press("y")
        .see("which is under half");
    console
        .press("a")
        .see("shrink:")
        .press("y")
        .see("Next: Publish");
    console
        .press(ENTER)
        .see("You have overruled shrink")
        .press("y")
        .see("Committed");
    assert_eq!(world.table(), ["1|second"]);
}

/// Nothing in this pseudo-terminal could resume it, so the system lets it go on at once.
#[test]
fn ctrl_z_gives_the_terminal_back_and_ctrl_l_draws_everything_again() {
    let world = World::new("");
    let mut console = Terminal::open(&world, "");
    console.press("7").see("to type a query");
    let times = |console: &Terminal, text: &str| console.transcript().matches(text).count();
    console.press("\x1a");
    eventually("it has left the screen and come back", || {
        times(&console, "\x1b[?1049l") == 1 && times(&console, "\x1b[?1049h") == 2
    });
    console.see("to type a query");
    let drawn = times(&console, "Read-only:");
    console.press("\x0c");
    eventually("it is drawn again", || {
        times(&console, "Read-only:") > drawn
    });
}
