//! A database, a bucket and a working folder for one test, and the binary pointed at them.

use futures_util::TryStreamExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use aws_sdk_s3::config::{Credentials, Region};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::eventually;

pub const PASSWORD: &str = "dunnage-test-password";
const ACCESS_KEY: &str = "dunnage-test";
const SECRET_KEY: &str = "dunnage-test-secret";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
pub static S3: LazyLock<aws_sdk_s3::Client> =
    LazyLock::new(|| s3_client(&s3_endpoint(), "us-east-1", ACCESS_KEY, SECRET_KEY, None));

pub fn s3_client(
    endpoint: &str,
    region: &str,
    key: &str,
    secret: &str,
    token: Option<String>,
) -> aws_sdk_s3::Client {
    let config = (aws_sdk_s3::Config::builder()
        .endpoint_url(endpoint)
        .force_path_style(true))
    .region(Region::new(region.to_owned()))
    .credentials_provider(Credentials::new(key, secret, token, None, "tests"));
    aws_sdk_s3::Client::from_conf(config.build())
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: run the tests with scripts/test, which starts the servers")
    })
}

fn s3_endpoint() -> String {
    format!("http://127.0.0.1:{}", setting("DUNNAGE_TEST_S3_PORT"))
}

/// A session of the test's own.
pub struct Database(tokio_postgres::Client);

impl Database {
    pub fn connect(name: &str) -> Self {
        let port = setting("DUNNAGE_TEST_PG_PORT");
        let settings = format!(
            "host=127.0.0.1 port={port} user=tester password={PASSWORD} dbname={name} \
             application_name=bystander options='-c TimeZone=UTC -c \
             standard_conforming_strings=on'"
        );
        Self::at(&format!("{settings} sslmode=disable"))
    }

    /// Where TLS is asked for, the system's roots have to vouch for the server.
    pub fn at(address: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        if !address.contains("sslmode=disable") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let builder = rustls::ClientConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let tls = MakeRustlsConnect::new(
            builder
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_no_client_auth(),
        );
        let (client, connection) = RUNTIME
            .block_on(tokio_postgres::connect(address, tls))
            .unwrap();
        RUNTIME.spawn(connection);
        Self(client)
    }

    /// The message and the detail of the error that the statement has to end in.
    #[track_caller]
    pub fn error(&self, sql: &str) -> String {
        let failure = RUNTIME
            .block_on(self.0.simple_query(sql))
            .err()
            .unwrap_or_else(|| panic!("{sql} succeeded"));
        failure
            .as_db_error()
            .map(|error| format!("{} {}", error.message(), error.detail().unwrap_or_default()))
            .unwrap()
    }

    pub fn copy_out(&self, statement: &str) -> Vec<u8> {
        let chunks: Vec<bytes::Bytes> = RUNTIME
            .block_on(async { self.0.copy_out(statement).await?.try_collect().await })
            .unwrap();
        chunks.concat()
    }

    /// Each row as `a|b|NULL`.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let messages = RUNTIME
            .block_on(self.0.simple_query(sql))
            .unwrap_or_else(|failure| panic!("{sql}: {failure:?}"));
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len())
                    .map(|index| row.get(index).unwrap_or("NULL"))
                    .collect::<Vec<&str>>()
                    .join("|"),
            ),
            _ => None,
        });
        rows.collect()
    }
}

pub struct World {
    /// Of the database and of the bucket alike.
    pub name: String,
    pub variables: Vec<(String, String)>,
    database: Database,
    folder: TempDir,
}

impl World {
    /// With `tables` created.
    pub fn new(tables: &str) -> Self {
        Self::with_database("", tables)
    }

    pub fn with_database(options: &str, tables: &str) -> Self {
        let name = format!("w{}", &uuid::Uuid::new_v4().simple().to_string()[..9]);
        Database::connect("postgres").sql(&format!(
            "CREATE DATABASE {name} TEMPLATE template0 {options}"
        ));
        // The S3 server listens a moment before it is ready.
        eventually("the bucket is made", || {
            RUNTIME
                .block_on(S3.create_bucket().bucket(&name).send())
                .is_ok()
        });
        let folder = TempDir::with_prefix_in(
            "dunnage-test-",
            PathBuf::from("/tmp").canonicalize().unwrap(),
        )
        .unwrap();
        let variables = [
            ("PATH", "/usr/bin:/bin"),
            ("HOME", folder.path().to_str().unwrap()),
            ("USER", "oncall"),
            ("TERM", "xterm-256color"),
            ("TZ", "Asia/Kathmandu"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            // Otherwise each failure of S3 would be waited on for over a minute.
            ("AWS_MAX_ATTEMPTS", "3"),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
            ("AWS_ENDPOINT_URL", &s3_endpoint()),
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &setting("DUNNAGE_TEST_PG_PORT")),
            ("PGUSER", "tester"),
            ("PGPASSWORD", PASSWORD),
            ("PGDATABASE", &name),
            ("PGSSLMODE", "disable"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let world = Self {
            database: Database::connect(&name),
            variables: variables.into(),
            name,
            folder,
        };
        world.sql(tables);
        world
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.database.sql(sql)
    }

    /// The rows of table `t`, sorted as text.
    pub fn table(&self) -> Vec<String> {
        let mut rows = self.sql("SELECT * FROM t");
        rows.sort();
        rows
    }

    pub fn bystander(&self) -> Database {
        Database::connect(&self.name)
    }

    /// dunnage's sessions in this database of which `condition` holds.
    pub fn sessions(&self, condition: &str) -> usize {
        self.sql(&format!(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND \
             application_name LIKE 'dunnage%' AND {condition}"
        ))
        .len()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.unset(name);
        self.variables.push((name.into(), value.into()));
    }

    pub fn unset(&mut self, prefix: &str) {
        self.variables.retain(|(name, _)| !name.starts_with(prefix));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), contents).unwrap();
    }

    /// A local file that was written this many hours ago.
    pub fn write_aged(&self, relative: &str, contents: impl AsRef<[u8]>, hours: u64) {
        self.write(relative, contents);
        let written = std::time::SystemTime::now() - std::time::Duration::from_hours(hours);
        std::fs::File::open(self.path(relative))
            .unwrap()
            .set_modified(written)
            .unwrap();
    }

    pub fn put(&self, key: &str, contents: impl Into<Vec<u8>>) {
        RUNTIME
            .block_on(
                S3.put_object()
                    .bucket(&self.name)
                    .key(key)
                    .body(contents.into().into())
                    .send(),
            )
            .unwrap();
    }

    pub fn delete(&self, key: &str) {
        RUNTIME
            .block_on(S3.delete_object().bucket(&self.name).key(key).send())
            .unwrap();
    }

    /// `@` at the start of a word stands for this world's bucket.
    pub fn arguments(&self, line: &str) -> Vec<String> {
        let word = |word: &str| {
            word.strip_prefix('@')
                .map_or(word.to_owned(), |key| format!("s3://{}/{key}", self.name))
        };
        line.split_whitespace().map(word).collect()
    }

    pub fn start(&self, line: &str) -> Child {
        self.spawn(&mut Command::new(env!("CARGO_BIN_EXE_dunnage")), line)
    }

    /// With the limits that these shell commands set.
    pub fn start_under(&self, limits: &str, line: &str) -> Child {
        self.spawn(
            Command::new("sh").args([
                "-c",
                &format!("{limits}; exec \"$0\" \"$@\""),
                env!("CARGO_BIN_EXE_dunnage"),
            ]),
            line,
        )
    }

    /// Runs a command as a person would paste it.
    pub fn shell(&self, command: &str) -> Run {
        let script = format!(
            "dunnage() {{ '{}' \"$@\"; }}; {command}",
            env!("CARGO_BIN_EXE_dunnage")
        );
        Run::finish(self.spawn(Command::new("sh").args(["-c", &script]), ""))
    }

    fn spawn(&self, command: &mut Command, line: &str) -> Child {
        command
            .args(self.arguments(line))
            .current_dir(self.folder.path())
            .env_clear()
            .envs(self.variables.iter().cloned());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, line: &str) -> Run {
        Run::finish(self.start(line))
    }

    /// An unattended load of table `t`.
    pub fn load(&self, flags: &str) -> Run {
        self.run(&format!("load t --yes --json {flags}"))
    }
}

#[derive(Debug)]
pub struct Run {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn finish(child: Child) -> Self {
        Self::of(child.wait_with_output().unwrap())
    }

    pub fn of(output: std::process::Output) -> Self {
        let run = Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        let all = format!("{}{}", run.stdout, run.stderr);
        assert!(
            !all.contains("panicked")
                && !all.contains(PASSWORD)
                && !all.contains(SECRET_KEY)
                && !all.contains(super::slack::SECRET_PATH)
                && !all.contains('\x1b'),
            "{all}"
        );
        run
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("stdout is not one JSON value: {self:?}"))
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "`{text}` is not in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn fails(&self, exit: i32, code: &str) -> &Self {
        let error = &self.exits(exit).json()["error"];
        assert_eq!(error["code"], code, "{error}");
        assert!(
            error["hint"].as_str().is_some_and(|hint| !hint.is_empty()),
            "{error}"
        );
        self
    }

    /// Rows loaded, rejected and skipped, which have to add up to the rows read.
    #[track_caller]
    pub fn commits(&self, counts: [u64; 3]) -> &Self {
        let report = self.exits(0).json();
        assert_eq!(report["outcome"], "committed", "{report}");
        assert_eq!(
            ["rows_loaded", "rows_rejected", "rows_skipped"]
                .map(|key| report[key].as_u64().unwrap()),
            counts,
            "{report}"
        );
        assert_eq!(report["rows_read"], counts.iter().sum::<u64>());
        self
    }

    #[track_caller]
    pub fn load_id(&self) -> String {
        self.exits(0).json()["load_id"].as_str().unwrap().to_owned()
    }

    /// A `gaps` report's ranges, each as `[STREAM:]FIRST..LAST STATUS [FILE]…`.
    #[track_caller]
    pub fn ranges(&self) -> Vec<String> {
        let describe = |range: &Value| {
            let stream = range["stream"]
                .as_array()
                .map(|values| format!("{}:", values[0].as_str().unwrap_or("NULL")));
            let files = range["files"].as_array().unwrap().iter();
            let files: String = files
                .map(|file| format!(" {}", file.as_str().unwrap().rsplit('/').next().unwrap()))
                .collect();
            let status = range["status"].as_str().unwrap();
            format!(
                "{}{}..{} {status}{files}",
                stream.unwrap_or_default(),
                range["first"],
                range["last"]
            )
        };
        self.json()["ranges"]
            .as_array()
            .unwrap_or_else(|| panic!("{self:?}"))
            .iter()
            .map(describe)
            .collect()
    }

    /// The status and the message of a `check` report's check of this name.
    #[track_caller]
    pub fn check(&self, name: &str) -> (String, String) {
        let report = self.json();
        let check = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == name)
            .unwrap();
        ["status", "message"]
            .map(|key| check[key].as_str().unwrap().to_owned())
            .into()
    }

    /// The first command with this verb that it printed.
    #[track_caller]
    pub fn printed(&self, verb: &str) -> &str {
        let start = self
            .stdout
            .find(&format!("dunnage {verb} "))
            .unwrap_or_else(|| panic!("no `{verb}` in {self:?}"));
        self.stdout[start..].lines().next().unwrap()
    }

    #[track_caller]
    pub fn does_nothing(&self) -> &Self {
        assert_eq!(
            self.exits(0).json()["outcome"],
            "nothing_to_do",
            "{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn is_refused(&self, code: &str) -> &Self {
        assert_eq!(self.exits(3).json()["outcome"], "refused");
        self.finds(code, "refusal")
    }

    #[track_caller]
    pub fn finds(&self, code: &str, severity: &str) -> &Self {
        let findings = &self.json()["findings"];
        assert!(
            findings
                .as_array()
                .unwrap()
                .iter()
                .any(|found| found["code"] == code && found["severity"] == severity),
            "no {severity} {code} in {findings:#}"
        );
        self
    }
}
