//! The program's own help: `--help`, `explain` and `man`.

use crate::support::World;
use crate::support::terminal::Terminal;

#[test]
fn the_first_help_has_every_command_on_one_screen_and_each_has_a_page() {
    let world = World::new("");
    let help = world.run("--help").exits(0).stdout.clone();
    assert!(
        help.lines().count() <= 23 && help.lines().all(|line| line.len() <= 80),
        "{help}"
    );
    world.run("man --out pages").exits(0);
    let pages = world.path("pages").read_dir().unwrap();
    let names: Vec<String> = pages
        .map(|page| page.unwrap().file_name().into_string().unwrap())
        .collect();
    assert!(names.contains(&"dunnage.1".into()));
    for command in names
        .iter()
        .filter_map(|name| name.strip_prefix("dunnage-")?.strip_suffix(".1"))
    {
        assert!(help.contains(&format!(" {command} ")), "{command}");
    }
    let page = std::fs::read_to_string(world.path("pages/dunnage-load.1")).unwrap();
    assert!(page.contains(r"\-\-dry\-run"), "{page}");
}

#[test]
fn an_error_points_to_its_explanation_in_both_faces() {
    let world = World::new("");
    world
        .run("ls nowhere")
        .exits(2)
        .says("[dunnage explain not-found]");
    let shrink = world.run("explain shrink --json").exits(0).json();
    assert!(
        shrink["what_to_do"]
            .as_str()
            .unwrap()
            .ends_with("--allow shrink")
    );
    world.run("explain shrunk --json").fails(2, "usage");
    Terminal::open(&world, "")
        .see("Overview")
        .press("2o")
        .see("Go to")
        .press("nowhere\r")
        .see("✗")
        .press("!")
        .see("A mistyped path must not pass");
}
