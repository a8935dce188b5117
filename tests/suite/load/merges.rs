//! A merge changes only what its records give, and never puts an older row over a newer.

use crate::support::files::{ints, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};

const COLUMNS: &str =
    "id bigint, plan varchar(40) DEFAULT 'none', city varchar(40), version integer";

on_every_warehouse! {
    an_omitted_field_stays_and_a_null_clears(COLUMNS)
    the_schema_file_can_say_that_an_omitted_field_is_null(COLUMNS)
    the_changes_of_one_key_add_up_in_order(COLUMNS)
    a_placeholder_keeps_the_stored_value_and_is_never_stored(COLUMNS)
    a_backfill_does_not_roll_the_table_back(COLUMNS)
    an_append_counts_the_skipped_rows_that_differ(COLUMNS)
}

fn with_two_rows(site: &Site, settings: &str) {
    site.sql("INSERT INTO $t VALUES (1, 'free', 'Oslo', 5), (2, 'free', 'Lima', 5)");
    site.world.write(
        "schemas/t.yaml",
        site.spelled(&format!("table: $t\nmode: merge\nkey: [id]\n{settings}")),
    );
}

fn an_omitted_field_stays_and_a_null_clears(site: &Site) {
    with_two_rows(site, "");
    site.put(
        "a.json",
        r#"{"id":1,"plan":"paid"} {"id":2,"city":null} {"id":3,"city":"Riga"}"#,
    );
    site.load("--from @a.json")
        .commits([3, 0, 0])
        .finds("kept-values", "note");
    assert_eq!(
        site.table(),
        ["1|paid|Oslo|5", "2|free|NULL|5", "3|none|Riga|NULL"]
    );
}

fn the_schema_file_can_say_that_an_omitted_field_is_null(site: &Site) {
    with_two_rows(site, "missing: null");
    site.put(
        "a.json",
        r#"{"id":1,"plan":"paid"} {"id":2,"city":"Quito"}"#,
    );
    site.load("--from @a.json").commits([2, 0, 0]);
    assert_eq!(site.table(), ["1|paid|NULL|NULL", "2|NULL|Quito|NULL"]);
}

fn the_changes_of_one_key_add_up_in_order(site: &Site) {
    with_two_rows(site, "latest_by: version");
    site.put(
        "in/a.json",
        r#"{"id":1,"version":7,"city":"Rome"} {"id":2,"version":4,"city":"Old"}"#,
    );
    site.put(
        "in/b.json",
        r#"{"id":1,"version":6,"plan":"paid","city":"Bern"} {"id":2,"version":6,"plan":"paid"}"#,
    );
    site.load("--from @in").commits([2, 0, 2]);
    assert_eq!(site.table(), ["1|paid|Rome|7", "2|paid|Lima|6"]);
}

fn a_placeholder_keeps_the_stored_value_and_is_never_stored(site: &Site) {
    with_two_rows(site, "");
    let change = |id: i64| {
        parquet([
            ("id", ints([id])),
            ("plan", texts(["paid"])),
            ("city", texts(["__debezium_unavailable_value"])),
        ])
    };
    site.put("known", change(1));
    site.put("unknown", change(9));
    site.load("--from @known").commits([1, 0, 0]);
    site.load("--from @unknown").is_refused("partial-row");
    site.load("--from @unknown --mode append")
        .is_refused("bad-record");
    site.load("--from @unknown --bad-records null")
        .commits([1, 0, 0]);
    assert_eq!(
        site.table(),
        ["1|paid|Oslo|5", "2|free|Lima|5", "9|paid|NULL|NULL"]
    );
}

fn a_backfill_does_not_roll_the_table_back(site: &Site) {
    with_two_rows(site, "latest_by: version");
    site.put(
        "late.csv",
        "id,plan,city,version\n1,old,Old,4\n2,same,Same,5\n3,new,New,1\n",
    );
    site.load("--from @late.csv")
        .commits([2, 0, 1])
        .finds("skipped-older", "warning");
    assert_eq!(
        site.table(),
        ["1|free|Oslo|5", "2|same|Same|5", "3|new|New|1"]
    );
}

fn an_append_counts_the_skipped_rows_that_differ(site: &Site) {
    with_two_rows(site, "");
    site.put("a.csv", "id,plan,city\n1,free,Oslo\n2,free,\n3,new,New\n");
    let run = site.load("--from @a.csv --mode append");
    assert_eq!(
        run.commits([1, 0, 2])
            .finds("skipped-different", "warning")
            .json()["rows_differing"],
        1
    );
}
