//! S3's failures, put into words that say what to do.

use aws_sdk_s3::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};

use crate::model::error::{Code, Error, Setting, root_cause};
use crate::model::guards::state::object_changed;
use crate::model::source::location::Location;

pub fn explain<E: ProvideErrorMetadata + std::error::Error + 'static>(
    failure: &SdkError<E>,
    subject: &Location,
    profile: Option<&str>,
) -> Error {
    let Some(response) = failure.raw_response() else {
        // The SDK has no type for this that survives its wrapping.
        let lacks_keys = DisplayErrorContext(failure)
            .to_string()
            .to_lowercase()
            .contains("credential");
        return if let Some(profile) = profile.filter(|_| lacks_keys) {
            Error::new(Code::AwsCredentials, format!("the AWS profile `{profile}` gives no usable \
                credentials for {subject}"))
.hint("Check that it exists and is logged in. Where a profile is named, keys in the environment \
     are not used.")
        } else if lacks_keys {
            Error::new(
                Code::AwsCredentials,
                format!("no usable AWS credentials were found for {subject}"),
            )
            .hint("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws sso login`.")
            .remedy(Setting::AwsProfile)
        } else {
            Error::new(
                Code::S3Unreachable,
                format!("cannot reach S3 for {subject}: {}", root_cause(failure)),
            )
            .hint("Check the network, and AWS_ENDPOINT_URL if it is set.")
        };
    };
    let status = response.status().as_u16();
    match (failure.code().unwrap_or_default(), status) {
        // Only listed objects are read, so one that is missing or shorter has changed since.
        ("NoSuchKey", _) | (_, 412 | 416) => object_changed(subject).to_error(),
        ("NoSuchBucket", _) => Error::new(
            Code::NoSuchBucket,
            format!("the bucket of {subject} does not exist"),
        )
        .hint("Check its name, and the account. The source s3:// lists the buckets."),
        (
            code @ ("InvalidAccessKeyId"
            | "SignatureDoesNotMatch"
            | "ExpiredToken"
            | "InvalidToken"),
            _,
        ) => Error::new(
            Code::AwsCredentials,
            format!("S3 did not accept the credentials for {subject} ({code})"),
        )
        .hint("Renew them.")
        .remedy(Setting::AwsProfile),
        ("InvalidObjectState", _) => Error::new(
            Code::Archived,
            format!("{subject} is archived and cannot be read"),
        )
        .hint("Restore it in S3.")
        .remedy(Setting::exclude(subject)),
        (_, 403) => Error::new(Code::AccessDenied, format!("access to {subject} is denied")).hint(
            "dunnage needs s3:ListBucket and s3:GetObject; in scratch, s3:PutObject and \
                 s3:DeleteObject; and s3:ListAllMyBuckets to list buckets.",
        ),
        (code, _) => {
            let said = failure.message().unwrap_or("that is not an answer from S3");
            Error::new(
                Code::S3,
                format!("S3 answered {status} {code} for {subject}: {said}"),
            )
            .hint("Try again. If it persists, check the region and AWS_ENDPOINT_URL.")
            .remedy(Setting::Region)
        }
    }
}
