//! What the operator asked for: one operation on one table, and how it is to be run.

use jiff::civil::Date;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::checks::search::{Scan, Search};
use crate::model::choice::Choice;
use crate::model::error::{Remedy, Setting, Waivable};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Overflow;
use crate::model::load::mode::{BadRecords, Measure};
use crate::model::load::plan::StepName;
use crate::model::load::rejects::Correction;
use crate::model::load::rules::{LoadOptions, Policies, Rules};
use crate::model::load::run::Run;
use crate::model::load::undo::Retention;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::source::selection::Days;
use crate::model::source::selection::Exclusion;
use crate::model::source::snapshot::{FileSelection, Source};
use crate::model::text::Arguments;

pub const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Everything that decides a write, so that it can be stored and asked for again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadRequest {
    pub table: TableRef,
    pub operation: Operation,
    pub run: RunMode,
    pub allow: Vec<Waivable>,
    pub lock_timeout: Duration,
    /// Without one, the schema file's or the environment's.
    #[serde(default)]
    pub keep_undo: Option<Retention>,
    /// What `--set` gave, so that it reads the files alike when it is asked for again.
    #[serde(default)]
    pub assignments: Vec<Assignment>,
    /// It takes up a run that failed, so that finding nothing to do is worth recording.
    #[serde(skip)]
    pub is_retry: bool,
    /// It is one day of a range, each of which is a load of its own.
    #[serde(skip)]
    pub day: Option<Date>,
    /// A person has confirmed it, though not step by step.
    #[serde(skip)]
    pub is_confirmed: bool,
}

/// Who decides whether the next step runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunMode {
    /// Nothing runs after Inspect, but for a repair's comparing.
    DryRun,
    /// A person looks at each step.
    Stepwise,
    Unattended,
}

/// A kind of write. Each has one `prepare` in `ops/load/`, and all share the steps after that.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Load(LoadOperation),
    /// Inserts the rows whose IDs the table lacks.
    Replay {
        search: Search,
        policies: Policies,
    },
    /// Puts back the values that `load` trimmed.
    Restore {
        load: LoadId,
        /// Without one, the load's own, the schema file's or the table's.
        key: Vec<String>,
        /// Look again, although the ledger says that the load has been restored.
        reload: bool,
    },
    /// Compares the table with the files that this load would read, and writes nothing.
    Diff(LoadOperation),
    /// Compares likewise, and puts the differences right.
    Repair {
        load: LoadOperation,
        delete_extra: bool,
    },
    /// Puts back what `load` inserted, updated or deleted.
    Undo {
        load: LoadId,
    },
    Retry(RetryOperation),
    /// Records the files up to a day as loaded, without reading them.
    Baseline {
        /// Without any, the schema file's source.
        locations: Vec<String>,
        until: Date,
    },
}

/// Loading the rows that an earlier load set aside. A policy that is left open is that load's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RetryOperation {
    pub load: LoadId,
    pub overflow: Option<Overflow>,
    pub bad_records: Option<BadRecords>,
    #[serde(skip)]
    pub corrections: Vec<Correction>,
}

impl RetryOperation {
    pub fn of(load: LoadId) -> Self {
        Self {
            load,
            overflow: None,
            bad_records: None,
            corrections: Vec::new(),
        }
    }
}

/// A plain load: all the rows of a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadOperation {
    pub source: Source,
    pub options: LoadOptions,
    pub measure: Measure,
    /// Create the table if it does not exist.
    pub create: bool,
    /// Ignore what the ledger has seen.
    pub reload: bool,
}

impl LoadOperation {
    /// With everything else left to the schema file.
    pub fn of(files: FileSelection) -> Self {
        Self {
            source: Source::Files(files),
            options: LoadOptions::default(),
            measure: Measure::Local,
            create: false,
            reload: false,
        }
    }

    /// `mode` is the word for the one that it has, if that is known.
    fn add_flags(&self, mode: Option<&str>, arguments: &mut Arguments) {
        let options = &self.options;
        self.source.add_flags(arguments);
        arguments.repeat("--mode", mode.or(options.mode.map(Choice::word)));
        arguments.repeat("--key", joined(&options.key));
        add_policy_flags(options.policies, arguments);
        arguments.repeat("--column-overflow", &options.column_overflows);
        arguments.repeat(
            "--measure",
            (self.measure != Measure::Local).then(|| self.measure.word()),
        );
        arguments.switch("--create", self.create);
        arguments.switch("--reload", self.reload);
    }

    fn apply(&mut self, setting: &Setting) -> Option<()> {
        match (setting, &mut self.source) {
            (Setting::Source(location), Source::Files(files)) => {
                files.locations = vec![location.clone()]
            }
            (Setting::Exclude(locations), Source::Files(files)) => files
                .exclusions
                .extend(locations.iter().filter_map(Exclusion::of)),
            (Setting::Key(key), _) => self.options.key.clone_from(key),
            (Setting::Mode(mode), _) => self.options.mode = Some(*mode),
            (Setting::Measure(measure), _) => self.measure = *measure,
            (Setting::Create, _) => self.create = true,
            // A column's own policy would outrank the remedy.
            (Setting::Overflow(overflow), _) => {
                self.options
                    .column_overflows
                    .retain(|own| own.overflow != Overflow::Fail);
                self.options.policies.overflow = Some(*overflow);
            }
            (Setting::Reload, _) => self.reload = true,
            _ => return apply_policy(&mut self.options.policies, setting),
        }
        Some(())
    }
}

fn joined(key: &[String]) -> Option<String> {
    (!key.is_empty()).then(|| key.join(","))
}

fn apply_policy(policies: &mut Policies, setting: &Setting) -> Option<()> {
    match *setting {
        Setting::Overflow(overflow) => policies.overflow = Some(overflow),
        Setting::BadRecords(bad_records) => policies.bad_records = Some(bad_records),
        _ => return None,
    }
    Some(())
}

fn add_policy_flags(
    Policies {
        overflow,
        bad_records,
        max_rejects,
    }: Policies,
    arguments: &mut Arguments,
) {
    arguments.repeat("--overflow", overflow.map(Choice::word));
    arguments.repeat("--bad-records", bad_records.map(Choice::word));
    arguments.repeat("--max-rejects", max_rejects);
}

impl Operation {
    /// The command that does it.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Load(_) => "load",
            Self::Replay { .. } => "replay",
            Self::Restore { .. } => "restore",
            Self::Diff(_) => "diff",
            Self::Repair { .. } => "repair",
            Self::Undo { .. } => "undo",
            Self::Retry(_) => "retry",
            Self::Baseline { .. } => "baseline",
        }
    }

    /// Whether its steps up to Verify compare the table with files, and so are worth a dry run.
    pub fn compares(&self) -> bool {
        matches!(self, Self::Diff(_) | Self::Repair { .. })
    }

    /// `None` if this operation has no such setting.
    fn apply(&mut self, setting: &Setting) -> Option<()> {
        match self {
            Self::Load(load) => return load.apply(setting),
            Self::Repair { delete_extra, .. } if *setting == Setting::DeleteExtra => {
                *delete_extra = true
            }
            Self::Diff(load) | Self::Repair { load, .. } => match setting {
                Setting::Mode(_) | Setting::Measure(_) | Setting::Create | Setting::Reload => {
                    return None;
                }
                _ => return load.apply(setting),
            },
            Self::Undo { .. } => return None,
            Self::Baseline { locations, .. } => match setting {
                Setting::Source(location) => *locations = vec![location.clone()],
                _ => return None,
            },
            Self::Retry(retry) => match *setting {
                Setting::Overflow(overflow) => retry.overflow = Some(overflow),
                Setting::BadRecords(bad_records) => retry.bad_records = Some(bad_records),
                _ => return None,
            },
            Self::Replay { search, policies } => match setting {
                Setting::Source(location) => search.sources = vec![location.clone()],
                Setting::Exclude(locations) => search
                    .exclusions
                    .extend(locations.iter().filter_map(Exclusion::of)),
                Setting::IdColumn(column) => search.names.id = Some(column.clone()),
                Setting::ScanAll => search.scan = Scan::All,
                // These carry no value, so only the operator can fill them in.
                Setting::TimeColumn
                | Setting::Streams
                | Setting::Step
                | Setting::Since
                | Setting::Range => {}
                _ => return apply_policy(policies, setting),
            },
            Self::Restore { key, reload, .. } => match setting {
                Setting::Key(columns) => key.clone_from(columns),
                Setting::Reload => *reload = true,
                _ => return None,
            },
        }
        Some(())
    }
}

impl LoadRequest {
    pub fn new(table: TableRef, operation: Operation) -> Self {
        Self {
            table,
            operation,
            run: RunMode::Unattended,
            allow: Vec::new(),
            lock_timeout: DEFAULT_LOCK_TIMEOUT,
            keep_undo: None,
            assignments: Vec::new(),
            is_retry: false,
            day: None,
            is_confirmed: false,
        }
    }

    /// For a diff, the repair of the same rows.
    pub fn repairing(&self) -> Option<Self> {
        let Operation::Diff(load) = self.operation.clone() else {
            return None;
        };
        Some(Self {
            operation: Operation::Repair {
                load,
                delete_extra: false,
            },
            ..self.clone()
        })
    }

    /// For a diff, what would put the same rows right. Changes are not repaired, but applied again.
    pub fn putting_right(&self, context: &Context) -> Option<Self> {
        let spec = context.settings.schemas.of(&self.table).ok().flatten();
        match &self.operation {
            Operation::Diff(load)
                if TableSpec::format_settings(spec.as_ref()).changes.is_some() =>
            {
                let load = LoadOperation {
                    reload: true,
                    ..load.clone()
                };
                Some(Self {
                    operation: Operation::Load(load),
                    ..self.clone()
                })
            }
            _ => self.repairing(),
        }
    }

    /// For a plain load of files, which it reads.
    pub fn files_mut(&mut self) -> Option<&mut FileSelection> {
        match &mut self.operation {
            Operation::Load(LoadOperation {
                source: Source::Files(files),
                ..
            }) => Some(files),
            _ => None,
        }
    }

    /// The same load, of that day alone.
    pub fn for_day(&self, day: Date) -> Self {
        let mut request = Self {
            day: Some(day),
            ..self.clone()
        };
        request
            .files_mut()
            .into_iter()
            .for_each(|files| files.days = Some(Days::one(day)));
        request
    }

    pub fn is_diff(&self) -> bool {
        matches!(self.operation, Operation::Diff(_))
    }

    /// Whether even a dry run, or a read-only dunnage, runs this step.
    pub fn previews(&self, step: StepName) -> bool {
        match step {
            StepName::Inspect => true,
            StepName::Stage | StepName::Trim | StepName::Verify => self.operation.compares(),
            StepName::Publish | StepName::Notify => false,
        }
    }

    pub fn is_stepwise(&self) -> bool {
        self.run == RunMode::Stepwise
    }

    /// The same request with `remedy` applied. `None` if it has no such setting, so that the remedy
    /// must not be offered.
    pub fn with(&self, remedy: &Remedy) -> Option<Self> {
        let mut changed = self.clone();
        match remedy {
            Remedy::Allow(guard) if self.allow.contains(guard) => {}
            Remedy::Allow(guard) => changed.allow.push(*guard),
            Remedy::Set(Setting::LongerLockTimeout) => {
                changed.lock_timeout = self.lock_timeout.saturating_mul(5)
            }
            Remedy::Set(Setting::NoUndo) => changed.keep_undo = Some(Retention::NONE),
            Remedy::Set(setting) => changed.operation.apply(setting)?,
            Remedy::EditFile(_) | Remedy::Open { .. } => return None,
        }
        Some(changed)
    }

    /// The request as it is kept with a run. Its paths then mean the same in any working folder.
    pub fn stored(&self) -> serde_json::Value {
        let mut request = self.clone();
        let sources = match &mut request.operation {
            Operation::Load(load) | Operation::Repair { load, .. } => match &mut load.source {
                Source::Files(files) => &mut files.locations[..],
                Source::Recorded(_) => &mut [],
            },
            Operation::Replay { search, .. } => &mut search.sources[..],
            Operation::Baseline { locations, .. } => &mut locations[..],
            _ => &mut [],
        };
        for source in sources.iter_mut().filter(|source| !source.contains("://")) {
            if let Ok(path) = std::path::absolute(&source) {
                *source = path.display().to_string();
            }
        }
        serde_json::json!(request)
    }

    /// The request with which to take up a failed run again.
    pub fn retrying(run: &Run) -> Option<Self> {
        let request: Self = serde_json::from_value(run.request.clone()?).ok()?;
        Some(Self {
            is_retry: true,
            ..request
        })
    }

    /// The command that does the same unattended. `rules` say what the schema file decided, once
    /// the table has been found.
    pub fn command(&self, context: &Context, rules: Option<&Rules>) -> String {
        let mut arguments = Arguments::default();
        let table = rules.map_or(self.table.to_string(), |rules| {
            rules.table.name().to_string()
        });
        let subject = match &self.operation {
            Operation::Load(load) => {
                load.add_flags(rules.map(|rules| rules.kind.word()), &mut arguments);
                table
            }
            Operation::Diff(load) => {
                load.add_flags(None, &mut arguments);
                table
            }
            Operation::Repair { load, delete_extra } => {
                load.add_flags(None, &mut arguments);
                arguments.switch("--delete-extra", *delete_extra);
                table
            }
            Operation::Undo { load } => load.to_string(),
            Operation::Baseline { locations, until } => {
                arguments.repeat("--until", [until]);
                arguments.repeat("--from", locations);
                table
            }
            Operation::Retry(retry) => {
                arguments.repeat("--overflow", retry.overflow.map(Choice::word));
                arguments.repeat("--bad-records", retry.bad_records.map(Choice::word));
                retry.load.to_string()
            }
            Operation::Replay { search, policies } => {
                arguments.0.extend(search.flags());
                add_policy_flags(*policies, &mut arguments);
                table
            }
            Operation::Restore { load, key, reload } => {
                arguments.repeat("--key", joined(key));
                arguments.switch("--reload", *reload);
                load.to_string()
            }
        };
        arguments.repeat("--allow", self.allow.iter().map(|guard| guard.word()));
        arguments.repeat("--keep-undo", self.keep_undo);
        arguments.switch("--yes", !self.is_diff());
        context.command(self.operation.verb(), &subject, arguments.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load::load_id::NameTag;
    use crate::model::load::mode::Mode;
    use crate::model::source::location::Location;

    fn requests() -> [LoadRequest; 3] {
        let files = FileSelection {
            locations: vec!["s3://b/feed/".into()],
            partitions: vec!["month=02".parse().unwrap()],
            days: crate::model::source::selection::Days::parse(
                "yesterday",
                jiff::civil::date(2024, 3, 1),
            )
            .ok(),
            exclusions: vec!["*.bak".parse().unwrap()],
        };
        let search = Search {
            ranges: vec!["eu:1..9".parse().unwrap()],
            ..Search::default()
        };
        let load = LoadId::new(jiff::Timestamp::UNIX_EPOCH, 7, NameTag(7));
        [
            Operation::Load(LoadOperation::of(files)),
            Operation::Replay {
                search,
                policies: Policies::default(),
            },
            Operation::Restore {
                load,
                key: vec!["id".into()],
                reload: true,
            },
        ]
        .map(|operation| LoadRequest::new("\"A b\".t".parse().unwrap(), operation))
    }

    #[test]
    fn a_request_can_be_stored_and_read_back() {
        for request in requests() {
            let request = request.with(&Remedy::Allow(Waivable::Shrink)).unwrap();
            let stored = serde_json::to_string(&request).unwrap();
            let read: LoadRequest = serde_json::from_str(&stored).unwrap();
            assert_eq!(format!("{read:?}"), format!("{request:?}"));
        }
    }

    #[test]
    fn each_operation_takes_only_its_own_settings() {
        let takes = |setting: Setting| {
            requests().map(|request| request.with(&setting.clone().into()).is_some())
        };
        assert_eq!(takes(Setting::Mode(Mode::Merge)), [true, false, false]);
        assert_eq!(
            takes(Setting::Measure(Measure::Warehouse)),
            [true, false, false]
        );
        assert_eq!(
            takes(Setting::BadRecords(BadRecords::Reject)),
            [true, true, false]
        );
        assert_eq!(takes(Setting::Key(Vec::new())), [true, false, true]);
    }

    #[test]
    fn a_replay_excludes_a_file_from_its_search() {
        let [_, replay, _] = requests();
        let changed = replay
            .with(&Setting::exclude(&Location::s3("b", "bad.csv")).into())
            .unwrap();
        let Operation::Replay { search, .. } = changed.operation else {
            panic!()
        };
        assert_eq!(search.exclusions[0].to_string(), "s3://b/bad.csv");
    }
}
