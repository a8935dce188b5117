//! `dunnage.yaml` and the schema files.

use crate::support::World;
use crate::support::files::notes;

fn world() -> World {
    let world = World::new("CREATE TABLE t (id bigint, note varchar(3))");
    world.write("in/a", notes(&[(1, "long")]));
    world
}

#[test]
fn a_mistyped_key_names_its_file_and_line_and_nothing_is_loaded() {
    let world = world();
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\ncolumns:\n  - {name: id, type: bigint}\n  - {name: note, type: \
         text, overflw: fail}\n",
    );
    world
        .load("")
        .fails(2, "config")
        .says("t.yaml")
        .says("unknown field `overflw`")
        .says("line 5");
    world.write(
        "schemas/t.yaml",
        "table: t\ncolumns:\n  - {name: id, type: numeric(10,2)}\n",
    );
    world
        .load("--from in")
        .fails(2, "config")
        .says("put quotes around a type");
    world.write(
        "dunnage.yaml",
        "environments:\n  prod:\n    protectd: true\n",
    );
    world
        .load("--from in")
        .fails(2, "config")
        .says("dunnage.yaml")
        .says("line 3");
    world.write("dunnage.yaml", "version: 2\n");
    world
        .load("--from in")
        .fails(2, "config")
        .says("upgrade dunnage");
    assert!(world.table().is_empty());
}

#[test]
fn a_broken_file_for_another_table_is_not_in_the_way() {
    let world = world();
    world.write("schemas/other.yaml", "table: other\nmod: merge\n");
    world.load("--from in").commits([1, 0, 0]);
}

#[test]
fn files_as_windows_saves_them_mean_the_same() {
    let world = world();
    world.write("dunnage.yaml", "\u{feff}version: 1\r\nschemas: tables\r\n");
    world.write(
        "tables/t.YML",
        "\u{feff}table: Public.T\r\nsource: in/\r\ncolumns:\r\n- {name: ID, type: BIGINT}\r\n- \
         {name: Note, type: VARCHAR(3), overflow: fail}\r\n",
    );
    world.load("").is_refused("overflow");
}

#[test]
fn an_environment_is_chosen_and_never_guessed() {
    let world = world();
    let environments = "environments:
  prod:
    warehouse: postgresql://loader@127.0.0.1:9/analytics?sslmode=verify-full
    protected: true
    iam_role: arn:aws:iam::123456789012:role/redshift-copy
    scratch: s3://my-bucket/dunnage/
    aws: {profile: prod, region: eu-west-1}
    slack_webhook_env: SLACK_WEBHOOK_URL
  test: {ledger_schema: Audit}
";
    world.write("dunnage.yaml", environments);
    world
        .load("--from in")
        .fails(2, "config")
        .says("prod, test");
    world
        .load("--from in --env tset")
        .fails(2, "config")
        .says("no environment `tset`");
    world
        .load("--from in --env prod")
        .fails(4, "connect")
        .says("loader@127.0.0.1:9/analytics");
    world
        .load("--from in --env test")
        .commits([1, 0, 0])
        .says("--env test");
    assert_eq!(world.sql(r#"SELECT count(*) FROM "Audit".loads"#), ["1"]);
}

#[test]
fn a_password_command_runs_only_from_a_file_that_was_chosen() {
    let mut world = world();
    world.unset("PGPASSWORD");
    world.write("secret", format!("{}\n", crate::support::PASSWORD));
    world.write(
        "dunnage.yaml",
        "environments:\n  prod:\n    password_command: [sh, -c, 'touch ran; cat secret']\n",
    );
    world
        .run("tables --json")
        .fails(2, "config")
        .says("--config");
    assert!(!world.path("ran").exists());
    world
        .run("tables --config dunnage.yaml")
        .exits(0)
        .says("public.t");
    world.write(
        "dunnage.yaml",
        "environments:\n  prod:\n    password_command: [sh, -c, 'cat secret >&2; exit 3']\n",
    );
    world
        .run("tables --config dunnage.yaml --json")
        .fails(4, "password-command");
}
