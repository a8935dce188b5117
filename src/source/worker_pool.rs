//! Threads that take jobs in turn.
//!
//! A thread that stays reuses its buffers, where a new one has the kernel clear fresh pages. The
//! runtime's own pool would spread the jobs over dozens of threads, each of which would keep a row
//! group's worth.

use std::sync::mpsc::{Sender, channel};

use crate::model::error::Code;
use crate::model::error::{Error, Result};

type Work = Box<dyn FnOnce() + Send>;

/// Dropping it lets each thread end after its job.
pub struct WorkerPool {
    workers: Vec<Sender<Work>>,
    most: usize,
    jobs: usize,
}

impl WorkerPool {
    pub fn new(most: usize) -> Self {
        Self {
            workers: Vec::new(),
            most,
            jobs: 0,
        }
    }

    /// The job starts once the one `most` before it has ended.
    pub fn run(&mut self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        if self.workers.len() < self.most {
            let (worker, jobs) = channel::<Work>();
            let working = move || {
                give_way();
                jobs.into_iter().for_each(|work| work());
            };
            std::thread::Builder::new()
                .spawn(working)
                .map_err(|cause| {
                    Error::new(
                        Code::Config,
                        format!("the system allows no further thread: {cause}"),
                    )
                    .hint("Raise the limits on memory and processes, which `ulimit -a` shows.")
                })?;
            self.workers.push(worker);
        }
        let worker = &self.workers[self.jobs % self.most];
        self.jobs += 1;
        worker.send(Box::new(work)).map_err(Error::internal)
    }
}

/// Keys are to be answered while every core decodes. Only on Linux is a priority one thread's own.
fn give_way() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(5);
    }
}
