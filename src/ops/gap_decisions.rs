//! What people have accepted, be it missing IDs or a time without rows, as the ledger keeps it.

use crate::context::{Context, Job, operator, read_only};
use crate::model::checks::gaps::Accepted;
use crate::model::error::{Code, Error, Finding, Result, Severity};
use crate::model::load::ledger::{DecidedRange, GapDecision};
use crate::model::schema::table::Table;
use crate::warehouse::{Purpose, Session};

const MAX_REASON_LENGTH: usize = 1_000;

/// Fails unless a decision with this reason could be recorded.
pub fn checked_reason<'a>(context: &Context, reason: Option<&'a str>) -> Result<Option<&'a str>> {
    if context.settings.read_only {
        return Err(read_only());
    }
    match reason.map(str::trim) {
        Some(reason) if !(1..=MAX_REASON_LENGTH).contains(&reason.chars().count()) => Err(
            Error::new(Code::Usage, "the reason is empty, or over 1,000 characters")
                .hint("Say in a sentence why these rows will never come."),
        ),
        reason => Ok(reason),
    }
}

pub async fn record(
    context: &Context,
    table: &Table,
    subject: String,
    ranges: Vec<DecidedRange>,
    job: &Job,
) -> Result<()> {
    job.doing("Writing the ledger");
    let session = context.connect(Purpose::Experiment, job).await?;
    let ledger = context.ledger(&session);
    let ordinal = ledger.accepted(table, &subject).await?.1 + 1;
    ledger
        .rule(
            table,
            &GapDecision {
                subject,
                ranges,
                ordinal,
                database_user: session.user.clone(),
                operator: operator(),
            },
        )
        .await
}

/// Looking needs no right to the ledger. Without it nothing counts as accepted, and the finding
/// says so.
pub async fn accepted(
    context: &Context,
    session: &Session,
    table: &Table,
    subject: &str,
) -> Result<(Accepted, Option<Finding>)> {
    match context.ledger(session).accepted(table, subject).await {
        Err(failure) if failure.code == Code::LedgerPermission => {
            let message = format!("accepted ranges are not known, since {failure}");
            Ok((
                Accepted::new(),
                Some(Finding::from_error(
                    Severity::Warning,
                    Error { message, ..failure },
                )),
            ))
        }
        found => Ok((found?.0, None)),
    }
}
