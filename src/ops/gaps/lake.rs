//! The lake's side. Footers and earlier runs narrow the files; only reading its IDs proves one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures_util::TryStreamExt;
use jiff::Timestamp;

use super::Bounds;
use super::file_ids::{FileIds, IdReader, SplitIds, WantedRows};
use super::holes::{MAX_RUNS, too_scattered};
use super::table::HoleTimes;
use crate::context::{Context, Event, Job, Progress};
use crate::lake::ListEntry;
use crate::model::checks::gaps::{Evidence, Presence};
use crate::model::checks::ids::IdRange;
use crate::model::checks::search::{Scan, Search};
use crate::model::checks::sequence::{IdsByStream, Sequence};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::source::location::Location;
use crate::model::source::object::{EXCLUDED, Object};
use crate::model::source::selection::Selection;
use crate::ops::columns::plain_rules;
use crate::ops::tables::Description;
use crate::source::metadata_cache::MetadataCache;
use crate::source::open::Opener;
use crate::source::scan::scan_each;

/// The failures that are one file's own. Any other, such as S3's refusal, would meet every file and
/// stops the search.
const FAULTS_OF_A_FILE: [Code; 4] = [
    Code::UnreadableFile,
    Code::FileLacksColumn,
    Code::Archived,
    Code::StalePlan,
];

/// One search of a table's source. Files are known by their positions in `objects`.
pub struct LakeSearch<'a> {
    pub(super) context: &'a Context,
    pub(super) reader: Arc<IdReader>,
    pub(super) opener: Opener,
    pub(super) window: Window,
    pub(super) dated: Option<String>,
    /// The bytes of text that one round may read.
    pub(super) budget: u64,
    pub roots: Vec<ListEntry>,
    pub objects: Vec<Object>,
    /// What each file may hold, from this run or an earlier one.
    pub(super) known: Vec<Option<FileIds>>,
    /// The files of which nothing is known, and that are to be read.
    pub(super) chosen: BTreeSet<usize>,
    /// Those that were opened to learn their format, and turned out to be text that was not chosen.
    passed_over: BTreeSet<usize>,
    /// Those whose IDs were read, and not only their footers.
    pub(super) read: BTreeSet<usize>,
    pub(super) failures: BTreeMap<usize, Error>,
    /// Those written after the window, with rows of it that the table lacks at either end.
    pub(super) in_flight: BTreeSet<usize>,
    pub(super) hole_times: Option<HoleTimes>,
    cache: MetadataCache<FileIds>,
}

impl<'a> LakeSearch<'a> {
    /// `None` without a source.
    pub async fn list(
        context: &'a Context,
        described: &Description,
        sequence: &Sequence,
        search: &Search,
        job: &Job,
    ) -> Result<Option<Self>> {
        let spec = described.spec.as_ref();
        let mut roots = Vec::new();
        for source in search.sources(spec) {
            roots.push(context.resolve(source, job).await?);
        }
        let Some(root) = roots.first() else {
            return Ok(None);
        };
        let listing = context
            .gather(&roots, &Selection::excluding(spec, &search.exclusions), job)
            .await?;
        // Calling every gap absent because of a mistyped prefix would be a dangerous answer.
        if listing.objects.is_empty() && listing.skipped_as(EXCLUDED).next().is_none() {
            return Err(crate::ops::ls::nothing_in(root.location()));
        }
        let opener = context.opener(spec);
        let positions: Vec<&Location> = roots.iter().map(ListEntry::location).collect();
        let indices = sequence
            .key()
            .into_iter()
            .chain(sequence.time.as_ref().map(|time| time.index));
        let columns = indices.map(|index| &described.table.columns[index]);
        let columns: Vec<String> = columns
            .map(|column| format!("{} {}", column.name, column.ty))
            .collect();
        let subject = (
            "file-ids",
            positions,
            columns,
            sequence.by.len(),
            sequence.step,
            opener.settings.fingerprint(),
        );
        let cache: MetadataCache<FileIds> = MetadataCache::open(context, subject).await;
        let load_history = |object: &Object| {
            cache
                .get(object)
                .filter(|_| search.scan != Scan::All)
                .cloned()
        };
        // Without a cache, each search has to cover the ground of those before it again.
        let rounds = if context.settings.cache_dir.is_none() {
            1 + search.earlier_searches
        } else {
            1
        };
        Ok(Some(Self {
            context,
            reader: Arc::new(IdReader {
                rules: plain_rules(described)?,
                sequence: sequence.clone(),
                scan: search.scan,
            }),
            opener,
            window: search.window,
            dated: spec.and_then(|spec| spec.dated.clone()),
            budget: context.settings.large_scan_bytes.saturating_mul(rounds),
            roots,
            known: listing.objects.iter().map(load_history).collect(),
            objects: listing.objects,
            chosen: BTreeSet::new(),
            passed_over: BTreeSet::new(),
            read: BTreeSet::new(),
            failures: BTreeMap::new(),
            in_flight: BTreeSet::new(),
            hole_times: None,
            cache,
        }))
    }

    pub(super) fn ids_of(&self, file: usize) -> Option<&FileIds> {
        self.known[file]
            .as_ref()
            .filter(|known| !known.is_unreadable)
    }

    /// The files that are to be opened for `wanted`. One whose name does not give its format may
    /// have a footer.
    fn candidates(&self, wanted: &WantedRows) -> Vec<(usize, Object)> {
        let is_candidate = |&file: &usize| match self.ids_of(file) {
            _ if self.failures.contains_key(&file) => false,
            Some(ids) => wanted.may_be_in(ids),
            None if self.chosen.contains(&file) => true,
            None => {
                let object = &self.objects[file];
                !self.opener.lacks_footer(object)
                    && !self.opener.has_footer(object)
                    && !self.passed_over.contains(&file)
            }
        };
        (0..self.objects.len())
            .filter(is_candidate)
            .map(|file| (file, self.objects[file].clone()))
            .collect()
    }

    /// Hands `each` the pieces of the files that may hold what is `wanted`, and learns what those
    /// files hold.
    async fn read(
        &mut self,
        wanted: WantedRows,
        job: &Job,
        mut each: impl FnMut(usize, &Object, SplitIds) -> Result<()>,
    ) -> Result<()> {
        let candidates = self.candidates(&wanted);
        let may_read = candidates
            .iter()
            .filter(|(file, _)| self.chosen.contains(file) || self.ids_of(*file).is_some());
        let may_read: HashSet<Location> = may_read
            .map(|(_, object)| object.location.clone())
            .collect();
        let opener = self
            .opener
            .reading_whole_only(Arc::new(move |object| may_read.contains(&object.location)));
        let total = candidates.iter().map(|(_, object)| object.size).sum();
        let mut progress = Progress {
            activity: "Searching files",
            done: 0,
            total,
            rows: 0,
        };
        let mut learned: BTreeMap<usize, FileIds> = candidates
            .iter()
            .map(|(file, _)| (*file, FileIds::default()))
            .collect();
        let mut current = 0;

        let reader = self.reader.clone();
        let mut pieces = scan_each(&opener, candidates, job, move |split, emit| {
            reader.read(split, &wanted, emit)
        });
        let reading = async {
            while let Some((file, piece)) = pieces.try_next().await? {
                current = file;
                match piece {
                    Ok(mut piece) => {
                        job.tell(Event::Progress(progress.after(piece.bytes, piece.rows)));
                        learned
                            .entry(file)
                            .and_modify(|ids| ids.merge(std::mem::take(&mut piece.summary)));
                        self.read.extend((piece.rows > 0).then_some(file));
                        each(file, &self.objects[file], piece)?;
                    }
                    Err(failure) if failure.code == Code::PassedOver => {
                        learned.remove(&file);
                        self.passed_over.insert(file);
                    }
                    Err(failure) if FAULTS_OF_A_FILE.contains(&failure.code) => {
                        learned.remove(&file);
                        self.known[file].get_or_insert_with(FileIds::unreadable);
                        self.failures.entry(file).or_insert(failure);
                    }
                    Err(failure) => return Err(failure),
                }
            }
            Ok(())
        };
        let outcome = reading.await;
        // Files come in order, so those before the one that was cut off are whole.
        for (file, ids) in learned
            .into_iter()
            .filter(|(file, _)| outcome.is_ok() || *file < current)
        {
            self.known[file] = Some(ids);
        }
        outcome
    }

    pub(super) fn beyond(&self, bounds: &Bounds) -> WantedRows {
        let time = self.reader.sequence.time.as_ref();
        WantedRows::beyond(
            bounds,
            time.map(|time| time.stored_window(self.window))
                .unwrap_or_default(),
        )
    }

    /// Widens `bounds` to the IDs of a first or last file, which the table alone cannot miss.
    pub async fn widen(&mut self, bounds: &mut Bounds, job: &Job) -> Result<()> {
        let window = self.window;
        let now = Timestamp::now();
        let mut reaches = Vec::new();
        let note_reach = |file: usize, object: &Object, piece: SplitIds| {
            let is_in_flight = window.is_in_flight(object.modified, now);
            for (stream, runs) in piece.runs {
                reaches.extend(
                    runs.into_iter()
                        .reduce(IdRange::hull)
                        .map(|ids| (is_in_flight, file, stream, ids)),
                );
            }
            Ok(())
        };
        self.read(self.beyond(bounds), job, note_reach).await?;
        reaches.sort_by_key(|(is_in_flight, ..)| *is_in_flight);
        for (is_in_flight, file, stream, ids) in reaches {
            let widened = bounds.get(&stream).map_or(ids, |known| known.hull(ids));
            if !is_in_flight {
                bounds.insert(stream, widened);
            } else if bounds.get(&stream) != Some(&widened) {
                self.in_flight.insert(file);
            }
        }
        Ok(())
    }

    /// Finds the files that hold `missing` IDs.
    pub async fn find(&mut self, missing: &IdsByStream, job: &Job) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        if missing.is_empty() {
            return Ok(evidence);
        }
        let mut runs_held = 0;
        let hold = |_: usize, object: &Object, piece: SplitIds| {
            let mut has_loaded_ids = piece.rows == 0;
            for (stream, runs) in piece.runs {
                let missing = missing.get(&stream);
                let held: Vec<IdRange> = runs
                    .iter()
                    .flat_map(|run| missing.into_iter().flat_map(|ids| ids.within(*run)))
                    .collect();
                has_loaded_ids |= held != runs;
                runs_held += held.len();
                if !held.is_empty() {
                    evidence
                        .held
                        .entry(object.location.clone())
                        .or_default()
                        .entry(stream)
                        .or_default()
                        .extend(held);
                }
            }
            evidence
                .partly_loaded
                .extend(has_loaded_ids.then(|| object.location.clone()));
            if runs_held > 2 * MAX_RUNS {
                Err(too_scattered())
            } else {
                Ok(())
            }
        };
        self.read(
            WantedRows::missing(missing, !self.reader.sequence.by.is_empty()),
            job,
            hold,
        )
        .await?;
        // An object that fails halfway cannot be loaded, whatever was read before that.
        self.failures
            .keys()
            .for_each(|&file| _ = evidence.held.remove(&self.objects[file].location));
        Ok(evidence)
    }

    /// How much of each file is in the table, if `evidence` is for all the IDs that the files have.
    pub fn presence(&self, evidence: &Evidence) -> BTreeMap<Location, Presence> {
        let of = |(file, object): (usize, &Object)| {
            let is_whole = self.ids_of(file).is_some_and(|ids| !ids.is_garbled)
                && !self.failures.contains_key(&file);
            let presence = match evidence.held.contains_key(&object.location) {
                true if evidence.partly_loaded.contains(&object.location) => Presence::Partial,
                true => Presence::Missing,
                false if is_whole => Presence::Loaded,
                false => Presence::Unchecked,
            };
            (object.location.clone(), presence)
        };
        self.objects.iter().enumerate().map(of).collect()
    }

    /// From the lowest ID that a file is known to have, to the highest.
    pub fn span(&self) -> Option<IdRange> {
        self.known
            .iter()
            .flatten()
            .flat_map(FileIds::ranges)
            .reduce(IdRange::hull)
    }

    /// Keeps what has been learned for the next run.
    pub async fn remember(mut self) -> (Vec<ListEntry>, Vec<Object>) {
        for (object, ids) in self.objects.iter().zip(self.known) {
            if let Some(ids) = ids.filter(|ids| self.cache.get(object) != Some(ids)) {
                self.cache.set(object, ids);
            }
        }
        self.cache.save(&self.objects).await;
        (self.roots, self.objects)
    }
}
