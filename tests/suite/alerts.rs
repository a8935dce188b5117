//! Alerts that are worth waking for: one digest, only changes, paced posts, and metrics.

use std::time::Instant;

use crate::support::World;
use crate::support::slack::Slack;

/// `good` tables whose feeds load, and `bad` ones whose feeds have a value that is no number.
fn night(good: usize, bad: usize) -> (World, Slack) {
    let mut world = World::new("");
    world.write(
        "dunnage.yaml",
        "environments: {prod: {slack_webhook_env: SLACK_WEBHOOK_URL}}",
    );
    world.write("good/a.csv", "id\n1\n");
    world.write("bad/a.csv", "id\nconfidential\n");
    for nth in 0..good + bad {
        let source = if nth < good { "good" } else { "bad" };
        world.sql(&format!("CREATE TABLE {source}_{nth} (id bigint)"));
        world.write(
            &format!("schemas/{nth}.yaml"),
            format!("table: {source}_{nth}\nsource: {source}"),
        );
    }
    let slack = Slack::listen(&mut world);
    (world, slack)
}

#[test]
fn the_nightly_run_sends_one_digest_that_names_every_failure() {
    for bad in [0, 2, 23] {
        let (world, slack) = night(2, bad);
        world.run("load --all --dry-run");
        assert_eq!(slack.take(), [""; 0]);
        world
            .run("load --all --jobs 3 --yes")
            .exits(if bad == 0 { 0 } else { 3 });
        let messages = slack.take();
        assert_eq!(messages.len(), bad.min(1));
        for digest in messages {
            assert!(
                digest.starts_with(&format!("dunnage (prod): 2 committed, {bad} failed\n")),
                "{digest}"
            );
            assert!((2..2 + bad).all(|nth| digest.contains(&format!("public.bad_{nth}"))));
            assert!(digest.contains("[bad-record]") && !digest.contains("confidential"));
        }
    }
}

#[test]
fn posts_of_separate_processes_are_a_second_apart() {
    let (world, slack) = night(0, 3);
    let began = Instant::now();
    let loads = [0, 1, 2].map(|nth| world.start(&format!("load bad_{nth} --yes")));
    for mut load in loads {
        load.wait().unwrap();
    }
    assert_eq!(slack.take().len(), 3);
    assert!(began.elapsed().as_millis() >= 2_000);
}

#[test]
fn only_changes_speaks_when_something_breaks_or_recovers() {
    let (world, slack) = night(0, 0);
    world.sql(
        "CREATE TABLE a (id bigint); INSERT INTO a VALUES (1), (3); \
        CREATE TABLE b (LIKE a); INSERT INTO b VALUES (1)",
    );
    world.write("schemas/a.yaml", "table: a\nsequence: {id: id}");
    world.write("schemas/b.yaml", "table: b\nsequence: {id: id}");
    let told = |tables: &str| {
        world.run(&format!("check {tables} --notify --only-changes"));
        slack.take().join("\n--\n")
    };
    slack.answers(&[("410 Gone", "channel_is_archived")]);
    told("");
    assert!(
        told("").contains("✗ public.a gaps"),
        "what Slack did not take is still news"
    );
    assert_eq!(told(""), "");
    assert_eq!(told("b"), "", "what was not checked has not recovered");

    world.sql("INSERT INTO b VALUES (3)");
    let second = told("");
    assert!(
        second.contains("✗ public.b gaps") && !second.contains("public.a"),
        "{second}"
    );
    world.sql("INSERT INTO a VALUES (2)");
    assert!(told("").contains("✓ public.a gaps has recovered"));
    assert_eq!(told(""), "");
}

#[test]
fn check_prints_a_line_for_each_finding_and_writes_metrics() {
    let world = World::new(
        r#"CREATE TABLE "a""b" (id bigint); INSERT INTO "a""b" VALUES (1), (3);
           CREATE TABLE c (id bigint); INSERT INTO c VALUES (1)"#,
    );
    world.write("schemas/a.yaml", "table: '\"a\"\"b\"'\nsequence: {id: id}");
    world.write("schemas/c.yaml", "table: c\nsequence: {id: id}");
    let brief = world
        .run("check --metrics out.prom")
        .exits(1)
        .stdout
        .clone();
    assert_eq!(brief.lines().count(), 2, "{brief}");
    world
        .run("check --details")
        .exits(1)
        .says("→ dunnage gaps")
        .says("✓ gaps");

    let metrics = || std::fs::read_to_string(world.path("out.prom")).unwrap();
    for line in [
        r#"dunnage_check_failed{env="",table="public.\"a\"\"b\"",check="gaps"} 1"#,
        r#"dunnage_check_failed{env="",table="public.c",check="gaps"} 0"#,
        r#"dunnage_check_status{env="",table="public.c",check="freshness",status="skipped"} 1"#,
        r#"dunnage_check_completed{env=""} 1"#,
    ] {
        assert!(
            metrics().lines().any(|written| written == line),
            "{line}\n{}",
            metrics()
        );
    }
    world.write("dunnage.yaml", "nonsense: true");
    world.run("check --metrics out.prom").exits(2);
    assert!(
        metrics().contains("dunnage_check_completed{env=\"\"} 0") && !metrics().contains("gaps")
    );
}

#[test]
fn a_replay_that_check_proposes_gets_past_a_corrupt_file() {
    let world = World::new("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (4)");
    world.write("in/a.csv", "id\n2\n3\n");
    world.write("in/it's broken.parquet", "PAR1");
    world.write("schemas/t.yaml", "table: t\nsource: in\nsequence: {id: id}");
    let checks = world.run("check --json").exits(1).json();
    let fixes = checks["checks"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|check| check["fix"].as_array().unwrap());
    let replay = fixes
        .map(|fix| fix.as_str().unwrap())
        .find(|fix| fix.starts_with("dunnage replay"));
    world
        .shell(&format!("{} --yes --json", replay.unwrap()))
        .commits([2, 0, 0]);
}
