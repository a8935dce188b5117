//! The `login` of an environment.

use schemars::JsonSchema;
use serde::Deserialize;

/// Where AWS keeps or issues the warehouse's password.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "login is iam, {secret: NAME}, {cluster: NAME}, {workgroup: NAME} or \
                 {rds: HOST:PORT}"
)]
pub enum Login {
    /// Temporary credentials for the cluster, workgroup or RDS instance that the host's name
    /// spells.
    Iam(IamWord),
    /// A secret of Secrets Manager, by its name or ARN.
    Secret { secret: String },
    /// Temporary credentials for this provisioned cluster.
    Cluster { cluster: String },
    /// Temporary credentials for this Serverless workgroup.
    Workgroup { workgroup: String },
    /// A token for the RDS instance with this endpoint.
    Rds { rds: String },
}

/// The word `iam`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IamWord {
    Iam,
}
