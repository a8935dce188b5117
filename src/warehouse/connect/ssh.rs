//! A connection through the system's `ssh`, which carries it on its standard input and output. No
//! port is opened here, and the process ends with the connection.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, Join};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::settings::Server;
use crate::model::error::{Code, Error, Result};

/// Nobody can be asked anything while the console is drawn, and a bastion that goes silent has to
/// be noticed.
const OPTIONS: [&str; 3] = [
    "BatchMode=yes",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=4",
];

/// The running `ssh`. Dropping it ends the tunnel.
pub struct Tunnel {
    process: Child,
    bastion: String,
}

/// The bytes to and from the server.
pub type Stream = Join<ChildStdout, ChildStdin>;

impl Tunnel {
    pub fn open(bastion: &str, server: &Server) -> Result<(Self, Stream)> {
        let host = server
            .address
            .map_or(server.host.clone(), |address| address.to_string());
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let mut command = Command::new("ssh");
        command.args(OPTIONS.into_iter().flat_map(|option| ["-o", option]));
        command.args(["-W", &format!("{host}:{}", server.port), "--", bastion]);
        // In a group of its own, it outlives Ctrl-C for as long as cancelling or a COMMIT takes.
        command.process_group(0).kill_on_drop(true);
        let started = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut process = started.map_err(|cause| {
            Error::new(Code::Ssh, format!("cannot run ssh: {cause}"))
                .hint("Install OpenSSH's client, and put it on the PATH.")
        })?;
        let pipes = process.stdout.take().zip(process.stdin.take());
        let (output, input) = pipes.ok_or_else(|| Error::internal("ssh has no pipes"))?;
        Ok((
            Self {
                process,
                bastion: bastion.into(),
            },
            tokio::io::join(output, input),
        ))
    }

    /// Why `ssh` gave up, if it was `ssh` that did.
    pub async fn failure(mut self) -> Option<Error> {
        let mut stderr = self.process.stderr.take()?;
        let mut said = String::new();
        let ending = async {
            _ = stderr.read_to_string(&mut said).await;
            self.process.wait().await
        };
        let status = tokio::time::timeout(Duration::from_secs(2), ending)
            .await
            .ok()?
            .ok()?;
        // What comes before its last words is the bastion's banner.
        let lines: Vec<&str> = said
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let cause = if lines.is_empty() {
            status.to_string()
        } else {
            lines[lines.len().saturating_sub(2)..].join("; ")
        };
        let bastion = &self.bastion;
        (!status.success()).then(|| {
            Error::new(Code::Ssh, format!("ssh {bastion} failed: {cause}")).hint(format!(
                "`ssh {bastion} true` has to work without asking anything, and the warehouse has \
                 to be reachable from there."
            ))
        })
    }
}
