//! Reaching the warehouse and S3: TLS, passwords, credentials and grants.

use std::fs::{Permissions, set_permissions};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::support::files::notes;
use crate::support::{PASSWORD, World, setting};

#[test]
fn tls_verifies_the_authority_and_the_name() {
    let world = World::new(
        "CREATE VIEW t AS SELECT unnest(ARRAY[1, CASE WHEN ssl THEN 2 ELSE 9 END]) AS id FROM \
         pg_stat_ssl WHERE pid = pg_backend_pid()",
    );
    let certificates = setting("DUNNAGE_TEST_CERTIFICATES");
    let connect = |host: &str, mode: &str, root: &str| {
        let root = if root.is_empty() {
            String::new()
        } else {
            format!("&sslrootcert={certificates}/{root}.crt")
        };
        world.run(&format!(
            "gaps t --json --warehouse postgresql://{host}/?hostaddr=127.0.0.1&sslmode={mode}{root}"
        ))
    };
    // The view has a gap exactly when the session is not encrypted.
    connect("localhost", "disable", "").exits(1);
    connect("localhost", "prefer", "").exits(0);
    connect("localhost", "require", "").exits(0);
    connect("localhost", "verify-full", "root").exits(0);
    connect("127.0.0.1", "verify-ca", "root").exits(0);
    connect("127.0.0.1", "verify-full", "root")
        .fails(4, "tls")
        .says("not valid for name");
    connect("localhost", "verify-full", "stranger").fails(4, "tls");
    connect("localhost", "verify-full", "").fails(4, "tls");
    connect("localhost", "require", "stranger").fails(4, "tls");
    connect("localhost", "verify-full", "absent")
        .fails(2, "tls")
        .says("absent.crt");
}

#[test]
fn the_password_comes_from_pgpass_if_only_its_owner_can_read_it() {
    let mut world = World::new("");
    world.unset("PGPASSWORD");
    world.run("tables --json").fails(4, "login").says(".pgpass");
    world.write(
        ".pgpass",
        format!(
            "other:*:*:*:wrong\n127.0.0.1:*:{}:tester:{PASSWORD}\n",
            world.name
        ),
    );
    set_permissions(world.path(".pgpass"), Permissions::from_mode(0o644)).unwrap();
    world
        .run("tables --json")
        .fails(4, "login")
        .says("chmod 600");
    set_permissions(world.path(".pgpass"), Permissions::from_mode(0o600)).unwrap();
    world.run("tables --json").exits(0);
}

#[test]
fn a_password_in_the_url_reaches_neither_the_output_nor_the_ledger() {
    let mut world = World::new("CREATE TABLE t (id bigint, note text)");
    world.unset("PG");
    world.write("a", notes(&[(1, "a customer's words")]));
    let url = |password: &str| {
        format!(
            "postgres://tester:{password}@127.0.0.1:{}/{}",
            setting("DUNNAGE_TEST_PG_PORT"),
            world.name
        )
    };
    world
        .load(&format!(
            "--from a --warehouse {}",
            url(&format!("{PASSWORD}x"))
        ))
        .fails(4, "login");
    world
        .load(&format!("--from a --warehouse {}?sslmod=x", url(PASSWORD)))
        .fails(2, "warehouse-url");
    world
        .load(&format!("--from a --warehouse {}", url(PASSWORD)))
        .commits([1, 0, 0])
        .says("--warehouse postgresql://tester@");
    let ledger = world
        .sql("SELECT * FROM dunnage.loads, dunnage.objects")
        .concat();
    assert!(
        !ledger.contains(PASSWORD) && !ledger.contains("customer's"),
        "{ledger}"
    );
    world.run("tables --json").fails(2, "no-warehouse");
}

#[test]
fn missing_credentials_and_a_dead_endpoint_are_named_and_change_nothing() {
    let mut world = World::new("CREATE TABLE t (id bigint, note text)");
    world.put("a", notes(&[(1, "x")]));
    world.set("AWS_ENDPOINT_URL", "http://127.0.0.1:9");
    world.set("AWS_MAX_ATTEMPTS", "1");
    world
        .load("--from @a")
        .fails(4, "s3-unreachable")
        .says("AWS_ENDPOINT_URL");
    world.unset("AWS_ACCESS_KEY_ID");
    world.unset("AWS_SECRET_ACCESS_KEY");
    world
        .load("--from @a")
        .fails(4, "aws-credentials")
        .says("--aws-profile");
    assert!(world.table().is_empty());
}

#[test]
fn a_bucket_in_another_region_is_followed_there() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::new("");
    world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://{}", listener.local_addr().unwrap()),
    );
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request: String = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match request.contains("/eu-west-1/s3/") {
                true if request.contains("secret") => {
                    ("403 Forbidden", "<Error><Code>AccessDenied</Code></Error>")
                }
                true => (
                    "200 OK",
                    concat!(
                        "<ListBucketResult><Contents><Key>x/a</Key><Size>7</Size></Contents>",
                        "</ListBucketResult>",
                    ),
                ),
                false => (
                    "301 Moved Permanently",
                    "<Error><Code>PermanentRedirect</Code></Error>",
                ),
            };
            let headers = format!(
                "x-amz-bucket-region: eu-west-1\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            write!(client, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    assert_eq!(world.run("ls @x/ --json").exits(0).json()["bytes"], 7);
    world
        .run("ls @secret/ --json")
        .fails(4, "access-denied")
        .says("s3:ListBucket");
}

#[test]
fn looking_needs_only_select_and_a_missing_ledger_grant_prints_the_sql() {
    let mut world = World::new("CREATE TABLE t (id bigint, note text)");
    let user = world.name.clone();
    world.sql(&format!(
        "CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON t TO {user}"
    ));
    world.set("PGUSER", &user);
    world.write("a", notes(&[(1, "x")]));
    for looking in [
        "tables t",
        "profile a --table t",
        "gaps t",
        "history",
        "load t --from a --mode replace --dry-run",
    ] {
        world.run(looking).exits(0);
    }
    world.sql(&format!("GRANT INSERT, UPDATE, DELETE ON t TO {user}"));
    let failure = world.load("--from a").fails(4, "ledger-permission").json();
    assert!(world.table().is_empty());
    world.sql(
        failure["error"]["hint"]
            .as_str()
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1,
    );
    world.load("--from a").commits([1, 0, 0]);
    world.sql("INSERT INTO dunnage.ledger_version VALUES (2)");
    world.load("--from a").fails(2, "ledger-version");
}
