//! What a table's times mean: its zone, its dates, rows from the future, and days that may be
//! empty.

use jiff::{SignedDuration, Timestamp};

use crate::support::World;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, Terminal};

on_every_warehouse! {
    local_times_are_read_in_the_feeds_zone("id bigint, at timestamp")
    hours_follow_a_zone_that_is_off_by_minutes("id bigint, at timestamp")
    a_date_lasts_until_its_day_ends("id bigint, at date")
    rows_from_the_future_never_make_a_table_fresh("id bigint, at timestamptz")
    a_holiday_can_be_accepted_and_reopened("id bigint, at timestamptz")
}

fn describe(site: &Site, settings: &str) {
    site.world.write(
        "schemas/t.yaml",
        site.spelled(&format!(
            "table: $t\nsequence: {{id: id, time: at}}\n{settings}"
        )),
    );
}

/// A row every ten minutes of these, counted back from now, as the clocks of `zone` show them.
fn insert(site: &Site, minutes_ago: std::ops::Range<i64>, zone: &str) {
    let row = |minutes: i64| {
        let time = (Timestamp::now() - SignedDuration::from_mins(minutes))
            .in_tz(zone)
            .unwrap();
        format!(
            "({}, '{}')",
            1_000 - minutes / 10,
            time.strftime("%Y-%m-%d %H:%M:%S")
        )
    };
    site.sql(&format!(
        "INSERT INTO $t VALUES {}",
        minutes_ago
            .step_by(10)
            .map(row)
            .collect::<Vec<String>>()
            .join(", ")
    ));
}

fn local_times_are_read_in_the_feeds_zone(site: &Site) {
    insert(site, 300..900, "Asia/Tokyo");
    describe(site, "timezone: Asia/Tokyo\ncomplete: {fresh_within: 2h}");
    site.run("check --details")
        .exits(1)
        .says("the newest row is 5h old");
    site.sql("DELETE FROM $t WHERE id = 964");
    assert_eq!(
        site.run("gaps $t --since 7h --until 5h --json").ranges(),
        ["964..964 unchecked"]
    );
    site.run("gaps $t --since 4h")
        .exits(0)
        .says("no row in this window");

    describe(site, "complete: {fresh_within: 2h}");
    site.run("check --details")
        .exits(1)
        .says("state `timezone`");
}

fn hours_follow_a_zone_that_is_off_by_minutes(site: &Site) {
    insert(site, 0..900, "Asia/Kathmandu");
    describe(
        site,
        "timezone: Asia/Kathmandu\ncomplete: {every: hour, fresh_within: 1h}",
    );
    site.run("check --details --since 10h")
        .exits(0)
        .says("10 hours from")
        .says("all complete");
}

fn a_date_lasts_until_its_day_ends(site: &Site) {
    let days_ago = |days: i64| {
        (Timestamp::now() - SignedDuration::from_hours(24 * days))
            .strftime("%Y-%m-%d")
            .to_string()
    };
    describe(site, "complete: {fresh_within: 1d}");
    site.sql(&format!("INSERT INTO $t VALUES (1, '{}')", days_ago(2)));
    assert_eq!(
        site.run("check --json").exits(1).check("freshness").0,
        "failed"
    );
    site.sql(&format!("INSERT INTO $t VALUES (2, '{}')", days_ago(1)));
    assert_eq!(site.run("check --json").exits(0).check("freshness").0, "ok");
    site.sql(&format!(
        "INSERT INTO $t VALUES (3, '{0}'), (5, '{0}')",
        days_ago(0)
    ));
    assert_eq!(
        site.run("gaps $t --since 1s --json").ranges(),
        ["4..4 unchecked"]
    );
}

fn rows_from_the_future_never_make_a_table_fresh(site: &Site) {
    describe(site, "complete: {fresh_within: 2h}");
    insert(site, 300..400, "UTC");
    site.sql("INSERT INTO $t VALUES (NULL, '2999-01-01')");
    insert(site, -10..-9, "UTC");
    let (status, message) = site.run("check --json").exits(1).check("freshness");
    assert!(
        status == "failed"
            && message.contains("5h old")
            && message.contains("2 rows dated in the future"),
        "{message}"
    );
    site.sql("DELETE FROM $t WHERE id > 1000");
    insert(site, 0..300, "UTC");
    assert_eq!(
        site.run("check --json").exits(0).check("freshness").0,
        "warning"
    );
}

fn a_holiday_can_be_accepted_and_reopened(site: &Site) {
    describe(site, "complete: {every: day}");
    let rows = (1..=9).map(|id| {
        format!(
            "({id}, '2024-12-{} 12:00+00')",
            if id < 5 { id + 20 } else { id + 21 }
        )
    });
    site.sql(&format!(
        "INSERT INTO $t VALUES {}",
        rows.collect::<Vec<String>>().join(", ")
    ));
    site.run("check --details")
        .exits(1)
        .says("--accept 2024-12-25 --reason");
    site.run("check --details $t --accept 2024-12-25T00..2024-12-25T22 --reason half")
        .exits(1);
    site.run("check --details $t --accept 2024-12-25 --reason Christmas")
        .exits(0)
        .says("1 accepted");
    site.run("check $t --reopen 2024-12-26 --json")
        .fails(2, "usage");
    site.run("check --details $t --reopen 2024-12-25")
        .exits(1)
        .says("2024-12-25 is missing");
}

#[test]
fn a_holiday_does_not_count_towards_a_tables_age() {
    let world = World::new(
        "CREATE TABLE t (at timestamptz); INSERT INTO t VALUES (now() - interval '3 days')",
    );
    world.write(
        "schemas/t.yaml",
        "table: t\ncomplete: {time: at, fresh_within: 26h}",
    );
    world.run("check --details").exits(1);
    let [first, last] = [48, 24].map(|hours| {
        (Timestamp::now() - SignedDuration::from_hours(hours))
            .strftime("%F")
            .to_string()
    });
    world
        .run(&format!(
            "check --details t --accept {first}..{last} --reason weekend"
        ))
        .exits(0)
        .says("not counting 2d");
}

#[test]
fn the_hour_that_the_clocks_repeat_is_neither_doubled_nor_missing() {
    let world = World::new(
        "CREATE TABLE t (at timestamp);
         INSERT INTO t SELECT at AT TIME ZONE 'Europe/Berlin' \
             FROM generate_series('2024-10-25 00:00Z'::timestamptz, '2024-10-29 00:00Z', \
             '1 min') at",
    );
    world.write(
        "schemas/t.yaml",
        "table: t\ntimezone: Europe/Berlin\ncomplete: {time: at, every: hour}",
    );
    world
        .run("check --details --since 2024-10-26 --until 2024-10-28")
        .exits(0)
        .says("48 hours");
}

#[test]
fn a_day_is_accepted_in_the_calendar() {
    let world = World::new(
        "CREATE TABLE t (at date); INSERT INTO t SELECT '2024-12-20'::date + day FROM \
         generate_series(0, 9) day WHERE day <> 5",
    );
    let mut console = Terminal::open(&world, "");
    console
        .press("5")
        .see("▶ public")
        .press("c")
        .see("1 missing")
        .press("a")
        .see("Why may 2024-12-25");
    console
        .press("Christmas")
        .press(ENTER)
        .see("accepted: Christmas")
        .snapshot("calendar_accepted", &world);
    console
        .press("a")
        .see("Reopen?")
        .press("y")
        .see("1 missing");
}
