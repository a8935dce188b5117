//! Where the warehouse is, by libpq's rules: the URL first, then a service, `PG*` and defaults. The
//! driver itself reads no variables and knows no `verify-full`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::service;
use super::tls::{SslMode, TlsSettings};
use crate::aws::escaped;
use crate::config::{Login, Settings};
use crate::model::error::{Code, Error, Result, Setting};

/// Connection settings by their libpq keywords.
type Keywords = BTreeMap<String, String>;

/// Each setting that is understood, and the variable that supplies it.
const KEYWORDS: [(&str, &str); 17] = [
    // libpq has no variable for it.
    ("keepalives_idle", ""),
    ("service", "PGSERVICE"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// Protections that libpq would enforce and dunnage cannot, each with the values that ask for
/// nothing more than it does.
const UNENFORCED: [(&str, &str, &[&str]); 10] = [
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        &["TLSv1", "TLSv1.1", "TLSv1.2"],
    ),
    (
        "ssl_max_protocol_version",
        "PGSSLMAXPROTOCOLVERSION",
        &["TLSv1.3"],
    ),
];

/// dunnage names its own sessions, which is how it finds them again, and sets their encoding and
/// keepalives itself.
const IGNORED: [&str; 6] = [
    "application_name",
    "fallback_application_name",
    "client_encoding",
    "keepalives",
    "keepalives_interval",
    "keepalives_count",
];

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().any(|(known, _)| *known == word)
        || UNENFORCED.iter().any(|(known, ..)| *known == word)
        || IGNORED.contains(&word)
}

/// One of the servers that may answer for the warehouse.
#[derive(Debug, Clone)]
pub struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    pub address: Option<std::net::IpAddr>,
    pub port: u16,
}

/// Which of several servers will do: libpq's `target_session_attrs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

/// Deliberately not `Debug`, because of the password.
#[derive(Clone)]
pub struct Endpoint {
    /// In the order in which they are tried. There is at least one.
    pub servers: Vec<Server>,
    pub database: String,
    pub user: String,
    /// False where it is only the name of whoever runs dunnage.
    pub is_user_stated: bool,
    pub password: Option<String>,
    pub passfile: Option<PathBuf>,
    pub options: Option<String>,
    /// Without one, a cluster that may be waking gets longer than other servers.
    pub connect_timeout: Option<Duration>,
    /// After this long without a word from the server, dunnage looks whether it is still there.
    pub keepalives_idle: Duration,
    pub requires_channel_binding: bool,
    pub role: Role,
    /// What the URL said beyond the fields above, and a command has to say again to connect in the
    /// same way.
    stated: Vec<(String, String)>,
    pub tls: TlsSettings,
}

/// The parameters of a URL that [`Endpoint::public_url`] repeats as they were given.
const REPEATED: [&str; 7] = [
    "service",
    "hostaddr",
    "passfile",
    "sslcert",
    "sslkey",
    "channel_binding",
    "target_session_attrs",
];

/// Never repeats the URL, since a malformed one may have its password anywhere.
fn malformed(cause: &str) -> Error {
    Error::new(
        Code::WarehouseUrl,
        format!("the warehouse's address is not valid: {cause}"),
    )
    .hint(
        "Write postgresql://USER@HOST:PORT/DATABASE?sslmode=verify-full, with %-escapes for \
             any of @ / ? # % in a password.",
    )
}

fn from_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Server {
    pub const REDSHIFT_PORT: u16 = 5439;

    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    pub fn is_local(&self) -> bool {
        let address = self.address.or(self.host.parse().ok());
        address.map_or(self.is_socket() || self.host == "localhost", |address| {
            address.is_loopback()
        })
    }

    /// Of a host of Amazon's: the cluster's or instance's name, the region and the service.
    pub fn amazon_names(&self) -> Option<[&str; 3]> {
        let labels: Vec<&str> = self.host.split('.').collect();
        match labels[..] {
            // China's RDS has the region and the service the other way round.
            [name, .., "rds", region, "amazonaws", "com", "cn"]
            | [name, .., region, "rds", "amazonaws", "com"] => Some([name, region, "rds"]),
            [
                name,
                _,
                region,
                service @ ("redshift" | "redshift-serverless"),
                _,
                ..,
            ] => Some([name, region, service]),
            _ => None,
        }
    }

    pub fn looks_like_redshift(&self) -> bool {
        self.port == Self::REDSHIFT_PORT
            || self
                .amazon_names()
                .is_some_and(|[.., service]| service != "rds")
    }
}

/// libpq's three lists, which have an entry for each server. One port does for all.
fn servers(
    hosts: Option<String>,
    addresses: Option<String>,
    ports: Option<String>,
) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = [&hosts, &addresses, &ports].map(|list| {
        list.iter()
            .flat_map(|list| list.split(','))
            .collect::<Vec<&str>>()
    });
    let total = hosts.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == total;
    if !fits(&hosts) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err(malformed(
            "its lists of hosts, addresses and ports differ in length",
        ));
    }
    let server = |nth: usize| {
        let [host, address, port] = [
            hosts.get(nth),
            addresses.get(nth),
            ports.get(nth).or(ports.first()),
        ]
        .map(|entry| entry.copied().filter(|entry| !entry.is_empty()));
        let mut server = Server {
            host: host.or(address).unwrap_or_default().into(),
            address: address
                .map(str::parse)
                .transpose()
                .map_err(|_| malformed("hostaddr is not an IP address"))?,
            port: port
                .map_or(Ok(5432), str::parse)
                .map_err(|_| malformed("the port is not a number up to 65535"))?,
        };
        if port.is_none() && server.looks_like_redshift() {
            server.port = Server::REDSHIFT_PORT;
        }
        if server.host.is_empty() {
            server.host = local_socket(server.port);
        }
        Ok(server)
    };
    (0..total).map(server).collect()
}

impl Endpoint {
    pub fn resolve(url: Option<&str>) -> Result<Self> {
        Self::resolve_with(url, from_environment)
    }

    /// Where only a secret holds the address, the secret's name stands for the host until a session
    /// reads it.
    pub fn of(settings: &Settings) -> Result<Self> {
        match (&settings.warehouse, &settings.login) {
            (None, Some(Login::Secret { secret })) => {
                Self::beneath(&[("PGHOST", format!("secret:{secret}"))])
            }
            (url, _) => Self::resolve(url.as_deref()),
        }
    }

    /// With these values in place of the variables of the same names.
    pub(super) fn beneath(variables: &[(&str, String)]) -> Result<Self> {
        Self::resolve_with(None, |name| {
            let given = variables
                .iter()
                .find(|(given, _)| *given == name)
                .map(|(_, value)| value.clone());
            // A service would outrank them.
            given.or_else(|| {
                from_environment(name).filter(|_| {
                    variables.is_empty() || !["PGSERVICE", "PGHOSTADDR"].contains(&name)
                })
            })
        })
    }

    fn resolve_with(url: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let in_url = url.map(parse_url).transpose()?.unwrap_or_default();
        let stated = with_service(&in_url, &variable)?;
        refuse_unenforced(&stated, &variable)?;
        let get = |keyword: &str| {
            let fallback = || {
                KEYWORDS
                    .iter()
                    .find(|(known, _)| *known == keyword)
                    .and_then(|(_, name)| variable(name))
            };
            stated.get(keyword).cloned().or_else(fallback)
        };
        if url.is_none()
            && ["service", "host", "hostaddr", "port", "dbname"]
                .into_iter()
                .all(|keyword| get(keyword).is_none())
        {
            return Err(Error::new(Code::NoWarehouse, "no warehouse is configured")
                .hint("Set PGHOST and PGDATABASE, or write a dunnage.yaml.")
                .remedy(Setting::Warehouse));
        }
        let seconds = |keyword: &str| {
            let stated = get(keyword).map(|text| text.parse::<u32>()).transpose();
            stated.map_err(|_| malformed(&format!("{keyword} is not a number of seconds")))
        };
        let span = |seconds: u32| Duration::from_secs(seconds.into());
        let user = get("user")
            .or_else(|| variable("USER"))
            .or_else(|| variable("LOGNAME"))
            // A container may have neither, and password_command may yet supply the user.
            .unwrap_or_else(|| "postgres".into());
        let home = variable("HOME").map(PathBuf::from);
        let file = |keyword: &str, usual: &str| {
            get(keyword)
                .map(PathBuf::from)
                .or_else(|| Some(home.as_ref()?.join(usual)).filter(|path| path.exists()))
        };
        Ok(Self {
            servers: servers(get("host"), get("hostaddr"), get("port"))?,
            is_user_stated: get("user").is_some(),
            database: get("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: get("password"),
            passfile: file("passfile", ".pgpass"),
            options: get("options"),
            connect_timeout: seconds("connect_timeout")?
                .map(|seconds| span(if seconds == 0 { 86_400 } else { seconds })),
            keepalives_idle: span(
                seconds("keepalives_idle")?
                    .filter(|seconds| *seconds > 0)
                    .unwrap_or(15),
            ),
            requires_channel_binding: get("channel_binding")
                .is_some_and(|binding| binding == "require"),
            role: role(get("target_session_attrs").as_deref())?,
            stated: in_url
                .into_iter()
                .filter(|(keyword, _)| REPEATED.contains(&keyword.as_str()))
                .collect(),
            tls: TlsSettings {
                mode: SslMode::parse(get("sslmode").as_deref(), get("sslrootcert").as_deref())
                    .ok_or_else(|| {
                        malformed(
                            "sslmode is not one of disable, allow, prefer, require, verify-ca and \
                         verify-full",
                        )
                    })?,
                roots: file("sslrootcert", ".postgresql/root.crt")
                    .filter(|path| path != Path::new("system")),
                certificate: file("sslcert", ".postgresql/postgresql.crt"),
                key: file("sslkey", ".postgresql/postgresql.key"),
            },
        })
    }

    /// The first server's, which is the only one's unless there are several.
    pub fn host(&self) -> &str {
        &self.servers[0].host
    }

    /// The AWS region that its host name spells.
    pub fn region(&self) -> Option<&str> {
        self.servers[0].amazon_names().map(|[_, region, _]| region)
    }

    fn authority(&self, spell: impl Fn(&str) -> String) -> String {
        let servers: Vec<String> = self
            .servers
            .iter()
            .map(|server| format!("{}:{}", spell(&server.host), server.port))
            .collect();
        format!(
            "{}@{}/{}",
            spell(&self.user),
            servers.join(","),
            spell(&self.database)
        )
    }

    /// For people: who and where, and nothing secret.
    pub fn label(&self) -> String {
        self.authority(str::to_owned)
    }

    /// A URL for the same database and protection, without the password.
    pub fn public_url(&self) -> String {
        let mode =
            (self.tls.mode != SslMode::Prefer).then(|| format!("sslmode={}", self.tls.mode.word()));
        let roots = self
            .tls
            .roots
            .as_ref()
            .map(|path| format!("sslrootcert={}", escaped(&path.to_string_lossy())));
        let options = self
            .options
            .as_ref()
            .map(|options| format!("options={}", escaped(options)));
        let stated = self
            .stated
            .iter()
            .map(|(keyword, value)| format!("{keyword}={}", escaped(value)));
        let query: Vec<String> = [mode, roots, options]
            .into_iter()
            .flatten()
            .chain(stated)
            .collect();
        let url = format!(
            "postgresql://{}?{}",
            self.authority(escaped),
            query.join("&")
        );
        url.trim_end_matches('?').to_owned()
    }
}

/// Where Debian and then upstream builds put the socket.
fn local_socket(port: u16) -> String {
    let listening = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    ["/var/run/postgresql", "/tmp"]
        .into_iter()
        .find(listening)
        .unwrap_or("localhost")
        .to_owned()
}

fn parse_url(url: &str) -> Result<Keywords> {
    let rest = (["postgresql://", "postgres://"]
        .iter()
        .find_map(|scheme| url.trim().strip_prefix(scheme)))
    .ok_or_else(|| malformed("it does not begin with postgresql://"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    // With an unescaped / or ? in a password, its pieces would be taken for a host and shown.
    let is_login = |pair: &str| pair.starts_with("user=") || pair.starts_with("password=");
    let has_stray_at = database.contains('@')
        || query
            .split('&')
            .any(|pair| pair.contains('@') && !is_login(pair));
    if authority.contains(':') && has_stray_at {
        return Err(malformed(
            "it has an @ after the host, so its password may hold a / or a ?",
        ));
    }
    let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<&str>, Vec<&str>) = server
        .split(',')
        .map(|server| {
            server
                .rsplit_once(':')
                .filter(|(_, port)| !port.contains(']'))
                .unwrap_or((server, ""))
        })
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let [hosts, ports] = [hosts, ports].map(|list| {
        if list.concat().is_empty() {
            String::new()
        } else {
            list.join(",")
        }
    });
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some((keyword, value)) if is_keyword(keyword) => pairs.push((keyword, value)),
            _ => {
                return Err(malformed(&format!(
                    "it has a parameter other than {}",
                    KEYWORDS.map(|(known, _)| known).join(", ")
                )));
            }
        }
    }
    let decode = |(keyword, value): (&str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) => Ok((keyword.to_owned(), value.into_owned())),
        Err(_) => Err(malformed("a %-escape in it is not UTF-8")),
    };
    pairs
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(decode)
        .collect()
}

/// The URL's settings, over those of the service that it or `PGSERVICE` names.
fn with_service(in_url: &Keywords, variable: &impl Fn(&str) -> Option<String>) -> Result<Keywords> {
    let service = in_url
        .get("service")
        .cloned()
        .or_else(|| variable("PGSERVICE"));
    let mut stated = service
        .map(|name| service::settings(&name, variable))
        .transpose()?
        .unwrap_or_default();
    stated.extend(in_url.clone());
    Ok(stated)
}

fn refuse_unenforced(stated: &Keywords, variable: &impl Fn(&str) -> Option<String>) -> Result<()> {
    for (keyword, name, harmless) in UNENFORCED {
        let value = stated.get(keyword).cloned().or_else(|| variable(name));
        if value.is_some_and(|value| !harmless.contains(&value.as_str())) {
            let message =
                format!("{keyword} ({name}) asks for a protection that dunnage cannot enforce");
            let hint = "Leave it out for dunnage, and protect the connection with \
                        sslmode=verify-full.";
            return Err(Error::new(Code::Config, message).hint(hint));
        }
    }
    Ok(())
}

fn role(stated: Option<&str>) -> Result<Role> {
    match stated {
        None | Some("any") => Ok(Role::Any),
        Some("read-write") => Ok(Role::ReadWrite),
        Some("read-only") => Ok(Role::ReadOnly),
        Some("primary") => Ok(Role::Primary),
        Some("standby") => Ok(Role::Standby),
        Some("prefer-standby") => Ok(Role::PreferStandby),
        Some(_) => Err(malformed(
            "target_session_attrs is not one of libpq's values",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(url: Option<&str>, variables: &[(&str, &str)]) -> Result<Endpoint> {
        Endpoint::resolve_with(url, |name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| (*value).into())
        })
    }

    #[test]
    fn the_url_outranks_the_variables_which_fill_its_gaps() {
        let variables = [
            ("PGHOST", "other"),
            ("PGPORT", "6000"),
            ("PGSSLMODE", "verify-full"),
        ];
        let endpoint = resolve(Some("postgres://IAM%3Aa:p%40s@[::1]/my%20db"), &variables).unwrap();
        assert_eq!(endpoint.label(), "IAM:a@::1:6000/my db");
        assert_eq!(
            (endpoint.password.as_deref(), endpoint.tls.mode),
            (Some("p@s"), SslMode::VerifyFull)
        );
        let again = resolve(Some(&endpoint.public_url()), &[]).unwrap();
        assert_eq!(
            (again.label(), again.password, again.tls.mode),
            (endpoint.label(), None, SslMode::VerifyFull)
        );
    }

    #[test]
    fn each_host_has_its_port_and_redshift_its_own_default() {
        let label = |url: &str| resolve(Some(url), &[]).unwrap().label();
        assert_eq!(
            label("postgres://u@a:1,b,[::1]:3/d"),
            "u@a:1,b:5432,::1:3/d"
        );
        assert_eq!(label("postgres://u@/d?host=a,b&port=7"), "u@a:7,b:7/d");
        for host in [
            "c.x1.eu-west-1.redshift.amazonaws.com",
            "w.12.eu-west-1.redshift-serverless.amazonaws.com.cn",
        ] {
            let endpoint = resolve(Some(&format!("postgres://u@{host}/d")), &[]).unwrap();
            assert_eq!(
                (endpoint.servers[0].port, endpoint.region()),
                (5439, Some("eu-west-1"))
            );
        }
        assert!(label("postgres://u@i.x1.eu-west-1.rds.amazonaws.com/d").contains(":5432/"));
        assert!(resolve(Some("postgres://u@/d?host=a,b,c&port=1,2"), &[]).is_err());
    }

    #[test]
    fn a_malformed_url_is_never_repeated() {
        for url in [
            "mysql://u:hunter2@h/d",
            "postgres://u:12/hunter2@h/d",
            "postgres://u:1?hunter2@h/d",
            "postgres://u:hunter2/d",
            "postgres://u:a@b/hunter2@h/d",
            "postgres://u@h/d?hunter2=1",
        ] {
            let error = resolve(Some(url), &[("USER", "me")]).err().unwrap();
            assert_eq!(error.code, Code::WarehouseUrl);
            assert!(!format!("{error:?}").contains("hunter2"), "{url}");
        }
    }

    const URL: &[&str] = &[
        "u",
        "h",
        "5",
        ":",
        ":",
        "@",
        "/",
        "?",
        "&",
        "=",
        "#",
        "%",
        "%40",
        ",",
        "%ff",
        "[",
        "]",
        "::1",
        "é",
        " ",
        "sslmode=require",
        "host=",
        "options=a",
    ];

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_url_is_refused_or_reads_back_from_its_public_form(rest in crate::pieced(URL)) {
            match resolve(Some(&format!("postgres://{rest}")), &[]) {
                Ok(endpoint) => assert_eq!(
                    resolve(Some(&endpoint.public_url()), &[]).unwrap().label(), endpoint.label()
                ),
                Err(failure) => assert_eq!(failure.code, Code::WarehouseUrl),
            }
        }

        #[test]
        fn no_unescaped_password_is_ever_shown(
            before in crate::pieced(URL), after in crate::pieced(URL)
        ) {
            let shown =
                match resolve(Some(&format!("postgres://u:{before}hunter2{after}@h/d")), &[]) {
                Ok(endpoint) => endpoint.label() + &endpoint.public_url(),
                Err(failure) => format!("{failure:?}"),
            };
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn nothing_is_assumed_when_nothing_is_configured() {
        assert_eq!(
            resolve(None, &[("USER", "me")]).err().unwrap().code,
            Code::NoWarehouse
        );
    }
}
