//! Values whose stored form is not what they mean are decoded or refused, and never loaded as they
//! are stored.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, RecordBatch, StructArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::World;
use crate::support::files::{ints, parquet, parquet_with, texts};
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    the_old_calendar_of_spark_is_converted("born date")
    an_index_in_the_footer_is_a_column("id bigint, city varchar(9)")
    infinity_is_itself_or_a_bad_record("until timestamp")
    a_json_string_stays_a_string("id integer, value super")
}

fn with_footer<'a>(
    notes: &[(&str, &str)],
    columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
) -> Vec<u8> {
    let notes = notes
        .iter()
        .map(|(key, value)| KeyValue::new((*key).to_owned(), (*value).to_owned()));
    parquet_with(
        WriterProperties::builder()
            .set_key_value_metadata(Some(notes.collect()))
            .build(),
        columns,
    )
}

fn the_old_calendar_of_spark_is_converted(site: &Site) {
    let days: ArrayRef = Arc::new(Date32Array::from(vec![
        -719_164, -141_428, -141_427, 19_723,
    ]));
    let notes = [
        ("org.apache.spark.version", "3.4.1"),
        ("org.apache.spark.legacyDateTime", ""),
    ];
    site.put("a", with_footer(&notes, [("born", days)]));
    site.load("--from @a").commits([4, 0, 0]);
    assert_eq!(
        site.table(),
        ["0001-01-01", "1582-10-04", "1582-10-15", "2024-01-01"]
    );
}

fn an_index_in_the_footer_is_a_column(site: &Site) {
    let file = |stop: i64| {
        let index = json!({
            "index_columns": [{
                "kind": "range", "name": "id", "start": 501, "stop": stop, "step": 2
            }]
        });
        with_footer(
            &[("pandas", &index.to_string())],
            [("city", texts(["Oslo", "Lima"]))],
        )
    };
    site.put("part", file(999));
    site.put("whole", file(505));
    site.load("--from @part").is_refused("unsupported-type");
    site.load("--from @whole").commits([2, 0, 0]);
    assert_eq!(site.table(), ["501|Oslo", "503|Lima"]);
}

fn infinity_is_itself_or_a_bad_record(site: &Site) {
    let ends: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![i64::MAX, -i64::MAX]));
    site.put("a", parquet([("until", ends)]));
    if site.is_redshift {
        site.load("--from @a").is_refused("bad-record");
    } else {
        site.load("--from @a").commits([2, 0, 0]);
        assert_eq!(site.table(), ["-infinity", "infinity"]);
    }
}

fn a_json_string_stays_a_string(site: &Site) {
    site.put(
        "a.json",
        concat!(
            r#"{"id":1,"value":"123"} {"id":2,"value":123} {"id":3,"value":"{}"} {"id":4,"#,
            r#""value":"a b"}"#,
        ),
    );
    site.load("--from @a.json").commits([4, 0, 0]);
    assert_eq!(
        site.table(),
        [r#"1|"123""#, "2|123", r#"3|"{}""#, r#"4|"a b""#]
    );
}

#[test]
fn a_type_that_is_not_known_is_refused_and_not_loaded_as_its_storage() {
    let world = World::new("CREATE TABLE t (id bigint, value jsonb)");
    let extension = HashMap::from([(
        "ARROW:extension:name".to_owned(),
        "pandas.period".to_owned(),
    )]);
    let schema = Arc::new(Schema::new(vec![
        Field::new("value", DataType::Int64, true).with_metadata(extension),
    ]));
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    writer
        .write(&RecordBatch::try_new(schema, vec![ints([648])]).unwrap())
        .unwrap();
    world.write("period", writer.into_inner().unwrap());

    let bytes = || -> ArrayRef { Arc::new(BinaryArray::from_iter_values([b"\x01\x00\x00"])) };
    let variant = StructArray::try_from(vec![("metadata", bytes()), ("value", bytes())]).unwrap();
    world.write(
        "variant",
        parquet([("value", Arc::new(variant) as ArrayRef)]),
    );

    let spark =
        json!({"fields": [{"name": "value", "type": "interval year to month"}]}).to_string();
    world.write(
        "months",
        with_footer(
            &[("org.apache.spark.sql.parquet.row.metadata", &spark)],
            [("value", ints([14]))],
        ),
    );

    for (file, name) in [
        ("period", "pandas.period"),
        ("variant", "VARIANT"),
        ("months", "interval year"),
    ] {
        world
            .load(&format!("--from {file}"))
            .is_refused("unsupported-type")
            .says(name);
        world
            .run(&format!("load made --create --from {file} --yes --json"))
            .fails(3, "unsupported-type");
    }
}

#[test]
fn bytes_in_text_are_decoded_or_asked_about() {
    let world = World::new("CREATE TABLE t (digest bytea)");
    world.write("postgres.csv", "digest\n\\x00ff\n");
    world.write("bare.csv", "digest\nAP8=\n");
    world.load("--from postgres.csv").commits([1, 0, 0]);
    world
        .load("--from bare.csv")
        .is_refused("bad-record")
        .says("parse: hex");
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns: [{name: digest, type: bytea, parse: base64}]",
    );
    world.load("--from bare.csv").commits([1, 0, 0]);
    assert_eq!(world.table(), ["\\x00ff", "\\x00ff"]);
}

#[test]
fn the_escapes_of_copy_are_decoded_once_the_format_is_stated() {
    let world = World::new("CREATE TABLE t (id integer, note text)");
    world.write(
        "t.tsv",
        "id\tnote\n1\t\\N\n2\tone\\ttwo\n3\tC:\\\\temp\n4\t\n",
    );
    world
        .load("--from t.tsv")
        .fails(4, "unreadable-file")
        .says("pg-text");
    world.write("schemas/t.yaml", "table: t\nformat: pg-text");
    world.load("--from t.tsv").commits([4, 0, 0]);
    assert_eq!(world.table(), ["1|NULL", "2|one\ttwo", "3|C:\\temp", "4|"]);
}

#[test]
fn half_a_surrogate_pair_is_a_bad_record() {
    for column in ["text", "jsonb"] {
        let world = World::new(&format!("CREATE TABLE t (note {column})"));
        world.write(
            "a.json",
            r#"{"note":"whole \ud83d\ude00"} {"note":"cut \ud83d"}"#,
        );
        world.load("--from a.json").is_refused("bad-record");
        world
            .load("--from a.json --bad-records reject")
            .commits([1, 1, 0]);
        assert!(world.table()[0].contains("whole 😀"));
    }
}

#[test]
fn a_second_header_is_no_row_and_another_order_is_refused() {
    let world = World::new("CREATE TABLE t (code text, city text)");
    world.write(
        "joined.csv",
        "code,city\nOSL,Oslo\n\u{feff}code,city\nLIM,Lima\n",
    );
    world.write("swapped.csv", "code,city\nRIX,Riga\ncity,code\nRome,FCO\n");
    world
        .load("--from joined.csv")
        .commits([2, 0, 0])
        .says("repeated-header");
    world.load("--from swapped.csv").fails(4, "unreadable-file");
    assert_eq!(world.table(), ["LIM|Lima", "OSL|Oslo"]);
}

#[test]
fn an_empty_line_among_the_rows_of_one_column_is_null() {
    let world = World::new("CREATE TABLE t (score integer)");
    world.write("a.csv", "score\r\n7\r\n\r\n\r\n9\r\n");
    world.load("--from a.csv").commits([4, 0, 0]);
    assert_eq!(world.table(), ["7", "9", "NULL", "NULL"]);
}
