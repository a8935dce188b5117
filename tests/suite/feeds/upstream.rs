//! A table of another PostgreSQL as the source.

use crate::support::World;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::{PASSWORD, Run, eventually, setting};

on_every_warehouse! {
    gaps_tell_lost_rows_from_ids_that_never_were("id bigint, note varchar(5)")
}

fn url(world: &World) -> String {
    format!(
        "postgresql://tester:{PASSWORD}@127.0.0.1:{}/{}",
        setting("DUNNAGE_TEST_PG_PORT"),
        world.name
    )
}

fn gaps_tell_lost_rows_from_ids_that_never_were(site: &Site) {
    let upstream = World::new(
        "CREATE TABLE o (id bigint PRIMARY KEY, note text);
         INSERT INTO o SELECT n, 'a' FROM generate_series(1, 2500) n WHERE n <> 7",
    );
    // The site would take the URL's at sign for its folder.
    let run = |line: &str| {
        site.world.run(&format!(
            "{} --from {}#public.o --json",
            site.spelled(line),
            url(&upstream)
        ))
    };
    run("load $t --yes").commits([2_499, 0, 0]);
    site.sql("DELETE FROM $t WHERE id = 20 OR id > 2490");
    let found = run("gaps $t --id id").ranges();
    let replayable = |ids: &str| format!("{ids} replayable {}#public.o", upstream.name);
    assert_eq!(
        found,
        [
            "7..7 absent".into(),
            replayable("20..20"),
            replayable("2491..2500")
        ]
    );
    run("replay $t --id id --yes").commits([11, 0, 2_488]);
    run("diff $t --key id").exits(0);
    run("load $t --yes").is_refused("ledger-stale");
    // Every run is held to showing no password, and these show all that the ledger has.
    site.run("history --json").exits(0).says("#public.o");
    site.run("runs --json").exits(0);
    let stored = format!("SELECT r::text FROM {}_ledger.runs r", site.world.name);
    assert!(!site.sql(&stored).concat().contains(PASSWORD));
}

#[test]
fn a_table_that_is_being_rewritten_is_read_once_that_is_done() {
    let upstream = World::new("CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
    let world = World::new("CREATE TABLE t (id int)");
    let writer = upstream.bystander();
    writer.sql("BEGIN; TRUNCATE t; INSERT INTO t VALUES (1), (2)");
    let load = world.start(&format!(
        "load t --from {}#public.t --yes --json",
        url(&upstream)
    ));
    eventually("it waits for the table", || {
        upstream.sessions("wait_event_type = 'Lock'") == 1
    });
    writer.sql("COMMIT");
    Run::finish(load).commits([2, 0, 0]);
}

#[test]
fn values_arrive_exactly_from_an_environment() {
    let upstream = World::new(
        r#"CREATE TABLE t (n numeric, m numeric(5,2), f float8, r real, b boolean, d date,
             at timestamptz, i interval, u uuid, bytes bytea, j jsonb, list int[], s text);
         INSERT INTO t VALUES (0.1234567890123456789012, 1.5, 0.1, 'NaN', true, 'infinity',
             '2024-01-02 03:04:05.678901+02', '1 year 2 days -03:00', gen_random_uuid(), '\x00ff',
             '{"a": [1]}', '{1,NULL}', ' '), (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
             NULL, NULL, NULL, '')"#,
    );
    let world = World::new("");
    let environment =
        |name: &str, world: &World| format!("  {name}:\n    warehouse: {}\n", url(world));
    world.write(
        "dunnage.yaml",
        format!(
            "environments:\n{}{}",
            environment("dw", &world),
            environment("app", &upstream)
        ),
    );
    world.write("schemas/t.yaml", "table: t\nsource: app#t\nmode: replace\n");
    world.load("--env dw --create").commits([2, 0, 0]);
    assert_eq!(world.table(), upstream.table());
    world.load("--env dw").commits([2, 0, 0]);
    world.run("doctor --env dw").exits(0).says("app#t");
    assert_eq!(
        world
            .run("rows app#t --env dw --where b=true --columns m --csv")
            .stdout,
        "m\n1.50\n"
    );
    world
        .run("profile app#none --env dw --json")
        .fails(2, "no-such-table")
        .says("upstream");
}

#[test]
fn a_replay_fetches_only_the_ranges_with_missing_rows() {
    let upstream = World::new(
        "CREATE TABLE o (id bigint PRIMARY KEY, note text);
         INSERT INTO o SELECT n, repeat('x', 200) FROM generate_series(1, 20000) n",
    );
    let world = World::new(
        "CREATE TABLE t (id bigint PRIMARY KEY, note text);
         INSERT INTO t SELECT n FROM generate_series(1, 20000) n WHERE n <> 9000",
    );
    let port = setting("DUNNAGE_TEST_PG_PORT");
    let proxy = crate::support::proxy::Proxy::new(&port, None);
    let source = url(&upstream).replace(&format!(":{port}/"), &format!(":{}/", proxy.port));
    world
        .run(&format!("replay t --from {source}#o --yes --json"))
        .commits([1, 0, 19_999]);
    assert!(proxy.downloaded() < 1_000_000, "{}", proxy.downloaded());
}
