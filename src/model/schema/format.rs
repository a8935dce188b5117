//! What a schema file can state about its feed's files. What it states is never guessed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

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

/// `true` for the first line that is not blank, `false` for none, or the number of its line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "header is true, false or the number of a line")]
pub enum Header {
    Present(bool),
    OnLine(u32),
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
