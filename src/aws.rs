//! AWS apart from S3's own requests: finding credentials, and signed calls to other services.

use std::time::{Duration, SystemTime};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_s3::error::DisplayErrorContext;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::config::AwsSettings;
use crate::model::error::{Code, Error, Result, Setting, root_cause};
use crate::model::text::shell_word;

const TIMEOUT: Duration = Duration::from_secs(30);
/// After each of these pauses, a call that was throttled or broke off is made again.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(300),
    Duration::from_secs(1),
    Duration::from_secs(3),
];

/// The SDK's configuration, with the profile and the region that the settings name.
pub async fn configuration(settings: &AwsSettings) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .read_timeout(TIMEOUT);
    let mut loader =
        aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts.build());
    if let Some(region) = &settings.region {
        loader = loader.region(Region::new(region.clone()));
    }
    let Some(profile) = &settings.profile else {
        return loader.load().await;
    };
    let shared = loader.profile_name(profile).load().await;
    let region = shared
        .region()
        .cloned()
        .unwrap_or(Region::from_static("us-east-1"));
    // The SDK's own chain asks the environment first, whose keys may be another account's.
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(&ProviderConfig::default().with_region(Some(region)))
        .profile_name(profile);
    shared
        .into_builder()
        .credentials_provider(SharedCredentialsProvider::new(provider.build()))
        .build()
}

/// `causes` is the SDK's whole chain of them, since it has no types for these that survive its
/// wrapping.
pub fn no_credentials(causes: &str, purpose: &str, profile: Option<&str>) -> Error {
    let causes = causes.to_lowercase();
    let in_use = profile
        .map(String::from)
        .or(std::env::var("AWS_PROFILE").ok());
    let renewal = |command: &str| {
        let profile = in_use
            .as_deref()
            .map(|name| format!(" --profile {}", shell_word(name)));
        format!(
            "Renew it with `aws {command}{}`.",
            profile.unwrap_or_default()
        )
    };
    let names = |word: &str| {
        causes
            .split(|c: char| !c.is_alphabetic())
            .any(|it| it.starts_with(word))
    };
    let (message, hint) = match profile {
        _ if names("sso") => (
            "the AWS SSO session has expired or never began".into(),
            renewal("sso login"),
        ),
        _ if causes.contains("aws login") || causes.contains("login/cache") => {
            ("the AWS session has expired".into(), renewal("login"))
        }
        Some(profile) => (
            format!("the AWS profile `{profile}` gives no usable credentials for {purpose}"),
            "Check that it exists and is logged in. Where a profile is named, keys in the \
             environment are not used."
                .into(),
        ),
        None => {
            return Error::new(
                Code::AwsCredentials,
                format!("no usable AWS credentials were found for {purpose}"),
            )
            .hint("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws sso login`.")
            .remedy(Setting::AwsProfile);
        }
    };
    Error::new(Code::AwsCredentials, message).hint(hint)
}

/// What to check when no request gets through.
pub fn network_advice(cause: &str) -> &'static str {
    if cause.contains("certificate") {
        "If a proxy inspects TLS, name its authority's file in SSL_CERT_FILE. AWS_CA_BUNDLE is \
         not read."
    } else {
        "Check the network, and AWS_ENDPOINT_URL if it is set."
    }
}

/// As a part of a URL.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'.')
        .remove(b'-')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn query_string<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs: Vec<String> = pairs
        .into_iter()
        .map(|(name, value)| format!("{name}={}", escaped(value)))
        .collect();
    pairs.join("&")
}

/// One of AWS's services.
#[derive(Clone, Copy)]
pub struct Service {
    /// In its host name, its signatures and the actions of IAM policies.
    pub name: &'static str,
    /// The variable that names another endpoint for it alone.
    pub endpoint_variable: &'static str,
}

/// One operation, ready to be signed.
pub struct Call {
    service: Service,
    operation: &'static str,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Call {
    /// For the services that speak JSON. `api` stands before the operation in its target.
    pub fn json(
        service: Service,
        api: &str,
        operation: &'static str,
        input: &serde_json::Value,
    ) -> Self {
        let headers = vec![
            ("content-type", "application/x-amz-json-1.1".into()),
            ("x-amz-target", format!("{api}.{operation}")),
        ];
        Self {
            service,
            operation,
            headers,
            body: input.to_string(),
        }
    }

    /// For those that take a form, and answer in XML.
    pub fn form(service: Service, operation: &'static str, fields: &[(&str, &str)]) -> Self {
        Self {
            service,
            operation,
            headers: vec![("content-type", "application/x-www-form-urlencoded".into())],
            body: query_string(
                [("Action", operation)]
                    .into_iter()
                    .chain(fields.iter().copied()),
            ),
        }
    }
}

/// Why a service refused, in either of its notations.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    #[serde(rename = "__type", alias = "Code")]
    code: String,
    #[serde(alias = "Message")]
    message: String,
}

impl Refusal {
    fn parse(body: &str) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "Error")]
            error: Refusal,
        }
        let in_xml = || Some(quick_xml::de::from_str::<Envelope>(body).ok()?.error);
        serde_json::from_str(body)
            .ok()
            .or_else(in_xml)
            .unwrap_or_default()
    }

    fn explain(&self, call: &Call, status: u16) -> Error {
        let action = format!("{}:{}", call.service.name, call.operation);
        let code = self.code.rsplit('#').next().unwrap_or_default();
        let says = |words: &[&str]| words.iter().any(|word| code.contains(word));
        // A refused signature comes back with the request, which holds the session's token.
        if says(&["Token", "Signature", "UnrecognizedClient"]) {
            return Error::new(
                Code::AwsCredentials,
                format!("AWS did not accept the credentials for {action} ({code})"),
            )
            .hint("Renew them.")
            .remedy(Setting::AwsProfile);
        }
        let (kind, hint) = match status {
            _ if status == 403 || says(&["AccessDenied"]) => {
                (Code::AccessDenied, format!("Ask for {action} on it."))
            }
            _ if says(&["NotFound"]) => (
                Code::Aws,
                "Check its name, the region and the account.".into(),
            ),
            _ => (
                Code::Aws,
                "Try again. If it persists, check the region and AWS_ENDPOINT_URL.".into(),
            ),
        };
        Error::new(
            kind,
            format!("{action} answered {status} {code}: {}", self.message),
        )
        .hint(hint)
    }
}

/// Credentials, and the region that they sign for.
pub struct Signer {
    credentials: aws_credential_types::Credentials,
    region: String,
    endpoint: Option<String>,
}

impl Signer {
    /// `region` outranks the settings'.
    pub async fn new(settings: &AwsSettings, region: Option<&str>, purpose: &str) -> Result<Self> {
        let shared = Box::pin(configuration(settings)).await;
        let region = region
            .map(String::from)
            .or(shared.region().map(Region::to_string))
            .ok_or_else(|| {
                Error::new(Code::Config, format!("no AWS region is set for {purpose}"))
                    .hint("State `aws: {region: …}` in dunnage.yaml, or set AWS_REGION.")
                    .remedy(Setting::Region)
            })?;
        let missing = |causes: &str| no_credentials(causes, purpose, settings.profile.as_deref());
        let provider = shared.credentials_provider().ok_or_else(|| missing(""))?;
        let credentials = provider.provide_credentials().await;
        Ok(Self {
            credentials: credentials
                .map_err(|failure| missing(&DisplayErrorContext(failure).to_string()))?,
            region,
            endpoint: shared.endpoint_url().map(String::from),
        })
    }

    fn sign(
        &self,
        service: &str,
        request: SignableRequest,
        settings: SigningSettings,
    ) -> Result<SigningInstructions> {
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(service)
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .map_err(Error::internal)?;
        Ok(sign(request, &parameters.into())
            .map_err(Error::internal)?
            .into_parts()
            .0)
    }

    /// The URL of a GET that anyone may send for so long.
    pub fn presigned(&self, service: &str, url: &str, lifetime: Duration) -> Result<String> {
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(lifetime);
        let request =
            SignableRequest::new("GET", url, std::iter::empty(), SignableBody::Bytes(&[]));
        let signed = self.sign(service, request.map_err(bad_endpoint)?, settings)?;
        let parameters = signed
            .params()
            .iter()
            .map(|(name, value)| (*name, value.as_ref()));
        Ok(format!("{url}&{}", query_string(parameters)))
    }

    fn url_of(&self, service: Service) -> String {
        let suffix = if self.region.starts_with("cn-") {
            ".cn"
        } else {
            ""
        };
        let own = std::env::var(service.endpoint_variable)
            .ok()
            .or(self.endpoint.clone());
        let url = own.unwrap_or(format!(
            "https://{}.{}.amazonaws.com{suffix}",
            service.name, self.region
        ));
        format!("{}/", url.trim_end_matches('/'))
    }

    /// Returns the body of the answer.
    pub async fn send(&self, call: &Call) -> Result<String> {
        let url = self.url_of(call.service);
        let own_headers = || {
            call.headers
                .iter()
                .map(|(name, value)| (*name, value.as_str()))
        };
        let signable = SignableRequest::new(
            "POST",
            &url,
            own_headers(),
            SignableBody::Bytes(call.body.as_bytes()),
        );
        let signed = self.sign(
            call.service.name,
            signable.map_err(bad_endpoint)?,
            SigningSettings::default(),
        )?;
        let unreachable = |failure: reqwest::Error| {
            let cause = root_cause(&failure);
            Error::new(
                Code::Aws,
                format!(
                    "cannot reach {} in {}: {cause}",
                    call.service.name, self.region
                ),
            )
            .hint(network_advice(&cause))
        };
        let client = reqwest::Client::builder()
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        let client = client.build().map_err(unreachable)?;
        let exchange = async || {
            let request = client.post(&url).body(call.body.clone());
            let headers = own_headers().chain(signed.headers());
            let answer = headers
                .fold(request, |request, (name, value)| {
                    request.header(name, value)
                })
                .send()
                .await?;
            Ok((answer.status().as_u16(), answer.text().await?))
        };
        let mut pauses = PAUSES.into_iter();
        loop {
            tracing::debug!(
                service = call.service.name,
                operation = call.operation,
                "calling AWS"
            );
            let (failure, may_pass) = match exchange().await {
                Ok((200, body)) => return Ok(body),
                Ok((status, body)) => {
                    let refusal = Refusal::parse(&body);
                    (
                        refusal.explain(call, status),
                        status >= 500 || status == 429 || refusal.code.contains("Throttl"),
                    )
                }
                Err(failure) => (unreachable(failure), true),
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failure),
            }
        }
    }
}

fn bad_endpoint(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Config,
        format!("the address of an AWS service is not valid: {cause}"),
    )
    .hint("Check the region, the host and AWS_ENDPOINT_URL.")
}
