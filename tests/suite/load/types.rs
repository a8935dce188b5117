//! Every ordinary Parquet type arrives exactly, or is refused.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::*;
use arrow_buffer::i256;
use parquet::data_type::{self as physical, Int96};

use crate::support::World;
use crate::support::files::{floats, ints, parquet, raw, texts};

/// Loads column `x` on both routes, and returns it as the server prints it.
#[track_caller]
fn stored(world: &World, ty: &str, file: Vec<u8>) -> Vec<String> {
    world.write("a", file);
    let on_route = |flags: &str| {
        world.sql(&format!(
            "DROP TABLE IF EXISTS t CASCADE; CREATE TABLE t (x {ty})"
        ));
        if !flags.is_empty() {
            // A rule changes nothing here, but calls for a stage.
            world.sql("CREATE RULE noop AS ON INSERT TO t DO ALSO NOTHING");
        }
        world.load(&format!("--from a {flags}")).exits(0);
        world.sql("SELECT x FROM t")
    };
    let direct = on_route("");
    assert_eq!(
        direct,
        on_route("--allow side-effects"),
        "the routes differ for {ty}"
    );
    direct
}

fn one(array: impl Array + 'static) -> Vec<u8> {
    parquet([("x", Arc::new(array) as ArrayRef)])
}

fn decimals(values: &[i128], precision: u8, scale: i8) -> Vec<u8> {
    one(Decimal128Array::from(values.to_vec())
        .with_precision_and_scale(precision, scale)
        .unwrap())
}

#[test]
fn numbers() {
    let world = World::new("");
    let huge = Decimal256Array::from(vec![i256::from_string(&"9".repeat(50)).unwrap()])
        .with_precision_and_scale(50, 1)
        .unwrap();
    let cases: [(&str, Vec<u8>, &[&str]); 13] = [
        (
            "boolean",
            one(BooleanArray::from(vec![Some(true), None, Some(false)])),
            &["t", "NULL", "f"],
        ),
        (
            "smallint",
            one(Int8Array::from(vec![-128, 127])),
            &["-128", "127"],
        ),
        (
            "integer",
            one(Int64Array::from(vec![i64::from(i32::MIN)])),
            &["-2147483648"],
        ),
        (
            "bigint",
            one(UInt32Array::from(vec![3_000_000_000])),
            &["3000000000"],
        ),
        (
            "numeric(20,0)",
            one(UInt64Array::from(vec![u64::MAX])),
            &["18446744073709551615"],
        ),
        (
            "bigint",
            parquet([("x", floats([Some(1.0), None]))]),
            &["1", "NULL"],
        ),
        (
            "double precision",
            parquet([("x", floats([f64::NAN, f64::NEG_INFINITY, 0.1]))]),
            &["NaN", "-Infinity", "0.1"],
        ),
        ("real", one(Float32Array::from(vec![1.1])), &["1.1"]),
        (
            "real",
            raw::<physical::FixedLenByteArrayType>(
                "required fixed_len_byte_array(2) x (FLOAT16);",
                &[vec![0, 0x3e].into()],
                None,
                None,
            ),
            &["1.5"],
        ),
        (
            "numeric(18,9)",
            decimals(&[1_500_000_000], 29, 9),
            &["1.500000000"],
        ),
        (
            "numeric(12,5)",
            decimals(&[0, -1, 100_000_000_000, 123_456_789], 12, 5),
            &["0.00000", "-0.00001", "1000000.00000", "1234.56789"],
        ),
        (
            "numeric",
            one(huge),
            &["9999999999999999999999999999999999999999999999999.9"],
        ),
        (
            "text",
            parquet([("x", texts(["1360", "0870"]))]),
            &["1360", "0870"],
        ),
    ];
    for (ty, file, expected) in cases {
        assert_eq!(stored(&world, ty, file), expected, "{ty}");
    }
}

#[test]
fn times() {
    let world = World::new("");
    let mut far = Int96::new();
    // Two hours into the Julian day of 9999-12-31.
    let nanos: u64 = 7_200_000_000_000;
    far.set_data(nanos as u32, (nanos >> 32) as u32, 5_373_484);
    let interval = [1u32, 2, 3_500].map(u32::to_le_bytes).concat();
    let cases: [(&str, Vec<u8>, &[&str]); 10] = [
        (
            "timestamptz",
            one(
                TimestampNanosecondArray::from(vec![1_694_428_740_000_000_000])
                    .with_timezone("+05:00"),
            ),
            &["2023-09-11 10:39:00+00"],
        ),
        (
            "timestamp",
            one(TimestampMillisecondArray::from(vec![-1]).with_timezone("UTC")),
            &["1969-12-31 23:59:59.999"],
        ),
        (
            "timestamptz",
            one(TimestampMicrosecondArray::from(vec![1])),
            &["1970-01-01 00:00:00.000001+00"],
        ),
        (
            "timestamp(0)",
            one(TimestampSecondArray::from(vec![60])),
            &["1970-01-01 00:01:00"],
        ),
        (
            "timestamp",
            raw::<physical::Int96Type>("required int96 x;", &[far], None, None),
            &["9999-12-31 02:00:00"],
        ),
        (
            "date",
            one(Date32Array::from(vec![19_782, -719_163])),
            &["2024-02-29", "0001-12-31 BC"],
        ),
        (
            "time",
            one(Time32MillisecondArray::from(vec![45_296_789])),
            &["12:34:56.789"],
        ),
        (
            "interval",
            one(DurationMicrosecondArray::from(vec![-90_000_001])),
            &["-00:01:30.000001"],
        ),
        (
            "interval",
            raw::<physical::FixedLenByteArrayType>(
                "required fixed_len_byte_array(12) x (INTERVAL);",
                &[interval.into()],
                None,
                None,
            ),
            &["1 mon 2 days 00:00:03.5"],
        ),
        (
            "timestamptz",
            parquet([("x", texts(["2024-02-29T01:00:00+01:00", "2024-02-29"]))]),
            &["2024-02-29 00:00:00+00", "2024-02-29 00:00:00+00"],
        ),
    ];
    for (ty, file, expected) in cases {
        assert_eq!(stored(&world, ty, file), expected, "{ty}");
    }
}

#[test]
fn text_bytes_and_types_that_the_server_parses() {
    let world =
        World::new("CREATE TYPE mood AS ENUM ('good', 'bad'); CREATE DOMAIN short AS varchar(2)");
    let uuid = raw::<physical::FixedLenByteArrayType>(
        "required fixed_len_byte_array(16) x (UUID);",
        &[vec![0xab; 16].into()],
        None,
        None,
    );
    let cases: [(&str, Vec<u8>, &[&str]); 9] = [
        (
            "varchar(2)",
            one(BinaryArray::from_vec(vec![b"hey"])),
            &["he"],
        ),
        (
            "bytea",
            one(BinaryArray::from_vec(vec![b"\0\xff", b""])),
            &["\\x00ff", "\\x"],
        ),
        ("uuid", uuid, &["abababab-abab-abab-abab-abababababab"]),
        (
            "char(3)",
            one(LargeStringArray::from(vec!["a", "abcd"])),
            &["a  ", "abc"],
        ),
        (
            "text",
            one(["a", "b", "a"]
                .into_iter()
                .collect::<DictionaryArray<Int32Type>>()),
            &["a", "b", "a"],
        ),
        (
            "short",
            one(StringViewArray::from(vec!["日本語"])),
            &["日本"],
        ),
        ("mood", parquet([("x", texts(["bad"]))]), &["bad"]),
        (
            "inet",
            parquet([("x", texts(["127.0.0.1/8"]))]),
            &["127.0.0.1/8"],
        ),
        (
            "bigint[]",
            one(ListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![Some(1), None]),
                Some(vec![]),
                None,
            ])),
            &["{1,NULL}", "{}", "NULL"],
        ),
    ];
    for (ty, file, expected) in cases {
        assert_eq!(stored(&world, ty, file), expected, "{ty}");
    }
}

#[test]
fn nested_values_become_jsonb_whatever_their_layout() {
    let world = World::new("");
    for layout in [
        "required group x (LIST) { repeated int32 array; }",
        "required group x (LIST) { repeated group bag { required int32 array_element; } }",
        "required group x (LIST) { repeated group list { required int32 element; } }",
        "repeated int32 x;",
    ] {
        assert_eq!(
            stored(
                &world,
                "jsonb",
                raw::<physical::Int32Type>(layout, &[1, 2], Some(&[1, 1]), Some(&[0, 1]))
            ),
            ["[1, 2]"],
            "{layout}"
        );
    }
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(7);
    map.values().append_value("\"é\"");
    map.append(true).unwrap();
    let members: Vec<(&str, ArrayRef)> = vec![
        ("m", Arc::new(map.finish())),
        ("big", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        (
            "at",
            Arc::new(TimestampMicrosecondArray::from(vec![0]).with_timezone("UTC")),
        ),
        ("none", ints([None])),
    ];
    let expected = concat!(
        r#"{"m": {"7": "\"é\""}, "at": "1970-01-01T00:00:00Z", "big": 18446744073709551615, "#,
        r#""none": null}"#,
    );
    assert_eq!(
        stored(
            &world,
            "jsonb",
            one(StructArray::try_from(members).unwrap())
        ),
        [expected]
    );
    assert_eq!(
        stored(&world, "jsonb", parquet([("x", texts([r#"{"a":1.10}"#]))])),
        [r#"{"a": 1.10}"#]
    );
}

#[test]
fn what_cannot_arrive_exactly_is_refused_with_its_file_row_and_column() {
    let world = World::new("");
    let nan_list = ListArray::from_iter_primitive::<Float64Type, _, _>([
        Some(vec![]),
        Some(vec![Some(f64::NAN)]),
    ]);
    let not_utf8 = raw::<physical::ByteArrayType>(
        "required binary x (STRING);",
        &["ok".into(), vec![0xff].into()],
        None,
        None,
    );
    for (ty, file, reason) in [
        (
            "bigint",
            parquet([("x", floats([1.0, 1.5]))]),
            "`1.5` is not a whole number",
        ),
        (
            "bigint",
            parquet([("x", floats([1.0, 2f64.powi(63)]))]),
            "is out of range",
        ),
        (
            "bigint",
            parquet([("x", floats([1.0, f64::NAN]))]),
            "`NaN` is not a whole number",
        ),
        (
            "bigint",
            one(UInt64Array::from(vec![1, u64::MAX])),
            "is out of range",
        ),
        ("jsonb", one(nan_list), "JSON has no number for"),
        ("jsonb", parquet([("x", texts(["1", "{"]))]), "is not JSON"),
        (
            "numeric(18,9)",
            decimals(&[1, 10i128.pow(18)], 29, 9),
            "is out of range",
        ),
        (
            "numeric(5,2)",
            decimals(&[1_000, 1_005], 5, 3),
            "`1.005` has more than 2 decimal places",
        ),
        (
            "timestamp(0)",
            one(TimestampMillisecondArray::from(vec![1_000, 1_500])),
            "more than 0 digits after the second",
        ),
        (
            "date",
            parquet([("x", texts(["2024-02-01", "01/02/2024"]))]),
            "is not an ISO 8601 date",
        ),
        ("text", not_utf8, "is not valid UTF-8"),
        (
            "text",
            parquet([("x", texts(["ok", "a\0b"]))]),
            "holds a NUL character",
        ),
        (
            "text NOT NULL",
            parquet([("x", texts(["ok", "NULL"]))]),
            "NULL is not allowed",
        ),
    ] {
        world.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (x {ty})"));
        world.write("bad.parquet", file);
        world
            .load("--from bad.parquet")
            .is_refused("bad-record")
            .says("column x: 1 value")
            .says("bad.parquet row 2")
            .says(reason);
        assert!(world.table().is_empty());
    }
}

#[test]
fn the_two_tolerated_imperfections_are_reported() {
    let world = World::new("CREATE TABLE t (n bigint, at timestamp)");
    world.write(
        "a",
        parquet([
            ("n", floats([2f64.powi(60)])),
            (
                "at",
                Arc::new(TimestampNanosecondArray::from(vec![-1])) as _,
            ),
        ]),
    );
    world
        .load("--from a")
        .commits([1, 0, 0])
        .finds("imprecise-float", "warning")
        .finds("sub-microsecond", "warning");
    assert_eq!(
        world.table(),
        ["1152921504606846976|1969-12-31 23:59:59.999999"]
    );
}
