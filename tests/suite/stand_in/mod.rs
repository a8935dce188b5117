//! A stand-in for Redshift: the PostgreSQL wire protocol in front of a real PostgreSQL and the S3
//! server, enforcing Redshift's documented rules. It shares no code with the product.
//!
//! The database behind it is SQL_ASCII, so its widths count bytes, and `redshift.sql` puts back the
//! functions that count characters. Where Redshift's behaviour is unverified, it takes the unkind
//! reading.

mod copy;
mod rules;
mod teeth;
mod text;
pub mod wire;

use std::fs::File;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::sync::{Arc, Mutex};

use self::rules::Ruling;
use self::wire::{Backend, Fault};
use crate::support::{Database, setting};

/// The only role that the stand-in's cluster has, which is also its default.
pub const ROLE: &str = "arn:aws:iam::123456789012:role/redshift-copy";

/// Runs when a statement that holds the text arrives, and may answer it with an error.
type Trap = (&'static str, Box<dyn FnOnce() -> Option<Fault> + Send>);

pub struct StandIn {
    pub port: String,
    state: Arc<State>,
}

struct State {
    database: String,
    statements: Mutex<Vec<String>>,
    traps: Mutex<Vec<Trap>>,
    /// The names, as statements quote them, of tables under row-level security or masking.
    protected: Mutex<Vec<String>>,
}

impl StandIn {
    pub fn start(database: &str) -> Self {
        Database::connect(database).sql(include_str!("redshift.sql"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            database: database.into(),
            statements: Mutex::default(),
            traps: Mutex::default(),
            protected: Mutex::default(),
        });
        let port = listener.local_addr().unwrap().port().to_string();
        let shared = state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = shared.clone();
                // Either side's going away is the ordinary end of a session.
                std::thread::spawn(move || drop(serve(client, &state)));
            }
        });
        Self { port, state }
    }

    /// Every statement since the last call, as it was sent.
    pub fn take_statements(&self) -> Vec<String> {
        std::mem::take(&mut self.state.statements.lock().unwrap())
    }

    pub fn before(&self, text: &'static str, happen: impl FnOnce() + Send + 'static) {
        let trap = move || {
            happen();
            None
        };
        self.state
            .traps
            .lock()
            .unwrap()
            .push((text, Box::new(trap)));
    }

    pub fn conflict_at(&self, text: &'static str) {
        let conflict = Fault::new("XX000", "1023").detail(
            "Serializable isolation violation on table - 100, transactions forming the cycle \
                 are: 1, 2",
        );
        self.fail_at(text, conflict);
    }

    /// Once.
    pub fn fail_at(&self, text: &'static str, fault: Fault) {
        self.state
            .traps
            .lock()
            .unwrap()
            .push((text, Box::new(|| Some(fault))));
    }

    pub fn protect(&self, table: &str) {
        self.state.protected.lock().unwrap().push(table.into());
    }
}

/// Keeps what dunnage has sent for scripts/lint-redshift-sql, as lines of JSON.
fn log_for_parser(statement: &str) {
    static LOG: LazyLock<Option<Mutex<File>>> = LazyLock::new(|| {
        let path = std::env::var_os("DUNNAGE_TEST_STATEMENT_LOG")?;
        Some(Mutex::new(
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .unwrap(),
        ))
    });
    if let Some(log) = &*LOG {
        writeln!(log.lock().unwrap(), "{}", serde_json::json!(statement)).unwrap();
    }
}

fn serve(mut client: TcpStream, state: &State) -> io::Result<()> {
    client.set_nodelay(true)?;
    // A cancel request is dropped: that Redshift honours one is unverified.
    let Some(mut backend) = Backend::log_in(&mut client, &setting("DUNNAGE_TEST_PG_PORT"))? else {
        return Ok(());
    };
    backend
        .ask(
            "SET search_path = public, redshift, pg_catalog; \
        SET standard_conforming_strings = off; \
         SET default_transaction_isolation = 'repeatable read'",
        )?
        .unwrap();
    let mut session = rules::SessionState::default();
    loop {
        let (tag, body) = wire::read(&mut client)?;
        // Extended queries have cost real clients their connection.
        if tag != b'Q' {
            return Ok(());
        }
        let statement = String::from_utf8_lossy(&body[..body.len() - 1]).into_owned();
        state.statements.lock().unwrap().push(statement.clone());
        if backend.is_dunnage {
            log_for_parser(&statement);
        }
        session.protected = state.protected.lock().unwrap().clone();
        let trap = state
            .traps
            .lock()
            .unwrap()
            .extract_if(.., |(text, _)| statement.contains(*text))
            .next();
        let ruling = trap.and_then(|(_, spring)| spring()).map_or_else(
            || rules::judge(&statement, backend.in_transaction(), &mut session),
            Ruling::Refuse,
        );
        let translated = match ruling {
            Ruling::Run(translated) => translated,
            Ruling::Refuse(fault) => fault.raised(),
            Ruling::Copy(order) => copy::run(&order, &mut backend, &state.database)?.map_or_else(
                |fault| fault.raised(),
                |()| "SET application_name TO DEFAULT".into(),
            ),
        };
        client.write_all(&backend.send(&translated)?)?;
    }
}
