//! The settings that a hint can propose, with the flag and the YAML key of each.

use crate::model::choice::Choice;
use crate::model::load::mode::{BadRecords, Measure, Mode, Overflow};
use crate::model::source::location::Location;
use crate::model::source::selection::Exclusion;
use crate::model::text::{flag_with, shell_word};

/// Something that the operator can set to get past an error. An empty value is left for the
/// operator to supply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    // Of a load.
    Source(String),
    Exclude(Vec<Location>),
    Key(Vec<String>),
    Mode(Mode),
    Overflow(Overflow),
    BadRecords(BadRecords),
    Measure(Measure),
    Create,
    Reload,
    LongerLockTimeout,
    DeleteExtra,
    NoUndo,

    // Of a search for missing rows.
    IdColumn(String),
    TimeColumn,
    Streams,
    Step,
    Since,
    Range,
    ScanAll,
    Reopen(String),
    Accept(String),

    // Of a generated table.
    TableName,
    Dialect,

    // Of the environment. Every command takes these, and the console reads them when it starts.
    Warehouse,
    Environment,
    ConfigFile(String),
    AwsProfile,
    Region,
    Scratch,
    RejectsDir,
}

/// A key of one of the two kinds of YAML file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKey {
    Schema(&'static str),
    Config(&'static str),
}

/// What a [`Setting`] is for, and how each face spells it.
pub struct SettingInfo {
    /// Completes "To …".
    pub purpose: &'static str,
    pub flag: &'static str,
    /// The flag is given once with each. A switch has none.
    values: Vec<String>,
    pub file_key: Option<FileKey>,
}

impl SettingInfo {
    fn switch(purpose: &'static str, flag: &'static str) -> Self {
        Self {
            purpose,
            flag,
            values: Vec::new(),
            file_key: None,
        }
    }

    fn valued(purpose: &'static str, flag: &'static str, value: &str) -> Self {
        Self {
            values: vec![value.to_owned()],
            ..Self::switch(purpose, flag)
        }
    }

    fn in_schema(self, key: &'static str) -> Self {
        Self {
            file_key: Some(FileKey::Schema(key)),
            ..self
        }
    }

    fn in_config(self, key: &'static str) -> Self {
        Self {
            file_key: Some(FileKey::Config(key)),
            ..self
        }
    }

    /// The flag with its values, as a shell takes them.
    pub fn arguments(&self) -> String {
        if self.values.is_empty() {
            return self.flag.to_owned();
        }
        let words = self
            .values
            .iter()
            .flat_map(|value| flag_with(self.flag, value.clone()));
        words
            .map(|word| shell_word(&word).into_owned())
            .collect::<Vec<String>>()
            .join(" ")
    }
}

/// A hint names no more files than this, and proposes a pattern for more.
const MAX_FILES_NAMED: usize = 3;

fn or_placeholder<'a>(value: &'a str, placeholder: &'a str) -> &'a str {
    if value.is_empty() { placeholder } else { value }
}

impl Setting {
    /// Leaving out one file.
    pub fn exclude(file: &Location) -> Self {
        Self::Exclude(vec![file.clone()])
    }

    pub fn info(&self) -> SettingInfo {
        let valued = SettingInfo::valued;
        match self {
            Self::Source(source) => {
                valued("name a source", "--from", or_placeholder(source, "SOURCE"))
                    .in_schema("source")
            }
            Self::Exclude(files) => {
                let purpose = if files.len() == 1 {
                    "leave the file out"
                } else {
                    "leave such files out"
                };
                let mut info = valued(purpose, "--exclude", "GLOB").in_schema("exclude");
                if (1..=MAX_FILES_NAMED).contains(&files.len()) {
                    info.values = files
                        .iter()
                        .filter_map(Exclusion::of)
                        .map(|glob| glob.to_string())
                        .collect();
                }
                info
            }
            Self::Key(columns) => {
                let columns = columns.join(",");
                SettingInfo::valued(
                    "match rows by a key",
                    "--key",
                    or_placeholder(&columns, "A,B"),
                )
                .in_schema("key")
            }
            Self::Mode(mode) => {
                let purpose = match mode {
                    Mode::Append => "append the rows",
                    Mode::Merge => "merge the rows by their key",
                    Mode::Replace => "replace the whole table",
                    Mode::ReplacePartition => "replace those partitions",
                };
                valued(purpose, "--mode", mode.word())
            }
            Self::Overflow(policy) => valued(policy.meaning(), "--overflow", policy.word()),
            Self::BadRecords(policy) => {
                let purpose = if *policy == BadRecords::Null {
                    "load NULL for such values"
                } else {
                    policy.meaning()
                };
                valued(purpose, "--bad-records", policy.word())
            }
            Self::Measure(measure) => {
                let purpose = match measure {
                    Measure::Local => "have dunnage read the rows",
                    Measure::Warehouse => "read only the footers here",
                };
                valued(purpose, "--measure", measure.word())
            }
            Self::Create => SettingInfo::switch("have the table created", "--create"),
            Self::DeleteExtra => SettingInfo::switch("delete the extra rows too", "--delete-extra"),
            Self::NoUndo => {
                valued("load without a way back", "--keep-undo", "0s").in_schema("keep_undo: 0s")
            }
            Self::Reload => SettingInfo::switch("look again", "--reload"),
            Self::LongerLockTimeout => valued("wait longer", "--lock-timeout", "TIME"),

            Self::IdColumn(column) => {
                valued("name the ID column", "--id", or_placeholder(column, "COL"))
                    .in_schema("sequence: {id: COLUMN}")
            }
            Self::TimeColumn => valued("name the time column", "--time", "COL")
                .in_schema("sequence: {time: COLUMN}"),
            Self::Streams => valued("name the streams' columns", "--by", "COL")
                .in_schema("sequence: {by: [COLUMN]}"),
            Self::Step => valued("say what the IDs count up by", "--step", "N")
                .in_schema("sequence: {step: N}"),
            Self::Since => valued("look at a shorter time", "--since", "TIME"),
            Self::Range => valued("look at some of the IDs", "--range", "A..B"),
            Self::ScanAll => valued("read every file at once", "--scan", "all"),
            Self::Reopen(range) => valued("take the acceptance back", "--reopen", range),
            Self::Accept(range) => valued("accept them again, with a reason", "--accept", range),

            Self::TableName => valued("name the table", "--table", "NAME"),
            Self::Dialect => valued("go on without a connection", "--dialect", "postgres"),

            Self::Warehouse => valued(
                "name the warehouse",
                "--warehouse",
                "postgresql://USER@HOST/DATABASE",
            )
            .in_config("warehouse"),
            Self::Environment => {
                valued("choose an environment", "--env", "NAME").in_config("default")
            }
            Self::ConfigFile(path) => {
                valued("choose the file", "--config", or_placeholder(path, "FILE"))
            }
            Self::AwsProfile => valued("use another AWS profile", "--aws-profile", "NAME")
                .in_config("aws: {profile: NAME}"),
            Self::Region => {
                valued("name the region", "--region", "REGION").in_config("aws: {region: REGION}")
            }
            Self::Scratch => valued("name a scratch folder", "--scratch", "s3://BUCKET/PREFIX/")
                .in_config("scratch"),
            Self::RejectsDir => valued("use another folder", "--rejects-dir", "DIR"),
        }
    }

    /// Whether every command takes it.
    pub fn is_global(&self) -> bool {
        matches!(
            self,
            Self::Warehouse
                | Self::Environment
                | Self::ConfigFile(_)
                | Self::AwsProfile
                | Self::Region
                | Self::Scratch
                | Self::RejectsDir
        )
    }
}
