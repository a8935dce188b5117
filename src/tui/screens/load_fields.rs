//! The fields of the load form: everything that `load` and `replay` take as a flag.

use std::fmt::Display;
use std::str::FromStr;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use strum::VariantArray;

use super::load_form::names;
use crate::model::checks::ids::Step;
use crate::model::checks::window::{Window, length_of_time};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result, Waivable};
use crate::model::load::mode::Mode;
use crate::model::load::rules::Policies;
use crate::model::source::selection::{Days, Exclusion};
use crate::model::source::snapshot::{FileSelection, Source};
use crate::model::text::{shell_word, shell_words};
use crate::ops::load::{LoadOperation, LoadRequest, Operation};
use crate::ops::tables::Description;

/// One line of the form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Table,
    Source,
    Mode,
    Key,
    Overflow,
    BadRecords,
    Exclude,
    Create,
    Date,
    Partition,
    Reload,
    Allow,
    Measure,
    LockTimeout,
    ColumnOverflows,
    MaxRejects,
    KeepUndo,
    Window,
    Range,
    Id,
    Streams,
    Time,
    Step,
    Scan,
}

const OF_LOAD: &[Field] = &[
    Field::Table,
    Field::Source,
    Field::Mode,
    Field::Key,
    Field::Overflow,
    Field::BadRecords,
    Field::Exclude,
    Field::Create,
    Field::Date,
    Field::Partition,
    Field::Reload,
    Field::Allow,
    Field::ColumnOverflows,
    Field::Measure,
    Field::LockTimeout,
    Field::MaxRejects,
    Field::KeepUndo,
];
const OF_REPLAY: &[Field] = &[
    Field::Table,
    Field::Source,
    Field::Overflow,
    Field::BadRecords,
    Field::Exclude,
    Field::Window,
    Field::Range,
    Field::Id,
    Field::Streams,
    Field::Time,
    Field::Step,
    Field::Scan,
    Field::Allow,
    Field::LockTimeout,
    Field::MaxRejects,
    Field::KeepUndo,
];

pub fn fields(request: &LoadRequest) -> &'static [Field] {
    match request.operation {
        Operation::Load(_) => OF_LOAD,
        _ => OF_REPLAY,
    }
}

/// What a field shows.
pub struct Shown {
    pub value: String,
    pub remark: String,
}

fn shown(value: impl Into<String>, remark: &str) -> Shown {
    Shown {
        value: value.into(),
        remark: remark.into(),
    }
}

fn chosen(choice: impl Choice) -> Shown {
    shown(choice.word(), choice.meaning())
}

fn turn<C: Choice>(choice: &mut C, forward: bool) {
    let at = C::VARIANTS
        .iter()
        .position(|other| other == choice)
        .unwrap_or(0);
    let steps = if forward { 1 } else { C::VARIANTS.len() - 1 };
    *choice = C::VARIANTS[(at + steps) % C::VARIANTS.len()];
}

/// With spaces between them, and quotes around any that has a space of its own.
fn words<T: Display>(items: &[T]) -> String {
    let word = |item: &T| match item.to_string() {
        text if text.contains([' ', '\'', '"', '\\']) => shell_word(&text).into_owned(),
        text => text,
    };
    items.iter().map(word).collect::<Vec<String>>().join(" ")
}

fn parse_words<T: FromStr<Err = Error>>(text: &str) -> Result<Vec<T>> {
    shell_words(text)
        .iter()
        .filter(|word| !word.is_empty())
        .map(|word| word.parse())
        .collect()
}

/// The settings that a load and a replay both have.
pub struct Shared<'a> {
    pub sources: &'a mut Vec<String>,
    exclusions: &'a mut Vec<Exclusion>,
    policies: &'a mut Policies,
}

pub fn shared(request: &mut LoadRequest) -> Option<Shared<'_>> {
    match &mut request.operation {
        Operation::Load(LoadOperation {
            source: Source::Files(files),
            options,
            ..
        }) => Some(Shared {
            sources: &mut files.locations,
            exclusions: &mut files.exclusions,
            policies: &mut options.policies,
        }),
        Operation::Replay { search, policies } => Some(Shared {
            sources: &mut search.sources,
            exclusions: &mut search.exclusions,
            policies,
        }),
        _ => None,
    }
}

fn files(load: &LoadOperation) -> FileSelection {
    match &load.source {
        Source::Files(files) => files.clone(),
        Source::Recorded(_) => FileSelection::default(),
    }
}

/// The mode that the load will have.
pub fn mode(request: &LoadRequest, described: Option<&Description>) -> Option<Mode> {
    let Operation::Load(load) = &request.operation else {
        return None;
    };
    let stated = described.and_then(|described| described.spec.as_ref()?.mode);
    Some(load.options.mode.or(stated).unwrap_or_default())
}

impl Field {
    pub fn label(self) -> &'static str {
        match self {
            Self::Table => "Table",
            Self::Source => "Source",
            Self::Mode => "Mode",
            Self::Key => "Key",
            Self::Overflow => "Too long",
            Self::BadRecords => "Bad records",
            Self::Exclude => "Exclude",
            Self::Create => "Create",
            Self::Date => "Date",
            Self::Partition => "Partition",
            Self::Reload => "Reload",
            Self::Allow => "Allow",
            Self::Measure => "Measure",
            Self::LockTimeout => "Lock timeout",
            Self::Window => "Window",
            Self::MaxRejects => "Max rejects",
            Self::KeepUndo => "Undo for",
            Self::ColumnOverflows => "By column",
            Self::Range => "Range",
            Self::Id => "ID column",
            Self::Streams => "Streams",
            Self::Time => "Time column",
            Self::Step => "Step",
            Self::Scan => "Scan",
        }
    }

    /// What to type, for a field that is typed.
    pub fn explanation(self) -> Option<&'static str> {
        Some(match self {
            Self::Source => "A folder, a file or an s3:// URI.",
            Self::Key => "The columns that identify a row, with commas between them.",
            Self::Exclude => "Names or patterns of files to leave out, with spaces between them.",
            Self::Date => "A day, FIRST..LAST, today or yesterday, by the schema file's `dated`.",
            Self::Partition => "KEY=VALUE, with spaces between several.",
            Self::LockTimeout => "How long to wait for the table's lock, such as 60s or 5m.",
            Self::Window => "SINCE or SINCE..UNTIL, such as 3h..1h or 2024-02-29T06:00.",
            Self::Range => {
                "Where IDs are expected: A..B or STREAM:A..B, with spaces between several."
            }
            Self::Id => "A column of whole numbers that count up.",
            Self::Streams => {
                "The columns within whose values the ID counts up, with commas between them."
            }
            Self::Time => "The column that the window applies to.",
            Self::ColumnOverflows => {
                "For text that is too long: COLUMN=trim, reject or fail, with spaces between."
            }
            Self::Step => "What the ID counts up by.",
            Self::MaxRejects => {
                "The most rows that may be set aside: a number, or a share such as 0.5%."
            }
            Self::KeepUndo => "How long it can be undone, such as 7d. With 0s, no rows are kept.",
            _ => return None,
        })
    }

    /// What has been set, as it would be typed.
    pub fn text(self, request: &LoadRequest) -> String {
        let time = |time: Option<Timestamp>| time.map(|time| time.to_string()).unwrap_or_default();
        match (self, &request.operation) {
            (Self::Source, Operation::Load(load)) => {
                files(load).locations.first().cloned().unwrap_or_default()
            }
            (Self::Source, Operation::Replay { search, .. }) => {
                search.sources.first().cloned().unwrap_or_default()
            }
            (Self::Exclude, Operation::Load(load)) => words(&files(load).exclusions),
            (Self::Exclude, Operation::Replay { search, .. }) => words(&search.exclusions),
            (Self::Key, Operation::Load(load)) => load.options.key.join(","),
            (Self::ColumnOverflows, Operation::Load(load)) => words(&load.options.column_overflows),
            (Self::Date, Operation::Load(load)) => words(files(load).days.as_slice()),
            (Self::Partition, Operation::Load(load)) => words(&files(load).partitions),
            (Self::Window, Operation::Replay { search, .. }) if !search.window.is_open() => {
                format!(
                    "{}..{}",
                    time(search.window.since),
                    time(search.window.until)
                )
            }
            (Self::Range, Operation::Replay { search, .. }) => words(&search.ranges),
            (Self::Id, Operation::Replay { search, .. }) => {
                search.names.id.clone().unwrap_or_default()
            }
            (Self::Streams, Operation::Replay { search, .. }) => search.names.by.join(","),
            (Self::Time, Operation::Replay { search, .. }) => {
                search.names.time.clone().unwrap_or_default()
            }
            (Self::Step, Operation::Replay { search, .. }) => {
                words(search.names.step.map(Step::size).as_slice())
            }
            (Self::MaxRejects, Operation::Load(load)) => {
                words(load.options.policies.max_rejects.as_slice())
            }
            (Self::MaxRejects, Operation::Replay { policies, .. }) => {
                words(policies.max_rejects.as_slice())
            }
            (Self::KeepUndo, _) => words(request.keep_undo.as_slice()),
            (Self::Allow, _) => request
                .allow
                .iter()
                .map(|guard| guard.word())
                .collect::<Vec<&str>>()
                .join(", "),
            (Self::LockTimeout, _) => format!(
                "{:#}",
                SignedDuration::try_from(request.lock_timeout).unwrap_or(SignedDuration::MAX)
            ),
            _ => String::new(),
        }
    }

    /// Takes what was typed. Empty text leaves the field open.
    pub fn set(self, request: &mut LoadRequest, text: &str) -> Result<()> {
        let given = Some(text.to_owned()).filter(|text| !text.is_empty());
        let now = Timestamp::now();
        let wrong = |what: &str| Error::new(Code::Usage, format!("`{text}` is not {what}"));
        match (self, &mut request.operation) {
            (Self::Key, Operation::Load(load)) => load.options.key = names(text),
            (Self::ColumnOverflows, Operation::Load(load)) => {
                load.options.column_overflows = parse_words(text)?
            }
            (
                Self::Date,
                Operation::Load(LoadOperation {
                    source: Source::Files(files),
                    ..
                }),
            ) => {
                let today = Offset::UTC.to_datetime(now).date();
                files.days = given.map(|days| Days::parse(&days, today)).transpose()?;
            }
            (
                Self::Partition,
                Operation::Load(LoadOperation {
                    source: Source::Files(files),
                    ..
                }),
            ) => files.partitions = parse_words(text)?,
            (Self::Window, Operation::Replay { search, .. }) => {
                search.window = Window::parse(text, now)?
            }
            (Self::Range, Operation::Replay { search, .. }) => search.ranges = parse_words(text)?,
            (Self::Id, Operation::Replay { search, .. }) => search.names.id = given,
            (Self::Streams, Operation::Replay { search, .. }) => search.names.by = names(text),
            (Self::Time, Operation::Replay { search, .. }) => search.names.time = given,
            (Self::Step, Operation::Replay { search, .. }) => {
                let step = given.map(|step| step.parse().map(Step)).transpose();
                search.names.step = step.map_err(|_| wrong("a whole number above 0"))?;
            }
            (Self::LockTimeout, _) => {
                let length =
                    length_of_time(text).ok_or_else(|| wrong("a length of time, such as 60s"))?;
                request.lock_timeout = length.unsigned_abs();
            }
            (Self::KeepUndo, _) => {
                request.keep_undo = given.map(|text| text.parse()).transpose()?
            }
            (Self::Allow, _) => match request.allow.iter().position(|guard| guard.word() == text) {
                Some(at) => _ = request.allow.remove(at),
                None => request.allow.extend(Waivable::from_word(text)),
            },
            _ => match (self, shared(request)) {
                (Self::Source, Some(shared)) => *shared.sources = Vec::from_iter(given),
                (Self::MaxRejects, Some(shared)) => {
                    shared.policies.max_rejects = given.map(|text| text.parse()).transpose()?
                }
                (Self::Exclude, Some(shared)) => *shared.exclusions = parse_words(text)?,
                _ => {}
            },
        }
        Ok(())
    }

    /// Goes to the next or the previous choice.
    pub fn turn(self, request: &mut LoadRequest, described: Option<&Description>, forward: bool) {
        let mode = mode(request, described).unwrap_or_default();
        match (self, &mut request.operation) {
            (Self::Mode, Operation::Load(load)) => turn(load.options.mode.insert(mode), forward),
            (Self::Create, Operation::Load(load)) => load.create = !load.create,
            (Self::Reload, Operation::Load(load)) => load.reload = !load.reload,
            (Self::Measure, Operation::Load(load)) => turn(&mut load.measure, forward),
            (Self::Scan, Operation::Replay { search, .. }) => turn(&mut search.scan, forward),
            _ => match (self, shared(request)) {
                (Self::Overflow, Some(shared)) => {
                    turn(shared.policies.overflow.get_or_insert_default(), forward)
                }
                (Self::BadRecords, Some(shared)) => {
                    let stated =
                        described.and_then(|described| described.spec.as_ref()?.bad_records);
                    turn(
                        shared
                            .policies
                            .bad_records
                            .get_or_insert(stated.unwrap_or_default()),
                        forward,
                    )
                }
                _ => {}
            },
        }
    }

    /// Whatever is left open falls to the table's schema file, and is shown as such.
    pub fn show(self, request: &LoadRequest, described: Option<&Description>) -> Shown {
        let spec = described.and_then(|described| described.spec.as_ref());
        let sequence = spec.and_then(|spec| spec.sequence.as_ref());
        let (policies, sources) = match &request.operation {
            Operation::Load(load) => (load.options.policies, files(load).locations.len()),
            Operation::Replay { search, policies } => (*policies, search.sources.len()),
            _ => (Policies::default(), 0),
        };
        let text = self.text(request);
        let stated =
            |value: Option<String>, otherwise: &str| match value.filter(|it| !it.is_empty()) {
                Some(value) => shown(value, "from the schema file"),
                None => shown("", otherwise),
            };
        let mode = mode(request, described).unwrap_or_default();
        match (self, &request.operation) {
            (Self::Source, _) if sources > 1 => shown(text, &format!("and {} more", sources - 1)),
            _ if !text.is_empty() => shown(text, ""),
            (Self::Source, _) => {
                stated(spec.and_then(|spec| spec.source.clone()), "not chosen yet")
            }
            (Self::Mode, _) => chosen(mode),
            (Self::Key, _) => match described.and_then(|described| described.table.primary_key()) {
                Some(primary)
                    if mode == Mode::Merge && spec.is_none_or(|spec| spec.key.is_empty()) =>
                {
                    shown(primary.join(", "), "the primary key")
                }
                _ => stated(spec.map(|spec| spec.key.join(", ")), "none"),
            },
            (Self::Overflow, _) => chosen(policies.overflow.unwrap_or_default()),
            (Self::BadRecords, _) => chosen(
                policies
                    .bad_records
                    .or(spec.and_then(|spec| spec.bad_records))
                    .unwrap_or_default(),
            ),
            (Self::Exclude, _) => stated(spec.map(|spec| words(&spec.exclude)), "nothing"),
            (Self::Create, Operation::Load(load)) if load.create => {
                shown("yes", "if the table does not exist, Publish creates it")
            }
            (Self::Create, _) => shown("no", "the table has to exist"),
            (Self::Reload, Operation::Load(load)) if load.reload => {
                shown("yes", "files are loaded even if the ledger has seen them")
            }
            (Self::Reload, _) => shown("no", "an append skips the files that are loaded"),
            (Self::Measure, Operation::Load(load)) => chosen(load.measure),
            (Self::Scan, Operation::Replay { search, .. }) => chosen(search.scan),
            (Self::Id, _) => stated(
                sequence.map(|sequence| sequence.id.clone()),
                "the primary key, or id",
            ),
            (Self::Streams, _) => stated(sequence.map(|sequence| sequence.by.join(", ")), "one"),
            (Self::Time, _) => stated(sequence.and_then(|sequence| sequence.time.clone()), "none"),
            (Self::Step, _) => stated(
                sequence.and_then(|sequence| Some(sequence.step?.size().to_string())),
                "1",
            ),
            (Self::Date, _) => shown("", "every day"),
            (Self::MaxRejects, _) => stated(
                spec.and_then(|spec| Some(spec.max_rejects?.to_string())),
                "any number",
            ),
            (Self::KeepUndo, _) => stated(
                spec.and_then(|spec| Some(spec.keep_undo?.to_string())),
                "the environment's time, or a week",
            ),
            (Self::ColumnOverflows, _) => shown("", "no column has a policy of its own"),
            (Self::Partition, _) => shown("", "all"),
            (Self::Window, _) => shown("", "all time"),
            (Self::Range, _) => shown("", "from the lowest ID to the highest"),
            (Self::Allow, _) => shown("", "no guard is overruled"),
            _ => shown("", "not chosen yet"),
        }
    }
}

/// Every guard, to be overruled or put back.
pub fn guards(request: &LoadRequest) -> Vec<(String, String)> {
    let option = |guard: &Waivable| {
        let state = if request.allow.contains(guard) {
            "allowed: "
        } else {
            ""
        };
        (
            guard.word().to_owned(),
            format!("{state}{}", guard.meaning()),
        )
    };
    Waivable::VARIANTS.iter().map(option).collect()
}
