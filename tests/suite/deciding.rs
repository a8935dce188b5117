//! What trimming, rejecting and widening would cost, in `profile`, Inspect and the lengths screen.

use crate::overview::publish;
use crate::support::World;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{DOWN, ENTER, LEFT, Terminal};

on_every_warehouse! {
    values_that_would_become_equal_are_counted_and_warned_of(
        "id bigint, model varchar(7), tail varchar(3)"
    )
}

const RIGHT: &str = "\x1b[C";
/// Three rows are too long: one in both columns, and one in each.
const PLANES: &str = "id,model,tail\n1,A320-211,N1\n2,A320-212,N2222\n3,A320-21,N3333\n4,B737,\n";

fn values_that_would_become_equal_are_counted_and_warned_of(site: &Site) {
    site.put("in/a.csv", PLANES);
    let profile = site.run("profile @in --table $t --json").exits(1).json();
    assert_eq!(profile["rows_over_limit"], 3);
    let [_, model, tail] = &profile["columns"].as_array().unwrap()[..] else {
        panic!("{profile}")
    };
    assert_eq!(model["collisions"], 2);
    assert_eq!(model["collisions_estimated"], false);
    assert_eq!(tail["collisions"], 0);
    site.load("--from @in")
        .commits([4, 0, 0])
        .finds("collisions", "warning");
}

fn planes() -> World {
    let world = World::new("CREATE TABLE t (id bigint, model varchar(7), tail varchar(3), d int)");
    world.write("schemas/t.yaml", "# ours\ntable: t\nsource: in\n");
    world.write("in/d=1/a.csv", "id,model,tail\n0,B747,N0\n");
    world.write("in/d=2/a.csv", PLANES);
    world
}

#[test]
fn the_costs_follow_a_trial_limit() {
    let world = planes();
    let mut console = Terminal::open(&world, "in");
    console
        .see("d=2")
        .press("  p")
        .see("2 chosen")
        .press("g")
        .see("At the limit of 7");
    console
        .see("2 distinct values")
        .see("3 rows (60%) lost")
        .see("first over in d=2");
    console
        .press(RIGHT)
        .see("If the limit were 8")
        .see("2 rows (40%) lost");
    console.press(LEFT).see("At the limit of 7");
    console.press("A").see("Copied");
    assert!(console.clipboard().contains(r#""model" TYPE varchar(16)"#));
}

#[test]
fn a_policy_holds_for_the_load_that_is_set_up_from_there() {
    let world = planes();
    let mut console = Terminal::open(&world, "in");
    console
        .see("d=2")
        .press("  p")
        .see("2 chosen")
        .press("g")
        .see("At the limit of 7");
    console
        .press("c")
        .see("too long for model")
        .press(DOWN)
        .press(ENTER)
        .see("policy: reject");
    console
        .press("j")
        .see("At the limit of 3")
        .press("c")
        .see("too long for tail");
    console.press(DOWN).press(ENTER).see("policy: reject");
    console.press("l").see("model=reject").press(ENTER);
    publish(&mut console);
    assert_eq!(world.sql("SELECT id FROM t ORDER BY 1"), ["0", "4"]);
}

#[test]
fn a_policy_can_be_saved_in_the_schema_file() {
    let world = planes();
    let mut console = Terminal::open(&world, "in");
    console
        .see("d=2")
        .press("  p")
        .see("2 chosen")
        .press("g")
        .see("At the limit of 7");
    console
        .press("c")
        .see("too long for model")
        .press(&DOWN.repeat(5))
        .press(ENTER)
        .see("Saved in");
    let file = std::fs::read_to_string(world.path("schemas/t.yaml")).unwrap();
    assert!(
        file.starts_with("# ours\n") && file.contains("overflow: fail}"),
        "{file}"
    );
    world.load("").is_refused("overflow");
    world
        .load("--column-overflow model=reject")
        .commits([3, 2, 0]);
}
