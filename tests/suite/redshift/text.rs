//! JSON and CSV that the cluster reads itself.

use std::io::Write;

use crate::support::site::Site;

const TYPED: &str = "id bigint, amount numeric(6,2), share double precision, \
    flag boolean, day date, at \
     timestamp, clock time, note varchar(5), doc super";
const ON_CLUSTER: &str = "--measure warehouse";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// More records than Inspect reads of a file.
fn filler(record: impl Fn(u32) -> String) -> String {
    (100..1_101).map(record).collect()
}

/// Loads `from` by each route, and returns the rows, which have to be the same.
fn by_both_routes(site: &Site, from: &str, rows: u64) -> Vec<String> {
    site.load(&format!("--from {from} --mode replace --allow shrink"))
        .commits([rows, 0, 0]);
    let expected = site.table();
    site.sql("DELETE FROM $t");
    let report = site
        .load(&format!("--from {from} --mode replace {ON_CLUSTER}"))
        .commits([rows, 0, 0])
        .json();
    assert!(!report["steps"].to_string().contains("PARQUET"));
    assert_eq!(site.table(), expected);
    expected
}

#[test]
fn csv_gives_the_same_rows_by_both_routes() {
    let site = Site::redshift(TYPED);
    let header = "note,ID,amount,share,flag,day,at,clock,doc\r\n";
    let odd = "\"a,\"\"b\",1,-9999.990,0.1,Y,2024-02-29,2024-02-29T23:30:00.5-01:00,23:59:59,\
               \"{\"\"Ab\"\":[1]}\"\r\n\
               日本語,9223372036854775807,\"\",,f,,2000-02-29,,\r\n\" a \",3,,,,,,,\r\n\r\n";
    site.put("in/a.csv", format!("\u{feff}{header}{odd}"));
    site.put(
        "in/b.csv.gz",
        gzip(&(header.to_owned() + &filler(|id| format!("a\\b,{id},1,2,1,0001-01-01,,,\n")))),
    );
    site.put("in/c.csv", "id;note\n4;x,y");
    let rows = by_both_routes(&site, "@in/", 1_005);
    assert!(
        rows.iter().any(|row| row
            .starts_with("1|-9999.99|0.1|t|2024-02-29|2024-03-01 00:30:00.5|23:59:59|a,\"b|")),
        "{rows:?}"
    );
}

#[test]
fn json_gives_the_same_rows_by_both_routes_and_a_late_field_is_not_missed() {
    let site = Site::redshift(TYPED);
    let first = concat!(
        r#"{"id":9007199254740993,"amount":"1.10","share":0.25,"flag":true,"#,
        r#""at":"2024-01-01 00:00:00Z","note":"abcdefg","doc":"text"}"#,
        r#"{"id":2,"note":"","doc":null}"#
    );
    site.put(
        "in/2024/01/01/00/stream-1",
        [gzip(first), gzip(r#"{"doc":{"Ab":[1.50]},"id":3}"#)].concat(),
    );
    site.put(
        "in/b.json",
        filler(|id| format!("{{\"id\":{id}}}\n")) + r#"{"id":4,"day":"2024-01-31"}"#,
    );
    let rows = by_both_routes(&site, "@in/", 1_005);
    assert!(
        rows.iter()
            .any(|row| row.starts_with("4|NULL|NULL|NULL|2024-01-31|"))
    );
}

#[test]
fn what_cannot_be_shown_exact_stays_on_the_client_with_its_reason() {
    let site = Site::redshift(TYPED);
    let csv = |last: &str| {
        format!(
            "id,amount,day,note\n{}{last}\n",
            filler(|id| format!("{id},1,,a\n"))
        )
    };
    let json = |last: &str| filler(|id| format!("{{\"id\":{id}}}\n")) + last;
    let cases = [
        (
            "csv",
            csv("1,20.259,,a"),
            "amount is not plainly numeric(6,2)",
        ),
        (
            "csv",
            csv("1,1,2024-01-01 12:00:00,a"),
            "day is not plainly date",
        ),
        ("csv", csv("1,1,2100-02-29,a"), "day is not plainly date"),
        (
            "csv",
            csv("9223372036854775808,1,,a"),
            "id is not plainly bigint",
        ),
        ("csv", csv("1,1,,\"\""), "empty quotes"),
        ("csv", csv("1,1,, a"), "blanks around text"),
        ("csv", csv("1,1,,\"a\nb\""), "line break"),
        ("csv", csv(",,,"), "it is blank"),
        ("csv", csv("1,1,,\\N"), "a spelling of NULL"),
        ("csv", csv("id,amount,day,note"), "it may be a header"),
        ("csv", "id,note\r1,a\r".into(), "bare return"),
        ("json", json(r#"{"id":1,"Note":"a"}"#), "the field Note"),
        (
            "json",
            json(r#"{"id":1,"note":1.10}"#),
            "note is not a string",
        ),
        (
            "json",
            json(r#"{"id":1,"share":0.1234567890123456}"#),
            "share is not plainly",
        ),
        ("json", json("[1]"), "not an object"),
        ("json", r#"[{"id":1}]"#.into(), "one array"),
    ];
    for (nth, (ending, text, reason)) in cases.into_iter().enumerate() {
        site.put(&format!("{nth}.{ending}"), text);
        site.load(&format!("--from @{nth}.{ending} {ON_CLUSTER}"))
            .is_refused("needs-client")
            .says(reason)
            .says("--measure local");
    }
    site.load(&format!("--from @0.csv --set decimal=, {ON_CLUSTER}"))
        .is_refused("needs-client")
        .says("`decimal`");
    site.put("cut.json", json(r#"{"id":"#));
    site.load(&format!("--from @cut.json {ON_CLUSTER}"))
        .fails(4, "copy")
        .says("--measure local");
    assert!(site.table().is_empty());
}

#[test]
fn the_guards_and_the_ledger_hold_for_rows_that_only_the_cluster_counted() {
    let site = Site::redshift("id bigint, note varchar(5)");
    let records = |first: u32| filler(|id| format!("{{\"id\":{},\"note\":\"a\"}}\n", first + id));
    site.put("in/a.json", records(10_000));
    site.put("in/b.json", records(20_000) + r#"{"id":1,"note":"a"}"#);
    site.load(&format!("--from @in/ {ON_CLUSTER}"))
        .commits([2_003, 0, 0]);
    site.load(&format!("--from @in/ {ON_CLUSTER}"))
        .does_nothing();
    site.run("diff $t --from @in/ --key id").exits(0);
    site.load(&format!("--from @in/ --mode replace {ON_CLUSTER}"))
        .commits([2_003, 0, 0]);

    site.put("in/copy.json", records(10_000));
    for route in [ON_CLUSTER, ""] {
        site.load(&format!("--from @in/ {route}"))
            .is_refused("rewritten-files");
    }
    site.put("few.json", r#"{"id":1,"note":"b"}{"id":2}"#);
    site.load(&format!("--from @few.json --mode replace {ON_CLUSTER}"))
        .is_refused("shrink");
    site.load(&format!(
        "--from @few.json --mode merge --key id {ON_CLUSTER}"
    ))
    .is_refused("needs-client")
    .says("its stored value has to stay");
}
