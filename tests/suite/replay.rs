//! From missing IDs to their files and back into the table, on every warehouse.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Run;
use crate::support::files::{ids, ints, notes, parquet, texts, times};
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    a_missing_first_and_last_file_are_found_and_replayed("id bigint")
    only_missing_rows_go_in_whatever_the_tables_mode("id bigint, note varchar(5)")
    streams_count_on_their_own("k integer, id bigint")
    a_window_only_chooses_the_bounds("id bigint, at timestamptz")
    an_accepted_range_neither_alerts_nor_is_replayed("id bigint")
    a_replay_never_adds_a_second_row_for_the_tables_own_key("id bigint, note varchar(5)")
    racing_replays_put_the_rows_in_once("id bigint")
    ranges_equal_brute_force_and_replay_restores_the_table(
        "k varchar(1), id bigint, note varchar(9)"
    )
}

fn gaps(site: &Site, flags: &str) -> Run {
    site.run(&format!("gaps $t --json {flags}"))
}

fn replay(site: &Site, flags: &str) -> Run {
    site.run(&format!("replay $t --yes --json {flags}"))
}

fn a_missing_first_and_last_file_are_found_and_replayed(site: &Site) {
    for (name, first) in [("a", 1), ("b", 11), ("c", 21), ("d", 31), ("e", 41)] {
        site.put(&format!("in/{name}"), ids(first..first + 10));
    }
    site.load("--from @in/b --from @in/d").commits([20, 0, 0]);
    assert_eq!(gaps(site, "").exits(1).ranges(), ["21..30 unchecked"]);
    let found = [
        "1..10 replayable a",
        "21..30 replayable c",
        "41..50 replayable e",
    ];
    assert_eq!(gaps(site, "--from @in").exits(1).ranges(), found);
    assert_eq!(
        site.run("replay $t --from @in --dry-run --json")
            .exits(0)
            .json()["outcome"],
        "planned"
    );
    replay(site, "--from @in --range 25..45").commits([11, 0, 9]);
    let command = replay(site, "--from @in").commits([19, 0, 11]).json()["command"].clone();
    site.run(&format!(
        "{} --json",
        command.as_str().unwrap().trim_start_matches("dunnage ")
    ))
    .does_nothing();
    gaps(site, "--from @in").exits(0);

    // The ledger has not seen the replayed files, and must not let an append double them.
    site.load("--from @in")
        .is_refused("ledger-stale")
        .says("have been replayed");
    site.load("--from @in --key id").commits([0, 0, 30]);
    assert_eq!(
        site.sql("SELECT count(*), count(DISTINCT id) FROM $t"),
        ["50|50"]
    );
}

fn only_missing_rows_go_in_whatever_the_tables_mode(site: &Site) {
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\"\nmode: replace"),
    );
    site.sql("INSERT INTO $t VALUES (1, 'mine'), (4, 'mine'), (35, 'mine')");
    site.put(
        "in/a",
        notes(&[
            (1, "bad\0"),
            (2, "too long"),
            (3, "c"),
            (4, "too long"),
            (35, "x"),
        ]),
    );
    site.put("in/again", notes(&[(3, "c")]));
    // The file's lowest and highest ID span 5 to 34, which it does not hold.
    assert_eq!(
        gaps(site, "").exits(1).ranges(),
        ["2..3 replayable a again", "5..34 absent"]
    );
    let report = replay(site, "")
        .commits([2, 0, 4])
        .finds("still-missing", "warning")
        .json();
    assert_eq!(
        (&report["trimmed"][0]["rows"], &report["mode"]),
        (&1.into(), &"replay".into())
    );
    replay(site, "").does_nothing();
    assert_eq!(
        site.table(),
        ["1|mine", "2|too l", "35|mine", "3|c", "4|mine"]
    );
}

fn streams_count_on_their_own(site: &Site) {
    site.put("in/k=0/a", ids(0..=20));
    site.put("in/k=0/b", ids(31..=40));
    site.put("in/k=01/c", ids(15..=35));
    site.put(
        "in/mixed",
        parquet([
            ("k", ints([Some(1), None, None, Some(2)])),
            ("id", ints([36, 7, 9, 5])),
        ]),
    );
    site.load("--from @in/k=0").commits([31, 0, 0]);
    site.sql("INSERT INTO $t VALUES (1, 15), (1, 15), (1, 35), (NULL, 7)");
    let report = gaps(site, "--by k --from @in");
    let of_one = ["1:16..34 replayable c", "1:36..36 replayable mixed"];
    let others = [
        "NULL:8..8 absent",
        "NULL:9..9 replayable mixed",
        "0:21..30 absent",
        "2:5..5 replayable mixed",
    ];
    assert_eq!(
        report.exits(1).ranges(),
        [&others[..3], &of_one, &others[3..]].concat()
    );
    assert_eq!(
        report.json()["duplicates"],
        serde_json::json!([{"stream": ["1"], "id": 15, "rows": 2}])
    );
    replay(site, "--by k --from @in --range 1:0..99").commits([20, 0, 5]);
    assert_eq!(gaps(site, "--by k --from @in").ranges(), others);
    replay(site, "--by k --from @in").commits([2, 0, 2]);
}

fn a_window_only_chooses_the_bounds(site: &Site) {
    let now = jiff::Timestamp::now().as_second();
    let file = |rows: &[(i64, i64)]| {
        parquet([
            ("id", ints(rows.iter().map(|row| row.0))),
            ("at", times(rows.iter().map(|row| now - row.1 * 60))),
        ])
    };
    // Minutes ago. 12 and 14 lie among the window's IDs, and have times outside it.
    site.world
        .write_aged("in/old", file(&[(1, 900), (5, 900), (12, 600)]), 6);
    site.world.write_aged(
        "in/window",
        file(&[(10, 170), (11, 160), (14, 30), (15, 140)]),
        2,
    );
    site.load("--from in").commits([7, 0, 0]);
    site.world
        .write_aged("in/missed", file(&[(9, 200), (13, 150), (16, 130)]), 2);
    site.world.write_aged("in/flying", file(&[(17, 70)]), 0);
    let window = "--time at --since 3h --until 1h";
    assert_eq!(gaps(site, window).exits(1).ranges(), ["13..13 unchecked"]);
    assert_eq!(
        gaps(site, &format!("{window} --from in")).ranges(),
        ["13..13 replayable missed", "16..16 replayable missed"]
    );
    replay(site, &format!("{window} --from in")).commits([2, 0, 1]);
    gaps(
        site,
        "--time at --since 2001-01-01 --until 2001-01-02T06:00+01:00",
    )
    .exits(0);
    // A hole across the window's start belongs to it.
    site.sql("DELETE FROM $t WHERE id IN (11, 12, 13, 15)");
    assert_eq!(
        gaps(site, "--time at --since 150m --until 1h").ranges(),
        ["11..13 unchecked", "15..15 unchecked"]
    );
    gaps(site, "--since 3h").fails(2, "no-time");
    gaps(site, "--time at --since 1h --until 3h").fails(2, "usage");
}

fn an_accepted_range_neither_alerts_nor_is_replayed(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1), (2), (9)");
    site.put("in/a", ids(1..=9));
    let report = gaps(
        site,
        r"--from @in --accept 1..5 --reason erased\'on-request",
    );
    assert_eq!(
        report.exits(1).ranges(),
        ["3..5 accepted a", "6..8 replayable a"]
    );
    assert_eq!(report.json()["ranges"][0]["reason"], r"erased\'on-request");
    replay(site, "--from @in").commits([3, 0, 6]);
    gaps(site, "--from @in").exits(0);
    // Only what was missing then has been accepted.
    site.sql("DELETE FROM $t WHERE id = 2");
    assert_eq!(
        gaps(site, "--reopen 5..5").exits(1).ranges(),
        ["2..2 unchecked", "3..4 accepted", "5..5 unchecked"]
    );
    gaps(site, "--accept 6..9 --reason present").fails(2, "usage");
    gaps(site, "--accept 2..2 --reason why --read-only").fails(3, "read-only");
}

fn a_replay_never_adds_a_second_row_for_the_tables_own_key(site: &Site) {
    let spec =
        "table: $t\nsource: \"@in/\"\nmode: merge\nkey: [note]\nlatest_by: id\nsequence: {id: id}";
    site.world.write("schemas/t.yaml", site.spelled(spec));
    site.put("in/a", notes(&[(1, "a"), (2, "b"), (3, "b")]));
    site.load("").commits([2, 0, 1]);
    site.run("check")
        .exits(0)
        .says("may only have been superseded");
    site.put("in/b", notes(&[(4, "c"), (5, "c")]));
    replay(site, "").commits([1, 0, 4]);
    assert_eq!(site.table(), ["1|a", "3|b", "5|c"]);
}

fn racing_replays_put_the_rows_in_once(site: &Site) {
    site.put("a", ids(1..=50));
    let replays: Vec<_> = (0..3)
        .map(|_| {
            site.world
                .start(&site.spelled("replay $t --from @a --yes --json"))
        })
        .collect();
    let loaded = replays
        .into_iter()
        .map(Run::finish)
        .map(|run| run.exits(0).json()["rows_loaded"].as_u64().unwrap());
    assert_eq!((loaded.sum::<u64>(), site.table().len()), (50, 50));
}

type Row = (&'static str, i64);

/// Each row of two streams goes into up to two of six files, and up to twice into the table.
fn ranges_equal_brute_force_and_replay_restores_the_table(site: &Site) {
    let rows: Vec<Row> = ["a", "b"]
        .into_iter()
        .flat_map(|stream| (1..=24).map(move |id| (stream, id)))
        .collect();
    let fate = (
        prop::option::weighted(0.1, 0..6usize),
        prop::bool::weighted(0.05),
        0..12u8,
    );
    let case = (
        Just(rows).prop_shuffle(),
        prop::collection::vec(fate, 48),
        prop::collection::vec(prop::bool::weighted(0.6), 6),
        prop::sample::select(vec![0, -30, i64::MAX - 24, i64::MIN]),
    );
    let config = Config {
        cases: 6,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let round = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&case, |(rows, fates, loaded, base)| {
        let folder = format!("in{}", round.replace(round.get() + 1));
        let mut files: BTreeMap<usize, Vec<Row>> = BTreeMap::new();
        let mut table: Vec<Row> = Vec::new();
        for ((stream, nth), (copy, lost_upstream, accident)) in rows.into_iter().zip(fates) {
            let row = (stream, base + nth);
            let home = (nth as usize - 1) / 4;
            for file in [home].into_iter().chain(copy).filter(|_| !lost_upstream) {
                files.entry(file).or_default().push(row);
            }
            let copies = if loaded[home] && !lost_upstream {
                [0, 2].get(usize::from(accident)).unwrap_or(&1)
            } else {
                &0
            };
            table.extend(std::iter::repeat_n(row, *copies));
        }
        let note = |row: &Row| format!("{}{}", row.0, row.1 % 100);
        for (name, rows) in &files {
            let streams = texts(rows.iter().map(|row| row.0));
            let ids = ints(rows.iter().map(|row| row.1));
            site.put(
                &format!("{folder}/{name}"),
                parquet([
                    ("k", streams),
                    ("id", ids),
                    ("note", texts(rows.iter().map(note))),
                ]),
            );
        }
        site.sql("DELETE FROM $t");
        for row in &table {
            site.sql(&format!(
                "INSERT INTO $t VALUES ('{}', {}, '{}')",
                row.0,
                row.1,
                note(row)
            ));
        }

        let known: BTreeSet<Row> = files.values().flatten().copied().collect();
        let mut expected: Vec<(&str, i64, i64, BTreeSet<usize>)> = Vec::new();
        for stream in ["a", "b"] {
            let ids = known.iter().filter(|row| row.0 == stream).map(|row| row.1);
            for id in (ids.clone().min().unwrap()..=ids.max().unwrap())
                .filter(|id| !table.contains(&(stream, *id)))
            {
                let holders: BTreeSet<usize> = files
                    .iter()
                    .filter(|(_, rows)| rows.contains(&(stream, id)))
                    .map(|(name, _)| *name)
                    .collect();
                match expected.last_mut() {
                    Some((same, _, last, held))
                        if *same == stream
                            && *last == id - 1
                            && held.is_empty() == holders.is_empty() =>
                    {
                        *last = id;
                        held.extend(holders);
                    }
                    _ => expected.push((stream, id, id, holders)),
                }
            }
        }
        let spelled = expected.iter().map(|(stream, first, last, holders)| {
            let status = if holders.is_empty() {
                "absent"
            } else {
                "replayable"
            };
            let files = holders.iter().map(|name| format!(" {name}"));
            format!(
                "{stream}:{first}..{last} {status}{}",
                files.collect::<String>()
            )
        });
        let flags = format!("--by k --from @{folder}");
        let report = gaps(site, &flags);
        prop_assert_eq!(report.ranges(), spelled.collect::<Vec<String>>());
        prop_assert_eq!(
            &report.json()["duplicate_ids"],
            table.len() - table.iter().collect::<BTreeSet<&Row>>().len()
        );

        replay(site, &flags).exits(0);
        replay(site, &flags).does_nothing();
        let restored = table
            .iter()
            .chain(known.iter().filter(|row| !table.contains(row)));
        let mut restored: Vec<String> = restored
            .map(|row| format!("{}|{}|{}", row.0, row.1, note(row)))
            .collect();
        restored.sort();
        prop_assert_eq!(site.table(), restored);
        Ok(())
    });
    outcome.unwrap();
}
