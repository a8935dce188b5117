//! Why a server did not let dunnage in, and what may be tried next.

use tokio_postgres::error::SqlState;

use crate::model::error::{Code, Error, root_cause};

/// What could get past a failure to connect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recourse {
    None,
    /// This server is away, or not of the kind that is wanted.
    AnotherServer,
    /// It is starting, or hung up as a waking cluster does.
    Soon,
    /// It has no connection to spare.
    WhenFree,
}

/// One attempt that came to nothing.
pub struct Failure {
    pub error: Error,
    pub recourse: Recourse,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            recourse: Recourse::None,
        }
    }
}

/// What the driver's error leaves unsaid.
pub struct Attempt {
    pub label: String,
    /// Where the password came from, or why there was none.
    pub login_advice: String,
    pub may_be_waking: bool,
}

impl Attempt {
    pub fn explain(self, failure: &tokio_postgres::Error) -> Failure {
        let cause = failure
            .as_db_error()
            .map_or_else(|| root_cause(failure), |server| server.message().to_owned());
        let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        let state = failure.code();
        // PgBouncer has no state of its own for being full.
        let is_full = state == Some(&SqlState::TOO_MANY_CONNECTIONS)
            || says(&["no more connections allowed", "connection limit"]);
        let hung_up = state.is_none()
            && (failure.is_closed() || says(&["reset", "eof", "end of file", "Broken pipe"]));
        let elsewhere = "Check the host, the port and the database's name, \
                         and that the server is up \
             and reachable from here.";
        let (code, hint, recourse) = if is_full {
            (
                Code::ServerFull,
                Code::ServerFull.way_forward(),
                Recourse::WhenFree,
            )
        } else if says(&["password", "authentication failed"])
            || state.is_some_and(|state| state.code().starts_with("28"))
        {
            (Code::Login, self.login_advice.as_str(), Recourse::None)
        } else if says(&["unknown authentication tag"]) {
            let hint = "This login method is not supported. Use a user with an MD5 password, or \
                 `login: iam`.";
            (Code::Login, hint, Recourse::None)
        } else if state == Some(&SqlState::CANNOT_CONNECT_NOW) || (hung_up && self.may_be_waking) {
            (Code::Connect, elsewhere, Recourse::Soon)
        } else if failure.to_string().contains("TLS") && !hung_up {
            let hint = "Check sslmode, that sslrootcert names the authority of the server's \
                 certificate, and that the certificate names this host.";
            (Code::Tls, hint, Recourse::None)
        } else {
            (
                Code::Connect,
                elsewhere,
                if state.is_some() {
                    Recourse::None
                } else {
                    Recourse::AnotherServer
                },
            )
        };
        let error =
            Error::new(code, format!("cannot connect to {}: {cause}", self.label)).hint(hint);
        Failure { error, recourse }
    }
}
