//! What `DUNNAGE_LOG` tells, and what it must keep to itself.

use crate::support::World;
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::slack::Slack;
use crate::support::terminal::{ENTER, Terminal};

const VALUE: &str = "confidential";

on_every_warehouse! {
    no_level_shows_a_value_from_the_data("id bigint, note varchar(8)")
}

/// The lines of the log, without the command's own output between them.
fn log_lines(stderr: &str) -> String {
    let is_logged = |line: &&str| line.contains("Z ") && line.contains(" dunnage::");
    stderr
        .lines()
        .filter(is_logged)
        .collect::<Vec<&str>>()
        .join("\n")
}

fn run_logged(site: &Site, line: &str) -> String {
    let arguments = site.world.arguments(&site.spelled(line)).join(" ");
    // `Run` itself fails on a password or a secret key in any output.
    site.world
        .shell(&format!(
            "DUNNAGE_LOG=trace RUST_LOG=trace dunnage {arguments}"
        ))
        .stderr
}

fn no_level_shows_a_value_from_the_data(site: &Site) {
    site.put("long/a", notes(&[(1, VALUE), (3, VALUE)]));
    site.put("bad/a.csv", format!("id,note\n{VALUE},x\n"));
    site.put("broken/a.json", format!("{{\"id\": {VALUE}\n"));
    for line in [
        "profile @long --table $t",
        "load $t --from @long --yes",
        "load $t --from @bad --yes",
        "load $t --from @bad --bad-records reject --yes",
        "load $t --from @broken --yes",
        "gaps $t --id id --from @long",
    ] {
        let stderr = run_logged(site, line);
        let log = log_lines(&stderr);
        assert!(
            log.contains("starting") && log.contains("ending"),
            "{stderr}"
        );
        assert!(!log.contains(&VALUE[..8]), "{log}");
        // Every event that is not dunnage's own would be a dependency's.
        let events = stderr.lines().filter(|line| {
            ["TRACE", "DEBUG", " INFO"]
                .iter()
                .any(|level| line.contains(level))
        });
        assert_eq!(events.count(), log.lines().count(), "{stderr}");
    }
}

#[test]
fn debug_tells_the_story_of_a_load_on_stderr() {
    let mut world = World::new("CREATE TABLE t (id bigint, note varchar(1))");
    world.write(
        "dunnage.yaml",
        "environments: {e: {slack_webhook_env: SLACK_WEBHOOK_URL}}",
    );
    let slack = Slack::listen(&mut world);
    world.put("in/a", notes(&[(1, "long")]));
    assert_eq!(log_lines(&world.load("--from @in --dry-run").stderr), "");

    world.set("DUNNAGE_LOG", "debug");
    let run = world.load("--from @in");
    let log = log_lines(&run.commits([1, 0, 0]).stderr);
    let mut rest = log.as_str();
    for event in [
        "starting",
        "Inspect",
        "connecting",
        "listed",
        "Publish",
        "COMMIT",
        "ending",
    ] {
        rest = rest
            .split_once(event)
            .unwrap_or_else(|| panic!("no {event} in turn:\n{log}"))
            .1;
    }
    assert_eq!(slack.take().len(), 1);
    assert!(
        !log.contains("http"),
        "the webhook's URL is a secret:\n{log}"
    );

    world.set("DUNNAGE_LOG", "loud");
    world
        .run("tables --json")
        .fails(2, "usage")
        .says("info, debug or trace");
}

#[test]
fn the_console_logs_to_a_file() {
    let mut world = World::new("");
    world.write("in/a", notes(&[(1, VALUE)]));
    world.set("DUNNAGE_LOG", "trace");
    let mut console = Terminal::open(&world, "in");
    console.see("1 file").press(ENTER).see(VALUE).press("q");
    assert_eq!(console.exit_code(), 0);
    assert!(!console.transcript().contains("starting a job"));

    let files = walkdir::WalkDir::new(world.path(""))
        .into_iter()
        .map(Result::unwrap);
    let mut logs = files.filter(|file| file.file_name() == "console.log");
    let log = std::fs::read_to_string(logs.next().unwrap().path()).unwrap();
    assert!(
        log.contains("starting a job") && !log.contains(VALUE),
        "{log}"
    );
}
