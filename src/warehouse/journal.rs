//! The statements that this process has sent, for a person to read. It is kept only in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::model::error::Result;

const KEPT: usize = 1_000;
const BYTES_KEPT: usize = 32 << 10;

#[derive(Debug, Clone)]
pub struct Sent {
    pub number: u64,
    pub at: Timestamp,
    pub statement: String,
    /// How long it took, and the rows it gave or touched. `None` while it runs, or if it was abandoned.
    pub outcome: Option<(Duration, Result<u64>)>,
}

#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<VecDeque<Sent>>>);

impl Journal {
    fn entries(&self) -> MutexGuard<'_, VecDeque<Sent>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn newest_first(&self) -> Vec<Sent> {
        self.entries().iter().cloned().collect()
    }

    pub(super) async fn record(&self, statement: &str, work: impl Future<Output = Result<u64>>) -> Result<u64> {
        let number = {
            let mut entries = self.entries();
            let number = entries.front().map_or(1, |last| last.number + 1);
            let statement = statement[..statement.floor_char_boundary(BYTES_KEPT)].to_owned();
            entries.truncate(KEPT - 1);
            entries.push_front(Sent { number, at: Timestamp::now(), statement, outcome: None });
            number
        };
        let (started, outcome) = (Instant::now(), work.await);
        if let Some(sent) = self.entries().iter_mut().find(|sent| sent.number == number) {
            sent.outcome = Some((started.elapsed(), outcome.clone()));
        }
        outcome
    }
}
