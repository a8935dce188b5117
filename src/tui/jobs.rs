//! All of the console's I/O. A screen asks with a [`Request`]; the job answers by message.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use strum::IntoStaticStr;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Event, Job};
use crate::model::checks::gaps::Presence;
use crate::model::checks::periods::NamedPeriods;
use crate::model::checks::search::Search;
use crate::model::checks::sequence::StreamRange;
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result, SchemaFileOf, Waivable};
use crate::model::load::ledger::LoadRecord;
use crate::model::load::load_id::LoadId;
use crate::model::load::plan::StepName;
use crate::model::load::rules::ColumnOverflow;
use crate::model::load::run::Run;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::details::TableDetails;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::{Sample, TableSummary};
use crate::model::source::location::Location;
use crate::model::source::object::Totals;
use crate::model::source::snapshot::FileSelection;
use crate::model::source::writers::TableFormat;
use crate::model::text::plural;
use crate::ops::adopt::{self, Adoption, Match};
use crate::ops::alter_script::Alterations;
use crate::ops::check::calendar::{self, Calendar, CalendarRequest};
use crate::ops::check::holidays;
use crate::ops::check::period_files::{self, PeriodFiles};
use crate::ops::ddl::{Ddl, DdlRequest};
use crate::ops::explore::rows::{self, Page, RowSearch, Searched};
use crate::ops::explore::values::{self, Contrast, Side};
use crate::ops::export::ExportFormat;
use crate::ops::failed_copies::FailedCopies;
use crate::ops::gaps::Gaps;
use crate::ops::load::RunMode;
use crate::ops::load::batch::Batch;
use crate::ops::load::{Load, LoadReport, LoadRequest};
use crate::ops::ls::ListEntry;
use crate::ops::ls::TableHistory;
use crate::ops::overview::{self, OverviewRequest};
use crate::ops::preview::Portion;
use crate::ops::preview::Preview;
use crate::ops::profile::{Profile, ProfileRequest};
use crate::ops::query::{CatalogColumn, QueryResult, Sent};
use crate::ops::rejects::SetAside;
use crate::ops::schema_edit::{self, SchemaText};
use crate::ops::shape::Shape;
use crate::ops::tables::Description;
use crate::ops::{self};
use crate::pipeline::commit_status::CommitStatus;
use crate::warehouse::query::TypedQuery;

pub const LOADS_LISTED: usize = 5_000;
const SHIFT: jiff::SignedDuration = jiff::SignedDuration::from_hours(12);
const HANDOVER: &str = "Handover · copied as Markdown";
const PARTIAL_EVERY: Duration = Duration::from_millis(100);

/// Names one job. An answer whose ticket no screen holds any more is dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// A load between its steps. Only jobs look inside; when its screen closes, the load goes with it.
#[derive(Clone, Default)]
pub struct LoadHandle(Arc<Mutex<Option<Load>>>);

/// What a screen can ask a job to do.
#[derive(IntoStaticStr)]
pub enum Request {
    Overview(OverviewRequest),
    ShiftHandover,
    AlterScript(Vec<Alterations>),
    /// Only in the demo.
    PlayAdministrator(Vec<Alterations>),
    SaveOverflow(TableRef, ColumnOverflow),
    BrowseSourceOf(TableRef),
    /// The whole result, into a new file.
    SaveResult(TypedQuery, PathBuf),
    CopyResult(TypedQuery, ExportFormat),
    Completions,
    ReadSchemaFile(SchemaFileOf),
    SaveSchemaFile(SchemaText, String),
    /// The table's schema file as it would be with these.
    DraftEdit(TableRef, Vec<Assignment>),
    /// Adds the files to the table's `exclude`.
    SaveExclusions(TableRef, Vec<Location>),
    /// Without a source: what the schema files point at, or else the working folder.
    Browse(Option<String>),
    Preview(Location, Portion),
    Profile(ProfileRequest),
    FindRows(Box<RowSearch>),
    Values(FileSelection),
    Contrast(Box<[FileSelection; 2]>),
    /// Below this source.
    FindFeeds(String),
    Adopt(Vec<Match>),
    Batch(Batch, RunMode),
    Tables,
    Table {
        table: TableRef,
        with_sample: bool,
    },
    /// Describes the table whose schema file has this source, if there is one.
    TableFedBy(Location),
    Gaps(TableRef, Search),
    /// Accepts the ranges or, without a reason, reopens them; and then searches again.
    Rule {
        table: TableRef,
        search: Search,
        ranges: Vec<StreamRange>,
        reason: Option<String>,
    },
    SaveGaps(Box<Gaps>, String),
    Calendar(TableRef, CalendarRequest),
    /// Accepts the period as empty or, without a reason, reopens it; and then counts again.
    RulePeriod {
        table: TableRef,
        calendar: CalendarRequest,
        period: NamedPeriods,
        reason: Option<String>,
    },
    Shape(Location),
    Draft(DdlRequest),
    SaveSchema(String),
    Rejects(LoadId),
    /// With the reason.
    Dismiss(LoadId, String),
    History,
    Outcome(LoadId),
    Handover(LoadId),
    /// And after them, the completions.
    EarlierQueries,
    /// With the most rows to fetch.
    Query(TypedQuery, usize),
    Statements,
    PeriodFiles(TableRef, Window),
    /// Begins a load in the handle, and runs its Inspect. A diff runs to its end, and leaves
    /// nothing behind.
    Inspect(LoadHandle, Box<LoadRequest>),
    /// Runs `step`, which has to be the load's next, and any after it that have no statement.
    Advance {
        load: LoadHandle,
        step: StepName,
        allow: Vec<Waivable>,
    },
}

/// What a request may change, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    /// A file on this machine.
    LocalFile,
    /// Temporary tables, the scratch area and the record of runs.
    Stage,
    /// A table, or the ledger.
    Warehouse,
}

impl Request {
    pub fn holds_transaction(&self) -> bool {
        matches!(self.writes(), Writes::Stage | Writes::Warehouse)
            || matches!(
                self,
                Self::Query(..) | Self::SaveResult(..) | Self::CopyResult(..)
            )
            || matches!(self, Self::Inspect(_, request) if request.is_diff())
    }
    /// This match has no wildcard, so that a new request cannot pass for a read by default.
    pub fn writes(&self) -> Writes {
        match self {
            Self::Advance {
                step: StepName::Publish,
                ..
            }
            | Self::Rule { .. }
            | Self::Dismiss(..)
            | Self::PlayAdministrator(_)
            | Self::Batch(_, RunMode::Unattended | RunMode::Stepwise)
            | Self::RulePeriod { .. } => Writes::Warehouse,
            Self::Advance { .. } => Writes::Stage,
            Self::Inspect(_, request) if request.is_retry => Writes::Stage,
            Self::SaveGaps(..)
            | Self::SaveSchema(_)
            | Self::SaveSchemaFile(..)
            | Self::SaveExclusions(..)
            | Self::SaveOverflow(..)
            | Self::Adopt(_)
            | Self::SaveResult(..) => Writes::LocalFile,
            Self::Overview(_)
            | Self::DraftEdit(..)
            | Self::ShiftHandover
            | Self::AlterScript(_)
            | Self::ReadSchemaFile(_)
            | Self::Browse(_)
            | Self::Preview(..)
            | Self::FindRows(_)
            | Self::Values(_)
            | Self::Contrast(_)
            | Self::FindFeeds(_)
            | Self::Batch(_, RunMode::DryRun)
            | Self::Profile(_)
            | Self::Tables
            | Self::Table { .. }
            | Self::TableFedBy(_)
            | Self::Gaps(..)
            | Self::Calendar(..)
            | Self::Shape(_)
            | Self::Draft(_)
            | Self::Rejects(_)
            | Self::History
            | Self::Outcome(_)
            | Self::Handover(_)
            | Self::EarlierQueries
            | Self::Query(..)
            | Self::CopyResult(..)
            | Self::Completions
            | Self::BrowseSourceOf(_)
            | Self::Statements
            | Self::PeriodFiles(..)
            | Self::Inspect(..) => Writes::Nothing,
        }
    }
}

/// A result of a job. One job may give many.
#[derive(Clone)]
pub enum Answer {
    History(Vec<LoadRecord>, Option<FailedCopies>),
    /// With the record of a load that did not commit.
    Outcome(CommitStatus, Option<Box<Run>>),
    /// Text for the clipboard, which is shown too.
    Copied {
        title: &'static str,
        text: String,
    },
    SchemaText(SchemaText),
    SchemaEdit(schema_edit::Edit),
    /// Text for the clipboard that is too long to show.
    Clipboard(String),
    /// The demo's administrator has run the script.
    Altered,
    Completions(Arc<Vec<CatalogColumn>>),
    Details(Box<TableDetails>),
    /// A schema file has been changed. It holds the file's name.
    SchemaFileSaved(String),
    /// A table that exists, and could take the files that a new one was asked for.
    MatchingTable(TableRef),
    EarlierQueries(Vec<String>),
    Rows(Box<QueryResult>),
    Statements(Vec<Sent>),
    Overview(overview::Update),
    /// What a source stands for. Its folder's entries follow.
    Arrived(ListEntry),
    Entries(Vec<ListEntry>),
    Listed,
    Totals(BTreeMap<Location, Totals>),
    Totalled,
    /// Folders that are tables.
    LakeTables(BTreeMap<Location, TableFormat>),
    Versions(Box<TableHistory>),
    /// For each file and folder listed, how much of it is in the table. Only for a feed that
    /// another program loads.
    Presence(HashMap<Location, Vec<Presence>>),
    Preview(Box<Preview>),
    Profile(Box<Profile>),
    Found(Page),
    Searched(Searched),
    Values(Box<Side>),
    Contrast(Box<Contrast>),
    Feeds(Box<Adoption>),
    /// This many schema files have been written.
    Adopted(usize),
    Tables(Vec<TableSummary>),
    /// The table that is about to be described.
    Named(TableRef),
    Table(Box<Description>),
    Sample(Sample),
    Gaps(Box<Gaps>),
    Calendar(Box<Calendar>),
    Shape(Box<Shape>),
    Draft(Box<Ddl>),
    SchemaSaved(TableRef, PathBuf),
    Rejects(Box<SetAside>),
    /// Rejects have been dismissed. It holds what to say.
    Dismissed(String),
    PeriodFiles(PeriodFiles),
    /// Something was done that leaves nothing to draw.
    Done(String),
    Load(Box<LoadReport>),
}

/// Anything that a job tells its screen.
#[derive(Clone)]
pub enum JobUpdate {
    Event(Event),
    Answer(Answer),
    Ended(Result<()>),
}

/// The jobs that are running, and the channel that they answer by.
pub struct Jobs {
    context: Context,
    sender: mpsc::UnboundedSender<(Ticket, JobUpdate)>,
    receiver: mpsc::UnboundedReceiver<(Ticket, JobUpdate)>,
    running: HashMap<Ticket, CancellationToken>,
    publishes: Vec<LoadReport>,
}

impl Jobs {
    pub fn new(context: Context) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            context,
            sender,
            receiver,
            running: HashMap::new(),
            publishes: Vec::new(),
        }
    }

    pub fn start(&mut self, ticket: Ticket, request: Request) {
        tracing::debug!(
            job = ticket.0,
            request = <&str>::from(&request),
            writes = ?request.writes(),
            "starting a job"
        );
        let context = self.context.clone();
        let sender = self.sender.clone();
        let cancel = CancellationToken::new();
        self.running.insert(ticket, cancel.clone());
        let send = move |update: JobUpdate| _ = sender.send((ticket, update));
        let send_event = send.clone();
        let job = Job::new(cancel, move |event| send_event(JobUpdate::Event(event)));
        tokio::spawn(async move {
            let outcome = perform(&context.telling(&job), request, &job, |answer| {
                send(JobUpdate::Answer(answer))
            })
            .await;
            let error = outcome.as_ref().err().map(|error| error.code.word());
            tracing::debug!(job = ticket.0, error, "a job has ended");
            send(JobUpdate::Ended(outcome));
        });
    }

    /// Jobs that are running keep the environment that they began in.
    pub async fn switch_to(&mut self, env: String) -> Result<&Context> {
        self.context = self.context.switched_to(env).await?;
        Ok(&self.context)
    }

    pub fn cancel(&self, ticket: Ticket) {
        self.running
            .get(&ticket)
            .into_iter()
            .for_each(CancellationToken::cancel);
    }

    pub async fn next(&mut self) -> (Ticket, JobUpdate) {
        let (ticket, update) = self
            .receiver
            .recv()
            .await
            .expect("this value holds a sender");
        match &update {
            JobUpdate::Ended(_) => _ = self.running.remove(&ticket),
            JobUpdate::Answer(Answer::Load(report)) if report.has_tried(StepName::Publish) => {
                self.publishes
                    .retain(|earlier| earlier.load_id != report.load_id);
                self.publishes.push((**report).clone());
            }
            _ => {}
        }
        (ticket, update)
    }

    /// Cancels every job and waits for it, so that no statement outlives the console.
    pub async fn finish(mut self) -> Vec<LoadReport> {
        self.running.values().for_each(CancellationToken::cancel);
        while !self.running.is_empty() {
            self.next().await;
        }
        self.publishes
    }
}

pub(super) async fn perform(
    context: &Context,
    request: Request,
    job: &Job,
    answer: impl Fn(Answer) + Send + Sync,
) -> Result<()> {
    match request {
        Request::Overview(request) => {
            overview::read(context, &request, job, |update| {
                answer(Answer::Overview(update))
            })
            .await?
        }
        Request::ShiftHandover => {
            let since = jiff::Timestamp::now() - SHIFT;
            let text = ops::handover::shift(context, since, job).await?;
            answer(Answer::Copied {
                title: HANDOVER,
                text,
            });
        }
        Request::AlterScript(wanted) => answer(
            match ops::alter_script::write(context, &wanted, job).await? {
                text if text.is_empty() => {
                    Answer::Done("Every column is wide enough by now.".into())
                }
                text => Answer::Copied {
                    title: "Copied, for a person to run",
                    text,
                },
            },
        ),
        Request::ReadSchemaFile(file) => {
            answer(Answer::SchemaText(schema_edit::read(context, &file).await?))
        }
        Request::DraftEdit(table, assignments) => answer(Answer::SchemaEdit(
            schema_edit::assign(context, &table, &assignments).await?,
        )),
        Request::SaveSchemaFile(original, text) => {
            schema_edit::save(context, &original, &text).await?;
            answer(Answer::SchemaFileSaved(original.name));
        }
        Request::SaveExclusions(table, files) => answer(Answer::SchemaFileSaved(
            schema_edit::exclude(context, &table, &files).await?,
        )),
        Request::PlayAdministrator(wanted) => {
            crate::demo::play_administrator(context, &wanted, job).await?;
            answer(Answer::Altered);
        }
        Request::SaveOverflow(table, policy) => answer(Answer::SchemaFileSaved(
            schema_edit::state_overflow(context, &table, &policy).await?,
        )),
        Request::BrowseSourceOf(table) => {
            let source = context
                .settings
                .schemas
                .of(&table)?
                .and_then(|spec| spec.source);
            let source = source.ok_or_else(|| {
                Error::new(
                    Code::NoSource,
                    format!("no schema file gives {table} a `source`"),
                )
            })?;
            browse(context, Some(source), job, &answer).await?;
        }
        Request::SaveResult(query, path) => {
            let rows = ops::export::save(context, &query, &path, job).await?;
            answer(Answer::Done(format!(
                "Saved {} to {}",
                plural(rows, "row"),
                path.display()
            )));
        }
        Request::CopyResult(query, format) => answer(Answer::Clipboard(
            ops::export::text(context, &query, format, job).await?,
        )),
        Request::Completions => answer(Answer::Completions(Arc::new(
            ops::query::completions(context, job).await?,
        ))),
        Request::Browse(source) => browse(context, source, job, &answer).await?,
        Request::Preview(file, portion) => answer(Answer::Preview(Box::new(
            ops::preview::preview(context, &file, portion, job).await?,
        ))),
        Request::FindRows(search) => {
            let take = |page| {
                answer(Answer::Found(page));
                true
            };
            answer(Answer::Searched(
                rows::find(context, *search, job, take).await?,
            ));
        }
        Request::Values(files) => answer(Answer::Values(Box::new(
            values::summarise(context, &files, job).await?,
        ))),
        Request::Contrast(sides) => answer(Answer::Contrast(Box::new(
            values::compare(context, &sides, job).await?,
        ))),
        Request::FindFeeds(source) => answer(Answer::Feeds(Box::new(
            adopt::propose(context, &source, job).await?,
        ))),
        Request::Adopt(matches) => {
            adopt::save(context, &matches).await?;
            answer(Answer::Adopted(matches.len()));
        }
        Request::Batch(batch, run) => {
            batch
                .run(context, run, job, |report| {
                    answer(Answer::Load(Box::new(report.clone())))
                })
                .await?
        }
        Request::Profile(request) => {
            let mut last = Instant::now();
            let on_partial = |partial: &Profile| {
                if partial.complete || last.elapsed() >= PARTIAL_EVERY {
                    last = Instant::now();
                    answer(Answer::Profile(Box::new(partial.clone())));
                }
            };
            let profile = ops::profile::profile(context, &request, job, on_partial).await?;
            answer(Answer::Profile(Box::new(profile)));
        }
        Request::Tables => answer(Answer::Tables(
            ops::tables::list_with_partitions(context, job).await?,
        )),
        Request::Table { table, with_sample } => {
            let described = ops::tables::describe(context, &table, job).await?;
            answer(Answer::Table(Box::new(described.clone())));
            if with_sample {
                let details = ops::tables::details(context, &described.table, job).await?;
                answer(Answer::Details(Box::new(details.clone())));
                answer(Answer::Sample(
                    ops::tables::sample(context, &details.readable(&described.table), job).await?,
                ));
            }
        }
        Request::TableFedBy(source) => {
            if let Some(spec) = ops::profile::spec_fed_by(context, &source, job).await {
                answer(Answer::Named(spec.table.clone()));
                answer(Answer::Table(Box::new(
                    ops::tables::describe(context, &spec.table, job).await?,
                )));
            }
        }
        Request::Gaps(table, search) => gaps(context, &table, &search, job, &answer).await?,
        Request::Rule {
            table,
            search,
            ranges,
            reason,
        } => {
            ops::gaps::rule(context, &table, &search, &ranges, reason.as_deref(), job).await?;
            answer(Answer::Done(
                if reason.is_some() {
                    "Accepted."
                } else {
                    "Reopened."
                }
                .into(),
            ));
            gaps(context, &table, &search, job, &answer).await?;
        }
        Request::SaveGaps(gaps, path) => {
            gaps.save(&path).await?;
            answer(Answer::Done(format!("Saved {path}")));
        }
        Request::Calendar(table, request) => answer(Answer::Calendar(Box::new(
            calendar::calendar(context, &table, &request, job).await?,
        ))),
        Request::RulePeriod {
            table,
            calendar,
            period,
            reason,
        } => {
            holidays::rule(context, &table, &[period], reason.as_deref(), job).await?;
            answer(Answer::Done(
                if reason.is_some() {
                    "Accepted."
                } else {
                    "Reopened."
                }
                .into(),
            ));
            answer(Answer::Calendar(Box::new(
                calendar::calendar(context, &table, &calendar, job).await?,
            )));
        }
        Request::Shape(source) => {
            let show = |shape: &Shape| answer(Answer::Shape(Box::new(shape.clone())));
            show(&ops::shape::shape(context, (source.as_str(), &[], None), job, show).await?);
        }
        Request::Draft(request) => draft(context, request, job, &answer).await?,
        Request::SaveSchema(text) => {
            let (table, path) = ops::ddl::save(context, &text).await?;
            answer(Answer::SchemaSaved(table, path));
        }
        Request::History => {
            let (loads, failures) = ops::history::recent(context, LOADS_LISTED, job).await?;
            answer(Answer::History(loads, failures));
        }
        Request::Outcome(id) => {
            let (status, run) = ops::runs::outcome(context, &id, job).await?;
            answer(Answer::Outcome(status, run.map(Box::new)));
        }
        Request::Handover(id) => {
            let text = ops::handover::write(context, &id, job).await?;
            answer(Answer::Copied {
                title: HANDOVER,
                text,
            });
        }
        Request::EarlierQueries => {
            answer(Answer::EarlierQueries(ops::query::earlier(context).await));
            // If this fails, the first query or completion says why.
            let columns = ops::query::completions(context, job).await;
            columns
                .into_iter()
                .for_each(|columns| answer(Answer::Completions(Arc::new(columns))));
        }
        Request::Query(query, most) => answer(Answer::Rows(Box::new(
            ops::query::run(context, &query, most, job).await?,
        ))),
        Request::Statements => answer(Answer::Statements(ops::query::statements(context))),
        Request::Rejects(id) => answer(Answer::Rejects(Box::new(
            ops::rejects::of(context, &id, job).await?,
        ))),
        Request::Dismiss(id, reason) => answer(Answer::Dismissed(
            ops::load::retry::dismiss(context, &id, &reason, job).await?,
        )),
        Request::PeriodFiles(table, period) => answer(Answer::PeriodFiles(
            period_files::files_of(context, &table, period, job).await?,
        )),
        Request::Inspect(load, request) => {
            let mut held = load.0.lock().await;
            advance(
                held.insert(Load::new(context.clone(), *request)),
                job,
                &answer,
            )
            .await;
        }
        Request::Advance { load, step, allow } => {
            let mut held = load.0.lock().await;
            let is_due = |load: &&mut Load| {
                load.report()
                    .next()
                    .is_some_and(|next| load.report().steps[next].name == step)
            };
            let load = held
                .as_mut()
                .filter(is_due)
                .ok_or_else(|| Error::internal("a step was asked for out of turn"))?;
            load.allow(&allow);
            advance(load, job, &answer).await;
        }
    }
    Ok(())
}

/// A schema file for a new table, unless the files have a table already.
async fn draft(
    context: &Context,
    request: DdlRequest,
    job: &Job,
    answer: &(impl Fn(Answer) + Sync),
) -> Result<()> {
    let source = context.resolve(&request.source, job).await?;
    let fed = ops::profile::spec_fed_by(context, source.location(), job).await;
    // The lake works without a warehouse, and a schema file suits either kind.
    let engine = context
        .warehouse_name()
        .is_none()
        .then(|| context.settings.likely_engine());
    let ddl = ops::ddl::generate(context, DdlRequest { engine, ..request }, job).await?;
    let matching = match fed {
        Some(spec) => Some(spec.table),
        None if engine.is_some() => None,
        None => ops::ddl::matching_table(context, &ddl, job)
            .await?
            .as_ref()
            .map(TableRef::from),
    };
    answer(Answer::Draft(Box::new(ddl)));
    matching
        .map(Answer::MatchingTable)
        .into_iter()
        .for_each(answer);
    Ok(())
}

async fn advance(load: &mut Load, job: &Job, answer: &(impl Fn(Answer) + Sync)) {
    loop {
        load.advance(job).await;
        answer(Answer::Load(Box::new(load.report().clone())));
        if !load.report().next_needs_no_answer() {
            break;
        }
    }
}

/// A folder's entries first, then their totals, and then how much of each is in its table.
async fn browse(
    context: &Context,
    source: Option<String>,
    job: &Job,
    answer: &(impl Fn(Answer) + Sync),
) -> Result<()> {
    let entry = match source {
        Some(source) => context.resolve(&source, job).await?,
        None => ops::ls::home(context, job).await?,
    };
    if entry.location().upstream().is_some() {
        answer(Answer::Entries(vec![entry.clone()]));
        answer(Answer::Listed);
        answer(Answer::Arrived(entry));
        return Ok(());
    }
    let folder = match &entry {
        ListEntry::Folder(folder) => folder.clone(),
        ListEntry::Object(object) => object
            .location
            .parent()
            .ok_or_else(|| Error::internal("a file without a folder"))?,
    };
    answer(Answer::Arrived(entry));
    let mut has_folders = false;
    let on_page = |page: Vec<ListEntry>| {
        has_folders |= page
            .iter()
            .any(|entry| matches!(entry, ListEntry::Folder(_)));
        answer(Answer::Entries(page));
    };
    ops::ls::children(context, &folder, job, on_page).await?;
    answer(Answer::Listed);
    let mut is_table = folder
        .catalog_table()
        .is_some_and(|table| table.as_str() == folder.as_str());
    let on_page = |totals, tables: BTreeMap<Location, TableFormat>| {
        is_table |= tables.contains_key(&folder);
        answer(Answer::Totals(totals));
        if !tables.is_empty() {
            answer(Answer::LakeTables(tables));
        }
    };
    let is_cheap = !folder.is_buckets() && !folder.is_in_catalog();
    if !has_folders || (is_cheap && ops::ls::folder_totals(context, &folder, job, on_page).await?) {
        answer(Answer::Totalled);
    }
    if is_table && let Some(history) = ops::ls::history_of(context, &folder, job).await? {
        answer(Answer::Versions(Box::new(history)));
    }
    let mut by_entry: HashMap<Location, Vec<Presence>> = HashMap::new();
    for (file, presence) in ops::ls::presence_below(context, &folder, job).await? {
        let child = file
            .below(&folder)
            .and_then(|path| path.split_inclusive('/').next());
        by_entry
            .entry(folder.join(child.unwrap_or_default()))
            .or_default()
            .push(presence);
    }
    answer(Answer::Presence(by_entry));
    let fed = ops::profile::spec_fed_by(context, &folder, job).await;
    fed.into_iter()
        .for_each(|spec| answer(Answer::Named(spec.table)));
    Ok(())
}

async fn gaps(
    context: &Context,
    table: &TableRef,
    search: &Search,
    job: &Job,
    answer: &(impl Fn(Answer) + Sync),
) -> Result<()> {
    let show = |gaps: Gaps| answer(Answer::Gaps(Box::new(gaps)));
    ops::gaps::find(context, table, search, job, Some(&show))
        .await
        .map(show)
}
