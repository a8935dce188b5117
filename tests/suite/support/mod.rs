//! What the tests stand on.

pub mod aws;
pub mod dice;
pub mod feed;
pub mod files;
pub mod incident;
pub mod manual;
pub mod proxy;
pub mod saboteur;
pub mod server;
pub mod site;
pub mod slack;
pub mod terminal;
mod world;

use std::time::{Duration, Instant};

pub use world::{Database, PASSWORD, RUNTIME, Run, S3, World, s3_client, setting};

/// Waits for a state, however slow the machine. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
