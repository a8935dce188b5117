//! Saying who is in the way while a statement waits for a lock.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use crate::context::{Context, Event, Job};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::text::{some_of, span};
use crate::sql::rows::catalog::BlockerRow;
use crate::warehouse::{Purpose, Session};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The blocker's statement is left out, since it may hold customers' values or secrets.
fn describe(blocker: &BlockerRow) -> String {
    let details = [&blocker.user_name, &blocker.application, &blocker.state];
    let details: Vec<&str> = details
        .into_iter()
        .flatten()
        .map(String::as_str)
        .filter(|detail| !detail.is_empty())
        .collect();
    let age = blocker
        .transaction_seconds
        .map(|seconds| format!(" for {}", span(seconds)));
    format!(
        "process {} ({}{})",
        blocker.process_id,
        details.join(", "),
        age.unwrap_or_default()
    )
}

/// Runs `work`, which uses `session`. If that takes a while, a second session looks for the reason.
pub async fn naming_blockers<T>(
    context: &Context,
    session: &Session,
    job: &Job,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut blockers = String::new();
    let watch = async {
        sleep(POLL_INTERVAL).await;
        let observer = context.connect(Purpose::Read, &job.silenced()).await?;
        let mut announced = Vec::new();
        loop {
            let rows = observer
                .fetch(&observer.sql().blockers(session.process))
                .await?;
            let processes: Vec<i32> = rows.iter().map(|row| row.process_id).collect();
            if !processes.is_empty() {
                blockers = some_of(rows.iter().map(describe));
                let notice = format!("Waiting for the lock held by {blockers}");
                job.tell(if processes == announced {
                    Event::Doing(notice)
                } else {
                    Event::Notice(notice)
                });
                announced = processes;
            }
            sleep(POLL_INTERVAL).await;
        }
    };
    // The load does not depend on being able to watch.
    let watch = async {
        let _: Result<Infallible> = watch.await;
        std::future::pending::<Infallible>().await
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = watch => match never {},
    };
    outcome.map_err(|failure| match failure.code {
        Code::LockTimeout if !blockers.is_empty() => Error::new(
            Code::LockTimeout,
            format!("gave up waiting for the lock held by {blockers}"),
        )
        .hint("Try again when it has finished.")
        .remedy(Setting::LongerLockTimeout),
        _ => failure,
    })
}
