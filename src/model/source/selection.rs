//! Which objects of a source are wanted: `--partition`, `--date` and `--exclude`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use globset::{Glob, GlobMatcher};
use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use super::location::NULL_FOLDER;
use super::location::{Location, PartitionFolder};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::schema::spec::TableSpec;

/// Gives the value of a folder with this key in its one canonical spelling, so that `01` and `1`
/// compare equal.
pub type ValueNormaliser = Arc<dyn Fn(&str, &str) -> String + Send + Sync>;

/// The filters that decide which of a source's objects are read.
#[derive(Clone, Default)]
pub struct Selection {
    pub partitions: Vec<PartitionFilter>,
    pub days: Option<Days>,
    pub exclusions: Vec<Exclusion>,
    /// Folders above the source that is being listed, which a path in an exclusion may also start
    /// from.
    pub bases: Vec<Location>,
    /// Where days are chosen by the names of files, the starts of the paths that are wanted.
    pub starts: Vec<DayStart>,
    /// Without one, partition values are compared as they are written.
    pub normaliser: Option<ValueNormaliser>,
    /// For a feed of full snapshots, its `dated`. Only the newest of them is then wanted.
    pub snapshots: Option<String>,
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selection")
            .field(&self.partitions)
            .field(&self.days)
            .field(&self.exclusions)
            .finish()
    }
}

impl Selection {
    /// Everything but what the schema file and `exclusions` leave out.
    pub fn excluding(spec: Option<&TableSpec>, exclusions: &[Exclusion]) -> Self {
        let stated = spec.iter().flat_map(|spec| &spec.exclude);
        Self {
            exclusions: stated.chain(exclusions).cloned().collect(),
            snapshots: spec
                .filter(|spec| spec.snapshots)
                .and_then(|spec| spec.dated.clone()),
            ..Self::default()
        }
    }

    /// Filters on one key are alternatives; filters on different keys must all hold.
    pub fn admits(&self, location: &Location) -> bool {
        if !self.starts.is_empty() && !self.starts.iter().any(|start| start.begins(location)) {
            return false;
        }
        if self.partitions.is_empty() {
            return true;
        }
        let folders = location.partitions();
        self.partitions.iter().all(|filter| {
            self.partitions.iter().any(|other| {
                other.key.eq_ignore_ascii_case(&filter.key) && self.matches(other, &folders)
            })
        })
    }

    pub fn matches(&self, filter: &PartitionFilter, folders: &[PartitionFolder]) -> bool {
        let is_wanted = |value: &str| {
            value == filter.value
                || self.normaliser.as_ref().is_some_and(|spell| {
                    spell(&filter.key, value) == spell(&filter.key, &filter.value)
                })
        };
        let mut named = folders
            .iter()
            .filter(|folder| folder.key.eq_ignore_ascii_case(&filter.key));
        named.any(|folder| is_wanted(folder.value.as_deref().unwrap_or(NULL_FOLDER)))
    }

    /// The start of the snapshot that a file of one of `sources` belongs to.
    pub fn snapshot_of(&self, file: &Location, sources: &[&Location]) -> Option<Timestamp> {
        let pattern = self.snapshots.as_ref()?;
        let mut paths = self
            .bases
            .iter()
            .chain(sources.iter().copied())
            .filter_map(|base| file.below(base));
        paths.find_map(|path| dated_span(pattern, path)?.since)
    }

    pub fn excludes(&self, location: &Location, source: &Location) -> bool {
        let paths = self
            .bases
            .iter()
            .chain([source])
            .filter_map(|base| location.below(base));
        let forms = paths.chain([location.name(), location.as_str()]);
        self.exclusions
            .iter()
            .any(|exclusion| forms.clone().any(|form| exclusion.0.is_match(form)))
    }
}

/// `KEY=VALUE`: only the files in that partition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionFilter {
    pub key: String,
    value: String,
}

impl FromStr for PartitionFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((key, value)) if !key.is_empty() => Ok(Self {
                key: key.into(),
                value: value.into(),
            }),
            _ => Err(Error::new(
                Code::Usage,
                format!("`{text}` is not KEY=VALUE, such as month=02"),
            )),
        }
    }
}

impl fmt::Display for PartitionFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// A pattern for the names or paths of files to leave out.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Exclusion(GlobMatcher);

impl Serialize for Exclusion {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl TryFrom<String> for Exclusion {
    type Error = Error;

    fn try_from(glob: String) -> Result<Self> {
        glob.parse()
    }
}

impl Exclusion {
    /// That object, and no other.
    pub fn of(object: &Location) -> Option<Self> {
        Self::exactly(object.as_str())
    }

    pub fn exactly(path: &str) -> Option<Self> {
        globset::escape(path).replace('\\', "\\\\").parse().ok()
    }
}

impl FromStr for Exclusion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Glob::new(text)
            .map(|glob| Self(glob.compile_matcher()))
            .map_err(|cause| Error::new(Code::Usage, cause.to_string()))
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.glob().glob())
    }
}

/// How the paths of one day's files begin: with a folder, or with a folder and the start of a name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DayStart {
    pub path: Location,
    /// The path ends in a number without padding, which `2026-1-2` would otherwise share with
    /// `2026-1-20`.
    pub is_unpadded: bool,
}

impl DayStart {
    pub fn folder(folder: Location) -> Self {
        Self {
            path: folder,
            is_unpadded: false,
        }
    }

    pub fn begins(&self, file: &Location) -> bool {
        file.as_str()
            .strip_prefix(self.path.as_str())
            .is_some_and(|rest| {
                let goes_on_with_digit =
                    self.is_unpadded && rest.starts_with(|c: char| c.is_ascii_digit());
                self.path.is_folder() || !(rest.contains('/') || goes_on_with_digit)
            })
    }
}

/// Days in UTC, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Days {
    first: Date,
    last: Date,
}

impl Days {
    const MAX_DAYS: i32 = 3_700;

    pub fn one(day: Date) -> Self {
        Self {
            first: day,
            last: day,
        }
    }

    /// `None` for several.
    pub fn single(self) -> Option<Date> {
        (self.first == self.last).then_some(self.first)
    }

    pub fn each(self) -> impl Iterator<Item = Date> {
        std::iter::successors(Some(self.first), |day| day.tomorrow().ok())
            .take_while(move |day| *day <= self.last)
    }

    /// Those that `window` touches, if it has both ends.
    pub fn of(window: Window) -> Option<Self> {
        let day = |time: Timestamp| Offset::UTC.to_datetime(time).date();
        Some(Self {
            first: day(window.since?),
            last: day(window
                .until?
                .checked_sub(SignedDuration::from_nanos(1))
                .ok()?),
        })
    }

    pub fn window(self) -> Option<Window> {
        let start = |day: Date| Offset::UTC.to_timestamp(day.into()).ok();
        Some(Window {
            since: Some(start(self.first)?),
            until: Some(start(self.last.tomorrow().ok()?)?),
        })
    }

    pub fn parse(text: &str, today: Date) -> Result<Self> {
        let wrong = |cause: &str| {
            Error::new(Code::Usage, format!("{text}: {cause}"))
                .hint("Write 2024-02-29, 2024-02-01..2024-02-29, today or yesterday.")
        };
        let day = |word: &str| match word {
            "today" => Ok(today),
            "yesterday" => today.yesterday().map_err(Error::internal),
            _ => Date::strptime("%Y-%m-%d", word).map_err(|_| wrong("not a day of the calendar")),
        };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let days = Self {
            first: day(first)?,
            last: day(last)?,
        };
        match (days.last - days.first).get_days() {
            ..0 => Err(wrong("the last day is before the first")),
            0..=Self::MAX_DAYS => Ok(days),
            _ => Err(wrong("more than ten years at once")),
        }
    }

    /// The paths below the source that `pattern` gives these days. An hourly pattern is cut back to
    /// its day. A path without a final slash is a folder, or else the start of the names of files.
    pub fn paths(self, pattern: &str) -> Result<BTreeSet<String>> {
        let daily = daily_pattern(pattern);
        let wrong = |cause: String| {
            Error::new(Code::Config, format!("`dated: {pattern}` {cause}")).hint(
                "Write the folders with %Y, %m and %d, such as year=%Y/month=%m/day=%d/, and \
                     any %H after those.",
            )
        };
        if !daily.contains('%') || (pattern.contains("%d") && !daily.contains("%d")) {
            return Err(wrong("gives no folder to a day".into()));
        }
        self.each()
            .map(|day| {
                jiff::fmt::strtime::format(&daily, day)
                    .map_err(|cause| wrong(format!("cannot be filled in: {cause}")))
            })
            .collect()
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            write!(f, "{}", self.first)
        } else {
            write!(f, "{}..{}", self.first, self.last)
        }
    }
}

fn daily_pattern(pattern: &str) -> String {
    let pattern = pattern.trim_start_matches('/').trim_end_matches('*');
    let Some(hour) = ["%H", "%-H"].iter().find_map(|field| pattern.find(field)) else {
        return pattern.into();
    };
    let folders = pattern[..hour].rfind('/').map_or(0, |slash| slash + 1);
    let is_in_name = !pattern[hour..].contains('/') && pattern[folders..hour].contains('%');
    pattern[..if is_in_name { hour } else { folders }].into()
}

pub fn ends_unpadded(pattern: &str) -> bool {
    ["%-d", "%-m"]
        .iter()
        .any(|field| daily_pattern(pattern).ends_with(field))
}

/// The time that an object's folders, or the start of its name, stand for. `path` starts below the
/// source, as `pattern` does.
pub fn dated_span(pattern: &str, path: &str) -> Option<Window> {
    let pattern = pattern.trim_start_matches('/').trim_end_matches('*');
    let (parsed, _) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(pattern, path).ok()?;
    let day = Date::new(
        parsed.year()?,
        parsed.month().unwrap_or(1),
        parsed.day().unwrap_or(1),
    )
    .ok()?;
    let start = day.to_datetime(jiff::civil::Time::new(parsed.hour().unwrap_or(0), 0, 0, 0).ok()?);
    let length = match (parsed.hour(), parsed.day(), parsed.month()) {
        (Some(_), ..) => 1.hour(),
        (_, Some(_), _) => 1.day(),
        (.., Some(_)) => 1.month(),
        _ => 1.year(),
    };
    let [since, until] =
        [start, start.checked_add(length).ok()?].map(|time| Offset::UTC.to_timestamp(time).ok());
    Some(Window { since, until })
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    fn folders(days: &str, pattern: &str) -> Result<Vec<String>> {
        Ok(Days::parse(days, date(2024, 3, 1))?
            .paths(pattern)?
            .into_iter()
            .collect())
    }

    #[test]
    fn days_become_folders() {
        assert_eq!(
            folders("yesterday..today", "%Y/%m/%d/%H/").unwrap(),
            ["2024/02/29/", "2024/03/01/"]
        );
        assert_eq!(
            folders("2024-02-01..2024-02-29", "year=%Y/month=%m").unwrap(),
            ["year=2024/month=02"]
        );
        assert_eq!(
            folders("today", "%Y/%-m/%Y-%m-%d-%H").unwrap(),
            ["2024/3/2024-03-01-"]
        );
        assert_eq!(folders("today", "%Y/%m/%d/%H").unwrap(), ["2024/03/01/"]);
    }

    #[test]
    fn impossible_days_and_patterns_are_refused() {
        for (days, pattern) in [
            ("2023-02-29", "%Y"),
            ("today..yesterday", "%Y"),
            ("01/02/2024", "%Y"),
            ("today", "%Y/%m-%d-%H/"),
        ] {
            assert!(folders(days, pattern).is_err(), "{days} {pattern}");
        }
    }

    #[test]
    fn one_key_gives_alternatives_and_two_keys_narrow() {
        let partitions = ["m=1", "m=2", "y=9"]
            .map(|text| text.parse().unwrap())
            .into();
        let selection = Selection {
            partitions,
            ..Selection::default()
        };
        let admits = |key: &str| selection.admits(&Location::s3("b", key));
        assert_eq!(
            [
                admits("y=9/m=2/a"),
                admits("y=8/m=2/a"),
                admits("y=9/m=3/a")
            ],
            [true, false, false]
        );
    }
}
