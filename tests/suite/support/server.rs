//! A PostgreSQL server of one test's own, which the test may crash.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use super::{Database, setting};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Server {
    pub port: String,
    folder: TempDir,
    /// Held while it is away.
    restarting: Mutex<()>,
}

impl Server {
    /// `settings` are lines of postgresql.conf.
    pub fn start(settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port()
            .to_string();
        let folder = TempDir::with_prefix_in("dunnage-server-", "/tmp").unwrap();
        let server = Self {
            port,
            folder,
            restarting: Mutex::default(),
        };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server.run(
            "initdb",
            "-D data -U tester -A trust -E UTF8 --locale=C --no-sync",
        );
        let address = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''",
            server.port
        );
        std::fs::write(
            server.folder.path().join("data/postgresql.conf"),
            format!("{address}\n{settings}"),
        )
        .unwrap();
        server.run("pg_ctl", "-D data -l log -w start");
        server
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(Path::new(&setting("DUNNAGE_PG_BIN")).join(program));
        command
            .args(arguments.split(' '))
            .current_dir(self.folder.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, arguments: &str) {
        let output = self.command(program, arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Stops at once, losing whatever was only in its memory, and recovers.
    pub fn crash(&self) {
        let _away = self.restarting.lock();
        self.run("pg_ctl", "-D data -l log -w -m immediate restart");
    }

    /// Each call has a session of its own, since none outlives a crash.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<String> {
        drop(self.restarting.lock());
        Database::at(&format!(
            "host=127.0.0.1 port={} user=tester dbname=postgres sslmode=disable",
            self.port
        ))
        .sql(sql)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.command("pg_ctl", "-D data -m immediate stop").output();
    }
}
