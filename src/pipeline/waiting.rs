//! Saying who is in the way while a statement waits for a lock.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use crate::context::{Context, Event, Job};
use crate::model::error::{Error, Result};
use crate::model::text::{some_of, span};
use crate::warehouse::{LOCK_TIMEOUT, Purpose, Row, Session};

const GLANCE: Duration = Duration::from_millis(200);

/// The blocker's statement is left out, since it may hold customers' values or secrets.
fn describe(blocker: &Row) -> String {
    let age = blocker
        .nullable::<u64>(4)
        .ok()
        .flatten()
        .map(|seconds| format!("for {}", span(seconds)));
    let facts: Vec<&str> = (1..4)
        .filter_map(|index| blocker.optional(index))
        .filter(|fact| !fact.is_empty())
        .collect();
    format!(
        "process {} ({})",
        blocker.optional(0).unwrap_or("?"),
        [facts.join(", ")]
            .into_iter()
            .chain(age)
            .collect::<Vec<String>>()
            .join(" ")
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
        sleep(GLANCE).await;
        let observer = context.connect(Purpose::Read, job).await?;
        let mut announced = Vec::new();
        loop {
            let rows = observer
                .rows(&observer.sql().blockers(session.process))
                .await?;
            let processes: Vec<i32> = rows.iter().map(|row| row.get(0)).collect::<Result<_>>()?;
            if !processes.is_empty() {
                blockers = some_of(rows.iter().map(describe));
                let news = format!("Waiting for the lock held by {blockers}");
                job.tell(if processes == announced {
                    Event::Doing(news)
                } else {
                    Event::Notice(news)
                });
                announced = processes;
            }
            sleep(GLANCE).await;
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
        LOCK_TIMEOUT if !blockers.is_empty() => Error::failed(
            LOCK_TIMEOUT,
            format!("gave up waiting for the lock held by {blockers}"),
        )
        .hint("Try again when it has finished, or wait longer with --lock-timeout."),
        _ => failure,
    })
}
