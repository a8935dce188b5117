//! Getting connected: choosing among the servers, logging in, and waiting for one that is full or
//! waking.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::net::{TcpStream, UnixStream};

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tokio_postgres::config::{ChannelBinding, SslMode as Negotiation};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::aws_login::{self, Freshness};
use super::cancel;
use super::failure::{Attempt, Failure, Recourse};
use super::password::{self, Password};
use super::settings::{Endpoint, Role, Server};
use super::ssh::{self, Tunnel};
use super::tls::SslMode;
use crate::backoff::Backoff;
use crate::config::{Login, Settings};
use crate::model::error::{Code, Error, Result};
use crate::model::schema::engine::Engine;
use crate::model::text::span;
use crate::sql;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A workgroup that has been idle stalls the handshake while it wakes.
const WAKING_TIMEOUT: Duration = Duration::from_secs(90);
const SLOW: Duration = Duration::from_secs(5);
/// How long a server may be full or starting, while none of this process's own work goes on there.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The statements that this process is waiting for. Their sessions will make room when they end.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Counts as one running statement while it lives.
pub struct Running(());

impl Running {
    pub fn begin() -> Self {
        RUNNING.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Told why connecting takes long.
pub type OnWait<'a> = &'a (dyn Fn(String) + Send + Sync);

/// The way to one server.
#[derive(Clone)]
struct Route {
    settings: Settings,
    /// With that server alone.
    endpoint: Endpoint,
    tls: MakeRustlsConnect,
}

/// An open connection.
pub struct Link {
    pub client: Client,
    route: Route,
    socket: JoinHandle<()>,
}

impl Drop for Link {
    /// Closing the socket makes the server roll back, release locks and drop the stage.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

impl Link {
    pub async fn open(settings: &Settings, application: &str, on_wait: OnWait<'_>) -> Result<Self> {
        let routes = Route::all(settings).await?;
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        let mut deadline = Instant::now() + PATIENCE;
        let mut has_told = false;
        loop {
            let failure = match first_that_suits(&routes, application, on_wait).await {
                Ok(link) => return Ok(link),
                Err(failure) => failure,
            };
            let awaited = match failure.recourse {
                Recourse::WhenFree => "a free connection",
                Recourse::Soon => "the warehouse to start",
                Recourse::None | Recourse::AnotherServer => return Err(failure.error),
            };
            if RUNNING.load(Ordering::Relaxed) > 0 {
                deadline = Instant::now() + PATIENCE;
            }
            if Instant::now() >= deadline {
                return Err(failure.error);
            }
            if !std::mem::replace(&mut has_told, true) {
                on_wait(format!("Waiting for {awaited}: {}", failure.error.message));
            }
            backoff.pause().await;
        }
    }

    /// A second connection to the same server, at one attempt. It logs in afresh, since a
    /// temporary password may have expired during a long COPY.
    pub async fn another(&self) -> std::result::Result<Self, Failure> {
        self.route.log_in("dunnage").await
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.route.endpoint
    }

    pub fn close(&self) {
        self.socket.abort();
    }

    /// The protocol's own request, which is never answered.
    pub async fn request_cancel(&self) {
        let token = self.client.cancel_token();
        let tls = self.route.tls.clone();
        let server = self.route.server();
        let Server {
            host,
            address,
            port,
        } = server;
        if let Some(bastion) = &self.route.settings.ssh {
            if let Ok((_tunnel, stream)) = Tunnel::open(bastion, server) {
                cancel::request(token, stream, tls, host).await;
            }
        } else if server.is_socket() {
            if let Ok(stream) = UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await {
                cancel::request(token, stream, tls, host).await;
            }
        } else if let Ok(stream) =
            TcpStream::connect((address.map_or(host.clone(), |it| it.to_string()), *port)).await
        {
            cancel::request(token, stream, tls, host).await;
        }
    }

    /// The first value of the answer. `None` if there is none, or the server refuses the question.
    pub async fn ask(&self, query: &str) -> Option<String> {
        self.client
            .simple_query(query)
            .await
            .ok()?
            .iter()
            .find_map(|message| match message {
                SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
                _ => None,
            })
    }

    /// What it is in place of `role`, if it is not that.
    async fn unlike(&self, role: Role) -> Option<&'static str> {
        let is_read_only = async || self.ask(sql::IS_READ_ONLY).await.as_deref() == Some("on");
        let is_standby = async || self.ask(sql::IS_STANDBY).await.as_deref() == Some("t");
        match role {
            Role::Any => None,
            Role::ReadWrite => is_read_only().await.then_some("does not allow writes"),
            Role::ReadOnly => (!is_read_only().await).then_some("is not read only"),
            Role::Primary => is_standby().await.then_some("is a standby"),
            Role::Standby | Role::PreferStandby => {
                (!is_standby().await).then_some("is not a standby")
            }
        }
    }
}

/// As in libpq, a server that refuses the login ends the search, and one that is away does not.
async fn first_that_suits(
    routes: &[Route],
    application: &str,
    on_wait: OnWait<'_>,
) -> std::result::Result<Link, Failure> {
    let mut failures: Vec<Failure> = Vec::new();
    let mut second_best = None;
    for route in routes {
        let mut logging_in = Box::pin(route.log_in(application));
        let outcome = match timeout(SLOW, &mut logging_in).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let waking = if route.may_be_waking() {
                    ", which may be waking"
                } else {
                    ""
                };
                on_wait(format!("Waiting for {}{waking}", route.server().host));
                logging_in.await
            }
        };
        match outcome {
            Ok(link) => match link.unlike(route.endpoint.role).await {
                None => return Ok(link),
                Some(_) if route.endpoint.role == Role::PreferStandby => {
                    _ = second_best.get_or_insert(link)
                }
                Some(flaw) => {
                    let error = Error::new(
                        Code::Connect,
                        format!("cannot connect to {}: it {flaw}", route.endpoint.label()),
                    );
                    let error = error.hint("Check the hosts against target_session_attrs.");
                    failures.push(Failure {
                        error,
                        recourse: Recourse::AnotherServer,
                    });
                }
            },
            Err(failure) if matches!(failure.recourse, Recourse::None | Recourse::WhenFree) => {
                return second_best.ok_or(failure);
            }
            Err(failure) => failures.push(failure),
        }
    }
    second_best.ok_or_else(|| {
        let messages: Vec<String> = failures
            .iter()
            .map(|failure| failure.error.message.clone())
            .collect();
        let hopeful = failures
            .into_iter()
            .max_by_key(|failure| failure.recourse == Recourse::Soon);
        let mut failure =
            hopeful.unwrap_or_else(|| Error::internal("there was no server to try").into());
        failure.error.message = messages.join("; ");
        failure
    })
}

impl Route {
    async fn all(settings: &Settings) -> Result<Vec<Self>> {
        let mut endpoint = Endpoint::of(settings)?;
        match (&settings.login, &settings.warehouse) {
            (Some(login @ Login::Secret { .. }), None) => {
                let secret =
                    aws_login::find(login, &endpoint, &settings.aws, Freshness::Kept).await?;
                endpoint = Endpoint::beneath(&secret.address)?;
            }
            (None | Some(Login::Secret { .. }), _) => {}
            // Such a password travels as it is. Whoever tunnels to this machine has seen to that.
            (Some(_), _)
                if endpoint.tls.mode == SslMode::Prefer
                    && !endpoint.servers.iter().all(Server::is_local) =>
            {
                endpoint.tls.mode = SslMode::Require;
            }
            (Some(_), _) => {}
        }
        let tls = endpoint.tls.connector()?;
        let route = |server: &Server| {
            let mut endpoint = endpoint.clone();
            endpoint.servers = vec![server.clone()];
            Self {
                settings: settings.clone(),
                endpoint,
                tls: tls.clone(),
            }
        };
        Ok(endpoint.servers.iter().map(route).collect())
    }

    fn server(&self) -> &Server {
        &self.endpoint.servers[0]
    }

    fn may_be_waking(&self) -> bool {
        self.server().looks_like_redshift()
            || self.settings.likely_engine() == Engine::Redshift
            || matches!(
                self.settings.login,
                Some(Login::Cluster { .. } | Login::Workgroup { .. })
            )
    }

    async fn log_in(&self, application: &str) -> std::result::Result<Link, Failure> {
        let Settings {
            login,
            aws,
            password_command,
            root,
            ..
        } = &self.settings;
        let Some(login) = login else {
            let password =
                password::find(&self.endpoint, self.server(), password_command, root).await?;
            return self.connect(application, password).await;
        };
        // A secret is known by its name, wherever it says that the server is.
        let subject = if matches!(login, Login::Secret { .. }) {
            Endpoint::of(&self.settings)?
        } else {
            self.endpoint.clone()
        };
        let with = async |freshness: Freshness| {
            self.connect(
                application,
                aws_login::find(login, &subject, aws, freshness).await?,
            )
            .await
        };
        match with(Freshness::Kept).await {
            Err(failure) if failure.error.code == Code::Login => with(Freshness::New).await,
            outcome => outcome,
        }
    }

    fn login_advice(&self) -> &'static str {
        match self.settings.login {
            None => {
                "Check the user, and give its password in PGPASSWORD, ~/.pgpass, `login` or \
                 password_command."
            }
            Some(Login::Secret { .. }) => {
                "Check that the secret's user and password are this server's."
            }
            Some(_) => {
                "AWS gave a password, and the server refused it. Check that `login` means this \
                 server and that the user exists; on RDS it needs the role rds_iam, and the \
                 caller rds-db:connect."
            }
        }
    }

    async fn connect(
        &self,
        application: &str,
        password: Password,
    ) -> std::result::Result<Link, Failure> {
        let mut endpoint = self.endpoint.clone();
        endpoint.user = password.user.unwrap_or(endpoint.user);
        let label = endpoint.label();
        tracing::debug!(warehouse = label, "connecting");
        let config = driver_config(&endpoint, password.text.as_deref(), application);
        let attempt = Attempt {
            label: label.clone(),
            login_advice: password.ignored.unwrap_or(self.login_advice().into()),
            may_be_waking: self.may_be_waking(),
        };
        // If the connection fails, so does the next statement, and that is where it is reported.
        let connecting = async {
            let Some(bastion) = &self.settings.ssh else {
                let (client, connection) = config
                    .connect(self.tls.clone())
                    .await
                    .map_err(|failure| attempt.explain(&failure))?;
                return Ok((client, tokio::spawn(async move { drop(connection.await) })));
            };
            let (tunnel, stream) = Tunnel::open(bastion, self.server())?;
            match config.connect_raw(stream, self.tunnelled_tls()).await {
                Ok((client, connection)) => Ok((
                    client,
                    tokio::spawn(async move { drop((connection.await, tunnel)) }),
                )),
                Err(failure) if failure.as_db_error().is_some() => Err(attempt.explain(&failure)),
                Err(failure) => Err(match tunnel.failure().await {
                    Some(error) => Failure {
                        error,
                        recourse: Recourse::AnotherServer,
                    },
                    None => attempt.explain(&failure),
                }),
            }
        };
        let usual = if self.may_be_waking() {
            WAKING_TIMEOUT
        } else {
            USUAL_TIMEOUT
        };
        let limit = endpoint.connect_timeout.unwrap_or(usual);
        let (client, socket) = timeout(limit, connecting).await.unwrap_or_else(|_| {
            let error = Error::new(
                Code::Connect,
                format!("{label} did not answer within {}", span(limit.as_secs())),
            );
            let error = error.hint(
                "Check the host and the port, and any VPN, security group or firewall on the way.",
            );
            Err(Failure {
                error,
                recourse: Recourse::AnotherServer,
            })
        })?;
        Ok(Link {
            client,
            route: self.clone(),
            socket,
        })
    }

    /// It checks the server's own name, and not the bastion's.
    fn tunnelled_tls(&self) -> <MakeRustlsConnect as MakeTlsConnect<ssh::Stream>>::TlsConnect {
        let Ok(tls) = MakeTlsConnect::<ssh::Stream>::make_tls_connect(
            &mut self.tls.clone(),
            &self.server().host,
        );
        tls
    }
}

fn driver_config(endpoint: &Endpoint, password: Option<&str>, application: &str) -> Config {
    let server = &endpoint.servers[0];
    let mut config = Config::new();
    config
        .host(&server.host)
        .port(server.port)
        .dbname(&endpoint.database)
        .user(&endpoint.user)
        .application_name(application);
    // The default of two hours lets a firewall drop a connection during a long statement.
    config
        .keepalives_idle(endpoint.keepalives_idle)
        .keepalives_interval(Duration::from_secs(5))
        .keepalives_retries(7);
    if server.looks_like_redshift() {
        // Keepalives rest while a statement is unacknowledged. On PostgreSQL this limit would also
        // end a COPY whose rows wait behind a lock.
        config.tcp_user_timeout(endpoint.keepalives_idle + Duration::from_secs(35));
    }
    config.ssl_mode(match endpoint.tls.mode {
        _ if server.is_socket() => Negotiation::Disable,
        SslMode::Disable => Negotiation::Disable,
        SslMode::Prefer => Negotiation::Prefer,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => Negotiation::Require,
    });
    if endpoint.requires_channel_binding {
        config.channel_binding(ChannelBinding::Require);
    }
    if let Some(address) = server.address {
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
