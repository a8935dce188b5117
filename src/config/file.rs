//! The shape of `dunnage.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Login;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::undo::Retention;
use crate::model::schema::spec::FormatVersion;

/// A team's warehouses, and where its schema files are.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(rename = "version")]
    _version: FormatVersion,
    /// The folder of schema files.
    pub schemas: Option<PathBuf>,
    /// The environment to use without --env.
    default: Option<String>,
    environments: BTreeMap<String, Environment>,
}

/// One warehouse, with the settings for loading into it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// postgresql://USER@HOST:PORT/DATABASE, without a password. PG* variables fill in the rest.
    pub warehouse: Option<String>,
    /// A person has to type the table's name to write.
    pub protected: bool,
    pub read_only: bool,
    pub aws: AwsSettings,
    /// A program and its arguments, which prints the password for each connection.
    pub password_command: Vec<String>,
    /// In place of a password: iam, or {secret: NAME}.
    pub login: Option<Login>,
    /// The host that the system's ssh reaches the warehouse through, such as me@bastion.
    pub ssh: Option<String>,
    pub ledger_schema: Option<String>,
    /// The role with which Redshift reads S3: an ARN, or default.
    pub iam_role: Option<String>,
    /// Where manifests and rewritten files for Redshift go: the only place in S3 that is written.
    pub scratch: Option<String>,
    /// Above this, reading rows on this machine is announced or narrowed.
    pub large_scan_mb: Option<u32>,
    /// How long each load can be undone, such as 7d. Without it, a week if a person confirms it.
    pub keep_undo: Option<Retention>,
    /// The name of the variable that holds the URL of Slack's incoming webhook.
    pub slack_webhook_env: Option<String>,
}

/// Whatever is left out falls to the AWS SDK's own chain.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AwsSettings {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// Agree to pay for reading buckets that ask for it.
    pub requester_pays: bool,
    /// For a scratch bucket whose policy demands the header: AES256, aws:kms, or a KMS key's ARN.
    pub scratch_encryption: Option<String>,
}

impl ConfigFile {
    pub fn environment_names(&self) -> Vec<String> {
        self.environments.keys().cloned().collect()
    }

    /// Never guesses among several environments, since one of them is production.
    pub fn take_environment(
        &mut self,
        asked: Option<&str>,
        path: Option<&Path>,
    ) -> Result<(Option<String>, Environment)> {
        let file = path.map_or("dunnage.yaml (which was not found)".into(), |path| {
            path.display().to_string()
        });
        let names = self.environment_names();
        let name = match (asked.or(self.default.as_deref()), names.as_slice()) {
            (Some(name), _) => name.to_owned(),
            (None, []) => return Ok((None, Environment::default())),
            (None, [only]) => only.clone(),
            (None, _) => {
                return Err(Error::new(
                    Code::Config,
                    format!("{file} has several environments and no default"),
                )
                .hint(format!("They are {}.", names.join(", ")))
                .remedy(Setting::Environment));
            }
        };
        match self.environments.remove(&name) {
            Some(environment) => Ok((Some(name), environment)),
            None => {
                let error = Error::new(
                    Code::Config,
                    format!("there is no environment `{name}` in {file}"),
                );
                Err(if names.is_empty() {
                    error
                        .hint("Add it under `environments:`.")
                        .remedy(Setting::ConfigFile(String::new()))
                } else {
                    error.hint(format!("It has {}.", names.join(", ")))
                })
            }
        }
    }
}
