//! What a search for gaps found. Both faces render this, and `--json` prints it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::holes::Holes;
use crate::model::checks::gaps::{Accepted, Evidence, Gap, Status, classify};
use crate::model::checks::ids::{IdRange, Step};
use crate::model::checks::sequence::{IdsByStream, Sequence, Stream};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Finding, Remedy, Result, Setting};
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::model::source::location::{Location, some_files};
use crate::model::text::{count, plural, some_of, spreadsheet_text};
use crate::ops::new_file::write_new;

/// A command prints no more than these. Everything else that is said or done goes by all of them.
const RANGES_LISTED: usize = 100_000;

/// An ID that the table has more than once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Duplicate {
    #[serde(skip_serializing_if = "Stream::is_whole_table")]
    pub stream: Stream,
    pub id: i128,
    pub rows: u64,
}

/// The result of a search for missing rows.
#[derive(Debug, Clone, Serialize)]
pub struct Gaps {
    pub table: TableName,
    pub id: String,
    pub step: Step,
    pub by: Vec<String>,
    #[serde(flatten)]
    pub window: Window,
    /// From the lowest ID looked at to the highest; `None` if there is none.
    pub span: Option<IdRange>,
    #[serde(skip)]
    pub spans: BTreeMap<Stream, IdRange>,
    /// Whatever their status.
    pub missing_ids: u128,
    pub replayable_ids: u128,
    pub absent_ids: u128,
    pub unchecked_ids: u128,
    pub accepted_ids: u128,
    /// Those of the accepted IDs that have been found in a file since.
    pub turned_up_ids: u128,
    /// IDs that more than one row has.
    pub duplicate_ids: u64,
    pub range_count: u64,
    #[serde(serialize_with = "serialize_listed")]
    pub ranges: Vec<Gap>,
    pub duplicates: Vec<Duplicate>,
    pub sources: Vec<Location>,
    pub files_listed: usize,
    /// Those whose IDs were read, and not only their footers.
    pub files_read: usize,
    /// Those that may hold missing rows, and that the budget did not reach.
    pub files_unread: usize,
    pub findings: Vec<Finding>,
    /// False while the files are still being searched.
    #[serde(skip)]
    pub complete: bool,
}

/// In order. Where there are too many, the accepted ones give way first.
fn listed(ranges: &[Gap]) -> impl Iterator<Item = &Gap> {
    let mut room_for_accepted =
        0..RANGES_LISTED.saturating_sub(ranges.iter().filter(|gap| gap.is_open()).count());
    ranges
        .iter()
        .filter(move |gap| gap.is_open() || room_for_accepted.next().is_some())
        .take(RANGES_LISTED)
}

fn serialize_listed<S: serde::Serializer>(
    ranges: &[Gap],
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_seq(listed(ranges))
}

impl Gaps {
    pub(super) fn new(table: &Table, sequence: &Sequence, window: Window) -> Self {
        Self {
            table: table.name().clone(),
            id: table.columns[sequence.id].name.clone(),
            by: table.names(&sequence.by),
            window,
            span: None,
            spans: BTreeMap::new(),
            missing_ids: 0,
            replayable_ids: 0,
            accepted_ids: 0,
            duplicate_ids: 0,
            range_count: 0,
            step: sequence.step,
            absent_ids: 0,
            unchecked_ids: 0,
            turned_up_ids: 0,
            files_unread: 0,
            ranges: Vec::new(),
            duplicates: Vec::new(),
            sources: Vec::new(),
            files_listed: 0,
            files_read: 0,
            findings: Vec::new(),
            complete: false,
        }
    }

    /// With the table's holes, each under its status.
    pub(super) fn filled(
        mut self,
        holes: &Holes,
        accepted: &Accepted,
        evidence: &Evidence,
    ) -> Self {
        let spans = holes
            .searched
            .iter()
            .filter_map(|(stream, ids)| Some((stream.clone(), self.step.ids_in(ids.hull()?)?)));
        self.spans = spans.collect();
        self.span = self.spans.values().copied().reduce(IdRange::hull);
        self.duplicate_ids = holes.duplicate_ids;
        self.duplicates = holes.duplicates.clone();
        self.ranges = classify(&holes.missing, self.step, accepted, evidence);
        self.range_count = self.ranges.len() as u64;
        self.missing_ids = self.ids_where(|_| true);
        [
            self.replayable_ids,
            self.absent_ids,
            self.unchecked_ids,
            self.accepted_ids,
        ] = [
            Status::Replayable,
            Status::Absent,
            Status::Unchecked,
            Status::Accepted,
        ]
        .map(|status| self.ids_where(|gap| gap.status == status));
        self.turned_up_ids = self.ids_where(|gap| gap.turned_up);

        if self.turned_up_ids > 0 {
            let ranges = some_of(self.turned_up().map(Gap::range));
            let message = format!(
                "{} turned up in a file: {ranges}",
                plural(self.turned_up_ids, "accepted ID")
            );
            let first = self
                .turned_up()
                .next()
                .map(|gap| gap.range().to_string())
                .unwrap_or_default();
            let finding = Finding::warning(Code::TurnedUp, message)
                .hint("A replay loads them once their range has been reopened.");
            self.findings.push(
                finding
                    .remedy(Setting::Reopen(first.clone()))
                    .remedy(Setting::Accept(first)),
            );
        }
        if let Some(IdRange { first, last }) = holes.off_step {
            let message = format!(
                "{first} is followed by {last}, which is no whole number of steps of {} later",
                self.step.size()
            );
            self.findings.push(Finding::warning(Code::OffStep, message));
        }
        if self.ranges.len() > RANGES_LISTED {
            let message = format!(
                "a command lists {} of the ranges; the totals, a replay and a saved list cover all",
                count(RANGES_LISTED)
            );
            self.findings.push(Finding::note(Code::ManyRanges, message));
        }
        self
    }

    pub fn listed(&self) -> impl Iterator<Item = &Gap> {
        listed(&self.ranges)
    }

    pub fn turned_up(&self) -> impl Iterator<Item = &Gap> {
        self.ranges.iter().filter(|gap| gap.turned_up)
    }

    /// The numbers that the replayable IDs cover.
    pub fn replayable(&self) -> IdsByStream {
        let mut ids = IdsByStream::new();
        for gap in self.with(Status::Replayable) {
            ids.entry(gap.stream.clone())
                .or_default()
                .insert(self.step.cover(gap.ids));
        }
        ids
    }

    pub fn finding(&self, codes: &[Code]) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|finding| codes.contains(&finding.code))
    }

    /// A file that was not read may be the very one that is missing, so that is no clean bill
    /// either.
    pub fn is_clean(&self) -> bool {
        self.open_ids() + self.turned_up_ids == 0
            && self
                .finding(&[Code::UnreadableFile, Code::NotSearched, Code::Source])
                .is_none()
    }

    /// The files that could not be searched.
    pub fn unreadable_files(&self) -> Vec<Location> {
        let remedies = self
            .findings
            .iter()
            .filter(|finding| finding.code == Code::UnreadableFile)
            .flat_map(|finding| &finding.hint.remedies);
        let files = remedies.flat_map(|remedy| match remedy {
            Remedy::Set(Setting::Exclude(files)) => files.clone(),
            _ => Vec::new(),
        });
        files.collect()
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = &Gap> {
        self.ranges.iter().filter(move |gap| gap.status == status)
    }

    fn ids_where(&self, is_counted: impl Fn(&Gap) -> bool) -> u128 {
        self.ranges
            .iter()
            .filter(|gap| is_counted(gap))
            .fold(0, |sum, gap| sum.saturating_add(gap.id_count))
    }

    /// Missing, and not accepted.
    pub fn open_ids(&self) -> u128 {
        self.missing_ids - self.accepted_ids
    }

    pub fn summary(&self) -> String {
        let Some(span) = self.span else {
            let during = if self.window.is_open() {
                ""
            } else {
                " in this window"
            };
            return format!("no row{during} has a value in {}", self.id);
        };
        let scope = if self.by.is_empty() {
            span.describe()
        } else {
            plural(self.spans.len(), "stream")
        };
        let mut summary = match self.missing_ids {
            0 => format!("no {} is missing from {scope}", self.id),
            ids => format!(
                "{} missing from {scope}, in {}",
                plural(ids, "ID"),
                plural(self.range_count, "range")
            ),
        };
        if self.unchecked_ids < self.missing_ids || (self.missing_ids > 0 && self.files_listed > 0)
        {
            let shares = [
                (self.replayable_ids, Status::Replayable),
                (self.absent_ids, Status::Absent),
                (self.unchecked_ids, Status::Unchecked),
                (self.accepted_ids, Status::Accepted),
            ]
            .map(|(ids, status)| (ids, status.word()));
            let shares = shares
                .iter()
                .filter(|(ids, _)| *ids > 0)
                .map(|(ids, word)| format!("{} {word}", count(ids)));
            summary += &format!(": {}", shares.collect::<Vec<String>>().join(", "));
        }
        if self.duplicate_ids > 0 {
            summary += &format!("; {} repeated", plural(self.duplicate_ids, "ID"));
        }
        summary
    }

    /// A gap's files or its reason, in a few words.
    pub fn remark(&self, gap: &Gap) -> String {
        match gap.status {
            Status::Replayable => some_files(&gap.files),
            Status::Accepted if gap.turned_up => {
                format!("turned up in {}", some_files(&gap.files))
            }
            Status::Accepted => gap.reason.clone().unwrap_or_default(),
            Status::Absent => "in no file".into(),
            Status::Unchecked if self.files_listed > 0 => "may be in an unread file".into(),
            Status::Unchecked => String::new(),
        }
    }

    /// Never writes over a file.
    pub async fn save(&self, path: &str) -> Result<()> {
        let text = |text: String| spreadsheet_text(&text).into_owned();
        let mut csv = csv::Writer::from_writer(Vec::new());
        let rows = self.ranges.iter().map(|gap| {
            let files: Vec<&str> = gap.files.iter().map(Location::as_str).collect();
            [
                text(gap.stream.to_string()),
                gap.ids.first.to_string(),
                gap.ids.last.to_string(),
                gap.id_count.to_string(),
                gap.status.word().into(),
                files.join("\n"),
                text(gap.reason.clone().unwrap_or_default()),
            ]
        });
        for row in [[
            "stream", "first", "last", "missing", "status", "files", "reason",
        ]
        .map(String::from)]
        .into_iter()
        .chain(rows)
        {
            csv.write_record(row).map_err(Error::internal)?;
        }
        write_new(path.as_ref(), &csv.into_inner().map_err(Error::internal)?).await
    }
}
