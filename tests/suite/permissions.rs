//! The grants that docs/permissions.md gives are enough, taken from the page as they stand.

use crate::support::files::notes;
use crate::support::manual::{Page, blocks_in};
use crate::support::{PASSWORD, World};

#[test]
fn the_documented_grants_are_enough_and_a_loader_owns_no_table() {
    let mut world = World::new("CREATE TABLE events (id bigint PRIMARY KEY, note varchar(5))");
    let name = world.name.clone();
    let page = Page::read("docs/permissions.md")
        .text
        .replace("analytics", &name);
    let own_roles = regex::Regex::new(r"\b(looker|loader|second_loader)\b").unwrap();
    let page = own_roles.replace_all(&page, format!("{name}_$1"));
    let blocks: Vec<&str> = blocks_in("sql", &page)
        .iter()
        .map(|block| block.body)
        .collect();
    let [to_look, to_load, to_share] = blocks[..] else {
        panic!("the page has other blocks: {blocks:?}")
    };
    world.sql(&format!(
        "REVOKE ALL ON SCHEMA public FROM PUBLIC; REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC"
    ));
    for role in ["looker", "loader", "second_loader"] {
        world.sql(&format!(
            "CREATE ROLE {name}_{role} LOGIN PASSWORD '{PASSWORD}'"
        ));
    }
    world.write(
        "in/a",
        notes(&[(1, "too long"), (2, "b"), (3, "c"), (5, "e")]),
    );

    world.sql(to_load);
    world.set("PGUSER", &format!("{name}_loader"));
    let load = |world: &World, mode: &str| {
        world.run(&format!("load events --from in --mode {mode} --yes --json"))
    };
    load(&world, "append").commits([4, 0, 0]);
    load(&world, "replace").commits([4, 0, 0]);
    world
        .run("gaps events --accept 4..4 --reason unused")
        .exits(0);
    world.run("doctor").exits(0);

    let on_the_table = to_load
        .lines()
        .filter(|line| line.starts_with("GRANT"))
        .collect::<String>();
    world.sql(&format!(
        "{} {to_share}",
        on_the_table.replace("_loader", "_second_loader")
    ));
    world.set("PGUSER", &format!("{name}_second_loader"));
    let merge = load(&world, "merge").commits([4, 0, 0]).json();
    world.sql("ALTER TABLE events ALTER note TYPE text; DELETE FROM events WHERE id = 2");
    world
        .run(&format!(
            "restore {} --yes --json",
            merge["load_id"].as_str().unwrap()
        ))
        .commits([1, 0, 0]);
    world
        .run("replay events --from in --yes --json")
        .commits([1, 0, 3]);

    world.sql(to_look);
    world.set("PGUSER", &format!("{name}_looker"));
    for line in [
        "tables events",
        "profile in --table events",
        "load events --from in --mode merge --dry-run",
    ] {
        world.run(line).exits(0);
    }
    assert_eq!(world.run("gaps events --json").json()["missing_ids"], 1);
    assert_eq!(
        world.sql("SELECT note FROM events ORDER BY id"),
        ["too long", "b", "c", "e"]
    );
}
