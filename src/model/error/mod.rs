//! The one error type. Its code decides how a command ends; its text is written for the operator.

mod code;
pub mod copy_error;
mod explanation;
mod finding;
mod hint;
pub mod privacy;
mod setting;
mod waivable;
mod way_forward;

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

pub use self::code::{Code, ErrorKind, Retry};
pub use self::explanation::Explanation;
pub use self::finding::{Finding, Severity};
pub use self::hint::{Fix, Hint, Remedy, SchemaFileOf};
pub use self::setting::{FileKey, Setting};
pub use self::waivable::Waivable;

/// The result of anything that can fail in a way that the operator has to hear of.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation stopped, and what to do about it. It displays as its message and its examples.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Lines below the message. They may quote data, and so never go to Slack or the log.
    pub examples: Vec<String>,
    pub hint: Hint,
}

impl Error {
    pub fn new(code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            examples: Vec::new(),
            hint: Hint::default(),
        }
    }

    pub fn interrupted() -> Self {
        Self::new(Code::Interrupted, "interrupted; nothing was changed")
    }

    /// A broken assumption of our own, as opposed to bad input.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, format!("internal error: {cause}"))
            .hint("This is a bug in dunnage. Please report it with the command that you ran.")
    }

    pub fn kind(&self) -> ErrorKind {
        self.code.info().kind
    }

    /// Its hint as a command prints it, or else its code's.
    pub fn way_forward(&self) -> String {
        if self.hint.is_empty() {
            self.code.way_forward().into()
        } else {
            self.hint.to_string()
        }
    }

    /// Sets the hint's text, and keeps its remedies.
    pub fn hint(mut self, text: impl Into<String>) -> Self {
        self.hint.text = text.into();
        self
    }

    pub fn remedy(mut self, remedy: impl Into<Remedy>) -> Self {
        self.hint.remedies.push(remedy.into());
        self
    }

    pub fn examples(mut self, examples: impl IntoIterator<Item = String>) -> Self {
        self.examples.extend(examples);
        self
    }

    /// Says what was being done, ahead of the cause.
    pub fn during(mut self, activity: &str) -> Self {
        if self.kind() == ErrorKind::Failed {
            self.message = format!("{activity}: {}", self.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.examples
            .iter()
            .try_for_each(|example| write!(f, "\n{example}"))
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Error", 3)?;
        object.serialize_field("code", &self.code)?;
        object.serialize_field("message", &self.to_string())?;
        object.serialize_field("hint", &self.way_forward())?;
        object.end()
    }
}

impl std::error::Error for Error {}

/// The innermost cause. Libraries wrap "connection refused" in layers that tell an operator
/// nothing.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
