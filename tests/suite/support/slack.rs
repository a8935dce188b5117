//! An incoming webhook on loopback, which keeps what it is sent.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::World;

/// Part of the URL, which no output may repeat.
pub const SECRET_PATH: &str = "T000-dunnage-test-hook";

pub struct Slack(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    messages: Vec<Value>,
    /// Status line, headers and body. When they run out, it answers `200 ok`.
    answers: VecDeque<(&'static str, &'static str)>,
}

impl Slack {
    /// Sets `SLACK_WEBHOOK_URL` in the world.
    pub fn listen(world: &mut World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State::default()));
        world.set(
            "SLACK_WEBHOOK_URL",
            &format!(
                "http://{}/services/{SECRET_PATH}",
                listener.local_addr().unwrap()
            ),
        );
        let shared = state.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| serve(client, &shared))
        });
        Self(state)
    }

    pub fn answers(&self, answers: &[(&'static str, &'static str)]) {
        self.0.lock().unwrap().answers.extend(answers);
    }

    /// The text of every request since the last call.
    pub fn take(&self) -> Vec<String> {
        let messages = std::mem::take(&mut self.0.lock().unwrap().messages);
        messages
            .iter()
            .map(|message| message["text"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn heard_once(&self, parts: &[&str]) -> String {
        let mut messages = self.take();
        assert_eq!(messages.len(), 1, "{messages:?}");
        parts.iter().for_each(|part| {
            assert!(
                messages[0].contains(part),
                "`{part}` is not in:\n{}",
                messages[0]
            )
        });
        messages.remove(0)
    }
}

fn serve(mut client: TcpStream, state: &Mutex<State>) {
    let mut request = BufReader::new(&client);
    let head: Vec<String> = (&mut request)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap()];
    request.read_exact(&mut body).unwrap();
    assert!(head[0].starts_with("POST") && head[0].contains(SECRET_PATH));
    let mut state = state.lock().unwrap();
    state.messages.push(serde_json::from_slice(&body).unwrap());
    let (status, said) = state.answers.pop_front().unwrap_or(("200 OK", "ok"));
    _ = write!(
        client,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{said}",
        said.len()
    );
}
