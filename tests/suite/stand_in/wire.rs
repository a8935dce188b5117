//! As much of the wire protocol as relaying simple queries takes.

use std::io::{self, Read, Write};
use std::net::TcpStream;

const SSL_REQUEST: u32 = 80_877_103;
pub const CANCEL_REQUEST: u32 = 80_877_102;

pub type Rows = Vec<Vec<String>>;

#[derive(Debug)]
pub struct Fault {
    code: String,
    pub message: String,
    detail: String,
}

/// Text for the PostgreSQL behind, where a backslash is an escape.
pub fn quoted(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

impl Fault {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            detail: String::new(),
        }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    /// A statement that fails so. Having the server raise it leaves a transaction aborted, as it
    /// should.
    pub fn raised(&self) -> String {
        let detail = if self.detail.is_empty() {
            String::new()
        } else {
            format!(", detail = {}", quoted(&self.detail))
        };
        format!(
            "DO $raise$ BEGIN RAISE USING errcode = '{}', message = {}{detail}; END $raise$",
            self.code,
            quoted(&self.message)
        )
    }
}

pub fn sized(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
    stream.read_exact(&mut body).map(|()| body)
}

pub fn read(stream: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut tag = [0];
    stream.read_exact(&mut tag)?;
    Ok((tag[0], sized(stream)?))
}

pub fn framed(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

fn number(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(*bytes.first_chunk().unwrap())
}

pub struct Backend {
    stream: TcpStream,
    status: u8,
    /// As opposed to a session of the test's own.
    pub is_dunnage: bool,
}

impl Backend {
    /// Lets the real server check the password. `None` is a connection that only came to cancel.
    pub fn log_in(client: &mut TcpStream, port: &str) -> io::Result<Option<Self>> {
        let mut startup = sized(client)?;
        if number(&startup) == SSL_REQUEST {
            client.write_all(b"N")?;
            startup = sized(client)?;
        }
        if number(&startup) == CANCEL_REQUEST {
            return Ok(None);
        }
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}"))?;
        stream.set_nodelay(true)?;
        stream.write_all(&framed(0, &startup)[1..])?;
        loop {
            let (tag, body) = read(&mut stream)?;
            client.write_all(&framed(tag, &body))?;
            match tag {
                b'Z' => {
                    return Ok(Some(Self {
                        stream,
                        status: body[0],
                        is_dunnage: String::from_utf8_lossy(&startup)
                            .contains("application_name\0dunnage"),
                    }));
                }
                // The two steps of SCRAM that the client has to answer.
                b'R' if matches!(number(&body), 10 | 11) => {
                    let (tag, answer) = read(client)?;
                    stream.write_all(&framed(tag, &answer))?;
                }
                _ => {}
            }
        }
    }

    pub fn in_transaction(&self) -> bool {
        self.status != b'I'
    }

    /// The server's whole answer, as it came.
    pub fn send(&mut self, sql: &str) -> io::Result<Vec<u8>> {
        self.stream
            .write_all(&framed(b'Q', &[sql.as_bytes(), b"\0"].concat()))?;
        let mut answer = Vec::new();
        loop {
            let (tag, mut body) = match read(&mut self.stream) {
                // A server that ends the session says why first.
                Err(_) if !answer.is_empty() => return Ok(answer),
                message => message?,
            };
            if tag == b'E' {
                // The untranslated severity is younger than Redshift's protocol.
                body = body
                    .split_inclusive(|&byte| byte == 0)
                    .filter(|field| field[0] != b'V')
                    .flatten()
                    .copied()
                    .collect();
            }
            answer.extend(framed(tag, &body));
            if tag == b'Z' {
                self.status = body[0];
                return Ok(answer);
            }
        }
    }

    /// For the stand-in's own statements. NULL comes back as empty text.
    pub fn ask(&mut self, sql: &str) -> io::Result<Result<Rows, Fault>> {
        let answer = self.send(sql)?;
        let mut rows = Rows::new();
        let mut rest = answer.as_slice();
        while let Ok((tag, body)) = read(&mut rest) {
            if tag == b'E' {
                let field = |code: u8| {
                    body.split(|&byte| byte == 0)
                        .find_map(|field| field.strip_prefix(&[code]))
                        .map(String::from_utf8_lossy)
                        .unwrap()
                };
                return Ok(Err(Fault::new(&field(b'C'), field(b'M'))));
            }
            if tag == b'D' {
                let mut cells = &body[2..];
                let mut row = Vec::new();
                while !cells.is_empty() {
                    let length = (number(cells) as i32).max(0) as usize;
                    row.push(String::from_utf8_lossy(&cells[4..4 + length]).into_owned());
                    cells = &cells[4 + length..];
                }
                rows.push(row);
            }
        }
        Ok(Ok(rows))
    }
}
