//! Failed COPYs, external tables, temporary logins and `doctor`.

use serde_json::json;

use super::NOTES;
use crate::support::PASSWORD;
use crate::support::files::notes;
use crate::support::site::Site;
use crate::support::terminal::{ENTER, Terminal};

/// Makes a user with no rights, and has dunnage log in as it.
fn as_newcomer(site: &Site) -> String {
    let user = format!("IAM:{}", site.world.name);
    site.world.sql(&format!(
        "CREATE ROLE \"{user}\" LOGIN PASSWORD '{PASSWORD}'"
    ));
    site.world.write(
        "login.json",
        json!({"DbUser": user, "DbPassword": PASSWORD, "Expiration": "soon"}).to_string(),
    );
    site.configure(|text| {
        text.replace(&format!("tester:{PASSWORD}@"), "")
            + "    password_command: [cat, login.json]\n"
    });
    user
}

#[test]
fn anyones_failed_copy_is_listed_and_leads_to_its_histogram() {
    let site = Site::stand_in(NOTES);
    site.put("in/d=1/a.parquet", notes(&[(1, "ok"), (2, "日本語")]));
    site.error("COPY $t FROM '@in/' IAM_ROLE default FORMAT AS PARQUET");
    let history = site.run("history --json").exits(0).json();
    let failure = &history["failed_copies"][0];
    assert_eq!(
        [&failure["table"], &failure["file"], &failure["column"]],
        [
            &site.spelled("$t"),
            &site.spelled("@in/d=1/a.parquet"),
            "note"
        ]
    );
    assert_eq!(
        (
            &failure["limit"],
            &failure["length"],
            &history["failed_copies_note"]
        ),
        (&json!(5), &json!(9), &json!(null))
    );
    site.run("history")
        .exits(0)
        .says("note has 9 bytes for a limit of 5");

    let mut console = Terminal::open(&site.world, "");
    console
        .see("A COPY into")
        .press(ENTER)
        .see("note · bytes · all rows")
        .snapshot("redshift_lengths", &site.world);

    as_newcomer(&site);
    let hidden = site.run("history --json --config dunnage.yaml");
    assert_eq!(
        hidden.exits(0).says("SYSLOG ACCESS UNRESTRICTED").json()["failed_copies"],
        json!([])
    );
}

#[test]
fn external_tables_are_browsed_and_never_loaded() {
    let site = Site::stand_in(NOTES);
    site.world.sql(
        "INSERT INTO redshift.glue (schemaname, tablename, columnname, external_type, columnnum, \
         part_key) VALUES
         ('lake', 'clicks', 'day', 'string', 3, 1), ('lake', 'clicks', 'score', 'float', 1, 0), \
             ('lake', 'clicks', 'tags', 'array<string>', 2, 0)",
    );
    site.run("tables").exits(0).says("lake.clicks");
    let table = site.run("tables lake.clicks --json").exits(0).json();
    assert_eq!(
        [
            &table["kind"],
            &table["columns"][0]["type"],
            &table["columns"][1]["type"],
            &table["columns"][2]["default"]
        ],
        ["foreign", "real", "array<string>", "partition key"]
    );
    site.run("load lake.clicks --from . --yes --json")
        .fails(2, "not-a-table");
}

#[test]
fn doctor_prints_the_missing_grants_and_a_temporary_login_then_loads() {
    let site = Site::stand_in(NOTES);
    site.put("in/a", notes(&[(1, "a")]));
    site.world.write(
        "schemas/t.yaml",
        site.spelled("table: $t\nsource: \"@in/\""),
    );
    let user = as_newcomer(&site);
    let diagnosis = site
        .run("doctor --json --config dunnage.yaml")
        .exits(1)
        .says(&format!("{user} may not load"))
        .json();
    for grant in diagnosis["grants"].as_array().unwrap() {
        site.world.sql(grant.as_str().unwrap());
    }
    site.run("doctor --config dunnage.yaml")
        .exits(0)
        .says("The cluster can COPY from")
        .says("longest prefix of whole characters");
    site.load("--config dunnage.yaml").commits([1, 0, 0]);
    assert_eq!(
        site.run("history --json --config dunnage.yaml").json()["loads"][0]["database_user"],
        user
    );
    site.run("doctor --config dunnage.yaml")
        .exits(0)
        .says("may write the ledger");
}

#[test]
fn a_wrong_role_region_or_behaviour_is_named() {
    let site = Site::stand_in(NOTES);
    site.put("a", notes(&[(1, "a")]));
    let wrong = "--iam-role arn:aws:iam::123456789012:role/other";
    site.load(&format!("--from @a {wrong}"))
        .fails(4, "copy-access");
    site.run(&format!("doctor {wrong}"))
        .exits(1)
        .says("✗ role")
        .says("not authorized to assume");
    site.world.sql(
        "CREATE OR REPLACE FUNCTION redshift.length(text) RETURNS integer LANGUAGE sql AS \
         'SELECT octet_length($1)'",
    );
    site.configure(|text| {
        text.replace("127.0.0.1:", "w.1.eu-west-1.redshift-serverless.example:")
            .replace("?ssl", "?hostaddr=127.0.0.1&ssl")
    });
    site.run("doctor")
        .exits(1)
        .says("is in us-east-1, and the cluster in eu-west-1")
        .says("✗ probe");
}
