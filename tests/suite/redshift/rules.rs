//! Redshift's own rules for policies, locks, collations, cursors and errors.

use super::NOTES;
use crate::stand_in::wire::Fault;
use crate::support::files::{notes, parquet, texts};
use crate::support::site::Site;
use crate::support::terminal::Terminal;

fn quoted_table(site: &Site) -> String {
    format!("\"{}\".\"t\"", site.world.name)
}

#[test]
fn a_table_under_a_policy_can_be_looked_at_but_not_loaded_or_vouched_for() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a"), (2, "b")]));
    let id = site.load("--from @a --overflow trim").load_id();
    site.cluster().protect(&quoted_table(&site));
    site.run("tables $t").exits(0);
    site.run("gaps $t --json").finds("row-security", "warning");
    for line in [
        "load $t --from @a --mode replace --yes",
        "load $t --from @a --key id --reload --yes",
        "diff $t --from @a",
        &format!("restore {id} --yes"),
    ] {
        site.run(&format!("{line} --json"))
            .fails(3, "protected-table");
    }
    assert_eq!(site.table().len(), 2);
}

#[test]
fn an_append_leaves_readers_alone_and_still_takes_its_turn() {
    let site = Site::stand_in(NOTES);
    site.put("in/a", notes(&[(1, "a")]));
    let reader = site.bystander();
    reader.sql("BEGIN");
    reader.sql(&site.spelled("SELECT count(*) FROM $t"));
    site.load("--from @in/ --lock-timeout 5s")
        .commits([1, 0, 0]);
    site.load("--from @in/ --mode replace --lock-timeout 1s")
        .fails(4, "lock-timeout");
    reader.sql("ROLLBACK");

    let turnstile = site
        .cluster()
        .take_statements()
        .into_iter()
        .find(|sent| sent.starts_with("LOCK "))
        .unwrap();
    assert!(!turnstile.contains(&quoted_table(&site)), "{turnstile}");
    site.put("in/b", notes(&[(2, "b")]));
    reader.sql("BEGIN");
    reader.sql(&turnstile);
    site.load("--from @in/ --lock-timeout 1s")
        .fails(4, "lock-timeout");
    assert_eq!(site.table(), ["1|a"]);
}

#[test]
fn errors_that_pass_are_tried_again_wherever_they_come() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a")]));
    let cluster = site.cluster();
    cluster.fail_at(
        "FROM svv_columns",
        Fault::new("XX000", "could not open relation with OID 123"),
    );
    cluster.fail_at(
        ".objects VALUES",
        Fault::new(
            "XX000",
            "could not complete because of conflict with concurrent transaction",
        ),
    );
    site.load("--from @a").commits([1, 0, 0]);
    assert_eq!(site.table(), ["1|a"]);
}

#[test]
fn a_denied_read_is_not_blamed_on_the_file() {
    let site = Site::stand_in(NOTES);
    site.put("403/a", notes(&[(1, "a")]));
    let scan = |context: &str| {
        Fault::new("XX000", "Spectrum Scan Error").detail(format!(
            "  error:  Spectrum Scan Error\n  context:   {context}"
        ))
    };
    for fault in [
        scan("HTTP response error code: 403 Message: Forbidden https://s3.amazonaws.com/b/a"),
        scan("KMS.DisabledException"),
        Fault::new(
            "XX000",
            "COPY with MANIFEST parameter requires full path of an S3 object.",
        ),
    ] {
        site.cluster().fail_at("COPY ", fault);
        let run = site.load("--from @403/a");
        run.fails(4, "copy-access").says("kms:Decrypt");
        assert!(!run.stdout.contains("--exclude"), "{run:?}");
    }
    site.cluster().fail_at(
        "COPY ",
        scan("File 'https://s3.amazonaws.com/b/403/a' has an invalid version number"),
    );
    site.load("--from @403/a").fails(4, "copy");
}

#[test]
fn a_key_with_a_collation_of_its_own_is_merged_on() {
    let site = Site::stand_in("code varchar(5) COLLATE case_insensitive, note varchar(5)");
    site.sql("INSERT INTO $t VALUES ('a', 'old')");
    site.put(
        "a",
        parquet([("code", texts(["a", "b"])), ("note", texts(["new", "new"]))]),
    );
    site.load("--from @a --mode merge --key code")
        .commits([2, 0, 0]);
    assert_eq!(site.table(), ["a|new", "b|new"]);
}

#[test]
fn a_column_of_a_foreign_key_is_never_trimmed_and_super_takes_no_name_twice() {
    let site = Site::stand_in("id bigint, note varchar(3), doc super");
    site.world.sql(&site.spelled(
        "CREATE TABLE parent (note varchar(3) PRIMARY KEY); ALTER TABLE $t ADD FOREIGN KEY \
         (note) REFERENCES parent",
    ));
    site.put("long", notes(&[(1, "abcd")]));
    site.load("--from @long").is_refused("overflow");
    site.put(
        "twice.json",
        r#"{"id": 1, "doc": {"a": [{"b": 1}, {"b": "b", "\u0062": 2}]}}"#,
    );
    site.load("--from @twice.json")
        .is_refused("bad-record")
        .says("one name twice");
    site.put(
        "once.json",
        r#"{"id": 1, "doc": {"a": [{"b": "a"}, {"b": "b"}], "b": "}"}}"#,
    );
    site.load("--from @once.json").commits([1, 0, 0]);
}

#[test]
fn a_query_reads_an_external_table_and_is_limited_on_the_server() {
    let site = Site::stand_in(NOTES);
    site.world
        .sql("CREATE SCHEMA spectrum; CREATE TABLE spectrum.e AS SELECT 'from afar' AS v");
    let mut terminal = Terminal::open(&site.world, "");
    terminal.press("7").see("to type a query").press("\r");
    terminal
        .press("SELECT v FROM spectrum.e -- limit")
        .press("\x12")
        .see("from afar");
    let declared = site
        .cluster()
        .take_statements()
        .into_iter()
        .rfind(|sent| sent.starts_with("DECLARE"))
        .unwrap();
    assert!(declared.contains("-- limit\nLIMIT "), "{declared}");
}

#[test]
fn a_partition_costs_three_statements_and_rows_are_numbered_only_for_a_key() {
    let site = Site::stand_in("id bigint, note varchar(5), d integer");
    let sent = |flags: &str| {
        site.cluster().take_statements();
        site.load(&format!("--from @in/ --mode replace {flags}"))
            .exits(0);
        site.cluster().take_statements()
    };
    site.put("in/d=1/a", notes(&[(1, "a")]));
    sent("");
    let one = sent("");
    site.put("in/d=2/a", notes(&[(2, "b")]));
    assert_eq!(sent("").len(), one.len() + 3);
    assert!(!one.concat().contains("row_number"));
    assert!(
        sent("--key id")
            .iter()
            .any(|statement| statement.starts_with("ANALYZE"))
    );
}
