//! The files that a team starts with, and the JSON Schemas by which editors complete them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::Overrides;
use super::file::ConfigFile;
use super::yaml::scalar;
use crate::formats::detect;
use crate::model::schema::spec::TableSpec;

pub const TABLE_SCHEMA: &str = "table.schema.json";
const CONFIG_SCHEMA: &str = "dunnage.schema.json";

/// Draft 7, which is the one that every editor knows.
fn json_schema<T: JsonSchema>() -> String {
    let mut schema: Schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<T>();

    // A schema file knows a format only as a word, so editors are told the words here.
    if let Some(name) = schema.pointer_mut("/definitions/FormatName") {
        let words: Vec<&str> = detect::FORMATS.iter().map(|format| format.word).collect();
        *name = serde_json::json!({ "enum": words });
    }
    format!("{:#}\n", schema.as_value())
}

/// Names, within the folder of schema files, and contents.
pub fn editor_schemas() -> [(&'static str, String); 2] {
    [
        (CONFIG_SCHEMA, json_schema::<ConfigFile>()),
        (TABLE_SCHEMA, json_schema::<TableSpec>()),
    ]
}

/// What the flags say is filled in, and the rest is there as comments. `warehouse` holds no
/// password.
pub fn configuration(flags: &Overrides, warehouse: Option<String>) -> String {
    let line = |indent: &str, key: &str, value: &Option<String>, example: &str| match value {
        Some(value) => format!("{indent}{key}: {}\n", scalar(value)),
        None => format!("{indent}# {key}: {example}\n"),
    };
    let name = scalar(flags.env.as_deref().unwrap_or("prod"));
    let aws = [("profile", &flags.aws_profile), ("region", &flags.region)].into_iter();
    let aws: Vec<String> = aws
        .filter_map(|(key, value)| Some(format!("{key}: {}", scalar(value.as_ref()?))))
        .collect();
    [
        format!(
            "# yaml-language-server: $schema=schemas/{CONFIG_SCHEMA}\nversion: 1\nschemas: \
             schemas\ndefault: {name}\n"
        ),
        format!(
            "environments:\n  {name}:\n    # The password comes from PGPASSWORD, ~/.pgpass or \
             password_command.\n"
        ),
        line(
            "    ",
            "warehouse",
            &warehouse,
            "postgresql://loader@warehouse.example:5439/analytics?sslmode=verify-full",
        ),
        "    protected: true # a person has to type the table's name to write\n".into(),
        if aws.is_empty() {
            "    # aws: {profile: prod, region: eu-west-1}\n".into()
        } else {
            format!("    aws: {{{}}}\n", aws.join(", "))
        },
        line(
            "    ",
            "slack_webhook_env",
            &flags.slack_webhook_env,
            "SLACK_WEBHOOK_URL",
        ),
        line("    ", "ledger_schema", &flags.ledger_schema, "dunnage"),
        "    # For Redshift:\n".into(),
        line(
            "    ",
            "iam_role",
            &flags.iam_role,
            "arn:aws:iam::123456789012:role/redshift-copy",
        ),
        line("    ", "scratch", &flags.scratch, "s3://my-bucket/dunnage/"),
    ]
    .concat()
}
