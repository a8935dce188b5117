//! Files with seeded damage, through the binary, since a crash can be one that no test inside it
//! would survive.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Decimal128Array, ListArray, StructArray};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::World;
use crate::support::dice::is_thorough;
use crate::support::files::{floats, gzip, ints, parquet_with, texts, times};

fn sound_files() -> Vec<(&'static str, Vec<u8>)> {
    let notes = || {
        texts((0..40).map(|row| {
            if row % 7 == 0 {
                "NULL".into()
            } else {
                "é1".repeat(row % 5)
            }
        }))
    };
    let lists = (0..40).map(|row| (row % 3 > 0).then(|| (0..row % 4).map(Some)));
    let columns: [(&str, ArrayRef); 7] = [
        ("id", ints(0..40)),
        ("note", notes()),
        ("at", times(0..40)),
        ("x", floats((0..40).map(f64::from))),
        (
            "amount",
            Arc::new(
                Decimal128Array::from_iter_values(0..40)
                    .with_precision_and_scale(20, 2)
                    .unwrap(),
            ),
        ),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        ),
        (
            "doc",
            Arc::new(StructArray::try_from(vec![("a", notes())]).unwrap()),
        ),
    ];
    let plain = || WriterProperties::builder().set_dictionary_enabled(false);
    let layouts = [
        WriterProperties::builder(),
        plain(),
        plain().set_writer_version(WriterVersion::PARQUET_2_0),
        WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(25)),
    ];
    let csv =
        "id,note,at\n1,\"a \"\"b\"\",\nc\",2024-02-29 06:00:00\n2,é,2024-02-29T06:00:00+01:00\n"
            .repeat(2);
    let json =
        "{\"id\":1,\"note\":\"\\u00e9\",\"list\":[1,{\"a\":null}],\"amount\":1.5e1}\n".repeat(4);
    let text = [
        ("csv", csv.clone().into()),
        ("csv.gz", gzip(csv)),
        ("json", json.into()),
    ];
    layouts
        .into_iter()
        .map(|layout| ("parquet", parquet_with(layout.build(), columns.clone())))
        .chain(text)
        .collect()
}

fn damaged(mut bytes: Vec<u8>, random: &mut TestRng) -> Vec<u8> {
    let mut below = |end: usize| random.next_u32() as usize % end;
    for _ in 0..=below(3) {
        let at = below(bytes.len());
        match below(8) {
            0 => _ = bytes.remove(at),
            1 => _ = bytes.splice(at..=at, [0xfe, 0xff, 0xff, 0xff, 0x07]),
            2 => bytes[at] = [0, 0x7f, 0x80, 0xff, b'"', b'\\'][below(6)],
            3 => bytes[at] = below(256) as u8,
            _ => bytes[at] ^= 1 << below(8),
        }
    }
    bytes
}

#[test]
fn a_damaged_file_is_read_or_named_and_never_a_crash() {
    let world = World::new(
        "CREATE TABLE t (id bigint, note varchar(5), at timestamptz, x float8, amount \
         numeric(20,2), list jsonb, doc jsonb)",
    );
    let files = sound_files();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[8; 32]);
    let mut named = 0;
    for round in 0..if is_thorough() { 300 } else { 3 } {
        for (nth, (ending, bytes)) in files.iter().cycle().take(100).enumerate() {
            world.write(
                &format!("{round}/{nth}.{ending}"),
                damaged(bytes.clone(), &mut random),
            );
        }
        // Inspect goes on past a file that it cannot read, so one run tries them all.
        let report = world
            .run(&format!("load t --from {round} --dry-run --json"))
            .fails(4, "unreadable-file")
            .json();
        let unreadable = report["unreadable"].as_array().unwrap();
        named += unreadable.len();
        for file in unreadable
            .iter()
            .map(|file| file.as_str().unwrap())
            .enumerate()
        {
            if file.0 % 5 == 0 {
                let run = world.run(&format!("profile {} --json", file.1));
                assert!(
                    run.code == Some(0) || run.json()["error"]["code"] == "unreadable-file",
                    "{run:?}"
                );
            }
            std::fs::remove_file(file.1).unwrap();
        }
        for command in ["profile", "schema", "ddl --table t"] {
            let run = world.run(&format!("{command} {round} --json"));
            // A flipped bit can give a name another case, which makes two columns of one.
            let is_explained = ["unreadable-file", "ambiguous-column"]
                .iter()
                .any(|code| run.json()["error"]["code"] == *code);
            assert!(run.code == Some(0) || is_explained, "{command}: {run:?}");
        }
        std::fs::remove_dir_all(world.path(&round.to_string())).unwrap();
    }
    assert!(named > 30, "only {named} were damaged enough to notice");
}
