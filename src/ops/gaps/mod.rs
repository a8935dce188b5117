//! The runs of IDs that a table lacks, and the files that hold them.
//!
//! The table and the lake together say where IDs are expected. Then the table says which of those
//! it lacks, and the lake which of these it has.

mod accept;
mod coverage;
mod file_ids;
mod holes;
mod lake;
mod likelihood;
mod presence;
pub mod report;
mod table;

use std::collections::BTreeMap;

use self::coverage::SearchTarget;
use self::holes::Holes;
use self::lake::LakeSearch;
use super::gap_decisions;
use super::tables::{Description, describe_to_judge};
use crate::context::{Context, Job};
use crate::lake::ListEntry;
use crate::model::checks::gaps::{Accepted, Evidence, Presence};
use crate::model::checks::ids::{IdRange, IdSet};
use crate::model::checks::search::Search;
use crate::model::checks::sequence::{IdsByStream, Sequence, Stream};
use crate::model::error::{Code, Error, ErrorKind, Finding, Result, Setting, Severity};
use crate::model::load::mode::Mode;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Table;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::warehouse::Purpose;

pub use self::accept::rule;
pub use self::presence::presence;
pub use self::report::Gaps;

/// For each stream, the numbers that its IDs cover from the lowest to the highest.
type Bounds = BTreeMap<Stream, IdRange>;

/// Is shown what the table alone says, while the files are still being searched.
pub type OnTable<'a> = Option<&'a (dyn Fn(Gaps) + Sync)>;

/// The report, and what a replay or the Overview needs beside it.
pub(super) struct SearchOutcome {
    pub gaps: Gaps,
    pub sequence: Sequence,
    pub roots: Vec<ListEntry>,
    /// All of the source's, in the versions that were read.
    pub objects: Vec<Object>,
    /// It means something only after a search without a window or ranges.
    pub presence: BTreeMap<Location, Presence>,
}

pub async fn find(
    context: &Context,
    table: &TableRef,
    search: &Search,
    job: &Job,
    on_table: OnTable<'_>,
) -> Result<Gaps> {
    job.doing("Reading the catalog");
    let described =
        describe_to_judge(context, &context.connect(Purpose::Read, job).await?, table).await?;
    let outcome = run_search(context, &described, search, job, on_table).await;
    let with_diff = |failure: Error| match failure.code {
        Code::NoId => failure.remedy(context.ask_diff(described.table.name())),
        _ => failure,
    };
    Ok(outcome.map_err(with_diff)?.gaps)
}

pub(super) async fn run_search(
    context: &Context,
    described: &Description,
    search: &Search,
    job: &Job,
    on_table: OnTable<'_>,
) -> Result<SearchOutcome> {
    let sequence = resolve(described, search)?;
    let mut gaps = Gaps::new(&described.table, &sequence, search.window);
    gaps.findings.extend(reservations(described, &sequence));

    // The lake is listed first: what is loaded meanwhile then counts as present, and never as
    // missing.
    let lake = match LakeSearch::list(context, described, &sequence, search, job).await {
        Err(failure) if search.sources.is_empty() && failure.kind() != ErrorKind::Interrupted => {
            gaps.findings.push(Finding::from_error(
                Severity::Warning,
                Error {
                    code: Code::Source,
                    ..failure
                },
            ));
            None
        }
        listed => listed?,
    };

    let mut run_search = GapSearch {
        context,
        table: &described.table,
        sequence: &sequence,
        search,
        job,
        bounds: Bounds::new(),
        holes: Holes::default(),
        accepted: Accepted::new(),
    };
    gaps.findings.extend(run_search.ask_table().await?);
    let Some(mut lake) = lake else {
        let gaps = Gaps {
            complete: true,
            ..run_search.report(&gaps, &Evidence::default())
        };
        return Ok(SearchOutcome {
            gaps,
            sequence,
            roots: Vec::new(),
            objects: Vec::new(),
            presence: BTreeMap::new(),
        });
    };
    on_table
        .into_iter()
        .for_each(|show| show(run_search.report(&gaps, &Evidence::default())));

    let outcome = run_search
        .ask_lake(&mut lake, &gaps)
        .await
        .map(|(gaps, evidence)| (gaps, lake.presence(&evidence)));
    let (roots, objects) = lake.remember().await;
    let (gaps, presence) = outcome?;
    Ok(SearchOutcome {
        gaps,
        sequence,
        roots,
        objects,
        presence,
    })
}

fn resolve(described: &Description, search: &Search) -> Result<Sequence> {
    let table = &described.table;
    let sequence = Sequence::resolve(table, described.spec.as_ref(), &search.names)?;
    let needs_time = search.window.since.is_some()
        || (search.window.until.is_some() && search.sources(described.spec.as_ref()).is_empty());
    if sequence.time.is_none() && needs_time {
        return Err(Error::new(
            Code::NoTime,
            format!("a window needs to know the time column of {}", table.name()),
        )
        .remedy(Setting::TimeColumn));
    }
    if let Some(range) = search
        .ranges
        .iter()
        .find(|range| range.stream.is_some() && sequence.by.is_empty())
    {
        return Err(Error::new(
            Code::Usage,
            format!("{range} names a stream, and there are none"),
        )
        .hint("Without streams, write only A..B.")
        .remedy(Setting::Streams));
    }
    Ok(sequence)
}

/// Why the table's holes need not be losses.
fn reservations(described: &Description, sequence: &Sequence) -> impl Iterator<Item = Finding> {
    let superseded = own_key(described, sequence).map(|key| {
        let message = format!(
            "one row is kept for each ({}), so a missing ID may only have been superseded",
            key.join(", ")
        );
        Finding::warning(Code::SupersededIds, message)
    });
    let hidden = described.table.has_row_security().then(|| {
        Finding::warning(
            Code::RowSecurity,
            "row security applies, so a missing ID may only be hidden from this user".into(),
        )
        .hint("Look as a user who sees every row.")
    });
    superseded.into_iter().chain(hidden)
}

/// What the ledger files accepted IDs under. The same numbers in another column, or in other
/// streams, are other IDs.
fn subject_of(table: &Table, sequence: &Sequence) -> String {
    table.names(&sequence.key()).join(",")
}

/// One search as it goes. Its sessions are short, so that none sits idle while files are read.
struct GapSearch<'a> {
    context: &'a Context,
    table: &'a Table,
    sequence: &'a Sequence,
    search: &'a Search,
    job: &'a Job,
    bounds: Bounds,
    holes: Holes,
    accepted: Accepted,
}

impl GapSearch<'_> {
    /// Ranges say where IDs are expected, unless a window narrows them.
    fn has_open_ends(&self) -> bool {
        self.search.ranges.is_empty() || !self.search.window.is_open()
    }

    /// Finds the holes within the table's own bounds, and what has been accepted.
    async fn ask_table(&mut self) -> Result<Option<Finding>> {
        let Self {
            context,
            table,
            sequence,
            search,
            job,
            ..
        } = *self;
        job.doing(format!("Reading the IDs of {}", table.name()));
        let session = context.connect(Purpose::Read, job).await?;
        if search.ranges.is_empty() && search.window.is_open() {
            // One pass finds the holes and the bounds.
            self.bounds = self.holes.search_all(&session, table, sequence).await?;
        } else {
            if self.has_open_ends() || !sequence.by.is_empty() || sequence.step.size() > 1 {
                self.bounds = table::bounds(&session, table, sequence, search.window).await?;
            }
            let expected = self.expected();
            self.holes
                .search(&session, table, sequence, &expected)
                .await?;
        }
        let (accepted, ledger_warning) =
            gap_decisions::accepted(context, &session, table, &subject_of(table, sequence)).await?;
        self.accepted = accepted;
        Ok(ledger_warning)
    }

    /// Searches the lake, a budget's worth at a time. `start` is the report before any range is in
    /// it.
    async fn ask_lake(
        &mut self,
        lake: &mut LakeSearch<'_>,
        start: &Gaps,
    ) -> Result<(Gaps, Evidence)> {
        let job = self.job;
        let table_bounds = self.has_open_ends().then(|| self.bounds.clone());
        let ends = table_bounds.as_ref();
        loop {
            lake.choose(
                SearchTarget {
                    holes: &self.holes,
                    ends,
                },
                job,
            )
            .await?;
            if self.has_open_ends() {
                lake.widen(&mut self.bounds, job).await?;
            }
            let added = self.holes.unsearched(self.expected());
            if !added.is_empty() {
                job.doing(format!("Reading the IDs of {}", self.table.name()));
                let session = self.context.connect(Purpose::Read, job).await?;
                self.holes
                    .search(&session, self.table, self.sequence, &added)
                    .await?;
            }
            let mut evidence = lake.find(&self.holes.missing, job).await?;
            evidence.searched = lake
                .searched(
                    SearchTarget {
                        holes: &self.holes,
                        ends,
                    },
                    job,
                )
                .await?;
            let mut gaps = Gaps {
                complete: true,
                ..self.report(start, &evidence)
            };
            lake.report(ends, &mut gaps);
            tracing::debug!(
                ranges = gaps.range_count,
                files_read = gaps.files_read,
                files_unread = gaps.files_unread,
                "searched the lake"
            );
            if !self.search.until_found || gaps.replayable_ids > 0 || gaps.files_unread == 0 {
                return Ok((gaps, evidence));
            }
        }
    }

    fn report(&self, start: &Gaps, evidence: &Evidence) -> Gaps {
        start.clone().filled(&self.holes, &self.accepted, evidence)
    }

    /// A range holds whatever the table has in it. A window only chooses bounds, since rows arrive
    /// out of order.
    fn expected(&self) -> IdsByStream {
        let Self {
            bounds,
            search,
            sequence,
            ..
        } = self;
        if search.ranges.is_empty() {
            return bounds
                .iter()
                .map(|(stream, &ids)| (stream.clone(), [ids].into_iter().collect()))
                .collect();
        }
        let named = search
            .ranges
            .iter()
            .filter_map(|range| range.stream.as_deref());
        let named = named.map(|label| Stream::from_label(label, sequence.by.len()));
        let named = named.filter(|stream| {
            !bounds
                .keys()
                .any(|known| known.to_string() == stream.to_string())
        });
        let streams = bounds
            .keys()
            .cloned()
            .chain(named)
            .chain(sequence.by.is_empty().then(Stream::default));
        let scope = |stream: Stream| {
            let known = bounds.get(&stream);
            let limits = if search.window.is_open() {
                IdRange::ALL
            } else {
                *known?
            };
            let ranges = search
                .ranges
                .iter()
                .filter(|range| range.applies_to(&stream))
                .map(|range| range.ids);
            let aligned =
                ranges.filter_map(|ids| sequence.step.aligned(ids, known.unwrap_or(&ids).first));
            let ids: IdSet = aligned
                .filter_map(|ids| sequence.step.cover(ids).shared_with(limits))
                .collect();
            (!ids.is_empty() && stream.0.len() == sequence.by.len()).then_some((stream, ids))
        };
        streams.filter_map(scope).collect()
    }
}

/// The schema file's key, or a merge's primary key, if rows with different IDs can share it.
pub(super) fn own_key<'a>(described: &'a Description, sequence: &Sequence) -> Option<&'a [String]> {
    let spec = described.spec.as_ref()?;
    let primary = described
        .table
        .primary_key()
        .filter(|_| spec.mode == Some(Mode::Merge));
    let key = Some(spec.key.as_slice())
        .filter(|key| !key.is_empty())
        .or(primary)?;
    let holds = |column: &usize| {
        key.iter()
            .any(|name| described.table.position(name) == Some(*column))
    };
    (!holds(&sequence.id)).then_some(key)
}
