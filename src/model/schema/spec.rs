//! A table's schema file: what the team says about the table and its feed.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeSet;

use super::format::{Character, FormatName, Header, time_zone};
use super::format::{Encoding, LinePattern, Mark, Texts};
use super::names::{self, TableRef};
use super::reading::{ChangesSpec, ColumnReading, Parse};
use crate::model::checks::ids::Step;
use crate::model::checks::periods::Interval;
use crate::model::checks::window;
use crate::model::load::mode::BadRecords;
use crate::model::load::mode::{Mode, Overflow};
use crate::model::load::rejects::MaxRejects;
use crate::model::load::undo::Retention;
use crate::model::source::selection::Exclusion;

/// Declares a schema file's keys. Those of the second struct are keys of the file as well, so that
/// a format setting is declared once. serde's `flatten` would lose the line of a mistake.
macro_rules! schema_file {
    (
        $(#[$spec_attribute:meta])* pub struct TableSpec { $($spec_fields:tt)* }
        $(#[$settings_attribute:meta])* pub struct FormatSettings {
            $($(#[$attribute:meta])* pub $setting:ident: $ty:ty,)+
        }
    ) => {
        $(#[$spec_attribute])*
        pub struct TableSpec {
            $($spec_fields)*
            $($(#[$attribute])* $setting: $ty,)+
        }

        $(#[$settings_attribute])*
        pub struct FormatSettings {
            $($(#[$attribute])* pub $setting: $ty,)+
            /// The names of the table's columns, which are the fields of a file without a header.
            pub names: Vec<String>,
            /// Those of the columns that state how they are read.
            #[schemars(skip)]
            pub readings: Vec<ColumnReading>,
            /// No table is designed from the files, so it need not be found out whether a float
            /// would hold their numbers, which is slow.
            #[serde(skip)]
            pub only_lengths: bool,
        }

        impl TableSpec {
            /// The defaults, where there is no schema file.
            pub fn format_settings(spec: Option<&Self>) -> FormatSettings {
                spec.map_or_else(FormatSettings::default, |spec| FormatSettings {
                    $($setting: spec.$setting.clone(),)+
                    names: spec.columns.iter().map(|column| column.name.clone()).collect(),
                    readings: spec.columns.iter().filter_map(ColumnSpec::reading).collect(),
                    only_lengths: false,
                })
            }
        }
    };
}

schema_file! {
    /// A table and its feed.
    #[derive(Debug, Clone, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct TableSpec {
        /// Where it was read from, for messages.
        #[serde(skip)]
        pub file: String,
        #[serde(default, rename = "version")]
        _version: FormatVersion,
        /// TABLE or SCHEMA.TABLE.
        #[schemars(with = "String")]
        pub table: TableRef,
        /// The s3:// URI, folder or file that a load reads.
        pub source: Option<String>,
        /// The folders that --date selects, such as year=%Y/month=%m/, or the start of the files'
        /// names, such as %Y-%m-%d.
        pub dated: Option<String>,
        /// The keys of the source's KEY=VALUE folders. --partition takes no others.
        #[serde(default)]
        pub partitions: Vec<String>,
        /// Files in the source that are no data, as patterns that match a name or a path below the
        /// source.
        #[serde(default)]
        #[schemars(with = "Vec<String>")]
        pub exclude: Vec<Exclusion>,
        /// The name of another program that loads the table. Its files are then judged by their
        /// IDs, and --all leaves it.
        pub loaded_by: Option<String>,
        pub mode: Option<Mode>,
        /// Each `dated` folder holds all the rows. Only the newest is read, and `mode` is replace
        /// unless it is stated.
        #[serde(default)]
        pub snapshots: bool,
        /// The columns that identify a row.
        #[serde(default)]
        pub key: Vec<String>,
        /// Of rows with one key, the one with the highest value in this column wins, in a merge the
        /// stored one too.
        pub latest_by: Option<String>,
        /// What a merge does about a field that a JSON record omits.
        #[serde(default, deserialize_with = "missing")]
        #[schemars(with = "Option<Missing>")]
        pub missing: Missing,
        /// What becomes of a value that cannot be converted exactly, where a load does not say.
        #[serde(default, deserialize_with = "bad_records")]
        pub bad_records: Option<BadRecords>,
        /// A load that would set more rows aside is refused: a number, or a share such as 0.5%.
        pub max_rejects: Option<MaxRejects>,
        /// How long each load can be undone, such as 7d. Without it, the environment's.
        pub keep_undo: Option<Retention>,
        pub sequence: Option<SequenceSpec>,
        /// Unless one has a type, the file makes no claim about the table's other columns.
        #[serde(default)]
        pub columns: Vec<ColumnSpec>,
        pub complete: Option<CompleteSpec>,
    }

    /// How a feed's files are written. What is stated here is never guessed.
    #[derive(Debug, Clone, Default, Serialize, JsonSchema)]
    pub struct FormatSettings {
        pub format: Option<FormatName>,
        /// Without it, UTF-8. A byte-order mark outranks it.
        pub encoding: Option<Encoding>,
        /// How many lines to pass over at the top of each file.
        pub skip_rows: Option<u32>,
        /// A line that begins with this is no record.
        pub comment: Option<Mark>,
        /// Between the fields of CSV: one character or several.
        pub delimiter: Option<Mark>,
        /// Around a field of CSV. Empty text if there is none.
        pub quote: Option<Character>,
        /// Before a quote inside a field of CSV. Without it, the quote is doubled.
        pub escape: Option<Character>,
        pub header: Option<Header>,
        /// What means NULL, beside an empty field: one spelling, or a list.
        pub null_as: Option<Texts>,
        /// The decimal point of numbers that are written as text. Without it, a full stop.
        pub decimal: Option<char>,
        /// What stands between their groups of digits.
        pub thousands: Option<char>,
        /// In JSON, the dotted path to the array of rows. In XML, the element of a row.
        pub records: Option<String>,
        /// In a workbook with several, the sheet to read.
        pub sheet: Option<String>,
        /// For `format: lines`.
        pub pattern: Option<LinePattern>,
        /// The files' columns that are left out.
        pub ignore_columns: Option<Texts>,
        pub changes: Option<ChangesSpec>,
        /// Of times without an offset, in the files and in the table, such as Europe/Berlin.
        /// Without it, UTC.
        #[serde(default, with = "time_zone")]
        #[schemars(with = "Option<String>")]
        pub timezone: Option<TimeZone>,
    }
}

impl FormatSettings {
    /// Differs whenever the same bytes could be read differently.
    pub fn fingerprint(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The keys that are stated, with their values, for a schema file that is being written.
    pub fn stated(&self) -> Vec<(String, serde_json::Value)> {
        let settings = serde_json::json!(self)
            .as_object()
            .cloned()
            .unwrap_or_default();
        settings
            .into_iter()
            .filter(|(key, value)| {
                !["names", "readings"].contains(&key.as_str()) && !value.is_null()
            })
            .collect()
    }

    pub fn null_spellings(&self) -> &[String] {
        self.null_as.as_ref().map_or(&[], |spellings| &spellings.0)
    }

    pub fn reading(&self, column: &str) -> Option<&ColumnReading> {
        let names = self.readings.iter().map(|reading| reading.name.as_str());
        names::position(names, column).map(|at| &self.readings[at])
    }

    /// The stated names that may be paths into nested values, each once.
    pub fn paths(&self) -> BTreeSet<&str> {
        let sources = self.readings.iter().flat_map(|reading| &reading.from);
        let stated = sources.chain(self.changes.iter().flat_map(ChangesSpec::fields));
        stated
            .map(String::as_str)
            .filter(|name| name.contains('.'))
            .collect()
    }

    /// Whether the file's column `name` is there only for its members, of which `columns` has one.
    pub fn unpacks<'a>(&self, name: &str, columns: impl Iterator<Item = &'a str> + Clone) -> bool {
        let is_below = |path: &String| names::below(path, name).is_some();
        let is_found = |column: &str| names::position(columns.clone(), column).is_some();
        let mut fields = self.changes.iter().flat_map(ChangesSpec::fields);
        self.readings
            .iter()
            .any(|reading| reading.from.iter().any(is_below) && is_found(&reading.name))
            || fields.any(|field| is_below(field) && is_found(field))
    }

    /// Whether the file's column `name` says what kind of change a record is, or its order.
    pub fn describes_changes(&self, name: &str) -> bool {
        let mut fields = self.changes.iter().flat_map(ChangesSpec::fields);
        fields.any(|field| field.eq_ignore_ascii_case(name))
    }
}

impl TableSpec {
    pub fn spell_null(&mut self, spellings: Vec<String>) {
        self.null_as = Some(Texts(spellings));
    }

    /// Whether `columns` claims to be all of the table's.
    pub fn lists_columns(&self) -> bool {
        self.columns.iter().any(|column| column.ty.is_some())
    }

    /// The column that a time window applies to.
    pub fn time_column(&self) -> Option<&String> {
        let of_sequence = self
            .sequence
            .as_ref()
            .and_then(|sequence| sequence.time.as_ref());
        of_sequence.or(self
            .complete
            .as_ref()
            .and_then(|complete| complete.time.as_ref()))
    }

    pub fn column(&self, name: &str) -> Option<&ColumnSpec> {
        names::position(self.columns.iter().map(|column| column.name.as_str()), name)
            .map(|at| &self.columns[at])
    }
}

/// The IDs that `gaps` looks for.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SequenceSpec {
    /// A column of whole numbers that counts up.
    pub id: String,
    /// What it counts up by. Without it, one.
    pub step: Option<Step>,
    /// The column that --since and --until apply to.
    pub time: Option<String>,
    /// The columns within whose values `id` counts up.
    #[serde(default)]
    pub by: Vec<String>,
}

/// What `check` holds the table to.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompleteSpec {
    pub time: Option<String>,
    pub every: Option<Interval>,
    #[serde(default)]
    pub by: Vec<String>,
    /// How old the newest row may be, such as 26h.
    #[serde(default, deserialize_with = "length_of_time")]
    #[schemars(with = "Option<String>")]
    pub fresh_within: Option<SignedDuration>,
}

/// A column, and what becomes of its values.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnSpec {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Option<String>,
    pub nullable: Option<bool>,
    pub overflow: Option<Overflow>,
    /// Any other value, NULL aside, is a bad record.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Value>")]
    pub accepted: Vec<String>,
    #[serde(default)]
    pub nul: Nul,
    /// Its name in the files or a dotted path to it; or a list, of which the first with a value
    /// counts.
    pub from: Option<Texts>,
    /// A date pattern such as "%d.%m.%Y", epoch_days, epoch_s, epoch_ms, epoch_us, epoch_ns or
    /// excel_days; for bytes, hex, base64 or text.
    #[schemars(with = "Option<String>")]
    pub parse: Option<Parse>,
    /// Take the nearest value that the column can hold, and count it.
    #[serde(default)]
    pub round: bool,
}

impl ColumnSpec {
    fn reading(&self) -> Option<ColumnReading> {
        (self.from.is_some() || self.parse.is_some() || self.round).then(|| ColumnReading {
            name: self.name.clone(),
            from: self.from.clone().unwrap_or_default().0,
            parse: self.parse.clone(),
            round: self.round,
        })
    }
}

/// What a field means that a record of JSON omits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// The stored value stays.
    #[default]
    Keep,
    /// It is NULL, as where Spark has written the file.
    Null,
}

/// YAML reads a bare `null` as no value at all.
fn missing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Missing, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(Missing::Null))
}

fn bad_records<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<BadRecords>, D::Error> {
    Ok(Option::deserialize(deserializer)?.or(Some(BadRecords::Null)))
}

/// What becomes of a NUL character, which no warehouse's text can hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Nul {
    #[default]
    Fail,
    Strip,
}

/// The `version` key of either YAML file. Only 1 exists, and a missing key means 1.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
pub struct FormatVersion;

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!(
                "this dunnage reads version 1, not version {version}; upgrade dunnage"
            )),
        }
    }
}

fn length_of_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SignedDuration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let wrong = || {
        serde::de::Error::custom(format!(
            "`{text}` is not a length of time, such as 90m, 26h or 2d"
        ))
    };
    window::length_of_time(&text).map(Some).ok_or_else(wrong)
}
