//! Flags, `dunnage.yaml` and the schema files, resolved into one value before any work begins.

pub mod console;
mod file;
mod schemas;
pub mod starter;
pub mod yaml;

use std::path::{Path, PathBuf};

use directories::ProjectDirs;

use self::file::{ConfigFile, Environment};
use crate::model::error::{Error, Result};
use crate::model::source::location::Location;

pub use self::file::AwsSettings;
pub use self::schemas::Schemas;

pub const FILE_NAME: &str = "dunnage.yaml";

/// What the command line says, which outranks the files.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    pub env: Option<String>,
    pub warehouse: Option<String>,
    pub read_only: bool,
    pub aws_profile: Option<String>,
    pub region: Option<String>,
    pub iam_role: Option<String>,
    pub scratch: Option<String>,
    pub ledger_schema: Option<String>,
    pub rejects_dir: Option<PathBuf>,
    pub slack_webhook_env: Option<String>,
    pub no_cache: bool,
    /// In place of the user's data folder.
    pub data_dir: Option<PathBuf>,
}

/// Deliberately not `Debug`: the warehouse URL may hold a password.
#[derive(Clone)]
pub struct Settings {
    pub env: Option<String>,
    pub environments: Vec<String>,
    /// Those flags that hold for any environment.
    shared: Overrides,
    pub warehouse: Option<String>,
    /// Whether `warehouse` came from the command line, and so has to be given again next time.
    pub warehouse_is_flag: bool,
    pub password_command: Vec<String>,
    /// The folder that the configuration's relative paths start from.
    pub root: PathBuf,
    pub protected: bool,
    pub read_only: bool,
    pub aws: AwsSettings,
    /// The role with which the warehouse reads S3: one or more ARNs, or `default`.
    pub iam_role: String,
    /// The only folder of S3 that is written to.
    pub scratch: Option<Location>,
    /// Above this, reading the rows here is announced, if the warehouse could do it instead.
    pub large_scan_bytes: u64,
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
        Error::usage("config", "scratch is not an s3:// URI")
            .hint("Write s3://BUCKET/PREFIX/, since the cluster has to read it.")
    })
}

impl Settings {
    /// Flags such as --warehouse were meant for the environment that they were given with.
    pub fn switched_to(&self, env: String) -> Result<Self> {
        Self::resolve(Overrides {
            env: Some(env),
            ..self.shared.clone()
        })
    }

    pub fn resolve(overrides: Overrides) -> Result<Self> {
        let here = std::env::current_dir().map_err(|cause| {
            Error::usage("config", format!("cannot read the working folder: {cause}"))
        })?;
        let folders = ProjectDirs::from("", "", "dunnage");
        let own = folders
            .as_ref()
            .map(|folders| folders.config_dir().join(FILE_NAME));
        let named = overrides.config.as_ref().map(|path| here.join(path));
        let found = || {
            here.ancestors()
                .map(|folder| folder.join(FILE_NAME))
                .chain(own.clone())
                .find(|path| path.is_file())
        };
        let path = named.clone().or_else(found);
        let mut config: ConfigFile = path
            .as_deref()
            .map(yaml::read)
            .transpose()?
            .unwrap_or_default();
        let environments = config.environment_names();
        let Overrides {
            config: named_file,
            read_only,
            rejects_dir,
            no_cache,
            data_dir,
            ..
        } = overrides.clone();
        let shared = Overrides {
            config: named_file,
            read_only,
            rejects_dir,
            no_cache,
            data_dir,
            ..Overrides::default()
        };
        let (env, environment) =
            config.take_environment(overrides.env.as_deref(), path.as_deref())?;
        let root = path
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(&here)
            .to_owned();

        let Environment {
            warehouse,
            protected,
            read_only,
            mut aws,
            mut password_command,
            ledger_schema,
            iam_role,
            scratch,
            large_scan_mb,
            slack_webhook_env,
        } = environment;
        if overrides.warehouse.is_some() {
            // The environment's password belongs to the environment's server.
            password_command.clear();
        }
        if let Some(path) = path
            .as_ref()
            .filter(|_| !password_command.is_empty() && named.is_none() && path != own)
        {
            return Err(Error::usage(
                "config",
                format!(
                    "{} has a password_command, and was only found here, not chosen",
                    path.display()
                ),
            )
            .hint(format!(
                "If you trust the command, say so with --config {}.",
                path.display()
            )));
        }
        let flags = [
            ("--config", named.map(|path| path.display().to_string())),
            ("--env", overrides.env),
            ("--aws-profile", overrides.aws_profile.clone()),
            ("--region", overrides.region.clone()),
            ("--iam-role", overrides.iam_role.clone()),
            ("--scratch", overrides.scratch.clone()),
            ("--ledger-schema", overrides.ledger_schema.clone()),
            ("--slack-webhook-env", overrides.slack_webhook_env.clone()),
        ];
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
            shared,
            warehouse_is_flag: overrides.warehouse.is_some(),
            warehouse: overrides.warehouse.or(warehouse),
            password_command,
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
            large_scan_bytes: u64::from(large_scan_mb.unwrap_or(1_000)) * 1_000_000,
            ledger_schema: overrides
                .ledger_schema
                .or(ledger_schema)
                .unwrap_or_else(|| "dunnage".into()),
            schemas: Schemas::new(&root, config.schemas)?,
            rejects_dir: overrides
                .rejects_dir
                .map_or_else(|| data.join("rejects"), |folder| here.join(folder)),
            slack_webhook_env: overrides.slack_webhook_env.or(slack_webhook_env),
            cache_dir,
            data_dir: data,
            flags: flags
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
                .flatten()
                .collect(),
            root,
        })
    }
}
