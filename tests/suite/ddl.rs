//! `ddl`, with no warehouse at all.

use std::sync::Arc;

use arrow_array::{Int32Array, NullArray, StructArray, UInt32Array, UInt64Array};

use crate::support::World;
use crate::support::files::{ints, parquet, texts};
use crate::support::site::Site;

fn feed() -> [(&'static str, Vec<u8>); 2] {
    let first = parquet([
        ("UserId", Arc::new(Int32Array::from(vec![1])) as _),
        ("note", texts(["é".repeat(131)])),
        ("x", Arc::new(NullArray::new(1)) as _),
        (
            "small",
            Arc::new(UInt32Array::from(vec![3_000_000_000])) as _,
        ),
        ("large", Arc::new(UInt64Array::from(vec![u64::MAX])) as _),
        (
            "order",
            Arc::new(StructArray::try_from(vec![("a", ints([1]))]).unwrap()) as _,
        ),
    ]);
    [
        ("feed/day=2024-02-29/zip=0870/a", first),
        (
            "feed/day=2024-03-01/zip=1360/b",
            parquet([
                ("userid", ints([2])),
                ("x", ints([5])),
                ("huge", texts(["x".repeat(70_000)])),
            ]),
        ),
    ]
}

#[test]
fn it_is_sized_from_all_the_data_and_needs_no_connection() {
    let mut world = World::new("");
    world.unset("PG");
    feed()
        .into_iter()
        .for_each(|(path, file)| world.write(path, file));
    let run = world.run("ddl feed --dialect redshift");
    run.exits(0)
        .says("column huge has a value of 70,000 bytes, which has to be trimmed");
    let expected = r#"CREATE TABLE "public"."feed" (
  "userid" bigint,
  "note" varchar(524),
  "x" bigint,
  "small" bigint,
  "large" numeric(20,0),
  "order" super,
  "huge" varchar(65535),
  "day" date,
  "zip" varchar(16)
);
"#;
    assert_eq!(run.stdout, expected);
    world
        .run("ddl feed --json")
        .fails(2, "no-warehouse")
        .says("--dialect");

    let long = "n".repeat(63);
    world.write(
        "clash",
        parquet([
            (format!("{long}a").as_str(), ints([1])),
            (format!("{long}b").as_str(), ints([1])),
        ]),
    );
    world
        .run("ddl clash --dialect postgres --json")
        .fails(3, "ambiguous-column");
    world.run("ddl clash --dialect redshift").exits(0);
}

#[test]
fn the_table_that_it_describes_takes_the_load() {
    for site in [Site::postgres("id int"), Site::stand_in("id int")] {
        feed()
            .into_iter()
            .for_each(|(key, file)| site.put(key, file));
        site.sql(&format!(
            "DROP TABLE $t; {}",
            site.run("ddl @feed --table $t").exits(0).stdout
        ));
        site.load("--from @feed").commits([2, 0, 0]);
    }
}
