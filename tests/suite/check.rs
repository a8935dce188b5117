//! `check`, its digest, and the console's calendar.

use serde_json::Value;

use crate::support::files::{ints, parquet, texts, times};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::slack::Slack;
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{Run, World};

on_every_warehouse! {
    each_fault_fails_its_own_check(COLUMNS)
}

const COLUMNS: &str = "id bigint, at timestamptz, currency char(3), d date";
const FEBRUARY: i64 = 1_706_745_600;
const SPEC: &str = "
dated: d=%Y-%m-%d/
key: [id]
sequence: {id: id, time: at}
complete: {every: day, by: [currency], fresh_within: 5000w}
columns:
  - {name: id, type: bigint}
  - {name: at, type: timestamptz}
  - {name: currency, type: char(3), accepted: [USD, EU]}
  - {name: d, type: date}
";

/// Forty rows for each day of February 2024, every half hour, in two currencies.
fn days() -> impl Iterator<Item = (String, Vec<u8>)> {
    (0..10).map(|day: i64| {
        let ids = day * 40 + 1..=day * 40 + 40;
        let at = times((0..40).map(|row| FEBRUARY + day * 86_400 + row * 1_800));
        let file = parquet([
            ("id", ints(ids.clone())),
            ("at", at),
            (
                "currency",
                texts(ids.map(|id| ["USD", "EU"][id as usize % 2])),
            ),
        ]);
        (format!("in/d=2024-02-{:02}/part", day + 1), file)
    })
}

/// The checks that did not pass, each as `NAME STATUS: MESSAGE`.
fn complaints(run: &Run) -> Vec<String> {
    let text = |check: &Value, key: &str| check[key].as_str().unwrap().to_owned();
    let checks = run.json()["checks"].as_array().unwrap().clone();
    let bad = checks
        .iter()
        .filter(|check| check["status"] != "ok" && check["status"] != "skipped");
    bad.map(|check| {
        format!(
            "{} {}: {}",
            text(check, "name"),
            text(check, "status"),
            text(check, "message")
        )
    })
    .collect()
}

fn each_fault_fails_its_own_check(site: &Site) {
    let spec = site.spelled(&format!("table: $t\nsource: \"@in/\"{SPEC}"));
    site.world.write("schemas/t.yaml", &spec);
    days().for_each(|(name, file)| site.put(&name, file));
    site.put("in/d=2024-02-01/delivered-twice", days().next().unwrap().1);
    site.load("").commits([400, 0, 40]);
    site.run("check --details").exits(0).says("7 checks passed");

    site.sql(
        "DELETE FROM $t WHERE d = '2024-02-03' OR (d = '2024-02-05' AND currency = 'EU' AND id > \
         165)",
    );
    site.sql("INSERT INTO $t SELECT * FROM $t WHERE d = '2024-02-07'");
    let found = complaints(site.run("check --json").exits(1));
    for (found, parts) in found.iter().zip([
        &[
            "completeness failed",
            "2024-02-03 currency=EU is missing",
            "2024-02-05 currency=EU is short (3 rows, usually 20)",
            "2024-02-07 currency=USD is doubled",
        ][..],
        &[
            "partitions failed",
            "d=2024-02-03 has 40 rows in the lake and 0 in the table",
            "d=2024-02-07 has 40 rows in the lake and 80",
        ],
        &["gaps failed", "57 replayable; 40 IDs repeated"],
        &["duplicate-keys failed: 40 keys (id) repeated, in 80 rows"],
    ]) {
        parts
            .iter()
            .for_each(|part| assert!(found.contains(part), "`{part}` is not in {found}"));
    }
    assert_eq!(found.len(), 4, "{found:?}");
    site.run("check --details --since 2024-02-08 --until 2024-02-11")
        .exits(0);
    site.run("check --details --since 2024-02-08 --until 2024-02-12")
        .exits(1)
        .says("2024-02-11 currency=USD is missing");

    site.sql("UPDATE $t SET currency = 'XXX' WHERE id = 400");
    site.world.write(
        "schemas/t.yaml",
        spec.replace("5000w", "26h")
            .replace("type: date", "type: bigint")
            .replace("every: day, ", ""),
    );
    let found = complaints(site.run("check $t --since 2024-02-10 --json").exits(1));
    let names: Vec<&str> = found
        .iter()
        .map(|found| found.split(':').next().unwrap())
        .collect();
    assert!(
        [
            "schema-drift failed",
            "freshness failed",
            "accepted-values failed"
        ]
        .iter()
        .all(|name| names.contains(name)),
        "{found:?}"
    );
}

fn with_a_missing_day() -> World {
    let world = World::new(&format!("CREATE TABLE t ({COLUMNS})"));
    world.write(
        "schemas/t.yaml",
        format!("table: t\nsource: s3://{}/in/{SPEC}", world.name),
    );
    days().for_each(|(name, file)| world.put(&name, file));
    world.load("--exclude d=2024-02-06/*").commits([360, 0, 0]);
    world
}

#[test]
fn one_digest_has_commands_that_fix_what_it_found() {
    let mut world = with_a_missing_day();
    let slack = Slack::listen(&mut world);
    world.run("check --details").exits(1);
    assert_eq!(
        world.run("check --notify --json").exits(1).json()["notified"],
        true
    );
    let digest = slack.heard_once(&["of 7 checks, 3 failed", "public.t completeness", "201..240"]);
    let fix = digest
        .lines()
        .find_map(|line| line.trim().strip_prefix("dunnage replay"))
        .unwrap();
    world
        .run(&format!("replay {fix} --yes --json"))
        .commits([40, 0, 0]);
    world.run("check --details --notify").exits(0);
    assert_eq!(slack.take(), [""; 0]);
}

#[test]
fn slack_hears_when_checking_itself_fails() {
    let mut world = with_a_missing_day();
    world.run("check --notify --json").fails(2, "slack");
    let slack = Slack::listen(&mut world);
    world.write("schemas/gone.yaml", "table: gone");
    world.write(
        "schemas/typo.yaml",
        "table: typo\ncomplete: {fresh_within: soon}",
    );
    world.run("check --notify --json").exits(2);
    slack.heard_once(&[
        "3 failed, 2 could not be made",
        "there is no table gone",
        "`soon` is not a length of time",
    ]);
    world.set("PGDATABASE", "nowhere");
    world.run("check --notify --json").fails(4, "connect");
    slack.heard_once(&["the check itself failed", "cannot connect"]);
    world.write("dunnage.yaml", "enviroments: {}");
    world.run("check --notify --json").fails(2, "config");
    slack.heard_once(&["the check itself failed", "enviroments"]);
}

#[test]
fn folders_that_are_no_columns_are_compared_by_their_time() {
    let world = World::new("CREATE TABLE t (id bigint, at timestamp, currency char(3))");
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\ndated: d=%Y-%m-%d/\ncomplete: {time: at}",
    );
    days().for_each(|(name, file)| world.write(&name, file));
    world
        .load("--date 2024-02-01..2024-02-09")
        .commits([360, 0, 0]);
    let run = world.run("check --details t");
    run.exits(1)
        .says("the folder from 2024-02-10 00:00 has 40 rows in the lake and 0")
        .says("load public.t --date 2024-02-10");
}

#[test]
fn the_calendar_leads_from_a_missing_day_to_its_file_and_its_replay() {
    let world = with_a_missing_day();
    world.sql(
        "INSERT INTO t SELECT * FROM t WHERE d = '2024-02-03'; DELETE FROM t WHERE id BETWEEN 45 \
         AND 76",
    );
    let mut console = Terminal::open(&world, "");
    console
        .press("5")
        .see("▶ public")
        .press("c")
        .see("1 missing, 1 short, 1 doubled")
        .snapshot("calendar", &world);
    console
        .press("u")
        .see("hours from")
        .snapshot("calendar_by_hour", &world)
        .press("u")
        .see("days from");
    console
        .press(ENTER)
        .see("not seen")
        .snapshot("period_files", &world)
        .press("r")
        .see("Next: Stage");
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console
        .press("y")
        .see("40 loaded")
        .press(ESC)
        .see("✓ replayed")
        .press(ESC)
        .see("2024-02-10, 1 short, 1 doubled");
}

#[test]
fn rows_that_were_accepted_as_gone_or_set_aside_only_warn() {
    let world = with_a_missing_day();
    world
        .run("gaps t --accept 201..240 --reason erased")
        .exits(0);
    world.run("check --details").exits(0).says("2 warned");

    let world = World::new("CREATE TABLE t (id smallint, k text)");
    world.write("schemas/t.yaml", "table: t\nsource: in\nkey: [id]");
    world.write("in/k=a/f.csv", "id\n1\n2\n70000\n3\n");
    world.load("--bad-records reject").commits([3, 1, 0]);
    world.run("check --details").exits(0).says("1 warned");
    world.sql("DELETE FROM t WHERE id < 3");
    world
        .run("check --details")
        .exits(1)
        .says("dunnage load public.t --reload");
}
