//! Redshift gives nearly every error one SQLSTATE, so they are told apart by their text.

use crate::model::error::copy_error::CopyError;
use crate::model::error::{Code, Error, Setting};
use crate::model::load::mode::Measure;
use crate::model::source::location::Location;

pub fn explain(message: &str, detail: &str) -> Option<Error> {
    if message.trim() == "1023" || detail.contains("Serializable isolation violation") {
        return Some(
            Error::new(
                Code::Deadlock,
                "the transaction conflicted with another (1023)",
            )
            .hint("Try again when the table is quieter."),
        );
    }
    let cause = CopyError::parse(if detail.is_empty() { message } else { detail });
    if message.contains("IAM role")
        || message.contains("S3ServiceException")
        || detail.contains("AssumeRole")
        || detail.contains("assume IAM Role")
    {
        let hint = "Check iam_role: the cluster has to have it, and it needs s3:GetObject and \
                    s3:ListBucket on the source and on scratch. The doctor command tries it.";
        return Some(
            Error::new(
                Code::CopyAccess,
                format!("the cluster cannot read S3: {}", cause.reason),
            )
            .hint(hint),
        );
    }
    message
        .contains("Spectrum Scan Error")
        .then(|| failed_scan(&cause))
}

fn failed_scan(cause: &CopyError) -> Error {
    let error = Error::new(Code::Copy, format!("COPY failed: {}", cause.sentence()));
    let error = match cause.length {
        Some(_) => error
            .hint("Where dunnage reads the rows, it shortens such a value first.")
            .remedy(Setting::Measure(Measure::Local)),
        None => error.hint("If the file has just been replaced, start the load again."),
    };
    let file = cause.file.as_deref().and_then(Location::from_s3_uri);
    error.remedy(Setting::Exclude(Vec::from_iter(file)))
}
