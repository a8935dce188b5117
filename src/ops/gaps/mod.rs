//! The runs of IDs that a table lacks, and the files that hold them.
//!
//! The table and the lake together say where IDs are expected. Then the table says which of those
//! it lacks, and the lake which of these it has.

mod accept;
mod holes;
mod lake;
mod report;
mod table;

use std::collections::BTreeMap;

pub use accept::rule;
pub use report::Gaps;

use self::holes::Holes;
use self::lake::LakeSearch;
use super::tables::{Description, describe_in};
use super::{Context, Job};
use crate::lake::Entry;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::finding::Finding;
use crate::model::gaps::{Accepted, Evidence};
use crate::model::ids::{IdRange, IdSet};
use crate::model::mode::{Choice, Mode};
use crate::model::names::TableRef;
use crate::model::object::Object;
use crate::model::selection::Exclusion;
use crate::model::sequence::{IdsByStream, Sequence, SequenceNames, Stream, StreamRange};
use crate::model::text::flag_with;
use crate::model::window::Window;
use crate::warehouse::{Purpose, Session};

/// How far the lake is searched.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scan {
    #[default]
    Near,
    All,
    Nothing,
}

impl Choice for Scan {
    const ALL: &'static [Self] = &[Self::Near, Self::All, Self::Nothing];

    fn word(self) -> &'static str {
        ["near", "all", "none"][self as usize]
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Near => "read the files that footers, times or earlier runs point to",
            Self::All => "read the IDs of every file",
            Self::Nothing => "look only at the table",
        }
    }
}

/// The options that `gaps` and `replay` share.
#[derive(Debug, Clone, Default)]
pub struct Search {
    pub names: SequenceNames,
    pub window: Window,
    /// Where IDs are expected. Without any, from the lowest to the highest.
    pub ranges: Vec<StreamRange>,
    /// Without any, the schema file's.
    pub sources: Vec<String>,
    pub exclusions: Vec<Exclusion>,
    pub scan: Scan,
}

impl Search {
    /// The flags that ask for the same again.
    pub fn flags(&self) -> Vec<String> {
        let SequenceNames { id, by, time } = &self.names;
        let values: [(&str, Vec<String>); 7] = [
            ("--id", id.iter().cloned().collect()),
            ("--by", by.clone()),
            ("--time", time.iter().cloned().collect()),
            ("--range", self.ranges.iter().map(ToString::to_string).collect()),
            ("--from", self.sources.clone()),
            ("--exclude", self.exclusions.iter().map(ToString::to_string).collect()),
            ("--scan", (self.scan != Scan::Near).then(|| self.scan.word().into()).into_iter().collect()),
        ];
        let pairs =
            values.into_iter().flat_map(|(flag, values)| values.into_iter().map(move |value| flag_with(flag, value)));
        pairs.flatten().chain(self.window.flags()).collect()
    }

    fn sources<'a>(&'a self, described: &'a Description) -> Vec<&'a String> {
        let stated = described.spec.as_ref().and_then(|spec| spec.source.as_ref());
        let named = self.sources.iter().chain(stated.filter(|_| self.sources.is_empty()));
        named.filter(|_| self.scan != Scan::Nothing).collect()
    }
}

/// The code of the finding that a table's holes need not be losses.
pub(super) const SUPERSEDED: &str = "superseded-ids";

/// For each stream, its lowest and highest ID.
type Bounds = BTreeMap<Stream, IdRange>;

/// The report, and what a replay needs beside it.
pub(super) struct Found {
    pub gaps: Gaps,
    pub sequence: Sequence,
    pub replayable: IdsByStream,
    pub roots: Vec<Entry>,
    /// Those that hold a replayable ID, in the versions that were read.
    pub objects: Vec<Object>,
}

/// `on_table` is shown what the table alone says, while the files are still being searched.
pub async fn find(
    context: &Context,
    table: &TableRef,
    search: &Search,
    job: &Job,
    on_table: impl FnOnce(Gaps),
) -> Result<Gaps> {
    job.doing("Reading the catalog");
    let described = describe_in(context, &context.connect(Purpose::Read, job).await?, table).await?;
    Ok(survey(context, &described, search, job, on_table).await?.gaps)
}

pub(super) async fn survey(
    context: &Context,
    described: &Description,
    search: &Search,
    job: &Job,
    on_table: impl FnOnce(Gaps),
) -> Result<Found> {
    let (table, sources) = (&described.table, search.sources(described));
    let sequence = Sequence::resolve(table, described.spec.as_ref(), &search.names)?;
    if sequence.time.is_none() && !search.window.is_open() && (search.window.since.is_some() || sources.is_empty()) {
        return Err(Error::usage("no-time", format!("a window needs to know the time column of {}", table.name()))
            .hint("Name it with --time, or with `sequence: {id: COLUMN, time: COLUMN}` in the schema file."));
    }
    if let Some(range) = search.ranges.iter().find(|range| range.stream.is_some() && sequence.by.is_empty()) {
        return Err(Error::usage("usage", format!("{range} names a stream, and there are none"))
            .hint("Name the streams' column with --by, or write only A..B."));
    }
    let mut gaps = Gaps::new(table, &sequence, search.window);

    if let Some(key) = own_key(described, &sequence) {
        let message =
            format!("one row is kept for each ({}), so a missing ID may only have been superseded", key.join(", "));
        gaps.findings.push(Finding::warning(SUPERSEDED, message));
    }

    // The lake is listed first: what is loaded meanwhile then counts as present, and never as missing.
    let mut lake = match LakeSearch::list(context, described, &sequence, search, &sources, job).await {
        Err(failure) if search.sources.is_empty() && failure.kind != ErrorKind::Interrupted => {
            gaps.findings.push(Finding { hint: failure.hint, ..Finding::warning("source", failure.message) });
            None
        }
        listed => listed?,
    };

    // Sessions are short, so that none sits idle while files are read.
    job.doing(format!("Reading the IDs of {}", table.name()));
    let ranges_suffice = !search.ranges.is_empty() && search.window.is_open();
    let connect = || context.connect(Purpose::Read, job);
    let (missing, session) = if search.ranges.is_empty() && search.window.is_open() {
        // One pass finds the holes and the bounds.
        let session = connect().await?;
        let holes = Holes::find(&session, (table, &sequence), None, &mut gaps).await?;
        let (mut bounds, mut session) = (holes.seen.clone(), Some(session));
        if let Some(lake) = &mut lake {
            session = None;
            lake.widen(&mut bounds, job).await?;
        }
        (holes.finish(&expected(&bounds, search, &sequence)), session)
    } else {
        let mut bounds = Bounds::new();
        if !ranges_suffice || !sequence.by.is_empty() {
            bounds = table::bounds(&connect().await?, table, &sequence, search.window).await?;
        }
        if let Some(lake) = lake.as_mut().filter(|_| !ranges_suffice) {
            lake.widen(&mut bounds, job).await?;
        }
        job.doing(format!("Reading the IDs of {}", table.name()));
        let (expected, session) = (expected(&bounds, search, &sequence), connect().await?);
        (
            Holes::find(&session, (table, &sequence), Some(expected.clone()), &mut gaps).await?.finish(&expected),
            Some(session),
        )
    };
    let session = match session {
        Some(session) => session,
        None => connect().await?,
    };
    let accepted = accepted(context, &session, described, &sequence, &mut gaps.findings).await?;
    drop(session);

    let mut evidence = Evidence { doubtful: [IdRange::ALL].into_iter().collect(), ..Evidence::default() };
    let (mut roots, mut objects) = (Vec::new(), Vec::new());
    if let Some(mut lake) = lake {
        let mut so_far = gaps.clone();
        so_far.sort_out(&missing, &accepted, &evidence);
        on_table(so_far);
        evidence = lake.prove(&missing, job).await?;
        (roots, objects) = lake.finish(&mut gaps).await;
    }
    gaps.complete = true;
    let (replayable, files) = gaps.sort_out(&missing, &accepted, &evidence);
    objects.retain(|object| files.contains(&object.location));
    Ok(Found { gaps, sequence, replayable, roots, objects })
}

/// A range holds whatever the table has in it. A window only chooses bounds, since rows arrive out of order.
fn expected(bounds: &Bounds, search: &Search, sequence: &Sequence) -> IdsByStream {
    if search.ranges.is_empty() {
        return bounds.iter().map(|(stream, &ids)| (stream.clone(), [ids].into_iter().collect())).collect();
    }
    let named = search.ranges.iter().filter_map(|range| range.stream.as_deref());
    let named = named.map(|label| Stream::from_label(label, sequence.by.len()));
    let named = named.filter(|stream| !bounds.keys().any(|known| known.to_string() == stream.to_string()));
    let streams = bounds.keys().cloned().chain(named).chain(sequence.by.is_empty().then(Stream::default));
    let scope = |stream: Stream| {
        let limits = if search.window.is_open() { IdRange::ALL } else { *bounds.get(&stream)? };
        let ranges = search.ranges.iter().filter(|range| range.applies_to(&stream));
        let ids: IdSet = ranges.filter_map(|range| range.ids.shared_with(limits)).collect();
        (!ids.is_empty() && stream.0.len() == sequence.by.len()).then_some((stream, ids))
    };
    streams.filter_map(scope).collect()
}

/// Looking needs no right to the ledger.
async fn accepted(
    context: &Context,
    session: &Session,
    described: &Description,
    sequence: &Sequence,
    findings: &mut Vec<Finding>,
) -> Result<Accepted> {
    match context.ledger(session).accepted(&described.table, sequence).await {
        Err(failure) if failure.code == "ledger-permission" => {
            let message = format!("accepted ranges are not known, since {failure}");
            findings.push(Finding { hint: failure.hint, ..Finding::warning(failure.code, message) });
            Ok(Accepted::new())
        }
        found => Ok(found?.0),
    }
}

/// The schema file's key, or a merge's primary key, if rows with different IDs can share it.
pub(super) fn own_key<'a>(described: &'a Description, sequence: &Sequence) -> Option<&'a [String]> {
    let spec = described.spec.as_ref()?;
    let primary = described.table.primary_key().filter(|_| spec.mode == Some(Mode::Merge));
    let key = Some(spec.key.as_slice()).filter(|key| !key.is_empty()).or(primary)?;
    let holds = |column: &usize| key.iter().any(|name| described.table.position(name) == Some(*column));
    (!holds(&sequence.id)).then_some(key)
}
