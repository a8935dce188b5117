//! Rows that only PostgreSQL can tell are bad.

use super::{replace_with, table};
use crate::support::World;

#[test]
fn each_is_a_bad_record_with_its_place_under_the_loads_policy() {
    let world = World::new(
        "CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (7);
         CREATE DOMAIN code AS text CHECK (VALUE ~ '^[a-z]+$');
         CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), parent int REFERENCES parents,
           boss int REFERENCES t, ip inet, doc xml, code code, CONSTRAINT small CHECK (n < id * \
             10))",
    );
    super::state(&world, "");
    let rows = "id,n,parent,boss,ip,doc,code\n1,5,7,8,::1,<a/>,x\n2,-1,,,,,\n3,,8,,,,\n\
        4,,,99,,,\n5,,,,999.1,,\n6,,,,,<a>,\n7,,,,,,X\n8,,,,,,\n";
    world.write("in/a.csv", rows);
    let refusal = world.load("--dry-run");
    for said in [
        "a.csv row 2: `-1` breaks the CHECK t_n_check (line 3)",
        "row 3: `8` has no row in parents",
        "row 4: `99` has no row in t",
        "row 5: `999.1` is not taken for inet",
        "row 6: `<a>` is not taken for xml",
        "row 7: `X` is not taken for code",
    ] {
        refusal.is_refused("bad-record").says(said);
    }
    let id = world
        .load("--bad-records reject")
        .commits([2, 6, 0])
        .load_id();
    world.sql("INSERT INTO parents VALUES (8)");
    world
        .run(&format!("retry {id} --yes --json"))
        .commits([1, 5, 0]);
    assert_eq!(world.sql("SELECT id FROM t ORDER BY 1"), ["1", "3", "8"]);

    world.write("in/a.csv", "id,n\n1,-1\n");
    world
        .load("--mode merge --bad-records null")
        .commits([1, 0, 0]);
    assert_eq!(world.sql("SELECT n IS NULL FROM t WHERE id = 1"), ["t"]);
    world.write("in/a.csv", "id,n\n1,50\n");
    world
        .load("--mode merge --bad-records null")
        .is_refused("bad-record")
        .says("the row breaks the CHECK small");
}

#[test]
fn a_row_is_judged_as_it_would_be_stored() {
    let world = table(
        "id int PRIMARY KEY, note varchar(3) CHECK (length(note) < 4), plan text DEFAULT 'free' \
         CHECK (plan IS NOT NULL)",
        "bad_records: reject",
    );
    replace_with(&world, "a.csv", "id,note\n1,too long\n").commits([1, 0, 0]);
    world.write("in/b.json", "{\"id\":1}\n{\"id\":2,\"plan\":\"paid\"}");
    world
        .load("--mode merge --exclude a.csv")
        .commits([2, 0, 0]);
    assert_eq!(
        world.sql("SELECT plan FROM t ORDER BY id"),
        ["free", "paid"]
    );
}

#[test]
fn an_extensions_type_takes_its_own_text() {
    let world = World::new("CREATE EXTENSION hstore; CREATE TABLE t (id int, tags hstore)");
    super::state(&world, "bad_records: reject");
    replace_with(&world, "a.csv", "id,tags\n1,a=>1\n2,a=>\n").commits([1, 1, 0]);
    assert_eq!(world.sql("SELECT tags -> 'a' FROM t"), ["1"]);
}
