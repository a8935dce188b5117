//! Passwords from AWS: a secret, or temporary credentials. They are kept in memory only.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::password::{Credentials, Password};
use super::settings::{Endpoint, Server};
use crate::aws::{self, Call, Service, Signer};
use crate::config::{AwsSettings, Login};
use crate::model::error::{Code, Error, Result};

const REDSHIFT: Service = Service {
    name: "redshift",
    endpoint_variable: "AWS_ENDPOINT_URL_REDSHIFT",
};
const SERVERLESS: Service = Service {
    name: "redshift-serverless",
    endpoint_variable: "AWS_ENDPOINT_URL_REDSHIFT_SERVERLESS",
};
const SECRETS_MANAGER: Service = Service {
    name: "secretsmanager",
    endpoint_variable: "AWS_ENDPOINT_URL_SECRETS_MANAGER",
};

/// What AWS gives by default, and how long a secret is taken to hold.
const LIFETIME: Duration = Duration::from_secs(900);
/// A password is renewed this long before it expires, so that it lasts through a slow login.
const MARGIN: SignedDuration = SignedDuration::from_secs(120);

/// A password, and when it expires if AWS has said.
type Issued = (Password, Option<Timestamp>);
/// The login, the warehouse and the AWS profile.
type Subject = (Login, String, Option<String>);

/// Locked while AWS is asked, so that many jobs make one call.
static KEPT: LazyLock<Mutex<HashMap<Subject, (Password, Timestamp)>>> =
    LazyLock::new(Mutex::default);

/// Whether a password that is kept will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Kept,
    /// The server has refused it, as it does once a secret has been rotated.
    New,
}

pub async fn find(
    login: &Login,
    endpoint: &Endpoint,
    aws: &AwsSettings,
    freshness: Freshness,
) -> Result<Password> {
    let subject = (login.clone(), endpoint.label(), aws.profile.clone());
    let mut kept = KEPT.lock().await;
    if let Some((password, expires)) = kept.get(&subject)
        && freshness == Freshness::Kept
        && Timestamp::now().duration_until(*expires) > MARGIN
    {
        return Ok(password.clone());
    }
    let (password, expires) = Box::pin(issue(login, endpoint, aws)).await?;
    kept.insert(
        subject,
        (
            password.clone(),
            expires.unwrap_or(Timestamp::now() + LIFETIME),
        ),
    );
    Ok(password)
}

async fn issue(login: &Login, endpoint: &Endpoint, aws: &AwsSettings) -> Result<Issued> {
    let server = &endpoint.servers[0];
    let in_region =
        async |region: Option<&str>| Signer::new(aws, region, "the warehouse's login").await;
    match (login, server.amazon_names()) {
        (Login::Secret { secret }, _) => {
            let of_arn = secret
                .strip_prefix("arn:")
                .and_then(|arn| arn.split(':').nth(2));
            let region = of_arn.or(endpoint.region().filter(|_| aws.region.is_none()));
            read_secret(&in_region(region).await?, secret).await
        }
        (Login::Cluster { cluster }, _) => {
            of_cluster(&in_region(endpoint.region()).await?, cluster, endpoint).await
        }
        (Login::Workgroup { workgroup }, _) => {
            of_workgroup(&in_region(endpoint.region()).await?, workgroup, endpoint).await
        }
        (Login::Rds { rds }, _) => {
            let named = Server {
                host: rds.clone(),
                ..server.clone()
            };
            let authority = if rds.contains(':') {
                rds.clone()
            } else {
                format!("{rds}:5432")
            };
            rds_token(
                &in_region(named.amazon_names().map(|[_, region, _]| region)).await?,
                &authority,
                endpoint,
            )
        }
        (Login::Iam(_), Some([_, region, "rds"])) => rds_token(
            &in_region(Some(region)).await?,
            &format!("{}:{}", server.host, server.port),
            endpoint,
        ),
        // The host of a VPC endpoint looks like a cluster's, and begins with the endpoint's own
        // name.
        (Login::Iam(_), Some([name, region, service])) if !name.contains("-endpoint-") => {
            let signer = in_region(Some(region)).await?;
            match service {
                "redshift" => of_cluster(&signer, name, endpoint).await,
                _ => of_workgroup(&signer, name, endpoint).await,
            }
        }
        (Login::Iam(_), _) => Err(Error::new(
            Code::Config,
            format!(
                "the host {} does not say which cluster `login: iam` is for",
                server.host
            ),
        )
        .hint(
            "State it: `login: {cluster: NAME}`, `login: {workgroup: NAME}` or `login: \
             {rds: HOST:PORT}`.",
        )),
    }
}

/// The answer is never repeated, since it may hold the password.
fn unexpected<E>(_: E) -> Error {
    Error::new(Code::Aws, "the answer from AWS holds no password")
        .hint("Check the secret's value, and AWS_ENDPOINT_URL if it is set.")
}

async fn read_secret(signer: &Signer, name: &str) -> Result<Issued> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(rename = "SecretString")]
        secret: String,
    }
    let call = Call::json(
        SECRETS_MANAGER,
        "secretsmanager",
        "GetSecretValue",
        &json!({ "SecretId": name }),
    );
    let Answer { secret } = serde_json::from_str(&signer.send(&call).await?).map_err(unexpected)?;
    let members: serde_json::Map<String, Value> = serde_json::from_str(&secret).unwrap_or_default();
    let mut password = Password::parse(secret.clone());
    // Other secrets of the same object must not be sent to the server as its password.
    if !members.is_empty() && password.text.as_ref() == Some(&secret) {
        return Err(
            Error::new(Code::Config, format!("the secret {name} has no `password`"))
                .hint("It has to be JSON with `username` and `password`, or the password alone."),
        );
    }
    let address = [
        ("PGHOST", "host"),
        ("PGPORT", "port"),
        ("PGDATABASE", "dbname"),
    ]
    .into_iter()
    .filter_map(|(variable, member)| {
        let value = members.get(member)?;
        Some((
            variable,
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from),
        ))
    });
    password.address = address.collect();
    Ok((password, None))
}

/// With a user, the credentials are that user's. Without one, they are the caller's own identity's.
async fn of_cluster(signer: &Signer, cluster: &str, endpoint: &Endpoint) -> Result<Issued> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(
            rename = "GetClusterCredentialsResult",
            alias = "GetClusterCredentialsWithIAMResult"
        )]
        result: Outcome,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Outcome {
        db_user: String,
        db_password: String,
        expiration: Option<String>,
    }
    let mut fields = vec![
        ("Version", "2012-12-01"),
        ("ClusterIdentifier", cluster),
        ("DbName", &endpoint.database),
    ];
    let mut operation = "GetClusterCredentialsWithIAM";
    if endpoint.is_user_stated {
        fields.push(("DbUser", &endpoint.user));
        operation = "GetClusterCredentials";
    }
    let body = signer
        .send(&Call::form(REDSHIFT, operation, &fields))
        .await?;
    let Answer { result } = quick_xml::de::from_str(&body).map_err(unexpected)?;
    let password = Password {
        text: Some(result.db_password),
        user: Some(result.db_user),
        ..Password::default()
    };
    Ok((
        password,
        result.expiration.and_then(|time| time.parse().ok()),
    ))
}

async fn of_workgroup(signer: &Signer, workgroup: &str, endpoint: &Endpoint) -> Result<Issued> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(flatten)]
        credentials: Credentials,
        expiration: Option<f64>,
    }
    let input = json!({ "workgroupName": workgroup, "dbName": endpoint.database });
    let body = signer
        .send(&Call::json(
            SERVERLESS,
            "RedshiftServerless",
            "GetCredentials",
            &input,
        ))
        .await?;
    let answer: Answer = serde_json::from_str(&body).map_err(unexpected)?;
    Ok((
        answer.credentials.into(),
        answer
            .expiration
            .and_then(|seconds| Timestamp::from_second(seconds as i64).ok()),
    ))
}

fn rds_token(signer: &Signer, authority: &str, endpoint: &Endpoint) -> Result<Issued> {
    let url = format!(
        "https://{authority}/?Action=connect&DBUser={}",
        aws::escaped(&endpoint.user)
    );
    let token = signer
        .presigned("rds-db", &url, LIFETIME)?
        .replacen("https://", "", 1);
    Ok((
        Password {
            text: Some(token),
            ..Password::default()
        },
        None,
    ))
}
