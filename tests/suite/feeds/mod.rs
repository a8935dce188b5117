//! Feeds as their writers write them: what needs no setting, each setting, and the suggestions.

mod changes;
mod columns;
mod constraints;
mod containers;
mod delta;
mod formats;
mod glue;
mod iceberg;
mod recipes;
mod suggestions;
mod text;
mod upstream;

use crate::support::site::Site;
use crate::support::{Run, World};

/// The table `t`, whose files go into the folder `in`.
fn table(columns: &str, settings: &str) -> World {
    let world = World::new(&format!("CREATE TABLE t ({columns})"));
    state(&world, settings);
    world
}

fn state(world: &World, settings: &str) {
    world.write(
        "schemas/t.yaml",
        format!("table: t\nsource: in\n{settings}\n"),
    );
}

fn state_at(site: &Site, settings: &str) {
    site.world.write(
        "schemas/t.yaml",
        site.spelled(&format!("table: $t\n{settings}\n")),
    );
}

/// Makes one file all of the table, if it loads.
fn replace_with(world: &World, name: &str, contents: impl AsRef<[u8]>) -> Run {
    _ = std::fs::remove_dir_all(world.path("in"));
    world.sql("DELETE FROM t");
    world.write(&format!("in/{name}"), contents);
    world.load("--reload --allow foreign-rows")
}

#[track_caller]
fn rows_of(world: &World, name: &str, contents: impl AsRef<[u8]>) -> Vec<String> {
    replace_with(world, name, contents).exits(0);
    world.table()
}
