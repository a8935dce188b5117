//! What dunnage says once a load has ended: to Slack, in a handover, and as commands to run next.

use crate::support::files::notes;
use crate::support::slack::Slack;
use crate::support::{World, setting};

#[test]
fn no_word_in_a_row_makes_the_servers_complaint_fit_for_slack() {
    // Inspect cannot try a CHECK that reads a system column, so it is the server that complains.
    let mut world =
        World::new("CREATE TABLE t (id bigint CHECK (id > 0 OR tableoid = 0), note text)");
    let slack = Slack::listen(&mut world);
    for words in [
        "AssumeRole",
        "permission denied",
        "S3ServiceException",
        "1023",
        "already exists",
    ] {
        world.write("a", notes(&[(0, &format!("private {words}"))]));
        world
            .load("--from a --slack-webhook-env SLACK_WEBHOOK_URL")
            .exits(4);
        let message = slack.heard_once(&["public.t is unchanged"]);
        assert!(!message.contains("private"), "{message}");
    }
}

#[test]
fn a_handover_names_what_the_load_was_told_to_leave_out() {
    let world = World::new("CREATE TABLE t (id bigint, note text)");
    world.write("in/good", notes(&[(1, "a")]));
    world.write("in/corrupt.parquet", "PAR1");
    let report = world
        .load("--from in --exclude corrupt.parquet")
        .commits([1, 0, 0])
        .json();
    let handover = world.run(&format!(
        "history {} --handover",
        report["load_id"].as_str().unwrap()
    ));
    handover
        .exits(0)
        .says("told to leave out `corrupt.parquet`")
        .says("no row of `corrupt.parquet`");
    assert!(!handover.stdout.contains("None"), "{}", handover.stdout);
}

#[test]
fn printed_commands_reach_the_warehouse_that_the_load_did() {
    let staging = World::new("CREATE TABLE t (id bigint PRIMARY KEY, note varchar(5))");
    let world = World::new("CREATE TABLE t (id bigint PRIMARY KEY, note varchar(5))");
    let url = format!(
        "postgresql://tester@127.0.0.1:{}/{}",
        setting("DUNNAGE_TEST_PG_PORT"),
        staging.name
    );
    let environments =
        format!("default: prod\nenvironments:\n  prod: {{}}\n  staging: {{warehouse: '{url}'}}");
    world.write("team files/other.yaml", environments);
    world.write("a", notes(&[(1, "too long"), (3, "c")]));
    world.write("b", notes(&[(2, "b")]));
    let place = "--config 'team files/other.yaml' --env staging --ledger-schema books";

    let load = world.shell(&format!("dunnage load t --from a --yes {place}"));
    staging.sql("ALTER TABLE t ALTER COLUMN note TYPE varchar(50)");
    world
        .shell(&format!("{} --yes", load.exits(0).printed("restore")))
        .exits(0);
    let gaps = world.shell(&format!("dunnage gaps t --from b {place}"));
    world
        .shell(&format!("{} --yes", gaps.exits(1).printed("replay")))
        .exits(0);
    assert_eq!(staging.table(), ["1|too long", "2|b", "3|c"]);
    assert!(world.table().is_empty());
}
