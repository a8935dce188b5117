//! Input past a stated limit is refused, with the file and the limit named.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, ListArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::support::World;
use crate::support::files::{ints, parquet, parquet_with, texts};

fn is_refused(name: &str, contents: impl AsRef<[u8]>, cause: &str) {
    let world = World::new("CREATE TABLE t (id bigint, a text)");
    world.write(name, contents);
    world
        .load(&format!("--from {name}"))
        .fails(4, "unreadable-file")
        .says(name)
        .says(cause);
    assert_eq!(world.table(), [""; 0]);
}

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// A file without rows, whose one column is this many structs deep. No writer's stack would allow
/// it.
fn nested(depth: usize) -> Vec<u8> {
    let root: &[u8] = b"\x48\x01m\x15\x02\0";
    let group: &[u8] = b"\x35\x02\x18\x01a\x15\x02\0";
    let leaf: &[u8] = b"\x15\x02\x25\x02\x18\x01a\0";
    let footer = [
        b"\x15\x02\x19\xfc",
        &varint(depth + 2)[..],
        root,
        &group.repeat(depth),
        leaf,
        b"\x16\0\x19\x0c\0",
    ]
    .concat();
    [
        b"PAR1",
        &footer[..],
        &(footer.len() as u32).to_le_bytes(),
        b"PAR1",
    ]
    .concat()
}

#[test]
fn parquet_that_is_too_deep_or_too_wide() {
    let world = World::new("");
    world.write("deep", nested(63));
    world.run("schema deep").exits(0);
    is_refused("deeper.parquet", nested(64), "limit of 64 levels");
    is_refused("deepest.parquet", nested(500_000), "limit of 64 levels");
    let names: Vec<String> = (0..4_097).map(|nth| format!("c{nth}")).collect();
    is_refused(
        "wide.parquet",
        parquet(names.iter().map(|name| (name.as_str(), ints([1])))),
        "limit of 4,096 columns",
    );
}

#[test]
fn a_page_that_claims_to_be_huge() {
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_compression(Compression::SNAPPY);
    let mut file = parquet_with(properties.build(), [("a", texts(["x".repeat(100)]))]);
    // After the magic come the page's type and its size once decompressed, here in two bytes.
    assert_eq!((&file[4..7], file[9]), (&b"\x15\0\x15"[..], 0x15));
    file.splice(7..9, varint(2_000_000_000 << 1));
    is_refused("page.parquet", file, "limit of 512 MB");
}

#[test]
fn a_value_that_is_huge_only_once_its_dictionary_is_undone() {
    let entries = Arc::new(StringArray::from(vec!["x".repeat(100_000)]));
    let items: ArrayRef = Arc::new(DictionaryArray::new(
        Int32Array::from(vec![0; 1_000]),
        entries,
    ));
    let item = Arc::new(Field::new("item", items.data_type().clone(), true));
    let list = ListArray::new(item, OffsetBuffer::from_lengths([0, 1_000]), items, None);
    is_refused(
        "list.parquet",
        parquet([("a", Arc::new(list) as ArrayRef)]),
        "row 2 of row group 1 is over the limit of 64 MB",
    );
}

#[test]
fn text_that_is_too_long_too_deep_or_too_wide() {
    let mut bomb = zstd::Encoder::new(Vec::new(), 1).unwrap();
    bomb.write_all(b"id,a\n1,").unwrap();
    (0..100).for_each(|_| bomb.write_all(&[b'x'; 1 << 20]).unwrap());
    is_refused("long.csv.zst", bomb.finish().unwrap(), "limit of 64 MB");
    let names: Vec<String> = (0..5_000).map(|nth| format!("c{nth}")).collect();
    is_refused("wide.csv", names.join(",") + "\n", "4,096");
    let world = World::new("CREATE TABLE t (a jsonb)");
    world.write(
        "deep.json",
        format!("{{\"a\":{}{}}}\n", "[".repeat(100_000), "]".repeat(100_000)),
    );
    world
        .load("--from deep.json")
        .says("deep.json")
        .says("limit of 100 levels");
    assert_eq!(world.table(), [""; 0]);
}

#[test]
fn yaml_that_is_too_large_too_deep_or_multiplies_itself() {
    let laughs: String = (1..30)
        .map(|nth| format!("  - &a{nth} [*a{0}, *a{0}, *a{0}]\n", nth - 1))
        .collect();
    let world = World::new("");
    for (text, cause) in [
        ("# padding\n".repeat(110_000), "limit of 1 MB"),
        (
            format!("version: 1\nschemas: {}", "[".repeat(900_000)),
            "line 2 is nested deeper than the limit",
        ),
        (format!("environments:\n  - &a0 [x]\n{laughs}"), "line 2"),
    ] {
        world.write("dunnage.yaml", text);
        world
            .run("tables --json")
            .fails(2, "config")
            .says("dunnage.yaml")
            .says(cause);
    }
}
