//! The main job, from S3 to the table: by commands, by prompts, and by keys.

use serde_json::json;

use crate::support::incident::{LONGEST, assert_fixed, assert_unchanged, failed_morning};
use crate::support::terminal::{ENTER, ESC, Terminal};

#[test]
fn by_commands() {
    let world = failed_morning();
    let listed = world.run("ls @customer_feedback --json").exits(0).json();
    assert_eq!(
        (&listed["files"], &listed["partitions"][1]["values"]),
        (&json!(4), &json!({"year": "2024", "month": "02"}))
    );

    let profile = world
        .run("profile @customer_feedback/year=2024/month=02/ --table customer_feedback --json")
        .exits(1)
        .json();
    let comment = &profile["columns"][2];
    assert_eq!(
        [
            &comment["max_chars"],
            &comment["max_bytes"],
            &comment["limit"],
            &comment["over_limit"]
        ],
        [139, LONGEST.len(), 50, 5]
    );

    let planned = world
        .run("load customer_feedback --date 2024-02-01 --dry-run --json")
        .exits(0)
        .json();
    assert_eq!(
        (&planned["outcome"], &planned["rows_loaded"]),
        (&json!("planned"), &json!(0))
    );
    assert_unchanged(&world);

    let loaded = world
        .run("load customer_feedback --date 2024-02-01 --yes --json")
        .commits([1_000, 0, 0])
        .json();
    assert_eq!(
        loaded["trimmed"],
        json!([{"column": "comment", "limit": 50, "unit": "chars", "longest": 139, "rows": 5}])
    );
    assert_eq!(
        loaded["advice"],
        json!([
            r#"ALTER TABLE "public"."customer_feedback" ALTER COLUMN "comment" TYPE varchar(278);"#
        ])
    );
    let sql = |report: &serde_json::Value| -> Vec<_> {
        report["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| (step["name"].clone(), step["sql"].clone()))
            .collect()
    };
    assert_eq!(sql(&planned), sql(&loaded));
    assert_fixed(&world);

    let id = loaded["load_id"].as_str().unwrap();
    assert_eq!(
        world.run("history --json").exits(0).json()["loads"][0]["load_id"],
        id
    );
    world
        .run(&format!("history {id}"))
        .exits(0)
        .says("5 values of comment trimmed to 50 characters")
        .says("month=02/part-3.parquet")
        .says("by oncall@");
    assert_eq!(
        world.run("gaps events --json").exits(1).json()["missing_ids"],
        101
    );

    // The command that the load printed is the same load, and running it twice does no harm.
    world
        .run(
            loaded["command"]
                .as_str()
                .unwrap()
                .trim_start_matches("dunnage "),
        )
        .exits(0)
        .says("Updated 1,000 rows");
    assert_eq!(
        world.sql("SELECT count(*) FROM customer_feedback"),
        ["2000"]
    );
}

#[test]
fn by_answering_prompts() {
    let world = failed_morning();
    let mut terminal = Terminal::sized(
        &world,
        "load customer_feedback --partition month=02",
        100,
        50,
    );
    terminal
        .see("Run Stage?")
        .press("y\r")
        .see("Run Trim?")
        .see("┃")
        .press("y\r")
        .see("Run Verify?")
        .see("→    50")
        .press("yes\r");
    terminal
        .see("Publish to public.customer_feedback?")
        .see("1,000 rows now, 2,000 afterwards");
    assert_unchanged(&world);
    assert_eq!(terminal.press("y\r").see("Committed to").exit_code(), 0);
    assert!(
        terminal.transcript().contains("100%") || terminal.transcript().contains('░'),
        "no progress bar was drawn"
    );
    assert_fixed(&world);
}

#[test]
fn by_keys_from_the_lake() {
    let world = failed_morning();
    let mut console = Terminal::open(&world, "@");
    console
        .see("customer_feedback/")
        .press(ENTER)
        .see("year=2024/ ")
        .press(ENTER)
        .see("month=02/")
        .press("j")
        .see("▶ month=02/")
        .snapshot("lake", &world);
    console
        .press("p")
        .see("limit 50")
        .snapshot("lengths", &world);
    console
        .press("u")
        .see("comment · bytes")
        .snapshot("lengths_in_bytes", &world);
    console
        .press("l")
        .see("from the schema file")
        .snapshot("load_form", &world);
    console
        .press(ENTER)
        .see("Next: Stage")
        .snapshot("load_1_inspected", &world);
    console
        .press(ENTER)
        .see("Next: Trim")
        .snapshot("load_2_staged", &world);
    console
        .press(ENTER)
        .see("Next: Verify")
        .snapshot("load_3_trimmed", &world);
    console
        .press(ENTER)
        .see("Next: Publish")
        .snapshot("load_4_verified", &world);
    console
        .resize(160, 40)
        .press("\t")
        .see("╮╭ Next: Publish")
        .see("-- Insert the rows with new keys")
        .snapshot_as_it_is("load_4_verified_wide", &world);
    console
        .resize(80, 24)
        .see("more line")
        .press(ENTER)
        .see("y yes")
        .snapshot("load_5_confirmation", &world);
    // Enter held down, and a paste, must not be able to publish.
    console
        .press("\r\r\r\x1b[200~y\r\x1b[201~")
        .press(ESC)
        .see("enter publish…");
    assert_unchanged(&world);
    console
        .press(ENTER)
        .see("y yes")
        .press("y")
        .see("Committed")
        .snapshot("load_6_committed", &world);
    assert_fixed(&world);
    assert_eq!(console.press("q").exit_code(), 0);
    assert!(
        console
            .text()
            .contains("Committed to public.customer_feedback"),
        "the outcome should outlast the console"
    );
}

#[test]
fn by_keys_from_the_overview_in_a_protected_environment() {
    let world = failed_morning();
    world.write("dunnage.yaml", "environments:\n  prod: {protected: true}\n");
    let mut console = Terminal::open(&world, "");
    console.see("2 tables checked").snapshot("overview", &world);
    for next in [
        "Next: Stage",
        "Next: Trim",
        "Next: Verify",
        "Next: Publish",
        "Type public.customer_feedback",
    ] {
        console.press(ENTER).see(next);
    }
    console
        .press("y\r")
        .see("That is not the table's name")
        .snapshot("load_5_protected", &world);
    assert_unchanged(&world);
    console.press("\x15customer_feedback\r").see("Committed");
    assert_fixed(&world);
    console
        .press("1")
        .see("! public.events lacks 101 IDs")
        .press(ENTER)
        .see("Missing ranges")
        .snapshot("gaps", &world);
}

#[test]
fn backing_out_at_any_step_changes_nothing_and_holds_nothing() {
    let world = failed_morning();
    let steps = ["Next: Stage", "Next: Trim", "Next: Verify", "Next: Publish"];
    let mut console = Terminal::open(&world, "");
    console.see("2 tables checked");
    for last in 1..=steps.len() {
        for next in &steps[..last] {
            console.press(ENTER).see(next);
        }
        assert_eq!(
            world.sessions("xact_start IS NOT NULL"),
            0,
            "a transaction is open at a prompt"
        );
        assert_eq!(
            world.sql(
                "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE \
             datname = current_database() AND relation = 'customer_feedback'::regclass"
            ),
            ["0"]
        );
        console
            .press(ESC)
            .see("Backed out. Nothing was changed.")
            .press("1")
            .see("worst first");
        crate::support::eventually("the stage is gone", || {
            world
                .sql("SELECT 1 FROM pg_class WHERE relname = 'dunnage_stage'")
                .is_empty()
        });
        assert_unchanged(&world);
    }
}

#[test]
fn saying_no_at_a_prompt_or_mistyping_a_protected_name_changes_nothing() {
    let world = failed_morning();
    assert_eq!(
        Terminal::open(&world, "load customer_feedback")
            .see("Run Stage?")
            .press("\r")
            .exit_code(),
        130
    );
    assert_eq!(
        Terminal::open(&world, "load customer_feedback")
            .see("Run Stage?")
            .press("\x03")
            .exit_code(),
        130
    );
    world.write("dunnage.yaml", "environments:\n  prod: {protected: true}\n");
    let mut terminal = Terminal::open(&world, "load customer_feedback");
    for question in [
        "Run Stage?",
        "Run Trim?",
        "Run Verify?",
        "prod is protected. Type public.customer_feedback",
    ] {
        terminal.see(question).press("y\r");
    }
    assert_eq!(terminal.exit_code(), 130);
    world
        .run("load customer_feedback --json")
        .fails(2, "no-terminal");
    assert_unchanged(&world);
}
