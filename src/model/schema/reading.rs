//! What a schema file can state about where a column's values are in the files, and how they are
//! written there.

use jiff::fmt::strtime::BrokenDownTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::format::Texts;
use super::types::ColumnType;

/// One column's `from`, `parse` and `round`.
#[derive(Debug, Clone, Serialize)]
pub struct ColumnReading {
    pub name: String,
    pub from: Vec<String>,
    pub parse: Option<Parse>,
    pub round: bool,
}

/// A way of writing bytes or times that the value itself does not show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Parse {
    Hex,
    Base64,
    /// The text's own bytes.
    Text,
    /// A count since 1970, of units of this many nanoseconds.
    Epoch(i64),
    /// Days as a spreadsheet counts them.
    Serial,
    /// As for `strptime`.
    Pattern(String),
}

const PARSE_WORDS: [(&str, Parse); 9] = [
    ("excel_days", Parse::Serial),
    ("hex", Parse::Hex),
    ("base64", Parse::Base64),
    ("text", Parse::Text),
    ("epoch_days", Parse::Epoch(86_400_000_000_000)),
    ("epoch_s", Parse::Epoch(1_000_000_000)),
    ("epoch_ms", Parse::Epoch(1_000_000)),
    ("epoch_us", Parse::Epoch(1_000)),
    ("epoch_ns", Parse::Epoch(1)),
];

impl TryFrom<String> for Parse {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some((_, parse)) = PARSE_WORDS.into_iter().find(|(word, _)| *word == text) {
            return Ok(parse);
        }
        let some_time = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let reads_back = BrokenDownTime::from(&some_time)
            .to_string(&text)
            .and_then(|written| BrokenDownTime::parse(&text, written));
        if text.contains('%') && reads_back.is_ok() {
            return Ok(Self::Pattern(text));
        }
        let words = PARSE_WORDS.map(|(word, _)| word).join(", ");
        Err(format!(
            "`{text}` is neither a date pattern such as \"%d.%m.%Y\" nor one of {words}"
        ))
    }
}

impl From<Parse> for String {
    fn from(parse: Parse) -> Self {
        match parse {
            Parse::Pattern(pattern) => pattern,
            _ => PARSE_WORDS
                .into_iter()
                .filter(|(_, known)| *known == parse)
                .map(|(word, _)| word)
                .collect(),
        }
    }
}

impl Parse {
    pub fn suits(&self, ty: &ColumnType) -> bool {
        match (self, ty) {
            (_, ColumnType::Array(element)) => self.suits(element),
            (Self::Hex | Self::Base64 | Self::Text, _) => ty.is_binary(),
            (Self::Serial, _) => ty.is_moment(),
            (Self::Epoch(_) | Self::Pattern(_), _) => {
                ty.is_moment() || matches!(ty, ColumnType::Time(_))
            }
        }
    }

    /// The type of a new column for such values.
    pub fn holding(&self) -> ColumnType {
        let has = |pattern: &str, letters: &str| {
            let fields = pattern.split('%').skip(1);
            let mut found =
                fields.filter_map(|field| field.chars().find(char::is_ascii_alphabetic));
            found.any(|letter| letters.contains(letter))
        };
        match self {
            Self::Hex | Self::Base64 | Self::Text => ColumnType::Bytea,
            Self::Serial => ColumnType::Date,
            Self::Epoch(nanos) if *nanos > 1_000_000_000 => ColumnType::Date,
            Self::Pattern(pattern) if !has(pattern, "HIklRTs") => ColumnType::Date,
            Self::Pattern(pattern) if !has(pattern, "YyFDs") => ColumnType::Time(6),
            Self::Pattern(pattern) if !has(pattern, "zs") => ColumnType::Timestamp(6),
            Self::Epoch(_) | Self::Pattern(_) => ColumnType::TimestampTz(6),
        }
    }
}

/// A feed whose records are inserts, updates and deletes, as DMS and Debezium write them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangesSpec {
    /// The field that says which a record is. A record without it is a row of a full load.
    pub op: String,
    /// The values of that field that mean a delete.
    pub delete: Texts,
    /// The fields that put a key's changes in order. Without any, the order of the files.
    #[serde(default)]
    pub order: Texts,
}

impl ChangesSpec {
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        [&self.op].into_iter().chain(&self.order.0)
    }
}
