//! Pauses between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);

/// Pauses that double. Each is shortened at random, so that jobs that failed together part ways.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self {
            next: FIRST,
            longest,
        }
    }

    pub async fn pause(&mut self) {
        let share = 0.5 + f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 510.0;
        let pause = self.next.mul_f64(share);
        self.next = (self.next * 2).min(self.longest);
        tokio::time::sleep(pause).await;
    }
}
