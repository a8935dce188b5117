//! The statements that this process has sent, for a person to read. It is kept only in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::model::error::Result;

const KEPT: usize = 1_000;
const BYTES_KEPT: usize = 32 << 10;

/// One statement, and how it ended.
#[derive(Debug, Clone)]
pub struct Sent {
    pub number: u64,
    pub at: Timestamp,
    pub statement: String,
    /// How long it took, and the rows it gave or touched. `None` while it runs, or if it was
    /// abandoned.
    pub outcome: Option<(Duration, Result<u64>)>,
}

/// The most recent statements, shared by all sessions.
#[derive(Clone, Default)]
pub struct SqlLog {
    entries: Arc<Mutex<VecDeque<Sent>>>,
    #[cfg(test)]
    failure: Arc<Mutex<Option<Failure>>>,
}

impl SqlLog {
    fn entries(&self) -> MutexGuard<'_, VecDeque<Sent>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn newest_first(&self) -> Vec<Sent> {
        self.entries().iter().cloned().collect()
    }

    pub(super) async fn record(
        &self,
        statement: &str,
        work: impl Future<Output = Result<u64>>,
    ) -> Result<u64> {
        let number = {
            let mut entries = self.entries();
            let number = entries.front().map_or(1, |last| last.number + 1);
            let statement = statement[..statement.floor_char_boundary(BYTES_KEPT)].to_owned();
            entries.truncate(KEPT - 1);
            entries.push_front(Sent {
                number,
                at: Timestamp::now(),
                statement,
                outcome: None,
            });
            number
        };
        #[cfg(test)]
        let work = self.failing(work);
        let started = Instant::now();
        let outcome = work.await;
        // Only the first word is logged. The rest may hold values, or be a person's own query.
        tracing::debug!(
            keyword = statement.split(|c: char| !c.is_ascii_alphabetic()).next(),
            rows = outcome.as_ref().ok(),
            error = outcome.as_ref().err().map(|error| error.code.word()),
            took = ?started.elapsed(),
            "sent a statement"
        );
        if let Some(sent) = self.entries().iter_mut().find(|sent| sent.number == number) {
            sent.outcome = Some((started.elapsed(), outcome.clone()));
        }
        outcome
    }
}

/// Every statement passes through the log, which makes it the seam at which a test can fail
/// one.
#[cfg(test)]
#[derive(Clone, Copy)]
pub struct Failure {
    pub statements_before: usize,
    pub after_running: bool,
}

#[cfg(test)]
impl SqlLog {
    pub fn fail(&self, failure: Failure) {
        *self.failure.lock().unwrap() = Some(failure);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.lock().unwrap().is_none()
    }

    async fn failing(&self, work: impl Future<Output = Result<u64>>) -> Result<u64> {
        let is_due = |failure: &mut Failure| {
            failure
                .statements_before
                .checked_sub(1)
                .map(|fewer| failure.statements_before = fewer)
                .is_none()
        };
        let due = self.failure.lock().unwrap().take_if(is_due);
        let Some(failure) = due else {
            return work.await;
        };
        if failure.after_running {
            work.await?;
        }
        use crate::model::error::{Code, Error};
        Err(Error::new(Code::ConnectionLost, "a fault was injected"))
    }
}
