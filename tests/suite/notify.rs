//! What Slack is told about loads.

use crate::support::World;
use crate::support::files::{notes, parquet, texts};
use crate::support::incident::failed_morning;
use crate::support::slack::Slack;
use crate::support::terminal::{ENTER, Terminal};

fn listening(mut world: World) -> (World, Slack) {
    world.write(
        "dunnage.yaml",
        "environments:\n  prod: {slack_webhook_env: SLACK_WEBHOOK_URL}\n",
    );
    let slack = Slack::listen(&mut world);
    (world, slack)
}

#[test]
fn a_trim_is_told_with_the_lasting_fix_and_without_values() {
    let (world, slack) = listening(failed_morning());
    world.run("load customer_feedback --dry-run").exits(0);
    world
        .run("load customer_feedback --partition month=01 --yes --json")
        .commits([1_000, 0, 0]);
    assert_eq!(
        slack.take(),
        [""; 0],
        "neither a plan nor a clean load is news"
    );

    let mut console = Terminal::open(&world, "");
    console.see("2 tables checked");
    for next in [
        "Next: Stage",
        "Next: Trim",
        "Next: Verify",
        "Next: Publish",
        "Slack will be told",
    ] {
        console.press(ENTER).see(next);
    }
    console.press("y").see("Slack was told:");
    let message = slack.heard_once(&[
        "dunnage (prod): Committed to public.customer_feedback",
        "Column comment: 5 rows trimmed to the limit of 50 characters; the longest value had 139.",
        r#"ALTER TABLE "public"."customer_feedback" ALTER COLUMN "comment" TYPE varchar(278);"#,
    ]);
    assert!(!message.contains("terrasse") && !message.contains("Order"));
}

#[test]
fn unattended_refusals_and_failures_are_told() {
    let (mut world, slack) = listening(World::new(
        "CREATE TABLE t (id bigint PRIMARY KEY, note text)",
    ));
    world.write(
        "bad",
        parquet([("id", texts(["private"])), ("<!channel>&", texts(["x"]))]),
    );
    world.load("--from bad").exits(3);
    let message = slack.heard_once(&[
        "Refused; public.t is unchanged",
        "[bad-record]",
        "column &lt;!channel&gt;&amp; is not",
    ]);
    assert!(!message.contains("private") && !message.contains('<'));

    world.write(
        "headless.csv",
        "private@example.org,x\nother@example.org,y\n",
    );
    world.load("--from headless.csv").exits(3);
    assert!(!slack.heard_once(&["header: false"]).contains("private"));

    world.write("twice", notes(&[(4_242, "a"), (4_242, "b")]));
    world.load("--from twice").exits(4).says("4242");
    assert!(
        !slack
            .heard_once(&["Not loaded", "[unique-violation]"])
            .contains("4242")
    );
    world.set("PGDATABASE", "nowhere");
    world.load("--from twice").exits(4);
    slack.heard_once(&["cannot connect"]);
}

#[test]
fn only_passing_failures_are_retried_and_none_fails_the_load() {
    let (mut world, slack) = listening(World::new("CREATE TABLE t (id bigint, note varchar(1))"));
    world.write("a", notes(&[(1, "long")]));
    let load = |world: &World| world.load("--from a --mode merge --key id");
    slack.answers(&[
        ("429 Too Many Requests\r\nRetry-After: 0", ""),
        ("500 Error", "rollup_error"),
    ]);
    let report = load(&world).commits([1, 0, 0]).json();
    assert_eq!(
        (slack.take().len(), &report["notification"]["sent"]),
        (3, &true.into())
    );
    assert_eq!(
        report["steps"].as_array().unwrap().last().unwrap()["name"],
        "notify"
    );

    slack.answers(&[("410 Gone", "channel_is_archived")]);
    load(&world)
        .commits([1, 0, 0])
        .finds("notify-failed", "warning")
        .says("410 channel_is_archived");
    assert_eq!(slack.take().len(), 1);
    slack.answers(&[("503 Down\r\nRetry-After: 0", ""); 4]);
    load(&world)
        .commits([1, 0, 0])
        .finds("notify-failed", "warning");
    assert_eq!(slack.take().len(), 4);
    world.unset("SLACK");
    load(&world)
        .commits([1, 0, 0])
        .says("SLACK_WEBHOOK_URL is not set");
}
