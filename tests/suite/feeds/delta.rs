//! Delta tables, whose logs these tests write by the protocol.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::files::{ints, notes, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::Terminal;

const COLUMNS: &str = "id bigint, note varchar(5), day date";
const FROM: &str = "--from @delta/";

on_every_warehouse! {
    an_append_takes_the_commits_since_the_last_load(COLUMNS)
    changed_rows_refuse_an_append_and_a_replace_follows_them(COLUMNS)
}

struct Table<'a> {
    site: &'a Site,
    next: Cell<u32>,
}

fn metadata(id: &str, fields: Value, keys: &[&str], mapping: &str) -> Value {
    json!({"metaData": {
        "id": id,
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": keys,
        "configuration": {"delta.columnMapping.mode": mapping},
    }})
}

fn own_metadata(id: &str) -> Value {
    let fields = [("id", "long"), ("note", "string"), ("day", "date")];
    let fields = fields.map(|(name, ty)| json!({"name": name, "type": ty}));
    metadata(id, json!(fields), &["day"], "none")
}

/// The folder says nothing of the partition, as with column mapping.
fn file(name: &str, day: u32, changes_data: bool) -> Value {
    let values = json!({"day": format!("2024-01-0{day}")});
    json!({"path": format!("x%20y/{name}"), "partitionValues": values, "dataChange": changes_data})
}

/// A stored deletion vector, after the byte that gives its file's version.
pub fn vector(rows: &[u16]) -> Vec<u8> {
    let mut body = vec![0xd1, 0xd3, 0x39, 0x64];
    body.extend(1u64.to_le_bytes());
    [0u32, 12_346, 1]
        .iter()
        .for_each(|word| body.extend(word.to_le_bytes()));
    [0, rows.len() as u16 - 1, 16, 0]
        .iter()
        .chain(rows)
        .for_each(|half| body.extend(half.to_le_bytes()));
    let mut checksum = flate2::Crc::new();
    checksum.update(&body);
    [
        &[1],
        &(body.len() as u32).to_be_bytes()[..],
        &body,
        &checksum.sum().to_be_bytes(),
    ]
    .concat()
}

impl<'a> Table<'a> {
    fn new(site: &'a Site) -> Self {
        let table = Self {
            site,
            next: Cell::new(0),
        };
        table.commit(
            "CREATE",
            &[
                json!({"protocol": {"minReaderVersion": 1}}),
                own_metadata("one"),
            ],
        );
        table
    }

    fn log_file(version: u32) -> String {
        format!("delta/_delta_log/{version:020}.json")
    }

    fn commit(&self, operation: &str, actions: &[Value]) {
        let info =
            json!({"commitInfo": {"operation": operation, "timestamp": 1_700_000_000_000u64}});
        let lines: String = [&info]
            .into_iter()
            .chain(actions)
            .map(|action| format!("{action}\n"))
            .collect();
        self.site.put(
            &Self::log_file(self.next.replace(self.next.get() + 1)),
            lines,
        );
    }

    fn append(&self, name: &str, day: u32, rows: &[(i64, &str)]) {
        self.site.put(&format!("delta/x y/{name}"), notes(rows));
        self.commit("WRITE", &[json!({"add": file(name, day, true)})]);
    }

    fn compact(&self, old: &[&str], name: &str, rows: &[(i64, &str)]) {
        self.site.put(&format!("delta/x y/{name}"), notes(rows));
        let mut actions = vec![json!({"add": file(name, 1, false)})];
        actions.extend(old.iter().map(|old| json!({"remove": file(old, 1, false)})));
        self.commit("OPTIMIZE", &actions);
    }

    fn delete_rows(&self, name: &str, rows: &[u16]) {
        let stored = vector(rows);
        let mut added = file(name, 1, true);
        added["deletionVector"] = json!({
            "storageType": "p",
            "pathOrInlineDv": self.site.spelled("@delta/vector.bin"),
            "offset": 1,
            "sizeInBytes": stored.len() - 9,
            "cardinality": rows.len(),
        });
        self.site.put("delta/vector.bin", stored);
        self.commit(
            "DELETE",
            &[
                json!({"add": added}),
                json!({"remove": file(name, 1, true)}),
            ],
        );
    }
}

fn ids(site: &Site) -> String {
    site.sql("SELECT id FROM $t ORDER BY 1").join(" ")
}

fn an_append_takes_the_commits_since_the_last_load(site: &Site) {
    let table = Table::new(site);
    table.append("a", 1, &[(1, "a")]);
    table.append("b", 1, &[(2, "b")]);
    let first = site.load(FROM);
    assert_eq!(
        first.commits([2, 0, 0]).json()["source_tables"][0]["version"],
        2
    );
    site.run(&format!("history {}", first.load_id()))
        .says("at version 2");

    table.compact(&["a", "b"], "ab", &[(1, "a"), (2, "b")]);
    site.delete("delta/x y/a");
    site.load(FROM).does_nothing();

    table.append("c", 1, &[(3, "c")]);
    table.compact(&["ab", "c"], "abc", &[(1, "a"), (2, "b"), (3, "c")]);
    table.append("d", 2, &[(4, "d")]);
    site.load(FROM).commits([2, 0, 0]);
    site.load(FROM).does_nothing();
    assert_eq!(
        site.table(),
        [
            "1|a|2024-01-01",
            "2|b|2024-01-01",
            "3|c|2024-01-01",
            "4|d|2024-01-02"
        ]
    );
    site.run(&format!("diff $t {FROM} --key id")).exits(0);
}

fn changed_rows_refuse_an_append_and_a_replace_follows_them(site: &Site) {
    let table = Table::new(site);
    table.append("a", 1, &[(1, "a"), (2, "b"), (3, "c"), (4, "d")]);
    site.load(FROM).commits([4, 0, 0]);
    table.delete_rows("a", &[1]);
    for key in ["", "--key id"] {
        site.load(&format!("{FROM} {key}"))
            .is_refused("not-an-append")
            .says("2 DELETE")
            .says("--mode replace");
    }
    site.load(&format!("{FROM} --mode replace"))
        .commits([3, 0, 0]);
    table.append("e", 2, &[(5, "e")]);
    site.load(FROM).commits([1, 0, 0]);
    assert_eq!(ids(site), "1 3 4 5");

    site.sql("DELETE FROM $t WHERE id = 3");
    assert_eq!(
        site.run(&format!("gaps $t --id id {FROM} --json")).ranges(),
        ["2..2 absent", "3..3 replayable a"]
    );
    site.run(&format!("replay $t --id id {FROM} --yes --json"))
        .commits([1, 0, 2]);
    assert_eq!(ids(site), "1 3 4 5");
}

#[test]
fn a_history_that_cannot_be_followed_refuses_an_append() {
    let breakages: [fn(&Table); 3] = [
        |table| table.commit("REPLACE", &[own_metadata("another")]),
        |table| {
            table.append("b", 1, &[(2, "b")]);
            table.compact(&["a", "b"], "ab", &[(1, "a"), (2, "b")]);
            table.site.delete("delta/x y/b");
        },
        |table| {
            let protocol = json!({"protocol": {"minReaderVersion": 1}});
            let checkpoint = format!(
                "{protocol}\n{}\n{}",
                own_metadata("one"),
                json!({"add": file("a", 1, false)})
            );
            table.site.put(
                &Table::log_file(9).replace(".json", ".checkpoint.u.json"),
                checkpoint,
            );
        },
    ];
    for break_it in breakages {
        let site = Site::postgres(COLUMNS);
        let table = Table::new(&site);
        table.append("a", 1, &[(1, "a")]);
        site.load(FROM).commits([1, 0, 0]);
        break_it(&table);
        site.load(FROM).is_refused("not-an-append");
        site.load(&format!("{FROM} --mode replace")).exits(0);
        site.load(FROM).does_nothing();
    }
}

#[test]
fn loads_of_a_part_and_undone_loads_leave_the_rest_to_come() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    table.append("a", 1, &[(1, "a")]);
    table.append("b", 2, &[(2, "b")]);
    site.load(&format!("{FROM} --partition day=2024-01-01"))
        .commits([1, 0, 0]);
    table.append("c", 1, &[(3, "c")]);
    table.compact(&["a", "c"], "ac", &[(1, "a"), (3, "c")]);
    site.load("--from @delta/day=2024-01-01/")
        .commits([1, 0, 0]);
    site.load(FROM).commits([1, 0, 0]);

    table.append("d", 2, &[(4, "d")]);
    let mistake = site.load(&format!("{FROM} --keep-undo 1d")).load_id();
    table.append("e", 2, &[(5, "e")]);
    site.load(FROM).commits([1, 0, 0]);
    site.run(&format!("undo {mistake} --yes")).exits(0);
    site.load(FROM).commits([1, 0, 0]);
    site.load(FROM).does_nothing();
    assert_eq!(ids(&site), "1 2 3 4 5");
}

#[test]
fn a_replace_of_partitions_goes_by_the_log_and_not_by_folders() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    table.append("a", 1, &[(1, "a")]);
    table.append("b", 2, &[(2, "b")]);
    table.append("c", 2, &[(3, "c")]);
    site.load(FROM).commits([3, 0, 0]);
    let replace = format!("{FROM} --mode replace-partition --partition day=2024-01-02");
    site.load(&format!("{replace} --exclude c"))
        .is_refused("partial-replace");
    site.load(&replace).commits([2, 0, 0]);
    site.load(FROM).does_nothing();
    table.append("d", 2, &[(4, "d")]);
    site.load(&replace).commits([3, 0, 0]);
    site.load(FROM).does_nothing();
    assert_eq!(ids(&site), "1 2 3 4");
}

#[test]
fn a_load_of_one_partition_does_not_hide_that_another_was_emptied() {
    for flags in [
        "--partition day=2024-01-02",
        "--mode replace-partition --allow ledger-stale",
    ] {
        let site = Site::postgres(COLUMNS);
        let table = Table::new(&site);
        table.append("a", 1, &[(1, "a")]);
        table.append("b", 2, &[(2, "b")]);
        site.load(FROM).commits([2, 0, 0]);
        site.put("delta/x y/moved", notes(&[(1, "a")]));
        let moved = [
            json!({"remove": file("a", 1, true)}),
            json!({"add": file("moved", 2, true)}),
        ];
        table.commit("UPDATE", &moved);
        site.load(&format!("{FROM} --mode replace-partition"))
            .is_refused("ledger-stale")
            .says("has emptied day=2024-01-01");
        site.load(&format!("{FROM} {flags}")).exits(0);
        site.load(FROM).is_refused("not-an-append");
        site.load(&format!("{FROM} --mode replace"))
            .commits([2, 0, 0]);
        site.load(FROM).does_nothing();
        assert_eq!(ids(&site), "1 2");
    }
}

#[test]
fn a_part_that_was_loaded_after_a_compaction_is_not_doubled() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    table.append("a", 1, &[(1, "a")]);
    table.append("b", 2, &[(2, "b")]);
    site.load(&format!("{FROM} --partition day=2024-01-02"))
        .commits([1, 0, 0]);
    table.compact(&["a"], "a2", &[(1, "a")]);
    site.load(&format!("{FROM} --partition day=2024-01-01"))
        .commits([1, 0, 0]);
    site.load(FROM).is_refused("not-an-append");
    site.load(&format!("{FROM} --key id")).commits([0, 0, 1]);
    site.load(FROM).does_nothing();
}

#[test]
fn a_retry_reads_the_version_that_was_loaded() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    table.append("a", 1, &[(1, "a"), (2, "too long"), (3, "c")]);
    let load = site.load(&format!("{FROM} --overflow reject"));
    table.delete_rows("a", &[0]);
    site.sql("ALTER TABLE $t ALTER note TYPE text");
    site.run(&format!("retry {} --yes --json", load.load_id()))
        .commits([1, 0, 0]);
    assert_eq!(site.table()[1], "2|too long|2024-01-01");
}

#[test]
fn mapped_columns_have_todays_names() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    let field = |name: &str, ty: &str, stored: &str| {
        let notes = json!({"delta.columnMapping.physicalName": stored});
        json!({"name": name, "type": ty, "metadata": notes})
    };
    let fields = json!([
        field("id", "long", "c1"),
        field("note", "string", "c3"),
        field("day", "date", "c4")
    ]);
    site.put(
        "delta/a",
        parquet([
            ("note", texts(["dropped"])),
            ("c3", texts(["new"])),
            ("c1", ints([7])),
        ]),
    );
    table.commit(
        "WRITE",
        &[
            metadata("one", fields, &[], "name"),
            json!({"add": {"path": "a"}}),
        ],
    );
    site.load(FROM).commits([1, 0, 0]);
    assert_eq!(site.table(), ["7|new|NULL"]);
}

#[test]
fn damage_and_unknown_features_are_refused_by_name() {
    let site = Site::postgres(COLUMNS);
    let table = Table::new(&site);
    table.append("a", 1, &[(1, "a"), (2, "b")]);
    table.delete_rows("a", &[0]);
    let mut stored = vector(&[0]);
    stored[37] = 1;
    site.put("delta/vector.bin", stored);
    site.load(FROM)
        .is_refused("unclear-files")
        .says("vector.bin");
    site.put("delta/vector.bin", vector(&[0]));
    site.delete("delta/x y/a");
    site.load(FROM)
        .is_refused("unclear-files")
        .says("x y/a is gone");
    table.commit(
        "UPGRADE",
        &[json!({"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}})],
    );
    site.load(FROM)
        .is_refused("table-format")
        .says("catalogManaged");
    site.delete(&Table::log_file(1));
    site.load(FROM)
        .is_refused("unclear-files")
        .says("lacks some of its commits");
}

#[test]
fn the_lake_marks_a_table_and_lists_its_versions() {
    let site = Site::postgres(COLUMNS);
    Table::new(&site).append("a", 1, &[(1, "a")]);
    let listed = site.run("ls @delta/ --json").exits(0).json();
    assert_eq!(listed["tables"][0]["versions"][0]["operation"], "WRITE");
    assert_eq!(listed["partitions"][0]["values"]["day"], "2024-01-01");
    Terminal::open(&site.world, "@")
        .see("delta/ (a Delta table)")
        .press("\r")
        .see("a Delta table, version 1")
        .press("H")
        .see("2023-11-14 22:13  WRITE");
}
