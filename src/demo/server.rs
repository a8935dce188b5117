//! A private PostgreSQL on loopback, from the machine's own binaries.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use tempfile::TempDir;

use crate::model::error::{Code, Error, Result};

/// Runs the server until its own standard input closes, which happens however dunnage ends, even
/// if it is killed. Then it stops the server and removes its files.
const WATCHDOG: &str = r#"
"$1" -D data -p "$2" -h 127.0.0.1 -k '' -F </dev/null >log 2>&1 &
server=$!
exec 3<&0
(read -r _ <&3; kill -INT "$server"; : >stopping) &
wait "$server"
if [ -e stopping ] || { sleep 0.1; [ -e stopping ]; }; then rm -rf "$3"; fi
"#;

/// Folders that hold a folder for each installed version, with `bin` inside.
const INSTALLATIONS: [&str; 6] = [
    "/usr/lib/postgresql",
    "/opt/homebrew/opt",
    "/usr/local/opt",
    "/usr",
    "/usr/local",
    "/Applications/Postgres.app/Contents/Versions",
];

/// The demo's running PostgreSQL.
pub struct Server {
    pub url: String,
    watchdog: Child,
    folder: TempDir,
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Demo,
        format!("cannot start the demo's PostgreSQL: {cause}"),
    )
    .hint(
        "Set DUNNAGE_PG_BIN to a folder with a working initdb and postgres, which an \
             unprivileged user can run.",
    )
}

/// Distributions keep the server's programs off PATH.
fn binaries() -> Result<PathBuf> {
    let mut installed: Vec<PathBuf> = INSTALLATIONS
        .iter()
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
        .map(|entry| entry.path().join("bin"))
        .collect();
    installed.sort_by_key(|folder| std::cmp::Reverse((folder.as_os_str().len(), folder.clone())));
    let candidates: Vec<PathBuf> = match std::env::var_os("DUNNAGE_PG_BIN") {
        Some(stated) => vec![stated.into()],
        None => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .chain(installed)
            .collect(),
    };
    candidates
        .into_iter()
        .find(|folder| folder.join("initdb").is_file() && folder.join("postgres").is_file())
        .ok_or_else(|| {
            Error::new(
                Code::DemoUsage,
                "the demo needs PostgreSQL's server programs, and found none",
            )
            .hint(
                "Install them (apt-get install postgresql, or brew install postgresql@17), or \
                 set DUNNAGE_PG_BIN to their folder.",
            )
        })
}

/// PostgreSQL refuses to run as root. The user and group to run it as instead.
fn unprivileged() -> io::Result<Option<(u32, u32)>> {
    let id = |flag: &str| -> io::Result<u32> {
        String::from_utf8_lossy(&Command::new("id").args([flag, "nobody"]).output()?.stdout)
            .trim()
            .parse()
            .map_err(io::Error::other)
    };
    rustix::process::geteuid()
        .is_root()
        .then(|| Ok((id("-u")?, id("-g")?)))
        .transpose()
}

impl Server {
    /// Returns before the server accepts connections.
    pub fn start() -> Result<Self> {
        Self::start_from(&binaries()?).map_err(failure)
    }

    fn start_from(binaries: &Path) -> io::Result<Self> {
        let owner = unprivileged()?;
        // Root's own temporary folder may be closed to the server's user.
        let folder = TempDir::with_prefix_in(
            "dunnage-postgres-",
            if owner.is_some() {
                "/tmp".into()
            } else {
                std::env::temp_dir()
            },
        )?;
        fs::set_permissions(
            folder.path(),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
        let password = uuid::Uuid::new_v4().simple().to_string();
        fs::write(folder.path().join("password"), &password)?;
        for path in [folder.path().to_owned(), folder.path().join("password")] {
            std::os::unix::fs::chown(
                path,
                owner.map(|(user, _)| user),
                owner.map(|(_, group)| group),
            )?;
        }
        let command = |program: &Path| {
            let mut command = Command::new(program);
            // A group of its own keeps the terminal's Ctrl-C from reaching it before dunnage has
            // finished.
            command
                .current_dir(folder.path())
                .process_group(0)
                .env_clear()
                .env("PATH", "/usr/bin:/bin")
                .env("LC_ALL", "C");
            if let Some((user, group)) = owner {
                command.uid(user).gid(group);
            }
            command
        };
        let arguments = [
            "-D",
            "data",
            "-U",
            "demo",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ];
        let created = command(&binaries.join("initdb")).args(arguments).output()?;
        if !created.status.success() {
            return Err(io::Error::other(
                String::from_utf8_lossy(&created.stderr).trim().to_owned(),
            ));
        }
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let watchdog = (command(Path::new("/bin/sh")).args(["-c", WATCHDOG, "sh"]))
            .arg(binaries.join("postgres"))
            .arg(port.to_string())
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // Every setting is stated, so that no PG* variable meant for production can redirect the
        // demo.
        let url = format!(
            "postgresql://demo:{password}@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1\
             &sslmode=disable&channel_binding=disable&options=-csearch_path%3Dpublic"
        );
        Ok(Self {
            url,
            watchdog,
            folder,
        })
    }

    pub fn check_alive(&mut self) -> Result<()> {
        // `try_wait`, unlike `wait`, leaves the watchdog's input open.
        match self.watchdog.try_wait().map_err(failure)? {
            None => Ok(()),
            Some(_) => Err(failure(
                fs::read_to_string(self.folder.path().join("log"))
                    .unwrap_or_default()
                    .trim(),
            )),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        _ = self.watchdog.wait();
    }
}
