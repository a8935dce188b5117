use std::sync::Arc;

use ::parquet::file::properties::WriterProperties;
use arrow_array::{ArrayRef, Decimal128Array, StructArray};
use serde_json::{Value, json};

use super::without_warehouse;
use crate::support::World;
use crate::support::files::ints;
use crate::support::files::parquet;
use crate::support::files::parquet_with;
use crate::support::files::texts;
use crate::support::files::times;
use crate::support::terminal::Terminal;

fn found(world: &World, source: &str, conditions: &[&str]) -> Vec<Value> {
    let flags: String = conditions
        .iter()
        .map(|condition| format!(" --where \"{condition}\""))
        .collect();
    let report = world
        .shell(&format!("dunnage rows {source} --json{flags}"))
        .exits(0)
        .json();
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["values"]["id"].clone())
        .collect()
}

#[test]
fn conditions_compare_by_type_in_every_format() {
    let world = without_warehouse();
    let amounts = Decimal128Array::from(vec![Some(950), Some(10_000), None])
        .with_precision_and_scale(9, 2)
        .unwrap();
    let user = StructArray::try_from(vec![("age", ints([9, 10, 100]))]).unwrap();
    world.write(
        "a.parquet",
        parquet([
            ("id", ints([2, 10, 11])),
            ("amount", Arc::new(amounts) as ArrayRef),
            ("note", texts(["a and b", "süß", "NULL"])),
            ("at", times([0, 86_400, 90_000])),
            ("user", Arc::new(user)),
        ]),
    );
    world.write(
        "a.csv",
        "id,amount,note,at,user\n2,9.50,a and b,1970-01-01 00:00:00,\"{\"\"age\"\":9}\"\n\
        10,100.00,süß,1970-01-02 00:00:00,\"{\"\"age\"\":10}\"\n11,,,1970-01-02 \
             01:00:00,\"{\"\"age\"\":100}\"\n",
    );
    let records = [
        r#"{"id":2,"amount":9.5,"note":"a and b","at":"1970-01-01T00:00:00Z","user":{"age":9}}"#,
        r#"{"id":10,"amount":100,"note":"süß","at":"1970-01-02T02:00:00+02:00","user":{"age":10}}"#,
        r#"{"id":11,"note":null,"at":"1970-01-02T01:00:00Z","user":{"age":100}}"#,
    ];
    world.write("a.jsonl", records.join("\n"));
    let cases: [(&[&str], &[i64]); 15] = [
        (&["id != 10 and user.age > 9"], &[11]),
        (&["id>9"], &[10, 11]),
        (&["ID != 10"], &[2, 11]),
        (&["id <= 10.5", "id >= 3"], &[10]),
        (&["amount = 9.5"], &[2]),
        (&["amount != 9.5"], &[10]),
        (&["amount is null"], &[11]),
        (&["note is not null"], &[2, 10]),
        (&["note contains ' and '"], &[2]),
        (&["note !~ a"], &[10]),
        (&["length(note) = 3"], &[10]),
        (&["bytes(note) = 5"], &[10]),
        (&["at = 1970-01-02"], &[10]),
        (&["at > 1970-01-02T00:30"], &[11]),
        (&["user.age >= 10"], &[10, 11]),
    ];
    for file in ["a.parquet", "a.csv", "a.jsonl"] {
        for (conditions, ids) in cases {
            assert_eq!(
                found(&world, file, conditions),
                ids,
                "{file} {conditions:?}"
            );
        }
    }
    world
        .run("rows a.parquet --json --where id=seven")
        .fails(2, "usage");
    world
        .run("rows a.parquet --json --where user.agee=1")
        .fails(2, "no-such-column")
        .says("id, amount");
    world
        .run("rows a.csv --json --columns nope")
        .fails(2, "no-such-column");
    world
        .run("rows a.csv --where note=null")
        .exits(2)
        .says("note is null");
}

#[test]
fn equal_values_are_found_however_they_are_spelled_and_codes_only_as_they_are() {
    let world = without_warehouse();
    world.write(
        "a.csv",
        "id,amount,at\n1,5.00,2024-01-01 00:00\n2,n/a,never\n3,005,x\n",
    );
    world.write("a.jsonl", r#"{"id":1,"u":{"Id":1,"id":2}}"#);
    let times = arrow_array::Time32SecondArray::from(vec![34_200, 82_800]);
    world.write(
        "a.parquet",
        parquet([("id", ints([1, 2])), ("t", Arc::new(times) as ArrayRef)]),
    );
    for (file, condition, ids) in [
        ("a.csv", "amount = 5", &[1][..]),
        ("a.csv", "amount != 5", &[2, 3]),
        ("a.csv", "amount = 005", &[3]),
        ("a.csv", "amount = '5'", &[]),
        ("a.csv", "at = 2024-01-01", &[1]),
        ("a.jsonl", "u.id = 1", &[]),
        ("a.jsonl", "u.ID = 1", &[1]),
        ("a.parquet", "t = 09:30", &[1]),
        ("a.parquet", "t > 9:30:00", &[2]),
    ] {
        assert_eq!(found(&world, file, &[condition]), ids, "{condition}");
    }
    for condition in ["id>abc", "id=1,000"] {
        world
            .run(&format!("rows a.csv --json --where {condition}"))
            .fails(2, "usage");
    }
}

#[test]
fn numbers_that_a_float_could_not_tell_apart_are_distinct() {
    let world = without_warehouse();
    world.write(
        "a.csv",
        "n\n1234567890123456.01\n1234567890123456.02\n1234567890123456.020\n",
    );
    let report = world.run("profile a.csv --stats --json").exits(0).json();
    assert_eq!(report["columns"][0]["distinct"], 2);
}

#[test]
fn folders_and_footers_rule_rows_out() {
    let world = without_warehouse();
    for (day, first) in [("09", 0), ("10", 30_000)] {
        let groups = WriterProperties::builder()
            .set_max_row_group_row_count(Some(10_000))
            .build();
        let ids = first + 1..=first + 30_000;
        let file = parquet_with(
            groups,
            [
                ("id", ints(ids.clone())),
                ("note", texts(ids.map(|id| format!("n{id}")))),
            ],
        );
        world.put(&format!("in/year=2024/month=02/day={day}/a.parquet"), file);
    }
    let report = world.run("rows @in --where id=49001 --json").json();
    assert_eq!(
        report["rows"][0]["values"],
        json!({"id": 49001, "note": "n49001", "year": 2024, "month": 2, "day": 10})
    );
    assert_eq!(report["rows"][0]["row"], 19_001);
    assert!(
        report["rows"][0]["file"]
            .as_str()
            .unwrap()
            .ends_with("day=10/a.parquet")
    );
    assert_eq!(
        [&report["rows_read"], &report["rows_skipped"]],
        [10_000, 50_000]
    );

    world.put("in/year=2024/month=02/day=11/a.parquet", "damaged");
    for choice in ["--date 2024-02-10", "--partition day=10", "--where day=10"] {
        let report = world
            .run(&format!("rows @in {choice} --limit 2 --columns id --json"))
            .exits(0)
            .json();
        assert_eq!(report["rows"][1]["values"], json!({"id": 30_002}));
        assert_eq!(
            (
                report["rows"].as_array().unwrap().len(),
                &report["truncated"]
            ),
            (2, &json!(true))
        );
    }
    world
        .run("rows @in --partition day=9")
        .exits(0)
        .says("The first 100 rows");
    world
        .run("rows @in --where id=5 --json")
        .fails(4, "unreadable-file");
    world
        .run("rows @in --date 2024-03-01 --json")
        .fails(2, "not-found");
}

#[test]
fn csv_has_the_columns_of_all_files_and_json_every_digit() {
    let world = without_warehouse();
    world.write(
        "in/1.jsonl",
        "{\"id\":12345678901234567890123.10,\"tags\":[{\"k\":1},{\"k\":2}]}\n{broken\n",
    );
    world.write("in/2.csv", "id,note,code\n2,\"=1+1,\"\"x\"\"\",007\n");
    let csv = world.run("rows in --csv");
    csv.says("1 record could not be taken apart");
    assert_eq!(
        csv.stdout.lines().collect::<Vec<_>>(),
        [
            "id,tags,note,code",
            r#"12345678901234567890123.10,"[{""k"":1},{""k"":2}]",,"#,
            r#"2,,"'=1+1,""x""",007"#,
        ]
    );
    world
        .run("rows in --json")
        .says("\"id\": 12345678901234567890123.10")
        .says("\"code\": \"007\"");
    let listed = world
        .run("rows in --json --where tags[].k=2 --columns tags[].k,tags.0.k")
        .json();
    assert_eq!(
        listed["rows"][0]["values"],
        json!({"tags[].k": [1, 2], "tags.0.k": 1})
    );
}

#[test]
fn the_console_searches_rows_and_scrolls_through_a_file() {
    let world = without_warehouse();
    let notes = (1..=2_500).map(|id| {
        if id == 2_222 {
            "the longest of them all".into()
        } else {
            format!("n{id}")
        }
    });
    world.write(
        "in/a.parquet",
        parquet([("id", ints(1..=2_500)), ("note", texts(notes))]),
    );
    let mut terminal = Terminal::open(&world, "in");
    terminal
        .see("a.parquet")
        .press("w")
        .see("the first 1,000 rows")
        .press("w")
        .see("Show the rows where");
    terminal
        .press("id > 2000 and note contains 49\r")
        .see("15 rows in 1 file")
        .snapshot("rows_found", &world);
    terminal
        .press("\x1b")
        .see("size")
        .press("V")
        .see("distinct")
        .snapshot("values", &world);
    terminal
        .press("\r")
        .see("▶")
        .press("j\r")
        .see("Rows where id >= 200 and id < 400")
        .see("200 rows in 1 file");
    terminal
        .press("\x1b")
        .see("distinct")
        .press("\x1b")
        .see("size")
        .press("p")
        .see("all rows");
    terminal
        .press("\rG\r")
        .see("1 row in 1 file")
        .see("the longest of them all");
    terminal
        .press("\x1b")
        .see("all rows")
        .press("\x1b")
        .see("size")
        .press("\r")
        .see("First rows");
    terminal
        .press("G")
        .see("Rows 1,501–2,500")
        .see("n2500")
        .press("g")
        .see("First rows");
    terminal.press(&"\x04".repeat(140)).see("Rows 1,001–2,000");
}
