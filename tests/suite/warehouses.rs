//! One suite of behaviour for every warehouse. Each test runs on PostgreSQL, and on Redshift: the
//! cluster that DUNNAGE_LIVE_URL names, or else the stand-in.

use std::sync::Arc;

use arrow_array::*;
use serde_json::json;

use crate::support::files::{floats, ints, notes, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::{PASSWORD, Run};

const NOTES: &str = "id bigint, note varchar(5)";

on_every_warehouse! {
    append_loads_each_object_once_and_history_tells(NOTES)
    merge_and_keyed_append_match_null_keys("a varchar(3), b bigint, n bigint")
    replace_is_all_or_nothing("id smallint, note varchar(5)")
    replace_partition_takes_folder_values("id bigint, k varchar(9), d date")
    widths_are_counted_in_the_warehouses_own_unit("id bigint, note varchar(32)")
    columns_match_by_name_file_by_file("a varchar(9), b varchar(9), c bigint DEFAULT 7")
    duplicate_keys_are_refused_or_decided(NOTES)
    bad_records_are_set_aside("id smallint, note varchar(5)")
    ordinary_types_arrive_exactly("b boolean, i integer, u numeric(20,0), d numeric(18,9), \
        f double precision, day date, \
         at timestamptz, doc super, clock time")
    the_guards_hold(NOTES)
    racing_loads_put_the_rows_in_once(NOTES)
    gaps_are_found("id bigint")
    the_catalog_is_read("id bigint NOT NULL PRIMARY KEY, code char(3), amount numeric(9,2), \
        note varchar(50)")
}

fn append_loads_each_object_once_and_history_tells(site: &Site) {
    site.put("in/a", notes(&[(1, "a")]));
    site.put("in/_SUCCESS", []);
    site.put("in_old/a", notes(&[(9, "decoy")]));
    let id = site.load("--from @in").commits([1, 0, 0]).json()["load_id"].clone();
    site.load("--from @in").does_nothing();
    site.world.write("local", notes(&[(2, r"\'; x")]));
    site.load("--from @in --from local").commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|a", r"2|\'; x"]);
    assert_eq!(
        site.run("history --json").exits(0).json()["loads"][1]["load_id"],
        id
    );
    assert_eq!(
        site.run(&format!("history {} --json", id.as_str().unwrap()))
            .exits(0)
            .json()["objects"][0]["rows"],
        1
    );
}

fn merge_and_keyed_append_match_null_keys(site: &Site) {
    let file = |n: i64| {
        parquet([
            ("a", texts(["a", "a", "a", "NULL", ""])),
            ("b", ints([None, None, Some(0), Some(0), Some(0)])),
            ("n", ints([n; 5])),
        ])
    };
    for n in 1..=2 {
        site.put("a", file(n));
        site.load("--from @a --mode merge --key a,b")
            .commits([4, 0, 1]);
    }
    site.put("a", file(3));
    site.load("--from @a --key a,b").commits([0, 0, 5]);
    assert_eq!(site.table(), ["NULL|0|2", "a|0|2", "a|NULL|2", "|0|2"]);
}

fn replace_is_all_or_nothing(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1, 'old')");
    site.put("bad/a", notes(&[(2, "new"), (70_000, "new")]));
    site.put("good/a", notes(&[(2, "new")]));
    site.put("none/a", notes(&[]));
    site.load("--from @bad --mode replace")
        .is_refused("bad-record");
    site.load("--from @none --mode replace")
        .is_refused("empty-source");
    assert_eq!(site.table(), ["1|old"]);
    site.load("--from @good --mode replace").commits([1, 0, 0]);
    assert_eq!(site.table(), ["2|new"]);
    for source in ["@none", "@nothing/"] {
        site.load(&format!(
            "--from {source} --mode replace --allow empty-source"
        ))
        .commits([0, 0, 0]);
        assert!(site.table().is_empty());
    }
}

fn replace_partition_takes_folder_values(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1, NULL, '2024-02-29'), (2, 'other', '2024-02-29')");
    site.put(
        "in/k=a%3D'%5C/d=2024-02-29/f",
        parquet([("id", ints([11]))]),
    );
    site.put(
        "in/k=__HIVE_DEFAULT_PARTITION__/d=20240229/f",
        parquet([("id", ints([12]))]),
    );
    for _ in 0..2 {
        site.load("--from @in --mode replace-partition")
            .commits([2, 0, 0]);
        assert_eq!(
            site.table(),
            [
                r"11|a='\|2024-02-29",
                "12|NULL|2024-02-29",
                "2|other|2024-02-29"
            ]
        );
    }
}

fn widths_are_counted_in_the_warehouses_own_unit(site: &Site) {
    let digits = "0".repeat(30);
    let values = [
        format!("中{digits}"),
        format!("{digits}中"),
        format!("á{digits}"),
        "🙂".repeat(40),
        format!("{digits}{}", " ".repeat(300)),
    ];
    site.put(
        "in/a",
        parquet([("id", ints(1..=5)), ("note", texts(&values))]),
    );
    site.put("in/b", notes(&[(6, &"é".repeat(35_000))]));
    let longest_prefix = |value: &str| {
        let prefixes = (0..=32)
            .rev()
            .map(|chars| value.chars().take(chars).collect::<String>());
        prefixes
            .into_iter()
            .find(|prefix| !site.is_redshift || prefix.len() <= 32)
            .unwrap()
    };
    let (unit, over, longest) = if site.is_redshift {
        ("bytes", 5, 70_000)
    } else {
        ("chars", 3, 35_000)
    };
    assert_eq!(
        site.run("profile @in --table $t --json").exits(1).json()["columns"][1]["over_limit"],
        over
    );
    let report = site.load("--from @in --key id").commits([6, 0, 0]).json();
    assert_eq!(
        report["trimmed"],
        json!([{"column": "note", "limit": 32, "unit": unit, "longest": longest, "rows": over}])
    );
    let expected: Vec<String> = values
        .iter()
        .chain([&"é".repeat(40)])
        .map(|value| longest_prefix(value))
        .collect();
    assert_eq!(site.sql("SELECT note FROM $t ORDER BY id"), expected);
}

fn columns_match_by_name_file_by_file(site: &Site) {
    site.put(
        "in/1",
        parquet([("a", texts(["a1"])), ("b", texts(["b1"]))]),
    );
    site.put(
        "in/2",
        parquet([
            ("B", texts(["b2"])),
            ("__index_level_0__", ints([0])),
            ("A", texts(["a2"])),
        ]),
    );
    site.put("in/3", parquet([("c", ints([None])), ("a", texts(["a3"]))]));
    site.load("--from @in").commits([3, 0, 0]);
    assert_eq!(site.table(), ["a1|b1|7", "a2|b2|7", "a3|NULL|NULL"]);
}

fn duplicate_keys_are_refused_or_decided(site: &Site) {
    site.put("a", notes(&[(1, "a"), (2, "a"), (1, "b")]));
    site.load("--from @a --mode merge --key id")
        .is_refused("duplicate-keys")
        .says(if site.is_redshift {
            "key `1`"
        } else {
            "a row 3"
        });
    site.load("--from @a --mode merge --key id --allow duplicate-keys")
        .commits([2, 0, 1]);
    assert_eq!(site.table(), ["1|b", "2|a"]);
}

fn bad_records_are_set_aside(site: &Site) {
    site.put("in/a", notes(&[(1, "too long"), (70_000, "x")]));
    site.put("in/b", parquet([("id", floats([1.5]))]));
    let report = site
        .load("--from @in --bad-records reject")
        .commits([1, 2, 0])
        .json();
    assert_eq!(
        std::fs::read_to_string(report["rejects_file"].as_str().unwrap())
            .unwrap()
            .lines()
            .count(),
        2
    );
    assert_eq!(site.table(), ["1|too l"]);
}

fn ordinary_types_arrive_exactly(site: &Site) {
    let common: [(&str, ArrayRef); 5] = [
        ("b", Arc::new(BooleanArray::from(vec![true]))),
        (
            "d",
            Arc::new(
                Decimal128Array::from(vec![1_500_000_000])
                    .with_precision_and_scale(29, 9)
                    .unwrap(),
            ),
        ),
        ("f", floats([0.1])),
        ("day", Arc::new(Date32Array::from(vec![19_782]))),
        (
            "doc",
            Arc::new(StructArray::try_from(vec![("Ab", texts(["é"]))]).unwrap()),
        ),
    ];
    let plain: [(&str, ArrayRef); 2] = [
        ("i", ints([1])),
        (
            "at",
            Arc::new(
                TimestampMicrosecondArray::from(vec![1_694_428_740_000_001]).with_timezone("UTC"),
            ),
        ),
    ];
    let awkward: [(&str, ArrayRef); 4] = [
        ("i", floats([2.0])),
        ("u", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        (
            "at",
            Arc::new(TimestampNanosecondArray::from(vec![
                1_694_428_740_000_001_000,
            ])),
        ),
        (
            "clock",
            Arc::new(Time32MillisecondArray::from(vec![45_296_789])),
        ),
    ];
    site.put("in/plain", parquet(common.clone().into_iter().chain(plain)));
    site.put("in/awkward", parquet(common.into_iter().chain(awkward)));
    site.load("--from @in --key i").commits([2, 0, 0]);
    let rows: Vec<String> = site
        .table()
        .iter()
        .map(|row| row.replace("\": ", "\":"))
        .collect();
    let shared = r#"1.500000000|0.1|2024-02-29|2023-09-11 10:39:00.000001+00|{"Ab":"é"}"#;
    assert_eq!(
        rows,
        [
            format!("t|1|NULL|{shared}|NULL"),
            format!("t|2|18446744073709551615|{shared}|12:34:56.789")
        ]
    );
}

fn the_guards_hold(site: &Site) {
    site.sql("INSERT INTO $t VALUES (7, 'old'), (8, 'old'), (9, 'old')");
    site.put("a", notes(&[(1, "a")]));
    site.put(
        "more",
        parquet([("id", ints([1])), ("extra", floats([1.0]))]),
    );
    site.load("--from @a").is_refused("foreign-rows");
    site.load("--from @a --mode replace").is_refused("shrink");
    site.load("--from @more --key id")
        .is_refused("extra-column");
    site.load("--from @more --key id --allow extra-column")
        .commits([1, 0, 0]);
    site.sql("DELETE FROM $t");
    site.load("--from @more --key id --allow extra-column")
        .is_refused("ledger-stale");
}

fn racing_loads_put_the_rows_in_once(site: &Site) {
    site.put("a", notes(&[(1, "a"), (2, "b")]));
    let loads: Vec<_> = (0..3)
        .map(|_| {
            site.world
                .start(&site.spelled("load $t --from @a --yes --json"))
        })
        .collect();
    let commits = loads
        .into_iter()
        .map(Run::finish)
        .filter(|run| run.exits(0).json()["outcome"] == "committed")
        .count();
    assert_eq!((commits, site.table().len()), (1, 2));
}

fn gaps_are_found(site: &Site) {
    site.sql(
        "INSERT INTO $t VALUES (-2), (2), (1), (2), (NULL), (9223372036854775807), \
         (9223372036854775807)",
    );
    let report = site.run("gaps $t --json").exits(1).json();
    assert_eq!(
        [
            &report["ranges"][0]["first"],
            &report["ranges"][0]["last"],
            &report["ranges"][1]["last"],
            &report["duplicate_ids"]
        ],
        [-1, 0, i64::MAX - 1, 2]
    );
    assert_eq!(
        site.run("gaps $t --range 1..4 --json").exits(1).json()["missing_ids"],
        2
    );
}

fn the_catalog_is_read(site: &Site) {
    site.run("tables").exits(0).says(&site.spelled("$t"));
    let table = site.run("tables $t --json").exits(0).json();
    let types: Vec<&str> = table["columns"]
        .as_array()
        .unwrap()
        .iter()
        .map(|column| column["type"].as_str().unwrap())
        .collect();
    assert_eq!(types, ["bigint", "char(3)", "numeric(9,2)", "varchar(50)"]);
    assert_eq!(
        (&table["keys"], &table["columns"][0]["nullable"]),
        (
            &json!([{"primary": true, "columns": ["id"]}]),
            &json!(false)
        )
    );
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\""),
    );
    site.run("doctor")
        .exits(0)
        .says("may load")
        .says("Quotes and backslashes stay text");
}

/// The way to a live cluster, tried on the stand-in, so that it is known to work and to tidy up.
#[test]
fn a_named_cluster_is_used_and_left_as_it_was() {
    let host = Site::stand_in(NOTES);
    let variable = |name: &str| match name {
        "URL" => Some(format!(
            "postgresql://tester:{PASSWORD}@127.0.0.1:{}/{}?sslmode=disable",
            host.cluster().port,
            host.world.name
        )),
        "S3" => Some(host.spelled("@live")),
        "IAM_ROLE" => Some("default".into()),
        "AWS_REGION" => Some("us-east-1".into()),
        _ => host
            .world
            .variables
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.clone()),
    };
    let site = Site::live(variable, NOTES);
    append_loads_each_object_once_and_history_tells(&site);
    let schemas = format!(
        "SELECT count(*) FROM pg_namespace WHERE nspname LIKE '{}%'",
        site.world.name
    );
    assert_eq!(
        (host.sql(&schemas), host.keys("live/").len()),
        (vec!["2".into()], 3)
    );
    drop(site);
    assert_eq!(
        (host.sql(&schemas), host.keys("").len()),
        (vec!["0".into()], 0)
    );
}
