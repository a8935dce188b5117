//! The server's failures, sorted by what can be done about them.

use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::model::error::copy_error::redact;
use crate::model::error::{Code, Error, Setting, root_cause};
use crate::sql::Dialect;

pub const FIX_AND_RETRY: &str = "Put that right in the data or in the warehouse, and try again.";

/// Redshift sends only the severity that may be translated, and never translates it.
fn ends_session(error: &DbError) -> bool {
    matches!(
        error.parsed_severity(),
        Some(Severity::Fatal | Severity::Panic)
    ) || matches!(error.severity(), "FATAL" | "PANIC")
}

pub fn of_statement(failure: &tokio_postgres::Error, dialect: &dyn Dialect) -> Error {
    let Some(server) = failure.as_db_error().filter(|server| !ends_session(server)) else {
        return Error::new(
            Code::ConnectionLost,
            format!(
                "the connection to the warehouse was lost ({})",
                root_cause(failure)
            ),
        )
        .hint("Try again; running a load twice does no harm.");
    };
    if let Some(explained) =
        dialect.explain_error(server.message(), server.detail().unwrap_or_default())
    {
        return explained;
    }
    let detail = server
        .detail()
        .map(|detail| format!(" ({})", detail.trim_end_matches('.')))
        .unwrap_or_default();
    let is_constraint = [
        SqlState::CHECK_VIOLATION,
        SqlState::FOREIGN_KEY_VIOLATION,
        SqlState::EXCLUSION_VIOLATION,
    ]
    .contains(server.code());
    if let Some(name) = server.constraint().filter(|_| is_constraint) {
        return Error::new(
            Code::Constraint,
            format!("a row breaks the constraint {name}"),
        )
        .examples([redact(&format!("{}{detail}", server.message()))])
        .hint(FIX_AND_RETRY);
    }
    let (code, hint) = match *server.code() {
        // This code is told to Slack, and a trigger could raise it with a row in its message.
        SqlState::LOCK_NOT_AVAILABLE => {
            return Error::new(Code::LockTimeout, "gave up waiting for a lock")
                .hint("Another session has the table locked. Try again when it has finished.");
        }
        SqlState::T_R_DEADLOCK_DETECTED | SqlState::T_R_SERIALIZATION_FAILURE => {
            (Code::Deadlock, "Try again when the table is quieter.")
        }
        SqlState::INSUFFICIENT_PRIVILEGE => (
            Code::PermissionDenied,
            "Ask for the grant. Looking needs SELECT; a load needs SELECT, INSERT, UPDATE and \
             DELETE, and TEMPORARY on the database.",
        ),
        SqlState::QUERY_CANCELED if server.message().contains("statement timeout") => (
            Code::Warehouse,
            "The server's or this role's statement_timeout ended it. Lift that for dunnage: add \
             `options=-c%20statement_timeout=0` to the warehouse's URL.",
        ),
        SqlState::UNIQUE_VIOLATION => (
            Code::UniqueViolation,
            "With a key, rows that are there already are skipped or merged.",
        ),
        SqlState::READ_ONLY_SQL_TRANSACTION => (
            Code::ReadOnlyServer,
            "This server or role takes no writes. Connect to the primary.",
        ),
        _ => (Code::Warehouse, server.hint().unwrap_or(FIX_AND_RETRY)),
    };
    let error = Error::new(code, redact(&format!("{}{detail}", server.message()))).hint(hint);
    if code == Code::UniqueViolation {
        error.remedy(Setting::Key(Vec::new()))
    } else {
        error
    }
}
