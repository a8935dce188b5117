//! Which part of an error may leave for Slack.

use super::code::Privacy;
use super::{Error, Hint};

/// A message and its hint, as far as they may be sent to people who have no right to the data.
pub struct Shareable {
    pub summary: String,
    pub hint: Hint,
}

impl Shareable {
    pub fn of(error: &Error) -> Self {
        match error.code.info().privacy {
            Privacy::NoValues => Self {
                summary: error.message.clone(),
                hint: error.hint.clone(),
            },
            Privacy::MayHoldValues { summary } => {
                let text = format!(
                    "The cause may quote data, so is only in the job's log. {}",
                    error.code.way_forward()
                );
                Self {
                    summary: summary.to_owned(),
                    hint: Hint {
                        text,
                        remedies: Vec::new(),
                    },
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Code;

    #[test]
    fn a_code_that_nobody_has_vouched_for_gives_nothing_away() {
        let Shareable { summary, hint } =
            Shareable::of(&Error::new(Code::Warehouse, "secret").hint("secret"));
        assert!(!summary.contains("secret") && !hint.to_string().contains("secret"));
    }

    #[test]
    fn examples_stay_behind_under_any_code() {
        let error = Error::new(Code::BadRecord, "1 value is bad").examples(["secret".to_owned()]);
        assert_eq!(Shareable::of(&error).summary, "1 value is bad");
    }
}
