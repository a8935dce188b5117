//! Where the warehouse is, by libpq's rules: the URL first, then a service, `PG*` and defaults. The
//! driver itself reads no variables and knows no `verify-full`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::TargetSessionAttrs;

use super::service;
use super::tls::{SslMode, TlsSettings};
use crate::model::error::{Code, Error, Result, Setting};

/// Connection settings by their libpq keywords.
type Keywords = BTreeMap<String, String>;

/// Each setting that is understood, and the variable that supplies it.
const KEYWORDS: [(&str, &str); 16] = [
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
const IGNORED: [&str; 7] = [
    "application_name",
    "fallback_application_name",
    "client_encoding",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
];

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().any(|(known, _)| *known == word)
        || UNENFORCED.iter().any(|(known, ..)| *known == word)
        || IGNORED.contains(&word)
}

/// Deliberately not `Debug`, because of the password.
#[derive(Clone)]
pub struct Endpoint {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    pub address: Option<std::net::IpAddr>,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub passfile: Option<PathBuf>,
    pub options: Option<String>,
    pub connect_timeout: Duration,
    pub requires_channel_binding: bool,
    pub session_attributes: TargetSessionAttrs,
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

impl Endpoint {
    pub fn resolve(url: Option<&str>) -> Result<Self> {
        Self::resolve_with(url, |name| {
            std::env::var(name).ok().filter(|value| !value.is_empty())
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
        let port: u16 = get("port")
            .map_or(Ok(5432), |port| port.parse())
            .map_err(|_| malformed("the port is not a number up to 65535"))?;
        let seconds: u64 = get("connect_timeout")
            .map_or(Ok(10), |text| text.parse())
            .map_err(|_| malformed("connect_timeout is not a number of seconds"))?;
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
        let host = get("host")
            .or_else(|| get("hostaddr"))
            .unwrap_or_else(|| local_socket(port));
        if host.contains(',') {
            return Err(malformed(
                "it names several hosts, and a load has to know which one it writes to",
            ));
        }
        Ok(Self {
            host,
            address: get("hostaddr")
                .map(|address| address.parse())
                .transpose()
                .map_err(|_| malformed("hostaddr is not an IP address"))?,
            port,
            database: get("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: get("password"),
            passfile: file("passfile", ".pgpass"),
            options: get("options"),
            connect_timeout: Duration::from_secs(if seconds == 0 { 86_400 } else { seconds }),
            requires_channel_binding: get("channel_binding")
                .is_some_and(|binding| binding == "require"),
            session_attributes: session_attributes(get("target_session_attrs").as_deref())?,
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

    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// The AWS region that a Redshift host name spells.
    pub fn region(&self) -> Option<&str> {
        self.host.rsplit_once(".redshift")?.0.rsplit('.').next()
    }

    /// For people: who and where, and nothing secret.
    pub fn label(&self) -> String {
        format!(
            "{}@{}:{}/{}",
            self.user, self.host, self.port, self.database
        )
    }

    /// A URL for the same database and protection, without the password.
    pub fn public_url(&self) -> String {
        const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
            .remove(b'.')
            .remove(b'-')
            .remove(b'_');
        let escaped =
            |text: &str| percent_encoding::utf8_percent_encode(text, RESERVED).to_string();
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
            "postgresql://{}@{}:{}/{}?{}",
            escaped(&self.user),
            escaped(&self.host),
            self.port,
            escaped(&self.database),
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
    let (host, port) = server
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .unwrap_or((server, ""));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", host.trim_matches(['[', ']'])),
        ("port", port),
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

fn session_attributes(stated: Option<&str>) -> Result<TargetSessionAttrs> {
    match stated {
        None | Some("any" | "prefer-standby") => Ok(TargetSessionAttrs::Any),
        Some("read-write" | "primary") => Ok(TargetSessionAttrs::ReadWrite),
        Some("read-only" | "standby") => Ok(TargetSessionAttrs::ReadOnly),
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
