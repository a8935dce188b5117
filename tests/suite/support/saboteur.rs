//! Loopback proxies that know where a statement or a request begins, and can make any one of them
//! go wrong.

use super::Run;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use crate::stand_in::wire;

#[derive(Clone)]
pub enum Harm {
    /// A statement gets an error in place of being run, and a request this status.
    Refuse(u16),
    CutBefore,
    /// It is carried out, and a statement's answer, or half of a response's body, never arrives.
    CutAfter,
    /// Half of the body arrives, and then nothing.
    Stall,
    /// This happens, and then it goes on its way.
    Meanwhile(Arc<dyn Fn() + Send + Sync>),
}

/// A statement or a request, with what differs from run to run masked, and how many like it came
/// before.
pub type Moment = (String, usize);

#[derive(Default)]
struct State {
    seen: Vec<Moment>,
    /// With whether everything like it from then on suffers too.
    plan: Option<(Moment, Harm, bool)>,
    /// A signal for a process, at its first statement that begins so.
    signal: Option<(&'static str, Pid, Signal)>,
}

#[derive(Clone)]
pub struct Saboteur {
    pub port: String,
    state: Arc<Mutex<State>>,
}

/// What PostgreSQL is told before each statement, and the name of a prepared one.
static PREAMBLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^SET [^\n]*lock_timeout = \d+;\n|^s\d+\x00").unwrap());
static VARYING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d{8}-\d{6}-[0-9a-f]+-|[0-9a-f]{8}|\d+").unwrap());

impl Saboteur {
    pub fn before_warehouse(port: &str) -> Self {
        Self::start(port, Self::relay_statements)
    }

    pub fn before_s3(port: &str) -> Self {
        Self::start(port, Self::relay_request)
    }

    fn start(
        port: &str,
        relay: fn(&Self, &mut TcpStream, &mut TcpStream) -> io::Result<()>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let saboteur = Self {
            port: listener.local_addr().unwrap().port().to_string(),
            state: Arc::default(),
        };
        let shared = saboteur.clone();
        let target = format!("127.0.0.1:{port}");
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                // A server that has crashed is away for a moment.
                let Ok(mut server) = TcpStream::connect(&target) else {
                    continue;
                };
                let saboteur = shared.clone();
                std::thread::spawn(move || {
                    _ = (client.set_nodelay(true), server.set_nodelay(true));
                    // Either side's going away is the ordinary end of a connection.
                    _ = relay(&saboteur, &mut client, &mut server);
                    _ = (
                        client.shutdown(Shutdown::Both),
                        server.shutdown(Shutdown::Both),
                    );
                });
            }
        });
        saboteur
    }

    pub fn plan(&self, moment: &Moment, harm: Harm, persists: bool) {
        *self.state.lock().unwrap() = State {
            plan: Some((moment.clone(), harm, persists)),
            ..State::default()
        };
    }

    /// Starts a command, and signals it as it sends a statement that begins with `start`, which
    /// then goes on its way.
    pub fn signal_at(
        &self,
        start: &'static str,
        signal: Signal,
        spawn: impl FnOnce() -> Child,
    ) -> Run {
        let mut state = self.state.lock().unwrap();
        let child = spawn();
        state.signal = Some((start, Pid::from_child(&child), signal));
        drop(state);
        let run = Run::finish(child);
        self.relent();
        run
    }

    /// Calls off any harm, and returns what has passed since the last call.
    pub fn relent(&self) -> Vec<Moment> {
        std::mem::take(&mut *self.state.lock().unwrap()).seen
    }

    fn harm_to(&self, text: &str) -> Option<Harm> {
        let text: String = VARYING
            .replace_all(&PREAMBLE.replace(text, ""), "#")
            .chars()
            .take(90)
            .collect();
        let mut state = self.state.lock().unwrap();
        if let Some((_, process, signal)) =
            state.signal.take_if(|(start, ..)| text.starts_with(*start))
        {
            kill_process(process, signal).unwrap();
        }
        let earlier = state.seen.iter().filter(|(seen, _)| *seen == text).count();
        state.seen.push((text.clone(), earlier));
        let ((wanted, nth), harm, persists) = state.plan.clone()?;
        drop(state);
        if wanted != text || !(earlier == nth || (persists && earlier > nth)) {
            return None;
        }
        if let Harm::Meanwhile(happen) = &harm {
            happen();
        }
        Some(harm)
    }

    fn relay_statements(&self, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
        let mut to_client = client.try_clone()?;
        let mut from_server = server.try_clone()?;
        let answers_are_lost = Arc::new(AtomicBool::new(false));
        let are_lost = answers_are_lost.clone();
        std::thread::spawn(move || {
            while let Ok((tag, body)) = wire::read(&mut from_server)
                && !are_lost.load(SeqCst)
                && to_client.write_all(&wire::framed(tag, &body)).is_ok()
            {}
            to_client.shutdown(Shutdown::Both)
        });
        server.write_all(&wire::framed(0, &wire::sized(client)?)[1..])?;
        loop {
            let (tag, mut body) = wire::read(client)?;
            let harm = match tag {
                b'Q' | b'P' => self.harm_to(&String::from_utf8_lossy(&body)),
                b'c' => self.harm_to("the end of a COPY's rows"),
                _ => None,
            };
            let tag = match harm {
                Some(Harm::CutBefore) => return Ok(()),
                Some(Harm::Refuse(_)) if tag == b'c' => {
                    body = b"refused\0".into();
                    b'f'
                }
                Some(Harm::Refuse(_)) => {
                    let name = if tag == b'P' {
                        body.iter().position(|byte| *byte == 0).unwrap() + 1
                    } else {
                        0
                    };
                    body.splice(name..name, *b"refused ");
                    tag
                }
                Some(Harm::CutAfter | Harm::Stall) => {
                    answers_are_lost.store(true, SeqCst);
                    tag
                }
                Some(Harm::Meanwhile(_)) | None => tag,
            };
            server.write_all(&wire::framed(tag, &body))?;
        }
    }

    fn relay_request(&self, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&*client);
        let mut head = String::new();
        while reader.read_line(&mut head)? > 2 {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let Some(request) = head.lines().next() else {
            return Ok(());
        };
        let harm = self.harm_to(request);
        match harm {
            Some(Harm::CutBefore) => return Ok(()),
            Some(Harm::Refuse(status)) => {
                let code = if status == 503 {
                    "SlowDown"
                } else {
                    "InternalError"
                };
                let error = format!("<Error><Code>{code}</Code><Message>Not now</Message></Error>");
                let headers = format!("Content-Length: {}\r\nConnection: close", error.len());
                return write!(
                    client,
                    "HTTP/1.1 {status} {code}\r\n{headers}\r\n\r\n{error}"
                );
            }
            _ => {}
        }
        server.write_all(
            &[
                head.replacen("\r\n", "\r\nConnection: close\r\n", 1)
                    .as_bytes(),
                &body,
            ]
            .concat(),
        )?;
        let mut response = Vec::new();
        server.read_to_end(&mut response)?;
        if matches!(harm, Some(Harm::CutAfter | Harm::Stall)) {
            let headers = response
                .windows(4)
                .position(|end| end == b"\r\n\r\n")
                .unwrap()
                + 3;
            response.truncate(headers.midpoint(response.len()));
        }
        client.write_all(&response)?;
        if matches!(harm, Some(Harm::Stall)) {
            client.read_to_end(&mut body).map(drop)
        } else {
            Ok(())
        }
    }
}
