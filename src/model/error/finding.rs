//! What a guard or a reader has to say, whether or not it stops anything.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{Code, Error, Hint, Remedy, Waivable};

/// How much a finding matters, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Refusal,
    Warning,
    Note,
}

impl Severity {
    /// Carries the severity where there is no colour.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Refusal => "✗",
            Self::Warning => "!",
            Self::Note => "·",
        }
    }
}

/// One thing that an operation found. A report lists them all, where an [`Error`] is only the one
/// that stopped it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    /// Lines below the message. They may quote data, and so never go to Slack or the log.
    pub examples: Vec<String>,
    pub hint: Hint,
    /// It would have refused the load, had the operator not allowed it.
    pub allowed: bool,
}

impl Finding {
    pub fn from_error(severity: Severity, error: Error) -> Self {
        let Error {
            code,
            message,
            examples,
            hint,
        } = error;
        Self {
            code,
            severity,
            message,
            examples,
            hint,
            allowed: false,
        }
    }

    /// If the guard can be overruled, that is its last remedy.
    pub fn refusal(code: impl Into<Code>, message: String, hint: impl Into<String>) -> Self {
        let mut refusal = Self::from_error(Severity::Refusal, Error::new(code, message).hint(hint));
        refusal
            .hint
            .remedies
            .extend(refusal.waiver().map(Remedy::Allow));
        refusal
    }

    pub fn warning(code: impl Into<Code>, message: String) -> Self {
        Self::from_error(Severity::Warning, Error::new(code, message))
    }

    pub fn note(code: Code, message: String) -> Self {
        Self::from_error(Severity::Note, Error::new(code, message))
    }

    pub fn hint(mut self, text: impl Into<String>) -> Self {
        self.hint.text = text.into();
        self
    }

    /// Overruling the guard stays the last resort.
    pub fn remedy(mut self, remedy: impl Into<Remedy>) -> Self {
        let before_waiver = self
            .hint
            .remedies
            .partition_point(|known| !matches!(known, Remedy::Allow(_)));
        self.hint.remedies.insert(before_waiver, remedy.into());
        self
    }

    pub fn examples(mut self, examples: impl IntoIterator<Item = String>) -> Self {
        self.examples.extend(examples);
        self
    }

    pub fn refuses(&self) -> bool {
        self.severity == Severity::Refusal
    }

    /// The guard to allow in order to get past this finding, if that is possible.
    pub fn waiver(&self) -> Option<Waivable> {
        match self.code {
            Code::Waivable(guard) if self.refuses() => Some(guard),
            _ => None,
        }
    }

    /// A refusal that has been allowed is a warning, with nothing left to do about it.
    pub fn waived_by(self, allowed: &[Waivable]) -> Self {
        match self.waiver() {
            Some(guard) if allowed.contains(&guard) => Self {
                severity: Severity::Warning,
                allowed: true,
                hint: Hint::default(),
                ..self
            },
            _ => self,
        }
    }

    /// Its hint as a command prints it. A refusal always has one.
    pub fn way_forward(&self) -> Option<String> {
        (self.refuses() || !self.hint.is_empty()).then(|| self.to_error().way_forward())
    }

    pub fn to_error(&self) -> Error {
        let Self {
            code,
            message,
            examples,
            hint,
            ..
        } = self.clone();
        Error {
            code,
            message,
            examples,
            hint,
        }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Finding", 5)?;
        object.serialize_field("code", &self.code)?;
        object.serialize_field("severity", &self.severity)?;
        object.serialize_field("message", &self.to_error().to_string())?;
        object.serialize_field("hint", &self.way_forward())?;
        object.serialize_field("allowed", &self.allowed)?;
        object.end()
    }
}
