//! The manual's recipes, run as they are printed.

use super::state_at;
use crate::support::files::gzip;
use crate::support::manual::{Page, blocks_in};
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    each_recipe_loads_its_files("id bigint, note varchar(50), at timestamp")
}

const TEN: &str = "2024-03-05 10:00:00";
const ELEVEN: &str = "2024-03-05 11:00:00";

fn expected(writer: &str) -> Vec<[&'static str; 3]> {
    match writer {
        "Spark" => vec![["1", "a \"quoted\" word", TEN], ["2", "-", ELEVEN]],
        "Firehose" | "pandas" => vec![["1", "a", TEN], ["2", "-", ELEVEN]],
        "Kafka Connect" => vec![["1", "a", TEN]],
        "DMS" => vec![["1", "paid", TEN]],
        "Debezium" => vec![["1", "new", TEN]],
        "UNLOAD" => vec![["1", "a | b", TEN]],
        "Athena" => vec![["1", "-", TEN]],
        "CloudTrail" => vec![["1", "PutObject", TEN]],
        "DynamoDB" => vec![["1", "a", TEN], ["2", "-", "-"]],
        "A spreadsheet's CSV" => vec![["1001", "Müller", TEN]],
        "A server's log" => vec![["1", "GET /a HTTP/1.1", TEN], ["2", "-", ELEVEN]],
        other => panic!("nothing is expected of the recipe for {other}"),
    }
}

fn each_recipe_loads_its_files(site: &Site) {
    let page = Page::read("docs/recipes.md");
    let recipes: Vec<&str> = page.text.split("\n## ").skip(1).collect();
    assert_eq!(recipes.len(), 12);
    for (nth, recipe) in recipes.into_iter().enumerate() {
        let writer = recipe.lines().next().unwrap();
        let settings = blocks_in("yaml", recipe)[0].body;
        state_at(site, settings);
        for file in blocks_in("text", recipe)[0].body.split("==> ").skip(1) {
            let (name, text) = file.split_once(" <==\n").unwrap();
            let text = text.replace('␁', "\u{1}");
            let bytes = match name {
                _ if name.ends_with(".gz") => gzip(text),
                _ if settings.contains("windows-1252") => {
                    encoding_rs::WINDOWS_1252.encode(&text).0.into()
                }
                _ => text.into(),
            };
            site.put(&format!("in{nth}/{name}"), bytes);
        }
        site.sql("DELETE FROM $t");
        site.load(&format!("--from @in{nth}/")).exits(0);
        let rows = site
            .sql("SELECT id, coalesce(note, '-'), coalesce(at::varchar, '-') FROM $t ORDER BY 1");
        let expected: Vec<String> = expected(writer).iter().map(|row| row.join("|")).collect();
        assert_eq!(rows, expected, "{writer}");
    }
}
