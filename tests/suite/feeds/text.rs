//! The settings that say how a text file is laid out.

use super::{replace_with, rows_of, state, table};

#[test]
fn preambles_comments_and_long_delimiters_compose() {
    let world = table(
        "id int, note text",
        "skip_rows: 2\ncomment: '#'\ndelimiter: '~|~'\nnull_as: [NA, '#N/A']",
    );
    let text =
        "\"open\r\n\r\n#v1\r\nid~|~note\r\n1~|~a|b~\r\n# \"x\r\n2~|~\"#1\n#2~|~\"\r\n3~|~#N/A\r\n";
    assert_eq!(
        rows_of(&world, "a.txt", text)[..2],
        ["1|a|b~", "2|#1\n#2~|~"]
    );
    assert_eq!(world.sql("SELECT id FROM t WHERE note IS NULL"), ["3"]);
    replace_with(&world, "a.txt", format!("{text}x~|~y\r\n"))
        .is_refused("bad-record")
        .says("(line 10)");

    // Some delimiter lies across the end of each buffer.
    let many: String = (0..40_000).map(|id| format!("{id}~|~x\n")).collect();
    replace_with(&world, "a.txt", format!("\n\nid~|~note\n{many}")).commits([40_000, 0, 0]);
    assert_eq!(world.sql("SELECT DISTINCT note FROM t"), ["x"]);
}

#[test]
fn empty_fields_past_the_header_are_padding_unless_they_may_be_a_shift() {
    let world = table("id int, name text, city text", "");
    assert_eq!(
        rows_of(&world, "a", "id,name,city\n1,Ann,Oslo,\n2,Bo,Lima,,\"\"\n"),
        ["1|Ann|Oslo", "2|Bo|Lima"]
    );
    replace_with(
        &world,
        "a.csv",
        "id,name,city\n1,Ann,\n2,Smith,John,\n3,Bo,Lima\n",
    )
    .is_refused("bad-record")
    .says("row 2");
    replace_with(&world, "a.csv", "id,name,city\n1,Ann,Washington, D.C.\n")
        .is_refused("bad-record");
}

#[test]
fn only_a_nameless_column_of_row_numbers_is_bookkeeping() {
    let world = table("id int", "");
    assert_eq!(
        rows_of(&world, "r.csv", "\"\",\"id\"\n\"1\",7\n\"5\",9\n"),
        ["7", "9"]
    );
    let ddl = world.run("ddl in --table new");
    assert!(!ddl.exits(0).stdout.contains("column_1"), "{ddl:?}");
    replace_with(&world, "a.csv", ",id\n2024-01-01,7\n").is_refused("extra-column");
}

#[test]
fn records_are_found_in_any_envelope_and_a_broken_one_is_never_set_aside() {
    let world = table("id int", "records: data.items\nbad_records: reject");
    let pages = "{\"next\":\"}\",\"data\":{\"n\":[1,{\"items\":2}],\"items\":[{\"id\":1},\n\
        {\"id\":2}],\"z\":1}}\n\
        [{\"data\":[{\"items\":{\"id\":3}},{\"items\":[]}]}] {\"data\":null}";
    assert_eq!(rows_of(&world, "a.json", pages), ["1", "2", "3"]);
    replace_with(
        &world,
        "a.json",
        r#"{"data":{"items":[{"id":1},7,{"id":"x"}]}}"#,
    )
    .commits([1, 2, 0]);
    for (text, cause) in [
        (r#"{"data":{"items":[{"id":1}]}"#, "cut short"),
        (r#"{"data":{"items":[{"id":1},{"id":"#, "cut short"),
        (r#"{"data":{"rows":[{"id":1}]}}"#, "has no `data.items`"),
        (r#"{"error":"throttled"}"#, "has no `data.items`"),
    ] {
        replace_with(&world, "a.json", text)
            .fails(4, "unreadable-file")
            .says(cause);
    }
}

#[test]
fn a_line_that_does_not_match_is_a_bad_record() {
    let world = table(
        "id int, note text",
        "format: lines\npattern: '^(?P<id>\\d+)( (?<note>.+))?$'",
    );
    let log = "1 a b\n\n2\n  at Main.java\n";
    replace_with(&world, "a.log", log)
        .is_refused("bad-record")
        .says("does not match the pattern (line 4)");
    world.load("--bad-records reject").commits([2, 1, 0]);
    for (settings, cause) in [
        ("format: lines", "need each other"),
        ("format: lines\npattern: '(a'", "unclosed group"),
        ("format: lines\npattern: (a)", "no named group"),
    ] {
        state(&world, settings);
        world.load("").fails(2, "config").says(cause);
    }
}

#[test]
fn a_spelling_of_null_stays_as_it_was_typed() {
    let world = table("id int, n numeric", "");
    for (stated, field) in [
        ("NULL", "NULL"),
        ("-999.0", "-999.0"),
        ("[x, NULL]", "NULL"),
        ("NA", "\"NA\""),
    ] {
        state(&world, &format!("null_as: {stated}"));
        replace_with(&world, "a.csv", format!("id,n\n1,{field}\n")).exits(0);
        world.load("--mode replace --set header=true").exits(0);
        assert_eq!(world.sql("SELECT n IS NULL FROM t"), ["t"], "{stated}");
    }
}

#[test]
fn settings_on_the_command_line_reach_every_command_and_stay_with_the_load() {
    let world = crate::support::World::new("CREATE TABLE t (id int, note varchar(2), born date)");
    world.write(
        "in/a.txt",
        "id::note::born\n1::long::05.03.2024\n3::b::06.03.2024\n4::c::never\n",
    );
    let set = "--set delimiter=:: --set columns.born.parse=%d.%m.%Y";
    world
        .run(&format!("profile in {set} --json"))
        .exits(0)
        .says("\"note\"");
    world
        .run(&format!("ddl in --table new {set}"))
        .exits(0)
        .says("\"born\" date");
    let load = world.run(&format!(
        "load t --from in --key id --bad-records reject --yes --json {set}"
    ));
    let id = load.commits([2, 1, 0]).says("--set delimiter=::").load_id();
    world
        .run(&format!("gaps t --id id --from in {set}"))
        .exits(1)
        .says("absent");

    world.sql("ALTER TABLE t ALTER note TYPE text");
    world.run(&format!("restore {id} --yes")).exits(0);
    world
        .run(&format!("retry {id} --bad-records null --yes"))
        .exits(0);
    assert_eq!(
        world.sql("SELECT note, born FROM t WHERE id = 1"),
        ["long|2024-03-05"]
    );
    assert_eq!(world.table().len(), 3);
    world
        .run("profile in --set delimter=x")
        .exits(2)
        .says("--set: unknown field `delimter`");
    world
        .run("profile in --set delimiter")
        .exits(2)
        .says("is not KEY=VALUE");
}

#[test]
fn the_schema_files_policy_holds_unless_a_load_has_its_own() {
    let world = table("id int, n int", "bad_records: null");
    replace_with(&world, "a.csv", "id,n\n1,x\n")
        .commits([1, 0, 0])
        .finds("nulled", "warning");
    world
        .load("--mode replace --bad-records fail")
        .is_refused("bad-record");
}
