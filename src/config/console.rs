//! One person's preferences: `console.yaml` and `themes/` in their own configuration folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use directories::ProjectDirs;
use serde::Deserialize;

use super::yaml;
use crate::model::error::Result;
use crate::model::schema::spec::FormatVersion;

/// One person's `console.yaml`, with the theme files beside it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleFile {
    /// Where it was read from, for messages.
    #[serde(skip)]
    pub file: String,
    #[serde(rename = "version")]
    _version: FormatVersion,
    pub theme: Option<String>,
    pub mouse: Option<bool>,
    /// For an action's name, its keys.
    pub keys: BTreeMap<String, Keys>,
    /// The user's own, by name.
    #[serde(skip)]
    pub themes: BTreeMap<String, PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "write a key, or a list of keys, with quotes around digits and signs"
)]
/// The key or keys that `console.yaml` gives one action.
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

impl ConsoleFile {
    pub fn find() -> Result<Self> {
        let Some(folders) = ProjectDirs::from("", "", "dunnage") else {
            return Ok(Self::default());
        };
        let path = folders.config_dir().join("console.yaml");
        let stated: Self = if path.is_file() {
            yaml::read(&path)?
        } else {
            Self::default()
        };
        let files = folders
            .config_dir()
            .join("themes")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        let files = files.filter(|path| {
            path.extension()
                .is_some_and(|ending| ending == "yaml" || ending == "yml")
        });
        let themes = files.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)));
        Ok(Self {
            file: path.display().to_string(),
            themes: themes.filter(|(name, _)| !name.starts_with('.')).collect(),
            ..stated
        })
    }
}
