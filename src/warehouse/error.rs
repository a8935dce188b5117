//! The server's failures, sorted by what can be done about them.

use tokio_postgres::error::{DbError, Severity, SqlState};

use super::Endpoint;
use crate::model::error::copy_error::{CopyError, redact};
use crate::model::error::{Error, root_cause};
use crate::model::schema::engine::Engine;

/// The session is gone, and with it the answer to whatever was last sent.
pub const CONNECTION_LOST: &str = "connection-lost";
pub const LOCK_TIMEOUT: &str = "lock-timeout";
/// The server chose this transaction to break a deadlock or a conflict.
pub const TRY_AGAIN: &str = "deadlock";
pub const PUT_IT_RIGHT: &str = "Put that right in the data or in the warehouse, and try again.";
pub const PERMISSION: &str = "permission-denied";

/// Redshift gives nearly everything one SQLSTATE, so its errors are told apart by their text.
fn of_redshift(message: &str, detail: &str) -> Option<Error> {
    if message.trim() == "1023" || detail.contains("Serializable isolation violation") {
        return Some(
            Error::failed(TRY_AGAIN, "the transaction conflicted with another (1023)")
                .hint("Try again when the table is quieter."),
        );
    }
    if message.contains("IAM role")
        || message.contains("S3ServiceException")
        || detail.contains("AssumeRole")
        || detail.contains("assume IAM Role")
    {
        let reason = CopyError::parse(if detail.is_empty() { message } else { detail }).reason;
        let hint = "Check iam_role: the cluster has to have it, and it needs s3:GetObject and \
             s3:ListBucket on the source and on scratch. The doctor command tries it.";
        return Some(
            Error::failed(
                "copy-access",
                format!("the cluster cannot read S3: {reason}"),
            )
            .hint(hint),
        );
    }
    let failure = message
        .contains("Spectrum Scan Error")
        .then(|| CopyError::parse(if detail.is_empty() { message } else { detail }))?;
    let hint = match failure.length {
        Some(_) => {
            "Load without --measure warehouse, so that dunnage shortens the value first; or \
             leave that file out with --exclude."
        }
        None => {
            "If the file has just been replaced, start the load again. Otherwise leave it out \
             with --exclude."
        }
    };
    Some(Error::failed("copy", format!("COPY failed: {}", failure.sentence())).hint(hint))
}

/// Redshift sends only the severity that may be translated, and never translates it.
fn ends_session(error: &DbError) -> bool {
    matches!(
        error.parsed_severity(),
        Some(Severity::Fatal | Severity::Panic)
    ) || matches!(error.severity(), "FATAL" | "PANIC")
}

pub fn of_statement(failure: &tokio_postgres::Error, engine: Engine) -> Error {
    let Some(server) = failure.as_db_error().filter(|server| !ends_session(server)) else {
        return Error::failed(
            CONNECTION_LOST,
            format!(
                "the connection to the warehouse was lost ({})",
                root_cause(failure)
            ),
        )
        .hint("Try again; running a load twice does no harm.");
    };
    if engine == Engine::Redshift
        && let Some(explained) = of_redshift(server.message(), server.detail().unwrap_or_default())
    {
        return explained;
    }
    let detail = server
        .detail()
        .map(|detail| format!(" ({})", detail.trim_end_matches('.')))
        .unwrap_or_default();
    let (code, hint) = match *server.code() {
        // This code is told to Slack, and a trigger could raise it with a row in its message.
        SqlState::LOCK_NOT_AVAILABLE => {
            return Error::failed(LOCK_TIMEOUT, "gave up waiting for a lock")
                .hint("Another session has the table locked. Try again when it has finished.");
        }
        SqlState::T_R_DEADLOCK_DETECTED | SqlState::T_R_SERIALIZATION_FAILURE => {
            (TRY_AGAIN, "Try again when the table is quieter.")
        }
        SqlState::INSUFFICIENT_PRIVILEGE => (
            PERMISSION,
            "Ask for the grant. Looking needs SELECT; a load needs SELECT, INSERT, UPDATE and \
             DELETE, and TEMPORARY on the database.",
        ),
        SqlState::UNIQUE_VIOLATION => (
            "unique-violation",
            "Give the key with --key, so that rows that are there already are skipped or merged.",
        ),
        SqlState::READ_ONLY_SQL_TRANSACTION => (
            "read-only",
            "This server or role takes no writes. Connect to the primary.",
        ),
        _ => ("warehouse", server.hint().unwrap_or(PUT_IT_RIGHT)),
    };
    Error::failed(code, redact(&format!("{}{detail}", server.message()))).hint(hint)
}

pub fn of_connecting(
    failure: &tokio_postgres::Error,
    endpoint: &Endpoint,
    passfile_note: Option<String>,
) -> Error {
    let cause = failure
        .as_db_error()
        .map_or_else(|| root_cause(failure), |server| server.message().to_owned());
    let (code, hint) = if cause.contains("password")
        || failure
            .code()
            .is_some_and(|state| state.code().starts_with("28"))
    {
        (
            "login",
            passfile_note.unwrap_or(
                "Check the user, and give its password in PGPASSWORD, ~/.pgpass or \
                 password_command."
                    .into(),
            ),
        )
    } else if cause.contains("unknown authentication tag") {
        (
            "login",
            "This login method is not supported. Use a user with an MD5 password, or temporary \
             credentials from password_command."
                .into(),
        )
    } else if failure.to_string().contains("TLS") {
        (
            "tls",
            "Check sslmode, that sslrootcert names the authority of the server's certificate, \
             and that the certificate names this host."
                .into(),
        )
    } else {
        (
            "connect",
            "Check the host, the port and the database's name, and that the server is up and \
             reachable from here."
                .into(),
        )
    };
    Error::failed(
        code,
        format!("cannot connect to {}: {cause}", endpoint.label()),
    )
    .hint(hint)
}
