//! What works on every screen: themes, keys, the mouse, the palette, environments and new logins.

use std::os::unix::fs::PermissionsExt;

use vt100::Color;

use crate::support::files::notes;
use crate::support::incident::{assert_fixed, failed_morning};
use crate::support::terminal::{ENTER, ESC, Terminal};
use crate::support::{PASSWORD, World, eventually};

fn configure(world: &World, name: &str, text: &str) {
    let folder = if cfg!(target_os = "macos") {
        "Library/Application Support"
    } else {
        ".config"
    };
    world.write(&format!("{folder}/dunnage/{name}"), text);
}

fn with_files() -> World {
    let world = World::new("");
    for (name, rows) in [("alpha", 1), ("beta", 900), ("gamma-ray", 40)] {
        world.write(
            &format!("in/{name}"),
            notes(&(0..rows).map(|id| (id, name)).collect::<Vec<(i64, &str)>>()),
        );
    }
    world
}

#[test]
fn themes_are_embedded_overridable_and_silenced_by_no_color() {
    let mut world = with_files();
    let mut console = Terminal::open(&world, "in");
    assert!(
        console
            .see("3 files")
            .colours()
            .iter()
            .all(|colour| matches!(colour, Color::Default | Color::Idx(..16)))
    );
    console.press("Tlig\r");
    eventually("the background is light", || {
        console.colours().contains(&Color::Idx(231))
    });

    configure(&world, "console.yaml", "theme: dark");
    configure(&world, "themes/dark.yaml", "palette: {paper: '#102030'}");
    let colours = Terminal::open(&world, "in").see("3 files").colours();
    assert!(colours.contains(&Color::Rgb(16, 32, 48)) && colours.contains(&Color::Idx(253)));
    world.set("NO_COLOR", "1");
    assert!(
        Terminal::open(&world, "in --theme high-contrast")
            .see("▶ alpha")
            .colours()
            .iter()
            .all(|colour| *colour == Color::Default)
    );
}

#[test]
fn mistakes_in_preferences_are_named_before_the_console_opens() {
    for (file, text, cause) in [
        ("console.yaml", "theme: sepia", "there is no theme `sepia`"),
        ("console.yaml", "mice: true", "unknown field `mice`"),
        (
            "console.yaml",
            "keys: {lode: x}",
            "there is no action `lode`",
        ),
        (
            "console.yaml",
            "keys: {load: shift}",
            "`shift` is not a key",
        ),
        (
            "console.yaml",
            "keys: {load: q}",
            "`q` would be both load and quit",
        ),
        (
            "console.yaml",
            "keys: {publish: y, copy: C}",
            "holding it down would write",
        ),
        (
            "themes/mine.yaml",
            "styles: {danger: blood}",
            "mine.yaml: in style danger, `blood` is neither",
        ),
    ] {
        let world = World::new("");
        configure(&world, file, text);
        let mut console = Terminal::sized(&world, "", 200, 24);
        assert_eq!(console.see(cause).exit_code(), 2);
    }
}

#[test]
fn keys_are_bound_anew_in_dispatch_footer_help_and_palette() {
    let world = with_files();
    configure(
        &world,
        "console.yaml",
        "keys:\n  lengths: [ctrl-l, F2]\n  move-down: J",
    );
    let mut console = Terminal::open(&world, "in");
    console
        .see("ctrl-l lengths")
        .press("jpJ")
        .see("▶ beta")
        .press("?")
        .see("ctrl-l f2")
        .press(ESC);
    console
        .press("\x0c")
        .see("Longest values")
        .press(ESC)
        .press(":sch")
        .see("▶ schema")
        .press(ENTER)
        .see("Merged columns");
}

#[test]
fn lists_are_filtered_and_sorted_by_keys_and_by_the_mouse() {
    let world = with_files();
    let mut console = Terminal::open(&world, "in");
    console
        .see("3 files")
        .press("/gmry")
        .see("▶ gamma-ray")
        .press("z")
        .see("Nothing matches")
        .press(ESC);
    console
        .see("beta")
        .click("size")
        .see("size↓")
        .see("▶ beta")
        .press("I")
        .see("size↑")
        .see("▶ alpha");
    console
        .press("\x1b[<65;10;10M")
        .see("▶ beta")
        .click("gamma-ray")
        .see("▶ gamma-ray")
        .click("gamma-ray")
        .see("First rows");
    console
        .click("p lengths")
        .see("Longest values")
        .click("7 SQL")
        .see("[7 SQL]");
    console.press("M").see("The mouse selects text");
    assert!(console.transcript().rfind("\x1b[?1000l") > console.transcript().rfind("\x1b[?1000h"));
    assert!(
        !Terminal::open(&world, "in --no-mouse")
            .see("3 files")
            .transcript()
            .contains("\x1b[?1000h")
    );
}

#[test]
fn environments_are_switched_but_not_under_a_load() {
    let world = failed_morning();
    let other = World::new("CREATE TABLE elsewhere (id int)");
    world.write(
        "dunnage.yaml",
        format!(
            "default: test\nenvironments:\n  test: {{}}\n  prod: {{protected: true, warehouse: \
             'postgresql:///{}'}}",
            other.name
        ),
    );
    let mut console = Terminal::open(&world, "");
    console
        .see("2 tables checked")
        .press(ENTER)
        .see("Next: Stage")
        .press("E")
        .see("before switching")
        .press(ESC)
        .see("Backed out");
    console
        .press("3")
        .see("customer_feedback")
        .press(":env")
        .see("▶ environment")
        .snapshot("palette", &world);
    console
        .press("\rpro\r")
        .see("PROD protected")
        .see("elsewhere")
        .see("╔");
    console.press("4").see("not chosen yet");
}

#[test]
fn an_expired_login_is_renewed_without_losing_the_plan() {
    let mut world = failed_morning();
    world.unset("PGPASSWORD");
    let log_in = |password: &str| world.write("password", password);
    log_in(PASSWORD);
    world.write("fetch", "#!/bin/sh\ncat password");
    std::fs::set_permissions(world.path("fetch"), PermissionsExt::from_mode(0o700)).unwrap();
    world.write(
        "dunnage.yaml",
        "environments: {e: {password_command: [./fetch]}}",
    );
    let mut console = Terminal::open(&world, "--config dunnage.yaml");
    console
        .see("2 tables checked")
        .press(ENTER)
        .see("Next: Stage")
        .press(ENTER)
        .see("Next: Trim");

    log_in("expired");
    world.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = \
         current_database() AND application_name LIKE 'dunnage %'",
    );
    eventually("the session has ended", || world.sessions("true") == 0);
    console
        .press(ENTER)
        .see("Trim stopped")
        .see("authentication failed");
    log_in(PASSWORD);
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console.press("y").see("Committed");
    assert_fixed(&world);
}

#[test]
fn renewed_aws_credentials_are_found_without_a_restart() {
    let mut world = World::new("");
    world.put("in/a", notes(&[(1, "a")]));
    world.unset("AWS_SECRET_ACCESS_KEY");
    world.unset("AWS_ACCESS_KEY_ID");
    let mut console = Terminal::open(&world, "@in/");
    console
        .see("no usable AWS credentials")
        .see("R tries again");
    world.write(
        ".aws/credentials",
        "[default]\naws_access_key_id = dunnage-test\naws_secret_access_key = \
         dunnage-test-secret\n",
    );
    console.press("R").see("1 file");
}

#[test]
fn completions_and_help_need_no_configuration() {
    let world = World::new("");
    world.write("dunnage.yaml", "broken: [");
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        world
            .run(&format!("completions {shell}"))
            .exits(0)
            .says("bad-records");
    }
    world.write("completions.bash", &world.run("completions bash").stdout);
    assert!(
        std::process::Command::new("bash")
            .arg("-n")
            .arg(world.path("completions.bash"))
            .status()
            .unwrap()
            .success()
    );
    world
        .run("replay --help")
        .exits(0)
        .says("Examples:\n  dunnage replay events --since 2d");
}

#[test]
fn a_key_that_version_1_left_free_keeps_the_meaning_that_a_file_gave_it() {
    let world = with_files();
    configure(&world, "console.yaml", "version: 1\nkeys: {lengths: f}");
    Terminal::open(&world, "in")
        .see("f lengths")
        .press("f")
        .see("Longest values");
}
