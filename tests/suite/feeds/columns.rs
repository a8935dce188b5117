//! Where a column's values come from, and how they are spelled.

use std::sync::Arc;

use arrow_array::{ArrayRef, StructArray};
use arrow_schema::Field;

use super::{replace_with, rows_of, state, state_at, table};
use crate::support::files::{floats, ints, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    parquet_is_renamed_unpacked_and_parsed("id bigint, city varchar(20), born date")
    rounding_is_counted_and_never_touches_a_key("id numeric(4,1), total numeric(8,2), n integer")
}

fn nested(name: &str, member: ArrayRef, present: &[bool]) -> ArrayRef {
    let field = Field::new(name, member.data_type().clone(), true);
    Arc::new(StructArray::new(
        vec![field].into(),
        vec![member],
        Some(present.into()),
    ))
}

fn parquet_is_renamed_unpacked_and_parsed(site: &Site) {
    let columns = "columns:\n- {name: city, from: [town, address.City, extra.city]}\n\
        - {name: born, \
         parse: '%Y%m%d'}";
    state_at(
        site,
        &format!("ignore_columns: [debug]\nnull_as: NA\n{columns}"),
    );
    site.put(
        "in/a",
        parquet([
            ("debug", ints([0, 0])),
            ("town", texts(["Oslo", "NA"])),
            ("id", ints([1, 2])),
        ]),
    );
    let address = nested("city", texts(["Lima", "hidden"]), &[true, false]);
    site.put(
        "in/b",
        parquet([
            ("id", ints([3, 4])),
            ("address", address),
            ("born", ints([20240305, 19991231])),
        ]),
    );
    site.put(
        "in/c",
        parquet([("id", ints([5])), ("extra", texts([r#"{"city":"Riga"}"#]))]),
    );
    site.load("--from @in").commits([5, 0, 0]);
    assert_eq!(
        site.sql("SELECT id, city FROM $t WHERE city IS NOT NULL ORDER BY 1"),
        ["1|Oslo", "3|Lima", "5|Riga"]
    );
    assert_eq!(site.sql("SELECT max(born) FROM $t"), ["2024-03-05"]);
}

#[test]
fn the_cluster_still_reads_a_file_itself_that_is_only_renamed() {
    let site = Site::stand_in("id bigint, city varchar(20)");
    state_at(
        &site,
        "ignore_columns: debug\ncolumns: [{name: city, from: town}]",
    );
    site.put(
        "in/a",
        parquet([
            ("debug", ints([0])),
            ("town", texts(["Oslo"])),
            ("id", ints([1])),
        ]),
    );
    site.load("--from @in --measure warehouse")
        .commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|Oslo"]);
}

fn rounding_is_counted_and_never_touches_a_key(site: &Site) {
    state_at(
        site,
        "key: [id]\ncolumns: [{name: id, round: true}, {name: total, round: true}, {name: n, \
         round: true}]",
    );
    site.put(
        "in/a",
        parquet([
            ("id", ints([1, 2])),
            ("total", floats([2.675, 1.5])),
            ("n", floats([-0.5, 7.0])),
        ]),
    );
    site.load("--from @in")
        .commits([2, 0, 0])
        .finds("rounded", "warning")
        .says("`2.675` becomes 2.68");
    assert_eq!(site.table(), ["1.0|2.68|-1", "2.0|1.50|7"]);
    site.put("in/b.csv", "id,total,n\n3.25,999999.995,1\n");
    site.load("--from @in")
        .is_refused("bad-record")
        .says("column id")
        .says("is out of range");
}

#[test]
fn a_path_in_json_tells_null_from_omitted_and_a_wrong_one_is_noticed() {
    let world = table(
        "id int PRIMARY KEY, city text",
        "mode: merge\ncolumns: [{name: city, from: [a.city, town]}]",
    );
    world.sql("INSERT INTO t SELECT n, 'old' FROM generate_series(1, 4) n");
    world.write(
        "in/a.json",
        "{\"id\":1,\"a\":null}\n{\"id\":2,\"a\":{}}\n\
        {\"id\":3,\"a\":null,\"town\":\"Oslo\"}\n{\"id\":4,\"a\":{\"city\":\"Lima\"}}",
    );
    world.load("").commits([4, 0, 0]);
    assert_eq!(
        world.sql("SELECT coalesce(city, '-') FROM t ORDER BY id"),
        ["-", "old", "Oslo", "Lima"]
    );
    world.write("in/a.json", r#"{"id":1,"a":"Oslo"}"#);
    world
        .load("")
        .is_refused("bad-record")
        .says("is not an object");
    world.write("in/a.json", r#"{"id":1,"a":{"cty":"Oslo"}}"#);
    world
        .load("")
        .is_refused("extra-column")
        .finds("default-column", "warning");
}

#[test]
fn a_name_in_another_case_is_not_taken_from_the_column_that_states_it() {
    let world = table(
        "event text, device int",
        "columns: [{name: event, from: id}, {name: device, from: Id}]",
    );
    assert_eq!(rows_of(&world, "a.json", r#"{"id":"e","Id":7}"#), ["e|7"]);
    replace_with(&world, "a.json", r#"{"id":"8"}"#).exits(0);
    assert_eq!(world.sql("SELECT event FROM t WHERE device IS NULL"), ["8"]);
}

#[test]
fn spellings_with_one_meaning_need_no_setting() {
    let world = table(
        "at timestamptz, day date, ok boolean, score float8, stay daterange",
        "timezone: Asia/Tokyo",
    );
    let csv = "at;day;ok;score;stay\n2024-01-01 10:00:00 UTC;2024/03/05;Y;-INF;[2024/03/05,)\n\
        1 Jan 2024 7:00 PM;5 Mar 2024;no;nan;empty\n";
    replace_with(&world, "a.csv", csv).exits(0);
    assert_eq!(
        world.sql("SELECT at AT TIME ZONE 'UTC', day, ok, score, stay FROM t ORDER BY ok"),
        [
            "2024-01-01 10:00:00|2024-03-05|f|NaN|empty",
            "2024-01-01 10:00:00|2024-03-05|t|-Infinity|[2024-03-05,)"
        ]
    );
    for csv in [
        "at;day\n2024-01-01 10:00 CST;\n",
        "at;day\n;03/05/2024\n",
        "at;stay\n;[03/05/2024,)\n",
    ] {
        replace_with(&world, "a.csv", csv).is_refused("bad-record");
    }
}

#[test]
fn separators_apply_to_text_and_not_to_numbers_of_json_or_to_folders() {
    let world = table(
        "price numeric, share float8, rate numeric",
        "decimal: ','\nthousands: .",
    );
    let json = r#"{"price":"1.234,5","share":1.234}"#;
    assert_eq!(
        rows_of(&world, "rate=1.500/a.json", json),
        ["1234.5|1.234|1.500"]
    );
    replace_with(&world, "a.csv", "price;share\n12.5;1\n").is_refused("bad-record");
    state(&world, "thousands: .");
    world
        .load("")
        .fails(2, "config")
        .says("state `decimal` too");
}

#[test]
fn a_parse_that_cannot_be_right_is_refused() {
    let world = table(
        "id int, at timestamptz",
        "columns: [{name: at, parse: epoch_s}]",
    );
    replace_with(&world, "a.csv", "id,at\n1,1709632800000\n")
        .is_refused("bad-record")
        .says("is no year from 1 to 9999");
    for (settings, cause) in [
        ("{name: id, parse: epoch_s}", "cannot apply to column id"),
        ("{name: at, parse: dd/mm/yyyy}", "neither a date pattern"),
    ] {
        state(&world, &format!("columns: [{settings}]"));
        world.load("").fails(2, "config").says(cause);
    }
}
