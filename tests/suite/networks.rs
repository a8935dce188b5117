//! Tunnels, several hosts, full and silent servers, and an S3 that is away for a while.

use std::fs::{Permissions, set_permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::stand_in::wire;

use crate::support::aws::Aws;
use crate::support::files::notes;
use crate::support::proxy::{Cut, Proxy};
use crate::support::saboteur::{Harm, Saboteur};
use crate::support::server::Server;
use crate::support::{Run, World, eventually, setting};

const TABLE: &str = "CREATE TABLE t (id bigint, note text)";

/// In place of `ssh`: it notes its arguments, and joins its pipes to that port of this machine.
const SSH: &str = r#"#!/bin/bash
echo "$*" >>"$HOME/ssh.log"
[ "${*: -1}" = me@bastion ] || { echo "Permission denied (publickey)." >&2; exit 255; }
target=${*: -3:1}
exec 3<>"/dev/tcp/127.0.0.1/${target##*:}"
cat <&3 2>&- &
exec cat >&3
"#;

#[test]
fn ssh_carries_the_session_and_tls_checks_the_real_name() {
    let mut world = World::new(TABLE);
    world.write("a", notes(&[(1, "a")]));
    world.write("bin/ssh", SSH);
    set_permissions(world.path("bin/ssh"), Permissions::from_mode(0o755)).unwrap();
    world.set(
        "PATH",
        &format!("{}:/usr/bin:/bin", world.path("bin").display()),
    );
    let certificates = setting("DUNNAGE_TEST_CERTIFICATES");
    let configure = |bastion: &str, host: &str| {
        let url =
            format!("postgresql://{host}/?sslmode=verify-full&sslrootcert={certificates}/root.crt");
        world.write(
            "dunnage.yaml",
            format!("environments: {{test: {{ssh: '{bastion}', warehouse: '{url}'}}}}"),
        );
    };
    configure("me@bastion", "localhost");
    world.load("--from a").fails(2, "config").says("--config");
    assert!(!world.path("ssh.log").exists());
    world
        .load("--from a --config dunnage.yaml")
        .commits([1, 0, 0]);
    let arguments = std::fs::read_to_string(world.path("ssh.log")).unwrap();
    assert!(
        arguments.contains(&format!(
            "-W localhost:{} -- me@bastion",
            setting("DUNNAGE_TEST_PG_PORT")
        )),
        "{arguments}"
    );
    configure("me@bastion", "inner.example");
    world
        .run("tables --json --config dunnage.yaml")
        .fails(4, "tls")
        .says("inner.example");
    configure("-oProxyCommand=x", "localhost");
    world
        .run("tables --json --config dunnage.yaml")
        .fails(4, "ssh")
        .says("Permission denied (publickey)");
}

#[test]
fn of_several_hosts_the_first_that_suits_is_used() {
    let read_only = Server::start("default_transaction_read_only = on");
    read_only.sql("BEGIN READ WRITE; CREATE TABLE elsewhere (id int); COMMIT");
    let world = World::new("");
    let tables = |role: &str| {
        let hosts = format!(
            "127.0.0.1:9,127.0.0.1:{},127.0.0.1:{}",
            read_only.port,
            setting("DUNNAGE_TEST_PG_PORT")
        );
        world.run(&format!(
            "tables --json --warehouse postgresql://{hosts}/postgres?target_session_attrs={role}"
        ))
    };
    for (role, is_first) in [
        ("any", true),
        ("read-only", true),
        ("primary", true),
        ("prefer-standby", true),
        ("read-write", false),
    ] {
        assert_eq!(
            tables(role).exits(0).stdout.contains("elsewhere"),
            is_first,
            "{role}"
        );
    }
    tables("standby")
        .fails(4, "connect")
        .says("is not a standby")
        .says("127.0.0.1:9");
}

#[test]
fn a_full_server_is_waited_for() {
    let server = Server::start("max_connections = 6\nfsync = off");
    let mut world = World::new("");
    world.set("PGPORT", &server.port);
    world.set("PGDATABASE", "postgres");
    world.write("a", notes(&[(1, "a")]));
    for nth in 0..16 {
        server.sql(&format!("CREATE TABLE t{nth} (id bigint, note text)"));
        world.write(
            &format!("schemas/t{nth}.yaml"),
            format!("table: t{nth}\nsource: {}", world.path("a").display()),
        );
    }
    world
        .run("load --all --jobs 16 --yes")
        .exits(0)
        .says("Waiting for a free connection");
    assert_eq!(server.sql("SELECT count(*) FROM dunnage.loads"), ["16"]);
}

#[test]
fn a_connection_that_goes_silent_is_noticed_and_a_slow_statement_is_not_taken_for_one() {
    let world = World::new(&format!(
        "{TABLE}; CREATE VIEW slow AS SELECT 1::bigint AS id FROM (SELECT pg_sleep(CASE WHEN \
         clock_timestamp() < now() + '1s' THEN 2.5 END)) s"
    ));
    world.write("a", notes(&[(1, "a")]));
    let through =
        |port: &str| format!("--warehouse postgresql://127.0.0.1:{port}/?keepalives_idle=1");
    let slow = world.start(&format!(
        "gaps slow {}",
        through(&setting("DUNNAGE_TEST_PG_PORT"))
    ));
    for (statement, cut) in [("LOCK TABLE", Cut::Hold), ("COPY ", Cut::HoldAnswer)] {
        let proxy = Proxy::new(&setting("DUNNAGE_TEST_PG_PORT"), Some((statement, cut)));
        world
            .load(&format!("--from a {}", through(&proxy.port)))
            .fails(4, "connection-lost")
            .says("went silent");
        eventually("the session has ended", || {
            world.sessions("application_name <> 'dunnage'") == 0
        });
    }
    Run::finish(slow).exits(0);
    assert!(world.table().is_empty());
}

#[test]
fn a_load_says_that_it_waits_for_s3_and_goes_on_when_it_is_back() {
    let mut world = World::new(TABLE);
    world.put("in/a", notes(&[(1, "a")]));
    let s3 = Saboteur::before_s3(&setting("DUNNAGE_TEST_S3_PORT"));
    world.set("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", s3.port));
    world.unset("AWS_MAX_ATTEMPTS");
    world.load("--from @in/ --dry-run").exits(0);
    let requests = s3.relent();
    for (moment, harm) in [
        (&requests[0], Harm::CutBefore),
        (requests.last().unwrap(), Harm::Refuse(503)),
    ] {
        s3.plan(moment, harm, true);
        let mut load = world.start("load t --from @in/ --mode replace --yes --json");
        let mut lines = BufReader::new(load.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        assert!(lines.any(|line| line.starts_with("Waiting for S3")));
        s3.relent();
        Run::finish(load).commits([1, 0, 0]);
    }
}

#[test]
fn a_cancel_request_waits_for_the_server_to_hang_up() {
    let world = World::new("CREATE VIEW slow AS SELECT 1::bigint AS id FROM pg_sleep(300)");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let gaps = world.start(&format!(
        "gaps slow --warehouse postgresql://127.0.0.1:{port}/"
    ));
    let (report, hung_up) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server =
                TcpStream::connect(format!("127.0.0.1:{}", setting("DUNNAGE_TEST_PG_PORT")))
                    .unwrap();
            let first = wire::sized(&mut client).unwrap();
            if first.starts_with(&wire::CANCEL_REQUEST.to_be_bytes()) {
                client
                    .set_read_timeout(Some(Duration::from_millis(300)))
                    .unwrap();
                _ = report.send(client.read(&mut [0]).is_ok());
            }
            server.write_all(&wire::framed(0, &first)[1..]).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
                std::thread::spawn(move || {
                    _ = (
                        std::io::copy(&mut from, &mut to),
                        to.shutdown(Shutdown::Both),
                    )
                });
            }
        }
    });
    eventually("it is busy", || {
        world.sessions("wait_event = 'PgSleep'") == 1
    });
    kill_process(Pid::from_child(&gaps), Signal::INT).unwrap();
    Run::finish(gaps).exits(130);
    assert!(!hung_up.recv().unwrap());
    eventually("its statement has ended", || {
        world.sessions("wait_event = 'PgSleep'") == 0
    });
}

const LISTING: &str =
    "<ListBucketResult><Contents><Key>x/a</Key><Size>7</Size></Contents></ListBucketResult>";

#[test]
fn keys_that_were_renewed_meanwhile_are_picked_up() {
    let mut world = World::new("");
    let keys =
        |id: &str| format!("[work]\naws_access_key_id = {id}\naws_secret_access_key = dummy\n");
    world.write(".aws/credentials", keys("OLD"));
    let file = world.path(".aws/credentials");
    let s3 = Aws::start(move |request, _| {
        std::fs::write(&file, keys("NEW")).unwrap();
        match request.headers["authorization"].contains("=OLD/") {
            true => (400, "<Error><Code>ExpiredToken</Code></Error>".into()),
            false => (200, LISTING.into()),
        }
    });
    world.set("AWS_ENDPOINT_URL", &s3.url);
    assert_eq!(
        world
            .run("ls @x/ --json --aws-profile work")
            .exits(0)
            .json()["bytes"],
        7
    );
}

#[test]
fn a_403_gives_its_reason_and_a_bucket_is_paid_for_or_asked_object_by_object() {
    let mut world = World::new("");
    let s3 = Aws::start(|request, _| match () {
        () if !request.headers.contains_key("x-amz-request-payer") => (
            403,
            "<Error><Code>AccessDenied</Code><Message>not allowed to kms:Decrypt</Message></Error>"
                .into(),
        ),
        () if request.line.starts_with("HEAD") && request.line.contains("/x/a ") => {
            (200, "7 bytes".into())
        }
        () if request.line.starts_with("HEAD") => (404, String::new()),
        () if ["prefix=&", "prefix= ", "metadata%2F"]
            .iter()
            .any(|prefix| request.line.contains(prefix)) =>
        {
            (200, "<ListBucketResult></ListBucketResult>".into())
        }
        () if request.line.contains("prefix=x%2F&") || request.line.contains("prefix=x%2F ") => {
            (200, LISTING.into())
        }
        () => (400, "<Error><Code>InvalidRequest</Code></Error>".into()),
    });
    world.set("AWS_ENDPOINT_URL", &s3.url);
    world
        .run("ls @x/ --json")
        .fails(4, "access-denied")
        .says("not allowed to kms:Decrypt");
    world.write(
        "dunnage.yaml",
        "environments: {test: {aws: {requester_pays: true}}}",
    );
    for source in ["@x/", "@x", "@x/a"] {
        assert_eq!(
            world.run(&format!("ls {source} --json")).exits(0).json()["bytes"],
            7,
            "{source}"
        );
    }
}

#[test]
fn a_certificate_of_version_1_is_enough_to_encrypt() {
    let world = World::new("");
    let certificates = setting("DUNNAGE_TEST_CERTIFICATES");
    let text = Command::new("openssl")
        .args([
            "x509",
            "-noout",
            "-text",
            "-in",
            &format!("{certificates}/plain.crt"),
        ])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&text.stdout).contains("Version: 1 "));
    for newest in ["TLSv1.2", "TLSv1.3"] {
        let server = Server::start(&format!(
            "ssl = on\nssl_cert_file = '{certificates}/plain.crt'\nssl_key_file = \
             '{certificates}/server.key'\nssl_max_protocol_version = '{newest}'"
        ));
        world
            .run(&format!(
                "tables --warehouse postgresql://127.0.0.1:{}/postgres?sslmode=require",
                server.port
            ))
            .exits(0);
    }
}
