//! A partition is its value, however a folder spells it.

use crate::support::files::ids;
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    two_spellings_are_one_partition("id bigint, month integer")
    a_folder_in_local_time_replaces_its_own_hour("id bigint, hour timestamptz")
    a_replace_from_one_file_of_a_folder_is_partial("id bigint")
}

fn two_spellings_are_one_partition(site: &Site) {
    site.put("in/month=01/a", ids([1]));
    site.put("in/month=1/b", ids([2]));
    site.put("in/month=2/c", ids([3]));
    site.load("--from @in").commits([3, 0, 0]);
    site.load("--from @in/month=1 --mode replace-partition")
        .is_refused("partial-replace")
        .says("month=01/a");
    site.load("--from @in --partition month=1 --mode replace-partition")
        .commits([2, 0, 0]);
    site.load("--from @in").does_nothing();
    assert_eq!(site.table(), ["1|1", "2|1", "3|2"]);
}

fn a_folder_in_local_time_replaces_its_own_hour(site: &Site) {
    site.sql("INSERT INTO $t VALUES (1, '2024-01-15 09:00+00'), (2, '2024-01-15 10:00+00')");
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\ntimezone: Europe/Berlin"),
    );
    site.put("in/hour=2024-01-15 10%3A00%3A00/a", ids([11]));
    site.load("--from @in --mode replace-partition")
        .commits([1, 0, 0]);
    assert_eq!(
        site.table(),
        ["11|2024-01-15 09:00:00+00", "2|2024-01-15 10:00:00+00"]
    );
}

fn a_replace_from_one_file_of_a_folder_is_partial(site: &Site) {
    site.put("in/part-0.parquet", ids([1]));
    site.put("in/other.csv", "name,city\nAda,Oslo\n");
    site.load("--from @in/part-0.parquet --mode replace")
        .commits([1, 0, 0]);
    site.put("in/part-1.parquet", ids([2]));
    site.load("--from @in/part-0.parquet --mode replace")
        .is_refused("partial-replace")
        .says("part-1.parquet");
}
