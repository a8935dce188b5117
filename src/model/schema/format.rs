//! What a schema file can state about its feed's files. What it states is never guessed.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Parquet,
    /// One object a line, an array of objects, or objects joined without separators.
    Json,
    Csv,
    Tsv,
    /// The text format of PostgreSQL's COPY: tabs, backslash escapes and \N.
    #[serde(rename = "pg-text")]
    PgText,
}

impl Format {
    pub fn word(self) -> &'static str {
        ["parquet", "json", "csv", "tsv", "pg-text"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Parquet", "JSON", "CSV", "TSV", "COPY text"][self as usize]
    }

    /// What a name such as `part-1.JSON.gz` says.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let mut endings = name.rsplit('.').take(name.matches('.').count());
        match endings.find(|ending| !["gz", "gzip", "zst", "zstd"].contains(ending))? {
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            _ => None,
        }
    }
}

/// One ASCII character, or empty text for none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Character(pub Option<u8>);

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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "header is true, false or the number of a line")]
pub enum Header {
    Present(bool),
    OnLine(u32),
}

#[derive(Debug, Clone, Default)]
pub struct TextSettings {
    pub format: Option<Format>,
    pub delimiter: Option<Character>,
    pub quote: Option<Character>,
    pub escape: Option<Character>,
    pub header: Option<Header>,
    pub null_as: Option<String>,
    /// Of times that are written without an offset.
    pub timezone: Option<TimeZone>,
    /// The fields of a file without a header, in order.
    pub names: Vec<String>,
}

impl TextSettings {
    /// Differs whenever the same bytes could be read differently.
    pub fn fingerprint(&self) -> impl std::hash::Hash {
        let zone = self.timezone.as_ref().and_then(TimeZone::iana_name);
        (
            self.format,
            self.delimiter,
            self.quote,
            self.escape,
            self.header,
            &self.null_as,
            &self.names,
            zone,
        )
    }
}
