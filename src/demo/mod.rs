//! The demo's sandbox: a private server and a lake, in the state that a failed morning leaves them
//! in.

mod feeds;
mod lake;
mod server;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use self::server::Server;
use crate::config::{Overrides, Settings};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::Overflow;
use crate::model::source::snapshot::{FileSelection, Source};
use crate::ops::alter_script::{self, Alterations};
use crate::ops::load::{Load, LoadOperation, LoadRequest, Operation, batch};
use crate::warehouse::sql_log::SqlLog;
use crate::warehouse::{Purpose, Session};

/// Marks a server as the demo's own.
const OWN_SETTING: &str = "dunnage.sandbox";
const TABLES: &str = include_str!("tables.sql");
const SCHEMA_FILES: [(&str, &str); 2] = [
    (
        "customer_feedback.yaml",
        include_str!("../../schemas/customer_feedback.yaml"),
    ),
    ("events.yaml", include_str!("../../schemas/events.yaml")),
];
/// Marks a folder as the demo's own, and is locked while a demo runs in it.
const MARKER: &str = ".dunnage-demo";

/// Dropping it stops the server and removes whatever was temporary.
pub struct Sandbox {
    pub config: PathBuf,
    pub lake: PathBuf,
    server: Server,
    _claim: File,
    _temporary: Option<TempDir>,
}

fn unwritable(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Demo,
        format!("cannot write the demo into {}: {cause}", folder.display()),
    )
    .hint("Choose another folder.")
}

/// Takes an empty folder, or an earlier demo's. Anyone else's files are never written over.
fn claim(folder: &Path) -> Result<File> {
    let failure = |cause: io::Error| unwritable(folder, cause);
    fs::create_dir_all(folder).map_err(failure)?;
    if !folder.join(MARKER).exists() && folder.read_dir().map_err(failure)?.next().is_some() {
        return Err(Error::new(
            Code::DemoUsage,
            format!("{} is not empty", folder.display()),
        )
        .hint("Choose a new or empty folder."));
    }
    let marker = File::create(folder.join(MARKER)).map_err(failure)?;
    marker.try_lock().map_err(|_| {
        Error::new(
            Code::DemoUsage,
            format!("a demo is running in {}", folder.display()),
        )
        .hint("Stop it, or choose another folder.")
    })?;
    Ok(marker)
}

fn write_configuration(folder: &Path, url: &str) -> io::Result<()> {
    fs::create_dir_all(folder.join("schemas"))?;
    for (name, text) in SCHEMA_FILES {
        fs::write(folder.join("schemas").join(name), text)?;
    }
    // The URL holds the sandbox's password, which is good for this one run.
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(folder.join("dunnage.yaml"))?;
    write!(
        file,
        "version: 1
default: demo
environments:
  demo:
    warehouse: &sandbox {url}
  protected:
    warehouse: *sandbox
    protected: true
"
    )
}

/// Runs the `ALTER`s that dunnage only prints anywhere else.
pub async fn play_administrator(
    context: &Context,
    wanted: &[Alterations],
    job: &Job,
) -> Result<()> {
    let settings = &context.settings;
    // Its dunnage.yaml can be edited while it runs, so the server has to show that it is the
    // demo's.
    let session = context.connect(Purpose::Experiment, job).await?;
    let is_own = session
        .execute(&format!(
            "SELECT WHERE current_setting('{OWN_SETTING}', true) = 'on'"
        ))
        .await?
        == 1;
    if !settings.is_sandbox || !is_own || settings.read_only {
        return Err(crate::context::read_only());
    }
    session
        .execute(&alter_script::write(context, wanted, job).await?)
        .await
        .map(drop)
}

impl Sandbox {
    pub async fn create(
        dir: Option<PathBuf>,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (folder, temporary) = match dir {
            Some(dir) => (
                std::path::absolute(&dir).map_err(|cause| unwritable(&dir, cause))?,
                None,
            ),
            None => {
                let temporary = TempDir::with_prefix("dunnage-demo-")
                    .map_err(|cause| unwritable(&std::env::temp_dir(), cause))?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        let claim = claim(&folder)?;
        let server = Server::start()?;
        write_configuration(&folder, &server.url).map_err(|cause| unwritable(&folder, cause))?;
        lake::write(&folder.join("lake")).map_err(|cause| unwritable(&folder, cause))?;
        let now = Timestamp::now();
        feeds::write(&folder, now).map_err(|cause| unwritable(&folder, cause))?;
        let mut sandbox = Self {
            config: folder.join("dunnage.yaml"),
            lake: folder.join("lake"),
            server,
            _claim: claim,
            _temporary: temporary,
        };
        sandbox.load_earlier_days(now, job, cancel).await?;
        Ok(sandbox)
    }

    pub fn context(&self, overrides: Overrides) -> Result<Context> {
        let data_dir = Some(self.config.with_file_name("data"));
        Ok(Context::new(Settings::resolve(Overrides {
            config: Some(self.config.clone()),
            data_dir,
            no_cache: true,
            is_sandbox: true,
            ..overrides
        })?))
    }

    /// Brings the warehouse to this morning. Last night's loads really run, and three of them fail.
    async fn load_earlier_days(
        &mut self,
        now: Timestamp,
        job: &Job,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let rejects_dir = Some(self.config.with_file_name("rejects"));
        let context = self.context(Overrides {
            rejects_dir,
            ..Overrides::default()
        })?;
        let mut attempts = 0;
        let session = loop {
            match Session::open(
                &context.settings,
                Purpose::Experiment,
                cancel,
                &SqlLog::default(),
                &|_| {},
            )
            .await
            {
                Err(failure) if failure.code == Code::Connect && attempts < 600 => {
                    self.server.check_alive()?
                }
                opened => break opened?,
            }
            attempts += 1;
            tokio::time::sleep(Duration::from_millis(50)).await;
        };
        session.execute(TABLES).await?;
        session
            .execute(&format!("ALTER DATABASE postgres SET {OWN_SETTING} = 'on'"))
            .await?;
        let quiet = job.silenced();
        for (table, left_out) in [
            ("customer_feedback", lake::WAITING_FEEDBACK),
            ("events", lake::MISSED_EVENTS),
        ] {
            let files = FileSelection {
                exclusions: vec![left_out.parse()?],
                ..FileSelection::default()
            };
            let request =
                LoadRequest::new(table.parse()?, Operation::Load(LoadOperation::of(files)));
            let mut load = Load::new(context.clone(), request);
            while load.advance(&quiet).await.is_some() {
                load.report().error.clone().map_or(Ok(()), Err)?;
            }
        }
        feeds::fill_week(&context, &session, &self.lake, now, &quiet).await?;

        // The nightly job trims nothing by itself.
        let mut nightly = LoadOperation::of(FileSelection::default());
        nightly.options.policies.overflow = Some(Overflow::Fail);
        let mut february = nightly.clone();
        february.source = Source::Files(FileSelection {
            partitions: vec!["month=02".parse()?],
            ..FileSelection::default()
        });
        let loads = feeds::FEEDS
            .map(|feed| (feed, nightly.clone()))
            .into_iter()
            .chain([("customer_feedback", february)]);
        let night = loads
            .map(|(table, load)| Ok(Ok(LoadRequest::new(table.parse()?, Operation::Load(load)))));
        let at_once =
            std::thread::available_parallelism().unwrap_or(std::num::NonZero::<usize>::MIN);
        batch::run(
            &[context],
            vec![night.collect::<Result<_>>()?],
            at_once,
            false,
            &quiet,
            |_| {},
        )
        .await?;
        session.execute("ANALYZE").await.map(drop)
    }
}
