//! Which text may leave for Slack. A code has to be listed here before anything said under it does.

use super::Error;
use super::finding::Finding;

/// Codes whose first line and hint dunnage writes itself, from names, paths and counts. Whatever
/// quotes a statement's failure or a parser is left out, since a trigger can put a row into an
/// error of any kind.
const WITHOUT_VALUES: &[&str] = &[
    // Guards. Their examples are on later lines.
    "ambiguous-column",
    "bad-record",
    "duplicate-keys",
    "empty-source",
    "extra-column",
    "foreign-rows",
    "identity-column",
    "incomplete-source",
    "large-scan",
    "ledger-stale",
    "lost-files",
    "missing-column",
    "needs-client",
    "needs-scratch",
    "no-columns",
    "not-widened",
    "outside-partition",
    "overflow",
    "partial-replace",
    "partial-row",
    "repeated-key",
    "rewritten-files",
    "row-count",
    "schema-drift",
    "shrink",
    "side-effects",
    "stale-plan",
    "table-format",
    "unclear-files",
    "unique-key",
    "unsupported-type",
    // What a load did to rows.
    "nul-stripped",
    "nulled",
    "rejected",
    "skipped-different",
    "skipped-older",
    // Usage and configuration.
    "config",
    "ledger-version",
    "load-id",
    "no-id",
    "no-key",
    "no-partition",
    "no-source",
    "no-such-column",
    "no-such-schema",
    "no-such-table",
    "no-time",
    "no-warehouse",
    "not-a-table",
    "slack",
    "source",
    "table-name",
    "usage",
    "warehouse-url",
    // Failures that come before any row is read, or that are not the warehouse's.
    "access-denied",
    "archived",
    "aws-credentials",
    "connect",
    "interrupted",
    "lock-timeout",
    "login",
    "not-found",
    "outcome-unknown",
    "password-command",
    "rejects-file",
    "s3",
    "s3-unreachable",
    "tls",
];

/// What can be said of a failure whose own words may quote data.
fn in_general(code: &str) -> &'static str {
    match code {
        "connection-lost" => "The connection to the warehouse was lost",
        "copy" => "COPY could not read a file",
        "copy-access" => "The cluster cannot read S3",
        "deadlock" => "It kept conflicting with another transaction",
        "ledger-permission" => "A grant on the ledger is missing",
        "permission-denied" => "A grant is missing",
        "read-only" => "Writing is not allowed here",
        "unique-violation" => "A row repeats a unique key",
        "unreadable-file" => "A file cannot be read",
        _ => "It failed",
    }
}

/// A message and its hint, as far as they may be sent to people who have no right to the data.
pub struct Shareable {
    pub summary: String,
    pub hint: Option<String>,
}

impl Shareable {
    fn new(code: &str, message: &str, hint: Option<String>) -> Self {
        if WITHOUT_VALUES.contains(&code) {
            return Self {
                summary: message.lines().next().unwrap_or_default().to_owned(),
                hint,
            };
        }
        let hint = "The cause may quote data, so is only in the job's log.";
        Self {
            summary: in_general(code).to_owned(),
            hint: Some(hint.to_owned()),
        }
    }

    pub fn of_error(error: &Error) -> Self {
        Self::new(error.code, &error.message, error.hint.clone())
    }

    pub fn of_finding(finding: &Finding) -> Self {
        Self::new(
            finding.code.word(),
            &finding.message,
            finding.to_error().hint,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_that_nobody_has_vouched_for_gives_nothing_away() {
        let Shareable { summary, hint } =
            Shareable::of_error(&Error::failed("invented", "secret").hint("secret"));
        assert!(!summary.contains("secret") && !hint.unwrap().contains("secret"));
    }
}
