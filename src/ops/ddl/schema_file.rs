//! Writing a table's schema file, and saving one that a person has edited.

use std::path::{Path, PathBuf};

use super::design;
use crate::config::starter::TABLE_SCHEMA;
use crate::config::yaml::scalar;
use crate::context::Context;
use crate::model::error::{Code, Error, Result};
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::schema::assignment::Suggestion;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::{TableName, TableRef};
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::table::Table;
use crate::model::text::visible;
use crate::ops::new_file::write_new;

/// What goes into a generated schema file.
pub struct SchemaFile<'a> {
    pub table: &'a Table,
    pub source: String,
    pub dated: Option<String>,
    pub partitions: Vec<String>,
    /// Keys such as `mode`, with their values as YAML.
    pub choices: Vec<(&'static str, String)>,
    pub key: Vec<String>,
    pub settings: FormatSettings,
}

impl SchemaFile<'_> {
    pub fn text(&self) -> String {
        let list = |names: Vec<&str>| {
            (!names.is_empty()).then(|| {
                format!(
                    "[{}]",
                    names
                        .into_iter()
                        .map(scalar)
                        .collect::<Vec<String>>()
                        .join(", ")
                )
            })
        };
        let stated = self.settings.stated();
        let settings = stated.iter().map(|(key, value)| {
            (
                key.as_str(),
                Some(value.as_str().map_or(value.to_string(), scalar)),
            )
        });
        let heading = [
            ("table", Some(scalar(&self.table.name().to_string()))),
            ("source", Some(scalar(&self.source))),
            ("dated", self.dated.as_deref().map(scalar)),
            (
                "partitions",
                list(self.partitions.iter().map(String::as_str).collect()),
            ),
        ];
        let choices = self
            .choices
            .iter()
            .map(|(key, value)| (*key, Some(value.clone())));
        let key = ("key", list(self.key.iter().map(String::as_str).collect()));
        let mut text = format!("# yaml-language-server: $schema={TABLE_SCHEMA}\nversion: 1\n");
        text.extend(
            heading
                .into_iter()
                .chain(choices)
                .chain([key])
                .chain(settings)
                .filter_map(|(key, value)| Some(format!("{key}: {}\n", value?))),
        );
        text += "columns:\n";
        for column in &self.table.columns {
            let mut entry = format!(
                "name: {}, type: {}",
                scalar(&column.name),
                scalar(&column.ty.to_string())
            );
            if let Some(reading) = self.settings.reading(&column.name) {
                entry.extend(
                    list(reading.from.iter().map(String::as_str).collect())
                        .map(|from| format!(", from: {from}")),
                );
                entry.extend(
                    reading
                        .parse
                        .clone()
                        .map(|parse| format!(", parse: {}", scalar(&String::from(parse)))),
                );
                entry.extend(reading.round.then_some(", round: true"));
            }
            text += &format!("  - {{{entry}}}\n");
        }
        text
    }
}

/// As many of the leading folders as spell a time, in the order year, month, day and hour. Each is
/// given by its key, or nothing, and a value where one is known.
pub fn dated_pattern(folders: &[(&str, Option<&str>)]) -> Option<String> {
    const PARTS: [(&str, char, usize); 4] = [
        ("year", 'Y', 4),
        ("month", 'm', 2),
        ("day", 'd', 2),
        ("hour", 'H', 2),
    ];
    let mut pattern = String::new();
    let mut next = 0;
    for &(key, value) in folders {
        let is_date = value.map_or(["dt", "date", "ds", "day"].contains(&key), |value| {
            value.len() == 10 && value.parse::<jiff::civil::Date>().is_ok()
        });
        let is_number = value.is_none_or(|value| value.bytes().all(|byte| byte.is_ascii_digit()));
        let (field, spent) = match PARTS.get(next) {
            _ if next == 0 && is_date => ("%Y-%m-%d".to_owned(), 3),
            Some(&(name, letter, digits))
                if is_number && (key.eq_ignore_ascii_case(name) || key.is_empty()) =>
            {
                match value.map_or(digits, str::len) {
                    length if length == digits => (format!("%{letter}"), 1),
                    1 if digits == 2 && letter != 'H' => (format!("%-{letter}"), 1),
                    _ => break,
                }
            }
            _ => break,
        };
        pattern += &format!(
            "{}{}{field}/",
            key.replace('%', "%%"),
            if key.is_empty() { "" } else { "=" }
        );
        next += spent;
    }
    (next > 0).then_some(pattern)
}

pub fn comments(suggestions: &[Suggestion]) -> String {
    let line = |suggestion: &Suggestion| {
        let doubt = if suggestion.one_of.is_some() {
            "Perhaps "
        } else {
            ""
        };
        format!("# {doubt}{}.\n", visible(&suggestion.message))
    };
    suggestions.iter().map(line).collect()
}

/// Whatever a table is called, its file stays in `folder`.
pub fn path_of(folder: &Path, table: &str) -> PathBuf {
    folder.join(format!(
        "{}.yaml",
        table.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
    ))
}

pub async fn write(path: &Path, text: &str) -> Result<()> {
    // If the folder cannot be made, writing the file says so.
    _ = tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await;
    write_new(path, text.as_bytes()).await
}

/// Saves `text` among the schema files, if a table could be created and loaded by it.
pub async fn save(context: &Context, text: &str) -> Result<(TableRef, PathBuf)> {
    let schemas = &context.settings.schemas;
    let spec = schemas.parse(text)?;
    if spec.lists_columns() {
        let name = TableName {
            schema: spec.table.schema.clone().unwrap_or("public".into()),
            name: spec.table.name.clone(),
        };
        // Where the warehouse's own limits differ, Inspect checks those.
        Rules::resolve(
            design::stated(&spec, name, Engine::Postgres)?,
            Some(&spec),
            &LoadOptions::default(),
        )?;
    }
    store(context, text).await
}

/// Saves `text` among the schema files, unless its table has one.
pub async fn store(context: &Context, text: &str) -> Result<(TableRef, PathBuf)> {
    let schemas = &context.settings.schemas;
    let spec = schemas.parse(text)?;
    if let Some(other) = schemas
        .of(&spec.table)?
        .filter(|other| other.file != "--set")
    {
        return Err(Error::new(
            Code::Exists,
            format!("{} describes {} already", other.file, spec.table),
        )
        .hint("Give this table another name, or change that file in an editor."));
    }
    let names = [spec.table.name.clone(), spec.table.to_string()]
        .map(|name| path_of(schemas.folder(), &name));
    let path = names
        .iter()
        .find(|path| !path.exists())
        .unwrap_or(&names[1]);
    write(path, text).await.map(|()| (spec.table, path.clone()))
}
