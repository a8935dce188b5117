//! The lake's side. Footers and earlier runs narrow the files; only reading its IDs proves one.

use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures_util::TryStreamExt;

use super::report::Gaps;
use super::{Bounds, Scan, Search, table};
use crate::formats::conform::{Cells, partition_of};
use crate::lake::Entry;
use crate::model::error::{Error, Result};
use crate::model::finding::Finding;
use crate::model::format::Format;
use crate::model::gaps::Evidence;
use crate::model::ids::{IdRange, IdSet};
use crate::model::location::Location;
use crate::model::object::EXCLUDED;
use crate::model::object::{Object, Totals};
use crate::model::rules::Rules;
use crate::model::selection::{Selection, dated_span};
use crate::model::sequence::{IdsByStream, Sequence, Stream};
use crate::model::text::{plural, some_of};
use crate::model::window::Window;
use crate::ops::columns::{Columns, Rows, plain_rules};
use crate::ops::memo::Memo;
use crate::ops::open::{Opener, PASSED_OVER};
use crate::ops::scan::{Emit, Part, scan_each};
use crate::ops::tables::Description;
use crate::ops::{Context, Event, Job, Progress};
use crate::warehouse::Purpose;

/// How long after its rows an object may be written, and how far their order may stray.
const NEAR: SignedDuration = SignedDuration::from_hours(2);
/// Files whose IDs are this scattered hold no sequence, and would only fill the memory.
const MOST_RUNS: usize = 2_000_000;

pub struct LakeSearch<'a> {
    context: &'a Context,
    reader: Arc<Reader>,
    roots: Vec<Entry>,
    objects: Vec<Object>,
    /// Each object's lowest and highest ID, if it has any.
    spans: Memo<Option<IdRange>>,
    read: BTreeSet<usize>,
    unreadable: BTreeMap<usize, Error>,
    opener: Opener,
    dated: Option<String>,
    /// Text that was not read, being far in time from where IDs are missing.
    passed_over: BTreeSet<usize>,
    in_flight: usize,
    /// Objects with records that could not be taken apart, or whose ID could not be read.
    garbled: BTreeSet<usize>,
}

struct Reader {
    rules: Rules,
    sequence: Sequence,
    window: Window,
    scan: Scan,
}

/// Whether IDs within a range, in the stream if that is known, would be worth reading.
type Concern = Arc<dyn Fn(Option<&Stream>, IdRange) -> bool + Send + Sync>;

/// Some of an object's rows.
#[derive(Default)]
struct Piece {
    span: Option<IdRange>,
    bytes: u64,
    rows: u64,
    /// Whether some rows have no ID that can be read.
    is_garbled: bool,
    /// Empty if the footer was enough.
    runs: BTreeMap<Stream, Vec<IdRange>>,
}

impl Reader {
    /// An object's stream, if its folders say.
    fn stream_of(&self, location: &Location) -> Option<Stream> {
        let folders = partition_of(&self.rules, location);
        let value = |&column: &usize| folders.iter().find(|(name, _)| *name == self.rules.column(column).name);
        self.sequence.by.iter().map(|column| Some(value(column)?.1.clone())).collect::<Option<_>>().map(Stream)
    }

    fn may_skip(&self, location: &Location, span: Option<IdRange>, concern: &Concern) -> bool {
        self.scan != Scan::All && span.is_none_or(|span| !concern(self.stream_of(location).as_ref(), span))
    }

    fn read(&self, part: &Part, timed: bool, concern: &Concern, emit: Emit<Piece>) -> Result<()> {
        if part.rows() == 0 {
            return Ok(());
        }
        if part.file.columns().is_empty() {
            return emit(Piece { is_garbled: true, ..Piece::default() });
        }
        let columns = Columns::of(part, &self.rules, &self.sequence.key(), self.sequence.time.filter(|_| timed))?;
        match columns.stated_span(self.sequence.id) {
            span @ Some(_) if self.may_skip(&part.file.object().location, span, concern) => {
                emit(Piece { span, bytes: part.bytes_of(part.rows()), ..Piece::default() })
            }
            _ => columns.read(|rows| emit(Piece { bytes: part.bytes_of(rows.count() as u64), ..self.piece(rows) })),
        }
    }

    /// Where the rows' times were read, the runs leave out those outside the window.
    fn piece(&self, rows: &Rows) -> Piece {
        let mut piece =
            Piece { rows: rows.count() as u64, is_garbled: rows.has_flaws(self.sequence.id), ..Piece::default() };
        let (ids, by) = (rows.cells(self.sequence.id), rows.all_cells(&self.sequence.by));
        let times = self.sequence.time.and_then(|time| rows.cells(time));
        for (row, id) in (0..rows.count()).filter_map(|row| Some((row, IdRange::one(ids?.whole_number(row)?)))) {
            piece.span = Some(piece.span.map_or(id, |span| span.hull(id)));
            if times.is_none_or(|times| times.moment(row).is_some_and(|time| self.window.holds(time))) {
                piece.runs.entry(Cells::stream(&by, row)).or_default().push(id);
            }
        }
        piece.runs.values_mut().for_each(|runs| *runs = IdRange::joined(std::mem::take(runs)));
        piece
    }
}

impl<'a> LakeSearch<'a> {
    /// `None` without a source.
    pub async fn list(
        context: &'a Context,
        described: &Description,
        sequence: &Sequence,
        search: &Search,
        sources: &[&String],
        job: &Job,
    ) -> Result<Option<Self>> {
        let mut roots = Vec::new();
        for source in sources {
            roots.push(context.resolve(source, job).await?);
        }
        let Some(root) = roots.first() else { return Ok(None) };
        let selection = Selection::excluding(described.spec.as_ref(), &search.exclusions);
        let listing = context.gather(&roots, &selection, job).await?;
        // Calling every gap absent because of a mistyped prefix would be a dangerous answer.
        if listing.objects.is_empty() && listing.skipped_as(EXCLUDED).next().is_none() {
            return Err(crate::ops::ls::nothing_in(root.location()));
        }
        let id = &described.table.columns[sequence.id];
        let places: Vec<&Location> = roots.iter().map(Entry::location).collect();
        let (opener, dated) =
            (context.opener(described.spec.as_ref()), described.spec.as_ref().and_then(|spec| spec.dated.clone()));
        let spans =
            Memo::open(context, ("ids", places, &id.name, id.ty.to_string(), opener.settings.fingerprint())).await;
        let rules = plain_rules(described)?;
        let reader = Arc::new(Reader { rules, sequence: sequence.clone(), window: search.window, scan: search.scan });
        let (read, unreadable, passed_over, in_flight, garbled) = Default::default();
        Ok(Some(Self {
            context,
            reader,
            roots,
            objects: listing.objects,
            spans,
            read,
            unreadable,
            opener,
            dated,
            passed_over,
            in_flight,
            garbled,
        }))
    }

    /// Text has no footer to go by. Where there is too much that is new to read it all, only what was
    /// written near the times of the `holes` is read.
    async fn opener_for(&self, holes: &[(&Stream, IdRange)], job: &Job) -> Result<Opener> {
        let Reader { rules, sequence, scan, .. } = &*self.reader;
        let unknown = self.objects.iter().filter(|object| self.spans.get(object).is_none());
        let unknown = unknown.filter(|object| Format::of_name(object.location.name()) != Some(Format::Parquet));
        if *scan == Scan::All || holes.is_empty() || Totals::of(unknown).bytes <= self.context.settings.large_scan_bytes
        {
            return Ok(self.opener.clone());
        }
        let times =
            table::times_around(&self.context.connect(Purpose::Read, job).await?, &rules.table, sequence, holes)
                .await?;
        let is_near = |object: &&Object| {
            let path = self.roots.iter().find_map(|root| object.location.below(root.location()));
            let folder = self.dated.as_ref().zip(path).and_then(|(pattern, path)| dated_span(pattern, path));
            let when = folder.unwrap_or(Window { since: object.modified, until: object.modified }).widened(NEAR);
            self.spans.get(object).is_some() || times.iter().any(|hole| hole.overlaps(when))
        };
        let near: HashSet<Location> =
            self.objects.iter().filter(is_near).map(|object| object.location.clone()).collect();
        Ok(self.opener.only_text_that_is(Arc::new(move |object| near.contains(&object.location))))
    }

    /// Hands `each` the runs of IDs in the `chosen` objects that may be of `concern`.
    async fn read(
        &mut self,
        chosen: impl Fn(&Object) -> bool,
        (opener, timed): (Opener, bool),
        concern: Concern,
        job: &Job,
        mut each: impl FnMut(&Object, Stream, Vec<IdRange>) -> Result<()>,
    ) -> Result<()> {
        let is_candidate = |(index, object): &(usize, &Object)| {
            let ruled_out = |span: &Option<IdRange>| self.reader.may_skip(&object.location, *span, &concern);
            chosen(object) && !self.unreadable.contains_key(index) && !self.spans.get(object).is_some_and(ruled_out)
        };
        let candidates = self.objects.iter().enumerate().filter(is_candidate);
        let candidates: Vec<(usize, Object)> = candidates.map(|(index, object)| (index, object.clone())).collect();
        let total = candidates.iter().map(|(_, object)| object.size).sum();
        let mut progress = Progress { activity: "Searching files", done: 0, total, rows: 0 };
        let mut spans: BTreeMap<usize, Option<IdRange>> = candidates.iter().map(|(index, _)| (*index, None)).collect();
        let reader = self.reader.clone();
        let mut pieces =
            scan_each(&opener, candidates, job, move |part, emit| reader.read(part, timed, &concern, emit));
        while let Some((index, piece)) = pieces.try_next().await? {
            let piece = match piece {
                Ok(piece) => piece,
                Err(failure) if failure.code == PASSED_OVER => {
                    spans.remove(&index);
                    self.passed_over.insert(index);
                    continue;
                }
                Err(failure) => {
                    self.unreadable.entry(index).or_insert(failure);
                    continue;
                }
            };
            job.tell(Event::Progress(progress.after(piece.bytes, piece.rows)));
            spans.entry(index).and_modify(|span| *span = span.iter().copied().chain(piece.span).reduce(IdRange::hull));
            self.read.extend((piece.rows > 0).then_some(index));
            self.garbled.extend(piece.is_garbled.then_some(index));
            piece.runs.into_iter().try_for_each(|(stream, runs)| each(&self.objects[index], stream, runs))?;
        }
        for (index, span) in spans.into_iter().filter(|(index, _)| !self.unreadable.contains_key(index)) {
            // A record that cannot be read may hold the next ID beyond those that can.
            let widened = |span: IdRange| IdRange { first: span.first - 1, last: span.last + 1 };
            let span = if self.garbled.contains(&index) { Some(span.map_or(IdRange::ALL, widened)) } else { span };
            self.spans.set(&self.objects[index], span);
            self.passed_over.remove(&index);
        }
        Ok(())
    }

    /// Widens `bounds` to the IDs of a first or last file, which the table alone cannot miss.
    pub async fn widen(&mut self, bounds: &mut Bounds, job: &Job) -> Result<()> {
        let (window, known) = (self.reader.window, bounds.clone());
        let ends = known.iter().flat_map(|(stream, ids)| {
            let beyond = [
                IdRange::between(IdRange::ALL.first, ids.first - 1),
                IdRange::between(ids.last + 1, IdRange::ALL.last),
            ];
            beyond.into_iter().flatten().map(move |ids| (stream, ids))
        });
        let opener = self.opener_for(&ends.collect::<Vec<(&Stream, IdRange)>>(), job).await?;
        let now = Timestamp::now();
        self.in_flight = self.objects.iter().filter(|object| window.is_in_flight(object.modified, now)).count();
        // No object can hold a row that is younger than itself.
        let has_settled = |object: &Object| {
            !window.is_in_flight(object.modified, now)
                && window.since.zip(object.modified).is_none_or(|(since, written)| written >= since)
        };
        let reaches_further = move |stream: Option<&Stream>, ids: IdRange| {
            stream.and_then(|stream| known.get(stream)).is_none_or(|known| known.hull(ids) != *known)
        };
        let widen = |_: &Object, stream: Stream, runs: Vec<IdRange>| {
            if let Some(ids) = runs.into_iter().chain(bounds.get(&stream).copied()).reduce(IdRange::hull) {
                bounds.insert(stream, ids);
            }
            Ok(())
        };
        self.read(has_settled, (opener, !window.is_open()), Arc::new(reaches_further), job, widen).await
    }

    pub async fn prove(&mut self, missing: &IdsByStream, job: &Job) -> Result<Evidence> {
        let (mut evidence, mut held) = (Evidence::default(), 0);
        let (anywhere, by_stream): (IdSet, _) = (missing.values().flat_map(IdSet::ranges).collect(), missing.clone());
        let may_fill = move |stream: Option<&Stream>, ids: IdRange| {
            stream.map_or(Some(&anywhere), |stream| by_stream.get(stream)).is_some_and(|missing| missing.touches(ids))
        };
        let hold = |object: &Object, stream: Stream, runs: Vec<IdRange>| {
            let Some(missing) = missing.get(&stream) else { return Ok(()) };
            for ids in runs.into_iter().flat_map(|run| missing.within(run)) {
                let of_object = evidence.held.entry(object.location.clone()).or_default();
                of_object.entry(stream.clone()).or_default().insert(ids);
                held += 1;
            }
            if held <= MOST_RUNS {
                return Ok(());
            }
            Err(Error::usage("many-ranges", "the missing IDs lie in the files in over 2,000,000 separate runs")
                .hint("Choose a part of them with --range or --since."))
        };
        let holes: Vec<(&Stream, IdRange)> =
            missing.iter().flat_map(|(stream, ids)| ids.ranges().map(move |ids| (stream, ids))).collect();
        let opener = self.opener_for(&holes, job).await?;
        self.read(|_| !missing.is_empty(), (opener, false), Arc::new(may_fill), job, hold).await?;
        for index in self.unreadable.keys() {
            // An object that fails halfway cannot be loaded, whatever was read before that.
            let object = &self.objects[*index];
            evidence.held.remove(&object.location);
            evidence.doubtful.extend(self.spans.get(object).copied().unwrap_or(Some(IdRange::ALL)));
        }
        evidence.doubtful.extend(self.garbled.iter().filter_map(|&index| *self.spans.get(&self.objects[index])?));
        Ok(evidence)
    }

    /// Says in `gaps` what was searched, and returns it.
    pub async fn finish(self, gaps: &mut Gaps) -> (Vec<Entry>, Vec<Object>) {
        gaps.sources = self.roots.iter().map(|root| root.location().clone()).collect();
        (gaps.files_listed, gaps.files_read) = (self.objects.len(), self.read.len());
        if !self.unreadable.is_empty() {
            let examples: String = self.unreadable.values().take(3).map(|failure| format!("\n{failure}")).collect();
            let message = format!("{} could not be searched{examples}", plural(self.unreadable.len(), "file"));
            let hint = Some("Have them written again, or leave them out with --exclude.".into());
            gaps.findings.push(Finding { hint, ..Finding::warning("unreadable-file", message) });
        }
        if self.in_flight > 0 {
            let message = format!(
                "{} written after --until may be in flight, and did not extend the search",
                plural(self.in_flight, "file")
            );
            gaps.findings.push(Finding::note("in-flight", message));
        }
        if !self.garbled.is_empty() && gaps.missing_ids > 0 {
            let files = some_of(self.garbled.iter().map(|&index| self.objects[index].location.name()));
            gaps.findings.push(Finding::warning(
                "malformed-records",
                format!("the IDs of some records cannot be read, in {files}"),
            ));
        }
        if !self.passed_over.is_empty() && gaps.missing_ids > 0 {
            let message = format!(
                "{} far in time from any gap went unread; --scan all reads them",
                plural(self.passed_over.len(), "text file")
            );
            gaps.findings.push(Finding::note("not-searched", message));
        }
        self.spans.save(&self.objects).await;
        (self.roots, self.objects)
    }
}
