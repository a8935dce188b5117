//! One module for each job. An operation takes a request and a [`Job`], and returns a report that
//! both faces render. Nothing here prints, prompts or asks which warehouse it has.

pub mod ddl;
pub mod doctor;
pub mod failed_copies;
pub mod gaps;
pub mod history;
pub mod load;
pub mod ls;
pub mod overview;
pub mod preview;
pub mod profile;
mod scan;
pub mod tables;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::config::Settings;
use crate::lake::{Entry, Lake, Listing};
use crate::model::error::{Error, Result};
use crate::model::load_id::LoadId;
use crate::model::selection::Selection;
use crate::model::text::{count, plural, span};
use crate::warehouse::ledger::Ledger;
use crate::warehouse::{Endpoint, Purpose, Session};

pub use crate::formats::parquet::is_contained as is_contained_panic;

/// What every operation works with. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub settings: Arc<Settings>,
    lake: Lake,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// Work of unknown length.
    Doing(String),
    Progress(Progress),
    /// Said just before BEGIN. The face has to show it at once: the process may not live to report.
    Publishing(LoadId),
    /// Worth keeping in a log, such as who is in the way.
    Notice(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub activity: &'static str,
    /// In any unit, as long as it is the same.
    pub done: u64,
    pub total: u64,
    pub rows: u64,
}

impl Progress {
    /// Moves on by this much, and returns how things stand.
    fn after(&mut self, done: u64, rows: u64) -> Self {
        (self.done, self.rows) = (self.done + done, self.rows + rows);
        self.clone()
    }

    /// The rate and the time left, as a suffix, once there has been time enough to tell.
    pub fn pace(&self, elapsed: Duration) -> String {
        let seconds = elapsed.as_secs_f64();
        if seconds < 0.5 || self.done == 0 {
            return String::new();
        }
        let left = seconds * self.total.saturating_sub(self.done) as f64 / self.done as f64;
        format!(" · {}/s · {} left", count((self.rows as f64 / seconds) as u64), span(left.ceil() as u64))
    }
}

/// One run of an operation: where its events go, and how it is stopped.
#[derive(Clone)]
pub struct Job {
    events: Arc<dyn Fn(Event) + Send + Sync>,
    cancel: CancellationToken,
}

impl Job {
    pub fn new(cancel: CancellationToken, events: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { events: Arc::new(events), cancel }
    }

    /// The same job, for work that nobody needs to follow.
    pub fn silenced(&self) -> Self {
        Self::new(self.cancel.clone(), |_| {})
    }

    fn tell(&self, event: Event) {
        (self.events)(event);
    }

    fn doing(&self, activity: impl Into<String>) {
        self.tell(Event::Doing(activity.into()));
    }

    /// For work that can simply be dropped. Statements cannot; their session cancels them.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::interrupted()))
    }
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        Self { lake: Lake::new(settings.aws.clone()), settings: Arc::new(settings) }
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Endpoint::resolve(self.settings.warehouse.as_deref())
    }

    /// Who and where the warehouse is, if one is configured.
    pub fn warehouse_label(&self) -> Option<String> {
        self.endpoint().ok().map(|endpoint| endpoint.label())
    }

    /// The same in few enough cells for a corner of the screen.
    pub fn warehouse_name(&self) -> Option<String> {
        self.endpoint().ok().map(|endpoint| format!("{}@{}", endpoint.database, endpoint.host))
    }

    /// Each job has a session of its own, so that one slow query holds up nothing else.
    async fn connect(&self, purpose: Purpose<'_>, job: &Job) -> Result<Session> {
        Session::open(&self.settings, purpose, &job.cancel).await
    }

    fn ledger<'a>(&'a self, session: &'a Session) -> Ledger<'a> {
        Ledger { session, schema: &self.settings.ledger_schema }
    }

    pub async fn resolve(&self, source: &str, job: &Job) -> Result<Entry> {
        job.unless_cancelled(self.lake.resolve(source)).await
    }

    async fn gather(&self, sources: &[Entry], selection: &Selection, job: &Job) -> Result<Listing> {
        job.doing("Listing");
        let on_page = |found: usize| job.doing(format!("Listing: {}", plural(found, "file")));
        job.unless_cancelled(self.lake.gather(sources, selection, on_page)).await
    }
}
