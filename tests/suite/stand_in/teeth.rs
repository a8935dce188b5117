//! The stand-in bites: what would pass on PostgreSQL and do harm on Redshift does harm here.

use std::sync::Arc;

use arrow_array::TimestampNanosecondArray;

use crate::support::files::{notes, parquet, texts};
use crate::support::site::Site;

#[test]
fn truncate_then_a_failing_copy_empties_the_table() {
    let site = Site::stand_in("id bigint, note varchar(5)");
    site.put("a", notes(&[(2, "日本語")]));
    site.sql("INSERT INTO $t VALUES (1, 'old'); BEGIN; TRUNCATE $t");
    let error = site.error("COPY $t FROM '@a' IAM_ROLE default FORMAT AS PARQUET");
    assert!(
        error.contains("Spectrum Scan Error") && error.contains("Table: 5, Data: 9"),
        "{error}"
    );
    site.sql("ROLLBACK");
    assert!(site.table().is_empty());
}

#[test]
fn a_trim_by_characters_overflows() {
    let site = Site::stand_in("note varchar(5)");
    assert_eq!(
        site.sql("SELECT left('日本語です!', 5), length('日本'), octet_length('日本')"),
        ["日本語です|2|6"]
    );
    assert!(
        site.error("INSERT INTO $t SELECT left('日本語です!', 5)")
            .contains("value too long")
    );
}

#[test]
fn copy_goes_by_position_and_by_prefix_and_misreads_nanoseconds() {
    let site = Site::stand_in("a text, b text");
    site.put(
        "orders/1",
        parquet([("b", texts(["b"])), ("a", texts(["a"]))]),
    );
    site.put(
        "orders_old/1",
        parquet([("a", texts(["old"])), ("b", texts(["old"]))]),
    );
    site.put(
        "nanos",
        parquet([(
            "at",
            Arc::new(TimestampNanosecondArray::from(vec![86_400_000_000_000])) as _,
        )]),
    );
    site.sql(
        "COPY $t FROM '@orders' IAM_ROLE default FORMAT AS PARQUET; COPY $t FROM '@nothing' \
         IAM_ROLE default FORMAT AS PARQUET",
    );
    assert_eq!(site.table(), ["b|a", "old|old"]);
    site.sql(
        "CREATE TEMP TABLE times (at timestamp); COPY times FROM '@nanos' IAM_ROLE default \
         FORMAT AS PARQUET",
    );
    assert_eq!(site.sql("SELECT at::date FROM times"), ["1972-09-27"]);
    assert!(
        site.error("COPY $t FROM '@nanos' IAM_ROLE default FORMAT AS PARQUET")
            .contains("Unmatched number of columns")
    );
    assert!(
        site.error("COPY $t FROM '@orders' IAM_ROLE default FORMAT AS PARQUET TRUNCATECOLUMNS")
            .contains("not supported")
    );
}

#[test]
fn backslash_escapes_quoted_names_fold_and_postgresql_syntax_is_refused() {
    let site = Site::stand_in("id bigint, note text");
    assert_eq!(
        site.sql(r#"SELECT 'a\tb', count("ID") FROM $t"#),
        ["a\tb|0"]
    );
    for statement in [
        "COPY $t FROM STDIN",
        "SAVEPOINT a",
        "SELECT * FROM generate_series(1, 2)",
        "SELECT count(*) FILTER (WHERE id > 1) FROM $t",
        "SELECT id IS NOT DISTINCT FROM 1 FROM $t",
        "SELECT * FROM (VALUES (1)) v",
        "LOCK $t IN EXCLUSIVE MODE",
        "SET lock_timeout = 1",
    ] {
        assert!(
            site.error(statement).contains("syntax error"),
            "{statement}"
        );
    }
    assert!(
        site.error("SELECT version() FROM $t")
            .contains("not supported on Redshift tables")
    );
    assert!(
        site.error("INSERT INTO $t VALUES (1, repeat('x', 257))")
            .contains("too long")
    );
    site.sql("BEGIN");
    assert!(
        site.error("ALTER TABLE $t ALTER COLUMN note TYPE varchar(300)")
            .contains("cannot run inside a transaction block")
    );
    assert!(
        site.error("SELECT 1")
            .contains("current transaction is aborted")
    );
}
