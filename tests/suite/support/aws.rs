//! A loopback server that answers calls to AWS as it is told to, and keeps them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::world::setting;

#[derive(Debug, Clone, serde::Serialize)]
pub struct Request {
    /// Such as `POST / HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: std::collections::BTreeMap<String, String>,
    pub body: String,
}

pub struct Aws {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Aws {
    /// `answer` gives the status and the body for a request, and is told how many came before it.
    pub fn start(answer: impl Fn(&Request, usize) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let aws = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = aws.requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut reader = BufReader::new(&client);
                let head: Vec<String> = (&mut reader)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let headers = head.iter().skip(1).filter_map(|line| line.split_once(": "));
                let mut request = Request {
                    line: head.first().cloned().unwrap_or_default(),
                    headers: headers
                        .map(|(name, value)| (name.to_lowercase(), value.into()))
                        .collect(),
                    body: String::new(),
                };
                let length = request
                    .headers
                    .get("content-length")
                    .map_or(0, |length| length.parse().unwrap());
                _ = reader.take(length).read_to_string(&mut request.body);
                let mut requests = requests.lock().unwrap();
                let (status, body) = answer(&request, requests.len());
                requests.push(request);
                _ = write!(
                    client,
                    "HTTP/1.1 {status} X\r\nconnection: close\r\netag: \"e\"\r\ncontent-length: \
                     {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        aws
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Has botocore read the request and sign it again. Returns what it made of it.
pub fn judged(request: &Request) -> Value {
    ask_botocore(json!({ "request": request }))
}

pub fn ask_botocore(question: Value) -> Value {
    let mut command = Command::new(setting("DUNNAGE_TEST_PYTHON"));
    command
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/botocore_referee.py"
        ))
        .arg(question.to_string());
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}
