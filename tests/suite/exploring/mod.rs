//! `rows`, `profile --stats` and `compare`, none of which has a warehouse.

mod compare;
mod rows;
mod values;

use crate::support::World;

fn without_warehouse() -> World {
    let mut world = World::new("");
    world.unset("PG");
    world
}
