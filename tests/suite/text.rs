//! JSON and CSV, as programs, spreadsheets and Windows write them.

use serde_json::{Value, json};

use crate::support::files::{gzip, notes};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{Run, World};

on_every_warehouse! {
    every_format_is_profiled_loaded_and_replayed("id bigint, note varchar(5), doc super, day date")
}

fn every_format_is_profiled_loaded_and_replayed(site: &Site) {
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    site.put(
        "in/day=2024-02-29/a.jsonl",
        "{\"id\":1,\"note\":\"too long\",\"doc\":[1.10]}\n{\"doc\":\"[2]\",\"id\":2}\n",
    );
    site.put(
        "in/firehose-1-2024",
        [gzip("{\"ID\":3}{\"ID\""), gzip(":4}")].concat(),
    );
    site.put(
        "in/c.json.zst",
        [zstd("[{\"id\":5},\n"), zstd(" {\"id\":6,\"note\":null}]")].concat(),
    );
    site.put("in/d.csv.gz", gzip("note,id\n\"a,\"\"b\",7\n\"\",8\n"));
    site.put("in/e.tsv", "id\tnote\n9\t\n");
    site.put("in/f", notes(&[(10, "p")]));
    let profile = site.run("profile @in --table $t --json").exits(1).json();
    let note = profile["columns"]
        .as_array()
        .unwrap()
        .iter()
        .find(|column| column["name"] == "note")
        .unwrap();
    assert_eq!(
        [
            &profile["rows"],
            &note["over_limit"],
            &note["max_bytes"],
            &note["nulls"]
        ],
        [10, 1, 8, 6]
    );

    site.load("--from @in --exclude firehose* --exclude *.tsv")
        .commits([7, 0, 0]);
    let gaps = site.run("gaps $t --from @in --json");
    assert_eq!(
        gaps.ranges(),
        ["3..4 replayable firehose-1-2024", "9..9 replayable e.tsv"]
    );
    site.run("replay $t --from @in --yes --json")
        .commits([3, 0, 0]);
    let rows = site.sql("SELECT id, note FROM $t WHERE note IS NOT NULL OR id = 9 ORDER BY id");
    assert_eq!(rows, ["1|too l", "7|a,\"b", "8|", "9|NULL", "10|p"]);
    assert_eq!(
        site.sql("SELECT doc, day FROM $t WHERE id < 3 ORDER BY id"),
        ["[1.10]|2024-02-29", "\"[2]\"|2024-02-29"]
    );
}

/// Replaces the rows of `t` with the file's, read with these settings.
fn load(world: &World, name: &str, contents: impl AsRef<[u8]>, settings: &str, flags: &str) -> Run {
    world.write(name, contents);
    world.write("schemas/t.yaml", format!("table: t\n{settings}"));
    world.sql("DELETE FROM t");
    world.load(&format!("--from {name} --reload {flags}"))
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let world = World::new("CREATE TABLE t (id bigint, name text, price numeric(5,2))");
    for (name, contents) in [
        ("clean.csv", "id,name,price\n1,Zoë,1.5\n2,b c,\n"),
        ("bom.csv", "\u{feff}id,name,price\r\n1,Zoë,1.5\r\n2,b c,"),
        ("mac.csv", "id,name,price\r1,Zoë,1.5\r2,b c,\r"),
        ("SEMI.CSV", "ID;Name;PRICE\n1;Zoë;1.5\n2;b c;\n"),
        ("sep.csv", "sep=;\nid;name;price\n1;Zoë;1.5\n2;b c;\n"),
        ("tabs.csv", "id\tname\tprice\n1\tZoë\t1.5\n2\tb c\t\n"),
        ("spaced.csv", "id, name, price\n1, \"Zoë\", 1.5\n2, b c, \n"),
        ("pipes.txt", "id|name|price\n1|Zoë|1.5\n2|b c|\n"),
        (
            "blank.csv",
            "\n\nid,name,price\n1,Zoë,1.5\n\n,,\n2,b c,\n,,\n  \n",
        ),
        (
            "title.csv",
            "Sales, March\nby shop\n\nid;name;price\n1;Zoë;1.5\n2;b c;\n",
        ),
        (
            "padded.csv",
            "Sales report,,,,\n,,,,\n id , name ,price,,\n 1,Zoë, 1.50 ,,\n2,b c,,,\n",
        ),
        (
            "quoted.csv",
            "\"id\",\"name\",\"price\"\n\"1\",\"Zoë\",\"1.5\"\n\"2\",\"b c\",\"\"\n",
        ),
        (
            "bom.json",
            "\u{feff}[\r\n {\r\n  \"Id\": 1, \"name\": \"Zo\\u00eb\", \"price\": 15e-1\r\n \
             },\r\n {\"Id\": \"2\", \"name\": \"b c\"}\r\n]\r\n",
        ),
        (
            "lines",
            "{\"id\":1.0,\"name\":\"Zoë\",\"price\":\"1.5\"}\r\n\r\n{\"id\":2,\"name\":\"b \
             c\",\"price\":null}",
        ),
    ] {
        load(&world, name, contents, "", "").commits([2, 0, 0]);
        assert_eq!(world.table(), ["1|Zoë|1.50", "2|b c|NULL"], "{name}");
    }
    world
        .run("load t --from padded.csv --reload --dry-run")
        .exits(0)
        .says("passed over 1 line above the header");
}

#[test]
fn what_is_unclear_is_refused_by_its_cause() {
    let world = World::new("CREATE TABLE t (id bigint, name text, day date)");
    let cut_short = gzip("id,name\n1,a\n2,b\n")[..25].to_vec();
    for (name, contents, exit, cause) in [
        (
            "a.csv",
            &b"id,name;day\n1,a;\n"[..],
            4,
            "could be separated by ',' or by ';'",
        ),
        (
            "a.csv",
            b"1,a\n2,b\n",
            4,
            "line 1 begins with `1`, which looks like a value",
        ),
        ("a.csv", b"\xff\xfe\0\0i\0\0\0", 4, "it is UTF-32"),
        (
            "a.csv",
            b"id,name\n1,\"open\n2,b\n",
            4,
            "the quote that opens on line 2 is never closed",
        ),
        (
            "a.csv",
            b"id,name\n1,Zo\xeb\n",
            3,
            "is not valid UTF-8 (line 2)",
        ),
        (
            "a.csv",
            b"id,name\n1,a\n2,b,c\n",
            3,
            "a.csv row 2: it has 3 fields where there should be 2 (line 3)",
        ),
        (
            "a.csv",
            b"id;day\n1;01/02/2024\n",
            3,
            "`01/02/2024` is not an ISO 8601 date",
        ),
        (
            "a.csv",
            b"id;name\n1,5;a\n",
            3,
            "`1,5` is not a number (line 2)",
        ),
        (
            "a.csv",
            b"id,ID\n1,2\n",
            3,
            "id and ID would each feed column id",
        ),
        ("a.json", b"{\"id\":1.9}", 3, "`1.9` is not a whole number"),
        (
            "a.json",
            b"{\"id\":1,\"id\":2}",
            3,
            "it has the name `id` twice",
        ),
        (
            "a.json",
            b"{\"id\":1,\"name\":\"a\\u0000b\"}",
            3,
            "holds a NUL character",
        ),
        (
            "a.json",
            b"{\"id\":1,\"name\":\"\\ud800\"}",
            3,
            "half of a surrogate pair",
        ),
        (
            "a.json",
            b"[{\"id\":1},\n{\"id\":2}",
            4,
            "the array that opens on line 1 is never closed",
        ),
        (
            "a.json",
            b"{\"id\":1,\"name\":\"a{\"id\":2}{\"id\":3}",
            4,
            "cannot be told apart",
        ),
        (
            "a.csv",
            b"id,name\n1,\"a\n2,\"b\"\n",
            4,
            "runs on to a stray quote on line 3",
        ),
        (
            "a.csv",
            b"name\nAcme\nGlobex\nFoo, Inc\n",
            3,
            "it has 2 fields where there should be 1 (line 4)",
        ),
        (
            "a.csv",
            b"name,\nalice,x\nbob,y\n",
            3,
            "column column_2 is not in",
        ),
        (
            "a.csv.gz",
            &cut_short,
            4,
            "its gzip is damaged or cut short",
        ),
        ("a", b"Obj\x01\x04", 4, "it is damaged, or not Avro"),
        ("a", b"ORC\x0a\x03\x00\x00", 4, "it is ORC"),
        ("a.xlsx", b"PK\x03\x04", 4, "its ZIP is damaged"),
        (
            "README",
            b"Nothing to see\n",
            4,
            "it is not Parquet or JSON",
        ),
    ] {
        load(&world, name, contents, "", "")
            .exits(exit)
            .says(name)
            .says(cause);
    }
}

#[test]
fn what_the_schema_file_states_is_never_guessed() {
    let world = World::new("CREATE TABLE t (id bigint, note text, at timestamptz)");
    let escaped = "id,note\n1,\"say \\\"hi\\\" C:\\dir\"\n2,\"two\nlines\"\n";
    load(&world, "a.csv", escaped, "", "")
        .is_refused("bad-record")
        .says("state `escape:")
        .says("(line 2)");
    load(&world, "a.csv", escaped, r"escape: '\'", "").commits([2, 0, 0]);
    assert_eq!(
        world.table(),
        [r#"1|say "hi" C:\dir|NULL"#, "2|two\nlines|NULL"]
    );
    load(
        &world,
        "a.csv",
        "id,note\n1,\"a \"\"b\"\"\"\n",
        r"escape: '\'",
        "",
    )
    .says("state `escape: ''`")
    .exits(3);
    load(&world, "a.tsv", "id\tnote\n1\t\"big\n2\t6\"\n", "", "")
        .commits([1, 0, 0])
        .finds("joined-lines", "warning");
    load(&world, "a.csv", "id,note\n1,a\n", "delimiter: ';'", "").is_refused("no-columns");
    load(&world, "a.csv", "Title\nid,note\n1,a\n", "header: true", "").exits(3);
    load(
        &world,
        "a.csv",
        "Made,today\nid,note\n1,a\n",
        "header: 2",
        "",
    )
    .commits([1, 0, 0]);
    load(&world, "a.csv", notes(&[(1, "a")]), "format: csv", "")
        .fails(4, "unreadable-file")
        .says("Parquet");
    load(&world, "a.csv", "", "quote: ab", "")
        .fails(2, "config")
        .says("`ab` is not one ASCII character");

    let settings = r#"
format: tsv
header: false
quote: ''
null_as: '\N'
timezone: Europe/Berlin
columns: [{name: note, type: text, nul: strip}, {name: id, type: bigint},
  {name: at, type: timestamptz}]"#;
    load(
        &world,
        "a.json",
        "\"a\0\t1\t2024-07-01 12:00\n\\N\t2\t2024-07-01T12:00Z\n",
        settings,
        "",
    )
    .commits([2, 0, 0]);
    assert_eq!(
        world.table(),
        [
            "1|\"a|2024-07-01 10:00:00+00",
            "2|NULL|2024-07-01 12:00:00+00"
        ]
    );
    load(&world, "a", "a\t1\t2024-10-27 02:30\n", settings, "")
        .exits(3)
        .says("happens twice, or never, in Europe/Berlin");
}

#[test]
fn json_values_keep_their_kind() {
    let world = World::new(
        "CREATE TABLE t (userid numeric, short varchar(3), list integer[], f double precision)",
    );
    let record = concat!(
        r#"{"UserId":12345678901234567890.123456789,"short":"abcd","list":[1,null],"#,
        r#""f":0.10000000000000001}"#,
    );
    load(&world, "a", record, "", "").commits([1, 0, 0]);
    assert_eq!(
        world.table(),
        ["12345678901234567890.123456789|abc|{1,NULL}|0.1"]
    );
    load(&world, "a", r#"{"short":1e2}"#, "", "").commits([1, 0, 0]);
    assert_eq!(world.sql("SELECT short FROM t"), ["1e2"]);
    for uncuttable in ["12345", "[1, 2]"] {
        load(&world, "a", format!("{{\"short\":{uncuttable}}}"), "", "").is_refused("overflow");
    }
}

const BROKEN: &str = "{\"id\":1,\"n\":1}\n{\"id\":2,\"n\":\n{\"id\":3,\"n\":\"x\"}\n\
    {\"id\":4,\"n\":\"cut\noops\n\
     {\"id\":5{\"id\":6}";

#[test]
fn a_broken_record_costs_only_itself() {
    let world = World::new("CREATE TABLE t (id bigint, n integer)");
    load(&world, "in/a.json", BROKEN, "", "--bad-records null")
        .is_refused("bad-record")
        .says("4 records cannot be taken apart");
    assert_eq!(
        world.run("profile in --json").exits(0).json()["malformed_records"],
        4
    );
    world.write("in/b.json", "all wrong");
    let report = world
        .load("--from in --bad-records reject")
        .commits([2, 6, 0])
        .json();
    assert_eq!(world.table(), ["1|1", "6|NULL"]);
    let rejects = std::fs::read_to_string(report["rejects_file"].as_str().unwrap()).unwrap();
    let rejects: Vec<Value> = rejects
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let found: Vec<Value> = rejects
        .iter()
        .map(|reject| json!([reject["line"], reject["original"]]))
        .collect();
    let expected = json!([
        [2, "{\"id\":2,\"n\":"],
        [3, {"id": "3", "n": "x"}],
        [4, "{\"id\":4,\"n\":\"cut"],
        [5, "oops"],
        [6, "{\"id\":5"],
        [1, "all wrong"]
    ]);
    assert_eq!(json!(found), expected);
}

#[test]
fn the_console_previews_text_excludes_what_cannot_be_read_and_shows_the_rejects() {
    let world = World::new("CREATE TABLE t (id bigint, n integer)");
    world.put("in/a.json.gz", gzip(BROKEN));
    world.put("in/b[1].avro", "Obj\x01");
    world.put("in/c.parquet", "cut short");
    world.write(
        "schemas/t.yaml",
        format!("table: t\nsource: s3://{}/in/", world.name),
    );
    let report = world
        .load("")
        .fails(4, "unreadable-file")
        .says("2 files cannot be read")
        .json();
    assert_eq!(report["unreadable"].as_array().unwrap().len(), 2);

    let mut console = Terminal::open(&world, "@in/a.json.gz");
    console
        .see("First rows")
        .snapshot("file_of_text", &world)
        .press("3")
        .see("▶ public")
        .press("l")
        .see("from the schema file");
    console
        .press("jjjjje")
        .see("set the row aside")
        .press(ENTER)
        .see("not Avro")
        .press("e")
        .see("from this load only")
        .press("\t\r")
        .see("Next: Stage");
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console
        .press("y")
        .see("Committed")
        .press("x")
        .see("5 rejects")
        .press("j")
        .see("n: x")
        .press(ESC)
        .see("Committed");
}

#[test]
fn one_huge_gzip_object_is_said_to_prevent_parallel_work() {
    let world = World::new("CREATE TABLE t (id bigint)");
    world.write(
        "big.csv.gz",
        gzip(format!(
            "id,pad\n{}",
            format!("1,{}\n", "x".repeat(1 << 20)).repeat(33)
        )),
    );
    let run = world.run("load t --from big.csv.gz --allow extra-column --dry-run --json");
    run.exits(0)
        .finds("one-large-object", "note")
        .says("only one core can work on it");
}

#[test]
fn text_is_searched_near_the_gap_in_time_and_remembered() {
    let world = World::new("CREATE TABLE t (id bigint, at timestamptz)");
    for day in 1..=9 {
        let record = |nth: u32| {
            format!(
                "{{\"id\":{},\"at\":\"2024-02-0{day}T12:0{nth}:00Z\"}}",
                day * 3 + nth
            )
        };
        world.write(
            &format!("in/2024/02/0{day}/12/stream"),
            gzip([0, 1, 2].map(record).concat()),
        );
    }
    world.write("dunnage.yaml", "environments: {e: {large_scan_mb: 0}}");
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\ndated: '%Y/%m/%d/%H/'\nsequence: {id: id, time: at}",
    );
    world.load("").commits([27, 0, 0]);
    world.sql("DELETE FROM t WHERE id = 16");
    // Each run reads the file that is known to hold the row, and one that it does not know.
    for (files_read, files_unread) in [(1, 8), (2, 7)] {
        let run = world.run("gaps t --json");
        assert_eq!(
            run.finds("not-searched", "warning").ranges(),
            ["16..16 replayable stream"]
        );
        assert_eq!(run.json()["files_read"], files_read);
        assert_eq!(run.json()["files_unread"], files_unread);
    }
    assert_eq!(
        world.run("gaps t --scan all --json").json()["files_read"],
        9
    );
}
