//! `dunnage doctor`

use super::output::indented;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::ops::doctor::{self, Check, Status};

pub async fn run(invocation: &Invocation) -> Result<Exit> {
    let diagnosis = doctor::examine(&invocation.context, &invocation.job).await?;
    invocation.output.report(&diagnosis, || {
        let line = |check: &Check| {
            let mark = match check.status {
                Status::Ok => "✓",
                Status::Skipped => "·",
                Status::Failed => "✗",
            };
            format!(
                "{mark} {:<10} {}\n{}",
                check.name,
                check.message,
                indented(check.hint.as_deref().unwrap_or_default(), &" ".repeat(13))
            )
        };
        let mut text: String = diagnosis.checks.iter().map(line).collect();
        if !diagnosis.grants.is_empty() {
            text += &format!(
                "\nFor an administrator to run:\n{}",
                indented(&diagnosis.grants.join("\n"), "  ")
            );
        }
        text
    });
    Ok(Exit::found_if(
        diagnosis
            .checks
            .iter()
            .any(|check| check.status == Status::Failed),
    ))
}
