//! A loopback proxy that counts what passes, and can cut a connection at a chosen statement.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// The server never gets the statement, and is not told that its client has gone.
    Before,
    /// The server runs the statement, and its answer is lost.
    After,
    /// The same, and then the server cannot be reached at all.
    AfterForGood,
    /// The statement never arrives, and both sides go on waiting.
    Hold,
    /// The server runs it, and the client goes on waiting.
    HoldAnswer,
}

pub struct Proxy {
    pub port: String,
    state: Arc<State>,
}

struct State {
    /// Cuts once, at the first message that holds this text.
    fault: Option<(&'static str, Cut)>,
    fired: AtomicBool,
    downloaded: AtomicUsize,
    sent: Mutex<Vec<u8>>,
}

impl Proxy {
    pub fn new(to_port: &str, fault: Option<(&'static str, Cut)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            fault,
            fired: AtomicBool::new(false),
            downloaded: AtomicUsize::new(0),
            sent: Mutex::default(),
        });
        let port = listener.local_addr().unwrap().port().to_string();
        let target = format!("127.0.0.1:{to_port}");
        let shared = state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if !(shared.fired.load(SeqCst)
                    && matches!(shared.fault, Some((_, Cut::AfterForGood))))
                {
                    relay(client, TcpStream::connect(&target).unwrap(), shared.clone());
                }
            }
        });
        Self { port, state }
    }

    pub fn has_cut(&self) -> bool {
        self.state.fired.load(SeqCst)
    }

    /// How often clients have sent this text.
    pub fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.state.sent.lock().unwrap())
            .matches(text)
            .count()
    }

    pub fn downloaded(&self) -> usize {
        self.state.downloaded.load(SeqCst)
    }
}

fn relay(mut client: TcpStream, mut server: TcpStream, state: Arc<State>) {
    let mut to_client = client.try_clone().unwrap();
    let mut from_server = server.try_clone().unwrap();
    let lose_answer = Arc::new(AtomicBool::new(false));
    let losing = lose_answer.clone();
    let counting = state.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from_server.read(&mut buffer) {
            counting.downloaded.fetch_add(length, SeqCst);
            if losing.load(SeqCst) && matches!(counting.fault, Some((_, Cut::HoldAnswer))) {
                continue;
            }
            if losing.load(SeqCst) || to_client.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        _ = to_client.shutdown(Shutdown::Both);
    });
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            state.sent.lock().unwrap().extend(&buffer[..length]);
            let is_hit = |(text, _): &(&str, Cut)| {
                String::from_utf8_lossy(&buffer[..length]).contains(text)
                    && !state.fired.swap(true, SeqCst)
            };
            match state.fault.filter(is_hit) {
                Some((_, Cut::Before)) => return drop(client.shutdown(Shutdown::Both)),
                Some((_, Cut::Hold)) => continue,
                Some(_) => lose_answer.store(true, SeqCst),
                None => {}
            }
            if server.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        _ = server.shutdown(Shutdown::Both);
    });
}
