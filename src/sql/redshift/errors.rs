//! Redshift gives nearly every error one SQLSTATE, so they are told apart by their text.

use crate::model::error::copy_error::CopyError;
use crate::model::error::copy_error::redact;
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
    let said = redact(&format!("{message}\n{detail}"));
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    if says(&[
        "could not open relation with OID",
        "conflict with concurrent transaction",
    ]) {
        return Some(
            Error::new(
                Code::Conflict,
                "the statement conflicted with another transaction",
            )
            .hint("Try again when the table is quieter."),
        );
    }
    if says(&["session level config on case sensitivity"]) {
        let message =
            "a table under row-level security or masking cannot be read by names with capitals";
        return Some(Error::new(Code::ProtectedTable, message).hint(
            "Have an administrator run ALTER USER … SET enable_case_sensitive_identifier TO true \
             for this user.",
        ));
    }
    let cause = CopyError::parse(if detail.is_empty() { message } else { detail });
    let is_scan = message.contains("Spectrum Scan Error");
    // A file's name or a column's could hold any of these words.
    let reason: Vec<&str> = cause
        .reason
        .split_whitespace()
        .filter(|word| !word.contains("://"))
        .collect();
    let is_denial =
        |word: &str| ["403", "Forbidden", "AccessDenied", "KMS", "Denied"].contains(&word);
    let is_denied = cause.length.is_none()
        && cause.column.is_none()
        && reason
            .iter()
            .flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()))
            .any(is_denial)
        && (is_scan || says(&["S3", "COPY", "KMS"]));
    if is_denied
        || says(&[
            "IAM role",
            "S3ServiceException",
            "AssumeRole",
            "assume IAM Role",
            "requires full path of an S3 object",
        ])
    {
        let hint = "Check iam_role: the cluster has to have it, and it needs s3:GetObject and \
             s3:ListBucket on the source and on scratch, and kms:Decrypt on their keys. A \
             bucket's s3:signatureAge has to allow an hour. The doctor command tries it.";
        return Some(
            Error::new(
                Code::CopyAccess,
                format!("the cluster cannot read S3: {}", cause.reason),
            )
            .hint(hint),
        );
    }
    if says(&["sys_load_error_detail", "stl_load_errors"]) && message.contains("Load into table") {
        let error = Error::new(Code::Copy, "COPY could not take a record of the text apart");
        return Some(
            error
                .hint("Where dunnage reads the rows, it names the file and the line.")
                .remedy(Setting::Measure(Measure::Local)),
        );
    }
    is_scan.then(|| failed_scan(&cause))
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
