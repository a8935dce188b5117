//! Waiting out an S3 that is throttling or restarting.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::model::error::Error;
use crate::model::text::span;

/// A minute, and the pause that may straddle its end.
const LONGEST_WAIT: Duration = Duration::from_secs(75);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// What all requests to one S3 know of it.
#[derive(Default)]
struct Health {
    has_answered: bool,
    failing_since: Option<Instant>,
    last_failure: Option<Instant>,
    last_notice: Option<Instant>,
}

/// Decides whether a request that failed for a passing reason is sent again.
#[derive(Clone, Default)]
pub struct Patience {
    health: Arc<Mutex<Health>>,
    pub listener: Option<Arc<dyn Fn(String) + Send + Sync>>,
    pub from_the_start: bool,
}

impl Patience {
    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_success(&self) {
        let mut health = self.health();
        health.has_answered = true;
        health.failing_since = None;
    }

    /// For a request that was first sent at `began`. Requests that come later share an outage's
    /// deadline, or fifty tables would wait fifty times.
    pub fn waits_for(&self, failure: &Error, is_an_answer: bool, began: Instant) -> bool {
        let mut health = self.health();
        let now = Instant::now();
        health.has_answered |= is_an_answer;
        if health
            .last_failure
            .replace(now)
            .is_some_and(|last| now - last > LONGEST_WAIT)
        {
            health.failing_since = None;
        }
        let since = began.min(*health.failing_since.get_or_insert(began));
        // Whoever has told the SDK how often to try has said how long to wait.
        let is_limited = std::env::var_os("AWS_MAX_ATTEMPTS").is_some();
        if is_limited
            || !(health.has_answered || self.from_the_start)
            || now - since >= LONGEST_WAIT
        {
            return false;
        }
        if let Some(listener) = &self.listener
            && health
                .last_notice
                .is_none_or(|last| now - last > LONGEST_WAIT / 5)
        {
            health.last_notice = Some(now);
            let left = span((LONGEST_WAIT - (now - since)).as_secs());
            listener(format!(
                "Waiting for S3, for up to {left} more: {}",
                failure.message
            ));
        }
        true
    }
}
