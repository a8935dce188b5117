//! S3's failures, put into words that say what to do.

use aws_sdk_s3::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};

use crate::model::error::{Code, Error, Setting, root_cause};
use crate::model::guards::state::object_changed;
use crate::model::source::location::Location;

/// Whether S3 is throttling, restarting or out of reach, as opposed to refusing.
pub fn may_pass<E: ProvideErrorMetadata + std::error::Error + 'static>(
    failure: &SdkError<E>,
) -> bool {
    match failure
        .raw_response()
        .map(|response| response.status().as_u16())
    {
        Some(status) => {
            [429, 500, 502, 503, 504].contains(&status) || failure.code() == Some("RequestTimeout")
        }
        None => {
            !matches!(failure, SdkError::ConstructionFailure(_))
                && !root_cause(failure).contains("certificate")
        }
    }
}

/// Whether [`explain`] had a 400 to tell of that it knows no more about.
pub fn is_bad_request(failure: &Error) -> bool {
    failure.message.starts_with("S3 answered 400 ")
}

pub fn explain<E: ProvideErrorMetadata + std::error::Error + 'static>(
    failure: &SdkError<E>,
    subject: &Location,
    profile: Option<&str>,
) -> Error {
    let Some(response) = failure.raw_response() else {
        let causes = DisplayErrorContext(failure).to_string();
        if causes.to_lowercase().contains("credential") {
            return crate::aws::no_credentials(&causes, subject.as_str(), profile);
        }
        let cause = root_cause(failure);
        return Error::new(
            Code::S3Unreachable,
            format!("cannot reach S3 for {subject}: {cause}"),
        )
        .hint(crate::aws::network_advice(&cause));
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
        (_, 403) => {
            let said = failure.message().filter(|said| {
                !said
                    .trim_end_matches('.')
                    .eq_ignore_ascii_case("access denied")
            });
            let hint = if said.is_some_and(|said| said.to_lowercase().contains("kms")) {
                "Its key needs kms:Decrypt, and in scratch kms:GenerateDataKey."
            } else {
                "dunnage needs s3:ListBucket and s3:GetObject; in scratch, s3:PutObject and \
                 s3:DeleteObject; and s3:ListAllMyBuckets to list buckets. A bucket's policy may \
                 also ask for `requester_pays` or `scratch_encryption` under `aws:`."
            };
            let reason = said.map(|said| format!(": {said}")).unwrap_or_default();
            Error::new(
                Code::AccessDenied,
                format!("access to {subject} is denied{reason}"),
            )
            .hint(hint)
        }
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
