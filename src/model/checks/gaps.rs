//! From missing IDs and what is known about them to ranges that each have one status.

use std::collections::{BTreeMap, BTreeSet};

use rangemap::RangeInclusiveMap;
use serde::Serialize;

use super::ids::{IdRange, IdSet, Step};
use super::sequence::{IdsByStream, Stream, StreamRange};
use crate::model::source::location::Location;

/// Ends the ledger's reason for IDs that were known to be in a file when they were accepted.
pub const KNOWN_TO_BE_IN_FILES: &str = " [in a file when accepted]";

/// A run of missing IDs that share a status.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Gap {
    #[serde(skip_serializing_if = "Stream::is_whole_table")]
    pub stream: Stream,
    #[serde(flatten)]
    pub ids: IdRange,
    /// Fewer than lie between its ends, where the sequence has a step.
    #[serde(skip)]
    pub id_count: u128,
    pub status: Status,
    pub files: Vec<Location>,
    /// Why it was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// It was accepted as lost, and a file has been found to hold it since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub turned_up: bool,
}

impl Gap {
    pub fn range(&self) -> StreamRange {
        StreamRange::of(&self.stream, self.ids)
    }

    /// Whether it calls for somebody to act.
    pub fn is_open(&self) -> bool {
        self.status != Status::Accepted || self.turned_up
    }
}

/// What is known about a range of missing IDs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every ID of it has been read in a file.
    Replayable,
    /// Every file of the source has been read or ruled out, and none holds it.
    Absent,
    Accepted,
    /// There is no source, or a file that might hold it has not been read.
    Unchecked,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Replayable => "replayable",
            Self::Absent => "absent",
            Self::Accepted => "accepted",
            Self::Unchecked => "unchecked",
        }
    }
}

/// How much of a file is in the table, going by its IDs. Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Missing,
    Partial,
    Unchecked,
    Loaded,
}

impl Presence {
    pub fn word(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Partial => "partial",
            Self::Unchecked => "unchecked",
            Self::Loaded => "loaded",
        }
    }

    /// Several files in a few words, such as `2 missing, 1 partial`.
    pub fn summary(files: impl IntoIterator<Item = Self>) -> String {
        let mut counts: BTreeMap<Self, u64> = BTreeMap::new();
        files
            .into_iter()
            .for_each(|presence| *counts.entry(presence).or_default() += 1);
        if counts.remove(&Self::Loaded).is_some() && counts.is_empty() {
            return Self::Loaded.word().into();
        }
        let shares = counts.iter().map(|(presence, files)| {
            format!("{} {}", crate::model::text::count(files), presence.word())
        });
        shares.collect::<Vec<String>>().join(", ")
    }
}

/// The reasons that people have given for accepting IDs, under each stream's label.
pub type Accepted = BTreeMap<String, RangeInclusiveMap<i128, String>>;

/// What a search of the lake found.
#[derive(Debug, Default)]
pub struct Evidence {
    /// The missing IDs that were read in each object.
    pub held: BTreeMap<Location, IdsByStream>,
    /// Those of the objects that also hold IDs which are not missing.
    pub partly_loaded: BTreeSet<Location>,
    /// The missing IDs that no unread file or record can hold.
    pub searched: IdsByStream,
}

/// In order of stream and ID. What a person has accepted stays accepted, even if a file holds it.
pub fn classify(
    missing: &IdsByStream,
    step: Step,
    accepted: &Accepted,
    evidence: &Evidence,
) -> Vec<Gap> {
    let mut holders: BTreeMap<&Stream, Vec<(&Location, &IdSet)>> = BTreeMap::new();
    for (file, held) in &evidence.held {
        held.iter()
            .for_each(|(stream, ids)| holders.entry(stream).or_default().push((file, ids)));
    }
    let mut all = Vec::new();
    for (stream, missing) in missing {
        let holders = holders.remove(stream).unwrap_or_default();
        let in_files: IdSet = holders.iter().flat_map(|(_, ids)| ids.ranges()).collect();
        let mut gaps: Vec<Gap> = Vec::new();
        let mut add = |ids: IdSet, status: Status, reason: Option<&str>, turned_up: bool| {
            gaps.extend(
                ids.ranges()
                    .filter_map(|covered| step.ids_in(covered))
                    .map(|ids| Gap {
                        stream: stream.clone(),
                        ids,
                        id_count: step.count(ids),
                        status,
                        files: Vec::new(),
                        reason: reason.map(str::to_owned),
                        turned_up,
                    }),
            );
        };

        let mut open = missing.clone();
        for (run, reason) in accepted
            .get(&stream.to_string())
            .into_iter()
            .flat_map(|reasons| reasons.iter())
        {
            let mut taken = open.take(
                &IdRange::between(*run.start(), *run.end())
                    .into_iter()
                    .collect(),
            );
            let knowingly = reason.strip_suffix(KNOWN_TO_BE_IN_FILES);
            if knowingly.is_none() {
                add(taken.take(&in_files), Status::Accepted, Some(reason), true);
            }
            add(taken, Status::Accepted, knowingly.or(Some(reason)), false);
        }
        add(open.take(&in_files), Status::Replayable, None, false);
        if let Some(searched) = evidence.searched.get(stream) {
            add(open.take(searched), Status::Absent, None, false);
        }
        add(open, Status::Unchecked, None, false);

        gaps.sort_by_key(|gap| gap.ids);
        name_files(&mut gaps, &holders);
        all.append(&mut gaps);
    }
    all
}

/// `gaps` are of one stream, and in order.
fn name_files(gaps: &mut [Gap], holders: &[(&Location, &IdSet)]) {
    for (file, ids) in holders
        .iter()
        .flat_map(|(file, held)| held.ranges().map(move |ids| (*file, ids)))
    {
        let from = gaps.partition_point(|gap| gap.ids.last < ids.first);
        for gap in gaps[from..]
            .iter_mut()
            .take_while(|gap| gap.ids.first <= ids.last)
        {
            if gap.files.last() != Some(file) {
                gap.files.push(file.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partly_covered_gap_is_split() {
        let ids = |text: &str| -> IdsByStream {
            [(Stream::default(), text.parse().into_iter().collect())].into()
        };
        let evidence = Evidence {
            held: [
                (Location::local("/a"), ids("1..4")),
                (Location::local("/b"), ids("4..6")),
            ]
            .into(),
            searched: ids("1..8"),
            ..Evidence::default()
        };
        let accepted: Accepted = [(String::new(), [(1..=1, "test row".to_owned())].into())].into();
        let gaps = classify(&ids("1..10"), Step::ONE, &accepted, &evidence);
        let shown: Vec<String> = gaps
            .iter()
            .map(|gap| format!("{} {} {}", gap.ids, gap.status.word(), gap.files.len()))
            .collect();
        assert_eq!(
            shown,
            [
                "1..1 accepted 1",
                "2..6 replayable 2",
                "7..8 absent 0",
                "9..10 unchecked 0"
            ]
        );
        assert!(gaps[0].turned_up);
    }
}
