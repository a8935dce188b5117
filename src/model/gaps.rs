//! From missing IDs and what is known about them to ranges that each have one status.

use std::collections::BTreeMap;

use rangemap::RangeInclusiveMap;
use serde::Serialize;

use super::ids::{IdRange, IdSet};
use super::location::Location;
use super::sequence::{IdsByStream, Stream, StreamRange};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Gap {
    #[serde(skip_serializing_if = "Stream::is_whole_table")]
    pub stream: Stream,
    #[serde(flatten)]
    pub ids: IdRange,
    pub status: Status,
    pub files: Vec<Location>,
    /// Why it was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Gap {
    pub fn range(&self) -> StreamRange {
        StreamRange::of(&self.stream, self.ids)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every ID of it has been read in a file.
    Replayable,
    /// It is in no file that was searched.
    Absent,
    Accepted,
    /// There is no source, or a file that might hold it could not be read.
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

/// What people have said about missing IDs: for each stream's label, their reasons.
pub type Accepted = BTreeMap<String, RangeInclusiveMap<i128, String>>;

/// What a search of the lake found.
#[derive(Debug, Default)]
pub struct Evidence {
    /// The missing IDs that were read in each object.
    pub held: BTreeMap<Location, IdsByStream>,
    /// IDs that might be in something that was not read.
    pub doubtful: IdSet,
}

/// In order of stream and ID. What a person has accepted stays accepted, even if a file holds it.
pub fn classify(missing: &IdsByStream, accepted: &Accepted, evidence: &Evidence) -> Vec<Gap> {
    let mut all = Vec::new();
    for (stream, missing) in missing {
        let gap = |status: Status| move |ids| Gap { stream: stream.clone(), ids, status, files: vec![], reason: None };
        let held = || evidence.held.iter().filter_map(|(file, ids)| Some((file, ids.get(stream)?)));
        let (mut open, mut gaps): (IdSet, Vec<Gap>) = (missing.clone(), Vec::new());
        for (run, reason) in accepted.get(&stream.to_string()).into_iter().flat_map(|reasons| reasons.iter()) {
            let taken = open.take(&IdRange::between(*run.start(), *run.end()).into_iter().collect());
            gaps.extend(taken.ranges().map(|ids| Gap { reason: Some(reason.clone()), ..gap(Status::Accepted)(ids) }));
        }
        let in_files: IdSet = held().flat_map(|(_, ids)| ids.ranges()).collect();
        gaps.extend(open.take(&in_files).ranges().map(gap(Status::Replayable)));
        gaps.extend(open.take(&evidence.doubtful).ranges().map(gap(Status::Unchecked)));
        gaps.extend(open.ranges().map(gap(Status::Absent)));
        gaps.sort_by_key(|gap| gap.ids);

        for (file, ids) in held().flat_map(|(file, held)| held.ranges().map(move |ids| (file, ids))) {
            let from = gaps.partition_point(|gap| gap.ids.last < ids.first);
            for gap in gaps[from..].iter_mut().take_while(|gap| gap.ids.first <= ids.last) {
                if gap.files.last() != Some(file) {
                    gap.files.push(file.clone());
                }
            }
        }
        all.append(&mut gaps);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partly_covered_gap_is_split() {
        let ids = |text: &str| -> IdsByStream { [(Stream::default(), text.parse().into_iter().collect())].into() };
        let evidence = Evidence {
            held: [(Location::local("/a"), ids("1..4")), (Location::local("/b"), ids("4..6"))].into(),
            doubtful: "9..99".parse().into_iter().collect(),
        };
        let accepted: Accepted = [(String::new(), [(1..=1, "test row".to_owned())].into())].into();
        let gaps = classify(&ids("1..10"), &accepted, &evidence);
        let shown: Vec<String> =
            gaps.iter().map(|gap| format!("{} {} {}", gap.ids, gap.status.word(), gap.files.len())).collect();
        assert_eq!(shown, ["1..1 accepted 1", "2..6 replayable 2", "7..8 absent 0", "9..10 unchecked 0"]);
    }
}
