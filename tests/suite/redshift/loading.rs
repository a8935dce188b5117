//! Manifests, scratch, `--measure warehouse`, and the faults that only Redshift has.

use std::sync::Arc;

use arrow_array::{BinaryArray, StructArray, TimestampNanosecondArray};
use parquet::file::properties::WriterProperties;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::NOTES;
use crate::support::files::{floats, ints, notes, parquet, parquet_with, texts};
use crate::support::proxy::{Cut, Proxy};
use crate::support::site::Site;
use crate::support::terminal::{ENTER, Terminal};
use crate::support::{RUNTIME, Run, S3, eventually, setting};

fn copies(site: &Site) -> Vec<String> {
    site.cluster()
        .take_statements()
        .into_iter()
        .filter(|statement| statement.starts_with("COPY"))
        .collect()
}

#[test]
fn files_with_the_same_columns_share_one_copy() {
    let site = Site::stand_in(NOTES);
    (1..=3).for_each(|id| site.put(&format!("in/{id}"), notes(&[(id, "x")])));
    site.put(
        "in/swapped",
        parquet([("note", texts(["y"])), ("id", ints([4]))]),
    );
    assert_eq!(
        site.load("--from @in").commits([4, 0, 0]).json()["findings"],
        json!([])
    );
    assert_eq!(copies(&site).len(), 2);
    site.load("--from @in --scratch @in/tmp")
        .fails(2, "config")
        .says("lies inside the source");
}

#[test]
fn without_scratch_only_objects_that_can_be_named_exactly_are_loaded() {
    let site = Site::stand_in("id bigint, note varchar(5), at timestamp");
    site.without_scratch();
    site.put("in/part-1", notes(&[(1, "too long")]));
    site.put("in/part-2", notes(&[(2, "x")]));
    site.load("--from @in").commits([2, 0, 0]);
    assert!(copies(&site).iter().all(|copy| !copy.contains("MANIFEST")));
    site.put("in/part-10", notes(&[(10, "x")]));
    site.load("--from @in/part-1 --reload")
        .is_refused("needs-scratch")
        .says("would also read part-10")
        .says("--scratch");
    site.put(
        "nanos",
        parquet([("at", Arc::new(TimestampNanosecondArray::from(vec![0])) as _)]),
    );
    site.load("--from @nanos")
        .is_refused("needs-scratch")
        .says("timestamp(ns)");
    site.world.write("local", notes(&[(3, "x")]));
    site.load("--from local")
        .is_refused("needs-scratch")
        .says("local file");
    assert_eq!(site.table().len(), 2);
}

#[test]
fn what_redshift_cannot_hold_is_found_before_loading() {
    let site = Site::stand_in("id bigint IDENTITY(1, 1), code char(3), doc super, raw varbyte");
    let document = |members: Vec<(&str, String)>| {
        Arc::new(
            StructArray::try_from(
                members
                    .into_iter()
                    .map(|(name, text)| (name, texts([text])))
                    .collect::<Vec<_>>(),
            )
            .unwrap(),
        ) as _
    };
    let bulky = || document(vec![("a", "x".repeat(40_000)), ("b", "x".repeat(40_000))]);
    site.put(
        "member",
        parquet([("doc", document(vec![("body", "x".repeat(70_000))]))]),
    );
    site.put("accent", parquet([("code", texts(["é"]))]));
    site.put(
        "numbered",
        parquet([("id", ints([5])), ("code", texts(["a"]))]),
    );
    site.put("bulky", parquet([("doc", bulky())]));
    site.world.write("bulky", parquet([("doc", bulky())]));
    site.load("--from @member")
        .is_refused("overflow")
        .says("member row 1: the string at $.body");
    site.load("--from @accent")
        .is_refused("bad-record")
        .says("is not ASCII");
    site.load("--from @accent --measure warehouse")
        .is_refused("bad-record");
    site.load("--from @numbered").is_refused("identity-column");
    site.load("--from bulky")
        .is_refused("overflow")
        .says("cannot travel as text");
    site.load("--from @bulky").commits([1, 0, 0]);
    site.put(
        "text",
        parquet([
            ("doc", texts(["[1]"])),
            ("raw", Arc::new(BinaryArray::from_vec(vec![b"\xff"])) as _),
        ]),
    );
    site.load("--from @text")
        .commits([1, 0, 0])
        .finds("rewritten", "note");
    assert_eq!(site.table()[1], "2|NULL|[1]|\\xff");
}

#[test]
fn a_key_that_redshift_would_not_enforce_is_kept_unique() {
    let site = Site::stand_in("id bigint PRIMARY KEY, note varchar(5), d integer");
    site.put("a", notes(&[(1, "a")]));
    site.load("--from @a").commits([1, 0, 0]);
    site.put("d=1/b", notes(&[(1, "b")]));
    for flags in [
        "--from @a --reload",
        "--from @d=1 --key note",
        "--from @d=1 --mode merge --key note",
        "--from @d=1 --mode replace-partition --key id",
    ] {
        site.load(flags).is_refused("unique-key");
    }
    assert_eq!(site.table(), ["1|a|NULL"]);
}

#[test]
fn a_session_that_the_server_ends_is_a_lost_connection() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a")]));
    let writer = site.bystander();
    writer.sql("BEGIN");
    writer.sql(&site.spelled("INSERT INTO $t VALUES (9, 'busy')"));
    let load = site
        .world
        .start(&site.spelled("load $t --from @a --mode replace --yes --json"));
    eventually("the load waits", || {
        site.world.sessions("wait_event_type = 'Lock'") == 1
    });
    site.world.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = \
         current_database() AND wait_event_type = 'Lock'",
    );
    Run::finish(load).fails(4, "connection-lost");
}

#[test]
fn measuring_in_the_warehouse_reads_only_footers_here() {
    let mut site = Site::stand_in("id bigint, note varchar(5), code varchar(2)");
    let rows = 4_000;
    let plain = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .build();
    let file = parquet_with(
        plain,
        [
            ("id", ints(0..rows)),
            (
                "note",
                texts((0..rows).map(|id| if id < 2 { "日本語" } else { "ok" })),
            ),
            ("noise", texts((0..rows).map(|_| "x".repeat(500)))),
        ],
    );
    let size = file.len();
    site.put("big", file);
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_S3_PORT"), None);
    site.world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", proxy.port),
    );
    let report = site
        .load("--from @big --measure warehouse --allow extra-column --key id")
        .commits([4_000, 0, 0])
        .finds("trimmed", "warning")
        .json();
    assert!(
        proxy.downloaded() < size / 10,
        "{} of {size} bytes were fetched",
        proxy.downloaded()
    );
    assert_eq!(
        report["trimmed"],
        json!([{"column": "note", "limit": 5, "unit": "bytes", "longest": 9, "rows": 2}])
    );
    assert_eq!(site.sql("SELECT note FROM $t WHERE id = 1"), ["日"]);

    site.put("key", parquet([("code", texts(["long"]))]));
    site.put("folder/code=long/a", notes(&[(1, "a")]));
    site.put("float", parquet([("id", floats([1.0]))]));
    site.put("huge", notes(&[(1, &"x".repeat(70_000))]));
    site.load("--measure warehouse --from @key --key code")
        .is_refused("overflow");
    site.load("--measure warehouse --from @folder")
        .is_refused("overflow");
    site.load("--measure warehouse --from @float")
        .is_refused("needs-client");
    site.load("--measure warehouse --from @huge")
        .fails(4, "copy")
        .says(&site.spelled("note has 70,000 bytes for a limit of 65,535, in @huge"));
    site.load("--measure warehouse --from @key --bad-records reject")
        .fails(2, "usage");
    Site::postgres(NOTES)
        .load("--measure warehouse --from .")
        .fails(2, "usage");
}

#[test]
fn a_large_local_read_is_announced_and_the_alternative_offered() {
    let site = Site::stand_in(NOTES);
    site.configure(|text| text + "    large_scan_mb: 0\n");
    site.put("a", notes(&[(1, "日本語です")]));
    site.load("--from @a --dry-run")
        .exits(0)
        .says("Inspect will read")
        .says("--measure warehouse");
    let mut terminal = Terminal::open(&site.world, &site.spelled("load $t --from @a"));
    assert_eq!(
        terminal
            .see("[w/h/N]")
            .press("w\r")
            .see("Run Stage?")
            .press("n\r")
            .exit_code(),
        130
    );
    assert!(terminal.transcript().contains("Read only the footers"));

    site.world
        .write("schemas/t.yaml", site.spelled("table: $t\nsource: \"@a\""));
    let mut console = Terminal::open(&site.world, "");
    console
        .see("1 table checked")
        .press(ENTER)
        .see("Inspect would read")
        .snapshot("redshift_large_scan", &site.world);
    console
        .press("w")
        .see("Next: Stage")
        .press(ENTER)
        .see("the longest has 15 bytes")
        .press(ENTER)
        .see("after     3 日");
    console
        .press(ENTER)
        .see("Next: Publish")
        .press(ENTER)
        .see("y yes")
        .press("y")
        .see("Committed");
    assert_eq!(site.table(), ["1|日"]);
}

#[test]
fn an_object_replaced_under_the_copy_is_noticed() {
    // One replacement has the same size, which is all that a manifest states.
    for replacement in ["b", "longer"] {
        let site = Site::stand_in(NOTES);
        site.put("a", notes(&[(1, "a")]));
        let upload = S3
            .put_object()
            .bucket(&site.world.name)
            .key("a")
            .body(notes(&[(1, replacement)]).into());
        site.cluster().before("FORMAT AS PARQUET", || {
            drop(RUNTIME.block_on(upload.send()).unwrap())
        });
        site.load("--from @a").is_refused("stale-plan");
        assert!(site.table().is_empty());
    }
}

#[test]
fn a_conflict_is_retried_as_a_whole() {
    let site = Site::stand_in(NOTES);
    site.sql("INSERT INTO $t VALUES (1, 'old')");
    site.put("a", notes(&[(2, "new")]));
    site.cluster().conflict_at(".objects VALUES");
    site.load("--from @a --mode replace")
        .commits([1, 0, 0])
        .says("publishing again");
    assert_eq!(site.table(), ["2|new"]);
}

#[test]
fn a_wait_for_the_lock_names_the_holder_and_is_ended_on_the_server() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a")]));
    let writer = site.bystander();
    writer.sql("BEGIN");
    writer.sql(&site.spelled("INSERT INTO $t VALUES (9, 'busy')"));
    site.load("--from @a --mode replace --lock-timeout 3s")
        .fails(4, "lock-timeout")
        .says("held by process");
    assert_eq!(site.world.sessions("wait_event_type = 'Lock'"), 0);

    let load = site
        .world
        .start(&site.spelled("load $t --from @a --mode replace --yes"));
    eventually("the load waits", || {
        site.world.sessions("wait_event_type = 'Lock'") == 1
    });
    kill_process(Pid::from_child(&load), Signal::INT).unwrap();
    Run::finish(load).exits(130);
    assert_eq!(site.world.sessions("wait_event_type = 'Lock'"), 0);
}

#[test]
fn a_lost_answer_is_settled_by_taking_the_lock() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a")]));
    let proxy = Proxy::new(&site.cluster().port, Some((".objects VALUES", Cut::After)));
    site.configure(|text| {
        text.replace(
            &format!(":{}/", site.cluster().port),
            &format!(":{}/", proxy.port),
        )
    });
    let report = site.load("--from @a").fails(4, "connection-lost").json();
    let history = format!("history {} --json", report["load_id"].as_str().unwrap());
    assert_eq!(site.run(&history).exits(0).json()["outcome"], "rolled_back");
    let holder = site.bystander();
    holder.sql("BEGIN");
    holder.sql(&site.spelled("LOCK $t"));
    site.run(&history).fails(5, "outcome-unknown");
    holder.sql("ROLLBACK");
    assert!(site.table().is_empty());
}
