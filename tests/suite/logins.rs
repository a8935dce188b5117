//! Passwords from Secrets Manager and from IAM.

use std::io::Write;
use std::net::TcpListener;

use serde_json::json;

use crate::stand_in::wire;
use crate::support::aws::{Aws, ask_botocore, judged};
use crate::support::files::notes;
use crate::support::{PASSWORD, World, setting};

const CLUSTER: &str = "etl.c1x.eu-west-1.redshift.amazonaws.com";

/// Every name stands for this machine.
fn configure(world: &mut World, aws: &Aws, user_and_host: &str, login: &str) {
    let url = format!(
        "postgresql://{user_and_host}:{}/{}?hostaddr=127.0.0.1",
        setting("DUNNAGE_TEST_PG_PORT"),
        world.name
    );
    world.write(
        "dunnage.yaml",
        format!("environments:\n  test:\n    warehouse: {url}\n    login: {login}\n"),
    );
    world.unset("PG");
    world.set("AWS_REGION", "us-east-2");
    world.set("AWS_ENDPOINT_URL", &aws.url);
}

fn with_file() -> World {
    let world = World::new("CREATE TABLE t (id bigint, note text)");
    world.write("a", notes(&[(1, "a")]));
    world
}

fn secret(value: serde_json::Value) -> (u16, String) {
    (
        200,
        json!({ "SecretString": value.to_string() }).to_string(),
    )
}

#[test]
fn a_secret_is_read_once_and_again_when_it_has_been_rotated() {
    let mut world = with_file();
    let aws = Aws::start(|_, earlier| match earlier {
        0 => (400, r#"{"__type":"ThrottlingException"}"#.into()),
        1 => secret(json!({ "username": "tester", "password": "stale" })),
        _ => secret(json!({ "username": "tester", "password": PASSWORD })),
    });
    configure(&mut world, &aws, "localhost", "{secret: prod/loader}");
    world.load("--from a").commits([1, 0, 0]);
    let requests = aws.requests();
    assert_eq!(requests.len(), 3);
    assert_eq!(
        judged(&requests[2]),
        json!(["secretsmanager", "us-east-2", "GetSecretValue", { "SecretId": "prod/loader" }])
    );
}

#[test]
fn a_secret_alone_can_say_where_the_warehouse_is() {
    let mut world = with_file();
    let port: u16 = setting("DUNNAGE_TEST_PG_PORT").parse().unwrap();
    let value = json!({
        "username": "tester", "password": PASSWORD,
        "host": "127.0.0.1", "port": port, "dbname": world.name,
    });
    let aws = Aws::start(move |request, _| match () {
        () if request.body.contains("whole") => secret(value.clone()),
        () if request.body.contains("other") => secret(json!({ "key": PASSWORD })),
        () if request.body.contains("closed") => (
            400,
            r#"{"__type":"AccessDeniedException","Message":"no"}"#.into(),
        ),
        () => (
            400,
            r#"{"__type":"ResourceNotFoundException","message":"It is not there."}"#.into(),
        ),
    });
    configure(&mut world, &aws, "localhost", "iam");
    let run = |name: &str| {
        world.write(
            "dunnage.yaml",
            format!("environments: {{test: {{login: {{secret: '{name}'}}}}}}"),
        );
        world.load("--from a")
    };
    run("absent").fails(4, "aws").says("It is not there");
    run("closed")
        .fails(4, "access-denied")
        .says("secretsmanager:GetSecretValue");
    run("other").fails(2, "config").says("has no `password`");
    run("arn:aws:secretsmanager:ap-south-1:1:secret:whole").commits([1, 0, 0]);
    assert_eq!(judged(aws.requests().last().unwrap())[1], "ap-south-1");
}

#[test]
fn a_cluster_gives_credentials_for_a_user_or_for_the_caller_and_they_are_renewed_in_time() {
    let mut world = with_file();
    let aws = Aws::start(|request, _| {
        let action = if request.body.contains("WithIAM") {
            "GetClusterCredentialsWithIAM"
        } else {
            "GetClusterCredentials"
        };
        let seconds = if request.body.contains("brief") {
            60
        } else {
            900
        };
        let expires = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        let result = format!(
            "<DbUser>tester</DbUser><DbPassword>{PASSWORD}</DbPassword>\
             <Expiration>{expires}</Expiration>"
        );
        match request.body.contains("gone") {
            true => (
                404,
                "<ErrorResponse><Error><Code>ClusterNotFound</Code><Message>No \
                 gone.</Message></Error></ErrorResponse>"
                    .into(),
            ),
            false => (
                200,
                format!(
                    "<{action}Response \
                 \
                 \
                 \
                 \
                 xmlns=\"x\"><{action}Result>{result}</{action}Result>\
                     <ResponseMetadata/></{action}Response>"
                ),
            ),
        }
    });
    let last = || judged(aws.requests().last().unwrap());
    configure(&mut world, &aws, &format!("bob@{CLUSTER}"), "iam");
    world.load("--from a").commits([1, 0, 0]);
    assert_eq!(aws.requests().len(), 1);
    assert_eq!(
        last(),
        json!([
            "redshift", "eu-west-1", "GetClusterCredentials",
            { "ClusterIdentifier": "etl", "DbName": world.name, "DbUser": "bob" }
        ])
    );

    configure(&mut world, &aws, "warehouse.example", "{cluster: brief}");
    world.load("--from a --reload").commits([1, 0, 0]);
    assert!(aws.requests().len() > 3);
    assert_eq!(
        last(),
        json!([
            "redshift", "us-east-2", "GetClusterCredentialsWithIAM",
            { "ClusterIdentifier": "brief", "DbName": world.name }
        ])
    );

    configure(&mut world, &aws, CLUSTER, "{cluster: gone}");
    world
        .run("tables --json")
        .fails(4, "aws")
        .says("ClusterNotFound: No gone.");
    configure(&mut world, &aws, "warehouse.example", "iam");
    world
        .run("tables --json")
        .fails(2, "config")
        .says("{workgroup: NAME}");
    configure(&mut world, &aws, CLUSTER, "{secrets: a}");
    world
        .run("tables --json")
        .fails(2, "config")
        .says("{secret: NAME}");
}

#[test]
fn a_workgroup_gives_credentials_at_an_endpoint_of_its_own() {
    let mut world = with_file();
    let aws = Aws::start(|_, _| {
        (
            200,
            json!({ "dbUser": "tester", "dbPassword": PASSWORD, "expiration": 4.1e9 }).to_string(),
        )
    });
    configure(
        &mut world,
        &aws,
        "sales.123456789012.eu-north-1.redshift-serverless.amazonaws.com",
        "iam",
    );
    world.set("AWS_ENDPOINT_URL", "http://127.0.0.1:9");
    world.set("AWS_ENDPOINT_URL_REDSHIFT_SERVERLESS", &aws.url);
    world.run("tables").exits(0);
    assert_eq!(
        judged(&aws.requests()[0]),
        json!([
            "redshift-serverless", "eu-north-1", "GetCredentials",
            { "workgroupName": "sales", "dbName": world.name }
        ])
    );
}

#[test]
fn rds_is_given_a_token_that_botocore_would_have_signed_alike() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        wire::sized(&mut client).unwrap();
        client
            .write_all(&wire::framed(b'R', &3u32.to_be_bytes()))
            .unwrap();
        String::from_utf8(wire::read(&mut client).unwrap().1).unwrap()
    });
    let world = World::new("");
    let host = format!("db.c1x.eu-west-1.rds.amazonaws.com:{port}");
    world.write(
        "dunnage.yaml",
        format!(
            "environments: {{test: {{login: iam, warehouse: \
         'postgresql://a%20b@{host}/d?hostaddr=127.0.0.1'}}}}"
        ),
    );
    let run = world.run("tables --json");
    assert!(!format!("{:?}", run.fails(4, "connect")).contains("X-Amz"));
    let token = server.join().unwrap();
    assert_eq!(
        ask_botocore(json!({ "token": token.trim_end_matches('\0') })),
        json!([host, "eu-west-1", "connect", "a b", "900"])
    );
}

#[test]
fn an_expired_sso_session_names_the_command_that_renews_it() {
    let mut world = World::new("");
    let aws = Aws::start(|_, _| (401, "{}".into()));
    configure(&mut world, &aws, CLUSTER, "iam");
    world.write(
        ".aws/config",
        format!(
            "[profile work]\nsso_session = firm\nsso_account_id = 1\nsso_role_name = \
             r\n[sso-session firm]\nsso_region = eu-west-1\nsso_start_url = {}\n",
            aws.url
        ),
    );
    for line in ["tables", "ls @a/"] {
        world
            .run(&format!("{line} --json --aws-profile work"))
            .fails(4, "aws-credentials")
            .says("`aws sso login --profile work`");
    }
    world.unset("AWS_ACCESS_KEY_ID");
    world.unset("AWS_SECRET_ACCESS_KEY");
    world
        .run("tables --json")
        .fails(4, "aws-credentials")
        .says("no usable AWS credentials");
}
