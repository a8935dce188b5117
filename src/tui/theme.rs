//! Styles by role, from YAML. Widgets ask for a role and never for a colour, and no meaning rests
//! on colour alone.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ratatui::style::{Color, Modifier, Style};
use ratatui::widgets::BorderType;
use serde::Deserialize;

use crate::config::yaml;
use crate::model::error::{Code, Error, Result, Severity};
use crate::model::schema::spec::FormatVersion;

pub const FALLBACK_THEME: &str = "terminal";
const EMBEDDED: [(&str, &str); 4] = [
    (FALLBACK_THEME, include_str!("../../themes/terminal.yaml")),
    ("dark", include_str!("../../themes/dark.yaml")),
    ("light", include_str!("../../themes/light.yaml")),
    (
        "high-contrast",
        include_str!("../../themes/high-contrast.yaml"),
    ),
];
const MODIFIERS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underlined", Modifier::UNDERLINED),
    ("reversed", Modifier::REVERSED),
];

/// A style for each role that text can have.
#[derive(Debug, Clone, Default)]
pub struct Theme {
    /// Under everything else.
    pub text: Style,
    pub frame: Style,
    pub focused_frame: Style,
    pub border: BorderType,
    pub strong: Style,
    pub faint: Style,
    pub accent: Style,
    pub selected: Style,
    pub good: Style,
    pub warning: Style,
    pub danger: Style,
    /// The part of a value that a trim loses.
    pub lost: Style,
    pub badge: Style,
    protected: Style,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeFile {
    #[serde(rename = "version")]
    _version: FormatVersion,
    /// An embedded theme. Without one, that of the same name, or the plainest.
    inherits: Option<String>,
    palette: BTreeMap<String, String>,
    styles: BTreeMap<String, String>,
}

impl ThemeFile {
    fn embedded(name: &str) -> Option<Result<Self>> {
        let own = yaml::parse::<Self>(EMBEDDED.iter().find(|(known, _)| *known == name)?.1, name);
        Some(if name == FALLBACK_THEME {
            own
        } else {
            Self::embedded(FALLBACK_THEME)?.and_then(|base| Ok(own?.over(base)))
        })
    }

    fn over(self, mut base: Self) -> Self {
        base.palette.extend(self.palette);
        base.styles.extend(self.styles);
        base
    }

    /// Words such as `bold ink on paper`.
    fn style(&self, words: &str, colours: bool) -> std::result::Result<Style, String> {
        let mut style = Style::new();
        let mut is_background = false;
        for word in words.split_whitespace() {
            let colour = self.palette.get(word).map_or(word, String::as_str);
            style = match (
                MODIFIERS.iter().find(|(name, _)| *name == word),
                colour.parse::<Color>(),
            ) {
                _ if word == "on" => style,
                (Some((_, modifier)), _) => style.add_modifier(*modifier),
                (_, Err(_)) => return Err(format!("`{colour}` is neither a colour nor a style")),
                _ if !colours => style,
                (_, Ok(colour)) if is_background => style.bg(colour),
                (_, Ok(colour)) => style.fg(colour),
            };
            is_background = word == "on";
        }
        Ok(style)
    }

    fn theme(&self, colours: bool) -> std::result::Result<Theme, String> {
        let mut theme = Theme {
            border: BorderType::Rounded,
            ..Theme::default()
        };
        for (role, words) in &self.styles {
            *match role.as_str() {
                "text" => &mut theme.text,
                "strong" => &mut theme.strong,
                "faint" => &mut theme.faint,
                "accent" => &mut theme.accent,
                "selected" => &mut theme.selected,
                "good" => &mut theme.good,
                "warning" => &mut theme.warning,
                "danger" => &mut theme.danger,
                "lost" => &mut theme.lost,
                "frame" => &mut theme.frame,
                "focused_frame" => &mut theme.focused_frame,
                "badge" => &mut theme.badge,
                "protected" => &mut theme.protected,
                _ => return Err(format!("there is no style `{role}`")),
            } = self
                .style(words, colours)
                .map_err(|cause| format!("in style {role}, {cause}"))?;
        }
        Ok(theme)
    }
}

impl Theme {
    /// The embedded themes, and the user's own, which outrank them.
    pub fn all(own: &BTreeMap<String, PathBuf>, colours: bool) -> Result<BTreeMap<String, Self>> {
        let load = |name: &str| {
            let wrong = |cause: String| {
                let file = own
                    .get(name)
                    .map_or(name.into(), |path| path.display().to_string());
                Error::new(Code::Config, format!("{file}: {cause}"))
                    .hint("docs/console.md lists the styles, the colours and the embedded themes.")
            };
            let file: ThemeFile = own
                .get(name)
                .map(|path| yaml::read(path))
                .transpose()?
                .unwrap_or_default();
            let base = match &file.inherits {
                Some(base) => ThemeFile::embedded(base),
                None => ThemeFile::embedded(name).or(ThemeFile::embedded(FALLBACK_THEME)),
            };
            let base = base.ok_or_else(|| wrong("`inherits` names no embedded theme".into()))??;
            Ok((
                name.to_owned(),
                file.over(base).theme(colours).map_err(wrong)?,
            ))
        };
        EMBEDDED
            .iter()
            .map(|(name, _)| *name)
            .chain(own.keys().map(String::as_str))
            .map(load)
            .collect()
    }

    /// A protected environment has a double frame, in its own colour, around everything.
    pub fn in_environment(&self, protected: bool) -> Self {
        let frame = self.protected;
        let marked = Self {
            frame,
            focused_frame: frame.bold(),
            badge: frame.reversed().bold(),
            border: BorderType::Double,
            ..self.clone()
        };
        if protected { marked } else { self.clone() }
    }

    pub fn of(&self, severity: Severity) -> Style {
        match severity {
            Severity::Refusal => self.danger,
            Severity::Warning => self.warning,
            Severity::Note => self.faint,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As WCAG defines it, for one of the 256 colours above the terminal's own 16.
    fn luminance(colour: Option<Color>) -> f64 {
        let Some(Color::Indexed(index @ 16..)) = colour else {
            panic!("{colour:?} depends on the terminal")
        };
        let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
        let levels = match index - 16 {
            cube @ ..216 => [cube / 36, cube / 6 % 6, cube % 6].map(level),
            grey => [8 + 10 * (grey - 216); 3],
        };
        let linear = levels.map(|level| ((f64::from(level) / 255.0 + 0.055) / 1.055).powf(2.4));
        0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
    }

    #[test]
    fn text_stands_out_from_each_embedded_background() {
        let themes = Theme::all(&BTreeMap::new(), true).unwrap();
        for (name, least) in [("dark", 4.5), ("light", 4.5), ("high-contrast", 7.0)] {
            let theme = &themes[name];
            for style in [
                theme.text,
                theme.faint,
                theme.accent,
                theme.good,
                theme.warning,
                theme.danger,
            ] {
                let ink = luminance(style.fg) + 0.05;
                let paper = luminance(theme.text.bg) + 0.05;
                assert!((ink / paper).max(paper / ink) >= least, "{name}: {style:?}");
            }
        }
    }
}
