//! Folders in which a writer's log, manifest or side files decide which objects are data.

use serde_json::json;

use super::NOTES;
use crate::support::World;
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    a_spark_job_loads_from_s3_and_its_failed_attempts_do_not(
        "id bigint, note varchar(5), d integer"
    )
}

fn spark_batch(folder: &str, files: &[&str]) -> String {
    let entries = files
        .iter()
        .map(|file| json!({"path": format!("{folder}{file}"), "action": "add"}));
    entries.fold("v1".to_owned(), |log, entry| format!("{log}\n{entry}"))
}

fn manifest(parts: &[(&str, usize)]) -> String {
    let entry = |(name, size): &(&str, usize)| {
        json!({
            "url": format!("s3://elsewhere/out/{name}"), "meta": {"content_length": size}
        })
    };
    json!({"entries": parts.iter().map(entry).collect::<Vec<_>>()}).to_string()
}

fn a_spark_job_loads_from_s3_and_its_failed_attempts_do_not(site: &Site) {
    site.put(
        "in/d=1/part-00000-failed.c000.snappy.parquet",
        notes(&[(1, "lost")]),
    );
    site.put(
        "in/d=1/part-00000-a.c000.snappy.parquet",
        notes(&[(1, "a")]),
    );
    site.put(
        "in/d=2/part-00000-b.c000.snappy.parquet",
        notes(&[(2, "b")]),
    );
    site.put(
        "in/d=2/_temporary/0/part-00001.parquet",
        notes(&[(3, "early")]),
    );
    let folder = site.spelled("@in/").replace("s3:", "s3a:");
    site.put(
        "in/_spark_metadata/0",
        spark_batch(&folder, &["d=1/part-00000-a.c000.snappy.parquet"]),
    );
    site.put(
        "in/_spark_metadata/1",
        spark_batch(&folder, &["d=2/part-00000-b.c000.snappy.parquet"]),
    );

    site.load("--from @in/d=1/part-00000-failed.c000.snappy.parquet")
        .is_refused("unclear-files");
    site.load("--from @in/d=1")
        .commits([1, 0, 0])
        .says("not committed by Spark");
    site.load("--from @in --partition d=1").does_nothing();
    site.load("--from @in").commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|a|1", "2|b|2"]);
    assert_eq!(
        site.run("profile @in/d=1/ --json").exits(0).json()["rows"],
        1
    );
}

#[test]
fn a_table_whose_log_cannot_be_read_is_refused_by_every_reader_from_anywhere_inside_it() {
    let world = World::new(&format!("{NOTES} INSERT INTO t VALUES (1), (3)"));
    let iceberg = r#"{"format-version": 9, "location": "x"}"#;
    let delta = r#"{"protocol": {"minReaderVersion": 9}}
{"metaData": {"id": "a", "schemaString": "{}", "partitionColumns": []}}"#;
    for (table, log, contents) in [
        ("delta", "_delta_log/00000000000000000000.json", delta),
        ("iceberg", "metadata/00001-abc.metadata.json", iceberg),
        ("hudi", ".hoodie/hoodie.properties", "{}"),
    ] {
        world.put(&format!("lake/{table}/{log}"), contents);
        world.put(
            &format!("lake/{table}/d=1/a.parquet"),
            notes(&[(2, "gone")]),
        );
        for source in ["", "d=1/", "d=1/a.parquet", " --partition d=1"] {
            world
                .load(&format!("--key id --from @lake/{table}/{source}"))
                .is_refused("table-format");
        }
        for reader in [
            "profile",
            "schema",
            "ddl --table t",
            "gaps t --from",
            "replay t --yes --from",
        ] {
            world
                .run(&format!("{reader} @lake/{table}/d=1/ --json"))
                .fails(3, "table-format");
        }
    }
    assert_eq!(world.run("ls @lake/ --json").exits(0).json()["files"], 0);

    world.put("lake/plain.parquet", notes(&[(2, "real")]));
    world
        .load("--key id --from @lake/")
        .is_refused("table-format");
    world
        .load("--key id --from @lake/ --exclude {delta,iceberg,hudi}/*")
        .commits([1, 0, 0]);
}

#[test]
fn a_compacted_spark_log_counts_and_a_damaged_one_is_refused() {
    let world = World::new(NOTES);
    for (id, name) in [(1, "a"), (2, "b"), (3, "c")] {
        world.write(&format!("in/{name}"), notes(&[(id, name)]));
    }
    world.write(
        "in/_spark_metadata/9.compact",
        spark_batch("s3a://moved/out/", &["a"]),
    );
    world.write("in/_spark_metadata/10", "v1\n{\"path\":");
    world
        .load("--from in")
        .is_refused("unclear-files")
        .says("_spark_metadata/10");

    world.write(
        "in/_spark_metadata/10",
        spark_batch("s3a://moved/out/", &["c"]),
    );
    world.load("--from in").commits([2, 0, 0]);
    assert_eq!(world.table(), ["1|a", "3|c"]);
}

#[test]
fn only_what_databricks_has_committed_and_not_removed_is_data() {
    let world = World::new(NOTES);
    for (id, name) in [
        (1, "part-0-tid-11-a"),
        (2, "part-0-tid-22-b"),
        (3, "part-0-tid-33-c"),
    ] {
        world.write(&format!("in/{name}"), notes(&[(id, "x")]));
    }
    world.write(
        "in/_committed_11",
        json!({"added": ["part-0-tid-11-a"], "removed": []}).to_string(),
    );
    let overwrite = json!({"added": ["part-0-tid-22-b"], "removed": ["part-0-tid-11-a"]});
    world.write("in/_committed_22", overwrite.to_string());
    world.write("in/_started_33", "");
    world.load("--from in").commits([1, 0, 0]);
    assert_eq!(world.table(), ["2|x"]);
}

#[test]
fn an_unload_is_what_its_manifest_lists() {
    let world = World::new(NOTES);
    let part = notes(&[(1, "new")]);
    world.write("in/0000_part_00.parquet", &part);
    world.write("in/0001_part_00.parquet", notes(&[(2, "stale")]));
    world.write(
        "in/manifest",
        manifest(&[
            ("0000_part_00.parquet", part.len()),
            ("0002_part_00.parquet", 9),
        ]),
    );
    world
        .load("--from in")
        .is_refused("incomplete-source")
        .says("0002_part_00");

    world.write(
        "in/manifest",
        manifest(&[("0000_part_00.parquet", part.len())]),
    );
    world.write("in/extra.parquet", notes(&[(3, "extra")]));
    world
        .load("--from in")
        .is_refused("unclear-files")
        .says("extra.parquet");
    world.load("--from in --exclude extra*").commits([1, 0, 0]);
    world
        .load("--from in --exclude manifest")
        .commits([1, 0, 0]);
    assert_eq!(world.table(), ["1|new", "3|extra"]);
}

#[test]
fn side_files_and_what_the_schema_file_excludes_are_no_rows() {
    let world = World::new(NOTES);
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\nexclude: ['*.md', 'archive/**']",
    );
    world.write("in/orders+0+0000000000.json", r#"{"id":1,"note":"a"}"#);
    world.write("in/orders+0+0000000000.keys.json", r#"{"id":1}"#);
    world.write(
        "in/orders+0+0000000000.headers.json",
        r#"[{"key":"trace"}]"#,
    );
    world.write("in/result.csv.metadata", b"\n\x03q_1");
    world.write("in/README.md", "Ask first");
    world.write("in/archive/2023/a.csv", "id\n9\n");
    world.write("in/api.keys.json", r#"{"id":2,"note":"b"}"#);
    world.load("--mode replace").commits([2, 0, 0]);
    assert_eq!(world.table(), ["1|a", "2|b"]);
}

#[test]
fn a_replace_waits_for_a_job_that_is_still_writing() {
    let world = World::new(NOTES);
    world.write("in/part-0.parquet", notes(&[(1, "a")]));
    world.write("in/_temporary/0/part-1.parquet", notes(&[(2, "b")]));
    world
        .load("--from in --mode replace")
        .is_refused("partial-replace")
        .says("has not finished");
    world.write("in/_SUCCESS", "");
    world.load("--from in --mode replace").commits([1, 0, 0]);
}
