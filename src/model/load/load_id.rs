//! A load's id. It is all that survives a killed process, so it has to be enough to ask about.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::error::{Code, Error, Result};

const TIME: &str = "%Y%m%d-%H%M%S";

/// `DAY-TIME-TABLE-RANDOM`. The table says whose lock settles the outcome. The last two digits are
/// a checksum, because "this never committed" would be a dangerous answer to a mistyped id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct LoadId {
    text: String,
    pub table_id: u32,
}

/// Random digits that keep a temporary name from colliding. It displays as eight in hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NameTag(pub u32);

impl NameTag {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().as_fields().0)
    }
}

impl fmt::Display for NameTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl LoadId {
    pub fn new(now: Timestamp, table_id: u32, NameTag(random): NameTag) -> Self {
        let body = format!(
            "{}-{table_id:x}-{:06x}",
            now.strftime(TIME),
            random & 0xff_ffff
        );
        Self {
            text: format!("{body}{}", checksum(&body)),
            table_id,
        }
    }

    /// When its load began.
    pub fn time(&self) -> Option<Timestamp> {
        jiff::tz::Offset::UTC
            .to_timestamp(jiff::civil::DateTime::strptime(TIME, self.text.get(..15)?).ok()?)
            .ok()
    }

    /// Its random end, for names that must not collide.
    pub fn tag(&self) -> NameTag {
        let digits = self.text.rsplit('-').next().unwrap_or_default();
        NameTag(u32::from_str_radix(digits, 16).unwrap_or_default())
    }

    /// What the load's sessions are called on the server.
    pub fn application_name(&self) -> String {
        format!("dunnage {self}")
    }
}

/// A prime modulus catches every changed character and every swap of neighbours.
fn checksum(body: &str) -> String {
    format!(
        "{:02x}",
        body.bytes()
            .fold(0, |sum, byte| (sum * 31 + u32::from(byte)) % 251)
    )
}

impl FromStr for LoadId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let intact = text
            .split_at_checked(text.len().saturating_sub(2))
            .is_some_and(|(body, sum)| checksum(body) == sum);
        let table_id = text
            .split('-')
            .nth(2)
            .and_then(|table| u32::from_str_radix(table, 16).ok());
        match table_id {
            Some(table_id) if intact => Ok(Self {
                text: text.into(),
                table_id,
            }),
            _ => Err(Error::new(
                Code::LoadId,
                format!("`{text}` is not a load id, or was mistyped"),
            )
            .hint("Copy the whole id that the load printed, or find it in the history.")),
        }
    }
}

impl TryFrom<String> for LoadId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<LoadId> for String {
    fn from(id: LoadId) -> Self {
        id.text
    }
}

impl fmt::Display for LoadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_mistyped_character_is_noticed() {
        let id = LoadId::new(Timestamp::UNIX_EPOCH, 16_400, NameTag(0xabcdef));
        let text = id.to_string();
        assert_eq!(text.parse(), Ok(id));
        for at in 0..text.len() {
            let mut typo = text.clone();
            typo.replace_range(at..=at, if &text[at..=at] == "7" { "8" } else { "7" });
            assert!(typo.parse::<LoadId>().is_err(), "{typo}");
        }
    }
}
