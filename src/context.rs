//! What every operation works with: the settings, the lake, sessions with the warehouse, and the
//! job that hears of its progress.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::config::Settings;
use crate::formats::conform::partition_of;
use crate::lake::{Lake, ListEntry, Listing};
use crate::model::error::{Code, Error, Finding, Fix, Remedy, Result};
use crate::model::load::ledger::LoadHistory;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Partition;
use crate::model::load::rules::Rules;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::names::TableName;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, Origin};
use crate::model::source::selection::Selection;
use crate::model::source::upstream::{UpstreamName, without_password};
use crate::model::text::flag_with;
use crate::model::text::{count, plural, shell_word, span};
use crate::slack::Webhook;
use crate::warehouse::ledger::Ledger;
use crate::warehouse::sql_log::SqlLog;
use crate::warehouse::upstream;
use crate::warehouse::{Endpoint, Purpose, Session};

/// What every operation works with. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub settings: Arc<Settings>,
    pub lake: Lake,
    pub sql_log: SqlLog,
}

/// What a running job tells the command or the console.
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

/// How far one activity of a job has come.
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
    pub fn after(&mut self, done: u64, rows: u64) -> Self {
        self.done += done;
        self.rows += rows;
        self.clone()
    }

    /// The rate and the time left, as a suffix, once there has been time enough to tell.
    pub fn pace(&self, elapsed: Duration) -> String {
        let seconds = elapsed.as_secs_f64();
        if seconds < 0.5 || self.done == 0 {
            return String::new();
        }
        let left = seconds * self.total.saturating_sub(self.done) as f64 / self.done as f64;
        format!(
            " · {}/s · {} left",
            count((self.rows as f64 / seconds) as u64),
            span(left.ceil() as u64)
        )
    }
}

/// One run of an operation: where its events go, and how it is stopped.
#[derive(Clone)]
pub struct Job {
    events: Arc<dyn Fn(Event) + Send + Sync>,
    pub cancel: CancellationToken,
}

impl Job {
    pub fn new(cancel: CancellationToken, events: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            events: Arc::new(events),
            cancel,
        }
    }

    /// The same job, for work that nobody needs to follow.
    pub fn silenced(&self) -> Self {
        Self::new(self.cancel.clone(), |_| {})
    }

    /// The same job, for the little that has to be done even after it was cancelled.
    pub fn afresh(&self) -> Self {
        Self {
            events: self.events.clone(),
            cancel: CancellationToken::new(),
        }
    }

    /// A part of this job that can be cancelled on its own, and is cancelled with it.
    pub fn child(&self) -> Self {
        Self {
            events: self.events.clone(),
            cancel: self.cancel.child_token(),
        }
    }

    pub fn tell(&self, event: Event) {
        (self.events)(event);
    }

    pub fn doing(&self, activity: impl Into<String>) {
        self.tell(Event::Doing(activity.into()));
    }

    /// For work that can simply be dropped. Statements cannot; their session cancels them.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(Error::interrupted()))
    }
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        Self {
            lake: Lake::new(settings.aws.clone()),
            settings: Arc::new(settings),
            sql_log: SqlLog::default(),
        }
    }

    /// The same, with `job` hearing of it when S3 has to be waited for.
    pub fn telling(&self, job: &Job) -> Self {
        let job = job.clone();
        Self {
            lake: self
                .lake
                .telling(move |notice| job.tell(Event::Notice(notice))),
            ..self.clone()
        }
    }

    /// Another environment of the same configuration.
    pub async fn switched_to(&self, env: String) -> Result<Self> {
        let settings = self.settings.clone();
        tokio::task::spawn_blocking(move || settings.switched_to(env))
            .await
            .map_err(Error::internal)?
            .map(Self::new)
    }

    /// The same, with these assignments in place of its own.
    pub fn assigning(&self, assignments: Vec<Assignment>) -> Result<Self> {
        let mut context = self.clone();
        Arc::make_mut(&mut context.settings).schemas = self.settings.schemas.with(assignments)?;
        Ok(context)
    }

    /// The same, reading files as an earlier run did, except where this one says otherwise.
    pub fn reading_like(&self, earlier: impl IntoIterator<Item = Assignment>) -> Result<Self> {
        let own = self.settings.schemas.assignments();
        let earlier = earlier
            .into_iter()
            .filter(|assignment| !own.contains(assignment));
        self.assigning(earlier.chain(own.iter().cloned()).collect())
    }

    pub fn endpoint(&self) -> Result<Endpoint> {
        Endpoint::of(&self.settings)
    }

    /// Who and where the warehouse is, if one is configured.
    pub fn warehouse_label(&self) -> Option<String> {
        self.endpoint().ok().map(|endpoint| endpoint.label())
    }

    /// The same in few enough cells for a corner of the screen.
    pub fn warehouse_name(&self) -> Option<String> {
        self.endpoint()
            .ok()
            .map(|endpoint| format!("{}@{}", endpoint.database, endpoint.host()))
    }

    /// A command that acts on this same environment. It holds no password, since it is shown and
    /// kept.
    pub fn command(
        &self,
        verb: &str,
        subject: &impl ToString,
        flags: impl IntoIterator<Item = String>,
    ) -> String {
        self.command_of(
            [verb.to_owned(), subject.to_string()]
                .into_iter()
                .chain(flags),
        )
    }

    /// As [`Self::command`], for one without a subject.
    pub fn command_of(&self, words: impl IntoIterator<Item = String>) -> String {
        let warehouse = self
            .endpoint()
            .ok()
            .filter(|_| self.settings.warehouse_is_flag);
        let words = (["dunnage".into()].into_iter().chain(words))
            .chain(
                warehouse
                    .into_iter()
                    .flat_map(|endpoint| ["--warehouse".into(), endpoint.public_url()]),
            )
            .chain(self.settings.flags.iter().cloned())
            .chain(
                self.settings
                    .schemas
                    .assignments()
                    .iter()
                    .flat_map(|it| flag_with("--set", it.to_string())),
            );
        words
            .map(|word: String| shell_word(&word).into_owned())
            .collect::<Vec<String>>()
            .join(" ")
    }

    /// The remedy for a load whose outcome is in doubt.
    pub fn ask_history(&self, id: &LoadId) -> Remedy {
        Remedy::Open {
            fix: Fix::Outcome(id.clone()),
            command: self.command("history", id, []),
        }
    }

    /// The remedy of holding a table against its whole source.
    pub fn ask_diff(&self, table: &TableName) -> Remedy {
        Remedy::Open {
            fix: Fix::Diff {
                table: table.into(),
                days: None,
            },
            command: self.command("diff", table, []),
        }
    }

    /// `None` if Slack is not set up here.
    pub fn webhook(&self) -> Option<Result<Webhook>> {
        let webhook = Webhook::from_variable(self.settings.slack_webhook_env.as_deref()?);
        Some(webhook.map(|webhook| webhook.paced_in(&self.settings.data_dir)))
    }

    /// A message that says which environment it is about, since one channel may hear from several.
    pub fn signed(&self, mut lines: Vec<String>) -> Vec<String> {
        let place = self
            .settings
            .env
            .clone()
            .or(self.warehouse_name())
            .map(|place| format!(" ({place})"));
        lines[0] = format!("dunnage{}: {}", place.unwrap_or_default(), lines[0]);
        lines
    }

    /// Each job has a session of its own, so that one slow query holds up nothing else.
    pub async fn connect(&self, purpose: Purpose<'_>, job: &Job) -> Result<Session> {
        let on_wait = |notice: String| job.tell(Event::Notice(notice));
        Box::pin(Session::open(
            &self.settings,
            purpose,
            &job.cancel,
            &self.sql_log,
            &on_wait,
        ))
        .await
    }

    pub fn ledger<'a>(&'a self, session: &'a Session) -> Ledger<'a> {
        Ledger {
            session,
            schema: &self.settings.ledger_schema,
        }
    }

    /// What the ledger remembers of these objects in the table of `rules`, or of all its objects.
    pub async fn load_history(
        &self,
        session: &Session,
        rules: &Rules,
        objects: Option<&[&Location]>,
    ) -> Result<LoadHistory> {
        let partition =
            |values: &Partition| serde_json::json!(partition_of(rules, values)).to_string();
        self.ledger(session)
            .load_history(&rules.table, objects, partition)
            .await
    }

    pub async fn resolve(&self, source: &str, job: &Job) -> Result<ListEntry> {
        let is_known = |name: &UpstreamName| {
            name.has_url()
                || self
                    .settings
                    .environments
                    .iter()
                    .any(|env| env == name.database)
        };
        if UpstreamName::parse(source).as_ref().is_some_and(is_known) {
            // Its snapshot is taken once it is listed.
            return Ok(ListEntry::Object(Object {
                location: Location::local(&without_password(source)),
                size: 1,
                etag: String::new(),
                modified: None,
                origin: Origin::File,
            }));
        }
        job.unless_cancelled(self.lake.resolve(source)).await
    }

    async fn open_upstream(
        &self,
        source: &Location,
        name: UpstreamName<'_>,
        job: &Job,
    ) -> Result<Object> {
        job.doing("Counting the upstream table");
        let context = if name.has_url() {
            Self {
                settings: Arc::new(self.settings.pointed_at(name.url())),
                ..self.clone()
            }
        } else {
            self.switched_to(name.database.into()).await?
        };
        let session = context.connect(Purpose::Read, job).await?;
        upstream::open(session, source, &name.table.parse()?).await
    }

    /// What these paths stand for now, less those that are gone.
    pub async fn still_there(&self, paths: Vec<String>, job: &Job) -> Result<Vec<ListEntry>> {
        const AT_ONCE: usize = 32;
        let lookups = stream::iter(paths).map(|path| async move {
            match self.resolve(&path, job).await {
                Err(failure) if matches!(failure.code, Code::NotFound | Code::NoSuchBucket) => {
                    Ok(None)
                }
                resolved => resolved.map(Some),
            }
        });
        let found: Vec<Option<ListEntry>> = lookups.buffered(AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The data in `sources`, or a refusal if it cannot be told from what else is there.
    pub async fn gather(
        &self,
        sources: &[ListEntry],
        selection: &Selection,
        job: &Job,
    ) -> Result<Listing> {
        let listing = self.list(sources, selection, job).await?;
        listing.obstacles.first().cloned().map_or(Ok(listing), Err)
    }

    pub async fn list(
        &self,
        sources: &[ListEntry],
        selection: &Selection,
        job: &Job,
    ) -> Result<Listing> {
        job.doing("Listing");
        let on_page = |found: usize| job.doing(format!("Listing: {}", plural(found, "file")));
        let mut in_lake = sources.to_vec();
        in_lake.retain(|source| source.location().upstream().is_none());
        let mut listing = job
            .unless_cancelled(self.lake.gather(&in_lake, selection, on_page).boxed())
            .await?;
        for source in sources.iter().map(ListEntry::location) {
            if let Some(name) = source
                .upstream()
                .filter(|_| selection.admits(source) && listing.find(source).is_none())
            {
                let table = self.open_upstream(source, name, job).boxed().await;
                listing.objects.push(table.map_err(upstream::of_upstream)?);
                listing.objects.sort_by(|a, b| a.location.cmp(&b.location));
            }
        }
        Ok(listing)
    }
}

pub fn read_only() -> Error {
    let hint = "A plan can be read, as in a dry run, but nothing is written.";
    Finding::refusal(Code::ReadOnly, "dunnage is running read-only".into(), hint).to_error()
}

/// Who is doing this, for the ledger.
pub fn operator() -> String {
    let user = ["SUDO_USER", "USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
        // Containers and some schedulers set none of these.
        .or_else(|| whoami::username().ok());
    format!(
        "{}@{}",
        user.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw())),
        rustix::system::uname().nodename().to_string_lossy()
    )
}
