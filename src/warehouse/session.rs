//! One connection. Every statement goes through here, so every statement can be cancelled on the
//! server.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, TryStreamExt};

use tokio::time::timeout;
use tokio_postgres::SimpleQueryMessage;
use tokio_util::sync::CancellationToken;

use super::case::CaseSetting;
use super::connect::link::{Link, OnWait};
use super::error::of_statement;
use super::sql_log::SqlLog;
use super::watch;
use crate::backoff::Backoff;
use crate::config::Settings;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::load_id::LoadId;
use crate::model::schema::engine::Engine;
use crate::sql::Case;
use crate::sql::{self, Dialect, FromRow, Query, Row, Setup};

/// A cancel request that arrives just before its statement is lost, so it is sent more than once.
const CANCEL_ATTEMPTS: usize = 6;
const CANCEL_DELIVERY: Duration = Duration::from_secs(5);
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);
/// How often a statement outside a transaction is sent, while it fails for a reason that passes.
const STATEMENT_ATTEMPTS: usize = 5;
/// Small enough that a slow line is seen to move, and is not taken for a dead one.
const COPY_PIECE_BYTES: usize = 256 << 10;

/// What a session is for, which decides whether it may write and how long it waits for a lock.
#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    /// Where the server can, it refuses any write itself.
    Read,
    /// The same, with the patience that the operator gave the load.
    Inspect { lock_timeout: Duration },
    Load {
        id: &'a LoadId,
        lock_timeout: Duration,
    },
    /// Filling temporary tables in order to compare, which even a read-only dunnage may do.
    Compare { lock_timeout: Duration },
    /// Writing, but to no table of the user's: the ledger, the demo's own server, or the doctor's
    /// temporary tables.
    Experiment,
}

/// One connection, with the dialect that its server speaks.
pub struct Session {
    link: Link,
    dialect: &'static dyn Dialect,
    cancel: CancellationToken,
    sql_log: SqlLog,
    /// What the dialect has to say at the start of each transaction, where its settings last no
    /// longer.
    preamble: Option<String>,
    in_transaction: AtomicBool,
    case: Mutex<CaseSetting>,
    pub lock_timeout: Duration,
    /// This and the next are as the server knows them, which an IAM login or a pool's alias may not
    /// be.
    pub user: String,
    pub database: String,
    pub version: String,
    /// The server's process for this session.
    pub process: i32,
}

fn ends_transaction(statement: &str) -> bool {
    [sql::COMMIT, sql::ROLLBACK].contains(&statement)
}

impl Session {
    pub async fn open(
        settings: &Settings,
        purpose: Purpose<'_>,
        cancel: &CancellationToken,
        sql_log: &SqlLog,
        on_wait: OnWait<'_>,
    ) -> Result<Self> {
        let (application, read_only, lock_timeout) = match purpose {
            Purpose::Read => ("dunnage".to_owned(), true, Duration::from_secs(10)),
            Purpose::Experiment => ("dunnage".to_owned(), false, Duration::from_secs(10)),
            Purpose::Compare { lock_timeout } => ("dunnage".to_owned(), false, lock_timeout),
            Purpose::Inspect { lock_timeout } => ("dunnage".to_owned(), true, lock_timeout),
            Purpose::Load { id, lock_timeout } => {
                (id.application_name(), settings.read_only, lock_timeout)
            }
        };
        let linking = Box::pin(Link::open(settings, &application, on_wait));
        let mut session = Self {
            link: cancel
                .run_until_cancelled(linking)
                .await
                .ok_or_else(Error::interrupted)??,
            dialect: sql::dialect(Engine::Postgres),
            cancel: cancel.clone(),
            sql_log: SqlLog::default(),
            preamble: None,
            in_transaction: AtomicBool::new(false),
            case: Mutex::default(),
            lock_timeout,
            user: String::new(),
            database: String::new(),
            version: String::new(),
            process: 0,
        };
        let greeting = session.fetch_one(&sql::greeting()).await?;
        session.process = greeting.process_id;
        session.user = greeting.user_name;
        session.database = greeting.database_name;
        session.version = greeting.version;
        if session.version.contains("Redshift") {
            session.dialect = sql::dialect(Engine::Redshift);
        }
        tracing::debug!(
            engine = ?session.dialect.engine(),
            process = session.process,
            read_only,
            "opened a session"
        );
        match session
            .dialect
            .session_setup(read_only, lock_timeout, &session.version)
        {
            Setup::Once(statements) => {
                for statement in statements {
                    session.execute(statement).await?;
                }
            }
            Setup::EachTransaction(preamble) => session.preamble = Some(preamble.into()),
        }
        // Every session begins alike, which would bury the statements that matter.
        session.sql_log = sql_log.clone();
        Ok(session)
    }

    pub fn sql(&self) -> &'static dyn Dialect {
        self.dialect
    }

    /// Hands the session to another job, for one that outlives the job that opened it.
    pub fn hand_to(&mut self, cancel: &CancellationToken) {
        self.cancel = cancel.clone();
    }

    async fn cancellable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let mut work = pin!(work);
        if let Some(outcome) = self.cancel.run_until_cancelled(&mut work).await {
            return outcome;
        }
        self.stop(work).await;
        Err(Error::interrupted())
    }

    /// Asks the server to stop the running statement, and waits a little for it to end.
    async fn stop<T>(&self, mut work: impl Future<Output = T> + Unpin) {
        let request = || async {
            self.link.request_cancel().await;
            if let Some(statement) = self.dialect.cancel(self.process)
                && let Ok(other) = self.link.another().await
            {
                other.ask(&statement).await;
            }
        };
        for _ in 0..CANCEL_ATTEMPTS {
            _ = timeout(CANCEL_DELIVERY, Box::pin(request())).await;
            if timeout(CANCEL_TIMEOUT, &mut work).await.is_ok() {
                break;
            }
        }
    }

    /// Runs a LOCK, and gives up after `timeout` even if the server has no timeout of its own.
    pub async fn lock(&self, statement: &str, timeout: Duration) -> Result<()> {
        self.within(timeout, self.execute(statement)).await
    }

    /// Whether the server will not let this statement see a table with the case setting both on and
    /// off, which is how it shows that a policy protects the table.
    pub async fn is_protected(&self, statement: &str) -> Result<bool> {
        for case in [Case::Kept, Case::Folded] {
            let trial = self.cancellable(async {
                self.set_case(case).await?;
                self.sql_log
                    .record(statement, self.exchange(statement, |_| Ok(()), |_| {}))
                    .await
            });
            match self.within(self.lock_timeout, trial).await {
                Err(failure) if failure.code == Code::ProtectedTable => return Ok(true),
                // A name with capitals is not found once it is folded.
                Err(failure)
                    if matches!(failure.code, Code::Warehouse | Code::PermissionDenied) => {}
                outcome => outcome?,
            }
        }
        Ok(false)
    }

    fn case(&self) -> MutexGuard<'_, CaseSetting> {
        self.case.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn set_case(&self, case: Case) -> Result<()> {
        if !self.case().is(case) {
            self.exchange(case.statement(), |_| Ok(()), |_| {}).await?;
            self.case()
                .note(case, self.in_transaction.load(Ordering::Relaxed));
        }
        Ok(())
    }

    async fn prepare_for(&self, statement: &str) -> Result<()> {
        match self.dialect.case_for(statement) {
            Some(case) => Box::pin(self.set_case(case)).await,
            None => Ok(()),
        }
    }

    /// Waits for the server's next word on `statement`, unless the connection turns out to be dead.
    async fn answer<T>(
        &self,
        statement: &str,
        answer: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let is_at_work = || self.dialect.is_at_work(self.process, statement);
        watch::answered(&self.link, is_at_work, answer)
            .await?
            .map_err(|failure| of_statement(&failure, self.dialect))
    }

    async fn within(
        &self,
        timeout: Duration,
        work: impl Future<Output = Result<u64>>,
    ) -> Result<()> {
        let mut work = pin!(work);
        if let Ok(outcome) = tokio::time::timeout(timeout + CANCEL_TIMEOUT, &mut work).await {
            return outcome.map(drop);
        }
        self.stop(work).await;
        Err(
            Error::new(Code::LockTimeout, "gave up waiting for the table's lock")
                .hint("Try again when its holder has finished.")
                .remedy(Setting::LongerLockTimeout),
        )
    }

    async fn send(&self, statement: &str, each: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        self.prepare_for(statement).await?;
        self.sql_log
            .record(statement, self.exchange(statement, each, |_| {}))
            .await
    }

    /// As [`Self::each_row`], with the names of the columns, which even an empty result has.
    pub(super) async fn with_names(
        &self,
        query: &str,
        each: impl FnMut(Row) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.cancellable(self.prepare_for(query)).await?;
        self.cancellable(self.sql_log.record(
            query,
            self.exchange(query, each, |described| names = described),
        ))
        .await?;
        Ok(names)
    }

    /// Has the server parse `text` without running it, which it refuses to do for several
    /// statements.
    pub(super) async fn parse(&self, text: &str) -> Result<()> {
        self.cancellable(self.answer(text, self.link.client.prepare(text)))
            .await
            .map(drop)
    }

    /// Statements that are sent together form one transaction, so the preamble holds for
    /// `statement` and no longer.
    fn with_preamble<'s>(&self, statement: &'s str) -> Cow<'s, str> {
        match &self.preamble {
            Some(preamble) if statement.starts_with(sql::BEGIN) => {
                format!("{statement}; {preamble}").into()
            }
            Some(preamble)
                if !self.in_transaction.load(Ordering::Relaxed) && !ends_transaction(statement) =>
            {
                format!("{preamble};\n{statement}").into()
            }
            _ => statement.into(),
        }
    }

    async fn exchange(
        &self,
        statement: &str,
        mut each: impl FnMut(Row) -> Result<()>,
        mut describe: impl FnMut(Vec<String>),
    ) -> Result<u64> {
        let begins_transaction = statement.starts_with(sql::BEGIN);
        if ends_transaction(statement) {
            self.in_transaction.store(false, Ordering::Relaxed);
            self.case().end_transaction();
        }
        let whole = self.with_preamble(statement);
        let mut answers = pin!(
            self.answer(statement, self.link.client.simple_query_raw(&whole))
                .await?
        );
        let mut affected = 0;
        while let Some(answer) = self.answer(statement, answers.try_next()).await? {
            match answer {
                SimpleQueryMessage::Row(row) => each(Row(row))?,
                SimpleQueryMessage::RowDescription(columns) => {
                    describe(columns.iter().map(|column| column.name().into()).collect())
                }
                SimpleQueryMessage::CommandComplete(rows) => affected = rows,
                _ => {}
            }
        }
        self.in_transaction
            .fetch_or(begins_transaction, Ordering::Relaxed);
        Ok(affected)
    }

    async fn each_row(&self, query: &str, mut each: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        let mut attempts = 1;
        loop {
            // Only what has had no effect can be sent again on its own.
            let mut may_repeat =
                !self.in_transaction.load(Ordering::Relaxed) && attempts < STATEMENT_ATTEMPTS;
            let noting = |row: Row| {
                may_repeat = false;
                each(row)
            };
            match self.cancellable(self.send(query, noting)).await {
                Err(failure) if failure.code == Code::Conflict && may_repeat => {
                    backoff.pause().await
                }
                outcome => return outcome,
            }
            attempts += 1;
        }
    }

    /// Returns the server's count of the rows affected.
    pub async fn execute(&self, statement: &str) -> Result<u64> {
        self.each_row(statement, |_| Ok(())).await
    }

    /// For COMMIT and ROLLBACK: cancelling either would only hide what became of it.
    pub async fn execute_regardless(&self, statement: &str) -> Result<u64> {
        self.send(statement, |_| Ok(())).await
    }

    /// Hands over rows as they arrive, so that a long result takes no memory.
    pub async fn fetch_each<R: FromRow>(
        &self,
        query: &Query<R>,
        mut each: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        self.each_row(query.sql(), |row| each(R::from_row(&row)?))
            .await
            .map(drop)
    }

    pub async fn fetch<R: FromRow>(&self, query: &Query<R>) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        let keep = |row: R| {
            rows.push(row);
            Ok(())
        };
        self.fetch_each(query, keep).await?;
        Ok(rows)
    }

    /// For a query that always has a row.
    pub async fn fetch_one<R: FromRow>(&self, query: &Query<R>) -> Result<R> {
        self.fetch(query)
            .await?
            .pop()
            .ok_or_else(|| Error::internal("a query that always has a row had none"))
    }

    /// Whether the user has every one of these rights.
    pub async fn has_all(&self, privileges: Vec<sql::Privilege>) -> Result<bool> {
        for privilege in privileges {
            if !self.fetch_one(&privilege.query).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Sends `data` to a COPY FROM STDIN. If `data` fails, the COPY is abandoned and leaves
    /// nothing.
    pub async fn copy_in(
        &self,
        statement: &str,
        data: impl Stream<Item = Result<Bytes>>,
    ) -> Result<u64> {
        self.cancellable(self.sql_log.record(statement, async {
            let mut sink = pin!(
                self.answer(statement, self.link.client.copy_in::<str, Bytes>(statement))
                    .await?
            );
            let mut data = pin!(data);
            while let Some(mut chunk) = data.try_next().await? {
                while !chunk.is_empty() {
                    let piece = chunk.split_to(chunk.len().min(COPY_PIECE_BYTES));
                    self.answer(statement, sink.send(piece)).await?;
                }
            }
            self.answer(statement, sink.finish()).await
        }))
        .await
    }
}
