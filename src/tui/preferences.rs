//! How one person likes the console: theme, mouse and keys.

use std::collections::BTreeMap;

use super::keymap::Keymap;
use super::theme::{FALLBACK_THEME, Theme};
use crate::config::console::ConsoleFile;
use crate::model::error::{Code, Error, Result};

/// The theme, mouse setting and keys in use.
pub struct Preferences {
    pub(super) themes: BTreeMap<String, Theme>,
    pub(super) theme: String,
    pub(super) mouse: bool,
    pub(super) keys: Keymap,
}

impl Preferences {
    /// The flags outrank the file.
    pub fn new(file: ConsoleFile, theme: Option<String>, no_mouse: bool) -> Result<Self> {
        let colours = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let themes = Theme::all(&file.themes, colours)?;
        let keys = Keymap::new(&file)?;
        let theme = theme.or(file.theme).unwrap_or(FALLBACK_THEME.into());
        if !themes.contains_key(&theme) {
            let known: Vec<&str> = themes.keys().map(String::as_str).collect();
            return Err(
                Error::new(Code::Config, format!("there is no theme `{theme}`"))
                    .hint(format!("There are {}.", known.join(", "))),
            );
        }
        Ok(Self {
            themes,
            theme,
            mouse: !no_mouse && file.mouse.unwrap_or(true),
            keys,
        })
    }
}
