//! `undo`, on every warehouse.

use super::{describe, keeping, repair, undo};
use crate::support::files::notes;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::{PASSWORD, eventually};

on_every_warehouse! {
    every_mode_is_taken_back_and_its_files_are_new_again(
        "id bigint, note varchar(5), d integer, own integer DEFAULT 3"
    )
    a_later_change_is_never_lost("id bigint PRIMARY KEY, note varchar(9)")
    twins_of_its_rows_stay("id bigint, note varchar(5)")
    a_later_load_that_skipped_its_keys_is_loaded_again("id bigint, note varchar(5)")
    rows_that_were_loaded_again_are_not_doubled("id bigint, note varchar(5)")
    without_kept_rows_it_says_what_to_do("id bigint, note varchar(5)")
    a_replay_and_a_restore_are_taken_back("id bigint PRIMARY KEY, note varchar(5)")
    the_table_may_have_changed_its_shape("id bigint PRIMARY KEY, note varchar(5), gone integer")
}

fn kept_tables(site: &Site) -> Vec<String> {
    site.world
        .sql("SELECT oid::regclass FROM pg_class WHERE relname LIKE 'kept%' AND relkind = 'r'")
}

fn every_mode_is_taken_back_and_its_files_are_new_again(site: &Site) {
    site.put("old/d=1/a", notes(&[(1, "old"), (2, "NULL")]));
    site.put("old/d=2/a", notes(&[(4, "old")]));
    site.put("in/d=1/a", notes(&[(2, "too long"), (3, "new")]));
    site.load("--from @old").commits([3, 0, 0]);
    site.sql("UPDATE $t SET own = 7");
    let before = site.table();
    for (flags, changes) in [
        ("", [2, 0, 0]),
        ("--key id", [1, 0, 0]),
        ("--mode merge --key id", [1, 1, 0]),
        ("--mode replace-partition", [2, 0, 2]),
        ("--mode replace", [2, 0, 3]),
        ("--mode replace --key id", [1, 1, 2]),
    ] {
        let id = keeping(site, &format!("--from @in {flags}"));
        let after = site.table();
        let planned = site
            .run(&format!("undo {id} --dry-run --json"))
            .exits(0)
            .json();
        assert_eq!(
            ["deleted", "updated", "inserted"].map(|key| planned["undoes"][key].as_u64().unwrap()),
            changes,
            "{flags}"
        );
        assert_eq!(site.table(), after);
        let done = undo(site, &id);
        assert_eq!(
            done.commits([changes[1] + changes[2], 0, 0]).json()["rows_deleted"],
            changes[0]
        );
        assert_eq!(site.table(), before, "{flags}");
        undo(site, &id).does_nothing();
        undo(site, &done.load_id()).fails(3, "no-undo");
        assert_eq!(
            site.run(&format!("history {id} --json")).json()["undone_by"],
            done.load_id()
        );
        site.load("--from @old").does_nothing();
    }
}

fn a_later_change_is_never_lost(site: &Site) {
    site.put("in/a", notes(&[(1, "new"), (2, "new"), (3, "same")]));
    site.sql("INSERT INTO $t VALUES (1, 'old'), (3, 'same'), (4, 'other')");
    let id = keeping(site, "--from @in --mode merge");
    site.sql("UPDATE $t SET note = 'by hand' WHERE id >= 3; INSERT INTO $t VALUES (5, 'later')");
    for change in [
        "UPDATE $t SET note = 'by hand' WHERE id = 1",
        "DELETE FROM $t WHERE id = 1",
    ] {
        site.sql(change);
        let changed = site.table();
        undo(site, &id).is_refused("later-changes");
        assert_eq!(site.table(), changed);
    }
    undo(site, &format!("{id} --allow later-changes")).exits(0);
    assert_eq!(site.table(), ["3|by hand", "4|by hand", "5|later"]);

    let before = site.table();
    let first = keeping(site, "--from @in --mode merge");
    let same_again = keeping(site, "--from @in --mode merge");
    undo(site, &first).exits(3);
    undo(site, &same_again).exits(0);
    undo(site, &first).exits(0);
    assert_eq!(site.table(), before);
}

fn twins_of_its_rows_stay(site: &Site) {
    site.put("in/a", notes(&[(1, "a"), (1, "a"), (2, "NULL")]));
    site.load("--from @in").commits([3, 0, 0]);
    let once = site.table();
    let doubled = keeping(site, "--from @in --reload");
    undo(site, &doubled).exits(0);
    assert_eq!(site.table(), once);
    site.load("--from @in").does_nothing();

    let doubled = keeping(site, "--from @in --reload");
    repair(site, "--from @in --delete-extra").exits(0);
    undo(site, &doubled).is_refused("later-changes");
    assert_eq!(site.table(), once);
}

fn a_later_load_that_skipped_its_keys_is_loaded_again(site: &Site) {
    site.put("staging/a", notes(&[(1, "test"), (2, "test")]));
    site.put("in/a", notes(&[(1, "one"), (2, "two"), (3, "three")]));
    let mistake = keeping(site, "--from @staging --key id");
    site.load("--from @in --key id").commits([1, 0, 2]);
    undo(site, &mistake).exits(0);
    site.load("--from @in").is_refused("ledger-stale");
    site.load("--from @in --key id").commits([2, 0, 1]);
    assert_eq!(site.table(), ["1|one", "2|two", "3|three"]);
    site.load("--from @in --key id").does_nothing();
}

fn rows_that_were_loaded_again_are_not_doubled(site: &Site) {
    site.put("in/a", notes(&[(1, "a")]));
    site.put("wrong/a", notes(&[(9, "x")]));
    site.load("--from @in").commits([1, 0, 0]);
    let wrong = keeping(site, "--from @wrong --mode replace");
    site.load("--from @in").commits([1, 0, 0]);
    undo(site, &wrong).is_refused("later-changes");
    undo(site, &format!("{wrong} --allow later-changes")).exits(0);
    assert_eq!(site.table(), ["1|a"]);
}

fn without_kept_rows_it_says_what_to_do(site: &Site) {
    for name in ["a", "b", "c", "d"] {
        site.put(&format!("{name}/a"), notes(&[(1, name)]));
    }
    let unkept = site.load("--from @a");
    assert_eq!(unkept.json()["undo"]["until"], serde_json::Value::Null);
    undo(site, &unkept.load_id())
        .fails(3, "no-undo")
        .says("dunnage diff");
    assert_eq!(kept_tables(site), [""; 0]);

    describe(site, "keep_undo: 1s\n");
    let brief = site.load("--from @b").load_id();
    eventually("it expires", || {
        site.run(&format!("undo {brief} --dry-run")).code == Some(3)
    });
    site.load("--from @c --keep-undo 0s").exits(0);
    assert_eq!(kept_tables(site), [""; 0]);

    describe(site, "");
    site.configure(|text| text + "    keep_undo: 2d\n");
    let emptied = site
        .run("load $t --from @d --yes")
        .says("To undo it, until")
        .printed("undo")
        .to_owned();
    site.world
        .sql(&format!("DELETE FROM {}", kept_tables(site)[0]));
    site.world
        .shell(&format!("{emptied} --yes"))
        .exits(3)
        .says("not all there");
    assert_eq!(site.table().len(), 4);
}

fn a_replay_and_a_restore_are_taken_back(site: &Site) {
    site.put("in/a", notes(&[(1, "too long"), (2, "b"), (3, "c")]));
    let load = site.load("--from @in").load_id();
    site.sql("DELETE FROM $t WHERE id = 2; ALTER TABLE $t ALTER COLUMN note TYPE varchar(50)");
    let before = site.table();
    for command in ["replay $t --from @in".to_owned(), format!("restore {load}")] {
        for _ in 0..2 {
            let id = site
                .run(&format!("{command} --keep-undo 1d --yes --json"))
                .load_id();
            assert_ne!(site.table(), before);
            undo(site, &id).exits(0);
            assert_eq!(site.table(), before);
        }
    }
    let made = site
        .run("load $t_made --from @in --create --keep-undo 1d --yes --json")
        .load_id();
    undo(site, &made).exits(0);
    assert_eq!(site.sql("SELECT count(*) FROM $t_made"), ["0"]);
}

fn the_table_may_have_changed_its_shape(site: &Site) {
    site.put("in/a", notes(&[(1, "new"), (2, "new")]));
    site.sql("INSERT INTO $t VALUES (1, 'old', 1)");
    let id = keeping(site, "--from @in --mode merge");
    site.sql(
        "ALTER TABLE $t ALTER COLUMN note TYPE varchar(50); ALTER TABLE $t DROP COLUMN gone; \
         ALTER TABLE $t ADD COLUMN added integer; UPDATE $t SET added = 5 WHERE id = 2",
    );
    undo(site, &id).is_refused("later-changes");
    site.sql("UPDATE $t SET added = NULL");
    undo(site, &id)
        .is_refused("later-changes")
        .says("if column gone has been renamed to added");
    undo(site, &format!("{id} --allow later-changes")).exits(0);
    assert_eq!(site.table(), ["1|old|NULL"]);
}

#[test]
fn what_the_server_filled_in_comes_back_and_referring_rows_stay() {
    let site = Site::postgres(
        "n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id bigint UNIQUE, note varchar(5), \
         at timestamptz DEFAULT clock_timestamp(), f float8 DEFAULT random(), \
         loud text GENERATED ALWAYS AS (upper(note)) STORED",
    );
    site.put("in/a", notes(&[(1, "new"), (3, "new")]));
    site.sql("INSERT INTO $t (id, note) VALUES (1, 'old'), (2, 'old')");
    let before = site.table();
    for flags in ["--mode replace", "--mode replace --key id"] {
        undo(&site, &keeping(&site, &format!("--from @in {flags}"))).exits(0);
        assert_eq!(site.table(), before);
    }
    site.sql(
        "CREATE TABLE $t_child (id bigint REFERENCES $t (id)); INSERT INTO $t_child VALUES (1)",
    );
    let merge = keeping(&site, "--from @in --mode merge --key id");
    site.sql("INSERT INTO $t_child VALUES (3)");
    undo(&site, &merge).fails(3, "no-undo");
    site.sql(
        "DROP TABLE $t_child; CREATE TABLE $t_child (id bigint REFERENCES $t (id) ON DELETE \
         CASCADE); INSERT INTO $t_child VALUES (3)",
    );
    undo(&site, &merge).is_refused("side-effects");
    site.sql(
        "DROP TABLE $t_child; CREATE TABLE $t_child (id bigint REFERENCES $t (id)); INSERT \
         INTO $t_child VALUES (1)",
    );
    undo(&site, &merge).exits(0);
    assert_eq!(site.table(), before);
}

#[test]
fn a_way_back_that_cannot_be_had_is_not_promised() {
    let site = Site::postgres("id bigint PRIMARY KEY, note varchar(5)");
    site.put("in/a", notes(&[(1, "a")]));
    site.sql("CREATE TABLE $t_child (id bigint REFERENCES $t ON DELETE CASCADE)");
    let replace = "--from @in --mode replace --allow side-effects";
    site.load(&format!("{replace} --keep-undo 7d"))
        .is_refused("no-undo")
        .says("--keep-undo 0s");
    site.configure(|text| text + "    keep_undo: 2d\n");
    site.load(replace)
        .commits([1, 0, 0])
        .finds("no-undo", "warning");
    assert_eq!(kept_tables(&site), [""; 0]);
}

#[test]
fn kept_rows_are_read_only_by_those_who_may_read_the_table() {
    let site = Site::postgres("id bigint, note varchar(9)");
    let name = &site.world.name;
    site.put("in/a", notes(&[(1, "new")]));
    site.sql(&format!(
        "INSERT INTO $t VALUES (1, 'secret'); CREATE ROLE {name}_stranger; \
         CREATE ROLE {name}_mate LOGIN PASSWORD '{PASSWORD}'; \
         ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, {name}_mate; \
         ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO PUBLIC; \
         GRANT USAGE ON SCHEMA {name} TO PUBLIC; GRANT ALL ON $t TO {name}_mate"
    ));
    let id = keeping(&site, "--from @in --mode replace");
    let read = |role: &str| {
        format!(
            "SET LOCAL ROLE {name}_{role};SELECT count(*) FROM {}",
            kept_tables(&site)[0]
        )
    };
    assert!(site.error(&read("stranger")).contains("permission denied"));
    assert_eq!(site.sql(&read("mate")), ["2"]);
    site.sql(&format!("REVOKE SELECT ON $t FROM {name}_mate"));
    assert_eq!(site.sql(&read("mate")), ["0"]);

    site.sql(&format!("GRANT SELECT ON $t TO {name}_mate"));
    site.configure(|text| text.replace("//tester:", &format!("//{name}_mate:")));
    undo(&site, &id).exits(0);
    assert_eq!(site.table(), ["1|secret"]);
    site.sql("DROP TABLE $t");
}

#[test]
fn a_loader_who_owns_only_the_ledger_keeps_rows_there_and_its_readers_see_none() {
    let site = Site::postgres("id bigint, note varchar(9)");
    let name = &site.world.name;
    site.put("in/a", notes(&[(1, "new")]));
    site.sql(&format!(
        "INSERT INTO $t VALUES (1, 'secret'); CREATE ROLE {name}_auditor; \
         CREATE ROLE {name}_loader LOGIN PASSWORD '{PASSWORD}'; \
         CREATE SCHEMA {name}_ledger AUTHORIZATION {name}_loader; \
         GRANT USAGE ON SCHEMA {name}, {name}_ledger TO PUBLIC; GRANT ALL ON $t TO {name}_loader"
    ));
    site.configure(|text| text.replace("//tester:", &format!("//{name}_loader:")));
    let id = keeping(&site, "--from @in --mode replace");
    site.sql(&format!(
        "GRANT ALL ON ALL TABLES IN SCHEMA {name}_ledger TO {name}_auditor"
    ));
    let read = format!(
        "SET LOCAL ROLE {name}_auditor;SELECT count(*) FROM {}",
        kept_tables(&site)[0]
    );
    assert_eq!(site.sql(&read), ["0"]);
    undo(&site, &id).exits(0);
    assert_eq!(site.table(), ["1|secret"]);

    site.sql(&format!("ALTER SCHEMA {name}_ledger OWNER TO tester"));
    site.load("--from @in --mode replace --keep-undo 1d")
        .is_refused("no-undo")
        .says("CREATE SCHEMA");
}
