//! The SQL tab, and the log of statements.

use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{DOWN, ENTER, ESC, Terminal};
use crate::support::{World, eventually};

on_every_warehouse! {
    it_reads_a_bounded_result_and_writes_nothing("id bigint, note varchar(9)")
}

const CTRL_C: &str = "\x03";
const RUN: &str = "\x12";
const EARLIER: &str = "\x10";

/// Replaces the editor's one line, and runs it. The editor has to have the keys.
fn run<'a>(console: &'a mut Terminal, query: &str) -> &'a mut Terminal {
    console
        .press(&format!("\x01\x0b\x1b[200~{query}\x1b[201~"))
        .glimpse(&query[..query.len().min(30)])
        .press(RUN)
}

fn it_reads_a_bounded_result_and_writes_nothing(site: &Site) {
    site.sql(&format!(
        "INSERT INTO $t VALUES {}",
        (1..=40)
            .map(|id| format!("({id}, 'n')"))
            .collect::<Vec<String>>()
            .join(", ")
    ));
    let mut console = Terminal::open(&site.world, "");
    console.press("7").see("to type a query").press(ENTER);
    for (query, refusal) in [
        ("DELETE FROM $t", "this is not a query"),
        ("SELECT 1; COMMIT; DELETE FROM $t", "at a time"),
        ("/* */ DELETE FROM $t", "syntax error"),
        (
            "EXPLAIN SELECT ';'; COMMIT; SET default_transaction_read_only = off; DELETE FROM $t",
            "at a time",
        ),
        ("SELECT * INTO copied FROM $t", "is not allowed here"),
    ] {
        run(&mut console, &site.spelled(query)).see(refusal);
    }
    run(&mut console, &site.spelled("SELECT a.id FROM $t a, $t b;")).see("the first 1,000 rows");
    assert_eq!(site.table().len(), 40);
}

#[test]
fn the_server_itself_refuses_a_query_that_writes() {
    let world = World::new(
        "CREATE TABLE t (id serial); INSERT INTO t VALUES (1);
         CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING 1'",
    );
    let mut console = Terminal::open(&world, "");
    console.press("7").see("to type a query").press("e");
    run(&mut console, "SELECT wipe()").see("cannot execute DELETE in a read-only transaction");
    run(
        &mut console,
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
    )
    .see("must be set before any query");
    run(&mut console, "EXPLAIN ANALYZE UPDATE t SET id = 2").see("cannot execute UPDATE");
    run(
        &mut console,
        "WITH d AS (DELETE FROM t RETURNING 1) TABLE d",
    )
    .see("must not contain data-modifying");
    assert_eq!(world.table(), ["1"]);
}

#[test]
fn results_are_sorted_filtered_viewed_and_copied_and_queries_are_remembered() {
    let world = World::new("");
    let mut console = Terminal::open(&world, "");
    console
        .press("7")
        .see("to type a query")
        .snapshot("sql_empty", &world);
    console
        .press(
            "eSELECT n, 'a;b' || n AS \"日本\", NULL AS nothing,\r  \
         '{\"big\":[12345678901234567890.1]}' AS doc\rFROM generate_series(8, 11) n",
        )
        .press(RUN);
    console
        .see("4 rows")
        .see("Query · typing")
        .press(ESC)
        .press("SS")
        .see("n↓")
        .snapshot("sql_result", &world);
    console
        .press("v")
        .see("12345678901234567890.1")
        .snapshot("detail", &world)
        .press(ESC);
    console
        .press("/b9\r")
        .see("Result / b9")
        .press("y")
        .see("Copied");
    assert!(console.clipboard().starts_with("9\ta;b9\tNULL"));
    assert_eq!(console.press("q").exit_code(), 0);

    let mut console = Terminal::open(&world, "");
    console
        .press("7")
        .see("ctrl-p earlier")
        .press(EARLIER)
        .see("generate_series(8, 11)")
        .press(RUN)
        .see("4 rows");
    console
        .press("L")
        .see("FETCH FORWARD")
        .press("/declare\r")
        .press("o")
        .see("Query · typing")
        .see("1 SELECT n,");
}

#[test]
fn esc_and_ctrl_c_cancel_a_query_on_the_server() {
    for key in [ESC, CTRL_C] {
        let world = World::new("");
        let mut console = Terminal::open(&world, "");
        run(
            console.press("7").see("to type a query").press("e"),
            "SELECT pg_sleep(600)",
        );
        eventually("the query runs", || {
            world.sessions("wait_event = 'PgSleep'") == 1
        });
        console.press(key).see("Cancelled, on the server too");
        eventually("the server has stopped", || world.sessions("true") == 0);
        assert_eq!(console.press(CTRL_C).exit_code(), 0);
    }
}

#[test]
fn names_are_completed_and_found_by_the_search_path() {
    let world = World::new(
        r#"CREATE SCHEMA sales; CREATE TABLE sales.orders ("Total" int);
           INSERT INTO sales.orders VALUES (4711)"#,
    );
    let mut console = Terminal::open(&world, "");
    console
        .press("7")
        .see("to type a query")
        .press("e")
        .see("Query · typing");
    console
        .press("SELECT * FROM sal\t")
        .see("FROM sales")
        .press(".o\t")
        .see("sales.orders");
    console
        .press(" ORDER BY to\t")
        .see(r#"BY "Total""#)
        .press(RUN)
        .see("4711");
    run(&mut console, "SET search_path TO sales").see("search path: sales");
    run(&mut console, r#"SELECT "Total" + 1 FROM orders"#).see("4712");
}

#[test]
fn a_whole_result_is_fetched_copied_and_saved_and_stays_text_in_a_spreadsheet() {
    let world = World::new("");
    let mut console = Terminal::open(&world, "");
    console.press("7").see("to type a query").press("e");
    run(
        &mut console,
        "SELECT n, '=1+' || n AS f, NULL AS z FROM generate_series(1, \
        2500) n",
    )
    .see("the first 1,000 rows");
    console.press(ESC).press("n").see(" 2,500 rows");
    console
        .press("s")
        .see("Save the result")
        .press(ENTER)
        .see("Saved");
    let saved = std::fs::read_to_string(world.path("result.csv")).unwrap();
    assert!(saved.starts_with("n,f,z\n1,'=1+1,\n"), "{saved}");
    assert_eq!(saved.lines().count(), 2_501);
    console
        .press("s")
        .see("Save the result")
        .press(ENTER)
        .see("exists already");
    console
        .press("Y")
        .see("Copy every row")
        .press(DOWN)
        .press(ENTER)
        .see("Copied");
    let copied: serde_json::Value = serde_json::from_str(&console.clipboard()).unwrap();
    assert_eq!(
        copied[2_499],
        serde_json::json!({"n": "2500", "f": "=1+2500", "z": null})
    );
}

#[test]
fn a_large_paste_is_folded_and_runs_whole() {
    let world = World::new("");
    let mut console = Terminal::open(&world, "");
    console
        .press("7")
        .see("to type a query")
        .press("eSELECT length('");
    console
        .press(&format!("\x1b[200~{}\x1b[201~", "x".repeat(1_000_000)))
        .see("‹paste 1");
    console.press("')").press(RUN).see("1000000");
}
