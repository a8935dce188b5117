//! Which objects a load takes, and what it makes of ones that it cannot read.

use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::file::properties::{WriterProperties, WriterVersion};

use super::NOTES;
use crate::support::World;
use crate::support::files::{ints, notes, parquet_with, texts};

#[test]
fn only_the_real_part_loads_whatever_it_is_called() {
    let world = World::new(NOTES);
    world.put("orders/20240701_0001_abc", notes(&[(1, "real")]));
    for decoy in [
        "orders/_SUCCESS",
        "orders/x_$folder$",
        "orders/.p.crc",
        "orders/_temporary/0/p.parquet",
        "orders_old/p.parquet",
        "orders.bak",
    ] {
        world.put(decoy, notes(&[(2, "decoy")]));
    }
    world.put("orders/empty.parquet", []);
    assert_eq!(
        world.load("--from @orders").commits([1, 0, 0]).json()["skipped"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert_eq!(world.table(), ["1|real"]);
}

#[test]
fn dates_partitions_and_exclusions_choose_among_the_files() {
    let world = World::new(NOTES);
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\ndated: '%Y/%m/%d/%H/'",
    );
    for (id, path) in (1..).zip([
        "2024/02/28/23/k=a/f",
        "2024/02/29/00/k=a/f",
        "2024/02/29/01/k=b/f",
        "2024/03/01/00/k=a/f",
        "2024/03/01/00/k=a/skip",
    ]) {
        world.write(&format!("in/{path}"), notes(&[(id, "x")]));
    }
    world
        .load("--date 2024-02-29..2024-03-01 --partition k=a --exclude sk*")
        .commits([2, 0, 0]);
    assert_eq!(world.table(), ["2|x", "4|x"]);
    world
        .load("--date 2024-03-01..2024-03-02")
        .is_refused("empty-source")
        .says("2024/03/02/");
    world
        .load("--partition k=a --partition k=z")
        .is_refused("empty-source");
    world.load("--date 2024-02-30").fails(2, "usage");
}

#[test]
fn a_damaged_file_is_named_changes_nothing_and_can_be_excluded() {
    let world = World::new(NOTES);
    let good = notes(&[(1, "a"), (2, "b")]);
    world.put("in/a", good.clone());
    let mut garbled = good.clone();
    garbled[4..60].fill(0xff);
    for damaged in [
        good[..good.len() / 2].to_vec(),
        garbled,
        b"PAR1\xff\xff\xff\x7fPAR1".to_vec(),
        b"x".to_vec(),
    ] {
        world.put("in/b", damaged);
        world
            .load("--from @in")
            .fails(4, "unreadable-file")
            .says("in/b cannot be read")
            .says("Parquet");
        assert_eq!(
            world
                .run("load t --from @in --yes")
                .exits(4)
                .stderr
                .lines()
                .count(),
            3
        );
    }
    assert!(world.table().is_empty());
    world.load("--from @in --exclude b").commits([2, 0, 0]);
}

#[test]
fn no_damage_to_a_file_makes_the_program_crash() {
    let mut world = World::new("");
    world.unset("PG");
    let good = notes(&[(1, "alpha"), (2, "NULL"), (3, "gamma")]);
    let mut refused = 0;
    for at in (4..good.len().min(420)).step_by(5) {
        let mut damaged = good.clone();
        damaged[at] ^= [0xff, 0x01, 0x40][at % 3];
        world.write("a", damaged);
        let run = world.run("profile a --json");
        assert!(matches!(run.code, Some(0 | 4)), "byte {at}: {run:?}");
        refused += usize::from(run.code == Some(4));
    }
    assert!(refused > 10);
}

#[test]
fn every_codec_and_a_column_larger_than_the_read_window_arrive_whole() {
    let world = World::new("CREATE TABLE t (id bigint, note text)");
    let codecs = [
        Compression::SNAPPY,
        Compression::GZIP(GzipLevel::default()),
        Compression::ZSTD(ZstdLevel::default()),
        Compression::LZ4_RAW,
        Compression::BROTLI(BrotliLevel::default()),
    ];
    for (id, codec) in (1..).zip(codecs) {
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .build();
        world.put(
            &format!("in/{id}"),
            parquet_with(
                properties,
                [
                    ("id", ints([-id])),
                    ("note", texts([(-id).to_string().repeat(50)])),
                ],
            ),
        );
    }
    let plain = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .build();
    world.put(
        "in/large",
        parquet_with(
            plain,
            [
                ("id", ints(1..=40_000)),
                (
                    "note",
                    texts((1..=40_000).map(|id| id.to_string().repeat(50))),
                ),
            ],
        ),
    );
    world.load("--from @in").commits([40_005, 0, 0]);
    assert_eq!(
        world.sql("SELECT count(DISTINCT id) FROM t WHERE note = repeat(id::text, 50)"),
        ["40005"]
    );
}

#[test]
fn a_link_to_a_file_that_is_listed_anyway_does_not_double_it() {
    let world = World::new(NOTES);
    world.write("in/day1/a", notes(&[(1, "a")]));
    world.write("in/_store/b", notes(&[(2, "b")]));
    std::os::unix::fs::symlink("day1", world.path("in/latest")).unwrap();
    std::os::unix::fs::symlink("_store/b", world.path("in/b")).unwrap();
    world.load("--from in").commits([2, 0, 0]);
}
