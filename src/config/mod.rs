//! Flags, `dunnage.yaml` and the schema files, resolved into one value before any work begins.

pub mod assigning;
pub mod console;
mod file;
mod login;
mod schemas;
pub mod starter;
pub mod yaml;

use std::path::{Path, PathBuf};

use directories::ProjectDirs;

use self::file::{ConfigFile, Environment};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::undo::Retention;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::engine::Engine;
use crate::model::source::location::Location;
use crate::model::text::Arguments;

pub use self::file::AwsSettings;
pub use self::login::Login;
pub use self::schemas::Schemas;

pub const FILE_NAME: &str = "dunnage.yaml";

/// What the command line says, which outranks the files. Its fields are the flags that every
/// command takes.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Overrides {
    /// The configuration, in place of the nearest dunnage.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// One of the environments that the command line names.
    #[arg(skip)]
    pub env: Option<String>,
    /// postgresql://USER@HOST:PORT/DATABASE, in place of the environment's or PG*
    #[arg(long, global = true, value_name = "URL")]
    pub warehouse: Option<String>,
    /// A key of the schema file for this run, such as delimiter=';' or columns.born.parse=%d.%m.%Y
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<Assignment>,
    /// The element of a row in XML, or the path to the rows in JSON
    #[arg(long, global = true, value_name = "ELEMENT")]
    pub records: Option<String>,
    /// The sheet to read of an Excel workbook
    #[arg(long, global = true, value_name = "NAME")]
    pub sheet: Option<String>,
    /// Refuse every write
    #[arg(long, global = true)]
    pub read_only: bool,
    /// The AWS profile to take credentials from
    #[arg(long, global = true, value_name = "NAME")]
    pub aws_profile: Option<String>,
    /// The AWS region to try first
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The role with which Redshift reads S3 [default: the cluster's default role]
    #[arg(long, global = true, value_name = "ARN")]
    pub iam_role: Option<String>,
    /// Where manifests and rewritten files for Redshift go; the only place in S3 that is written
    #[arg(long, global = true, value_name = "S3_URI")]
    pub scratch: Option<String>,
    /// The schema that holds the ledger [default: dunnage]
    #[arg(long, global = true, value_name = "SCHEMA")]
    pub ledger_schema: Option<String>,
    /// Where rejects files go [default: the user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub rejects_dir: Option<PathBuf>,
    /// The variable that holds the URL of Slack's incoming webhook
    #[arg(long, global = true, value_name = "VARIABLE")]
    pub slack_webhook_env: Option<String>,
    /// Neither read nor write what is remembered of objects between runs
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// In place of the user's data folder.
    #[arg(skip)]
    pub data_dir: Option<PathBuf>,
    /// The warehouse is the demo's own server.
    #[arg(skip)]
    pub is_sandbox: bool,
}

fn assignment(text: &str) -> std::result::Result<Assignment, String> {
    text.parse().map_err(|failure: Error| failure.message)
}

impl Overrides {
    /// Those that hold for any environment.
    fn shared(&self) -> Self {
        let Self {
            config,
            set,
            read_only,
            rejects_dir,
            no_cache,
            data_dir,
            is_sandbox,
            ..
        } = self.clone();
        Self {
            config,
            set,
            read_only,
            rejects_dir,
            no_cache,
            data_dir,
            is_sandbox,
            ..Self::default()
        }
    }

    /// The flags that select the same settings again, less any that could hold a secret.
    fn flags(&self, working_folder: &Path) -> Vec<String> {
        let mut arguments = Arguments::default();
        arguments.repeat(
            "--config",
            self.config
                .as_ref()
                .map(|path| working_folder.join(path).display().to_string()),
        );
        arguments.repeat("--env", &self.env);
        arguments.repeat("--aws-profile", &self.aws_profile);
        arguments.repeat("--region", &self.region);
        arguments.repeat("--iam-role", &self.iam_role);
        arguments.repeat("--scratch", &self.scratch);
        arguments.repeat("--ledger-schema", &self.ledger_schema);
        arguments.repeat("--slack-webhook-env", &self.slack_webhook_env);
        arguments.0
    }
}

/// Where `dunnage.yaml` is.
struct ConfigPath {
    path: PathBuf,
    /// Whether the user named it or keeps it in their own folder. Any other may be a stranger's.
    is_chosen: bool,
}

impl ConfigPath {
    /// The named one, or the nearest above the working folder, or else the user's own.
    fn find(
        named: Option<&Path>,
        working_folder: &Path,
        folders: Option<&ProjectDirs>,
    ) -> Option<Self> {
        if let Some(named) = named {
            return Some(Self {
                path: working_folder.join(named),
                is_chosen: true,
            });
        }
        let own = folders.map(|folders| folders.config_dir().join(FILE_NAME));
        let above = working_folder
            .ancestors()
            .map(|folder| folder.join(FILE_NAME));
        let path = above.chain(own.clone()).find(|path| path.is_file())?;
        Some(Self {
            is_chosen: Some(&path) == own.as_ref(),
            path,
        })
    }

    /// `setting` is the one that would run a program.
    fn may_run_commands(&self, setting: &str) -> Result<()> {
        if self.is_chosen {
            return Ok(());
        }
        let path = self.path.display();
        Err(Error::new(
            Code::Config,
            format!("{path} has {setting}, and was only found here, not chosen"),
        )
        .hint("The command is run only from a file that you name, so read it first.")
        .remedy(Setting::ConfigFile(path.to_string())))
    }
}

/// One environment's settings, with every flag and default applied. It is deliberately not `Debug`,
/// since the warehouse's URL may hold a password.
#[derive(Clone)]
pub struct Settings {
    pub env: Option<String>,
    pub environments: Vec<String>,
    /// As the command line gave them.
    pub overrides: Overrides,
    pub warehouse: Option<String>,
    /// Whether `warehouse` came from the command line, and so has to be given again next time.
    pub warehouse_is_flag: bool,
    pub password_command: Vec<String>,
    pub login: Option<Login>,
    /// The destination that `ssh` is given.
    pub ssh: Option<String>,
    /// The folder that the configuration's relative paths start from.
    pub root: PathBuf,
    /// Whether there is a dunnage.yaml.
    pub has_config: bool,
    /// Only in the demo's own server may a table be altered.
    pub is_sandbox: bool,
    pub protected: bool,
    pub read_only: bool,
    pub aws: AwsSettings,
    /// The role with which the warehouse reads S3: one or more ARNs, or `default`.
    pub iam_role: String,
    /// The only folder of S3 that is written to.
    pub scratch: Option<Location>,
    /// Above this, reading the rows here is announced, if the warehouse could do it instead.
    pub large_scan_bytes: u64,
    pub keep_undo: Option<Retention>,
    pub ledger_schema: String,
    pub schemas: Schemas,
    pub rejects_dir: PathBuf,
    /// For what is this user's own, such as earlier queries.
    pub data_dir: PathBuf,
    /// The variable that holds the URL of Slack's incoming webhook.
    pub slack_webhook_env: Option<String>,
    /// `None` if nothing is to be remembered between runs.
    pub cache_dir: Option<PathBuf>,
    /// The flags that select these same settings again, less any that could hold a secret.
    pub flags: Vec<String>,
}

fn scratch_folder(uri: &str) -> Result<Location> {
    let folder = Location::from_s3_uri(uri).map(|location| location.as_folder());
    folder.ok_or_else(|| {
        Error::new(Code::Config, "scratch is not an s3:// URI")
            .hint("Write s3://BUCKET/PREFIX/, since the cluster has to read it.")
    })
}

impl Settings {
    /// Flags such as --warehouse were meant for the environment that they were given with.
    pub fn switched_to(&self, env: String) -> Result<Self> {
        Self::resolve(Overrides {
            env: Some(env),
            ..self.overrides.shared()
        })
    }

    /// For reading another database, to which nothing of this environment's login applies.
    pub fn pointed_at(&self, url: String) -> Self {
        Self {
            warehouse: Some(url),
            password_command: Vec::new(),
            login: None,
            ssh: None,
            ..self.clone()
        }
    }

    /// The kind of warehouse that the settings suggest, for work without a connection. Only
    /// Redshift has a use for a role or for scratch.
    pub fn likely_engine(&self) -> Engine {
        if self.scratch.is_some() || self.iam_role != "default" {
            Engine::Redshift
        } else {
            Engine::Postgres
        }
    }

    pub fn resolve(mut overrides: Overrides) -> Result<Self> {
        for (key, value) in [
            ("records", overrides.records.take()),
            ("sheet", overrides.sheet.take()),
        ] {
            overrides
                .set
                .extend(value.map(|value| Assignment::of_feed(key, value)));
        }
        let here = std::env::current_dir().map_err(|cause| {
            Error::new(
                Code::Config,
                format!("cannot read the working folder: {cause}"),
            )
        })?;
        let folders = ProjectDirs::from("", "", "dunnage");
        let found = ConfigPath::find(overrides.config.as_deref(), &here, folders.as_ref());
        let path = found.as_ref().map(|found| found.path.as_path());
        let mut config: ConfigFile = path.map(yaml::read).transpose()?.unwrap_or_default();
        let environments = config.environment_names();
        let (env, environment) = config.take_environment(overrides.env.as_deref(), path)?;
        let root = path.and_then(Path::parent).unwrap_or(&here).to_owned();

        let Environment {
            warehouse,
            protected,
            read_only,
            mut aws,
            mut password_command,
            mut login,
            mut ssh,
            ledger_schema,
            iam_role,
            scratch,
            large_scan_mb,
            keep_undo,
            slack_webhook_env,
        } = environment;
        if overrides.warehouse.is_some() {
            // The environment's password belongs to the environment's server.
            password_command.clear();
            login = None;
            ssh = None;
        }
        if login.is_some() && !password_command.is_empty() {
            return Err(Error::new(
                Code::Config,
                "the environment has both a login and a password_command",
            )
            .hint("Keep one of them."));
        }
        let runs_program = (!password_command.is_empty())
            .then_some("a password_command")
            .or(ssh.as_ref().map(|_| "an ssh host"));
        if let Some((found, setting)) = found.as_ref().zip(runs_program) {
            found.may_run_commands(setting)?;
        }

        tracing::debug!(config = ?path, env, "read the configuration");
        let given = overrides.clone();
        let flags = overrides.flags(&here);
        aws.profile = overrides.aws_profile.or(aws.profile);
        aws.region = overrides.region.or(aws.region);
        let cache_dir = folders
            .as_ref()
            .filter(|_| !overrides.no_cache)
            .map(|folders| folders.cache_dir().to_owned());
        let data = overrides
            .data_dir
            .or(folders.map(|folders| folders.data_dir().to_owned()))
            .unwrap_or(root.clone());
        Ok(Self {
            env,
            environments,
            overrides: given,
            has_config: found.is_some(),
            is_sandbox: overrides.is_sandbox,
            warehouse_is_flag: overrides.warehouse.is_some(),
            warehouse: overrides.warehouse.or(warehouse),
            password_command,
            login,
            ssh,
            protected,
            read_only: read_only || overrides.read_only,
            aws,
            iam_role: overrides
                .iam_role
                .or(iam_role)
                .unwrap_or_else(|| "default".into())
                .replace(' ', ""),
            scratch: overrides
                .scratch
                .or(scratch)
                .map(|uri| scratch_folder(&uri))
                .transpose()?,
            keep_undo,
            large_scan_bytes: u64::from(large_scan_mb.unwrap_or(1_000)) * 1_000_000,
            ledger_schema: overrides
                .ledger_schema
                .or(ledger_schema)
                .unwrap_or_else(|| "dunnage".into()),
            schemas: Schemas::new(&root, config.schemas)?.with(overrides.set)?,
            rejects_dir: overrides
                .rejects_dir
                .map_or_else(|| data.join("rejects"), |folder| here.join(folder)),
            slack_webhook_env: overrides.slack_webhook_env.or(slack_webhook_env),
            cache_dir,
            data_dir: data,
            flags,
            root,
        })
    }
}
