//! What a search for gaps found. Both faces render this, and `--json` prints it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::error::{Error, Result};
use crate::model::finding::Finding;
use crate::model::gaps::{Accepted, Evidence, Gap, Status, classify};
use crate::model::ids::IdRange;
use crate::model::location::Location;
use crate::model::names::TableName;
use crate::model::sequence::{IdsByStream, Sequence, Stream};
use crate::model::table::Table;
use crate::model::text::{count, plural, some_of};
use crate::model::window::Window;

/// The totals stay exact beyond this; only the list and the search stop.
pub const MOST_RANGES: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Duplicate {
    #[serde(skip_serializing_if = "Stream::is_whole_table")]
    pub stream: Stream,
    pub id: i128,
    pub rows: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gaps {
    pub table: TableName,
    pub id: String,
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
    pub accepted_ids: u128,
    /// IDs that more than one row has.
    pub duplicate_ids: u64,
    pub range_count: u64,
    #[serde(skip)]
    pub(super) ranges_unsearched: u64,
    pub ranges: Vec<Gap>,
    pub duplicates: Vec<Duplicate>,
    pub sources: Vec<Location>,
    pub files_listed: usize,
    /// Those whose IDs were read, and not only their footers.
    pub files_read: usize,
    pub findings: Vec<Finding>,
    /// False while the files are still being searched.
    #[serde(skip)]
    pub complete: bool,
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
            ranges_unsearched: 0,
            ranges: Vec::new(),
            duplicates: Vec::new(),
            sources: Vec::new(),
            files_listed: 0,
            files_read: 0,
            findings: Vec::new(),
            complete: false,
        }
    }

    pub(super) fn expect(&mut self, expected: &IdsByStream) {
        self.spans = expected.iter().filter_map(|(stream, ids)| Some((stream.clone(), ids.hull()?))).collect();
        self.span = self.spans.values().copied().reduce(IdRange::hull);
    }

    /// Gives the ranges their status. Returns the replayable IDs, and the files that hold them.
    pub(super) fn sort_out(
        &mut self,
        missing: &IdsByStream,
        accepted: &Accepted,
        evidence: &Evidence,
    ) -> (IdsByStream, BTreeSet<Location>) {
        self.ranges = classify(missing, accepted, evidence);
        (self.replayable_ids, self.accepted_ids) = (self.ids_with(Status::Replayable), self.ids_with(Status::Accepted));
        self.range_count = self.ranges.len() as u64 + self.ranges_unsearched;
        let (mut ids, mut files) = (IdsByStream::new(), BTreeSet::new());
        for gap in self.with(Status::Replayable) {
            ids.entry(gap.stream.clone()).or_default().insert(gap.ids);
            files.extend(gap.files.iter().cloned());
        }
        self.ranges.truncate(MOST_RANGES);
        if self.ranges_unsearched > 0 {
            let message = format!(
                "only the first {} ranges are listed and searched; choose others with --range or --since",
                count(MOST_RANGES)
            );
            self.findings.push(Finding::warning("many-ranges", message));
        }
        (ids, files)
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = &Gap> {
        self.ranges.iter().filter(move |gap| gap.status == status)
    }

    pub fn ids_with(&self, status: Status) -> u128 {
        self.with(status).fold(0, |sum, gap| sum.saturating_add(gap.ids.size()))
    }

    /// Missing, and not accepted.
    pub fn open_ids(&self) -> u128 {
        self.missing_ids - self.accepted_ids
    }

    pub fn summary(&self) -> String {
        let Some(span) = self.span else {
            let during = if self.window.is_open() { "" } else { " in this window" };
            return format!("no row{during} has a value in {}", self.id);
        };
        let scope = if self.by.is_empty() { span.describe() } else { plural(self.spans.len(), "stream") };
        let mut summary = match self.missing_ids {
            0 => format!("no {} is missing from {scope}", self.id),
            ids => format!("{} missing from {scope}, in {}", plural(ids, "ID"), plural(self.range_count, "range")),
        };
        if self.with(Status::Unchecked).count() < self.ranges.len() {
            let shares = [Status::Replayable, Status::Absent, Status::Unchecked, Status::Accepted]
                .map(|status| (self.ids_with(status), status.word()));
            let shares = shares.iter().filter(|(ids, _)| *ids > 0).map(|(ids, word)| format!("{} {word}", count(ids)));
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
            Status::Replayable => some_of(gap.files.iter().map(Location::name)),
            Status::Accepted => gap.reason.clone().unwrap_or_default(),
            Status::Absent => "in no file searched".into(),
            Status::Unchecked => String::new(),
        }
    }

    /// Never writes over a file.
    pub async fn save(&self, path: &str) -> Result<()> {
        // A spreadsheet would take these beginnings for a formula.
        let text =
            |text: String| if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text };
        let mut csv = csv::Writer::from_writer(Vec::new());
        let rows = self.ranges.iter().map(|gap| {
            let files: Vec<&str> = gap.files.iter().map(Location::as_str).collect();
            [
                text(gap.stream.to_string()),
                gap.ids.first.to_string(),
                gap.ids.last.to_string(),
                gap.ids.size().to_string(),
                gap.status.word().into(),
                files.join("\n"),
                text(gap.reason.clone().unwrap_or_default()),
            ]
        });
        for row in [["stream", "first", "last", "missing", "status", "files", "reason"].map(String::from)]
            .into_iter()
            .chain(rows)
        {
            csv.write_record(row).map_err(Error::internal)?;
        }
        crate::ops::write_new(path.as_ref(), &csv.into_inner().map_err(Error::internal)?).await
    }
}
