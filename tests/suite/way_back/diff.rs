//! `diff`, on every warehouse.

use serde_json::json;

use super::{counts, describe, diff};
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    it_counts_by_partition_file_and_column_and_changes_nothing(
        "id varchar(9) PRIMARY KEY, note varchar(5), n bigint, d integer, own integer"
    )
    a_key_may_be_composite_and_have_nulls("a varchar(3), b bigint, note varchar(9)")
    without_a_key_repeats_count("n bigint, note varchar(5), doc super")
    only_rows_that_the_files_stand_for_are_extra("id bigint, note varchar(5), d integer")
    a_day_is_found_by_its_time_column_and_late_rows_are_not_missing("n bigint, at timestamp")
    a_merge_feed_is_compared_as_it_would_be_merged(
        "id bigint, v integer, a varchar(5), b varchar(5)"
    )
    what_was_not_compared_is_said("id bigint PRIMARY KEY, n integer, own integer NOT NULL")
    a_read_only_dunnage_still_compares("id bigint, note varchar(5)")
}

fn it_counts_by_partition_file_and_column_and_changes_nothing(site: &Site) {
    site.put("in/d=1/a.csv", "id,note,n\na,too long,1\nb,x,\nc,x,3\n");
    site.put("in/d=2/b.csv", "id,note,n\ne,x,5\nf,x,6\n");
    site.load("--from @in").commits([5, 0, 0]);
    site.sql("UPDATE $t SET own = 7");
    assert_eq!(counts(&diff(site, "--from @in")), [5, 0, 0, 0]);

    site.sql(
        "UPDATE $t SET n = 2 WHERE id = 'b'; UPDATE $t SET n = NULL, note = 'x ' WHERE id = 'c'; \
         DELETE FROM $t WHERE id = 'e'; INSERT INTO $t VALUES ('z', 'x', 9, 3, NULL)",
    );
    let before = site.table();
    let run = diff(site, "--from @in");
    assert_eq!(counts(&run), [2, 1, 2, 1]);
    let report = run.json();
    let shares = |key: &str| -> Vec<String> {
        let share = |it: &serde_json::Value| {
            format!(
                "{} {} {} {}",
                it["name"].as_str().unwrap(),
                it["rows_missing"],
                it["rows_changed"],
                it["rows_extra"]
            )
        };
        report[key].as_array().unwrap().iter().map(share).collect()
    };
    assert_eq!(
        shares("by_partition"),
        ["d=1 0 2 0", "d=2 1 0 0", "d=3 0 0 1"]
    );
    assert_eq!(shares("by_file"), ["d=1/a.csv 0 2 0", "d=2/b.csv 1 0 0"]);
    assert_eq!(
        report["by_column"],
        json!([{"name": "note", "rows_changed": 1}, {"name": "n", "rows_changed": 2}])
    );
    let examples = report["examples"].as_array().unwrap();
    let is_b = |example: &&serde_json::Value| example["columns"][0]["file"] == "b";
    assert_eq!(examples.len(), 4);
    assert_eq!(
        examples.iter().find(is_b).unwrap()["columns"][2],
        json!({"name": "n", "file": null, "table": "2", "differs": true})
    );
    site.run("diff $t --from @in")
        .exits(1)
        .says("'x '")
        .says("dunnage repair");
    assert_eq!(site.table(), before);
    assert_eq!(
        site.run("runs --json").json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

fn a_key_may_be_composite_and_have_nulls(site: &Site) {
    site.put(
        "in/a.csv",
        "a,b,note\nx,1,one\nx,,two\n,,three\n\"\",1,four\n",
    );
    site.load("--from @in").commits([4, 0, 0]);
    assert_eq!(counts(&diff(site, "--from @in --key a,b")), [4, 0, 0, 0]);
    site.sql(
        "UPDATE $t SET note = 'other' WHERE note = 'three'; \
         UPDATE $t SET a = NULL WHERE note = 'four'; INSERT INTO $t VALUES ('x', NULL, 'two')",
    );
    let run = diff(site, "--from @in --key a,b");
    assert_eq!(counts(&run), [2, 1, 1, 2]);
    assert_eq!(run.json()["rows_repeated"], 1);
}

fn without_a_key_repeats_count(site: &Site) {
    let row = |n: u8| format!("{{\"n\":{n},\"note\":null,\"doc\":{{\"a\":[{n}]}}}}\n");
    site.put("in/a.json", [1, 1, 1, 2, 3].map(row).concat());
    site.load("--from @in").commits([5, 0, 0]);
    assert_eq!(counts(&diff(site, "--from @in")), [5, 0, 0, 0]);
    site.sql(
        "DELETE FROM $t WHERE n = 1; INSERT INTO $t SELECT * FROM $t WHERE n = 2; \
         UPDATE $t SET note = '' WHERE n = 3",
    );
    site.put("one/a.json", row(1));
    site.load("--from @one").commits([1, 0, 0]);
    assert_eq!(counts(&diff(site, "--from @in")), [2, 3, 0, 2]);
}

fn only_rows_that_the_files_stand_for_are_extra(site: &Site) {
    site.put("in/d=1/a", notes(&[(1, "a")]));
    site.put("in/d=1/b", notes(&[(2, "b")]));
    site.put("in/d=2/a", notes(&[(3, "c")]));
    describe(site, "");
    site.load("").commits([3, 0, 0]);
    site.sql("INSERT INTO $t VALUES (4, 'd', 2)");
    for key in ["", "--key id"] {
        assert_eq!(counts(&diff(site, key)), [3, 0, 0, 1]);
        assert_eq!(
            counts(&diff(site, &format!("--partition d=1 {key}"))),
            [2, 0, 0, 0]
        );
        assert_eq!(
            counts(&diff(site, &format!("--from @in/d=2/ {key}"))),
            [1, 0, 0, 1]
        );
        let part = diff(site, &format!("--from @in/d=1/a {key}"));
        assert_eq!(counts(part.finds("not-compared", "warning")), [1, 0, 0, 0]);
    }
    diff(site, "--partition d=9").fails(2, "not-found");
}

fn a_day_is_found_by_its_time_column_and_late_rows_are_not_missing(site: &Site) {
    site.put("in/2024/03/01/a.csv", "n,at\n1,2024-03-01 10:00:00\n");
    site.put(
        "in/2024/03/02/a.csv",
        "n,at\n2,2024-03-01 23:00:00\n3,2024-03-02 10:00:00\n",
    );
    describe(site, "dated: '%Y/%m/%d/'\ncomplete: {time: at}\n");
    site.load("").commits([3, 0, 0]);
    assert_eq!(counts(&diff(site, "--date 2024-03-02")), [2, 0, 0, 0]);
    let early = diff(site, "--date 2024-03-01");
    assert_eq!(counts(early.finds("extra-rows", "warning")), [1, 0, 0, 1]);
    super::repair(site, "--date 2024-03-01 --delete-extra").is_refused("partial-replace");
}

fn a_merge_feed_is_compared_as_it_would_be_merged(site: &Site) {
    site.put("in/1.json", "{\"id\":1,\"v\":1,\"a\":\"x\",\"b\":\"y\"}\n");
    site.put(
        "in/2.json",
        "{\"id\":1,\"v\":2,\"a\":\"z\"}\n{\"id\":2,\"v\":1,\"b\":\"w\"}\n",
    );
    describe(site, "mode: merge\nkey: [id]\nlatest_by: v\n");
    site.load("").exits(0);
    assert_eq!(counts(&diff(site, "")), [2, 0, 0, 0]);
    let old = diff(site, "--from @in/1.json");
    assert_eq!(
        (counts(&old), old.json()["rows_newer"].clone()),
        ([0; 4], json!(1))
    );
    site.sql("UPDATE $t SET b = 'lost' WHERE id = 1");
    assert_eq!(counts(&diff(site, "")), [1, 0, 1, 0]);
    super::repair(site, "").exits(0);
    assert_eq!(site.table(), ["1|2|z|y", "2|1|NULL|w"]);

    // No file explains a row that is newer than the whole source.
    site.sql("UPDATE $t SET v = 9 WHERE id = 1");
    diff(site, "").exits(1);
}

fn what_was_not_compared_is_said(site: &Site) {
    site.put("in/a.csv", "id,n,unknown\n1,1,u\n2,bad,u\n");
    site.sql("INSERT INTO $t VALUES (1, 1, 5)");
    diff(site, "--from @in")
        .fails(3, "bad-record")
        .says("--bad-records reject");
    let run = diff(site, "--from @in --bad-records reject");
    assert_eq!(
        counts(
            run.finds("not-compared", "note")
                .finds("extra-column", "warning")
        ),
        [1, 0, 0, 0]
    );
    site.run("diff $t --from @in --bad-records reject")
        .says("1 row could not be compared");
    assert!(!site.world.path(".local/share/dunnage/rejects").exists());
}

fn a_read_only_dunnage_still_compares(site: &Site) {
    site.put("in/a", notes(&[(1, "a")]));
    assert_eq!(counts(&diff(site, "--from @in/ --read-only")), [0, 1, 0, 0]);
    super::repair(site, "--from @in/ --read-only").fails(3, "read-only");
    assert_eq!(site.table(), [""; 0]);
}

#[test]
fn values_of_every_kind_equal_themselves() {
    let site = Site::postgres(
        "id uuid PRIMARY KEY, j json, x xml, c char(4), f real, n numeric, a integer[], \
         at timestamptz(0), b bytea, twice integer GENERATED ALWAYS AS (2) STORED",
    );
    site.put(
        "in/a.json",
        r#"{"id":"5A3C0E1E-0000-4000-8000-000000000001","j":{"b": 1},"x":"<a/>","c":"ab",
            "f":0.1,"n":1.50,"a":[1,null],"at":"2024-03-01T10:00:00+09:00","b":"\\x00ff"}"#,
    );
    site.load("--from @in").commits([1, 0, 0]);
    assert_eq!(counts(&diff(&site, "--from @in")), [1, 0, 0, 0]);
    site.sql("ALTER TABLE $t DROP CONSTRAINT t_pkey");
    assert_eq!(counts(&diff(&site, "--from @in")), [1, 0, 0, 0]);
    site.sql("UPDATE $t SET j = '{}'");
    assert_eq!(counts(&diff(&site, "--from @in")), [0, 1, 0, 1]);
    let repaired = super::repair(&site, "--from @in --delete-extra --keep-undo 1h").load_id();
    assert_eq!(counts(&diff(&site, "--from @in")), [1, 0, 0, 0]);
    super::undo(&site, &repaired).exits(0);
    assert_eq!(site.sql("SELECT j FROM $t"), ["{}"]);
}

#[test]
fn rows_that_were_all_rejected_do_not_pass_for_agreement() {
    let site = Site::postgres("id int PRIMARY KEY, v int");
    site.put("in/a.csv", "id,v\n1,x\n");
    describe(&site, "bad_records: reject\n");
    site.run("diff $t")
        .exits(1)
        .says("could not be held against");
}

#[test]
fn a_repair_does_not_mix_an_older_snapshot_into_the_table() {
    let site = Site::postgres("id int PRIMARY KEY, v text");
    site.put("in/2024-01-01/a.csv", "id,v\n1,old\n2,gone\n");
    site.put("in/2024-01-03/a.csv", "id,v\n1,new\n");
    describe(&site, "dated: '%Y-%m-%d/'\nsnapshots: true\n");
    site.load("").commits([1, 0, 0]);
    site.run("diff $t --date 2024-01-01")
        .exits(1)
        .says("has the snapshot of 2024-01-03");
    super::repair(&site, "--date 2024-01-01").is_refused("later-loads");
    assert_eq!(site.table(), ["1|new"]);
}
