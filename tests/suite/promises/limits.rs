//! Each limit in docs/limits.md. Input past it is refused, with the file and the limit named, and
//! where that is quick to show, input at the limit is read.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, ListArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::support::World;
use crate::support::files::{gzip, parquet, parquet_with, texts, zip};
use crate::support::manual::Page;

/// The page's rows, each with the test that holds it.
const STATED: [(&str, &str, fn()); 19] = [
    ("A row or a record", "64 MB", a_huge_row),
    ("Columns in a file", "4,096", too_many_columns),
    ("Members of one struct in Parquet", "4,096", a_wide_struct),
    (
        "Columns and all their members in Parquet",
        "65,536",
        too_many_fields,
    ),
    ("Nesting in Parquet", "64 levels", deep_parquet),
    ("Nesting in JSON or XML", "100 levels", deep_text),
    ("A Parquet page, decompressed", "512 MB", a_huge_page),
    (
        "Values in a Parquet page",
        "100 million",
        a_page_of_too_many_values,
    ),
    ("A Parquet footer", "256 MB", a_huge_footer),
    (
        "Compressed text, past its first 256 MB",
        "500 times its compressed size",
        text_that_expands_too_far,
    ),
    (
        "Compression inside compression",
        "4 layers",
        too_many_layers,
    ),
    ("Files in a ZIP archive", "10,000", a_crowded_archive),
    ("A block of Snappy", "64 MB", a_huge_block_of_snappy),
    ("The texts of an Excel workbook", "256 MB", a_huge_workbook),
    ("`delimiter` or `comment`", "15 bytes", a_long_mark),
    (
        "The value that orders a change",
        "About 150 bytes",
        a_long_order,
    ),
    ("Dimensions of an array type", "6", too_many_dimensions),
    ("A YAML file", "1 MB", huge_yaml),
    ("Open brackets in a YAML file", "500", deep_yaml),
];

#[test]
fn every_limit_in_the_manual_has_a_test() {
    let page = Page::read("docs/limits.md");
    let rows = page.text.lines().filter(|line| line.starts_with("| "));
    let rows: Vec<&str> = rows.skip(1).collect();
    let tested = STATED.map(|(what, limit, _)| format!("| {what} | {limit} |"));
    assert_eq!(rows, tested);
}

fn table() -> World {
    World::new("CREATE TABLE t (id bigint, a text)")
}

#[track_caller]
fn is_read(world: &World, name: &str, contents: impl AsRef<[u8]>) {
    world.write(name, contents);
    world.run(&format!("profile {name}")).exits(0);
}

#[track_caller]
fn is_refused(world: &World, name: &str, contents: impl AsRef<[u8]>, cause: &str) {
    world.write(name, contents);
    is_refused_as_it_lies(world, name, cause);
}

#[track_caller]
fn is_refused_as_it_lies(world: &World, name: &str, cause: &str) {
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

/// A Parquet file without rows. `children` has a count for each field, depth first and beginning
/// with the root. It is laid out here because no writer's stack would allow the deepest.
fn shaped(children: &[usize]) -> Vec<u8> {
    let mut footer = [&b"\x15\x02\x19\xfc"[..], &varint(children.len())].concat();
    for (nth, &count) in children.iter().enumerate() {
        let name = format!("c{nth}");
        footer.extend(match (nth, count) {
            (0, _) => &b"\x48"[..],
            (_, 0) => b"\x15\x02\x25\x02\x18",
            _ => b"\x35\x02\x18",
        });
        footer.push(name.len() as u8);
        footer.extend(name.bytes());
        if count > 0 {
            footer.push(0x15);
            footer.extend(varint(count << 1));
        }
        footer.push(0);
    }
    footer.extend(b"\x16\0\x19\x0c\0");
    let length = (footer.len() as u32).to_le_bytes();
    [b"PAR1", &footer[..], &length, b"PAR1"].concat()
}

/// A file with a struct of each of these sizes.
fn structs(sizes: &[usize]) -> Vec<u8> {
    let mut children = vec![sizes.len()];
    for &members in sizes {
        children.push(members);
        children.extend(vec![0; members]);
    }
    shaped(&children)
}

/// Frames of zstd may be joined, so a megabyte is compressed only once.
fn padded(before: &str, megabytes: usize, after: &str) -> Vec<u8> {
    let frame = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let padding = frame(&"x".repeat(1 << 20)).repeat(megabytes);
    [frame(before), padding, frame(after)].concat()
}

#[test]
fn a_huge_row() {
    let world = table();
    let cause = "limit of 64 MB";
    // A load would read this one many times over, in search of a setting to suggest.
    world.write("a.csv.zst", padded("id,a\n1,", 65, "\n"));
    let profile = world.run("profile a.csv.zst --json");
    profile.fails(4, "unreadable-file").says(cause);
    is_refused(&world, "a.json.zst", padded("{\"a\":\"", 65, "\"}"), cause);

    // This one is huge only once its dictionary is undone.
    let entries = Arc::new(StringArray::from(vec!["x".repeat(100_000)]));
    let items: ArrayRef = Arc::new(DictionaryArray::new(
        Int32Array::from(vec![0; 1_000]),
        entries,
    ));
    let item = Arc::new(Field::new("item", items.data_type().clone(), true));
    let list = ListArray::new(item, OffsetBuffer::from_lengths([0, 1_000]), items, None);
    is_refused(
        &world,
        "list.parquet",
        parquet([("a", Arc::new(list) as ArrayRef)]),
        "row 2 of row group 1 is over the limit of 64 MB",
    );

    world.write("schemas/t.yaml", "table: t\nrecords: r");
    let xml = padded("<?xml version=\"1.0\"?><all><r><a>", 65, "</a></r></all>");
    is_refused(&world, "a.xml.zst", xml, cause);
}

#[test]
fn too_many_columns() {
    let world = table();
    let files = |count: usize| {
        let names: Vec<String> = (0..count).map(|nth| format!("c{nth}")).collect();
        let csv = names.join(",") + "\n";
        let json = format!("{{\"{}\":1}}", names.join("\":1,\""));
        [
            ("wide.parquet", structs(&vec![0; count])),
            ("wide.csv", csv.into_bytes()),
            ("wide.json", json.into_bytes()),
        ]
    };
    for (name, contents) in files(4_096) {
        is_read(&world, name, contents);
    }
    for (name, contents) in files(4_097) {
        is_refused(&world, name, contents, "4,096");
    }
}

#[test]
fn a_wide_struct() {
    let world = table();
    is_read(&world, "a.parquet", structs(&[4_096]));
    is_refused(&world, "b.parquet", structs(&[4_097]), "limit of 4,096");
}

#[test]
fn too_many_fields() {
    let world = table();
    let mut sizes = [4_095; 16];
    is_read(&world, "a.parquet", structs(&sizes));
    sizes[0] += 1;
    is_refused(&world, "b.parquet", structs(&sizes), "65,536");
}

#[test]
fn deep_parquet() {
    let world = table();
    let nested = |levels: usize| shaped(&[vec![1; levels], vec![0]].concat());
    is_read(&world, "a.parquet", nested(64));
    for levels in [65, 500_000] {
        is_refused(&world, "b.parquet", nested(levels), "limit of 64 levels");
    }
}

#[test]
fn deep_text() {
    let world = World::new("CREATE TABLE t (a jsonb)");
    let json = |levels: usize| {
        let opening = "[".repeat(levels - 1);
        format!("{{\"a\":{opening}{}}}\n", "]".repeat(levels - 1))
    };
    for levels in [101, 100_000] {
        world.write("deep.json", json(levels));
        world
            .load("--from deep.json")
            .is_refused("bad-record")
            .says("deep.json")
            .says("limit of 100 levels");
    }
    world.write("deep.json", json(100));
    world.load("--from deep.json").commits([1, 0, 0]);

    let world = table();
    world.write("schemas/t.yaml", "table: t\nrecords: r");
    let xml = |levels: usize| {
        let opening = "<a>".repeat(levels - 1);
        format!("<r>{opening}1{}</r>", "</a>".repeat(levels - 1))
    };
    is_refused(&world, "deep.xml", xml(101), "100 levels");
    world.write("deep.xml", xml(100));
    world.load("--from deep.xml").commits([1, 0, 0]);
}

/// After the magic come the page's type, its size once decompressed (here in two bytes), its
/// stored size and its count of values.
fn one_page() -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_compression(Compression::SNAPPY);
    let file = parquet_with(properties.build(), [("a", texts(["x".repeat(100)]))]);
    assert_eq!((&file[4..7], file[9]), (&b"\x15\0\x15"[..], 0x15));
    assert_eq!(&file[11..14], b"\x2c\x15\x02");
    file
}

#[test]
fn a_huge_page() {
    let mut file = one_page();
    file.splice(7..9, varint(((512 << 20) + 1) << 1));
    is_refused(&table(), "page.parquet", file, "limit of 512 MB");
}

#[test]
fn a_page_of_too_many_values() {
    let mut file = one_page();
    file.splice(13..14, varint(100_000_001 << 1));
    is_refused(&table(), "page.parquet", file, "100,000,000 values");
}

#[test]
fn a_huge_footer() {
    let world = table();
    let length: u32 = (256 << 20) + 1;
    // The file is sparse, so it takes no room.
    let file = File::create(world.path("footer.parquet")).unwrap();
    file.write_all_at(b"PAR1", 0).unwrap();
    let trailer = [&length.to_le_bytes()[..], b"PAR1"].concat();
    file.write_all_at(&trailer, u64::from(length) + 4).unwrap();
    is_refused_as_it_lies(&world, "footer.parquet", "limit of 256 MB");
}

/// The inner layer gives nothing at all, and is still held to the limit.
#[test]
fn text_that_expands_too_far() {
    let skipped = [&b"\x50\x2a\x4d\x18\0\0\x10\0"[..], &[0; 1 << 20]].concat();
    let file = zstd::encode_all(&skipped[..], 1).unwrap().repeat(2_000);
    let cause = "past 256 MB, it decompresses to over the limit of 500 times";
    is_refused(&table(), "a.csv.zst", file, cause);
}

#[test]
fn too_many_layers() {
    let world = table();
    let wrapped = |layers| (0..layers).fold(b"id,a\n1,x\n".to_vec(), |inner, _| gzip(inner));
    is_read(&world, "a.csv.gz", wrapped(4));
    is_refused(&world, "b.csv.gz", wrapped(5), "limit of four times");
}

#[test]
fn a_crowded_archive() {
    let world = table();
    // All but one are empty, and so count without being read.
    let archive = |count: usize| {
        let names: Vec<String> = (1..count).map(|nth| format!("{nth}.csv")).collect();
        let mut members: Vec<(&str, &[u8])> = vec![("0.csv", b"id,a\n1,x\n")];
        members.extend(names.iter().map(|name| (name.as_str(), &b""[..])));
        zip(&members)
    };
    is_read(&world, "a.zip", archive(10_000));
    is_refused(&world, "b.zip", archive(10_001), "limit of 10,000 files");
}

#[test]
fn a_huge_block_of_snappy() {
    let length: u32 = (64 << 20) + 1;
    let file = [
        &b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..],
        &length.to_be_bytes(),
    ];
    is_refused(&table(), "a.csv.snappy", file.concat(), "over 64 MB");
}

#[test]
fn a_huge_workbook() {
    let texts = "xl/sharedStrings.xml";
    let mut file = zip(&[("xl/workbook.xml", b"<workbook/>"), (texts, b"<sst/>")]);
    // The directory's last entry says how large its member is once it is decompressed.
    let size = file.len() - 22 - texts.len() - 46 + 24;
    file[size..size + 4].copy_from_slice(&((256u32 << 20) + 1).to_le_bytes());
    is_refused(&table(), "a.xlsx", file, "limit of 256 MB");
}

#[test]
fn a_long_mark() {
    let world = table();
    world.write("a.csv", "id\n1\n");
    for key in ["delimiter", "comment"] {
        let load = |bytes: usize| {
            let mark = "=".repeat(bytes);
            world.write("schemas/t.yaml", format!("table: t\n{key}: '{mark}'"));
            world.run("load t --from a.csv --dry-run --json")
        };
        load(15).exits(0);
        load(16).fails(2, "config").says("limit of 15 bytes");
    }
}

#[test]
fn a_long_order() {
    let world = table();
    let settings = "table: t\nkey: [id]\nchanges: {op: op, delete: [D], order: [place]}";
    world.write("schemas/t.yaml", settings);
    let load = |order: String| {
        world.write("a.csv", format!("op,id,a,place\nU,1,x,{order}\n"));
        world.load("--from a.csv")
    };
    let refused = load("x".repeat(200));
    refused.is_refused("bad-record").says("too long");
    // Words of one letter take the most room.
    load("x-".repeat(75)).commits([1, 0, 0]);
}

#[test]
fn too_many_dimensions() {
    let world = World::new("");
    world.write("a.json", "{\"a\":null}");
    let create = |dimensions: usize| {
        let column = format!("{{name: a, type: 'integer{}'}}", "[]".repeat(dimensions));
        world.write("schemas/t.yaml", format!("table: t\ncolumns: [{column}]"));
        world.run("load t --from a.json --create --dry-run --json")
    };
    create(7).says("integer[][][][][][][]").exits(2);
    create(6).exits(0);
}

#[track_caller]
fn yaml_is_refused(world: &World, text: &str, cause: &str) {
    world.write("dunnage.yaml", text);
    world
        .run("tables --json")
        .fails(2, "config")
        .says("dunnage.yaml")
        .says(cause);
}

#[test]
fn huge_yaml() {
    let world = World::new("");
    let sized = |bytes: usize| format!("version: 1\n{}", "#".repeat(bytes - "version: 1\n".len()));
    world.write("dunnage.yaml", sized(1 << 20));
    world.run("tables").exits(0);
    yaml_is_refused(&world, &sized((1 << 20) + 1), "limit of 1 MB");
}

#[test]
fn deep_yaml() {
    let world = World::new("");
    let nested = |brackets: usize| format!("version: 1\nschemas: {}", "[".repeat(brackets));
    let cause = "line 2 is nested deeper than the limit of 500";
    yaml_is_refused(&world, &nested(501), cause);
    yaml_is_refused(&world, &nested(900_000), cause);
    world.write("dunnage.yaml", nested(500));
    assert!(!world.run("tables").stderr.contains(cause));
}

#[test]
fn yaml_that_multiplies_itself() {
    let laughs: String = (1..30)
        .map(|nth| format!("  - &a{nth} [*a{0}, *a{0}, *a{0}]\n", nth - 1))
        .collect();
    let text = format!("environments:\n  - &a0 [x]\n{laughs}");
    yaml_is_refused(&World::new(""), &text, "line 2");
}
