//! The ordinary files of apache/parquet-testing, which are not part of this project. `scripts/test`
//! runs this when DUNNAGE_CORPUS names a folder of them with an INDEX.md of their row counts.

use std::path::PathBuf;

use regex::Regex;

use crate::support::{World, setting};

/// The microseconds that the files' authors give for `int96_from_spark.parquet`.
const INT96: [&str; 6] = [
    "1704141296123456",
    "1704070800000000",
    "253402225200000000",
    "1735599600000000",
    "NULL",
    "9089380393200000000",
];

#[test]
#[ignore = "needs DUNNAGE_CORPUS"]
fn every_file_loads_into_the_table_made_for_it() {
    let world = World::new("");
    let folder = PathBuf::from(setting("DUNNAGE_CORPUS"));
    let index = std::fs::read_to_string(folder.join("INDEX.md")).unwrap();
    let listed: Vec<(&str, u64)> = (Regex::new(r"(?m)^\| `(\S+\.parquet)` \| (\d+) \|")
        .unwrap()
        .captures_iter(&index))
    .map(|row| (row.get(1).unwrap().as_str(), row[2].parse().unwrap()))
    .collect();
    let files = folder.read_dir().unwrap().filter(|file| {
        file.as_ref()
            .unwrap()
            .path()
            .extension()
            .is_some_and(|ending| ending == "parquet")
    });
    assert_eq!(listed.len(), files.count());

    let mut compared = 0;
    for (name, rows) in listed {
        world.sql("DROP TABLE IF EXISTS t");
        world.write(name, std::fs::read(folder.join(name)).unwrap());
        world
            .load(&format!("--from {name} --create"))
            .commits([rows, 0, 0]);
        assert_eq!(
            world.sql("SELECT count(*) FROM t"),
            [rows.to_string()],
            "{name}"
        );
        if let Ok(expected) =
            csv::Reader::from_path(folder.join(name.replace(".parquet", "_expect.csv")))
        {
            // Those files do not tell NULL from empty text.
            let mut expected: Vec<String> = expected
                .into_records()
                .map(|row| row.unwrap().iter().collect::<Vec<&str>>().join("|"))
                .collect();
            let mut found: Vec<String> = world
                .table()
                .iter()
                .map(|row| row.replace("NULL", ""))
                .collect();
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{name}");
            compared += 1;
        }
        if name == "int96_from_spark.parquet" {
            let micros = "((a::date - date '1970-01-01')::numeric * 86400 + extract(epoch FROM \
                 a::time)::numeric) * 1000000";
            assert_eq!(world.sql(&format!("SELECT round({micros}) FROM t")), INT96);
        }
    }
    assert!(compared > 0, "no file has its expected values beside it");
}

/// Every line of expected.tsv. Equality deletes are not read, which that file allows.
#[test]
#[ignore = "needs DUNNAGE_CORPUS"]
fn other_formats_give_their_expected_answers() {
    let world = World::new("");
    let folder = PathBuf::from(setting("DUNNAGE_CORPUS"));
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let mut wrong = Vec::new();
    for line in expected.lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let [
            path,
            format,
            rows,
            option,
            text,
            total,
            longest,
            number,
            sum,
            ..,
        ] = cells[..]
        else {
            panic!("{line}");
        };
        let source = folder.join(path).display().to_string();
        if path == "iceberg/equality_deletes" {
            world
                .run(&format!("profile {source} --json"))
                .fails(3, "table-format");
            continue;
        }
        let flags = match format {
            "xml" => format!("--records {option}"),
            "xlsx" => format!("--sheet {option}"),
            _ => String::new(),
        };
        let profile = world.run(&format!("profile {source} {flags} --json"));
        world.sql("DROP TABLE IF EXISTS t");
        let load = world.load(&format!("--from {source} {flags} --create"));
        if (profile.code, load.code) != (Some(0), Some(0)) {
            wrong.push(format!("{path}: {}{}", profile.stderr, load.stderr));
            continue;
        }
        let column = |name: &str| {
            let named = format!(
                "SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = 't'::regclass AND \
                 lower(attname) = lower('{name}')"
            );
            world.sql(&named).pop().unwrap_or("NULL".into())
        };
        let lengths = format!("octet_length({}::text)", column(text));
        let found = world.sql(&format!(
            "SELECT count(*), sum({lengths}), max({lengths}), sum({}::numeric) FROM t",
            column(number)
        ));
        let found = format!(
            "{}|{}",
            profile.json()["rows"],
            found[0].replace("NULL", "")
        );
        if found != [rows, rows, total, longest, sum].join("|") {
            wrong.push(format!("{path}: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
