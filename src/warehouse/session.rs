//! One connection. Every statement goes through here, so every statement can be cancelled on the
//! server.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, TryStreamExt};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::{ChannelBinding, SslMode as Negotiation};
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::CancellationToken;

use super::Endpoint;
use super::connect::password;
use super::connect::tls::SslMode;
use super::error::{of_connecting, of_statement};
use super::sql_log::SqlLog;
use crate::config::Settings;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::load_id::LoadId;
use crate::model::schema::engine::Engine;
use crate::sql::{self, Dialect, FromRow, Query, Row, Setup};

/// A cancel request that arrives just before its statement is lost, so it is sent more than once.
const CANCEL_ATTEMPTS: usize = 6;
const CANCEL_DELIVERY: Duration = Duration::from_secs(5);
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);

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
    client: Client,
    /// For a second connection, to cancel this one's statement from.
    settings: Settings,
    tls: MakeRustlsConnect,
    socket: JoinHandle<()>,
    dialect: &'static dyn Dialect,
    cancel: CancellationToken,
    sql_log: SqlLog,
    /// What the dialect has to say at the start of each transaction, where its settings last no
    /// longer.
    preamble: Option<String>,
    in_transaction: AtomicBool,
    pub user: String,
    /// The server's process for this session.
    pub process: i32,
}

impl Drop for Session {
    /// Closing the socket makes the server roll back, release locks and drop the stage.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

fn ends_transaction(statement: &str) -> bool {
    [sql::COMMIT, sql::ROLLBACK].contains(&statement)
}

fn driver_config(endpoint: &Endpoint, password: Option<&str>, application: &str) -> Config {
    let mut config = Config::new();
    config
        .host(&endpoint.host)
        .port(endpoint.port)
        .dbname(&endpoint.database)
        .user(&endpoint.user)
        .target_session_attrs(endpoint.session_attributes)
        .application_name(application);
    // The default of two hours lets a firewall drop a connection during a long statement.
    config
        .keepalives_idle(Duration::from_secs(60))
        .keepalives_interval(Duration::from_secs(10))
        .keepalives_retries(6);
    config.ssl_mode(match endpoint.tls.mode {
        _ if endpoint.is_socket() => Negotiation::Disable,
        SslMode::Disable => Negotiation::Disable,
        SslMode::Prefer => Negotiation::Prefer,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => Negotiation::Require,
    });
    if endpoint.requires_channel_binding {
        config.channel_binding(ChannelBinding::Require);
    }
    if let Some(address) = endpoint.address {
        config.hostaddr(address);
    }
    if let Some(password) = password {
        config.password(password);
    }
    if let Some(options) = &endpoint.options {
        config.options(options);
    }
    config
}

impl Session {
    pub async fn open(
        settings: &Settings,
        purpose: Purpose<'_>,
        cancel: &CancellationToken,
        sql_log: &SqlLog,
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
        let mut session = cancel
            .run_until_cancelled(Self::connect(settings, &application, cancel))
            .await
            .ok_or_else(Error::interrupted)??;
        let greeting = session.fetch_one(&sql::greeting()).await?;
        session.process = greeting.process_id;
        if greeting.version.contains("Redshift") {
            session.dialect = sql::dialect(Engine::Redshift);
        }
        tracing::debug!(
            engine = ?session.dialect.engine(),
            process = session.process,
            read_only,
            "opened a session"
        );
        match session.dialect.session_setup(read_only, lock_timeout) {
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

    async fn connect(
        settings: &Settings,
        application: &str,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let mut endpoint = Endpoint::resolve(settings.warehouse.as_deref())?;
        let tls = endpoint.tls.connector()?;
        let password =
            password::find(&endpoint, &settings.password_command, &settings.root).await?;
        endpoint.user = password.user.unwrap_or(endpoint.user);
        tracing::debug!(warehouse = endpoint.label(), "connecting");
        let config = driver_config(&endpoint, password.text.as_deref(), application);
        let Ok(attempt) = timeout(endpoint.connect_timeout, config.connect(tls.clone())).await
        else {
            return Err(Error::new(
                Code::Connect,
                format!(
                    "{} did not answer within {:?}",
                    endpoint.label(),
                    endpoint.connect_timeout
                ),
            )
            .hint("Check the host and the port, and any VPN or firewall on the way."));
        };
        let (client, connection) =
            attempt.map_err(|failure| of_connecting(&failure, &endpoint, password.ignored))?;
        // If the connection fails, so does the next statement, and that is where it is reported.
        let socket = tokio::spawn(async move { drop(connection.await) });
        Ok(Self {
            client,
            settings: settings.clone(),
            tls,
            socket,
            dialect: sql::dialect(Engine::Postgres),
            cancel: cancel.clone(),
            sql_log: SqlLog::default(),
            preamble: None,
            in_transaction: AtomicBool::new(false),
            user: endpoint.user,
            process: 0,
        })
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
            _ = self
                .client
                .cancel_token()
                .cancel_query(self.tls.clone())
                .await;
            // It logs in afresh, since a temporary password may have expired during a long COPY.
            if let Some(statement) = self.dialect.cancel(self.process)
                && let Ok(other) = Self::connect(&self.settings, "dunnage", &self.cancel).await
            {
                _ = other.execute_regardless(&statement).await;
            }
        };
        for _ in 0..CANCEL_ATTEMPTS {
            _ = timeout(CANCEL_DELIVERY, request()).await;
            if timeout(CANCEL_TIMEOUT, &mut work).await.is_ok() {
                break;
            }
        }
    }

    /// Runs a LOCK, and gives up after `timeout` even if the server has no timeout of its own.
    pub async fn lock(&self, statement: &str, timeout: Duration) -> Result<()> {
        let mut work = pin!(self.execute(statement));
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
        self.cancellable(async {
            self.client
                .prepare(text)
                .await
                .map(drop)
                .map_err(|failure| self.explain(&failure))
        })
        .await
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

    fn explain(&self, failure: &tokio_postgres::Error) -> Error {
        of_statement(failure, self.dialect)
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
        }
        let statement = self.with_preamble(statement);
        let mut answers = pin!(
            self.client
                .simple_query_raw(&statement)
                .await
                .map_err(|failure| self.explain(&failure))?
        );
        let mut affected = 0;
        while let Some(answer) = answers
            .try_next()
            .await
            .map_err(|failure| self.explain(&failure))?
        {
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

    async fn each_row(&self, query: &str, each: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        self.cancellable(self.send(query, each)).await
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
                self.client
                    .copy_in::<str, Bytes>(statement)
                    .await
                    .map_err(|failure| self.explain(&failure))?
            );
            let mut data = pin!(data);
            while let Some(chunk) = data.try_next().await? {
                sink.send(chunk)
                    .await
                    .map_err(|failure| self.explain(&failure))?;
            }
            sink.finish()
                .await
                .map_err(|failure| self.explain(&failure))
        }))
        .await
    }
}
