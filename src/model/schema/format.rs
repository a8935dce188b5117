//! What a schema file can state about its feed's files. What it states is never guessed.

use schemars::JsonSchema;
use serde::Deserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;

/// The word for a format, such as `csv`. `formats/detect.rs` lists them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FormatName(pub String);

/// One ASCII character, or empty text for none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Character(pub Option<u8>);

impl Serialize for Character {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&String::from_iter(self.0.map(char::from)))
    }
}

impl TryFrom<String> for Character {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            [] => Ok(Self(None)),
            br"\t" | b"tab" => Ok(Self(Some(b'\t'))),
            &[byte] if !b"\r\n".contains(&byte) => Ok(Self(Some(byte))),
            _ => Err(format!("`{text}` is not one ASCII character")),
        }
    }
}

/// A few characters that mean something in a text file, or empty text for none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Mark {
    bytes: [u8; Mark::MAX_BYTES],
    length: u8,
}

impl Mark {
    const MAX_BYTES: usize = 15;

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    #[inline]
    pub fn first(&self) -> Option<u8> {
        self.as_bytes().first().copied()
    }
}

impl From<u8> for Mark {
    fn from(byte: u8) -> Self {
        let mut mark = Self {
            length: 1,
            ..Self::default()
        };
        mark.bytes[0] = byte;
        mark
    }
}

impl From<Mark> for String {
    fn from(mark: Mark) -> Self {
        Self::from_utf8_lossy(mark.as_bytes()).into()
    }
}

impl TryFrom<String> for Mark {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if [r"\t", "tab"].contains(&text.as_str()) {
            return Ok(b'\t'.into());
        }
        if text.len() > Self::MAX_BYTES || text.contains(['\r', '\n']) {
            return Err(format!(
                "`{text}` has a line break, or over the limit of 15 bytes"
            ));
        }
        let mut mark = Self {
            length: text.len() as u8,
            ..Self::default()
        };
        mark.bytes[..text.len()].copy_from_slice(text.as_bytes());
        Ok(mark)
    }
}

/// One text, or a list of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(with = "serde_json::Value")]
pub struct Texts(pub Vec<String>);

impl Texts {
    fn of<E>(only: impl ToString) -> Result<Self, E> {
        Ok(Self(vec![only.to_string()]))
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Texts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a text, or a list of texts")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Self::of(text)
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Self, E> {
        Self::of(truth)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self, E> {
        Self::of(number)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self, E> {
        Self::of(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self, E> {
        Self::of(number)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
        }
        Ok(self)
    }
}

/// How a file's characters are written as bytes, such as windows-1252 or shift_jis.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Encoding(#[schemars(skip)] pub &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        // Python and the web spell some names differently, such as latin-1 and utf_16_le.
        let bare = name.replace(['-', '_'], "");
        let labels = [
            name.clone(),
            bare.to_lowercase().replace("utf16", "utf-16"),
            name.replace('_', "-"),
        ];
        let found = labels
            .iter()
            .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()));
        found.map(Self).ok_or(format!(
            "`{name}` is not an encoding, such as windows-1252 or utf-16le"
        ))
    }
}

impl From<Encoding> for String {
    fn from(encoding: Encoding) -> Self {
        encoding.0.name().to_lowercase()
    }
}

/// A regular expression for a line of a log. Its named groups are the columns.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct LinePattern(#[schemars(skip)] pub regex::Regex);

impl TryFrom<String> for LinePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A block of YAML ends in a line break, which no line holds.
        let pattern = regex::Regex::new(text.trim_end_matches('\n')).map_err(|cause| {
            let said = cause.to_string();
            let cause = said.rsplit("error: ").next().unwrap_or_default();
            format!("the pattern is not a regular expression ({cause})")
        })?;
        if pattern.capture_names().flatten().next().is_none() {
            return Err("the pattern has no named group, such as (?<status>\\d+)".into());
        }
        Ok(Self(pattern))
    }
}

impl From<LinePattern> for String {
    fn from(pattern: LinePattern) -> Self {
        pattern.0.as_str().into()
    }
}

/// `true` for the first line that is not blank, `false` for none, or the number of its line. For a
/// file without one, it can also be the names of the fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "header is true, false, the number of a line or a list of names"
)]
pub enum Header {
    Present(bool),
    OnLine(u32),
    Names(Vec<String>),
}

impl Header {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Present(false) | Self::Names(_))
    }
}

/// A time zone as its name, for `#[serde(with)]`.
pub mod time_zone {
    use jiff::tz::TimeZone;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        zone: &Option<TimeZone>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        zone.as_ref()
            .and_then(TimeZone::iana_name)
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<TimeZone>, D::Error> {
        let name = String::deserialize(deserializer)?;
        let wrong = |_| {
            serde::de::Error::custom(format!(
                "`{name}` is not a time zone, such as Europe/Berlin or UTC"
            ))
        };
        TimeZone::get(&name).map(Some).map_err(wrong)
    }
}
