//! The one error type. Its kind decides the exit code; its text is written for the operator.

pub mod copy_error;
pub mod finding;
pub mod privacy;

use std::fmt;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Wrong usage or configuration.
    Usage,
    /// A guard said no.
    Refused,
    /// The network, a server or a file let us down.
    Failed,
    /// A COMMIT was sent and its fate could not be established.
    Unknown,
    Interrupted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    /// Stable, for programs.
    pub code: &'static str,
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            kind,
            code,
            message: message.into(),
            hint: None,
        }
    }

    pub fn usage(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, code, message)
    }

    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, code, message)
    }

    pub fn interrupted() -> Self {
        Self::new(
            ErrorKind::Interrupted,
            "interrupted",
            "interrupted; nothing was changed",
        )
    }

    /// A broken assumption of our own, as opposed to bad input.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::failed("internal", format!("internal error: {cause}"))
            .hint("This is a bug in dunnage. Please report it with the command that you ran.")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what was being done, ahead of the cause.
    pub fn during(mut self, activity: &str) -> Self {
        if self.kind == ErrorKind::Failed {
            self.message = format!("{activity}: {}", self.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The innermost cause. Libraries wrap "connection refused" in layers that tell an operator
/// nothing.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
