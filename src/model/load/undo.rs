//! Taking a load back.
//!
//! In its own transaction, a load copies the rows that it is about to touch into a table of kept
//! rows, and copies them again once it has written. An undo removes what only the second copy has,
//! and puts back what only the first has. It needs no file and no key.

use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load_id::LoadId;
use crate::model::checks::window::{length_of_time, minute};
use crate::model::error::{Code, Error, Result};
use crate::model::schema::names::TableName;
use crate::model::text::{count, plural};

const TIME: &str = "%Y%m%d%H%M%S";
const UNTIL: &str = "_until_";

/// How long the rows for an undo are kept, such as 7d. With 0s they are not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub struct Retention(SignedDuration);

impl Retention {
    pub const NONE: Self = Self(SignedDuration::ZERO);
    /// For a load that a person confirms.
    pub const WEEK: Self = Self(SignedDuration::from_hours(7 * 24));
    const LONGEST: SignedDuration = SignedDuration::from_hours(3_660 * 24);
}

impl FromStr for Retention {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let length = length_of_time(text).or((text == "0").then_some(SignedDuration::ZERO));
        let length = length.filter(|length| *length <= Self::LONGEST && !text.starts_with('-'));
        length.map(Self).ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("`{text}` is not a length of time of up to ten years, such as 7d or 0s"),
            )
        })
    }
}

impl TryFrom<String> for Retention {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Retention> for String {
    fn from(retention: Retention) -> Self {
        retention.to_string()
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
        let whole = units
            .into_iter()
            .find(|(size, _)| seconds > 0 && seconds % size == 0);
        let (size, unit) = whole.unwrap_or((1, 's'));
        write!(f, "{}{unit}", seconds / size)
    }
}

/// A table of kept rows. Its name says whose they are and when they expire, so that the catalog is
/// all the record that is needed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeptTable {
    pub name: TableName,
    pub until: Timestamp,
}

impl KeptTable {
    /// The schema that is meant for them. People are given rights on all tables of the ledger's.
    pub fn schema(ledger_schema: &str) -> String {
        format!("{ledger_schema}_undo")
    }

    /// The part of the name that says whose rows they are.
    pub fn stem(&self) -> &str {
        self.name.name.split(UNTIL).next().unwrap_or_default()
    }

    pub fn stem_for(load: &LoadId) -> String {
        let time = load.time().unwrap_or_default().strftime(TIME);
        format!("kept_{time}_{}", load.tag())
    }

    pub fn new(
        schema: String,
        load: &LoadId,
        now: Timestamp,
        Retention(length): Retention,
    ) -> Self {
        // Names hold whole seconds, and the rows are kept for no less than was asked.
        let until = Timestamp::from_second(now.as_second() + 1).unwrap_or(now) + length;
        let name = TableName {
            schema,
            name: format!("{}{UNTIL}{}", Self::stem_for(load), until.strftime(TIME)),
        };
        Self { name, until }
    }

    /// `None` for a table that is someone else's.
    pub fn named(name: TableName) -> Option<Self> {
        let (_, until) = name.name.strip_prefix("kept_")?.split_once(UNTIL)?;
        let until = Offset::UTC
            .to_timestamp(DateTime::strptime(TIME, until).ok()?)
            .ok()?;
        Some(Self { name, until })
    }

    pub fn is_of(&self, load: &LoadId) -> bool {
        self.stem() == Self::stem_for(load)
    }
}

/// What a load needs in order to keep its rows.
#[derive(Debug, Clone)]
pub struct Keeping {
    pub table: KeptTable,

    /// Who may read the loaded table. `None` is everybody.
    pub readers: Vec<Option<String>>,
    /// Who would be given rights on any new table.
    pub default_grantees: Vec<Option<String>>,
    /// A new table would be replicated to subscribers, who have not asked for it.
    pub is_published: bool,
}

/// Whether a load can be undone, as its report says it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct WayBack {
    /// `None` if it cannot, or at any time.
    pub until: Option<Timestamp>,
    /// Why not.
    pub reason: Option<String>,
}

impl WayBack {
    /// For a write that needs no kept rows.
    pub const LASTING: Self = Self {
        until: None,
        reason: None,
    };

    pub fn is_open(&self) -> bool {
        self.reason.is_none()
    }

    pub fn closed(reason: impl Into<String>) -> Self {
        Self {
            until: None,
            reason: Some(reason.into()),
        }
    }

    pub fn sentence(&self) -> String {
        match (self.until, &self.reason) {
            (Some(until), _) => format!("It can be undone until {} UTC.", minute(until)),
            (None, Some(reason)) => format!("It cannot be undone: {reason}."),
            (None, None) => "It can be undone at any time.".into(),
        }
    }
}

/// What an undo's statements need. Its key is the rules'.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Undoing {
    pub load: LoadId,
    pub kept: KeptTable,
    /// The table's columns that the kept rows have. Any other has been added since.
    pub columns: Vec<usize>,
    /// The loads since then that still stand.
    pub later_loads: Vec<String>,
    /// Whether the load deleted rows, so that one with the same key may differ in any way.
    pub had_deleted: bool,
    /// What Inspect counted, and so what was confirmed.
    pub counts: UndoCounts,
}

/// What an undo does to the table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct UndoCounts {
    pub deleted: u64,
    pub updated: u64,
    pub inserted: u64,
    /// Rows that someone has changed since. They are in none of the other counts.
    pub conflicts: u64,
}

impl UndoCounts {
    /// Completes "Publish will …".
    pub fn describe(self) -> String {
        format!(
            "delete {} that the load inserted, change {} back and put back {}",
            plural(self.deleted, "row"),
            count(self.updated),
            count(self.inserted)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load::load_id::NameTag;

    #[test]
    fn a_retention_reads_back_as_it_is_written() {
        for text in ["7d", "36h", "90m", "61s", "0s"] {
            assert_eq!(text.parse::<Retention>().unwrap().to_string(), text);
        }
        for text in ["", "soon", "-1d", "7", "9999999d"] {
            assert!(text.parse::<Retention>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_kept_table_is_known_by_its_name() {
        let now: Timestamp = "2024-03-01T06:15:00.5Z".parse().unwrap();
        let load = LoadId::new(now, 7, NameTag(1));
        let kept = KeptTable::new("dunnage".into(), &load, now, Retention::WEEK);
        assert_eq!(kept.until.to_string(), "2024-03-08T06:15:01Z");
        assert!(kept.name.name.len() <= 63);
        assert_eq!(KeptTable::named(kept.name.clone()).as_ref(), Some(&kept));
        assert!(kept.is_of(&load) && !kept.is_of(&LoadId::new(now, 7, NameTag(2))));
    }
}
