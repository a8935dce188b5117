//! Iceberg tables, whose metadata these tests write by the specification.

use serde_json::{Value, json};

use super::delta::vector;
use super::formats::{avro, long, string};
use crate::support::files::{ints, notes, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};

const COLUMNS: &str = "id bigint, note varchar(5), shop varchar(5)";
const FROM: &str = "--from @ice/";
/// Where the table was before it was moved.
const HOME: &str = "s3a://elsewhere/ice";

on_every_warehouse! {
    snapshots_are_followed_and_deletes_applied(COLUMNS)
}

const ADDED: i64 = 1;
const DELETED: i64 = 2;
const ROWS: i64 = 0;
const POSITIONS: i64 = 1;
const EQUALITIES: i64 = 2;

/// A line of a manifest: its status, its content and its file's name.
type Entry<'a> = (i64, i64, &'a str);

#[derive(Default)]
pub struct Table {
    snapshots: Vec<Value>,
    manifests: Vec<Vec<u8>>,
    /// The current snapshot.
    head: Option<i64>,
}

fn fields(all: &[(&str, Value)]) -> Vec<Value> {
    all.iter()
        .map(|(name, ty)| json!({"name": name, "type": ty}))
        .collect()
}

fn record(name: &str, all: &[(&str, Value)]) -> Value {
    json!({"type": "record", "name": name, "fields": fields(all)})
}

fn container(schema: &[(&str, Value)], records: &[Vec<u8>]) -> Vec<u8> {
    avro(
        &fields(schema)
            .iter()
            .map(Value::to_string)
            .collect::<Vec<String>>()
            .join(","),
        records,
    )
}

fn manifest(entries: &[Entry]) -> Vec<u8> {
    let file = record(
        "file",
        &[
            ("content", json!("int")),
            ("file_path", json!("string")),
            ("file_format", json!("string")),
            (
                "partition",
                record("partition", &[("shop", json!("string"))]),
            ),
            ("referenced_data_file", json!(["null", "string"])),
            ("content_offset", json!("long")),
            ("content_size_in_bytes", json!("long")),
        ],
    );
    let encoded = entries.iter().map(|&(status, content, name)| {
        let target = name
            .strip_suffix(".puffin")
            .map(|target| [long(1), string(&format!("{HOME}/data/{target}"))].concat());
        let path = string(&format!("{HOME}/data/{name}"));
        [
            long(status),
            long(content),
            path,
            string("PARQUET"),
            string("s1"),
            target.unwrap_or(long(0)),
            long(1),
            long(vector(&[0]).len() as i64 - 1),
        ]
        .concat()
    });
    container(
        &[("status", json!("int")), ("data_file", file)],
        &encoded.collect::<Vec<Vec<u8>>>(),
    )
}

impl Table {
    /// Returns the key of the new metadata file. A compaction keeps no earlier manifest.
    pub fn commit(&mut self, site: &Site, operation: &str, entries: &[Entry]) -> String {
        let sequence = self.snapshots.len() as i64 + 1;
        // The IDs of snapshots are in no order.
        let id = 1_000 - sequence;
        site.put(&format!("ice/metadata/m{id}.avro"), manifest(entries));
        self.manifests.retain(|_| operation != "replace");
        self.manifests.push(
            [
                string(&format!("{HOME}/metadata/m{id}.avro")),
                long(0),
                long(sequence),
                long(id),
            ]
            .concat(),
        );
        let schema = [
            ("manifest_path", "string"),
            ("partition_spec_id", "int"),
            ("sequence_number", "long"),
            ("added_snapshot_id", "long"),
        ];
        site.put(
            &format!("ice/metadata/snap-{id}.avro"),
            container(&schema.map(|(name, ty)| (name, json!(ty))), &self.manifests),
        );
        self.snapshots.push(json!({
            "snapshot-id": id,
            "parent-snapshot-id": self.head.replace(id),
            "timestamp-ms": sequence,
            "manifest-list": format!("{HOME}/metadata/snap-{id}.avro"),
            "summary": {"operation": operation},
        }));
        let columns = [
            (1, "id", "long"),
            (2, "note", "string"),
            (3, "shop", "string"),
        ];
        let columns = columns.map(|(id, name, ty)| json!({"id": id, "name": name, "type": ty}));
        let metadata = json!({
            "format-version": 2,
            "table-uuid": "one",
            "location": HOME,
            "current-schema-id": 0,
            "schemas": [{"schema-id": 0, "fields": columns}],
            "partition-specs": [
                {"spec-id": 0, "fields": [{"transform": "identity", "source-id": 3}]},
            ],
            "current-snapshot-id": id,
            "snapshots": self.snapshots,
        });
        let key = format!("ice/metadata/{sequence:05}-a.metadata.json");
        site.put(&key, metadata.to_string());
        key
    }

    pub fn append(&mut self, site: &Site, name: &str, rows: &[(i64, &str)]) -> String {
        site.put(&format!("ice/data/{name}"), notes(rows));
        self.commit(site, "append", &[(ADDED, ROWS, name)])
    }
}

fn snapshots_are_followed_and_deletes_applied(site: &Site) {
    let mut table = Table::default();
    table.append(site, "a", &[(1, "a"), (2, "b")]);
    site.load(FROM)
        .commits([2, 0, 0])
        .finds("as-read", "warning");
    table.append(site, "b", &[(3, "c"), (4, "d"), (5, "e")]);
    site.put(
        "ice/data/ab",
        notes(&[(1, "a"), (2, "b"), (3, "c"), (4, "d"), (5, "e")]),
    );
    table.commit(
        site,
        "replace",
        &[
            (DELETED, ROWS, "a"),
            (DELETED, ROWS, "b"),
            (ADDED, ROWS, "ab"),
        ],
    );
    site.load(FROM).commits([3, 0, 0]);
    site.load(FROM).does_nothing();

    let paths = texts(["a", "ab"].map(|name| format!("{HOME}/data/{name}")));
    site.put(
        "ice/data/gone",
        parquet([("file_path", paths), ("pos", ints([2, 1]))]),
    );
    site.put("ice/data/ab.puffin", vector(&[4]));
    table.commit(
        site,
        "delete",
        &[(ADDED, POSITIONS, "gone"), (ADDED, POSITIONS, "ab.puffin")],
    );
    site.load(FROM).is_refused("not-an-append");
    site.load(&format!("{FROM} --mode replace"))
        .commits([3, 0, 0]);
    assert_eq!(site.table(), ["1|a|s1", "3|c|s1", "4|d|s1"]);
}

#[test]
fn a_part_that_was_loaded_and_then_rolled_back_refuses_an_append() {
    let site = Site::postgres(COLUMNS);
    let mut table = Table::default();
    table.append(&site, "a", &[(1, "a")]);
    site.load(FROM).commits([1, 0, 0]);
    let before = table.head;
    site.put("ice/data/b", notes(&[(2, "b")]));
    site.put("ice/data/c", notes(&[(3, "c")]));
    table.commit(&site, "append", &[(ADDED, ROWS, "b"), (ADDED, ROWS, "c")]);
    site.load(&format!("{FROM} --exclude c")).commits([1, 0, 0]);
    table.head = before;
    table.manifests.pop();
    table.append(&site, "again", &[(2, "b"), (3, "c")]);
    site.load(FROM)
        .is_refused("not-an-append")
        .says("rolled back");
}

#[test]
fn a_metadata_file_pins_the_version_and_settles_a_tie() {
    let site = Site::postgres(COLUMNS);
    let mut table = Table::default();
    let first = table.append(&site, "a", &[(1, "a")]);
    let second = table.append(&site, "b", &[(2, "b")]);
    site.put(&second.replace("-a.", "-failed."), "{}");
    site.load(FROM)
        .is_refused("unclear-files")
        .says("00002-failed");
    site.load(&format!("--from @{first}")).commits([1, 0, 0]);
    site.load(&format!("--from @{second}")).commits([1, 0, 0]);
    site.load(&format!("--from @{first}"))
        .is_refused("not-an-append");
}

#[test]
fn equality_deletes_are_refused_by_name() {
    let site = Site::postgres(COLUMNS);
    let mut table = Table::default();
    table.append(&site, "a", &[(1, "a")]);
    table.commit(&site, "overwrite", &[(ADDED, EQUALITIES, "gone")]);
    site.load(FROM)
        .is_refused("table-format")
        .says("equality deletes");
}
