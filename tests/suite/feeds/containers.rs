//! Compressions, archives and encodings, each known by its bytes.

use std::io::Write;

use super::{replace_with, rows_of, state, table};
use crate::support::files::{gzip, zip};

const HALVES: [&str; 2] = ["id,city\n1,Kraków\n", "2,東京\n"];
const ROWS: [&str; 2] = ["1|Kraków", "2|東京"];

fn joined(compress: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    HALVES.map(|half| compress(half.as_bytes())).concat()
}

fn behind_length(length: usize, bytes: &[u8]) -> Vec<u8> {
    [&(length as u32).to_be_bytes(), bytes].concat()
}

fn snappy_chunk(plain: &[u8]) -> Vec<u8> {
    let raw = snap::raw::Encoder::new().compress_vec(plain).unwrap();
    behind_length(raw.len(), &raw)
}

fn hadoop(plain: &[u8]) -> Vec<u8> {
    behind_length(
        plain.len(),
        &plain.chunks(9).flat_map(snappy_chunk).collect::<Vec<u8>>(),
    )
}

fn java(plain: &[u8]) -> Vec<u8> {
    [
        b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01",
        &snappy_chunk(plain)[..],
    ]
    .concat()
}

fn framed(plain: &[u8]) -> Vec<u8> {
    let mut encoder = snap::write::FrameEncoder::new(Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.into_inner().unwrap()
}

fn bzip2(plain: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_container_gives_the_same_rows_and_none_that_is_cut_short_gives_any() {
    let world = table("id int, city text", "");
    let whole = HALVES.concat();
    let marked = format!("\u{feff}{whole}");
    let parts: [(&str, &[u8]); 4] = [
        ("out/", b""),
        ("out/a.csv", b"id,city\n1,Krak\xc3\xb3w"),
        ("__MACOSX/._a.csv", b"\0\x05"),
        (
            "out/b.csv",
            &utf16("\u{feff}id,city\r\n2,東京\r\n", u16::to_le_bytes),
        ),
    ];
    for (name, bytes) in [
        ("hadoop", joined(hadoop)),
        ("java.snappy", joined(java)),
        ("framed.csv.sz", joined(framed)),
        ("wrongly.csv.gz", joined(bzip2)),
        ("twice.gz", gzip(joined(|half| gzip(half)))),
        ("one.zip", zip(&[("report.csv.gz", &gzip(&whole))])),
        ("parts", zip(&parts)),
        ("little.csv.bz2", bzip2(&utf16(&marked, u16::to_le_bytes))),
        ("big.gz", gzip(utf16(&marked, u16::to_be_bytes))),
    ] {
        assert_eq!(rows_of(&world, name, &bytes), ROWS, "{name}");
        replace_with(&world, name, &bytes[..bytes.len() - 3]).fails(4, "unreadable-file");
    }
}

#[test]
fn an_archive_is_read_only_if_it_is_one_table() {
    let world = table("id int, city text", "");
    let csv = HALVES[0].as_bytes();
    let mut damaged = zip(&[("a.csv", csv)]);
    let directory = damaged.len() - 22 - 46 - "a.csv".len();
    damaged[directory + 16] ^= 1;
    for (bytes, cause) in [
        (
            zip(&[("a.csv", csv), ("README.txt", b"Ask first")]),
            "a.csv, README.txt",
        ),
        (
            zip(&[("a.csv", csv), ("b.csv", b"id,name\n2,Ann\n")]),
            "different headers",
        ),
        (zip(&[("[Content_Types].xml", b"<Types/>")]), "Excel"),
        (damaged, "checksum"),
    ] {
        replace_with(&world, "a.zip", bytes)
            .fails(4, "unreadable-file")
            .says(cause);
    }
}

#[test]
fn bytes_that_are_no_character_in_the_stated_encoding_are_a_bad_record() {
    let world = table("id int, city text", "encoding: Shift_JIS");
    assert_eq!(
        rows_of(&world, "a.csv", b"id,city\n2,\x93\x8c\x8b\x9e\n"),
        ["2|東京"]
    );
    assert_eq!(
        rows_of(&world, "marked.csv", "\u{feff}id,city\n2,東京\n"),
        ["2|東京"]
    );
    replace_with(&world, "a.csv", b"id,city\n1,a\n2,\x93\n")
        .is_refused("bad-record")
        .says("row 2");
    state(&world, "encoding: latin-1");
    assert_eq!(
        rows_of(&world, "a.json", b"{\"id\":1,\"city\":\"Krak\xf3w\"}"),
        ["1|Kraków"]
    );
    state(&world, "encoding: klingon");
    world
        .load("")
        .fails(2, "config")
        .says("`klingon` is not an encoding");
}
