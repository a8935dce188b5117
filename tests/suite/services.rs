//! What PostgreSQL, its pools and S3 really do, where that could leave a wrong table or reach a
//! wrong one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::eventually;
use crate::support::files::notes;
use crate::support::proxy::Proxy;
use crate::support::terminal::Terminal;
use crate::support::{PASSWORD, World, setting};

#[test]
fn a_row_that_moves_between_partitions_is_a_delete() {
    let world = World::new(
        "CREATE TABLE t (id bigint, d integer, note text, PRIMARY KEY (id, \
         d)) PARTITION BY LIST (d);
         CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
         CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
         CREATE TABLE child (id bigint, d integer, FOREIGN KEY (id, d) REFERENCES t1 \
             ON DELETE CASCADE);
         INSERT INTO t VALUES (1, 1);
         INSERT INTO child VALUES (1, 1)",
    );
    world.write("moves.csv", "id,d\n1,2\n");
    world.write("stays.csv", "id,d,note\n1,1,a\n");
    world
        .load("--from moves.csv --mode merge --key id")
        .is_refused("side-effects")
        .says("child");
    world
        .load("--from stays.csv --mode merge")
        .commits([1, 0, 0]);
    assert_eq!(world.sql("SELECT * FROM child"), ["1|1"]);
}

#[test]
fn a_trigger_that_a_partition_inherits_is_guarded() {
    let world = World::new(
        "CREATE TABLE parent (id bigint, note text) PARTITION BY RANGE (id);
         CREATE TABLE t PARTITION OF parent DEFAULT;
         CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER audit AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION noop()",
    );
    // This is how versions 13 and 14 mark it.
    world.sql("UPDATE pg_trigger SET tgisinternal = true WHERE tgrelid = 't'::regclass");
    world.write("a", notes(&[(1, "a")]));
    world
        .load("--from a")
        .is_refused("side-effects")
        .says("trigger audit");
}

#[test]
fn a_column_that_any_unique_index_reads_is_never_trimmed() {
    let table = "CREATE TABLE t (id bigint, note varchar(5))";
    for definition in [
        format!("{table}; CREATE UNIQUE INDEX ON t (lower(note))"),
        format!("{table}; CREATE UNIQUE INDEX ON t (note) WHERE id > 0"),
        format!(
            "{table} PARTITION BY RANGE (id); CREATE TABLE p PARTITION OF t DEFAULT; CREATE \
             UNIQUE INDEX ON p (note)"
        ),
        format!(
            "{table}; ALTER TABLE t ADD folded text GENERATED ALWAYS AS (lower(note)) STORED UNIQUE"
        ),
    ] {
        let world = World::new(&definition);
        world.write("a", notes(&[(1, "too long")]));
        world.load("--from a").is_refused("overflow");
    }
    let world = World::new(&format!(
        "{table}; CREATE INDEX ON t (lower(note)); CREATE UNIQUE INDEX ON t (id) INCLUDE (note)"
    ));
    world.write("a", notes(&[(1, "too long")]));
    world.load("--from a").commits([1, 0, 0]);
}

#[test]
fn a_listing_that_is_cut_short_is_never_taken_for_whole() {
    const OBJECT: &str = "<Contents><Key>x/a</Key><Size>7</Size></Contents>";
    for body in [
        format!("<ListBucketResult>{OBJECT}"),
        format!("<ListBucketResult><KeyCount>2</KeyCount>{OBJECT}</ListBucketResult>"),
        format!("<ListBucketResult><IsTruncated>true</IsTruncated>{OBJECT}</ListBucketResult>"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1)");
        world.set(
            "AWS_ENDPOINT_URL",
            &format!("http://{}", listener.local_addr().unwrap()),
        );
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .count();
                let length = body.len();
                write!(
                    client,
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                )
                .unwrap();
            }
        });
        world
            .load("--from @x/ --mode replace")
            .fails(4, "s3")
            .says("does not list all");
        assert_eq!(world.table(), ["1"]);
    }
}

#[test]
fn a_service_outranks_the_other_variables() {
    let staging = World::new("CREATE TABLE t (id bigint, note text)");
    let mut production = World::new("CREATE TABLE t (id bigint, note text)");
    production.write("a", notes(&[(1, "a")]));
    production.write(
        ".pg_service.conf",
        format!("# Ours\n[staging]\ndbname={}\n", staging.name),
    );
    production.set("PGSERVICE", "staging");
    production.load("--from a").commits([1, 0, 0]);
    assert_eq!([staging.table().len(), production.table().len()], [1, 0]);

    production.set("PGSERVICE", "typo");
    production
        .load("--from a")
        .fails(2, "config")
        .says("`typo`");
    production.unset("PGSERVICE");
    production.set("PGREQUIREAUTH", "scram-sha-256");
    production
        .load("--from a")
        .fails(2, "config")
        .says("PGREQUIREAUTH");
    assert!(production.table().is_empty());
}

#[test]
fn a_named_profile_is_the_only_source_of_keys() {
    let mut world = World::new("");
    world.put("in/a", notes(&[(1, "a")]));
    world
        .run("ls @in/ --aws-profile absent --json")
        .fails(4, "aws-credentials")
        .says("`absent`");

    world.write(
        ".aws/credentials",
        "[lake]\naws_access_key_id=dunnage-test\naws_secret_access_key=dunnage-test-secret\n",
    );
    world.set("AWS_ACCESS_KEY_ID", "of-another-account");
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_S3_PORT"), None);
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", proxy.port),
    );
    world
        .run("ls @in/ --aws-profile lake")
        .exits(0)
        .says("1 file");
    assert_eq!(proxy.count("of-another-account"), 0);
}

/// Behind a pool in transaction mode, whatever outlasts a transaction reaches other clients.
#[test]
fn no_setting_outlasts_its_transaction() {
    let world = World::new("CREATE TABLE t (id bigint, note text)");
    world.write("a", notes(&[(1, "a")]));
    let proxy = Proxy::new(&setting("DUNNAGE_TEST_PG_PORT"), None);
    let url = format!(
        "postgresql://tester:{PASSWORD}@127.0.0.1:{}/{}",
        proxy.port, world.name
    );
    for line in [
        "tables t",
        "load t --from a --key id --yes",
        "gaps t",
        "history",
    ] {
        world.run(&format!("{line} --warehouse {url}")).exits(0);
    }
    assert!(proxy.count("SET TRANSACTION READ ONLY") > 0);
    for setting in [
        "TimeZone",
        "DateStyle",
        "lock_timeout",
        "default_transaction",
        "SESSION",
    ] {
        assert_eq!(proxy.count(&format!("SET {setting}")), 0, "{setting}");
    }
}

#[test]
fn a_database_in_latin1_is_loaded_and_names_the_row_that_it_cannot_store() {
    let world = World::with_database(
        "ENCODING 'LATIN1'",
        "CREATE TABLE t (id bigint, note varchar(4))",
    );
    world.write("a", notes(&[(1, "déjà vu"), (2, "5 €")]));
    world
        .load("--from a")
        .is_refused("bad-record")
        .says("row 2")
        .says("encoding lacks");
    world
        .load("--from a --bad-records reject")
        .commits([1, 1, 0]);
    assert_eq!(world.table(), ["1|déjà"]);
    assert_eq!(
        world.run("runs --json").json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        world.sql("SELECT count(*) FROM dunnage.runs WHERE outcome = 'refused'"),
        ["1"]
    );
    world.run("doctor").exits(0);
}

#[test]
fn a_merge_leaves_an_identity_that_is_generated_always_or_says_why_it_cannot() {
    let world = World::new(
        "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, note text, n int); INSERT INTO t \
         (note) VALUES ('a')",
    );
    world.write("same.csv", "id,note,n\n1,a,5\n7,b,6\n");
    let id = world
        .load("--from same.csv --mode merge --key note --keep-undo 1d")
        .commits([2, 0, 0])
        .load_id();
    world.write("other.csv", "id,note,n\n2,a,9\n");
    world
        .load("--from other.csv --mode merge --key note")
        .is_refused("identity-column");
    assert_eq!(world.table(), ["1|a|5", "7|b|6"]);
    world.run(&format!("undo {id} --yes")).exits(0);
    assert_eq!(world.table(), ["1|a|NULL"]);
}

#[test]
fn a_statement_timeout_is_named_and_a_killed_client_frees_its_lock() {
    let world =
        World::new("CREATE TABLE t (id bigint, note text, slow text DEFAULT pg_sleep(300)::text)");
    world.write("a", notes(&[(1, "a")]));
    world
        .load("--from a --warehouse postgresql://?options=-c%20statement_timeout%3D2s")
        .fails(4, "warehouse")
        .says("statement_timeout=0");
    let mut load = world.start("load t --from a --yes");
    eventually("the load is busy", || {
        world.sessions("wait_event = 'PgSleep'") == 1
    });
    load.kill().unwrap();
    load.wait().unwrap();
    // An older server cannot be told to look.
    if world.sql("SELECT current_setting('server_version_num')::int < 140000") == ["t"] {
        world.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = \
             current_database() AND wait_event = 'PgSleep'",
        );
    }
    eventually("its session has ended", || world.sessions("true") == 0);
}

#[test]
fn json_is_inert_on_a_terminal_and_a_dumb_one_gets_no_console() {
    let mut world = World::new("");
    world.write("a.csv", "id,no\u{9b}te\n1,a\u{9b}2J\n");
    for line in ["schema a.csv --json", "rows a.csv --json"] {
        let run = world.run(line);
        assert!(
            !run.stdout.contains('\u{9b}') && run.json().to_string().contains('\u{9b}'),
            "{run:?}"
        );
    }
    world.set("TERM", "dumb");
    Terminal::open(&world, "").see("TERM is not `dumb`");
}
