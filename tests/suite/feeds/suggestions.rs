//! A refusal offers its own tested fix, and applies none.

use serde_json::Value;

use super::{replace_with, state, table};
use crate::support::terminal::{DOWN, ENTER, Terminal};
use crate::support::{Run, World};

const COLUMNS: &str = "id int, city text, born date, price numeric(8,2)";
const ROWS: [&str; 2] = ["1|Köln|2024-03-25|1234.50", "2|a \"b\"|2024-03-05|0.25"];

fn suggestions(run: &Run) -> Vec<Value> {
    run.json()["suggestions"].as_array().unwrap().clone()
}

fn arguments(suggestions: &[Value]) -> String {
    let words = suggestions
        .iter()
        .flat_map(|suggestion| suggestion["arguments"].as_array().unwrap());
    words
        .map(|word| format!(" '{}'", word.as_str().unwrap().replace('\'', r"'\''")))
        .collect()
}

fn latin(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into()
}

/// The same rows, as people and programs save them.
fn variants() -> Vec<(&'static str, Vec<u8>)> {
    let clean = "id,city,born,price\n1,Köln,2024-03-25,1234.5\n2,\"a \"\"b\"\"\",2024-03-05,0.25\n";
    let body = clean.split_once('\n').unwrap().1;
    let json = |row: &str| {
        format!(
            "{}\n{}",
            row.replace(
                '@',
                r#""id":1,"city":"Köln","born":"2024-03-25","price":1234.5"#
            ),
            row.replace(
                '@',
                r#""id":2,"city":"a \"b\"","born":"2024-03-05","price":0.25"#
            )
        )
    };
    let texts = [
        ("a.csv", format!("sent,rows\n2024-03-26,2\n{clean}")),
        ("a.csv", format!("# made,by,hand\n{clean}# end\n")),
        ("a.csv", clean.replace(',', "~|~")),
        ("a", clean.replace(',', "\u{1}")),
        ("a.csv", body.into()),
        ("a.csv", clean.replace("\"\"b\"\"", "\\\"b\\\"")),
        (
            "a.csv",
            clean
                .replace("1234.5", "\"1,234.50\"")
                .replace("2024-03-25", "3/25/2024")
                .replace("2024-03-05", "3/5/2024"),
        ),
        ("a.csv", clean.replace("0.25", "0.250000001")),
        (
            "a.csv",
            clean
                .replace("2024-03-25", "45376")
                .replace("2024-03-05", "45356"),
        ),
        ("a.csv", clean.replace("id,city,born", "ID,City,B O R N")),
        ("a.csv", clean.replace('\n', ",x\n")),
        (
            "a.txt",
            "1\tKöln\t2024-03-25\t1234.5\n2\ta \"b\"\t2024-03-05\t0.25\n".into(),
        ),
        (
            "a.json",
            format!(
                "{{\"count\":2,\"data\":{{\"rows\":[{}]}}}}",
                json("{@}").replace('\n', ",")
            ),
        ),
        ("a.json", json("{\"kind\":\"x\",\"detail\":{@}}")),
        (
            "a.json",
            json("{@}")
                .replace("\"2024-03-25\"", "1711324800000")
                .replace("\"2024-03-05\"", "1709596800000"),
        ),
    ];
    let german = "Umsatz;2024;\r\nid;city;born;price\r\n1;Köln;25.03.2024;1.234,50\r\n2;\"a \
         \"\"b\"\"\";05.03.2024;0,25\r\n";
    let encoded = [
        ("a.csv", latin(german)),
        ("a.json", latin(&json("{@}"))),
        (
            "a.csv",
            clean.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
    ];
    texts
        .into_iter()
        .map(|(name, text)| (name, text.into_bytes()))
        .chain(encoded)
        .collect()
}

#[test]
fn each_variant_loads_the_same_rows_through_what_is_offered() {
    let world = table(COLUMNS, "");
    for (name, bytes) in variants() {
        let refusal = replace_with(&world, name, &bytes);
        let case = format!("{}: {refusal:?}", String::from_utf8_lossy(&bytes));
        let offered = suggestions(&refusal);
        assert!(
            refusal.code != Some(0) && world.table().is_empty(),
            "{case}"
        );
        assert!(offered.iter().all(|it| it["one_of"].is_null()), "{case}");
        let load = world.shell(&format!(
            "dunnage load t --mode replace --yes{}",
            arguments(&offered)
        ));
        assert_eq!(world.table(), ROWS, "{case}\n{load:?}");
    }
}

#[test]
fn where_two_fit_and_disagree_both_are_shown() {
    let world = table(COLUMNS, "");
    let refusal = replace_with(
        &world,
        "a.csv",
        "id,born,price\n1,01/01/2024,NA\n2,03/05/2024,1\n3,never,1\n",
    );
    let offered = suggestions(refusal.is_refused("bad-record"));
    let shown: Vec<String> = offered
        .iter()
        .map(|it| {
            format!(
                "{} {} {}",
                it["one_of"],
                it["message"].as_str().unwrap(),
                it["examples"][0]["after"]
            )
        })
        .collect();
    assert_eq!(
        shown,
        [
            "null `null_as: [NA]` reads the failing value of price \"NULL\"",
            r#"1 `parse: "%d/%m/%Y"` reads 2 of the 3 failing values of born "2024-05-03""#,
            r#"1 `parse: "%m/%d/%Y"` reads 2 of the 3 failing values of born "2024-03-05""#,
        ]
    );
    world
        .run("load t --yes")
        .exits(3)
        .says("Find out which is right")
        .says("Or for one run: --set")
        .says("- {name: born, parse: \"%d/%m/%Y\"}");

    // One day in another file settles it, and the YAML is all that the schema file needs.
    world.write("in/a.csv", "id,born\n2,03/05/2024\n");
    world.write("in/b.csv", "id,born\n3,03/25/2024\n");
    let offered = suggestions(&world.load(""));
    assert_eq!(offered.len(), 1);
    state(&world, offered[0]["yaml"].as_str().unwrap());
    world.load("").commits([2, 0, 0]);
    assert!(
        !world
            .sql("SELECT record FROM dunnage.runs")
            .concat()
            .contains("03/05")
    );
}

#[test]
fn nothing_is_offered_that_would_only_hide_the_fault() {
    let world = table(COLUMNS, "");
    for text in [
        &b"id,born\n1,never\n"[..],
        b"Op,id\nD,1\n",
        b"nr,ort,tag,preis\n1,Oslo,2024-01-01,1\n",
        b"id,city\n1,K\xc3\xb6ln\n2,K\xc3ln\n",
        b"id,city\n1,Oslo\n2,Washington, D.C.\n",
    ] {
        let refusal = replace_with(&world, "a.csv", text);
        assert!(suggestions(refusal.exits(3)).is_empty(), "{refusal:?}");
    }
    replace_with(&world, "a.csv", b"id,city\n1,K\xf6ln\n").says("windows-1252");
    world.write("in/b.csv", "id,city\n2,Köln\n");
    assert!(suggestions(&world.load("")).is_empty());
    assert_eq!(
        suggestions(&replace_with(&world, "a.csv", "id;price\n1;1,234\n")).len(),
        2
    );
    replace_with(&world, "a.csv", "id,city,price\n1,NA,NA\n")
        .says("and makes 1 other value NULL too");
}

#[test]
fn ddl_proposes_the_same_settings_and_applies_none() {
    let world = World::new("");
    world.write(
        "in/a.csv",
        "born;price;n;created_at\n25.03.2024;1,5;NA;1709632800\n05.03.2024;2;3;1709632801\n",
    );
    let ddl = world.run("ddl in --table t --json");
    let messages: Vec<Value> = suggestions(ddl.exits(0))
        .into_iter()
        .map(|it| it["message"].clone())
        .collect();
    assert_eq!(
        messages,
        [
            "`parse: \"%d.%m.%Y\"` would let born be date",
            "`decimal: \",\"` would let price be numeric",
            "`null_as: [NA]` would let n be bigint",
            "`parse: epoch_s` would let created_at be timestamptz",
        ]
    );
    ddl.says("name: born, type: varchar(20)").says("# `decimal");
    let stated = world.run(&format!(
        "ddl in --table t --yaml{}",
        arguments(&suggestions(&ddl)).replace('\'', "")
    ));
    world.write("schemas/t.yaml", &stated.exits(0).stdout);
    world.run("load t --create --yes").exits(0);
    assert_eq!(
        world.sql("SELECT min(born), sum(price), sum(n), min(created_at)::date FROM t"),
        ["2024-03-05|3.5|3|2024-03-05"]
    );
}

#[test]
fn the_console_shows_the_edit_saves_it_and_inspects_again() {
    let world = table(COLUMNS, "# Ask the shop first.\nkey: [id] # theirs");
    world.write("in/a.csv", "id;born;price\n1;03/05/2024;1,5\n");
    let mut console = Terminal::open(&world, "");
    console
        .see("1 file")
        .press(ENTER)
        .see("Find out which is right")
        .snapshot("load_suggestions", &world);
    console
        .press("s")
        .see("Which setting?")
        .press(DOWN)
        .press(ENTER)
        .see("Change schemas/t.yaml?")
        .snapshot("load_suggested_edit", &world);
    assert!(
        !std::fs::read_to_string(world.path("schemas/t.yaml"))
            .unwrap()
            .contains("parse")
    );
    console.press("y").see("Saved in schemas/t.yaml");
    crate::support::eventually("only the other suggestion is left", || {
        console.text().contains("`decimal") && !console.text().contains("`parse")
    });
    console
        .press("s")
        .see("+ decimal")
        .press("y")
        .see("Next: Stage");
    assert_eq!(
        std::fs::read_to_string(world.path("schemas/t.yaml")).unwrap(),
        "table: t\nsource: in\n# Ask the shop first.\nkey: [id] # theirs\ndecimal: \
         \",\"\ncolumns:\n  - {name: born, parse: \"%m/%d/%Y\"}\n"
    );
}
