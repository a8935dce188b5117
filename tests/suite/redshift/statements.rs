//! Every statement that dunnage sends to Redshift, as the stand-in received it.

use std::sync::Arc;

use arrow_array::StructArray;
use regex::Regex;

use crate::support::files::{ints, notes, parquet, texts};
use crate::support::site::Site;
use crate::support::terminal::{ENTER, Terminal};

struct Transcript<'a> {
    site: &'a Site,
    seen: Vec<String>,
}

impl Transcript<'_> {
    /// Compares the statements that no earlier snapshot has.
    fn snapshot(&mut self, name: &str) {
        let forbidden = Regex::new(r"(?i)^\s*(truncate|alter|savepoint)").unwrap();
        let mut text = String::new();
        for statement in self.site.cluster().take_statements() {
            let is_probe = statement.contains("dunnage_probe_");
            assert!(is_probe || !forbidden.is_match(&statement), "{statement}");
            let mut statement = statement.replace(&self.site.world.name, "world");
            for (pattern, mask) in [
                (r"\d{8}-\d{6}-[0-9a-f]+-[0-9a-f]{8}", "LOAD-ID"),
                (r"(dunnage_[a-z]+)_[0-9a-f]{8}", "${1}_TAG"),
                (r"(oid|table_id|conrelid|pid|<>) (= )?\d+", "$1 ${2}N"),
                (r"backend\(\d+\)", "backend(N)"),
                (r"(lock|pg_temp)_\d+", "${1}_N"),
                (r"(?s)'20[^']+', '\{.load_id.*", "'NOW', 'RECORD')"),
                (r"'[^']*/dunnage-test-\w+/", "'FOLDER/"),
                (r"(<|>=) '20(2[5-9]|[3-9]\d)[^']*'", "$1 'NOW'"),
                (
                    r"(?s)(\.accepted\s+\([^)]+\)\s+VALUES \([^,]+), \d+(.*)'oncall@[^']*'",
                    "$1, N$2'OPERATOR'",
                ),
                (
                    concat!(
                        r"(?s)(INSERT INTO \S+\.loads\s+\([^)]+\)\nSELECT [^,]+, [^,]+), ",
                        r"\d+(.*?)'oncall@[^']*'(.*?)'dunnage (?:load|replay|restore) .*'\nFROM",
                    ),
                    "$1, N$2'OPERATOR'$3'COMMAND', 'STATEMENTS'\nFROM",
                ),
                (r"\d+, '[0-9a-f]{32}'", "SIZE, 'ETAG'"),
                (r"refobjid = \d+", "refobjid = N"),
            ] {
                statement = Regex::new(pattern)
                    .unwrap()
                    .replace_all(&statement, mask)
                    .into_owned();
            }
            if !self.seen.contains(&statement) {
                text += &format!("{statement};\n\n");
                self.seen.push(statement);
            }
        }
        insta::with_settings!({
            snapshot_path => "../snapshots",
            prepend_module_to_snapshot => false,
            omit_expression => true
        }, {
            insta::assert_snapshot!(format!("redshift_sql_{name}"), text);
        });
    }
}

#[test]
fn each_has_a_snapshot() {
    let site = Site::stand_in(
        "id bigint PRIMARY KEY, note varchar(5), code char(3), ok boolean, doc super, d date",
    );
    site.world.sql(
        "INSERT INTO redshift.glue (schemaname, tablename, columnname, external_type, columnnum, \
         part_key) VALUES ('lake', 'clicks', 'a', 'int', 1, 0)",
    );
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\""),
    );
    site.put("in/d=2024-02-29/a", notes(&[(1, "too long")]));
    site.put(
        "keys/a",
        parquet([
            ("id", ints([2])),
            ("code", texts(["NULL"])),
            ("doc", texts(["[1]"])),
        ]),
    );
    site.put(
        "keys/b",
        parquet([
            ("id", ints([3])),
            ("code", texts(["a"])),
            (
                "doc",
                Arc::new(StructArray::try_from(vec![("a", ints([1]))]).unwrap()) as _,
            ),
        ]),
    );
    site.cluster().take_statements();
    let mut transcript = Transcript {
        site: &site,
        seen: Vec::new(),
    };
    let mut record = |name: &str, lines: &[&str]| {
        lines
            .iter()
            .for_each(|line| assert!(matches!(site.run(line).code, Some(0 | 1)), "{line}"));
        transcript.snapshot(name);
    };
    record(
        "catalog",
        &[
            "tables",
            "tables $t",
            "tables lake.clicks",
            "tables glue",
            "gaps $t --range 1..9",
            "gaps $t",
            "history",
        ],
    );
    record("append", &["load $t --yes"]);
    record(
        "merge",
        &["load $t --from @keys --mode merge --key id,code --yes"],
    );
    record(
        "replace_partition",
        &["load $t --mode replace-partition --measure warehouse --yes"],
    );
    site.put("more/a", notes(&[(1, "a"), (5, "b")]));
    site.world.write(
        "schemas/checked.yaml",
        "table: checked\nkey: [id]\nsequence: {id: id, time: at, by: [k]}\nsource: days\n\
         complete: {every: hour, by: [k], fresh_within: 1h}\ncolumns: [{name: id, type: bigint}, \
         {name: at, type: timestamp}, {name: k, type: char(1), accepted: [a]}]",
    );
    site.world.write("days/k=a/f", notes(&[(1, "a")]));
    site.sql(
        "CREATE TABLE checked (id bigint, at timestamp, k char(1)); INSERT INTO checked VALUES \
         (1, '2024-02-01', 'a')",
    );
    site.cluster().take_statements();
    record(
        "gaps",
        &[
            "gaps $t --accept 7..8 --reason why",
            "replay $t --from @more --yes",
        ],
    );
    record(
        "check",
        &[
            "check checked --since 2024-02-01 --until 2024-02-02",
            "check checked",
        ],
    );
    std::fs::remove_file(site.world.path("schemas/checked.yaml")).unwrap();
    record(
        "create",
        &[
            "load made --from @more --create --yes",
            "ddl --external lake --schema raw",
        ],
    );
    record("doctor", &["doctor", "history"]);
    let trimming = site.run("history --json").json()["loads"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()["load_id"]
        .clone();
    site.sql("ALTER TABLE $t ALTER COLUMN note TYPE varchar(9)");
    site.cluster().take_statements();
    record(
        "restore",
        &[&format!("restore {} --yes", trimming.as_str().unwrap())],
    );
    site.sql(
        "UPDATE $t SET note = left(note, 5); ALTER TABLE $t ALTER COLUMN note TYPE varchar(5)",
    );
    site.cluster().take_statements();
    site.without_scratch();
    record("replace", &["load $t --mode replace --allow shrink --yes"]);

    let mut console = Terminal::open(&site.world, "");
    console
        .see("1 table checked")
        .press("3")
        .see("rows (estimate)")
        .press(&format!("/{}.t\r", site.world.name))
        .press(ENTER)
        .see("2024-02-29")
        .press("l")
        .see("from the schema file")
        .press("jje");
    for next in ["Next: Stage", "Next: Trim", "Next: Verify", "Next: Publish"] {
        console.press(ENTER).see(next);
    }
    transcript.snapshot("console");
    // A query would take the place of the job that reads the names to complete.
    console.press("7").see("enter edit");
    console.press("eSELECT 1\x12").see("1 row in");
    transcript.snapshot("query");

    let writer = site.bystander();
    writer.sql("BEGIN");
    writer.sql(&site.spelled("DELETE FROM $t"));
    site.cluster().take_statements();
    let report = site
        .load("--from @keys --key id --lock-timeout 3s")
        .fails(4, "lock-timeout")
        .json();
    writer.sql("ROLLBACK");
    site.run(&format!("history {}", report["load_id"].as_str().unwrap()))
        .exits(0);
    let newest = site.run("history --json").json()["loads"][0]["load_id"].clone();
    site.run(&format!("history {}", newest.as_str().unwrap()))
        .exits(0);
    transcript.snapshot("waiting");
}
