//! `gaps`, `replay` and `check` say only what they have proved, when files come late and a run may
//! read little.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::World;
use crate::support::feed::{Feed, HOURS, ids_of};
use crate::support::files::ids;
use crate::support::terminal::{ENTER, Terminal};

#[test]
fn a_file_four_hours_late_is_found_at_once() {
    let feed = Feed::new("").on_time_but(&[10]);
    feed.write(14, "late", ids_of(10..=10));
    feed.lose(ids_of(10..=10));
    assert_eq!(
        feed.world.run("gaps t --json").exits(1).ranges(),
        ["1001..1100 replayable late.json"]
    );
    assert!(
        !feed
            .world
            .run("check --details")
            .exits(1)
            .says("dunnage replay")
            .stdout
            .contains("--accept")
    );
}

#[test]
fn a_range_is_unchecked_until_every_file_that_could_hold_it_has_been_read() {
    let feed = Feed::new("").on_time_but(&[10]);
    feed.lose(ids_of(10..=10));
    let world = &feed.world;
    let first = world.run("gaps t --json");
    assert_eq!(
        first.finds("not-searched", "warning").ranges(),
        ["1001..1100 unchecked"]
    );
    assert!(first.json()["files_read"].as_u64() <= Some(12));
    assert!(
        !world
            .run("check --details --no-cache")
            .exits(1)
            .says("--scan all")
            .stdout
            .contains("--accept 1001")
    );
    assert_eq!(
        world.run("gaps t --json").ranges(),
        ["1001..1100 unchecked"]
    );
    assert_eq!(world.run("gaps t --json").ranges(), ["1001..1100 absent"]);
    assert_eq!(
        world.run("gaps t --no-cache --scan all --json").ranges(),
        ["1001..1100 absent"]
    );
    world
        .run("check --details")
        .exits(1)
        .says("--accept 1001..1100");
}

#[test]
fn a_replay_searches_on_until_it_finds_something() {
    let feed = Feed::new("").on_time_but(&[2]);
    feed.write(22, "very-late", ids_of(2..=2));
    feed.lose(ids_of(2..=2));
    assert_eq!(
        feed.world.run("gaps t --no-cache --json").ranges(),
        ["201..300 unchecked"]
    );
    feed.world
        .run("replay t --no-cache --yes --json")
        .commits([100, 0, 0]);
}

#[test]
fn files_written_long_before_the_rows_need_not_be_read() {
    let feed = Feed::new("").on_time_but(&[HOURS - 2]);
    (0..40).for_each(|nth| feed.write_aged(-500 - nth, "old", 1..=100, 500));
    feed.lose(ids_of(HOURS - 2..=HOURS - 2));
    let statuses = [(); 3].map(|()| feed.world.run("gaps t --json").ranges().concat());
    assert_eq!(statuses[2], "2801..2900 absent");
}

#[test]
fn times_of_writing_that_are_plainly_wrong_rule_nothing_out() {
    let feed = Feed::new("");
    (0..HOURS).for_each(|hour| feed.write_aged(hour, "a", ids_of(hour..=hour), 9_000));
    feed.lose(ids_of(10..=10));
    assert_eq!(
        feed.world.run("gaps t --json").ranges(),
        ["1001..1100 unchecked"]
    );
    assert_eq!(
        feed.world.run("gaps t --json").ranges(),
        ["1001..1100 replayable a.json"]
    );
}

#[test]
fn a_last_file_is_seen_though_its_upload_began_before_its_rows() {
    let feed = Feed::new("").on_time_but(&[HOURS - 1]);
    feed.write_aged(HOURS - 1, "multipart", ids_of(HOURS - 1..=HOURS - 1), 9);
    feed.lose(ids_of(HOURS - 1..=HOURS - 1));
    assert_eq!(
        feed.world.run("gaps t --since 6h --json").exits(1).ranges(),
        ["2901..3000 replayable multipart.json"]
    );
}

#[test]
fn rows_that_came_late_and_were_loaded_pass() {
    let feed = Feed::new("complete: {every: hour}").on_time_but(&[10, 27]);
    feed.write(10, "a", 1_001..=1_040);
    feed.write(14, "late", 1_041..=1_100);
    feed.write(28, "late", ids_of(27..=27));
    for window in ["", "--since 5h --until 2h"] {
        assert_eq!(
            feed.world
                .run(&format!("check --json {window}"))
                .exits(0)
                .check("partitions")
                .0,
            "ok"
        );
    }
    feed.lose(1_050..=1_051);
    let run = feed.world.run("check --json");
    assert!(
        run.exits(1)
            .check("partitions")
            .1
            .contains("has 100 rows in the lake and 98 in the table")
    );
}

#[test]
fn a_backlog_that_is_still_in_flight_is_not_said_to_agree() {
    let feed = Feed::new("");
    (0..HOURS).for_each(|hour| feed.write_aged(hour, "a", ids_of(hour..=hour), 0));
    feed.lose(ids_of(HOURS - 10..=HOURS - 1));
    let run = feed.world.run("check --until 1h --json");
    for name in ["partitions", "gaps"] {
        let (status, message) = run.exits(0).check(name);
        assert!(
            status == "skipped" && message.contains("still in flight"),
            "{status}: {message}"
        );
    }
    feed.world
        .run("check --details --until 1h")
        .says("2 could not look at everything");

    feed.world.put("bad.json", "{\"id\": \"x\"}\n");
    feed.world.run("load t --from @bad.json --yes").exits(3);
    let run = feed.world.run("check --until 1h --json");
    for name in ["partitions", "gaps"] {
        let (status, message) = run.exits(1).check(name);
        assert!(
            status == "failed" && message.contains("nothing is on its way (load refused"),
            "{status}: {message}"
        );
    }
    feed.world.run("check --details").exits(1);
}

#[test]
fn the_overview_counts_a_missed_first_and_last_file() {
    let feed = Feed::new("").on_time_but(&[]);
    [0, 10, HOURS - 1]
        .into_iter()
        .for_each(|hour| feed.lose(ids_of(hour..=hour)));
    Terminal::open(&feed.world, "").see("lacks 300 IDs, in 3 ranges");
    assert_eq!(feed.world.run("gaps t --json").json()["missing_ids"], 300);
}

#[test]
fn the_console_searches_on_and_offers_only_an_absent_range_for_accepting() {
    let feed = Feed::new("").on_time_but(&[10]);
    feed.lose(ids_of(10..=10));
    let mut console = Terminal::open(&feed.world, "--no-cache");
    console
        .press("5")
        .see("▶ public")
        .press(ENTER)
        .see("17 of 29 files unread")
        .snapshot("gaps_unread", &feed.world);
    assert!(!console.text().contains("accept"));
    console
        .press("n")
        .see("4 of 29 files unread")
        .press("n")
        .see("100 absent")
        .see("a accept");
}

#[test]
fn accepting_what_is_not_absent_is_said_and_an_id_that_turns_up_is_reported() {
    let world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (3), (7)");
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\nsequence: {id: id}\nloaded_by: a Lambda",
    );
    world.write("in/a", ids([1, 2, 3, 7]));
    world
        .run("gaps t --accept 2..2 --reason erased --json")
        .finds("not-absent", "warning");
    assert!(
        !world
            .run("gaps t --accept 4..6 --reason lost")
            .exits(0)
            .stdout
            .contains("not absent")
    );
    world.run("check --details").exits(0);

    world.write("in/b", ids([5]));
    let found = world.run("gaps t --json");
    assert_eq!(
        found.exits(1).finds("turned-up", "warning").json()["turned_up_ids"],
        1
    );
    assert_eq!(
        found.ranges(),
        [
            "2..2 accepted a",
            "4..4 accepted",
            "5..5 accepted b",
            "6..6 accepted"
        ]
    );
    Terminal::open(&world, "").see("1 accepted ID turned up in a file");
    world
        .shell(world.run("check --details").exits(1).printed("gaps"))
        .exits(1);
    world.run("replay t --yes --json").commits([1, 0, 0]);
    world.run("check --details").exits(0);
}

#[test]
fn no_cap_limits_what_is_accepted_or_replayed() {
    let world = World::new(
        "CREATE TABLE t (id bigint); INSERT INTO t SELECT generate_series(1, 240001, 2)",
    );
    let report = world
        .run("gaps t --accept 1..240001 --reason even --json")
        .exits(0)
        .json();
    assert_eq!(
        [&report["accepted_ids"], &report["range_count"]],
        [120_000, 120_000]
    );
    assert_eq!(report["ranges"].as_array().unwrap().len(), 100_000);

    world.sql("DELETE FROM t WHERE id = 239999");
    world.write("one", ids([239_999]));
    assert!(
        world
            .run("gaps t --from one --json")
            .exits(1)
            .ranges()
            .contains(&"239999..239999 replayable one".into())
    );
    world
        .run("replay t --from one --yes --json")
        .commits([1, 0, 0]);

    world.write("even", ids((2..240_001).step_by(2)));
    world.run("gaps t --reopen 1..240001 --scan none").exits(1);
    world
        .run("replay t --from even --yes --json")
        .commits([120_000, 0, 0]);
}

/// An S3 with one object, to which every read gets this error.
fn s3_that_answers(world: &mut World, code: &'static str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://{}", listener.local_addr().unwrap()),
    );
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request: String = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match request.contains("GetObject") {
                true => (403, format!("<Error><Code>{code}</Code></Error>")),
                false => (
                    200,
                    concat!(
                        "<ListBucketResult><Contents><Key>in/k=a/f.csv</Key><Size>7</Size>",
                        "</Contents></ListBucketResult>",
                    )
                    .into(),
                ),
            };
            write!(
                client,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
}

#[test]
fn an_archived_file_is_passed_over_with_a_note_and_a_refusal_by_s3_stops_the_search() {
    let mut world =
        World::new("CREATE TABLE t (id bigint, k text); INSERT INTO t VALUES (1, 'a'), (2, 'a')");
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: s3://lake/in/\nsequence: {id: id}",
    );
    s3_that_answers(&mut world, "InvalidObjectState");
    world
        .run("gaps t --json")
        .exits(0)
        .finds("archived", "note");
    let run = world.run("check --json");
    assert_eq!(
        [run.exits(0).check("gaps").0, run.check("partitions").0],
        ["skipped", "skipped"]
    );
    assert_eq!(
        world.run("gaps t --range 1..3 --json").ranges(),
        ["3..3 unchecked"]
    );

    s3_that_answers(&mut world, "AccessDenied");
    world.run("gaps t --json").fails(4, "access-denied");
    world.run("check --json").fails(4, "access-denied");
}

#[test]
fn a_gap_that_row_security_may_have_made_is_said_to_be_so() {
    let mut world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (2), (3)");
    let user = world.name.clone();
    world.sql(&format!(
        "CREATE ROLE {user} LOGIN PASSWORD '{}'; GRANT SELECT ON t TO {user};
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (id <> 2)",
        crate::support::PASSWORD
    ));
    world.set("PGUSER", &user);
    world.run("gaps t --json").finds("row-security", "warning");
    assert_eq!(
        world.run("check t --json").exits(0).check("gaps").0,
        "warning"
    );
}
